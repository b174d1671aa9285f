"""Cells that hold more than a number: a currency sign or a unit, a limit, or a band."""

from typing import NamedTuple

import numpy as np
import polars as pl

from unjitter.adapters.columns import LARGE
from unjitter.adapters.notation import End, Notation, read_pattern, unit_key
from unjitter.adapters.number_cells import THOUSANDS_OR_DECIMALS, TWO_WAYS, decimal_mark, plain_digits, tidy
from unjitter.adapters.table import refuse_cell
from unjitter.core.arrays import Bools, Floats, Ints
from unjitter.core.errors import InputError

# With no sign, which belongs to the pattern. The 2 of `m2` is no number.
_NUMBER = r"(?-u:\b[0-9]+(?:[.,'][0-9]+| [0-9]{3}\b)*|\B[.,][0-9]+)(?:[eE][+-]?[0-9]+)?"
# In `(0,5]` the comma parts two numbers. `(1,234)` could also be a debt, as accountants write it.
_TIGHT_BRACKETS = r"^([(\[\]][^,;]*),([^,;]*[)\]\[][^,;]*)$"
_DEBT = r"^\(\D{0,4}\d{1,3},\d{3}\)$"
# Where these stand before a number, its decimal mark is a point.
_POINT_CURRENCIES = ("$", "£", "¥", "₹")
_MISSING = Notation(End(None, np.nan), End(None, np.nan))


class Ends(NamedTuple):
    """What each cell says: equal ends for an exact value, and NaN for a missing one."""

    low: Floats
    high: Floats
    low_included: Bools
    high_included: Bools


class Amounts(NamedTuple):
    ends: Ends
    currency: str = ""
    unit: str = ""
    mark: str = "."


def notation_of(cell: str) -> Notation | None:
    pattern = _parted(tidy(pl.Series([cell]))).str.replace_all(_NUMBER, "#")[0]
    return None if pattern is None or "#" in cell else read_pattern(pattern)


def read_amounts(text: pl.Series, separator: str | None, decimal: str | None, windows: bool) -> Amounts:
    """Tidy cells, all in one currency and one unit. Without `windows`, each must be an exact value."""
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


def _parted(text: pl.Series) -> pl.Series:
    if not text.str.contains(r"^[(\[\]][^,;]*,[^ ]").any():
        return text
    return text.zip_with(text.str.contains(_DEBT), text.str.replace(_TIGHT_BRACKETS, "$1; $2"))


def _read(text: pl.Series, separator: str | None, decimal: str | None, windows: bool) -> Amounts:
    cell = pl.col("cell").str
    parts = (
        _parted(text)
        .to_frame("cell")
        .lazy()
        .select(pattern=cell.replace_all(_NUMBER, "#"), found=cell.extract_all(_NUMBER))
    )
    patterns, found = parts.collect()
    rows, which = _distinct(patterns)
    notations = []
    for row in rows.tolist():
        notation = _MISSING if patterns[row] is None else read_pattern(patterns[row])
        if notation is None or not (windows or notation.is_exact or notation is _MISSING):
            raise InputError(f"{text[row]!r:.60} {_NOT_A_WINDOW if windows else 'is not a number'}", row)
        notations.append(notation)
    if (hashed := text.str.contains("#", literal=True)).any():
        refuse_cell(text, hashed, "is not a number")
    currency, unit = _shared_labels(text, notations, rows)
    numbers, mark = _numbers(text, found, currency, separator, decimal)
    low, high = (_end([notation[side] for notation in notations], which, numbers) for side in (0, 1))  # type: ignore[misc]
    has_unit = np.array([bool(notation.unit) for notation in notations])[which]
    if unit and (bare := ~has_unit & (needs_unit(low[0]) | needs_unit(high[0]))).any():
        refuse_cell(text, pl.Series(bare), f"has no unit, where other rows are in {unit!r}")
    if (swapped := low[0] > high[0]).any():
        refuse_cell(text, pl.Series(swapped), "is no band, as its first number is the larger")
    return Amounts(Ends(low[0], high[0], low[1], high[1]), currency, unit, mark)


_NOT_A_WINDOW = "is neither a number nor a window such as <0.5, 10-19, 85+ or (0, 5]"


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
    if not currency:
        hundreds = separator == ";" and digits.str.contains(r"^\d{3,}$").any()
        return None if commas.any() or hundreds else "."
    if commas.any() and not commas.all():
        return None
    # A price may have three decimals, as fuel does, but a column of prices is not all round thousands.
    if marked.str.ends_with("000").any() and marked.str.contains("(000|001|499|500|999)$").all():
        return "." if commas.all() else ","
    sign_first = not text.str.contains(r"^\d").all()
    return "." if commas.all() and sign_first and (currency in _POINT_CURRENCIES or separator != ";") else None


def _end(ends: list[End], which: Ints, numbers: Floats) -> tuple[Floats, Bools]:
    """One end of each cell, given that end of each pattern; and whether it is included."""
    place = np.array([-1 if end.number is None else end.number for end in ends])[which]
    number = np.select([place == 0, place == 1], list(numbers), 1.0)
    return number * np.array([end.factor for end in ends])[which], np.array([end.included for end in ends])[which]
