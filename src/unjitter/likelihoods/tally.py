"""The distinct windows in a fixed order, with their counts."""

from typing import NamedTuple

import numpy as np

from unjitter.likelihoods.windows import Windows
from unjitter.numerics.arrays import Bools, Floats, Ints
from unjitter.numerics.sorting import sort_with_order
from unjitter.numerics.ties import dodged

# A sample of so many values shows the step in which they were recorded, in the gaps between its middle ones.
_VALUES_FOR_STEP, _MIDDLE_VALUES = 100_000, 4096
_ROUNDING_ULPS = 8  # values this many doubles apart may differ only by rounding
STEP_TOLERANCE = 0.01  # a step is read from rounded values, so lengths within this share of it count as equal
_MOST_STEPS = 100  # in a longer gap, the error of the step adds up to too much to tell whether it is whole
# A saved fit shows no reading that fewer rows have. It is the least count that official statistics usually publish.
FEWEST_SHOWN = 5


class Tally(NamedTuple):
    """Distinct windows, ascending by low end and then high end, with their total weights.

    `readings` go with the windows if all rows have the same noise.
    """

    low: Floats
    high: Floats
    counts: Floats
    readings: Floats | None

    def take(self, index: Ints | Bools | slice) -> "Tally":
        readings = None if self.readings is None else self.readings[index]
        return Tally(self.low[index], self.high[index], self.counts[index], readings)

    @property
    def step(self) -> float:
        """The step in which the readings, or else the finite ends, were recorded: 0 for none, inf if all are equal."""
        if self.readings is not None:
            return _step_of_ascending(self.readings)
        return recording_step(self.low, self.high)


def tally(windows: Windows, readings: Floats | None, noise: tuple[float, float] | None = None) -> Tally:
    """Give `readings` only if the windows ascend with them, and `noise` only if it alone makes them the windows."""
    if readings is None:
        high, order = sort_with_order(windows.high)
        low, then = sort_with_order(windows.low[order])
        high, order = high[then], order[then]
    elif noise is not None and windows.weights is None:
        readings = np.sort(readings)
        low, high = readings - noise[1], readings - noise[0]
    else:
        readings, order = sort_with_order(readings)
        low, high = windows.low[order], windows.high[order]
    new = (low[1:] != low[:-1]) | (high[1:] != high[:-1]) if readings is None else readings[1:] != readings[:-1]
    if windows.weights is None and new.all():
        return Tally(low, high, np.ones(len(low)), readings)
    starts = np.flatnonzero(np.concatenate(([True], new)))
    if windows.weights is None:
        counts = np.diff(starts, append=len(windows)).astype(float)
    else:
        counts = np.add.reduceat(windows.weights[order], starts)
    return Tally(low[starts], high[starts], counts, None if readings is None else readings[starts])


def thin(counts: Floats, most: int) -> tuple[Ints | slice, Floats]:
    """At most so many of the rows, evenly spaced by weight, and the weights that they then stand for."""
    if len(counts) <= most:
        return slice(None), counts
    picked = rows_at(counts, (np.arange(most) + dodged(0.5)) / most)
    starts = np.flatnonzero(np.diff(picked, prepend=-1))
    return picked[starts], np.diff(starts, append=most) * (counts.sum() / most)


def rows_at(counts: Floats, shares: Floats) -> Ints:
    """The row at which the running weight passes each share of the whole."""
    total = counts.sum()
    if counts.max() * len(counts) == total:
        return (shares * len(counts)).astype(int)
    return np.searchsorted(np.cumsum(counts), shares * total)  # type: ignore[no-any-return]


def recording_step(*columns: Floats) -> float:
    """The step in which the finite values were recorded: 0 for none, and inf if all are equal."""
    stride = 1 + sum(map(len, columns)) // _VALUES_FOR_STEP
    values = np.unique(np.concatenate([column[::stride] for column in columns]))
    return _step_of_ascending(values[np.isfinite(values)])


def _step_of_ascending(values: Floats) -> float:
    """The smallest gap between the values, if the other gaps are whole numbers of it."""
    middle = values[max(len(values) // 2 - _MIDDLE_VALUES // 2, 0) :][:_MIDDLE_VALUES]
    if len(middle) < 2:
        return np.inf
    gaps = np.diff(middle)
    # Rounding error is that of the larger values, but an outlier's is its own.
    usual = np.abs(middle[[len(middle) // 4, -1 - len(middle) // 4]]).max()
    rounding = _ROUNDING_ULPS * np.spacing(np.abs(middle[1:]) + usual)
    apart = gaps > rounding
    firsts = np.append(0, np.flatnonzero(apart) + 1)
    # Tiny gaps that add up to more than rounding are those of the doubles themselves, far from 0.
    if (np.add.reduceat(np.append(gaps * ~apart / rounding, 0), firsts) <= 1).all():
        gaps = gaps[apart]
    if not len(gaps):
        return np.inf
    step = gaps.min()
    near = gaps[gaps < (_MOST_STEPS + 0.5) * step] / step
    whole = np.rint(near)
    if len(near) <= len(gaps) / 2 or np.abs(near - whole).max() > STEP_TOLERANCE:
        return 0.0
    return float(step * near.sum() / whole.sum())
