"""One fit in the core's units: the rows, the posterior, and what follows from them. `Fit` and the commands show it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unjitter.data.measurements import EncodedRows, Settings
from unjitter.estimators.mixture import Mixture, MixturePosterior
from unjitter.estimators.posterior import Posterior
from unjitter.inference.confidence import Confidence, check_counts
from unjitter.inference.row_intervals import expected_errors, row_interval
from unjitter.likelihoods.distribution import Distribution
from unjitter.numerics.arrays import Floats, Interval
from unjitter.numerics.errors import InputError
from unjitter.plots.scene import Scene


@dataclass(eq=False)
class Analysis:
    """All is worked out when first asked for. With `loaded`, the posterior did not come from the `fitted` rows."""

    posterior: Posterior
    settings: Settings
    method: str
    sequence: bool = False
    fitted: EncodedRows | None = None
    warning: str | None = None
    loaded: bool = False

    @property
    def sample(self) -> EncodedRows:
        if self.fitted is None:
            raise InputError("a saved fit holds no rows: it offers distribution, predict, predict_intervals and plot")
        return self.fitted

    @cached_property
    def default(self) -> MixturePosterior:
        """The default method's posterior, which supplies what another method lacks. This is its only second fit."""
        return self.posterior if isinstance(self.posterior, MixturePosterior) else Mixture().fit(self.sample.rows)

    @property
    def distribution(self) -> Distribution:
        """The thesis's one-stage rules have none of their own."""
        return self.posterior.distribution if len(self.posterior.distribution.mass) else self.default.distribution

    @property
    def estimates(self) -> Floats:
        return self._moments[0]

    @cached_property
    def errors(self) -> tuple[float, float]:
        """The expected root mean squared errors of the estimates and of the midpoints."""
        rows, (estimates, squared) = self.sample.rows, self._moments
        if not self.posterior.is_calibrated:
            mean, variance = self.default.moments(rows)
            squared = variance + (estimates - mean) ** 2
        return expected_errors(rows, estimates, squared, self.sample.stretches())

    @cached_property
    def confidence(self) -> Confidence:
        if self.loaded:
            raise InputError("confidence intervals need the fitted rows, which a saved fit does not hold")
        check_counts(self.sample.rows)
        return Confidence(self.sample.rows.counted, self.distribution, self.default)

    @property
    def has_confidence(self) -> bool:
        try:
            return bool(self.confidence)
        except InputError:
            return False

    def band(self, at: Floats, level: float) -> Interval | None:
        """Confidence limits at each point, or None for a fit that can have none."""
        return self.confidence.cdf(at, level) if self.has_confidence else None

    def row_estimates(self) -> NDArray[Any]:
        """Flat, in the user's units, and with one for each given row."""
        return self.sample.restore(self.estimates)

    def row_intervals(self, level: float) -> list[NDArray[Any]]:
        judge = self.posterior if self.posterior.is_calibrated else self.default
        return [self.sample.restore(end) for end in row_interval(self.sample.rows, judge, level, self.estimates)]

    def scene(self) -> Scene:
        settings, rows = self.settings, None if self.fitted is None else self.fitted.rows
        estimates = np.empty(0) if rows is None else self.estimates
        return Scene(self.distribution, settings, rows, estimates, self.band, self.sequence)

    def to_json(self) -> str:
        from unjitter.io.disclosure import without_rows
        from unjitter.io.saved import Saved

        posterior = self.posterior if self.loaded else without_rows(self.posterior, self.sample)
        return Saved(posterior, self.settings, self.method, self.sequence).to_json()

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        return self.posterior.moments(self.sample.rows)
