"""Reading and writing xlsx workbooks."""

import io
import math
import warnings
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from itertools import islice, zip_longest
from typing import Any, BinaryIO

import polars as pl

from unjitter.adapters import limits
from unjitter.adapters.table import TOP_ROWS, Table, find_header, likely_header, no_column
from unjitter.core.errors import InputError

_FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss.000", time: "hh:mm:ss", timedelta: "[h]:mm:ss.000"}
# A spreadsheet keeps 15 digits, and counts days properly from March 1900.
_LONGEST_INTEGER = 10**15
_FIRST_YEAR = 1901


def read_sheet(data: bytes, wanted: str, sheet: str | None) -> Table:
    """The sheet that holds the `wanted` column. A formula gives the value that was saved with it."""
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
        pages = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets
        if sheet is not None and sheet not in (titles := [page.title for page in pages]):
            raise InputError(f"there is no sheet {sheet!r}; the workbook has {', '.join(map(repr, titles))}")
        tops = {page: _top(page) for page in pages if sheet in (None, page.title)}
        found = {page: at for page, top in tops.items() if (at := find_header(top, wanted)) is not None}
        if not found:
            raise no_column(wanted, likely_header([row for top in tops.values() for row in top]))
        if len(found) > 1:
            holding = ", ".join(repr(page.title) for page in found)
            raise InputError(f"the sheets {holding} all have a column {wanted!r}: choose one with --sheet")
        [(page, at)] = found.items()
        rows = list(islice(page.iter_rows(values_only=True), at, None))
    while all(cell is None for cell in rows[-1]):
        rows.pop()
    columns = [column for column in zip_longest(*rows) if any(cell is not None for cell in column)]
    names, cells = [_text(column[0]) or "" for column in columns], [column[1:] for column in columns]
    frame = pl.DataFrame([_series(str(i), column) for i, column in enumerate(cells)])
    return Table(names, frame, first_line=at + 2, lines_above=at, cells=cells)


def write_sheet(table: Table, file: BinaryIO) -> None:
    import xlsxwriter

    check_size(len(table), len(table.names))
    columns = [*table.cells, *map(_cells, table.frame.get_columns()[len(table.cells) :])]
    book = xlsxwriter.Workbook(file, {"constant_memory": True})
    page, formats = (
        book.add_worksheet(),
        {kind: book.add_format({"num_format": form}) for kind, form in _FORMATS.items()},
    )
    page.freeze_panes(1, 0)
    page.set_column(0, len(columns) - 1, 22 if any(dtype == pl.Datetime for dtype in table.frame.dtypes) else 14)
    for row, cells in enumerate([table.names, *zip(*columns, strict=True)]):
        for column, cell in enumerate(cells):
            if cell is not None:
                _write_cell(page, row, column, cell, formats)
    book.close()


def check_size(rows: int, columns: int) -> None:
    limits.refuse_past(limits.SHEET_ROWS, rows, "rows for an xlsx file")
    limits.refuse_past(limits.SHEET_COLUMNS, columns, "columns for an xlsx file")


def _top(page: Any) -> list[list[str]]:
    page.reset_dimensions()  # some programs record a size that leaves rows out
    return [[_text(cell) or "" for cell in row] for row in islice(page.iter_rows(values_only=True), TOP_ROWS)]


def _text(cell: Any) -> str | None:
    if isinstance(cell, datetime) and cell.time() == time():
        cell = cell.date()
    return None if cell is None else str(cell)


def _series(name: str, cells: Sequence[Any]) -> pl.Series:
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {int, float}:
        return pl.Series(name, cells, pl.Float64)
    if len(kinds) != 1:
        return pl.Series(name, [_text(cell) for cell in cells], pl.String)
    series = pl.Series(name, cells)
    return series.dt.date() if kinds == {datetime} and (series.dt.time() == time()).all() else series


def _cells(series: pl.Series) -> list[Any]:
    """As text, whatever a spreadsheet cannot hold: zones, and parts of a millisecond."""
    dtype = series.dtype
    if isinstance(dtype, pl.Datetime) and (dtype.time_zone or (series.dt.nanosecond() % 10**6 != 0).any()):
        series = series.dt.to_string("iso:strict")
    elif isinstance(dtype, pl.Duration) and (series.cast(pl.Duration("ms")) != series).any():
        series = series.dt.total_nanoseconds().cast(pl.String) + " ns"
    return series.to_list()


def _write_cell(page: Any, row: int, column: int, cell: Any, formats: dict[type, Any]) -> None:
    if isinstance(cell, bool):
        page.write_boolean(row, column, cell)
    elif (isinstance(cell, float) and math.isfinite(cell)) or (isinstance(cell, int) and abs(cell) < _LONGEST_INTEGER):
        page.write_number(row, column, cell)
    elif type(cell) in formats and getattr(cell, "year", _FIRST_YEAR) >= _FIRST_YEAR:
        page.write_datetime(row, column, cell, formats[type(cell)])
    else:
        text = str(cell)
        limits.refuse_past(limits.CELL_CHARACTERS, len(text), "characters in a cell for an xlsx file")
        if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for markup
            page.write_rich_string(row, column, text[0], text[1], text[2:])
        else:
            page.write_string(row, column, text)
