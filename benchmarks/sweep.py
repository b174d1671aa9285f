"""The default on every population under every pattern, worst first: `python -m benchmarks.sweep [WORD ...]`.

Words choose the cases whose population or pattern holds one of them. A cell is one case at one number of rows.
"""

import argparse
import zlib
from typing import NamedTuple

import numpy as np
import polars as pl
from joblib import Parallel, delayed

import unjitter as uj
from benchmarks.common import holds, row, table
from benchmarks.sweep_cases import CASES

SEEDS = {300: 40, 5000: 20, 100_000: 10}
# The distribution function is judged at so many of the windows' ends, spread evenly among the distinct ones.
ENDS = 200
LEVELS = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
CELL = ["population", "pattern", "rows"]
INTERVALS = {"row_cover": "Rows, 90%", "cdf_cover": "Function", "quantile_cover": "Quantiles", "mean_cover": "Mean"}


class Measures(NamedTuple):
    """Mean squared errors of the distribution function, and the shares of intervals that hold the truth."""

    error: float
    npmle_error: float
    row_cover: float
    cdf_cover: float
    quantile_cover: float
    mean_cover: float


def draw(case, n, seed):
    return CASES[case](n, np.random.default_rng([zlib.crc32(" ".join(case).encode()), n, seed]))


def measure(study):
    fit, population = study.fit(), study.population
    ends = np.unique(np.concatenate((study.low, study.high)))
    ends = ends[np.isfinite(ends)]
    ends = ends[np.unique(np.linspace(0, len(ends) - 1, ENDS).round().astype(int))]
    shares = population.cdf(ends)
    npmle = uj.npmle(study.low, study.high, study.weights)
    # Exact rows and open ones always hold their value, and so do limits at 0 or 1. They would flatter the rest.
    estimated = np.isfinite(study.high - study.low) & (study.low < study.high)
    inside = (shares > 0) & (shares < 1)
    return Measures(
        error=np.mean((fit.distribution.cdf(ends) - shares) ** 2),
        npmle_error=np.mean((npmle.cdf(ends) - shares) ** 2),
        row_cover=share(holds(fit.estimate_interval(0.9), study.truth), estimated, study.weights),
        cdf_cover=share(holds(fit.cdf_interval(ends), shares), inside),
        quantile_cover=np.mean(holds(fit.quantile_interval(LEVELS), population.ppf(LEVELS))),
        mean_cover=float(holds(fit.mean_interval(), population.mean())),
    )


def share(held, among, weights=None):
    if not among.any():
        return np.nan
    return np.average(held[among], weights=None if weights is None else weights[among])


def measure_cell(case, n, seeds):
    return [dict(zip(CELL, (*case, n), strict=True)) | measure(draw(case, n, seed))._asdict() for seed in seeds]


def sweep(cases, seeds, jobs=-1):
    """A line for each fit. `seeds` maps each number of rows to its seeds."""
    cells = Parallel(jobs)(delayed(measure_cell)(case, n, seeds[n]) for n in seeds for case in cases)
    return pl.DataFrame([line for cell in cells for line in cell]).fill_nan(None)


def by_cell(fits):
    """A seed's error is set against the NPMLE's usual one, as the NPMLE can be very lucky."""
    error, usual = pl.col("error"), pl.col("npmle_error").mean()
    return fits.group_by(CELL, maintain_order=True).agg(
        pl.col(*INTERVALS).mean(),
        rmse=error.mean().sqrt(),
        ratio=(error.mean() / usual).sqrt(),
        worst_seed=(error.max() / usual).sqrt(),
        npmle_worst_seed=(pl.col("npmle_error").max() / usual).sqrt(),
        worst_row_cover=pl.col("row_cover").min(),
    )


def by_pattern(cells):
    patterns = cells.group_by("pattern").agg(
        worst=pl.col("ratio").max(),
        mean=pl.col("ratio").log().mean().exp(),
        worst_seed=pl.col("worst_seed").max(),
        row_cover=pl.col("row_cover").min(),
        **{name: pl.col(name).mean() for name in list(INTERVALS)[1:]},
    )
    return patterns.sort("worst", descending=True)


def show(title, frame, columns):
    table(title, *columns.values())
    for line in frame.select(*columns).rows():
        row(*(np.nan if value is None else value for value in line))


def report(fits, most):
    cells, named = by_cell(fits), {"population": "Population", "pattern": "Pattern", "rows": "Rows"}
    errors = {"rmse": "RMSE", "ratio": "÷ NPMLE's", "worst_seed": "Worst seed", "npmle_worst_seed": "NPMLE's worst"}
    for title, column in ("The worst cells", "ratio"), ("The worst seeds", "worst_seed"):
        show(title, cells.sort(column, descending=True).head(most), named | errors)
    for column, name in INTERVALS.items():
        worst_seed = {"worst_row_cover": "Worst seed"} if column == "row_cover" else {}
        least = cells.drop_nulls(column).sort(column).head(most)
        show(f"The least coverage: {name}", least, named | {column: "Cover"} | worst_seed)
    ratios = {"pattern": "Pattern", "worst": "Worst cell", "mean": "Geometric mean", "worst_seed": "Worst seed"}
    show("By pattern (rows: the worst cell)", by_pattern(cells), ratios | INTERVALS)
    print(f"\nOver {len(cells)} cells, the geometric mean of the ratios is {np.exp(cells['ratio'].log().mean()):.3f}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--rows", type=int, nargs="+", default=list(SEEDS))
    parser.add_argument("--seeds", type=int, help="how many in each cell")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--most", type=int, default=8, help="how many cells to list")
    parser.add_argument("--output", help="a CSV file with a line for each fit")
    options = parser.parse_args()
    cases = [case for case in CASES if not options.words or any(word in " ".join(case) for word in options.words)]
    seeds = {n: options.first_seed + np.arange(options.seeds or SEEDS.get(n, 10)) for n in options.rows}
    fits = sweep(cases, seeds)
    if options.output:
        fits.write_csv(options.output)
    report(fits, options.most)


if __name__ == "__main__":
    main()
