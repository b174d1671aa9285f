"""The two-stage procedure on the user's rows."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import ClassVar

import numpy as np

from unjitter.estimators.posterior import Posterior
from unjitter.estimators.thesis.assumptions import check_bandwidth, one_noise
from unjitter.estimators.thesis.two_stage import Grid, estimate_distribution
from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.observations import UNBOUNDED, Observations
from unjitter.likelihoods.tilted_posterior import holds_mass
from unjitter.numerics.arrays import Floats
from unjitter.numerics.errors import InputError

# The finest grid of the two-stage procedure, in points per width.
FINEST_GRID = 1_000_000


@dataclass(frozen=True)
class TwoStage:
    """Estimate the distribution of the true values, then use Bayes' rule against it.

    The distribution comes from differences of the readings' distribution function over a bandwidth `h`, and has its
    atoms on the multiples of `delta`, which is 1 over a whole number. Both are shares of the width of the noise. By
    default `h = (log n / n) ** (1/4)` and `delta = 1 / ceil(1 / h)`.

    References
    ----------
    Y. Nogami (1975), A Non-Regular Squared-Error Loss Set Compound Estimation Problem, chapter I, section 2.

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
        if not 1 <= points <= FINEST_GRID or abs(points - round(points)) > 1e-9 * points:
            raise InputError(f"delta must be 1/N for a whole N from 1 to {FINEST_GRID:,}, not {self.delta!r}")

    def fit(self, rows: Observations) -> Posterior:
        counted = rows.counted
        readings, tilt = one_noise(counted, self.name)
        h, points = self.grid_for(counted.windows.total)
        grid = Grid.of(readings, counted.windows.weights, tilt.noise, h, points, rows.windows.whole)
        distribution = estimate_distribution(grid, tilt)
        if rows.bounds != UNBOUNDED:
            distribution = Distribution.of_values(np.clip(distribution.low, *rows.bounds), distribution.mass)
        return TwoStagePosterior(distribution)

    def grid_for(self, n: float) -> tuple[float, int]:
        """The `h` and `1 / delta` that are used on `n` rows."""
        n = max(n, 2)  # one row would give no bandwidth
        h = (math.log(n) / n) ** 0.25 if self.h is None else float(self.h)
        points = math.ceil(min(1 / h, 1e18) - 1e-9) if self.delta is None else round(1 / self.delta)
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
