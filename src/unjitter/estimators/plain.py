"""The two methods that smooth nothing: the midpoint, and Bayes' rule against the NPMLE."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from unjitter.estimators.posterior import Posterior
from unjitter.likelihoods.distribution import NO_MASS, Distribution
from unjitter.likelihoods.observations import Observations
from unjitter.numerics.arrays import Floats
from unjitter.numerics.errors import InputError
from unjitter.solvers.mle import maximum_likelihood


@dataclass(frozen=True)
class PlugInNpmle:
    name: ClassVar[str] = "npmle"

    def fit(self, rows: Observations) -> Posterior:
        return Posterior(maximum_likelihood(rows.counted))


@dataclass(frozen=True)
class Midpoint:
    name: ClassVar[str] = "midpoint"

    def fit(self, rows: Observations) -> Posterior:
        if not rows.likelihood.is_flat:
            raise InputError('method "midpoint" cannot use a tilt, a delay, or any noise that is not uniform')
        if rows.truncation is not None:
            raise InputError('method "midpoint" cannot allow for truncation or a cut-off')
        windows = rows.counted.windows
        width = windows.high - windows.low
        if np.isinf(width).any():  # an open window has no midpoint, and leaving it out would bias the rest
            return MidpointPosterior(PlugInNpmle().fit(rows).distribution)
        return MidpointPosterior(Distribution.of_values(windows.low + width / 2, windows.weights))


@dataclass(frozen=True, eq=False)
class MidpointPosterior(Posterior):
    """Takes every window as flat. Its distribution is that of the midpoints, or with open ends the NPMLE."""

    is_calibrated: ClassVar[bool] = True
    trusts_shape: ClassVar[bool] = False

    def moments(self, rows: Observations) -> tuple[Floats, Floats]:
        return Posterior(replace(NO_MASS, step=rows.step)).moments(rows)

    def quantiles(self, rows: Observations, levels: Floats) -> Floats:
        return Posterior(NO_MASS).quantiles(rows, levels)
