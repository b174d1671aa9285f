"""What is learned from a sequence, and how it answers for a series of rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from unjitter.estimators.mixture import MixturePosterior
from unjitter.estimators.sequence import kernels
from unjitter.estimators.sequence.cycle import forecast_cycle
from unjitter.estimators.sequence.filters import forecast_filters
from unjitter.estimators.sequence.forecast_errors import masses_around
from unjitter.estimators.sequence.kernels import Singles
from unjitter.estimators.sequence.level import LevelChain
from unjitter.estimators.sequence.ranks import GridCdf, RankChain
from unjitter.estimators.sequence.series import Series, fits_band
from unjitter.likelihoods.observations import Observations
from unjitter.numerics.arrays import Bools, Floats

# The forecasters, in the order of their weights.
UNORDERED, LEVEL, RANKS, CYCLE, FILTER = range(5)


@dataclass(frozen=True, eq=False, kw_only=True)
class SequencePosterior(MixturePosterior):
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
        Mixture weights of the shapes for the steps and departures of a level: in time, and from period to period.
    period
        The cycle's period in rows, or 0.
    transitions
        The chance that each 64th of the prior follows each other.
    filters, sharpening
        The taps and limits of one or two filters, and the scale and curvature that sharpen values for the second.
    forecast_errors
        Mixture weights of the shapes for the errors of the cycle's forecast, and of the filter's.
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
    forecast_errors: Floats

    def moments(self, rows: Observations) -> tuple[Floats, Floats]:
        mean, variance = super().moments(rows)
        ordered = self._ordered(rows, variance)
        if ordered.any():
            offset, spread = self._describe(rows, ordered, _moments)
            low, high = rows.windows.low[ordered], rows.windows.high[ordered]
            mean[ordered] = np.clip(low + offset * self.cell, low, high)
            variance[ordered] = np.maximum(spread * self.cell**2 - (rows.step or 0) ** 2 / 12, 0)
        return mean, variance

    def quantiles(self, rows: Observations, levels: Floats) -> Floats:
        ordered = self._ordered(rows, super().moments(rows)[1])
        found = np.empty((len(levels), len(rows)))
        if not ordered.all():
            found[:, ~ordered] = super().quantiles(rows.take(~ordered), levels)
        if ordered.any():
            offsets = self._describe(rows, ordered, partial(_quantiles, levels=levels))
            low, high = rows.windows.low[ordered], rows.windows.high[ordered]
            # What was learned is itself uncertain, so intervals reach a little further.
            further = np.outer(self.spike_uncertainty * np.sign(levels - 0.5), high - low)
            found[:, ordered] = np.clip(low + offsets * self.cell + further, low, high)
        return found

    def _ordered(self, rows: Observations, unordered_variance: Floats) -> Bools:
        """The rows to answer from the order: not those too wide for a band, or already known to within half a cell."""
        return fits_band(rows, self.cell) & (unordered_variance > (self.cell**2 - (rows.step or 0) ** 2) / 4)

    def _describe(
        self, rows: Observations, wanted: Bools, describe: Callable[[Series, Iterator[Singles]], Floats]
    ) -> Floats:
        series = Series.of(rows, self.cell)
        cdf = GridCdf.of(self, series)
        cycle = forecast_cycle(series, self.span, self.period, self.cycle)
        found = series.in_blocks(lambda block, place: describe(block, self._parts(block, cdf, cycle[place])))
        return found if wanted.all() else found[:, wanted[fits_band(rows, self.cell)]]

    def _parts(self, series: Series, cdf: GridCdf, cycle: Floats) -> Iterator[Singles]:
        """Each forecaster's part of each row's posterior on its band."""
        ranks = RankChain(series, cdf)
        filter_forecast = np.full(len(series), np.nan)
        if self.weights[1, FILTER]:
            filter_forecast = forecast_filters(series, cycle, self.filters, self.sharpening)
        weights = self.weights.astype(np.float32)[np.isfinite(filter_forecast).astype(int)]
        weights[np.isnan(cycle), CYCLE] = 0
        forecasters: tuple[Callable[[], Singles], ...] = (
            ranks.unordered_masses,
            lambda: LevelChain(series, self.span).masses(self.level),
            lambda: ranks.masses(self.transitions),
            lambda: masses_around(series, cycle, self.span, self.forecast_errors[0]),
            lambda: masses_around(series, filter_forecast, self.span, self.forecast_errors[1]),
        )
        for weight, forecaster in zip(weights.T, forecasters, strict=True):
            if weight.any():
                masses = forecaster()
                masses *= weight[:, None]
                yield masses


def _moments(series: Series, parts: Iterator[Singles]) -> Floats:
    """Lines of means and variances.

    The forecasters' disagreement is left out of the variance. Averaging them removes that error rather than adding it.
    """
    found, sums = np.empty((3, len(series))), np.zeros((3, len(series)))
    for masses in parts:
        kernels.moments(masses, *series.exact_ends, found)
        found[1:] *= found[0]
        sums += found
    return sums[1:] / sums[0]  # type: ignore[no-any-return]


def _quantiles(series: Series, parts: Iterator[Singles], levels: Floats) -> Floats:
    found = np.empty((len(levels), len(series)))
    kernels.quantiles(reduce(np.add, parts), *series.exact_ends, levels, found)
    return found
