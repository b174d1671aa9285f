"""Is the stated noise believable?

With uniform noise of one width, a reading's phase (the reading modulo the width) is uniform whatever the true values
are. No test can see a wrong offset, and none can refuse a width that divides the true one.
"""

from itertools import count

import numpy as np

from unjitter.inference.phases import FEWEST_ROWS, Readings
from unjitter.inference.spectrum_check import contradiction
from unjitter.likelihoods.observations import Observations, Show
from unjitter.likelihoods.tally import STEP_TOLERANCE
from unjitter.likelihoods.tiling import SLIVER
from unjitter.numerics.errors import InputError

_OVERRIDE = "; to go on anyway, use check=False or --no-check"
_FEWEST_STEPS = 5  # fewer distinct readings may well lie a multiple of the width apart by chance
# Wider noise is sought among these multiples, given rows enough to see a peak: one that holds about all the values.
_MULTIPLES, _ROWS_FOR_PEAK, _PEAK_SHARES = range(16, 1, -1), 100, (0.5, 1.5)
# An edge is sharp if it rises within one of so many stretches of a suggested width, or of the stated one.
_STRETCHES_IN_A_PEAK, _STRETCHES_IN_A_WIDTH = 12, 4
_LEAST_FALL = 0.6  # of a peak's rise: its two edges differ by chance
# A width to suggest is at most so many spans of the readings, and so many times the stated one: more is no slip.
_MOST_SPANS, _MOST_WIDTHS = 1.2, 30
# These shares of that are tried. Then these shares of the first that fits are, as the best lies a little below it.
_COARSE, _FINE = 0.99 ** np.arange(500), np.geomspace(1, 0.75, 150)
_NARROWER = 0.8  # the best width stands out if this share of it fits much worse
_PRECISION = 0.015  # about as well as a width can be read from the phases


class NoiseWarning(UserWarning):
    """The stated noise is possible, but the readings suggest another."""


def check_noise(rows: Observations, show: Show = "{:.3g}".format, tests: int = 1) -> str | None:
    """Raise if the readings clearly contradict the noise, and return a warning if they cast doubt on it.

    Tilts, and uniform noise that differs by row, are not checked. Where this is one of several `tests`, it asks for
    more evidence, so that all of them seldom refuse right noise.
    """
    if rows.parts is not None and (cause := contradiction(rows.counted, show, tests)):
        raise InputError(cause + _OVERRIDE)
    period = rows.width
    if period is None or not rows.likelihood.is_flat or max(len(rows.counted), rows.windows.total) < FEWEST_ROWS:
        return None
    readings = Readings.of(rows)

    def width(period: float) -> str:
        return show(period - (rows.step or 0))

    if readings.step > (1 - STEP_TOLERANCE) * period:
        return _not_jittered(readings, period, show)
    if rows.is_rounded:
        return None
    if readings.contradict(period, tests):
        cause = f"the readings contradict noise of width {width(period)}, which would spread them evenly over each "
        raise InputError(f"{cause}stretch of that length{_suggestion(readings, period, width)}{_OVERRIDE}")
    if multiple := _simpler_multiple(readings, period):
        return (
            f"A noise width of {width(multiple * period)} explains the readings more simply than {width(period)}, "
            f"which needs {multiple} equal peaks, each a width from the next. Check the noise."
        )
    return None


def _not_jittered(readings: Readings, period: float, show: Show) -> str | None:
    if np.isinf(readings.step):
        return "All readings are equal, so they were not jittered: nothing can be learned inside the window."
    if readings.step < (1 + SLIVER) * period or not readings.repeat:
        return None
    step = show(readings.step)
    cause = f"readings come in steps of {step}, so they were rounded, not jittered; a noise width of {step} would fit"
    if len(readings.values) < _FEWEST_STEPS:
        return f"The {cause}."
    raise InputError(f"the {cause}{_OVERRIDE}")


def _suggestion(readings: Readings, period: float, width: Show) -> str:
    """Narrow noise fits anything, so look for the widest that fits.

    That may be only one part of the noise, and the rest would shift every result. It is named only if the readings
    have edges so sharp that there is little room for another part.
    """
    widest = min(_MOST_SPANS * readings.span, _MOST_WIDTHS * period)
    if not widest > 0:
        return ""
    fits = (tried for tried in widest * _COARSE if tried > readings.step and not readings.contradict(tried))
    if (first := next(fits, None)) is None:
        return ""
    best = min(first * _FINE, key=readings.kuiper_statistic)
    if readings.kuiper_statistic(_NARROWER * best) <= 2 * readings.kuiper_statistic(best):
        return f"; only a width below about {width(_roundest(first))} is possible, if the noise is even at all"
    if _has_sharp_peak(readings, best, _stretch(readings, best / _STRETCHES_IN_A_PEAK)):
        return f"; a width near {width(_roundest(best))} would fit"
    return "; the noise may not be even: it could be the sum of two waits, for example"


def _roundest(value: float) -> float:
    shortened = (float(f"{value:.{digits}e}") for digits in count())
    return next(short for short in shortened if abs(short / value - 1) < _PRECISION)


def _simpler_multiple(readings: Readings, period: float) -> int | None:
    """A multiple of the width that fits too, and that would put half of the true values in one peak."""
    if readings.rows < _ROWS_FOR_PEAK:
        return None
    stretch = _stretch(readings, period / _STRETCHES_IN_A_WIDTH)
    rise, start = readings.sharpest_edge(stretch)

    def explains(width: float) -> bool:
        in_peak = _PEAK_SHARES[0] <= rise * width / stretch <= _PEAK_SHARES[1]
        return in_peak and _falls_again(readings, rise, start + width, stretch) and readings.fit_well(width)

    return next((k for k in _MULTIPLES if explains(k * period)), None)


def _stretch(readings: Readings, length: float) -> float:
    """The length, in whole steps if the readings have them."""
    return float(readings.step * max(np.floor(length / readings.step + STEP_TOLERANCE), 1)) if readings.step else length


def _has_sharp_peak(readings: Readings, width: float, stretch: float) -> bool:
    """Whether the readings rise at once by half of their greatest height, and fall so a width later."""
    rise, start = readings.sharpest_edge(stretch)
    fullest = readings.shares_around(readings.values, stretch).max()
    return rise > fullest / 2 and _falls_again(readings, rise, start + width, stretch)


def _falls_again(readings: Readings, rise: float, end: float, stretch: float) -> bool:
    """The readings of one peak rise sharply, and fall as sharply a width later."""
    _, before, after, _ = readings.shares_around(end, stretch)
    return bool(before - after > _LEAST_FALL * rise)
