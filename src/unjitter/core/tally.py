"""The distinct windows in a fixed order, and how much evidence their counts amount to."""

from typing import NamedTuple

import numpy as np

from unjitter.core.arrays import Bools, Floats, Ints
from unjitter.core.sorting import sort_with_order
from unjitter.core.windows import Windows

# With fewer distinct windows than this, a factor that their counts share is likely to be chance.
_ENOUGH_TO_SEE_COPIES = 20


class Tally(NamedTuple):
    """Distinct windows, ascending by low end and then high end, with their total weights.

    `copies` is the weight that amounts to one independent row. `readings` go with the windows if all rows have the
    same noise.
    """

    low: Floats
    high: Floats
    counts: Floats
    copies: float
    readings: Floats | None

    def take(self, index: Ints | Bools | slice) -> "Tally":
        readings = None if self.readings is None else self.readings[index]
        return Tally(self.low[index], self.high[index], self.counts[index], self.copies, readings)

    @property
    def step(self) -> float:
        """The step in which the readings, or else the finite ends, were recorded: 0 for none, inf if all are equal."""
        if self.readings is not None:
            return _recording_step(self.readings)
        stride = 1 + len(self.low) // 50_000
        ends = np.unique(np.concatenate((self.low[::stride], self.high[::stride])))
        return _recording_step(ends[np.isfinite(ends)])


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
        return Tally(low, high, np.ones(len(low)), 1.0, readings)
    starts = np.flatnonzero(np.concatenate(([True], new)))
    low, high, readings = low[starts], high[starts], None if readings is None else readings[starts]
    if windows.weights is None:
        counts = np.diff(starts, append=len(windows)).astype(float)
    else:
        counts = np.add.reduceat(windows.weights[order], starts)
    if readings is None and len(counts) < _ENOUGH_TO_SEE_COPIES:
        crowding = 1.0  # a few windows that many rows share are a table of counts
    elif readings is None:
        highs, order = sort_with_order(high)
        crowding = max(_crowding(highs, counts[order]), _shared_ends(low, high, counts))
    else:
        crowding = _crowding(readings, counts)
    return Tally(low, high, counts, _copies(counts, low < high, crowding), readings)


def thin(counts: Floats, most: int) -> tuple[Ints | slice, Floats]:
    """At most so many of the rows, evenly spaced by weight, and the weights that they then stand for."""
    if len(counts) <= most:
        return slice(None), counts
    picked = rows_at(counts, (np.arange(most) + 0.4967) / most)
    starts = np.flatnonzero(np.diff(picked, prepend=-1))
    return picked[starts], np.diff(starts, append=most) * (counts.sum() / most)


def rows_at(counts: Floats, shares: Floats) -> Ints:
    """The row at which the running weight passes each share of the whole."""
    total = counts.sum()
    if counts.max() * len(counts) == total:
        return (shares * len(counts)).astype(int)
    return np.searchsorted(np.cumsum(counts), shares * total)  # type: ignore[no-any-return]


def _copies(counts: Floats, inexact: Bools, crowding: float) -> float:
    """Copies of a continuous reading say no more than one does, but ties on a crowded lattice are real evidence."""
    if crowding > 0.5 or not inexact.any():
        if (counts != np.rint(counts)).any() or counts.max() > 2**53:
            return float(np.quantile(counts, 0.1))
        return float(np.gcd.reduce(counts.astype(np.int64))) if len(counts) >= _ENOUGH_TO_SEE_COPIES else 1.0
    # Kish's design effect. A few windows may be shared by design, such as that of everyone left when a study ends.
    usual = np.sort(counts[inexact])
    usual = usual[: len(usual) - (len(usual) + 45) // 50]
    ties_by_chance = -np.log1p(-crowding)
    return float(max((usual / usual.sum() * usual).sum() / (1 + ties_by_chance), usual[0]))


def _crowding(values: Floats, counts: Floats) -> float:
    """The share of the weight whose value is one smallest step from the next. The values ascend."""
    finite = slice(np.searchsorted(values, np.inf))
    values, counts = values[finite], counts[finite]
    starts = np.flatnonzero(np.diff(values, prepend=-np.inf) > 0)
    if len(starts) < 3:
        return 0.0
    gaps, counts = np.diff(values[starts]), np.add.reduceat(counts, starts)[:-1]
    step = np.min(gaps, where=gaps > 1e-6 * np.median(gaps[:: 1 + len(gaps) // 4096]), initial=np.inf)
    next_door = gaps < 1.01 * step
    return float(counts[next_door].sum() / counts.sum()) if np.count_nonzero(next_door) > 1 else 0.0


def _shared_ends(low: Floats, high: Floats, counts: Floats) -> float:
    """The share of the weight whose window ends where another starts, or starts where another ends."""
    wide = low < high
    lows, highs = low[wide], np.sort(high[wide])
    if not len(lows):
        return 0.0
    meets = lows[np.searchsorted(lows, high).clip(max=len(lows) - 1)] == high
    meets |= highs[np.searchsorted(highs, low).clip(max=len(highs) - 1)] == low
    return float(counts[meets].sum() / counts.sum())


def _recording_step(values: Floats) -> float:
    """The smallest gap between ascending values, if the other gaps are whole numbers of it."""
    middle = values[max(len(values) // 2 - 2048, 0) :][:4096]
    if len(middle) < 2:
        return np.inf
    gaps = np.diff(middle)
    # Rounding error is that of the larger values, but an outlier's is its own.
    gaps = gaps[
        gaps > 8 * np.spacing(np.abs(middle[1:]) + np.abs(middle[[len(middle) // 4, -1 - len(middle) // 4]]).max())
    ]
    if not len(gaps):
        return np.inf
    step = gaps.min()
    near = gaps[gaps < 100.5 * step] / step
    whole = np.rint(near)
    if len(near) <= len(gaps) / 2 or np.abs(near - whole).max() > 0.01:
        return 0.0
    return float(step * near.sum() / whole.sum())
