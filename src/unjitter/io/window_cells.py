"""One column that holds values and windows, or times with their status, as the two ends of each row."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from unjitter.data.columns import Column
from unjitter.data.times import NAT
from unjitter.io.amounts import Amounts, Ends, read_amounts
from unjitter.io.bands import as_right_closed, meeting
from unjitter.io.cells import Hints, naming, parse_columns, refuse_bare
from unjitter.io.clock_cells import looks_like_clock
from unjitter.io.number_cells import NUMBER, bare_numbers, tidy
from unjitter.io.table import Cells, Spelling, refuse_cell
from unjitter.io.time_cells import looks_like_date
from unjitter.likelihoods.observations import show
from unjitter.numerics.arrays import Bools, Floats
from unjitter.numerics.errors import InputError, refuse_rows

_STATUS = {"0": 0.0, "false": 0.0, "no": 0.0, "1": 1.0, "true": 1.0, "yes": 1.0}
_MOST_CODES = 8


class Reading(NamedTuple):
    """Windows that hold their high end and not their low one; and how they were read, in words."""

    low: Column
    high: Column
    spelling: Spelling
    description: str


def read_windows(
    cells: Cells, spelling: Spelling, hints: Hints, step: Column | None = None, bounds: Sequence[Column | None] = ()
) -> Reading:
    with naming([cells.name], cells.rows):
        amounts = _amounts(cells, spelling, hints)
    if amounts is None:
        parsed = parse_columns([cells], spelling, hints)
        description = f"Read {cells.name} as exact values{in_units(parsed.currency, parsed.unit)}."
        return Reading(parsed.columns[0], parsed.columns[0], parsed.spelling, description)
    ends = meeting(amounts.ends, amounts.in_thousands)
    size = None if step is None else float(step.numbers("the values are plain numbers, so step")[0])
    if size is not None and not 0 < size < np.inf:
        raise InputError(f"step must be positive and finite, not {show(size)}")
    limits = np.array([bound.numbers("the bounds")[0] for bound in bounds if bound])
    low, high = (Column(end, end.shape) for end in as_right_closed(ends, size, limits))
    description = f"Read {cells.name}{in_units(amounts.currency, amounts.unit)} as {_kinds(cells, ends)}."
    return Reading(low, high, spelling.with_mark(amounts.mark), description)


def read_events(times: Cells, event: Cells, spelling: Spelling, hints: Hints) -> Reading:
    """A time whose event was seen is exact, and the event of any other comes after it."""
    if event.rows != times.rows:
        raise InputError(f"the lengths differ: {times.rows} for {times.name} but {event.rows} for {event.name}")
    parsed, status = parse_columns([times], spelling, hints), _status(event)
    [time] = parsed.columns
    with naming([times.name], times.rows):
        refuse_rows(np.isinf(time.with_infinities(np.zeros(times.rows))), lambda i: "the time is infinite")
    missing = time.missing | np.isnan(status)
    low = _replaced(time, missing, np.nan)
    high = _replaced(low, (status == 0) & ~missing, np.inf)
    seen, censored = (np.count_nonzero((status == code) & ~missing) for code in (1, 0))
    description = (
        f"Read {times.name} as times{in_units(parsed.currency, parsed.unit)}, and {event.name} as whether the event "
        f"came then: {seen:,} did, and {censored:,} had not yet (censored)."
    )
    return Reading(low, high, parsed.spelling, description)


def in_units(currency: str, unit: str) -> str:
    return f" in {' '.join(filter(None, (currency, unit)))}" * bool(currency or unit)


def _amounts(cells: Cells, spelling: Spelling, hints: Hints) -> Amounts | None:
    """None for a column that holds only plain numbers, or times."""
    text, typed = cells.text, cells.typed
    if text is None or hints.date_format or hints.durations or bare_numbers(text, spelling, hints.decimal) is not None:
        return None
    text = tidy(text)
    first = text.drop_nulls().head(1)[0] if text.count() else "0"
    if looks_like_date(first) or looks_like_clock(first) or text.str.contains("|".join(NUMBER.values())).all():
        return None
    amounts = read_amounts(text, spelling.separator, hints.decimal, windows=True)
    ends = amounts.ends
    _refuse_band_names(cells.text, ends)  # type: ignore[arg-type]
    if typed is None:
        return amounts
    if typed.kind != "f":
        cause = "is not a plain number; a spreadsheet makes a date of a band such as 10-19, unless its cell is text"
        refuse_rows(~typed.missing, lambda i: f"{typed.values[i]} {cause}")
    refuse_bare(typed, amounts.unit)
    given = ~typed.missing
    low, high = (np.where(given, typed.values, end) for end in ends[:2])
    return amounts._replace(ends=Ends(low, high, ends.low_included | given, ends.high_included | given))


def _refuse_band_names(text: pl.Series, ends: Ends) -> None:
    """Among bands, some cells that are a value or a gap elsewhere may name one more band."""
    lows = np.unique(ends.low[(ends.low < ends.high) & np.isfinite(ends.low) & np.isfinite(ends.high)])
    if not len(lows):
        return
    if np.isnan(ends.low).any() and (none := text.str.contains(r"(?i)^\s*none\s*$")).any():
        refuse_cell(text, none, "may mean 0 or a missing value: write 0, or leave the cell empty")
    if (up_to := (ends.low == ends.high) & (ends.low < 0) & (ends.low == 1 - lows[0])).any():
        refuse_cell(text, pl.Series(up_to), "may be a negative value, or the band up to its number: write <= for that")


def _kinds(cells: Cells, ends: Ends) -> str:
    """How many rows there are of each kind, with the first as an example."""
    below, above = ends.low == -np.inf, ends.high == np.inf
    kinds = {
        "exact": ends.low == ends.high,
        "below a limit": below & ~above,
        "in a band": (ends.low < ends.high) & ~below & ~above,
        "above a limit": above & (ends.low < np.inf),
    }
    parts = [
        f"{np.count_nonzero(rows):,} {kind}" + ("" if kind == "exact" else _example(cells, ends, int(rows.argmax())))
        for kind, rows in kinds.items()
        if rows.any()
    ]
    return ", ".join(parts)


def _example(cells: Cells, ends: Ends, row: int) -> str:
    low, high = (show(float(f"{end[row]:.15g}")) for end in ends[:2])
    sides = [f"{'at least' if ends.low_included[row] else 'above'} {low}"] * (low != "-inf")
    sides += [f"{'at most' if ends.high_included[row] else 'below'} {high}"] * (high != "inf")
    return f" ({cells.text[row].strip()!r:.40} is {' and '.join(sides) or 'anything'})"  # type: ignore[index]


def _status(event: Cells) -> Floats:
    """1 where the event was seen, 0 where it was not, and NaN where the cell is missing."""
    status, unknown, codes = np.full(event.rows, np.nan), np.zeros(event.rows, bool), list[Any]()
    if (typed := event.typed) is not None:
        status = typed.numbers(event.name)
        unknown, codes = ~np.isin(status, (0, 1)) & ~typed.missing, list(map(show, np.unique(status[~typed.missing])))
    if event.text is not None:
        written = event.text.unique(maintain_order=True)
        words = tidy(written).str.to_lowercase().str.replace(r"[.,]0*$", "")
        # None could as well say that there was no event.
        words = words.zip_with(written.str.strip_chars().str.to_lowercase().ne_missing("none"), pl.Series(["none"]))
        meanings = words.replace_strict(_STATUS, default=-1.0).zip_with(words.is_not_null(), pl.Series([np.nan]))
        found = event.text.replace_strict(written, meanings, return_dtype=pl.Float64).fill_null(np.nan).to_numpy()
        status, unknown = np.where(np.isnan(found), status, found), unknown | (found == -1)
        codes += map(repr, written.filter(words.is_not_null()).head(_MOST_CODES + 1))
    listed = ", ".join(f"{code:.20}" for code in codes[:_MOST_CODES]) + ", ..." * (len(codes) > _MOST_CODES)
    meaning = "1, true or yes where the event was seen, and 0, false or no where it was not"
    refuse_rows(unknown, lambda i: f"{event.name} holds {listed}, but must hold {meaning}")
    return status


def _replaced(column: Column, rows: Bools, number: float) -> Column:
    """With NaN or an infinity in some rows. Times and large integers have neither, and are missing there."""
    blank = number if column.kind == "f" else np.array(NAT).view(column.values.dtype)
    return replace(column, values=np.where(rows, blank, column.values))
