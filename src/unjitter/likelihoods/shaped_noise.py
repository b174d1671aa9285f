"""Readings whose noise has any shape: `reading = truth + location + scale * z`, where `z` follows a table."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from unjitter.likelihoods.distribution import STEP_SLACK, Distribution
from unjitter.likelihoods.likelihood import Likelihood
from unjitter.likelihoods.noise_tables import MOST_PIECES, NoiseTables
from unjitter.likelihoods.windows import Windows
from unjitter.numerics.arrays import Floats, Index, Interval, Ints
from unjitter.numerics.jit import bare_kernel
from unjitter.numerics.places import occupied

# Many rows are answered from a grid of readings with so many points to a cell, if it is this many times smaller.
_POINTS_PER_CELL, _ROWS_PER_POINT, _FEWEST_ROWS = 4, 4, 4096
_MOST_CORES = 8  # a longer window has heavy tails: Student's t has them below 3 degrees of freedom
_TINY = 1e-300  # guards a division


@dataclass(frozen=True, eq=False)
class ShapedNoise(Likelihood):
    """`centre` is each reading less its location, which is `offset` if all have the same.

    `scale`, and `shape`, a line of the tables, may have one entry for all rows.

    With a `step`, a value counts as its nearest step, and the `bounds` lie halfway between two.
    """

    tables: NoiseTables
    centre: Floats
    scale: Floats
    shape: Ints
    bounds: tuple[float, float]
    step: float | None
    offset: float

    def log_weights(self, low: Floats, high: Floats, theta: Floats) -> Floats:
        if self.step is not None:
            theta = np.rint(theta / self.step) * self.step
        with np.errstate(divide="ignore"):
            return np.log(self.tables.density_at(self.shape, (self.centre - theta) / self.scale) / self.scale)

    @property
    def has_heavy_tails(self) -> bool:
        return bool((np.diff(self.tables.window) > _MOST_CORES * np.diff(self.tables.core)).any())

    def check(self, has_step: bool, has_bounds: bool) -> None:
        pass

    def take(self, index: Index) -> Self:
        scale = self.scale if len(self.scale) == 1 else self.scale[index]
        shape = self.shape if len(self.shape) == 1 else self.shape[index]
        return replace(self, centre=self.centre[index], scale=scale, shape=shape)

    def for_readings(self, readings: Floats) -> Self:
        return replace(self, centre=readings - self.offset)

    def support(self, low: Floats, high: Floats) -> Interval:
        return self._within(self.tables.places[:, [0, -1]])

    def window(self) -> Interval:
        return self._within(self.tables.window)

    def core(self, low: Floats, high: Floats) -> Interval:
        return Interval(self._value(self.tables.core[:, 1]), self._value(self.tables.core[:, 0]))

    def middles(self, low: Floats, high: Floats) -> Floats:
        return self._value(self.tables.mean)

    def landmarks(self, low: Floats, high: Floats) -> list[Floats]:
        ends = list(self.core(low, high))
        return ends if len(self.shape) == 1 else [*ends, self._value(self.tables.window[:, 0])]

    def corners(self, low: Floats, high: Floats) -> Floats:
        return self._value(self.tables.mode)

    def resolution(self, windows: Windows) -> float:
        return float(np.quantile(self.scale * self.tables.resolution[self.shape], 0.25, method="lower"))

    def cuts(self, low: Floats, high: Floats, pieces: int) -> Floats:
        cuts = self.centre - self.scale * self.tables.cuts[:, :: -(MOST_PIECES // pieces)][self.shape].T
        cuts = cuts.clip(*self.support(low, high))
        if self.step is not None:
            cuts = (np.rint(cuts / self.step - 0.5) + 0.5) * self.step
        # A bound may be an atom, and pieces leave out their low ends.
        cuts[0] = np.nextafter(cuts[0], -np.inf)
        return cuts

    def describe(self, distribution: Distribution, windows: Windows, levels: Floats) -> Floats:
        """Under one noise, what a row says is a smooth function of its reading, so it can be interpolated."""
        if len(self.scale) > 1 or len(self.shape) > 1 or len(windows) < _FEWEST_ROWS:
            return super().describe(distribution, windows, levels)
        spacing, origin = self.step or self.resolution(windows) / _POINTS_PER_CELL, self.centre[0]
        if self.step is None:  # the grid must not depend on which rows come together
            origin = float(np.nan_to_num(distribution.ppf(0.5))) if len(distribution.mass) else 0.0
        position = (self.centre - origin) / spacing
        below = np.floor(position + STEP_SLACK)
        places, which = occupied(below)
        if _ROWS_PER_POINT * len(places) > len(windows):
            return super().describe(distribution, windows, levels)
        points = np.union1d(places, places + 1)
        # A reading past the outermost may be one that the bounds rule out.
        grid = replace(self, centre=(origin + spacing * points).clip(self.centre.min(), self.centre.max()))
        known = Likelihood.describe(grid, distribution, Windows(*grid.support(points, points)), levels)
        found = np.empty((len(known), len(windows)))
        _blend(position, which, np.searchsorted(points, places), (grid.centre - origin) / spacing, known, found)
        return found

    def _value(self, noise: Floats) -> Floats:
        """Each row's true value, had its noise been at this place of its table."""
        return self.centre - self.scale * noise[self.shape]

    def _within(self, ends: Floats) -> Interval:
        low, high = self._value(ends[:, 1]), self._value(ends[:, 0])
        if self.step is not None:
            low = (np.floor(low / self.step + STEP_SLACK) + 0.5) * self.step
            high = (np.ceil(high / self.step - STEP_SLACK) - 0.5) * self.step
        return Interval(low.clip(*self.bounds), high.clip(*self.bounds))


@bare_kernel
def _blend(position: Floats, which: Ints, first: Ints, at: Floats, known: Floats, found: Floats) -> None:
    """Each of two neighbouring points counts by its probability too, which keeps a sharp edge sharp."""
    for i in range(len(position)):
        k = first[which[i]]
        share = min(max((position[i] - at[k]) / max(at[k + 1] - at[k], STEP_SLACK), 0.0), 1.0)
        one, other = (1 - share) * (known[0, k] + _TINY), share * (known[0, k + 1] + _TINY)
        share = other / (one + other)
        for line in range(len(known)):
            found[line, i] = known[line, k] + share * (known[line, k + 1] - known[line, k])
