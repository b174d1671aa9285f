"""The public functions."""

from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unjitter.api.analysis import Analysis
from unjitter.api.distributions import ScaledNpmle
from unjitter.api.fitting import Fitter, gather, group_warnings, warn
from unjitter.api.result import Fit
from unjitter.api.types import Container, Pair, StatedNoise, Value, Values
from unjitter.data.bins import as_bins
from unjitter.data.columns import as_column
from unjitter.data.containers import like, shaped
from unjitter.data.groups import split
from unjitter.data.line_list import LineList
from unjitter.data.measurements import Measurements, Settings, as_weights
from unjitter.data.scales import choose_scale
from unjitter.data.times import in_zone
from unjitter.estimators.registry import Method
from unjitter.likelihoods.distribution import Npmle
from unjitter.likelihoods.observations import Tail
from unjitter.likelihoods.tilt import Shape
from unjitter.likelihoods.windows import Closed
from unjitter.numerics.arrays import Interval
from unjitter.numerics.errors import InputError
from unjitter.solvers.mle import maximum_likelihood


def denoise(
    x: Container,
    noise: StatedNoise,
    *,
    bounds: Pair | None = None,
    step: Value = None,
    tilt: str | Shape | None = None,
    sequence: bool = False,
    by: Values = None,
    weights: Values = None,
    shared: Values = None,
    method: Method = "auto",
    check: bool = True,
) -> Container:
    """Estimate the true value behind each reading, where `reading = truth + noise`.

    The distribution of the true values is learned from all the readings. Each estimate is then the mean of that
    distribution within the row's window (empirical Bayes).

    Parameters
    ----------
    x
        Numbers, dates, times or durations: a list, an array of any shape, or a pandas, Polars or Arrow series.
    noise
        The two ends of uniform noise, such as `(0, 8)` or `("-7d", "7d")`; a sum of `Uniform`, `Normal` and `Laplace`;
        or a continuous SciPy distribution. Its numbers may have one value for each row.
    bounds
        The lowest and highest that a true value can be; None leaves a side open.
    step
        Truth and noise are whole steps of this size, and both ends of the noise can occur. Dates imply one day.
    tilt
        Noise whose density is proportional to this function of the reading, or a name: `"exponential:0.5"`.
    sequence
        The rows are evenly spaced in time, so borrow from the neighbours. A missing reading is a gap.
    by
        A label for each row. Each group is fitted alone, in parallel through joblib.
    weights
        How many times each row counts.
    shared
        A label for each row, such as its patient. Rows with one label share one draw of the noise.
    method
        `"auto"`, `"npmle"`, `"midpoint"`, `"two-stage"`, `"theta-t"`, `"phi"`, or a procedure from `unjitter.compound`.
    check
        Refuse readings that clearly contradict the stated noise.

    Returns
    -------
    The estimates, in the same kind of container as `x`. A missing reading stays missing.

    References
    ----------
    Y. Nogami (1975), A Non-Regular Squared-Error Loss Set Compound Estimation Problem, Michigan State University.

    Examples
    --------
    >>> readings = 1.5 + np.random.default_rng(0).uniform(0, 8, 2000)
    >>> print(np.median(denoise(readings, noise=(0, 8))).round(1))
    1.5
    """
    measurements = Measurements.of_readings(x, noise, weights, bounds, step, tilt).sharing(shared)
    fitter = Fitter(method, sequence, check)
    if by is None:
        estimates, warning = _estimate(fitter.fit(measurements))
        warn(warning)
    else:
        results = list(fitter.fit_groups(measurements, split(by, measurements.shape), _estimate))
        estimates = gather([(group, found) for group, (found, _) in results], int(np.prod(measurements.shape)))
        warn(" ".join(group_warnings([(group, warning) for group, (_, warning) in results])))
    return like(x, estimates, measurements.scale.zone)  # type: ignore[no-any-return]


