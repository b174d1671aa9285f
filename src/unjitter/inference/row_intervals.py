"""An interval for each row's true value."""

import numpy as np

from unjitter.core.arrays import Interval
from unjitter.core.errors import InputError
from unjitter.core.rows import Rows
from unjitter.methods.model import Model


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"the level must lie between 0 and 1, such as 0.9, not {level}")


def row_interval(rows: Rows, model: Model, level: float) -> Interval:
    """The central posterior interval of each present row."""
    check_level(level)
    low, high = model.quantiles(rows, np.array([1 - level, 1 + level]) / 2)
    if rows.step is not None:
        low, high = np.floor(low / rows.step + 0.5 + 1e-9), np.ceil(high / rows.step - 0.5 - 1e-9)
        low, high = np.minimum(low, high) * rows.step, np.maximum(low, high) * rows.step
    return Interval(low, high)
