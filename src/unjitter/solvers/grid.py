"""The NPMLE for a likelihood of any shape: on a grid, which is made finer wherever the gradient peaks.

The gradient at a value is the mean over rows of their likelihood there, over their probability. At the maximum it is
nowhere above 1 (Lindsay, 1983).
"""

import numpy as np

from unjitter.likelihoods.distribution import Npmle
from unjitter.likelihoods.matrix import Matrix, at_points, entries_per_row
from unjitter.likelihoods.mesh import mesh
from unjitter.likelihoods.observations import Observations, bounds_on_steps
from unjitter.likelihoods.terms import Terms
from unjitter.numerics.arrays import Floats, Ints
from unjitter.numerics.errors import InputError
from unjitter.solvers.alternation import Slopes, alternate
from unjitter.solvers.matrix_solver import maximise
from unjitter.solvers.range_solver import REQUIRED_GAP, TARGET_GAP, not_converged

_MOST_CELLS = 1 << 18
# Past so many distinct rows and so many entries, rows are merged: within this share of a cell, or more if need be.
_MOST_ROWS, _MOST_ENTRIES, _MERGED_WITHIN = 8192, 2e6, 32
_MOST_CORNERS = 4_000_000  # entries of the matrix; more corners are left to the refinement to find
# The stretch on each side of a peak is cut into so many parts, down to this share of a cell.
_PARTS, _SHORTEST, _MOST_ROUNDS = 4, 2.0**-16, 40
_FIRST_GAP = 1e-3  # a coarse grid is not worth solving exactly
_UNSEEN = 1e-8  # a fit under which a row had less chance than this of being seen is running off to a supremum


def maximum_on_grid(rows: Observations) -> Npmle:
    terms = rows.terms.distinct()
    bounds = bounds_on_steps(rows.bounds, rows.step)
    knots, finest = mesh(terms, bounds, rows.step, _MOST_CELLS)
    if len(terms.windows) > (most := max(_MOST_ROWS, int(_MOST_ENTRIES / entries_per_row(terms, knots)))):
        ends = knots[np.isfinite(knots)]
        terms = terms.merged(_cut(ends[:-1], ends[1:], _MERGED_WITHIN), most)
    both = [terms] if rows.truncation is None else [terms, rows.truncation.distinct()]
    points = _first_points(terms, knots, rows.step)
    matrices, mass = [at_points(each, points) for each in both], np.zeros(len(points))
    enough = _FIRST_GAP
    for _ in range(_MOST_ROUNDS):
        mass, slopes = _solve(matrices, [each.counts / rows.windows.total for each in both], mass, enough)
        if slopes.is_running_off:
            raise InputError(
                "the likelihood has no maximum, as it rises while all the mass moves to delays that few rows had the "
                "time to show: drop the earliest rows, or use the default method"
            )
        added = np.empty(0) if rows.step else _around_peaks(points, slopes.ratio, _SHORTEST * finest)
        if not len(added) and enough == TARGET_GAP:
            break
        enough = max(enough / _PARTS**2, TARGET_GAP) if len(added) else TARGET_GAP
        order = np.argsort(np.append(points, added))
        points, mass = np.append(points, added)[order], np.pad(mass, (0, len(added)))[order]
        matrices = [_joined(matrix, at_points(each, added), order) for matrix, each in zip(matrices, both, strict=True)]
    if not slopes.gap <= REQUIRED_GAP:
        raise not_converged(slopes.gap)
    high, half = points[mass > 0], (rows.step or 0) / 2
    low = np.where(high == np.inf, _last_landmark(terms), high)
    log_likelihood = slopes.log_likelihood * rows.windows.total
    return Npmle(
        low - half, high + half, mass[mass > 0], rows.step, log_likelihood=log_likelihood, gap=max(slopes.gap, 0)
    )


def _first_points(terms: Terms, knots: Floats, step: float | None) -> Floats:
    """Those that some row can have. Infinity stands for all that lies past the last landmark, if a row is open."""
    likelihood, windows = terms
    low, high = likelihood.support(windows.low, windows.high)
    corners = np.unique(likelihood.corners(windows.low, windows.high))
    if (np.searchsorted(corners, high) - np.searchsorted(corners, low)).sum() > _MOST_CORNERS:
        corners = np.empty(0)
    # Every row needs a point, however coarse the mesh is around it.
    centres = likelihood.middles(windows.low, windows.high).clip(windows.low, windows.high)
    lone = np.searchsorted(knots, windows.high) - np.searchsorted(knots, windows.low) < _PARTS
    points = np.unique(np.concatenate((knots, corners, centres[lone])))
    if step is not None:
        points = np.unique(np.concatenate((np.floor(points / step), np.ceil(points / step)))) * step
    last = max(high[high < np.inf].max(initial=-np.inf), np.nextafter(_last_landmark(terms), -np.inf))
    points = points[(points >= low.min()) & (points <= min(last, high.max()))]
    return np.append(points, np.inf) if high.max() == np.inf else points


def _last_landmark(terms: Terms) -> float:
    return float(max(line[np.isfinite(line)].max(initial=-np.inf) for line in terms.landmarks))


def _solve(matrices: list[Matrix], shares: list[Floats], start: Floats, enough: float) -> tuple[Floats, Slopes]:
    """The second of each, if there is one, is for the chance of being seen."""

    def slopes_at(mass: Floats) -> Slopes:
        chances = [matrix @ mass for matrix in matrices]
        logs = [float((share * np.log(chance)).sum()) for share, chance in zip(shares, chances, strict=True)]
        sums = [(share / chance) @ matrix for share, chance, matrix in zip(shares, chances, matrices, strict=True)]
        if len(matrices) == 1:
            return Slopes(logs[0], sums[0], np.ones(len(mass)))
        return Slopes(logs[0] - logs[1], sums[0], np.where(sums[1] > 0, sums[1], 1), chances[1].min() < _UNSEEN)

    def solve(cost: Floats, mass: Floats, enough: float) -> Floats:
        found = maximise(matrices[0].multiply(1 / cost).tocsr(), shares[0], mass * cost, enough) / cost
        return found / found.sum()  # type: ignore[no-any-return]

    if len(matrices) == 1:
        mass = maximise(matrices[0], shares[0], start, enough)
        return mass, slopes_at(mass)
    return alternate(solve, slopes_at, start if start.any() else maximise(matrices[0], shares[0], start, 1.0), enough)


def _around_peaks(points: Floats, ratio: Floats, shortest: float) -> Floats:
    """More points beside each peak that might rise above 1 between the present ones, judging by its sides."""
    points, ratio = points[points < np.inf], ratio[points < np.inf]
    before, after = np.append(ratio[:1], ratio[:-1]), np.append(ratio[1:], ratio[-1:])
    peak = (ratio >= np.maximum(before, after)) & (2 * ratio - np.minimum(before, after) > 1 + REQUIRED_GAP)
    beside = (peak[:-1] | peak[1:]) & (np.diff(points) > shortest)
    return np.setdiff1d(_cut(points[:-1][beside], points[1:][beside], _PARTS), points)


def _cut(low: Floats, high: Floats, parts: int) -> Floats:
    return np.linspace(low, high, parts, endpoint=False).T.ravel()


def _joined(matrix: Matrix, added: Matrix, order: Ints) -> Matrix:
    from scipy.sparse import hstack

    return hstack([matrix.tocsc(), added.tocsc()], format="csc")[:, order].tocsr()
