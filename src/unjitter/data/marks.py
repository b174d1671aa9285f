"""Whole ticks on doubles, where they span too long a time for each to have a double of its own."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from unjitter.data.times import MOST_TICKS, NAT
from unjitter.numerics.arrays import Floats

Ticks = NDArray[np.int64]
# Up to here, doubles hold every whole number.
EXACT = 2.0**53
# Rounding cannot hide an overflow of 64 bits below the first, and a double as large as the second still fits in them.
_NO_OVERFLOW = 2.0**62
_LAST_TICK = 9.223372e18
# Open ends and midpoints need a few doubles between each two ends.
_DOUBLES_APART = 4
# A stretch of more than this share of a window would show in its estimate.
_NOTICEABLE = 0.01
# The most that stretching may move a value, as a share of the whole span.
_MOST_STRETCH = 1e-6


class Marks(NamedTuple):
    """Ascending ticks, each pinned to a double of its own. Values between them are interpolated."""

    ticks: Ticks
    doubles: Floats
    origin: int

    @classmethod
    def through(cls, low: Ticks, high: Ticks, origin: int) -> Self | None:
        """The marks that move these ends least, or None if they need none."""
        ticks = np.concatenate((low, high))
        ticks = ticks[ticks != NAT]
        if not len(ticks) or max(int(ticks.max()) - origin, origin - int(ticks.min())) < EXACT:
            return None
        ticks.sort()
        ticks = ticks[np.append(True, ticks[1:] != ticks[:-1])]
        return cls(ticks, _strictly_rising(difference(ticks, np.int64(origin))), origin)

    @property
    def distances(self) -> Floats:
        """From the origin, as near as doubles can say."""
        return difference(self.ticks, np.int64(self.origin))

    def distorts(self, width: Any) -> Any:
        """Ends that are denser than doubles push each other along."""
        return self._stretch() > _NOTICEABLE * width

    def evened(self, low: Ticks, high: Ticks) -> Self:
        """Marks that stretch all distances within windows alike, so that estimates are right once mapped back.

        The empty stretches between the windows give up the room.
        """
        widths = difference(high, low)[(low != NAT) & (high != NAT) & (low < high)]
        distorted = widths[self.distorts(widths)]
        if not len(distorted):
            return self
        distances, gaps = self.distances, np.append(0, difference(self.ticks[1:], self.ticks[:-1]))
        factor = _DOUBLES_APART * np.spacing(2 * np.abs(distances).max())
        for reach in (widths.max(), distorted.max()):
            room = np.cumsum(factor * np.minimum(gaps, reach))
            even = self._replace(doubles=room + np.maximum.accumulate(np.rint(distances / factor) * factor - room))
            if even._stretch() <= _MOST_STRETCH * np.ptp(distances):
                return even
        return self

    def encode(self, ticks: Ticks) -> Floats:
        below = np.maximum(np.searchsorted(self.ticks, ticks, "right") - 1, 0)
        before = ticks < self.ticks[0]
        core = self.doubles[below] + difference(ticks, self.ticks[below]) * np.where(before, 1, self._slopes()[below])
        following = np.where(before, self.doubles[0], np.append(self.doubles[1:], np.inf)[below])
        return np.minimum(core, np.nextafter(following, -np.inf))

    def decode(self, core: Floats) -> Ticks:
        below = np.maximum(np.searchsorted(self.doubles, core, "right") - 1, 0)
        beyond = (core - self.doubles[below]) / np.where(core < self.doubles[0], 1, self._slopes()[below])
        return np.minimum(moved(self.ticks[below], beyond), np.append(self.ticks[1:], MOST_TICKS)[below])  # type: ignore[no-any-return]

    def unstretched(self, core: Floats) -> Floats:
        """As distances from the origin."""
        finite = np.isfinite(core)
        return np.where(finite, difference(self.decode(np.where(finite, core, 0)), np.int64(self.origin)), core)

    def _slopes(self) -> Floats:
        return np.append(np.diff(self.doubles) / difference(self.ticks[1:], self.ticks[:-1]), 1)

    def _stretch(self) -> float:
        return float(np.abs(self.doubles - self.distances).max())


def difference(ticks: Ticks, origin: Any) -> Floats:
    """Exact where it is small, and never wrapped round."""
    rough = ticks - origin.astype(float)
    return np.where(np.abs(rough) < _NO_OVERFLOW, ticks - origin, rough)  # type: ignore[no-any-return]


def moved(origin: Any, distance: Floats) -> Ticks:
    """Rounded to a tick, and stopping at the last that 64 bits hold."""
    far = np.abs(distance) >= _NO_OVERFLOW
    steps = np.rint(np.where(far, 0, distance)).astype(np.int64)
    ticks: Ticks = origin + steps
    far |= (ticks < origin) != (steps < 0)
    if far.any():
        ticks[far] = np.clip(origin + distance, -_LAST_TICK, _LAST_TICK)[far]
    return ticks


def _strictly_rising(ascending: Floats) -> Floats:
    """Move doubles outward until a few others fit between each two."""

    def parted(sizes: Floats) -> Floats:
        # Doubles that are not negative are ordered as their bits are.
        rank = _DOUBLES_APART * np.arange(len(sizes))
        return (np.maximum.accumulate(sizes.view(np.int64) - rank) + rank).view(float)

    return np.concatenate((-parted(-ascending[ascending < 0][::-1])[::-1], parted(ascending[ascending >= 0])))
