"""Dates and time stamps that are written as text."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from itertools import product
from typing import Literal

import polars as pl

from unjitter.data.times import zone_name
from unjitter.io.table import Spelling, refuse_cell

Unit = Literal["us", "ns"]

_ORDERS = (("%Y", "%m", "%d"), ("%d", "%m", "%Y"), ("%m", "%d", "%Y"))
_NAMED_MONTHS = ("%d %b %Y", "%d-%b-%Y", "%d%b%Y", "%b %d, %Y", "%b %d %Y", "%d %B %Y", "%B %d, %Y", "%B %d %Y")
_DATES = (*(mark.join(order) for mark, order in product("-/.", _ORDERS)), *_NAMED_MONTHS)
_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p")
_TIMES = ("", *map("".join, product(("T", " ", ", "), _CLOCKS, ("", "%#z", " %#z"))))
_NANOSECOND_YEAR = r"^[^:]*(167[89]|16[89]\d|1[7-9]\d\d|2[01]\d\d|22[0-5]\d|226[01])"
_OFFSET = r"\d(?::\d\d|\d{3})(?:\.\d+)?(?: ?[AaPp][Mm])? ?(Z|[+-]\d\d(?::?\d\d)?)$"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*"
# How times are written out.
CLOCK = "%H:%M:%S%.f"
STAMP = f"%Y-%m-%dT{CLOCK}"


def looks_like_date(text: str) -> bool:
    return bool(re.match(rf"\d{{1,4}}([-/.])\d\d?\1\d|\d\d?[- ]?{_MONTH}[- ]?\d\d|{_MONTH} \d\d?,? \d\d", text))


def at_offset(times: pl.Expr, offset: timedelta) -> pl.Expr:
    """Times with a zone, as text at a fixed offset from UTC. Polars has only named zones."""
    local = times.dt.convert_time_zone("UTC").dt.replace_time_zone(None).dt.offset_by(f"{offset.total_seconds():.0f}s")
    return local.dt.to_string(STAMP + zone_name(timezone(offset)))


def zone_of(spelling: Spelling) -> tzinfo | None:
    return None if spelling.utc_offset is None else timezone(spelling.utc_offset)


def parse_times(text: pl.Series, spelling: Spelling, known_form: str | None) -> tuple[pl.Series, Spelling]:
    """In the one form of date that fits every cell. The time of day may vary in form."""
    text = text.str.replace(r" ?(UTC|GMT)$", "Z")
    unit: Unit = "ns" if text.str.contains(r"\.\d{7}").any() else "us"
    # Polars would wrap such a year round, and say nothing.
    if unit == "ns" and (far := ~text.str.contains(_NANOSECOND_YEAR)).any():
        refuse_cell(text, far, "is out of range for times with nanoseconds, whose years run from 1678 to 2261")
    readings = [_read(text, form, unit) for form in ([known_form] if known_form else _likely_formats(text))]
    best, forms = min(readings, key=lambda reading: reading[0].null_count())
    if best.null_count() > text.null_count():
        cause = "is not a date in a form that fits the column (see --date-format)"
        refuse_cell(text, best.is_null() & text.is_not_null(), cause)
    for other, _ in readings:
        if other.null_count() == best.null_count() and (differs := other != best).any():
            fix = f"say which with --date-format, such as {forms[0].split()[0].partition('T')[0]}"
            refuse_cell(text, differs, f"may have the day or the month first, and no other row settles it: {fix}")
    if (early := best.dt.year() < 100).any():
        refuse_cell(text, early, "has no century: say how to read it with --date-format, such as %d/%m/%y")
    if not any(re.search("%[HI]", form) for form in forms):
        return best.dt.date(), spelling
    if not any(form.endswith("z") for form in forms):
        return best, spelling
    return best.dt.replace_time_zone("UTC"), replace(spelling, utc_offset=_common_offset(text))


def _likely_formats(text: pl.Series) -> list[str]:
    first = text.drop_nulls().head(1)
    starts = [form for form in _DATES if first.str.to_date(form, strict=False, exact=False).count()]
    return [form for form in starts if _time_form(first, form)] or [_DATES[0]]


def _time_form(cell: pl.Series, date_form: str) -> str | None:
    forms = [date_form] if re.search("%[HI]", date_form) else (date_form + time for time in _TIMES)
    return next((form for form in forms if _in_form(cell, form, "us").count()), None)


def _read(text: pl.Series, date_form: str, unit: Unit) -> tuple[pl.Series, list[str]]:
    """As many cells as can be read, and the forms that they needed."""
    times, forms = pl.Series(dtype=pl.Datetime(unit)).extend_constant(None, len(text)), []
    while len(unread := text.filter(times.is_null()).drop_nulls().head(1)) and (form := _time_form(unread, date_form)):
        forms.append(form)
        times = times.fill_null(_in_form(text, form, unit))
    return times, forms


def _in_form(text: pl.Series, form: str, unit: Unit) -> pl.Series:
    repeats = "%S" not in form
    return text.str.to_datetime(form, time_unit=unit, strict=False, cache=repeats).dt.replace_time_zone(None)


def _common_offset(text: pl.Series) -> timedelta:
    """The offset from UTC that all cells share, or else none."""
    offsets = text.drop_nulls().head(1).str.extract(_OFFSET)
    if offsets[0] is None or not text.str.ends_with(offsets[0]).all():
        offsets = text.str.extract(_OFFSET)
        if (bare := offsets.is_null() & text.is_not_null()).any():
            refuse_cell(text, bare, "has no time zone, but other rows have one")
    first, *others = offsets.drop_nulls().unique()
    zone = UTC if others else datetime.strptime(first + "00" * (len(first) == 3), "%z").tzinfo
    return (zone or UTC).utcoffset(None) or timedelta()
