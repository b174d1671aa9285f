"""The inputs of the sweep: populations, the patterns in which studies see them, and readings with options.

`CASES` maps `(population, pattern)` to a function of the number of rows and a generator, which gives a `Study`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from scipy import stats

import unjitter as uj
from benchmarks.workloads import visits


@dataclass(frozen=True)
class Study:
    """True values in windows `(low, high]`, how a user would fit them, and the population's own figures."""

    truth: np.ndarray
    low: np.ndarray
    high: np.ndarray
    fit: Callable
    population: object
    weights: np.ndarray | None = None


class Tabulated:
    """A population that is known through two million draws."""

    def __init__(self, draw):
        self.values = np.sort(draw(2_000_000, np.random.default_rng(0)))

    def cdf(self, t):
        return np.searchsorted(self.values, t, "right") / len(self.values)

    def ppf(self, p):
        return self.values[(np.asarray(p) * (len(self.values) - 1)).astype(int)]

    def mean(self):
        return self.values.mean()


class TwoHumps:
    """Early failures, and wear much later."""

    def __init__(self):
        self.grid = np.geomspace(1e-3, 100, 200_000)

    def cdf(self, t):
        return 0.35 * stats.lognorm.cdf(t, 0.5, scale=0.3) + 0.65 * stats.norm.cdf(t, 8, 1)

    def ppf(self, p):
        return np.interp(p, self.cdf(self.grid), self.grid)

    def mean(self):
        return 0.35 * stats.lognorm.mean(0.5, scale=0.3) + 0.65 * 8


POPULATIONS = {
    "exponential": stats.expon(),
    "wear-out": stats.weibull_min(3),
    "lognormal": stats.lognorm(1),
    "many-decades": stats.lognorm(3),
    "pareto": stats.lomax(1.5),
    "two-humps": TwoHumps(),
    "far-from-zero": stats.norm(1000, 3),
}


def followed(truth, until):
    return np.minimum(truth, until), np.where(truth <= until, truth, np.inf)


def visited(truth, times):
    return visits(truth, *times.T)


def detection_limits(truth, quantile, rng):
    limit = quantile(rng.choice([0.15, 0.4, 0.8], len(truth)))
    return np.where(truth <= limit, 0, truth), np.maximum(truth, limit)


def life_table(truth, quantile, rng):
    kept = np.arange(5) < rng.geometric(0.45, (len(truth), 1))
    return visited(truth, np.where(kept, quantile(np.linspace(0.15, 0.85, 5)), np.inf))


def two_panels(truth, quantile, rng):
    panels = quantile(np.array([[0.05, 0.2, 0.5, 0.7], [0.5, 0.7, 0.85, 0.95]]))
    return visited(truth, panels[rng.integers(0, 2, len(truth))])


def missed_visits(truth, quantile, rng):
    """Twelve visits at even times, of which each is missed four times in ten."""
    times = np.linspace(0, quantile(0.9), 13)[1:]
    return visited(truth, np.sort(np.where(rng.random((len(truth), 12)) < 0.6, times, np.inf)))


def measuring_range(truth, quantile, rng):
    """Exact within one of two instruments' ranges, and open beyond either end."""
    least, most = quantile(np.array([[0.1, 0.5], [0.3, 0.9]]))[rng.integers(0, 2, len(truth))].T
    seen = truth.clip(least, most)
    return np.where(truth <= least, -np.inf, seen), np.where(truth > most, np.inf, seen)


def percent_error(truth, quantile, rng):
    """A window that is a share of its value wide."""
    high = truth * 1.5 ** rng.random(len(truth))
    return high / 1.5, high


def eight_decades(truth, quantile, rng):
    width = quantile(0.5) * 10 ** rng.uniform(-4, 4, len(truth))
    high = truth + width * rng.random(len(truth))
    return high - width, high


# name: a function of the true values, the population's quantile function and a generator
PATTERNS = {
    "random-censoring": lambda x, q, rng: followed(x, q(rng.uniform(0.2, 1, len(x)))),
    "two-follow-ups": lambda x, q, rng: followed(x, q(rng.choice([0.1, 0.6], len(x), p=[0.75, 0.25]))),
    "six-cohorts": lambda x, q, rng: followed(x, q(rng.choice(np.linspace(0.1, 0.7, 6), len(x)))),
    "detection-limits": detection_limits,
    "life-table": life_table,
    "own-visits": lambda x, q, rng: visited(x, q(np.sort(rng.random((len(x), 4))))),
    "survey-at-six-ages": lambda x, q, rng: visited(x, q(rng.choice(np.linspace(0.1, 0.9, 6), (len(x), 1)))),
    "two-panels": two_panels,
    "current-status": lambda x, q, rng: visited(x, q(rng.random((len(x), 1)))),
    "missed-visits": missed_visits,
    "measuring-range": measuring_range,
    "percent-error": percent_error,
    "eight-decades": eight_decades,
}


