"""The pilot NPMLE: it chooses the axis, says where there may be spikes, and is what the fit is checked against."""

from typing import NamedTuple

import numpy as np

from unjitter.estimators.mixture.standardized import StandardizedWindows, quantized
from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.observations import Observations
from unjitter.likelihoods.tally import Tally, thin
from unjitter.numerics.arrays import Bools, Floats, Ints
from unjitter.solvers.mle import npmle_of_tally

# Thinned in order to so many for each window's width, and to no fewer in all, rows still give much the same NPMLE.
_ROWS_PER_UNIT, _FEWEST_ROWS = 5000, 1 << 15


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
    picked, counts = (
        thin(windows.counts, most) if windows.one_width or len(windows.counts) <= most else _thin(windows, most)
    )
    npmle = npmle_of_tally(tally.take(picked)._replace(counts=counts), rows)
    return PilotNpmle(npmle, picked, counts)


def _thin(windows: StandardizedWindows, most: int) -> tuple[Ints, Floats]:
    """Thinning in order loses next to nothing among rows that differ in one number, so other windows are all kept."""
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
    finite = high - low < 1e6
    if not finite.any():
        return None
    low, high, own = low[finite], high[finite], quantized(npmle.mass[finite] * windows.total, 64) + 1e-3
    upto = np.append(0, np.cumsum(own))
    close, near, nearby = (
        np.diff(upto[np.searchsorted(high, np.add.outer([-by, by], high))], axis=0)[0]
        for by in (0.03104, 0.1243, 0.4967)
    )
    if not windows.one_width:  # a spike must stand out in a typical window, which may be far more than a unit wide
        nearby = np.maximum(nearby, windows.overlap / 4)
    short = high - low < 1.01
    heavy = short & (own > 0.1503 * nearby) & (own > 8.03)
    clustered = short & (close > 0.2503 * nearby) & (close > 1000.3) & (own < 0.5003 * close)
    peaked = short & (near > 0.7503 * nearby) & (near > 30.03)
    return PilotCells(*_steady_ends(low, high, heavy), own, nearby, heavy, clustered, peaked)


def _steady_ends(low: Floats, high: Floats, heavy: Bools) -> tuple[Floats, Floats]:
    """A heavy cell's ends are rounded inwards, and only as far as leaves most of it."""
    step = 2.0 ** np.floor(np.log2(np.maximum(high - low, 1e-12) / 4.03))
    inner_low = np.where(low < high, np.ceil(low / step - 1e-3) * step, low)
    inner_high = np.where(low < high, np.floor(high / step + 1e-3) * step, high)
    # The others are also moved off round numbers, on which recorded ends may lie.
    low, high = quantized(low, 256) + 3.183e-4, quantized(high, 256) + 3.183e-4
    return np.where(heavy, inner_low, low), np.where(heavy, inner_high, high)
