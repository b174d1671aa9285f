"""Reading a table from a file of any kind. The kind is told from the contents, so standard input works alike."""

import gzip
import io
import sys
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import polars as pl

from unjitter.data import limits
from unjitter.io.cells import Hints, parse_columns
from unjitter.io.delimited import as_utf8, read_delimited
from unjitter.io.output import STANDARD, Place
from unjitter.io.table import Table
from unjitter.numerics.arrays import Floats
from unjitter.numerics.errors import InputError

_DAMAGE = (EOFError, KeyError, SyntaxError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, pl.exceptions.PolarsError)


def read_table(path: Place, wanted: Sequence[str], sheet: str | None = None) -> Table:
    """The table whose header holds the `wanted` columns."""
    with _reading(path):
        table = _parse(_read_bytes(path), wanted, sheet)
    if not len(table):
        raise InputError("there are no rows below the header")
    _refuse_totals(table)
    return table


def read_numbers(path: Place, name: str) -> Floats:
    """One column, with NaN for its empty cells."""
    table = read_table(path, [name])
    [column] = parse_columns([table.cells(name)], table.spelling, Hints(durations=False)).columns
    return column.numbers(f"the column {name!r}")


def read_text(path: Place) -> str:
    with _reading(path):
        return as_utf8(_read_bytes(path))[0].decode()


@contextmanager
def _reading(path: Place) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise InputError(f"cannot read {path}: it is damaged ({str(error).splitlines()[0]:.100})") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {(error.strerror or str(error)).lower()}") from None


def _read_bytes(path: Place) -> bytes:
    if str(path) == STANDARD:
        data = _read_within_limit(sys.stdin.buffer)
    else:
        limits.refuse_past(limits.FILE_BYTES, Path(path).stat().st_size, "bytes in the file")
        with open(path, "rb") as file:
            data = _read_within_limit(file)
    return _read_within_limit(gzip.GzipFile(fileobj=io.BytesIO(data))) if data.startswith(b"\x1f\x8b") else data


def _read_within_limit(file: IO[bytes] | gzip.GzipFile) -> bytes:
    data = io.BytesIO()
    while part := file.read(1 << 22):
        data.write(part)
        limits.refuse_past(limits.FILE_BYTES, data.tell(), "bytes in the file")
    return data.getvalue()


def _parse(data: bytes, wanted: Sequence[str], sheet: str | None) -> Table:
    if data.startswith(b"PK\x03\x04"):
        from unjitter.io.sheet_reading import read_sheet

        size = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
        limits.refuse_past(limits.FILE_BYTES, size, "bytes in the unpacked workbook")
        return read_sheet(data, wanted, sheet)
    if sheet is not None:
        raise InputError("--sheet is for xlsx files, and this is not one")
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("the file is an old (.xls) or encrypted workbook: save it as plain xlsx or CSV")
    if data.startswith(b"PAR1\x15"):
        from unjitter.io.parquet import read_parquet

        return read_parquet(data)
    return read_delimited(data, wanted)


def _refuse_totals(table: Table) -> None:
    """A sum below the data would pass for one more reading."""
    for column in table.frame.select(pl.col(pl.String, pl.Categorical, pl.Enum)).iter_columns():
        cell = column[-1]
        is_total = isinstance(cell, str) and cell.strip(" :").lower() in ("total", "totals", "grand total")
        if is_total and (column == cell).sum() == 1:
            raise InputError(f"the last row ({cell!r}) looks like a sum and not a measurement: remove or rename it")
