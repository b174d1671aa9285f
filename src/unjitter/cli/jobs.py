"""What `denoise` and `distribution` do: read, fit, write, report."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from unjitter.api.analysis import Analysis
from unjitter.api.chosen import Chosen, quantile_name, quantiles_at, shares_at
from unjitter.api.fitting import gather
from unjitter.api.summary import SUMMARY_LEVEL
from unjitter.cli.choices import check_options, chosen_by, fitter_for
from unjitter.cli.options import Options
from unjitter.cli.progress import progress
from unjitter.cli.report import Report
from unjitter.cli.source import Source
from unjitter.data.columns import as_column
from unjitter.data.groups import Group
from unjitter.inference import curves
from unjitter.inference.row_intervals import check_level
from unjitter.io.output import Outputs
from unjitter.io.table import Table, matches
from unjitter.io.writing import check_fits, table_format, write_table
from unjitter.numerics.errors import InputError

_ESTIMATES = ("estimate", "estimate_low", "estimate_high")
_CURVE = ("value", "cdf", "cdf_low", "cdf_high")
_CHOSEN = ("statistic", *_CURVE, "value_low", "value_high")
# And as many again where the mass is: enough to draw the curve from.
_EVEN_POINTS = 100
_EVERY_ROW = Group(None, np.empty(0, int))


class Result(NamedTuple):
    fit: Analysis
    columns: list[NDArray[Any]]


@dataclass
class Job(ABC):
    options: Options
    level: float
    model: Path | None = None

    @abstractmethod
    def columns(self, fit: Analysis) -> list[NDArray[Any]]:
        """One fit's part of the table to write."""

    @abstractmethod
    def table(self, source: Source, results: list[tuple[Group, Result]]) -> Table: ...

    @abstractmethod
    def check_table(self, source: Source, form: str) -> None:
        """Refuse before the work what could not be written after it."""

    @property
    def confidence(self) -> float:
        return self.level

    @cached_property
    def chosen(self) -> Chosen:
        return chosen_by(self.options)

    def read(self) -> Source:
        return Source.read(self.options)

    def run(self) -> None:
        options = self.options
        check_options(options, self.model is not None)
        check_level(self.level)
        chosen = self.chosen
        form = options.output and table_format(options.output)
        if options.plot:
            from unjitter.plots.style import figure_format

            figure_format(options.plot)
        with Outputs(options.output, options.plot, options.save, sources=[options.file, self.model]) as outputs:
            with progress("Reading"):
                source = self.read()
            if form:
                self.check_table(source, form)
            try:
                results = self._results(source)
            except InputError as error:
                raise source.located(error) from None
            report = Report.of(source, [(group, result.fit) for group, result in results], self.confidence, chosen)
            with progress("Writing"):
                self._write(source, results, outputs)
        report.show()

    def _results(self, source: Source) -> list[tuple[Group, Result]]:
        fitter = fitter_for(self.options)
        if not self.options.is_grouped:
            with progress("Fitting"):
                fit = self._applied(source, self.model) if self.model else fitter.fit(source.measurements())
                return [(_EVERY_ROW, self._result(fit))]
        results = []
        with progress("Fitting groups", len(source.table)) as advance:
            for group, result in fitter.fit_groups(source.measurements(), source.groups(), self._result):
                results.append((group, result))
                advance(len(group.rows))
        return results

    def _result(self, fit: Analysis) -> Result:
        return Result(fit, self.columns(fit) if self.options.output else [])

    def _applied(self, source: Source, model: Path) -> Analysis:
        from unjitter.io.saved import Saved

        options, fit = self.options, Saved.read(model)
        step, durations = fit.settings.step, fit.settings.scale.kind == "duration"
        if options.has_windows:
            closed = options.closed or (options.between and fit.settings.closed) or "right"
            settings = replace(fit.settings, closed=closed)  # type: ignore[arg-type]
            sample = settings.intervals(*source.windows(durations, None if step is None else as_column(step, "step")))
        else:
            sample = fit.settings.readings(source.readings(durations), source.noise())
            settings = replace(fit.settings, closed=None).of(sample)
        warning = fitter_for(options).noise_warning(sample)
        return Analysis(fit.posterior, settings, fit.method, fit.sequence, sample, warning, loaded=True)

    def _write(self, source: Source, results: list[tuple[Group, Result]], outputs: Outputs) -> None:
        options = self.options
        if options.save:
            with outputs.open(options.save) as file:
                file.write(results[0][1].fit.to_json().encode())
        if options.plot:
            from unjitter.plots.figures import draw
            from unjitter.plots.style import save_figure

            scenes = [(group.label, result.fit.scene()) for group, result in results]
            save_figure(draw(scenes, options.name, self.confidence), options.plot, outputs)
        if options.output:  # last, since standard output cannot be taken back
            write_table(self.table(source, results), options.output, outputs)


