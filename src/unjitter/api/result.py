"""What `fit` and `fit_intervals` return."""

import html
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unjitter.api.analysis import Analysis
from unjitter.api.distributions import ScaledDistribution, encoded
from unjitter.api.summary import SUMMARY_LEVEL, Summary
from unjitter.api.types import StatedNoise, Values
from unjitter.data.columns import as_column
from unjitter.data.containers import like, shaped
from unjitter.data.measurements import EncodedRows
from unjitter.data.stated_noise import as_noise
from unjitter.likelihoods.distribution import Distribution
from unjitter.numerics.arrays import Interval
from unjitter.numerics.errors import InputError
from unjitter.plots.scene import Panel

if TYPE_CHECKING:
    from collections.abc import Sequence

    from matplotlib.axes import Axes


class Fit:
    """The distribution of the true values, and what it says of each row. Everything is worked out when first asked for.

    Results for rows are NumPy arrays in the shape and order of the input, with NaN (or NaT) for a row that is missing
    or has an open end. Times with a zone come back in the container that they came in, as NumPy has no zones.

    Examples
    --------
    >>> import unjitter as uj
    >>> fit = uj.fit_intervals([0, 2, 2, 2], [1, 3, 3, 3], method="npmle")
    >>> fit.estimates
    array([0.5, 2.5, 2.5, 2.5])
    >>> print(fit.distribution.cdf(1.5))
    0.25
    """

    def __init__(self, analysis: Analysis, container: Values = None) -> None:
        self._analysis, self._scale, self._container = analysis, analysis.settings.scale, container

    @property
    def distribution(self) -> Distribution | ScaledDistribution:
        """The distribution of the true values, with `cdf`, `pdf`, `sf`, `ppf`, `mean`, `var`, `std` and `rvs`."""
        core = self._analysis.distribution
        return core if self._scale.is_identity else ScaledDistribution(core, self._scale)

    @cached_property
    def estimates(self) -> NDArray[Any]:
        """Each row's true value, as its posterior mean."""
        return self._for_rows(self._analysis.row_estimates())  # type: ignore[no-any-return]

    def estimate_interval(self, level: float = 0.9) -> Interval:
        """`.low` and `.high` for each row, which hold its true value with probability `level`."""
        return Interval(*map(self._for_rows, self._analysis.row_intervals(level)))

    @property
    def expected_rmse(self) -> float | np.timedelta64:
        """The root mean squared error that the estimates should have."""
        return self._scale.decode_width(self._analysis.errors[0])

    @property
    def midpoint_rmse(self) -> float | np.timedelta64:
        """The same for the middle of each window, which is the best guess from a row alone."""
        return self._scale.decode_width(self._analysis.errors[1])

    def cdf_interval(self, t: Values, level: float = 0.95) -> Interval:
        """A confidence interval for the share of true values at or below each `t`."""
        at = encoded(t, self._scale)
        return Interval(*(np.reshape(end, at.shape)[()] for end in self._analysis.confidence.cdf(at.ravel(), level)))

    def quantile_interval(self, p: ArrayLike, level: float = 0.95) -> Interval:
        """A confidence interval for each quantile. A limit that the data leave open is infinite (NaT for times)."""
        shares = np.asarray(p, float)
        if not ((shares >= 0) & (shares <= 1)).all():
            raise InputError("a quantile's level must lie between 0 and 1")
        ends = self._analysis.confidence.quantile(shares.ravel(), level)
        return Interval(*(self._scale.present(np.reshape(end, shares.shape)) for end in ends))

    def mean_interval(self, level: float = 0.95) -> Interval:
        """A confidence interval for the mean of the true values."""
        return Interval(*map(self._scale.present, self._analysis.confidence.mean(level)))

    def predict(self, x: Values, noise: StatedNoise | None = None) -> NDArray[Any]:
        """Estimates for new readings, which have the fitted noise unless `noise` is given. A series stays one."""
        stated = None if noise is None else as_noise(noise)
        return self._predict(x, self._analysis.settings.readings(as_column(x, "the readings"), stated))  # type: ignore[no-any-return]

    def predict_intervals(self, low: Values, high: Values) -> NDArray[Any]:
        """Estimates for new rows whose true values lie between `low` and `high`."""
        ends = as_column(low, "the low ends"), as_column(high, "the high ends")
        return self._predict(low, self._analysis.settings.intervals(*ends))  # type: ignore[no-any-return]

    def plot(self, ax: "Axes | Sequence[Axes] | None" = None, kind: Panel | None = None) -> "Axes":
        """Draw the fit with Matplotlib, and return the first axes.

        With no `ax`, a new figure gets every panel. One axes gets the distribution with its confidence band (for a
        sequence, the series with its windows), or the panel that `kind` names. Several get one panel each.
        """
        from unjitter.plots.figures import plot_fit

        return plot_fit(self._analysis.scene(), ax, kind)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the distribution and the settings, but not the rows, as JSON that `unjitter.load` reads."""
        from unjitter.io.output import Outputs

        text = self._analysis.to_json()
        with Outputs(path) as outputs, outputs.open(path) as file:
            file.write(text.encode())

    def __repr__(self) -> str:
        return "\n".join(Summary.of(self._analysis, None if self._analysis.loaded else SUMMARY_LEVEL).lines())

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"

    def _for_rows(self, values: NDArray[Any]) -> Any:
        if self._container is None:
            return shaped(values, self._analysis.sample.shape)
        return like(self._container, values, self._scale.zone)

    def _predict(self, data: Values, sample: EncodedRows) -> Any:
        if self._analysis.sequence:
            sample.check_is_series()
        values = sample.restore(self._analysis.posterior.estimates(sample.rows) if len(sample.rows) else np.empty(0))
        zone = self._scale.zone
        return shaped(values, sample.shape) if isinstance(data, list | tuple) and not zone else like(data, values, zone)
