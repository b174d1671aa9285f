"""Lists, arrays and series of any library, as flat NumPy arrays; and results, back in the same kind of container."""

import re
import sys
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta, tzinfo
from numbers import Integral, Number
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from unjitter.adapters import limits
from unjitter.adapters.durations import TICKS, parse_duration
from unjitter.core.arrays import Bools, Floats, Ints
from unjitter.core.errors import InputError, refuse_rows

# Marks a missing value among 64-bit integers, as it does in NumPy's times.
NAT = np.iinfo(np.int64).min
# From here on, a double cannot hold half of a whole number.
LARGE = 2**52


@dataclass(frozen=True, eq=False)
class Column:
    """Flat `values`: doubles, `datetime64` (in UTC, if there is a zone), `timedelta64`, or large integers."""

    values: NDArray[Any]
    shape: tuple[int, ...]
    zone: tzinfo | None = None
    whole: bool = False

    @property
    def kind(self) -> str:
        return self.values.dtype.kind

    @property
    def missing(self) -> Bools:
        return np.isnan(self.values) if self.kind != "i" else self.values == NAT  # type: ignore[no-any-return]

    def take(self, index: Ints) -> Self:
        """Some of the rows. A single value stands for every row."""
        return replace(self, values=self.values[index], shape=index.shape) if self.shape else self

    def numbers(self, name: str) -> Floats:
        if self.kind in "mM":
            raise InputError(f"{name} must be plain numbers, not dates or durations")
        return self.values if self.kind == "f" else np.where(self.missing, np.nan, self.values)


def as_column(data: Any, name: str, copy: bool = True) -> Column:
    """`name` is what an error calls the data. With `copy`, later changes to the data do not reach the column."""
    if isinstance(data, Column):
        return data
    if (series := as_series(data, name)) is not None:
        return _from_series(series, name)
    try:
        array = np.asarray(data)
    except ValueError:
        raise InputError(f"{name} must be values or a rectangular array of them") from None
    limits.refuse_past(limits.ROWS, array.size, "rows")
    masked = np.ma.getmaskarray(data).ravel() if hasattr(data, "mask") and isinstance(data, np.ndarray) else None
    if array.dtype.kind in "OUT":
        return _from_objects(array if masked is None else np.where(data.mask, np.array(None), array), name)
    return _from_array(array, masked, name, copy)


def as_series(data: Any, name: str) -> Any:
    """A Narwhals series, or None if the data do not come from a data frame library."""
    if isinstance(data, np.ndarray | np.generic | list | tuple | Number | str | date | timedelta):
        return None
    import narwhals as nw

    if nw.dependencies.is_pandas_index(data):
        data = data.to_series()
    elif _is_arrow_array(data):
        data = sys.modules["pyarrow"].chunked_array([data])
    wrapped = nw.from_native(data, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.DataFrame | nw.LazyFrame):
        raise InputError(f"{name} must be one column, not a whole table")
    return wrapped if isinstance(wrapped, nw.Series) else None


def like(data: Any, values: NDArray[Any], zone: tzinfo | None) -> Any:
    """Flat results in the container and shape of `data`, with its index, name and mask."""
    if (series := as_series(data, "the data")) is not None:
        return _like_series(data, series, values)
    results = shaped(values, np.shape(data))
    if isinstance(data, np.ndarray) and data.dtype.kind != "O":
        return np.ma.array(results, mask=np.ma.getmaskarray(data).copy()) if hasattr(data, "mask") else results
    if values.dtype.kind in "mM":
        results = _like_objects(data, values, zone).reshape(np.shape(data))[()]
    if isinstance(data, list | tuple):
        return (list if isinstance(data, list) else tuple)(results.tolist())
    return results


def shaped(values: NDArray[Any], shape: tuple[int, ...]) -> Any:
    """Results as NumPy holds them. Integers have no NaN, so missing ones are masked."""
    if values.dtype.kind == "i" and (values == NAT).any():
        values = np.ma.masked_equal(values, NAT)
    return values.reshape(shape)[()]


