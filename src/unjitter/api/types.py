"""The kinds of argument that the public functions take."""

from collections.abc import Sequence
from datetime import date, time, timedelta
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from unjitter.likelihoods.noise import Noise

# A duration or an ISO 8601 date may be text, such as "7d". None is a missing value, or an open side.
Value = float | date | time | timedelta | np.number | np.datetime64 | np.timedelta64 | str | None
# Series of pandas, Polars and Arrow are `ArrayLike`.
Values = ArrayLike | Sequence[Value] | Value
Pair = tuple[Values, Values] | list[Values]


class SciPyDistribution(Protocol):
    @property
    def cdf(self) -> Any: ...


StatedNoise = Pair | Noise | SciPyDistribution
Container = TypeVar("Container", bound=Values)
