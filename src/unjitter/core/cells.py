"""Turnbull's reduction: only where a low end is directly followed by a high end can the NPMLE have mass."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from unjitter.core.arrays import Floats, Ints
from unjitter.core.jit import kernel
from unjitter.core.ranges import UNIT_WEIGHTS, Ranges
from unjitter.core.sorting import sort_with_order
from unjitter.core.threads import ROWS_PER_TASK, in_threads
from unjitter.core.windows import ROUNDING, Windows


class Reduction(NamedTuple):
    """The rows as ranges of cells, and a function that gives the low and high ends of chosen cells."""

    ranges: Ranges
    ends: Callable[[Ints], tuple[Floats, Floats]]


def reduce_to_cells(windows: Windows) -> Reduction:
    large = len(windows) > ROWS_PER_TASK // 4
    by_low: Ints | None = None
    by_high: Ints | None = None
    if _ends_sort_alike(windows):
        windows = windows.with_ends(*in_threads(np.sort, [windows.low, windows.high], large))
        starts, stops = windows.reach()
    else:
        (starts, by_low), (stops, by_high) = in_threads(sort_with_order, windows.reach(), large)
    first, stop = np.empty(len(windows), np.uint32), np.empty(len(windows), np.uint32)
    cells = _number_cells(starts, stops, first, stop)

    def ends(chosen: Ints) -> tuple[Floats, Floats]:
        chosen = chosen.astype(np.uint32)
        opening, closing = np.searchsorted(first, chosen, "right") - 1, np.searchsorted(stop, chosen, "right")
        return _cell_ends(windows, *((opening, closing) if by_low is None else (by_low[opening], by_high[closing])))  # type: ignore[index]

    if by_low is None:
        return Reduction(Ranges(first, stop, UNIT_WEIGHTS, cells), ends)
    stop_of_row = np.empty_like(stop)
    stop_of_row[by_high] = stop
    weights = UNIT_WEIGHTS if windows.weights is None else windows.weights[by_low] / windows.weights.max()
    return Reduction(Ranges(first, stop_of_row[by_low], weights, cells), ends)


def _ends_sort_alike(windows: Windows) -> bool:
    """With one width and nothing else to tell rows apart, the k-th low end belongs with the k-th high end."""
    narrowest, widest, rows = windows.widths
    if windows.weights is not None or windows.cut is not None or rows < len(windows):
        return False
    if narrowest == widest:
        return True
    # Widths that differ by less than rounding does may swap only ends that count as equal.
    spread = widest - narrowest
    if windows.whole or spread > 1e-3 * narrowest:
        return False
    return _within_rounding(windows.low, windows.high, windows.ties[1])


def _cell_ends(windows: Windows, opening: Ints, closing: Ints) -> tuple[Floats, Floats]:
    low, high = windows.low[opening], windows.high[closing]
    rounding, scale, narrowest = windows.ties
    point = high - low <= np.minimum(rounding * np.minimum(np.abs(high) + scale, 1e300), 1e-3 * narrowest)
    if windows.closed == "left":
        return low, np.where(point, low, high)
    return np.where(point, high, low), high


def _within_rounding(low: Floats, high: Floats, scale: float) -> bool:
    typical = np.argmin(np.abs(high[:1024]))  # the row least touched by rounding
    return not _count_other_widths(low, high, high[typical] - low[typical], scale + abs(high[typical]))


@kernel
def _count_other_widths(low: Floats, high: Floats, width: float, scale: float) -> int:
    others = 0
    for i in range(len(low)):
        others += abs(high[i] - low[i] - width) > ROUNDING / 4 * (abs(high[i]) + scale)
    return others


@kernel
def _number_cells(starts: Floats, stops: Floats, first: Ints, stop: Ints) -> int:
    """Merge the sorted ends of closed ranges, without branches: the order of lows and highs is unpredictable."""
    one, rows = np.uint64(1), np.uint64(len(starts))
    i = j = cells = after_start = np.uint64(0)
    while i < rows:
        is_start = np.uint64(starts[i] <= stops[j])
        cells += after_start & (is_start ^ one)
        first[i], stop[j] = cells, cells
        i, j, after_start = i + is_start, j + (is_start ^ one), is_start
    for rest in range(j, rows):
        stop[rest] = cells + one
    return np.int64(cells + one)  # type: ignore[return-value]
