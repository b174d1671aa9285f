"""Results, back in the kind of container that the data came in."""

import sys
from datetime import UTC, date, time, timedelta, tzinfo
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unjitter.data.columns import Column, as_series, is_arrow_array, is_pandas_array
from unjitter.data.times import NAT, as_objects, in_unit, in_zone, on_the_clock, unit_of, zone_name


def like(data: Any, values: NDArray[Any], zone: tzinfo | None) -> Any:
    """Flat results in the container and shape of `data`, with its index, name and mask."""
    if (series := as_series(data, "the data")) is not None:
        return _like_series(data, series, values, zone)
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


def polars_series(name: str, values: NDArray[Any], zone: str | None = None, of_day: bool = False) -> Any:
    """Flat results as Polars holds them, with null for the missing ones."""
    import polars as pl

    if values.dtype.kind == "m" and of_day:
        return pl.Series(name, on_the_clock(values)).to_physical().cast(pl.Time)
    if values.dtype.kind in "mM" and values.dtype.name != "datetime64[D]" and unit_of(values) not in ("us", "ns"):
        values = in_unit(values, "ms")  # Polars' coarsest
    series = pl.Series(name, values, nan_to_null=True)
    if values.dtype.kind == "i":
        return series.replace(NAT, None)
    return series.dt.replace_time_zone("UTC").dt.convert_time_zone(zone) if zone else series


def _like_objects(data: Any, values: NDArray[Any], zone: tzinfo | None) -> NDArray[np.object_]:
    given = set(map(type, np.ravel(np.array(data, object))))
    kinds = {kind for kind in given if issubclass(kind, date | time | timedelta)}
    if not kinds:
        return np.array(list(values), object)
    if kinds == {time}:
        return np.array([at and at.time() for at in as_objects(np.datetime64(0, "D") + on_the_clock(values))], object)
    if any(hasattr(kind, "to_numpy") for kind in kinds):
        index = sys.modules["pandas"].Index(values)
        return np.array(list(index.tz_localize(UTC).tz_convert(zone) if zone else index), object)
    if zone is not None:
        return in_zone(values, zone)
    return as_objects(values, "D" if kinds == {date} else "us")


def _like_series(data: Any, series: Any, values: NDArray[Any], zone: tzinfo | None) -> Any:
    import narwhals as nw

    library, of_day = sys.modules[series.implementation.value], series.dtype == nw.Time
    named = None if zone is None else getattr(series.dtype, "time_zone", None) or zone_name(zone)
    if series.implementation.is_polars():
        return polars_series(data.name, values, named, of_day)
    if series.implementation.is_pyarrow():
        missing = Column(values, ()).missing
        if of_day and values.dtype.kind == "m":
            array = library.array(on_the_clock(values).view(np.int64), library.time64("ns"), mask=missing)
        else:
            array = library.array(values, mask=missing)
        array = array.cast(library.timestamp(array.type.unit, named)) if named else array
        return array if is_arrow_array(data) else library.chunked_array([array])
    given = series.to_native()
    if values.dtype.kind == "i" and (values == NAT).any():
        values = library.arrays.IntegerArray(values, values == NAT)
    elif values.dtype.kind in "mM" and (of_day or given.dtype == object):
        values = _like_objects(given.tolist(), values, zone)
        zone = None
    result = library.Series(values, getattr(data, "index", None), name=getattr(data, "name", None))
    if zone:
        result = result.dt.tz_localize(UTC).dt.tz_convert(getattr(given.dtype, "tz", zone))
    if is_pandas_array(data):
        return result.array
    return result if isinstance(data, library.Series) else library.Index(result)
