"""Chapter II: the one-stage rules."""

import math
from functools import partial

import numpy as np

from unjitter.compound.oracles import envelope
from unjitter.compound.reproduction.experiments import Lab
from unjitter.compound.reproduction.findings import (
    Check,
    Curve,
    Finding,
    Rate,
    at_least,
    at_most,
    falls_as,
    near,
    power,
    rate_finding,
)
from unjitter.compound.sampling import sample_readings
from unjitter.compound.simulation import Contender, Simulated, estimate, squared_error
from unjitter.estimators.registry import ESTIMATORS
from unjitter.estimators.thesis import OneStage, Phi, ThetaT
from unjitter.likelihoods.observations import from_readings
from unjitter.numerics.arrays import Floats


def theorem_1(lab: Lab) -> Finding:
    curves = lab.worst({"theta-t": "theta-t", "phi": "phi"}, lab.sizes(), 2_000_000)
    statement = "With h = n^(-1/4), the regrets of theta_T and phi are O(n^(-1/4)), uniformly over a bounded range."
    return rate_finding("II, Theorem 1", statement, [(curve, power(-1 / 4)) for curve in curves])


def theorem_2(lab: Lab) -> Finding:
    wide, narrow = lab.at_zero(6)[0], lab.at_zero(2)[0]
    n = wide.n[-1]
    checks = [at_least(wide.label, f"D / h^2 at {n:,.0f} rows", wide.last(n ** (2 / 6)), 1 / 4), _n_h_regret(narrow, 2)]
    statement = (
        "When every value is 0, liminf D(theta_T) / h^2 >= 1/4 if n h^3 grows without bound, "
        "and liminf n h D(theta_T) >= 1/3 if it stays bounded."
    )
    return Finding("II, Theorem 2", statement, checks, ((wide, power(-1 / 3)), (narrow, power(-1 / 2))))


def _n_h_regret(curve: Curve, root: int) -> Check:
    n = curve.n[-1]
    return at_least(curve.label, f"n h D at {n:,.0f} rows", curve.last(n ** (1 - 1 / root)), 1 / 3)


def lemma_10(lab: Lab) -> Finding:
    def rate(root: int) -> Rate:
        return lambda n: n ** (-2 / root) + n**-0.5 + n ** (2 / root - 1)

    statement = (
        "When every value is 0, D(theta_T) = O(h^2 + 1/sqrt(n) + 1/(n h^2)). Given a reading x, theta_T / h tends "
        "to -1/2 if n h^3 grows without bound, and sqrt(n h) phi tends to N(0, x^2)."
    )
    curves = [(lab.at_zero(root)[0], rate(root)) for root in (3, 4, 6)]
    return rate_finding("II, Lemma 10 and the limit laws", statement, curves, _bias_law(lab) + _normal_law(lab))


def _given_reading(rule: OneStage, n: int, readings: Floats, rng: np.random.Generator) -> Floats:
    """The estimates of some given readings, among others of the value 0."""
    model = rule.fit(from_readings(np.append(readings, rng.random(n - len(readings))), (0.0, 1.0)))
    return model.estimates(from_readings(readings, (0.0, 1.0)))


def _bias_law(lab: Lab) -> list[Check]:
    n, readings = lab.rows(1_000_000), np.array([0.3, 0.7])
    h = n ** (-1 / 6)
    scaled = lab.draws(partial(_given_reading, ThetaT(h), n, readings), 40) / h
    checks = []
    for x, found in zip(readings, scaled.T, strict=True):
        case = f"x = {x}, n = {n:,}, h = n^(-1/6)"
        checks.append(near(case, "mean of theta_T / h", Simulated.of(found), -0.5, 0.01))
        checks.append(at_most(case, "mean of abs(theta_T / h + 1/2)", Simulated.of(np.abs(found + 0.5)), 0.05))
    return checks


