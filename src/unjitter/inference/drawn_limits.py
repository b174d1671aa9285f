"""Limits from the default method's draws, for rows that are truncated or whose likelihood is not flat.

No limit that assumes nothing is of use there: noise with soft edges can hide a rough distribution under a smooth
one, and few rows may have been able to see a tail. A limit is still never tighter than exact rows would allow.
"""

from functools import cached_property

import numpy as np
from scipy.special import ndtri

from unjitter.estimators.mixture import MixturePosterior
from unjitter.estimators.mixture.limits import FREE_ROWS
from unjitter.inference.band import wilson
from unjitter.likelihoods.distribution import end_of_step
from unjitter.likelihoods.matrix import at_points
from unjitter.likelihoods.observations import Observations
from unjitter.likelihoods.tally import thin
from unjitter.numerics.arrays import HUGE, Floats, Interval

_PARTS, _MOST_PLACES, _MOST_ATOMS = 4, 4096, 1024  # limits are worked out at so many places in a cell, and in all
_MOST_LIMITS, _BLOCKS = 256, 64  # so many rows' limits show who could have seen each of at least so many blocks
_LEAST_MASS = 1e-12  # keeps the information of an empty block invertible
_TINY = 1e-300  # guards a division


class DrawnLimits:
    def __init__(self, rows: Observations, default: MixturePosterior) -> None:
        self._rows, self._estimate, [self._draws] = rows, default.distribution, default.draws
        self._beyond = rows.conditioned_above

    @cached_property
    def places(self) -> Floats:
        """Ascending, and among them the estimate's atoms, each with the place just before it."""
        rows, cells, values = self._rows, self._estimate, self._draws.values
        values = values[np.isfinite(values)]
        parts = int(np.clip(_MOST_PLACES // len(values), 1, _PARTS))
        atom = cells.low == cells.high
        atoms = cells.low[atom][thin(cells.mass[atom], _MOST_ATOMS)[0]]
        ends = np.array([cells.low[0], cells.high[0], cells.low[-1], cells.high[-1]])
        between = np.linspace(values[:-1], values[1:], parts + 1).ravel()
        places = np.concatenate((between, ends[np.isfinite(ends)], atoms, np.nextafter(atoms, -np.inf)))
        places = np.unique(places if rows.step is None else end_of_step(places, rows.step))
        return places[~np.isnan(cells.mass_upto(places)) & (places >= self._beyond)]  # type: ignore[no-any-return]

    def limits(self, level: float) -> tuple[Floats, Floats]:
        """At each of the places."""
        z, share, worth = ndtri((1 + level) / 2), self._share, self._worth
        lower, upper = np.quantile(self._upto(self.places), [(1 - level) / 2, (1 + level) / 2], axis=0)
        lower, upper = np.minimum(lower, wilson(share, worth, -z)), np.maximum(upper, wilson(share, worth, z))
        upper[self.places >= self._rows.windows.low.max()] = 1  # no row shows that there is any mass further on
        lower[self.places >= self._draws.values[-1]] = 1
        return np.maximum.accumulate(lower), np.minimum.accumulate(upper[::-1])[::-1]

    def mean(self, level: float) -> Interval:
        """What a draw puts past the outermost finite knots counts as on them."""
        places = self.places
        upto = self._upto(places)
        means = places[-1] - ((upto[:, 1:] + upto[:, :-1]) * np.diff(places)).sum(axis=1) / 2
        low, high = np.quantile(means, [(1 - level) / 2, (1 + level) / 2])
        # The rows that count are those that know the distribution function where it is least sure.
        deviations = np.sqrt(self._share * (1 - self._share)) * np.diff(places, append=places[-1]) + _TINY
        error = self._estimate.std() * np.average(self._worth**-0.5, weights=deviations)
        own, reach, rows = self._estimate.mean(), ndtri((1 + level) / 2) * error, self._rows
        least = rows.windows.low.max()
        if rows.likelihood.is_shaped and 0 < low - least < rows.likelihood.resolution(rows.windows):
            low = least  # within one cell, only the prior keeps the values off the end
        return Interval(np.fmin(low, own - reach), np.fmax(high, own + reach))

    @cached_property
    def _share(self) -> Floats:
        return self._estimate.mass_upto(self.places)  # type: ignore[no-any-return]

    @cached_property
    def _at_knots(self) -> Floats:
        return np.pad(np.cumsum(self._draws.masses(self._draws.knots), axis=1), ((0, 0), (1, 0)))

    def _upto(self, places: Floats) -> Floats:
        """Each draw's distribution function, a line for each draw."""
        values, at = self._draws.values.clip(-HUGE, HUGE), np.append(self._beyond, places).clip(-HUGE, HUGE)
        cell = np.searchsorted(values[1:-1], at, "right")
        with np.errstate(invalid="ignore", divide="ignore"):
            within = np.nan_to_num((at - values[cell]) / np.diff(values)[cell], nan=1).clip(0, 1)
        upto = self._at_knots[:, cell] + within * np.diff(self._at_knots)[:, cell]
        below = upto[:, :1] * (self._beyond > -np.inf)
        return ((upto[:, 1:] - below) / np.maximum(1 - below, _TINY)).clip(0, 1)  # type: ignore[no-any-return]

    @cached_property
    def _worth(self) -> Floats:
        """How many untruncated exact rows would know each share as well as these would, were they exact.

        That follows from Fisher's information on the logarithms of the masses between the limits' ends. It has the
        prior's free rows too, which are all that is known where no row's limits link two stretches.
        """
        rows, share = self._rows, self._share
        if rows.truncation is None or not ((share > 0) & (share < 1)).any():
            return np.full(len(share), rows.windows.total)
        limits = rows.truncation.distinct()
        limits = limits.take(*thin(limits.counts, _MOST_LIMITS))
        points = np.append(self.places, np.nextafter(self.places[-1], np.inf))
        mass = np.diff(share, prepend=0, append=1).clip(_LEAST_MASS)
        ends = np.searchsorted(points, np.append(limits.windows.low, limits.windows.high), "right")
        starts = np.unique(np.concatenate(([0], ends, 1 + np.searchsorted(share, np.arange(1, _BLOCKS) / _BLOCKS))))
        starts = starts[starts < len(points)]
        seen = np.add.reduceat(np.vstack((at_points(limits, points).toarray(), np.ones(len(mass)))) * mass, starts, 1)
        seen /= np.maximum(seen.sum(axis=1, keepdims=True), _TINY)
        counts, blocks = np.append(limits.counts, FREE_ROWS), seen[-1]
        expected = counts @ seen
        # A common factor in the masses changes nothing, so any curvature may be given to that direction.
        scaled, roots = seen / np.sqrt(expected), np.sqrt(expected / expected.sum())
        information = np.eye(len(starts)) - (scaled.T * counts) @ scaled + np.outer(roots, roots)
        below, above = np.cumsum(blocks)[:-1], np.cumsum(blocks[::-1])[-2::-1]
        slopes = (blocks / np.sqrt(expected))[:, None] * np.where(np.tri(len(starts), len(below), -1), -below, above)
        worth = below * above / (slopes * np.linalg.solve(information, slopes)).sum(axis=0)
        return np.interp(share, below, worth.clip(1, max(rows.windows.total, 1)))  # type: ignore[no-any-return]
