"""Pointwise confidence limits for the distribution function.

The function never falls, so at `t` it is at most its mean over any block of ends just above `t`, and at least its mean
over any block just below. Such a mean is as well known as a share among some number of rows. Each limit is the
tightest of Wilson's limits for blocks of all sizes. Nothing assumes smoothness at `t`, so the limits hold at an atom
and within a cell that no row splits.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unjitter.inference.hidden_lattice import range_on_lattices
from unjitter.inference.information import FINEST, Blocks, Ends
from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.tally import Tally
from unjitter.numerics.arrays import Floats, Ints

# The grid has so many ends for each root of the rows, which keeps its steps well within the limits' own width.
_GRID_PER_ROOT, _GRID_LIMITS = 3, (1024, 16384)
_TAIL, _TAIL_POINTS = 0.02, 100  # in this share at each end the limits are narrower, so the grid grows ever finer
# So it does, by halves, around a spike: one of so many equal shares of the mass that spans under this share of ends.
_SPIKE_HALVINGS, _SPIKE_SHARES, _SPIKE_SPAN = 12, 64, 1 / 2000
_INSIDE = 0.25  # a step by this weight stays within one row's end
_LEAST_COST = 0.25  # in rows: information that was observed, in few rows, overstates what there is
_LEAST_SHARE, _LEAST_VARIANCE = 1e-100, 1e-12  # guard divisions
# Where the function is smooth, a block's slope already widens its limit and the fit errs less than the block would
# alone. Where there may be atoms, neither holds. These are set by the coverage study, as (smooth, with atoms).
_VARIANCE_SHARE = (0.24, 1.4)
_ROWS_PER_END = (1.0, 0.9)
_ENDS_SKIPPED = (0.0, 3.0)
_ATOM_SHARES = (0.03, 0.17)
# Between these interquartile ranges, in widths, the allowance for a few unseen atoms, `_HIDDEN`, gives way to that
# for an unseen lattice.
_HIDING_RANGES, _HIDDEN = (1.4, 2.2), 0.14


@dataclass(frozen=True)
class Band:
    """`estimates` are distributions fitted to the rows, the smoothest first; a limit allows for the worst of them.

    `width` is the windows' width, if they have but one. One end may stand for up to `stride` rows.
    """

    tally: Tally
    ends: Ends
    estimates: list[Distribution]
    atom_share: float
    width: float | None
    stride: int

    @cached_property
    def places(self) -> Floats:
        return self.ends.values[self._grid]

    def limits(self, z: float) -> tuple[Floats, Floats]:
        """The lower and upper limits at each of `places`."""
        ends, tally = self.ends, self.tally
        lower = self._limit(ends.before[np.searchsorted(ends.values, self.places, "right")], -z)
        upper = self._limit(ends.before[self._grid], z)
        if self.width and self.estimates[0].step is None and self._breadth > 0:
            least, most = range_on_lattices(self.estimates[0], tally, self.width, self.places, z, self._breadth)
            lower = np.minimum(lower, wilson(least, ends.rows, -z))
            upper = np.maximum(upper, wilson(most, ends.rows, z))
        must = np.cumsum(np.bincount(np.searchsorted(self.places, tally.high), tally.counts, len(self.places)))
        may = np.cumsum(np.bincount(np.searchsorted(self.places, tally.low, "right"), tally.counts, len(self.places)))
        must, may = must[: len(lower)], may[: len(lower)]
        # The ends alone bound the function, and only a row wholly on one side proves that there is mass there.
        lower = np.maximum(lower, wilson(must / ends.rows, ends.rows, -z)) * (must > 0)
        upper = np.where(self.places > tally.low.max(), 1, np.minimum(upper, wilson(may / ends.rows, ends.rows, z)))
        return np.maximum.accumulate(lower), np.minimum.accumulate(upper[::-1])[::-1]

    @cached_property
    def heights(self) -> list[Floats]:
        return [self.ends.heights(estimate) for estimate in self.estimates]

    @cached_property
    def _blocks(self) -> Blocks:
        return self.ends.blocks(self.heights[0], FINEST)

    @cached_property
    def _grid(self) -> Ints:
        """Ends spread evenly by weight and by mass, and ever closer in the tails and around spikes."""
        ends = self.ends
        chosen = np.arange(len(ends.values))
        if len(chosen) > 2 * _GRID_LIMITS[0]:
            tail = np.geomspace(0.5 / len(chosen), _TAIL, _TAIL_POINTS)
            even = np.linspace(0, 1, int(np.clip(_GRID_PER_ROOT * np.sqrt(ends.rows), *_GRID_LIMITS)))
            shares = np.concatenate((even, tail, 1 - tail))
            by_mass = np.searchsorted(ends.values, np.nan_to_num(self.estimates[0].ppf(shares)))
            coarse = by_mass[: len(even) : len(even) // _SPIKE_SHARES]
            spikes = np.unique(coarse[:-1][np.diff(coarse) < _SPIKE_SPAN * len(chosen)])
            steps = np.outer([-1, 1], 2 ** np.arange(_SPIKE_HALVINGS)).ravel()
            by_weight = np.searchsorted(ends.before, shares * ends.before[-1])
            chosen = np.concatenate((by_weight, by_mass, np.add.outer(spikes, steps).ravel())).clip(0, len(chosen) - 1)
        return np.unique(np.searchsorted(ends.values, ends.values[chosen]))

    def _setting(self, choices: tuple[float, float]) -> float:
        return float(np.interp(self._atom_allowance, [0, 1], choices))

    @cached_property
    def _atom_allowance(self) -> float:
        """How far to allow for atoms. Even with no sign of one, they hide easily where one window holds most values."""
        return float(max(np.interp(self.atom_share, _ATOM_SHARES, [0, 1]), _HIDDEN * (1 - self._breadth)))

    @cached_property
    def _breadth(self) -> float:
        """From 0, where one window holds most values, to 1, where they spread over several or have no one width."""
        quartiles = np.nan_to_num(self.estimates[0].ppf([0.25, 0.75]))
        return float(np.interp(np.ptp(quartiles) / self.width, _HIDING_RANGES, [0, 1])) if self.width else 1.0

    def _limit(self, start: Floats, z: float) -> Floats:
        """The tightest limit from the blocks that run from `start`: upwards for a positive `z`, else downwards."""
        ends = self.ends
        weight = ends.before[-1]
        side = np.sign(z)
        skipped = self._setting(_ENDS_SKIPPED) + self.stride - 1
        start = np.clip(start + side * skipped, 0.5 * (side < 0), weight - 0.5 * (side > 0))
        halvings = np.arange(1, max(np.log2(weight), 1) + 1)
        stop = np.clip(start + side * weight * 0.5 ** halvings[:, None], 0, weight)
        size = np.abs(stop - start)
        means = self._means(start, stop)
        share = side * np.max(side * means, axis=0)
        cost = self._cost(start, stop, side, means[0])

        def reach(centre: Floats, variance_share: float) -> Floats:
            rows = 1 / (1 / ends.rows + variance_share * cost)
            # Each end is a row that was looked at there, and found to be on one side or the other.
            rows = np.clip(rows, np.minimum(self._setting(_ROWS_PER_END) * size, ends.rows), ends.rows)
            return side * wilson(centre, rows, z)  # type: ignore[no-any-return]

        limits = reach(share, self._setting(_VARIANCE_SHARE))
        if self.width is None:  # a block of equal ends has no slope to widen its limit, and needs its whole variance
            roughest = self._means(start, start + side * _INSIDE)[-1]
            limits = np.maximum(limits, reach(roughest, 1.0))
        return side * limits.min(axis=0)  # type: ignore[no-any-return]

    def _means(self, start: Floats, stop: Floats) -> Floats:
        """The mean of each estimate over the ends between two weights."""
        before = self.ends.before
        rises = [np.interp(stop, before, sums) - np.interp(start, before, sums) for sums in self.heights]
        return np.array(rises) / (stop - start)

    def _cost(self, start: Floats, stop: Floats, side: float, level: Floats) -> Floats:
        """What censoring adds to the variance of a block's mean, as a share of one row's; a line for each size."""
        ends = self.ends
        if self.width is not None:
            # The readings that fall in the block, or whole widths from it, are a fair sample of this share of the rows.
            share = np.abs(ends.place(stop) - ends.place(start)) / self.width
            return np.maximum(1 / np.maximum(share, _LEAST_SHARE) - 1, 0) / ends.rows
        blocks = self._blocks
        inside = start + side * _INSIDE
        relative = blocks.variance(start, stop) / np.maximum(level * (1 - level), _LEAST_VARIANCE)
        cost = np.maximum(relative - 1 / ends.rows, _LEAST_COST / ends.rows)
        # Less is known of part of a block than of all of it, but ends that are equal count together.
        whole = np.diff(blocks.borders)[np.searchsorted(blocks.borders[1:-1], inside)]
        return cost * np.maximum(whole / np.maximum(np.abs(stop - start), ends.tied(inside)), 1)


def wilson(share: Floats, rows: Floats | float, z: float) -> Floats:
    """Wilson's (1927) limit for a share among so many rows."""
    share = share.clip(0, 1)
    reach = z * np.sqrt(share * (1 - share) / rows + (z / rows / 2) ** 2)
    return np.clip((share + z * z / rows / 2 + reach) / (1 + z * z / rows), 0, 1)
