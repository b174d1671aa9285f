"""Turnbull's reduction: only where a low end is directly followed by a high end can the NPMLE have mass."""

from collections.abc import Callable

import numpy as np

from unjitter.likelihoods.windows import ROUNDING, Windows, tie_slack
from unjitter.numerics.arrays import Floats, Ints
from unjitter.numerics.jit import bare_kernel
from unjitter.numerics.sorting import sort_with_order
from unjitter.numerics.threads import ROWS_PER_TASK, in_slices, in_threads
from unjitter.solvers.ranges import UNIT_WEIGHTS, Ranges
from unjitter.solvers.staircase import Staircase

_LANES = 6  # so many merges at once keep a core busy; one alone makes large fits up to a fifth slower
# Equal rows are merged where there are so many to a cell, or one in so many is open. Elsewhere they are too rare.
_ROWS_PER_CELL, _ROWS_PER_OPEN_ROW = 20, 4
_SIMILAR_WIDTHS = 1.0001  # widths further apart than this ratio are not worth comparing row by row
_ROWS_FOR_WIDTH = 1024  # the width is read from the row nearest 0 among so many, which rounding has touched least
_HARMLESS_ROUNDING = ROUNDING / 4  # widths that differ by less than this may swap only ends that count as equal


def reduce_to_cells(windows: Windows) -> tuple[Ranges | Staircase, Callable[[Ints], tuple[Floats, Floats]]]:
    """The rows as ranges of cells, and a function that gives the low and high ends of chosen cells."""
    if (ordered := _sorted_alike(windows)) is not None:
        cells = _find_cells(*ordered.reach())
        return cells, lambda chosen: _cell_ends(ordered, cells.started[chosen] - 1, cells.stopped[chosen])
    large = len(windows) > ROWS_PER_TASK // 2
    (starts, by_low), (stops, by_high) = in_threads(sort_with_order, windows.reach(), large)
    cells = _find_cells(starts, stops)
    first, stop, stop_of_row = np.zeros((3, len(windows)), np.uint32)
    _number_rows(cells.stopped, cells.started, by_low, by_high, first, stop, stop_of_row)
    weights = UNIT_WEIGHTS if windows.weights is None else windows.weights[by_low] / windows.weights.max()
    ranges = Ranges(first, stop, weights, cells.cells, float(weights.sum()) or cells.total)
    open_rows = int(cells.started[0]) + ranges.rows - int(cells.stopped[-1])
    if _ROWS_PER_CELL * ranges.cells < ranges.rows or _ROWS_PER_OPEN_ROW * open_rows > ranges.rows:
        ranges = ranges.restrict(np.arange(ranges.cells))
    return ranges, lambda chosen: _cell_ends(windows, by_low[cells.started[chosen] - 1], by_high[cells.stopped[chosen]])


def _sorted_alike(windows: Windows) -> Windows | None:
    """With one width and nothing else to tell rows apart, the k-th low end belongs with the k-th high end."""
    narrowest, widest, rows = windows.widths
    similar = rows == len(windows) and widest <= _SIMILAR_WIDTHS * narrowest
    if not similar or windows.weights is not None or windows.cut is not None:
        return None
    low, high = windows.low, windows.high
    clearest = np.argmin(np.abs(high[:_ROWS_FOR_WIDTH]))
    width = high[clearest] - low[clearest]
    scale = windows.ties[1] + abs(high[clearest])

    def differ(share: float) -> bool:
        return any(in_slices(lambda part: _count_others(low[part], high[part], width, share, scale), len(low)))

    if not differ(0.0):
        return windows.with_ends((high := np.sort(high)) - width, high)
    if narrowest < widest and (windows.whole or differ(_HARMLESS_ROUNDING)):
        return None
    return windows.with_ends(*in_threads(np.sort, [low, high], len(low) > ROWS_PER_TASK))


def _find_cells(starts: Floats, stops: Floats) -> Staircase:
    """How many of the sorted closed ranges have stopped and have started at each cell."""
    passed, started = np.empty(len(starts), np.uint32), np.empty(len(starts), np.uint32)

    def count_passed(part: slice) -> None:
        borders = part.start + (part.stop - part.start) * np.arange(_LANES + 1) // _LANES
        next_stop = np.searchsorted(stops, starts.take(borders[:-1], mode="clip"))
        _count_passed(starts, stops, np.array([borders[:-1], next_stop, borders[1:]], np.uint64), passed)

    in_slices(count_passed, len(starts))
    cells = _keep_cells(passed, started)
    return Staircase(passed[:cells], started[:cells])


def _cell_ends(windows: Windows, opening: Ints, closing: Ints) -> tuple[Floats, Floats]:
    low, high = windows.low[opening], windows.high[closing]
    rounding, scale, narrowest = windows.ties
    point = high - low <= tie_slack(high, scale, narrowest, rounding)
    if windows.closed == "left":
        return low, np.where(point, low, high)
    return np.where(point, high, low), high


@bare_kernel
def _count_others(low: Floats, high: Floats, width: float, share: float, scale: float) -> int:
    others = 0
    for i in range(len(low)):
        others += abs(high[i] - width - low[i]) > share * (abs(high[i]) + scale)
    return others


@bare_kernel
def _count_passed(starts: Floats, stops: Floats, lanes: Ints, passed: Ints) -> None:
    """How many stops lie below each start. Each step of a merge waits for the last, so several merges take turns."""
    busy = True
    while busy:
        busy = False
        for lane in range(_LANES):
            i, j = lanes[0, lane], lanes[1, lane]
            if i < lanes[2, lane]:
                behind = np.uint64(stops[j] < starts[i])
                passed[i] = j
                busy = True
                lanes[0, lane], lanes[1, lane] = i + (behind ^ np.uint64(1)), j + behind


@bare_kernel
def _keep_cells(passed: Ints, started: Ints) -> int:
    """A start opens a cell if a stop comes before the next start. Keeps the entries of those, in place."""
    cells = np.uint64(0)
    for i in range(len(passed)):
        opens = i + 1 == len(passed) or passed[i + 1] > passed[i]
        passed[cells], started[cells] = passed[i], i + 1
        cells += np.uint64(opens)
    return np.int64(cells)  # type: ignore[return-value]


@bare_kernel
def _number_rows(
    stopped: Ints, started: Ints, by_low: Ints, by_high: Ints, first: Ints, stop: Ints, stop_of_row: Ints
) -> None:
    """Each row's range of cells, in the order of the low ends."""
    for cell in range(len(started)):
        stop[stopped[cell]] = 1
        first[started[cell] - 1] = 1
    opened = closed = 0
    for i in range(len(first)):
        first[i], opened = opened, opened + first[i]
        closed += stop[i]
        stop_of_row[np.uint64(by_high[i])] = closed
    for i in range(len(first)):
        stop[i] = stop_of_row[np.uint64(by_low[i])]
