"""What a fit found, in plain words or as JSON."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from unjitter.api.analysis import Analysis
from unjitter.api.chosen import Chosen, Statistic, quantile_name, quantiles_at, shares_at
from unjitter.data.durations import SECOND, TICKS
from unjitter.data.measurements import Settings
from unjitter.data.scales import TickScale
from unjitter.likelihoods.noise import Noise
from unjitter.likelihoods.observations import Observations
from unjitter.likelihoods.tilt import UNTILTED, in_words
from unjitter.likelihoods.windows import Windows
from unjitter.numerics.errors import InputError

SUMMARY_LEVEL = 0.95
_QUANTILES = (0.5, 0.9, 0.99)
_NOTHING = Chosen()
# With fewer rows beyond it, a quantile is little more than the largest value.
_FEWEST_BEYOND = 5
# Digits are shown down to this share of the confidence interval, or without one, of the interquartile range.
_OF_INTERVAL = 0.1
_OF_SPREAD = 0.01
_MOST_PLACES = 6  # of a percentage
# An error this close to the midpoint's is no gain.
_NO_GAIN = 0.97
_ENDS = {
    "right": "above the low end, and at or below the high end",
    "left": "at or above the low end, and below the high end",
    "both": "between the two ends, both included",
}


@dataclass
class Summary:
    """Numbers are in the core's units until they are printed."""

    settings: Settings
    method: str
    assumptions: list[str]
    counts: dict[str, int] = field(default_factory=dict)
    errors: tuple[float, float] = (np.nan, np.nan)
    statistics: dict[str, Statistic] = field(default_factory=dict)
    shares: dict[float, Statistic] = field(default_factory=dict)
    level: float | None = None
    notes: list[str] = field(default_factory=list)
    spread: float = 0.0
    baseline: str = "the window's midpoint"

    @classmethod
    def of(
        cls, fit: Analysis, level: float | None = None, rows_say: str | None = None, chosen: Chosen = _NOTHING
    ) -> Self:
        """Confidence intervals take time, so they are there only if a `level` is given.

        `rows_say` is a sentence on how the rows were read, in place of the one that the settings give.
        """
        summary = cls(fit.settings, fit.method, _describe(fit, rows_say))
        if fit.fitted is not None:
            summary.counts, summary.errors = count_rows(fit.fitted.rows), fit.errors
            if fit.fitted.rows.parts is not None:
                summary.baseline = "the reading less the mean of its noise"
            if fit.loaded:
                summary.notes.append("The figures for true values are those of the saved fit, not of these rows.")
            elif fit.fitted.rows.windows.weights is not None:
                summary.notes.append(f"By their weights, the rows count as {fit.fitted.rows.windows.total:,.10g}.")
        try:
            summary.level = level if level is not None and fit.confidence else None
        except InputError as error:
            summary.notes.append(f"There are no intervals: {error.cause}.")
        if summary.level and fit.method != "auto" and fit.confidence.is_drawn:
            summary.notes.append("The intervals are the default method's, and need not hold this method's estimates.")
        summary._add_mean(fit)
        summary._add_quantiles(fit, chosen.levels)
        places = chosen.places(fit)
        summary.shares = dict(zip(places.tolist(), shares_at(fit, places, summary.level), strict=True))
        return summary

    def _add_mean(self, fit: Analysis) -> None:
        mean, modelled = fit.distribution.mean(), fit.settings.mean is not None or fit.settings.tail is not None
        if np.isnan(mean) or (self.counts.get("open") and _has_open_row(fit.sample.rows) and not modelled):
            cause = "the tail is too heavy, or the lowest bin is open" if modelled else "some windows have an open end"
            self.notes.append(f"There is no mean, because {cause}.")
        else:
            limits = fit.confidence.mean(self.level) if self.level else ()
            self.statistics["mean"] = Statistic(mean, *map(float, limits))

    def _add_quantiles(self, fit: Analysis, chosen: tuple[float, ...]) -> None:
        """Those that the user chose are given however few rows lie beyond them."""
        distribution, wanted = fit.distribution, chosen or _QUANTILES
        shown = [p for p in wanted if (np.isfinite(distribution.ppf(p)) if chosen else self._supports(fit, p))]
        self.statistics |= zip(map(quantile_name, shown), quantiles_at(fit, np.array(shown), self.level), strict=True)
        if left_out := ", ".join(quantile_name(p) for p in wanted if p not in shown):
            self.notes.append(f"Left out, for {'too few rows beyond it or ' * (not chosen)}an open tail: {left_out}.")
        ends = np.concatenate((distribution.ppf([0.25, 0.75]), self.errors[1:], [0]))
        self.spread = float(ends[1] - ends[0] if ends[1] > ends[0] else np.nanmax(ends[2:]))

    def _supports(self, fit: Analysis, p: float) -> bool:
        if self.level:
            return fit.confidence.supports(p)
        enough = fit.loaded or _least_rows(fit.sample.rows.counted.windows) * (1 - p) >= _FEWEST_BEYOND - 1e-9
        return enough and bool(np.isfinite(fit.distribution.ppf(p)))

    def lines(self) -> list[str]:
        opening = count_line(self.counts) if self.counts else "A saved fit."
        return [f"{opening} Method: {self.method}.", " ".join(self.assumptions), *self.findings()]

    def findings(self) -> list[str]:
        return self._gain() + self._table() + self.notes

    def to_dict(self) -> dict[str, Any]:
        settings, (own, plain) = self.settings, self.errors
        statistics = {
            name: dict(zip(Statistic._fields, map(self._value, numbers), strict=True))
            for name, numbers in self.statistics.items()
        }
        shares = [
            {"at": self._value(place)}
            | {name: None if np.isnan(part) else part for name, part in share._asdict().items()}
            for place, share in self.shares.items()
        ]
        return self.counts | {
            "method": self.method,
            "description": " ".join(self.assumptions),
            "noise": settings.noise and [self._width(end) for end in settings.noise],
            **({"parts": self._parts(settings.parts)} if settings.parts else {}),
            "closed": settings.closed,
            "expected_rmse": self._width(own),
            "midpoint_rmse": self._width(plain),
            "level": self.level,
            "statistics": statistics,
            **({"cdf": shares} if shares else {}),
            "notes": self._gain()[1:] + self.notes,
        }

    def _parts(self, noise: Noise) -> list[list[Any]]:
        return [[getattr(family, "name", family), *map(self._width, numbers)] for family, *numbers in noise.parts]

    def _gain(self) -> list[str]:
        if not self.errors[1] > 0:
            return []
        own, plain = (self.settings.scale.show_width(error, 3) for error in self.errors)
        lines = [f"Expected error of an estimate (root mean square): {own}, against {plain} for {self.baseline}."]
        if self.errors[0] > _NO_GAIN * self.errors[1] and self.method != "midpoint":
            subject = "These data allow" if self.method == "auto" else "This method gives"
            lines.append(f"{subject} little or no gain over the midpoint for single rows.")
        return lines

    def _table(self) -> list[str]:
        if not (self.statistics or self.shares):
            return []
        rows = [("True values", "estimate", f"{100 * self.level:g}% interval" if self.level else "")]
        for name, (value, low, high) in self.statistics.items():
            resolution = (high - low) * _OF_INTERVAL if 0 < high - low < np.inf else self.spread * _OF_SPREAD
            if high == np.inf and low > -np.inf:
                resolution = max(resolution, (value - low) * _OF_INTERVAL)
            # One limit may be very far off, and must not blur the rest.
            resolution = min(resolution, max(self.spread, min(value - low, high - value)) / 2) or resolution
            if low + (origin := self.settings.scale.origin) == 0 < value + origin:  # a value may lie far down its bin
                resolution = min(resolution, (value + origin) * _OF_INTERVAL)
            shown = [self.settings.scale.show(number, resolution) for number in (value, low, high)]
            rows.append((name, shown[0], _span(shown[1], shown[2], low, high) if self.level else ""))
        for place, (share, low, high) in self.shares.items():
            span = f"{_percent(low)} to {_percent(high)}" if self.level else ""
            rows.append((f"up to {self.settings.scale.show(place)}", _percent(share), span))
        names, values = (max(len(row[i]) for row in rows) for i in (0, 1))
        return [f"  {name:<{names}}  {value:>{values}}  {span}".rstrip() for name, value, span in rows]

    def _value(self, core: float) -> float | int | str | None:
        scale = self.settings.scale
        if not np.isfinite(core) or scale.kind == "duration":
            return self._width(core + scale.origin)
        if scale.kind in ("date", "timestamp"):
            return scale.show(core)
        return scale.decode(np.array([core]))[0].item()  # type: ignore[no-any-return]

    def _width(self, core: float) -> float | None:
        scale = self.settings.scale
        seconds = TICKS[scale.unit] / SECOND if isinstance(scale, TickScale) and scale.kind != "integer" else 1
        return float(core * seconds) if np.isfinite(core) else None


