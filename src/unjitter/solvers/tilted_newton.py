"""The tilted likelihood on a small support. Its rows are multiples of each other, which makes the Hessian cheap."""

import numpy as np

from unjitter.likelihoods.matrix import Matrix
from unjitter.numerics.arrays import Floats, Ints
from unjitter.numerics.jit import kernel
from unjitter.solvers.interior_point import solve_on_support

_LEAST_LOG = -300  # the square of a smaller likelihood would underflow


def solve_tilted(log_q: Floats, first: Ints, stop: Ints, weights: Floats, mass: Floats, gap: float) -> Floats:
    likelihood = _likelihoods(log_q, first, stop)

    def fill_hessian(curvature: Floats, band: Floats) -> None:
        _fill_hessian(likelihood.data, likelihood.indptr, first, stop, curvature, band)

    return solve_on_support(likelihood, fill_hessian, weights, mass, gap)


def _likelihoods(log_q: Floats, first: Ints, stop: Ints) -> Matrix:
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
    """The rows that hold both `j` and `j + d` are the last that hold `j`."""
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
