"""What the thesis's procedures need of their settings and of the rows."""

from numbers import Integral, Real

from unjitter.likelihoods.observations import Observations
from unjitter.likelihoods.tilt import UNTILTED, TiltedWindow
from unjitter.numerics.arrays import Floats
from unjitter.numerics.errors import InputError


def check_order(k: int, rows: int | None = None) -> None:
    if not isinstance(k, Integral) or k < 1:
        raise InputError(f"k must be a whole number, at least 1, not {k!r}")
    if rows is not None and k > rows:
        raise InputError(f"k = {k} is more than the number of rows, {rows}")


def check_bandwidth(h: float | None) -> None:
    if h is not None and not (isinstance(h, Real) and 0 < float(h) < 1):
        raise InputError(f"h is a share of the width of the noise and must lie strictly between 0 and 1, not {h!r}")


def one_noise(rows: Observations, name: str) -> tuple[Floats, TiltedWindow]:
    """The readings, and their noise as one of the thesis's family."""
    if rows.readings is None or rows.noise is None:
        raise InputError(f'method "{name}" needs readings and their noise, not intervals')
    if rows.width is None:
        raise InputError(f'method "{name}" needs the same noise on every row, but its ends or widths differ by row')
    if rows.step is not None:
        raise InputError(f'method "{name}" is for continuous noise, so it cannot be used with whole steps or dates')
    if isinstance(rows.likelihood, TiltedWindow):
        return rows.readings, rows.likelihood
    if not rows.likelihood.is_flat:
        raise InputError(f'method "{name}" is for noise that is uniform or tilted')
    return rows.readings, TiltedWindow(UNTILTED, (float(rows.noise[0]), float(rows.noise[1])), rows.readings)
