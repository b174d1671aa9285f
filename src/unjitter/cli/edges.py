"""A table that has one edge and one count in each row, as bins."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unjitter.data.bins import bin_counts, lowest_edge, show_edge
from unjitter.data.columns import Column, missing_value
from unjitter.data.groups import Group
from unjitter.data.scales import choose_scale
from unjitter.numerics.arrays import Bools, Floats, Ints
from unjitter.numerics.errors import InputError, refuse_rows


class Bins(NamedTuple):
    """In the table's order. A row that only gives an edge has neither end. `description` says how it was read."""

    low: Column
    high: Column
    counts: Floats
    description: str


def bins_of(
    edges: Column, counts: Floats, groups: Sequence[Group], cumulative: bool, closed: str | None, bounded: bool
) -> Bins:
    """An edge belongs to its own row's bin, so it is the top unless bins are `closed` on the left.

    As NumPy gives them, there may be an edge more than there are counts. The row without a count then shows the side.
    """
    scale = choose_scale([edges, edges]).centred([edges], None)
    places = scale.encode(edges, "the edges")
    refuse_rows(np.isnan(places) & ~np.isnan(counts), lambda i: "the edge is missing; write inf for an open top")
    other, weights = np.full(len(places), -1), np.full(len(places), np.nan)
    is_top, from_zero = np.ones(len(places), bool), np.zeros(len(places), bool)
    edge_only, empty = False, 0
    may_start_at_zero = not bounded and edges.kind in "fm"
    for group in groups:
        rows = group.rows[~np.isnan(places[group.rows])]
        if not len(rows := rows[np.argsort(places[rows], kind="stable")]):
            continue
        if (repeated := np.diff(places[rows], prepend=np.nan) == 0).any():
            cause = "the edge is given twice: if the file holds several histograms, name their labels with --by"
            raise InputError(cause, int(rows[repeated.argmax()]))
        top = _edges_are_tops(places[rows] + scale.origin, counts[rows], cumulative, closed)
        is_top[rows] = top
        other[rows] = np.append(-1, rows[:-1]) if top else np.append(rows[1:], -1)
        from_zero[rows[0]] = top and may_start_at_zero and lowest_edge(places[rows[0]] + scale.origin) == 0
        outermost = rows[0 if top else -1]
        counted = rows[rows != outermost] if np.isnan(counts[outermost]) else rows
        if (missing := np.isnan(counts[counted])).any():
            raise InputError("the count is missing; write 0 for an empty bin", int(counted[missing.argmax()]))

        def span(i: int, counted: Ints = counted, top: bool = top, label: str | None = group.label) -> str:
            edge = show_edge(places[counted[i]], scale)
            return f"{'up to' if top else 'from'} {edge}" + f" of {label!r}" * (label is not None)

        if (found := bin_counts(counts[counted], cumulative, span)).any():
            weights[counted] = found
            edge_only |= len(counted) < len(rows)
        else:
            empty += 1

    if (unused := np.isnan(weights)).all():
        raise InputError("there is nothing to fit: every count is 0 or missing")
    tops = bool(is_top[~unused].all())
    if not tops and is_top[~unused].any():
        raise InputError("in some groups the edges are the tops of the bins, and in others the bottoms")
    own, beyond = _blanked(edges, unused), _beyond(edges, other, from_zero, unused, -np.inf if tops else np.inf)
    starts = " The lowest starts at 0." if (from_zero & ~unused).any() else ""
    starts += " A row with no count gives only an edge." * edge_only
    starts += f" Groups in which every count is 0 are left out: {empty:,}." * bool(empty)
    description = f"Each edge is the {'top' if tops else 'bottom'} of its row's bin.{starts}"
    return Bins(*((beyond, own) if tops else (own, beyond)), weights, description)


def _edges_are_tops(edges: Floats, counts: Floats, cumulative: bool, closed: str | None) -> bool:
    if cumulative or np.isnan(counts[0]) or (edges[-1] == np.inf and not np.isnan(counts[-1])):
        return True
    if np.isnan(counts[-1]) or edges[0] == -np.inf:
        return False
    if closed is None and edges[0] == 0 and counts[0] > 0:
        raise InputError(
            "the edges start at 0 and have no open top, so they may be the bottoms of the bins: add --closed left if "
            "they are, or --closed right if they are the tops"
        )
    return closed != "left"


def _blanked(column: Column, unused: Bools) -> Column:
    values = np.where(unused, missing_value(column.values.dtype), column.values)
    infinities = None if column.infinities is None else np.where(unused, 0, column.infinities)
    return replace(column, values=values, infinities=infinities)


def _beyond(edges: Column, other: Ints, from_zero: Bools, unused: Bools, open_end: float) -> Column:
    """Each row's other end: the edge of the `other` row, or where there is none, 0 or an open end."""
    column = _blanked(edges.take(other), unused | (other < 0))
    column.values[from_zero & ~unused] = 0
    if column.kind == "f":  # a missing end of a time is open already
        column.values[(other < 0) & ~from_zero & ~unused] = open_end
    return column
