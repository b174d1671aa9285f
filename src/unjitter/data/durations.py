"""Durations in words: `7d`, `1.5 ms`, `2 hours`."""

import re
from fractions import Fraction

import numpy as np

from unjitter.numerics.errors import InputError

SECOND = 10**9
DAY = 86_400 * SECOND
# Nanoseconds in each of NumPy's units that has a fixed length, coarsest first.
TICKS = {"D": DAY, "h": 3600 * SECOND, "m": 60 * SECOND, "s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1}
_SPELLINGS = {
    7 * DAY: "w week weeks",
    DAY: "d day days",
    TICKS["h"]: "h hr hrs hour hours",
    TICKS["m"]: "min m mins minute minutes",
    SECOND: "s sec secs second seconds",
    TICKS["ms"]: "ms millisecond milliseconds",
    TICKS["us"]: "us \N{MICRO SIGN}s \N{GREEK SMALL LETTER MU}s microsecond microseconds",
    1: "ns nanosecond nanoseconds",
}
NANOSECONDS = {word: length for length, words in _SPELLINGS.items() for word in words.split()} | {"D": DAY}
AMOUNT_AND_UNIT = rf"^([+-]?(?:\d+\.?\d*|\.\d+))\s*({'|'.join(NANOSECONDS)})$"


def parse_duration(text: str) -> np.timedelta64 | None:
    """The duration in the coarsest unit that holds it exactly, or None if the text is not one."""
    if not (match := re.match(AMOUNT_AND_UNIT, text.strip())):
        return None
    length = round(Fraction(match[1]) * NANOSECONDS[match[2]])
    unit = next(unit for unit, tick in TICKS.items() if length % tick == 0)
    if abs(length // TICKS[unit]) >= 2**63:
        raise InputError(f"the duration {text} is too long")
    return np.timedelta64(length // TICKS[unit], unit)  # type: ignore[call-overload, no-any-return]


def show_duration(nanoseconds: float, digits: int = 6) -> str:
    """In the largest unit of which there are at least two, or exactly one."""
    size = abs(nanoseconds)
    tick = next((tick for tick in TICKS.values() if size >= 2 * tick or size == tick), 1)
    amount = float(f"{nanoseconds / tick:.{digits}g}")
    unit = ("day" if abs(amount) == 1 else "days") if tick == DAY else _SPELLINGS[tick].split()[0]
    return f"{amount:.15g} {unit}" if nanoseconds else "0"
