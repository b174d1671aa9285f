"""Moving mass within bins, and settling an open top bin, so that the distribution has a known mean."""

from typing import NamedTuple

import numpy as np

from unjitter.estimators.ungrouping.cells import CELLS_PER_BIN, HALVINGS, cut
from unjitter.estimators.ungrouping.smoothing import SHAPE_ERROR
from unjitter.estimators.ungrouping.tail import Pareto
from unjitter.likelihoods.histogram import Histogram, rebinned
from unjitter.likelihoods.observations import Observations
from unjitter.likelihoods.tally import Tally
from unjitter.numerics.arrays import Floats, Ints, sum_by
from unjitter.numerics.errors import InputError

# The logarithm of an open bin's mean excess over its edge is unsure by about this, before the mean is known. It starts
# from that of a tail with at least this index, which has a mean.
_TAIL_ERROR, _LEAST_INDEX = 0.5, 1.5
# A mean may pass what the bins allow by this share of their range, as sums are often written to few digits.
_ROUNDING = 1e-6
# Cells close in on the edges of at most so many bins, since a known mean can put a few values there.
_FEW_BINS = 256
# The tilt is sought by bisection on its inverse hyperbolic sine, between plus and minus this.
_STEEPEST, _BISECTIONS = 32.0, 44
_LEAST_LOG = -100.0  # no cell's share of its bin underflows
_LARGEST_LOG = 30.0  # an excess may grow or shrink by this in the logarithm


class _Cells(NamedTuple):
    """The middle and the mass of each cell, and the bin that it is in. Bins ascend, and each has mass."""

    middles: Floats
    mass: Floats
    bin_of: Ints


def with_mean(posterior: Histogram, tail: Pareto | None, mean: float, tally: Tally, rows: Observations) -> Histogram:
    """`posterior` holds the inexact rows. With a `tail`, its last cell is open, and the tail takes its place."""
    _refuse_impossible(mean, tally, rows)
    bins = tally.take((tally.low < tally.high) & (tally.high < np.inf))
    knots, edges = np.unique(posterior.knots), np.union1d(bins.low, bins.high)
    if 0 < len(bins.low) <= _FEW_BINS:
        finest = np.diff(edges) / CELLS_PER_BIN * 0.5**HALVINGS
        knots = np.union1d(knots, cut(edges, finest, finest))
    mass = rebinned(*posterior.without_empty_lengths(), knots)

    origin = knots[0]  # far from 0, sums would lose the digits in which values differ
    closed = (mass > 0) & (knots[1:] < np.inf)
    starts = knots[:-1][closed]
    middles = starts - origin + np.diff(knots)[closed] / 2
    cells = _Cells(middles, mass[closed], np.searchsorted(bins.low, starts, "right") - 1)
    placed = tally.take((tally.low == tally.high) | (tally.high == np.inf))  # an open row counts here as at its edge
    total = (mean - origin) * tally.counts.sum() - placed.counts @ (placed.low - origin)
    if tail is None:
        mass[closed] = _with_sum(cells, total, rows.design_effect)[0]
        return Histogram(knots, mass)
    excess = (tail.edge - tail.origin) / (max(tail.exponent, _LEAST_INDEX) - 1)
    mass[closed], excess = _with_sum(cells, total, rows.design_effect, mass[-1], excess)
    return Histogram(knots, mass).with_last_cell_as(tail.cells_with_excess(excess))


def _refuse_impossible(mean: float, tally: Tally, rows: Observations) -> None:
    if tally.low[0] == -np.inf:
        raise InputError("a known mean needs the lowest bin to have a low edge, such as 0: give one, or bounds")
    shares, half_step = tally.counts / tally.counts.sum(), (rows.step or 0) / 2
    least, most = float(shares @ tally.low) + half_step, float(shares @ tally.high) - half_step
    slack = _ROUNDING * (most - least if most < np.inf else tally.low[-1] - tally.low[0])
    if not least - slack <= mean <= most + slack:
        given, first, last = (rows.show_value(float(f"{value:.12g}")) for value in (mean, least, most))
        allowed = f"between {first} and {last}" if most < np.inf else f"at least {first}"
        raise InputError(f"the mean is given as {given}, but the counts make it {allowed}")


def _with_sum(
    cells: _Cells, total: float, one_row: float, open_weight: float = 0.0, excess: float = 0.0
) -> tuple[Floats, float]:
    """New masses for the cells, and a new mean `excess` for the open bin, under which the values sum to `total`.

    Each bin keeps its mass, and is tilted exponentially: the least change in the sense of Kullback and Leibler. As in
    a regression on the sum, a bin moves in proportion to how unsure its own part of the sum is.
    """
    middles, mass, bin_of = cells
    if not len(mass):
        return mass, max(total / open_weight, excess * np.exp(-_LARGEST_LOG))
    firsts = np.flatnonzero(np.diff(bin_of, prepend=-1))
    weights = sum_by(bin_of, mass)
    centred = middles - (sum_by(bin_of, mass * middles) / weights)[bin_of]
    wanted, log_mass = total - (mass * middles).sum(), np.log(mass)
    rates = (SHAPE_ERROR**2 * weights + one_row)[bin_of] * centred
    tail_rate = (_TAIL_ERROR**2 * open_weight + one_row) * excess
    scale = max(np.abs(rates).max(), tail_rate) or 1.0

    # SciPy's root finders would take longer to import than many histograms do to fit.
    low, high = -_STEEPEST, _STEEPEST
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        tilt = np.sinh(middle) / scale
        logs = log_mass + tilt * rates
        relative = np.exp(np.maximum(logs - np.maximum.reduceat(logs, firsts)[bin_of], _LEAST_LOG))
        moved = relative * (weights / np.add.reduceat(relative, firsts))[bin_of]
        # A tail lengthens readily, and shortens as an exponential density does under a tilt.
        longer = excess * (np.exp(min(tilt * tail_rate, _LARGEST_LOG)) if tilt > 0 else 1 / (1 - tilt * tail_rate))
        low, high = (middle, high) if (moved * centred).sum() + open_weight * longer < wanted else (low, middle)
    return moved, longer
