"""A user's table, held so that it can be written back as it came."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, NoReturn, Self

import polars as pl

from unjitter.core.errors import InputError

# The header is looked for this far down.
TOP_ROWS = 100


@dataclass(frozen=True)
class Spelling:
    """How the input wrote things, so that the output can match."""

    separator: str | None = None
    decimal_comma: bool = False
    byte_order_mark: bool = False
    utc_offset: timedelta | None = None
    duration_unit: str | None = None


@dataclass(frozen=True, eq=False)
class Table:
    """Names are kept beside the frame, because they may be empty or repeated.

    `first_line` is where the first row stood in the file, if each row is one line. `cells` are a spreadsheet's
    columns as they were, since there each cell has a type of its own.
    """

    names: list[str]
    frame: pl.DataFrame
    spelling: Spelling = Spelling()
    first_line: int | None = None
    lines_above: int = 0
    cells: Sequence[Sequence[Any]] = ()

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
        return self.frame.to_series(position).alias(self.names[position])

    def beside(self, columns: Sequence[pl.Series]) -> Self:
        added = [column.alias(f"\0{column.name}") for column in columns]
        frame = pl.DataFrame([*self.frame, *added])
        return replace(self, names=self.names + [column.name for column in columns], frame=frame)


def matches(names: Sequence[str], wanted: str) -> list[int]:
    """Where the name stands; failing that, where it stands in another letter case or with other spacing."""
    exact = [i for i, name in enumerate(names) if name == wanted]
    loose = _loosely(wanted)
    return exact or [i for i, name in enumerate(names) if loose and _loosely(name) == loose]


def find_header(rows: Sequence[Sequence[str]], wanted: str) -> int | None:
    """The first row that holds the wanted name, unless that is a title which only repeats it."""
    holding = [i for i, row in enumerate(rows) if matches(row, wanted)]
    if holding and sum(map(bool, rows[holding[0]])) == 1:
        fuller = (i for i in holding if sum(map(bool, rows[i])) > 1)
        return next((i for i in fuller if not any(re.fullmatch(r"[-+\d.,: ]+", cell) for cell in rows[i])), holding[0])
    return next(iter(holding), None)


def no_column(wanted: str, names: Sequence[str]) -> InputError:
    listed = ", ".join(f"{name!r:.40}" for name in names[:12]) + ", ..." * (len(names) > 12)
    return InputError(
        f"there is no column {wanted!r}; " + (f"the header has {listed}" if names else "the file is empty")
    )


def refuse_cell(text: pl.Series, faulty: pl.Series, cause: str) -> NoReturn:
    row = faulty.arg_true()[0]
    raise InputError(f"{text[row]!r:.60} {cause}", row)


def likely_header(rows: Sequence[Sequence[str]]) -> Sequence[str]:
    """For a message only: the first of the fullest rows."""
    return max(rows, key=lambda row: sum(map(bool, row)), default=[])


def _loosely(name: str) -> str:
    return re.sub(
        r"^#|[\s_()\[\]\ufeff]|(?<=[^\W\d])[-.](?=[^\W\d])", "", unicodedata.normalize("NFKC", name).casefold()
    )