def count_line(counts: dict[str, int]) -> str:
    meanings = {"missing": "missing (no estimate)", "exact": "exact", "open": "with an open end (no estimate)"}
    parts = [f"{counts[name]:,} {meaning}" for name, meaning in meanings.items() if counts.get(name)]
    rows = f"{counts['rows']:,} row{'s' * (counts['rows'] != 1)}"
    return f"{rows}{': ' * bool(parts)}{', '.join(parts)}."


def count_rows(rows: Observations) -> dict[str, int]:
    given, width = len(rows if rows.present is None else rows.present), rows.windows.high - rows.windows.low
    exact, unbounded = np.count_nonzero(width <= 1.5 * (rows.step or 0)), np.count_nonzero(np.isinf(width))
    return {"rows": given, "missing": given - len(rows), "exact": int(exact), "open": int(unbounded)}


def _has_open_row(rows: Observations) -> bool:
    """Whether a row with an open end has any weight."""
    windows = rows.windows
    return bool(
        (np.isinf(windows.high - windows.low) & (True if windows.weights is None else windows.weights > 0)).any()
    )


def _least_rows(windows: Windows) -> float:
    """Weights that are rates or shares stand for an unknown number of rows, but even the lightest for one."""
    return windows.total / (1.0 if windows.weights is None else min(windows.weights.min(), 1.0))


