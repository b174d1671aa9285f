"""Cells that hold more than a number: a currency sign or a unit, a limit, or a band."""

import re
from typing import NamedTuple, cast

import numpy as np
import polars as pl

from unjitter.data.columns import LARGE
from unjitter.io.notation import THOUSAND, End, Notation, read_pattern, unit_key
from unjitter.io.number_cells import THOUSANDS_OR_DECIMALS, TWO_WAYS, decimal_mark, plain_digits, tidy
from unjitter.io.table import refuse_cell
from unjitter.numerics.arrays import Bools, Floats, Ints
from unjitter.numerics.errors import InputError

# With no sign, which belongs to the pattern. The 2 of `m2` is no number.
_NUMBER = r"(?-u:\b[0-9]+(?:[.,'][0-9]+| [0-9]{3}\b)*|\B[.,][0-9]+)(?:[eE][+-]?[0-9]+)?"
# In `(0,5]` the comma parts two numbers. `(12,50)` could also be a debt, as accountants write it.
_TIGHT_BRACKETS = r"^[(\[\]][^,;]*,[^,;]*$"
_DEBT = r"^\([^,]*\d,\d\d[^,]*\)$"
# The numbers in a unit such as mL/min/1.73m2 are not the cell's.
_PER_NUMBER = r"[A-Za-z]/[^-\s]*\d[^-\s]*$"
# Where these stand before a number, its decimal mark is a point.
_POINT_CURRENCIES = ("$", "£", "¥", "₹")
_NOT_A_WINDOW = "is neither a number nor a window such as <0.5, 10-19, 85+ or (0, 5]"
_MISSING = Notation(End(None, np.nan), End(None, np.nan))


class Ends(NamedTuple):
    """What each cell says: equal ends for an exact value, and NaN for a missing one."""

    low: Floats
    high: Floats
    low_included: Bools
    high_included: Bools


class Amounts(NamedTuple):
    ends: Ends
    currency: str
    unit: str
    mark: str
    in_thousands: bool


def notation_of(cell: str) -> Notation | None:
    return read_pattern(_patterns(tidy(pl.Series([cell])))[0][0] or "")


def read_amounts(text: pl.Series, separator: str | None, decimal: str | None, windows: bool) -> Amounts:
    """Tidy cells, all in one currency and one unit. Without `windows`, each must be an exact value."""
    if cast(int, text.approx_n_unique()) > len(text) / 2:  # too few repeat to be worth finding
        return _read(text, separator, decimal, windows)
    rows, which = _distinct(text)
    try:
        found = _read(text.gather(rows), separator, decimal, windows)
    except InputError as error:
        raise InputError(error.cause, None if error.row is None else int(rows[error.row])) from None
    return found._replace(ends=Ends._make(part[which] for part in found.ends))


def _distinct(text: pl.Series) -> tuple[Ints, Ints]:
    """Where each distinct cell first stands, and which of those each cell is."""
    first = text.to_frame("text").with_row_index().select(pl.col("index").first().over("text")).to_series().to_numpy()
    is_first = first == np.arange(len(first))
    return np.flatnonzero(is_first), np.cumsum(is_first)[first] - 1


