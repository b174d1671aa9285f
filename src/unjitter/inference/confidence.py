"""Confidence intervals for the distribution of the true values."""

from functools import cached_property

import numpy as np
from scipy.special import ndtri, stdtrit

from unjitter.estimators.mixture import MixturePosterior
from unjitter.inference.band import Band
from unjitter.inference.drawn_limits import DrawnLimits
from unjitter.inference.information import Ends, right_closed
from unjitter.inference.means import Mean, mean_of_exact_rows, mean_of_readings, mean_of_windows
from unjitter.inference.row_intervals import check_level
from unjitter.likelihoods.distribution import STEP_SLACK, Distribution, end_of_step
from unjitter.likelihoods.observations import Observations
from unjitter.likelihoods.tally import STEP_TOLERANCE, thin
from unjitter.numerics.arrays import Floats, Interval
from unjitter.numerics.errors import InputError
from unjitter.solvers.mle import npmle_of_tally

_ROWS_BEYOND = 5  # a quantile with fewer rows beyond it is not worth showing
# An estimate of the mean differs from the rows' own only by chance, unless a test at this level says otherwise.
_CHANCE = 1e-4
# Past this, a sample of the windows shows well enough where their ends lie.
_MOST_WINDOWS = 1 << 17


def check_counts(rows: Observations) -> None:
    weights = rows.windows.weights
    if weights is not None and (weights != np.rint(weights)).any():
        raise InputError("confidence intervals need weights that are counts, and some are fractional")


