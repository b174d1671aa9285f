"""Merging rows whose windows nearly agree, so that a move of the chain costs little however many rows there are.

Ends move to shared knots. Windows that only averaged their rows' ends would overlap unevenly, and the chain would put
spikes in the overlaps.
"""

from typing import NamedTuple

import numpy as np

from unjitter.estimators.mixture.lattice import Lattice
from unjitter.estimators.mixture.pilot import PilotCells
from unjitter.estimators.mixture.ranked_knots import ranked_knots
from unjitter.estimators.mixture.standardized import SAME_PLACE, StandardizedWindows
from unjitter.likelihoods.distribution import Distribution
from unjitter.numerics.arrays import HUGE, Bools, Floats, Ints, sum_by
from unjitter.numerics.ties import dodged, grid_below, quantized

# Grids, in units. The finest loses next to nothing; coarser ones serve where it would make more than enough bins.
_FINEST, _COARSEST = 1 / 32, 1 / 8
_ENOUGH_BINS, _RANKED_KNOTS = 1500, 256
# Knots close in on a cell of so many rows, from these distances, while a row is still expected within them.
_SPIKE_ROWS, _CLOSING_IN = dodged(20), dodged(0.7) * _FINEST * 0.4 ** np.arange(10)
# Finer grids over a narrow bump, from the line below it: in eighths where it is clustered, in halves where peaked.
_OVER_CLUSTER, _OVER_PEAK = _FINEST * np.arange(-2, 3, 1 / 8), _FINEST * np.arange(-3, 4.5, 1 / 2)
# No end may move across a point of a lattice, so knots stand this share of its blur to either side.
_BESIDE_POINT = 1 / 16
# With so many items for each possible place, listing the places is quicker than going through the items.
_DENSE = 4


class Bins(NamedTuple):
    """Windows of positive width, ascending by low end, with their counts, and of those the rows that are not exact."""

    low: Floats
    high: Floats
    counts: Floats
    inexact: Floats
    knots: Floats = np.empty(0)  # those that the ends were moved to, if they were


def merge_rows(
    windows: StandardizedWindows, npmle: Distribution, cells: PilotCells | None, lattice: Lattice | None
) -> Bins:
    sharp = np.empty(0) if cells is None else _sharp_knots(cells)
    if lattice is not None:
        sharp = np.concatenate((sharp, lattice.around_points(_BESIDE_POINT * lattice.blur)))
    if not windows.one_width:
        return _snap(windows, ranked_knots(windows, npmle, _RANKED_KNOTS, _ENOUGH_BINS), sharp)
    spacing = _FINEST if windows.is_crowded or len(windows.counts) < _ENOUGH_BINS else _COARSEST
    while True:
        bins = _snap(windows, *_even_knots(windows, spacing, sharp))
        if len(bins.counts) <= _ENOUGH_BINS or spacing >= _COARSEST:
            return bins
        hopeless = len(bins.counts) * spacing / _COARSEST >= _ENOUGH_BINS
        spacing = _COARSEST if hopeless else 2 * spacing


def _sharp_knots(cells: PilotCells) -> Floats:
    """Knots that close in on each heavy cell, down to the gap between rows; and a finer grid over a narrow bump."""
    heavy = np.flatnonzero(cells.heavy)[:, None]
    offsets = np.append(_CLOSING_IN, 0)
    offsets = offsets * ((offsets * cells.nearby[heavy] > dodged(1)) & (cells.rows[heavy] > _SPIKE_ROWS))
    lines = grid_below(cells.high, _FINEST)[:, None]
    finer = lines[cells.clustered] + _OVER_CLUSTER, lines[cells.peaked] + _OVER_PEAK
    return np.concatenate((cells.low[heavy] - offsets, cells.high[heavy] + offsets, *finer), axis=None)


