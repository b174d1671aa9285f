"""One step of the iterative convex minorant algorithm (Groeneboom and Wellner, 1992).

It is Newton's step with only the Hessian's diagonal: slow to finish, but quick to find which cells should be empty.
"""

import numpy as np

from unjitter.numerics.arrays import Floats, Ints
from unjitter.numerics.jit import bare_kernel
from unjitter.solvers.line_search import safe_step
from unjitter.solvers.ranges import Ranges

_TINY = 1e-300  # guards a division


def minorant_step(ranges: Ranges, mass: Floats) -> Floats:
    row_probability = ranges.row_probability(mass)
    nodes = np.zeros((ranges.cells + 1, 3))
    _gather(ranges.first, ranges.stop, ranges.weights, row_probability, nodes)

    def propose(free: Floats) -> Floats:
        target = np.zeros(ranges.cells)
        _pool_violators(free, nodes.copy(), target)
        return target

    return safe_step(ranges, mass, row_probability, propose)[0]


@bare_kernel
def _gather(first: Ints, stop: Ints, weights: Floats, row_probability: Floats, nodes: Floats) -> None:
    """The score and curvature of the log-likelihood in the cumulative mass at each boundary."""
    for i in range(len(first)):
        inverse = 1 / row_probability[i]
        score = weights[i] * inverse
        nodes[first[i], 0] -= score
        nodes[first[i], 1] += score * inverse
        nodes[stop[i], 0] += score
        nodes[stop[i], 1] += score * inverse


@bare_kernel
def _pool_violators(mass: Floats, nodes: Floats, target: Floats) -> None:
    """Fit ascending cumulative masses. Pooled blocks (level, weight, first node) overwrite the nodes already read.

    SciPy's `isotonic_regression` makes small fits a fifth slower, and importing it makes the command a tenth slower.
    """
    height = 0.0
    blocks = 0
    for node in range(1, len(mass)):
        height += mass[node - 1]
        weight = nodes[node, 1] + _TINY
        begins = 1.0 * node
        level = height + nodes[node, 0] / weight
        while blocks and nodes[blocks - 1, 0] >= level:
            blocks -= 1
            level += (nodes[blocks, 0] - level) * nodes[blocks, 1] / (nodes[blocks, 1] + weight)
            weight += nodes[blocks, 1]
            begins = nodes[blocks, 2]
        nodes[blocks, 0], nodes[blocks, 1], nodes[blocks, 2] = level, weight, begins
        blocks += 1
    below, top = 0.0, height + mass[-1]
    for block in range(blocks):
        level = min(max(nodes[block, 0], 0.0), top)
        target[np.int64(nodes[block, 2]) - 1] = level - below
        below = level
    target[-1] = top - below
