"""Rows as ranges of cells, and the passes over them that the solver is made of."""

from typing import NamedTuple

import numpy as np

from unjitter.numerics.arrays import Bools, Floats, Ints
from unjitter.numerics.jit import bare_kernel
from unjitter.numerics.threads import ROWS_PER_TASK, in_slices

UNIT_WEIGHTS: Floats = np.empty(0)


class Ranges(NamedTuple):
    """Row `i` covers cells `first[i] <= j < stop[i]`. `first` ascends; no weights means all 1; they sum to `total`."""

    first: Ints
    stop: Ints
    weights: Floats
    cells: int
    total: float

    @property
    def rows(self) -> int:
        return len(self.first)

    def row_probability(self, mass: Floats) -> Floats:
        """Each row's probability: the mass that it covers."""
        sums = np.empty((self.cells + 1, 2))
        out = np.empty(self.rows)
        _running_sums(mass, sums)
        if self.rows <= ROWS_PER_TASK:
            _differences(self.first, self.stop, sums, out)
        else:
            in_slices(lambda part: _differences(self.first[part], self.stop[part], sums, out[part]), self.rows)
        return out

    def gradient(self, mass: Floats) -> Floats:
        """For each cell, the sum of weight / probability over the rows that cover it."""
        ratios = self.row_probability(mass)
        return self.cover(np.divide(self.weights if len(self.weights) else 1.0, ratios, out=ratios))

    def cover(self, values: Floats) -> Floats:
        """For each cell, the sum of the values of the rows that cover it."""
        out = self.changes(values)
        _accumulate(out)
        return out[:-1]

    def changes(self, values: Floats) -> Floats:
        """At each boundary between cells, the values of the rows that start there less those of the rows that stop."""
        out = np.zeros(self.cells + 1)
        _changes(self.first, self.stop, values, out)
        return out

    def gradient_at(self, support: Ints, mass: Floats) -> Floats:
        """The gradient where only the cells in `support` have mass."""
        spread = np.zeros(self.cells)
        spread[support] = mass
        return self.gradient(spread)

    def restrict(self, chosen: Ints) -> "Ranges":
        """The same rows on the chosen cells alone, merging those that then cover the same cells."""
        first, stop = np.empty((2, self.rows), np.uint32)
        merged = np.empty(self.rows)
        latest = np.zeros(len(chosen) + 1, np.uint32)
        rows = _merge_rows(self.first, self.stop, self.weights, self._ranks(chosen), latest, first, stop, merged)
        return Ranges(first[:rows], stop[:rows], merged[:rows], len(chosen), self.total)

    def renumber(self, chosen: Ints) -> "Ranges":
        """The same rows on the chosen cells alone, one for one."""
        ranks = self._ranks(chosen)
        return Ranges(ranks.take(self.first), ranks.take(self.stop), self.weights, len(chosen), self.total)

    def _ranks(self, chosen: Ints) -> Ints:
        """How many chosen cells lie before each boundary."""
        ranks = np.zeros(self.cells + 1, np.uint32)
        ranks[1:][chosen] = 1
        _accumulate(ranks)
        return ranks

    def piercing_cells(self) -> Bools:
        """The fewest cells that leave no row empty."""
        chosen = np.zeros(self.cells, bool)
        _pierce(self.first, self.stop, chosen)
        return chosen


@bare_kernel
def _running_sums(mass: Floats, sums: Floats) -> None:
    """Each is carried with its rounding error, so that a small difference keeps its digits."""
    total = error = 0.0
    sums[0, 0] = sums[0, 1] = 0.0
    for j in range(len(mass)):
        grown = total + mass[j]
        added = grown - total
        error += (total - (grown - added)) + (mass[j] - added)
        total = grown
        sums[j + 1, 0], sums[j + 1, 1] = total, error


@bare_kernel
def _differences(first: Ints, stop: Ints, sums: Floats, out: Floats) -> None:
    for i in range(len(first)):
        out[i] = (sums[stop[i], 0] - sums[first[i], 0]) + (sums[stop[i], 1] - sums[first[i], 1])


@bare_kernel
def _changes(first: Ints, stop: Ints, values: Floats, out: Floats) -> None:
    for i in range(len(first)):
        out[first[i]] += values[i]
        out[stop[i]] -= values[i]


@bare_kernel
def _accumulate(values: Floats | Ints) -> None:
    """`np.cumsum` in place. NumPy's own would slow small fits by a tenth."""
    total = values[0]
    for j in range(1, len(values)):
        total = values[j] = total + values[j]


@bare_kernel
def _merge_rows(
    first: Ints, stop: Ints, weights: Floats, rank: Ints, latest: Ints, new_first: Ints, new_stop: Ints, merged: Floats
) -> int:
    """`latest[b]` is one past the newest merged row that stops at `b`."""
    weighted = len(weights) > 0
    rows = begun = current = np.uint32(0)
    for i in range(len(first)):
        a, b = rank[first[i]], rank[stop[i]]
        begun = begun if a == current else rows
        current = a
        # Written whether or not the row is new, since a branch here is unpredictable.
        new_first[rows], new_stop[rows], merged[rows] = a, b, 0.0
        new = latest[b] <= begun
        rows = np.uint32(rows + new)
        row = latest[b] = max(latest[b], np.uint32(rows * new))
        merged[np.uint32(row - np.uint32(1))] += weights[i] if weighted else 1.0
    return np.int64(rows)  # type: ignore[return-value]


@bare_kernel
def _pierce(first: Ints, stop: Ints, chosen: Bools) -> None:
    nearest = len(chosen)
    for i in range(len(first) - 1, -1, -1):
        if stop[i] <= nearest:
            nearest = np.int64(first[i])  # type: ignore[assignment]
            chosen[nearest] = True
