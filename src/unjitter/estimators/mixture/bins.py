"""Merging rows whose windows nearly agree, so that a move of the chain costs little however many rows there are.

Ends move to shared knots. Windows that only averaged their rows' ends would overlap unevenly, and the chain would put
spikes in the overlaps.
"""

from typing import NamedTuple

import numpy as np

from unjitter.estimators.mixture.lattice import Lattice
from unjitter.estimators.mixture.pilot import PilotCells
from unjitter.estimators.mixture.ranked_knots import ranked_knots
from unjitter.estimators.mixture.standardized import StandardizedWindows
from unjitter.likelihoods.distribution import Distribution
from unjitter.numerics.arrays import Floats, Ints, sum_by

_FEW_WINDOWS = 200
SPACING = 1 / 32
_COARSEST = 1 / 8
_ENOUGH_BINS, _RANKED_KNOTS = 1500, 256
# Fractions that no recorded value is likely to hit, so that rounding error does not decide where an end goes.
OFFSET, _HALFWAY = 0.3183, 0.4967


class Bins(NamedTuple):
    """Windows of positive width, ascending by low end, with their counts, and of those the rows that are not exact.

    `knots` are those that the ends were moved to, if they were.
    """

    low: Floats
    high: Floats
    counts: Floats
    inexact: Floats
    knots: Floats = np.empty(0)


def is_small(windows: StandardizedWindows) -> bool:
    """Whether the chain can afford every window as it is."""
    return windows.one_width and len(windows.counts) <= _FEW_WINDOWS and not len(windows.fixed_knots)


def merge_rows(
    windows: StandardizedWindows, npmle: Distribution, cells: PilotCells | None, lattice: Lattice | None
) -> Bins:
    if is_small(windows):
        return Bins(windows.low, windows.high, windows.counts, windows.counts)
    sharp = np.empty(0) if cells is None else _sharp_knots(cells)
    if lattice is not None:  # no end may move across a point
        sharp = np.concatenate((sharp, lattice.around_points(lattice.blur / 16)))
    if not windows.one_width:
        return _snap(
            windows, _with_fixed_knots(windows, ranked_knots(windows, npmle, _RANKED_KNOTS, _ENOUGH_BINS), sharp)
        )
    spacing = SPACING if windows.is_crowded or len(windows.counts) < _ENOUGH_BINS else _COARSEST
    while True:
        bins = _snap(windows, _even_knots(windows, spacing, sharp))
        if len(bins.counts) <= _ENOUGH_BINS or spacing >= _COARSEST:
            return bins
        spacing *= 2 if len(bins.counts) < 4 * _ENOUGH_BINS or spacing > SPACING else 4


def _sharp_knots(cells: PilotCells) -> Floats:
    """Knots that close in on each heavy cell, down to the gap between rows; and a finer grid over a narrow bump."""
    low, high, rows, nearby = (part[cells.heavy, None] for part in cells[:4])
    offsets = np.append(0.7071 * SPACING * 0.4 ** np.arange(10), 0)
    offsets = offsets * ((offsets * nearby > 1.03) & (rows > 20.03))
    lines = np.unique(np.floor(cells.high[cells.clustered, None] / SPACING - OFFSET) + np.arange(-16, 24) / 8)
    around = np.unique(np.floor(cells.high[cells.peaked, None] / SPACING - OFFSET) + np.arange(-6, 9) / 2)
    return np.concatenate((low - offsets, high + offsets, SPACING * (np.append(lines, around) + OFFSET)), axis=None)


def _even_knots(windows: StandardizedWindows, spacing: float, sharp: Floats) -> Floats:
    """A grid where there are ends, and the sharp knots; all on the steps in which ends were recorded, if any."""
    through = OFFSET * spacing
    if windows.step:
        spacing = windows.step * max(round(spacing / windows.step + 0.01), 1)
        through = windows.high[len(windows.high) // 2]
        sharp = through + windows.step * np.rint((sharp - through) / windows.step + 0.01)
    return _with_fixed_knots(
        windows, *(grid_around(ends, through, spacing) for ends in (windows.low, windows.high)), sharp
    )


def _with_fixed_knots(windows: StandardizedWindows, *knots: Floats) -> Floats:
    limits = windows.lowest, windows.highest
    return distinct(np.sort(np.concatenate((*knots, windows.fixed_knots, limits)).clip(*limits)))


def distinct(knots: Floats) -> Floats:
    """Ascending knots, less those that differ from the last only by rounding."""
    return knots[np.append(True, knots[1:] > knots[:-1] + 1e-8)]  # type: ignore[no-any-return]


def grid_around(ends: Floats, through: float, spacing: float) -> Floats:
    """The lines of a grid on either side of each end, and those between if they are few. Some may repeat."""
    if len(ends) and (last := ends.max()) - (first := ends.min()) < spacing * len(ends) / 8:
        return through + spacing * np.arange(np.floor((first - through) / spacing), (last - through) / spacing + 1.5)
    lines = np.floor((ends - through) / spacing + 1e-6)
    lines = lines[np.diff(lines, prepend=-np.inf) != 0]
    return through + spacing * np.concatenate((lines, lines + 1))  # type: ignore[no-any-return]


def _snap(windows: StandardizedWindows, knots: Floats) -> Bins:
    finite = knots.clip(-1e300, 1e300)
    borders = finite[:-1] + _HALFWAY * np.diff(finite)
    low, high, counts, exact = windows.low, windows.high, windows.counts, windows.exact
    if windows.one_width and len(borders) < len(low) / 4:
        # The rows between two borders are a run, so one of each run will do.
        runs = np.unique(np.concatenate([[0], *(np.searchsorted(ends, borders, "right") for ends in (low, high))]))
        runs = runs[runs < len(low)]
        low, high, counts, exact = low[runs], high[runs], np.add.reduceat(counts, runs), exact[runs]
    first, stop = np.searchsorted(borders, low), np.searchsorted(borders, high)
    # A window that would vanish takes the cell that holds it.
    narrow = np.flatnonzero(first == stop)
    stop[narrow] = np.clip(np.searchsorted(knots, high[narrow] - 1e-9), 1, len(knots) - 1)
    first[narrow] = stop[narrow] - 1
    keys, which = _number(first * len(knots) + stop, len(knots) ** 2)
    return Bins(
        knots[keys // len(knots)],
        knots[keys % len(knots)],
        sum_by(which, counts),
        sum_by(which, counts * ~exact),
        knots,
    )


def _number(keys: Ints, possible: int) -> tuple[Ints, Ints]:
    """The distinct keys, and which each one is. A table is quicker than a sort, where it is no larger than the keys."""
    if possible > 4 * len(keys):
        return np.unique(keys, return_inverse=True)
    seen = np.zeros(possible, bool)
    seen[keys] = True
    return np.flatnonzero(seen), np.cumsum(seen)[keys] - 1
