"""How much weight amounts to one independent row.

Rows that are equal are counts, unless the model says that independent rows could not have been: then they are copies.
"""

import numpy as np
from scipy.special import chdtri

from unjitter.likelihoods.tally import Tally
from unjitter.numerics.arrays import Bools, Floats, sum_by

TABLE = 20  # no more distinct rows than this are a table
# The heaviest share of the distinct rows is left out: a few heaps, such as a time-out, say nothing of the rest.
# A sample of so many shows where that share begins.
_HEAPS, _SAMPLE = 0.02, 1 << 16
# Counts are taken as they stand unless they are rougher than chance at this level.
_SIGNIFICANCE = 1e-3
# With more steps than this in a window, readings are as good as continuous but for a few ties by chance.
_MOST_PHASES = 1 << 16
# With fewer than this, roughness cannot be told from noise that is not even.
_FEWEST_PHASES = 5
# Under a wrong width, neighbouring phases still agree. Under heaping at every 2nd, 5th or 10th step, those 10 apart do.
_LAGS = (1, 10)
# Fractional weights have no unit of their own. The row at this quantile counts as one, or in a table of rates as many.
_LIGHT_ROW, _ROWS_IN_A_RATE = 0.1, 1000


def design_effect(
    tally: Tally, weights: Floats | None, width: float | None, step: float | None, has_phases: bool
) -> float:
    """`width` is that of the noise, if all rows have the same. `weights` are those of the rows as given.

    With `has_phases`, the noise spreads the readings evenly over a window, or nearly so.
    """
    fractional = weights is not None and bool((weights != np.rint(weights)).any())
    if not fractional and tally.counts.max() == 1:
        return 1.0
    if tally.readings is None or width is None:
        lone = _lone_windows(tally)
        if np.count_nonzero(lone) > max(TABLE, np.count_nonzero(tally.low < tally.high) / 2):
            return _kish(tally.counts[lone])
    elif not (step := step or tally.step):
        return _kish(tally.counts)
    elif (phases := round(width / step)) > _MOST_PHASES:
        return max(_kish(tally.counts) - float(tally.counts.sum()) / phases, float(tally.counts.min()))
    elif has_phases and phases >= _FEWEST_PHASES:
        dispersion = _dispersion(tally.readings, tally.counts, step, phases)
        if dispersion > (0 if fractional else chdtri(phases - 1, _SIGNIFICANCE) / (phases - 1)):
            return dispersion
    if weights is None or not fractional:
        return 1.0
    return float(np.quantile(weights, _LIGHT_ROW, method="lower")) / (_ROWS_IN_A_RATE if len(weights) <= TABLE else 1)


def _kish(counts: Floats) -> float:
    """The design effect of Kish (1965), for rows that are never equal by chance, such as continuous readings."""
    counts = _without_heaps(counts)
    return float(counts / counts.sum() @ counts)


def _lone_windows(tally: Tally) -> Bools:
    """Windows that a study's design cannot have repeated.

    A design that often gives one window must give something else to the values just past its ends: a window that
    shares the end, or an exact row, as beside a detection limit or before the end of follow-up.
    """
    exact = tally.low == tally.high
    values, which = np.unique(np.concatenate((tally.low, tally.high)), return_inverse=True)
    shared, outermost = np.bincount(which)[which] > 1, (which == 0) | (which == len(values) - 1)
    explained = shared | outermost if exact.any() else shared & ~outermost
    return ~np.logical_or(*np.split(explained, 2))  # type: ignore[no-any-return]


def _dispersion(readings: Floats, counts: Floats, step: float, phases: int) -> float:
    """The overdispersion of rounded readings' counts by phase, which is the reading modulo the width of the noise.

    Whatever the true values, independent rows put Poisson counts on the phases. Copies make the counts differ more
    than that at every lag, while a wrong width or a coarser rounding leaves some lag at which they agree.
    """
    phase = np.rint((readings - readings[len(readings) // 2]) / step) % phases
    by_phase = sum_by(phase.astype(int), counts, phases)
    by_phase[by_phase > 0] = _without_heaps(by_phase[by_phase > 0])
    squares = min(np.sum((by_phase - np.roll(by_phase, lag)) ** 2) for lag in _LAGS if lag % phases)
    return float(squares / 2 / by_phase.sum())


def _without_heaps(counts: Floats) -> Floats:
    return np.minimum(counts, np.quantile(counts[:: 1 + len(counts) // _SAMPLE], 1 - _HEAPS, method="lower"))
