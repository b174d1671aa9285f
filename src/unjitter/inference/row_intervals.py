"""An interval for each row's true value."""

from dataclasses import dataclass

import numpy as np

from unjitter.core.arrays import Floats, Interval
from unjitter.core.distribution import whole_steps
from unjitter.core.errors import InputError
from unjitter.core.rows import Rows
from unjitter.core.tally import recording_step
from unjitter.core.windows import Windows
from unjitter.methods.auto import AutoModel, fit_auto
from unjitter.methods.model import Model
from unjitter.methods.plain import MidpointModel

# The ends of so many rows show the long stretches that none splits.
_ROWS_FOR_ENDS = 2048


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"the level must lie between 0 and 1, such as 0.9, not {level}")


def row_interval(rows: Rows, model: Model, level: float, estimates: Floats) -> Interval:
    """The central posterior interval of each present row, taken out to its estimate: a mean need not be central."""
    check_level(level)
    low, high = model.quantiles(rows, np.array([1 - level, 1 + level]) / 2)
    if rows.step is not None:
        low, high = np.floor(low / rows.step + 0.5 + 1e-9), np.ceil(high / rows.step - 0.5 - 1e-9)
        low, high = whole_steps(np.minimum(low, high), rows.step), whole_steps(np.maximum(low, high), rows.step)
    elif rows.readings is None and not isinstance(model, MidpointModel):
        low, high = _out_to_closed_steps(rows.windows, *_out_in_unsplit_stretches(rows.windows, low, high, level))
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
            moved = end - step * np.trunc((end - limit) / step * (1 + 1e-9))
        return np.where(np.isfinite(moved) & (np.abs(moved - limit) > 1e-6 * step), moved, limit)

    return Interval(
        low if windows.closed == "right" else outwards(low, windows.low),
        high if windows.closed == "left" else outwards(high, windows.high),
    )


@dataclass(frozen=True, eq=False)
class _Judged(Model):
    """One model's estimates, with the errors and quantiles that the default model gives them."""

    model: Model
    default: Model

    def moments(self, rows: Rows) -> tuple[Floats, Floats]:
        estimates, (mean, variance) = self.model.estimates(rows), self.default.moments(rows)
        return estimates, variance + (estimates - mean) ** 2

    def quantiles(self, rows: Rows, levels: Floats) -> Floats:
        return self.default.quantiles(rows, levels)


def with_honest_errors(model: Model, rows: Rows) -> Model:
    """A rule that takes its own estimate of the distribution for the truth is far too sure: the NPMLE sees spikes."""
    if isinstance(model, AutoModel | MidpointModel):
        return model
    default = fit_auto(rows)
    return _Judged(default.distribution, model, default)
