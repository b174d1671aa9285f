"""What a distribution and a row's window together say of the row's true value."""

import numpy as np

from unjitter.likelihoods.distribution import STEP_SLACK, Distribution
from unjitter.likelihoods.windows import Windows
from unjitter.numerics import range_moments
from unjitter.numerics.arrays import Floats
from unjitter.numerics.threads import in_slices


def moments(distribution: Distribution, windows: Windows) -> tuple[Floats, Floats]:
    """Each row's posterior mean and variance.

    They are NaN for a window with an infinite end. A window that holds no mass is taken as flat. Only the ratios of
    the masses within a window matter, however small they are beside the rest.
    """
    mean, variance = _describe(distribution, windows, np.empty(0))
    if distribution.step is not None:
        variance = among_steps(variance, distribution.step)
    return mean, variance


def among_steps(variance: Floats, step: float) -> Floats:
    """The variance of whole steps, from that of masses spread evenly over each step's cell."""
    variance = variance - step**2 / 12
    return np.where(variance < STEP_SLACK * step**2, 0, variance)


def quantiles(distribution: Distribution, windows: Windows, levels: Floats) -> Floats:
    """The posterior quantiles, a line for each level. A window with an infinite end keeps its ends."""
    return _describe(distribution, windows, levels)[2:]


def _describe(distribution: Distribution, windows: Windows, levels: Floats) -> Floats:
    """A line of means, one of variances, and one of quantiles for each level."""
    found = np.empty((2 + len(levels), len(windows)))
    finite = np.isfinite(distribution.high - distribution.low)
    low, high, mass = (part[finite] for part in (distribution.low, distribution.high, distribution.mass))
    cells = range_moments.index_cells(low, high, mass)
    has_atoms = bool((low == high).any())
    start, end = windows.reach(widen=True) if has_atoms else (windows.low, windows.high)

    def describe(part: slice) -> None:
        ends = windows.low[part], windows.high[part], start[part], end[part]
        range_moments.describe(cells, ends, levels, found, part.start)

    in_slices(describe, len(windows))
    return found
