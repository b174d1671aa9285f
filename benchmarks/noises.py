"""Noise that is not one window, and noise that rows share: `python -m benchmarks.noises [accuracy|other|speed|shared]`.

Regret is squared error less that of the oracle, which knows the true values but not whose they are.
"""

import sys
import warnings
import zlib
from functools import partial

import numpy as np
from joblib import Parallel, delayed
from scipy import stats

import unjitter as uj
from benchmarks.accuracy import KEPT_ASIDE
from benchmarks.common import holds, row, seconds, sort_seconds, table
from unjitter.compound import DESIGNS

NOISES = {
    "two polls": lambda n, rng: stats.trapezoid(0.48 / 1.48, 1 / 1.48, 0, 1.48),
    "triangular": lambda n, rng: stats.triang(0.5, -0.7, 1.4),
    "normal": lambda n, rng: stats.norm(0, 0.3),
    "Laplace": lambda n, rng: stats.laplace(0, 0.2),
}
# Like the designs that were kept aside, these played no part in any choice.
OTHER_NOISES = {
    "exponential": lambda n, rng: stats.expon(0, 0.3),
    "Student's t, 2 degrees": lambda n, rng: stats.t(2, 0, 0.2),
    "nearly uniform": lambda n, rng: stats.trapezoid(0.03, 0.97),
    "normal, by row": lambda n, rng: stats.norm(0, rng.lognormal(-1.2, 0.6, n)),
}
LEVELS = np.array([0.15, 0.6, 0.85])  # no design's distribution function is flat at these, which would leave it open


def measure(noise, name, design, n, seed):
    """Both regrets; and how often the rows, three quantiles of the population and its mean are covered."""
    rng = np.random.default_rng([zlib.crc32(name.encode()), n, seed])
    truth, noise, population = design(n, rng), noise(n, rng), design(200_000, rng)
    x = truth + noise.rvs(n, random_state=rng)
    likelihood = noise.pdf(x - truth[:, None])
    least = np.mean((truth @ likelihood / likelihood.sum(axis=0) - truth) ** 2)
    fits = [uj.fit(x, noise, method=method) for method in ("auto", "npmle")]
    return [
        *(np.mean((fit.estimates - truth) ** 2) - least for fit in fits),
        holds(fits[0].estimate_interval(), truth).mean(),
        holds(fits[0].quantile_interval(LEVELS), np.quantile(population, LEVELS)).mean(),
        holds(fits[0].mean_interval(), population.mean()),
    ]


def accuracy(title, noises, designs, seeds):
    covers = "Rows covered by 90%", "Worst design", "Quantiles by 95%", "Worst design", "Means"
    table(title, "Noise", "Rows", "Regret over the NPMLE's", "Worst design", *covers)
    for label, noise in noises.items():
        for n, count in seeds.items():
            jobs = (delayed(measure)(noise, *named, n, seed) for named in designs.items() for seed in range(count))
            own, npmle, rows, quantiles, means = np.reshape(Parallel(-1)(jobs), (len(designs), count, -1)).mean(1).T
            worst = f"{(own / npmle).max():.2f} ({list(designs)[(own / npmle).argmax()]})"
            covered = rows.mean(), rows.min(), quantiles.mean(), quantiles.min(), means.mean()
            row(label, f"{n:,}", own.sum() / npmle.sum(), worst, *covered)


def speed(n=10**6):
    table("A million readings, in sorts", "Noise", "Median over the designs", "Slowest")
    sort = sort_seconds(n)
    for label, noise in (NOISES | OTHER_NOISES).items():
        rng, times = np.random.default_rng(0), {}
        for name, design in list(DESIGNS.items())[:: 1 if label in NOISES else 4]:
            drawn = noise(n, rng)
            times[name] = seconds(partial(uj.denoise, design(n, rng) + drawn.rvs(n, random_state=rng), drawn), 0) / sort
        row(label, np.median(list(times.values())), f"{max(times.values()):.0f} ({max(times, key=times.get)})")


OUTBREAKS = {
    "one wave": stats.gamma(4, scale=3),
    "a slow season": stats.norm(100, 30),
    "a sharp start": stats.expon(0, 8),
}


def shifted(outbreak, seed, patients=500, each=8):
    """Errors and highest days from one row each, with `shared`, and without; whether that warned; and coverage."""
    rng, days = np.random.default_rng(seed), np.arange(-50, 250)
    x = np.floor(outbreak.rvs(patients, random_state=rng)) + rng.integers(-7, 8, patients)
    true, fit = np.diff(outbreak.cdf(days + 1)), partial(uj.fit, noise=(-7, 7), step=1)
    fits = [fit(x, check=False), fit(x.repeat(each), shared=np.arange(patients).repeat(each), check=False)]
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        fits.append(fit(x.repeat(each)))
    daily = np.array([np.diff(one.distribution.cdf(days)) for one in fits])
    covered = holds(fits[1].quantile_interval(0.5), np.floor(outbreak.median()))
    return [*((daily - true) ** 2).sum(axis=1), *daily.max(axis=1) / true.max(), bool(warned), covered]


def shared(seeds=100):
    errors = "Squared error over that of one row each: with `shared`", "Without"
    peaks = "Highest day over the true peak, worst seed: one row each", "Without `shared`"
    table("500 patients with 8 rows each", "Outbreak", *errors, *peaks, "Warned", "Median covered")
    for name, outbreak in OUTBREAKS.items():
        found = np.array(Parallel(-1)(delayed(shifted)(outbreak, seed) for seed in range(seeds)))
        mean = found.mean(axis=0)
        row(name, *mean[1:3] / mean[0], *found[:, [3, 5]].max(axis=0), *mean[6:])


if __name__ == "__main__":
    parts = {
        "accuracy": partial(accuracy, "The ten designs", NOISES, DESIGNS, {100: 30, 1000: 10}),
        "other": partial(accuracy, "Other designs and noises", OTHER_NOISES, KEPT_ASIDE, {100: 10, 1000: 4}),
        "speed": speed,
        "shared": shared,
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
