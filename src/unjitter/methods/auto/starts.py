"""Where chains start, and where they try new components. Neither changes what a long chain would find."""

import numpy as np

from unjitter.core.arrays import Floats
from unjitter.core.distribution import Distribution
from unjitter.core.jit import bare_kernel
from unjitter.methods.auto.bins import Bins
from unjitter.methods.auto.frame import Frame
from unjitter.methods.auto.shapes import BELL, SHAPES, SPIKE


def smooth_start(bins: Bins, frame: Frame) -> Floats:
    """A bell for each stretch over which the windows are about evenly dense."""
    low, high = (
        np.where(np.isinf(bins.low), bins.high - 1, bins.low),
        np.where(np.isinf(bins.high), bins.low + 1, bins.high),
    )
    middles = (low + high) / 2
    order = np.argsort(middles, kind="stable")
    price = 4 + np.log(1 + 4 * frame.spread) + np.log(frame.total) / 2
    blocks = np.empty((len(middles), 3))
    start, end, mass = blocks[: _join_blocks(middles[order], bins.counts[order], price, blocks)].T
    return np.column_stack((np.full(len(mass), BELL), mass, (start + end) / 2, np.maximum((end - start) / 3, 0.11)))


def rounded_start(smooth: Floats, spacing: float) -> Floats:
    """The smooth start, with most of the mass of its wider bells on the lattice."""
    wide, plain = smooth[:, 3] > spacing, smooth.copy()
    plain[wide, 1] *= 0.2
    return np.vstack((plain, smooth[wide] * [1, 0.8, 1, 1] + [len(SHAPES), 0, 0, 0]))


def spiky_start(rough: Distribution, frame: Frame, smooth: Floats) -> Floats:
    """A spike for each close group of the NPMLE's cells, over a little of the smooth start."""
    finite = np.isfinite(rough.high - rough.low)
    middles, mass = (rough.low[finite] + rough.high[finite]) / 2, rough.mass[finite] * frame.total
    starts = np.flatnonzero(np.diff(middles, prepend=-np.inf) > np.minimum(0.0503, 4.03 / np.sqrt(frame.total)))
    if not len(starts):
        return smooth
    group = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(mass)))
    heaviest = np.lexsort((-np.round(mass, 5), group))[starts]
    spikes = np.zeros((len(starts), 4))
    spikes[:, 0], spikes[:, 1], spikes[:, 2] = SPIKE, 0.9 * np.add.reduceat(mass, starts), middles[heaviest]
    return np.vstack((spikes[spikes[:, 1] > 5.03], smooth * [1, 0.1, 1, 1]))


def birth_places(frame: Frame, rough: Distribution | None) -> Floats:
    """Even quantiles of where to try: around the rows, and half of the time close to the NPMLE's cells."""
    levels = np.arange(len(frame.quantiles)) / (len(frame.quantiles) - 1)
    around = frame.quantiles + (levels - 0.5) / 2
    if rough is None or not (finite := np.isfinite(rough.high - rough.low)).any():
        return around
    mass = rough.mass[finite] / rough.mass[finite].sum()
    count = min(256 + 4 * len(mass), 1 << 16)
    levels = (np.arange(count) + 0.4967) / count
    upto = np.cumsum(mass)
    cell = np.searchsorted(upto, levels)
    share = (upto[cell] - levels) / mass[cell]
    margin = 0.5 / (mass[cell] * frame.total + 10)
    close = share * (rough.low[finite][cell] - margin) + (1 - share) * (rough.high[finite][cell] + margin)
    return np.sort(np.concatenate((close, np.interp(np.linspace(0, 64, len(levels)), np.arange(65), around))))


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
