"""The best amounts on cells, where each unit has a cost and each row gains from the sum over its range.

With masses, a row gains the logarithm of that sum. With hazards it gains `log(1 - exp(-sum))`.
Both problems are concave, and Newton's matrix is a Laplacian as it is without truncation.
"""

from typing import NamedTuple

import numpy as np

from unjitter.numerics.arrays import Floats, Ints, sum_by
from unjitter.solvers import laplacian
from unjitter.solvers.range_solver import choose_cells
from unjitter.solvers.ranges import Ranges

_MOST_PASSES, _MOST_ROUNDS, _EM_STEPS = 500, 20, 3
_PASSES_FROM_START = 4  # a caller that has a start will call again, with other costs
# Levenberg's damping starts at the first, and changes by the second after a step that is cut short or taken whole.
_DAMPING, _DAMPING_CHANGE, _DAMPING_LIMITS = 1e-3, 10, (1e-12, 1e6)
_SUFFICIENT_GAIN, _SHORTEST = 0.1, 1e-3  # Armijo's rule, and the step below which more damping is the better remedy
_ACCURACY = (1e-5, 0.03)  # of a linear solve: the gap, within these limits
_KEPT = 0.1  # a step leaves this share in a cell that is some row's only one
_FREE = 1e6  # a last cell with this many times the scale of all the others takes up any change in their sum


