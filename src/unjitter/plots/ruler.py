"""From the core's doubles to places on an axis."""

from dataclasses import dataclass
from datetime import tzinfo
from typing import Any, Self

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axis import Axis

from unjitter.data.durations import DAY, NANOSECONDS, SECOND, TICKS, show_duration
from unjitter.data.scales import Scale, TickScale
from unjitter.plots.style import plain

# Matplotlib's dates are Python's. A day is left for the zone.
_CALENDAR = np.array(["0001-01-02", "9999-12-31"], "M8[D]")


@dataclass(frozen=True)
class Ruler:
    """A value is drawn at its distance from `zero`, times `factor`, plus `start`."""

    name: str
    zero: float = 0
    factor: float = 1
    start: float = 0
    is_calendar: bool = False
    zone: tzinfo | None = None
    is_clock: bool = False
    is_log: bool = False

    @classmethod
    def of(cls, scale: Scale, extent: tuple[float, float], name: str) -> Self:
        name, (low, high) = plain(name), extent
        if not isinstance(scale, TickScale):
            return cls(name)
        tick = TICKS[scale.unit]
        if scale.kind == "integer":
            return cls(f"{name} \N{MINUS SIGN} {scale.origin}", scale.origin)
        if scale.kind == "duration" and not scale.of_day:
            unit = _unit(max(abs(low + scale.origin), abs(high + scale.origin)) * tick)
            return cls(f"{name} ({unit})", 0, tick / NANOSECONDS[unit])
        if (high - low) * tick < 10 * SECOND:  # too fine for a calendar
            unit = _unit((high - low) * tick)
            return cls(f"{name} ({unit} after {scale.show(0)})", scale.origin, tick / NANOSECONDS[unit])
        epoch = float(dates.date2num(np.datetime64(0, "D")))  # type: ignore[no-untyped-call]
        return cls(name, factor=tick / DAY, start=epoch, is_calendar=True, zone=scale.zone, is_clock=scale.of_day)

    def place(self, core: Any, scale: Scale) -> Any:
        places = (np.asarray(core) + float(scale.origin - self.zero)) * self.factor + self.start
        return np.clip(places, *(self.start + _CALENDAR.astype(float))) if self.is_calendar else places

    def mark(self, axis: Axis, role: str = "") -> None:
        axis.set_label_text(f"{role} {self.name}".strip())
        if self.is_calendar:
            locator = dates.AutoDateLocator(self.zone, minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
            axis.set_major_locator(locator)
            clock = {"zero_formats": ["%H:%M"] * 5 + ["%S.%f"], "show_offset": False} if self.is_clock else {}
            axis.set_major_formatter(dates.ConciseDateFormatter(locator, self.zone, **clock))  # type: ignore[no-untyped-call]
            axis.update_units(np.datetime64(0, "D"))  # type: ignore[no-untyped-call]
        elif self.is_log:
            axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
            axis.set_major_formatter(lambda value, _: f"{value:,.12g}")
            axis.set_minor_formatter(ticker.NullFormatter())
        else:
            axis.set_major_locator(ticker.MaxNLocator(7, steps=[1, 2, 5, 10]))


def _unit(nanoseconds: float) -> str:
    return show_duration(max(nanoseconds, 2)).split()[1]
