"""NumPy's times, changed in unit or given a zone. NumPy itself would let one that is out of range wrap round."""

from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from unjitter.data.durations import DAY, TICKS
from unjitter.numerics.errors import InputError, refuse_rows

# Marks a missing value among 64-bit integers, as it does in NumPy's times.
NAT = np.iinfo(np.int64).min
MOST_TICKS = np.iinfo(np.int64).max
_LENGTHS = TICKS | {"W": 7 * DAY}


def unit_of(times: NDArray[Any]) -> str:
    return np.datetime_data(times.dtype)[0]


def in_fixed_unit(times: NDArray[Any], name: str) -> NDArray[Any]:
    """The same times in one of the units of `TICKS`."""
    unit = unit_of(times)
    if np.isnat(times).all():
        return np.full(len(times), "NaT", f"{times.dtype.kind}8[{unit if unit in TICKS else 'D'}]")
    if unit not in _LENGTHS:
        raise InputError(f"{name} must be in a unit from weeks to nanoseconds, not {times.dtype}")
    return in_unit(times, unit if unit in TICKS else "D")


def out_of_range(times: NDArray[Any], unit: str) -> NDArray[np.bool_]:
    """Which of the times are too far from 1970, or too long, to be counted in the unit."""
    own, multiple = np.datetime_data(times.dtype)
    factor = max(multiple * _LENGTHS[own] // TICKS[unit], 1)
    return np.abs(times.astype(np.int64)) > MOST_TICKS // factor  # NaT stays negative


def in_unit(times: NDArray[Any], unit: str) -> NDArray[Any]:
    refuse_rows(out_of_range(times, unit), lambda i: f"{times[i]} is out of range for times counted in {unit}")
    return times.astype(f"{times.dtype.kind}8[{unit}]")


def finest_unit(*times: NDArray[Any]) -> str:
    return min(map(unit_of, times), key=TICKS.__getitem__)


def as_objects(times: NDArray[Any], unit: str = "us") -> NDArray[np.object_]:
    """Flat times as Python's, which stop at microseconds."""
    if times.dtype.kind == "M":
        years = times.astype("M8[Y]")
        beyond = (years < np.datetime64("0001")) | (years > np.datetime64("9999"))
        refuse_rows(beyond, lambda i: f"{times[i]} is outside the years 1 to 9999, which Python's dates hold")
    return in_unit(times, unit).astype(object)


def in_zone(times: NDArray[Any], zone: tzinfo) -> NDArray[np.object_]:
    """Flat UTC times as Python's."""
    try:
        return np.array([at and at.replace(tzinfo=UTC).astimezone(zone) for at in as_objects(times)], object)
    except OverflowError:
        raise InputError(f"in the zone {zone}, a time is outside the years 1 to 9999") from None


def since_midnight(clock: time) -> timedelta:
    return datetime.combine(datetime.min, clock, tzinfo=None) - datetime.min


def on_the_clock(durations: NDArray[Any]) -> NDArray[Any]:
    """Times since a midnight, as nanoseconds since the last one."""
    return (durations % np.timedelta64(1, "D")).astype("m8[ns]")  # type: ignore[no-any-return]


def zone_name(zone: tzinfo) -> str:
    """Its name in the tz database, or else its offset, such as +05:30."""
    # The attributes are those of zoneinfo, pytz and dateutil.
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    file = str(getattr(zone, "_filename", "")).rpartition("zoneinfo/")[2]
    name = name or (file if file[:1].isupper() and "\\" not in file else None)
    return str(name or datetime(2000, 1, 1, tzinfo=zone).isoformat()[19:])


def zone_named(name: str) -> tzinfo:
    return (datetime.strptime(name, "%z").tzinfo or UTC) if name[0] in "+-" else ZoneInfo(name)
