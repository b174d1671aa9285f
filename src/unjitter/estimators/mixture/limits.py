"""Truncation in the default method: rows' limits as windows with negative counts, and the rows that were not seen."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from unjitter.estimators.mixture.bins import Bins, binned, nearest_knots
from unjitter.estimators.mixture.points import room_at_points
from unjitter.estimators.mixture.standardized import SUMMARY_ROWS, StandardizedWindows
from unjitter.likelihoods.observations import Observations
from unjitter.likelihoods.windows import Windows
from unjitter.numerics.arrays import Floats, Ints, sum_by
from unjitter.numerics.ties import dodged, grid_below

# The limits on each side get so many knots of their own, on a grid of this spacing so that none is a row's.
_KNOTS, _SPACING = 48, 1 / 256
# Mass that hardly any row could have seen costs the likelihood nothing, and the prior would often put most of it
# there. So the prior is also as if this many of the rows had been free of limits.
FREE_ROWS = 3
# Among fewer rows than about this, one event makes a step that is mostly chance.
_STANDING_IN = 20


def with_knots_for(limits: Windows, windows: StandardizedWindows) -> StandardizedWindows:
    """Where few values lie, many rows may still enter or leave."""
    knots = [windows.fixed_knots]
    for ends in (limits.low, limits.high):
        places = windows.place(np.sort(ends)[:: 1 + len(ends) // SUMMARY_ROWS])
        if len(places := places[np.isfinite(places)]):
            levels = (np.arange(_KNOTS) + dodged(0.5)) / _KNOTS
            knots.append(grid_below(np.quantile(places, levels, method="lower"), _SPACING))
    return replace(windows, fixed_knots=np.concatenate(knots))


def merge_limits(
    rows: Observations, limits: Windows, windows: StandardizedWindows, points: Floats, knots: Floats
) -> Bins:
    """On the knots of the rows' own bins. Each row's limits still hold its window, or the likelihood had no bound."""

    def on_knots(each: Windows) -> tuple[Ints, Ints]:
        low, high = windows.place(each.low), windows.place(each.high)
        if len(points):
            both = (low == high) | (each.closed == "both") | (False if each.cut is None else each.cut)
            low = low - room_at_points(windows.place(points), low, both | (each.closed == "left"))
            high = high + room_at_points(windows.place(points), high, both | (each.closed == "right"))
        return nearest_knots(knots, *np.clip([low, high], windows.lowest, windows.highest))

    (first, stop), (least, most) = on_knots(rows.windows), on_knots(limits)
    counts = rows.terms.counts / windows.design_effect
    return binned(knots, np.minimum(least, first), np.maximum(most, stop), counts, np.zeros(len(first), bool))


def signed_counts(rows: Floats, limits: Floats) -> Floats:
    """For a window that holds everything, which keeps the mass counted in rows; for the rows; and for their limits."""
    share = rows.sum() / (rows.sum() + FREE_ROWS)
    return np.concatenate(([share * rows.sum()], rows, -share * limits))


def over_limits(bins: Bins, limits: Bins, windows: StandardizedWindows) -> Bins:
    """All the windows of a truncated likelihood. The first holds everything."""
    low = np.concatenate(([windows.lowest], bins.low, limits.low))
    high = np.concatenate(([windows.highest], bins.high, limits.high))
    counts = signed_counts(bins.counts, limits.counts)
    ends, which = np.unique(np.column_stack((low, high)), axis=0, return_inverse=True)
    counts = sum_by(which.ravel(), counts)  # NumPy 2.0.0 gives `which` a second axis
    return Bins(ends[:, 0].copy(), ends[:, 1].copy(), counts, counts, bins.knots)


class Unseen(NamedTuple):
    """How the rows that were seen stand for all: a `factor` for those in each cell, and rows `added` by the fit."""

    factor: Floats
    added: Floats

    @classmethod
    def of(cls, mass: Floats, ratios: Floats, watching: Floats) -> Self:
        """`ratios` are the rows' counts over their masses within limits, which `watching` sums for each cell.

        So many rows could have seen each cell, and its share is its rows over them. Where they are few, the fit
        stands in for some more, up to Turnbull's (1976) ghosts: all those that could not.
        """
        everyone, watching = ratios.sum() * mass.sum(), watching * mass.sum()
        standing_in = np.clip(everyone - watching, 0, _STANDING_IN)
        factor = mass.sum() / (watching + standing_in)
        return cls(factor, factor * standing_in * mass / mass.sum())

    def with_seen(self, posterior: Floats) -> Floats:
        return self.factor * posterior + self.added
