"""The tilted likelihood on a small support, by Mehrotra's interior-point method with a banded Hessian.

With `L` the likelihoods, the optimum has `L' dual + slack = 1`, `dual * p = weights` and `mass * slack = 0`,
where `p = L mass` is each row's probability.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from unjitter.numerics.arrays import Floats, Ints
from unjitter.numerics.jit import kernel

# Mehrotra's steps can cycle. After so many, plain short ones take over, and after the most, the next pass does.
_BOLD_STEPS, _MOST_STEPS = 20, 100
# The textbook values: how far towards the nearest zero each kind of step goes, and the plain ones' centring.
_BOLD_REACH, _PLAIN_REACH, _PLAIN_CENTRING = 0.995, 0.8, 0.3
_LEAST_SCALE = 1e-3  # of the weight of a point's rows: a mass that starts far below that takes many steps to grow
_LEAST_INSIDE = 1e-6  # a start nearer than this to the boundary jams against it
# The error to leave, as a share of the gap so far; and its limits, of which the lower is rounding error.
_GOAL, _GOAL_LIMITS = 1e-3, (1e-13, 1e-5)
_RIDGE = 1e-14  # keeps the Hessian positive definite in spite of rounding
_LEAST_LOG = -300  # the square of a smaller likelihood would underflow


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


def solve_on_support(log_q: Floats, first: Ints, stop: Ints, weights: Floats, mass: Floats, gap: float) -> Floats:
    """Better masses than `mass`, whose gap is `gap`, with exact zeros."""
    likelihood = _likelihoods(log_q, first, stop)
    transposed = likelihood.T
    hessian = np.empty((len(mass), (stop - first).max()))
    # The scale of each point's mass: what it gets from a start that is even, but not much less than its rows' weight.
    typical = transposed @ (weights / likelihood.sum(axis=1))
    typical = np.maximum(typical, _LEAST_SCALE * (transposed @ weights) / transposed.sum(axis=1) / hessian.shape[1])
    inside = min(max(gap, _LEAST_INSIDE), 1.0)
    mass = mass + inside**0.5 * typical
    dual = weights / (likelihood @ mass)
    point = _Point(mass, np.maximum(1 - transposed @ dual, 0) + inside * typical / mass, dual, likelihood @ mass)
    goal = np.clip(_GOAL * gap, *_GOAL_LIMITS)
    for steps in range(_MOST_STEPS + 1):
        _fill_hessian(likelihood.data, likelihood.indptr, first, stop, point.dual / point.p, hessian)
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


def _newton(point: _Point, likelihood: Any, transposed: Any, hessian: Floats) -> Newton:
    """The direction towards given values of `mass * slack` and `dual * p`. This overwrites the Hessian."""
    from scipy.linalg import cho_solve_banded, cholesky_banded

    mass, slack, dual, p = point
    hessian[:, 0] = hessian[:, 0] * (1 + _RIDGE) + slack / mass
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


def _likelihoods(log_q: Floats, first: Ints, stop: Ints) -> Any:
    """The sparse matrix of each row's likelihood at each point, as a share of the row's largest."""
    from scipy.sparse import csr_array

    lengths = stop - first
    offsets = np.concatenate(([0], np.cumsum(lengths)))
    points = np.arange(offsets[-1]) + np.repeat(first - offsets[:-1], lengths)
    logs = log_q[points]
    logs -= np.repeat(np.maximum.reduceat(logs, offsets[:-1]), lengths)
    return csr_array((np.exp(logs.clip(_LEAST_LOG)), points, offsets), shape=(len(first), len(log_q)))


@kernel
def _fill_hessian(values: Floats, offsets: Ints, first: Ints, stop: Ints, curvature: Floats, band: Floats) -> None:
    """`band[j, d]` is the entry for the points `j` and `j + d`. The rows that hold both are the last that hold `j`."""
    last = 0
    for j in range(len(band)):
        while last + 1 < len(first) and first[last + 1] <= j:
            last += 1
        at = offsets[last] + j - first[last]
        row = last
        total = 0.0
        for d in range(band.shape[1] - 1, -1, -1):
            while row >= 0 and stop[row] > j + d:
                total += curvature[row] * values[offsets[row] + j - first[row]] ** 2
                row -= 1
            band[j, d] = total * (values[at + d] / values[at]) if row < last else 0.0