def _even_knots(windows: StandardizedWindows, spacing: float, sharp: Floats) -> tuple[Floats, ...]:
    """A grid where there are ends, and the sharp knots; all on the steps in which ends were recorded, if any."""
    through = grid_below(np.zeros(1), spacing)[0]
    if windows.step:
        spacing = windows.step * max(round(dodged(spacing / windows.step)), 1)
        through = windows.high[len(windows.high) // 2]
        sharp = through + windows.step * quantized((sharp - through) / windows.step, 1)
    return _grid_around(windows.low, through, spacing), _grid_around(windows.high, through, spacing), sharp


def distinct(knots: Floats) -> Floats:
    """Ascending knots, less those that differ from the last only by rounding."""
    return knots[np.append(True, knots[1:] > knots[:-1] + SAME_PLACE)]  # type: ignore[no-any-return]


def _grid_around(ends: Floats, through: float, spacing: float) -> Floats:
    """The lines of a grid on either side of each end, and those between if they are few. Some may repeat."""
    first, last = (np.array([ends.min(), ends.max()]) - through) / spacing
    if _DENSE * (last - first) < len(ends):
        return through + spacing * np.arange(np.floor(first), last + 1 + dodged(0.5))
    lines = np.floor((ends - through + SAME_PLACE) / spacing)
    lines = lines[np.diff(lines, prepend=-np.inf) != 0]
    return through + spacing * np.concatenate((lines, lines + 1))  # type: ignore[no-any-return]


def _snap(windows: StandardizedWindows, *candidates: Floats) -> Bins:
    """Move each end to the nearest among the candidate knots, the fixed ones and the bounds."""
    limits = windows.lowest, windows.highest
    knots = distinct(np.sort(np.concatenate((*candidates, windows.fixed_knots, limits)).clip(*limits)))
    borders = _borders(knots)
    low, high, counts, exact = windows.low, windows.high, windows.counts, windows.exact
    if windows.one_width and _DENSE * len(borders) < len(low):
        # The rows between two borders are a run, so one of each run will do.
        runs = np.unique(np.concatenate([[0], *(np.searchsorted(ends, borders, "right") for ends in (low, high))]))
        runs = runs[runs < len(low)]
        low, high, counts, exact = low[runs], high[runs], np.add.reduceat(counts, runs), exact[runs]
    return binned(knots, *nearest_knots(knots, low, high), counts, exact)


def _borders(knots: Floats) -> Floats:
    finite = knots.clip(-HUGE, HUGE)
    return finite[:-1] + dodged(0.5) * np.diff(finite)  # type: ignore[no-any-return]


def nearest_knots(knots: Floats, low: Floats, high: Floats) -> tuple[Ints, Ints]:
    """For both ends of each window. A window that would vanish takes the cell that holds it."""
    borders = _borders(knots)
    first, stop = np.searchsorted(borders, low), np.searchsorted(borders, high)
    narrow = np.flatnonzero(first == stop)
    stop[narrow] = np.clip(np.searchsorted(knots, high[narrow] - SAME_PLACE), 1, len(knots) - 1)
    first[narrow] = stop[narrow] - 1
    return first, stop


def binned(knots: Floats, first: Ints, stop: Ints, counts: Floats, exact: Bools) -> Bins:
    """Rows between the same two knots, as one."""
    keys, which = _unique_keys(first * len(knots) + stop, len(knots) ** 2)
    first, stop = np.divmod(keys, len(knots))
    return Bins(knots[first], knots[stop], sum_by(which, counts), inexact=sum_by(which, counts * ~exact), knots=knots)


def _unique_keys(keys: Ints, possible: int) -> tuple[Ints, Ints]:
    """The distinct keys, and which each one is. A table is quicker than a sort, where it is no larger than the keys."""
    if possible > _DENSE * len(keys):
        return np.unique(keys, return_inverse=True)
    seen = np.zeros(possible, bool)
    seen[keys] = True
    return np.flatnonzero(seen), np.cumsum(seen)[keys] - 1
