"""From drawn mixtures to masses on cells: the posterior mean."""

import numpy as np

from unjitter.estimators.mixture.axis import Axis
from unjitter.estimators.mixture.bins import OFFSET, SPACING, Bins, distinct, grid_around
from unjitter.estimators.mixture.evidence import gather, weighted_pieces
from unjitter.estimators.mixture.frame import MARGIN, Frame
from unjitter.estimators.mixture.histograms import rebinned
from unjitter.estimators.mixture.lattice import Lattice
from unjitter.estimators.mixture.ranked_knots import LONG
from unjitter.estimators.mixture.sampling import mass_in_windows
from unjitter.estimators.mixture.shapes import SHAPES, SPIKE
from unjitter.likelihoods.likelihood import FLAT
from unjitter.numerics.arrays import Floats, sum_by

# The rows' worth of mass that is kept for a value unlike any seen.
_UNSEEN = 0.05
# A narrow cell with this share of the mass is kept as it is.
_SPIKE_SHARE = 0.03
_MARGINS = np.array([0.25, 0.5, 1, 2, MARGIN, np.inf])
# A long cell that so many rows cross is cut into so many parts.
_MANY_CROSSING, _PARTS = 5.03, 16


def mean_mixture(
    components: Floats, ends: Floats, finer: Floats, bins: Bins, frame: Frame, lattice: Lattice | None
) -> tuple[Floats, Floats]:
    """Knots, among them the `ends` of the bins and any `finer` ones, and the mass between them, in rows."""
    ends = _with_margins(ends, frame, lattice)
    knots = ends
    if not frame.one_width:
        knots = _split_long_cells(distinct(np.union1d(ends, finer.clip(ends[0], ends[-1]))), bins, frame)
    spikes, rounded = components[:, 0] == SPIKE, components[:, 0] >= len(SHAPES)
    mass = _mass_in_cells(components[~(spikes | rounded)], knots, frame, None)
    # The likelihood cannot place a spike between two ends, so where it was drawn there is only noise.
    mass += rebinned(ends, _mass_in_cells(components[spikes], ends, frame, None), knots)
    if lattice is not None and rounded.any():
        coarse = np.concatenate(
            (knots[knots < lattice.first], lattice.around_points(lattice.blur), knots[knots > lattice.last])
        )
        coarse = distinct(np.clip(coarse, frame.lowest, frame.highest))
        mass += rebinned(coarse, _mass_in_cells(components[rounded], coarse, frame, lattice), knots)
    widths = np.diff(knots)
    return knots, np.maximum(mass, 0) + np.where(np.isinf(widths), 1, widths) * _unseen_density(knots, frame)


def _with_margins(ends: Floats, frame: Frame, lattice: Lattice | None) -> Floats:
    ends = np.concatenate((ends, frame.fixed_knots))
    ends = ends[np.isfinite(ends)]
    # A logarithmic axis would stretch the upper margin without limit, so it goes on at the axis's last slope.
    above = _MARGINS if frame.axis == Axis() else np.log1p(_MARGINS * frame.unit) / frame.unit
    knots = [ends, ends.min() - _MARGINS, ends.max() + above]
    if lattice is not None:
        knots.append(lattice.around_points(lattice.blur))
    return distinct(np.sort(np.clip(np.concatenate(knots), frame.lowest, frame.highest)))


def _split_long_cells(knots: Floats, bins: Bins, frame: Frame) -> Floats:
    """Within a long stretch that many rows cross and none ends in, keep the slope that the mixture gives it."""
    widths = np.diff(knots)
    crossing = np.cumsum(
        sum_by(np.searchsorted(knots, bins.low - 1e-8), bins.counts, len(knots) + 1)
        - sum_by(np.searchsorted(knots, bins.high - 1e-8), bins.counts, len(knots) + 1)
    )
    long = (widths > LONG * frame.spread) & (widths < np.inf) & (crossing[: len(widths)] > _MANY_CROSSING)
    inner = knots[:-1][long, None] + widths[long, None] * np.arange(1, _PARTS) / _PARTS
    return np.sort(np.append(knots, inner))


def _unseen_density(knots: Floats, frame: Frame) -> Floats:
    """The prior's own density across each cell; across an open one, that at its finite end."""
    heights = np.hypot(frame.spread, knots)
    heights[0], heights[-1] = (
        heights[at] if np.isfinite(heights[at]) else heights[by] for at, by in ((0, 1), (-1, -2))
    )
    return _UNSEEN * frame.spread / np.pi / heights[:-1] / heights[1:]


def _mass_in_cells(components: Floats, knots: Floats, frame: Frame, lattice: Lattice | None) -> Floats:
    unused = knots[1:]
    cells = Bins(knots[:-1], knots[1:], unused, unused)
    return mass_in_windows(gather(cells, weighted_pieces(cells, FLAT), frame, lattice), components)[: len(unused)]


def onto_grid(knots: Floats, *masses: Floats) -> tuple[Floats, list[Floats]]:
    """Replace knots that are the rows' own ends, which a saved fit must not hold, but for those around a spike."""
    spikes = (masses[0] > _SPIKE_SHARE * masses[0].sum()) & (np.diff(knots) < 2 * SPACING)
    kept = np.concatenate((knots[:2], knots[-2:], knots[:-1][spikes], knots[1:][spikes]))
    grid = np.union1d(grid_around(knots[1:-1], OFFSET * SPACING, SPACING).clip(knots[0], knots[-1]), kept)
    return grid, [rebinned(knots, mass, grid) for mass in masses]
