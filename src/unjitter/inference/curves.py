"""Where to evaluate a fit's distribution function, for a table or a picture. All in the core's units."""

import numpy as np

from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.observations import Observations
from unjitter.numerics.arrays import Floats

_TAIL = 0.001  # a share too small to see in a picture
_OUTLYING = 0.01  # this share at each end is left out where it lies far from the rest
_ROWS_FOR_RANGE = 20_000  # a sample of so many shows the range
_LEAST_MARGIN = 1e-6  # of its size, around a single value: a narrower axis could not be labelled


def extent(distribution: Distribution, rows: Observations | None, with_readings: bool = True) -> tuple[float, float]:
    """The range of the true values and the readings (or the ends of flat windows), less any that lie far out."""
    parts = [distribution.ppf(np.linspace(_TAIL, 1 - _TAIL, round(1 / _TAIL) - 1))]
    if rows is not None and (with_readings if rows.readings is not None else not rows.likelihood.is_shaped):
        seen = (rows.windows.low, rows.windows.high) if rows.readings is None else (rows.readings,)
        parts.append(np.concatenate([part[sampled(len(rows), _ROWS_FOR_RANGE)] for part in seen]))
    ranges = [_bulk(finite) for part in parts if len(finite := part[np.isfinite(part)])]
    low, high = (min(low for low, _ in ranges), max(high for _, high in ranges)) if ranges else (0.0, 1.0)
    margin = 0 if high > low else max(abs(low) * _LEAST_MARGIN, 0.5)
    return low - margin, high + margin


def points(distribution: Distribution, count: int, within: tuple[float, float], step: float | None) -> Floats:
    """Up to about twice `count`: some evenly spaced, and as many where the mass is."""
    if 2 * len(distribution.mass) <= count:
        busy = np.concatenate((distribution.low, distribution.high))
    else:
        busy = distribution.ppf(np.concatenate(([_TAIL, 1 - _TAIL], np.arange(1, count) / count)))
    found = np.concatenate((np.linspace(*within, count + 1), busy[np.isfinite(busy)]))
    if step:
        found = np.rint(found / step) * step
    return np.unique(found)


def sampled(rows: int, most: int) -> slice | np.ndarray:
    """The same random rows each time. A stride could fall in step with a pattern."""
    return slice(None) if rows <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def _bulk(values: Floats) -> tuple[float, float]:
    low, high = np.quantile(values, [_OUTLYING, 1 - _OUTLYING], method="nearest")
    near = values[(values >= low - (high - low) / 2) & (values <= high + (high - low) / 2)]
    return float(near.min()), float(near.max())
