"""A likelihood as a sparse matrix: a line for each row, and a column for each cell or point."""

from typing import Any

import numpy as np

from unjitter.likelihoods.terms import Terms
from unjitter.numerics.arrays import HUGE, Floats, Ints
from unjitter.numerics.errors import InputError
from unjitter.numerics.jit import bare_kernel

Matrix = Any  # SciPy's `csr_array`, which is imported only when it is needed
_PIECES = 256  # so that a long cell, or one at a sharp edge, has several
_ROWS_AT_ONCE, _ENTRIES_AT_ONCE = 1024, 1 << 18  # these limit the memory
_MOST_ENTRIES = 60_000_000  # about a gigabyte


def entries_per_row(terms: Terms, knots: Floats) -> float:
    """About how many of the cells a row reaches."""
    likelihood, windows = terms.take(slice(None, None, 1 + len(terms.windows) // _ROWS_AT_ONCE))
    low, high = likelihood.support(windows.low, windows.high)
    return float(np.mean(np.searchsorted(knots, high) - np.searchsorted(knots, low))) + 1


def on_cells(terms: Terms, knots: Floats) -> Matrix:
    """The mean likelihood between each two knots, over the row's greatest. An exact row has 1 in its own cell."""
    low, high = terms.likelihood.support(terms.windows.low, terms.windows.high)
    first = np.searchsorted(knots[1:-1], low, "right")
    stop = np.searchsorted(knots[1:-1], high) + 1
    matrix = _empty(np.minimum(first, stop - 1), stop, len(knots) - 1)
    matrix.data[matrix.indptr[:-1][low == high]] = 1
    ends, greatest = knots.clip(-HUGE, HUGE), np.ones(len(low))
    wide = np.flatnonzero(low < high)
    for start in range(0, len(wide), _ROWS_AT_ONCE):
        rows = wide[start : start + _ROWS_AT_ONCE]
        likelihood, windows = terms.take(rows)
        cuts = likelihood.cuts(windows.low, windows.high, _PIECES).clip(-HUGE, HUGE)
        weight = np.exp(likelihood.log_weights(windows.low, windows.high, (cuts[1:] + cuts[:-1]) / 2))
        greatest[rows] = weight.max(axis=0)
        _average(cuts.T.copy(), weight.T.copy(), ends, rows, matrix.indptr, matrix.indices, matrix.data)
    _evaluate(terms, (ends[1:] + ends[:-1]) / 2, matrix, np.flatnonzero(np.isnan(matrix.data)))
    matrix.data /= np.repeat(greatest, np.diff(matrix.indptr))
    return matrix


def at_points(terms: Terms, points: Floats) -> Matrix:
    """The likelihood at each of some ascending points."""
    low, high = terms.likelihood.support(terms.windows.low, terms.windows.high)
    matrix = _empty(np.searchsorted(points, low), np.searchsorted(points, high, "right"), len(points))
    _evaluate(terms, points, matrix, np.arange(matrix.nnz, dtype=np.int32))
    return matrix


def _evaluate(terms: Terms, points: Floats, matrix: Matrix, entries: Ints) -> None:
    likelihood, windows = terms
    row = np.repeat(np.arange(len(windows), dtype=np.int32), np.diff(matrix.indptr))
    for start in range(0, len(entries), _ENTRIES_AT_ONCE):
        part = entries[start : start + _ENTRIES_AT_ONCE]
        rows, theta = row[part], points[matrix.indices[part]]
        matrix.data[part] = np.exp(likelihood.take(rows).log_weights(windows.low[rows], windows.high[rows], theta))


def _empty(first: Ints, stop: Ints, columns: int) -> Matrix:
    """With room for the columns from `first` to `stop` in each line."""
    from scipy.sparse import csr_array

    offsets = np.append(0, np.cumsum(stop - first))
    if offsets[-1] > _MOST_ENTRIES:
        raise InputError('there are too many rows within reach of each other for method="npmle": use the default')
    indices = np.arange(offsets[-1], dtype=np.int32) + np.repeat((first - offsets[:-1]).astype(np.int32), stop - first)
    return csr_array((np.zeros(offsets[-1]), indices, offsets.astype(np.int32)), shape=(len(first), columns))


@bare_kernel
def _average(cuts: Floats, weight: Floats, knots: Floats, rows: Ints, offsets: Ints, cells: Ints, out: Floats) -> None:
    """Walk along each row's pieces and cells together. A cell too short for pieces to describe is left as NaN."""
    for i in range(len(rows)):
        piece = 0
        for entry in range(offsets[rows[i]], offsets[rows[i] + 1]):
            low, high = knots[cells[entry]], knots[cells[entry] + 1]
            total, first = 0.0, piece
            while piece < weight.shape[1]:
                total += weight[i, piece] * max(min(cuts[i, piece + 1], high) - max(cuts[i, piece], low), 0.0)
                if cuts[i, piece + 1] > high:
                    break
                piece += 1
            is_short = piece - first < 2 and cuts[i, 0] <= low and high <= cuts[i, -1]
            out[entry] = np.nan if is_short else total / (high - low)
