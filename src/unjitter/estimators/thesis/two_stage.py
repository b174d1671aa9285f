"""The two-stage procedure: an estimate of the distribution, then Bayes' rule (Nogami 1975, I.2.4-I.2.6, I.2.27).

The estimate is in widths, with the noise on [0, 1). Its grid is held only for the places near a reading, as a
table with a line for each place and a column for each phase, so a sum over `r` is a running sum down the columns.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import ClassVar

import numpy as np

from unjitter.estimators.posterior import Posterior
from unjitter.estimators.thesis.assumptions import check_bandwidth, one_noise
from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.observations import UNBOUNDED, Observations
from unjitter.likelihoods.tilted_posterior import holds_mass
from unjitter.likelihoods.windows import tie_slack
from unjitter.numerics import quadrature
from unjitter.numerics.arrays import Floats, Ints
from unjitter.numerics.errors import InputError
from unjitter.numerics.jit import kernel
from unjitter.numerics.sorting import sort_with_order

# A table of this many doubles takes 400 MB, and holds 50 widths at the most points for each.
MOST_GRID_POINTS, FINEST_GRID = 50_000_000, 1_000_000
# The reciprocal of a number such as 0.1 is whole to within this.
_NEARLY_WHOLE = 1e-9
# A smaller rise is rounding error, and must not pass for mass in a window that holds none.
_LEAST_MASS = 1e-11
# A function that is rough everywhere is halved only this often.
_MOST_PANELS = 4096
# `W` is clipped to [0, 1], so a larger logarithm would only overflow.
_MOST_LOG_GROWTH = 300


@dataclass(frozen=True)
class TwoStage:
    """Estimate the distribution of the true values, then use Bayes' rule against it (Nogami 1975, I.2).

    Parameters
    ----------
    h
        The bandwidth for differences of the readings' distribution function, in widths: `(log n / n) ** (1/4)` if None.
    delta
        The spacing of the atoms, in widths, which is 1 over a whole number: `1 / ceil(1 / h)` if None.

    Examples
    --------
    >>> import unjitter as uj
    >>> uj.fit([0.1, 0.4, 0.6, 0.9], noise=(0, 1), method=TwoStage(h=0.5, delta=0.25)).estimates.round(2)
    array([-0.12, -0.12, -0.12,  0.  ])
    """

    h: float | None = None
    delta: float | None = None
    name: ClassVar[str] = "two-stage"

    def __post_init__(self) -> None:
        check_bandwidth(self.h)
        if self.delta is None:
            return
        points = 1 / float(self.delta) if isinstance(self.delta, Real) and float(self.delta) > 0 else 0
        if not 1 <= points <= FINEST_GRID or abs(points - round(points)) > _NEARLY_WHOLE * points:
            raise InputError(f"delta must be 1/N for a whole N from 1 to {FINEST_GRID:,}, not {self.delta!r}")

    def fit(self, rows: Observations) -> Posterior:
        distribution = estimate_distribution(Grid(rows.counted, *self.grid_for(rows.counted.windows.total)))
        if rows.bounds != UNBOUNDED:
            distribution = Distribution.of_values(np.clip(distribution.low, *rows.bounds), distribution.mass)
        return TwoStagePosterior(distribution)

    def grid_for(self, n: float) -> tuple[float, int]:
        """The `h` and `1 / delta` that are used on `n` rows."""
        n = max(n, 2)  # one row would give no bandwidth
        h = (math.log(n) / n) ** 0.25 if self.h is None else float(self.h)
        points = math.ceil(min(1 / h, 2 * FINEST_GRID) - _NEARLY_WHOLE) if self.delta is None else round(1 / self.delta)
        if points > FINEST_GRID:
            raise InputError(
                f"h = {h:g} is too small for the default delta: give a delta of at least 1/{FINEST_GRID:,}"
            )
        return h, points


@dataclass(frozen=True, eq=False)
class TwoStagePosterior(Posterior):
    """Bayes' rule, except that a window which holds no mass gets its upper end, as in the thesis."""

    def moments(self, rows: Observations) -> tuple[Floats, Floats]:
        mean, variance = super().moments(rows)
        empty = np.flatnonzero(~holds_mass(self.distribution, rows.windows) & ~np.isnan(mean))
        mean[empty] = rows.windows.high[empty]
        return mean, variance


