"""The options that `denoise` and `distribution` share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

Two = tuple[str, str] | None


def _option(panel: str) -> Callable[..., Any]:
    return lambda text, *names, **rest: typer.Option(*names, help=text, rich_help_panel=panel, **rest)


rows, bins, model = _option("What the rows say"), _option("Histograms"), _option("Fitting")
delays, results, files = _option("Delays between two events"), _option("Results"), _option("Files")
# These take every value that follows them.
LISTS = ("--quantiles", "--at")
# This takes two each time that it is given.
PAIRS = "--noise"


@dataclass(frozen=True)
class Options:
    file: Annotated[Path, typer.Argument(help="CSV or TSV (gzipped too), Parquet, xlsx or .prom; - is standard input.")]
    column: Annotated[str | None, rows("The column of readings.", "--column", "-c", metavar="NAME")] = None
    noise: Annotated[
        list[str] | None,
        rows(
            "Reading = truth + noise between these: 0 8, -7d 7d, or column names. Repeat it for a sum.",
            metavar="LOW HIGH",
        ),
    ] = None
    normal: Annotated[str | None, rows("Add normal noise: its deviation, or a column's name.", metavar="SD")] = None
    laplace: Annotated[str | None, rows("Add Laplace noise: its scale, or a column's name.", metavar="SCALE")] = None
    shared: Annotated[str | None, rows("Rows with one label here share one draw of the noise.", metavar="NAME")] = None
    between: Annotated[Two, rows("Or: the two columns that each true value lies between.", metavar="LOW HIGH")] = None
    values: Annotated[
        str | None, rows("Or: one column of values and windows, such as 1.2, <0.5, 10-19 or 85+.", metavar="NAME")
    ] = None
    event: Annotated[
        str | None, rows("The column that says whether each time in --values is the event's: 1 or 0.", metavar="NAME")
    ] = None
    closed: Annotated[
        str | None, rows("The ends that a window includes: right (default), left or both.", metavar="ENDS")
    ] = None
    truncation: Annotated[
        Two, rows("A row was seen only if its value lay within these: columns, values or none.", metavar="LOW HIGH")
    ] = None
    beyond: Annotated[str | None, rows("Give the distribution of the values above this.", metavar="VALUE")] = None
    weights: Annotated[str | None, rows("The column that says how many times each row counts.", metavar="NAME")] = None
    bounds: Annotated[Two, rows("Limits on the true values; none leaves a side open.", metavar="LOW HIGH")] = None
    step: Annotated[
        str | None, rows("Truth and noise are whole steps of this size. Dates imply 1d.", metavar="SIZE")
    ] = None
    tilt: Annotated[str | None, rows("Truncated exponential noise.", metavar="exponential:RATE")] = None
    sequence: Annotated[bool, rows("The rows are evenly spaced in time.", "--sequence")] = False
    start_low: Annotated[str | None, delays("The column of the first event's earliest time.", metavar="NAME")] = None
    start_high: Annotated[str | None, delays("Its latest time, if that is another column.", metavar="NAME")] = None
    end_low: Annotated[str | None, delays("The column of the second event's earliest time.", metavar="NAME")] = None
    end_high: Annotated[str | None, delays("Its latest time, if that is another column.", metavar="NAME")] = None
    cutoff: Annotated[str | None, delays("Only rows that had ended by then were seen.", metavar="TIME")] = None
    growth: Annotated[float | None, delays("The growth of first events; for dates, per day.", metavar="RATE")] = None
    edges: Annotated[
        str | None, bins("The column with the top of each bin; with --closed left, the bottom.", metavar="NAME")
    ] = None
    counts: Annotated[str | None, bins("The column of counts or rates for --edges.", metavar="NAME")] = None
    cumulative: Annotated[bool, bins("Each count includes the bins below, as with le.", "--cumulative")] = False
    mean: Annotated[str | None, bins("The known mean of the values, or its column.", metavar="VALUE")] = None
    tail: Annotated[str | None, bins("A model for an open top bin.", metavar="pareto")] = None
    prometheus: Annotated[bool, bins("The file is a Prometheus exposition, as .prom implies.", "--prometheus")] = False
    metric: Annotated[list[str] | None, bins("Only this histogram of an exposition. Repeatable.", metavar="NAME")] = (
        None
    )
    by: Annotated[list[str] | None, model("One fit for each label in this column. Repeatable.", metavar="NAME")] = None
    method: Annotated[
        str | None, model("auto (default), npmle, midpoint, two-stage, theta-t or phi.", metavar="NAME")
    ] = None
    h: Annotated[float | None, model("The bandwidth of two-stage, theta-t or phi, in widths.", "--h")] = None
    delta: Annotated[float | None, model("The grid of two-stage, in widths.")] = None
    k: Annotated[int | None, model("The order of theta-t or phi.", "--k")] = None
    check: Annotated[bool, model("Refuse readings that clearly contradict the noise.")] = True
    quantiles: Annotated[list[str] | None, results("The quantiles to give: 0.5 0.95 0.999.", metavar="P...")] = None
    at: Annotated[list[str] | None, results("Give the share at or below these values.", metavar="VALUE...")] = None
    output: Annotated[Path | None, files("The table to write; - is standard output.", "--output", "-o")] = None
    plot: Annotated[Path | None, files("A picture to write: .png, .svg or .pdf.")] = None
    save: Annotated[Path | None, files("Save the fit as JSON, for --model.")] = None
    json: Annotated[bool, files("Print the summary as JSON.", "--json")] = False
    sheet: Annotated[str | None, files("The sheet of a workbook, if several would do.", metavar="NAME")] = None
    decimal: Annotated[str | None, files("The decimal mark, . or , if the file leaves it open.", metavar="MARK")] = None
    date_format: Annotated[str | None, files("How dates are written, such as %d/%m/%Y.", metavar="FORMAT")] = None

    @property
    def measured(self) -> list[str]:
        """The columns that hold the measurements."""
        if self.is_exposition:
            return ["value"]
        if self.start_low is not None and self.end_low is not None:
            return [self.start_low, self.start_high or self.start_low, self.end_low, self.end_high or self.end_low]
        return list(self.between or [next(name for name in (self.values, self.edges, self.column) if name is not None)])

    @property
    def name(self) -> str:
        """Of the values, for an axis."""
        return "delay" if self.has_delays else " to ".join(self.measured)

    @property
    def is_exposition(self) -> bool:
        is_table = self.column is not None or self.has_windows or self.has_delays
        return self.prometheus or (self.file.name.lower().endswith((".prom", ".prom.gz")) and not is_table)

    @property
    def is_grouped(self) -> bool:
        return bool(self.by) or self.is_exposition

    @property
    def uniform_parts(self) -> list[tuple[str, str]]:
        ends = self.noise or []
        return list(zip(ends[::2], ends[1::2], strict=True))

    @property
    def has_noise(self) -> bool:
        return bool(self.noise) or self.normal is not None or self.laplace is not None

    @property
    def has_delays(self) -> bool:
        return any(name is not None for name in (self.start_low, self.start_high, self.end_low, self.end_high))

    @property
    def has_windows(self) -> bool:
        return bool(self.between) or self.values is not None or self.edges is not None


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of `Options` in place of the command's first parameter."""
    shared = inspect.signature(Options).parameters
    own = list(inspect.signature(command).parameters.values())[1:]

    @wraps(command, assigned=("__name__", "__doc__"))
    def gathered(**given: Any) -> None:
        command(Options(**{name: given.pop(name) for name in shared}), **given)

    parameters = [*shared.values(), *own]
    gathered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gathered
