"""The masses that maximise the likelihood of rows given as ranges of cells.

Few cells carry mass. So each pass over the rows picks promising cells, merges the rows that those cannot tell apart,
and improves that smaller problem: by the same method if it is much smaller, and otherwise by a Newton step.
"""

import numpy as np

from unjitter.core.arrays import Bools, Floats
from unjitter.core.errors import ConvergenceError
from unjitter.core.jit import kernel
from unjitter.core.newton import newton_step
from unjitter.core.ranges import Ranges

REQUIRED_GAP = 1e-9
# The required gap can leave a mass 1e-7 off, and the last digits cost a step or two.
_POLISHED_GAP = 1e-12
_MOST_PASSES = 500
# One cell in this many stands for its neighbours while the support is still far from its place.
_STRIDE = 32
LOG = []


def maximise(ranges: Ranges) -> tuple[Floats, float]:
    """The mass of each cell, and the gap: the log-likelihood is within `gap * total weight` of its maximum."""
    mass, gap = _ascend(ranges, _start(ranges), _POLISHED_GAP, REQUIRED_GAP / 10, _MOST_PASSES)
    if not gap <= REQUIRED_GAP:
        raise ConvergenceError(f"the solver stopped at a gap of {gap:.2g}, short of the {REQUIRED_GAP:g} it requires")
    return mass, gap


def _start(ranges: Ranges) -> Floats:
    chosen = ranges.piercing_cells()
    mass = np.zeros(ranges.cells)
    if ranges.cells > 4 * _STRIDE * np.count_nonzero(chosen):
        chosen[::_STRIDE] = True
        coarse = ranges.restrict(chosen)
        mass[chosen], _ = _ascend(coarse, _start(coarse), 1e-4, 1e-3, 6)
        return mass
    coarse = ranges.restrict(chosen)
    rough = np.full(coarse.cells, 1 / coarse.cells)
    for _ in range(3):
        rough *= coarse.gradient(rough) / coarse.total
    mass[chosen] = rough
    return mass


def _ascend(ranges: Ranges, mass: Floats, aim: float, enough: float, passes: int) -> tuple[Floats, float]:
    """Improve `mass` in place until the gap is `enough`. Smaller problems are solved down to `aim`."""
    total = ranges.total
    while True:
        gradient, chosen = ranges.gradient(mass), np.zeros(ranges.cells, bool)
        gap = _choose(gradient, mass, total, _STRIDE, chosen)
        LOG.append((ranges.cells, len(ranges.first), np.count_nonzero(mass), gap))
        if gap <= enough or not passes or np.isnan(gap):
            return mass, gap
        passes -= 1
        small = ranges.restrict(chosen) if 8 * np.count_nonzero(chosen) < ranges.cells else None
        if small is not None and 3 * len(small.first) < len(ranges.first):
            goal = max(aim, min(gap * 0.01, gap * gap * 100))
            mass[chosen], _ = _ascend(small, mass[chosen], goal, goal, 10)
            continue
        chosen[:] = False
        _choose(gradient, mass, total, ranges.cells, chosen)
        # An EM step first: it mends at once the masses of a wrong size, which Newton can only double or halve.
        eased = mass[chosen] * gradient[chosen] / total
        stepped = newton_step(ranges.restrict(chosen), eased, min(0.03, max(gap, 1e-4)))
        mass[chosen] = stepped / stepped.sum()


@kernel
def _choose(gradient: Floats, mass: Floats, total: float, stride: int, chosen: Bools) -> float:
    """Choose the support, and between neighbours the best of every `stride` cells if it promises; return the gap."""
    promising = total * (1 + 1e-14)
    highest, best, where, run = 0.0, promising, -1, 0
    for j in range(len(mass)):
        if not gradient[j] <= highest:
            highest = gradient[j]
        run += 1
        if mass[j] > 0:
            chosen[j], run = True, stride
        elif gradient[j] > best:
            best, where = gradient[j], j
        if run >= stride or j == len(mass) - 1:
            if where >= 0:
                chosen[where] = True
            best, where, run = promising, -1, 0
    return highest / total - 1
