"""Where to evaluate a fit's distribution function, for a table or a picture. All in the core's units."""

import numpy as np

from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.observations import Observations
from unjitter.numerics.arrays import Floats


def extent(distribution: Distribution, rows: Observations | None, with_readings: bool = True) -> tuple[float, float]:
    """The range of the true values and the readings (or the windows' ends), less any that lie far out."""
    parts = [distribution.ppf(np.linspace(0.001, 0.999, 999))]
    if rows is not None and (with_readings or rows.readings is None):
        seen = (rows.windows.low, rows.windows.high) if rows.readings is None else (rows.readings,)
        parts.append(np.concatenate([part[sampled(len(rows), 20_000)] for part in seen]))
    ranges = [_bulk(finite) for part in parts if len(finite := part[np.isfinite(part)])]
    low, high = (min(low for low, _ in ranges), max(high for _, high in ranges)) if ranges else (0.0, 1.0)
    margin = 0 if high > low else max(abs(low) * 1e-6, 0.5)
    return low - margin, high + margin


def points(distribution: Distribution, count: int, within: tuple[float, float], step: float | None) -> Floats:
    """Up to about twice `count`: some evenly spaced, and as many where the mass is."""
    if 2 * len(distribution.mass) <= count:
        busy = np.concatenate((distribution.low, distribution.high))
    else:
        busy = distribution.ppf(np.concatenate(([0.001, 0.999], np.arange(1, count) / count)))
    found = np.concatenate((np.linspace(*within, count + 1), busy[np.isfinite(busy)]))
    if step:
        found = np.rint(found / step) * step
    return np.unique(found)


def sampled(rows: int, most: int) -> slice | np.ndarray:
    """The same random rows each time. A stride could fall in step with a pattern."""
    return slice(None) if rows <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def _bulk(values: Floats) -> tuple[float, float]:
    low, high = np.quantile(values, [0.01, 0.99], method="nearest")
    near = values[(values >= low - (high - low) / 2) & (values <= high + (high - low) / 2)]
    return float(near.min()), float(near.max())
