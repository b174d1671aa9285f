"""Lists, arrays and series of any library, as flat NumPy arrays."""

import re
import sys
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta, tzinfo
from numbers import Number
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from unjitter.data import limits
from unjitter.data.durations import parse_duration
from unjitter.data.times import (
    MOST_TICKS,
    NAT,
    finest_unit,
    in_fixed_unit,
    in_unit,
    since_midnight,
    zone_named,
)
from unjitter.numerics.arrays import Bools, Floats, Ints
from unjitter.numerics.errors import InputError, refuse_rows

# From here on, a double cannot hold half of a whole number.
LARGE = 2**52

Plain = int | float | np.datetime64 | np.timedelta64 | None


@dataclass(frozen=True, eq=False)
class Column:
    """Flat `values`: doubles, `datetime64` (in UTC, if there is a zone), `timedelta64`, or large integers.

    Only doubles can hold an infinity. The other kinds are missing there, and `infinities` is 0 in every other row.
    With `of_day`, the durations are times of day, counted from midnight.
    """

    values: NDArray[Any]
    shape: tuple[int, ...]
    zone: tzinfo | None = None
    whole: bool = False
    infinities: Floats | None = None
    of_day: bool = False

    @property
    def kind(self) -> str:
        return self.values.dtype.kind

    @property
    def missing(self) -> Bools:
        return np.isnan(self.values) if self.kind != "i" else self.values == NAT  # type: ignore[no-any-return]

    def take(self, index: Ints | slice) -> Self:
        """Some of the rows. A single value stands for every row."""
        if not self.shape:
            return self
        values = self.values[index]
        infinities = None if self.infinities is None else self.infinities[index]
        return replace(self, values=values, shape=values.shape, infinities=infinities)

    def numbers(self, name: str) -> Floats:
        if self.kind in "mM":
            raise InputError(f"{name} must be plain numbers, not dates or durations")
        return self.values if self.kind == "f" else self.with_infinities(np.where(self.missing, np.nan, self.values))

    def with_infinities(self, doubles: Floats) -> Floats:
        """Doubles that stand for the values, made infinite where the values are."""
        marks = self.values if self.kind == "f" else self.infinities
        return doubles if marks is None else np.where(np.isinf(marks), marks, doubles)


def missing_value(dtype: np.dtype[Any]) -> NDArray[Any]:
    return np.array({"f": np.nan, "i": NAT}.get(dtype.kind, "NaT"), dtype)


def as_column(data: Any, name: str, copy: bool = True) -> Column:
    """`name` is what an error calls the data. With `copy`, later changes to the data do not reach the column."""
    if isinstance(data, Column):
        return data
    if (series := as_series(data, name)) is not None:
        return _from_series(series, name)
    array = as_array(data, name)
    masked = np.ma.getmaskarray(data).ravel() if hasattr(data, "mask") and isinstance(data, np.ndarray) else None
    if array.dtype.kind in "OUT":
        return _from_objects(array if masked is None else np.where(data.mask, np.array(None), array), name)
    return _from_array(array, masked, name, copy)


def as_array(data: Any, name: str) -> NDArray[Any]:
    """As NumPy would make it, but of objects where casting a list's items to one type could change them."""
    try:
        array = np.asarray(data)
    except ValueError:
        raise InputError(f"{name} must be values or a rectangular array of them") from None
    except OverflowError:  # from times in several units
        return np.array(data, object)
    limits.refuse_past(limits.ROWS, array.size, "rows")
    if not isinstance(data, list | tuple):
        return array
    large = array.dtype.kind == "f" and (np.isfinite(array) & (np.abs(array) >= np.float64(LARGE))).any()
    times = array.dtype.kind in "mM" and array.ndim == 1
    return np.array(data, object) if large or times else array


def as_series(data: Any, name: str) -> Any:
    """A Narwhals series, or None if the data do not come from a data frame library."""
    if isinstance(data, np.ndarray | np.generic | list | tuple | Number | str | date | time | timedelta):
        return None
    import narwhals as nw

    if nw.dependencies.is_pandas_index(data):
        data = data.to_series()
    elif is_pandas_array(data):
        data = sys.modules["pandas"].Series(data)
    elif is_arrow_array(data):
        data = sys.modules["pyarrow"].chunked_array([data])
    wrapped = nw.from_native(data, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.DataFrame | nw.LazyFrame):
        raise InputError(f"{name} must be one column, not a whole table")
    return wrapped if isinstance(wrapped, nw.Series) else None


