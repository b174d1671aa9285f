"""From what the user passed to the core's rows."""

from dataclasses import dataclass, replace
from typing import Any, Self, get_args

import numpy as np
from numpy.typing import NDArray

from unjitter.data.columns import LARGE, Column, as_column
from unjitter.data.groups import shared_draws
from unjitter.data.marks import Marks, Ticks, difference
from unjitter.data.scales import Scale, TickScale, choose_scale
from unjitter.data.stated_noise import as_noise, as_pair, uniform_ends
from unjitter.data.times import MOST_TICKS, NAT
from unjitter.likelihoods.noise import Noise, Uniform
from unjitter.likelihoods.noisy_readings import from_noisy_readings
from unjitter.likelihoods.observations import (
    UNBOUNDED,
    Bounds,
    Observations,
    Tail,
    from_intervals,
    from_readings,
)
from unjitter.likelihoods.tilt import UNTILTED, Shape, TruncatedExponential, as_shape, likelihood_of
from unjitter.likelihoods.truncation import from_truncated
from unjitter.likelihoods.windows import Closed
from unjitter.numerics.arrays import Floats, Interval, Ints, sum_by
from unjitter.numerics.errors import InputError

Limits = tuple[Column | None, Column | None]
# A window of so many doubles survives the rounding of its ends.
_ROUNDED_ULPS = 8


@dataclass(frozen=True, eq=False)
class EncodedRows:
    """Rows, and what it takes to give results back. `ends` are the user's own, where steps or rounding moved them."""

    rows: Observations
    scale: Scale
    shape: tuple[int, ...]
    ends: tuple[NDArray[Any], NDArray[Any]] | None = None

    def check_is_series(self) -> None:
        if sum(size > 1 for size in self.shape) > 1:
            raise InputError("a sequence has one dimension, and this array has several")

    def restore(self, core: Floats) -> NDArray[Any]:
        """A flat result for each given row, from one for each row that is present."""
        windows = self.rows.windows
        has_ends = self.rows.step is None and not self.rows.likelihood.is_shaped
        if isinstance(self.scale, TickScale) and has_ends and windows.closed != "both":
            # Rounding to a tick must not land on the end that the window leaves out.
            inward = np.where(windows.high - windows.low >= 1, 1, 0)
            left = windows.closed == "left"
            core = np.minimum(core, windows.high - inward) if left else np.maximum(core, windows.low + inward)
        values = self.scale.decode(self.rows.spread(core))
        if self.ends is None:
            return values
        return np.where(Column(values, ()).missing, values, np.clip(values, *self.ends))

    def stretches(self) -> Floats | float:
        """How many times wider each window is in the core than it really is."""
        if not isinstance(self.scale, TickScale) or (marks := self.scale.marks) is None:
            return 1.0
        low, high = (np.nan_to_num(end, posinf=0, neginf=0) for end in (self.rows.windows.low, self.rows.windows.high))
        widths = difference(marks.decode(high), marks.decode(low))
        return np.divide(high - low, widths, out=np.ones(len(low)), where=widths > 0)


