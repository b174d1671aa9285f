"""How far to go towards better masses."""

from collections.abc import Callable

import numpy as np

from unjitter.numerics.arrays import Floats, Ints
from unjitter.numerics.jit import bare_kernel, vector_kernel
from unjitter.solvers.ranges import Ranges

_KEPT = 0.1  # a step leaves each row this share of its probability, which keeps it far from the pole of the logarithm
_MOST_TRIES = 4  # a row that is still starved after so many proposals is left to the length of the step
_SUFFICIENT_GAIN = 0.1  # Armijo's rule: a step must gain this share of what the slope promises
_SHORTEST = 1e-9  # a shorter step gains nothing that the gap could show

Proposal = Callable[[Floats], Floats]


def safe_step(ranges: Ranges, mass: Floats, row_probability: Floats, propose: Proposal) -> tuple[Floats, float]:
    """Masses with a likelihood no lower, and the share of the proposed change that they took.

    `propose` takes the mass that each cell may give up, and returns what each would then have of it. A quadratic model
    does not see that an empty row costs everything, so the cells of a row that it would starve hold some back.
    """
    free = mass.copy()
    _hold_sole_cells(ranges.first, ranges.stop, mass, free)
    for _ in range(_MOST_TRIES):
        change = propose(free) - free
        gained = ranges.row_probability(change)
        if not (starved := gained < (_KEPT / 2 - 1) * row_probability).any():
            break
        free = np.where(ranges.cover(starved.astype(float)) > 0.5, (1 - _KEPT) * mass, free)
    length = _step_length(ranges.weights, row_probability, gained, ranges.total * change.sum())
    stepped = mass + length * change
    return stepped / stepped.sum(), length


@bare_kernel
def _hold_sole_cells(first: Ints, stop: Ints, mass: Floats, free: Floats) -> None:
    for i in range(len(first)):
        free[first[i]] = min(free[first[i]], (1 - _KEPT * (stop[i] - first[i] == 1)) * mass[first[i]])


@vector_kernel
def _step_length(weights: Floats, row_probability: Floats, change: Floats, cost: float) -> float:
    """The first of 1, 1/2, ... that gains enough, by a bound on the logarithm that is cheap and does not cancel."""
    slope = -cost
    for i in range(len(weights)):
        slope += weights[i] * change[i] / row_probability[i]
    length = 1.0
    while slope > 0 and length > _SHORTEST:
        loss = 0.0
        for i in range(len(weights)):
            t = length * change[i] / row_probability[i]
            # t - log(1 + t) is at most this.
            root = np.sqrt(max(1 + t, 0.0))
            loss += weights[i] * t * t / (2 + t if t > 0 else root * (1 + root))
        if loss <= (1 - _SUFFICIENT_GAIN) * length * slope:
            return length
        length /= 2
    return 0.0
