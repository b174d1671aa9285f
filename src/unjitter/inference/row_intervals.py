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

    It moves out by half of the share that it would cut off an even spread over that stretch. The outermost stretches have
    a neighbour on one side only, so a limit in one goes all the way out: values below a detection limit may be tiny.
    """
    stride = 1 + len(windows) // _ROWS_FOR_ENDS
    ends = np.union1d(windows.low[::stride], windows.high[::stride])
    ends = ends[np.isfinite(ends)]
    lengths = np.concatenate(([0], np.diff(ends), [0]))
    down, up = np.tile(lengths * (1 - level) / 4, (2, 1))
    down[1:2], up[-2:-1] = lengths[1:2], lengths[-2:-1]
    return Interval(
        np.maximum(low - down[np.searchsorted(ends, low)], windows.low),
        np.minimum(high + up[np.searchsorted(ends, high, "right")], windows.high),
    )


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
