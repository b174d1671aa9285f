"""The map between users' values and the doubles of the core."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from unjitter.adapters.columns import NAT, Column, in_zone, shaped
from unjitter.adapters.durations import SECOND, TICKS, show_duration
from unjitter.core.arrays import Floats
from unjitter.core.errors import InputError, refuse_rows
from unjitter.core.rows import show

Kind = Literal["number", "integer", "date", "timestamp", "duration"]
_EXACT = 2.0**53
# Results are given in a unit of which the narrowest window holds at least this many.
_TICKS_PER_WINDOW = 100


@dataclass(frozen=True, eq=False)
class Scale:
    """Plain numbers. The origin is not 0 only where they lie on a lattice of steps that misses 0."""

    kind: Kind = "number"
    origin: float = 0
    zone: tzinfo | None = None

    @property
    def is_identity(self) -> bool:
        return self.kind == "number" and not self.origin

    def centred(self, values: Sequence[Column], step: float | None) -> Self:
        """The same scale from an origin that suits these values."""
        if step is None or not 0 < step < np.inf:
            return self
        numbers = np.concatenate([column.numbers("the values") for column in values])
        numbers = numbers[np.isfinite(numbers)]
        steps = numbers[np.abs(numbers).argmin()] / step if len(numbers) else 0.0
        on_lattice = abs(steps - round(steps)) <= 1e-6 + 1e-15 * abs(steps)
        return self if on_lattice else replace(self, origin=float((steps - round(steps)) * step))

    def encode(self, column: Column, name: str) -> Floats:
        numbers = column.numbers(name)
        return numbers - self.origin if self.origin else numbers

    def encode_width(self, column: Column, name: str) -> Floats:
        return column.numbers(f"the values are plain numbers, so {name}")

    def decode(self, core: Floats) -> NDArray[Any]:
        return core + self.origin if self.origin else core

    def decode_width(self, core: float) -> Any:
        return core

    def present(self, core: Any) -> Any:
        """A value, or an array of them, for the user."""
        values = self.decode(np.ravel(core))
        return shaped(in_zone(values, self.zone) if self.zone else values, np.shape(core))

    def show(self, core: float, resolution: float = 0) -> str:
        """A value as text, without digits that are finer than the resolution."""
        value = core + self.origin
        if not (0 < resolution < np.inf and np.isfinite(value)):
            return show(float(f"{value:.15g}"))
        places = -int(np.floor(np.log10(resolution)))
        return f"{round(value, places) + 0:z.{max(places, 0)}f}" if places < 10 else f"{round(value, places):.15g}"

    def show_width(self, core: float, digits: int = 12) -> str:
        return show(float(f"{core:.{digits}g}"))


@dataclass(frozen=True, eq=False)
class TickScale(Scale):
    """Times and large integers, counted in whole ticks of `unit` from the origin. Integers pass as nanoseconds.

    Past 2**53 ticks from the origin, several ticks share a double. `marks` then pins each end of a window to a double
    of its own, in order, and other values are measured from the mark below them.
    """

    unit: str = "ns"
    result_unit: str = "ns"
    marks: tuple[NDArray[np.int64], Floats] | None = None

    def centred(self, values: Sequence[Column], step: float | None) -> Self:
        ticks = np.concatenate([self.ticks(column, "the values")[0] for column in values])
        ticks = ticks[ticks != NAT]
        if not len(ticks):
            return self
        near = int(ticks.max()) - int(ticks.min()) < _EXACT
        return replace(self, origin=int(ticks.min() if near else np.partition(ticks, len(ticks) // 2)[len(ticks) // 2]))

    def through(self, ends: Sequence[NDArray[np.int64]]) -> Self:
        """The same scale, with marks if these ends need them."""
        ticks = np.concatenate(ends)
        ticks = ticks[ticks != NAT]
        if not len(ticks) or max(int(ticks.max()) - self.origin, self.origin - int(ticks.min())) < _EXACT:
            return replace(self, marks=None)
        ticks.sort()
        ticks = ticks[np.append(True, ticks[1:] != ticks[:-1])]
        return replace(self, marks=(ticks, _strictly_rising(_difference(ticks, np.int64(self.origin)))))

    def stretch(self) -> float:
        """How far the marks move any end. Ends that are denser than doubles push each other along."""
        if self.marks is None:
            return 0.0
        return float(np.abs(self.marks[1] - _difference(self.marks[0], np.int64(self.origin))).max())

    def ticks(self, column: Column, name: str) -> tuple[NDArray[np.int64], Floats | float]:
        """Whole ticks since 1970 (or 0), and what is left of a tick."""
        values = column.values
        if column.missing.all() or (column.kind == "f" and not np.isfinite(values).any()):
            return np.full(len(values), NAT), 0.0
        if self.kind == "integer" and column.kind == "i":
            return values, 0.0
        if self.kind == "integer" and column.kind == "f":
            finite = np.isfinite(values)
            refuse_rows(finite & (np.abs(values) >= 2.0**63), lambda i: f"{values[i]} is too large an integer")
            known = np.where(finite, values, 0)
            return np.where(finite, np.floor(known).astype(np.int64), NAT), known % 1
        if self.kind == "duration" and column.kind == "f" and not values.any():
            return np.zeros(len(values), np.int64), 0.0
        if column.kind != {"integer": "i", "duration": "m"}.get(self.kind, "M"):
            raise InputError(f"{name} must be {self.kind}s, like the other values")
        return _in_ticks(values, self.unit)

    def encode(self, column: Column, name: str) -> Floats:
        ticks, part = self.ticks(column, name)
        core = self.encode_ticks(ticks) + part
        return np.where(np.isinf(column.values), column.values, core) if column.kind == "f" else core

    def encode_ticks(self, ticks: NDArray[np.int64]) -> Floats:
        if self.marks is None:
            core = _difference(ticks, np.int64(self.origin))
        else:
            marks, doubles = self.marks
            below = np.maximum(np.searchsorted(marks, ticks, "right") - 1, 0)
            core = doubles[below] + _difference(ticks, marks[below])
            core = np.minimum(core, np.nextafter(np.append(doubles[1:], np.inf)[below], -np.inf))
            core = np.where(ticks < marks[0], np.minimum(core, np.nextafter(doubles[0], -np.inf)), core)
        core[ticks == NAT] = np.nan
        return core

    def encode_width(self, column: Column, name: str) -> Floats:
        if self.kind == "integer":
            widths = column.numbers(name)
            if (np.floor(widths) < widths).any():
                raise InputError(f"the values are integers too large to have a fraction, so {name} must be whole too")
            return widths
        if column.kind == "m":
            ticks, part = _in_ticks(column.values, self.unit)
            return np.where(column.missing, np.nan, ticks + part)
        if column.kind == "f" and not column.values.any():
            return column.values
        raise InputError(f"the values are {self.kind}s, so {name} needs a unit of time, as in 7d, 90min or 8ms")

    def decode(self, core: Floats) -> NDArray[Any]:
        known = np.isfinite(core)
        core = np.where(known, core, 0)
        if self.marks is None:
            ticks = _moved(np.int64(self.origin), core)
        else:
            marks, doubles = self.marks
            below = np.maximum(np.searchsorted(doubles, core, "right") - 1, 0)
            ticks = np.minimum(_moved(marks[below], core - doubles[below]), np.append(marks[1:], ~NAT)[below])
        ticks[~known] = NAT
        return self.from_ticks(ticks)

    def from_ticks(self, ticks: NDArray[np.int64]) -> NDArray[Any]:
        if self.kind == "integer":
            return ticks
        letter = "m" if self.kind == "duration" else "M"
        return ticks.view(f"{letter}8[{self.unit}]").astype(f"{letter}8[{self.result_unit}]", copy=False)

    def decode_width(self, core: float) -> Any:
        if self.kind == "integer":
            return core
        unit = "s" if self.unit == "D" else self.unit
        return np.rint(np.array(core * (TICKS[self.unit] // TICKS[unit]))).astype(f"m8[{unit}]")[()]

    def show(self, core: float, resolution: float = 0) -> str:
        if not np.isfinite(core):
            return str(core)
        value = self.decode(np.array([core], float))[0]
        if self.kind == "duration":
            ticks = int(value.astype(int))
            digits = 2 + int(np.log10(max(abs(ticks) / resolution, 1))) if resolution else 15
            return show_duration(ticks * TICKS[self.unit], digits)
        if self.kind == "integer":
            return str(value)
        coarsest = max(min(resolution * TICKS[self.unit], SECOND), TICKS[self.unit])
        unit: Any = next(name for name, tick in TICKS.items() if tick <= coarsest)
        return str(np.datetime_as_string(value, unit, "UTC" if self.zone else "naive"))

    def show_width(self, core: float, digits: int = 12) -> str:
        if self.kind == "integer" or not np.isfinite(core):
            return super().show_width(core, digits)
        return show_duration(core * TICKS[self.unit], min(digits, 6))


def choose_scale(values: Sequence[Column], noise: Sequence[Column] = (), step: Column | None = None) -> Scale:
    """The scale for readings, or for the two ends of windows."""
    times = [column for column in values if column.kind in "mM"]
    if not times:
        return TickScale("integer") if any(column.kind == "i" for column in values) else Scale()
    zones = [column.zone for column in times if not column.missing.all()]
    if any(zones) and not all(zones):
        raise InputError("one end has a time zone and the other has none")
    widths = [column for column in (*noise, step) if column is not None and column.kind == "m"]
    unit = min((np.datetime_data(column.values.dtype)[0] for column in times), key=TICKS.__getitem__)
    # pandas has no type for dates, and keeps them as midnights.
    if times[0].kind == "M" and not any(zones) and (unit == "D" or all(map(_whole_days, times + widths))):
        return TickScale("date", unit="D", result_unit=unit)
    unit = _fine_enough(unit, widths, list(noise or values))
    return TickScale("timestamp" if times[0].kind == "M" else "duration", 0, next(iter(zones), None), unit, unit)


def _whole_days(column: Column) -> bool:
    return not np.any(_in_ticks(column.values, "D")[1])


def _fine_enough(unit: str, widths: list[Column], ends: list[Column]) -> str:
    """The values' own unit, or a finer one if the noise needs it or rounding to it would blur the estimates."""
    units = [name for name in ("s", "ms", "us", "ns") if TICKS[name] <= TICKS[unit]]
    units = [name for name in units if not any(np.any(_in_ticks(width.values, name)[1]) for width in widths)]
    low, high = (end.values if end.kind in "mM" else np.zeros(1, "m8[s]") for end in ends)
    if low.dtype.kind != high.dtype.kind or (len(low) != len(high) and min(len(low), len(high)) != 1):
        return units[0]  # refused later, by the check that knows what to call them
    gaps = (high - low) / np.timedelta64(1, "s")
    narrowest = 1e9 * gaps.min(initial=np.inf, where=gaps > 0)
    return next(name for name in units if name in ("us", "ns") or narrowest >= _TICKS_PER_WINDOW * TICKS[name])


