"""The kinds of argument that the public functions take."""

from collections.abc import Sequence
from datetime import date, time, timedelta
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

# A duration or an ISO 8601 date may be text, such as "7d". None is a missing value, or an open side.
Value = float | date | time | timedelta | np.number | np.datetime64 | np.timedelta64 | str | None
# Series of pandas, Polars and Arrow are `ArrayLike`.
Values = ArrayLike | Sequence[Value] | Value
Pair = tuple[Values, Values] | list[Values]
Container = TypeVar("Container", bound=Values)
