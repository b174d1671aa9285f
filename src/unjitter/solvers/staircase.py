"""Unweighted rows whose ends ascend together, as those of one width do.

Each cell is then covered by a run of rows, and the rows between two steps of a distribution are alike. So a pass
visits the cells and never the rows.
"""

from typing import NamedTuple

import numpy as np

from unjitter.numerics.arrays import Bools, Floats, Ints
from unjitter.numerics.jit import bare_kernel
from unjitter.solvers.ranges import Ranges


class Staircase(NamedTuple):
    """Cell `j` is covered by rows `stopped[j] <= i < started[j]`. It does for the solver what `Ranges` does."""

    stopped: Ints
    started: Ints

    @property
    def cells(self) -> int:
        return len(self.started)

    @property
    def rows(self) -> int:
        return int(self.started[-1])

    @property
    def total(self) -> float:
        return float(self.rows)

    def gradient_at(self, support: Ints, mass: Floats) -> Floats:
        runs, starts = self._runs(support)
        out = np.empty(self.cells)
        _run_sums(self.stopped, self.started, starts, 1 / runs.row_probability(mass), out)
        return out

    def restrict(self, chosen: Ints) -> Ranges:
        return self._runs(chosen)[0]

    def piercing_cells(self) -> Bools:
        chosen = np.zeros(self.cells, bool)
        _pierce(self.stopped, self.started, chosen)
        return chosen

    def _runs(self, chosen: Ints) -> tuple[Ranges, Ints]:
        """The runs of rows that the chosen cells cannot tell apart; where each starts, and where the last stops."""
        starts, first, stop = np.empty((3, 2 * len(chosen) + 1), np.uint32)
        runs = _find_runs(self.stopped[chosen], self.started[chosen], starts, first, stop)
        weights = (starts[1 : runs + 1] - starts[:runs]).astype(float)
        return Ranges(first[:runs], stop[:runs], weights, len(chosen), self.total), starts[: runs + 1]


@bare_kernel
def _find_runs(stopped: Ints, started: Ints, starts: Ints, first: Ints, stop: Ints) -> int:
    a = b = runs = row = 0
    while a < len(started):
        while b < len(stopped) and stopped[b] <= row:
            b += 1
        starts[runs], first[runs], stop[runs] = row, a, b
        row = np.int64(started[a] if b == len(stopped) else min(started[a], stopped[b]))  # type: ignore[assignment]
        a += started[a] == row
        runs += 1
    starts[runs] = row
    return runs


@bare_kernel
def _run_sums(stopped: Ints, started: Ints, starts: Ints, ratios: Floats, out: Floats) -> None:
    """A running sum over rows is linear within a run, so each stretch of cells needs just two slopes."""
    cell = low = high = 0
    between = 0.0  # the sum over the runs from `low` up to `high`
    while cell < len(out):
        while starts[high + 1] < started[cell]:
            between += ratios[high] * (starts[high + 1] - starts[high])
            high += 1
        while starts[low + 1] <= stopped[cell]:
            between -= ratios[low] * (starts[low + 1] - starts[low])
            low += 1
        rise, fall = ratios[high], ratios[low]
        top, bottom = starts[high], starts[low]
        last_started, next_stopped = starts[high + 1], starts[low + 1]
        j = np.uint64(cell)
        while j < np.uint64(len(out)) and started[j] <= last_started and stopped[j] < next_stopped:
            out[j] = between + rise * np.int64(started[j] - top) - fall * np.int64(stopped[j] - bottom)
            j += np.uint64(1)
        cell = np.int64(j)  # type: ignore[assignment]


@bare_kernel
def _pierce(stopped: Ints, started: Ints, chosen: Bools) -> None:
    """Take the last cell of the first row that is still empty."""
    reached = np.uint32(0)
    for j in range(len(chosen) - 1):
        if stopped[j + 1] > reached:
            chosen[j] = True
            reached = started[j]
    chosen[-1] = reached < started[-1]
