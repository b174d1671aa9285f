"""A Pareto tail for an open top bin: the share beyond `t` falls as `(t - origin) ** -exponent`, which is its index."""

from typing import NamedTuple, Self

import numpy as np

from unjitter.likelihoods.histogram import Histogram
from unjitter.numerics.arrays import Floats
from unjitter.numerics.errors import InputError

# Knots lie where the logarithm of the share beyond is minus these: close at first, and out to one value in 1e11.
_DEPTHS = 25 * np.linspace(0, 1, 201) ** 2
_LEAST_DOUBLES = 1e5  # a tail spans so many doubles at least, which keeps its knots apart
# The prior for the index's logarithm is Student's, with this centre, scale and degrees of freedom: incomes, claims
# and latencies mostly have indices from 1.5 to 4. It is summed over these values, of which the least avoids overflow.
_USUAL_INDEX, _PRIOR_SCALE, _PRIOR_FREEDOM = 2.5, 0.15, 4
_LOG_INDICES = np.linspace(np.log(0.1), np.log(100), 4001)
# The index is that across the last closed bin. How it varies over so many bins shows how far to trust it.
_BINS_COMPARED = 3
_EXTRA_ROWS = 0.5  # keeps an empty bin's index and variance finite


class Pareto(NamedTuple):
    origin: float
    edge: float
    exponent: float

    @classmethod
    def of(cls, low: Floats, counts: Floats) -> Self:
        """From the low edges and counts of bins, of which the last is open. The origin is 0, or an edge below it."""
        origin = float(low[np.isfinite(low)].min(initial=0))
        if not low[-1] > origin:
            raise InputError("a tail has no scale: its edge must be above 0, or some values must lie below it")
        used = np.flatnonzero(low > origin)[-1 - _BINS_COMPARED :]
        if len(used) < 2:
            return cls(origin, float(low[-1]), _USUAL_INDEX)
        rows = counts[used] + _EXTRA_ROWS
        beyond = np.cumsum(rows[::-1])[::-1]
        local = np.log(-np.diff(np.log(beyond)) / np.diff(np.log(low[used] - origin)))
        variance = (1 / rows[-2:]).sum() + (local.var(ddof=1) if len(local) > 1 else 0)
        unusual = ((_LOG_INDICES - np.log(_USUAL_INDEX)) / _PRIOR_SCALE) ** 2 / _PRIOR_FREEDOM
        logs = -((_PRIOR_FREEDOM + 1) * np.log1p(unusual) + (_LOG_INDICES - local[-1]) ** 2 / variance) / 2
        return cls(origin, float(low[-1]), float(np.exp(np.average(_LOG_INDICES, weights=np.exp(logs - logs.max())))))

    def cells(self) -> Histogram:
        """With an index of at most 1 there is no mean, so the last cell stays open."""
        if self.exponent > 1:
            return self.cells_with_excess((self.edge - self.origin) / (self.exponent - 1))
        knots = self.edge + (self.edge - self.origin) * np.expm1(_DEPTHS / self.exponent)
        return Histogram(np.append(knots, np.inf), -np.diff(np.exp(-_DEPTHS), append=0))

    def cells_with_excess(self, excess: float) -> Histogram:
        """The cells of the tail from this edge whose mean is `excess` above it."""
        excess = max(excess, _LEAST_DOUBLES * abs(float(np.spacing(self.edge))))
        index = 1 + (self.edge - self.origin) / excess
        beyond, mass = np.expm1(_DEPTHS / index), -np.diff(np.exp(-_DEPTHS))
        mass /= mass.sum()
        return Histogram(self.edge + beyond * excess / (mass @ (beyond[1:] + beyond[:-1]) / 2), mass)
