"""Reading xlsx workbooks.

openpyxl's own rows are padded out to the farthest cell, and show either formulas or their values. Its parser, which
this uses, gives just the cells that exist. Calamine pads too: one stray cell would cost it gigabytes.
"""

import io
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, time
from itertools import takewhile
from typing import Any

import polars as pl
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import get_column_letter
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import FORMULA_TAG, VALUE_TAG, WorkSheetParser
from openpyxl.xml.constants import SHARED_STRINGS
from openpyxl.xml.functions import fromstring

from unjitter.data import limits
from unjitter.io.table import TOP_ROWS, Table, as_meant, find_header, likely_header, lines_above_note, no_column
from unjitter.numerics.errors import InputError

# A row's number, and its cells by the number of their column.
Row = tuple[int, dict[int, Any]]
_UNCOMPUTED = type("Uncomputed", (), {})()
# Such as `mm:ss.0`: a lap time, which openpyxl would take for a time of day.
_MINUTES_AND_SECONDS = r"m{1,2}:?ss(\.0+)?(;@)?"


def read_sheet(data: bytes, wanted: Sequence[str], sheet: str | None) -> Table:
    """The sheet that holds the `wanted` columns. A formula gives the value that was saved with it."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            book = _Book(data)
            page, line = _find(book, wanted, sheet)
            return _table(page.title, [row for row in book.rows(page) if row[0] >= line])
    except InputError:
        raise
    except (AttributeError, IndexError, TypeError, ValueError) as error:  # openpyxl has no errors of its own for this
        raise InputError(f"the workbook is damaged ({str(error).partition(chr(10))[0]:.100})") from None


class _Book(ExcelReader):  # type: ignore[misc]
    def __init__(self, data: bytes) -> None:
        super().__init__(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
        self.read()
        # Libraries that cannot work out formulas ask Excel to. openpyxl's own copy of this flag defaults to true.
        settings = fromstring(self.archive.read(self.parser.workbook_part_name)).find("{*}calcPr")
        self.never_computed = settings is not None and settings.get("fullCalcOnLoad") in ("1", "true")

    def read_strings(self) -> None:
        """As they were stored. openpyxl undoes half of the escaping, after which the rest is ambiguous."""
        if (part := self.package.find(SHARED_STRINGS)) is not None:
            strings = fromstring(self.archive.read(part.PartName[1:])).iterfind("{*}si")
            self.shared_strings = [Text.from_tree(string).content for string in strings]

    def rows(self, page: Any) -> Iterator[Row]:
        """Those that hold something."""
        dates = self.wb._date_formats
        forms = {style: ReadOnlyCell(page, 0, 0, None, style_id=style).number_format for style in dates}
        durations = {style for style in dates if re.fullmatch(_MINUTES_AND_SECONDS, forms[style])}
        with page._get_source() as source:
            parser = _Parser(source, self.shared_strings, True, self.wb.epoch, dates)
            parser.timedelta_formats = durations | set(self.wb._timedelta_formats)
            parser.never_computed = self.never_computed
            for number, cells in parser.parse():
                if values := {cell["column"]: cell["value"] for cell in cells if cell["value"] is not None}:
                    yield number, values


class _Parser(WorkSheetParser):  # type: ignore[misc]
    never_computed = False

    def parse_cell(self, element: Any) -> dict[str, Any]:
        cell: dict[str, Any] = super().parse_cell(element)
        if isinstance(text := cell["value"], str) and "_x" in text:  # `_x000D_` is a carriage return
            cell["value"] = unescape(text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        if element.find(FORMULA_TAG) is not None:
            # openpyxl saves a formula with no value, and XlsxWriter with 0. Excel saves empty text as such.
            saved = element.findtext(VALUE_TAG) or ""
            if saved in ("", "0") if self.never_computed else not saved and element.get("t") != "str":
                cell["value"] = _UNCOMPUTED
        return cell


def _find(book: _Book, wanted: Sequence[str], sheet: str | None) -> tuple[Any, int]:
    """The sheet, and the number of its header's row."""
    pages = book.wb.worksheets
    if sheet is not None and sheet not in (titles := [page.title for page in pages]):
        raise InputError(f"there is no sheet {sheet!r}; the workbook has {', '.join(map(repr, titles))}")
    found, seen = [], []
    for page in (page for page in pages if sheet in (None, page.title)):
        top = list(takewhile(lambda row: row[0] <= TOP_ROWS, book.rows(page)))
        texts = [[_text(cell) or "" for cell in cells.values()] for _, cells in top]
        seen += texts
        if (at := find_header(texts, wanted)) is not None:
            found.append((page, top[at][0]))
    if not found:
        raise no_column(wanted[0], likely_header(seen))
    if len(found) > 1:
        holding = ", ".join(repr(page.title) for page, _ in found)
        raise InputError(f"the sheets {holding} all have a column {wanted[0]!r}: choose one with --sheet")
    return found[0]


def _table(title: str, rows: list[Row]) -> Table:
    """The table ends at the first blank row below the last cell that has a name above it."""
    first, header = rows[0]
    columns: dict[int, dict[int, Any]] = defaultdict(dict)
    faults: dict[int, str] = {}
    strays = []
    last = next(number for number, cells in reversed(rows) if not header.keys().isdisjoint(cells))
    for number, cells in rows:
        last += number == last + 1
        for column, cell in cells.items():
            if number > last:
                strays.append(_address(number, column))
            elif cell is _UNCOMPUTED:
                faults.setdefault(column, _uncomputed(title, _address(number, column)))
                columns[column][number] = None
            else:
                columns[column][number] = cell
    limits.refuse_past(limits.SHEET_CELLS, len(columns) * (last - first), "cells in the table, the empty ones included")
    order = sorted(columns)
    names = [_text(columns[column].get(first)) or "" for column in order]
    sheet = [list(map(columns.pop(column).get, range(first + 1, last + 1))) for column in order]
    notes = lines_above_note(first - 1)
    if strays:
        notes.append(f"Passed over {', '.join(strays[:3])}{', ...' * (len(strays) > 3)}, outside the table.")
    return Table(
        names,
        pl.DataFrame([_series(str(i), cells) for i, cells in enumerate(sheet)]),
        first_line=first + 1,
        notes=notes,
        sheet=sheet,
        faults={order.index(column): fault for column, fault in faults.items()},
    )


def _address(row: int, column: int) -> str:
    return f"{get_column_letter(column)}{row}"


def _uncomputed(title: str, address: str) -> str:
    fix = "open the workbook in a spreadsheet program, recalculate it and save it"
    return f"the cell {address} of {title!r} has a formula whose value was never worked out: {fix}"


def _text(cell: Any) -> str | None:
    return None if cell is None or cell is _UNCOMPUTED else str(as_meant(cell))


def _series(name: str, cells: Sequence[Any]) -> pl.Series:
    """In the type that all the cells have, or else as text."""
    kinds = set(map(type, cells)) - {type(None)}
    if int in kinds and any(type(cell) is int and abs(cell) >= limits.SHEET_INTEGER for cell in cells):
        kinds.add(str)  # so that no digit is lost
    if kinds == {int, float}:
        return pl.Series(name, cells, pl.Float64)
    if len(kinds) != 1:
        return pl.Series(name, [_text(cell) for cell in cells], pl.String)
    series = pl.Series(name, cells)
    return series.dt.date() if kinds == {datetime} and (series.dt.time() == time()).all() else series
