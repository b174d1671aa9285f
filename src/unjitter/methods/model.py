"""What a method learns, and how that answers for rows, whether fitted or new."""

from dataclasses import dataclass

from unjitter.core import posterior, tilted_posterior
from unjitter.core.arrays import Floats
from unjitter.core.distribution import Distribution
from unjitter.core.rows import Rows


@dataclass(frozen=True, eq=False)
class Model:
    """Bayes' rule against a distribution. A method that estimates rows in another way overrides its methods.

    Results have one entry for each row that is present.
    """

    distribution: Distribution

    def estimates(self, rows: Rows) -> Floats:
        return self.moments(rows)[0]

    def moments(self, rows: Rows) -> tuple[Floats, Floats]:
        """Each row's estimate, and the squared error that it should have."""
        if rows.tilt is not None:
            return tilted_posterior.moments(self.distribution, rows.windows, rows.tilt)
        return posterior.moments(self.distribution, rows.windows)

    def quantiles(self, rows: Rows, levels: Floats) -> Floats:
        """Quantiles of each row's true value, a line for each level."""
        if rows.tilt is not None:
            return tilted_posterior.quantiles(self.distribution, rows.windows, rows.tilt, levels)
        return posterior.quantiles(self.distribution, rows.windows, levels)
