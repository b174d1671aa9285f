"""The unordered fit beneath a sequence's."""

from dataclasses import replace

import numpy as np

from unjitter.core.arrays import Ints
from unjitter.core.distribution import Distribution
from unjitter.core.rows import Rows
from unjitter.methods.auto import AutoModel, fit_auto
from unjitter.methods.model import Model

# Past this many occupied widths, the default method takes longer than all the rest.
_MANY_WIDTHS = 1 << 15
_LEAST_GAIN = 0.03


def fit_unordered(rows: Rows, excerpt: Ints) -> AutoModel:
    """The default method, or a flat prior where values are spread so thinly that it gains nothing on an excerpt."""
    low, high = rows.windows.low, rows.windows.high
    width = np.mean(high[excerpt] - low[excerpt])
    if rows.step is not None or rows.tilt is not None or len(rows) <= 2 * _MANY_WIDTHS or not width:
        return fit_auto(rows)
    if np.count_nonzero(np.diff(np.sort(np.floor((low - low[excerpt[0]]) / width)))) < _MANY_WIDTHS:
        return fit_auto(rows)
    flat, sample = Model(Distribution(low.min(keepdims=True), high.max(keepdims=True), np.ones(1))), rows.take(excerpt)
    trial = fit_auto(sample)
    if trial.moments(sample)[1].mean() < (1 - _LEAST_GAIN) * flat.moments(sample)[1].mean():
        return fit_auto(rows)
    return replace(trial, distribution=Distribution.of_values(flat.estimates(rows)), prior=flat.distribution)
