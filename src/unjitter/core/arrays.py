"""Names for the kinds of array that pass between modules."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


class Interval(NamedTuple):
    """Lower and upper limits, each a number or an array."""

    low: Any
    high: Any
