"""Chapter II: the one-stage rules."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import stats

from unjitter.compound.oracles import envelope
from unjitter.compound.reproduction.experiments import NOISE, SIZES, Lab
from unjitter.compound.reproduction.findings import Check, Finding, Rate, RegretCurve, at_least, at_most, near, power
from unjitter.compound.simulation import Contender, Simulated, draw_errors
from unjitter.estimators.registry import ESTIMATORS
from unjitter.estimators.thesis import OneStage, Phi, ThetaT
from unjitter.likelihoods.observations import from_readings
from unjitter.numerics.arrays import Floats

# Bandwidths are `n ** (-1 / root)`, on each side of where the claims change: at the root 3, and at the default, 4.
_ROOTS = 3, 4, 6
# The limit laws are tried at a reading in each half of the window, with draws enough for a mean and for a whole law.
_READINGS, _BIAS_DRAWS, _NORMAL_DRAWS, _NORMAL_ROWS = np.array([0.3, 0.7]), 40, 1000, 40_000
# How near its limit a finite size must come: the mean bias, and all else. The test seldom raises a false alarm.
_BIAS_TOLERANCE, _TOLERANCE, _LEVEL = 0.01, 0.05, 0.001
# The `r` that makes Theorem 6's bound largest, and draws for few rows and for many.
_R, _ROWS_AND_DRAWS = 1 / 3, ((10, 200), (1000, 20))


def theorem_1(lab: Lab) -> Finding:
    curves = lab.worst(["theta-t", "phi"])
    statement = "With h = n^(-1/4), the regrets of theta_T and phi are O(n^(-1/4)), uniformly over a bounded range."
    return Finding.of_rates("II, Theorem 1", statement, [(curve, power(-1 / 4)) for curve in curves])


def theorem_2(lab: Lab) -> Finding:
    wide, narrow = lab.at_zero(6)[0], lab.at_zero(2)[0]
    n = wide.n[-1]
    checks = [at_least(wide.label, f"D / h^2 at {n:,.0f} rows", wide.last(n ** (2 / 6)), 1 / 4), _n_h_regret(narrow, 2)]
    statement = (
        "When every value is 0, liminf D(theta_T) / h^2 >= 1/4 if n h^3 grows without bound, "
        "and liminf n h D(theta_T) >= 1/3 if it stays bounded."
    )
    return Finding("II, Theorem 2", statement, checks, ((wide, power(-1 / 3)), (narrow, power(-1 / 2))))


def _n_h_regret(curve: RegretCurve, root: int) -> Check:
    n = curve.n[-1]
    return at_least(curve.label, f"n h D at {n:,.0f} rows", curve.last(n ** (1 - 1 / root)), 1 / 3)


def lemma_10(lab: Lab) -> Finding:
    def rate(root: int) -> Rate:
        return lambda n: n ** (-2 / root) + n**-0.5 + n ** (2 / root - 1)

    statement = (
        "When every value is 0, D(theta_T) = O(h^2 + 1/sqrt(n) + 1/(n h^2)). Given a reading x, theta_T / h tends "
        "to -1/2 if n h^3 grows without bound, and sqrt(n h) phi tends to N(0, x^2)."
    )
    curves = [(lab.at_zero(root)[0], rate(root)) for root in _ROOTS]
    return Finding.of_rates("II, Lemma 10 and the limit laws", statement, curves, [*_bias_law(lab), *_normal_law(lab)])


def _given_readings(rule: OneStage, n: int, rng: np.random.Generator) -> Floats:
    """The estimates of the given readings, among others of the value 0."""
    model = rule.fit(from_readings(np.append(_READINGS, rng.random(n - len(_READINGS))), NOISE))
    return model.estimates(from_readings(_READINGS, NOISE))


def _bias_law(lab: Lab) -> Iterator[Check]:
    n = lab.rows(SIZES[-1])
    h = n ** (-1 / 6)
    scaled = lab.draws(partial(_given_readings, ThetaT(h), n), _BIAS_DRAWS) / h
    for x, found in zip(_READINGS, scaled.T, strict=True):
        case = f"x = {x}, n = {n:,}, h = n^(-1/6)"
        yield near(case, "mean of theta_T / h", Simulated.of(found), -0.5, _BIAS_TOLERANCE)
        yield at_most(case, "mean of abs(theta_T / h + 1/2)", Simulated.of(np.abs(found + 0.5)), _TOLERANCE)


def _normal_law(lab: Lab) -> Iterator[Check]:
    n = lab.rows(_NORMAL_ROWS)
    scaled = lab.draws(partial(_given_readings, Phi(n**-0.5), n), _NORMAL_DRAWS) * n**0.25 / _READINGS
    for x, found in zip(_READINGS, scaled.T, strict=True):
        case = f"x = {x}, n = {n:,}, h = n^(-1/2)"
        yield near(case, "mean of n h phi^2 / x^2", Simulated.of(found**2), 1, _TOLERANCE)
        distance = Simulated(float(stats.kstest(found, "norm").statistic), 0.0)
        quantity = f"Kolmogorov distance from the normal law ({_LEVEL:.1%} test)"
        yield at_most(case, quantity, distance, float(stats.kstwo.isf(_LEVEL, len(found))))


def theorem_3(lab: Lab) -> Finding:
    curves = tuple((lab.at_zero(root)[0], power(-2 / root)) for root in (4, 6))
    statement = "When every value is 0 and h is of order n^(-1/4) or larger, D(theta_T) has the exact order h^2."
    return Finding.of_rates("II, Theorem 3", statement, curves, tolerance=_TOLERANCE)


def theorems_4_and_5(lab: Lab) -> Finding:
    def rate(root: int) -> Rate:
        return lambda n: n ** (2 / root - 1) + n ** (-3 / root) + (n ** (-1 / root) * np.log(n) + 1) / np.sqrt(n)

    theta_t, phi = lab.at_zero(6)
    value = phi.last().value / theta_t.last().value
    error = math.hypot(phi.last().standard_error, value * theta_t.last().standard_error) / theta_t.last().value
    others = [_n_h_regret(lab.at_zero(root)[1], root) for root in (2, 4)]
    others.append(at_most("h = n^(-1/6)", f"D(phi) / D(theta_T) at {phi.n[-1]:,.0f} rows", Simulated(value, error), 1))
    statement = (
        "When every value is 0, liminf n h D(phi) >= 1/3 and D(phi) = O(1/(n h^2) + h^3 + h log(n)/sqrt(n) + "
        "1/sqrt(n)), so phi beats theta_T when h is of larger order than n^(-1/4)."
    )
    curves = [(lab.at_zero(root)[1], rate(root)) for root in _ROOTS]
    return Finding.of_rates("II, Theorems 4 and 5", statement, curves, others)


def theorem_6(lab: Lab) -> Finding:
    def best_possible(x: Floats) -> Floats:
        centre = 2 * np.rint((x - 0.5) / 2)
        return np.asarray(centre + np.select([x - centre < _R, x - centre >= 1 - _R], [-_R, _R], 0))

    def errors(n: int, rng: np.random.Generator) -> list[float]:
        theta = 2 * np.arange(n) + rng.choice([-_R, _R], n)
        found = draw_errors([(method, 1) for method in methods.values()], theta, NOISE, None, rng)
        return [envelope(theta), *(own for own, _ in found)]

    methods: dict[str, Contender] = {**{name: name for name in ESTIMATORS}, "the best rule that knows r": best_possible}
    checks = []
    for wanted, count in _ROWS_AND_DRAWS:
        n = lab.rows(wanted)
        envelopes, *found = lab.draws(partial(errors, n), count).T
        checks.append(at_most(f"n = {n:,}", "R(G)", Simulated.of(envelopes), 0))
        for name, error in zip(methods, found, strict=True):
            checks.append(at_least(f"{name}, n = {n:,}", "D", Simulated.of(error - envelopes), _R**2 * (1 - 2 * _R)))
    statement = "With values 2j + r or 2j - r by a fair coin, R(G) = 0 and every rule has D >= r^2 (1 - 2r)."
    return Finding("II, Theorem 6", f"{statement} Here r = 1/3.", checks)
