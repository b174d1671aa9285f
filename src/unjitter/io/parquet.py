"""Parquet files. Arrow holds them, because Polars changes some types, and panics at others."""

import json
from datetime import date, datetime, timezone
from typing import Any, BinaryIO

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from unjitter.data import limits
from unjitter.data.durations import DAY, TICKS
from unjitter.data.times import zone_name, zone_named
from unjitter.io.table import Table, is_result
from unjitter.io.time_cells import at_offset
from unjitter.numerics.errors import InputError

_PLAIN = ("null", "boolean", "integer", "floating", "decimal128", "string", "large_string", "string_view", "temporal")
_EPOCH = date(1970, 1, 1)


def read_parquet(data: bytes) -> Table:
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        limits.refuse_past(limits.ROWS, file.metadata.num_rows, "rows")
        arrow = _with_index(file.read())
    except pa.ArrowNotImplementedError as error:
        raise InputError(f"the Parquet file has a type that Arrow cannot read ({error!s:.100})") from None
    except (pa.ArrowException, OSError, json.JSONDecodeError) as error:
        raise InputError(f"the Parquet file is damaged ({str(error).splitlines()[0]:.100})") from None
    columns, faults = [], {}
    for i, (field, column) in enumerate(zip(arrow.schema, arrow.columns, strict=True)):
        try:
            series = _series(field, column)
        except InputError as error:
            series = pl.Series(dtype=pl.String).extend_constant(None, len(column))
            faults[i] = f"the column {field.name!r} holds {error.cause}, which only a .parquet file can keep"
        columns.append(series.alias(str(i)))
    return Table(arrow.column_names, pl.DataFrame(columns), arrow=arrow, faults=faults)


def write_parquet(table: Table, file: BinaryIO) -> None:
    kept = table.arrow if table.arrow is not None else pa.table({})
    fields, columns = list(kept.schema), kept.columns
    for series in table.frame.get_columns()[len(fields) :]:
        column = series.alias("").to_arrow()
        if getattr(series.dtype, "time_zone", None) and table.spelling.utc_offset and is_result(series):
            column = column.cast(pa.timestamp(column.type.unit, zone_name(timezone(table.spelling.utc_offset))))
        fields.append(pa.field("", column.type))
        columns.append(column)
    fields = [field.with_name(name) for field, name in zip(fields, _distinct(table.names), strict=True)]
    pq.write_table(pa.table(columns, pa.schema(fields, kept.schema.metadata)), file, compression="zstd")


def _with_index(arrow: Any) -> Any:
    """pandas keeps an index that is a range in its metadata alone. One that has a name is data, so make it a column."""
    if not (pandas := arrow.schema.pandas_metadata):
        return arrow
    for i, index in enumerate(pandas.get("index_columns", ())):
        if isinstance(index, dict) and isinstance(name := index["name"], str) and name not in arrow.column_names:
            labels = range(index["start"], index["stop"], index["step"])
            if len(labels) == len(arrow):
                arrow, pandas["index_columns"][i] = arrow.append_column(name, pa.array(labels, pa.int64())), name
                described = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
                pandas["columns"].append({"name": name, "field_name": name} | described)
    # pandas would try to read the names of the new columns as numbers, dates or tuples, if the old ones were.
    if [level["pandas_type"] for level in pandas.get("column_indexes", ())] != ["unicode"]:
        pandas["column_indexes"] = []
    return arrow.replace_schema_metadata(arrow.schema.metadata | {b"pandas": json.dumps(pandas)})


def _series(field: Any, column: Any) -> pl.Series:
    """The column in a form that can be read and written as text. The error says what it holds, if there is none."""
    kind, metadata = field.type, field.metadata or {}
    # Arrow knows pandas' types only once pandas has been imported.
    extension = getattr(kind, "extension_name", None) or metadata.get(b"ARROW:extension:name", b"").decode()
    if extension == "pandas.interval" and not any(map(pa.types.is_temporal, _parts(kind))):
        closed = getattr(kind, "closed", None) or json.loads(metadata[b"ARROW:extension:metadata"])["closed"]
        return _interval_text(pl.Series(column.cast(getattr(kind, "storage_type", kind))), closed)
    if pa.types.is_dictionary(kind):
        kind, column = kind.value_type, column.cast(kind.value_type)
    if extension or not any(getattr(pa.types, f"is_{name}")(kind) for name in _PLAIN) or pa.types.is_interval(kind):
        raise InputError(f"values of the type {extension or kind!s:.40}")
    if not (pa.types.is_timestamp(kind) or pa.types.is_date(kind)):
        return pl.Series(column)
    zone = getattr(kind, "tz", None)
    series = pl.Series(column.cast(pa.timestamp(kind.unit)) if zone else column)
    _refuse_far(series)
    if zone is None:
        return series
    series = series.dt.replace_time_zone("UTC")
    if zone[0] in "+-":  # Polars has only named zones
        return pl.select(at_offset(pl.lit(series), zone_named(zone).utcoffset(datetime.min))).to_series()  # type: ignore[arg-type]
    try:
        return series.dt.convert_time_zone(zone)
    except pl.exceptions.ComputeError:
        raise InputError(f"times in the unknown zone {zone!r:.40}") from None


def _parts(kind: Any) -> list[Any]:
    return [field.type for field in getattr(kind, "storage_type", kind)]


def _interval_text(ends: pl.Series, closed: str) -> pl.Series:
    """As pandas prints them."""
    left, right = (end.cast(pl.String) for end in ends.struct.unnest())
    return "(["[closed in ("left", "both")] + left + ", " + right + ")]"[closed in ("right", "both")]


def _refuse_far(times: pl.Series) -> None:
    days = times.to_physical()
    if isinstance(times.dtype, pl.Datetime):
        days //= DAY // TICKS[times.dtype.time_unit]
    if not days.is_between((date.min - _EPOCH).days, (date.max - _EPOCH).days).all():
        raise InputError("times outside the years 1 to 9999")


def _distinct(names: list[str]) -> list[str]:
    """Parquet cannot repeat a name."""
    taken: dict[str, None] = {}
    for name in names:
        while name in taken:
            name += "_"
        taken[name] = None
    return list(taken)
