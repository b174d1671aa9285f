"""What is learned from a sequence, and how it answers for a series of rows."""

from dataclasses import dataclass

import numpy as np

from unjitter.core.arrays import Bools, Floats
from unjitter.core.rows import Rows
from unjitter.methods.auto import AutoModel
from unjitter.methods.sequence import kernels
from unjitter.methods.sequence.cycle import forecast_cycle
from unjitter.methods.sequence.filters import forecast_filters
from unjitter.methods.sequence.kernels import Singles
from unjitter.methods.sequence.level import Level
from unjitter.methods.sequence.misses import masses_around
from unjitter.methods.sequence.ranks import Curve, Ranks
from unjitter.methods.sequence.series import Series, fits_band

# The forecasters, in the order of their weights.
UNORDERED, LEVEL, RANKS, CYCLE, FILTER = range(5)
# A row keeps its unordered answer if that has under this share of the variance: it has met a spike finer than a cell.
_SHARPER = 0.25


@dataclass(frozen=True, eq=False)
class SequenceModel(AutoModel):
    """A mixture of five forecasts of each row from the others, cut to the row's window.

    Attributes
    ----------
    cell
        The width of a cell, in the units of the values. All other lengths are in cells.
    span
        The length over which a jump to anywhere is spread.
    weights
        The forecasters' weights: a line for rows that the filter cannot forecast, and one for the rest.
    level, cycle
        Shares of the shapes for the steps and the departures of a level: in time, and from one period to the next.
    period
        The cycle's period in rows, or 0.
    transitions
        The chance that each 64th of the prior follows each other.
    filters, sharpening
        The taps and limits of one or two filters, and the scale and slope that make the values which the second reads.
    misses
        Shares of the shapes for how values miss the cycle's forecast, and the filter's.
    """

    cell: float
    span: float
    weights: Floats
    level: Floats
    transitions: Floats
    period: int
    cycle: Floats
    filters: Floats
    sharpening: Floats
    misses: Floats

    def moments(self, rows: Rows) -> tuple[Floats, Floats]:
        mean, variance = super().moments(rows)
        ordered, found = self._describe(rows, variance, np.empty(0))
        mean[ordered], variance[ordered] = found
        return mean, variance

    def quantiles(self, rows: Rows, levels: Floats) -> Floats:
        ordered, found = self._describe(rows, super().moments(rows)[1], levels)
        quantiles = np.empty((len(levels), len(rows)))
        quantiles[:, ordered] = found[2:]
        if not ordered.all():
            quantiles[:, ~ordered] = super().quantiles(rows.take(~ordered), levels)
        return quantiles

    def _describe(self, rows: Rows, unordered_variance: Floats, levels: Floats) -> tuple[Bools, Floats]:
        """Which rows the order helps, and lines of their means, variances and quantiles."""
        ordered = fits_band(rows, self.cell)
        if ordered.sum() < 2:
            return np.zeros(len(rows), bool), np.empty((2 + len(levels), 0))
        found = self._describe_series(Series.of(rows, self.cell), levels)
        low, high = rows.windows.low[ordered], rows.windows.high[ordered]
        variance = np.maximum(found[1] * self.cell**2 - (rows.step or 0) ** 2 / 12, 0)
        found = np.clip(low + found * self.cell, low, high)
        found[1] = variance
        helped = unordered_variance[ordered] > _SHARPER * variance
        ordered[ordered] = helped
        return ordered, found[:, helped]

    def _describe_series(self, series: Series, levels: Floats) -> Floats:
        curve = Curve.of(self, series)
        cycle = forecast_cycle(series, self.span, self.period, self.cycle)

        def describe(block: Series, place: slice) -> Floats:
            found, middle, half = np.empty((2 + len(levels), len(block))), block.middle - block.start, block.width / 2
            kernels.describe(self._masses(block, curve, cycle[place]), middle - half, middle + half, levels, found)
            return found

        return series.in_blocks(describe)

    def _masses(self, series: Series, curve: Curve, cycle: Floats) -> Singles:
        """Each row's posterior on its band, up to a factor."""
        ranks, used = Ranks(series, curve), self.weights.any(axis=0)
        filtered = np.full(len(series), np.nan)
        if used[FILTER]:
            filtered = forecast_filters(series, cycle, self.filters, self.sharpening)
        weights = self.weights.astype(np.float32)[np.isfinite(filtered).astype(int)]
        weights[np.isnan(cycle), CYCLE] = 0
        forecasters = (
            ranks.unordered_masses,
            lambda: Level(series, self.span).masses(self.level),
            lambda: ranks.masses(self.transitions),
            lambda: masses_around(series, cycle, self.span, self.misses[0]),
            lambda: masses_around(series, filtered, self.span, self.misses[1]),
        )
        masses = np.zeros_like(series.likelihood)
        for weight, forecaster in zip(weights.T, forecasters, strict=True):
            if weight.any():
                masses += weight[:, None] * forecaster()
        return masses
