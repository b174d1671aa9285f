"""Time every public function, with its peak memory, at several sizes: `python -m benchmarks.features [NAME ...]`."""

import io
import sys
import tempfile
import tracemalloc
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from matplotlib.figure import Figure

import unjitter as uj
from benchmarks.common import row, seconds, sort_seconds, table
from benchmarks.workloads import windows
from unjitter.sklearn import Denoiser

SIZES = (100, 10_000, 100_000, 1_000_000)
UNIT = (0, 1)


def truth(n, rng):
    return np.where(rng.random(n) < 0.2, 3.3, rng.gamma(4, 0.6, n))


def readings(n, rng):
    return truth(n, rng) + rng.random(n)


def denoise(make, **options):
    return lambda n, rng: partial(uj.denoise, make(n, rng), UNIT, **options)


def by_row(name, draw):
    return lambda n, rng: partial(uj.denoise, readings(n, rng), UNIT, **{name: draw(n, rng)})


def own_widths(n, rng):
    widths = rng.lognormal(0, 0.5, n)
    return partial(uj.denoise, truth(n, rng) + widths * rng.random(n), (0, widths))


def rounded(make, **options):
    return denoise(lambda n, rng: np.ceil(make(n, rng)), **options)


def histogram(n, rng):
    counts, edges = np.histogram(truth(n, rng), max(n // 100, 5))
    return lambda: uj.fit_bins(edges, counts).distribution


def dates(n, rng):
    days = np.datetime64("2020-01-01") + (20 * truth(n, rng)).astype(int) + rng.integers(-7, 8, n)
    return partial(uj.denoise, days, ("-7d", "7d"))


def intervals(name):
    def job(n, rng):
        low, high = windows(name, n, rng)
        return lambda: uj.fit_intervals(low, high).estimates

    return job


def of_fit(use):
    """The time for `use` alone: each call gets a copy of one fit, with nothing cached but the posterior."""

    def job(n, rng):
        fit = uj.fit(x := readings(n, rng), UNIT)
        return lambda: use(uj.Fit(replace(fit._analysis)), x)

    return job


def plot(fit, x):
    figure = Figure()
    fit.plot(figure.subplots(3))
    figure.savefig(io.BytesIO())


def save_and_load(fit, x):
    with tempfile.TemporaryDirectory() as folder:
        fit.save(path := Path(folder, "fit.json"))
        uj.load(path)


def tilted(n, rng):
    return uj.compound.sample_readings(truth(n, rng), tilt="exponential:1", rng=rng)


def levy_distance(n, rng):
    return partial(uj.compound.levy_distance, truth(n, rng), np.full(n, 1 / n), truth(n, rng), np.full(n, 1 / n))


JOBS = {
    "denoise": denoise(readings),
    "sorted rows": denoise(lambda n, rng: np.sort(readings(n, rng))),
    "reversed rows": denoise(lambda n, rng: np.sort(readings(n, rng))[::-1]),
    "heavy ties": denoise(lambda n, rng: readings(n, rng).round(2)),
    "a far outlier": denoise(lambda n, rng: np.append(readings(n - 1, rng), 1e9)),
    "separate windows": denoise(lambda n, rng: 3.0 * rng.permutation(n) + rng.random(n)),
    "windows that hardly overlap": denoise(lambda n, rng: rng.uniform(0, n / 3, n)),
    "uneven weights": by_row("weights", lambda n, rng: np.ceil(rng.lognormal(1, 2, n))),
    "widths by row": own_widths,
    "bounds": denoise(readings, bounds=(0, None)),
    "a tilt": denoise(tilted, tilt="exponential:1"),
    "dates": dates,
    "groups of 500": by_row("by", lambda n, rng: rng.integers(1 + n // 500, size=n)),
    "sequence": denoise(lambda n, rng: np.cumsum(rng.laplace(0, 0.07, n)) + rng.random(n), sequence=True),
    "rounded": rounded(truth),
    "rounded, few alike": rounded(lambda n, rng: rng.normal(0, n / 30, n)),
    "rounded sequence": rounded(lambda n, rng: np.cumsum(rng.laplace(0, 0.07, n)), sequence=True),
    "fit_bins, a bin for 100 rows": histogram,
    "a pandas series": denoise(lambda n, rng: pd.Series(readings(n, rng))),
    "a Polars series": denoise(lambda n, rng: pl.Series(readings(n, rng))),
    "scikit-learn": lambda n, rng: partial(Denoiser(UNIT).fit_transform, readings(n, rng)[:, None]),
    **{
        f"method {name}": denoise(readings, method=name)
        for name in ("midpoint", "npmle", "two-stage", "theta-t", "phi")
    },
    **{f"fit_intervals, {name}": intervals(name) for name in ("two-visits", "1%-exact", "90%-exact")},
    "npmle, uneven weights": lambda n, rng: partial(uj.npmle, *windows("own-widths", n, rng), rng.lognormal(0, 2, n)),
    "estimate_interval": of_fit(lambda fit, x: fit.estimate_interval()),
    "expected_rmse": of_fit(lambda fit, x: fit.expected_rmse),
    "cdf_interval, 100 points": of_fit(lambda fit, x: fit.cdf_interval(np.linspace(0, 6, 100))),
    "quantile_interval and mean_interval": of_fit(lambda fit, x: (fit.quantile_interval(0.9), fit.mean_interval())),
    "predict": of_fit(lambda fit, x: fit.predict(x)),
    "distribution.cdf": of_fit(lambda fit, x: fit.distribution.cdf(x)),
    "distribution.rvs": of_fit(lambda fit, x: fit.distribution.rvs(len(x))),
    "plot": of_fit(plot),
    "save and load": of_fit(save_and_load),
    "levy_distance": levy_distance,
}


def peak_megabytes(call):
    """Of what Python and NumPy allocate."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def special_targets():
    rng, sort = np.random.default_rng(1), sort_seconds(10**6)
    table("Other sizes", "Job", "Measured")
    row("denoise, 1,000 rows, in sorts of a million", seconds(JOBS["denoise"](1000, rng)) / sort)
    groups = partial(uj.denoise, readings(100_000, rng), UNIT, by=np.arange(100_000) % 2000)
    row("2,000 groups of 50 rows, in sorts of a million", seconds(groups) / sort)
    row("denoise, ten million rows, in sorts of them", seconds(JOBS["denoise"](10**7, rng)) / sort_seconds(10**7))
    x = readings(100_000, rng)
    band = seconds(lambda: uj.fit(x, UNIT).cdf_interval(np.linspace(0, 6, 100)))
    row("fit and a 100-point band, 100,000 rows, in fits of the NPMLE", band / seconds(partial(uj.npmle, x - 1, x)))


def main(names=()):
    warnings.simplefilter("ignore")
    print("\nTimes are in sorts of a million values, at every size. Growth is from 100,000 rows to a million.")
    table("Functions", "Job", *(f"{n:,} rows" for n in SIZES), "Time grows", "Peak MB", "Memory grows")
    for name in names or JOBS:
        calls = [JOBS[name](n, np.random.default_rng(n)) for n in SIZES]
        times = np.array([seconds(call, 0.3) for call in calls]) / sort_seconds(10**6)
        smaller, peak = (np.nan, np.nan) if name.startswith("groups") else map(peak_megabytes, calls[-2:])
        row(name, *times, times[-1] / times[-2], peak, peak / smaller)
    if not names:
        special_targets()


if __name__ == "__main__":
    main(sys.argv[1:])
