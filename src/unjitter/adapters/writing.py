"""Writing a table, in the format that the file's name asks for."""

import codecs
import gzip
from datetime import datetime
from pathlib import Path
from typing import IO, Any

import polars as pl

from unjitter.adapters.durations import NANOSECONDS, SECOND
from unjitter.adapters.output import STANDARD, Outputs, Place
from unjitter.adapters.sheets import write_sheet
from unjitter.adapters.table import Spelling, Table
from unjitter.adapters.time_cells import zone_of
from unjitter.core.errors import InputError

_FORMATS = {".csv": "csv", ".txt": "text", "": "text", ".tsv": "tsv", ".tab": "tsv"}
_BINARY = {".parquet": "parquet", ".pq": "parquet", ".xlsx": "xlsx"}
_STAMP = "%Y-%m-%dT%H:%M:%S%.f"


def table_format(path: Place) -> str:
    name = Path(path).name.lower()
    suffix, formats = Path(name.removesuffix(".gz")).suffix, _FORMATS if name.endswith(".gz") else _FORMATS | _BINARY
    if suffix not in formats:
        raise InputError(f"cannot write {path}: the name must end in .csv, .tsv, .csv.gz, .tsv.gz, .parquet or .xlsx")
    return formats[suffix]


def write_table(table: Table, path: Place, outputs: Outputs) -> None:
    form = table_format(path)
    with outputs.open(path) as file:
        if form == "parquet":
            table.frame.rename(dict(zip(table.frame.columns, _distinct(table.names), strict=True))).write_parquet(file)
        elif form == "xlsx":
            write_sheet(table, file)
        elif str(path).lower().endswith(".gz"):
            with gzip.GzipFile("", "wb", 3, file, mtime=0) as packed:
                _write_text(table, form, packed, marked=False)
        else:
            _write_text(table, form, file, marked=table.spelling.byte_order_mark and str(path) != STANDARD)


def _write_text(table: Table, form: str, file: IO[bytes] | Any, marked: bool) -> None:
    spelling = table.spelling
    separator = "\t" if form == "tsv" else spelling.separator
    if separator is None or (form == "csv" and separator == "\t"):
        separator = ";" if spelling.decimal_comma else ","
    parts = zip(table.frame.dtypes, table.names, strict=True)
    columns = [_as_text(pl.nth(i), dtype, name, spelling).alias(str(i)) for i, (dtype, name) in enumerate(parts)]
    header = pl.DataFrame([[name or None for name in table.names]], orient="row")
    file.write(codecs.BOM_UTF8 * marked + header.write_csv(include_header=False, separator=separator).encode())
    file.flush()
    rows = table.frame.lazy().select(columns)
    rows.sink_csv(file, include_header=False, separator=separator, decimal_comma=spelling.decimal_comma)


def _as_text(column: pl.Expr, dtype: pl.DataType, name: str, spelling: Spelling) -> pl.Expr:
    if dtype.is_nested() or dtype == pl.Binary:
        raise InputError(f"the column {name!r} holds {dtype.base_type()} values, which only a .parquet file can keep")
    if isinstance(dtype, pl.Duration):
        return _duration_text(column.to_physical().cast(pl.Int128) * NANOSECONDS[dtype.time_unit], spelling)
    if not isinstance(dtype, pl.Datetime):
        return column
    if dtype.time_zone and spelling.utc_offset is not None:
        suffix = datetime(2000, 1, 1, tzinfo=zone_of(spelling)).isoformat()[19:]
        local = (
            column.dt.convert_time_zone("UTC")
            .dt.replace_time_zone(None)
            .dt.offset_by(f"{spelling.utc_offset.total_seconds():.0f}s")
        )
        return local.dt.to_string(_STAMP + suffix)
    return column.dt.to_string(_STAMP + "%:z" * bool(dtype.time_zone))


def _duration_text(nanoseconds: pl.Expr, spelling: Spelling) -> pl.Expr:
    """To nine decimals, in the input's unit where it had one, and otherwise in seconds."""
    unit = spelling.duration_unit or "s"
    billionths = nanoseconds * SECOND // NANOSECONDS[unit]
    size = billionths.abs()
    digits = (size // SECOND).cast(pl.String) + "." + (size % SECOND).cast(pl.String).str.zfill(9)
    amount = digits.str.strip_chars_end("0").str.strip_suffix(".")
    return pl.when(billionths < 0).then("-" + amount).otherwise(amount) + f" {unit}"


def _distinct(names: list[str]) -> list[str]:
    """Parquet cannot repeat a name."""
    taken: dict[str, None] = {}
    for name in names:
        while name in taken:
            name += "_"
        taken[name] = None
    return list(taken)
