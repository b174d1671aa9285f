"""A simulated table of latencies."""

from pathlib import Path

import numpy as np
import polars as pl
import typer

from unjitter.io.output import Outputs, is_standard_output
from unjitter.io.table import Table
from unjitter.io.writing import write_table
from unjitter.numerics.errors import InputError

# Each device's shortest latency and its usual excess over that, in ms.
_DEVICES = {"mouse": (1.4, 0.1), "gamepad": (4.0, 0.3), "keyboard": (11.0, 0.6)}
_POLL = 8


def simulated_latencies(rows: int, seed: int) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    device = rng.choice(len(_DEVICES), rows, p=[0.5, 0.3, 0.2])
    shortest, excess = np.array(list(_DEVICES.values()))[device].T
    truth = shortest + rng.gamma(3, excess / 3)
    return pl.DataFrame(
        {
            "device": pl.Series(list(_DEVICES))[device],
            "latency_ms": (truth + rng.uniform(0, _POLL, rows)).round(3),
            "simulated_truth_ms": truth.round(3),
        }
    )


def write_example(file: Path, rows: int, seed: int) -> None:
    table = Table.of(simulated_latencies(rows, seed))
    with Outputs(file) as outputs:
        if not is_standard_output(file) and file.is_file() and not _is_example(file, table):
            raise InputError(f"{file} exists, and is not an example: choose another name")
        write_table(table, file, outputs)
    typer.echo(f"Wrote {rows:,} simulated readings to {file}. Their noise is --noise 0 {_POLL}.", err=True)


def _is_example(file: Path, table: Table) -> bool:
    """The name comes where other commands take their input, so a slip must not cost the user a file."""
    from unjitter.io.reading import read_table

    try:
        return read_table(file, table.names[-1:]).names == table.names
    except InputError:
        return False