class Grid:
    """Sorted readings `x`, the share of the weight `below` each, and a grid of `points` a width on which they count."""

    def __init__(self, rows: Observations, h: float, points: int) -> None:
        readings, self.tilt = one_noise(rows, TwoStage.name)
        self.start, self.width = self.tilt.noise[0], self.tilt.width
        self.h, self.points = h, points
        self.phases = np.arange(1, points + 1) / points
        self.whole = rows.windows.whole
        if rows.windows.weights is None:
            self.x = np.sort(readings)
            below = np.arange(len(rows) + 1.0)
        else:
            self.x, order = sort_with_order(readings)
            below = np.append(0, np.cumsum(rows.windows.weights[order]))
        self.below: Floats = below / below[-1]

    @cached_property
    def places(self) -> Floats:
        """The `p` for which the estimate can rise in `(p, p + 1]`: the place of each reading, and the one before."""
        units = (self.x - self._slack(self.x) - self.start) / self.width
        held = np.ceil(units, out=units)[np.append(True, units[1:] != units[:-1])]
        places = np.union1d(held - 2, held - 1)
        if len(places) * self.points > MOST_GRID_POINTS:
            raise InputError(
                f"the two-stage grid would have {len(places) * self.points:,} points, and at most "
                f"{MOST_GRID_POINTS:,} are allowed: choose a larger delta, or another method"
            )
        return places

    def position(self, phase: Floats | float) -> Floats:
        """The reading at each place (a line) and phase (a column)."""
        return np.asarray(self.start + self.width * self.places[:, None] + self.width * phase)

    def count(self, phase: Floats | float) -> Ints:
        at = self.position(phase)
        return np.searchsorted(self.x, at + self._slack(at), "right")

    def cdf(self, phase: Floats | float) -> Floats:
        return self.below[self.count(phase)]

    def _slack(self, at: Floats) -> Floats:
        return tie_slack(np.zeros(1) if self.whole else at, abs(self.start) + self.width, self.width)


def estimate_distribution(grid: Grid) -> Distribution:
    """The running maximum of `G*` along the grid, in the user's units."""
    rises = np.diff(np.maximum.accumulate(raw_estimate(grid).ravel()), prepend=0)
    carries = np.flatnonzero(rises > _LEAST_MASS)
    place, column = np.divmod(carries, grid.points)
    atoms = grid.width * (grid.places[place] + grid.phases[column])
    return Distribution(atoms, atoms, rises[carries] / rises[carries].sum())


def raw_estimate(grid: Grid) -> Floats:
    """`G*` on the grid: `W`, held between `F(y)` and `F(y + 1)`."""
    cdf = grid.cdf(grid.phases)
    slopes = (grid.cdf(grid.phases + grid.h) - cdf) / grid.h
    w = np.cumsum(slopes, axis=0) if grid.tilt.is_flat else _TiltedSums(grid).w(slopes)
    return np.clip(w, cdf, grid.cdf(grid.phases + 1))


