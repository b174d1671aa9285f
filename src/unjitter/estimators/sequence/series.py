"""Rows as a series in time, on a grid of cells."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from unjitter.estimators.sequence import kernels, shapes
from unjitter.estimators.sequence.kernels import BAND, Singles
from unjitter.likelihoods.likelihood import Likelihood
from unjitter.likelihoods.observations import Observations
from unjitter.numerics.arrays import Bools, Floats, Ints
from unjitter.numerics.threads import in_threads
from unjitter.numerics.ties import dodged

# The usual window takes half a band, and leaves the rest to wider ones.
CELLS_PER_WINDOW = 32
# The cell grows until this share of the windows take at most this many cells, passing over freakishly wide ones.
_SHARE_TO_FIT, _CELLS_TO_FIT, _FREAKISH_RATIO = 0.99, 48, dodged(16)
# A band spares a cell at each end, and is centred to the nearest cell. Both numbers are a little off, so that round
# readings avoid the points where rounding error would decide. Saved fits depend on them exactly.
_SPARE_CELLS, _NEARLY_HALF = 2.1, 0.4813
# Past this many cells from the origin, doubles cannot tell neighbouring cells apart.
FARTHEST_CELL = 1e15
# Smaller weights within a window would vanish from products of singles.
_LEAST_LOG_WEIGHT = -25
# Gaps are rounded to this many binary digits, by at most an eighth, since each length needs a table of its own.
_GAP_DIGITS = 3
# The span leaves out this share at each end, so that one wild row does not make every jump unlikely.
_WILD_SHARE = 0.002
# Long series are answered in blocks, which bounds the memory and shares the work between threads.
_BLOCK = 8192
# Rows on either side of a block that are read but not answered: more than the two filters reach together.
_MARGIN = 320


def choose_cell(rows: Observations) -> float:
    """A cell that resolves the usual window, yet lets a band hold all but the very widest. 0 if all rows are exact."""
    widths = rows.windows.high - rows.windows.low
    widths = widths[widths > 0]
    if not len(widths):
        return 0.0
    usual = np.median(widths)
    wide = np.quantile(widths[widths < _FREAKISH_RATIO * usual], _SHARE_TO_FIT)
    cell = max(usual / CELLS_PER_WINDOW, wide / _CELLS_TO_FIT)
    return float(cell if rows.step is None else rows.step * np.ceil(cell / dodged(rows.step)))


def fits_band(rows: Observations, cell: float) -> Bools:
    return rows.windows.high - rows.windows.low < (BAND - _SPARE_CELLS) * cell


def band_start(centre: Floats) -> Floats:
    return np.floor(centre + _NEARLY_HALF) - BAND // 2


def kinds_of_gap(gaps: Ints) -> tuple[Ints, Ints]:
    """A few lengths of gap, and which stands for each gap."""
    grain = 2.0 ** np.maximum(np.frexp(gaps)[1] - _GAP_DIGITS, 0)
    return np.unique((np.rint(gaps / grain) * grain).astype(np.int64), return_inverse=True)


def new_bands(rows: int) -> Singles:
    return np.empty((rows, BAND), np.float32)


def dot(one: Singles, other: Singles) -> Singles:
    return np.einsum("ij,ij->i", one, other)  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False)
class Series:
    """Windows by their `middle` and `width`, in cells from `origin`, at ascending whole `times`."""

    middle: Floats
    width: Floats
    times: Ints
    origin: float
    cell: float
    row_likelihood: Likelihood

    @classmethod
    def of(cls, rows: Observations, cell: float) -> Self:
        """The rows that fit a band. Others, like missing rows, leave gaps in time."""
        kept = fits_band(rows, cell)
        times = np.flatnonzero(kept) if rows.present is None else np.flatnonzero(rows.present)[kept]
        low, high = rows.windows.low[kept], rows.windows.high[kept]
        origin = float(np.quantile(low, 0.5, method="lower"))
        width = (high - low) / cell
        middle = np.clip((low - origin) / cell + width / 2, -FARTHEST_CELL, FARTHEST_CELL)
        return cls(middle, width, times, origin, cell, rows.likelihood.take(kept))

    def __len__(self) -> int:
        return len(self.times)

    def take(self, index: Ints | Bools | slice) -> Self:
        return replace(
            self,
            middle=self.middle[index],
            width=self.width[index],
            times=self.times[index],
            row_likelihood=self.row_likelihood.take(index),
        )

    @property
    def span(self) -> float:
        """How far a jump can go. Too short a span would credit jumps with more than all of the probability."""
        extremes = np.quantile(self.middle, [_WILD_SHARE, 1 - _WILD_SHARE], method="nearest")
        return 2 * float(np.ptp(extremes) + shapes.REACH)

    @cached_property
    def gaps(self) -> tuple[Ints, Ints]:
        return kinds_of_gap(np.diff(self.times))

    @cached_property
    def start(self) -> Floats:
        """The first cell of the band around each window."""
        return band_start(self.middle)

    @cached_property
    def ends(self) -> tuple[Floats, Floats]:
        """Each window within its band, widened to at least a cell so that exact values have a likelihood."""
        middle, half = self.middle - self.start, np.maximum(self.width, 1) / 2
        return middle - half, middle + half

    @cached_property
    def exact_ends(self) -> tuple[Floats, Floats]:
        middle = self.middle - self.start
        return middle - self.width / 2, middle + self.width / 2

    @cached_property
    def cell_weights(self) -> Singles:
        """The likelihood's weight at each cell of each band."""
        if self.row_likelihood.is_flat:
            return np.ones((1, 1), np.float32)
        return self.weights_at(self.start[:, None] + np.arange(0.5, BAND))

    def weights_at(self, places: Floats) -> Singles:
        """The likelihood's weight at places moved into each row's window, over its greatest there."""
        middle, half = self.middle[:, None], self.width[:, None] / 2
        values = self.origin + self.cell * np.clip(places, middle - half, middle + half)
        low, high = (self.origin + self.cell * end for end in (middle - half, middle + half))
        log_q = self.row_likelihood.log_weights(low.T, high.T, values.T).T
        return np.asarray(
            np.exp(np.maximum(log_q - log_q.max(axis=1, keepdims=True), _LEAST_LOG_WEIGHT)), np.float32, order="C"
        )

    @cached_property
    def likelihood(self) -> Singles:
        """How well each cell of each band explains the row's reading."""
        overlaps = new_bands(len(self))
        kernels.overlaps(*self.ends, overlaps)
        return overlaps if self.row_likelihood.is_flat else overlaps * self.cell_weights

    @cached_property
    def centre(self) -> Floats:
        """What each row says of its value, alone."""
        if self.row_likelihood.is_flat:
            return self.middle
        within: Floats = np.einsum("ij,j->i", self.likelihood, np.arange(0.5, BAND)) / self.likelihood.sum(axis=1)
        return self.start + within

    def in_blocks(self, answer: Callable[[Self, slice], Floats], length: int = _BLOCK, margin: int = _MARGIN) -> Floats:
        """Join, along the last axis, the answers for overlapping blocks, each given with its place in the series."""

        def inner(first: int) -> Floats:
            block = slice(max(first - margin, 0), first + length + margin)
            return answer(self.take(block), block)[..., first - block.start :][..., :length]

        return np.concatenate(in_threads(inner, range(0, len(self), length)), axis=-1)
