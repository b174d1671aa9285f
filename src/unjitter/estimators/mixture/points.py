"""Values that matter as single points: bounds, those that exact rows repeat, and those where closed ends touch.

Elsewhere the method works with stretches, and it makes no difference whether a window holds its ends.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from unjitter.estimators.mixture.standardized import SEVERAL_ROWS, StandardizedWindows
from unjitter.likelihoods.observations import Observations
from unjitter.likelihoods.tally import Tally
from unjitter.numerics.arrays import Bools, Floats, sum_by
from unjitter.numerics.ties import dodged

# A spike's mass counts unseen rows too, so under truncation a chance tie would distort it. Only heaps are points.
_HEAP_ROWS, _HEAP_SHARE = dodged(4), dodged(0.01)
_MOST_POINTS = 200  # each adds bins
# A point becomes a cell that reaches this many units to either side. An end within a small part of that is on it.
_RADIUS, _ON_POINT = 1e-5, 1e-7
# Binning moves ends to the nearest knot. One this far towards the next end keeps other windows off the point.
_TOWARDS_NEXT = dodged(0.7)


def find_points(tally: Tally, rows: Observations) -> Floats:
    """Of the points that rows share, those that most depend on, ascending."""
    exact = tally.low == tally.high
    if not (exact.any() or rows.windows.closed == "both") or (exact.all() and rows.truncation is None):
        return np.empty(0)
    one_row = rows.design_effect
    if rows.windows.closed == "both":
        values, which = np.unique(np.concatenate((tally.low, tally.high)), return_inverse=True)
        weights = np.minimum(*(sum_by(side, tally.counts, len(values)) for side in np.split(which, 2)))
        shared = (weights > 0) & (sum_by(which, np.tile(np.where(exact, 0.5, 1) * tally.counts, 2)) > one_row)
    else:
        values, weights = tally.low[exact], tally.counts[exact]
        shared = (weights > SEVERAL_ROWS * one_row) | np.isin(values, rows.bounds)
    if rows.truncation is not None:
        shared &= weights > max(_HEAP_ROWS * one_row, _HEAP_SHARE * tally.counts.sum())
    shared &= np.isfinite(values)
    return np.sort(values[shared][np.argsort(-weights[shared], kind="stable")[:_MOST_POINTS]])


def held_bounds(tally: Tally, rows: Observations, windows: StandardizedWindows) -> Floats:
    """The bounds that some window holds. Values often pile up there, as zeros or at a cap."""
    near = np.isfinite([windows.lowest, windows.highest])
    if rows.step is not None or not near.any():
        return np.empty(0)
    sides = zip(rows.bounds, (tally.low, tally.high), rows.closed_ends(tally), strict=True)
    held = np.array([(holds & (ends == bound)).any() for bound, ends, holds in sides])
    return np.compress(near & held, rows.bounds)


def make_room(windows: StandardizedWindows, points: Floats, closed: tuple[Bools, Bools]) -> StandardizedWindows:
    """Give each point a tiny cell, which closed ends there take in and open ends leave out."""
    places = windows.place(points)
    outwards = partial(room_at_points, places)
    low, high = windows.low - outwards(windows.low, closed[0]), windows.high + outwards(windows.high, closed[1])
    below, above = float(outwards(windows.lowest, True)), float(outwards(windows.highest, True))
    knots = [places - _RADIUS, places + _RADIUS]
    for ends, side in (high if windows.one_width else np.sort(high), 1), (-low[::-1], -1):
        following = np.searchsorted(ends, side * places + 2 * _RADIUS)
        nearest = side * ends[following.clip(max=len(ends) - 1)]
        knots.append((places + _TOWARDS_NEXT * (nearest - places))[(following < len(ends)) & np.isfinite(nearest)])
    return replace(
        windows,
        low=low,
        high=high,
        lowest=windows.lowest - below,
        highest=windows.highest + above,
        fixed_knots=np.concatenate(knots),
        pins=(float(windows.lowest) if below else -np.inf, float(windows.highest) if above else np.inf),
    )


def room_at_points(places: Floats, ends: Floats | float, holds: Bools | bool) -> Floats:
    """How far outwards each end moves, to take in the cell of a point that it is on, or to leave it out."""
    return np.where(np.abs(_nearest(places, ends) - ends) < _ON_POINT, np.where(holds, _RADIUS, -_RADIUS), 0)


def to_user(knots: Floats, windows: StandardizedWindows, points: Floats) -> Floats:
    """Knots in the user's units, with the cell of each point shut on it."""
    values = windows.value(knots)
    if not len(points):
        return values
    nearest = _nearest(points, values)
    return np.where(np.abs(windows.place(nearest) - knots) < _RADIUS + _ON_POINT, nearest, values)


def _nearest(ascending: Floats, values: Floats | float) -> Floats:
    return ascending[np.searchsorted((ascending[1:] + ascending[:-1]) / 2, values)]
