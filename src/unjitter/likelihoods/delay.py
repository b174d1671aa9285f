"""A delay between two events that are each known only to within a window (Reich and others, 2009).

The first event is uniform in its window, or tilted by a rate of growth. Had it come at the very end of that window,
the second event's window would give the delay a range. Each earlier moment moves that range up.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.likelihood import Likelihood
from unjitter.likelihoods.terms import runs_of_equals
from unjitter.likelihoods.windows import Windows
from unjitter.numerics.arrays import HUGE, Floats, Index

_CELLS_PER_RAMP = 16  # as fine as the default's cells in a flat window that is twice as long
_FLATTEST = 1e-12  # growth over a window below this is none, and the closed form would divide 0 by 0


@dataclass(frozen=True, eq=False)
class Delay(Likelihood):
    """The chance of the second event's window, or the density of its exact time, given the delay.

    It rises between the two lines of `rise`, and falls between those of `fall`. Each pair is the width of the first
    event's window apart, which `width` repeats because they may be infinite.
    """

    rise: Floats
    fall: Floats
    width: Floats
    growth: float

    def log_weights(self, low: Floats, high: Floats, theta: Floats) -> Floats:
        theta = theta.clip(-HUGE, HUGE)
        start, end = self.rise[0], self.fall[1]
        with np.errstate(all="ignore"):
            chance = self._share(theta - start, theta - self.fall[0])
            density = np.where(
                self.width > 0, self._density(theta - start) * ((theta > start) & (theta <= end)), theta == end
            )
            return np.log(np.where(start == self.fall[0], density, chance).clip(0))  # type: ignore[no-any-return]

    def take(self, index: Index) -> Self:
        return replace(self, rise=self.rise[:, index], fall=self.fall[:, index], width=self.width[index])

    def landmarks(self, low: Floats, high: Floats) -> list[Floats]:
        return [*self.rise, *self.fall]

    def corners(self, low: Floats, high: Floats) -> Floats:
        return np.concatenate([*self.rise, *self.fall])

    def resolution(self, windows: Windows) -> float:
        with np.errstate(invalid="ignore"):
            lengths = np.array([self.width, self.fall[0] - self.rise[0]])
        ramps = np.where(lengths > 0, lengths, np.inf).min(axis=0)
        finite = np.isfinite(ramps)
        counts = None if windows.weights is None else windows.weights[finite]
        return float(np.quantile(ramps[finite], 0.25, weights=counts, method="inverted_cdf")) / _CELLS_PER_RAMP

    def cuts(self, low: Floats, high: Floats, pieces: int) -> Floats:
        """Even pieces on the way up, across the top, and on the way down."""
        corners = np.sort(np.array(self.landmarks(low, high)).clip(low, high), axis=0).clip(max=HUGE)
        ramp = 3 * pieces // 8
        stretches = [
            np.linspace(corners[k], corners[k + 1], n, endpoint=False)
            for k, n in enumerate((ramp, pieces - 2 * ramp, ramp))
        ]
        cuts = np.vstack((*stretches, corners[3:]))
        cuts[0] = np.where(cuts[0] == 0, -1 / HUGE, cuts[0])  # a delay may be 0, and pieces leave out their low ends
        return cuts

    def describe(self, distribution: Distribution, windows: Windows, levels: Floats) -> Floats:
        """A line list of dates has few distinct rows."""
        order, starts = runs_of_equals(self.landmarks(windows.low, windows.high))
        which = np.empty(len(order), np.intp)
        which[order] = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(order)))
        first = order[starts]
        return Likelihood.describe(self.take(first), distribution, windows.take(first), levels)[:, which]

    def _share(self, most: Floats, least: Floats) -> Floats:
        """The chance that the first event came between these lengths before the end of its window."""
        rate, first, last = self._rate, (least / self.width).clip(0, 1), (most / self.width).clip(0, 1)
        tilted = np.exp(-rate * first) * np.expm1(-rate * (last - first)) / np.expm1(-rate)
        return np.where(self.width > 0, tilted, (least <= 0) & (most > 0))

    def _density(self, before: Floats) -> Floats:
        rate = self._rate
        return np.exp(-rate * (before / self.width).clip(0, 1)) * rate / -np.expm1(-rate) / self.width  # type: ignore[no-any-return]

    @property
    def _rate(self) -> Floats:
        """Growth over each window."""
        rate = self.growth * self.width
        return np.where(np.abs(rate) < _FLATTEST, _FLATTEST, rate)