class Priced(NamedTuple):
    """Rows of one cell are summed for each cell, in `sole`: in running sums they would drown the rest."""

    ranges: Ranges
    sole: Floats
    cost: Floats
    hazards: bool

    @classmethod
    def of(cls, ranges: Ranges, cost: Floats, hazards: bool) -> "Priced":
        first, stop, weights = ranges[:3]
        one = stop - first == 1
        longer = ranges._replace(first=first[~one], stop=stop[~one], weights=weights[~one])
        return cls(longer, sum_by(first[one], weights[one], ranges.cells), cost, hazards)

    def slope(self, sums: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return 1 / (np.expm1(sums) if self.hazards else sums)

    def value(self, sums: Floats) -> Floats:
        return np.log(-np.expm1(-sums) if self.hazards else sums)

    def rows(self, amounts: Floats) -> tuple[Floats, Floats]:
        """The weight and the sum of each row: first the longer ones, and then those of one cell."""
        held = self.sole > 0
        return np.append(self.ranges.weights, self.sole[held]), self.sums(amounts)

    def sums(self, amounts: Floats) -> Floats:
        return np.append(self.ranges.row_probability(amounts), amounts[self.sole > 0])

    def cover(self, values: Floats) -> Floats:
        covered = self.ranges.cover(values[: self.ranges.rows]).clip(0)
        covered[self.sole > 0] += values[self.ranges.rows :]
        return covered

    def gain(self, amounts: Floats) -> Floats:
        weights, sums = self.rows(amounts)
        return self.cover(weights * self.slope(sums))

    def restrict(self, cells: Ints) -> "Priced":
        small = self.of(self.ranges.restrict(cells), self.cost[cells], self.hazards)
        return small._replace(sole=small.sole + self.sole[cells])

    def gap(self, amounts: Floats, highest: float) -> float:
        """The rows' slopes, over the `highest` ratio of gain to cost, are a feasible point of the dual problem."""
        weights, sums = self.rows(amounts)
        dual = np.maximum(self.slope(sums) / max(highest, 1), np.finfo(float).tiny)
        conjugate = -dual * np.log1p(1 / dual) - np.log1p(dual) if self.hazards else -np.log(dual) - 1
        return float(
            ((weights * (conjugate - self.value(sums))).sum() + (self.cost * amounts).sum()) / self.ranges.total
        )


def maximise_priced(problem: Priced, start: Floats | None, enough: float) -> tuple[Floats, float]:
    """The amounts, and how far the mean of what is maximised may be from its maximum. Every cost must be positive."""
    if not problem.ranges.rows:
        rates = problem.sole / problem.cost
        return np.log1p(rates) if problem.hazards else rates, 0.0
    amounts, damping = _start(problem) if start is None else start.copy(), _DAMPING
    for _ in range(_MOST_PASSES if start is None else _PASSES_FROM_START):
        support = np.flatnonzero(amounts)
        ratio = problem.gain(amounts) / problem.cost
        cells, chosen, highest = choose_cells(ratio, 1.0, len(ratio), support, amounts[support])
        if not (gap := problem.gap(amounts, highest)) > enough:
            break
        amounts[cells], length = _newton_step(problem.restrict(cells), chosen, damping, float(np.clip(gap, *_ACCURACY)))
        if not length and damping == _DAMPING_LIMITS[1]:
            break
        damping = float(
            np.clip(damping * _DAMPING_CHANGE ** (-1 if length == 1 else 1 if length else 2), *_DAMPING_LIMITS)
        )
    return amounts, gap


def _start(problem: Priced) -> Floats:
    """A rough fit on cells that leave no row empty, and on some spread evenly: about as many as will carry any."""
    ranges = problem.ranges
    chosen = ranges.piercing_cells() | (problem.sole > 0)
    chosen[:: 1 + int(ranges.cells / ranges.rows ** (1 / 3))] = True
    cells = np.flatnonzero(chosen)
    small = problem.restrict(cells)._replace(hazards=False)
    rates = np.ones(len(cells))
    for _ in range(_EM_STEPS):
        rates *= small.gain(rates) / small.cost
    amounts = np.zeros(ranges.cells)
    amounts[cells] = np.log1p(rates) if problem.hazards else rates
    return amounts


def _newton_step(problem: Priced, amounts: Floats, damping: float, accuracy: float) -> tuple[Floats, float]:
    """Better amounts, and the share of the proposed change that they took.

    The quadratic model is maximised in rounds, holding at their least the cells that go below it.
    """
    ranges, (weights, sums) = problem.ranges, problem.rows(amounts)
    slope = problem.slope(sums)
    score, curvature = weights * slope, weights * slope * (slope + problem.hazards)
    gradient, diagonal = problem.cover(score) - problem.cost, problem.cover(curvature)
    # What belongs to one cell is an edge between its two boundaries. A cell that no row needs has only its cost.
    own = damping * np.maximum(diagonal, np.finfo(float).eps * problem.cost)
    own[problem.sole > 0] += curvature[ranges.rows :]
    curvature, least = curvature[: ranges.rows], _KEPT * amounts * (problem.sole > 0)
    change, free = np.zeros(len(amounts)), np.ones(len(amounts), bool)
    for _ in range(_MOST_ROUNDS):
        left = gradient - ranges.cover(curvature * ranges.row_probability(change)) - own * change
        cells = np.flatnonzero(free)
        change[cells] += _solve(
            ranges.renumber(cells), curvature, own[cells], left[cells], (amounts / problem.cost)[cells], accuracy
        )
        below = amounts + change < least
        change[below], free = (least - amounts)[below], free & ~below
        if not (below.any() and free.any()):
            break

    gained, promised, length = problem.sums(change), float((gradient * change).sum()), 1.0
    while promised > 0 and length > _SHORTEST:
        with np.errstate(all="ignore"):
            relative = slope * (-np.expm1(-length * gained) if problem.hazards else length * gained)
            gain = (weights * np.log1p(relative)).sum() - length * (problem.cost * change).sum()
        if relative.min() > _KEPT / 2 - 1 and gain >= _SUFFICIENT_GAIN * length * promised:
            return np.maximum(amounts + length * change, 0), length
        length /= 2
    return amounts, 0.0


def _solve(ranges: Ranges, curvature: Floats, own: Floats, gradient: Floats, scale: Floats, accuracy: float) -> Floats:
    """Newton's change in each cell. The sum is not fixed, so one more cell, which no edge crosses, goes at the end."""
    used, cells = ranges.first < ranges.stop, np.arange(ranges.cells, dtype=np.uint32)
    first, stop = np.append(ranges.first[used], cells), np.append(ranges.stop[used], cells + np.uint32(1))
    graph = Ranges(first, stop, ranges.weights, ranges.cells + 1, 1.0)
    score = np.append(np.zeros(len(first) - len(cells)), gradient)
    scale = np.append(scale, _FREE * scale.sum() + np.finfo(float).tiny)
    return np.diff(laplacian.solve(graph, np.append(curvature[used], own), score, scale, accuracy))[:-1]
