"""The commands, and how failures reach the user."""

import gc
import os
import signal
import sys
from typing import Annotated

import typer

from unjitter.cli.commands import denoise, distribution, example
from unjitter.cli.reproduce import reproduce
from unjitter.cli.study import study
from unjitter.cli.terminal import printable

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (denoise, distribution, example, study, reproduce):
    app.command()(command)

_INTERRUPTED = 130


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"unjitter {version('unjitter')}")
        raise typer.Exit


@app.callback()
def _unjitter(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Recover true values, and their distribution, from measurements known only to within a window."""


def run(arguments: list[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    try:
        app(arguments, prog_name="unjitter")
    except SystemExit as stop:
        return int(stop.code or 0)
    except Exception as error:
        from unjitter.core.errors import ConvergenceError, InputError

        if not isinstance(error, InputError | ConvergenceError | OSError | MemoryError):
            raise
        if not str(error).startswith("Broken pipe"):  # the reader has had enough, as `head` does
            typer.echo(f"Error: {printable(str(error) or 'there is not enough memory')}", err=True)
        return 1
    return 0


def main() -> None:
    # Imports make many objects and little garbage, so collecting often, or at exit, only costs time.
    gc.set_threshold(200_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts are removed then too
    status = run()
    if status == _INTERRUPTED:
        os._exit(status)  # without waiting for threads; drafts of output files are gone by now
    gc.freeze()
    sys.exit(status)
