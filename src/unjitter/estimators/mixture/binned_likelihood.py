"""Windows in the form that the chain reads."""

import numpy as np

from unjitter.estimators.mixture.bins import Bins
from unjitter.estimators.mixture.chain import LANES, BinnedLikelihood
from unjitter.estimators.mixture.lattice import Lattice
from unjitter.estimators.mixture.shapes import SHAPES
from unjitter.estimators.mixture.standardized import StandardizedWindows
from unjitter.likelihoods.likelihood import FLAT, Likelihood, Pieces
from unjitter.likelihoods.matrix import Matrix
from unjitter.numerics.arrays import HUGE, Floats

# A likelihood is taken as constant on so many pieces for each unit of a window. Each costs as much as a flat window.
_PIECES, _MOST_PIECES = 8, 64
# A spike follows the logarithm's change across a piece by a series, which holds up to this change.
_STEEPEST = 2


def weighted_pieces(bins: Bins, likelihood: Likelihood) -> Pieces:
    if likelihood.is_flat:  # its windows may be open
        return likelihood.on_grid(bins.low, bins.high, 1)
    pieces = min(_PIECES * int((bins.high - bins.low).max() + 0.5), _MOST_PIECES) or _PIECES
    return likelihood.on_grid(bins.low, bins.high, pieces)


def binned_likelihood(
    bins: Bins, pieces: Pieces, windows: StandardizedWindows, lattice: Lattice | None
) -> BinnedLikelihood:
    size = len(bins.counts)
    counts = np.zeros(size + -size % LANES)
    counts[:size] = bins.counts
    padded = np.zeros((3, len(pieces.low), len(counts) + 1))
    padded[:, :, :size] = pieces
    low, high, factor = padded
    low[:, -1], high[:, -1], factor[:, -1] = windows.lowest, windows.highest, 1.0
    rise = np.zeros_like(factor)
    if len(factor) > 1:
        rise[:, :size] = np.gradient(np.log(np.maximum(pieces.weight, 1 / HUGE)), axis=0).clip(-_STEEPEST, _STEEPEST)
    if lattice is not None:
        low, high = np.vstack((low, lattice.unround(low))), np.vstack((high, lattice.unround(high)))
        factor = np.vstack((factor, factor))
    return BinnedLikelihood(
        low=low,
        high=high,
        factor=factor,
        rise=rise,
        counts=counts,
        starts=bins.low,
        reach=np.maximum.accumulate(bins.high),
        knots=bins.knots,
        shapes=SHAPES,
        pieces=len(pieces.low),
        rounding=0.0 if lattice is None else lattice.spacing / 2,
        lowest=float(windows.lowest),
        highest=float(windows.highest),
        pins=windows.pins,
        blur=windows.blur,
        matrix=np.empty(0),
        columns=np.empty((0, 3), np.int64),
    )


def of_cells(knots: Floats, windows: StandardizedWindows, lattice: Lattice | None = None) -> BinnedLikelihood:
    """With a flat window between each two knots."""
    counts = np.ones(len(knots) - 1)
    cells = Bins(knots[:-1], knots[1:], counts, counts)
    return binned_likelihood(cells, weighted_pieces(cells, FLAT), windows, lattice)


def of_matrix(matrix: Matrix, counts: Floats, knots: Floats, windows: StandardizedWindows) -> BinnedLikelihood:
    """The matrix has a line for each count, and a column between each two knots."""
    cells, lengths = of_cells(knots, windows), np.diff(matrix.indptr)
    first = matrix.indices[matrix.indptr[:-1]]
    order = np.argsort(first, kind="stable")
    every = np.arange(len(cells.counts))
    top = np.searchsorted(np.maximum.accumulate((first + lengths)[order]), every, "right")
    stop = np.searchsorted(first[order], every, "right")
    offsets = np.append(0, np.cumsum(stop - top))
    values = np.zeros(offsets[-1])
    values[(offsets[:-1] - top)[matrix.indices] + np.repeat(np.argsort(order), lengths)] = matrix.data
    return cells._replace(counts=counts[order], matrix=values, columns=np.column_stack((top, stop, offsets[:-1])))
