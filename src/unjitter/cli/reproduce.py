"""`unjitter reproduce`."""

from pathlib import Path
from typing import Annotated

import typer

from unjitter.cli.study import Workers, using


def reproduce(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder for the report. It is made if need be.")],
    quick: Annotated[bool, typer.Option("--quick", help="Tiny simulations: the report's form, in seconds.")] = False,
    seed: Annotated[int, typer.Option(min=0, max=2**63, help="The same seed gives the same numbers.")] = 0,
    workers: Workers = None,
) -> None:
    """Check each result of Nogami's thesis by simulation, and write tables, figures and verdicts."""
    from unjitter.cli.progress import progress
    from unjitter.cli.terminal import printable
    from unjitter.compound.reproduction import RESULTS
    from unjitter.compound.reproduction.experiments import Lab
    from unjitter.compound.reproduction.report import write_report
    from unjitter.numerics.errors import InputError

    if folder.exists() and not folder.is_dir():
        raise InputError(f"cannot write into {folder}: it is not a folder")
    folder.mkdir(parents=True, exist_ok=True)
    with using(workers), progress("Simulating", len(RESULTS)) as advance:
        findings = write_report(folder, Lab(seed, quick), advance)
    width = max(len(finding.title) for finding in findings.values())
    for finding in findings.values():
        typer.echo(f"{finding.title:{width}}  {finding.verdict}")
    typer.echo(printable(f"The claims and measurements are in {folder / 'report.md'}"))
