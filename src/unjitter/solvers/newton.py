"""One Newton step on the masses, keeping them non-negative."""

from functools import partial

import numpy as np

from unjitter.numerics.arrays import Bools, Floats
from unjitter.numerics.jit import bare_kernel
from unjitter.solvers import laplacian
from unjitter.solvers.line_search import safe_step
from unjitter.solvers.ranges import Ranges

_MOST_ROUNDS = 30


def newton_step(ranges: Ranges, mass: Floats, accuracy: float, cautious: bool) -> Floats:
    """Masses with a likelihood no lower. `accuracy` is the relative error allowed in the linear solves."""
    covered = ranges.covered(mass)
    force = ranges.weights / covered
    stiffness = force / covered
    # Every row covers at least its share of the weight, so no row can notice a mass below this.
    negligible = 1e-11 * ranges.weights.min() / ranges.total
    for bold in (True, False)[cautious:]:
        propose = partial(_model_optimum, ranges, force, stiffness, negligible, accuracy, bold)
        stepped, length = safe_step(ranges, mass, covered, propose)
        if length > 0.01:
            break
    return stepped


def _model_optimum(
    ranges: Ranges, force: Floats, stiffness: Floats, negligible: float, accuracy: float, bold: bool, mass: Floats
) -> Floats:
    """Maximise the quadratic model, dropping cells that go negative until none does.

    A bold round drops them all at once, which is quick and nearly always right. A cautious round goes only as far as
    the first one, which cannot lose.
    """
    target, kept = mass.copy(), np.ones(ranges.cells, bool)
    graph, left = ranges, force
    for _ in range(_MOST_ROUNDS):
        shift = laplacian.solve(graph, stiffness, left, mass[kept], accuracy)
        if not _move(shift, negligible, bold, target, kept):
            return target
        graph = ranges.renumber(kept.nonzero()[0])
        left = force - stiffness * ranges.covered(target - mass)
    return np.maximum(target, 0)


@bare_kernel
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
