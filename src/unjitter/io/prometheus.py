"""The histograms in a Prometheus text exposition."""

import io
import json
import re
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from unjitter.numerics.arrays import Floats
from unjitter.numerics.errors import InputError

# Only these lines matter, and the parser is slow. Names with dots stand in quotes, within the braces.
_OF_HISTOGRAM = re.compile(r'\s*(?:[\w:]+_(?:bucket|sum)[\s{]|\{\s*"[^"]+_(?:bucket|sum)")')
_EXEMPLAR = re.compile(r'("(?:[^"\\]|\\.)*")|\s#\s.*')  # OpenMetrics adds these, outside any quotes


class Series(NamedTuple):
    metric: str
    labels: tuple[tuple[str, str], ...]

    def __str__(self) -> str:
        pairs = ",".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in self.labels)
        return f"{self.metric}{{{pairs}}}" if pairs else self.metric


class Buckets(NamedTuple):
    """Ascending upper edges, the count at or below each, and the sum of the values: NaN if it is not given."""

    series: Series
    edges: Floats
    cumulative: Floats
    total: float


def read_histograms(text: str) -> list[Buckets]:
    """In order of first appearance. They are known by their samples' names, so `# TYPE` lines may be left out."""
    buckets: dict[Series, dict[float, float]] = defaultdict(dict)
    sums: dict[Series, float] = {}
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if not _OF_HISTOGRAM.match(line):
            continue
        try:
            [[sample]] = (family.samples for family in text_string_to_metric_families(_EXEMPLAR.sub(r"\1", line)))
            metric, _, part = sample.name.rpartition("_")
            value = float(sample.value)
        except (ValueError, IndexError, OverflowError):
            raise InputError(f"line {number} is not a Prometheus sample: {line.strip()!r:.80}") from None
        edge = np.nan
        with suppress(KeyError, ValueError):  # another kind of metric may have such a name
            edge = float(sample.labels["le"])
        # To Prometheus, an empty label is no label.
        series = Series(metric, tuple(sorted(pair for pair in sample.labels.items() if pair[0] != "le" and pair[1])))
        if part == "sum":
            sums[series] = value
        elif edge in buckets.get(series, ()):
            raise InputError(f"line {number} repeats a bucket of {series}: give one scrape at a time")
        elif not np.isnan(edge):
            buckets[series][edge] = value
    for series, counts in buckets.items():
        if np.inf not in counts:
            raise InputError(f'{series} has no bucket with le="+Inf": is the file cut short?')
    return [
        Buckets(series, *np.array(sorted(counts.items())).T, sums.get(series, np.nan))  # type: ignore[call-arg]
        for series, counts in buckets.items()
    ]
