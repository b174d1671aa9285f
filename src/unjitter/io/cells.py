"""From the cells of a table to numbers, dates or durations."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from unjitter.data.columns import Column, as_column
from unjitter.data.times import finest_unit, in_unit
from unjitter.io import clock_cells, time_cells
from unjitter.io.amounts import needs_unit, read_amounts
from unjitter.io.date_formats import in_standard_form
from unjitter.io.number_cells import INFINITE, bare_numbers, marked_numbers, tidy, without
from unjitter.io.table import Cells, Spelling
from unjitter.numerics.errors import InputError, refuse_rows


class Hints(NamedTuple):
    """What the user said of the text. `durations` is whether `5 ms` is one, or a number with a unit."""

    decimal: str | None = None
    date_format: str | None = None
    durations: bool = True


class Parsed(NamedTuple):
    """The `currency` and `unit` are those that the numbers were written with."""

    columns: list[Column]
    spelling: Spelling
    currency: str = ""
    unit: str = ""


def parse_columns(columns: Sequence[Cells], spelling: Spelling, hints: Hints) -> Parsed:
    """Columns that hold the same kind of value, read together, so that each can settle how the others are written."""
    written, rows = [cells for cells in columns if cells.text is not None], columns[0].rows
    if not written:
        if hints.date_format is not None:
            raise InputError("--date-format is for dates that are written as text")
        return Parsed([cells.typed for cells in columns if cells.typed], spelling)
    with naming([cells.name for cells in written], rows):
        parsed = _parse_text(pl.concat([cells.text.alias("") for cells in written]), spelling, hints)  # type: ignore[union-attr]
    parts = (parsed.columns[0].take(slice(i * rows, (i + 1) * rows)) for i in range(len(written)))
    found = []
    for cells in columns:
        with naming([cells.name], rows):
            refuse_bare(cells.typed, parsed.unit)
            found.append(_merged(next(parts) if cells.text is not None else None, cells.typed))
    return parsed._replace(columns=found)


def parse_value(text: str, name: str) -> Column:
    """One value from the command line: a number, an ISO 8601 date or time, or a duration."""
    if re.fullmatch(r"[+-]?\d+,\d+", text):
        raise InputError(f"{name}: write {text!r} with a decimal point")
    try:
        parsed = _parse_text(pl.Series([text]), Spelling(), Hints())
    except InputError:
        parsed = None
    if parsed is None or parsed.currency or parsed.unit:
        raise InputError(f"{name}: {text!r} is not a number, a date such as 2024-01-31 or a duration such as 7d")
    return replace(parsed.columns[0], shape=())


@contextmanager
def naming(names: Sequence[str], rows: int) -> Iterator[None]:
    """Errors then name the column, of several that were read end to end."""
    try:
        yield
    except InputError as error:
        if error.row is None:
            raise
        raise InputError(f"in {names[error.row // rows]}, {error.cause}", error.row % rows) from None


def refuse_bare(typed: Column | None, unit: str) -> None:
    """A spreadsheet's 12% is the number 0.12."""
    if unit and typed is not None and typed.kind == "f":
        refuse_rows(
            needs_unit(typed.values), lambda i: f"{typed.values[i]} has no unit, where other rows are in {unit!r}"
        )


def _parse_text(text: pl.Series, spelling: Spelling, hints: Hints) -> Parsed:
    """The result has one column."""
    if hints.date_format is None and (numbers := bare_numbers(text, spelling, hints.decimal)) is not None:
        return Parsed([_as_column(numbers, text)], spelling)
    text = tidy(text)
    finite, form, of_day = without(text, INFINITE), None, None
    if hints.date_format is not None:
        finite, form, of_day = in_standard_form(finite, hints.date_format)
    first = next(iter(finite.drop_nulls().head(1)), "")
    if form is not None or time_cells.looks_like_date(first):
        times, spelling = time_cells.parse_times(finite, spelling, form)
        column = _as_column(times, text)
        return Parsed([replace(column, zone=column.zone and time_cells.zone_of(spelling))], spelling)
    if clock_cells.looks_like_clock(first) or (hints.durations and clock_cells.looks_like_duration(first)):
        lengths, spelling, on_clock = clock_cells.parse_durations(finite, spelling, hints.decimal)
        return Parsed([replace(_as_column(lengths, text), of_day=bool(of_day or on_clock))], spelling)
    if finite.str.contains(r"[^-+\d.,' eE]").any():
        found = read_amounts(text, spelling.separator, hints.decimal, windows=False)
        return Parsed(
            [Column(found.ends.low, (len(text),))], spelling.with_mark(found.mark), found.currency, found.unit
        )
    numbers, mark = marked_numbers(text, spelling, hints.decimal)
    return Parsed([_as_column(numbers, text)], spelling.with_mark(mark))


def _as_column(values: pl.Series, text: pl.Series) -> Column:
    """With the infinities of the text, which only doubles have kept."""
    if values.dtype.is_float():
        return as_column(values.to_numpy(writable=True), "the values", copy=False)
    column = as_column(values, "the values")
    if not (values.has_nulls() and (infinite := text.str.contains(INFINITE).fill_null(False)).any()):
        return column
    signs = np.where(text.str.starts_with("-").fill_null(False), -np.inf, np.inf)
    return replace(column, infinities=np.where(infinite, signs, 0))


def _merged(written: Column | None, typed: Column | None) -> Column:
    """One column from a spreadsheet's two kinds of cell."""
    if written is None or typed is None:
        return written or typed  # type: ignore[return-value]
    if written.kind == typed.kind == "f":
        return replace(written, values=np.where(typed.missing, written.values, typed.values))
    if written.kind == "f" and not np.isfinite(written.values).any():
        return replace(typed, infinities=np.nan_to_num(written.values, posinf=np.inf, neginf=-np.inf))
    if {written.kind, typed.kind} <= {"f", "i"}:
        parts = [np.ma.array(part.values, mask=part.missing).tolist() for part in (written, typed)]
        return as_column(
            [second if first is None else first for first, second in zip(*parts, strict=True)], "the values"
        )
    if written.kind != typed.kind or written.zone:
        cause = "text and other cells hold values of different kinds (numbers, dates, durations, times with a zone)"
        raise InputError(cause, int(min(written, typed, key=lambda part: np.sum(~part.missing)).missing.argmin()))
    unit = finest_unit(written.values, typed.values)
    values = np.fmax(in_unit(written.values, unit), in_unit(typed.values, unit))
    return replace(written, values=values, of_day=written.of_day or typed.of_day)
