"""Numbers that are written as text. Where they can be read in two ways, it is an error."""

import polars as pl

from unjitter.data.columns import LARGE
from unjitter.io.table import Spelling, refuse_cell

_MISSING = r"(?i)^(|na|#?n/a|<na>|nan|nat|null|none|-|\.)$"
INFINITE = r"^[+-]?(?i:inf(inity)?)$"
_GROUPED = r"^[+-]?(\d*|[1-9]\d{{0,2}}([{0} ']\d{{3}})+)({1}\d*)?([eE][+-]?\d+)?$"
# What a number looks like, for each decimal mark. India groups digits in twos.
NUMBER = {".": _GROUPED.format(",", r"\.") + r"|^[+-]?[1-9]\d?(,\d\d)+,\d{3}(\.\d*)?$", ",": _GROUPED.format(".", ",")}
THOUSANDS_OR_DECIMALS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
TWO_WAYS = "may have a decimal mark or a mark between thousands: say which the decimal mark is, with --decimal . or ,"
_RAISED = "[⁰¹²³⁴-⁹⁻₀-₉]"
_PLAIN_LETTERS = {
    **dict.fromkeys("\N{MINUS SIGN}\N{HYPHEN}\N{FIGURE DASH}\N{EN DASH}\N{EM DASH}", "-"),
    "\N{INFINITY}": "inf",
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
}


def tidy(text: pl.Series) -> pl.Series:
    """With one form of each space, dash and digit, and null for what is missing."""
    cell = pl.first()
    if (text.str.len_bytes() != text.str.len_chars()).any():
        if text.str.contains(_RAISED).any():  # else 10³ would become 103
            cell = cell.str.replace_all(f"([0-9])({_RAISED})", "$1^$2")
        cell = cell.str.normalize("NFKC").str.replace_many(_PLAIN_LETTERS)
    # A lazy frame shares the work between cores.
    return without(text.to_frame().lazy().select(cell.str.strip_chars()).collect().to_series(), _MISSING)


def without(text: pl.Series, pattern: str) -> pl.Series:
    found = text.str.contains(pattern)
    return text.set(found.fill_null(False), None) if found.any() else text


def bare_numbers(text: pl.Series, spelling: Spelling, decimal: str | None) -> pl.Series | None:
    """The quick way, for a column in which every number is written as programs write them. None for any other."""
    if decimal == ",":
        return None
    numbers = text.cast(pl.Float64, strict=False)
    unread = text.filter(numbers.is_null() & text.is_not_null())
    if tidy(unread.head(1)).count() or tidy(unread).count():
        return None
    if decimal is None and spelling.separator == ";":
        _refuse_dotted_thousands(text, numbers)
    return exact(text, numbers)


def decimal_mark(numbers: pl.Series) -> str | None:
    """The mark that more of the numbers fit. None if all fit both, and it matters."""
    if not numbers.str.contains(",", literal=True).any():
        return "."
    fits = {mark: numbers.str.contains(pattern).sum() for mark, pattern in NUMBER.items()}
    if fits["."] == fits[","] == numbers.count():
        return None
    return "." if fits["."] > fits[","] else ","


def plain_digits(numbers: pl.Series, mark: str) -> pl.Series:
    """As programs write them, or else null or still unreadable, if they do not fit the decimal mark."""
    if mark == "." and not numbers.str.contains("[, ']").any():
        return numbers
    plain = numbers.str.replace_many({"," if mark == "." else ".": "", " ": "", "'": "", mark: "."})
    fits = numbers.str.contains(f"{NUMBER[mark]}|{INFINITE}")
    return plain if fits.all() else plain.set(~fits.fill_null(True), None)


def marked_numbers(text: pl.Series, spelling: Spelling, decimal: str | None) -> tuple[pl.Series, str]:
    """Numbers that may have a decimal comma, or marks between thousands; and the decimal mark."""
    mark = decimal or decimal_mark(without(text, INFINITE))
    if mark is None and spelling.separator != ";":
        refuse_cell(text, text.str.contains(",", literal=True), TWO_WAYS)
    plain = plain_digits(text, mark := mark or ",")
    numbers = plain.cast(pl.Float64, strict=False)
    if numbers.null_count() > text.null_count():
        cause = "is not a number" + (f" with the decimal mark {mark!r}" if decimal else "")
        refuse_cell(text, numbers.is_null() & text.is_not_null(), cause)
    if decimal is None and mark == "." and spelling.separator == ";":
        _refuse_dotted_thousands(text, numbers)
    return exact(plain, numbers), mark


def exact(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """Integers, where all are whole and some are too large for doubles. Infinities are then null."""
    finite = numbers.is_finite()
    if (finite & (numbers.abs() >= LARGE)).any():
        integers = text.str.replace(r"\.0*$", "").cast(pl.Int128, strict=False)
        if integers.count() == finite.sum():
            if (huge := integers.abs() >= 2**63).any():
                refuse_cell(text, huge, "is too large an integer")
            return integers.cast(pl.Int64)
    return numbers


def _refuse_dotted_thousands(text: pl.Series, numbers: pl.Series) -> None:
    """Where semicolons separate, 987 beside 1.234 is as likely to be 1234."""
    dotted = text.str.contains(".", literal=True)
    hundreds = (numbers.filter(~dotted).abs() >= 100).any()
    if hundreds and dotted.any() and text.filter(dotted).str.contains(THOUSANDS_OR_DECIMALS).all():
        refuse_cell(text, dotted, TWO_WAYS)
