"""A Prometheus exposition as a source: a row for each bucket, and a group for each series."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from unjitter.cli.options import Options
from unjitter.cli.source import Source
from unjitter.data.bins import bin_counts, lowest_edge
from unjitter.data.groups import Group
from unjitter.data.measurements import Measurements
from unjitter.io.prometheus import Buckets, read_histograms
from unjitter.io.reading import read_text
from unjitter.io.table import Table
from unjitter.likelihoods.observations import show
from unjitter.numerics.arrays import Floats
from unjitter.numerics.errors import InputError

_METRIC = "metric"
_MOST_NAMED = 5
_DESCRIPTION = "Each series is a histogram, whose lowest bucket starts at 0 unless its le is negative."


@dataclass
class Exposition(Source):
    histograms: list[Buckets] = field(default_factory=list)

    @classmethod
    def read(cls, options: Options) -> Self:
        found = read_histograms(read_text(options.file))
        if not found:
            raise InputError("there are no histograms: no sample has a name that ends in _bucket, and a label le")
        metrics = list(dict.fromkeys(histogram.series.metric for histogram in found))
        if unknown := [name for name in options.metric or () if name not in metrics]:
            raise InputError(f"there is no histogram {unknown[0]!r}; the file has {_listed(metrics)}")
        found = [histogram for histogram in found if histogram.series.metric in (options.metric or metrics)]
        counted = [histogram for histogram in found if histogram.cumulative.any()]
        if not counted:
            raise InputError("there is nothing to fit: every count is 0")
        empty = [str(histogram.series) for histogram in found if not histogram.cumulative.any()]
        notes = [f"Left out, as every count is 0: {_listed(empty)}."] * bool(empty)
        names = dict.fromkeys(name for histogram in counted for name, _ in histogram.series.labels)
        columns = [pl.Series(_METRIC, [histogram.series.metric for histogram in counted])]
        for name in names:
            columns.append(pl.Series(f"_{name}", [dict(histogram.series.labels).get(name) for histogram in counted]))
        series_of_row = np.repeat(np.arange(len(counted)), [len(histogram.edges) for histogram in counted])
        table = Table([_METRIC, *names], pl.DataFrame(columns)[series_of_row], notes=notes)
        return cls(options, table, description=_DESCRIPTION, histograms=counted)

    def measurements(self) -> Measurements:
        lows = [
            np.append(found.edges[0] and lowest_edge(found.edges[0]), found.edges[:-1]) for found in self.histograms
        ]
        counts = [_counts(found) for found in self.histograms]
        high = np.concatenate([found.edges for found in self.histograms])
        measurements = Measurements.of_intervals(np.concatenate(lows), high, "right", np.concatenate(counts))
        means = np.array(list(map(_mean, self.histograms, lows, counts)))
        if self.options.method not in (None, "auto"):
            self.note("No mean is used: only the default method can take one from _sum.")
            means[:] = np.nan
        elif unused := [str(self.histograms[i].series) for i in np.flatnonzero(np.isnan(means))]:
            self.note(f"No mean is used where _sum is missing or does not fit the buckets: {_listed(unused)}.")
        by_row = None if np.isnan(means).all() else means.repeat(list(map(len, lows)))
        return measurements.knowing(by_row, self.options.tail)  # type: ignore[arg-type]

    def labels(self, taken: tuple[str, ...] = ()) -> list[pl.Series]:
        """A label that clashes with a name of ours gets the prefix that Prometheus gives it."""
        metric, *labels = self.table.frame
        names = (f"exported_{name}" if name in (_METRIC, *taken) else name for name in self.table.names[1:])
        return [metric, *(label.alias(name) for label, name in zip(labels, names, strict=True))]

    def groups(self) -> list[Group]:
        ends = np.cumsum([len(found.edges) for found in self.histograms])
        rows = np.split(np.arange(ends[-1]), ends[:-1])
        return [Group(str(found.series), index) for found, index in zip(self.histograms, rows, strict=True)]


def _counts(histogram: Buckets) -> Floats:
    return bin_counts(histogram.cumulative, True, lambda i: f'le="{show(histogram.edges[i])}" of {histogram.series}')


def _mean(histogram: Buckets, low: Floats, counts: Floats) -> float:
    """NaN if the buckets rule it out, as when a scrape falls between the updates of a bucket and of the sum."""
    filled = counts > 0
    least, most = counts[filled] @ low[filled], counts[filled] @ histogram.edges[filled]
    has_scale = least > -np.inf and low[-1] > min(low[filled][0], 0) and most > least
    return histogram.total / counts.sum() if has_scale and least <= histogram.total <= most else np.nan


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
