"""The two-stage procedure on the user's rows."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import ClassVar

import numpy as np

from unjitter.estimators.posterior import Posterior
from unjitter.estimators.thesis.assumptions import check_bandwidth
from unjitter.estimators.thesis.two_stage import Grid, estimate_distribution
from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.observations import UNBOUNDED, Observations
from unjitter.likelihoods.tilted_posterior import holds_mass
from unjitter.numerics.arrays import Floats
from unjitter.numerics.errors import InputError

# The finest grid, in points per width. One finer would leave room for only a few widths.
FINEST_GRID = 1_000_000
# The reciprocal of a number such as 0.1 is whole to within this.
_NEARLY_WHOLE = 1e-9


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