@dataclass(frozen=True, eq=False)
class Settings:
    """What a fit's rows share with any new ones, in the core's units.

    Where all rows had the same noise, `noise` has its ends if it is uniform, and `parts` has any other. `seen` holds
    the outermost limits of a truncation. `growth` is None unless the values are delays, and with `whole_days` one of
    their events was given as dates.
    """

    scale: Scale
    noise: tuple[float, float] | None = None
    closed: Closed | None = None
    bounds: Bounds = UNBOUNDED
    step: float | None = None
    tilt: Shape = UNTILTED
    mean: float | None = None
    tail: Tail | None = None
    parts: Noise | None = None
    seen: Bounds | None = None
    beyond: float | None = None
    growth: float | None = None
    whole_days: bool = False

    @property
    def grain(self) -> float | None:
        """The least difference between two values that the user can be shown, if there is one."""
        return self.step or (1.0 if isinstance(self.scale, TickScale) else None)

    def readings(self, readings: Column, noise: Noise | None = None, weights: Floats | None = None) -> EncodedRows:
        scale, values = self.scale, self.scale.encode(readings, "the readings")
        noise = self._noise(noise, readings.shape)
        if not noise.is_uniform:
            return self._noisy(values, noise, weights, readings.shape)
        least, most = ends = noise.parts[0][1:]
        likelihood = likelihood_of(self.tilt, values, ends)
        whole = readings.whole and not (np.any(least % 1) or np.any(most % 1))
        rows = from_readings(values, ends, weights=weights, likelihood=likelihood, **self._shared(scale, whole))
        if not isinstance(scale, TickScale):
            own = None if self.step is None else (_own(readings) - most, _own(readings) - least)
            return EncodedRows(rows, scale, readings.shape, own)
        scale.refuse_out_of_range(values - most, values - least)
        farthest = np.nanmax(np.abs(values), initial=0)
        if self.step is not None or not whole or farthest + np.nanmax(np.abs(most)) < LARGE:
            return EncodedRows(rows, scale, readings.shape)
        ticks = scale.ticks(readings, "the readings")[0]
        low, high = (np.where(ticks == NAT, NAT, ticks - np.nan_to_num(end).astype(int)) for end in (most, least))
        marks, narrowest = Marks.through(low, high, int(scale.origin)), np.nanmin(most - least)
        # Keeping every end apart can distort the windows more than rounding them does.
        if marks is None or not (marks.distorts(narrowest) and narrowest > _ROUNDED_ULPS * np.spacing(farthest)):
            scale = replace(scale, marks=scale.marks or marks)
            exact = from_intervals(*map(scale.encode_ticks, (low, high)), weights=weights, **self._shared(scale, True))
            rows = replace(rows, windows=exact.windows)
        return EncodedRows(rows, scale, readings.shape, _own_ticks(scale, low, high, "right"))

    def _noisy(self, values: Floats, noise: Noise, weights: Floats | None, shape: tuple[int, ...]) -> EncodedRows:
        if self.tilt != UNTILTED:
            raise InputError("a tilt is for uniform noise: state any other noise whole, as a SciPy distribution")
        shared = self._shared(self.scale, whole=False)
        del shared["whole"]
        rows = from_noisy_readings(values, noise, weights=weights, **shared)
        if isinstance(self.scale, TickScale):
            self.scale.refuse_out_of_range(*map(rows.spread, (rows.windows.low, rows.windows.high)))
        return EncodedRows(rows, self.scale, shape)

    def intervals(
        self, low: Column, high: Column, weights: Floats | None = None, truncation: Limits | None = None
    ) -> EncodedRows:
        scale, closed, own = self.scale, self.closed or "right", None
        check_shape(high, low.shape, "the high ends", single=False)
        if isinstance(scale, TickScale) and self.step is None:
            ticks = scale.ticks(low, "the low ends")[0], scale.ticks(high, "the high ends")[0]
            scale = replace(scale, marks=scale.marks or Marks.through(*ticks, int(scale.origin)))
            own = scale.marks and _own_ticks(scale, *ticks, closed)
        elif self.step is not None and not isinstance(scale, TickScale):
            own = _own(low), _own(high)
        start, end = scale.encode(low, "the low ends"), scale.encode(high, "the high ends")
        start, end = with_open_ends(start, end, scale)
        whole = isinstance(scale, TickScale) or (low.whole and high.whole)
        shared: dict[str, Any] = {"weights": weights, "closed": closed} | self._shared(scale, whole)
        if truncation is None:
            return EncodedRows(from_intervals(start, end, **shared), scale, low.shape, own)
        limits = (_limit(limit, none, scale, low.shape) for limit, none in zip(truncation, UNBOUNDED, strict=True))
        return EncodedRows(from_truncated(start, end, Interval(*limits), self.beyond, **shared), scale, low.shape, own)

    def of(self, sample: EncodedRows) -> Self:
        """With what only the rows could tell: whether they have one noise, their limits, and their scale's marks."""
        rows = sample.rows
        noise, parts = (rows.noise if rows.parts is None else None, rows.parts) if rows.width else (None, None)
        return replace(self, scale=sample.scale, noise=noise, parts=parts, seen=rows.seen or self.seen)  # type: ignore[arg-type]

    def _shared(self, scale: Scale, whole: bool) -> dict[str, Any]:
        shown = {} if scale.is_identity else {"show_value": scale.show, "show_width": scale.show_width}
        return {"bounds": self.bounds, "step": self.step, "whole": whole, **shown}

    def _noise(self, noise: Noise | None, shape: tuple[int, ...]) -> Noise:
        if noise is not None:
            if not isinstance(noise.parts[0].family, str) and self.scale.kind not in ("number", "integer"):
                raise InputError("SciPy's noise has no unit of time: use named noise, or give the readings as numbers")
            return noise.map(lambda size: _by_row(self.scale.encode_width(size, "the noise"), size, shape, "the noise"))
        if (own := Uniform(*self.noise) if self.noise else self.parts) is None:
            raise InputError("the fitted rows had no single noise, so state the noise of the new readings")
        return own


