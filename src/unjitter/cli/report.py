"""The summary that a command prints."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import typer

from unjitter.api.analysis import Analysis
from unjitter.api.chosen import Chosen
from unjitter.api.fitting import group_warnings
from unjitter.api.summary import Summary, count_line, count_rows
from unjitter.cli.options import Options
from unjitter.cli.progress import progress
from unjitter.cli.source import Source
from unjitter.cli.terminal import printable
from unjitter.data.groups import Group
from unjitter.io.output import is_standard_output
from unjitter.numerics.parallel import in_parallel

_MOST_GROUPS = 12


@dataclass(frozen=True)
class Report:
    options: Options
    counts: dict[str, int]
    groups: int
    summaries: list[tuple[str, Summary]]
    warnings: list[str]
    notes: Sequence[str]

    @classmethod
    def of(cls, source: Source, fits: list[tuple[Group, Analysis]], level: float, chosen: Chosen) -> Self:
        options, counts = source.options, Counter[str]()
        for _, fit in fits:
            counts.update(count_rows(fit.sample.rows))
        counts["missing"] += len(source.table) - counts["rows"]
        counts["rows"] = len(source.table)
        shown, summarise = (
            fits if options.json else fits[:_MOST_GROUPS],
            partial(Summary.of, level=level, rows_say=source.description, chosen=chosen),
        )
        with progress("Summing up"):
            found = (in_parallel if options.is_grouped else map)(summarise, [fit for _, fit in shown])
            summaries = [(group.label, summary) for (group, _), summary in zip(shown, found, strict=True)]
        doubts = [(group, fit.warning) for group, fit in fits]
        warnings = group_warnings(doubts) if options.is_grouped else [warning for _, warning in doubts if warning]
        return cls(options, dict(counts), len(fits), summaries, warnings, source.table.notes)

    def show(self) -> None:
        options = self.options
        text = json.dumps(self._dict(), indent=2) if options.json else "\n".join(map(printable, self._lines()))
        typer.echo(text, err=any(map(is_standard_output, self._outputs())))

    def _outputs(self) -> list[Path]:
        return [path for path in (self.options.output, self.options.plot, self.options.save) if path]

    def _dict(self) -> dict[str, Any]:
        groups = [{"group": label} | summary.to_dict() for label, summary in self.summaries]
        body: dict[str, Any] = {"groups": groups} if self.options.is_grouped else self.summaries[0][1].to_dict()
        notes = [*body.get("notes", ()), *self.notes]
        return self.counts | body | {"notes": notes, "warnings": self.warnings}

    def _lines(self) -> list[str]:
        options = self.options
        lines = self._group_lines() if options.is_grouped else self.summaries[0][1].lines()
        lines += self.notes
        lines += [f"Warning: {warning}" for warning in self.warnings]
        written = [str(path) for path in self._outputs() if not is_standard_output(path)]
        return (
            lines
            + [f"Wrote {' and '.join(written)}."] * bool(written)
            + ["Add -o FILE for the table."] * (not options.output)
        )

    def _group_lines(self) -> list[str]:
        first = self.summaries[0][1]
        shared = [said for said in first.assumptions if all(said in other.assumptions for _, other in self.summaries)]
        lines = [f"{count_line(self.counts)} Groups: {self.groups:,}. Method: {first.method}."]
        lines += [" ".join(shared)] * bool(shared)
        for label, summary in self.summaries:
            own = [said for said in summary.assumptions if said not in shared]
            lines += ["", f"{label}: {count_line(summary.counts)}", *[" ".join(own)] * bool(own), *summary.findings()]
        more = self.groups - len(self.summaries)
        return [*lines, ""] + [f"{more:,} more groups are not shown here; --json gives them all."] * (more > 0)