class Confidence:
    """Pointwise intervals, for the population that independent rows come from.

    They follow the rows, and not the `estimate` of the method that was chosen. The `default` method's posterior says
    how smooth the population may be; and for truncated rows, or a likelihood that has a shape, it gives the limits.
    """

    def __init__(self, rows: Observations, estimate: Distribution, default: MixturePosterior) -> None:
        self._rows, self._estimate, self._default = rows.as_independent(), estimate, default
        is_drawn = rows.likelihood.is_shaped or rows.truncation is not None
        self._drawn = DrawnLimits(self._rows, default) if is_drawn and default.draws else None
        self._limits: dict[float, tuple[Floats, Floats, Floats]] = {}

    @property
    def is_drawn(self) -> bool:
        return self._drawn is not None

    def cdf(self, t: Floats, level: float) -> Interval:
        rows = self._rows
        at = self._estimate.onto_atoms(t)
        places, lower, upper = self._limits_at(level)
        lattice = at if rows.step is None else end_of_step(at, rows.step)
        low = np.append(0, lower)[np.searchsorted(places + self._slack, lattice, "right")]
        high = np.append(upper, 1)[np.searchsorted(places - self._slack, lattice)]
        low, high = np.where(at >= self._range[1], 1, low), np.where(at < self._range[0], 0, high)
        return Interval(*(np.where(np.isnan(at), np.nan, limit)[()] for limit in (low, high)))

    def quantile(self, p: Floats, level: float) -> Interval:
        rows = self._rows
        places, lower, upper = self._limits_at(level)
        low = np.append(-np.inf, places - self._slack)[np.searchsorted(upper, p)] + (rows.step or 0) / 2
        high = np.append(places + self._slack, np.inf)[np.searchsorted(lower, p)] - (rows.step or 0) / 2
        return Interval(low.clip(*self._range)[()], high.clip(*self._range)[()])

    def mean(self, level: float) -> Interval:
        """A limit is infinite on a side where some row is open."""
        check_level(level)
        rows, windows = self._rows, self._rows.windows
        if windows.total < 2 or not self._has_ends:
            return Interval(*rows.bounds)
        direct = mean_of_readings(rows) or (mean_of_exact_rows(rows) if self._drawn is None else None)
        low, high = self._drawn.mean(level) if self._drawn and not direct else self._mean_from_rows(level, direct)
        low = -np.inf if windows.low.min() == -np.inf else low
        high = np.inf if windows.high.max() == np.inf else high
        if rows.mean is not None:  # that of these rows, and so an estimate of the population's
            reach = stdtrit(windows.total - 1, (1 + level) / 2) * self._estimate.std() / np.sqrt(windows.total - 1)
            low, high = min(max(low, rows.mean - reach), rows.mean), max(min(high, rows.mean + reach), rows.mean)
        return Interval(*np.clip([low, high], *self._range).tolist())

    def supports(self, p: float) -> bool:
        """Whether enough rows lie beyond a quantile, and it is not in an open tail."""
        enough = min(p, 1 - p) * self._rows.windows.total >= _ROWS_BEYOND - STEP_SLACK
        return bool(enough and np.isfinite(self._estimate.ppf(p)))

    def _mean_from_rows(self, level: float, direct: Mean | None) -> Interval:
        rows, windows = self._rows, self._rows.windows
        centre, variance, unknown = direct or mean_of_windows(
            self._band.ends, self._band.heights[0], rows.tally.high - rows.tally.low, rows.step or 0.0
        )
        reach = unknown + stdtrit(windows.total - 1, (1 + level) / 2) * np.sqrt(variance)
        low, high = centre - reach, centre + reach
        own = self._estimate.mean()
        if direct is None:  # where the rows say little, the limits of the distribution function say more
            places, lower, upper = self._limits_at(level)
            gaps = np.diff(places)
            low, high = max(low, places[-1] - gaps @ upper[1:]), min(high, places[-1] - gaps @ lower[:-1])
        # Sharp values pin the mean far better than the readings' average does, and then it is the average that errs.
        if abs(own - centre) < stdtrit(windows.total - 1, 1 - _CHANCE / 2) * np.sqrt(variance * rows.design_effect):
            low, high = min(low, own), max(high, own)
        return Interval(low, high)

    def _limits_at(self, level: float) -> tuple[Floats, Floats, Floats]:
        check_level(level)
        if not self._has_ends:
            return np.empty(0), np.empty(0), np.empty(0)
        if level not in self._limits:
            if self._drawn is None:
                self._limits[level] = self._band.places, *self._band.limits(ndtri((1 + level) / 2))
            else:
                self._limits[level] = self._drawn.places, *self._drawn.limits(level)
        return self._limits[level]

    @cached_property
    def _range(self) -> tuple[float, float]:
        """The least and the most that a value of this distribution can be."""
        rows = self._rows
        (lowest, highest), (least, most) = rows.bounds, rows.seen or rows.bounds
        return max(lowest, least, -np.inf if rows.beyond is None else float(np.nextafter(rows.beyond, np.inf))), min(
            highest, most
        )

    @cached_property
    def _has_ends(self) -> bool:
        return bool(np.isfinite(self._rows.windows.high).any() or np.isfinite(self._rows.windows.low).any())

    @cached_property
    def _band(self) -> Band:
        rows, tally = self._rows, self._rows.tally
        narrowest, widest, finite = rows.windows.widths
        width = rows.width or (widest if finite == len(rows) and widest < (1 + STEP_TOLERANCE) * narrowest else None)
        picked, counts = thin(tally.counts, _MOST_WINDOWS)
        sample = tally.take(picked)._replace(counts=counts)
        estimates = [self._default.distribution]
        stride = -(-len(tally.counts) // _MOST_WINDOWS)
        if width or stride == 1:  # windows of one width are thinned in order, which loses next to nothing
            estimates.append(npmle_of_tally(sample, rows))
        ends = Ends.of(right_closed(sample, rows))
        tally = right_closed(sample if width else tally, rows)
        return Band(tally, ends, estimates, atom_share=self._default.atom_share, width=width, stride=stride)

    @cached_property
    def _slack(self) -> float:
        """How far a place may be off: because the readings were rounded, or as a spike and a narrow bump look alike."""
        rows = self._rows
        if rows.parts is not None:
            return self._default.spike_uncertainty * rows.terms.core_width
        if (
            self._drawn is None
            and rows.width
            and rows.step is None
            and (step := rows.tally.step) < (1 - STEP_TOLERANCE) * rows.width
        ):
            return step / 2
        return 0.0
