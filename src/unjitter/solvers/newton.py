"""One Newton step on the masses, keeping them non-negative."""

import numpy as np

from unjitter.numerics.arrays import Bools, Floats
from unjitter.numerics.jit import bare_kernel
from unjitter.solvers import laplacian
from unjitter.solvers.line_search import safe_step
from unjitter.solvers.ranges import Ranges

_MOST_ROUNDS = 30  # of dropping cells in one step; any that are left go in the next
_NEGLIGIBLE = 1e-11  # of the lightest row's share: each row holds at least its share, so none notices such a mass
_CANCELLED = 1e-14  # what is left of a mass below this share of it is rounding error
_SHORT_STEP = 0.01  # a bold step that has to be cut to this length has dropped the wrong cells


def newton_step(ranges: Ranges, mass: Floats, accuracy: float, cautious: bool) -> Floats:
    """Masses with a likelihood no lower. `accuracy` is the relative error allowed in the linear solves.

    The quadratic model is maximised in rounds, dropping cells that go negative until none does. A bold round drops them
    all at once, which is quick and nearly always right. A `cautious` one goes only to the first, which cannot lose.
    """
    row_probability = ranges.row_probability(mass)
    score = ranges.weights / row_probability
    curvature = score / row_probability
    negligible = _NEGLIGIBLE * ranges.weights.min() / ranges.total

    def model_optimum(start: Floats) -> Floats:
        target = start.copy()
        kept = np.ones(ranges.cells, bool)
        shift = laplacian.solve(ranges, curvature, score, start, accuracy)
        for _ in range(_MOST_ROUNDS):
            if not _move(shift, negligible, cautious, target, kept):
                return target
            score_left = score - curvature * ranges.row_probability(target - start)
            shift = laplacian.solve(ranges.renumber(kept.nonzero()[0]), curvature, score_left, start[kept], accuracy)
        return np.maximum(target, 0)

    stepped, length = safe_step(ranges, mass, row_probability, model_optimum)
    if cautious or length > _SHORT_STEP:
        return stepped
    return newton_step(ranges, mass, accuracy, cautious=True)


@bare_kernel
def _move(shift: Floats, negligible: float, cautious: bool, target: Floats, kept: Bools) -> bool:
    """Shift the boundaries of the kept cells, and say whether any cell was dropped."""
    length = 1.0
    if cautious:
        node = 0
        for j in range(len(kept)):
            if kept[j]:
                change = shift[node + 1] - shift[node]
                node += 1
                if target[j] + length * change < 0:
                    length = -target[j] / change
    # What a dropped cell leaves, or owes, goes to the next kept one, so that boundaries elsewhere stay put. That one
    # may be left in debt until the next round.
    left = 0.0
    node = heir = dropped = 0
    for j in range(len(kept)):
        if kept[j]:
            change = shift[node + 1] - shift[node]
            node += 1
            moved = target[j] + length * change
            if moved <= negligible + _CANCELLED * target[j] and (change <= 0 or length == 1):
                target[j], kept[j] = 0.0, False
                left += moved
                dropped += 1
            else:
                target[j], left = moved + left, 0.0
                heir = j
    target[heir] += left
    return dropped > 0
