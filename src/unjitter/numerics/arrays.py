"""Names for the kinds of array that pass between modules."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Index = Ints | Bools | slice
# Stands in for infinity in arithmetic.
HUGE = 1e300


class Interval(NamedTuple):
    """Lower and upper limits, each a number or an array."""

    low: Any
    high: Any


def sum_by(bins: Ints, weights: Floats, length: int = 0) -> Floats:
    """The sum of the weights in each bin. NumPy's annotations say that `bincount` always gives integers."""
    return np.bincount(bins, weights, length).astype(float, copy=False)
