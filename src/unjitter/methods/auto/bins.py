"""Merging rows whose windows nearly agree, so that a move of the chain costs little however many rows there are.

Ends move to shared knots. Windows that only averaged their rows' ends would overlap unevenly, and the chain would put
spikes in the overlaps.
"""

from typing import NamedTuple

import numpy as np

from unjitter.core.arrays import Floats, sum_by
from unjitter.core.distribution import Distribution
from unjitter.methods.auto.frame import Frame
from unjitter.methods.auto.lattice import Lattice

FEW_WINDOWS = 200
SPACING = 1 / 32
_COARSEST = 1 / 8
_ENOUGH_BINS = 1500
# Fractions that no recorded value is likely to hit, so that rounding error does not decide where an end goes.
OFFSET, _HALFWAY = 0.3183, 0.4967


class Bins(NamedTuple):
    """Windows of positive width, ascending by low end, with their counts, and of those the rows that are not exact."""

    low: Floats
    high: Floats
    counts: Floats
    inexact: Floats


def merge_rows(frame: Frame, rough: Distribution | None, lattice: Lattice | None) -> Bins:
    """`rough` is an NPMLE, which shows where the ends must stay sharp. Without one, no rows are merged."""
    if rough is None:
        return _widen_points(frame)
    ends = frame.low[np.isfinite(frame.low)], frame.high[np.isfinite(frame.high)]
    spacing, sharp = SPACING, _sharp_knots(frame, rough, lattice)
    while True:
        knots = _knots(frame, ends, spacing, sharp)
        bins = _snap(frame, knots)
        if len(bins.counts) <= _ENOUGH_BINS or spacing >= _COARSEST:
            return bins
        spacing *= 2 if len(bins.counts) < 4 * _ENOUGH_BINS or spacing > SPACING else 4


def _widen_points(frame: Frame) -> Bins:
    narrow = frame.high - frame.low < SPACING / 2
    if not narrow.any():
        return Bins(frame.low, frame.high, frame.counts, frame.counts)
    low = np.where(narrow, np.maximum(frame.high - (frame.step or SPACING), frame.lowest), frame.low)
    high = np.where(narrow, np.minimum(low + (frame.step or SPACING), frame.highest), frame.high)
    order = np.argsort(low, kind="stable")
    return Bins(low[order], high[order], frame.counts[order], (frame.counts * (frame.low < frame.high))[order])


def _sharp_knots(frame: Frame, rough: Distribution, lattice: Lattice | None) -> Floats:
    """Knots that close in on each heavy cell, down to the gap between rows; and either side of each lattice point."""
    reach = np.searchsorted(rough.high, rough.high + np.array([[-0.4967], [0.4967]]))
    nearby = np.diff(rough.cumulative[reach], axis=0)[0]
    heavy = (rough.mass > 0.1503 * nearby) & (rough.mass * frame.total > 20.03) & (rough.high - rough.low < 1.01)
    cells = np.flatnonzero(heavy)
    offsets = 0.7071 * SPACING * 0.4 ** np.arange(10)
    offsets = np.where(offsets * frame.total * nearby[cells, None] > 1.03, offsets, 0)
    offsets = np.column_stack((offsets, np.zeros(len(cells))))
    knots = [(rough.low[cells, None] - offsets).ravel(), (rough.high[cells, None] + offsets).ravel()]
    if lattice is not None:
        knots.append(lattice.blurred_points)
    return np.concatenate(knots)


def _knots(frame: Frame, ends: tuple[Floats, Floats], spacing: float, sharp: Floats) -> Floats:
    """A grid where there are ends, and the sharp knots; all on the steps in which ends were recorded, if any."""
    through = OFFSET * spacing
    if frame.step:
        spacing = frame.step * max(round(spacing / frame.step + 0.01), 1)
        through = np.concatenate([end[len(end) // 2 :][:1] for end in ends[::-1]])[0]
        sharp = through + frame.step * np.rint((sharp - through) / frame.step + 0.01)
    grids = [grid_around(end, through, spacing) for end in ends]
    knots = np.unique(np.concatenate((*grids, sharp, [frame.lowest, frame.highest])).clip(frame.lowest, frame.highest))
    return knots[np.append(True, np.diff(knots) > 1e-8)]  # type: ignore[no-any-return]


def grid_around(ends: Floats, through: float, spacing: float) -> Floats:
    """The lines of a grid on either side of each end."""
    lines = np.floor((ends - through) / spacing + 1e-6)
    lines = np.unique(lines[np.diff(lines, prepend=-np.inf) != 0])
    return through + spacing * np.union1d(lines, lines + 1)  # type: ignore[no-any-return]


def _snap(frame: Frame, knots: Floats) -> Bins:
    with np.errstate(invalid="ignore"):
        borders = knots[:-1] + _HALFWAY * np.diff(knots)
    borders = np.where(np.isfinite(borders), borders, np.where(np.isinf(knots[:-1]), -1e300, 1e300))
    first, stop = np.searchsorted(borders, frame.low), np.searchsorted(borders, frame.high)
    # A window that would vanish takes the cell that holds it.
    narrow = np.flatnonzero(first == stop)
    stop[narrow] = np.clip(np.searchsorted(knots, frame.high[narrow] - 1e-9), 1, len(knots) - 1)
    first[narrow] = stop[narrow] - 1
    keys, which = np.unique(first * len(knots) + stop, return_inverse=True)
    counts, exact = sum_by(which, frame.counts), narrow[frame.low[narrow] == frame.high[narrow]]
    inexact = counts - sum_by(which[exact], frame.counts[exact], len(keys))
    return Bins(knots[keys // len(knots)], knots[keys % len(knots)], counts, inexact)