def _normal_law(lab: Lab) -> list[Check]:
    from scipy import stats

    n, readings = lab.rows(40_000), np.array([0.3, 0.7])
    scaled = lab.draws(partial(_given_reading, Phi(n**-0.5), n, readings), 1000) * n**0.25 / readings
    checks = []
    for x, found in zip(readings, scaled.T, strict=True):
        case, distance = (
            f"x = {x}, n = {n:,}, h = n^(-1/2)",
            Simulated(float(stats.kstest(found, "norm").statistic), 0.0),
        )
        checks.append(near(case, "mean of n h phi^2 / x^2", Simulated.of(found**2), 1, 0.05))
        quantity = "Kolmogorov distance from the normal law (0.1% test)"
        checks.append(at_most(case, quantity, distance, float(stats.kstwo.isf(0.001, len(found)))))
    return checks


def theorem_3(lab: Lab) -> Finding:
    curves = tuple((lab.at_zero(root)[0], power(-2 / root)) for root in (4, 6))
    statement = "When every value is 0 and h is of order n^(-1/4) or larger, D(theta_T) has the exact order h^2."
    return Finding("II, Theorem 3", statement, [falls_as(*curve, tolerance=0.05) for curve in curves], curves)


def theorems_4_and_5(lab: Lab) -> Finding:
    def rate(root: int) -> Rate:
        return lambda n: n ** (2 / root - 1) + n ** (-3 / root) + (n ** (-1 / root) * np.log(n) + 1) / np.sqrt(n)

    theta_t, phi = lab.at_zero(6)
    ratio = phi.last(1 / theta_t.regret[-1])
    ratio = ratio._replace(
        standard_error=math.hypot(ratio.standard_error, theta_t.last(ratio.value / theta_t.regret[-1])[1])
    )
    others = [_n_h_regret(lab.at_zero(root)[1], root) for root in (2, 4)]
    others.append(at_most("h = n^(-1/6)", f"D(phi) / D(theta_T) at {phi.n[-1]:,.0f} rows", ratio, 1))
    statement = (
        "When every value is 0, liminf n h D(phi) >= 1/3 and D(phi) = O(1/(n h^2) + h^3 + h log(n)/sqrt(n) + "
        "1/sqrt(n)), so phi beats theta_T when h is of larger order than n^(-1/4)."
    )
    return rate_finding(
        "II, Theorems 4 and 5", statement, [(lab.at_zero(root)[1], rate(root)) for root in (3, 4, 6)], others
    )


def theorem_6(lab: Lab) -> Finding:
    r = 1 / 3

    def values(n: int, rng: np.random.Generator) -> Floats:
        return np.asarray(2 * np.arange(n) + rng.choice([-r, r], n))

    def best_possible(x: Floats) -> Floats:
        centre = 2 * np.floor((x + r) / 2 + 1e-9)
        return np.asarray(centre + np.select([x - centre < r, x - centre >= 1 - r], [-r, r], 0))

    def errors(n: int, rng: np.random.Generator) -> list[float]:
        theta = values(n, rng)
        x = sample_readings(theta, rng=rng)
        return [envelope(theta), *(squared_error(estimate(m, x, (0.0, 1.0), None), theta, 1) for m in methods.values())]

    methods: dict[str, Contender] = {**{name: name for name in ESTIMATORS}, "the best rule that knows r": best_possible}
    checks = []
    for n, count in ((10, 200), (lab.rows(1000), 20)):
        envelopes, *found = lab.draws(partial(errors, n), count).T
        checks.append(at_most(f"n = {n:,}", "R(G)", Simulated.of(envelopes), 0))
        for name, error in zip(methods, found, strict=True):
            checks.append(at_least(f"{name}, n = {n:,}", "D", Simulated.of(error - envelopes), r**2 * (1 - 2 * r)))
    statement = (
        "With values 2j + r or 2j - r by a fair coin, R(G) = 0 and every rule has D >= r^2 (1 - 2r). Here r = 1/3."
    )
    return Finding("II, Theorem 6", statement, checks)