def is_arrow_array(data: Any) -> bool:
    return "pyarrow" in sys.modules and isinstance(data, sys.modules["pyarrow"].Array)


def is_pandas_array(data: Any) -> bool:
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].api.extensions.ExtensionArray)


def is_missing(item: Any) -> bool:
    return item is None or type(item).__name__ == "NAType" or bool(item != item)


def _from_array(array: NDArray[Any], missing: Bools | None, name: str, copy: bool = True) -> Column:
    values, kind = array.ravel(), array.dtype.kind
    if kind not in "biufmM":
        raise InputError(f"{name} must be numbers, dates or durations, not {array.dtype}")
    blank: Any = np.nan
    if kind in "mM":
        values = in_fixed_unit(values, name)
        blank = np.array("NaT", values.dtype)
    elif kind in "iu" and values.size and max(int(values.max()), -int(values.min())) >= LARGE:
        refuse_rows(values > MOST_TICKS, lambda i: f"{values[i]} is too large an integer")
        values, blank = values.astype(np.int64), NAT
    elif values.dtype == np.float32:
        values = _widened(values)
    else:
        # Numba would compile everything again for an array that is read-only.
        values = values.astype(float, copy=copy or not (values.flags.writeable and values.flags.aligned))
    if missing is not None and missing.any():
        values = np.where(missing, blank, values)
    return Column(values, array.shape, whole=kind != "f")


def _widened(singles: NDArray[np.float32]) -> Floats:
    """The decimals that single precision stands for, where there are such, so that ties stay ties."""
    doubles = singles.astype(float)
    largest = np.abs(doubles).max(initial=1e-12, where=np.isfinite(doubles))
    decimals = doubles.round(np.finfo(np.float32).precision - 1 - int(np.floor(np.log10(largest))))
    return decimals if np.array_equal(decimals.astype(np.float32), singles, equal_nan=True) else doubles


def _from_series(series: Any, name: str) -> Column:
    import narwhals as nw

    limits.refuse_past(limits.ROWS, len(series), "rows")
    missing = series.is_null().to_numpy()
    present = _without_categories(series.drop_nulls() if missing.any() else series)
    dtype, native, zone = present.dtype, present.to_native(), None
    if dtype in (nw.Decimal, nw.Int128, nw.UInt128):  # NumPy has no type for these
        doubles = present.cast(nw.Float64).to_numpy()
        array = np.array(present.to_list(), object) if (np.abs(doubles) >= LARGE).any() else doubles
    elif zone := getattr(getattr(native, "dtype", None), "tz", None):  # pandas has zones that Narwhals cannot name
        array = native.dt.tz_convert(None).to_numpy()
    elif dtype == nw.Datetime and dtype.time_zone:
        zone = zone_named(dtype.time_zone)
        array = present.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
    else:
        array = np.asarray(present.to_numpy())
    column = as_column(_with_gaps(array.astype("M8[D]") if dtype == nw.Date else array, missing), name)
    return replace(column, zone=zone or column.zone)


def _without_categories(series: Any) -> Any:
    """The values that a categorical series stands for, in their own type. It must have none missing."""
    import narwhals as nw

    native = series.to_native()
    if (categories := getattr(getattr(native, "dtype", None), "categories", None)) is not None:
        return (
            series
            if series.implementation.is_polars()
            else nw.from_native(native.astype(categories.dtype), series_only=True)
        )
    if series.implementation.is_pyarrow() and series.dtype == nw.Categorical:
        return nw.from_native(native.cast(native.type.value_type), series_only=True)
    return series


def _with_gaps(present: NDArray[Any], missing: Bools) -> NDArray[Any]:
    if not missing.any():
        return present
    values = np.zeros(len(missing), present.dtype)
    values[~missing] = present
    return np.ma.array(values, mask=missing)


