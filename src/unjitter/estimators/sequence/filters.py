"""Each row's forecast by a learned linear filter of the rows on either side: for trends, waves and echoes.

A filter is two lines, its taps and the limits at which its terms are clipped. The first term is the cycle's forecast
and the rest are lags from 1, each less the line between the two nearest rows. No term holds the row itself.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from unjitter.estimators.sequence import kernels
from unjitter.estimators.sequence.kernels import Singles
from unjitter.estimators.sequence.series import Series
from unjitter.numerics.arrays import Floats

# Limits that bound the time, and the rows that each lag and each curve needs so as not to fit noise.
_MOST_LAGS, _MOST_CURVES, _ROWS_PER_LAG, _ROWS_PER_CURVE = 128, 40, 16, 8
# A line is no guess across a longer gap, and the filter abstains when more than this of its taps falls in such gaps.
_LONGEST_FILLED, _MOST_LOST = 8, 0.05
# A curve must remove this many rows' worth of squared error. That is twice the usual price of a choice among hundreds,
# because each pair of rows enters the regression twice.
_PENALTY = 24
# How far a curve draws the forecasts towards their own rows, in all: once for each entry, and as much for being chosen.
_LEVERAGE = 4
# Beyond this many times the size that most stay within, a term or an error is an outlier. A few rows show that size.
_OUTLYING, _MOST, _ROWS_FOR_LIMITS = 2.5, 0.9, 2000
# Rounding error: in what is left of a curve, as a share and outright, and between the gains of equally good curves.
_LEFT_SHARE, _LEFT_OUTRIGHT, _EQUAL_GAINS = 1e-12, 1e-9, 1e-6
# Logistic scales to try, from a cell to over a window, in widths; and floors that keep exact rows from dividing by 0.
_SCALES, _LEAST_SCALE, _LEAST_CURVATURE = 2 ** np.arange(-5.5, 1, 0.5), 1e-3, 1e-12


class Filters(NamedTuple):
    """A filter of the windows' centres and perhaps one of sharpened values, and the last one's forecast."""

    taps_and_limits: Floats
    sharpening: Floats
    forecast: Floats


def learn_filters(series: Series, cycle: Floats) -> Filters:
    lags = min(_MOST_LAGS, len(series) // _ROWS_PER_LAG)
    first, forecast = _learn(series, series.centre, cycle, lags)
    # Unless the likelihood is flat, a window's ends are not all that its row says.
    if not series.row_likelihood.is_flat or np.isnan(forecast).all():
        return Filters(first[None], np.ones(2), forecast)
    sharpening = _learn_sharpening(series, forecast)
    second, forecast = _learn(series, _sharpened(series, forecast, sharpening), cycle, lags)
    return Filters(np.array([first, second]), sharpening, forecast)


def forecast_filters(series: Series, cycle: Floats, filters: Floats, sharpening: Floats) -> Floats:
    """NaN where too much of the filter falls in a long gap or past an end."""
    lags = filters.shape[-1] - 1
    forecast = _apply(*_terms(series, series.centre, cycle, lags), filters[0])
    for later in filters[1:]:
        forecast = _apply(*_terms(series, _sharpened(series, forecast, sharpening), cycle, lags), later)
    return forecast


def _terms(series: Series, values: Floats, cycle: Floats, lags: int) -> tuple[Floats, Singles]:
    """The line through each row's neighbours, and the row's terms."""
    gaps = np.diff(series.times)
    gaps = np.where(gaps > _LONGEST_FILLED, max(lags, _LONGEST_FILLED) + 1, gaps)
    slots = lags + np.concatenate([[0], np.cumsum(gaps)])
    joined = np.where(gaps > _LONGEST_FILLED, np.nan, 0)
    filled = np.interp(np.arange(slots[-1] + lags + 1), slots, values, np.nan, np.nan)
    filled[lags : slots[-1]] += np.repeat(joined, gaps)
    filled[slots] = values
    line = np.full(len(values), np.nan)
    line[1:-1] = values[:-2] + (values[2:] - values[:-2]) * gaps[:-1] / (gaps[:-1] + gaps[1:])
    line[1:-1] += joined[1:] + joined[:-1]
    terms = np.zeros((len(values), 1 + lags), np.float32)
    kernels.lag_terms(filled, slots, line, terms)
    terms[:, 0] = cycle - line
    return line, terms


def _apply(line: Floats, terms: Singles, taps_and_limits: Floats) -> Floats:
    sums, lost = np.empty((2, len(line)))
    taps, limits = taps_and_limits.astype(np.float32)
    kernels.weigh(terms, taps, limits, sums, lost)
    return np.where(lost > _MOST_LOST, np.nan, line + sums)


def _limit(values: Floats | Singles) -> Floats:
    return _OUTLYING * np.quantile(np.abs(values), _MOST, axis=0, method="lower")  # type: ignore[no-any-return]


def _learn(series: Series, values: Floats, cycle: Floats, lags: int) -> tuple[Floats, Floats]:
    """A filter, and about what it would forecast for each row had it not been learned from that row."""
    line, terms = _terms(series, values, cycle, lags)
    whole = np.isfinite(terms[:, 1:]).all(axis=1)
    usable = np.isfinite(line) & (whole | (whole.mean() < 0.5))
    if not usable.any():
        return np.zeros((2, lags + 1)), line
    known = np.nan_to_num(terms[usable]).astype(float)
    target = (values - line)[usable]
    limits = _limit(known[:: 1 + len(known) // _ROWS_FOR_LIMITS])
    known = np.clip(known, -limits, limits)
    taps = np.zeros(lags + 1)
    for _ in range(2):
        error = target - known @ taps
        limit = _limit(error)
        kept = np.abs(error) <= limit
        taps, curves = _select(known[kept], target[kept])
    learned = np.array([taps, limits])
    forecast = _apply(line, terms, learned)
    return learned, forecast - _LEVERAGE * curves / kept.sum() * np.clip(values - forecast, -limit, limit)


@cache
def _curves(lags: int) -> Floats:
    """What taps are sums of: single terms, and tapered cosines of each length and frequency."""
    lag = np.arange(lags + 1)
    curves = [np.eye(lags + 1)]
    for length in (lags >> halvings for halvings in range(lags.bit_length() - 1)):
        taper = np.maximum(1 - lag / (length + 1), 0) * (lag > 0)
        curves.append(np.cos(np.linspace(0, np.pi, 2 * length + 1)[:, None] * lag) * taper)
    return np.vstack(curves)


def _select(terms: Floats, target: Floats) -> tuple[Floats, int]:
    """Least squares on the few curves that pay their way, by forward selection: the taps, and how many curves."""
    curves = _curves(terms.shape[1] - 1)
    images = curves @ (terms.T @ terms)
    sizes = np.einsum("ij,ij->i", curves, images)
    fits = curves @ np.einsum("rj,r->j", terms, target)
    least = _LEFT_SHARE * sizes + _LEFT_OUTRIGHT
    unexplained = np.sum(target**2)
    taps = np.zeros(terms.shape[1])
    chosen = np.empty((0, terms.shape[1]))
    for _ in range(min(_MOST_CURVES, len(target) // _ROWS_PER_CURVE)):
        gains = fits**2 / np.where(sizes > least, sizes, np.inf)
        best = int(np.argmax(gains >= gains.max() * (1 - _EQUAL_GAINS)))
        if gains[best] * len(target) <= _PENALTY * abs(unexplained):
            break
        direction = (curves[best] - (chosen @ images[best]) @ chosen) / np.sqrt(sizes[best])
        amount = fits[best] / np.sqrt(sizes[best])
        shared = images @ direction
        chosen = np.vstack([chosen, direction])
        taps += amount * direction
        unexplained -= amount**2
        fits -= amount * shared
        sizes -= shared**2
    return taps, len(chosen)


def _score(series: Series, forecast: Floats, scale: float) -> tuple[Floats, Floats]:
    """The score of each row's log-likelihood in its forecast, if errors are logistic, and its curvature."""
    low, high = (np.tanh((series.centre - forecast + side * series.width) / (2 * scale)) for side in (-0.5, 0.5))
    return (low + high) / (2 * scale), (2 - low**2 - high**2) / (2 * scale) ** 2


def _learn_sharpening(series: Series, forecast: Floats) -> Floats:
    """The logistic scale at which the score has least noise beside its curvature, and that curvature."""
    known = ~np.isnan(forecast)
    series, forecast = series.take(known), forecast[known]
    scales = np.mean(series.width) * _SCALES + _LEAST_SCALE
    scores, curvatures = zip(*(_score(series, forecast, scale) for scale in scales), strict=True)
    curvature = np.mean(curvatures, axis=1) + _LEAST_CURVATURE
    best = np.argmin(np.mean(np.square(scores), axis=1) / curvature**2)
    return np.array([scales[best], curvature[best]])


def _sharpened(series: Series, forecast: Floats, sharpening: Floats) -> Floats:
    """Values with less noise than the centres: one Newton step from the forecast, as in approximate message passing.

    A window with an end near a good forecast says far more than its centre shows, and other windows say almost nothing.
    """
    scale, curvature = sharpening
    values = forecast + _score(series, forecast, scale)[0] / curvature
    reach = series.width + 2 * scale
    return np.where(np.isnan(values), series.centre, np.clip(values, series.centre - reach, series.centre + reach))
