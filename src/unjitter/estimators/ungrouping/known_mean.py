"""Moving mass within bins, and settling an open top bin, so that the distribution has a known mean."""

from collections.abc import Callable

import numpy as np

from unjitter.estimators.ungrouping.cells import CELLS_PER_BIN, HALVINGS, cut
from unjitter.estimators.ungrouping.smoothing import SHAPE_ERROR
from unjitter.estimators.ungrouping.tail import Pareto
from unjitter.likelihoods.histogram import Histogram, rebinned
from unjitter.likelihoods.observations import Observations
from unjitter.likelihoods.tally import Tally
from unjitter.numerics.arrays import Floats, Ints, sum_by
from unjitter.numerics.errors import InputError

# Before the mean is known, the logarithm of an open bin's mean excess over its edge is unsure by about this. Time-outs
# can put it far above that, so on that side its prior is Student's, with so many degrees of freedom.
_TAIL_ERROR, _TAIL_FREEDOM = 0.5, 4
_LEAST_INDEX = 1.5  # the excess starts from that of a tail with at least this index, which has a mean
# The closed bins' part of a surplus is sought at these deviations, and at these logarithms of the excess's change.
_DEVIATIONS, _TAIL_CHANGES = np.linspace(-8, 8, 3201), np.linspace(-20, 20, 801)
# A mean may pass what the bins allow by this share of their range, as sums are often written to few digits.
_ROUNDING = 1e-6
# Cells close in on the edges of at most so many bins, since a known mean can put a few values there.
_FEW_BINS = 256
# The tilt is sought by bisection on its inverse hyperbolic sine, between plus and minus this.
_STEEPEST, _BISECTIONS = 32.0, 44
_LEAST_LOG = -100.0  # no cell's share of its bin underflows


class _Cells:
    """Cells by their middles, masses and ascending bins. Each bin keeps its mass, and can be tilted exponentially.

    That is the least change in the sense of Kullback and Leibler. As in a regression on the sum of the values, a bin
    moves in proportion to how unsure its own part of the sum is.
    """

    def __init__(self, middles: Floats, mass: Floats, bin_of: Ints, one_row: float) -> None:
        self._firsts, self._bin_of = np.unique(bin_of, return_index=True, return_inverse=True)[1:]
        self._mass, self._weights = mass, sum_by(self._bin_of, mass)
        self._centred = middles - (sum_by(self._bin_of, mass * middles) / self._weights)[self._bin_of]
        self._rates = (SHAPE_ERROR**2 * self._weights + one_row)[self._bin_of] * self._centred
        self.total, self.variance = float((mass * middles).sum()), float((mass * self._centred * self._rates).sum())

    def reach(self) -> tuple[float, float]:
        """The least and the most that the total can change."""
        ends = (extreme.reduceat(self._centred, self._firsts) for extreme in (np.minimum, np.maximum))
        least, most = (float((self._weights * end).sum()) for end in ends)
        return least, most

    def moved(self, change: float) -> Floats:
        """The masses under which the total changes by so much, or as nearly as it can."""
        if not self.variance > 0:
            return self._mass
        rates, log_mass = self._rates / np.abs(self._rates).max(), np.log(self._mass)

        def tilted(strength: float) -> Floats:
            logs = log_mass + np.sinh(strength) * rates
            logs -= np.maximum.reduceat(logs, self._firsts)[self._bin_of]
            relative = np.exp(np.maximum(logs, _LEAST_LOG))
            return relative * (self._weights / np.add.reduceat(relative, self._firsts))[self._bin_of]  # type: ignore[no-any-return]

        return tilted(_root(lambda strength: (tilted(strength) * self._centred).sum() - change, -_STEEPEST, _STEEPEST))


def with_mean(posterior: Histogram, tail: Pareto | None, mean: float, tally: Tally, rows: Observations) -> Histogram:
    """`posterior` holds the inexact rows. With a `tail`, its last cell is open, and the tail takes its place."""
    _refuse_impossible(mean, tally, rows)
    bins = tally.take((tally.low < tally.high) & (tally.high < np.inf))
    knots, mass = _finer(posterior.without_empty_lengths(), bins, rows.step)
    origin = knots[0]  # far from 0, sums would lose the digits in which values differ
    closed = (mass > 0) & (knots[1:] < np.inf)
    middles = knots[:-1][closed] - origin + np.diff(knots)[closed] / 2
    cells = _Cells(middles, mass[closed], np.searchsorted(bins.low - origin, middles), rows.design_effect)
    placed = tally.take((tally.low == tally.high) | (tally.high == np.inf))  # an open row counts here as at its edge
    surplus = (mean - origin) * tally.counts.sum() - placed.counts @ (placed.low - origin) - cells.total
    if tail is None:
        mass[closed] = cells.moved(surplus)
        return Histogram(knots, mass)

    least = mass[-1] * (rows.step or 0) / 2  # the first step lies this far past the edge
    usual = mass[-1] * (tail.edge - tail.origin) / (max(tail.exponent, _LEAST_INDEX) - 1)
    change = _closed_part(surplus - least, cells, usual, _TAIL_ERROR**2 + rows.design_effect / mass[-1])
    mass[closed] = cells.moved(change)
    return Histogram(knots, mass).with_last_cell_as(_tail_cells(tail, (surplus - change) / mass[-1], rows.step))


def _finer(posterior: Histogram, bins: Tally, step: float | None) -> Histogram:
    """With cells close to each edge; or on whole steps, within which nothing can move."""
    knots, edges = posterior.knots, np.union1d(bins.low, bins.high)
    if 0 < len(bins.low) <= _FEW_BINS:
        finest = np.diff(edges) / CELLS_PER_BIN * 0.5**HALVINGS
        knots = np.union1d(knots, cut(edges, finest, finest))
    finer = Histogram(knots, rebinned(*posterior, knots))
    return finer if step is None else finer.on_steps(step)


def _closed_part(surplus: float, cells: _Cells, usual: float, variance: float) -> float:
    """The likeliest part of the surplus for the closed bins. The tail has the rest, and would usually have `usual`."""
    if not cells.variance > 0:
        return 0.0
    least, most = cells.reach()
    parts = np.append(np.sqrt(cells.variance) * _DEVIATIONS, surplus - usual * np.exp(_TAIL_CHANGES))
    parts = parts[(least <= parts) & (parts <= most) & (parts < surplus)]
    if not len(parts):
        return least
    longer = np.log((surplus - parts) / usual) / np.sqrt(variance)
    cost = np.where(longer > 0, (_TAIL_FREEDOM + 1) * np.log1p(longer**2 / _TAIL_FREEDOM), longer**2)
    return float(parts[np.argmin(parts**2 / cells.variance + cost)])


def _tail_cells(tail: Pareto, excess: float, step: float | None) -> Histogram:
    if step is None:
        return tail.cells_with_excess(excess)

    def beyond(trial: float) -> float:
        knots, mass = tail.cells_with_excess(trial).on_steps(step)
        return float(mass @ (knots[:-1] - tail.edge + np.diff(knots) / 2) - excess)

    # Rounding to steps moves the mean by at most half of one.
    return tail.cells_with_excess(_root(beyond, max(excess - step, 0), excess + step)).on_steps(step)


def _root(rising: Callable[[float], float], low: float, high: float) -> float:
    """By bisection. SciPy's root finders would take longer to import than many histograms do to fit."""
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if rising(middle) < 0 else (low, middle)
    return middle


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
