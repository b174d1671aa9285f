"""What is recovered inside bins: `python -m benchmarks.bins`.

Real values come from the folder named by UNJITTER_DATA, and are left out without it.
"""

import os

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from scipy import interpolate, stats

import unjitter as uj
from benchmarks import sweep_cases
from benchmarks.common import COLUMNS, holds, real_column, real_table, row, table

LEVELS = np.append(np.arange(5, 96, 5), 99) / 100
ROWS, SEEDS = 100_000, 6
POPULATIONS = {
    name: sweep_cases.POPULATIONS[name] for name in ("exponential", "wear-out", "lognormal", "many-decades", "pareto")
}
REAL = [(*source, "truth") for source in COLUMNS] + [
    ("serverless_latency", "latency_ms", "bins"),
    ("ames_house_prices", "price", "covariates"),
    ("concrete_strength", "strength", "covariates"),
    ("cps_wages", "wage", "covariates"),
]


def bin_edges(truth, rng):
    """Three ladders of edges for positive values. The last edge is past them all."""
    middle, shift = np.median(truth), rng.random()
    ladders = {
        "1-2.5-5": middle * 10**shift * np.outer(10.0 ** np.arange(-3, 9), [1, 2.5, 5]).ravel(),
        "doubling": middle * 2 ** (np.arange(-10, 30) + shift),
        "even": np.quantile(truth, 0.995) / 8 * (np.arange(1, 400) - 0.9 * shift),
    }
    for name, ladder in ladders.items():
        yield name, np.r_[0, ladder[ladder < truth.max()], np.r_[ladder[ladder >= truth.max()], 2 * truth.max()][0]]


def straight_lines(edges, counts):
    """The quantiles by Prometheus's rule."""
    upto = np.append(0, np.cumsum(counts)) / counts.sum()
    at = np.searchsorted(upto, LEVELS) - 1
    return edges[at] + np.diff(edges)[at] * (LEVELS - upto[at]) / np.diff(upto)[at]


def spline(edges, counts):
    """The quantiles by a monotone cubic on probit and logarithmic axes, and by straight lines beyond its ends."""
    upto = np.cumsum(counts) / counts.sum()
    inner = (counts > 0) & (upto < 1)
    if inner.sum() < 2:
        return straight_lines(edges, counts)
    curve = interpolate.PchipInterpolator(stats.norm.ppf(upto[inner]), np.log(edges[1:][inner]), extrapolate=False)
    found = np.exp(curve(stats.norm.ppf(LEVELS)))
    return np.where(np.isnan(found), straight_lines(edges, counts), found)


def values_of(source, rows, rng):
    if source in POPULATIONS:
        return POPULATIONS[source].rvs(rows, random_state=rng)
    values = real_column(*source)
    return values[values > 0]


def errors(source, seed, rows=ROWS):
    """For each ladder: the errors of the default, of it with the mean, of the spline and of lines; and the coverage."""
    rng = np.random.default_rng(seed)
    truth = values_of(source, rows, rng)
    quantiles = np.quantile(truth, LEVELS)
    found = []
    for _, edges in bin_edges(truth, rng):
        counts = np.diff(np.searchsorted(np.sort(truth), edges, "right"))
        fit, with_mean = uj.fit_bins(edges, counts), uj.fit_bins(edges, counts, mean=truth.mean())
        estimates = [each.distribution.ppf(LEVELS) for each in (fit, with_mean)]
        estimates += [spline(edges, counts), straight_lines(edges, counts)]
        wanted = POPULATIONS[source].ppf(LEVELS) if source in POPULATIONS else quantiles
        covered = holds(fit.quantile_interval(LEVELS), wanted).mean()
        found.append([*np.abs(np.log(estimates / quantiles)).mean(axis=1), covered])
    return found


def quantiles(sources, seeds=range(SEEDS), rows=ROWS):
    found = Parallel(-1)(delayed(errors)(source, seed, rows) for source in sources for seed in seeds)
    found = np.reshape(found, (len(sources), len(seeds), 3, 5))
    means = found.mean(axis=1)
    ratios = means[..., :3] / means[..., 3:4]
    worst = (found[..., 0] / means[:, None, :, 3]).max(axis=(1, 2))
    columns = "1-2.5-5", "Doubling", "Even", "Worst seed", "With the mean", "Spline", "95% cover"
    table("Error of the log quantile, as a share of straight lines'", "Values", *columns)
    for source, ratio, seed, mean in zip(sources, ratios, worst, means, strict=True):
        name = source if source in POPULATIONS else ".".join(source[:2])
        row(name, *ratio[:, 0], seed, *stats.gmean(ratio[:, 1:]), mean[:, 4].min())
    overall = stats.gmean(ratios.reshape(-1, 3))
    row(f"geometric mean: {overall[0]:.3f}", *stats.gmean(ratios[..., 0]), "", *overall[1:], "")


def deaths():
    table("Deaths by single year from five-year bands, in total variation", "Year", "Under 85", "Even spread")
    edges = np.r_[0, 1, 5:90:5, 111]
    errors = {}
    for year in range(1980, 2015):
        truth = real_table("bins", "deaths_by_age").filter(pl.col("year") == year)["deaths"].to_numpy()
        counts = np.add.reduceat(truth, edges[:-1])
        ours = np.diff(uj.fit_bins(edges, counts, closed="left").distribution.cdf(np.arange(86)))
        even = np.repeat(counts / np.diff(edges), np.diff(edges))[:85] / truth.sum()
        errors[year] = [np.abs(found - truth[:85] / truth.sum()).sum() / 2 for found in (ours, even)]
    for year in (1980, 2014):
        row(year, *errors[year])
    row("mean of 35", *np.mean(list(errors.values()), axis=0))


def gini(distribution):
    """One less the integral of the squared survival function over the mean, which is exact for even cells from 0."""
    after = 1 - np.cumsum(distribution.mass)
    before, widths = after + distribution.mass, distribution.high - distribution.low
    gaps = distribution.low - np.append(0, distribution.high[:-1])
    squared = gaps @ before**2 + widths @ (before**2 + before * after + after**2) / 3
    return 1 - squared / distribution.mean()


def county_errors(edges, counts, mean, truth):
    fits = uj.fit_bins(edges, counts, mean=mean), uj.fit_bins(edges, counts, tail="pareto")
    return [gini(fit.distribution) / truth - 1 for fit in fits]


def counties(first_rows=(0, 5)):
    table("Relative RMS error of counties' Gini, in percent", "Counties", "With the mean", 'With tail="pareto"')
    for first in first_rows:
        chosen = real_table("bins", "county_incomes")[first::10]
        bins = chosen.select("^from_.*$")
        edges = [float(name.removeprefix("from_")) for name in bins.columns] + [np.inf]
        cases = zip(bins.to_numpy(), chosen["true_mean"], chosen["true_gini"], strict=True)
        found = np.array(Parallel(-1)(delayed(county_errors)(edges, *case) for case in cases))
        row(f"every tenth, from row {first + 1}", *100 * np.sqrt(np.mean(found**2, axis=0)))


if __name__ == "__main__":
    has_data = bool(os.environ.get("UNJITTER_DATA"))
    quantiles([*POPULATIONS, *REAL * has_data])
    if has_data:
        deaths()
        counties()
