"""`--date-format`, which follows the rules of Python's `strptime`. Those of Polars look alike, and differ."""

import re
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

import polars as pl

from unjitter.numerics.errors import InputError

_FIELDS = ("year", "month", "day", "hour", "minute", "second")
# No field has the value that strptime gives a missing one, and the hour needs AM or PM on a dial.
_SAMPLE = datetime(2011, 11, 22, 13, 44, 55, 666777, timezone(timedelta(hours=1)))
# Formats that Polars reads as Python does, and a hundred times as fast.
_SHARED = r"(%[Ymd][-/. ]?){3}[T, ]*%H:?%M(:?%S(\.%f)?)?( ?%z)?"
_CLOCK = r"[T, ]+(\d\d?:\d\d.*)$"


class Standard(NamedTuple):
    """Text that Polars can read: in `form`, or else in ISO 8601. `of_day` is for hours that have no date."""

    text: pl.Series
    form: str | None = None
    of_day: bool = False


def in_standard_form(text: pl.Series, date_format: str) -> Standard:
    fields = _fields(date_format)
    if re.fullmatch(_SHARED, date_format):
        form = date_format.replace(".%f", "%.f")
        if text.str.to_datetime(form, strict=False, cache=False).count() == text.count():
            return Standard(text, form)
    if "hour" in fields or "year" not in fields:
        return Standard(_rewritten(text, text, date_format, fields), of_day=fields[0] == "hour")
    # A format for dates leaves the time of day to be read as usual.
    dates = _rewritten(text.str.replace(_CLOCK, ""), text, date_format, fields)
    return Standard(dates + (" " + text.str.extract(_CLOCK)).fill_null(""))


def _fields(date_format: str) -> list[str]:
    """Those that the format reads. `strptime` would make up any that it leaves out between them."""

    def refusal(cause: str) -> InputError:
        return InputError(f"--date-format {date_format} {cause}")

    codes = re.findall("%.?", date_format)
    if "%Z" in codes:
        raise refusal("would drop the zone: use %z for an offset, or write the zone's name in the format")
    if ("%p" in codes) != ("%I" in codes):
        raise refusal("needs both %I and %p for hours with AM or PM, or else %H alone")
    if unknown := re.search("%[^aAbBcdfGHIjmMpSuUVwWxXyYz%][a-zA-Z]?|%$", date_format.replace("%%", "")):
        raise refusal(f"has {unknown[0]}, which Python's strptime does not know (as in %Y-%m-%d %H:%M:%S.%f%z)")
    try:
        read = datetime.strptime(_SAMPLE.strftime(date_format), date_format)
    except (ValueError, re.error):
        raise refusal("repeats a code, or has codes that do not go together") from None
    fields = [field for field in _FIELDS if getattr(read, field) == getattr(_SAMPLE, field)]
    if not fields:
        raise refusal("reads no date or time: it takes codes such as %d/%m/%Y")
    if "day" not in fields and re.search("%[aAuUVwW]", date_format):
        raise refusal("would drop the week or its day: a week needs both, as in %G-W%V-%u")
    first = 0 if fields[0] in _FIELDS[:3] or read.tzinfo else _FIELDS.index(fields[0])
    if lacking := [field for field in _FIELDS[first : _FIELDS.index(fields[-1])] if field not in fields]:
        raise refusal(f"has no {lacking[0]} (the codes are %Y-%m-%d %H:%M:%S)")
    return fields


def _rewritten(text: pl.Series, cells: pl.Series, date_format: str, fields: list[str]) -> pl.Series:
    """Each distinct text, through `strptime` to ISO 8601."""
    standard = {}
    for written in text.drop_nulls().unique(maintain_order=True):
        try:
            read = datetime.strptime(written, date_format)
        except ValueError:
            row = (text == written).arg_true()[0]
            raise InputError(f"{cells[row]!r:.60} is not a date of the form {date_format}", row) from None
        if "year" not in fields:
            standard[written] = read.time().isoformat()
        else:
            standard[written] = (read if "hour" in fields or read.tzinfo else read.date()).isoformat()
    return text.replace_strict(standard, default=None, return_dtype=pl.String)
