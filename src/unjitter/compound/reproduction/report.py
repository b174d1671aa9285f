"""The findings as tables, figures and one page that holds them all."""

from collections.abc import Callable, Iterable
from pathlib import Path

import polars as pl

from unjitter.compound.reproduction import RESULTS
from unjitter.compound.reproduction.experiments import Lab
from unjitter.compound.reproduction.findings import MARGIN, RATE_SIZES, Check, Finding
from unjitter.io.output import Outputs
from unjitter.io.table import Table
from unjitter.io.writing import write_table
from unjitter.plots.style import GROUPS, finish, new_figure, save_figure

_PREAMBLE = f"""# Nogami (1975), by simulation

Noise is on [0, 1), `D` is the modified regret, and `L` the Lévy distance. Each verdict is computed from its line:

- **not supported**: the measurement is on the wrong side of the claim by more than {MARGIN} standard errors. Where the
  claim is a rate or a limit, that describes the sizes simulated, and does not refute it.
- **within error**: it is on the wrong side by less than that, as it will often be where the claim is sharp.
- **holds trivially**: the bound is 1 or more, which no probability or regret can exceed.
- **supported**: otherwise. The rates are upper bounds, so a regret that falls faster supports them.

"Uniformly" is measured as the worst regret over several bounded designs.
In the figures, a dashed line has the claimed rate.
"""


def write_report(folder: Path, lab: Lab, advance: Callable[[int], None]) -> dict[str, Finding]:
    """Run every experiment. The files appear together at the end, or not at all."""
    paths = [folder / f"{name}.{form}" for name in RESULTS for form in ("csv", "png")]
    with Outputs(folder / "report.md", folder / "summary.csv", *paths) as outputs:
        findings = {}
        for name, experiment in RESULTS.items():
            finding = findings[name] = experiment(lab)
            _write_csv(finding.checks, Check._fields, folder / f"{name}.csv", outputs)
            if finding.curves:
                _write_figure(finding, folder / f"{name}.png", outputs)
            advance(1)
        summary = [(finding.title, finding.statement, finding.verdict) for finding in findings.values()]
        _write_csv(summary, ("result", "claim", "verdict"), folder / "summary.csv", outputs)
        with outputs.open(folder / "report.md") as file:
            file.write(_page(findings, lab).encode())
    return findings


def _write_csv(lines: Iterable[tuple[object, ...]], names: tuple[str, ...], path: Path, outputs: Outputs) -> None:
    write_table(Table.of(pl.DataFrame(list(lines), schema=names, orient="row")), path, outputs)


def _write_figure(finding: Finding, path: Path, outputs: Outputs) -> None:
    figure = new_figure(8, 4.5)
    ax = figure.subplots()
    for colour, (curve, rate) in zip(GROUPS, finding.curves, strict=False):
        ax.errorbar(curve.n, curve.regret, 2 * curve.standard_error, fmt="o-", ms=4, color=colour, label=curve.label)
        n = curve.n[-RATE_SIZES:]
        ax.plot(n, curve.regret[-RATE_SIZES] * rate(n) / rate(n)[0], "--", color=colour, linewidth=1)
    ax.plot([], [], "k--", linewidth=1, label="claimed rate")
    ax.set(xscale="log", yscale="log", xlabel="rows", ylabel="regret, with two standard errors")
    ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    finish(ax, f"{finding.title}: {finding.verdict}")
    save_figure(figure, path, outputs)


def _page(findings: dict[str, Finding], lab: Lab) -> str:
    run = f"Seed {lab.seed}." + (" This was a quick run, too small to judge a rate or a limit by." if lab.quick else "")
    lines = [_PREAMBLE, run, "", "| Result | Verdict |", "|---|---|"]
    lines += [f"| {finding.title} | {finding.verdict} |" for finding in findings.values()]
    for name, finding in findings.items():
        lines += ["", f"## {finding.title}", "", finding.statement.replace("*", r"\*"), ""]
        lines += ["| Case | Quantity | Claim | Measured | Verdict |", "|---|---|---|---|---|"]
        lines += ["| {} | {} | {} {:.3g} | {:.3g} ± {:.1g} | {} |".format(*check) for check in finding.checks]
        lines += ["", f"![{finding.title}]({name}.png)"] if finding.curves else []
    return "\n".join(lines) + "\n"
