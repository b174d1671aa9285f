"""Windows: the range in which each row's true value lies, and when two ends count as equal."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from unjitter.numerics.arrays import Bools, Floats, Ints
from unjitter.numerics.jit import inlinable, kernel, vector_kernel

Closed = Literal["right", "left", "both"]

ROUNDING = 4 * float(np.finfo(float).eps)  # the relative error of an end: it was typed, subtracted and rescaled
_MOST_SLACK = 1e-3  # ends that differ by more than this share of a window are never tied
_SENTINEL = 1e20  # an end past this stands for "open" (1e30, 1e99), and says nothing of the rounding in the other end
_MOST_WIDTHS = 1e6  # nor does a window more than so many times as wide as the narrowest
_HUGE = 1e300  # keeps the slack of an infinite end finite


class Widths(NamedTuple):
    """The narrowest and widest of the windows that are neither exact nor open, and how many those are."""

    narrowest: float
    widest: float
    rows: int


@dataclass(frozen=True, eq=False)
class Windows:
    """Row `i` says that a true value lies between `low[i]` and `high[i]`; equal ends are an exact value.

    No end is NaN. `cut` marks rows whose open end was moved to a bound, which closes it. With `whole`, the ends came
    from integers or time stamps, and carry no rounding error. `offset` is the size of what was subtracted from
    readings to get the ends.
    """

    low: Floats
    high: Floats
    weights: Floats | None = None
    closed: Closed = "right"
    cut: Bools | None = None
    whole: bool = False
    offset: float = 0.0
    known_widths: Widths | None = None

    def __len__(self) -> int:
        return len(self.low)

    def take(self, index: Ints | Bools | slice) -> Self:
        weights = None if self.weights is None else self.weights[index]
        cut = None if self.cut is None else self.cut[index]
        return replace(self, low=self.low[index], high=self.high[index], weights=weights, cut=cut, known_widths=None)

    def with_ends(self, low: Floats, high: Floats) -> Self:
        """The same windows in another order, keeping what is known of their widths."""
        return replace(self, low=low, high=high, known_widths=self.widths)

    @cached_property
    def total(self) -> float:
        return float(len(self) if self.weights is None else self.weights.sum())

    @cached_property
    def widths(self) -> Widths:
        return self.known_widths or Widths(*_width_range(self.low, self.high))

    @cached_property
    def ties(self) -> tuple[float, float, float]:
        """How far rounding can move an end: a share, of its size plus a scale; and the narrowest window."""
        narrowest, widest, rows = self.widths
        if self.whole or not rows:
            return 0.0 if self.whole else ROUNDING, self.offset, 0.0
        return ROUNDING, max(min(widest, _MOST_WIDTHS * narrowest), self.offset), narrowest

    def reach(self, widen: bool = False) -> tuple[Floats, Floats]:
        """Closed ranges that overlap just where the windows do, whatever rounding did to tied ends.

        Only the ends on the open side move, unless `widen` also lets the others take in a value that rounding put
        just outside.
        """
        both = self.cut if self.cut is not None else np.full(1, self.closed == "both")

        def moved(end: Floats, other: Floats, inward: float, closed: Bools) -> Floats:
            out = np.empty(len(self))
            _move_ends(end, other, inward, closed, self.ties, out)
            return out

        always = np.ones(1, bool)
        if self.closed == "left":
            low = moved(self.low, self.high, 1.0, always) if widen else self.low
            return low, moved(self.high, self.low, -1.0, both)
        high = moved(self.high, self.low, -1.0, always) if widen else self.high
        return moved(self.low, self.high, 1.0, both), high


@inlinable
def tie_slack(ends: Any, scale: float, width: float, rounding: float = ROUNDING) -> Floats:
    """The rule for ties: how far rounding can have moved ends that were added to numbers of the size `scale`."""
    return np.minimum(rounding * np.minimum(np.abs(ends) + scale, _HUGE), _MOST_SLACK * width)  # type: ignore[no-any-return]


@vector_kernel
def _width_range(low: Floats, high: Floats) -> tuple[float, float, int]:
    # Positive doubles sort as their bits do, and integer minima vectorise where those of doubles do not.
    sentinel = np.float64(_SENTINEL).view(np.int64)
    narrowest, widest = sentinel, np.int64(0)
    rows = 0
    for i in range(len(low)):
        width = np.float64(high[i] - low[i]).view(np.int64)
        counts = (width > 0) & (width < sentinel)
        narrowest = min(narrowest, width if counts else sentinel)
        widest = max(widest, width if counts else np.int64(0))
        rows += int(counts)
    return np.int64(narrowest).view(np.float64), np.int64(widest).view(np.float64), rows


@kernel
def _move_ends(
    end: Floats, other: Floats, inward: float, closed: Bools, ties: tuple[float, float, float], out: Floats
) -> None:
    """Move open ends in and closed ends out."""
    rounding, scale, narrowest = ties
    by_row = len(closed) > 1
    for i in range(len(end)):
        width = abs(other[i] - end[i])
        slack = tie_slack(end[i], scale, width if width > 0 else narrowest, rounding)
        is_open = (width > 0) & ~(closed[i] if by_row else closed[0])
        moved = end[i] + inward * (slack if is_open else -slack)
        if is_open and moved == end[i]:
            moved = np.nextafter(moved, inward * np.inf)
        out[i] = moved