def fit(
    x: Values,
    noise: StatedNoise,
    *,
    bounds: Pair | None = None,
    step: Value = None,
    tilt: str | Shape | None = None,
    sequence: bool = False,
    weights: Values = None,
    shared: Values = None,
    method: Method = "auto",
    check: bool = True,
) -> Fit:
    """Learn the distribution of the true values from noisy readings, by the method of `denoise`.

    Parameters
    ----------
    x, noise, bounds, step, tilt, sequence, weights, shared, method, check
        As in `denoise`.

    Examples
    --------
    >>> readings = 1.5 + np.random.default_rng(0).uniform(0, 8, 2000)
    >>> latency = fit(readings, noise=(0, 8))
    >>> print(latency.distribution.ppf(0.5).round(1), latency.predict(7.0).round(1))
    1.5 1.5
    """
    measurements = Measurements.of_readings(x, noise, weights, bounds, step, tilt).sharing(shared)
    return _finished(Fitter(method, sequence, check), measurements, x)


def fit_intervals(
    low: Values,
    high: Values,
    *,
    weights: Values = None,
    closed: Closed = "right",
    bounds: Pair | None = None,
    step: Value = None,
    mean: Value = None,
    tail: Tail | None = None,
    truncation: Pair | None = None,
    beyond: Value = None,
    method: Method = "auto",
) -> Fit:
    """Learn the distribution of true values that are each known only to lie between `low` and `high`.

    The windows must not depend on the true values in any way other than by holding them.

    Parameters
    ----------
    low, high
        The ends of each row's window. Equal ends are an exact value, and an infinite end (for times, a missing one)
        is open.
    closed
        Which ends belong to a window: `"right"` is `(low, high]`; or `"left"`, or `"both"`.
    weights, bounds, step, method
        As in `denoise`.
    mean, tail
        As in `fit_bins`, for windows that do not overlap.
    truncation
        Each row was seen only because its value lay within these two limits, such as `(entry, None)` for late entry.
        None is no limit, and `closed` applies to them too.
    beyond
        Give the distribution of the values above this one.

    References
    ----------
    B. W. Turnbull (1976), The empirical distribution function with arbitrarily grouped, censored and truncated data,
    Journal of the Royal Statistical Society B 38, 290-295.

    Examples
    --------
    >>> fit_intervals([2, 6, 1, 5], [2, 6, 7, np.inf], method="npmle").estimates.round(2)
    array([2.  , 6.  , 4.67,  nan])
    """
    measurements = Measurements.of_intervals(low, high, closed, weights, bounds, step)
    return _finished(Fitter(method), measurements.knowing(mean, tail).truncated(truncation, beyond), low)


def fit_delays(
    start_low: Values,
    start_high: Values,
    end_low: Values,
    end_high: Values,
    cutoff: Value = None,
    growth: float = 0,
    weights: Values = None,
    method: Method = "auto",
) -> Fit:
    """Learn the distribution of the delay between two events that are each known only to within a window.

    Delays are continuous and not negative. A row's likelihood is the chance of its second event's window, given that
    its first event lay in its own, and that the second came by the cut-off. With dates or times, delays are durations.

    Parameters
    ----------
    start_low, start_high
        The window of the first event. A date is its whole day, so for one date give the same column twice.
    end_low, end_high
        The window of the second. An infinite `end_high` (for times, a missing one) means that it had not yet come.
    cutoff
        Only rows whose second event came by then were seen. The distribution is then that of the delays up to the
        longest that any row had time for.
    growth
        The rate at which first events grew, per unit of time, and for dates or times per day. It tilts each first
        event towards the end of its window.
    weights
        How many times each row counts.
    method
        `"auto"` or `"npmle"`.

    References
    ----------
    N. G. Reich, J. Lessler, D. A. T. Cummings and R. Brookmeyer (2009), Estimating incubation period distributions
    with coarse data, Statistics in Medicine 28, 2769-2784.

    S. W. Park and others (2024), Estimating epidemiological delay distributions for infectious diseases, medRxiv.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> infected = rng.uniform(0, 30, 4000)
    >>> ill = infected + rng.gamma(5, 1, 4000)
    >>> first, second = np.floor(infected[ill < 30]), np.floor(ill[ill < 30])
    >>> print(round(fit_delays(first, first + 1, second, second + 1, cutoff=30).distribution.mean()))
    5
    """
    return _finished(
        Fitter(method), LineList.of([start_low, start_high, end_low, end_high], cutoff, growth, weights), None
    )


