"""The maximum of a truncated likelihood, through untruncated ones (Efron and Petrosian, 1999).

Each row's chance of being seen enters through its logarithm. With that replaced by its tangent, each unit of mass has
a cost, and the problem is concave. Solving it and drawing the tangents again never lowers the likelihood.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from unjitter.numerics.arrays import Floats
from unjitter.solvers.range_solver import TARGET_GAP

_MOST_ROUNDS = 1000  # a few dozen usually suffice
_REMEMBERED = 8  # rounds, for the acceleration of Anderson (1965)
_INNER_SHARE, _LEAST_INNER = 1e-3, TARGET_GAP / 10  # of the gap so far: how well each round is solved
_ROUNDING = 1e-13  # a smaller fall in the mean log-likelihood is no fall
_LONGEST_LEAP = 5  # in the logarithm of a cost


class Slopes(NamedTuple):
    """The mean log-likelihood, and its slope in each mass: what the rows `gain`, less the `cost` of their limits.

    With `is_running_off`, next to no mass is left within some rows' limits, and it is no use going on.
    """

    log_likelihood: float
    gain: Floats
    cost: Floats
    is_running_off: bool = False

    @property
    def ratio(self) -> Floats:
        return self.gain / self.cost

    @property
    def gap(self) -> float:
        return float(self.ratio.max() - 1)


def alternate(
    solve: Callable[[Floats, Floats, float], Floats],
    slopes_at: Callable[[Floats], Slopes],
    mass: Floats,
    enough: float = TARGET_GAP,
) -> tuple[Floats, Slopes]:
    """`solve` takes the costs, masses to start from, and the gap to reach."""
    slopes = slopes_at(mass)
    tried = np.log(slopes.cost)
    results: list[Floats] = []
    residuals: list[Floats] = []
    for _ in range(_MOST_ROUNDS):
        if not (gap := slopes.gap) > enough or slopes.is_running_off:
            break
        trial = solve(np.exp(tried), mass, max(_INNER_SHARE * min(gap, 1), _LEAST_INNER))
        found = slopes_at(trial)
        if len(results) > 1 and not found.log_likelihood > slopes.log_likelihood - _ROUNDING:
            tried, results, residuals = results[-1], [], []
            continue
        mass, slopes = trial, found
        if not (slopes.cost.min() > 0 and slopes.cost.max() < np.inf):
            break
        results = [*results[-_REMEMBERED:], np.log(slopes.cost)]
        residual = results[-1] - tried
        residuals = [*residuals[-_REMEMBERED:], residual - residual.mean()]  # a common factor changes nothing
        tried = results[-1] - _correction(results, residuals).clip(-_LONGEST_LEAP, _LONGEST_LEAP)
    return mass, slopes


def _correction(results: list[Floats], residuals: list[Floats]) -> Floats:
    """Of the changes in past results, the blend whose changes in residual best cancel the last."""
    if len(results) < 2:
        return np.zeros(1)
    changes = np.diff(residuals, axis=0)
    # Unlike BLAS, einsum adds in one order however many threads there are.
    products, aim = np.einsum("ik,jk->ij", changes, changes), np.einsum("ik,k->i", changes, residuals[-1])
    sizes = np.sqrt(products.diagonal()) + np.finfo(float).tiny ** 0.5
    blend = np.linalg.lstsq(products / np.outer(sizes, sizes), aim / sizes)[0] / sizes
    return np.einsum("i,ik->k", blend, np.diff(results, axis=0))  # type: ignore[no-any-return]
