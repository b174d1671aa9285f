"""The panels that show one fit."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from unjitter.inference import curves
from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.observations import Observations
from unjitter.likelihoods.tally import Tally
from unjitter.numerics.arrays import Floats
from unjitter.numerics.errors import InputError
from unjitter.plots.decades import log_extent
from unjitter.plots.ruler import Ruler
from unjitter.plots.scene import Scene
from unjitter.plots.style import READINGS, RECOVERED, WINDOWS, finish

# More of each than this would be a blur.
_MOST_DOTS = 3000
_MOST_WINDOWS = 120
_MOST_WIDTHS = 10
_MOST_MOMENTS = 600
# The fewest and most bars of a histogram; a saved fit is drawn as if it had the usual rows.
_BARS = 30, 120
_USUAL_ROWS = 2000
_CURVE_POINTS = 400
# A density may soar at an edge, so the axis stops at this multiple of the highest bin.
_HEADROOM = 2.5
_MARGIN = 0.04  # of an axis, at each end
# Fewer even gaps than this are the edges of bins, and not the step of an instrument.
_FEWEST_STEPS = 10


@dataclass(frozen=True)
class Panels:
    scene: Scene
    ruler: Ruler
    extent: tuple[float, float]
    level: float = 0.95

    @classmethod
    def of(cls, scene: Scene, name: str, level: float = 0.95) -> Self:
        scale, decades = scene.settings.scale, log_extent([scene])
        extent = curves.extent(scene.distribution, scene.rows)
        if decades is not None:
            extent = decades[0] - scale.origin, decades[1] - scale.origin
        return cls(scene, replace(Ruler.of(scale, extent, name), is_log=decades is not None), extent, level)

    def distribution(self, ax: Axes) -> None:
        if (readings := self._readings()) is not None:
            at = self._spaced(_CURVE_POINTS)
            ax.plot(self._place(at), readings.cdf(at), color=READINGS, lw=1.4, label="readings")
        self.curve(ax, RECOVERED, "true values", f"{100 * self.level:g}% confidence band")
        ax.legend(loc="lower right", fontsize="small", frameon=False)
        self.frame_shares(ax, "Distribution")

    def curve(self, ax: Axes, colour: str, label: str, band_label: str | None = None, banded: bool = True) -> Any:
        distribution = self.scene.distribution
        at = self._points(400)
        # With a point just before each, a jump is drawn upright.
        at = np.union1d(at, at - np.maximum(self._hair(at), 1e-3 * (distribution.step or 0)))
        drawn = ax.plot(self._place(at), distribution.cdf(at), color=colour, lw=1.8, label=label)
        at = self._points(50)
        if banded and (band := self.scene.band(at, self.level)) is not None:
            step = "post" if distribution.step else None
            ax.fill_between(self._place(at), *band, step=step, color=colour, alpha=0.22, lw=0, label=band_label)  # type: ignore[arg-type]
        return drawn[0]

    def frame_shares(self, ax: Axes, title: str) -> None:
        ax.set(xlim=self._place(self._limits()), ylim=(-0.01, 1.01), ylabel="share at or below")
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        self.ruler.mark(ax.xaxis)
        finish(ax, title)

    def density(self, ax: Axes) -> None:
        if self.scene.rows is not None and (bins := self.scene.rows.bins) is not None:
            return self._over_bins(ax, bins)
        edges, readings = self._bins(), self._readings()
        # An open tail is not drawn, but a bar that reaches into one keeps the rest of its share.
        cells = self.scene.distribution
        closed = np.isfinite(cells.high - cells.low)
        within = edges.clip(cells.low[closed][0], cells.high[closed][-1]) if closed.any() else edges
        shares, peak = np.nan_to_num(np.diff(cells.cdf(np.where(np.isnan(cells.cdf(edges)), within, edges)))), np.inf
        if readings is not None:
            seen = np.diff(readings.cdf(edges))
            ax.stairs(seen, self._place(edges), fill=True, color=READINGS, alpha=0.35, label="readings")
            ax.stairs(seen, self._place(edges), color=READINGS, lw=0.8, zorder=2)
            peak = seen.max()
        ax.stairs(shares, self._place(edges), fill=True, color=RECOVERED, alpha=0.6, label="true values")
        ax.set(xlim=self._place(self._limits()), ylabel="share of rows")
        if shares.max() > 6 * peak > 0:  # else the readings would be a flat line at the foot of a spike
            ax.set_yscale("function", functions=(lambda y: np.sqrt(np.maximum(y, 0)), np.square))
            ticks = [tick for tick in (0, 0.01, 0.05, 0.1, 0.2, 0.4, 0.7, 1) if tick < 1.1 * shares.max()]
            ax.set(ylabel="share of rows (square-root scale)", yticks=ticks)
        ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        self._frame_density(ax, "True values" if readings is None else "Readings and true values")

    def _over_bins(self, ax: Axes, bins: Tally) -> None:
        """Areas are shares, on either kind of axis."""
        closed = bins.take(np.isfinite(bins.high - bins.low))
        given = Distribution(closed.low, closed.high, closed.counts)
        edges = np.union1d(closed.low, closed.high)
        # A bin that starts at 0 is drawn from the end of a logarithmic axis.
        start = max(edges[0], min(self._limits()[0], (edges[0] + edges[1]) / 2)) if self.ruler.is_log else edges[0]
        cells, detail = self.scene.distribution, _CURVE_POINTS
        if len(edges) > _BARS[0]:  # bins too thin to see are drawn together
            detail = _BARS[1] // 2
            edges = np.append(edges[0], self._thinned(edges[1:], detail))
        shares = np.diff(given.mass_upto(edges)) * closed.counts.sum() / bins.counts.sum()
        edges[0] = start
        # The density is even within each cell, so the curve joins stretches of whole cells.
        ends = np.union1d(cells.low, cells.high)
        at = self._thinned(np.append(start, ends[np.isfinite(ends) & (ends > start)]), detail)
        heights, density = shares / self._lengths(edges), np.diff(cells.mass_upto(at)) / self._lengths(at)
        ax.stairs(heights, self._place(edges), fill=True, color=READINGS, alpha=0.35, label="bins as given")
        ax.stairs(heights, self._place(edges), color=READINGS, lw=0.8)
        ax.plot(self._place(at[:-1] + np.diff(at) / 2), density, color=RECOVERED, lw=1.8, label="true values")
        top = min(np.nanmax(density, initial=heights.max()), _HEADROOM * heights.max())
        ax.set(xlim=self._place(self._limits()), ylim=(0, (1 + 5 * _MARGIN) * top))
        linear = "share of rows in a day" if self.ruler.is_calendar else "density"
        ax.set_ylabel("share of rows in a decade" if self.ruler.is_log else linear)
        self._frame_density(ax, "Bins and true values")

    def _frame_density(self, ax: Axes, title: str) -> None:
        cells = self.scene.distribution
        tail = cells.mass[np.isinf(cells.high - cells.low)].sum()
        note = f"{tail:.0%} in an open tail, not drawn" if tail >= 0.005 else None
        ax.legend(title=note, fontsize="small", title_fontsize="small", frameon=False)
        self.ruler.mark(ax.xaxis)
        finish(ax, title)

    def estimates(self, ax: Axes) -> None:
        rows = self._rows
        if rows.readings is None:
            return self._windows(ax)
        if self.ruler.is_log:  # a reading may be 0, and the windows show only in a close-up
            extent = curves.extent(self.scene.distribution, rows)
            return replace(self, ruler=replace(self.ruler, is_log=False), extent=extent).estimates(ax)
        chosen = curves.sampled(len(rows), _MOST_DOTS)
        x, estimates = rows.readings[chosen], self.scene.estimates[chosen]
        low, high = (end[chosen] for end in (rows.windows.low, rows.windows.high))
        # Over a longer range the windows would be too thin to see.
        longest = _MOST_WIDTHS * float(np.median(high - low))
        close_up = 0 < longest < min(self.extent[1] - self.extent[0], np.ptp(x)) and len(x) > 20 * _MOST_WIDTHS
        first, last = _fullest(x, longest) if close_up else self.extent
        middles = rows.likelihood.take(chosen).middles(low, high)
        order, seen = np.argsort(x), (x >= first) & (x <= last)
        if rows.width:
            ax.fill_between(*(self._place(part[order]) for part in (x, low, high)), color=WINDOWS, lw=0, label="window")
            middle = self._place(middles[order])
            ax.plot(self._place(x[order]), middle, color=READINGS, lw=1, ls="--", label="midpoint")
        else:
            ax.vlines(*map(self._place, (x, low, high)), color=WINDOWS, lw=1, label="window")
        size = 4 if len(x) < 300 else 1.8
        ax.plot(self._place(x), self._place(estimates), "o", ms=size, mew=0, color=RECOVERED, label="estimate")
        ax.set_xlim(self._place(_padded(x[seen].min(), x[seen].max())))
        ax.set_ylim(self._place(_padded(low[seen].min(), high[seen].max())))
        ax.legend(loc="upper left", fontsize="small", frameon=False, markerscale=5 / size)
        self.ruler.mark(ax.xaxis, "reading of")
        self.ruler.mark(ax.yaxis, "true")
        finish(ax, "Each row's estimate" + (" (close-up)" if close_up else ""))

    def sequence(self, ax: Axes) -> None:
        if not self.scene.is_sequence:
            raise InputError('kind="sequence" is for fits with sequence=True')
        rows = self._rows
        total = len(rows if rows.present is None else rows.present)
        ends = rows.windows.low, rows.windows.high
        parts = (*ends, rows.likelihood.middles(*ends), self.scene.estimates)
        low, high, middles, estimates = (self._place(rows.spread(part)) for part in parts)
        start = int(np.isfinite(low).argmax())
        shown = slice(start, min(start + _MOST_MOMENTS, total))
        numbers = np.arange(shown.start, shown.stop) + 1
        ax.vlines(numbers, low[shown], high[shown], color=WINDOWS, lw=min(900 / len(numbers), 6), label="window")
        ax.plot(numbers, middles[shown], "o", ms=2, mew=0, color=READINGS, label="midpoint")
        ax.plot(numbers, estimates[shown], color=RECOVERED, lw=1.4, label="estimate")
        ax.set(xlabel="row", xlim=(shown.start, shown.stop + 1))
        ax.legend(loc="upper right", ncols=3, fontsize="small", framealpha=0.85, edgecolor="none")
        self.ruler.mark(ax.yaxis)
        finish(ax, "The series" + f" ({len(numbers):,} of {total:,} rows)" * (len(numbers) < total))

    def _windows(self, ax: Axes) -> None:
        """Rows in order of their windows. An open end runs off the edge."""
        rows, limits = self._rows, self._limits()
        chosen = np.arange(len(rows))[curves.sampled(len(rows), _MOST_WINDOWS)]
        low, high = (np.clip(end[chosen], *limits) for end in (rows.windows.low, rows.windows.high))
        order = np.lexsort((low, high, np.isinf(rows.windows.high[chosen]))) if len(chosen) else chosen
        low, high, chosen, ranks = low[order], high[order], chosen[order], np.arange(len(chosen)) + 1
        thickness = min(170 / len(chosen), 5)
        ax.hlines(ranks, self._place(low), self._place(high), color="#e8bf7d", lw=thickness, label="window")
        if np.isfinite(estimates := self.scene.estimates[chosen]).any():
            ax.plot(self._place(estimates), ranks, "o", ms=2 + thickness / 2, mew=0, color=RECOVERED, label="estimate")
        ax.set(xlim=self._place(limits), ylabel="rows, in order of their high end")
        ax.yaxis.set_major_locator(MaxNLocator(integer=True))
        ax.legend(loc="lower right", fontsize="small", framealpha=0.85, edgecolor="none")
        self.ruler.mark(ax.xaxis)
        finish(ax, "Windows" + f" ({len(chosen)} of {len(rows):,} rows)" * (len(chosen) < len(rows)))

    @property
    def _rows(self) -> Observations:
        if self.scene.rows is None:
            raise InputError("a saved fit holds no rows, so it can draw only its distribution and its density")
        return self.scene.rows

    def _readings(self) -> Distribution | None:
        rows = None if self.scene.rows is None else self.scene.rows.counted
        if rows is None or rows.readings is None:
            return None
        return Distribution.of_values(rows.readings, rows.windows.weights)

    def _bins(self) -> Floats:
        rows, settings = self.scene.rows, self.scene.settings
        (low, high), bars = self._limits(), np.clip(2 * np.sqrt(_USUAL_ROWS if rows is None else len(rows)), *_BARS)
        if self.ruler.is_log:
            return self._spaced(int(bars))
        width = (high - low) / bars
        # Unless each bar holds as many of the steps in which values were recorded, some stand out for no reason.
        if (step := settings.step) is not None:
            start, width = (np.floor(low / step) - 0.5) * step, np.ceil(width / step) * step
        else:
            width = _round_width(width)
            if rows is not None and 0 < (recorded := rows.tally.step) < (high - low) / _FEWEST_STEPS:
                width = recorded * max(round(width / recorded), 1)
            centred = settings.closed is None  # so that a spike at a round value is not cut in two
            start = (np.floor(low / width) - centred / 2 + 1e-6) * width
        return start + width * np.arange(np.ceil((high - start) / width) + 1)  # type: ignore[no-any-return]

    def _limits(self) -> tuple[float, float]:
        if not self.ruler.is_log:
            return _padded(*self.extent)
        origin = self.scene.settings.scale.origin
        low, high = np.exp(_padded(*np.log(np.add(self.extent, origin)))) - origin
        return low, high

    def _spaced(self, count: int) -> Floats:
        """Evenly along the axis."""
        (low, high), origin = self._limits(), self.scene.settings.scale.origin
        if not self.ruler.is_log:
            return np.linspace(low, high, count)
        return np.geomspace(low + origin, high + origin, count) - origin

    def _points(self, count: int) -> Floats:
        limits, step = self._limits(), self.scene.settings.grain
        at = curves.points(self.scene.distribution, count, limits, step)
        return np.union1d(at[at >= limits[0]], self._spaced(count)) if self.ruler.is_log else at

    def _thinned(self, ends: Floats, count: int) -> Floats:
        """The first and the last, and some between that are about as far apart as so many even points at least."""
        spaced = self._spaced(count)
        kept = np.union1d(ends[[0, -1]], ends[np.searchsorted(ends[:-1], spaced)])
        wide = self._lengths(kept) > self._lengths(spaced)[0] / 2
        return np.union1d(ends[[0, -1]], kept[:-1][wide])

    def _hair(self, at: Floats) -> Floats | float:
        """A length too short to see."""
        return 1e-6 * (at + self.scene.settings.scale.origin if self.ruler.is_log else float(np.ptp(self._limits())))

    def _lengths(self, edges: Floats) -> Floats:
        """Along the axis: in its units, or in decades."""
        places: Floats = self._place(edges)
        return np.diff(np.log10(places) if self.ruler.is_log else places)

    def _place(self, core: Any) -> Any:
        return self.ruler.place(core, self.scene.settings.scale)


def _round_width(width: float) -> float:
    power = 10 ** float(np.floor(np.log10(width)))
    return next(k * power for k in (1, 2, 5, 10) if k * power >= 0.8 * width)


def _fullest(values: Floats, length: float) -> tuple[float, float]:
    """The stretch of this length that holds most of the values."""
    values = np.sort(values)
    start = values[(np.searchsorted(values, values + length) - np.arange(len(values))).argmax()]
    return start, start + length


def _padded(low: float, high: float) -> tuple[float, float]:
    margin = _MARGIN * (high - low) or max(abs(low) * 1e-6, 0.5)
    return low - margin, high + margin