def fit_bins(
    edges: Values,
    counts: Values,
    cumulative: bool = False,
    mean: Value = None,
    tail: Tail | None = None,
    *,
    closed: Closed = "right",
    method: Method = "auto",
) -> Fit:
    """Learn the distribution of true values from their histogram.

    Each bin keeps its share, and the shape within it is learned from the other bins, by the method of `denoise`.
    The bins are the fit's rows, so `estimates` has the mean within each that has two edges.

    Parameters
    ----------
    edges
        Ascending, and one more than the counts. The last may be `inf`, and the first `-inf`.
    counts
        How many values lie in each bin. They may be rates, or shares.
    cumulative
        Each count includes those of the bins below, as with Prometheus's `le`.
    mean
        The mean of the true values, if it is known, as from a histogram's sum. It also settles an open top bin.
    tail
        `"pareto"` models an open top bin by a power law. With neither this nor `mean`, what depends on it is NaN.
    closed
        The edge that a bin holds: `"right"` or `"left"`.
    method
        As in `denoise`.

    References
    ----------
    P. T. von Hippel, D. J. Hunter and M. Drown (2017), Better estimates from binned income data: interpolated CDFs
    and mean-matching, Sociological Science 4, 641-655.

    Examples
    --------
    >>> latency = fit_bins([0, 5, 10, 25, 50, 100, 250, 500, 1000], [149, 2234, 22714, 37408, 27968, 9085, 427, 15])
    >>> print(latency.distribution.ppf(0.99).round(-1))
    200.0
    """
    if closed == "both":
        raise InputError('a bin holds one of its edges: closed must be "right" or "left"')
    low, high, weights = as_bins(edges, counts, cumulative)
    if not weights.any():
        raise InputError("there is nothing to fit: every count is 0")
    measurements = Measurements.of_intervals(low, high, closed, weights)
    return _finished(Fitter(method), measurements.knowing(mean, tail), edges)


def npmle(
    low: Values,
    high: Values,
    weights: Values = None,
    closed: Closed = "right",
    *,
    truncation: Pair | None = None,
    beyond: Value = None,
) -> Npmle | ScaledNpmle:
    """The exact nonparametric maximum-likelihood estimate (Turnbull's) of the distribution of values in windows.

    The result has `low`, `high` and `mass` for the cells that carry mass, `cdf_bounds(t)`, `log_likelihood`, and a
    `gap` of at most 1e-9: no distribution's log-likelihood is higher by more than `gap` times the total weight.
    `ConvergenceError` is raised if that cannot be shown.

    With limits on both sides, the gap shows only that no small change helps. Under truncation the maximum may not
    exist, and the `InputError` then names the value from which it does.

    Parameters
    ----------
    low, high, weights, closed, truncation, beyond
        As in `fit_intervals`.

    References
    ----------
    B. W. Turnbull (1976), The empirical distribution function with arbitrarily grouped, censored and truncated data,
    Journal of the Royal Statistical Society B 38, 290-295.

    Examples
    --------
    >>> npmle([0, 1, 1, 2], [1, 2, 2, 3]).mass.round(9)
    array([0.25, 0.5 , 0.25])
    """
    ends = as_column(low, "the low ends", copy=False), as_column(high, "the high ends", copy=False)
    given = Measurements(ends, choose_scale(ends)).truncated(truncation, beyond)
    scale = given.scale.centred(ends, None)
    settings = Settings(scale, closed=closed, beyond=given.encoded_beyond(scale))
    sample = settings.intervals(*ends, as_weights(weights, ends[0].shape, copy=False), given.truncation)
    found = maximum_likelihood(sample.rows.counted)
    return found if sample.scale.is_identity else ScaledNpmle(found, sample.scale)