def _describe(fit: Analysis, rows_say: str | None) -> list[str]:
    settings, scale = fit.settings, fit.settings.scale
    if rows_say is not None:
        sentences = [rows_say]
    elif settings.growth is not None:
        tilted = (
            f"tilted by growth of {settings.growth:g} {'a day' if scale.kind == 'duration' else 'per unit of time'}"
        )
        first = f"the first {tilted if settings.growth else 'spread evenly'} in its own"
        sentences = [f"Each true value is the delay between two events that lie in windows, {first}."]
        sentences += ["A date is its whole day."] * settings.whole_days
    elif settings.closed is not None:
        sentences = [f"Each true value lies {_ENDS[settings.closed]}."]
    elif parts := (settings.parts if fit.fitted is None else fit.fitted.rows.parts):
        words = [part.in_words(scale.show_width) for part in parts.parts]
        sum_of = f" in {len(words)} parts:" if len(words) > 1 else ","
        sentences = [f"Each reading is its true value plus noise{sum_of} {'; '.join(words)}."]
    else:
        ends = settings.noise and "from {} to {}".format(*map(scale.show_width, settings.noise))
        noise = f"{in_words(settings.tilt)} {ends or 'between ends that differ by row'}"
        known = ends or fit.fitted is not None or settings.tilt != UNTILTED
        sentences = [f"Each reading is its true value plus noise{f', {noise}' if known else ' that differs by row'}."]
    if settings.step is not None:
        sentences.append(f"Values come in whole steps of {scale.show_width(settings.step)}.")
    if np.isfinite(settings.bounds).any():
        low, high = settings.bounds
        sentences.append(f"True values are {_span(scale.show(low), scale.show(high), low, high)}.")
    sentences += _selection(settings)
    if fit.fitted is not None and (sharing := fit.fitted.rows.known_design_effect or 1) > 1:
        sentences.append(f"Rows share draws of the noise, so {sharing:.3g} of them count as one.")
    if fit.fitted is not None and fit.fitted.rows.is_rounded:
        sentences.append("The readings were rounded, not jittered.")
    if fit.method == "auto" and fit.fitted is not None and fit.fitted.rows.bins is not None and not fit.sequence:
        sentences.append("The shape within a window is inferred from its neighbours, and cannot show heaps.")
    if settings.mean is not None:
        sentences.append("The mean is known.")
    is_open = fit.fitted is None or fit.fitted.rows.windows.high.max() == np.inf
    if is_open and (settings.mean is not None or settings.tail is not None):
        sentences.append("Any values in an open top bin follow a power law.")
    if fit.sequence:
        sentences.append("The rows are a sequence in time.")
    return sentences


def _selection(settings: Settings) -> list[str]:
    """Which values the distribution is that of, if not all."""
    show, (least, most) = settings.scale.show, settings.seen or (-np.inf, np.inf)
    sentences, reach = [], []
    if settings.growth is not None and most < np.inf:
        sentences.append("Only delays that ended by the cut-off were seen.")
    elif np.isfinite([least, most]).any() or (settings.seen and settings.beyond is None):
        sentences.append("Each row was seen only because its value lay within its own limits.")
    if settings.beyond is not None:
        reach.append(f"above {show(settings.beyond)}")
    elif least > settings.bounds[0]:
        reach.append(f"from {show(least)}")
    if most < settings.bounds[1]:
        reach.append(f"up to {show(most)}")
    return sentences + [f"The distribution is that of the values {' and '.join(reach)}."] * bool(reach)


def _percent(share: float) -> str:
    """With two digits of the share, or of the rest if that is less."""
    if np.isnan(share):
        return "unknown"
    places = np.clip(np.ceil(-np.log10(min(share, 1 - share))) - 1, 1, _MOST_PLACES) if 0 < share < 1 else 0
    return f"{share:.{int(places)}%}"


def _span(first: str, last: str, low: float, high: float) -> str:
    if np.isfinite(low):
        return f"{first} to {last}" if np.isfinite(high) else f"at least {first}"
    return f"at most {last}" if np.isfinite(high) else "unbounded"
