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

# The mean log-likelihood is promised to be this near its maximum. Solvers aim lower, to leave room for rounding.
REQUIRED_GAP, TARGET_GAP = 1e-9, 1e-10
_POLISHED_GAP = 1e-12  # the required gap can leave a mass 1e-7 off, and the last digits cost a step or two
_MOST_PASSES, _MOST_INNER_PASSES = 200, 10  # a few dozen suffice; an inner problem is posed afresh by the next pass
# A smaller problem is solved in full only if it is much smaller, and passes over the larger one cost more than a step.
_SMALLER, _MANY_ROWS = 12, 3000
# It gets up to so many candidates for each cell of the support, but at most one cell in so many.
_CANDIDATES, _LEAST_STRIDE = 10, 4
# Its gap is to be this share of the outer one, or this multiple of that one's square: what Newton's method can use.
_LINEAR_GOAL, _QUADRATIC_GOAL = 0.1, 100
_NEAR = 1e-4  # below this gap the support is about right, and Newton's steps alone are quickest
_ROUGHEST_SOLVE = 0.03  # a linear solve with more error than this no longer shows which cells to drop
_STALLED = 1e-3  # a pass that changes the gap by less than this share has made no headway
_GRADIENT_ROUNDING = 1e-14  # a cell is no candidate if only rounding error favours it
# The factor in the cube-root law for the size of the support, and the thinning that makes an even start worthwhile.
_SUPPORT_FACTOR, _LEAST_THINNING = 0.7, 8


class _Point(NamedTuple):
    """Masses on some cells, of which a few may be empty, and the rows merged on those cells."""

    cells: Ints
    mass: Floats
    merged: Ranges

    def without_empty(self) -> tuple[Ints, Floats]:
        kept = self.mass > 0
        return self.cells[kept], self.mass[kept]


def turnbull(windows: Windows) -> Npmle:
    """The NPMLE of flat windows. Every weight must be positive."""
    ranges, cell_ends = reduce_to_cells(windows)
    point, gap = _ascend(ranges, _start(ranges), TARGET_GAP, _MOST_PASSES)
    merged = point.merged
    mean_log = float((merged.weights * np.log(merged.row_probability(point.mass))).sum() / merged.total)
    if not (gap <= REQUIRED_GAP and np.isfinite(mean_log)):
        raise not_converged(gap)
    support, mass = point.without_empty()
    return Npmle(*cell_ends(support), mass, log_likelihood=mean_log * windows.total, gap=max(gap, 0.0))


def not_converged(gap: float) -> ConvergenceError:
    return ConvergenceError(f"the solver stopped at a gap of {gap:.2g}, short of the {REQUIRED_GAP:g} it requires")


def _start(ranges: Ranges | Staircase) -> _Point:
    """A rough fit on cells that leave no row empty, and on some spread evenly: about as many as will carry mass."""
    chosen = ranges.piercing_cells()
    expected = 1 + int(_SUPPORT_FACTOR * np.count_nonzero(chosen) ** (2 / 3) * ranges.rows ** (1 / 3))
    if spread := _LEAST_THINNING * expected < ranges.cells:
        chosen[:: ranges.cells // expected] = True
    cells = chosen.nonzero()[0]
    coarse = ranges.restrict(cells)
    mass = np.full(len(cells), 1 / len(cells))
    for _ in range(2):
        mass *= coarse.gradient(mass) / coarse.total
    return _Point(cells, minorant_step(coarse, mass) if spread else mass, coarse)


def _ascend(ranges: Ranges | Staircase, point: _Point, enough: float, passes: int) -> tuple[_Point, float]:
    gap = np.inf
    while True:
        support, mass = point.without_empty()
        gradient = ranges.gradient_at(support, mass)
        nested = _SMALLER * len(support) < ranges.cells and ranges.rows > _MANY_ROWS
        stride = max(ranges.cells // (_CANDIDATES * len(support)), _LEAST_STRIDE) if nested else ranges.cells
        cells, mass, highest = choose_cells(gradient, ranges.total, stride, support, mass)
        before, gap = gap, highest / ranges.total - 1 if np.isfinite(gradient[-1]) else np.nan
        if not (gap > enough and passes):
            return point, gap
        passes -= 1
        small = ranges.restrict(cells)
        if nested:
            goal = max(_POLISHED_GAP, min(_LINEAR_GOAL * gap, _QUADRATIC_GOAL * gap * gap))
            inner, _ = _ascend(small, _Point(np.arange(len(cells)), mass, small), goal, _MOST_INNER_PASSES)
            point = inner._replace(cells=cells[inner.cells])
        else:
            # EM's step mends at once the masses of a wrong size, which Newton's can only double or halve.
            point = _Point(cells, mass * gradient[cells] / ranges.total, small)
            point = _step(point, gap, stalled=abs(gap / before - 1) < _STALLED)


def _step(point: _Point, gap: float, stalled: bool) -> _Point:
    """Rows that are very light beside the rest can go round in circles unseen by a line search, hence `stalled`."""
    cells, mass, ranges = point
    if gap > _NEAR and not stalled:
        mass = minorant_step(ranges, mass)
        if len(kept := (mass > 0).nonzero()[0]) < len(cells):
            cells, mass, ranges = cells[kept], mass[kept], ranges.restrict(kept)
    return _Point(cells, newton_step(ranges, mass, min(max(gap, _NEAR), _ROUGHEST_SOLVE), cautious=stalled), ranges)


def choose_cells(
    gradient: Floats, total: float, stride: int, support: Ints, mass: Floats
) -> tuple[Ints, Floats, float]:
    """The support and, between neighbours, the best of every `stride` cells if its gradient is above `total`.

    Returns those cells, their masses, and the highest gradient.
    """
    room = 2 * len(support) + len(gradient) // stride + 1
    cells, start = np.empty(room, np.int64), np.zeros(room)
    promising = total * (1 + _GRADIENT_ROUNDING)
    count, highest = _choose(gradient.view(np.int64), promising, stride, support, mass, cells, start)
    return cells[:count], start[:count], highest


@bare_kernel
def _choose(
    gradient: Ints, promising: float, stride: int, support: Ints, mass: Floats, cells: Ints, start: Floats
) -> tuple[int, float]:
    """The gradient is given by its bits, whose maxima vectorise."""
    bar = np.float64(promising).view(np.int64)
    count = cell = 0
    highest = np.int64(0)
    for k in range(len(support) + 1):
        stop = support[k] if k < len(support) else len(gradient)
        while cell < stop:
            end = min(cell + stride, stop)
            best = np.int64(0)
            for j in range(np.uint64(cell), np.uint64(end)):
                best = max(best, gradient[j])
            if best > bar:
                while gradient[np.uint64(cell)] != best:
                    cell += 1
                cells[count] = cell
                count += 1
            highest = max(highest, best)
            cell = end
        if k < len(support):
            cells[count], start[count] = stop, mass[k]
            count += 1
            highest = max(highest, gradient[stop])
            cell = stop + 1
    return count, np.int64(highest).view(np.float64)
