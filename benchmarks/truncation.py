"""Truncated rows and delays: `python -m benchmarks.truncation [speed|sweep|delays|growth]`.

Error is the mean squared difference from the true distribution function, over 19 of its quantiles.
"""

import sys
import warnings
from contextlib import suppress
from functools import partial

import numpy as np
from joblib import Parallel, delayed
from scipy import stats

import unjitter as uj
from benchmarks.common import holds, row, seconds, table

LEVELS = np.arange(1, 20) / 20
POPULATIONS = {
    "gamma": stats.gamma(2, scale=2),
    "wear-out": stats.weibull_min(4, scale=5),
    "lognormal": stats.lognorm(0.8, scale=3),
    "U-shaped": stats.beta(0.6, 0.6, scale=10),
}


def truncated(pattern, population, n, rng):
    """The low and high ends of `n` rows, and their limits."""
    truth, never = population.rvs(12 * n, random_state=rng), np.full(12 * n, np.inf)
    least = np.where(rng.random(12 * n) < 0.3, 0, rng.uniform(0, 4, 12 * n))
    most = never
    if pattern == "all enter late":
        least = rng.uniform(0, 5, 12 * n)
    elif pattern == "cut-off":
        least, most = np.zeros(12 * n), rng.uniform(0, 25, 12 * n)
    elif pattern.startswith("both sides"):
        most = (least := rng.uniform(-5, 12, 12 * n)) + 8
    seen = np.flatnonzero((least < truth) & (truth <= most))[:n]
    truth, least, most = truth[seen], least[seen], most[seen]
    low = high = truth
    if pattern in ("late entry", "all enter late"):
        leaves = least + rng.exponential(6, n)
        low, high = np.minimum(truth, leaves), np.where(truth <= leaves, truth, np.inf)
    elif pattern.endswith("visits"):
        visits = np.c_[least, least[:, None] + np.cumsum(rng.uniform(0.3, 2.5, (n, 5)), axis=1), never[:n]]
        after = (visits < truth[:, None]).sum(axis=1)
        low, high = visits[np.arange(n), after - 1], np.minimum(visits[np.arange(n), after], most)
    return low, high, (least, most)


TIMED = ["late entry", "entry and visits", "cut-off", "both sides"]


def speed(n=20_000):
    import surpyval

    table(f"{n:,} truncated rows", "Workload", "unjitter, ms", "Gap", "SurPyval, ms", "It converged", "Times as fast")
    ratios = []
    for pattern in [*TIMED, "both sides, visits"]:
        low, high, limits = truncated(pattern, POPULATIONS["gamma"], n, np.random.default_rng(0))
        kinds = np.select([low == high, np.isinf(high)], [0, 1], 2)
        ends = np.column_stack((low, np.where(np.isinf(high), low, high)))
        peer = partial(
            surpyval.Turnbull.fit, ends, kinds, tl=limits[0], tr=limits[1], turnbull_estimator="Kaplan-Meier"
        )
        own = partial(uj.npmle, low, high, truncation=limits)
        ours, theirs = seconds(own), seconds(peer)
        row(pattern, 1e3 * ours, f"{own().gap:.0e}", 1e3 * theirs, "yes" if peer().converged else "no", theirs / ours)
        ratios.append(theirs / ours)
    row("geometric mean of the first four", "", "", "", "", float(np.exp(np.log(ratios[:4]).mean())))


def judged(fit, npmle, population, most):
    """Both errors, of which the NPMLE's is NaN where it does not exist, and the coverage of three quantiles."""
    at, errors = population.ppf(LEVELS * population.cdf(most)), [np.nan, np.nan]
    for k, find in enumerate((lambda: fit.distribution, npmle)):
        with suppress(uj.InputError):
            errors[k] = np.nanmean((find().cdf(at) - LEVELS) ** 2)
    return [*errors, holds(fit.cdf_interval(at[1::8]), LEVELS[1::8]).mean()]


def measure_truncated(pattern, population, n, seed):
    low, high, limits = truncated(pattern, population, n, np.random.default_rng([n, seed]))
    fit = uj.fit_intervals(low, high, truncation=limits)
    return judged(fit, partial(uj.npmle, low, high, truncation=limits), population, limits[1].max())