@dataclass(frozen=True, eq=False)
class Measurements:
    """Readings with their noise, or the two ends of windows, in the user's own units."""

    values: tuple[Column, ...]
    scale: Scale
    noise: Noise | None = None
    closed: Closed | None = None
    weights: Floats | None = None
    bounds: Limits = (None, None)
    step: float | None = None
    tilt: Shape = UNTILTED
    mean: Column | None = None
    tail: Tail | None = None
    truncation: Limits | None = None
    beyond: Column | None = None
    shared: Ints | None = None

    @classmethod
    def of_readings(
        cls, x: Any, noise: Any, weights: Any = None, bounds: Any = None, step: Any = None, tilt: Any = None
    ) -> Self:
        readings = as_column(x, "the readings")
        stated = as_noise(noise).map(lambda number: _broadcast(number, readings.shape, "the noise"))
        return cls._of((readings,), stated, weights, bounds, step, tilt=as_shape(tilt))

    @classmethod
    def of_intervals(
        cls, low: Any, high: Any, closed: Closed, weights: Any = None, bounds: Any = None, step: Any = None
    ) -> Self:
        ends = as_column(low, "the low ends"), as_column(high, "the high ends")
        check_shape(ends[1], ends[0].shape, "the high ends", single=False)
        return cls._of(ends, None, weights, bounds, step, closed=closed)

    def truncated(self, truncation: Any, beyond: Any) -> Self:
        if truncation is None and beyond is None:
            return self
        if self.mean is not None or self.tail is not None:
            raise InputError("a known mean and a tail cannot be used with truncation or beyond")
        pair = (None, None) if truncation is None else as_pair(truncation, "truncation", "(entry, None)")
        least, most = (
            None if limit is None else _broadcast(as_column(limit, "the truncation"), self.shape, "the truncation")
            for limit in pair
        )
        return replace(self, truncation=(least, most), beyond=single(beyond, "beyond"))

    def sharing(self, labels: Any) -> Self:
        return self if labels is None else replace(self, shared=shared_draws(labels, self.shape))

    def knowing(self, mean: Any, tail: Tail | None) -> Self:
        """With what else is known of bins. The `mean` may have a value for each row, so that groups can differ."""
        if tail is not None and tail not in get_args(Tail):
            raise InputError(f'tail must be "pareto" or None, not {tail!r}')
        column = None if mean is None else as_column(mean, "the mean")
        if column is not None:
            check_shape(column, self.shape, "the mean", single=True)
            if column.missing.all():
                raise InputError("the mean is missing")
        low, high = self.values
        is_open = high.values == np.inf if high.kind == "f" else high.missing & ~low.missing
        if tail is not None and not is_open.any():
            raise InputError("a tail is for an open top bin, and there is none: write inf for its edge")
        return replace(self, mean=column, tail=tail)

    @classmethod
    def _of(
        cls, values: tuple[Column, ...], noise: Noise | None, weights: Any, bounds: Any, step: Any, **rest: Any
    ) -> Self:
        step = single(step, "step")
        scale = choose_scale(
            values, uniform_ends(noise) if noise else (), step, noise.parts[0].second if noise else None
        )
        step = float(scale.encode_width(step, "step")[0]) if step else 1.0 if scale.kind == "date" else None
        lowest, highest = (None, None) if bounds is None else as_pair(bounds, "bounds", "(0, None)")
        limits = single(lowest, "each bound"), single(highest, "each bound")
        return cls(values, scale, noise, weights=as_weights(weights, values[0].shape), bounds=limits, step=step, **rest)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values[0].shape

    def take(self, index: Ints) -> Self:
        return replace(
            self,
            values=tuple(column.take(index) for column in self.values),
            noise=self.noise and self.noise.map(lambda number: number.take(index)),
            weights=None if self.weights is None else self.weights[index],
            mean=self.mean and self.mean.take(index),
            truncation=self.truncation and tuple(limit and limit.take(index) for limit in self.truncation),  # type: ignore[arg-type]
            shared=None if self.shared is None else self.shared[index],
        )

    def prepare(self) -> tuple[Settings, EncodedRows]:
        scale = self.scale.centred(self.values, self.step)
        follows_shift = scale.kind == "integer" and isinstance(self.tilt, TruncatedExponential)
        if self.tilt != UNTILTED and isinstance(scale, TickScale) and not follows_shift:
            raise InputError("a tilt needs readings that are plain numbers: convert them, to seconds for example")
        if isinstance(scale, TickScale) and self.noise is None and self.step is None:
            low, high = (scale.ticks(end, "the ends")[0] for end in self.values)
            marks = Marks.through(low, high, int(scale.origin))
            scale = replace(scale, marks=marks and marks.evened(low, high))
        lowest, highest = (
            open_end if bound is None else float(scale.encode(bound, "the bounds")[0])
            for bound, open_end in zip(self.bounds, UNBOUNDED, strict=True)
        )
        settings = Settings(scale, None, self.closed, (lowest, highest), self.step, self.tilt)
        settings = replace(settings, mean=self._known_mean(scale), tail=self.tail, beyond=self.encoded_beyond(scale))
        if self.noise is None:
            sample = settings.intervals(self.values[0], self.values[1], self.weights, self.truncation)
        else:
            sample = settings.readings(self.values[0], self.noise, self.weights)
        if settings.mean is not None or settings.tail is not None:
            sample = replace(sample, rows=replace(sample.rows, mean=settings.mean, tail=settings.tail))
        if self.shared is not None:
            sample = replace(sample, rows=_sharing(sample.rows, self.shared))
        return settings.of(sample), sample

    def encoded_beyond(self, scale: Scale) -> float | None:
        beyond = None if self.beyond is None else float(scale.encode(self.beyond, "beyond")[0])
        if beyond is not None and not np.isfinite(beyond):
            raise InputError("beyond must be a finite value")
        return beyond

    def _known_mean(self, scale: Scale) -> float | None:
        """None where it is missing."""
        given = np.empty(0) if self.mean is None else scale.encode(self.mean, "the mean")
        means = np.unique(given[~np.isnan(given)])
        if len(means) > 1:
            raise InputError(f"a histogram has one mean, not {scale.show(means[0])} and {scale.show(means[1])}")
        if np.isinf(means).any():
            raise InputError("the mean must be finite")
        return float(means[0]) if len(means) else None


