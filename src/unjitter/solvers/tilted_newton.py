"""The tilted likelihood on a small support, by Mehrotra's interior-point method with a banded Hessian.

With `L` the likelihoods, the optimum has `L' dual + slack = 1`, `dual * p = weights` and `mass * slack = 0`,
where `p = L mass`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from unjitter.numerics.arrays import Floats, Ints
from unjitter.numerics.jit import kernel

_MOST_STEPS = 100
# Mehrotra's steps can cycle. After this many, plain short ones take over.
_BOLD_STEPS = 20


class _Point(NamedTuple):
    mass: Floats
    slack: Floats
    dual: Floats
    p: Floats

    def room(self, direction: "_Point", caution: float) -> float:
        """The length of a step that goes at most the share `caution` of the way to any zero."""
        return 1 / max(
            1.0, *(float((-change / now).max()) / caution for now, change in zip(self, direction, strict=True))
        )

    def moved(self, direction: "_Point", length: float) -> "_Point":
        return _Point(*(now + length * change for now, change in zip(self, direction, strict=True)))


def solve_on_support(log_q: Floats, first: Ints, stop: Ints, weights: Floats, mass: Floats, gap: float) -> Floats:
    """Better masses than `mass`, whose gap is `gap`, with exact zeros."""
    likelihood = _likelihoods(log_q, first, stop)
    transposed, hessian = likelihood.T, np.empty((len(mass), (stop - first).max()))
    # The scale of each point's mass: what it gets from a start that is even, but not much less than its rows' weight.
    typical = transposed @ (weights / likelihood.sum(axis=1))
    typical = np.maximum(typical, 1e-3 * (transposed @ weights) / transposed.sum(axis=1) / hessian.shape[1])
    inside = min(max(gap, 1e-6), 1.0)
    mass = mass + inside**0.5 * typical
    dual = weights / (likelihood @ mass)
    point = _Point(mass, np.maximum(1 - transposed @ dual, 0) + inside * typical / mass, dual, likelihood @ mass)
    for steps in range(_MOST_STEPS + 1):
        _fill_hessian(likelihood.data, likelihood.indptr, first, stop, point.dual / point.p, hessian)
        # A Newton step on one mass alone takes it to zero where this is below its slack.
        worth = point.mass * hessian[:, 0]
        error = max(
            np.abs(transposed @ (weights / point.p) + point.slack - 1).max(), np.minimum(worth, point.slack).max()
        )
        if error <= max(1e-3 * min(gap, 1e-2), 1e-13) or steps == _MOST_STEPS:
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
    hessian[:, 0] = hessian[:, 0] * (1 + 1e-14) + slack / mass
    factor = cholesky_banded(hessian.T, lower=True, overwrite_ab=True, check_finite=False), True

    def towards(aim: Floats, row_aim: Floats) -> _Point:
        change = cho_solve_banded(factor, transposed @ (row_aim / p) - 1 + aim / mass, check_finite=False)
        p_change = likelihood @ change
        return _Point(change, (aim - slack * change) / mass - slack, (row_aim - dual * p_change) / p - dual, p_change)

    return towards


def _step(point: _Point, towards: Newton, weights: Floats, typical: Floats, bold: bool) -> _Point:
    now = np.mean(point.mass * point.slack / typical)
    if not bold:
        direction = towards(0.3 * now * typical, weights)
        return point.moved(direction, point.room(direction, 0.8))
    guess = towards(np.zeros(len(typical)), weights)
    length = point.room(guess, 0.995)
    reached = point.moved(guess, length)
    aim = (np.mean(reached.mass * reached.slack / typical) / now) ** 3 * now * typical
    direction = towards(aim - length * guess.mass * guess.slack, weights - length * guess.dual * guess.p)
    return point.moved(direction, point.room(direction, 0.995))


def _likelihoods(log_q: Floats, first: Ints, stop: Ints) -> Any:
    """The sparse matrix of each row's likelihood at each point, as a share of the row's largest."""
    from scipy.sparse import csr_array

    lengths = stop - first
    offsets = np.concatenate(([0], np.cumsum(lengths)))
    points = np.arange(offsets[-1]) + np.repeat(first - offsets[:-1], lengths)
    logs = log_q[points]
    logs -= np.repeat(np.maximum.reduceat(logs, offsets[:-1]), lengths)
    return csr_array((np.exp(logs.clip(-300)), points, offsets), shape=(len(first), len(log_q)))


@kernel
def _fill_hessian(values: Floats, offsets: Ints, first: Ints, stop: Ints, curvature: Floats, band: Floats) -> None:
    """`band[j, d]` is the entry for the points `j` and `j + d`. The rows that hold both are the last that hold `j`."""
    last = 0
    for j in range(len(band)):
        while last + 1 < len(first) and first[last + 1] <= j:
            last += 1
        at, row, total = offsets[last] + j - first[last], last, 0.0
        for d in range(band.shape[1] - 1, -1, -1):
            while row >= 0 and stop[row] > j + d:
                total += curvature[row] * values[offsets[row] + j - first[row]] ** 2
                row -= 1
            band[j, d] = total * (values[at + d] / values[at]) if row < last else 0.0
