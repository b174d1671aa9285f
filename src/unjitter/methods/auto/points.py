"""Values that matter as single points: those that exact rows repeat, or where closed ends touch.

Elsewhere the method works with stretches, and it makes no difference whether a window holds its ends.
"""

from dataclasses import replace

import numpy as np

from unjitter.core.arrays import Bools, Floats, sum_by
from unjitter.core.rows import Rows
from unjitter.core.tally import Tally
from unjitter.methods.auto.frame import Frame

_MOST_POINTS = 200
# A point becomes a cell that reaches this many units to either side.
_RADIUS = 1e-5


def find_points(tally: Tally, rows: Rows) -> Floats:
    """The points that most rows depend on, ascending."""
    exact = tally.low == tally.high
    if not (exact.any() or rows.windows.closed == "both") or exact.all():
        return np.empty(0)
    if rows.windows.closed == "both":
        values, which = np.unique(np.concatenate((tally.low, tally.high)), return_inverse=True)
        weights = np.minimum(*(sum_by(side, tally.counts, len(values)) for side in np.split(which, 2)))
        shared = (weights > 0) & (sum_by(which, np.tile(np.where(exact, 0.5, 1) * tally.counts, 2)) > tally.copies)
    else:
        values, weights = tally.low[exact], tally.counts[exact]
        shared = (weights > 1.5 * tally.copies) | np.isin(values, rows.bounds)
    shared &= np.isfinite(values)
    return np.sort(values[shared][np.argsort(-weights[shared], kind="stable")[:_MOST_POINTS]])


def make_room(frame: Frame, points: Floats, closed: tuple[Bools, Bools]) -> Frame:
    """Give each point a tiny cell, which closed ends there take in and open ends leave out."""
    if not len(points):
        return frame
    places = (points - frame.origin) / frame.unit

    def outwards(ends: Floats | float, holds: Bools | bool) -> Floats:
        return np.where(np.abs(_nearest(places, ends) - ends) < _RADIUS / 100, np.where(holds, _RADIUS, -_RADIUS), 0)

    return replace(
        frame,
        low=frame.low - outwards(frame.low, closed[0]),
        high=frame.high + outwards(frame.high, closed[1]),
        lowest=float(frame.lowest - outwards(frame.lowest, True)),
        highest=float(frame.highest + outwards(frame.highest, True)),
        fixed_knots=np.add.outer(places, [-_RADIUS, _RADIUS]).ravel(),
        ascend_together=False,
    )


def to_user(knots: Floats, frame: Frame, points: Floats) -> Floats:
    """Knots in the user's units, with the cell of each point shut on it."""
    values = frame.origin + frame.unit * knots
    if not len(points):
        return values
    nearest = _nearest(points, values)
    return np.where(np.abs((nearest - frame.origin) / frame.unit - knots) < 1.01 * _RADIUS, nearest, values)


def _nearest(ascending: Floats, values: Floats | float) -> Floats:
    return ascending[np.searchsorted((ascending[1:] + ascending[:-1]) / 2, values)]
