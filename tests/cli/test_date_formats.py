"""`--date-format` means what it does to Python's `strptime`."""

from datetime import datetime, timedelta, timezone

import pytest

MOMENT = datetime(1969, 3, 4, 15, 6, 7, 500000, timezone(timedelta(hours=5, minutes=30)))


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d %H:%M:%S.%f",
        "%d/%m/%Y %H:%M:%S,%f",
        "%Y%m%dT%H%M%S%z",
        "%Y-%m-%d %H:%M %z",
        "%a %b %d %H:%M:%S %z %Y",
        "%Y-%m-%d %X",
        "%c",
        "%Y-%m-%d %H",
        "%d.%m.%y %I %p",
        "%H:%M %d %B %Y",
        "%Y-%j %H:%M",
        "%d/%m/%Y %H:%M CET",
    ],
)
def test_a_format_is_read_as_strptime_reads_it(estimates, form):
    cell = MOMENT.strftime(form).replace("500000", "5")
    [found] = estimates([cell], f"-c x --noise 0 2s --method midpoint --date-format '{form}'")
    expected = datetime.strptime(cell, form) - timedelta(seconds=1)
    assert datetime.fromisoformat(found).isoformat() == expected.isoformat()


def test_a_format_for_dates_keeps_the_time_of_day(estimates):
    found = estimates(
        ["01/02/24 3:04 PM", "01/02/24", "NA"], "-c x --noise 0 2h --method midpoint --date-format %d/%m/%y"
    )
    assert found == ["2024-02-01T14:04:00", "2024-01-31T23:00:00", None]


@pytest.mark.parametrize(
    ("cell", "form", "message"),
    [
        ("2024-01-02", "%Y-%M-%d", "has no month"),
        ("2024-W05", "%Y-W%U", "would drop the week"),
        ("2024-01-02", "%F", "has %F, which"),
        ("02/01", "%d/%m", "has no year"),
        ("2024-01-02 03:04", "%Y-%m-%d %H:%m", "repeats a code"),
        ("2024-01-02 03:04 EST", "%Y-%m-%d %H:%M %Z", "would drop the zone"),
        ("2024-01-02 3:04", "%Y-%m-%d %-H:%M", "does not know"),
        ("2024-01-02 03:04 PM", "%Y-%m-%d %H:%M %p", "%I and %p"),
        ("2024-01-02", "yyyy-mm-dd", "reads no date"),
        ("2024-01-02", "%Y-%m-%", "does not know"),
        ("2024-02-30 03:04", "%Y-%m-%d %H:%M", "row 1 (line 2): in the column 'x', '2024-02-30 03:04' is not a date"),
    ],
)
def test_a_format_that_would_lose_something_is_refused(estimates, cell, form, message):
    estimates([cell], f"-c x --noise 0 2h --date-format '{form}'", fails=message)


@pytest.mark.parametrize("clock", ["15:04", "15:04:00", "15:04:00.000000000", "3:04 PM", "3:04:00 pm"])
@pytest.mark.parametrize("zone", ["", "Z", " UTC", "+01:00", " +01:00", " -0330"])
def test_every_documented_time_stamp_is_read(estimates, clock, zone):
    offset = {"": "", "Z": "+00:00", " UTC": "+00:00", " -0330": "-03:30"}.get(zone, "+01:00")
    found = estimates([f"1/31/2024 {clock}{zone}"], "-c x --noise 0 2min --method midpoint")
    assert found == [f"2024-01-31T15:03:00{offset}"]
