"""The commands, and how failures reach the user."""

import gc
import io
import os
import re
import signal
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from unjitter import __version__
from unjitter.cli.commands import denoise, distribution, example
from unjitter.cli.options import LISTS, PAIRS
from unjitter.cli.reproduce import reproduce
from unjitter.cli.study import study
from unjitter.cli.terminal import printable


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Of an option that is given twice, Typer would drop the first."""
        args = _with_lists_spelt_out(args)
        if any(option.multiple and PAIRS in option.opts for option in self.params):
            args = _with_pairs_spelt_out(args)
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for option in given:
            if given.count(option) > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                from unjitter.numerics.errors import InputError

                raise InputError(f"{option.opts[0]} is given more than once")
        return super().parse_args(ctx, args)


def _with_lists_spelt_out(arguments: list[str]) -> list[str]:
    """Typer's options take a fixed number of values, so `--at 1 2` becomes `--at 1 --at 2`. A file ends the list."""
    spelt: list[str] = []
    option = None
    for argument in arguments:
        if spelt and spelt[-1] in LISTS:
            option = spelt[-1]
        elif option and re.match(r"[+-]?(\.?\d|inf$)", argument) and not os.path.isfile(argument):
            spelt.append(option)
        else:
            option = next((name for name in LISTS if argument.startswith(f"{name}=")), None)
        spelt.append(argument)
    return spelt


def _with_pairs_spelt_out(arguments: list[str]) -> list[str]:
    """Typer has no list of pairs either, so `--noise 0 8` becomes `--noise 0 --noise 8`."""
    spelt: list[str] = []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        spelt += [argument, PAIRS] if before == PAIRS or argument.startswith(f"{PAIRS}=") else [argument]
    return spelt


app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (denoise, distribution, example, study, reproduce):
    app.command(cls=_Command)(command)

_INTERRUPTED = 130


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"unjitter {__version__}")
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
        from unjitter.numerics.errors import ConvergenceError, InputError

        if not isinstance(error, InputError | ConvergenceError | OSError | MemoryError):
            raise
        if "Broken pipe" not in str(error):  # else the reader has had enough, as `head` does
            cause = getattr(error, "strerror", None) if hasattr(error, "__notes__") else None
            parts = [*getattr(error, "__notes__", ()), cause or str(error) or "there is not enough memory"]
            typer.echo(f"Error: {printable(': '.join(parts))}", err=True)
        return 1
    return 0


def main() -> None:
    # Imports make many objects and little garbage, so collecting often, or at exit, only costs time.
    gc.set_threshold(200_000)
    for name in ("SIGTERM", "SIGHUP"):  # so that drafts are removed then too; `nohup` ignores the second
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    os.environ["MPLBACKEND"] = "agg"  # plots go to files, and a notebook's backend may not be installed here
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as standard error is
    status = run()
    if status == _INTERRUPTED:
        os._exit(status)  # without waiting for threads; drafts of output files are gone by now
    gc.freeze()
    sys.exit(status)