def in_zone(values: NDArray[Any], zone: tzinfo) -> NDArray[np.object_]:
    """Flat UTC times as Python's, which stop at microseconds."""
    moments = values.astype("M8[us]").tolist()
    return np.array([moment and moment.replace(tzinfo=UTC).astimezone(zone) for moment in moments], object)


def _is_arrow_array(data: Any) -> bool:
    return "pyarrow" in sys.modules and isinstance(data, sys.modules["pyarrow"].Array)


def _from_array(array: NDArray[Any], missing: Bools | None, name: str, copy: bool = True) -> Column:
    values, kind = array.ravel(), array.dtype.kind
    if kind not in "biufmM":
        raise InputError(f"{name} must be numbers, dates or durations, not {array.dtype}")
    blank: Any = np.nan
    if kind in "mM":
        values, blank = _in_fixed_unit(values, name), np.array("NaT", values.dtype)
    elif kind in "iu" and values.size and max(int(values.max()), -int(values.min())) >= LARGE:
        refuse_rows(values > np.iinfo(np.int64).max, lambda i: f"{values[i]} is too large an integer")
        values, blank = values.astype(np.int64), NAT
    elif values.dtype == np.float32:
        values = _widened(values)
    else:
        # Numba would compile everything again for an array that is read-only.
        values = values.astype(float, copy=copy or not (values.flags.writeable and values.flags.aligned))
    if missing is not None and missing.any():
        values = np.where(missing, blank, values)
    return Column(values, array.shape, whole=kind != "f")


def _in_fixed_unit(values: NDArray[Any], name: str) -> NDArray[Any]:
    unit, _ = np.datetime_data(values.dtype)
    if unit not in (*TICKS, "W") and not np.isnat(values).all():
        raise InputError(f"{name} must be in a unit from weeks to nanoseconds, not {values.dtype}")
    return values.astype(f"{values.dtype.kind}8[{unit if unit in TICKS else 'D'}]")


def _widened(singles: NDArray[np.float32]) -> Floats:
    """The decimals that single precision stands for, where there are such, so that ties stay ties."""
    doubles = singles.astype(float)
    largest = np.abs(doubles).max(initial=1e-12, where=np.isfinite(doubles))
    decimals = doubles.round(5 - int(np.floor(np.log10(largest))))
    return decimals if np.array_equal(decimals.astype(np.float32), singles, equal_nan=True) else doubles


def _from_series(series: Any, name: str) -> Column:
    import narwhals as nw

    limits.refuse_past(limits.ROWS, len(series), "rows")
    dtype, missing = series.dtype, series.is_null().to_numpy()
    present = series.drop_nulls() if missing.any() else series
    zone = present.item(0).tzinfo if dtype == nw.Datetime and dtype.time_zone and len(present) else None
    if zone is not None:
        present = present.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    array = np.asarray(present.to_numpy())
    column = as_column(_with_gaps(array.astype("M8[D]") if dtype == nw.Date else array, missing), name)
    return replace(column, zone=zone or column.zone)


def _with_gaps(present: NDArray[Any], missing: Bools) -> NDArray[Any]:
    if not missing.any():
        return present
    values = np.zeros(len(missing), present.dtype)
    values[~missing] = present
    return np.ma.array(values, mask=missing)


def _from_objects(array: NDArray[Any], name: str) -> Column:
    items = array.ravel().tolist()
    values = [_plain(item, name, row if array.ndim else None) for row, item in enumerate(items)]
    kinds = {type(value) for value in values} - {type(None)}
    if kinds != {float} and all(np.isinf(value) for value in values if isinstance(value, float)):
        # Beside times and integers, an infinity is an open end. Only doubles can hold one.
        holds_infinity = kinds <= {int, float} and all(abs(v) < LARGE for v in values if isinstance(v, int))
        values = values if holds_infinity else [None if isinstance(value, float) else value for value in values]
        kinds = {type(value) for value in values} - {type(None)}
    zones = [getattr(item, "tzinfo", None) for item, value in zip(items, values, strict=True) if value is not None]
    if (len(kinds) > 1 and kinds != {int, float}) or (any(zones) and not all(zones)):
        raise InputError(f"{name} mix values of different kinds (numbers, durations, times with and without a zone)")
    present = np.array([value for value in values if value is not None])
    filled = _with_gaps(present, np.array([value is None for value in values], bool))
    column = _from_array(np.asarray(filled), np.ma.getmaskarray(filled), name)
    return replace(column, shape=array.shape, zone=zones[0] if zones else None)


