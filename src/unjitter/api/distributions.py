"""Distributions in the user's units, where those are not the core's: dates, times, durations, large integers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from unjitter.api.types import Values
from unjitter.data.columns import as_column
from unjitter.data.containers import shaped
from unjitter.data.durations import TICKS
from unjitter.data.scales import Scale, TickScale
from unjitter.likelihoods.distribution import Distribution, Npmle
from unjitter.numerics.arrays import Floats, Interval
from unjitter.numerics.errors import InputError


def encoded(t: Values, scale: Scale) -> Floats:
    column = as_column(t, "t")
    return scale.encode(column, "t").reshape(column.shape)


@dataclass(frozen=True, eq=False)
class ScaledDistribution:
    """A `Distribution`, taking and giving the user's values. An end that is open or unknown is NaT."""

    core: Distribution
    scale: Scale

    @property
    def low(self) -> Any:
        return self._cell_ends(self.core.low, 1)

    @property
    def high(self) -> Any:
        return self._cell_ends(self.core.high, -1)

    @property
    def mass(self) -> Floats:
        return self.core.mass

    def cdf(self, t: Values) -> Any:
        return self.core.cdf(encoded(t, self.scale))

    def pdf(self, t: Values) -> Any:
        """For times, per day if they are dates, and otherwise per second."""
        return self.core.pdf(encoded(t, self.scale)) * self._ticks_in_unit

    @property
    def _ticks_in_unit(self) -> float:
        if not isinstance(self.scale, TickScale) or self.scale.kind == "integer":
            return 1.0
        return TICKS["D" if self.scale.kind == "date" else "s"] / TICKS[self.scale.unit]

    def cdf_bounds(self, t: Values) -> Interval:
        return self.core.cdf_bounds(encoded(t, self.scale))

    def sf(self, t: Values) -> Any:
        return 1 - self.cdf(t)

    def ppf(self, p: Any) -> Any:
        return self.scale.present(self.core.ppf(p))

    def mean(self) -> Any:
        return self.scale.present(self.core.mean())

    def var(self) -> float:
        if self.scale.kind not in ("number", "integer"):
            raise InputError("the variance of times has no unit to be given in: use std()")
        return self.core.var()

    def std(self) -> Any:
        return self.scale.decode_width(self.core.std())

    def rvs(self, size: int | tuple[int, ...] | None = None, rng: np.random.Generator | int | None = None) -> Any:
        return self.scale.present(self.core.rvs(size, rng))

    def __repr__(self) -> str:
        return f"Distribution({len(self.mass)} cells from {self.low[0]} to {self.high[-1]})"

    def _cell_ends(self, ends: Floats, inward: int) -> Any:
        if self.core.step is not None and self.scale.kind != "number":  # half a day is not a date
            step = self.core.step
            ends = inward * np.ceil(inward * ends / step - 1e-9) * step
        return shaped(self.scale.decode(ends), ends.shape)


@dataclass(frozen=True, eq=False, repr=False)
class ScaledNpmle(ScaledDistribution):
    core: Npmle

    @property
    def log_likelihood(self) -> float:
        return self.core.log_likelihood

    @property
    def gap(self) -> float:
        return self.core.gap
