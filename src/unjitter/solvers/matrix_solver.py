"""The masses that maximise the likelihood of rows given as a matrix, trying a few columns at a time."""

import numpy as np

from unjitter.likelihoods.matrix import Matrix
from unjitter.numerics.arrays import Bools, Floats, Ints
from unjitter.numerics.jit import vector_kernel
from unjitter.solvers.interior_point import solve_on_support
from unjitter.solvers.range_solver import choose_cells

_MOST_PASSES = 60  # a dozen or two suffice
# At the start each row has a column with this share of its greatest likelihood, taken at the longest stride that can.
_COVERED, _STRIDES = 0.1, (64, 16, 4, 1)


def maximise(matrix: Matrix, shares: Floats, start: Floats, enough: float, negligible: float = 0.0) -> Floats:
    """Masses whose gap is `enough`, or as near as it gets. `shares` are the rows', and the `start` may be all 0.

    A likelihood below the share `negligible` of its row's greatest is taken as 0.
    """
    matrix = matrix.copy()
    matrix.data /= np.repeat(np.maximum.reduceat(matrix.data, matrix.indptr[:-1]), np.diff(matrix.indptr))
    matrix.data[matrix.data < negligible] = 0
    matrix.eliminate_zeros()
    columns, mass, gap = matrix.tocsc(), start / (start.sum() or 1), 1.0
    chosen = mass > 0 if mass.any() else _covering(matrix)
    for _ in range(_MOST_PASSES):
        if mass.any():
            support = np.flatnonzero(mass)
            gradient = (shares / (matrix @ mass)) @ matrix
            cells, _, highest = choose_cells(gradient, 1.0, len(mass), support, mass[support])
            if (gap := highest - 1) <= enough:
                break
            chosen = np.zeros(len(mass), bool)
            chosen[cells] = True
        mass[chosen] = _solve(columns[:, chosen].tocsr(), shares, mass[chosen], gap)
        mass /= mass.sum()
    return mass


def _solve(matrix: Matrix, shares: Floats, mass: Floats, gap: float) -> Floats:
    def fill_hessian(curvature: Floats, band: Floats) -> None:
        band[:] = 0
        _add_products(matrix.data, matrix.indices, matrix.indptr, curvature, band)

    return solve_on_support(matrix, fill_hessian, shares, mass, gap)


def _covering(matrix: Matrix) -> Bools:
    greatest = np.flatnonzero(matrix.data == 1)
    best = matrix.indices[greatest[np.searchsorted(greatest, matrix.indptr[:-1])]]
    chosen = np.zeros(matrix.shape[1], bool)
    for stride in _STRIDES:
        chosen[np.unique(best[matrix @ chosen < _COVERED])[::stride]] = True
    return chosen


@vector_kernel
def _add_products(values: Floats, columns: Ints, offsets: Ints, curvature: Floats, band: Floats) -> None:
    for row in range(len(curvature)):
        for one in range(offsets[row], offsets[row + 1]):
            factor, j = curvature[row] * values[one], columns[one]
            start, rest = np.uint64(one), np.uint64(offsets[row + 1] - one)
            if columns[offsets[row + 1] - 1] - j + 1 == rest:  # as is usual, and then the loop vectorises
                for d in range(rest):
                    band[j, d] += factor * values[start + d]
            else:
                for d in range(rest):
                    band[j, columns[start + d] - j] += factor * values[start + d]