def _plain(item: Any, name: str, row: int | None) -> int | float | np.datetime64 | np.timedelta64 | None:
    if type(item) is float:
        return item if item == item else None
    if np.ndim(item):
        raise InputError(f"{name} must be single values, not lists", row)
    if item is None or type(item).__name__ == "NAType" or item != item:
        return None
    if isinstance(item, np.datetime64 | np.timedelta64):
        return item
    if isinstance(item, date | timedelta) and hasattr(item, "to_numpy"):  # pandas keeps nanoseconds
        return item.to_numpy()  # type: ignore[no-any-return]
    if isinstance(item, datetime) and item.tzinfo:
        item = item.astimezone(UTC).replace(tzinfo=None)
    if isinstance(item, date | timedelta):
        return np.datetime64(item) if isinstance(item, date) else np.timedelta64(item)
    if isinstance(item, Number) and not isinstance(item, complex):
        return int(item) if isinstance(item, Integral) and abs(int(item)) < 2**63 else float(item)  # type: ignore[arg-type]
    if isinstance(item, str) and (duration := parse_duration(item)) is not None:
        return duration
    if isinstance(item, str) and re.fullmatch(r"\d{4}-\d\d-\d\d([T ][\d:.]+)?", item):
        try:
            return np.datetime64(item)
        except ValueError:
            pass
    raise InputError(f"{name} must be numbers, dates or durations, not {item!r:.60}", row)


def _like_objects(data: Any, values: NDArray[Any], zone: tzinfo | None) -> NDArray[np.object_]:
    kinds = {kind for kind in map(type, np.ravel(np.array(data, object))) if issubclass(kind, date | timedelta)}
    if not kinds:
        return np.array(list(values), object)
    if any(hasattr(kind, "to_numpy") for kind in kinds):
        index = sys.modules["pandas"].Index(values)
        return np.array(list(index.tz_localize(UTC).tz_convert(zone) if zone else index), object)
    if zone is not None:
        return in_zone(values, zone)
    return values.astype("M8[D]" if kinds == {date} else f"{values.dtype.kind}8[us]").astype(object)


def _like_series(data: Any, series: Any, values: NDArray[Any]) -> Any:
    library, zone = sys.modules[series.implementation.value], getattr(series.dtype, "time_zone", None)
    if series.implementation.is_polars():
        return polars_series(data.name, values, zone)
    if series.implementation.is_pyarrow():
        array = library.array(values, mask=Column(values, ()).missing)
        array = array.cast(library.timestamp(array.type.unit, zone)) if zone else array
        return array if _is_arrow_array(data) else library.chunked_array([array])
    if values.dtype.kind == "i" and (values == NAT).any():
        values = library.arrays.IntegerArray(values, values == NAT)
    result = library.Series(values, getattr(data, "index", None), name=data.name)
    if zone:
        result = result.dt.tz_localize(UTC).dt.tz_convert(getattr(data.dtype, "tz", zone))
    elif data.dtype == object and result.dtype.kind == "M":
        result = library.Series(like(data.tolist(), values, as_column(data, "").zone), result.index, name=data.name)
    return result if isinstance(data, library.Series) else library.Index(result)


def polars_series(name: str, values: NDArray[Any], zone: str | None = None) -> Any:
    """Flat results as Polars holds them, with null for the missing ones."""
    import polars as pl

    if values.dtype.kind in "mM" and values.dtype.name != "datetime64[D]":
        values = values.astype(np.promote_types(values.dtype, f"{values.dtype.kind}8[ms]"))
    series = pl.Series(name, values, nan_to_null=True)
    if values.dtype.kind == "i":
        return series.replace(NAT, None)
    return series.dt.replace_time_zone("UTC").dt.convert_time_zone(zone) if zone else series
