"""Writing a table, in the format that the file's name asks for."""

import codecs
import gzip
from pathlib import Path
from typing import IO, Any

import polars as pl

from unjitter.data import limits
from unjitter.data.durations import NANOSECONDS, SECOND
from unjitter.io.output import Outputs, Place, is_standard_output
from unjitter.io.sheet_writing import write_sheet
from unjitter.io.table import Spelling, Table, is_result
from unjitter.io.time_cells import CLOCK, STAMP, at_offset
from unjitter.numerics.errors import InputError

_FORMATS = {".csv": "csv", ".txt": "text", "": "text", ".tsv": "tsv", ".tab": "tsv"}
_BINARY = {".parquet": "parquet", ".pq": "parquet", ".xlsx": "xlsx"}


def table_format(path: Place) -> str:
    name = Path(path).name.lower()
    suffix, formats = Path(name.removesuffix(".gz")).suffix, _FORMATS if name.endswith(".gz") else _FORMATS | _BINARY
    if suffix not in formats:
        raise InputError(f"cannot write {path}: the name must end in .csv, .tsv, .csv.gz, .tsv.gz, .parquet or .xlsx")
    return formats[suffix]


def check_fits(table: Table, form: str, more_columns: int = 0) -> None:
    """Refuse a table that the format cannot hold as it came."""
    if table.faults and not (form == "parquet" and table.arrow is not None):
        raise InputError(next(iter(table.faults.values())))
    if form == "xlsx":
        limits.refuse_past(limits.SHEET_ROWS, len(table), "rows for an xlsx file")
        limits.refuse_past(limits.SHEET_COLUMNS, len(table.names) + more_columns, "columns for an xlsx file")


def write_table(table: Table, path: Place, outputs: Outputs) -> None:
    form = table_format(path)
    check_fits(table, form)
    with outputs.open(path) as file:
        if form == "parquet":
            from unjitter.io.parquet import write_parquet

            write_parquet(table, file)
        elif form == "xlsx":
            write_sheet(table, file)
        elif str(path).lower().endswith(".gz"):
            with gzip.GzipFile("", "wb", 3, file, mtime=0) as packed:
                _write_text(table, form, packed, marked=False)
        else:
            _write_text(table, form, file, marked=table.spelling.byte_order_mark and not is_standard_output(path))


def _write_text(table: Table, form: str, file: IO[bytes] | Any, marked: bool) -> None:
    spelling = table.spelling
    separator = "\t" if form == "tsv" else spelling.separator
    if separator is None or (form == "csv" and separator == "\t"):
        separator = ";" if spelling.decimal_comma else ","
    columns = [
        _as_text(pl.nth(i), column.dtype, spelling, is_result(column)).alias(str(i))
        for i, column in enumerate(table.frame)
    ]
    header = pl.DataFrame([[name or None for name in table.names]], orient="row")
    file.write(codecs.BOM_UTF8 * marked + header.write_csv(include_header=False, separator=separator).encode())
    file.flush()
    rows = table.frame.lazy().select(columns)
    rows.sink_csv(file, include_header=False, separator=separator, decimal_comma=spelling.decimal_comma)


def _as_text(column: pl.Expr, dtype: pl.DataType, spelling: Spelling, is_result: bool) -> pl.Expr:
    if isinstance(dtype, pl.Duration):
        return _duration_text(column.to_physical().cast(pl.Int128) * NANOSECONDS[dtype.time_unit], spelling)
    if dtype == pl.Time:
        return column.dt.to_string(CLOCK)
    if not isinstance(dtype, pl.Datetime):
        return column
    if dtype.time_zone and is_result and spelling.utc_offset is not None:
        return at_offset(column, spelling.utc_offset)
    return column.dt.to_string(STAMP + "%:z" * bool(dtype.time_zone))


def _duration_text(nanoseconds: pl.Expr, spelling: Spelling) -> pl.Expr:
    """To nine decimals, in the input's unit where it had one, and otherwise in seconds."""
    unit = spelling.duration_unit or "s"
    billionths = nanoseconds * SECOND // NANOSECONDS[unit]
    size = billionths.abs()
    digits = (size // SECOND).cast(pl.String) + "." + (size % SECOND).cast(pl.String).str.zfill(9)
    amount = digits.str.strip_chars_end("0").str.strip_suffix(".")
    return pl.when(billionths < 0).then("-" + amount).otherwise(amount) + f" {unit}"
