"""The tilted likelihood on a small support, by Mehrotra's interior-point method with a banded Hessian.

With `L` the likelihoods, the optimum has `L' dual + slack = 1`, `dual * (L mass) = weights` and `mass * slack = 0`.
"""

from typing import Any

import numpy as np

from unjitter.core.arrays import Floats, Ints
from unjitter.core.jit import kernel

_MOST_STEPS = 100


def solve_on_support(log_q: Floats, first: Ints, stop: Ints, weights: Floats, mass: Floats, gap: float) -> Floats:
    """Better masses than `mass`, whose gap is `gap`, with exact zeros."""
    from scipy.linalg import cho_solve_banded, cholesky_banded

    likelihood = _likelihoods(log_q, first, stop)
    transposed = likelihood.T
    tolerance = max(1e-3 * min(gap, 1e-2), 1e-13)
    # What an even share of each row's weight would give each point: the scale of its mass.
    typical = transposed @ (weights / (likelihood @ np.ones(len(mass))))
    typical = np.maximum(typical, 1e-3 * (transposed @ weights) / transposed.sum(axis=1) / (stop - first).max())
    start = min(max(gap, 1e-6), 1.0)
    mass = mass + min(start**0.5, 1) * typical
    dual = weights / (likelihood @ mass)
    slack = np.maximum(1 - transposed @ dual, 0) + start * typical / mass
    hessian = np.empty((len(mass), (stop - first).max()))
    for _ in range(_MOST_STEPS):
        p = likelihood @ mass
        excess = transposed @ (weights / p) - 1
        _fill_hessian(likelihood.data, likelihood.indptr, first, stop, dual / p, hessian)
        # A Newton step on one mass alone takes it to zero where this is below its slack.
        worth = mass * hessian[:, 0]
        if max(np.abs(excess + slack).max(), np.minimum(worth, slack).max()) <= tolerance:
            break
        hessian[:, 0] = hessian[:, 0] * (1 + 1e-14) + slack / mass
        factor = cholesky_banded(hessian.T, lower=True, overwrite_ab=True, check_finite=False), True
        aim, row_aim = np.zeros(len(mass)), weights
        for corrected in (False, True):
            right = (transposed @ (row_aim / p) - 1 if corrected else excess) + aim / mass
            d_mass = cho_solve_banded(factor, right, check_finite=False)
            d_p = likelihood @ d_mass
            d_slack, d_dual = (aim - slack * d_mass) / mass - slack, (row_aim - dual * d_p) / p - dual
            step = 1 / max(1, *((-d / x).max() / 0.995 for x, d in ((mass, d_mass), (slack, d_slack), (dual, d_dual))))
            now = np.mean(mass * slack / typical)
            then = np.mean((mass + step * d_mass) * (slack + step * d_slack) / typical)
            aim = (then / now) ** 3 * now * typical - step * d_mass * d_slack
            row_aim = weights - step * d_dual * d_p
        mass, slack, dual = mass + step * d_mass, slack + step * d_slack, dual + step * d_dual
    kept = worth > slack
    kept[first[likelihood @ kept == 0]] = True
    return np.where(kept, mass, 0.0)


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
