"""The masses that maximise the likelihood of rows given as ranges of cells.

Few cells carry mass. So each pass over the rows picks promising cells, merges the rows that those cannot tell apart,
and improves that smaller problem: by the same method if it is much smaller, and otherwise by a Newton step.
"""

from typing import NamedTuple

import numpy as np

from unjitter.likelihoods.distribution import Npmle
from unjitter.likelihoods.windows import Windows
from unjitter.numerics.arrays import Floats, Ints
from unjitter.numerics.errors import ConvergenceError
from unjitter.numerics.jit import bare_kernel
from unjitter.solvers.cells import reduce_to_cells
from unjitter.solvers.minorant import minorant_step
from unjitter.solvers.newton import newton_step
from unjitter.solvers.ranges import Ranges
from unjitter.solvers.staircase import Staircase

REQUIRED_GAP = 1e-9
# The required gap can leave a mass 1e-7 off, and the last digits cost a step or two.
_POLISHED_GAP = 1e-12
_MOST_PASSES = 200
# A smaller problem is solved in full only if it is much smaller, and passes over the larger one cost more than a step.
_SMALLER, _MANY_ROWS = 12, 3000
# Below this gap the support is about right, and Newton's steps alone are quickest.
_NEAR = 1e-4


class Solution(NamedTuple):
    """The cells with mass, their masses, the gap, and a row's mean log-likelihood: within the gap of its maximum."""

    support: Ints
    mass: Floats
    gap: float
    mean_log: float


class _Point(NamedTuple):
    """Masses on some cells, of which a few may be empty, and the rows merged on those cells."""

    cells: Ints
    mass: Floats
    merged: Ranges

    def without_empty(self) -> tuple[Ints, Floats]:
        kept = self.mass > 0
        return self.cells[kept], self.mass[kept]


def maximise(ranges: Ranges | Staircase) -> Solution:
    point, gap = _ascend(ranges, _start(ranges), REQUIRED_GAP / 10, _MOST_PASSES)
    merged = point.merged
    mean_log = (merged.weights * np.log(merged.covered(point.mass))).sum() / merged.total
    if not (gap <= REQUIRED_GAP and np.isfinite(mean_log)):
        raise ConvergenceError(f"the solver stopped at a gap of {gap:.2g}, short of the {REQUIRED_GAP:g} it requires")
    return Solution(*point.without_empty(), max(gap, 0.0), float(mean_log))


def _start(ranges: Ranges | Staircase) -> _Point:
    """A rough fit on cells that leave no row empty, and on some spread evenly: about as many as will carry mass."""
    chosen = ranges.piercing_cells()
    expected = 1 + int(0.7 * np.count_nonzero(chosen) ** (2 / 3) * ranges.rows ** (1 / 3))
    if spread := 8 * expected < ranges.cells:
        chosen[:: ranges.cells // expected] = True
    cells = chosen.nonzero()[0]
    coarse, mass = ranges.restrict(cells), np.full(len(cells), 1 / len(cells))
    for _ in range(2):
        mass *= coarse.gradient(mass) / coarse.total
    return _Point(cells, minorant_step(coarse, mass) if spread else mass, coarse)


def _ascend(ranges: Ranges | Staircase, point: _Point, enough: float, passes: int) -> tuple[_Point, float]:
    total, gap = ranges.total, np.inf
    while True:
        support, mass = point.without_empty()
        gradient = ranges.gradient_at(support, mass)
        nested = _SMALLER * len(support) < ranges.cells and ranges.rows > _MANY_ROWS
        stride = max(ranges.cells // (10 * len(support)), 4) if nested else ranges.cells
        room = 2 * len(support) + ranges.cells // stride + 1
        cells, start = np.empty(room, np.int64), np.zeros(room)
        count, highest = _choose(gradient.view(np.int64), total * (1 + 1e-14), stride, support, mass, cells, start)
        before, gap = gap, highest / total - 1 if np.isfinite(gradient[-1]) else np.nan
        if not (gap > enough and passes):
            return point, gap
        cells, mass, passes = cells[:count], start[:count], passes - 1
        small = ranges.restrict(cells)
        if nested:
            goal = max(_POLISHED_GAP, min(gap / 10, 100 * gap * gap))
            inner, _ = _ascend(small, _Point(np.arange(count), mass, small), goal, 10)
            point = inner._replace(cells=cells[inner.cells])
        else:
            # EM's step mends at once the masses of a wrong size, which Newton's can only double or halve.
            point = _step(
                _Point(cells, mass * gradient[cells] / total, small), gap, stalled=abs(gap / before - 1) < 1e-3
            )


def _step(point: _Point, gap: float, stalled: bool) -> _Point:
    """Rows that are very light beside the rest can go round in circles unseen by a line search, hence `stalled`."""
    cells, mass, ranges = point
    if gap > _NEAR and not stalled:
        mass = minorant_step(ranges, mass)
        if len(kept := (mass > 0).nonzero()[0]) < len(cells):
            cells, mass, ranges = cells[kept], mass[kept], ranges.restrict(kept)
    return _Point(cells, newton_step(ranges, mass, min(max(gap, _NEAR), 0.03), stalled), ranges)


@bare_kernel
def _choose(
    gradient: Ints, promising: float, stride: int, support: Ints, mass: Floats, cells: Ints, start: Floats
) -> tuple[int, float]:
    """List the support and, between neighbours, the best of every `stride` cells if it is promising.

    Returns how many were listed, and the highest gradient. That is given by its bits, whose maxima vectorise.
    """
    bar = np.float64(promising).view(np.int64)
    count = cell = 0
    highest = np.int64(0)
    for k in range(len(support) + 1):
        stop = support[k] if k < len(support) else len(gradient)
        while cell < stop:
            end, best = min(cell + stride, stop), np.int64(0)
            for j in range(np.uint64(cell), np.uint64(end)):
                best = max(best, gradient[j])
            if best > bar:
                while gradient[np.uint64(cell)] != best:
                    cell += 1
                cells[count], count = cell, count + 1
            cell, highest = end, max(highest, best)
        if k < len(support):
            cells[count], start[count], highest = stop, mass[k], max(highest, gradient[stop])
            count, cell = count + 1, stop + 1
    return count, np.int64(highest).view(np.float64)


def turnbull(windows: Windows) -> Npmle:
    """The NPMLE of flat windows. Every weight must be positive."""
    ranges, cell_ends = reduce_to_cells(windows)
    support, mass, gap, mean_log = maximise(ranges)
    return Npmle(*cell_ends(support), mass, log_likelihood=mean_log * windows.total, gap=gap)
