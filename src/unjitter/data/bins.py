"""A histogram's edges and counts, as windows with weights."""

from collections.abc import Callable
from typing import Any

import numpy as np

from unjitter.data.columns import Column, as_column
from unjitter.data.scales import Scale, choose_scale
from unjitter.numerics.arrays import Floats
from unjitter.numerics.errors import InputError

# Cumulative rates are sums of doubles, so they may fall by this share through rounding alone.
_ROUNDING = 1e-12


def as_bins(edges: Any, counts: Any, cumulative: bool) -> tuple[Column, Column, Floats]:
    """The low edges, the high edges and the count in each bin."""
    column, given = as_column(edges, "the edges"), as_column(counts, "the counts")
    if len(column.shape) != 1 or len(given.shape) != 1:
        raise InputError("the edges and the counts must each be a list with one dimension")
    if len(column.values) != len(given.values) + 1:
        found = f"{len(column.values)} edges and {len(given.values)} counts"
        raise InputError(f"there must be one more edge than there are counts, but there are {found}")
    scale = choose_scale([column, column]).centred([column], None)
    places = scale.encode(column, "the edges")
    if scale.kind != "number":  # times have no infinity, so a missing outer edge is an open one
        places[[0, -1]] = np.where(np.isnan(places[[0, -1]]), [-np.inf, np.inf], places[[0, -1]])
    if np.isnan(places).any():
        raise InputError(f"edge number {np.isnan(places).argmax() + 1} is missing; write inf for an open top")

    def edge(i: int) -> str:
        return show_edge(places[i], scale)

    if (falling := places[1:] <= places[:-1]).any():
        first = int(falling.argmax())
        raise InputError(f"the edges must rise, but {edge(first)} is followed by {edge(first + 1)}")
    weights = bin_counts(given.numbers("the counts"), cumulative, lambda i: f"from {edge(i)} to {edge(i + 1)}")
    return column.take(slice(None, -1)), column.take(slice(1, None)), weights


def show_edge(place: float, scale: Scale) -> str:
    return scale.show(place) if np.isfinite(place) else str(place)


def lowest_edge(first_top: float) -> float:
    """Where a bin starts of which only the top is given, by the rule of Prometheus's `histogram_quantile`."""
    return 0.0 if 0 < first_top < np.inf else -np.inf


def bin_counts(counts: Floats, cumulative: bool, span: Callable[[int], str]) -> Floats:
    """The count in each of some ascending bins. An error names a bin by its `span`."""
    if (faulty := ~((counts >= 0) & (counts < np.inf))).any():
        first = int(faulty.argmax())
        raise InputError(
            f"the bucket {span(first)} has a count of {counts[first]:.12g}: it must be finite, and 0 or more"
        )
    if not cumulative:
        return counts
    own = np.diff(counts, prepend=0)
    if (falling := own < -_ROUNDING * counts).any():
        first = int(falling.argmax())
        fall = f"falls from {counts[first - 1]:.12g} to {counts[first]:.12g}"
        raise InputError(f"cumulative counts cannot decrease, but the count {fall} in the bucket {span(first)}")
    return np.where(own > _ROUNDING * counts * (counts != np.rint(counts)), own, 0)
