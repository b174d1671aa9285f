"""The map between users' values and the doubles of the core."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from unjitter.data.columns import Column
from unjitter.data.containers import shaped
from unjitter.data.durations import SECOND, TICKS, show_duration
from unjitter.data.marks import EXACT, Marks, Ticks, difference, moved
from unjitter.data.times import MOST_TICKS, NAT, finest_unit, in_unit, in_zone, on_the_clock, out_of_range, unit_of
from unjitter.likelihoods.observations import show
from unjitter.numerics.arrays import Floats
from unjitter.numerics.errors import InputError, refuse_rows

Kind = Literal["number", "integer", "date", "timestamp", "duration"]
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

    def decode_width(self, core: float) -> float | np.timedelta64:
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
    of its own, in order. With `of_day`, durations are shown as times of day.
    """

    unit: str = "ns"
    result_unit: str = "ns"
    marks: Marks | None = None
    of_day: bool = False

    def centred(self, values: Sequence[Column], step: float | None) -> Self:
        ticks = np.concatenate([self.ticks(column, "the values")[0] for column in values])
        ticks = ticks[ticks != NAT]
        if not len(ticks):
            return self
        near = int(ticks.max()) - int(ticks.min()) < EXACT
        return replace(self, origin=int(ticks.min() if near else np.partition(ticks, len(ticks) // 2)[len(ticks) // 2]))

    def ticks(self, column: Column, name: str) -> tuple[Ticks, Floats | float]:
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
        if column.kind == "M" and (column.zone is None) != (self.zone is None):
            raise InputError(f"{name} must have {'a' if self.zone else 'no'} time zone, like the other values")
        return _in_ticks(values, self.unit)

    def encode(self, column: Column, name: str) -> Floats:
        ticks, part = self.ticks(column, name)
        return column.with_infinities(self.encode_ticks(ticks) + part)

    def encode_ticks(self, ticks: Ticks) -> Floats:
        core = difference(ticks, np.int64(self.origin)) if self.marks is None else self.marks.encode(ticks)
        core[ticks == NAT] = np.nan
        return core

    def refuse_out_of_range(self, low: Floats, high: Floats) -> None:
        """Noise can take a window past the last value that its type holds."""
        beyond = np.fmax(high + self.origin, -(low + self.origin)) > self._most_ticks
        kinds = "64-bit integers" if self.kind == "integer" else f"times counted in {self.result_unit}"
        refuse_rows(beyond, lambda i: f"the true value may be out of range for {kinds}")

    @property
    def _most_ticks(self) -> int:
        return MOST_TICKS // (TICKS[self.unit] // TICKS[self.result_unit])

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
        ticks = moved(np.int64(self.origin), core) if self.marks is None else self.marks.decode(core)
        ticks.clip(-self._most_ticks, self._most_ticks, out=ticks)  # the margin of a plot can reach that far
        ticks[~known] = NAT
        return self.from_ticks(ticks)

    def from_ticks(self, ticks: Ticks) -> NDArray[Any]:
        if self.kind == "integer":
            return ticks
        letter = "m" if self.kind == "duration" else "M"
        return ticks.view(f"{letter}8[{self.unit}]").astype(f"{letter}8[{self.result_unit}]", copy=False)

    def decode_width(self, core: float) -> float | np.timedelta64:
        if self.kind == "integer":
            return core
        unit = "s" if self.unit == "D" else self.unit
        return np.rint(np.array(core * (TICKS[self.unit] // TICKS[unit]))).astype(f"m8[{unit}]")[()]  # type: ignore[no-any-return]

    def show(self, core: float, resolution: float = 0) -> str:
        if not np.isfinite(core):
            return str(core)
        value = self.decode(np.array([core], float))[0]
        if self.kind == "duration" and not self.of_day:
            ticks = int(value.astype(int))
            digits = 2 + int(np.log10(max(abs(ticks) / resolution, 1))) if resolution else 15
            return show_duration(ticks * TICKS[self.unit], digits)
        if self.kind == "integer":
            return str(value)
        coarsest = max(min(resolution * TICKS[self.unit], SECOND), TICKS[self.unit])
        unit: Any = next(name for name, tick in TICKS.items() if tick <= coarsest)
        if self.of_day:
            return str(np.datetime_as_string(np.datetime64(0, "D") + on_the_clock(value), unit)).partition("T")[2]
        return str(np.datetime_as_string(value, unit, "UTC" if self.zone else "naive"))

    def show_width(self, core: float, digits: int = 12) -> str:
        if self.kind == "integer" or not np.isfinite(core):
            return super().show_width(core, digits)
        return show_duration(core * TICKS[self.unit], min(digits, 6))


def choose_scale(
    values: Sequence[Column], noise: Sequence[Column] = (), step: Column | None = None, size: Column | None = None
) -> Scale:
    """The scale for readings, or for the two ends of windows.

    `noise` has the ends of the uniform parts of a noise. One that has none gives the `size` of another part.
    """
    times = [column for column in values if column.kind in "mM"]
    if not times:
        return TickScale("integer") if any(column.kind == "i" for column in values) else Scale()
    zones = [column.zone for column in times if not column.missing.all()]
    if any(zones) and not all(zones):
        raise InputError("one end has a time zone and the other has none")
    widths = [column for column in (*noise, step) if column is not None and column.kind == "m"]
    unit = finest_unit(*(column.values for column in times))
    # pandas has no type for dates, and keeps them as midnights.
    if times[0].kind == "M" and not any(zones) and (unit == "D" or all(map(_whole_days, times + widths))):
        too_fine = any(out_of_range(column.values, unit).any() for column in times)
        return TickScale("date", unit="D", result_unit="s" if too_fine else unit)
    unit = _fine_enough(unit, widths, list(noise[:2] or (values if size is None else (Column(np.zeros(1), ()), size))))
    if times[0].kind == "m":
        return TickScale("duration", unit=unit, result_unit=unit, of_day=any(column.of_day for column in times))
    return TickScale("timestamp", zone=next(iter(zones), None), unit=unit, result_unit=unit)


def _whole_days(column: Column) -> bool:
    return not np.any(_in_ticks(column.values, "D")[1])


def _fine_enough(unit: str, widths: list[Column], ends: list[Column]) -> str:
    """The values' own unit, or a finer one if the noise needs it or rounding to it would blur the estimates."""
    units = [name for name in ("s", "ms", "us", "ns") if TICKS[name] <= TICKS[unit]]
    units = [name for name in units if not any(np.any(_in_ticks(width.values, name)[1]) for width in widths)]
    low, high = (end.values if end.kind in "mM" else np.zeros(1, "m8[s]") for end in ends)
    if low.dtype.kind != high.dtype.kind or (len(low) != len(high) and min(len(low), len(high)) != 1):
        return units[0]  # refused later, by the check that knows what to call them
    common = finest_unit(low, high)
    gaps = (in_unit(high, common) - in_unit(low, common)) / np.timedelta64(1, common)  # type: ignore[call-overload]
    narrowest = TICKS[common] * gaps.min(initial=np.inf, where=gaps > 0)
    return next(name for name in units if name in ("us", "ns") or narrowest >= _TICKS_PER_WINDOW * TICKS[name])


def _in_ticks(values: NDArray[Any], unit: str) -> tuple[Ticks, Floats | float]:
    own, ticks = TICKS[unit_of(values)], values.view(np.int64)
    if own == TICKS[unit]:
        return ticks, 0.0
    if own > TICKS[unit]:
        return in_unit(values, unit).view(np.int64), 0.0
    known, (whole, part) = ticks != NAT, np.divmod(ticks, TICKS[unit] // own)
    return np.where(known, whole, NAT), np.where(known, part, 0) / (TICKS[unit] // own)
