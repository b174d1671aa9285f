"""What `fit` and `fit_intervals` return."""

import html
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unjitter.adapters.columns import as_column
from unjitter.adapters.containers import like, shaped
from unjitter.adapters.measurements import Sample, Setting, as_noise
from unjitter.api.distributions import ScaledDistribution, encoded
from unjitter.core.arrays import Floats, Interval
from unjitter.core.distribution import Distribution
from unjitter.core.errors import InputError
from unjitter.inference.confidence import Confidence
from unjitter.inference.row_intervals import row_interval, with_honest_errors
from unjitter.methods.model import Model

if TYPE_CHECKING:
    from collections.abc import Sequence

    from matplotlib.axes import Axes

Panel = Literal["distribution", "density", "estimates", "sequence"]


@dataclass(eq=False, repr=False)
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

    model: Model
    setting: Setting
    method: str
    sequence: bool = False
    fitted: Sample | None = None
    warning: str | None = None
    loaded: bool = False
    container: Any = field(default=None, init=False)

    @property
    def sample(self) -> Sample:
        if self.fitted is None:
            raise InputError("a saved fit holds no rows: it offers distribution, predict, predict_intervals and plot")
        return self.fitted

    @property
    def distribution(self) -> Distribution | ScaledDistribution:
        """The distribution of the true values, with `cdf`, `sf`, `ppf`, `mean`, `var`, `std` and `rvs`."""
        scale = self.setting.scale
        return self.model.distribution if scale.is_identity else ScaledDistribution(self.model.distribution, scale)

    @cached_property
    def estimates(self) -> Any:
        """Each row's true value, as its posterior mean."""
        return self._for_rows(self.flat_estimates())

    def estimate_interval(self, level: float = 0.9) -> Interval:
        """`.low` and `.high` for each row, which hold its true value with probability `level`."""
        return Interval(*map(self._for_rows, self.flat_interval(level)))

    @property
    def expected_rmse(self) -> Any:
        """The root mean squared error that the estimates should have."""
        return self.setting.scale.decode_width(self.errors[0])

    @property
    def midpoint_rmse(self) -> Any:
        """The same for the middle of each window, which is the best guess from a row alone."""
        return self.setting.scale.decode_width(self.errors[1])

    def cdf_interval(self, t: Any, level: float = 0.95) -> Interval:
        """A confidence interval for the share of true values at or below each `t`."""
        at = encoded(t, self.setting.scale)
        return Interval(*(np.reshape(end, at.shape)[()] for end in self.confidence.cdf(at.ravel(), level)))

    def quantile_interval(self, p: ArrayLike, level: float = 0.95) -> Interval:
        """A confidence interval for each quantile. A limit that the data leave open is infinite (NaT for times)."""
        shares = np.asarray(p, float)
        if not ((shares >= 0) & (shares <= 1)).all():
            raise InputError("a quantile's level must lie between 0 and 1")
        ends = self.confidence.quantile(shares.ravel(), level)
        return Interval(*(self.setting.scale.present(np.reshape(end, shares.shape)) for end in ends))

    def mean_interval(self, level: float = 0.95) -> Interval:
        """A confidence interval for the mean of the true values."""
        return Interval(*map(self.setting.scale.present, self.confidence.mean(level)))

    def predict(self, x: Any, noise: Any = None) -> Any:
        """Estimates for new readings, which have the fitted noise unless `noise` is given."""
        ends = None if noise is None else as_noise(noise)
        return self._predict(x, self.setting.readings(as_column(x, "the readings"), ends))

    def predict_intervals(self, low: Any, high: Any) -> Any:
        """Estimates for new rows whose true values lie between `low` and `high`."""
        ends = as_column(low, "the low ends"), as_column(high, "the high ends")
        return self._predict(low, self.setting.intervals(*ends))

    def plot(self, ax: "Axes | Sequence[Axes] | None" = None, kind: Panel | None = None) -> "Axes":
        """Draw the fit with Matplotlib, and return the first axes.

        With no `ax`, a new figure gets every panel. One axes gets the distribution with its confidence band (for a
        sequence, the series with its windows), or the panel that `kind` names. Several get one panel each.
        """
        from unjitter.plots.figures import plot_fit

        return plot_fit(self, ax, kind)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the distribution and the settings, but not the rows, as JSON that `unjitter.load` reads."""
        from unjitter.adapters.output import Outputs

        text = self.to_json()
        with Outputs(path) as outputs, outputs.open(path) as file:
            file.write(text.encode())

    def to_json(self) -> str:
        from unjitter.adapters.disclosure import without_rows
        from unjitter.adapters.saved import Saved

        model = self.model if self.loaded else without_rows(self.model, self.sample)
        return Saved(model, self.setting, self.method, self.sequence).to_json()

    def __repr__(self) -> str:
        from unjitter.api.summary import Summary

        return "\n".join(Summary.of(self, None if self.loaded else 0.95).lines())

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"

    # The rest serves the summary, the plots and the commands, mostly in the core's units.

    @cached_property
    def moments(self) -> tuple[Floats, Floats]:
        return self._honest_model.moments(self.sample.rows)

    @cached_property
    def confidence(self) -> Confidence:
        if self.loaded:
            raise InputError("confidence intervals need the fitted rows, which a saved fit does not hold")
        return Confidence(self.sample.rows, self.model)

    @cached_property
    def errors(self) -> tuple[float, float]:
        """The expected root mean squared errors of the estimates and of the midpoints."""
        rows, (estimates, squared) = self.sample.rows, self.moments
        windows, stretches = rows.windows, self.sample.stretches()
        with np.errstate(invalid="ignore", over="ignore"):
            if rows.noise is not None and rows.tilt is None and np.isinf(rows.bounds).all():
                width = rows.width or windows.high - windows.low
                of_midpoints = np.broadcast_to((width**2 - (rows.step or 0) ** 2) / 12, len(rows))
            else:
                of_midpoints = (squared + (estimates - (windows.low + windows.high) / 2) ** 2) / stretches**2
            squared = squared / stretches**2
        known = np.isfinite(estimates)
        weights = known if windows.weights is None else known * windows.weights
        if not weights.any():
            return np.nan, np.nan
        own, plain = ((part * weights).sum(where=known) / weights.sum() for part in (squared, of_midpoints))
        return float(np.sqrt(own)), float(np.sqrt(plain))

    def flat_estimates(self) -> NDArray[Any]:
        return self.sample.restore(self._estimates)

    def flat_interval(self, level: float) -> list[NDArray[Any]]:
        ends = row_interval(self.sample.rows, self._honest_model, level, self._estimates)
        return [self.sample.restore(end) for end in ends]

    @cached_property
    def _estimates(self) -> Floats:
        return self.moments[0] if "moments" in vars(self) else self.model.estimates(self.sample.rows)

    @cached_property
    def _honest_model(self) -> Model:
        return with_honest_errors(self.model, self.sample.rows)

    def _for_rows(self, values: NDArray[Any]) -> Any:
        if self.container is None:
            return shaped(values, self.sample.shape)
        return like(self.container, values, self.setting.scale.zone)

    def _predict(self, data: Any, sample: Sample) -> Any:
        if self.sequence:
            sample.check_is_series()
        values = sample.restore(self.model.estimates(sample.rows) if len(sample.rows) else np.empty(0))
        zone = self.setting.scale.zone
        return shaped(values, sample.shape) if isinstance(data, list | tuple) and not zone else like(data, values, zone)
