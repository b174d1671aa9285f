"""A distribution of true values: masses on cells."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from unjitter.likelihoods.windows import ROUNDING
from unjitter.numerics.arrays import Bools, Floats, Interval, Ints
from unjitter.numerics.errors import InputError

# A level that a running sum of masses misses only by rounding counts as reached.
_REACHED = 1e-12
# Rounding is forgiven at an atom if other values are this many times as far off.
_APART = 1000
# In steps: a value that misses a whole step, or a half, by less than this does so only by rounding.
STEP_SLACK = 1e-9


@dataclass(frozen=True, eq=False)
class Distribution:
    """Masses on ascending cells that do not overlap. A cell whose ends are equal is an atom.

    Mass is spread evenly within a finite cell: over the multiples of `step` in it, if there is a step (the ends then
    lie halfway between multiples). Nothing is assumed within a cell that has an infinite end, so whatever depends
    on that is NaN.

    Examples
    --------
    >>> values = Distribution(np.array([0.0, 2.0]), np.array([1.0, 2.0]), np.array([0.5, 0.5]))
    >>> print(values.cdf(0.5), values.ppf(0.75), values.mean())
    0.25 2.0 1.25
    """

    low: Floats
    high: Floats
    mass: Floats
    step: float | None = None

    @classmethod
    def of_values(cls, values: Floats, weights: Floats | None = None) -> Self:
        """The empirical distribution."""
        atoms, which = np.unique(values, return_inverse=True)
        mass = np.bincount(which, weights)
        return cls(atoms, atoms, mass / mass.sum())

    @cached_property
    def cumulative(self) -> Floats:
        """The mass before each cell, and then 1."""
        sums = np.concatenate(([0.0], np.cumsum(self.mass)))
        sums /= sums[-1]
        return sums

    def cdf(self, t: ArrayLike) -> Any:
        """The share of true values at or below `t`."""
        at = self.onto_atoms(t)
        return self.mass_upto(at if self.step is None else end_of_step(at, self.step))

    def pdf(self, t: ArrayLike) -> Any:
        """The density at `t`: the slope of `cdf`, apart from atoms. With a step, the mass at `t` over the step."""
        at = np.asarray(t, float)
        cell = np.searchsorted(self.high, at)
        starts, slopes = self._ramps
        after = np.searchsorted(self.high, at, "right")
        cell = np.where((at > starts[cell]) | (at < starts[after]), cell, after)  # at an end, the cell that has mass
        inside = (at >= starts[cell]) & np.isfinite(at) & ~np.isinf(slopes[cell])
        return np.where(np.isnan(at), np.nan, np.where(inside, slopes[cell], 0))[()]

    def mass_upto(self, at: Floats) -> Any:
        """The mass of the cells at or below each place, with no allowance for rounding or for steps."""
        cell = np.searchsorted(self.high, at, "right")
        starts, slopes = self._ramps
        with np.errstate(invalid="ignore"):
            inside = at - starts[cell]
            rise = np.where(inside > 0, inside * slopes[cell], 0)
        return np.where(np.isnan(at), np.nan, np.minimum(self.cumulative[cell] + rise, 1))[()]

    def onto_atoms(self, t: ArrayLike) -> Floats:
        """Move a place up to an atom that it misses only by rounding, as 0.3 does 3 * 0.1. Integers are exact."""
        at = np.asarray(t, float)
        if not len(atoms := self._atoms):
            return at
        with np.errstate(invalid="ignore", over="ignore"):
            atom = atoms[np.searchsorted(atoms, at + ROUNDING * np.abs(at), "right") - 1]
            missed = (at < atom) & (atom - at <= ROUNDING * np.abs(atom))
        missed = np.array(missed & ((at != np.rint(at)) | (atom != np.rint(atom))))
        missed[missed] = self._stand_apart(np.asarray(atom)[missed])
        return np.where(missed, atom, at)

    def _stand_apart(self, chosen: Floats) -> Bools:
        """Where values are as dense as doubles, the next double is another value."""

        def within(reach: Floats) -> Ints:
            return np.searchsorted(self._atoms, chosen + reach, "right") - np.searchsorted(self._atoms, chosen - reach)

        slack = ROUNDING * np.abs(chosen)
        return np.equal(within(_APART * slack), within(slack))

    @cached_property
    def _atoms(self) -> Floats:
        return self.high[self.low == self.high]  # type: ignore[no-any-return]

    @cached_property
    def _ramps(self) -> tuple[Floats, Floats]:
        """Where each cell starts and how steeply `cdf` climbs in it, and then the same for what lies beyond."""
        width = self.high - self.low
        with np.errstate(invalid="ignore", divide="ignore"):
            slopes = np.where(np.isfinite(width), np.diff(self.cumulative) / width, np.nan)
        return np.append(self.low, np.inf), np.append(slopes, 0)

    def cdf_bounds(self, t: ArrayLike) -> Interval:
        """The least and most that `cdf(t)` can be, wherever the mass lies within the cells.

        This is not a confidence interval.
        """
        at = self.onto_atoms(t)
        passed = np.searchsorted(self.high, at, "right")
        entered = np.maximum(passed, np.searchsorted(self.low, at, "left"))
        return Interval(*(np.where(np.isnan(at), np.nan, self.cumulative[cells])[()] for cells in (passed, entered)))

    def sf(self, t: ArrayLike) -> Any:
        """The share of true values above `t`."""
        return 1 - self.cdf(t)

    def ppf(self, p: ArrayLike) -> Any:
        """The least value at which `cdf` reaches `p`."""
        level = np.asarray(p, float)
        if ((level < 0) | (level > 1)).any():
            raise InputError("a quantile's level must lie between 0 and 1")
        cell = np.clip(np.searchsorted(self.cumulative, level - _REACHED) - 1, 0, len(self.mass) - 1)
        cell = np.where(level == 1, len(self.mass) - 1, cell)
        low, high = self.low[cell], self.high[cell]
        share = np.clip((level - self.cumulative[cell]) / self.mass[cell], 0, 1)
        with np.errstate(invalid="ignore"):
            value = np.where(np.isfinite(high - low), low + share * (high - low), np.nan)
        value = np.where((level >= self.cumulative[cell + 1] - _REACHED) & np.isfinite(high), high, value)
        if self.step is not None:
            steps = np.maximum(np.ceil(value / self.step - 0.5 - STEP_SLACK), np.rint(low / self.step + 0.5))
            value = whole_steps(steps, self.step)
        return value[()]

    def mean(self) -> float:
        """The mean: NaN if a cell with an infinite end has mass."""
        if np.isinf(self.low[0]) or np.isinf(self.high[-1]):
            return np.nan
        origin = self.low[len(self.low) // 2]
        return float(origin + np.average(self.low - origin + (self.high - self.low) / 2, weights=self.mass))

    def var(self) -> float:
        """The variance: NaN if a cell with an infinite end has mass."""
        mean = self.mean()
        if np.isnan(mean):
            return np.nan
        width = self.high - self.low
        within = np.maximum(width**2 - (self.step or 0) ** 2, 0) / 12
        return float(np.average((self.low - mean + width / 2) ** 2 + within, weights=self.mass))

    def std(self) -> float:
        """The standard deviation: NaN if a cell with an infinite end has mass."""
        return float(np.sqrt(self.var()))

    def rvs(self, size: int | tuple[int, ...] | None = None, rng: np.random.Generator | int | None = None) -> Any:
        """Random true values. One that falls in a cell with an infinite end is NaN."""
        return self.ppf(np.random.default_rng(rng).random(size))

    def above(self, t: float) -> Self:
        """The distribution of the values above `t`."""
        at = float(self.onto_atoms(t)) if self.step is None else float(end_of_step(np.asarray(t), self.step))
        kept = self.high > at
        low, high, mass = self.low[kept], self.high[kept], self.mass[kept]
        if not len(mass) or (low[0] < at and np.isinf(high[0] - low[0])):
            raise InputError("the rows do not show how many values lie above the value of beyond")
        if low[0] < at:
            mass[0] *= (high[0] - at) / (high[0] - low[0])
            low[0] = at
        return replace(self, low=low, high=high, mass=mass / mass.sum())

    def __repr__(self) -> str:
        return f"Distribution({len(self.mass)} cells from {self.low[0]:.6g} to {self.high[-1]:.6g})"


NO_MASS = Distribution(np.empty(0), np.empty(0), np.empty(0))


@dataclass(frozen=True, eq=False, repr=False)
class Npmle(Distribution):
    """The cells that carry mass at the maximum. The log-likelihood is within `gap` times the total weight of it."""

    log_likelihood: float = field(kw_only=True)
    gap: float = field(kw_only=True)


def end_of_step(at: Floats, step: float) -> Floats:
    """Halfway from the last whole step at or below each place to the next, where that step's cell ends."""
    return (np.floor(at / step + STEP_SLACK) + 0.5) * step


def whole_steps(counts: Floats, step: float) -> Floats:
    """So many steps, as a user would write them: 3 / 10 is 0.3, and 3 * 0.1 is not."""
    per_unit = np.rint(1 / step)
    return counts / per_unit if per_unit > 1 and 1 / per_unit == step else counts * step
