"""The ways in which people write a value or a window.

A cell's pattern is its text with `#` for each number: `Under $#`, `#-#`, `(#, #]`. A column has few patterns, so
these can be read one by one, however many rows there are.
"""

import re
from math import inf
from typing import NamedTuple

_SIGN = "[$¢£¤¥\u20a0-\u20bf]"
_CODES = "USD|EUR|GBP|CHF|CAD|AUD|NZD|JPY|CNY|INR|BRL|SEK|NOK|DKK|PLN|Rs|kr"
_CURRENCY = rf"(?-i:[A-Z]{{0,2}}{_SIGN}|{_CODES})"
# These qualify a number, so they must not pass for its unit.
_NO_UNIT = r"(?!(?:to|and|or|plus|over|under|above|below|up|more|less|max|approx|am|e)\b(?![/²³]))"
_UNIT = rf"{_NO_UNIT}(?:[^\W\d]|[%‰°/]|{_SIGN})(?:[\w%°/.·]|{_SIGN})*(?: old| of age| Hg| (?:per|an?) \w+)?"
_AMOUNT = re.compile(
    rf"(?P<sign>[-+]?)(?:(?P<currency>{_CURRENCY}) ?(?P<minus>-?))?"
    rf"(?:(?P<infinite>inf(?:inity)?)|#(?: ?(?P<multiple>[km])(?![\w/.]))?)(?: ?(?P<unit>{_UNIT}))?",
    re.IGNORECASE,
)
THOUSAND = 1e3
_MULTIPLES = {"k": THOUSAND, "m": 1e6}

# What stands before or after a limit: whether values lie above it, and whether they may equal it.
_BEFORE = {
    (False, False): "<|under|below|(?:less|fewer|lower|younger) than",
    (False, True): "<=|=<|≤|≦|⩽|up to|at most|no more than",
    (True, False): ">|over|above|(?:more|greater|higher|older) than",
    (True, True): ">=|=>|≥|≧|⩾|at least",
}
_AFTER = {
    (False, True): "(?:and|or|&) (?:under|below|less|fewer|lower|younger)",
    (True, True): r"\+|plus|(?:and|or|&) (?:over|above|up|more|greater|higher|older)",
}
_TO = re.compile(r" ?(?:-|~|\.\.\.?|(?<![a-z])(?:to|through)) ?", re.IGNORECASE)
_BRACKETS = re.compile(r"([(\[\]]) ?(.+?) ?[;,] ?(.+?) ?([)\]\[])(?: ?(.+))?")
# No cell that means a window is longer, and a long one would be slow to try.
_LONGEST = 80


class End(NamedTuple):
    """`factor` times the cell's first or second number. An open end has no number, and an infinite factor."""

    number: int | None
    factor: float
    included: bool = False


class Notation(NamedTuple):
    """With `shares_thousands`, the k of the high end is also the low end's if it can be: $10-20k, but not $500-1k."""

    low: End
    high: End
    currency: str = ""
    unit: str = ""
    shares_thousands: bool = False

    @property
    def is_exact(self) -> bool:
        return self.low == self.high


def read_pattern(pattern: str) -> Notation | None:
    """None if it is neither a value nor a window."""
    if len(pattern) > _LONGEST:
        return None
    pattern = " ".join(pattern.split())
    return _amount(pattern.removeprefix("=").strip()) or _limit(pattern) or _bracketed(pattern) or _band(pattern)


def unit_key(unit: str) -> str:
    """The same for `Years` and `year`, and for `mg/l` and `mg/L`; not for `mW` and `MW`."""
    unit = re.sub(r"\.$| old$| of age$", "", unit).replace("/l", "/L").replace("/ml", "/mL").replace("/dl", "/dL")
    unit = unit.replace("\N{GREEK SMALL LETTER MU}", "u")
    unit = unit.lower() if unit.istitle() and len(unit) > len("Mbar") else unit
    return unit.removesuffix("s") if unit.isalpha() and len(unit) > 2 else unit


def _amount(pattern: str) -> Notation | None:
    if not (found := _AMOUNT.fullmatch(pattern)):
        return None
    currency, multiple, unit = (found[part] or "" for part in ("currency", "multiple", "unit"))
    if not currency and re.fullmatch(_CURRENCY, unit):
        currency, unit = unit, ""
    # Away from money, K is a kelvin and m a metre.
    if multiple not in ("", "k") and not currency:
        multiple, unit = "", f"{multiple} {unit}".strip()
    factor = inf if found["infinite"] else _MULTIPLES.get(multiple.lower(), 1.0)
    if found["sign"] and found["minus"]:
        return None
    sign = -1 if "-" in (found["sign"], found["minus"]) else 1
    end = End(None if found["infinite"] else 0, sign * factor, included=not found["infinite"])
    return Notation(end, end, currency, unit)


def _limit(pattern: str) -> Notation | None:
    """`<#`, `Over $#`, `#+ years`, `# or less`."""
    forms = [(meaning, rf"(?:{words}) ?(.+)()") for meaning, words in _BEFORE.items()]
    forms += [(meaning, rf"(.+?) ?(?:{words})( .+)?") for meaning, words in _AFTER.items()]
    for (above, included), form in forms:
        found = re.fullmatch(form, pattern, re.IGNORECASE)
        if found and (amount := _amount(found[1] + (found[2] or ""))) and amount.low.number is not None:
            end = amount.low._replace(included=included)
            low, high = (end, End(None, inf)) if above else (End(None, -inf), end)
            return amount._replace(low=low, high=high)
    return None


def _bracketed(pattern: str) -> Notation | None:
    """`(#, #]`, and ISO's `]#; #]`."""
    if not (found := _BRACKETS.fullmatch(pattern)):
        return None
    opening, low, high, closing, unit = found.groups("")
    first, second = _amount(low), _amount(f"{high} {unit}".strip())
    if first is None or second is None:
        return None
    first = first._replace(low=first.low._replace(included=first.low.included and opening == "["))
    second = second._replace(high=second.high._replace(included=second.high.included and closing == "]"))
    return _joined(first, second)


def _band(pattern: str) -> Notation | None:
    """`#-#`, `# to under #`, `between # and #`."""
    pattern = re.sub(r"(?i)^from ", "", re.sub(r"(?i)^between (.+) and ", r"\1 to ", pattern))
    for between in _TO.finditer(pattern, 1):
        first, second = (_amount(end) or _limit(end) for end in (pattern[: between.start()], pattern[between.end() :]))
        if (
            first
            and second
            and (first.is_exact or first.high.number is None)
            and (second.is_exact or second.low.number is None)
        ):
            return _joined(first, second)
    return None


def _joined(first: Notation, second: Notation) -> Notation | None:
    """The low end of one and the high end of the other. What follows the second number is also the first's."""
    if first.unit and unit_key(first.unit) != unit_key(second.unit):
        return None
    if first.currency and second.currency and first.currency != second.currency:
        return None
    currency, unit, low, high = first.currency or second.currency, second.unit, first.low, second.high
    if currency and unit.lower() in _MULTIPLES:  # as in $10-20K, where the second number is not seen to be money
        high, unit = high._replace(factor=high.factor * _MULTIPLES[unit.lower()]), ""
    if low.number is None or high.number is None:
        return Notation(low, high, currency, unit)
    multiple = abs(high.factor) if abs(low.factor) == 1 else 1.0
    if multiple != THOUSAND:
        low = low._replace(factor=low.factor * multiple)
    return Notation(low, high._replace(number=1), currency, unit, shares_thousands=multiple == THOUSAND)
