"""From the options and the file to measurements."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from unjitter.cli.edges import bins_of
from unjitter.cli.options import Options
from unjitter.data.columns import Column
from unjitter.data.containers import polars_series
from unjitter.data.groups import Group, split
from unjitter.data.line_list import LineList
from unjitter.data.measurements import Measurements
from unjitter.io.amounts import notation_of
from unjitter.io.cells import Hints, Parsed, parse_columns, parse_value
from unjitter.io.notation import unit_key
from unjitter.io.reading import read_table
from unjitter.io.table import Table, matches, no_column
from unjitter.io.window_cells import in_units, read_events, read_windows
from unjitter.likelihoods.noise import Laplace, Noise, Normal, Uniform
from unjitter.likelihoods.observations import Tail
from unjitter.likelihoods.windows import Closed
from unjitter.numerics.arrays import Bools, Floats
from unjitter.numerics.errors import InputError

_OPEN_BOUNDS = ("none", "na", "")


@dataclass
class Source:
    """The user's table. Its `spelling` gathers what is learned as columns are read."""

    options: Options
    table: Table
    zone: str | None = None
    of_day: bool = False
    numbers: dict[int, Floats] = field(default_factory=dict)
    # What each row was taken to say, where the options alone do not tell.
    description: str | None = None
    # The currency and the unit of the noise or the measurements, where they were written with one.
    units: str = ""

    @classmethod
    def read(cls, options: Options) -> Self:
        table = read_table(options.file, options.measured + [options.counts] * bool(options.counts), options.sheet)  # type: ignore[list-item]
        if options.decimal and pl.String not in table.frame.dtypes:
            raise InputError("--decimal is for numbers that are written as text")
        return cls(options, table)

    def measurements(self) -> Measurements:
        options = self.options
        if options.has_delays:
            return self._line_list()
        bounds = options.bounds and [_bound(text) for text in options.bounds]
        step = None if options.step is None else parse_value(options.step, "--step")
        if options.has_windows:
            # Whether 5 ms is a duration follows the step and the bounds, as it follows the noise. 0 suits either.
            kinds = {
                given.kind
                for given in (step, *(bounds or ()))
                if given and given.values.any() and np.isfinite(given.values).all()
            }
            durations = "m" in kinds if kinds else options.values is None
            if options.edges is None:
                ends, weights = self.windows(durations, step, bounds or ()), self._numbers(options.weights)
            else:
                ends, weights = self._bins(durations, bounded=bool(bounds and bounds[0]))
            measurements = Measurements.of_intervals(
                *ends, cast(Closed, options.closed or "right"), weights, bounds, step
            )
            mean = None if options.mean is None else self._value_or_column(options.mean, "--mean", ends[1].kind == "m")
            limits = options.truncation and list(map(self._limit, options.truncation, (-np.inf, np.inf), ends))
            beyond = None if options.beyond is None else parse_value(options.beyond, "--beyond")
            return measurements.knowing(mean, cast(Tail | None, options.tail)).truncated(limits, beyond)
        noise = self.noise()
        readings = self.readings(durations=any(end.kind == "m" for end in (noise.numbers if noise else ())))
        found = Measurements.of_readings(readings, noise, self._numbers(options.weights), bounds, step, options.tilt)
        return found.sharing(None if options.shared is None else _trimmed(self.table.column(options.shared)))

    def readings(self, durations: bool) -> Column:
        return self._measured(durations)[0]

    def noise(self) -> Noise | None:
        options, centre = self.options, Column(np.zeros(1), ())
        parts: list[Noise] = [
            Uniform(*(self._value_or_column(end, "--noise") for end in ends)) for ends in options.uniform_parts
        ]
        for kind, size, option in (Normal, options.normal, "--normal"), (Laplace, options.laplace, "--laplace"):
            if size is not None:
                parts.append(kind(centre, self._value_or_column(size, option)))
        return sum(parts[1:], parts[0]) if parts else None

    def windows(
        self, durations: bool, step: Column | None, bounds: Sequence[Column | None] = ()
    ) -> tuple[Column, Column]:
        options, table = self.options, self.table
        if options.values is None:
            if len(set(map(table.position, options.measured))) < 2 and not (options.truncation or options.beyond):
                raise InputError("--between needs two different columns")
            return _with_open_ends(*self._measured(durations))
        cells, hints = table.cells(options.values), Hints(options.decimal, options.date_format, durations)
        if options.event is None:
            low, high, spelling, self.description = read_windows(cells, table.spelling, hints, step, bounds)
        elif table.position(options.event) == table.position(options.values):
            raise InputError("--values and --event need two different columns")
        else:
            low, high, spelling, self.description = read_events(
                cells, table.cells(options.event), table.spelling, hints
            )
        self.table = replace(table, spelling=spelling)
        self._note_times([low])
        return low, high

    def labels(self, taken: tuple[str, ...] = ()) -> list[pl.Series]:
        """The columns of --by, for a table in which some names are `taken`."""
        columns = [self.table.column(name) for name in self.options.by or ()]
        for column in columns:
            if column.name in taken:
                raise InputError(f"the output has a column {column.name!r} of its own: rename the one given to --by")
        return list(map(_trimmed, columns))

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
        return polars_series(name, values, self.zone if values.dtype.kind == "M" else None, self.of_day)  # type: ignore[no-any-return]

    def located(self, error: InputError) -> InputError:
        """The error with its row as the user would count it."""
        if error.row is None:
            return error
        line = "" if self.table.first_line is None else f" (line {self.table.first_line + error.row})"
        return InputError(f"row {error.row + 1}{line}: {error.cause}")

    def _measured(self, durations: bool) -> list[Column]:
        names = self.options.measured
        try:
            parsed = self._parse(names, Hints(self.options.decimal, self.options.date_format, durations))
        except InputError as error:
            if error.row is None or not any(_is_window(self.table.column(name)[error.row]) for name in names):
                raise
            raise InputError(f"{error.cause}; --values reads a column of limits and bands", error.row) from None
        self._note_units(parsed, names)
        self._note_times(parsed.columns)
        return parsed.columns

    def _line_list(self) -> LineList:
        options, times = self.options, self._measured(durations=True)
        self.zone, self.of_day = None, False  # results are delays
        if times[0].kind == "M" and not any(np.any(column.values.astype("M8[D]") < column.values) for column in times):
            self.table = replace(self.table, spelling=replace(self.table.spelling, duration_unit="d"))
        cutoff = None if options.cutoff is None else parse_value(options.cutoff, "--cutoff")
        ends = [*_with_open_ends(*times[:2]), *_with_open_ends(*times[2:])]
        return LineList.of(ends, cutoff, options.growth or 0, self._numbers(options.weights))

    def _limit(self, text: str, none: float, like: Column) -> Column | None:
        """An empty cell is no limit, as it is an open end of a window."""
        if text.lower() in _OPEN_BOUNDS and not matches(self.table.names, text):
            return None
        limit = self._value_or_column(text, "--truncation", like.kind == "m", self.options.date_format)
        return _opened(limit, limit.missing, none)

    def _bins(self, durations: bool, bounded: bool) -> tuple[tuple[Column, Column], Column | None]:
        options, table = self.options, self.table
        if table.position(str(options.edges)) == table.position(str(options.counts)):
            raise InputError("--edges and --counts need two different columns")
        [edges], counts = self._measured(durations), cast(Column, self._numbers(options.counts))
        groups = self.groups() if options.by else [Group(None, np.arange(len(table)))]
        found = bins_of(edges, counts.numbers("the counts"), groups, options.cumulative, options.closed, bounded)
        self.description = found.description
        return (found.low, found.high), Column(found.counts, counts.shape)

    def _numbers(self, name: str | None) -> Column | None:
        return self._parse([name], Hints(self.options.decimal, durations=False)).columns[0] if name else None

    def _value_or_column(
        self, text: str, option: str, durations: bool = True, date_format: str | None = None
    ) -> Column:
        try:
            return parse_value(text, option)
        except InputError as error:
            if not matches(self.table.names, text):
                if text[:1] in "+-.0123456789":
                    raise
                raise InputError(f"{error.cause}, and {no_column(text, self.table.names).cause}") from None
        parsed = self._parse([text], Hints(self.options.decimal, date_format, durations))
        self._note_units(parsed, [text])
        return parsed.columns[0]

    def _parse(self, names: list[str], hints: Hints) -> Parsed:
        table = self.table
        parsed = parse_columns([table.cells(name) for name in names], table.spelling, hints)
        self.table = replace(table, spelling=parsed.spelling)
        was_text = not (table.sheet or table.arrow is not None)
        for name, column in zip(names, parsed.columns, strict=True):
            if was_text and column.kind == "f" and not (parsed.currency or parsed.unit):
                self.numbers[table.position(name)] = column.values
        return parsed

    def _note_units(self, parsed: Parsed, names: list[str]) -> None:
        if units := in_units(parsed.currency, parsed.unit):
            if list(map(unit_key, (self.units or units).split())) != list(map(unit_key, units.split())):
                raise InputError(f"the units are mixed: {names[0]!r} is{units}, and another column{self.units}")
            self.units = units
            self.note(f"Read {' and '.join(map(repr, names))} as numbers{units}.")

    def _note_times(self, columns: list[Column]) -> None:
        name = self.options.measured[0]
        if any(column.zone for column in columns):
            self.zone = getattr(self.table.column(name).dtype, "time_zone", "UTC")
        if any(column.of_day for column in columns):
            self.of_day = True
            self.note(f"Read {name!r} as times of day, from one midnight to the next.")

    def note(self, sentence: str) -> None:
        self.table = replace(self.table, notes=[*self.table.notes, sentence])


def _is_window(cell: Any) -> bool:
    notation = notation_of(cell) if isinstance(cell, str) else None
    return notation is not None and not notation.is_exact


def _bound(text: str) -> Column | None:
    return None if text.lower() in _OPEN_BOUNDS else parse_value(text, "--bounds")


def _trimmed(labels: pl.Series) -> pl.Series:
    """Spaces around a label do not count."""
    return labels.str.strip_chars().replace("", None) if labels.dtype == pl.String else labels


def _with_open_ends(low: Column, high: Column) -> tuple[Column, Column]:
    lone = low.missing != high.missing
    return _opened(low, lone, -np.inf), _opened(high, lone, np.inf)


def _opened(column: Column, lone: Bools, end: float) -> Column:
    if column.kind != "f":
        return column
    values = column.values.copy()
    values[lone & column.missing] = end
    return replace(column, values=values)


def _name(label: Any) -> str:
    parts = label.values() if isinstance(label, dict) else [label]
    return ", ".join("(empty)" if part is None else str(part) for part in parts)
