"""An interval for each row's true value."""

from dataclasses import dataclass

import numpy as np

from unjitter.core.arrays import Floats, Interval
from unjitter.core.distribution import whole_steps
from unjitter.core.errors import InputError
from unjitter.core.rows import Rows
from unjitter.methods.auto import AutoModel, fit_auto
from unjitter.methods.model import Model
from unjitter.methods.plain import MidpointModel


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"the level must lie between 0 and 1, such as 0.9, not {level}")


def row_interval(rows: Rows, model: Model, level: float) -> Interval:
    """The central posterior interval of each present row."""
    check_level(level)
    low, high = model.quantiles(rows, np.array([1 - level, 1 + level]) / 2)
    if rows.step is not None:
        low, high = np.floor(low / rows.step + 0.5 + 1e-9), np.ceil(high / rows.step - 0.5 - 1e-9)
        low, high = whole_steps(np.minimum(low, high), rows.step), whole_steps(np.maximum(low, high), rows.step)
    return Interval(low, high)


@dataclass(frozen=True, eq=False)
class _Judged(Model):
    """One model's estimates, with the errors and quantiles that the default model gives them."""

    model: Model
    default: Model

    def moments(self, rows: Rows) -> tuple[Floats, Floats]:
        estimates, (mean, variance) = self.model.estimates(rows), self.default.moments(rows)
        return estimates, variance + (estimates - mean) ** 2

    def quantiles(self, rows: Rows, levels: Floats) -> Floats:
        """Moved out where needed, so that a central interval holds the estimate."""
        found, estimates = self.default.quantiles(rows, levels), self.model.estimates(rows)
        return np.where(levels[:, None] < 0.5, np.fmin(found, estimates), np.fmax(found, estimates))


def with_honest_errors(model: Model, rows: Rows) -> Model:
    """A rule that takes its own estimate of the distribution for the truth is far too sure: the NPMLE sees spikes."""
    if isinstance(model, AutoModel | MidpointModel):
        return model
    default = fit_auto(rows)
    return _Judged(default.distribution, model, default)
