"""Accuracy and honesty of `sequence=True` on series that were rounded: `python -m benchmarks.rounded_series`.

Real series come from the folder named by UNJITTER_DATA, and are left out without it. Values are in steps of rounding.
"""

import os
from functools import partial

import numpy as np
from joblib import Parallel, delayed
from scipy import ndimage, signal, stats

import unjitter as uj
from benchmarks.common import holds, real_column, row, table
from benchmarks.sequence_accuracy import OTHER_REAL, OTHERS, REAL

BANDWIDTHS = np.geomspace(0.2, 200, 46)


def room(n, rng):
    return 1.5 * np.sin(np.arange(n) / 230) + signal.lfilter([1], [1, -0.98], rng.normal(0, 0.02, n))


SIMULATED = {
    "random-walk": lambda n, rng: np.cumsum(rng.normal(0, 0.05, n)),
    "sine": lambda n, rng: 3 * np.sin(np.arange(n) / 150),
    "room": room,
    "noisy-sine": lambda n, rng: 2 * np.sin(np.arange(n) / 100) + rng.normal(0, 0.15, n),
    "level-shifts": lambda n, rng: np.repeat(rng.normal(0, 2, n), rng.geometric(1 / 50, n))[:n],
}


def real(file, column, step, first, n, rng):
    """The steps are so many standard deviations, and start anywhere."""
    values = real_column(file, column)[first : first + n]
    return values / (step * values.std()) + rng.random()


def standard_series():
    sources = REAL.items() if os.environ.get("UNJITTER_DATA") else ()
    steps = (0.3, 1)
    return SIMULATED | {f"{name} / {sd}": partial(real, *s[:2], sd, 0) for name, s in sources for sd in steps}


def other_series():
    sources = OTHER_REAL.items() if os.environ.get("UNJITTER_DATA") else ()
    later = {(file, column): first for _, (file, column, _, first) in sources}
    simulated = {name: draw for name, draw in OTHERS.items() if name != "constant"}  # rounding leaves that as it is
    return simulated | {".".join(source): partial(real, *source, 0.5, first) for source, first in later.items()}


def tuned_smoother(rounded, truth):
    """The least squared error of a Gaussian smoother that is clipped to the windows, found by looking at the truth."""
    smoothed = (ndimage.gaussian_filter1d(rounded, bandwidth) for bandwidth in BANDWIDTHS)
    return min(np.mean((values.clip(rounded - 0.5, rounded + 0.5) - truth) ** 2) for values in smoothed)


def measure(draw, rows, seed):
    truth = draw(rows, np.random.default_rng(seed))
    rounded = np.rint(truth)
    fit = uj.fit(rounded, (-0.5, 0.5), sequence=True, check=len(np.unique(rounded)) > 4)  # else it may warn
    errors = [np.mean((found - truth) ** 2) for found in (fit.estimates, rounded)]
    covered = holds(fit.estimate_interval(0.9), truth).mean()
    return *errors, tuned_smoother(rounded, truth), covered, fit.expected_rmse**2


def study(title, series, rows, seeds):
    columns = "÷ tuned smoother", "÷ rounded", "Worst seed", "90% cover", "Expected RMSE", "RMSE"
    table(f"{title}, {rows:,} rows", "Series", *columns)
    found = Parallel(-1)(delayed(measure)(draw, rows, seed) for draw in series.values() for seed in seeds)
    found = np.reshape(found, (len(series), len(seeds), -1))
    for name, runs in zip(series, found, strict=True):
        ours, plain, tuned, covered, expected = runs.mean(axis=0)
        row(name, ours / tuned, ours / plain, max(runs[:, 0] / runs[:, 1]), covered, expected**0.5, ours**0.5)
    ratios = found[..., 0].sum(axis=1) / found[..., 2].sum(axis=1)
    row("geometric mean", stats.gmean(ratios), *[""] * 5)


if __name__ == "__main__":
    study("Rounded series", standard_series(), 10_000, range(3))
    study("Rounded series", standard_series(), 1000, range(6))
    study("Other series", other_series(), 5000, range(2))
