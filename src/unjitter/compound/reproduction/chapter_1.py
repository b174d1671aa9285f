"""Chapter I: the two-stage procedure."""

from functools import partial
from itertools import product

import numpy as np

from unjitter.compound import bounds
from unjitter.compound.designs import DESIGNS
from unjitter.compound.distances import levy_distance
from unjitter.compound.oracles import oracle
from unjitter.compound.reproduction.experiments import NOISE, TILT, Lab
from unjitter.compound.reproduction.findings import Finding, at_most
from unjitter.compound.sampling import sample_readings
from unjitter.compound.simulation import Simulated, squared_error
from unjitter.estimators.registry import choose_estimator
from unjitter.estimators.thesis.two_stage import Grid, TwoStagePosterior, estimate_distribution, raw_estimate
from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.observations import from_readings
from unjitter.likelihoods.tilt import likelihood_of
from unjitter.numerics.arrays import Bools, Floats

# Draws that fix a mean regret, and a chance, well enough to set beside a bound.
_REGRET_DRAWS, _CHANCE_DRAWS = 40, 500
# Theorem 1 holds for every eps, so the best of these is taken, at a small size and at a large one.
_EPS, _SIZES = np.geomspace(1e-4, 1, 200), (1000, 100_000)
# The rows and `1 / eps` for the lemmas, from bounds above 1 to bounds near 0; and a mild tilt and a strong one.
_UNIFORM_CASES = (100, 10, None), (400, 5, None), (2000, 5, None), (40_000, 10, None)
_TILTED_CASES = (20_000, 5, "exponential:0.05"), (20_000, 5, TILT)
# The places in which the estimate for "five-values" can rise.
_PLACES = range(-2, 5)


def theorem_1(lab: Lab) -> Finding:
    checks = []
    for design, method, wanted in product(("one-value", "two-values"), ("two-stage", "npmle"), _SIZES):
        theta = DESIGNS[design](lab.rows(wanted), np.random.default_rng(lab.seed))
        regrets, distances = lab.draws(partial(_regret_and_distance, theta, method), _REGRET_DRAWS).T
        bound = min(bounds.theorem_1(np.mean(distances > eps), eps, np.ptp(theta)) for eps in _EPS)
        found = Simulated.of(regrets)
        case = f"{design}, {method}, n = {len(theta):,}"
        checks.append(at_most(case, "abs(D), against the best eps", found._replace(value=abs(found.value)), bound, 1))
    statement = "For any estimate of G and any eps > 0, abs(D) <= 2 (P[L(G, estimate) > eps] + a0 eps)."
    return Finding("I, Theorem 1", statement, checks)


def _regret_and_distance(theta: Floats, method: str, rng: np.random.Generator) -> tuple[float, float]:
    x = sample_readings(theta, rng=rng)
    rows = from_readings(x, NOISE)
    fitted = choose_estimator(method).fit(rows).distribution
    # The theorem is about Bayes' rule against the very atoms whose distance is measured.
    atoms = Distribution(fitted.high, fitted.high, fitted.mass)
    error = squared_error(TwoStagePosterior(atoms).estimates(rows), theta, 1)
    return error - squared_error(oracle(x, theta), theta, 1), _distance(atoms, theta)


def _distance(fitted: Distribution, theta: Floats) -> float:
    truth = Distribution.of_values(theta)
    return levy_distance(fitted.high, fitted.mass, truth.high, truth.mass)


class _Case:
    """True values and a noise for the lemmas, with `h = delta = eps = 1 / points`."""

    def __init__(self, lab: Lab, n: int, points: int, tilt: str | None) -> None:
        self.n = lab.rows(n)
        self.points, self.eps = points, 1 / points
        self.tilt = tilt
        self.theta = DESIGNS["five-values"](self.n, np.random.default_rng(lab.seed))
        self.constants = bounds.tilt_constants(tilt, self.theta.min(), self.theta.max())
        self.label = f"n = {self.n:,}, h = delta = eps = 1/{points}, {tilt or 'uniform noise'}"

    def draw(self, rng: np.random.Generator) -> Grid:
        x = sample_readings(self.theta, tilt=self.tilt, rng=rng)
        return Grid(from_readings(x, NOISE, likelihood=likelihood_of(self.tilt, x, NOISE)), self.eps, self.points)

    def outside_band(self, rng: np.random.Generator) -> Bools:
        """At each point of the grid, whether `G*` is outside the band around `G`."""
        grid = self.draw(rng)
        y, raw = grid.position(grid.phases), raw_estimate(grid)
        low, high = (Distribution.of_values(self.theta).cdf(y + eps) + eps for eps in (-self.eps, self.eps))
        outside = np.zeros((len(_PLACES), self.points), bool)
        outside[grid.places.astype(int) - _PLACES.start] = (raw < low) | (raw > high)
        return outside.ravel()

    def is_far(self, rng: np.random.Generator) -> bool:
        return _distance(estimate_distribution(self.draw(rng)), self.theta) > 2 * self.eps


def lemma_8(lab: Lab) -> Finding:
    checks = []
    for case in (_Case(lab, *numbers) for numbers in _UNIFORM_CASES + _TILTED_CASES):
        outside = lab.draws(case.outside_band, _CHANCE_DRAWS)
        found = Simulated.of(outside[:, outside.sum(axis=0).argmax()])
        bound = bounds.lemma_8(case.n, case.eps, case.eps, np.ptp(case.theta), case.constants)
        checks.append(at_most(case.label, "chance of leaving the band, at the worst y", found, bound, 1))
    statement = "At each y, G*(y) leaves [G(y - eps) - eps, G(y + eps) + eps] with a probability of at most p."
    return Finding("I, Lemma 8", statement, checks)


def lemma_9(lab: Lab) -> Finding:
    checks = []
    for case in (_Case(lab, *numbers) for numbers in _UNIFORM_CASES + _TILTED_CASES):
        found = Simulated.of(lab.draws(case.is_far, _CHANCE_DRAWS))
        bound = bounds.lemma_9(case.n, case.eps, case.eps, case.eps, np.ptp(case.theta), case.constants)
        checks.append(at_most(case.label, "P[L > 2 eps]", found, bound, 1))
    return Finding("I, Lemma 9", "P[L(G, two-stage estimate) > 2 eps] <= (1/delta + 1) floor(1/eps + 1) p.", checks)


def theorem_2(lab: Lab) -> Finding:
    curves = [lab.worst({f"two-stage, {tilt or 'uniform noise'}": "two-stage"}, tilt)[0] for tilt in (None, TILT)]
    statement = "The two-stage regret is O((log n / n)^(1/4)), uniformly over values in a bounded range."
    return Finding.of_rates("I, Theorem 2", statement, [(curve, lambda n: (np.log(n) / n) ** 0.25) for curve in curves])
