"""A repeating pattern: its period, and each row's forecast from the rows at the same phase."""

from dataclasses import replace

import numpy as np
from scipy import fft

from unjitter.estimators.sequence.level import Level
from unjitter.estimators.sequence.series import Series
from unjitter.numerics.arrays import Floats, Ints

LONGEST_PERIOD = 2100
_MULTIPLES = 8
_TIMES_SEARCHED = 1 << 17
# The time put between one phase and the next, over which the level is forgotten.
_APART = 1 << 40


def find_period(series: Series) -> int:
    """The lag at which values differ least, beside how they differ at shorter lags; 0 if none stands out.

    This is the normalised difference function of de Cheveigné and Kawahara's YIN.
    """
    times = series.times - series.times[0]
    times = times[times < _TIMES_SEARCHED]
    lags = np.arange(1, min(len(times) // 2, 4 * LONGEST_PERIOD) + 1)
    if len(lags) < 2:
        return 0
    values = series.middle[: len(times)]
    values = np.clip(values, *np.quantile(values, [0.02, 0.98], method="nearest"))
    squares, pairs = _squared_differences(times, values - values.mean(), len(lags))
    # A few pairs at the average keep lags that are seldom seen from standing out by chance.
    spread = (squares + 2 * squares.sum() / max(pairs.sum(), 1)) / (pairs + 2) + 1e-6
    return _best_lag(spread / (np.cumsum(spread) / lags), pairs, len(times))


def _best_lag(relative: Floats, pairs: Floats, rows: int) -> int:
    """A lag is judged with its multiples, which is less noisy and shows up a lag that is one off."""
    lags = np.arange(1, len(relative) + 1)
    multiples = np.outer(lags, np.arange(1, _MULTIPLES + 1))
    place = np.minimum(multiples, len(lags)) - 1
    weights = (pairs[place] + 1) * (multiples <= len(lags))
    pooled, doubt = np.average(relative[place], axis=1, weights=weights), 1 + 4 / np.sqrt(weights.sum(axis=1))
    score = pooled * doubt * (1 + lags / rows)
    best = int(score.argmin())
    period = int(lags[((best + 1) % lags == 0) & (pooled <= pooled[best] * doubt[best])][0])
    return period if score[best] < 1 and 1 < period <= LONGEST_PERIOD else 0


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
    return Level(_by_phase(series, period)[0], span).learn()


def forecast_cycle(series: Series, span: float, period: int, shares: Floats) -> Floats:
    """NaN where there is no period, or no other row at the phase."""
    forecast = np.full(len(series), np.nan)
    if period:
        folded, order = _by_phase(series, period)
        forecast[order] = folded.in_blocks(lambda block, _: Level(block, span).forecast(shares, _APART // 2))
    return forecast
