"""Chapter I: the two-stage procedure."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from unjitter.compound import bounds
from unjitter.compound.designs import DESIGNS
from unjitter.compound.distances import levy_distance
from unjitter.compound.oracles import oracle
from unjitter.compound.reproduction.experiments import TILT, Lab
from unjitter.compound.reproduction.findings import Check, Curve, Finding, Rate, at_most, rate_finding
from unjitter.compound.sampling import sample_readings
from unjitter.compound.simulation import Simulated, squared_error
from unjitter.estimators.registry import choose_estimator
from unjitter.estimators.thesis import TwoStagePosterior
from unjitter.estimators.thesis.two_stage import Grid, estimate_distribution, raw_estimate
from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.observations import from_readings
from unjitter.likelihoods.tilt import TiltedWindow, bind_tilt
from unjitter.numerics.arrays import Bools, Floats


def theorem_1(lab: Lab) -> Finding:
    checks = []
    for design, method, wanted in product(("one-value", "two-values"), ("two-stage", "npmle"), (1000, 100_000)):
        theta = DESIGNS[design](lab.rows(wanted), np.random.default_rng(lab.seed))
        regrets, distances = lab.draws(partial(_regret_and_distance, theta, method), 40).T
        bound = min(
            bounds.theorem_1(np.mean(distances > eps), eps, np.ptp(theta)) for eps in np.geomspace(1e-4, 1, 200)
        )
        found = Simulated.of(regrets)
        case = f"{design}, {method}, n = {len(theta):,}"
        checks.append(at_most(case, "abs(D), against the best eps", found._replace(value=abs(found.value)), bound, 1))
    statement = "For any estimate of G and any eps > 0, abs(D) <= 2 (P[L(G, estimate) > eps] + a0 eps)."
    return Finding("I, Theorem 1", statement, checks)


def _regret_and_distance(theta: Floats, method: str, rng: np.random.Generator) -> tuple[float, float]:
    x = sample_readings(theta, rng=rng)
    rows = from_readings(x, (0.0, 1.0))
    fitted = choose_estimator(method).fit(rows).distribution
    # The theorem is about Bayes' rule against the very atoms whose distance is measured.
    atoms = Distribution(fitted.high, fitted.high, fitted.mass)
    regret = squared_error(TwoStagePosterior(atoms).estimates(rows), theta, 1) - squared_error(
        oracle(x, theta), theta, 1
    )
    return regret, _distance(atoms, theta)


def _distance(fitted: Distribution, theta: Floats) -> float:
    truth = Distribution.of_values(theta)
    return levy_distance(fitted.high, fitted.mass, truth.high, truth.mass)


class Setting(NamedTuple):
    """True values and a noise, with `h = delta = eps = 1 / points`."""

    theta: Floats
    points: int
    tilt: str | None

    @property
    def case(self) -> str:
        return f"n = {len(self.theta):,}, h = delta = eps = 1/{self.points}, {self.tilt or 'uniform noise'}"

    @property
    def arguments(self) -> tuple[float, float, bounds.Constants]:
        """The `eps`, span and constants of the lemmas."""
        return 1 / self.points, np.ptp(self.theta), bounds.tilt_constants(self.tilt, self.theta.min(), self.theta.max())

    def draw(self, rng: np.random.Generator) -> tuple[Grid, TiltedWindow]:
        x = sample_readings(self.theta, tilt=self.tilt, rng=rng)
        return Grid.of(x, None, (0.0, 1.0), 1 / self.points, self.points), bind_tilt(self.tilt, x, (0.0, 1.0))

    def outside_band(self, rng: np.random.Generator) -> Bools:
        """At each point of the grid from -2 to 5, whether `G*` is outside the band around `G`."""
        (grid, tilt), truth, eps = self.draw(rng), Distribution.of_values(self.theta), 1 / self.points
        y, raw = grid.position(grid.phases), raw_estimate(grid, tilt)
        outside = np.zeros((7, self.points), bool)
        outside[grid.places.astype(int) + 2] = (raw < truth.cdf(y - eps) - eps) | (raw > truth.cdf(y + eps) + eps)
        return outside.ravel()

    def is_far(self, rng: np.random.Generator) -> bool:
        return _distance(estimate_distribution(*self.draw(rng)), self.theta) > 2 / self.points


def _settings(lab: Lab) -> Iterator[Setting]:
    cases = (
        (100, 10, None),
        (400, 5, None),
        (2000, 5, None),
        (40_000, 10, None),
        (20_000, 5, "exponential:0.05"),
        (20_000, 5, TILT),
    )
    for n, points, tilt in cases:
        yield Setting(DESIGNS["five-values"](lab.rows(n), np.random.default_rng(lab.seed)), points, tilt)


def lemma_8(lab: Lab) -> Finding:
    checks: list[Check] = []
    for setting in _settings(lab):
        outside = lab.draws(setting.outside_band, 500)
        found = Simulated.of(outside[:, outside.sum(axis=0).argmax()])
        bound = bounds.lemma_8(len(setting.theta), 1 / setting.points, *setting.arguments)
        checks.append(at_most(setting.case, "chance of leaving the band, at the worst y", found, bound, 1))
    statement = "At each y, G*(y) leaves [G(y - eps) - eps, G(y + eps) + eps] with a probability of at most p."
    return Finding("I, Lemma 8", statement, checks)


def lemma_9(lab: Lab) -> Finding:
    checks: list[Check] = []
    for setting in _settings(lab):
        bound = bounds.lemma_9(len(setting.theta), 1 / setting.points, 1 / setting.points, *setting.arguments)
        checks.append(at_most(setting.case, "P[L > 2 eps]", Simulated.of(lab.draws(setting.is_far, 500)), bound, 1))
    return Finding("I, Lemma 9", "P[L(G, two-stage estimate) > 2 eps] <= (1/delta + 1) floor(1/eps + 1) p.", checks)


def theorem_2(lab: Lab) -> Finding:
    def rate(n: Floats) -> Floats:
        return np.asarray((np.log(n) / n) ** 0.25)

    curves: list[tuple[Curve, Rate]] = [
        (lab.worst({f"two-stage, {tilt or 'uniform noise'}": "two-stage"}, lab.sizes(), 2_000_000, tilt=tilt)[0], rate)
        for tilt in (None, TILT)
    ]
    statement = "The two-stage regret is O((log n / n)^(1/4)), uniformly over values in a bounded range."
    return rate_finding("I, Theorem 2", statement, curves)
