"""Do the intervals cover, and is right noise let through? `python -m benchmarks.coverage [SEEDS]`.

Real values come from the folder named by UNJITTER_DATA, and are left out without it.
"""

import sys
import warnings
from functools import partial

import numpy as np
from joblib import Parallel, delayed

import unjitter as uj
from benchmarks.common import holds, real_designs, row, table
from benchmarks.workloads import PATTERNS, windows_around
from unjitter.compound import DESIGNS, SEQUENCES

LEVELS = np.array([0.25, 0.5, 0.75, 0.9])


def fits(design, hide, n, seeds):
    for seed in range(seeds):
        rng = np.random.default_rng([n, seed])
        truth = design(n, rng)
        low, high = hide(truth, rng) if hide else windows_around(truth, 1, rng)
        yield truth, (low, high), uj.fit_intervals(low, high) if hide else uj.fit(high, (0, 1), check=False)


def of_rows(design, hide, n, seeds):
    """Coverage, the intervals' share of the window, and the expected and actual RMSE."""
    found = []
    for truth, (low, high), fit in fits(design, hide, n, seeds):
        interval, wide = fit.estimate_interval(), np.isfinite(high - low) & (low < high)
        share = np.mean((interval.high - interval.low)[wide] / (high - low)[wide])
        found.append(
            [holds(interval, truth).mean(), share, fit.expected_rmse**2, np.nanmean((fit.estimates - truth) ** 2)]
        )
    return np.mean(found, axis=0) ** [1, 1, 0.5, 0.5]


def of_distribution(design, hide, n, seeds):
    """Coverage of the function and of the quantiles, the widths over the NPMLE's spread, and coverage of the mean."""
    population = design(2_000_000, np.random.default_rng(0))
    at = np.quantile(population, LEVELS, method="inverted_cdf")
    shares, found, npmles = (population[:, None] <= at).mean(axis=0), [], []
    for _, ends, fit in fits(design, hide, n, seeds):
        band, mean = fit.cdf_interval(at), holds(fit.mean_interval(), population.mean())
        found.append([holds(band, shares), holds(fit.quantile_interval(LEVELS), at), band.high - band.low, [mean] * 4])
        npmles.append(uj.npmle(*ends).cdf(at))
    return np.mean(found, axis=0) / [[1] * 4, [1] * 4, 3.92 * np.nanstd(npmles, axis=0), [1] * 4]


def of_sequence(design, n, seeds):
    """Coverage of the function and of the quantiles, for the values in the series itself."""
    found = []
    for seed in range(seeds):
        rng = np.random.default_rng([n, seed])
        truth = design(n, rng)
        fit = uj.fit(truth + rng.random(n), (0, 1), sequence=True, check=False)
        at = np.quantile(truth, LEVELS, method="inverted_cdf")
        shares = (truth[:, None] <= at).mean(axis=0)
        found.append([holds(fit.cdf_interval(at), shares), holds(fit.quantile_interval(LEVELS), at)])
    return np.mean(found, axis=0)


def refusals(design, runs):
    """How often right noise is refused, and how often doubted."""
    warnings.simplefilter("error", uj.NoiseWarning)
    rng, refused, doubted = np.random.default_rng(0), 0, 0
    for run in range(runs):
        n = (30, 100, 300, 1000, 3000)[run % 5]
        x = (design(n, rng) + rng.random(n)).round(2 if run % 2 else 15)
        try:
            uj.fit(x, (0, 1), method="midpoint")
        except uj.NoiseWarning:
            doubted += 1
        except uj.InputError:
            refused += 1
    return refused, doubted


def measure(function, cases, *sizes):
    found = Parallel(-1)(delayed(function)(*case, *size) for case in cases.values() for size in sizes)
    return dict(zip(cases, np.reshape(found, (len(cases), len(sizes), *np.shape(found[0]))), strict=True))


def main(seeds=200):
    cases = {name: (design, None) for name, design in DESIGNS.items()} | PATTERNS
    real = {name: (design, None) for name, design in real_designs().items()}

    table(
        "90% intervals for rows",
        "Values",
        "Cover, 100 rows",
        "1,000 rows",
        "Share of the window",
        "Expected RMSE",
        "RMSE",
    )
    on_rows = partial(measure, of_rows)
    for name, (small, large) in on_rows(cases, (100, seeds), (1000, seeds // 5)).items():
        row(name, *(f"{figure:.3f}" for figure in (small[0], *large)))
    if real:
        small, large = np.swapaxes(list(on_rows(real, (100, seeds // 4), (1000, seeds // 20)).values()), 0, 1)
        worst = np.abs(large[:, 2] / large[:, 3] - 1).argmax()
        row(
            "real values, the worst",
            *(f"{x:.3f}" for x in (small[:, 0].min(), large[:, 0].min(), large[:, 1].max(), *large[worst, 2:])),
        )

    print(
        "\nEach pair is at 200 and 2,000 rows. Coverage is the worst of four levels; the width is their mean and most."
    )
    table("95% intervals for the distribution", "Values", "Function", "Quantiles", "Mean", "Width ÷ the NPMLE's spread")
    for name, found in measure(of_distribution, cases, (200, seeds), (2000, seeds // 2)).items():
        covers = (", ".join(f"{figure:.2f}" for figure in found[:, k].min(axis=1)) for k in (0, 1, 3))
        row(name, *covers, ", ".join(f"{widths.mean():.2f} ({widths.max():.2f})" for widths in found[:, 2]))
    series = {name: (design,) for name, design in SEQUENCES.items()}
    for name, found in measure(of_sequence, series, (200, seeds // 2), (2000, seeds // 4)).items():
        row(name, *(", ".join(f"{figure:.2f}" for figure in found[:, k].min(axis=1)) for k in (0, 1)), "", "")
    if real:
        found = measure(of_distribution, real, (200, seeds // 2), (2000, seeds // 5))
        pooled = np.mean(list(found.values()), axis=(0, 3))
        row("real values, pooled", *(f"{a:.2f}, {b:.2f}" for a, b in pooled.T[[0, 1, 3, 2]]))
        short = [f"{name} ({each[:, :2].min():.2f})" for name, each in found.items() if each[:, :2].min() < 0.93]
        print(
            f"\nReal values that are under 0.93 at some level and size: {', '.join(short) or 'none'}, of {len(real)}."
        )

    runs, designs = 10 * seeds, {name: (design,) for name, (design, hide) in (cases | real).items() if not hide}
    refused, doubted = np.sum(list(measure(refusals, designs, (runs,)).values()), axis=(0, 1))
    print(f"\nRight noise, in {runs * len(designs):,} runs: refused {refused} times, and doubted {doubted} times.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
