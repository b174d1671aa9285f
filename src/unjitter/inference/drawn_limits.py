"""Limits from the default method's draws, for rows that are truncated or whose likelihood is not flat.

No limit that assumes nothing is of use there: noise with soft edges can hide a rough distribution under a smooth
one, and few rows may have been able to see a tail. A limit is still never tighter than exact rows would allow.
"""

from functools import cached_property

import numpy as np
from scipy.special import ndtri

from unjitter.estimators.mixture import MixturePosterior
from unjitter.inference.band import wilson
from unjitter.likelihoods.distribution import end_of_step
from unjitter.likelihoods.matrix import at_points
from unjitter.likelihoods.observations import Observations
from unjitter.likelihoods.tally import thin
from unjitter.numerics.arrays import HUGE, Floats, Interval

_PARTS, _MOST_PLACES, _MOST_ATOMS = 4, 4096, 1024  # limits are worked out at so many places in a cell, and in all
_MOST_LIMITS = 512  # so many rows' limits show who could have seen each place
_TINY = 1e-300  # guards a division


class DrawnLimits:
    def __init__(self, rows: Observations, default: MixturePosterior) -> None:
        self._rows, self._estimate, [self._draws] = rows, default.distribution, default.draws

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
        z, share = ndtri((1 + level) / 2), self._estimate.mass_upto(self.places)
        lower, upper = np.quantile(self._upto(self.places), [(1 - level) / 2, (1 + level) / 2], axis=0)
        worth = self._rows_worth(share)
        lower, upper = np.minimum(lower, wilson(share, worth, -z)), np.maximum(upper, wilson(share, worth, z))
        lower[self.places >= self._draws.values[-1]] = 1
        return np.maximum.accumulate(lower), np.minimum.accumulate(upper[::-1])[::-1]

    def mean(self, level: float) -> Interval:
        """What a draw puts past the outermost finite knots counts as on them."""
        places = self.places
        upto = self._upto(places)
        means = places[-1] - ((upto[:, 1:] + upto[:, :-1]) * np.diff(places)).sum(axis=1) / 2
        low, high = np.quantile(means, [(1 - level) / 2, (1 + level) / 2])
        own, reach = (
            self._estimate.mean(),
            ndtri((1 + level) / 2) * self._estimate.std() / np.sqrt(self._rows.windows.total),
        )
        return Interval(np.fmin(low, own - reach), np.fmax(high, own + reach))

    @property
    def _beyond(self) -> float:
        rows = self._rows
        if rows.beyond is None:
            return -np.inf
        return rows.beyond if rows.step is None else float(end_of_step(np.asarray(rows.beyond), rows.step))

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

    def _rows_worth(self, share: Floats) -> Floats | float:
        """How many untruncated exact rows would know each share as well as these would, were they exact.

        A mass is as well known as a Poisson count, among the rows that could have seen it.
        """
        rows = self._rows
        if rows.truncation is None:
            return rows.windows.total
        limits = rows.truncation.distinct()
        limits = limits.take(*thin(limits.counts, _MOST_LIMITS))
        points = np.append(self.places, np.nextafter(self.places[-1], np.inf))
        mass, chances = np.diff(share, prepend=0, append=1).clip(0), at_points(limits, points)
        seen = chances @ mass
        watching = np.divide(limits.counts, seen, out=np.zeros(len(seen)), where=seen > 0) @ chances
        variance = np.cumsum(np.divide(mass, watching, out=np.zeros(len(mass)), where=watching > 0))
        variance = (1 - share) ** 2 * variance[:-1] + share**2 * (variance[-1] - variance[:-1])
        worth = np.divide(share * (1 - share), variance, out=watching[:-1].copy(), where=variance > _TINY)
        return worth.clip(1, max(rows.windows.total, 1))  # type: ignore[no-any-return]
