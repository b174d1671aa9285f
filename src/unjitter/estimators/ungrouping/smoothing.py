"""The density behind a table of counts: an average over priors, each weighted by how well it explains the counts."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.special import ndtr

from unjitter.estimators.ungrouping.cells import knots_for
from unjitter.estimators.ungrouping.laplace import Counts, find_mode
from unjitter.estimators.ungrouping.priors import priors_on
from unjitter.estimators.ungrouping.table import Table
from unjitter.likelihoods.histogram import Histogram
from unjitter.numerics.arrays import Floats
from unjitter.numerics.ties import dodged

# A bin that is much wider than its neighbour is a catch-all, such as 85 to 110, and values hardly run right up to its
# far edge. The odds that they do are the ratio of the widths to this power, and otherwise even.
_CATCH_ALL = 2
# No prior is quite right for real values, so each counts by this power of its evidence.
_TEMPERING = 0.5
# On a logarithmic axis a density could rise all the way to where the cells stop. Cells under this share of their bin
# cost so much log-weight for each share of it that they hold, which rules that out and spares a steep power law.
_DEEPEST, _PILING = dodged(2**-20), 25
# Past so many standard deviations an axis grows as a logarithm, so that a far bin does not swamp the rest.
_FAR = 10.0
# The prior's normal density is placed by these quantiles of the bins, as if each were even.
_LEVELS = ndtr([-1, 0, 1])
# The density is given on cells that are so many times finer than those that it was fitted on.
_REFINEMENT = 4
# Given the shape, a bin's mean still errs by about this share of the deviation within it, on real values.
SHAPE_ERROR = 0.2


def smooth(table: Table, mean: float | None = None) -> Histogram:
    """The expected counts in cells within the table's edges. A known `mean` is more evidence for or against a prior."""
    origin = table.edges[0]
    inner = table.edges - origin
    edges = np.concatenate(([-inner[1]], inner, [2 * inner[-1] - inner[-2]]))  # an empty bin at each end
    counts = np.pad(table.counts, 1)
    knots = knots_for(edges)
    bins, widths = Counts(counts, np.searchsorted(knots, edges)), np.diff(knots)
    bin_of = np.repeat(np.arange(len(counts)), np.diff(bins.firsts))
    even = widths / np.diff(edges)[bin_of]

    modes, best = [], -np.inf
    for places, odds in _axes(knots, edges, counts, table.bounded):
        for prior in priors_on(places, bins.firsts, counts.sum()):
            shares, expected = even.copy(), np.empty(len(counts))
            evidence = find_mode(prior, bins, best, shares, expected)
            if np.isfinite(evidence):
                best = max(best, evidence)
                modes.append((shares, expected, _TEMPERING * evidence + np.log(odds)))
    shares, expected, log_weights = map(np.array, zip(*modes, strict=True))
    log_weights -= _PILING * (shares * (even < _DEEPEST)).sum(axis=1)
    if mean is not None:
        log_weights += _log_likelihood_of_mean(mean - origin, shares, knots, bins)
    weights = np.exp(log_weights - log_weights.max())
    mass = np.average(shares, 0, weights) * np.average(expected, 0, weights)[bin_of]
    first, last = bins.firsts[[1, -2]]
    return _refined(knots[first : last + 1], mass[first:last], origin)


def _axes(knots: Floats, edges: Floats, counts: Floats, bounded: tuple[bool, bool]) -> Iterator[tuple[Floats, float]]:
    """The knots' places on each axis, and its prior odds: the values, and the logarithm of their distance from an end.

    An end is that of the empty bin, or else values stop at the table's edge, and the empty bin has no length.
    """
    quantiles, widths = np.interp(_LEVELS * counts.sum(), np.append(0, np.cumsum(counts)), edges), np.diff(edges)
    stopping = np.minimum(widths[[2, -3]] / widths[[1, -2]], 1) ** _CATCH_ALL
    for stops_below, stops_above in product(*([True] if side else [False, True] for side in bounded)):
        first, last = edges[1 if stops_below else 0], edges[-2 if stops_above else -1]
        below, above = np.where([stops_below, stops_above] & ~np.array(bounded), stopping, 1)
        values = np.append(knots.clip(first, last), quantiles)
        yield _standardized(values), below * above
        # A logarithm puts its own end infinitely far off, so values never run up to that.
        yield _standardized(_log(values - first)), above
        yield _standardized(-_log(last - values)), below
        # Measured from as far outside the edge as the median is inside, a skewed density can stay level up to the edge.
        if stops_below:
            yield _standardized(np.log(values - first + (quantiles[1] - first))), below * above
        if stops_above:
            yield _standardized(-np.log(last - values + (last - quantiles[1]))), below * above


def _log(distances: Floats) -> Floats:
    return np.log(distances + distances[distances > 0].min() / 2)  # type: ignore[no-any-return]


def _standardized(values: Floats) -> Floats:
    """All but the last three values, which are the quantiles."""
    low, median, high = values[-3:]
    return _FAR * np.arcsinh((values[:-3] - median) / ((high - low) / 2) / _FAR)  # type: ignore[no-any-return]


def _log_likelihood_of_mean(mean: float, shares: Floats, knots: Floats, bins: Counts) -> Floats:
    """For each line of the cells' shares of their bins."""
    share, middles = bins.counts / bins.counts.sum(), (knots[1:] + knots[:-1]) / 2
    means = np.add.reduceat(shares * middles, bins.firsts[:-1], axis=1)
    squares = (middles - means.repeat(np.diff(bins.firsts), axis=1)) ** 2 + np.diff(knots) ** 2 / 12
    within = np.add.reduceat(shares * squares, bins.firsts[:-1], axis=1)
    variance = (within * share * (SHAPE_ERROR**2 * share + 1 / bins.counts.sum())).sum(axis=1)
    return -(((means * share).sum(axis=1) - mean) ** 2 / variance + np.log(variance)) / 2  # type: ignore[no-any-return]


def _refined(knots: Floats, mass: Floats, origin: float) -> Histogram:
    """The log-density runs straight between the cells' middles."""
    finer = np.interp(np.arange(_REFINEMENT * len(mass) + 1) / _REFINEMENT, np.arange(len(knots)), knots)
    finer = np.unique(origin + finer)
    log_density = np.log(np.maximum(mass, np.finfo(float).tiny)) - np.log(np.diff(knots))
    at = finer[:-1] - origin + np.diff(finer) / 2
    return Histogram(finer, np.exp(np.interp(at, (knots[1:] + knots[:-1]) / 2, log_density)) * np.diff(finer))