def windows(values: Values, event: Values = None, *, step: float | None = None, decimal: str | None = None) -> Interval:
    """Read one column of values and windows as the `(low, high)` that `fit_intervals` and `npmle` take.

    The ends are for the default, `closed="right"`. Bands such as `10-19` and `20-29` are made to meet, at 20. Text
    that could mean two things is an error that names the row.

    Parameters
    ----------
    values
        Numbers, pandas' `Interval`, or text: `1.2`, `<0.5`, `>=32`, `10-19`, `85+`, `Under $10,000`, `(0, 5]`. With
        `event`, times: numbers, dates or durations.
    event
        For each time, whether the event came then (1, true or yes) or had not yet come (0, false or no).
    step
        Give the `step` that the fit will have, so that `10-19` holds the steps from 10 to 19.
    decimal
        The decimal mark, `"."` or `","`, if the text leaves it open.

    Returns
    -------
    Two arrays. They are equal for an exact value, infinite for an open end (NaT for times), and NaN for a missing row.

    References
    ----------
    B. W. Turnbull (1976), The empirical distribution function with arbitrarily grouped, censored and truncated data,
    Journal of the Royal Statistical Society B 38, 290-295.

    Examples
    --------
    >>> low, high = windows(["<0.5", "1.2", "10-19", "20-29", "85+"])
    >>> print(low, high)
    [-inf  1.2 10.  20.  85. ] [ 0.5  1.2 20.  30.   inf]
    >>> print(*windows([2, 4, 5], event=["yes", "no", "yes"]))
    [2. 4. 5.] [ 2. inf  5.]
    """
    from unjitter.io.cells import Hints
    from unjitter.io.table import Spelling
    from unjitter.io.window_cells import read_events, read_windows
    from unjitter.io.window_input import as_cells

    if decimal not in (None, ".", ","):
        raise InputError(f'decimal must be "." or ",", not {decimal!r}')
    (cells, shape), hints = as_cells(values, "the values"), Hints(decimal, durations=False)
    if not cells.rows:
        raise InputError("there are no rows")
    if event is None:
        found = read_windows(cells, Spelling(), hints, None if step is None else as_column(step, "step"))
    else:
        found = read_events(cells, as_cells(event, "event")[0], Spelling(), hints)
    if zone := found.low.zone:  # NumPy has no zones
        typed = cells.text is None
        return Interval(*(like(values, end.values, zone) if typed else in_zone(end.values, zone) for end in found[:2]))
    return Interval(shaped(found.low.values, shape), shaped(found.high.values.copy(), shape))


def load(path: str | PathLike[str]) -> Fit:
    """Read a fit that `Fit.save` wrote. It holds no rows, and estimates new ones through `predict`.

    Parameters
    ----------
    path
        The JSON file, from this release or any earlier one.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fit_intervals([2, 6], [2, 6], method="npmle").save(f"{folder}/fit.json")
    ...     print(load(f"{folder}/fit.json").predict_intervals(1, 7))
    4.0
    """
    from unjitter.io.saved import Saved

    saved = Saved.read(path)
    return Fit(Analysis(saved.posterior, saved.settings, saved.method, saved.sequence, loaded=True))


def _estimate(fitted: Analysis) -> tuple[NDArray[Any], str | None]:
    return fitted.row_estimates(), fitted.warning


def _finished(fitter: Fitter, measurements: Measurements, data: Values) -> Fit:
    fitted = fitter.fit(measurements)
    warn(fitted.warning)
    return Fit(fitted, data if fitted.settings.scale.zone else None)
