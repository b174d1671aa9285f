"""What an estimator is, and what it returns. docs/extending.md shows how to add one."""

from dataclasses import dataclass
from typing import ClassVar, Protocol, runtime_checkable

from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.observations import Observations
from unjitter.numerics.arrays import Floats


@dataclass(frozen=True, eq=False)
class Posterior:
    """Bayes' rule against a distribution. A method that estimates rows in another way overrides it.

    Results have one entry for each row that is present, whether fitted or new. A rule that takes its own estimate of
    the distribution for the truth is far too sure of itself, so unless `is_calibrated`, the default method's
    posterior is asked for the errors and the intervals.
    """

    distribution: Distribution
    is_calibrated: ClassVar[bool] = False
    # Whether a row's quantiles rest on the prior's shape between two ends, for which its interval must allow.
    trusts_shape: ClassVar[bool] = True

    def estimates(self, rows: Observations) -> Floats:
        return self.moments(rows)[0]

    def moments(self, rows: Observations) -> tuple[Floats, Floats]:
        """Each row's estimate, and the squared error that it should have."""
        return rows.likelihood.moments(self.distribution, rows.windows)

    def quantiles(self, rows: Observations, levels: Floats) -> Floats:
        """Quantiles of each row's true value, a line for each level."""
        return rows.likelihood.quantiles(self.distribution, rows.windows, levels)


@runtime_checkable
class Estimator(Protocol):
    """A dataclass of a method's settings, with the `name` that summaries show."""

    name: ClassVar[str]

    def fit(self, rows: Observations) -> Posterior: ...