class _TiltedSums:
    """`W(y) = Q(y) / q(y) - (integral of f(t + 1) Q(t) from y - 1 to y) + (integral of dF up to y)`.

    `f` is taken relative to its value in the middle of each place, and `Q` to the largest `1 / f` so far.
    """

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.tilt = grid.tilt
        self._middles = self.tilt.log_f(self._position(0.5))
        self._levels = self._middles[:, 0]  # log f in the middle of each place, but for a constant
        if self.tilt.rate is not None:
            self._levels = -self.tilt.rate * grid.width * (grid.places - grid.places[len(grid.places) // 2])
        self._scales = np.maximum.accumulate(-self._levels)

    def w(self, slopes: Floats) -> Floats:
        grid = self.grid
        own, following, smoothed = np.zeros((3, *slopes.shape))
        for column, nodes, weights in self._panels():
            f = self._f(nodes)
            q_sums, earlier_q_sums = self._sum_down(weights / f)
            own[:, column] += (f * earlier_q_sums).sum(axis=1)
            following[:, column] += (self._f(nodes + 1) * q_sums).sum(axis=1)
            smoothed[:, column] += weights.sum(axis=1)
        # Of the range from y - 1 to y, the phases above that of y are in the place before.
        integral = np.cumsum(following, axis=1)
        integral[:, :-1] += np.cumsum(own[:, :0:-1], axis=1)[:, ::-1]
        start = self._position(grid.phases)
        inverse_q = np.exp(self.tilt.log_integral(start, grid.width) - self._middles) / grid.width
        scaled = self._sum_down(slopes / self._f(grid.phases))[0] * inverse_q - integral
        growth = np.exp(np.minimum(self._scales + self._levels, _MOST_LOG_GROWTH))[:, None]
        return np.asarray(growth * scaled + np.cumsum(smoothed).reshape(slopes.shape))

    def _position(self, phase: Floats | float) -> Floats:
        """An exponential has the same shape in every place, so one line near 0 serves for all."""
        return self.grid.position(phase) if self.tilt.rate is None else np.atleast_2d(self.grid.width * phase)

    def _f(self, phase: Floats) -> Floats:
        return np.exp(self.tilt.log_f(self._position(phase)) - self._middles)

    def _sum_down(self, terms: Floats) -> tuple[Floats, Floats]:
        """Sums over this place and all earlier ones, and over the earlier ones alone."""
        terms = terms * np.exp(-self._levels - self._scales)[:, None]
        earlier = np.zeros_like(terms)
        _carry_down(terms, np.exp(-np.diff(self._scales)), earlier)
        return earlier + terms, earlier

    def _panels(self) -> Iterator[tuple[int, Floats, Floats]]:
        """A column of the grid, phases within it, and each place's weights for integrating against `dF` there."""
        pending = [(j, j / self.grid.points, (j + 1) / self.grid.points) for j in range(self.grid.points)]
        halvings = 0
        while pending:
            column, low, high = pending.pop()
            middle = (low + high) / 2
            nodes = (low + high + (high - low) * quadrature.NODES) / 2
            if self.tilt.rate is not None:
                # Each integrand is dF times a ratio of f at points whole widths apart, which is constant.
                yield column, np.array([middle]), self._weights(low, high).sum(axis=1, keepdims=True)
            elif halvings > _MOST_PANELS or self._resolved(nodes, high - low):
                yield column, nodes, self._weights(low, high)
            else:
                halvings += 1
                pending[:0] = (column, low, middle), (column, middle, high)

    def _resolved(self, nodes: Floats, share: float) -> bool:
        at = self.grid.position(nodes)
        own, following = self.tilt.log_f(at), self.tilt.log_f(at + self.grid.width)
        rounding = np.spacing(np.abs(at[:, 0])) / self.grid.width
        return bool(quadrature.resolved(np.array((own, -own, following)), np.array(share), rounding).all())

    def _weights(self, low: float, high: float) -> Floats:
        """The integral against `dF` of the polynomial that is 1 at each node and 0 at the others."""
        grid = self.grid
        to_weights = np.ones((1, 2)) if self.tilt.rate is not None else quadrature.TO_ANTIDERIVATIVE
        moments = np.zeros((len(grid.places), to_weights.shape[1]))
        for sign, shift in ((1.0, grid.h), (-1.0, 0.0)):  # dF is a difference of F; each is integrated by parts
            first, stop = grid.count(np.array([low, high]) + shift).T.copy()
            middles = grid.position((low + high) / 2 + shift)[:, 0].copy()
            _add_moments(grid.x, grid.below, first, stop, middles, 2 / (high - low) / grid.width, sign, moments)
            moments += sign * grid.below[stop, None]
        return np.asarray(moments @ to_weights.T * ((high - low) / 2 / grid.h))


@kernel
def _add_moments(
    x: Floats, below: Floats, first: Ints, stop: Ints, middles: Floats, stretch: float, sign: float, moments: Floats
) -> None:
    """Subtract the weighted sums of the Chebyshev polynomials at the readings of each place's panel."""
    for place in range(len(first)):
        for i in range(first[place], stop[place]):
            t = min(max((x[i] - middles[place]) * stretch, -1.0), 1.0)
            weight = sign * (below[i + 1] - below[i])
            term, next_term = weight, weight * t
            for degree in range(moments.shape[1]):
                moments[place, degree] -= term
                term, next_term = next_term, 2 * t * next_term - term


@kernel
def _carry_down(terms: Floats, decay: Floats, earlier: Floats) -> None:
    for place in range(1, len(terms)):
        for column in range(terms.shape[1]):
            earlier[place, column] = (earlier[place - 1, column] + terms[place - 1, column]) * decay[place - 1]