def line_list(pattern, population, n, rng, growth=0.2, days=40):
    """The four ends, and the other arguments of `fit_delays`."""
    growing = pattern == "dates, growing, cut off"
    first = rng.uniform(0, days, 12 * n)
    if growing:
        first = np.log1p(np.expm1(growth * days) * first / days) / growth
    second = first + population.rvs(12 * n, random_state=rng)
    cutoff = days if pattern.endswith("cut off") else None
    first, second = (times[second <= (cutoff or np.inf)][:n] for times in (first, second))
    start, width, end, length = np.floor(first), 1, np.floor(second), 1
    if pattern == "stays of up to three weeks":
        width = rng.uniform(1, 21, n)
        start = first - width * rng.random(n)
    elif pattern == "weeks":
        start, width, end, length = 7 * np.floor(first / 7), 7, 7 * np.floor(second / 7), 7
    return (start, start + width, end, end + length), {"cutoff": cutoff, "growth": growth * growing}


def measure_delays(pattern, population, n, seed):
    ends, options = line_list(pattern, population, n, np.random.default_rng([n, seed]))
    most, fit = (options["cutoff"] or np.inf) - ends[0].min(), partial(uj.fit_delays, *ends, **options)
    return judged(fit(), lambda: fit(method="npmle").distribution, population, most)


def sweep(title, measure, patterns, seeds):
    columns = "Error over the NPMLE's", "Worst population", "Worst seed over the NPMLE's", "No NPMLE", "95% covers"
    table(title, "Pattern", "Rows", *columns, "Worst population")
    for pattern in patterns:
        for n, count in seeds.items():
            jobs = (delayed(measure)(pattern, each, n, seed) for each in POPULATIONS.values() for seed in range(count))
            own, npmle, covered = np.reshape(Parallel(-1)(jobs), (len(POPULATIONS), count, -1)).transpose(2, 0, 1)
            ratios = np.where(np.isnan(npmle), 0, own).sum(axis=1) / np.nansum(npmle, axis=1)
            errors = np.exp(np.log(ratios).mean()), ratios.max(), (own.max(axis=1) / np.nanmax(npmle, axis=1)).max()
            row(pattern, f"{n:,}", *errors, np.isnan(npmle).mean(), covered.mean(), covered.mean(axis=1).min())


def measure_growth(population, n, seed):
    ends, options = line_list("dates, growing, cut off", population, n, np.random.default_rng([n, seed]))
    fit = uj.fit_delays(*ends, **options)
    means = np.array([fit.distribution.mean(), np.mean(ends[2] - ends[0])]) / population.mean() - 1
    return [
        *means,
        holds(fit.quantile_interval(0.5), population.median()),
        holds(fit.mean_interval(), population.mean()),
    ]


def growth(seeds=100):
    columns = "Mean's bias, %", "Its root mean square error, %", "Bias as seen, %", "Median covered", "Mean covered"
    table("A line list that grows by 0.2 a day, cut off", "Delays", "Rows", *columns)
    delays = {"lognormal, mean 5.5": stats.lognorm(0.42, scale=5.05), "gamma, mean 5": stats.gamma(4, scale=1.25)}
    for name, population in delays.items():
        for n in (300, 2000, 10_000):
            own, seen, *covered = np.transpose(
                Parallel(-1)(delayed(measure_growth)(population, n, s) for s in range(seeds))
            )
            row(
                name,
                f"{n:,}",
                100 * own.mean(),
                100 * np.sqrt(np.mean(own**2)),
                100 * seen.mean(),
                *np.mean(covered, 1),
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    seeds = {100: 20, 1000: 10, 20_000: 4}
    lists = ["dates", "dates, cut off", "dates, growing, cut off", "stays of up to three weeks", "weeks"]
    parts = {
        "speed": speed,
        "sweep": partial(
            sweep, "Truncation", measure_truncated, [*TIMED, "all enter late", "both sides, visits"], seeds
        ),
        "delays": partial(sweep, "Delays", measure_delays, lists, seeds),
        "growth": growth,
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
