"""The mean of the true values, and how well it is known."""

from typing import NamedTuple

import numpy as np

from unjitter.core.arrays import Floats
from unjitter.core.rows import Rows
from unjitter.inference.information import Ends


class Mean(NamedTuple):
    """An estimate, its variance, and how far off it could be however many rows there were."""

    centre: float
    variance: float
    unknown: float


def mean_of_readings(rows: Rows) -> Mean | None:
    """Uniform noise adds its own middle on average, whatever the true values are."""
    if rows.readings is None or rows.noise is None or rows.tilt is not None:
        return None
    middles, weights = rows.readings - (rows.noise[0] + rows.noise[1]) / 2, rows.windows.weights
    centre = np.average(middles, weights=weights)
    variance = np.average((middles - centre) ** 2, weights=weights) / (rows.windows.total - 1)
    not_jittered = rows.width and rows.tally.step > 0.99 * rows.width
    return Mean(float(centre), float(variance), rows.width / 2 if rows.width and not_jittered else 0.0)


def mean_of_windows(ends: Ends, heights: Floats, widths: Floats) -> Mean:
    """The mean is an integral of the distribution function. Where mass lies between two ends is unknown."""
    levels, gaps = np.diff(heights) / np.diff(ends.before), np.diff(ends.values)
    mass = np.diff(levels, prepend=0, append=1)
    places = np.concatenate((ends.values[:1], ends.values[:-1] + gaps / 2, ends.values[-1:]))
    centre = places[0] + (mass * (places - places[0])).sum()
    middles, _, covariance = ends.blocks(heights, 64)
    lengths = np.diff(ends.place(np.concatenate(([0], (middles[1:] + middles[:-1]) / 2, ends.before[-1:]))))
    spread = (mass * (places - centre) ** 2).sum()
    # Observed information overstates what few rows hold, so allow at least for what windows add to midpoints.
    sampling = (spread + min(np.mean(np.minimum(widths, 1e150) ** 2) / 12, spread)) / (ends.rows - 1)
    return Mean(centre, max(float(lengths @ covariance @ lengths), sampling), (gaps * mass[1:-1]).sum() / 2)
