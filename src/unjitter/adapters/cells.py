"""From the cells of a table to numbers, dates or durations. Where they can be read in two ways, it is an error."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from unjitter.adapters import time_cells
from unjitter.adapters.columns import LARGE, Column, as_column
from unjitter.adapters.table import Spelling, refuse_cell
from unjitter.core.errors import InputError

_MISSING = r"(?i)^(|na|#?n/a|<na>|nan|nat|null|none|-|\.)$"
_INFINITE = r"(?i)^[+-]?inf(inity)?$"
_GROUPED = r"^[+-]?(\d*|[1-9]\d{{0,2}}([{0} ']\d{{3}})+)({1}\d*)?([eE][+-]?\d+)?$"
# What a number looks like, for each decimal mark.
_NUMBER = {".": _GROUPED.format(",", r"\."), ",": _GROUPED.format(".", ",")}
_THOUSANDS_OR_DECIMALS = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"


def parse_columns(
    columns: Sequence[pl.Series], spelling: Spelling, decimal: str | None = None, date_format: str | None = None
) -> tuple[list[Column], Spelling]:
    """Columns that hold the same kind of value, read together, so that each can settle how the others are written."""
    texts = [i for i, column in enumerate(columns) if column.dtype in (pl.String, pl.Categorical, pl.Enum)]
    parsed, zone, rows = list(columns), None, len(columns[0])
    if date_format is not None and not texts:
        raise InputError("--date-format is for dates that are written as text")
    if texts:
        try:
            joined = pl.concat([columns[i].cast(pl.String).alias("") for i in texts])
            values, spelling = _parse_text(joined, spelling, decimal, date_format)
        except InputError as error:
            if error.row is None:
                raise
            name = columns[texts[error.row // rows]].name
            raise InputError(f"in the column {name!r}, {error.cause}", error.row % rows) from None
        for part, i in enumerate(texts):
            parsed[i] = values.slice(part * rows, rows).alias(columns[i].name)
        zone = time_cells.zone_of(spelling)
    found = [_as_column(series) for series in parsed]
    return [replace(column, zone=zone) if zone and column.zone else column for column in found], spelling


def _as_column(series: pl.Series) -> Column:
    name = f"the column {series.name!r}"
    if series.dtype.is_float() or series.dtype.is_decimal() or series.dtype == pl.Null:
        numbers = series if series.dtype == pl.Float32 else series.cast(pl.Float64)
        return as_column(numbers.to_numpy(writable=True), name, copy=False)
    return as_column(series, name)


def _parse_text(
    text: pl.Series, spelling: Spelling, decimal: str | None, date_format: str | None
) -> tuple[pl.Series, Spelling]:
    if date_format is None and decimal != ",":
        numbers = text.cast(pl.Float64, strict=False)
        unread = text.filter(numbers.is_null() & text.is_not_null())
        if _tidy(unread.head(1)).is_null().all() and _tidy(unread).is_null().all():
            if decimal is None and spelling.separator == ";":
                _refuse_dotted_thousands(text, numbers)
            return _exact(text, numbers), spelling
    text = _tidy(text)
    finite = _without(text, _INFINITE)
    first = next(iter(finite.drop_nulls().head(1)), "")
    if date_format is not None or time_cells.looks_like_date(first):
        return time_cells.parse_times(finite, spelling, date_format)
    if time_cells.looks_like_duration(first):
        return time_cells.parse_durations(finite, spelling, decimal)
    mark = decimal or _decimal_mark(finite, spelling)
    if not (fits := finite.str.contains(_NUMBER[mark])).all():
        refuse_cell(text, ~fits, "is not a number" + (f" with the decimal mark {mark!r}" if decimal else ""))
    plain = text.str.replace_all("[, ']" if mark == "." else "[. ']", "").str.replace(",", ".", literal=True)
    numbers = plain.cast(pl.Float64, strict=False)
    if numbers.null_count() > text.null_count():
        refuse_cell(text, numbers.is_null() & text.is_not_null(), "is not a number")
    return _exact(plain, numbers), replace(spelling, decimal_comma=spelling.decimal_comma or mark == ",")


def _tidy(text: pl.Series) -> pl.Series:
    if (text.str.len_bytes() != text.str.len_chars()).any():
        text = text.str.normalize("NFKC").str.replace_many(["\N{MINUS SIGN}", "\N{INFINITY}"], ["-", "inf"])
    text = text.str.strip_chars()
    return _without(text, _MISSING)


def _without(text: pl.Series, pattern: str) -> pl.Series:
    found = text.str.contains(pattern)
    return text.set(found.fill_null(False), None) if found.any() else text


def _decimal_mark(text: pl.Series, spelling: Spelling) -> str:
    has_comma = text.str.contains(",", literal=True)
    if not has_comma.any():
        return "."
    fits = {mark: text.str.contains(pattern).sum() for mark, pattern in _NUMBER.items()}
    if fits["."] == fits[","] == text.count() and spelling.separator != ";":
        refuse_cell(text, has_comma, "may have a decimal comma or a thousands comma: say which with --decimal , or .")
    return "." if fits["."] > fits[","] else ","


def _refuse_dotted_thousands(text: pl.Series, numbers: pl.Series) -> None:
    """Where semicolons separate, 987 beside 1.234 is as likely to be 1234."""
    dotted = text.str.contains(".", literal=True)
    hundreds = (numbers.filter(~dotted).abs() >= 100).any()
    if hundreds and dotted.any() and text.filter(dotted).str.contains(_THOUSANDS_OR_DECIMALS).all():
        refuse_cell(text, dotted, "may have a decimal point or a thousands point: say which with --decimal . or ,")


def _exact(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """Integers, where they are too large for doubles."""
    finite = numbers.is_finite()
    if (finite & (numbers.abs() >= LARGE)).any():
        integers = text.cast(pl.Int64, strict=False)
        if integers.count() == finite.sum():
            return integers
    return numbers


def parse_value(text: str, name: str) -> Column:
    """One value from the command line: a number, an ISO 8601 date or time, or a duration."""
    if re.fullmatch(r"[+-]?\d+,\d+", text):
        raise InputError(f"{name}: write {text!r} with a decimal point")
    try:
        [column], _ = parse_columns([pl.Series([text])], Spelling())
    except InputError:
        raise InputError(
            f"{name}: {text!r} is not a number, a date such as 2024-01-31 or a duration such as 7d"
        ) from None
    return replace(column, shape=())
