"""Is the stated noise believable?

With uniform noise of one width, a reading's phase (the reading modulo the width) is uniform whatever the true values
are. No test can see a wrong offset, and none can refuse a width that divides the true one.
"""

import numpy as np

from unjitter.inference.phases import FEWEST_ROWS, Readings
from unjitter.likelihoods.observations import Observations, Show
from unjitter.numerics.errors import InputError

_OVERRIDE = "; to go on anyway, use check=False or --no-check"
_MULTIPLES = range(16, 1, -1)
# An edge is sharp if it rises within one of so many stretches of the width.
_STRETCHES_IN_A_PEAK = 12


class NoiseWarning(UserWarning):
    """The stated noise is possible, but the readings suggest another."""


def check_noise(rows: Observations, show: Show = "{:.3g}".format, tests: int = 1) -> str | None:
    """Raise if the readings clearly contradict the noise, and return a warning if they cast doubt on it.

    Tilts and widths that differ by row are not checked. Where this is one of several `tests`, it asks for more
    evidence, so that all of them seldom refuse right noise.
    """
    period = rows.width
    if period is None or not rows.likelihood.is_flat or max(len(rows.counted), rows.windows.total) < FEWEST_ROWS:
        return None
    readings = Readings.of(rows)

    def width(period: float) -> str:
        return show(period - (rows.step or 0))

    if readings.step > 0.99 * period:
        return _rounded(readings, period, show)
    if readings.contradict(period, tests):
        cause = f"the readings contradict noise of width {width(period)}, which would spread them evenly over each "
        raise InputError(f"{cause}stretch of that length{_suggestion(readings, period, width)}{_OVERRIDE}")
    if multiple := _simpler_multiple(readings, period):
        return (
            f"A noise width of {width(multiple * period)} explains the readings more simply than {width(period)}, "
            f"which needs {multiple} equal peaks, each a width from the next. Check the noise."
        )
    return None


def _rounded(readings: Readings, period: float, show: Show) -> str:
    if np.isinf(readings.step):
        return "All readings are equal, so they were not jittered: nothing can be learned inside the window."
    cause = f"the readings come in steps of {show(readings.step)}, so they were rounded and not jittered"
    if readings.step > 1.01 * period and readings.repeat:
        raise InputError(f"{cause}; a noise width of {show(readings.step)} would fit{_OVERRIDE}")
    return f"{cause.capitalize()}: nothing can be learned inside a window."


def _suggestion(readings: Readings, period: float, width: Show) -> str:
    """Narrow noise fits anything, so look for the widest that fits.

    That may be only one part of the noise, and the rest would shift every result. It is named only if the readings
    have edges so sharp that there is little room for another part.
    """
    widest = min(1.2 * readings.span, 30 * period)
    if not widest > 0:
        return ""
    periods = widest * 0.99 ** np.arange(500)
    fits = (i for i, tried in enumerate(periods) if tried > readings.step and not readings.contradict(tried))
    if (first := next(fits, None)) is None:
        return ""
    near = np.geomspace(periods[first], 0.75 * periods[first], 150)
    unevenness = np.array([readings.unevenness(tried) for tried in near])
    best = near[unevenness.argmin()]
    if readings.unevenness(0.8 * best) <= 2 * unevenness.min():
        return f"; only a width below about {width(_roundest(periods[first]))} is possible, if the noise is even at all"
    if _has_sharp_peak(readings, best, _stretch(readings, best / _STRETCHES_IN_A_PEAK)):
        return f"; a width near {width(_roundest(best))} would fit"
    return "; the noise may not be even: it could be the sum of two waits, for example"


def _roundest(value: float) -> float:
    """As few digits as stay within 1.5%, which is about as well as a width can be read from the phases."""
    return next(short for digits in range(3) if abs((short := float(f"{value:.{digits}e}")) / value - 1) < 0.015)


def _simpler_multiple(readings: Readings, period: float) -> int | None:
    """A multiple of the width that fits too, and that would put half of the true values in one peak."""
    if readings.rows < 100:
        return None
    stretch = _stretch(readings, period / 4)
    rise, start = readings.sharpest_edge(stretch)

    def explains(width: float) -> bool:
        return _falls_again(readings, rise, start + width, stretch) and readings.fit_well(width)

    return next((k for k in _MULTIPLES if 0.5 <= rise * k * period / stretch <= 1.5 and explains(k * period)), None)


def _stretch(readings: Readings, length: float) -> float:
    """The length, in whole steps if the readings have them."""
    return float(readings.step * max(np.floor(length / readings.step + 0.01), 1)) if readings.step else length


def _has_sharp_peak(readings: Readings, width: float, stretch: float) -> bool:
    """Whether the readings rise at once by half of their greatest height, and fall so a width later."""
    rise, start = readings.sharpest_edge(stretch)
    fullest = readings.shares_around(readings.values, stretch).max()
    return rise > fullest / 2 and _falls_again(readings, rise, start + width, stretch)


def _falls_again(readings: Readings, rise: float, end: float, stretch: float) -> bool:
    """The readings of one peak rise sharply, and fall as sharply a width later."""
    _, before, after, _ = readings.shares_around(end, stretch)
    return bool(before - after > 0.6 * rise)
