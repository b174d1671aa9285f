"""A likelihood on a small support, by Mehrotra's interior-point method with a banded Hessian.

With `L` the likelihoods, the optimum has `L' dual + slack = 1`, `dual * p = weights` and `mass * slack = 0`,
where `p = L mass` is each row's probability.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from unjitter.likelihoods.matrix import Matrix
from unjitter.numerics.arrays import Floats

# Mehrotra's steps can cycle. After so many, plain short ones take over, and after the most, the next pass does.
_BOLD_STEPS, _MOST_STEPS = 20, 100
# The textbook values: how far towards the nearest zero each kind of step goes, and the plain ones' centring.
_BOLD_REACH, _PLAIN_REACH, _PLAIN_CENTRING = 0.995, 0.8, 0.3
_LEAST_SCALE = 1e-3  # of the weight of a point's rows: a mass that starts far below that takes many steps to grow
_LEAST_INSIDE = 1e-6  # a start nearer than this to the boundary jams against it
# The error to leave, as a share of the gap so far; and its limits, of which the lower is rounding error.
_GOAL, _GOAL_LIMITS = 1e-3, (1e-13, 1e-5)
_RIDGE = 1e-14  # times the root of the rows, this keeps the Hessian positive definite in spite of rounding


class _Point(NamedTuple):
    mass: Floats
    slack: Floats
    dual: Floats
    p: Floats

    def room(self, direction: "_Point", reach: float) -> float:
        """The length of a step that goes at most the share `reach` of the way to any zero."""
        steepest = max(float((-change / now).max()) for now, change in zip(self, direction, strict=True))
        return 1 / max(1.0, steepest / reach)

    def moved(self, direction: "_Point", length: float) -> "_Point":
        return _Point(*(now + length * change for now, change in zip(self, direction, strict=True)))


def solve_on_support(
    likelihood: Matrix, fill_hessian: Callable[[Floats, Floats], None], weights: Floats, mass: Floats, gap: float
) -> Floats:
    """Better masses than `mass`, whose gap is `gap`, with exact zeros.

    `fill_hessian` takes each row's curvature, and a band whose entry `[j, d]` is for the points `j` and `j + d`.
    """
    transposed = likelihood.T
    first, last = likelihood.indices[likelihood.indptr[:-1]], likelihood.indices[likelihood.indptr[1:] - 1]
    hessian = np.empty((len(mass), (last - first).max() + 1))
    # The scale of each point's mass: what it gets from a start that is even, but not much less than its rows' weight.
    typical = transposed @ (weights / likelihood.sum(axis=1))
    typical = np.maximum(typical, _LEAST_SCALE * (transposed @ weights) / transposed.sum(axis=1) / hessian.shape[1])
    inside = min(max(gap, _LEAST_INSIDE), 1.0)
    mass = mass + inside**0.5 * typical
    dual = weights / (likelihood @ mass)
    point = _Point(mass, np.maximum(1 - transposed @ dual, 0) + inside * typical / mass, dual, likelihood @ mass)
    goal = np.clip(_GOAL * gap, *_GOAL_LIMITS)
    for steps in range(_MOST_STEPS + 1):
        fill_hessian(point.dual / point.p, hessian)
        # A Newton step on one mass alone takes it to zero where this is below its slack.
        worth = point.mass * hessian[:, 0]
        residual = np.abs(transposed @ (weights / point.p) + point.slack - 1).max()
        if max(residual, np.minimum(worth, point.slack).max()) <= goal or steps == _MOST_STEPS:
            break
        point = _step(point, _newton(point, likelihood, transposed, hessian), weights, typical, steps < _BOLD_STEPS)
    kept = worth > point.slack
    kept[first[likelihood @ kept == 0]] = True
    return np.where(kept, point.mass, 0.0)


Newton = Callable[[Floats, Floats], _Point]


def _newton(point: _Point, likelihood: Matrix, transposed: Matrix, hessian: Floats) -> Newton:
    """The direction towards given values of `mass * slack` and `dual * p`. This overwrites the Hessian."""
    from scipy.linalg import cho_solve_banded, cholesky_banded

    mass, slack, dual, p = point
    hessian[:, 0] = hessian[:, 0] * (1 + _RIDGE * np.sqrt(len(p))) + slack / mass
    factor = cholesky_banded(hessian.T, lower=True, overwrite_ab=True, check_finite=False), True

    def towards(aim: Floats, row_aim: Floats) -> _Point:
        change = cho_solve_banded(factor, transposed @ (row_aim / p) - 1 + aim / mass, check_finite=False)
        p_change = likelihood @ change
        return _Point(change, (aim - slack * change) / mass - slack, (row_aim - dual * p_change) / p - dual, p_change)

    return towards


def _step(point: _Point, towards: Newton, weights: Floats, typical: Floats, bold: bool) -> _Point:
    now = np.mean(point.mass * point.slack / typical)
    if not bold:
        direction = towards(_PLAIN_CENTRING * now * typical, weights)
        return point.moved(direction, point.room(direction, _PLAIN_REACH))
    guess = towards(np.zeros(len(typical)), weights)
    length = point.room(guess, _BOLD_REACH)
    reached = point.moved(guess, length)
    aim = (np.mean(reached.mass * reached.slack / typical) / now) ** 3 * now * typical
    direction = towards(aim - length * guess.mass * guess.slack, weights - length * guess.dual * guess.p)
    return point.moved(direction, point.room(direction, _BOLD_REACH))
