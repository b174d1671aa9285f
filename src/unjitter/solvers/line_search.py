"""How far to go towards better masses."""

from collections.abc import Callable

import numpy as np

from unjitter.numerics.arrays import Floats, Ints
from unjitter.numerics.jit import bare_kernel, vector_kernel
from unjitter.solvers.ranges import Ranges

# No step takes more than all but this share of what a row covers.
_KEPT = 0.1
_MOST_TRIES = 4


def safe_step(
    ranges: Ranges, mass: Floats, covered: Floats, propose: Callable[[Floats], Floats]
) -> tuple[Floats, float]:
    """Masses with a likelihood no lower, and the share of the proposed change that they took.

    `propose` takes the mass that each cell may give up, and returns what each would then have of it. A quadratic model
    does not see that an empty row costs everything, so the cells of a row that it would starve hold some back.
    """
    free = mass.copy()
    _hold_sole_cells(ranges.first, ranges.stop, mass, free)
    for _ in range(_MOST_TRIES):
        change = propose(free) - free
        gained = ranges.covered(change)
        if not (starved := gained < (_KEPT / 2 - 1) * covered).any():
            break
        free = np.where(ranges.cover(starved.astype(float)) > 0.5, (1 - _KEPT) * mass, free)
    length = _step_length(ranges.weights, covered, gained, ranges.total * change.sum())
    stepped = mass + length * change
    stepped /= stepped.sum()
    return stepped, length


@bare_kernel
def _hold_sole_cells(first: Ints, stop: Ints, mass: Floats, free: Floats) -> None:
    for i in range(len(first)):
        free[first[i]] = min(free[first[i]], (1 - _KEPT * (stop[i] - first[i] == 1)) * mass[first[i]])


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
            root = np.sqrt(max(1 + t, 0.0))
            loss += weights[i] * t * t / (2 + t if t > 0 else root * (1 + root))
        if loss <= 0.9 * length * slope:
            return length
        length /= 2
    return 0.0
