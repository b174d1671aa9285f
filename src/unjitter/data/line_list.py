"""From a line list in the user's units to rows of delays."""

from dataclasses import dataclass, replace
from datetime import UTC, time
from numbers import Real
from typing import Any, Self

import numpy as np

from unjitter.data.columns import Column, as_column
from unjitter.data.durations import DAY, TICKS
from unjitter.data.measurements import (
    EncodedRows,
    Measurements,
    Settings,
    as_weights,
    check_shape,
    single,
    with_open_ends,
)
from unjitter.data.scales import Scale, TickScale, choose_scale
from unjitter.data.times import finest_unit, in_zone, unit_of
from unjitter.likelihoods.line_list import from_line_list
from unjitter.numerics.arrays import Bools, Interval
from unjitter.numerics.errors import InputError

_FEWEST_MIDNIGHTS, _SAMPLE = 10, 200  # fewer exact times may be midnights by chance, and so many show whether most are
_NAMES = ("start_low", "start_high", "end_low", "end_high")


@dataclass(frozen=True, eq=False)
class LineList(Measurements):
    """`values` are the two ends of the first event and of the second, and `scale` is that of these times."""

    cutoff: Column | None = None
    growth: float = 0.0

    @classmethod
    def of(cls, ends: list[Any], cutoff: Any, growth: Any, weights: Any) -> Self:
        columns = tuple(map(as_column, ends, _NAMES))
        for column, name in zip(columns, _NAMES, strict=True):
            check_shape(column, columns[0].shape, name, single=False)
        if not isinstance(growth, Real):
            raise InputError(f"growth must be a number, a rate per unit of time (for dates, per day), not {growth!r}")
        limit, scale = single(cutoff, "cutoff"), choose_scale(columns[:2] if _has_times(columns[:2]) else columns[2:])
        if isinstance(scale, TickScale) and scale.kind != "integer":  # a day is cut into parts, whatever was given
            times = [column.values for column in (*columns, limit) if column is not None and column.kind in "mM"]
            unit = finest_unit(*times, np.zeros(1, "m8[ms]"))
            scale = replace(scale, kind=scale.kind.replace("date", "timestamp"), unit=unit, result_unit=unit)  # type: ignore[arg-type]
        elif any(column.kind == "i" for column in columns):
            scale = TickScale("integer")
        return cls(columns, scale, weights=as_weights(weights, columns[0].shape), cutoff=limit, growth=float(growth))

    def prepare(self) -> tuple[Settings, EncodedRows]:
        clock = self.scale.centred(self.values, None)
        day, scale = 1.0, Scale()
        if isinstance(clock, TickScale) and clock.kind != "integer":
            day, scale = DAY / TICKS[clock.unit], TickScale("duration", unit=clock.unit, result_unit=clock.unit)
        start_is_date, end_is_date = _are_dates(self.values[:2]), _are_dates(self.values[2:])
        start, end = self._event(clock, 0, day * start_is_date), self._event(clock, 2, day * end_is_date)
        cutoff = np.inf
        if self.cutoff is not None:
            cutoff = float(clock.encode(self.cutoff, "the cut-off")[0])
            is_date = _are_dates([self.cutoff]) and (unit_of(self.cutoff.values) == "D" or end_is_date)
            cutoff += day * is_date
            if np.isnan(cutoff):
                raise InputError("the cut-off is missing")
        rows = from_line_list(
            start,
            end,
            cutoff=cutoff,
            growth=self.growth / day,
            weights=self.weights,
            show_time=lambda moment: clock.show(moment, day).replace("T00:00:00", ""),
            show_delay=scale.show,
        )
        has_dates = start_is_date or end_is_date
        settings = Settings(scale, closed="right", bounds=rows.bounds, growth=self.growth, whole_days=has_dates)
        sample = EncodedRows(rows, scale, self.shape)
        return settings.of(sample), sample

    def _event(self, clock: Scale, first: int, length: float) -> Interval:
        """`length` is that of a day if the event has dates, and else 0."""
        pair = self.values[first : first + 2]
        low, high = (clock.encode(column, name) for column, name in zip(pair, _NAMES[first:], strict=False))
        low, high = with_open_ends(low, high, clock)
        if clock.kind == "timestamp" and not length:
            _refuse_midnights(pair[0], low == high, "first" if first == 0 else "second")
        return Interval(low, high + length)


def _has_times(columns: tuple[Column, ...]) -> bool:
    return any(column.kind in "mM" for column in columns)


def _are_dates(columns: tuple[Column, ...] | list[Column]) -> bool:
    return choose_scale(columns if len(columns) == 2 else [*columns, *columns]).kind == "date"


def _refuse_midnights(times: Column, exact: Bools, name: str) -> None:
    """Dates that were given a zone, or a time in a few rows, would be taken for moments, half a day too early."""
    values = times.values[exact][:: 1 + np.count_nonzero(exact) // _SAMPLE]
    if len(values) < _FEWEST_MIDNIGHTS:
        return
    if np.mean([moment.time() == time.min for moment in in_zone(values.astype("M8[us]"), times.zone or UTC)]) > 0.5:
        raise InputError(
            f"most times of the {name} event are midnights, which may stand for whole days: give dates with no time "
            "or zone, or give each window its two ends"
        )
