"""From windows that do not overlap to the table of counts that is smoothed."""

from typing import NamedTuple, Self

import numpy as np

from unjitter.likelihoods.observations import Observations
from unjitter.likelihoods.tally import FEWEST_SHOWN, Tally
from unjitter.likelihoods.tiling import GAP, SLIVER, meet
from unjitter.numerics.arrays import Floats, sum_by
from unjitter.numerics.ties import dodged

# An open bin is taken to be this many times as wide as its neighbour, or as it would be at its neighbour's density.
_OPEN_WIDTHS = 4
# With more bins than this, neighbours differ little. Only those at these shares of the rows keep their edges.
_MOST_BINS = 48
_TAIL_SHARES = 4.0 ** -np.arange(3, 10)
_KEPT_SHARES = dodged(1) * np.concatenate((_TAIL_SHARES, np.arange(1, 16) / 16, 1 / dodged(1) - _TAIL_SHARES))
# With more rows than this, rounding error would outweigh their noise.
_MOST_ROWS = 1e7


class Table(NamedTuple):
    """Counts of independent rows between finite edges. A side is `bounded` if no value can lie beyond its edge."""

    edges: Floats
    counts: Floats
    bounded: tuple[bool, bool]

    @classmethod
    def of(cls, tally: Tally, rows: Observations) -> Self:
        """Gaps between the windows are bins too: empty, unless exact rows lie there."""
        wide = tally.low < tally.high
        bins = _closed(tally.take(wide))
        counts = bins.counts / rows.design_effect
        low, high, meeting = bins.low.copy(), bins.high.copy(), meet(bins)
        low[1:][meeting] = high[:-1][meeting] = high[:-1][meeting] + (low[1:] - high[:-1])[meeting] / 2
        edges = np.union1d(low, high) if rows.readings is None else _without_rare_readings(low, high, counts)
        reach = (rows.step or 0) / 2
        bounded = bool(low[0] <= rows.bounds[0] + reach), bool(high[-1] >= rows.bounds[1] - reach)
        edges = np.unique(edges.clip(low[0] if bounded[0] else -np.inf, high[-1] if bounded[1] else np.inf))

        inside = ~wide & (tally.low > edges[0]) & (tally.low < edges[-1]) & ~np.isin(tally.low, edges)
        places = np.append(low + (high - low) / 2, tally.low[inside])
        counts = np.append(counts, tally.counts[inside] / rows.design_effect)
        counts = sum_by(np.searchsorted(edges[1:-1], places), counts, len(edges) - 1)
        return cls(*_merged(edges, counts * min(_MOST_ROWS / counts.sum(), 1)), bounded)


def _closed(bins: Tally) -> Tally:
    """An open bin's count says how the density runs at its edge, and any generous width serves for that."""
    low, high, counts = bins.low.copy(), bins.high.copy(), bins.counts

    def width(outer: int, inner: int) -> float:
        return float(_OPEN_WIDTHS * (high[inner] - low[inner]) * max(counts[outer] / counts[inner], 1))

    if np.isinf(low[0]):
        low[0] = high[0] - width(0, 1)
    if np.isinf(high[-1]):
        high[-1] = low[-1] + width(-1, -2)
    return bins._replace(low=low, high=high)


def _without_rare_readings(low: Floats, high: Floats, counts: Floats) -> Floats:
    """Edges for readings, which a saved fit must not show: a rare one's window gives way to a block of several.

    Blocks are counted outwards from the commonest window.
    """
    rare, commonest = counts < FEWEST_SHOWN / dodged(1), counts.argmax()
    width = float(np.median(high - low))
    usual_gap = np.median(np.diff(low)) / width
    block = width * np.ceil((2 if usual_gap < 1 + GAP else FEWEST_SHOWN * usual_gap) / dodged(1))
    above = low[rare] >= low[commonest]
    start, side = np.where(above, high[commonest], low[commonest]), np.where(above, 1, -1)
    passed = np.floor(side * (low[rare] + width / 2 - start) / block)
    edges = np.unique(np.concatenate((low[~rare], high[~rare], *(start + side * block * (passed + k) for k in (0, 1)))))
    return edges[np.diff(edges, prepend=-np.inf) > SLIVER * np.min(high - low)]


def _merged(edges: Floats, counts: Floats) -> tuple[Floats, Floats]:
    if len(counts) <= _MOST_BINS:
        return edges, counts
    holding = np.searchsorted(np.cumsum(counts), _KEPT_SHARES * counts.sum()).clip(max=len(counts) - 1)
    kept = np.unique(np.concatenate(([0, len(counts)], holding, holding + 1)))
    return edges[kept], np.add.reduceat(counts, kept[:-1])
