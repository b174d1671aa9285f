"""The rows in the method's own coordinates: on its axis, about their centre, in units of a typical window."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from unjitter.estimators.mixture.axis import Axis
from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.likelihood import Likelihood
from unjitter.likelihoods.observations import Observations
from unjitter.likelihoods.tally import Tally, thin
from unjitter.likelihoods.windows import Windows
from unjitter.numerics.arrays import Bools, Floats
from unjitter.numerics.ties import dodged, quantized

# Summaries of the rows need no more of them than this.
SUMMARY_ROWS = 4096
_OVERLAP_ROWS = 512
# The values are summarised by the quantiles that cut them into so many parts. The spread leaves out so many each side.
_PARTS, _OUTER_PARTS = 64, 6
# A shift must leave the chain's input the same bits, so quantiles are rounded to so many parts of a unit.
_RESOLUTION = 64
# Values are never taken to spread over less than this many units, which the rows could not yet show.
_LEAST_SPREAD = 0.25
# Ends recorded in finer steps than this are as good as continuous.
_FINE_STEP = 1 / 300
# Widths within this ratio are one width. Lengths within this share of a unit or a step differ only by rounding.
_SAME_WIDTH, _ROUNDING = 1.01, 1e-3
# A spike can show where a window overlaps more rows than this.
_CROWDED = dodged(4)
# Pieces stand for a tilt only nearly, and with more rows than this in a window the chain would fit the difference.
_MOST_TILTED_ROWS = 4000
# A steep tilt leaves only part of each window likely: the part over which its logarithm changes by about this.
_LIKELY_DROP = dodged(4.3)
# Windows are cut this many times the rows' range beyond it, or times the width at this quantile if that is more.
_REACH, _NARROW_WINDOW = dodged(10), 0.05
# Places closer than this many units differ only by rounding.
SAME_PLACE = 1e-8
# A count above this is more than one row's, whatever the rounding of its weight.
SEVERAL_ROWS = 1.5
# With more rows than this, rounding error in the chain's running sums would outweigh a row.
_MOST_ROWS = 1e8
# A table's large counts would hold the chain to one of the many mixtures that fit it, with its accidental peaks.
_MOST_ROWS_PER_WINDOW = 300
# Nothing is learned of values further than this many units from every window.
MARGIN = dodged(4)


@dataclass(frozen=True)
class StandardizedWindows:
    """Distinct windows, ascending, with counts of independent rows, each of which has a weight of `design_effect`.

    The rows are worth `tempering` times these counts.

    `quantiles` are even ones of the middles of the windows, or of the NPMLE's cells. The `likelihood` is in these
    coordinates. Ends are `stepped` if they were recorded in steps, and `step` is that step if it is coarse and the
    axis plain. Binning keeps the `fixed_knots`. `pins` are the bounds, where they can be atoms.
    `blur` is the deviation that a spike has, where cells cannot hold a point. Delays are continuous, and have none.
    """

    low: Floats
    high: Floats
    counts: Floats
    total: float
    design_effect: float
    tempering: float
    axis: Axis
    origin: float
    unit: float
    quantiles: Floats
    step: float
    stepped: bool
    lowest: float
    highest: float
    likelihood: Likelihood
    one_width: bool
    exact: Bools
    fixed_knots: Floats
    pins: tuple[float, float] = (-np.inf, np.inf)
    blur: float = 0.0
    has_spikes: bool = True

    @classmethod
    def of(cls, tally: Tally, rows: Observations, axis: Axis, npmle: Distribution | None = None) -> Self:
        """Rows of one width must be on the plain axis. For others, the `npmle` shows better where the values lie."""
        one_width = tally.readings is not None or (rows.truncation is None and _have_one_width(tally))
        exact = tally.low == tally.high
        step = rows.step or tally.step
        if one_width and step > _SAME_WIDTH * (rows.width or tally.high[0] - tally.low[0]):
            step = 0.0  # a few rows that happen to be evenly spaced
        if not one_width:
            tally = _shortened(tally)
            tally = tally._replace(low=axis.forward(tally.low), high=axis.forward(tally.high))
        tempering = _tempering(tally, rows, one_width)
        design_effect = rows.design_effect * tempering
        counts = tally.counts if design_effect == 1 else tally.counts / design_effect

        picked, weights = thin(counts, SUMMARY_ROWS)
        low, high = tally.low[picked], tally.high[picked]
        if not one_width:
            low, high = informative_ends(low, high)
        quantiles = _quantiles(low + (high - low) / 2, weights, _PARTS)
        unit = (rows.width or _unit(low, high, weights, quantiles)) / _steepness(rows, low, high)
        if npmle is not None:
            quantiles = _quantiles_of_cells(npmle, axis, low.min(), high.max())
        origin = quantiles[_PARTS // 2]
        lowest, highest = (_limits(tally, rows, axis, one_width) - origin) / unit
        lowest = lowest if lowest > (tally.low[0] - origin) / unit - MARGIN else -np.inf
        highest = highest if np.isinf(highest) or highest < (tally.high.max() - origin) / unit + MARGIN else np.inf
        if rows.truncation is not None:
            seen = (_widest_limits(rows, rows.truncation.windows, axis) - origin) / unit
            lowest, highest = np.where(np.isfinite(seen), seen, [lowest, highest])
        windows = cls(
            low=(tally.low - origin) / unit,
            high=(tally.high - origin) / unit,
            counts=counts,
            total=float(counts.sum()),
            design_effect=design_effect,
            tempering=tempering,
            axis=axis,
            origin=origin,
            unit=unit,
            quantiles=quantized((quantiles - origin) / unit, _RESOLUTION),
            step=step / unit if _FINE_STEP < step / unit < np.inf and axis == Axis() else 0.0,
            stepped=0 < step < np.inf,
            lowest=lowest,
            highest=highest,
            likelihood=rows.likelihood.rescaled(origin, unit),
            one_width=one_width,
            exact=exact,
            fixed_knots=np.empty(0),
        )
        windows = windows if rows.likelihood.is_flat else windows._tempered()
        return windows._tiling(rows.width / unit) if rows.width and windows.step else windows

    def place(self, values: Floats) -> Floats:
        """Where the user's values lie in these coordinates."""
        return (self.axis.forward(values) - self.origin) / self.unit

    def value(self, places: Floats) -> Floats:
        """The user's values at places in these coordinates."""
        return self.axis.back(self.origin + self.unit * places)

    @property
    def spread(self) -> float:
        return max(_central_range(self.quantiles) / 2, _LEAST_SPREAD)

    @cached_property
    def overlap(self) -> float:
        """How many rows a typical window overlaps on one side, to the nearest half power of 2."""
        inexact = np.flatnonzero(~self.exact) if self.exact.any() and not self.exact.all() else range(len(self.low))
        picked = np.asarray(inexact[:: 1 + len(inexact) // _OVERLAP_ROWS])
        later = np.searchsorted(self.low, self.high[picked] + dodged(_ROUNDING)) - picked
        overlap = np.average(later, weights=self.counts[picked]) * self.total / len(self.low)
        return float(2 ** quantized(np.log2(overlap + _ROUNDING), 2))

    @property
    def is_crowded(self) -> bool:
        return self.overlap > _CROWDED

    def _tempered(self) -> Self:
        excess = max(self.overlap / _MOST_TILTED_ROWS, 1)
        return replace(
            self, counts=self.counts / excess, total=self.total / excess, design_effect=self.design_effect * excess
        )

    def _tiling(self, width: float) -> Self:
        """Rounded readings whose windows do not tile cover some places more often, which would pass for spikes."""
        excess = (width - self.step * max(round(width / self.step), 1)) / 2
        if abs(excess) < _ROUNDING * self.step or self.step > width:
            return self
        low = np.where(self.low > self.lowest, np.clip(self.low + excess, self.lowest, self.high), self.low)
        high = np.where(self.high < self.highest, np.clip(self.high - excess, low, self.highest), self.high)
        return replace(self, low=low, high=high)


def informative_ends(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """A window with one open end shrinks to its other.

    An outermost end, such as 0, says no more than an open one, unless there is nothing else to give a scale.
    """
    ends = np.concatenate((low, high))
    inner = ends[(ends > low.min()) & (ends < high.max())]
    from_start, to_end = np.isinf(low), np.isinf(high)
    if len(inner) and inner.min() < inner.max():
        from_start, to_end = low == low.min(), high == high.max()
        from_start, to_end = from_start & (~to_end | np.isinf(low)), to_end & (~from_start | np.isinf(high))
    return np.where(from_start, high, low), np.where(to_end, low, high)


def _central_range(quantiles: Floats) -> float:
    return float(quantiles[-1 - _OUTER_PARTS] - quantiles[_OUTER_PARTS])


def _have_one_width(tally: Tally) -> bool:
    widths = tally.high - tally.low
    return bool(0 < widths.max() < _SAME_WIDTH * widths.min() and (tally.high[1:] >= tally.high[:-1]).all())


def _tempering(tally: Tally, rows: Observations, one_width: bool) -> float:
    """How many times as many independent rows there are as the chain should see."""
    most = _MOST_ROWS
    if not one_width:
        exact_rows = tally.counts[tally.low == tally.high].sum() / rows.design_effect
        most = min(most, _MOST_ROWS_PER_WINDOW * len(tally.counts) + exact_rows)
    return float(max(tally.counts.sum() / rows.design_effect / most, 1))


def _limits(tally: Tally, rows: Observations, axis: Axis, one_width: bool) -> Floats:
    """The bounds, on the axis. An outermost end that rows of many widths share, such as 0, is one by design."""
    limits = axis.forward(_stated_bounds(rows))
    if not one_width:
        for side, (ends, outermost) in enumerate([(tally.low, tally.low[0]), (tally.high, tally.high.max())]):
            if tally.counts[ends == outermost].sum() > SEVERAL_ROWS * rows.design_effect:
                limits[side] = outermost
    return limits


def _stated_bounds(rows: Observations) -> Floats:
    return np.array(rows.bounds) + (rows.step or 0) * np.array([-0.5, 0.5])  # type: ignore[no-any-return]


def _widest_limits(rows: Observations, limits: Windows, axis: Axis) -> Floats:
    """Nothing can be known of values that no row could have had, so the outermost limits are bounds."""
    return axis.forward(_stated_bounds(rows).clip(limits.low.min(), limits.high.max()))


def _quantiles_of_cells(npmle: Distribution, axis: Axis, least: float, most: float) -> Floats:
    """An open cell is taken at the windows' `least` or `most` informative end, and a long one is cut near it."""
    ends = axis.forward(np.column_stack((npmle.low, npmle.high)).ravel())
    reach = (most - least) * np.isfinite(ends)
    levels = np.repeat(npmle.cumulative, 2)[1:-1]
    return np.interp(np.linspace(0, 1, _PARTS + 1), levels, ends.clip(least - reach, most + reach))  # type: ignore[no-any-return]


def _shortened(tally: Tally) -> Tally:
    """No row needs mass far outside the range from the least high end to the greatest low end, so cut windows there.

    Otherwise a large number that stands for an open end would set the scale.
    """
    first, last = sorted((tally.high.min(), tally.low[-1]))
    stride = 1 + len(tally.low) // SUMMARY_ROWS
    widths = tally.high[::stride] - tally.low[::stride]
    widths = np.sort(widths[(widths > 0) & (widths < np.inf)])
    if not (len(widths) and np.isfinite(last - first)):
        return tally
    reach = _REACH * max(last - first, widths[int(_NARROW_WINDOW * len(widths))])
    low, high = (np.where(np.isinf(ends), ends, ends.clip(first - reach, last + reach)) for ends in tally[:2])
    return tally._replace(low=low, high=high)


def _quantiles(values: Floats, weights: Floats, parts: int) -> Floats:
    """Interpolated, so that rounding error in the input moves them only by as much."""
    order = np.argsort(values, kind="stable")
    passed = np.cumsum(weights[order]) - weights[order] / 2
    return np.interp(np.linspace(passed[0], passed[-1], parts + 1), passed, values[order])


def _unit(low: Floats, high: Floats, weights: Floats, quantiles: Floats) -> float:
    """The lower quartile of the widths, or a quarter of the range of the middles if that is all there is."""
    wide = low < high
    if not wide.any():
        return float(_central_range(quantiles) / 4 or np.ptp(quantiles) or 1.0)
    return float(_quantiles((high - low)[wide], weights[wide], parts=4)[1])


def _steepness(rows: Observations, low: Floats, high: Floats) -> float:
    """How many units a window has, judged at its ends and quartiles."""
    if rows.likelihood.is_flat:
        return 1.0
    across = rows.likelihood.log_weights(low, high, np.linspace(low, high, 5))
    across = np.where(np.isfinite(across), across, across.max(axis=0))  # a likelihood may vanish at the very end
    return max(round(float(np.median(np.ptp(across, axis=0))) / _LIKELY_DROP), 1)