class Denoise(Job):
    @property
    def confidence(self) -> float:
        return SUMMARY_LEVEL

    def read(self) -> Source:
        if self.options.is_exposition:
            raise InputError("a Prometheus exposition has no single values to estimate: use `unjitter distribution`")
        return super().read()

    def columns(self, fit: Analysis) -> list[NDArray[Any]]:
        return [fit.row_estimates(), *fit.row_intervals(self.level)]

    def check_table(self, source: Source, form: str) -> None:
        names = source.table.names
        for name in _ESTIMATES:
            if found := matches(names, name):
                raise InputError(f"the input already has a column {names[found[0]]!r}: rename it, so that it is kept")
        check_fits(source.table, form, len(_ESTIMATES))

    def table(self, source: Source, results: list[tuple[Group, Result]]) -> Table:
        columns = results[0][1].columns
        if self.options.by:
            parts = ([(group, result.columns[i]) for group, result in results] for i in range(len(_ESTIMATES)))
            columns = [gather(part, len(source.table)) for part in parts]
        table = source.typed() if table_format(str(self.options.output)) in ("xlsx", "parquet") else source.table
        return table.beside([source.series(*named) for named in zip(_ESTIMATES, columns, strict=True)])


class Distribute(Job):
    @property
    def names(self) -> tuple[str, ...]:
        return _CHOSEN if any(self.chosen) else _CURVE

    def read(self) -> Source:
        if not self.options.is_exposition:
            return super().read()
        from unjitter.cli.exposition import Exposition

        return Exposition.read(self.options)

    def columns(self, fit: Analysis) -> list[NDArray[Any]]:
        if any(self.chosen):
            return self._chosen_rows(fit)
        extent = curves.extent(fit.distribution, fit.sample.rows, with_readings=False)
        at = curves.points(fit.distribution, _EVEN_POINTS, extent, fit.settings.grain)
        shares = fit.distribution.cdf(at)
        return [fit.settings.scale.decode(at), shares, *(fit.band(at, self.level) or ())]

    def _chosen_rows(self, fit: Analysis) -> list[NDArray[Any]]:
        """A quantile's row has limits for its value, and a point's row for its share."""
        scale, levels, places = fit.settings.scale, np.array(self.chosen.levels), self.chosen.places(fit)
        level = self.level if fit.has_confidence else None
        values = np.array([*quantiles_at(fit, levels, level), *((place, np.nan, np.nan) for place in places)]).T
        shares = np.array([*((share, np.nan, np.nan) for share in levels), *shares_at(fit, places, level)]).T
        names = np.array([*map(quantile_name, self.chosen.levels), *["cdf"] * len(places)])
        return [names, scale.decode(values[0]), *shares, *map(scale.decode, values[1:])]

    def check_table(self, source: Source, form: str) -> None:
        source.labels(self.names)

    def table(self, source: Source, results: list[tuple[Group, Result]]) -> Table:
        parts = zip(*(result.columns for _, result in results), strict=False)  # limits only if every group has them
        columns = [source.series(name, np.concatenate(part)) for name, part in zip(self.names, parts, strict=False)]
        rows = [group.rows[:1].repeat(len(result.columns[0])) for group, result in results]
        labels = [column.gather(np.concatenate(rows)) for column in source.labels(self.names)]
        return Table([], pl.DataFrame(), source.table.spelling).beside([*labels, *columns])
