"""A repeating pattern: its period, and each row's forecast from the rows at the same phase."""

from dataclasses import replace

import numpy as np
from scipy import fft

from unjitter.estimators.sequence.level import LevelChain
from unjitter.estimators.sequence.series import Series
from unjitter.estimators.sequence.shapes import SHAPES
from unjitter.numerics.arrays import Floats, Ints

# A week of five-minute readings fits. The search reads only so many moments, which bounds its time.
_LONGEST_PERIOD, _TIMES_SEARCHED = 2100, 1 << 17
# A lag is judged with its multiples, which is less noisy and shows up a lag that is one off. Even the longest has some.
_MULTIPLES, _LONGEST_LAG = 8, 4 * _LONGEST_PERIOD
# This share of values is clipped at each end, so that outliers do not rule the squares.
_CLIPPED_SHARE = 0.02
# A few pairs at the average keep rare lags from standing out by chance, and a floor keeps a constant series from 0 / 0.
_PRIOR_PAIRS, _LEAST_SPREAD = 2, 1e-6
# A lag must stand out by this many standard errors, being the best of thousands.
_STANDARD_ERRORS = 4
# The time put between one phase and the next, over which the level is forgotten.
_APART = 1 << 40


def find_period(series: Series) -> int:
    """The lag at which values differ least, beside how they differ at shorter lags; 0 if none stands out.

    This is the normalised difference function of de Cheveigné and Kawahara's YIN.
    """
    times = series.times - series.times[0]
    times = times[times < _TIMES_SEARCHED]
    lags = np.arange(1, min(len(times) // 2, _LONGEST_LAG) + 1)
    if len(lags) < 2:
        return 0
    values = series.middle[: len(times)]
    values = np.clip(values, *np.quantile(values, [_CLIPPED_SHARE, 1 - _CLIPPED_SHARE], method="nearest"))
    squares, pairs = _squared_differences(times, values - values.mean(), len(lags))
    spread = (squares + _PRIOR_PAIRS * squares.sum() / max(pairs.sum(), 1)) / (pairs + _PRIOR_PAIRS) + _LEAST_SPREAD
    relative = spread / (np.cumsum(spread) / lags)
    multiples = np.outer(lags, np.arange(1, _MULTIPLES + 1))
    place = np.minimum(multiples, len(lags)) - 1
    weights = (pairs[place] + 1) * (multiples <= len(lags))
    pooled = np.average(relative[place], axis=1, weights=weights)
    allowance = 1 + _STANDARD_ERRORS / np.sqrt(weights.sum(axis=1))
    score = pooled * allowance * (1 + lags / len(times))
    best = int(score.argmin())
    period = int(lags[((best + 1) % lags == 0) & (pooled <= pooled[best] * allowance[best])][0])
    return period if score[best] < 1 and 1 < period <= _LONGEST_PERIOD else 0


def _squared_differences(times: Ints, values: Floats, lags: int) -> tuple[Floats, Floats]:
    """At each lag from 1, the sum of squared differences, and the number of pairs."""
    size = fft.next_fast_len(int(times[-1]) + lags + 1, real=True)
    powers = np.zeros((3, size))
    powers[:, times] = values ** np.arange(3)[:, None]
    ones, plain, square = fft.rfft(powers)
    sums = fft.irfft([2 * (ones.conj() * square).real - 2 * np.abs(plain) ** 2, np.abs(ones) ** 2], size)
    return np.maximum(sums[0, 1 : lags + 1], 0), np.rint(np.abs(sums[1, 1 : lags + 1]))


def _by_phase(series: Series, period: int) -> tuple[Series, Ints]:
    """The series with each phase's rows together, and the rows' former places."""
    turn, phase = np.divmod(series.times, period)
    order = np.argsort(phase.astype(np.int16), kind="stable")
    return replace(series, times=phase * _APART + turn).take(order), order


def learn_cycle(series: Series, span: float, period: int) -> Floats:
    return LevelChain(_by_phase(series, period)[0], span).learn_weights() if period else np.zeros((2, SHAPES))


def forecast_cycle(series: Series, span: float, period: int, weights: Floats) -> Floats:
    """NaN where there is no period, or no other row at the phase."""
    forecast = np.full(len(series), np.nan)
    if period:
        folded, order = _by_phase(series, period)
        forecast[order] = folded.in_blocks(lambda block, _: LevelChain(block, span).forecast(weights, _APART // 2))
    return forecast
