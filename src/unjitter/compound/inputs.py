"""Checks on the arguments that the functions of this package share."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from unjitter.likelihoods.tilt import Shape
from unjitter.numerics.arrays import Floats
from unjitter.numerics.errors import InputError, refuse_rows

Ends = tuple[float, float]
TiltLike = str | Shape | None


def finite_values(values: ArrayLike, name: str, may_be_empty: bool = False) -> Floats:
    """A flat array of finite doubles. `name` is singular."""
    try:
        flat = np.asarray(values, float).ravel()
    except (TypeError, ValueError):
        raise InputError(f"each {name} must be a number") from None
    if not len(flat) and not may_be_empty:
        raise InputError(f"there is no {name}")
    refuse_rows(~np.isfinite(flat), lambda i: f"the {name} must be finite, not {flat[i]}")
    return flat


def noise_ends(noise: Ends) -> Ends:
    try:
        least, most = (np.unique(np.asarray(end, float)) for end in noise)
    except (TypeError, ValueError):
        raise InputError("the noise must be two numbers, such as (0, 1)") from None
    if len(least) != 1 or len(most) != 1:
        raise InputError("the thesis's model has the same noise on every row, but its ends or widths differ by row")
    if not -np.inf < least[0] < most[0] < np.inf:
        raise InputError(f"the noise ({least[0]:g}, {most[0]:g}) must have finite ends, the first below the second")
    return float(least[0]), float(most[0])


def check_count(count: int, name: str, least: int, most: int) -> None:
    if not isinstance(count, Integral) or not least <= count <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {count!r}")
