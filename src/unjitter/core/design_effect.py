"""How much weight amounts to one independent row.

Only readings can show that rows are copies, since their noise is known. Windows that rows share are counts.
"""

import numpy as np
from scipy.special import chdtri

from unjitter.core.arrays import Floats, sum_by

# The heaviest share of the distinct readings is left out: a few heaps, such as a time-out, say nothing of the rest.
# A sample of so many shows where that share begins.
_HEAPS, _SAMPLE = 0.02, 1 << 16
# Counts are taken as they stand unless they are rougher than chance at this level.
_SIGNIFICANCE = 1e-3
# With more steps than this in a window, readings are as good as continuous but for a few ties by chance.
_MOST_PHASES = 1 << 16
# Under a wrong width, neighbouring phases still agree. Under heaping at every 2nd, 5th or 10th step, those 10 apart do.
_LAGS = (1, 10)
# Fractional weights have no unit of their own. The row at this quantile counts as one.
_LIGHT_ROW = 0.1


def unit_of_weight(weights: Floats | None) -> float:
    """The weight of one row."""
    if weights is None or (weights == np.rint(weights)).all():
        return 1.0
    return float(np.quantile(weights, _LIGHT_ROW, method="lower"))


def kish(counts: Floats) -> float:
    """The design effect of Kish (1965), for distinct continuous readings: those are never equal by chance."""
    counts = _without_heaps(counts)
    return float(counts / counts.sum() @ counts)


def of_rounded_readings(readings: Floats, counts: Floats, width: float, step: float) -> float:
    """The overdispersion of the counts by phase, which is the reading modulo the width of the noise.

    Whatever the true values, independent rows put Poisson counts on the phases. Copies make the counts differ more
    than that at every lag, while a wrong width or a coarser rounding leaves some lag at which they agree.
    """
    phases = round(width / step)
    if phases > _MOST_PHASES:
        return max(kish(counts) - counts.sum() / phases, 1.0)
    if phases < 2:
        return 1.0
    phase = np.rint((readings - readings[len(readings) // 2]) / step) % phases
    by_phase = sum_by(phase.astype(int), counts, phases)
    by_phase[by_phase > 0] = _without_heaps(by_phase[by_phase > 0])
    dispersion = min(np.sum((by_phase - np.roll(by_phase, lag)) ** 2) for lag in _LAGS) / 2 / by_phase.sum()
    return float(dispersion) if dispersion > chdtri(phases - 1, _SIGNIFICANCE) / (phases - 1) else 1.0


def _without_heaps(counts: Floats) -> Floats:
    return np.minimum(counts, np.quantile(counts[:: 1 + len(counts) // _SAMPLE], 1 - _HEAPS, method="lower"))
