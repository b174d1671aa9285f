"""The three sums of the one-stage rules, for all rows of a group in one pass.

Each reading is a place (whole widths) and a phase (the rest). A reading `X` counts at the points `s` with
`X - h <= s < X`, its *stretch*. With `x` a query, `A` integrates over the stretches up to `x`, `C` counts those that
hold `x`, and `B` those that hold the phase of `x` in an earlier place. So a sweep over the phases keeps, for each
place, the stretches that are open, and a tree sums over the earlier places.
"""

import numpy as np

from unjitter.estimators.thesis.neighbours import LANES, Groups, Mask
from unjitter.numerics.arrays import Floats
from unjitter.numerics.jit import kernel, vector_kernel

# The columns of a table of stretches, each within one place and in the order of the phase at which they END.
# OPENING and CLOSING are an antiderivative at their ends. A table of queries has PHASE and PLACE, in order of phase.
END, PLACE, IN_C, IN_B, OPENING, CLOSING = range(6)
PHASE = END
COLUMNS = _WHOLE = CLOSING + 1


def add_sums(
    groups: Groups, mask: Mask, stretches: Floats, queries: Floats, sums: Floats, h: float, places: int
) -> None:
    """Add to each query's `A`, `B` and `C`. The `A` lacks the antiderivative at the query, times `C`."""
    if len(mask):
        _add_pairs(groups, mask, stretches, queries, h, sums)
    else:
        _sweep(groups, stretches, queries, h, places.bit_length(), sums)


@kernel
def _sweep(groups: Groups, stretches: Floats, queries: Floats, h: float, depth: int, sums: Floats) -> None:
    one = np.uint64(1)
    leaves = np.uint64(1 << depth)
    # Binary trees over the places: all of A, and the open part of B. At each place: A so far, and C.
    tree, here = np.zeros((2 << depth, 2)), np.zeros((1 << depth, 2))

    def add_to_tree(column: int, stretch: int, amount: float) -> None:
        node = leaves + np.uint64(stretches[stretch, PLACE])
        for _ in range(depth):
            tree[node, column] += amount
            node >>= one

    def cross(stretch: int, edge: int, sign: float) -> None:
        place = np.uint64(stretches[stretch, PLACE])
        here[place, 0] -= sign * stretches[stretch, edge]
        here[place, 1] += sign * stretches[stretch, IN_C]
        add_to_tree(1, stretch, sign * stretches[stretch, IN_B])

    for g in range(len(groups.item_ends) - 1):
        item = groups.items[0][groups.item_ends[g] : groups.item_ends[g + 1]].view(np.uint32)
        query = groups.queries[0][groups.query_ends[g] : groups.query_ends[g + 1]].view(np.uint32)
        for i in item:
            add_to_tree(0, i, stretches[i, CLOSING] - stretches[i, OPENING])
        opened = closed = 0
        for j in query:
            phase = queries[j, PHASE]
            while opened < len(item) and stretches[item[opened], END] - h <= phase:
                cross(item[opened], OPENING, 1.0)
                opened += 1
            while closed < opened and stretches[item[closed], END] <= phase:
                cross(item[closed], CLOSING, -1.0)
                closed += 1
            place = np.uint64(queries[j, PLACE])
            node = leaves + place
            a, b = here[place, 0], 0.0
            for _ in range(depth):
                earlier = (node ^ one) * (node & one)  # the node 0 holds nothing
                a, b = a + tree[earlier, 0], b + tree[earlier, 1]
                node >>= one
            sums[j, 0] += a
            sums[j, 1] += b
            sums[j, 2] += here[place, 1]
        if len(item) * depth > len(tree):
            for slot in range(len(tree)):
                tree[slot, 0] = tree[slot, 1] = here[slot >> 1, 0] = here[slot >> 1, 1] = 0.0
            continue
        for i in item:
            place = np.uint64(stretches[i, PLACE])
            here[place, 0] = here[place, 1] = 0.0
            for level in range(depth):
                node = (leaves + place) >> np.uint64(level)
                tree[node, 0] = tree[node, 1] = 0.0


@vector_kernel
def _add_pairs(groups: Groups, mask: Mask, stretches: Floats, queries: Floats, h: float, sums: Floats) -> None:
    at = 0
    for g in range(len(groups.item_ends) - 1):
        item = groups.items[0][groups.item_ends[g] : groups.item_ends[g + 1]]
        query = groups.queries[0][groups.query_ends[g] : groups.query_ends[g + 1]]
        size = -(-len(item) // LANES) * LANES
        columns = np.zeros((COLUMNS + 1, size))
        for i in range(len(item)):
            for column in range(COLUMNS):
                columns[column, i] = stretches[item[i], column]
            columns[_WHOLE, i] = columns[CLOSING, i] - columns[OPENING, i]
        local = np.empty((len(query), 3))  # read and written in loops of their own, whose cache misses overlap
        for j in range(len(query)):
            local[j, PHASE], local[j, PLACE] = queries[query[j], PHASE], queries[query[j], PLACE]
        first = stop = 0  # stretches before `first` are closed, and those from `stop` on not yet open
        for j in range(len(query)):
            phase, own = local[j, PHASE], local[j, PLACE]
            while first + LANES < len(item) and columns[END, first + LANES] <= phase:
                first += LANES
            while stop < size and columns[END, stop] - h <= phase:
                stop += LANES
            a = b = c = 0.0
            # Every column is read before it is chosen from, or the loops would not use vector instructions.
            for i in range(size):
                whole = columns[_WHOLE, i]
                passed = columns[PLACE, i] < (own + 1 if i < first else own)
                a += whole if (mask[np.uint64(at + i)] > 0) & passed else 0.0
            for step in range(stop - first):
                near = np.uint64(first + step)
                end, place = columns[END, near], columns[PLACE, near]
                in_b, in_c = columns[IN_B, near], columns[IN_C, near]
                opening, closing = columns[OPENING, near], columns[CLOSING, near]
                counts = mask[np.uint64(at + first + step)] > 0
                same, opened, closed = counts & (place == own), end - h <= phase, end <= phase
                a += (closing if same & closed else 0.0) - (opening if same & opened else 0.0)
                b += in_b if counts & (place < own) & opened & ~closed else 0.0
                c += in_c if same & opened & ~closed else 0.0
            local[j, 0], local[j, 1], local[j, 2] = a, b, c
            at += size
        for j in range(len(query)):
            for column in range(3):
                sums[query[j], column] += local[j, column]
