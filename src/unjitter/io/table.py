"""A user's table, held so that it can be written back as it came."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, time, timedelta
from typing import Any, NamedTuple, NoReturn, Self

import polars as pl

from unjitter.data.columns import Column, as_column
from unjitter.numerics.errors import InputError

# The header is looked for this far down.
TOP_ROWS = 100
# An error lists no more columns than fit on a line or two.
_MOST_NAMES = 12
# Starts the name, in the frame, of each column that was put beside the user's own.
_RESULT = "\0"


@dataclass(frozen=True)
class Spelling:
    """How the input wrote things, so that the output can match."""

    separator: str | None = None
    decimal_comma: bool = False
    byte_order_mark: bool = False
    utc_offset: timedelta | None = None
    duration_unit: str | None = None

    def with_mark(self, decimal_mark: str) -> Self:
        return replace(self, decimal_comma=self.decimal_comma or decimal_mark == ",")


class Cells(NamedTuple):
    """A column's cells that are text, and those that have a type of their own. Each part is missing where the other
    is not, or is None. Typed cells never go through text, where 1.234 could be taken for 1234.
    """

    name: str
    text: pl.Series | None
    typed: Column | None

    @classmethod
    def of_series(cls, series: pl.Series, name: str) -> Self:
        if series.dtype in (pl.String, pl.Categorical, pl.Enum):
            return cls(name, series.cast(pl.String), None)
        return cls(name, None, as_column(series.cast(pl.Float64) if series.dtype == pl.Null else series, name))

    @classmethod
    def of_objects(cls, items: Sequence[Any], name: str) -> Self:
        text = pl.Series([item if isinstance(item, str) else None for item in items], dtype=pl.String)
        if text.count() == len(items) - sum(item is None for item in items):
            return cls(name, text, None)
        typed = as_column([None if isinstance(item, str) else item for item in items], name)
        return cls(name, text if text.count() else None, typed)

    @property
    def rows(self) -> int:
        return len(self.text if self.text is not None else self.typed.values)  # type: ignore[union-attr]


@dataclass(frozen=True, eq=False)
class Table:
    """Names are kept beside the frame, because they may be empty or repeated.

    Attributes
    ----------
    first_line
        Where the first row stood in the file, if each row is one line.
    notes
        Sentences on what the file held beside the table.
    sheet
        A spreadsheet's columns as they were, since there each cell has a type of its own.
    arrow
        A Parquet file's table as it was, since Polars has fewer types.
    faults
        By position, why a column of the frame does not hold what the file did.
    """

    names: list[str]
    frame: pl.DataFrame
    spelling: Spelling = Spelling()
    first_line: int | None = None
    notes: Sequence[str] = ()
    sheet: Sequence[Sequence[Any]] = ()
    arrow: Any = None
    faults: Mapping[int, str] = field(default_factory=dict)

    @classmethod
    def of(cls, frame: pl.DataFrame) -> Self:
        return cls(frame.columns, frame)

    def __len__(self) -> int:
        return self.frame.height

    def position(self, name: str) -> int:
        found = matches(self.names, name)
        if len(found) > 1:
            raise InputError(f"{len(found)} columns are called {name!r}: rename all but one")
        if not found:
            raise no_column(name, self.names)
        return found[0]

    def column(self, name: str) -> pl.Series:
        position = self.position(name)
        if position in self.faults:
            raise InputError(self.faults[position])
        return self.frame.to_series(position).alias(self.names[position])

    def cells(self, name: str) -> Cells:
        series = self.column(name)
        called = f"the column {series.name!r}"
        if self.sheet and series.dtype == pl.String:
            return Cells.of_objects(list(map(as_meant, self.sheet[self.position(name)])), called)
        return Cells.of_series(series, called)

    def beside(self, columns: Sequence[pl.Series]) -> Self:
        added = [column.alias(_RESULT + column.name) for column in columns]
        frame = pl.DataFrame([*self.frame, *added])
        return replace(self, names=self.names + [column.name for column in columns], frame=frame)


def as_meant(cell: Any) -> Any:
    """A spreadsheet keeps a date as its midnight, and TRUE among other cells is no number."""
    if isinstance(cell, datetime) and cell.time() == time():
        return cell.date()
    return str(cell) if isinstance(cell, bool) else cell


def is_result(column: pl.Series) -> bool:
    return column.name.startswith(_RESULT)


def matches(names: Sequence[str], wanted: str) -> list[int]:
    """Where the name stands; failing that, where it stands in another letter case or with other spacing."""
    exact = [i for i, name in enumerate(names) if name == wanted]
    loose = _loosely(wanted)
    return exact or [i for i, name in enumerate(names) if loose and _loosely(name) == loose]


def find_header(rows: Sequence[Sequence[str]], wanted: Sequence[str]) -> int | None:
    """The first row that holds the most of the wanted names, unless that is a title which only repeats one."""
    sizes = [sum(map(bool, row)) for row in rows]

    def names_in(i: int) -> int:
        # A number is a value and not a name, if the row is no fuller than one above.
        may_be_data = sizes[i] <= max(sizes[:i], default=0)
        return sum(bool(matches(rows[i], name)) for name in wanted if not (may_be_data and _is_numeric(name)))

    held = list(map(names_in, range(len(rows))))
    holding = [i for i, count in enumerate(held) if count and count == max(held)]
    if holding and sizes[holding[0]] == 1:
        return next((i for i in holding if sizes[i] > 1 and not any(map(_is_numeric, rows[i]))), holding[0])
    return next(iter(holding), None)


def lines_above_note(lines: int) -> list[str]:
    return [f"Passed over {lines} line{'s' * (lines > 1)} above the header."] * (lines > 0)


def no_column(wanted: str, names: Sequence[str]) -> InputError:
    listed = ", ".join(f"{name!r:.40}" for name in names[:_MOST_NAMES]) + ", ..." * (len(names) > _MOST_NAMES)
    return InputError(
        f"there is no column {wanted!r}; " + (f"the header has {listed}" if names else "the file is empty")
    )


def refuse_cell(text: pl.Series, faulty: pl.Series, cause: str) -> NoReturn:
    row = faulty.arg_true()[0]
    raise InputError(f"{text[row]!r:.60} {cause}", row)


def likely_header(rows: Sequence[Sequence[str]]) -> Sequence[str]:
    """For a message only: the first of the fullest rows."""
    return max(rows, key=lambda row: sum(map(bool, row)), default=[])


def _is_numeric(cell: str) -> bool:
    return bool(re.fullmatch(r"(?i)[-+\d.,: ]+|[-+]inf", cell))


def _loosely(name: str) -> str:
    return re.sub(
        r"^#|[\s_()\[\]\ufeff]|(?<=[^\W\d])[-.](?=[^\W\d])", "", unicodedata.normalize("NFKC", name).casefold()
    )
