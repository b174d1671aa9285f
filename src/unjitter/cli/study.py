"""`unjitter study`."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from unjitter.numerics.arrays import Floats

Workers = Annotated[int | None, typer.Option(min=1, max=1024, help="Threads to use. By default, one for each core.")]


def study(
    file: Annotated[Path | None, typer.Argument(help="A table that holds true values, in place of --design.")] = None,
    column: Annotated[str | None, typer.Option(help="The column of true values in FILE.")] = None,
    design: Annotated[
        str | None, typer.Option(help="Named true values, such as normal, two-values, spike-and-slab or repeating.")
    ] = None,
    noise: Annotated[
        tuple[float, float] | None, typer.Option(metavar="A B", help="Ends of the noise to add. With --design: 0 1.")
    ] = None,
    method: Annotated[
        list[str] | None,
        typer.Option(help="A method, such as npmle, sequence or theta-t:h=0.2,k=2. Repeat for more. By default, all."),
    ] = None,
    sizes: Annotated[str, typer.Option(help="Numbers of rows, with commas between them.")] = "100,1000,10000",
    k: Annotated[int | None, typer.Option(help="Order of the oracle, and of theta-t and phi.")] = None,
    tilt: Annotated[str | None, typer.Option(help="Noise that is not uniform: exponential:RATE.")] = None,
    repeats: Annotated[int, typer.Option(help="Draws at each size.")] = 50,
    seed: Annotated[int, typer.Option(help="The same seed gives the same numbers, on any number of workers.")] = 0,
    workers: Workers = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write the table to this file.")] = None,
    plot: Annotated[Path | None, typer.Option(help="Save a log-log plot to this file.")] = None,
) -> None:
    """Simulate the regret of chosen methods on chosen true values, at several sample sizes."""
    from unjitter.cli.progress import progress
    from unjitter.compound import studies
    from unjitter.io.output import Outputs, is_standard_output
    from unjitter.io.table import Table
    from unjitter.io.writing import table_format, write_table
    from unjitter.plots.style import figure_format, new_figure, save_figure

    if output is not None:
        table_format(output)
    if plot is not None:
        figure_format(plot)
    with Outputs(output, plot, sources=[file]) as outputs, using(workers):
        values, ns = _true_values(file, column, design, noise), _sizes(sizes)
        with progress("Simulating", repeats * len(set(ns))) as advance:
            found = studies.study(
                values, method, ns, noise or (0, 1), k=k, tilt=tilt, repeats=repeats, seed=seed, progress=advance
            )
        if output is not None:
            write_table(Table.of(found.to_frame()), output, outputs)
        if plot is not None:
            figure = new_figure(7.5, 4.5)
            found.plot(figure.subplots())
            save_figure(figure, plot, outputs)
    typer.echo(found, err=output is not None and is_standard_output(output))


def using(workers: int | None) -> AbstractContextManager[object]:
    from joblib import parallel_config

    return nullcontext() if workers is None else parallel_config(n_jobs=workers)


def _true_values(
    file: Path | None, column: str | None, design: str | None, noise: tuple[float, float] | None
) -> "str | Floats":
    import numpy as np

    from unjitter.compound.designs import DESIGNS, SEQUENCES
    from unjitter.io.reading import read_numbers
    from unjitter.numerics.errors import InputError, refuse_rows

    if design is not None and file is None and column is None:
        return design
    if design is not None or file is None or column is None:
        raise InputError(f"give either FILE and --column, or --design with one of {', '.join(DESIGNS | SEQUENCES)}")
    if noise is None:
        raise InputError("give --noise A B: the ends of the noise to add, in the units of the column")
    values = read_numbers(file, column)
    refuse_rows(np.isinf(values), lambda i: f"the true value must be finite, not {values[i]}")
    return values[~np.isnan(values)]


def _sizes(text: str) -> list[int]:
    from unjitter.numerics.errors import InputError

    try:
        return [int(size) for size in text.replace(",", " ").split()]
    except ValueError:
        raise InputError(
            f"--sizes takes whole numbers with commas between them, such as 100,1000, not {text!r}"
        ) from None