def _from_objects(array: NDArray[Any], name: str) -> Column:
    items = array.ravel().tolist()
    values = [_plain(item, name, row if array.ndim else None) for row, item in enumerate(items)]
    infinities = None
    if _is_beyond_doubles(values):
        infinities = np.array([value if isinstance(value, float) and np.isinf(value) else 0.0 for value in values])
        values = [None if infinite else _whole(value) for value, infinite in zip(values, infinities, strict=True)]
    given = [(item, value) for item, value in zip(items, values, strict=True) if value is not None]
    kinds = [value is not None and _kind(item, value) for item, value in zip(items, values, strict=True)]
    first = next(filter(None, kinds), "a number")
    refuse_rows(
        np.array([kind not in (first, False) for kind in kinds], bool),
        lambda i: f"there are values of different kinds in {name}: this is {kinds[i]}, and the first is {first}",
    )
    if first == "a number":
        filled = _with_gaps(np.array([value for _, value in given]), np.array([v is None for v in values], bool))
        column = _from_array(np.asarray(filled), np.ma.getmaskarray(filled), name)
    else:
        column = Column(_in_one_unit(values, name), array.shape, whole=True)
    return replace(
        column,
        shape=array.shape,
        zone=getattr(given[0][0], "tzinfo", None) if given else None,
        infinities=infinities if infinities is not None and infinities.any() else None,
        of_day=any(isinstance(item, time) for item, _ in given),
    )


def _kind(item: Any, value: Plain) -> str:
    if isinstance(value, np.datetime64):
        return "a time with a zone" if getattr(item, "tzinfo", None) else "a date or time with no zone"
    return "a duration" if isinstance(value, np.timedelta64) else "a number"


def _is_beyond_doubles(values: list[Plain]) -> bool:
    """Whether the values are times, or whole numbers of which some are too large for doubles."""
    if any(isinstance(value, np.datetime64 | np.timedelta64) for value in values):
        return True
    large = any(isinstance(value, int) and abs(value) >= LARGE for value in values)
    return large and all(np.isinf(value) or _whole(value) is not value for value in values if isinstance(value, float))


def _whole(value: Plain) -> Plain:
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) <= MOST_TICKS else value


def _in_one_unit(values: list[Any], name: str) -> NDArray[Any]:
    """Each unit's times are cast apart, so that each cast can be checked."""
    parts = [
        in_fixed_unit(np.array([at if at is not None and at.dtype == dtype else None for at in values], dtype), name)
        for dtype in {at.dtype for at in values if at is not None}
    ]
    unit = finest_unit(*parts)
    return np.fmax.reduce([in_unit(part, unit) for part in parts])  # type: ignore[no-any-return]


def _plain(item: Any, name: str, row: int | None) -> Plain:
    if type(item) is float:
        return item if item == item else None
    if not isinstance(item, int | str | date | np.generic) and np.ndim(item):
        raise InputError(f"{name} must be single values, not lists", row)
    if is_missing(item):
        return None
    if isinstance(item, np.datetime64 | np.timedelta64):
        return item
    if isinstance(item, date | timedelta) and hasattr(item, "to_numpy"):  # pandas keeps nanoseconds
        return item.to_numpy()  # type: ignore[no-any-return]
    if isinstance(item, datetime) and (offset := item.utcoffset()) is not None:
        return np.datetime64(item.replace(tzinfo=None)) - np.timedelta64(offset)
    if isinstance(item, date | timedelta):
        return np.datetime64(item) if isinstance(item, date) else np.timedelta64(item)
    if isinstance(item, time) and item.tzinfo is None:
        return np.timedelta64(since_midnight(item))
    if isinstance(item, Number | np.bool_) and not isinstance(item, complex):
        return _number(item, name, row)
    if isinstance(item, str) and (moment := _written_time(item)) is not None:
        return moment
    hint = "; uj.windows reads numbers and windows that are written as text" * isinstance(item, str)
    raise InputError(f"{name} must be numbers, dates or durations, not {item!r:.60}{hint}", row)


def _number(item: Any, name: str, row: int | None) -> int | float:
    if isinstance(item, float | np.floating):
        return float(item)
    try:
        return int(item) if abs(int(item)) <= MOST_TICKS and int(item) == item else float(item)
    except OverflowError:
        if isinstance(item, int):
            raise InputError(f"there is too large an integer in {name}", row) from None
        return float(item)  # an infinite Decimal


def _written_time(text: str) -> np.datetime64 | np.timedelta64 | None:
    try:
        if re.fullmatch(r"\d\d:\d\d(:[\d.]+)?", text):
            return np.timedelta64(since_midnight(time.fromisoformat(text)))
        if re.fullmatch(r"\d{4}-\d\d-\d\d([T ][\d:.]+)?", text):
            moment = np.datetime64(text)
            return moment if str(moment)[:10] == text[:10] else None  # else it wrapped round
    except (OverflowError, ValueError):
        return None
    return parse_duration(text)