def _in_ticks(values: NDArray[Any], unit: str) -> tuple[NDArray[np.int64], Floats | float]:
    own, ticks = TICKS[np.datetime_data(values.dtype)[0]], values.view(np.int64)
    if own == TICKS[unit]:
        return ticks, 0.0
    known = ticks != NAT
    if own < TICKS[unit]:
        whole, part = np.divmod(ticks, TICKS[unit] // own)
        return np.where(known, whole, NAT), np.where(known, part, 0) / (TICKS[unit] // own)
    factor = own // TICKS[unit]
    refuse_rows(np.abs(ticks) > ~NAT // factor, lambda i: f"{values[i]} is out of range for times counted in {unit}")
    return np.where(known, ticks * factor, NAT), 0.0


def _difference(ticks: NDArray[np.int64], origin: Any) -> Floats:
    rough = ticks - origin.astype(float)
    return np.where(np.abs(rough) < 2.0**62, ticks - origin, rough)  # type: ignore[no-any-return]


def _moved(origin: Any, distance: Floats) -> NDArray[np.int64]:
    far = np.abs(distance) >= 2.0**62
    ticks: NDArray[np.int64] = origin + np.rint(np.where(far, 0, distance)).astype(np.int64)
    if far.any():
        ticks[far] = np.clip(origin + distance, -9.223372e18, 9.223372e18)[far]
    return ticks


def _strictly_rising(ascending: Floats) -> Floats:
    """Move doubles outward until a few others fit between each two, which open ends and midpoints need."""

    def parted(sizes: Floats) -> Floats:
        # Doubles that are not negative are ordered as their bits are.
        rank = 4 * np.arange(len(sizes))
        return (np.maximum.accumulate(sizes.view(np.int64) - rank) + rank).view(float)

    return np.concatenate((-parted(-ascending[ascending < 0][::-1])[::-1], parted(ascending[ascending >= 0])))
