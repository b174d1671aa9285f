"""Mass, mean, variance and quantiles of a distribution within ranges.

Differences of running sums lose a small mass beside a large one, and a local mean beside a far outlier. A tree of
partial results never subtracts.
"""

from typing import NamedTuple

import numpy as np

from unjitter.numerics.arrays import Floats, Ints
from unjitter.numerics.jit import kernel

# A mass, its mean, and its sum of squares about that mean.
Moments = tuple[float, float, float]

_OUTLIERS = 50  # the table leaves out one cell in so many at each end, lest an outlier put all others in one slot
# The table has so many slots for each cell while it is small. It and the remembered walks must fit in the cache.
_SLOTS_PER_CELL, _SMALL_TABLE, _MOST_WALKS = 4, 1 << 16, 1 << 14
_LEAST_SPAN = 1e-290  # guards a division


class Cells(NamedTuple):
    """Finite cells, a binary tree of their moments, and a table that starts each search near its answer."""

    low: Floats
    high: Floats
    tree: Floats
    table: Ints
    origin: float
    density: float


def index_cells(low: Floats, high: Floats, mass: Floats) -> Cells:
    leaves = 1 << len(mass).bit_length()
    tree = np.zeros((2 * leaves, 3))
    _grow_tree(low, high, mass, tree)
    origin = span = 0.0
    if len(mass):
        origin = high[len(mass) // _OUTLIERS]
        span = high[-1 - len(mass) // _OUTLIERS] - origin
    slots = min(_SLOTS_PER_CELL * leaves, max(leaves, _SMALL_TABLE))
    density = slots / span if span > _LEAST_SPAN else 0.0
    table = np.zeros(slots + 2, np.int32)
    np.cumsum(np.bincount(np.clip((high - origin) * density, 0, slots).astype(int), minlength=slots + 1), out=table[1:])
    return Cells(low, high, tree, table, float(origin), float(density))


@kernel
def _merge(one: Moments, other: Moments) -> Moments:
    """The rule of Chan, Golub and LeVeque for pooling moments."""
    if not one[0] > 0:
        return other
    mass = one[0] + other[0]
    share = other[0] / mass
    apart = other[1] - one[1]
    return mass, one[1] + share * apart, one[2] + other[2] + one[0] * share * apart * apart


@kernel
def _even(mass: float, low: float, high: float) -> Moments:
    return mass, low + (high - low) / 2, mass * (high - low) * (high - low) / 12


@kernel
def _grow_tree(low: Floats, high: Floats, mass: Floats, tree: Floats) -> None:
    leaves = len(tree) // 2
    for cell in range(len(mass)):
        node = leaves + cell
        tree[node, 0], tree[node, 1], tree[node, 2] = _even(mass[cell], low[cell], high[cell])
    for node in range(leaves - 1, 0, -1):
        left = tree[2 * node, 0], tree[2 * node, 1], tree[2 * node, 2]
        right = tree[2 * node + 1, 0], tree[2 * node + 1, 1], tree[2 * node + 1, 2]
        tree[node, 0], tree[node, 1], tree[node, 2] = _merge(left, right)


@kernel
def describe(cells: Cells, ends: tuple[Floats, Floats, Floats, Floats], levels: Floats, out: Floats, skip: int) -> None:
    """Give each window a column of `out`, after the first `skip`: its mean, its variance, and its quantiles.

    Of the `ends`, the first two bound spread mass, and the last two, closed, bound atoms.
    """
    mean, variance = out[0, skip:], out[1, skip:]
    cell_low, cell_high, tree, table, origin, density = cells
    lows, highs, starts, stops = ends
    leaves, count = len(tree) // 2, len(cell_low)
    # Rows that cover the same whole cells share one walk of the tree.
    slots = min(2 * leaves, _MOST_WALKS)
    known = np.zeros((slots, 5))

    def ending_before(place: float, or_at: bool) -> int:
        slot = int(min(max((place - origin) * density, 0.0), len(table) - 2.0))
        first, stop = np.int64(table[slot]), np.int64(table[slot + 1])
        while first < stop:
            middle = (first + stop) >> 1
            before = (cell_high[middle] < place) | (or_at & (cell_high[middle] == place))
            first, stop = (middle + 1, stop) if before else (first, middle)
        return int(first)

    def part_of(cell: int, low: float, high: float) -> tuple[float, float, float]:
        start, stop = max(low, cell_low[cell]), min(high, cell_high[cell])
        width = cell_high[cell] - cell_low[cell]
        return tree[leaves + cell, 0] * (max(stop - start, 0.0) / width if width > 0 else 1.0), start, stop

    for i in range(len(lows)):
        low, high = lows[i], highs[i]
        if not 0 < high - low < np.inf:
            mean[i], variance[i] = (low, 0.0) if low == high else (np.nan, np.nan)
            for k in range(len(levels)):
                out[2 + k, skip + i] = low if levels[k] < 0.5 else high
            continue
        first, last = ending_before(starts[i], False), ending_before(stops[i], True)
        if last == count or cell_low[last] >= high:
            last -= 1
        head = part_of(first, low, high) if first <= last else (0.0, low, low)
        tail = part_of(last, low, high) if first < last else (0.0, low, low)
        inner = (0.0, 0.0, 0.0)
        if first + 1 < last:
            slot = (first + last) & (slots - 1)
            if known[slot, 3] != first or known[slot, 4] != last:
                left, right = leaves + first + 1, leaves + last
                while left < right:
                    if left & 1:
                        inner = _merge(inner, (tree[left, 0], tree[left, 1], tree[left, 2]))
                    if right & 1:
                        inner = _merge(inner, (tree[right - 1, 0], tree[right - 1, 1], tree[right - 1, 2]))
                    left, right = (left + 1) >> 1, right >> 1
                known[slot, 0], known[slot, 1], known[slot, 2] = inner
                known[slot, 3], known[slot, 4] = first, last
            inner = known[slot, 0], known[slot, 1], known[slot, 2]
        total = _merge(_merge(_even(*head), inner), _even(*tail))
        if not total[0] > 0:
            head, total = (1.0, low, high), _even(1.0, low, high)
        mean[i], variance[i] = min(max(total[1], low), high), total[2] / total[0]

        for k in range(len(levels)):
            wanted, piece = levels[k] * total[0], head
            if wanted > head[0] + inner[0] and tail[0] > 0:
                wanted, piece = wanted - head[0] - inner[0], tail
            elif wanted > head[0] and inner[0] > 0:
                wanted, node = wanted - head[0], leaves + first + 1
                while node > 1 and wanted > tree[node, 0]:  # climb to the right, past nodes that hold too little
                    if node & 1:
                        wanted, node = wanted - tree[node, 0], node + 1
                        node = 1 if node & (node - 1) == 0 else node
                    else:
                        node >>= 1
                while node < leaves:
                    passed = wanted > tree[2 * node, 0]
                    wanted, node = wanted - passed * tree[2 * node, 0], 2 * node + passed
                piece = part_of(last - 1 if not first < node - leaves < last else node - leaves, low, high)
            share = min(wanted / piece[0], 1.0) if piece[0] > 0 else 0.0
            out[2 + k, skip + i] = min(max(piece[1] + share * (piece[2] - piece[1]), low), high)
