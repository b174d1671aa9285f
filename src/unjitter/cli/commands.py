"""`denoise`, `distribution` and `example`, as Typer sees them."""

from pathlib import Path
from typing import Annotated

import typer

from unjitter.cli.options import Options, files, model, with_options


@with_options
def denoise(
    options: Options,
    level: Annotated[float, model("The chance that a row's interval holds its true value.")] = 0.9,
    model: Annotated[Path | None, files("Apply a saved fit to the rows, and fit nothing.")] = None,
) -> None:
    """Estimate each row's true value.

    Writes the input's columns, then estimate, estimate_low and estimate_high.

    unjitter denoise FILE --column latency_ms --noise 0 8 -o out.csv --plot out.png
    """
    from unjitter.cli.jobs import Denoise

    Denoise(options, level, model).run()


@with_options
def distribution(
    options: Options,
    level: Annotated[float, model("The level of the confidence intervals.")] = 0.95,
) -> None:
    """Estimate the distribution of the true values.

    Writes value, cdf, cdf_low and cdf_high: the share of true values at or below each value, with its interval.
    With --quantiles or --at, it has just those rows.

    unjitter distribution FILE --between left right --by treatment -o cdf.csv --plot cdf.png

    unjitter distribution metrics.prom --quantiles 0.5 0.99 -o quantiles.csv
    """
    from unjitter.cli.jobs import Distribute

    Distribute(options, level).run()


def example(
    file: Annotated[Path, typer.Argument(help="The table to write; - is standard output.")],
    rows: Annotated[int, typer.Option(min=1, max=100_000_000, help="How many rows.")] = 3000,
    seed: Annotated[int, typer.Option(min=0, help="The seed of the simulation.")] = 0,
) -> None:
    """Write simulated readings to try things on: latencies of three devices, polled every 8 ms."""
    from unjitter.cli.example import write_example

    write_example(file, rows, seed)
