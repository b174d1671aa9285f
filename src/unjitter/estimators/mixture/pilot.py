"""The pilot NPMLE: it chooses the axis, says where there may be spikes, and is what the fit is checked against."""

from typing import NamedTuple

import numpy as np

from unjitter.estimators.mixture.standardized import StandardizedWindows
from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.observations import Observations
from unjitter.likelihoods.tally import Tally, thin
from unjitter.numerics.arrays import Bools, Floats, Ints
from unjitter.numerics.ties import dodged, grid_below, quantized
from unjitter.solvers.mle import npmle_of_tally

# Thinned in order to so many for each window's width, and to no fewer in all, rows still give much the same NPMLE.
_ROWS_PER_UNIT, _FEWEST_ROWS = 5000, 1 << 15
# A cell this many units long is as good as open.
_OPEN = 1e6
# Rows and places are rounded to so many parts of a row and of a unit, so that a shift leaves them the same bits.
_ROW_PARTS, _PLACE_PARTS = 64, 256
# No cell is taken to have fewer rows or to be shorter than this, so that nothing divides by zero.
_FEWEST_IN_CELL, _SHORTEST = 1e-3, 1e-12
# A spike must stand out in this share of a typical window, which may be far more than a unit wide.
_PART_OF_WINDOW = 0.25
# A heavy cell's ends are rounded inwards by at most this share of it, so that a saved fit shows no row's end.
_INWARDS = dodged(0.25)


class _Excess(NamedTuple):
    """Within `reach` units of a cell lie more than so many `rows`, and more than this `share` of those nearby."""

    reach: float
    share: float
    rows: float


# Finer bins cost time, so the finer they are, the more rows must call for them.
_HEAVY = _Excess(reach=0, share=0.15, rows=8)
_CLUSTERED = _Excess(reach=1 / 32, share=0.25, rows=1000)
_PEAKED = _Excess(reach=1 / 8, share=0.75, rows=30)


class PilotNpmle(NamedTuple):
    """The NPMLE, in the user's units, of the `picked` windows, which stand for so many independent rows."""

    npmle: Distribution
    picked: Ints | slice
    counts: Floats


class PilotCells(NamedTuple):
    """The NPMLE's finite cells, with the rows in each and within half a unit.

    A `heavy` cell may be a spike. A `clustered` one is one of several that may be a narrow bump. Around a `peaked`
    one, most of the mass lies within the coarsest bin.
    """

    low: Floats
    high: Floats
    rows: Floats
    nearby: Floats
    heavy: Bools
    clustered: Bools
    peaked: Bools


def fit_pilot(tally: Tally, rows: Observations, windows: StandardizedWindows) -> PilotNpmle:
    most = max(int(_ROWS_PER_UNIT * (1 + 2 * windows.spread)), _FEWEST_ROWS)
    picked, counts = _thin(windows, most)
    npmle = npmle_of_tally(tally.take(picked)._replace(counts=counts), rows)
    return PilotNpmle(npmle, picked, counts)


def _thin(windows: StandardizedWindows, most: int) -> tuple[Ints | slice, Floats]:
    """Thinning in order loses next to nothing among rows that differ in one number, so other windows are all kept."""
    if windows.one_width or len(windows.counts) <= most:
        return thin(windows.counts, most)
    open_above = windows.high == np.inf
    from_start = (windows.low == windows.low[0]) & ~(windows.exact | open_above)
    counts = windows.counts.copy()
    for family in map(np.flatnonzero, (windows.exact, open_above, from_start)):
        kept, weights = thin(counts[family], most)
        counts[family] = 0
        counts[family[kept]] = weights
    picked = np.flatnonzero(counts)
    return picked, counts[picked]


def pilot_cells(npmle: Distribution, windows: StandardizedWindows) -> PilotCells | None:
    low, high = windows.place(npmle.low), windows.place(npmle.high)
    finite = high - low < _OPEN
    if not finite.any():
        return None
    low, high = low[finite], high[finite]
    rows = quantized(npmle.mass[finite] * windows.total, _ROW_PARTS) + _FEWEST_IN_CELL
    upto = np.append(0, np.cumsum(rows))

    def within(reach: float) -> Floats:
        return upto[np.searchsorted(high, high + dodged(reach))] - upto[np.searchsorted(high, high - dodged(reach))]  # type: ignore[no-any-return]

    nearby = within(0.5) if windows.one_width else np.maximum(within(0.5), _PART_OF_WINDOW * windows.overlap)

    def has(excess: _Excess) -> Bools:
        found = within(excess.reach) if excess.reach else rows
        return (high - low < dodged(1)) & (found > dodged(excess.share) * nearby) & (found > dodged(excess.rows))

    heavy = has(_HEAVY)
    clustered = has(_CLUSTERED) & (rows < dodged(0.5) * within(_CLUSTERED.reach))
    # Under a tilt the NPMLE's atoms lie on rows' ends, so they are widened to about the gap between rows.
    gap = 0 if windows.likelihood.is_flat else 0.5 / windows.total
    low_end, high_end = _rounded_ends(low - gap, high + gap, heavy)
    return PilotCells(low_end, high_end, rows, nearby, heavy=heavy, clustered=clustered, peaked=has(_PEAKED))


def _rounded_ends(low: Floats, high: Floats, heavy: Bools) -> Floats:
    """A heavy cell's ends go inwards, unless it is an atom. The others go to the nearest line of a grid."""
    ends = np.array([low, high])
    step = 2.0 ** np.floor(np.log2(_INWARDS * np.maximum(high - low, _SHORTEST)))
    inwards = np.where(low < high, [grid_below(low, step) + step, grid_below(high, step)], ends)
    return np.where(heavy, inwards, grid_below(ends + 0.5 / _PLACE_PARTS, 1 / _PLACE_PARTS))
