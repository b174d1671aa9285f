"""Rows as ranges of cells, and the passes over them that the solver is made of."""

from typing import NamedTuple

import numpy as np

from unjitter.core.arrays import Bools, Floats, Ints
from unjitter.core.jit import kernel

UNIT_WEIGHTS: Floats = np.empty(0)


class Ranges(NamedTuple):
    """Row `i` covers cells `first[i] <= j < stop[i]`. `first` ascends; no weights means that all are 1."""

    first: Ints
    stop: Ints
    weights: Floats
    cells: int

    @property
    def total(self) -> float:
        return float(self.weights.sum()) if len(self.weights) else len(self.first)

    def covered(self, mass: Floats) -> Floats:
        """The mass that each row covers."""
        out = np.empty(len(self.first))
        _range_sums(self.first, self.stop, mass, np.empty((self.cells + 1, 2)), out)
        return out

    def gradient(self, mass: Floats) -> Floats:
        """For each cell, the sum of weight / covered mass over the rows that cover it."""
        out = np.zeros(self.cells + 1)
        _cover_sums(self.first, self.stop, self.weights, self.covered(mass), out)
        return out[:-1]

    def restrict(self, chosen: Bools) -> "Ranges":
        """The same rows on the chosen cells alone, merging those that then cover the same cells."""
        rank = np.empty(self.cells + 1, np.uint32)
        cells = _rank(chosen, rank)
        first, stop, weights = np.empty_like(self.first), np.empty_like(self.stop), np.empty(len(self.first))
        rows = _merge_rows(
            self.first, self.stop, self.weights, rank, np.zeros(cells + 1, np.uint32), first, stop, weights
        )
        return Ranges(first[:rows], stop[:rows], weights[:rows], cells)

    def renumber(self, chosen: Bools) -> "Ranges":
        """The same rows on the chosen cells alone, one for one."""
        rank = np.empty(self.cells + 1, np.uint32)
        cells = _rank(chosen, rank)
        return Ranges(rank.take(self.first), rank.take(self.stop), self.weights, cells)

    def piercing_cells(self) -> Bools:
        """The fewest cells that leave no row empty."""
        chosen = np.zeros(self.cells, bool)
        _pierce(self.first, self.stop, chosen)
        return chosen


@kernel
def _range_sums(first: Ints, stop: Ints, mass: Floats, sums: Floats, out: Floats) -> None:
    """Differences of a running sum, carried with its rounding error so that a small range keeps its digits."""
    total = error = 0.0
    sums[0, 0] = sums[0, 1] = 0.0
    for j in range(len(mass)):
        grown = total + mass[j]
        added = grown - total
        error += (total - (grown - added)) + (mass[j] - added)
        sums[j + 1, 0], sums[j + 1, 1], total = grown, error, grown
    for i in range(len(first)):
        out[i] = (sums[stop[i], 0] - sums[first[i], 0]) + (sums[stop[i], 1] - sums[first[i], 1])


@kernel
def _cover_sums(first: Ints, stop: Ints, weights: Floats, covered: Floats, out: Floats) -> None:
    weighted = len(weights) > 0
    for i in range(len(first)):
        ratio = (weights[i] if weighted else 1.0) / covered[i]
        out[first[i]] += ratio
        out[stop[i]] -= ratio
    total = 0.0
    for j in range(len(out)):
        total += out[j]
        out[j] = total


@kernel
def _rank(chosen: Bools, rank: Ints) -> int:
    count = rank[0] = 0
    for j in range(len(chosen)):
        count += chosen[j]
        rank[j + 1] = count
    return count


@kernel
def _merge_rows(
    first: Ints, stop: Ints, weights: Floats, rank: Ints, latest: Ints, new_first: Ints, new_stop: Ints, merged: Floats
) -> int:
    """`latest[b]` is one past the newest merged row that stops at `b`."""
    weighted, one = len(weights) > 0, np.uint32(1)
    rows = begun = current = np.uint32(0)
    for i in range(len(first)):
        a, b = rank[first[i]], rank[stop[i]]
        begun, current = (begun if a == current else rows), a
        row = latest[b]
        if row <= begun:
            new_first[rows], new_stop[rows], merged[rows] = a, b, 0.0
            row = rows = latest[b] = np.uint32(rows + one)
        merged[np.uint32(row - one)] += weights[i] if weighted else 1.0
    return np.int64(rows)  # type: ignore[return-value]


@kernel
def _pierce(first: Ints, stop: Ints, chosen: Bools) -> None:
    nearest = len(chosen)
    for i in range(len(first) - 1, -1, -1):
        if stop[i] <= nearest:
            nearest = np.int64(first[i])  # type: ignore[assignment]
            chosen[nearest] = True
