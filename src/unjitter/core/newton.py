"""One Newton step on the masses, keeping them non-negative."""

import numpy as np

from unjitter.core import laplacian
from unjitter.core.arrays import Bools, Floats
from unjitter.core.jit import kernel, vector_kernel
from unjitter.core.ranges import Ranges

_MOST_ROUNDS = 30
COUNT = [0, 0, 0]


def newton_step(ranges: Ranges, mass: Floats, accuracy: float) -> Floats:
    """Masses with a likelihood no lower. `accuracy` is the relative error allowed in the linear solves."""
    covered = ranges.covered(mass)
    force = ranges.weights / covered
    stiffness = force / covered
    # Every row covers at least its share of the weight, so no row can notice a mass below this.
    total = ranges.total
    negligible = 1e-11 * ranges.weights.min() / total
    COUNT[0] += 1
    for bold in (True, False):
        COUNT[2] += not bold
        target = _model_optimum(ranges, mass, force, stiffness, negligible, accuracy, bold)
        change = target - mass
        length = _step_length(ranges.weights, covered, ranges.covered(change), total * change.sum())
        if length > (0.01 if bold else 0):
            return target if length == 1 else mass + length * change
    return mass


def _model_optimum(
    ranges: Ranges, mass: Floats, force: Floats, stiffness: Floats, negligible: float, accuracy: float, bold: bool
) -> Floats:
    """Maximise the quadratic model, dropping cells that go negative until none does.

    A bold round drops them all at once, which is quick and nearly always right. A cautious round goes only as far as
    the first one, which cannot lose.
    """
    target, kept = mass.copy(), np.ones(ranges.cells, bool)
    graph, left = ranges, force
    for _ in range(_MOST_ROUNDS):
        COUNT[1] += 1
        shift = laplacian.solve(graph, stiffness, left, mass[kept], accuracy)
        if not _move(shift, negligible, bold, target, kept):
            return target
        graph = ranges.renumber(kept)
        left = force - stiffness * ranges.covered(target - mass)
    return np.maximum(target, 0)


@kernel
def _move(shift: Floats, negligible: float, bold: bool, target: Floats, kept: Bools) -> bool:
    """Shift the boundaries of the kept cells, and say whether any cell was dropped."""
    length, node = 1.0, 0
    for j in range(0 if bold else len(kept)):
        if kept[j]:
            change, node = shift[node + 1] - shift[node], node + 1
            if target[j] + length * change < 0:
                length = -target[j] / change
    # What a dropped cell leaves, or owes, goes to the next kept one, so that boundaries elsewhere stay put. That one
    # may be left in debt until the next round.
    left, node, heir, dropped = 0.0, 0, 0, False
    for j in range(len(kept)):
        if kept[j]:
            change, node = shift[node + 1] - shift[node], node + 1
            moved = target[j] + length * change
            if moved <= negligible + 1e-14 * target[j] and (change <= 0 or length == 1):
                left, target[j], kept[j], dropped = left + moved, 0.0, False, True
            else:
                left, target[j], heir = 0.0, moved + left, j
    target[heir] += left
    return dropped


@vector_kernel
def _step_length(weights: Floats, covered: Floats, change: Floats, cost: float) -> float:
    """The first of 1, 1/2, ... that gains enough, by a bound on the logarithm that is cheap and does not cancel."""
    slope = -cost
    for i in range(len(weights)):
        slope += weights[i] * change[i] / covered[i]
    length = 1.0
    while slope > 0 and length > 1e-9:
        loss = 0.0
        for i in range(len(weights)):
            t = length * change[i] / covered[i]
            # t - log(1 + t) is at most this.
            loss += weights[i] * t * t / max(2 + t * (1.0 if t > 0 else 2.0), 1e-300)
        if loss <= 0.9 * length * slope:
            return length
        length /= 2
    return 0.0
