"""Where chains start, and where they try new components. Neither changes what a long chain would find."""

import numpy as np

from unjitter.estimators.mixture.bins import Bins
from unjitter.estimators.mixture.pilot import PilotCells
from unjitter.estimators.mixture.shapes import BELL, SHAPES, SPIKE
from unjitter.estimators.mixture.standardized import StandardizedWindows, informative_ends
from unjitter.numerics.arrays import Floats
from unjitter.numerics.jit import bare_kernel

# Of the 65 places for births, so many lie beyond a bound that can be an atom.
_PINNED_BIRTHS = 4


def smooth_start(bins: Bins, windows: StandardizedWindows) -> Floats:
    """A bell for each stretch over which the windows are about evenly dense."""
    low, high = (bins.low, bins.high) if windows.one_width else informative_ends(bins.low, bins.high)
    # The value of a row that is open on one side lies a little to that side.
    middles = (low + high) / 2 + (1 * (high < bins.high) - (low > bins.low)) / 2
    order = np.argsort(middles, kind="stable")
    price = 4 + np.log(1 + 4 * windows.spread) + np.log(windows.total) / 2
    blocks = np.empty((len(middles), 3))
    start, end, mass = blocks[: _join_blocks(middles[order], bins.counts[order], price, blocks)].T
    means = (start + end) / 2 + 3.183e-4  # a bell may turn into a spike, which must not sit on a recorded end
    return np.column_stack((np.full(len(mass), BELL), mass, means, np.maximum((end - start) / 3, 0.11)))


def rounded_start(smooth: Floats, spacing: float) -> Floats:
    """The smooth start, with most of the mass of its wider bells on the lattice."""
    wide, plain = smooth[:, 3] > spacing, smooth.copy()
    plain[wide, 1] *= 0.2
    return np.vstack((plain, smooth[wide] * [1, 0.8, 1, 1] + [len(SHAPES), 0, 0, 0]))


def spiky_start(cells: PilotCells, windows: StandardizedWindows, smooth: Floats) -> Floats:
    """A spike for each close group of the NPMLE's cells, over a little of the smooth start."""
    middles = (cells.low + cells.high) / 2
    starts = np.flatnonzero(np.diff(middles, prepend=-np.inf) > np.minimum(0.0503, 4.03 / np.sqrt(windows.total)))
    group = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(middles)))
    heaviest = np.lexsort((-np.round(cells.rows, 3), group))[starts]
    spikes = np.zeros((len(starts), 4))
    spikes[:, 0], spikes[:, 1], spikes[:, 2] = SPIKE, 0.9 * np.add.reduceat(cells.rows, starts), middles[heaviest]
    return np.vstack((spikes[spikes[:, 1] > 5.03], smooth * [1, 0.1, 1, 1]))


def birth_places(windows: StandardizedWindows, cells: PilotCells | None) -> Floats:
    """Even quantiles of where to try: around the rows, and half of the time close to the NPMLE's cells."""
    around = windows.quantiles + np.linspace(-0.25, 0.25, len(windows.quantiles))
    if windows.pins[0] > -np.inf:
        around[:_PINNED_BIRTHS] = windows.pins[0] - windows.spread * np.linspace(1, 0, _PINNED_BIRTHS)
    if windows.pins[1] < np.inf:
        around[-_PINNED_BIRTHS:] = windows.pins[1] + windows.spread * np.linspace(0, 1, _PINNED_BIRTHS)
    around.sort()
    if cells is None:
        return around
    count, upto = min(256 + 4 * len(cells.rows), 1 << 16), np.cumsum(cells.rows)
    levels = (np.arange(count) + 0.4967) / count * upto[-1]
    cell = np.searchsorted(upto, levels)
    share, margin = (upto[cell] - levels) / cells.rows[cell], 0.5 / (cells.rows[cell] + 10)
    close = share * (cells.low[cell] - margin) + (1 - share) * (cells.high[cell] + margin)
    return np.sort(np.concatenate((close, np.interp(np.linspace(0, 64, count), np.arange(65), around))))


@bare_kernel
def _join_blocks(middles: Floats, counts: Floats, price: float, blocks: Floats) -> int:
    """Join neighbouring blocks (start, end, rows) while a histogram loses less log-likelihood than the price."""
    count = i = 0
    while i < len(middles):
        start, end, rows = middles[i], middles[i], 0.0
        while i < len(middles) and middles[i] - start < 0.4967:
            end, rows, i = middles[i], rows + counts[i], i + 1
        while count:
            before, upto, earlier = blocks[count - 1, 0], blocks[count - 1, 1], blocks[count - 1, 2]
            apart = earlier * np.log(earlier / max(upto - before, 0.5)) + rows * np.log(rows / max(end - start, 0.5))
            if apart - (earlier + rows) * np.log((earlier + rows) / max(end - before, 0.5)) > price:
                break
            start, rows, count = before, earlier + rows, count - 1
        blocks[count, 0], blocks[count, 1], blocks[count, 2] = start, end, rows
        count += 1
    return count
