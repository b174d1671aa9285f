"""From ends as people write them to windows that are all closed on the right."""

import numpy as np

from unjitter.io.amounts import Ends
from unjitter.likelihoods.windows import ROUNDING
from unjitter.numerics.arrays import Bools, Floats

# The last digit of a band's ends is looked for among so many decimals.
_MOST_DECIMALS = 6
# An end gives way to an exact value by this share of the largest end: far more than the core takes for rounding.
_HAIR = 1000 * ROUNDING
# But by no more than this share of the way to 0, or to the next end below.
_MOST_OF_GAP = 1e-3


def meeting(ends: Ends, in_thousands: bool) -> Ends:
    """Bands such as 10-19 and 20-29 are of rounded-down values, so the first runs up to 20.

    The column shows this when one band starts a last digit after another stops, and none starts where another stops.
    """
    low, high, low_included, high_included = ends
    finite = np.isfinite(low) & np.isfinite(high) & (low < high)
    band, up_to, over = finite & low_included & high_included, (low == -np.inf) & high_included, high == np.inf
    starts, stops = np.unique(low[band]), np.unique(high[band])
    if np.isin(starts, stops).any():  # such a value belongs to the first of its two bands
        return ends._replace(low_included=low_included & ~(band & np.isin(low, stops)))
    if (digits := _digits_per_unit(np.concatenate((starts, stops)), in_thousands)) is None:
        return ends
    low_digits, high_digits = (np.round(end * digits, 3) for end in (low, high))
    followed = np.isin(high_digits + 1, low_digits[band])
    if not (followed[band | up_to].any() or np.isin(high_digits[band] + 1, low_digits[over & low_included]).any()):
        return ends
    # "20+" after "11-20" has taken 20 for itself.
    widened = (band & ~np.isin(high, low[over & low_included])) | (up_to & followed)
    moved = over & ~low_included & np.isin(low, high[widened])
    return Ends(
        np.where(moved, np.round((low_digits + 1) / digits, _MOST_DECIMALS), low),
        np.where(widened, np.round((high_digits + 1) / digits, _MOST_DECIMALS), high),
        low_included | moved,
        high_included & ~widened,
    )


def as_right_closed(ends: Ends, step: float | None, bounds: Floats) -> tuple[Floats, Floats]:
    """Ends for `(low, high]` that hold the same values.

    With a step, an end that is closed on the other side moves down by one. Without, the side matters only where an
    exact value or a bound lies on the end, as 0.5 does beside `<0.5`, and only those ends move, by a hair.
    """
    low, high, low_included, high_included = ends
    wide = low < high
    moves = wide & low_included, wide & ~high_included
    if step is not None:
        return np.where(moves[0], low - step, low), np.where(moves[1], high - step, high)
    exact = np.union1d(low[low == high], bounds)
    tied = [move & np.isfinite(end) & np.isin(end, exact) for end, move in zip((low, high), moves, strict=True)]
    if not (tied[0].any() or tied[1].any()):
        return low, high
    places = np.union1d(low, high)
    places = places[np.isfinite(places)]
    return _lowered(low, tied[0], places), _lowered(high, tied[1], places)


def _lowered(ends: Floats, rows: Bools, places: Floats) -> Floats:
    lowered, at = ends.copy(), ends[rows]
    gaps = np.diff(places, prepend=-np.inf)[np.searchsorted(places, at)]
    room = _MOST_OF_GAP * np.where(at != 0, np.minimum(gaps, np.abs(at)), gaps)
    lowered[rows] = at - np.minimum(_HAIR * (np.abs(places).max() or 1.0), room)
    return lowered


def _digits_per_unit(values: Floats, in_thousands: bool) -> float | None:
    """1 for whole numbers, 10 for tenths, and so on. The last digit of 19k is a thousand."""
    powers = 10.0 ** np.arange(-3 if in_thousands else 0, _MOST_DECIMALS + 1)
    return next((power for power in powers if np.allclose(values * power, np.rint(values * power), 1e-13, 0)), None)
