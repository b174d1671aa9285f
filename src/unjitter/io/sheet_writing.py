"""Writing xlsx workbooks."""

import io
import math
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import polars as pl

from unjitter.data import limits
from unjitter.io.table import Table

_FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss.000", time: "hh:mm:ss", timedelta: "[h]:mm:ss.000"}
# A spreadsheet counts days properly only from March 1900.
_FIRST_YEAR = 1901


def write_sheet(table: Table, file: BinaryIO) -> None:
    import xlsxwriter

    columns = [*table.sheet, *map(_cells, table.frame.get_columns()[len(table.sheet) :])]
    packed = io.BytesIO()  # a zip file that fails to be written complains again when it is collected
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        book = xlsxwriter.Workbook(packed, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        page = book.add_worksheet()
        formats = {kind: book.add_format({"num_format": form}) for kind, form in _FORMATS.items()}
        page.freeze_panes(1, 0)
        page.set_column(0, len(columns) - 1, 22 if any(dtype == pl.Datetime for dtype in table.frame.dtypes) else 14)
        for row, cells in enumerate([table.names, *zip(*columns, strict=True)]):
            for column, cell in enumerate(cells):
                if cell is not None:
                    _write_cell(page, row, column, cell, formats)
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None  # the OSError that it wraps
    file.write(packed.getbuffer())


def _cells(series: pl.Series) -> list[Any]:
    """As text, whatever a spreadsheet cannot hold: zones, and parts of a millisecond."""
    dtype = series.dtype
    if dtype in (pl.Datetime, pl.Time):
        if getattr(dtype, "time_zone", None) or (series.dt.nanosecond() % 10**6 != 0).any():
            series = series.dt.to_string("iso:strict")
    elif isinstance(dtype, pl.Duration) and (series.cast(pl.Duration("ms")) != series).any():
        series = series.to_physical().cast(pl.String) + f" {dtype.time_unit}"
    return series.to_list()


def _is_number(cell: Any) -> bool:
    """Whether a spreadsheet would keep all its digits."""
    if isinstance(cell, Decimal):
        return Decimal(f"{float(cell):.15g}") == cell
    if isinstance(cell, int):
        return abs(cell) < limits.SHEET_INTEGER
    return isinstance(cell, float) and math.isfinite(cell)


def _write_cell(page: Any, row: int, column: int, cell: Any, formats: dict[type, Any]) -> None:
    if isinstance(cell, bool):
        page.write_boolean(row, column, cell)
    elif _is_number(cell):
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
