"""From drawn mixtures to masses on cells: the posterior mean."""

import numpy as np

from unjitter.estimators.mixture.axis import Axis
from unjitter.estimators.mixture.bins import Bins, distinct
from unjitter.estimators.mixture.lattice import Lattice
from unjitter.estimators.mixture.ranked_knots import LONG
from unjitter.estimators.mixture.sampling import mass_between
from unjitter.estimators.mixture.shapes import KIND, SHAPES, SPIKE
from unjitter.estimators.mixture.standardized import MARGIN, SAME_PLACE, StandardizedWindows
from unjitter.likelihoods.histogram import rebinned
from unjitter.numerics.arrays import Floats, sum_by
from unjitter.numerics.ties import dodged

# The rows' worth of mass that is kept for a value unlike any seen.
_UNSEEN = 0.05
# Cells beyond the outermost ends double in length, up to so many units out.
_MARGINS = np.array([0.25, 0.5, 1, 2, MARGIN, np.inf])
# A long cell that so many rows cross is cut into so many parts, or its rows' intervals would ignore the slope in it.
_MANY_CROSSING, _PARTS = dodged(5), 16


def mean_mixture(
    components: Floats, ends: Floats, finer: Floats, bins: Bins, windows: StandardizedWindows, lattice: Lattice | None
) -> tuple[Floats, Floats]:
    """Knots, among them the `ends` of the bins and any `finer` ones, and the mass between them, in rows."""
    ends = _with_margins(ends, windows, lattice)
    knots = ends
    if not windows.one_width:
        knots = _split_long_cells(distinct(np.union1d(ends, finer.clip(ends[0], ends[-1]))), bins, windows)
    spikes = components[:, KIND] == SPIKE
    rounded = components[:, KIND] >= len(SHAPES)
    mass = mass_between(components[~(spikes | rounded)], knots, windows)
    # The likelihood cannot place a spike between two ends, so where it was drawn there is only noise.
    mass += rebinned(ends, mass_between(components[spikes], ends, windows), knots)
    if lattice is not None and rounded.any():
        coarse = np.concatenate(
            (knots[knots < lattice.first], lattice.around_points(lattice.blur), knots[knots > lattice.last])
        )
        coarse = distinct(np.clip(coarse, windows.lowest, windows.highest))
        mass += rebinned(coarse, mass_between(components[rounded], coarse, windows, lattice), knots)
    return knots, with_unseen(mass, knots, windows)


def with_unseen(mass: Floats, knots: Floats, windows: StandardizedWindows) -> Floats:
    """With a little everywhere, for values unlike any seen."""
    widths = np.diff(knots)
    return np.maximum(mass, 0) + np.where(np.isinf(widths), 1, widths) * _unseen_density(knots, windows)


def _with_margins(ends: Floats, windows: StandardizedWindows, lattice: Lattice | None) -> Floats:
    ends = np.concatenate((ends, windows.fixed_knots))
    ends = ends[np.isfinite(ends)]
    # A logarithmic axis would stretch the upper margin without limit, so it goes on at the axis's last slope.
    above = _MARGINS if windows.axis == Axis() else np.log1p(_MARGINS * windows.unit) / windows.unit
    knots = [ends, ends.min() - _MARGINS, ends.max() + above]
    if lattice is not None:
        knots.append(lattice.around_points(lattice.blur))
    return distinct(np.sort(np.clip(np.concatenate(knots), windows.lowest, windows.highest)))


def _split_long_cells(knots: Floats, bins: Bins, windows: StandardizedWindows) -> Floats:
    """Within a long stretch that many rows cross and none ends in, keep the slope that the mixture gives it."""
    widths = np.diff(knots)
    crossing = np.cumsum(
        sum_by(np.searchsorted(knots, bins.low - SAME_PLACE), bins.counts, len(knots) + 1)
        - sum_by(np.searchsorted(knots, bins.high - SAME_PLACE), bins.counts, len(knots) + 1)
    )
    long = (widths > LONG * windows.spread) & (widths < np.inf) & (crossing[: len(widths)] > _MANY_CROSSING)
    inner = knots[:-1][long, None] + widths[long, None] * np.arange(1, _PARTS) / _PARTS
    return np.sort(np.append(knots, inner))


def _unseen_density(knots: Floats, windows: StandardizedWindows) -> Floats:
    """The prior's own density across each cell; across an open one, that at its finite end."""
    heights = np.hypot(windows.spread, knots)
    if np.isinf(knots[0]):
        heights[0] = heights[1]
    if np.isinf(knots[-1]):
        heights[-1] = heights[-2]
    return _UNSEEN * windows.spread / np.pi / heights[:-1] / heights[1:]