def with_open_ends(low: Floats, high: Floats, scale: Scale) -> tuple[Floats, Floats]:
    """Times have no infinity, so among them one missing end is an open one."""
    if not isinstance(scale, TickScale):
        return low, high
    lone = np.isnan(low) != np.isnan(high)
    return np.where(lone & np.isnan(low), -np.inf, low), np.where(lone & np.isnan(high), np.inf, high)


def _sharing(rows: Observations, labels: Ints) -> Observations:
    """Rows that share a draw may say no more than one of them. This is Kish's design effect for that case."""
    labels, counts = labels if rows.present is None else labels[rows.present], rows.terms.counts
    if not counts.any():
        return rows
    sizes = sum_by(labels[labels >= 0], counts[labels >= 0])
    return replace(rows, known_design_effect=float(((sizes**2).sum() + counts[labels < 0].sum()) / counts.sum()))


def _limit(limit: Column | None, none: float, scale: Scale, shape: tuple[int, ...]) -> Floats:
    values = np.array([none]) if limit is None else scale.encode(limit, "the truncation")
    if isinstance(scale, TickScale):  # times have no infinity
        values = np.where(np.isnan(values), none, values)
    return np.broadcast_to(values, int(np.prod(shape)))


def as_weights(weights: Any, shape: tuple[int, ...], copy: bool = True) -> Floats | None:
    if weights is None:
        return None
    column = as_column(weights, "the weights", copy)
    check_shape(column, shape, "the weights", single=False)
    return column.numbers("the weights")


def single(value: Any, name: str) -> Column | None:
    column = None if value is None else as_column(value, name)
    if column is not None and len(column.values) != 1:
        raise InputError(f"{name} must be a single value")
    return column


def check_shape(column: Column, shape: tuple[int, ...], name: str, single: bool) -> None:
    if column.shape != shape and not (single and not column.shape):
        fault = "lengths" if len(shape) == len(column.shape) == 1 else "shapes"
        given, needed = (" x ".join(map(str, sizes)) or "a single value" for sizes in (column.shape, shape))
        raise InputError(f"the {fault} differ: {needed} for the rows but {given} for {name}")


def _broadcast(column: Column, shape: tuple[int, ...], name: str) -> Column:
    """An image may have one value for each line or column."""
    if len(shape) > 1 and column.shape:
        try:
            return replace(
                column, values=np.broadcast_to(column.values.reshape(column.shape), shape).flatten(), shape=shape
            )
        except ValueError:
            pass
    check_shape(column, shape, name, single=True)
    return column


def _by_row(values: Floats, column: Column, shape: tuple[int, ...], name: str) -> float | Floats:
    return _broadcast(replace(column, values=values), shape, name).values if column.shape else float(values[0])


def _own(column: Column) -> Floats:
    return column.numbers("the values")


def _own_ticks(scale: TickScale, low: Ticks, high: Ticks, closed: Closed) -> tuple[NDArray[Any], NDArray[Any]]:
    """The first and last value in each window."""
    wide = low != high
    first = np.where(low == NAT, -MOST_TICKS, low + (wide & (closed == "right")))
    last = np.where(high == NAT, MOST_TICKS, high - (wide & (closed == "left")))
    return scale.from_ticks(first), scale.from_ticks(last)