def censored(population, pattern, n, rng):
    truth = population.ppf(rng.random(n))
    low, high = pattern(truth, population.ppf, rng)
    return Study(truth, low, high, partial(uj.fit_intervals, low, high), population)


# True values to be read through noise one unit wide.
VALUES = {
    "normal": lambda n, rng: rng.normal(0, 0.5, n),
    "exponential": lambda n, rng: rng.exponential(0.5, n),
    "many-decades": lambda n, rng: rng.lognormal(0, 3, n),
    "zeros": lambda n, rng: rng.exponential(1, n) * (rng.random(n) < 0.4),
    "capped": lambda n, rng: rng.normal(1, 1, n).clip(0, 2),
    "narrow-clusters": lambda n, rng: 10.37 * rng.integers(0, 50, n) + rng.normal(0, 0.03, n),
    "spikes": lambda n, rng: 3.1 * rng.integers(0, 40, n) ** 1.1,
}
# True values in whole steps.
COUNTS = {
    "poisson": lambda n, rng: 1.0 * rng.poisson(4, n),
    "mondays": lambda n, rng: 7.0 * rng.integers(0, 9, n),
    "weekdays": lambda n, rng: 7.0 * rng.integers(0, 12, n) + rng.integers(0, 5, n),
    "up-to-600": lambda n, rng: 1.0 * rng.integers(0, 601, n),
}
tabulated = cache(Tabulated)


def read(draw, n, rng, **options):
    truth = draw(n, rng)
    x = truth + rng.random(n)
    lowest, highest = options.get("bounds", (-np.inf, np.inf))
    low, high = np.maximum(x - 1, lowest - 1e-9), np.minimum(x, highest)
    return Study(truth, low, high, partial(uj.fit, x, (0, 1), **options), tabulated(draw))


def counted(draw, n, rng):
    """Readings kept to two decimals, as a table of counts."""
    truth = draw(n, rng)
    x, which, weights = np.unique((truth + rng.random(n)).round(2), return_inverse=True, return_counts=True)
    one_of_each = np.empty(len(x))
    one_of_each[which] = truth
    low, high = (x - 1).round(2), x
    return Study(one_of_each, low, high, partial(uj.fit, x, (0, 1), weights=weights), tabulated(draw), weights)


def own_noise(draw, n, rng, lowest=-np.inf):
    truth, width = draw(n, rng), rng.lognormal(0, 0.5, n)
    x = truth + width * rng.random(n)
    low = np.maximum(x - width, lowest - 1e-9)
    return Study(truth, low, x, partial(uj.fit, x, (0, width), bounds=(lowest, None)), tabulated(draw))


def shifted(draw, n, rng):
    truth = draw(n, rng)
    x = truth + rng.integers(-2, 3, n)
    return Study(truth, x - 3, x + 2, partial(uj.fit, x, (-2, 2), step=1), tabulated(draw))


def whole_ends(draw, n, rng, closed):
    """Whole numbers in windows of whole numbers, with no `step` stated."""
    truth, held = draw(n, rng), rng.integers(2, 9, n)
    high = truth + rng.integers(0, held)
    given = high - held + (closed == "both")
    return Study(truth, high - held, high, partial(uj.fit_intervals, given, high, closed=closed), tabulated(draw))


def whole_days(draw, n, rng):
    """Times in whole days, with no `step` stated, each followed for a whole number of days."""
    truth = draw(n, rng)
    low, high = followed(truth, draw(n, rng))
    return Study(truth, low, high, partial(uj.fit_intervals, low, high), tabulated(draw))


CASES = {
    **{
        (name, pattern): partial(censored, population, PATTERNS[pattern])
        for pattern in PATTERNS
        for name, population in POPULATIONS.items()
    },
    **{(name, "readings"): partial(read, VALUES[name]) for name in ("many-decades", "narrow-clusters", "spikes")},
    **{(name, "bounds"): partial(read, VALUES[name], bounds=(0, np.inf)) for name in ("exponential", "zeros")},
    ("zeros", "own-noise-bounds"): partial(own_noise, VALUES["zeros"], lowest=0),
    ("capped", "bounds"): partial(read, VALUES["capped"], bounds=(0, 2)),
    **{(name, "weights"): partial(counted, VALUES[name]) for name in ("normal", "exponential")},
    **{(name, "own-noise"): partial(own_noise, VALUES[name]) for name in ("normal", "zeros", "narrow-clusters")},
    **{(name, "steps"): partial(shifted, COUNTS[name]) for name in ("poisson", "mondays", "weekdays")},
    **{(name, "whole-days"): partial(whole_days, COUNTS[name]) for name in ("poisson", "up-to-600")},
    **{
        (name, f"whole-ends-{closed}"): partial(whole_ends, COUNTS[name], closed=closed)
        for closed in ("both", "right")
        for name in ("poisson", "up-to-600")
    },
}
