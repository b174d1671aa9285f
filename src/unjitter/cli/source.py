"""From the options and the file to measurements."""

from dataclasses import dataclass, field, replace
from typing import Any, Self, cast

import polars as pl
from numpy.typing import NDArray

from unjitter.adapters.cells import parse_columns, parse_value
from unjitter.adapters.columns import Column, polars_series
from unjitter.adapters.groups import Group, split
from unjitter.adapters.measurements import Measurements
from unjitter.adapters.reading import read_table
from unjitter.adapters.table import Table, matches, no_column
from unjitter.cli.options import Options
from unjitter.core.arrays import Floats
from unjitter.core.errors import InputError, refuse_rows
from unjitter.core.windows import Closed

_OPEN_BOUNDS = ("none", "na", "")


@dataclass
class Source:
    """The user's table. Its `spelling` gathers what is learned as columns are read."""

    options: Options
    table: Table
    zone: str | None = None
    numbers: dict[int, Floats] = field(default_factory=dict)

    @classmethod
    def read(cls, options: Options) -> Self:
        wanted = options.between[0] if options.between else str(options.column)
        table = read_table(options.file, wanted, options.sheet)
        if options.decimal and pl.String not in table.frame.dtypes:
            raise InputError("--decimal is for numbers that are written as text")
        return cls(options, table)

    def values(self) -> list[Column]:
        """The readings, or the two ends."""
        options = self.options
        names = options.between or [str(options.column)]
        if len({self.table.position(name) for name in names}) < len(names):
            raise InputError("--between needs two different columns")
        columns = self._parse(list(names), options.date_format)
        if any(column.zone for column in columns):
            self.zone = getattr(self.table.column(names[0]).dtype, "time_zone", "UTC")
        if not options.between:
            if columns[0].kind != "f":  # only numbers can hold an infinity, which must not pass for a missing value
                text = self.table.column(names[0]).cast(pl.String, strict=False) if columns[0].missing.any() else None
                if text is not None and (infinite := text.str.contains("(?i)inf")).any():
                    refuse_rows(infinite.fill_null(False).to_numpy(), lambda i: f"the reading is infinite ({text[i]})")
            return columns
        lone = columns[0].missing != columns[1].missing
        return [_opened(column, lone, end) for column, end in zip(columns, ("-inf", "inf"), strict=True)]

    def noise(self) -> tuple[Column, Column] | None:
        given = self.options.noise
        return given and (self._noise_end(given[0]), self._noise_end(given[1]))

    def measurements(self) -> Measurements:
        options, values = self.options, self.values()
        weights = options.weights and self._parse([options.weights])[0]
        bounds = options.bounds and [_bound(text) for text in options.bounds]
        step = None if options.step is None else parse_value(options.step, "--step")
        if options.between:
            closed = cast(Closed, options.closed or "right")
            return Measurements.of_intervals(values[0], values[1], closed, weights, bounds, step)
        return Measurements.of_readings(values[0], self.noise(), weights, bounds, step, options.tilt)

    def labels(self) -> list[pl.Series]:
        """The columns of --by. Spaces around a label do not make it another."""
        columns = [self.table.column(name) for name in self.options.by or ()]
        return [
            column.str.strip_chars().replace("", None) if column.dtype == pl.String else column for column in columns
        ]

    def groups(self) -> list[Group]:
        labels = self.labels()
        key = labels[0] if len(labels) == 1 else pl.DataFrame({str(i): c for i, c in enumerate(labels)}).to_struct()
        return [Group(_name(label), index) for label, index in split(key, (len(self.table),))]

    def typed(self) -> Table:
        """The table for a format that has types: what was read as numbers becomes numbers, and other text stays."""
        names = self.table.frame.columns
        columns = [polars_series(names[i], values) for i, values in self.numbers.items()]
        return replace(self.table, frame=self.table.frame.with_columns(columns))

    def series(self, name: str, values: NDArray[Any]) -> pl.Series:
        """A column of results, in the zone of the measurements."""
        return polars_series(name, values, self.zone if values.dtype.kind == "M" else None)  # type: ignore[no-any-return]

    def located(self, error: InputError) -> InputError:
        """The error with its row as the user would count it."""
        if error.row is None:
            return error
        line = "" if self.table.first_line is None else f" (line {self.table.first_line + error.row})"
        return InputError(f"row {error.row + 1}{line}: {error.cause}")

    def _parse(self, names: list[str], date_format: str | None = None) -> list[Column]:
        series = [self.table.column(name) for name in names]
        columns, spelling = parse_columns(series, self.table.spelling, self.options.decimal, date_format)
        self.table = replace(self.table, spelling=spelling)
        for name, column in zip(names, columns, strict=True):
            if column.kind == "f" and self.table.column(name).dtype == pl.String and not self.table.cells:
                self.numbers[self.table.position(name)] = column.values
        return columns

    def _noise_end(self, text: str) -> Column:
        try:
            return parse_value(text, "--noise")
        except InputError as error:
            if matches(self.table.names, text):
                return self._parse([text])[0]
            if text[:1] in "+-.0123456789":
                raise
            raise InputError(f"{error.cause}, and {no_column(text, self.table.names).cause}") from None


def _bound(text: str) -> Column | None:
    return None if text.lower() in _OPEN_BOUNDS else parse_value(text, "--bounds")


def _opened(column: Column, lone: Any, end: str) -> Column:
    if column.kind != "f":
        return column
    values = column.values.copy()
    values[lone & column.missing] = float(end)
    return replace(column, values=values)


def _name(label: Any) -> str:
    parts = label.values() if isinstance(label, dict) else [label]
    return ", ".join("(empty)" if part is None else str(part) for part in parts)
