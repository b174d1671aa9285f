"""Where chains start, and where they try new components. Neither changes what a long chain would find."""

import numpy as np

from unjitter.estimators.mixture.bins import Bins
from unjitter.estimators.mixture.pilot import PilotCells
from unjitter.estimators.mixture.shapes import BELL, KIND, MASS, MEAN, SPIKE
from unjitter.estimators.mixture.standardized import StandardizedWindows, informative_ends
from unjitter.numerics.arrays import Floats
from unjitter.numerics.jit import bare_kernel, helper
from unjitter.numerics.ties import dodged

# A block costs this much log-likelihood besides its place and its mass, and is never shorter than half a window.
_BLOCK_PRICE, _SHORTEST_BLOCK = 4, dodged(0.5)
# A block's bell has a deviation of this share of it, and at least one that the prior always allows.
_SD_SHARE, _LEAST_SD = 1 / 3, 0.11
# A bell may turn into a spike, which must not sit on a recorded end, so it starts this far off.
_OFF_CENTRE = dodged(1e-4)
# Cells make one spike if closer than so many units, and than so many over the root of the rows.
_CLOSE, _CLOSE_BY_ROWS = dodged(0.05), dodged(4)
# A spike needs so many rows. The smooth start keeps this share of the mass, so that no row is left without any.
_SPIKE_ROWS, _SMOOTH_SHARE = dodged(5), 0.1
# Births reach this many units past the rows; and past a cell, half a window over its rows and so many more.
_PAST_ROWS, _EXTRA_ROWS = 0.25, 10
# The quantiles for births near the cells: so many, and more for each cell, up to a limit, as every birth searches them.
_BIRTHS, _BIRTHS_PER_CELL, _MOST_BIRTHS = 256, 4, 1 << 16


def smooth_start(bins: Bins, windows: StandardizedWindows) -> Floats:
    """A bell for each stretch over which the windows are about evenly dense."""
    low, high = (bins.low, bins.high) if windows.one_width else informative_ends(bins.low, bins.high)
    # The value of a row that is open on one side lies a little to that side.
    middles = (low + high) / 2 + (1 * (high < bins.high) - (low > bins.low)) / 2
    order = np.argsort(middles, kind="stable")
    price = _BLOCK_PRICE + np.log(1 + 4 * windows.spread) + np.log(windows.total) / 2
    blocks = np.empty((len(middles), 3))
    start, end, mass = blocks[: _join_blocks(middles[order], bins.counts[order], price, blocks)].T
    means = (start + end) / 2 + _OFF_CENTRE
    return np.column_stack((np.full(len(mass), BELL), mass, means, np.maximum(_SD_SHARE * (end - start), _LEAST_SD)))


def spiky_start(cells: PilotCells, windows: StandardizedWindows, smooth: Floats) -> Floats:
    """A spike for each close group of the NPMLE's cells, over a little of the smooth start."""
    middles = (cells.low + cells.high) / 2
    apart = min(_CLOSE, _CLOSE_BY_ROWS / np.sqrt(windows.total))
    starts = np.flatnonzero(np.diff(middles, prepend=-np.inf) > apart)
    group = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(middles)))
    heaviest = np.lexsort((-cells.rows, group))[starts]
    spikes = np.zeros((len(starts), 4))
    spikes[:, KIND] = SPIKE
    spikes[:, MASS] = (1 - _SMOOTH_SHARE) * np.add.reduceat(cells.rows, starts)
    spikes[:, MEAN] = middles[heaviest]
    return np.vstack((spikes[spikes[:, MASS] > _SPIKE_ROWS], smooth * [1, _SMOOTH_SHARE, 1, 1]))


def birth_places(windows: StandardizedWindows, cells: PilotCells | None) -> Floats:
    """Even quantiles of where to try: around the rows, and half of the time close to the NPMLE's cells."""
    around = windows.quantiles + np.linspace(-_PAST_ROWS, _PAST_ROWS, len(windows.quantiles))
    if cells is None:
        return around
    count = min(_BIRTHS + _BIRTHS_PER_CELL * len(cells.rows), _MOST_BIRTHS)
    upto = np.cumsum(cells.rows)
    levels = (np.arange(count) + dodged(0.5)) / count * upto[-1]
    cell = np.searchsorted(upto, levels)
    share = (upto[cell] - levels) / cells.rows[cell]
    margin = 0.5 / (cells.rows[cell] + _EXTRA_ROWS)
    close = share * (cells.low[cell] - margin) + (1 - share) * (cells.high[cell] + margin)
    return np.sort(np.append(close, np.interp(np.linspace(0, 1, count), np.linspace(0, 1, len(around)), around)))


@helper
def _log_likelihood(rows: float, length: float) -> float:
    return rows * np.log(rows / max(length, _SHORTEST_BLOCK))  # type: ignore[no-any-return]


@bare_kernel
def _join_blocks(middles: Floats, counts: Floats, price: float, blocks: Floats) -> int:
    """Join neighbouring blocks (start, end, rows) while a histogram loses less log-likelihood than the price."""
    count = i = 0
    while i < len(middles):
        start, end, rows = middles[i], middles[i], 0.0
        while i < len(middles) and middles[i] - start < _SHORTEST_BLOCK:
            end, rows = middles[i], rows + counts[i]
            i += 1
        while count:
            before, upto, earlier = blocks[count - 1, 0], blocks[count - 1, 1], blocks[count - 1, 2]
            apart = _log_likelihood(earlier, upto - before) + _log_likelihood(rows, end - start)
            if apart - _log_likelihood(earlier + rows, end - before) > price:
                break
            start, rows = before, earlier + rows
            count -= 1
        blocks[count, 0], blocks[count, 1], blocks[count, 2] = start, end, rows
        count += 1
    return count
