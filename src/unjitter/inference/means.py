"""The mean of the true values, and how well it is known."""

from typing import NamedTuple

import numpy as np

from unjitter.inference.information import FINEST, Ends
from unjitter.likelihoods.observations import Observations
from unjitter.likelihoods.tally import STEP_TOLERANCE
from unjitter.numerics.arrays import Floats

_BLOCKS = FINEST // 2  # for ends that are not a table: finer blocks hold too few rows to show their information
_HUGE = 1e150  # stands for an infinite width, and can still be squared


class Mean(NamedTuple):
    """An estimate, its variance, and how far off it could be however many rows there were."""

    centre: float
    variance: float
    unknown: float


def mean_of_readings(rows: Observations) -> Mean | None:
    """Noise adds its own mean on average, whatever the true values are."""
    if rows.parts is not None and not rows.likelihood.has_heavy_tails:
        return _sample_mean(rows.likelihood.middles(rows.windows.low, rows.windows.high), rows.windows.weights)
    if rows.readings is None or rows.noise is None or not rows.likelihood.is_flat:
        return None
    mean = _sample_mean(rows.readings - (rows.noise[0] + rows.noise[1]) / 2, rows.windows.weights)
    not_jittered = rows.is_rounded or (rows.width and rows.tally.step > (1 - STEP_TOLERANCE) * rows.width)
    return mean._replace(unknown=rows.width / 2) if rows.width and not_jittered else mean


def mean_of_exact_rows(rows: Observations) -> Mean | None:
    tally = rows.tally
    if (tally.high - tally.low).max() > 1.5 * (rows.step or 0):  # some row holds two steps
        return None
    return _sample_mean((tally.low + tally.high) / 2, tally.counts)


def mean_of_windows(ends: Ends, heights: Floats, widths: Floats, step: float) -> Mean:
    """The mean is an integral of the distribution function. Where mass lies between two ends is unknown, to a step."""
    levels = np.diff(heights) / np.diff(ends.before)
    gaps = np.diff(ends.values)
    mass = np.diff(levels, prepend=0, append=1)
    places = np.concatenate((ends.values[:1], ends.values[:-1] + gaps / 2, ends.values[-1:]))
    centre = places[0] + (mass * (places - places[0])).sum()
    borders, covariance = ends.blocks(heights, _BLOCKS if np.count_nonzero(gaps) >= FINEST else FINEST)
    # Each block stands for the values from halfway to the last block to halfway to the next.
    between = np.searchsorted(ends.before, borders[1:-1])
    lengths = np.diff(np.concatenate((places[:1], places[between], places[-1:])))
    spread = (mass * (places - centre) ** 2).sum()
    # Observed information overstates what few rows hold, so allow at least for what windows add to midpoints.
    sampling = (spread + min((np.mean(np.minimum(widths, _HUGE) ** 2) - step**2) / 12, spread)) / (ends.rows - 1)
    unknown = (np.maximum(gaps - step, 0) * mass[1:-1]).sum() / 2
    return Mean(centre, max(float(lengths @ covariance @ lengths), sampling), unknown)


def _sample_mean(values: Floats, weights: Floats | None) -> Mean:
    # Far from 0, a sum would round away the digits in which the values differ.
    origin = values[len(values) // 2]
    total = len(values) if weights is None else weights.sum()
    centre = np.average(values - origin, weights=weights)
    variance = np.average((values - origin - centre) ** 2, weights=weights) / (total - 1)
    return Mean(float(origin + centre), float(variance), 0.0)
