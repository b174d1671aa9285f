"""From drawn mixtures to masses on cells: the posterior mean, and the mean of the rows' own posteriors."""

import numpy as np

from unjitter.core.arrays import Floats, sum_by
from unjitter.core.ranges import UNIT_WEIGHTS, Ranges
from unjitter.methods.auto.bins import OFFSET, SPACING, Bins, distinct, grid_around
from unjitter.methods.auto.evidence import Pieces, gather, tilted_pieces
from unjitter.methods.auto.frame import MARGIN, Frame
from unjitter.methods.auto.lattice import Lattice
from unjitter.methods.auto.sampling import mass_in_windows
from unjitter.methods.auto.shapes import SHAPES

# The rows' worth of mass that is kept for a value unlike any seen.
_UNSEEN = 0.05
# A narrow cell with this share of the mass is kept as it is.
_SPIKE_SHARE = 0.03
_MARGINS = np.array([0.25, 0.5, 1, 2, MARGIN, np.inf])


def cut_into_cells(bins: Bins, pieces: Pieces, frame: Frame, lattice: Lattice | None) -> Floats:
    """Knots at the windows' ends. The likelihood cannot place mass between them, so draws there are only noise."""
    ends = np.concatenate((pieces[0].ravel(), pieces[1].ravel()))
    ends = ends[np.isfinite(ends)]
    knots = [ends, ends.min() - _MARGINS, ends.max() + _MARGINS]
    if lattice is not None:
        knots.append(lattice.around_points(lattice.blur))
    ordered = distinct(np.sort(np.clip(np.concatenate(knots), frame.lowest, frame.highest)))
    return ordered if frame.ascend_together else _split_long_cells(ordered, bins)


def _split_long_cells(knots: Floats, bins: Bins) -> Floats:
    """Within a long stretch that many rows cross and none ends in, keep the slope that the mixture gives it."""
    widths = np.diff(knots)
    crossing = np.cumsum(
        sum_by(np.searchsorted(knots, bins.low), bins.counts, len(knots) + 1)
        - sum_by(np.searchsorted(knots, bins.high), bins.counts, len(knots) + 1)
    )
    long = np.flatnonzero((widths > 4.03 * np.median(widths)) & (widths < np.inf) & (crossing[: len(widths)] > 5.03))
    return np.sort(np.append(knots, knots[long, None] + widths[long, None] * np.arange(1, 8) / 8))


def mean_mixture(draws: Floats, knots: Floats, frame: Frame, lattice: Lattice | None) -> Floats:
    """The mass in each cell, in rows."""
    rounded = draws[:, 0] >= len(SHAPES)
    mass = _mass_in_cells(draws[~rounded], knots, frame, None)
    if lattice is not None and rounded.any():
        coarse = np.concatenate(
            (knots[knots < lattice.first], lattice.around_points(lattice.blur), knots[knots > lattice.last])
        )
        coarse = np.clip(coarse, frame.lowest, frame.highest)
        upto = np.append(0, np.cumsum(_mass_in_cells(draws[rounded], coarse, frame, lattice)))
        mass += np.diff(np.interp(knots.clip(-1e300, 1e300), coarse.clip(-1e300, 1e300), upto))
    widths = np.diff(knots)
    return np.maximum(mass, 0) + np.where(np.isinf(widths), 1, widths) * _unseen_density(knots, frame)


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
    return mass_in_windows(gather(cells, tilted_pieces(cells, None), frame, lattice), components)[: len(unused)]


def mean_posterior(mass: Floats, knots: Floats, pieces: Pieces, counts: Floats) -> Floats:
    """One EM step: where these rows' true values lie."""
    low, high, factor = pieces
    first, stop = (np.searchsorted(knots, ends.ravel(), "right").astype(np.uint32) - 1 for ends in (low, high))
    first = np.minimum(first, len(mass) - 1)
    order = np.argsort(first, kind="stable")
    ranges = Ranges(first[order], np.maximum(stop, first + 1)[order], UNIT_WEIGHTS, len(mass), len(first))
    covered = np.empty(factor.shape)
    covered.ravel()[order] = ranges.covered(mass)
    held = factor * np.maximum(covered, 1e-300)
    pull = ranges._replace(weights=(held * (counts / held.sum(axis=0))).ravel()[order]).gradient(mass)
    # What the running sum leaves in cells that no window covers is rounding error.
    return np.where(pull > 1e-12 * pull.max(), mass * pull, 0)


def onto_grid(knots: Floats, *masses: Floats) -> tuple[Floats, list[Floats]]:
    """Replace knots that are the rows' own ends, which a saved fit must not hold, but for those around a spike."""
    spikes = (masses[0] > _SPIKE_SHARE * masses[0].sum()) & (np.diff(knots) < 2 * SPACING)
    kept = np.concatenate((knots[:2], knots[-2:], knots[:-1][spikes], knots[1:][spikes]))
    grid = np.union1d(grid_around(knots[1:-1], OFFSET * SPACING, SPACING).clip(knots[0], knots[-1]), kept)
    # Each piece that the two sets of knots cut is summed once: differences of a running sum would lose small masses.
    both = np.union1d(grid, knots)
    old, new = (np.searchsorted(among, both[:-1], "right") - 1 for among in (knots, grid))
    shares = np.diff(both.clip(-1e300, 1e300)) / np.diff(knots.clip(-1e300, 1e300))[old]
    return grid, [sum_by(new, mass[old] * shares, len(grid) - 1) for mass in masses]