def _patterns(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each cell with `#` for its numbers, and a list of those numbers."""
    cell = pl.first()
    if text.str.contains(r"^[(\[\]][^,;]*,[^ ]").any():
        tight = cell.str.contains(_TIGHT_BRACKETS) & ~cell.str.contains(_DEBT)
        cell = pl.when(tight).then(cell.str.replace(",", "; ", literal=True)).otherwise(cell)
    tail = cell.str.extract(_PER_NUMBER, 0).fill_null("") if text.str.contains(_PER_NUMBER).any() else pl.lit("")
    parts = text.to_frame().lazy().select(head=cell.str.strip_suffix(tail), tail=tail)
    head = pl.col("head").str
    pattern = pl.when(head.contains("#")).then(pl.lit("")).otherwise(head.replace_all(_NUMBER, "#") + pl.col("tail"))
    patterns, found = parts.select(pattern=pattern, found=head.extract_all(_NUMBER)).collect()
    return patterns, found


def _read(text: pl.Series, separator: str | None, decimal: str | None, windows: bool) -> Amounts:
    patterns, found = _patterns(text)
    rows, which = _distinct(patterns)
    notations = [_notation(patterns[row], text[row], row, windows) for row in rows.tolist()]
    currency, unit = _shared_labels(text, notations, rows)
    numbers, mark = _numbers(text, found, currency, separator, decimal)
    low, low_included = _end([notation.low for notation in notations], which, numbers)
    high, high_included = _end([notation.high for notation in notations], which, numbers)

    shares_thousands = np.array([notation.shares_thousands for notation in notations])[which]
    low = np.where(shares_thousands & (np.abs(low) * THOUSAND <= np.abs(high)), low * THOUSAND, low)
    has_unit = np.array([bool(notation.unit) for notation in notations])[which]
    if unit and (bare := ~has_unit & (needs_unit(low) | needs_unit(high))).any():
        if bare.sum() > has_unit.sum():  # then it is more likely a slip, or a laboratory's flag
            refuse_cell(text, pl.Series(has_unit), f"ends in {unit!r}, where other rows have no unit")
        refuse_cell(text, pl.Series(bare), f"has no unit, where other rows are in {unit!r}")
    if (low > high).any():
        refuse_cell(text, pl.Series(low > high), "is no band, as its first number is the larger")
    in_thousands = any(THOUSAND <= abs(notation.high.factor) < np.inf for notation in notations)
    return Amounts(Ends(low, high, low_included, high_included), currency, unit, mark, in_thousands)


def _notation(pattern: str | None, cell: str, row: int, windows: bool) -> Notation:
    if pattern is None:
        return _MISSING
    if (notation := read_pattern(pattern)) is None or not (windows or notation.is_exact):
        raise InputError(f"{cell!r:.60} {_NOT_A_WINDOW if windows else 'is not a number'}", row)
    return notation


def needs_unit(values: Floats) -> Bools:
    return np.logical_and(np.isfinite(values), values)


def _shared_labels(text: pl.Series, notations: list[Notation], rows: Ints) -> tuple[str, str]:
    """The currency and the unit. Nothing is converted, so a second of either is an error."""
    currency, unit = "", ""
    for notation, row in zip(notations, rows.tolist(), strict=True):
        currency, unit = currency or notation.currency, unit or notation.unit
        for own, shared in ((notation.currency, currency), (notation.unit, unit)):
            if own and unit_key(own) != unit_key(shared):
                raise InputError(f"{text[row]!r:.60} mixes units, as an earlier row is in {shared!r}", row)
    return currency, unit


def _numbers(
    text: pl.Series, found: pl.Series, currency: str, separator: str | None, decimal: str | None
) -> tuple[Floats, str]:
    """A line for the cells' first numbers and one for their second; and the decimal mark."""
    digits = pl.concat([found.list.get(place, null_on_oob=True) for place in (0, 1)])

    def refuse(faulty: pl.Series, cause: str) -> None:
        if faulty.any():
            refuse_cell(text, faulty.head(len(text)) | faulty.tail(len(text)), cause)

    mark = decimal or _settled_mark(digits, text, currency, separator)
    if mark is None:
        refuse(digits.str.contains("[.,]"), TWO_WAYS)
    assert mark is not None
    numbers = plain_digits(digits, mark).cast(pl.Float64, strict=False)
    refuse(numbers.is_null() & digits.is_not_null(), f"is not a number with the decimal mark {mark!r}")
    if (numbers >= LARGE).any():
        refuse((numbers >= LARGE) & ~digits.str.contains("[eE]"), "has too many digits to be read exactly")
    return numbers.to_numpy().reshape(2, -1), mark


def _settled_mark(digits: pl.Series, text: pl.Series, currency: str, separator: str | None) -> str | None:
    """None if the three digits after every mark could be thousands or decimals."""
    marked = digits.filter(digits.str.contains("[.,]"))
    if not len(marked) or not marked.str.contains(THOUSANDS_OR_DECIMALS).all():
        return decimal_mark(digits)
    commas = marked.str.contains(",", literal=True)
    # A price may have three decimals, as fuel does, but a column of prices is not all round thousands.
    all_round = marked.str.ends_with("000").any() and marked.str.contains("(000|001|499|500|999)$").all()
    if not currency:
        may_be_thousands = commas.any() or all_round or separator == ";" or digits.str.contains(r"^\d{3,}$").any()
        return None if may_be_thousands else "."
    if commas.any() and not commas.all():
        return None
    if not commas.all():
        return "," if all_round and currency not in _POINT_CURRENCIES else None
    # Where a comma is the decimal mark, the sign mostly follows the number, and semicolons part the cells.
    sign_first = text.str.contains(rf"{re.escape(currency)} ?-?\d").any()
    return "." if all_round or (sign_first and (currency in _POINT_CURRENCIES or separator != ";")) else None


def _end(ends: list[End], which: Ints, numbers: Floats) -> tuple[Floats, Bools]:
    """One end of each cell, given that end of each pattern; and whether it is included."""
    place = np.array([-1 if end.number is None else end.number for end in ends])[which]
    number = np.select([place == 0, place == 1], list(numbers), 1.0)
    return number * np.array([end.factor for end in ends])[which], np.array([end.included for end in ends])[which]
