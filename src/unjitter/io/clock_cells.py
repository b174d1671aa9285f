"""Durations and times of day that are written as text."""

import re
from dataclasses import replace

import polars as pl

from unjitter.data.durations import AMOUNT_AND_UNIT, DAY, NANOSECONDS, SECOND
from unjitter.io.table import Spelling, refuse_cell

_MINUTE, _HOUR = 60 * SECOND, 3600 * SECOND
# As pandas and Python write durations: 3 days 04:05:06.7
_CLOCK_DURATION = r"^(?:(-?\d+) days?,? \+?)?(-)?(\d+):(\d+):(\d\d(?:\.\d+)?)$"
_TIME_OF_DAY = r"(?i)^(\d\d?)(?::([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?)? ?(?:([ap])\.?m\.?)?$"
# Only seconds have a fraction, so this is Excel's mm:ss.0.
_LAP_TIME = r"^-?\d+:\d\d\.\d+$"
# Three fields alone are a duration.
_ONLY_OF_DAY = r"(?i)^\d+:\d\d$|\d ?[ap]\.?m\.?$"


def looks_like_clock(text: str) -> bool:
    return bool(re.match(r"(-?\d+ days?,? )?[-+]?\d+:\d\d|\d\d? ?[AaPp]\.?[Mm]\.?$", text))


def looks_like_duration(text: str) -> bool:
    return bool(re.match(AMOUNT_AND_UNIT, text.replace(",", ".")))


def parse_durations(text: pl.Series, spelling: Spelling, decimal: str | None) -> tuple[pl.Series, Spelling, bool]:
    """Also says whether they are times of day."""
    written = text
    if decimal == "," or spelling.separator == ";":
        text = text.str.replace(r"(\d),(\d)", "$1.$2")
    if text.str.contains(_LAP_TIME).any():
        text = text.str.replace(r"^(-?)(\d+:[\d.]+)$", "${1}0:$2")
    elif text.str.contains(_ONLY_OF_DAY).any():
        return _times_of_day(text).cast(pl.Duration("ns")), spelling, True
    amount, unit = text.str.extract_groups(AMOUNT_AND_UNIT).struct.unnest()
    lengths = _nanoseconds(amount, unit.replace_strict(NANOSECONDS, default=None, return_dtype=pl.Int128))
    if lengths.null_count() > text.null_count():
        days, minus, hours, minutes, seconds = text.str.extract_groups(_CLOCK_DURATION).struct.unnest()
        clock = _nanoseconds(hours, _HOUR) + _nanoseconds(minutes, _MINUTE) + _nanoseconds(seconds, SECOND)
        sign = 1 - 2 * minus.is_not_null().cast(pl.Int8)
        lengths = lengths.fill_null(_nanoseconds(days, DAY).fill_null(0) + sign * clock)
        lengths = lengths.fill_null(pl.select(pl.when(text == "0").then(0)).to_series())
    lengths = lengths.cast(pl.Int64, strict=False)
    if lengths.null_count() > text.null_count():
        cause = "is not a time of day, or a duration (of under 292 years) like the rest"
        refuse_cell(written, lengths.is_null() & text.is_not_null(), cause)
    first_unit = next(iter(unit.drop_nulls().head(1)), None)
    return lengths.cast(pl.Duration("ns")), replace(spelling, duration_unit=spelling.duration_unit or first_unit), False


def _times_of_day(text: pl.Series) -> pl.Series:
    """In nanoseconds since midnight."""
    hours, minutes, seconds, half = text.str.extract_groups(_TIME_OF_DAY).struct.unnest()
    hour, has_half = hours.cast(pl.Int64), half.is_not_null()
    on_dial = hour.is_between(1, 12).zip_with(has_half, minutes.is_not_null())
    hour = (hour % 12 + 12 * (half.str.to_lowercase() == "p").cast(pl.Int64)).zip_with(has_half, hour)
    lengths = hour * _HOUR + _nanoseconds(minutes, _MINUTE).fill_null(0) + _nanoseconds(seconds, SECOND).fill_null(0)
    if (faulty := ~(on_dial & (lengths <= DAY)).fill_null(False) & text.is_not_null()).any():
        refuse_cell(text, faulty, "is not a time of day; for minutes and seconds, give --date-format %M:%S")
    return lengths.cast(pl.Int64)


def _nanoseconds(amount: pl.Series, length: pl.Series | int) -> pl.Series:
    billionths = amount.cast(pl.Decimal(38, 9), strict=False).to_physical()
    too_long = pl.lit(billionths).abs() // SECOND > 2**63 // pl.lit(length)
    return pl.select(pl.when(~too_long).then(pl.lit(billionths) * length // SECOND)).to_series()
