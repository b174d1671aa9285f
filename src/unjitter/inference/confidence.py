"""Confidence intervals for the distribution of the true values.

A distribution function never falls, so at `t` it is at most its mean over any block of ends just above `t`, and at
least its mean over any block just below. Such a mean is as well known as a share among some number of rows, which
`information` finds. Each limit is the tightest of Wilson's limits for blocks of all sizes. Nothing assumes
smoothness at `t`, so the limits hold at an atom and within a cell that no row splits.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri, stdtrit

from unjitter.core.arrays import Floats, Interval
from unjitter.core.errors import InputError
from unjitter.core.rows import Rows
from unjitter.inference.information import FINEST, Blocks, Ends, running_heights
from unjitter.inference.row_intervals import check_level
from unjitter.methods.auto import AutoModel, fit_auto
from unjitter.methods.model import Model

_BLOCK_COUNTS = (2, 4, 8, 16, 32, 64, FINEST)
_GRID = 2048
_ROWS_BEYOND = 5
K = dict(extra=1.0)


class Confidence:
    """Pointwise intervals, for the population that independent rows were drawn from."""

    def __init__(self, rows: Rows, model: Model) -> None:
        weights = rows.windows.weights
        if weights is not None and (weights != np.rint(weights)).any():
            raise InputError("confidence intervals need weights that are counts, and some are fractional")
        self._rows, self._model = rows.counted, model
        self._tally = rows.tally
        self._centre = (model if isinstance(model, AutoModel) else fit_auto(rows)).distribution
        self._bands: dict[float, tuple[Floats, Floats]] = {}

    def cdf(self, t: Floats, level: float) -> Interval:
        at, rows = np.asarray(t, float), self._rows
        if rows.step is not None:
            at = (np.floor(at / rows.step + 1e-9) + 0.5) * rows.step
        (lower, upper), places = self._band(level), self._ends.values[self._grid]
        low = np.append(0, lower)[np.searchsorted(places + self._shift[0], at, "right")]
        high = np.append(upper, 1)[np.searchsorted(places - self._shift[1], at)]
        own = self._model.distribution.cdf(t)
        low, high = np.where(at >= rows.bounds[1], 1, np.fmin(low, own)), np.where(at < rows.bounds[0], 0, np.fmax(high, own))
        return Interval(*(np.where(np.isnan(at), np.nan, limit)[()] for limit in (low, high)))

    def quantile(self, p: Floats, level: float) -> Interval:
        own, rows = self._model.distribution.ppf(p), self._rows
        (lower, upper), places = self._band(level), self._ends.values[self._grid]
        low = np.append(-np.inf, places - self._shift[1])[np.searchsorted(upper, p)]
        high = np.append(places + self._shift[0], np.inf)[np.searchsorted(lower, p)]
        if rows.step is not None:
            low, high = low + rows.step / 2, high - rows.step / 2
        return Interval(np.fmin(low, own).clip(*rows.bounds)[()], np.fmax(high, own).clip(*rows.bounds)[()])

    def mean(self, level: float) -> Interval:
        """A limit is infinite on a side where some row is open."""
        check_level(level)
        tally, total = self._tally, self._ends.total
        if total < 2 or not len(self._ends.values):
            return Interval(*self._rows.bounds)
        centre, variance, unknown = self._mean_of_readings() or self._mean_of_windows()
        reach = unknown + stdtrit(total - 1, (1 + level) / 2) * np.sqrt(variance)
        own = self._model.distribution.mean()
        low = -np.inf if tally.low[0] == -np.inf else np.fmin(centre - reach, own)
        high = np.inf if tally.high.max() == np.inf else np.fmax(centre + reach, own)
        return Interval(*np.clip([low, high], *self._rows.bounds).tolist())

    def supports(self, p: float) -> bool:
        """Whether enough rows lie beyond a quantile, and it is not in an open tail."""
        enough = min(p, 1 - p) * self._rows.windows.total >= _ROWS_BEYOND - 1e-9
        return bool(enough and np.isfinite(self._model.distribution.ppf(p)))

    @cached_property
    def _ends(self) -> Ends:
        return Ends.of(self._tally)

    @cached_property
    def _heights(self) -> Floats:
        return running_heights(self._ends, replace(self._centre, step=None))

    @cached_property
    def _blocks(self) -> list[Blocks]:
        return [Blocks.of(self._ends, self._heights, count) for count in _BLOCK_COUNTS]

    @cached_property
    def _shift(self) -> tuple[float, float]:
        """How far above an end its lower limit starts to hold, and how far below it its upper limit does."""
        rows, step = self._rows, self._tally.step
        if rows.readings is not None and rows.step is None and step < np.inf and step < 0.99 * (rows.width or np.inf):
            return step / 2, step / 2  # the readings were rounded
        below = 2 * np.spacing(np.abs(self._ends.values).max(initial=0)) * (rows.windows.closed != "right")
        return 0.0, float(below)

    @cached_property
    def _grid(self) -> Floats:
        """The ends at which limits are found: evenly by weight and by mass, and ever closer in the tails."""
        ends = self._ends
        chosen = np.arange(len(ends.values))
        if len(chosen) > 2 * _GRID:
            tail = np.geomspace(0.5 / len(chosen), 0.02, 200)
            shares = np.concatenate((np.linspace(0, 1, _GRID), tail, 1 - tail))
            by_mass = np.searchsorted(ends.values, np.nan_to_num(self._centre.ppf(shares)))
            steps = np.concatenate((-(2 ** np.arange(12)), [0], 2 ** np.arange(12)))
            crowded = np.unique(by_mass[:_GRID:16][np.diff(by_mass[:_GRID:16], append=-99) < len(chosen) / 2000])
            chosen = np.concatenate(
                (np.searchsorted(ends.before, shares * ends.before[-1]), by_mass, np.add.outer(crowded, steps).ravel())
            ).clip(0, len(chosen) - 1)
        return np.unique(np.searchsorted(ends.values, ends.values[chosen]))

    def _band(self, level: float) -> tuple[Floats, Floats]:
        check_level(level)
        if level not in self._bands:
            ends, z = self._ends, ndtri((1 + level) / 2)
            if not len(ends.values):
                return np.empty(0), np.empty(0)
            after = np.searchsorted(ends.values, ends.values[self._grid], "right")
            lower = self._limit(ends.before[after], -1, z).max(axis=0)
            upper = self._limit(ends.before[self._grid], 1, z).min(axis=0)
            self._bands[level] = np.maximum.accumulate(lower), np.minimum.accumulate(upper[::-1])[::-1]
        return self._bands[level]

    def _limit(self, start: Floats, side: int, z: float) -> Floats:
        """A line of limits for each size of block, each block running from `start` towards `side`."""
        ends, weight = self._ends, self._ends.before[-1]
        sizes = weight * 0.5 ** np.arange(1, max(np.log2(weight), 1) + 1)
        limits = []
        for k, size in enumerate(sizes):
            stop = np.clip(start + side * size, 0, weight)
            share = np.diff([np.interp(at, ends.before, self._heights) for at in (start, stop)], axis=0)[0] / (stop - start)
            blocks = self._blocks[min(k, len(self._blocks) - 1)]
            levels = blocks.levels
            cost = np.diagonal(blocks.covariance) / np.maximum(levels * (1 - levels), 1e-12) - 1 / ends.total
            cost = np.interp((start + stop) / 2, blocks.middles, np.maximum(cost, 0)) * weight / 2 ** min(k + 1, len(self._blocks)) / np.abs(stop - start)
            rows = np.minimum(np.maximum(1 / (1 / ends.total + K['extra'] * cost), np.abs(stop - start)), ends.total)
            limits.append(_wilson(share.clip(0, 1), rows, side * z))
        counted = self._count_bound(start, side)
        return np.array([*limits, _wilson(counted, np.full(len(start), ends.total), side * z)])

    def _count_bound(self, start: Floats, side: int) -> Floats:
        """The share of rows that may lie at or below each grid point, or that must."""
        tally, places = self._tally, self._ends.values[self._grid]
        if side > 0:
            ends, counts = np.where(tally.low == tally.high, np.nextafter(tally.low, -np.inf), tally.low), tally.counts
            return np.append(0, np.cumsum(counts))[np.searchsorted(ends, places)] / self._ends.total
        return np.cumsum(np.bincount(np.searchsorted(places, tally.high), tally.counts, len(places) + 1))[:-1] / self._ends.total

    def _mean_of_readings(self) -> tuple[float, float, float] | None:
        """Uniform noise adds its own middle on average, whatever the true values are."""
        rows = self._rows
        if rows.readings is None or rows.noise is None or rows.tilt is not None:
            return None
        middles = rows.readings - (rows.noise[0] + rows.noise[1]) / 2
        centre = np.average(middles, weights=rows.windows.weights)
        spread = np.average((middles - centre) ** 2, weights=rows.windows.weights)
        rounded = rows.width and self._tally.step > 0.99 * rows.width
        return centre, spread / (self._ends.total - 1), rows.width / 2 if rounded else 0.0

    def _mean_of_windows(self) -> tuple[float, float, float]:
        """The mean is an integral of the distribution function; where mass lies between two ends is unknown."""
        ends, blocks = self._ends, self._blocks[-2]
        heights = np.diff(self._heights) / np.diff(ends.before)
        gaps = np.diff(ends.values)
        centre = ends.values[-1] - (gaps * (heights[1:] + heights[:-1])).sum() / 2
        borders = np.concatenate(([0], (blocks.middles[1:] + blocks.middles[:-1]) / 2, ends.before[-1:]))
        lengths = np.diff(np.interp(borders, ends.before[1:] - np.diff(ends.before) / 2, ends.values))
        mass = np.diff(heights, prepend=0, append=1)
        places = np.concatenate((ends.values[:1], ends.values[:-1] + gaps / 2, ends.values[-1:]))
        sampling = (mass * (places - centre) ** 2).sum() / (ends.total - 1)
        return centre, max(lengths @ blocks.covariance @ lengths, sampling), (gaps * np.diff(heights)).sum() / 2


def _wilson(share: Floats, rows: Floats, z: float) -> Floats:
    """Wilson's (1927) limit for a share among so many rows, with a quarter of a row for continuity."""
    share = np.clip(share + np.sign(z) * 0.25 / rows, 0, 1)
    reach = z * np.sqrt(share * (1 - share) / rows + (z / rows / 2) ** 2)
    return np.clip((share + z * z / rows / 2 + reach) / (1 + z * z / rows), 0, 1)
