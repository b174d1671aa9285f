"""How well each row's true value is known."""

import numpy as np

from unjitter.estimators.posterior import Posterior
from unjitter.likelihoods.distribution import STEP_SLACK, whole_steps
from unjitter.likelihoods.observations import Observations
from unjitter.likelihoods.tally import recording_step
from unjitter.likelihoods.windows import Windows
from unjitter.numerics.arrays import Floats, Interval
from unjitter.numerics.errors import InputError

_ROWS_FOR_ENDS = 2048  # the ends of so many rows show the long stretches that none splits
_ON_STEP = 1e-6  # a limit within this share of a step is on it already


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"the level must lie between 0 and 1, such as 0.9, not {level}")


def row_interval(rows: Observations, posterior: Posterior, level: float, estimates: Floats) -> Interval:
    """The central posterior interval of each present row, taken out to its estimate: a mean need not be central."""
    check_level(level)
    low, high = posterior.quantiles(rows, np.array([1 - level, 1 + level]) / 2)
    if rows.step is not None:
        low, high = np.floor(low / rows.step + 0.5 + STEP_SLACK), np.ceil(high / rows.step - 0.5 - STEP_SLACK)
        low, high = whole_steps(np.minimum(low, high), rows.step), whole_steps(np.maximum(low, high), rows.step)
    elif (rows.readings is None or rows.is_rounded) and posterior.trusts_shape and rows.likelihood.is_flat:
        low, high = _out_in_unsplit_stretches(rows.windows, low, high, level)
        if rows.readings is None:
            low, high = _out_to_closed_steps(rows.windows, low, high)
    return Interval(np.fmin(low, estimates), np.fmax(high, estimates))


def _out_in_unsplit_stretches(windows: Windows, low: Floats, high: Floats, level: float) -> Interval:
    """Between two neighbouring ends, only the prior says where values lie. A limit there allows for its being wrong.

    It moves out by half of the share that it would cut off an even spread over that stretch, but to no more than twice
    as far into the stretch. The outermost have a neighbour on one side only, and there it always goes that far.
    """
    stride = 1 + len(windows) // _ROWS_FOR_ENDS
    ends = np.union1d(windows.low[::stride], windows.high[::stride])
    ends = np.concatenate(([-np.inf], ends[np.isfinite(ends)], [np.inf]))

    def lowered(limit: Floats, ends: Floats) -> Floats:
        reach = np.nan_to_num(np.diff(ends), posinf=0) * (1 - level) / 4
        reach[1:-1][:1] = np.inf
        stretch = np.searchsorted(ends[1:-1], limit)
        with np.errstate(invalid="ignore"):
            return limit - np.fmin(reach[stretch], ends[stretch + 1] - limit)

    return Interval(np.maximum(lowered(low, ends), windows.low), np.minimum(-lowered(-high, -ends[::-1]), windows.high))


def _out_to_closed_steps(windows: Windows, low: Floats, high: Floats) -> Interval:
    """Where ends are whole steps, so may the true values be, and no row could show it. A limit takes that step in."""
    step = recording_step(windows.low, windows.high)
    if not 0 < step < np.inf:
        return Interval(low, high)

    def outwards(limit: Floats, end: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            moved = end - step * np.trunc((end - limit) / step * (1 + STEP_SLACK))
        return np.where(np.isfinite(moved) & (np.abs(moved - limit) > _ON_STEP * step), moved, limit)

    return Interval(
        low if windows.closed == "right" else outwards(low, windows.low),
        high if windows.closed == "left" else outwards(high, windows.high),
    )


def expected_errors(
    rows: Observations, estimates: Floats, squared_errors: Floats, stretches: Floats | float
) -> tuple[float, float]:
    """The root mean squared errors of the estimates and of the midpoints. Each window is `stretches` times too wide."""
    windows = rows.windows
    with np.errstate(invalid="ignore", over="ignore"):
        if rows.noise is not None and rows.likelihood.is_flat and np.isinf(rows.bounds).all() and not rows.is_rounded:
            width = rows.width or windows.high - windows.low
            of_midpoints = np.broadcast_to((width**2 - (rows.step or 0) ** 2) / 12, len(rows))
        else:
            of_midpoints = (
                squared_errors + (estimates - rows.likelihood.middles(windows.low, windows.high)) ** 2
            ) / stretches**2
    known = np.isfinite(estimates)
    weights = known if windows.weights is None else known * windows.weights
    if not weights.any():
        return np.nan, np.nan
    own, plain = ((part * weights).sum(where=known) for part in (squared_errors / stretches**2, of_midpoints))
    return float(np.sqrt(own / weights.sum())), float(np.sqrt(plain / weights.sum()))
