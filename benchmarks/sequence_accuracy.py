"""Accuracy, coverage and expected error of `sequence=True`: `python -m benchmarks.sequence_accuracy [--speed]`.

Real series come from the folder named by UNJITTER_DATA, and are left out without it. Noise is uniform and 1 wide.
"""

import argparse
import os
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import ndimage, signal

import unjitter as uj
from benchmarks.common import real_column, sort_seconds
from unjitter.compound import SEQUENCES, extended_envelope

# name: (file, column, width of the noise)
REAL = {
    "orange juice": ("orange_juice_prices", "price", 1),
    "waves": ("wave_heights", "height_m", 1),
    "machine temperature": ("machine_temperature", "temperature", 10),
    "well log": ("well_log", "nmr", 15_000),
    "server CPU": ("server_cpu", "cpu_pct", 15),
}

# name: (file, column, width of the noise, first row). These and OTHERS were kept aside while the method was
# designed, though Old Faithful, the taxi fares and the square wave then exposed faults that were mended.
OTHER_REAL = {
    "orange juice, later, narrower": ("orange_juice_prices", "price", 0.5, 50_000),
    "waves, later": ("wave_heights", "height_m", 1, 30_000),
    "waves, later, wider": ("wave_heights", "height_m", 3, 45_000),
    "waves, later, narrower": ("wave_heights", "height_m", 0.25, 15_000),
    "machine temperature, later, narrower": ("machine_temperature", "temperature", 4, 12_000),
    "machine temperature, later, wider": ("machine_temperature", "temperature", 40, 12_000),
    "well log, wider": ("well_log", "nmr", 40_000, 0),
    "server CPU, narrower": ("server_cpu", "cpu_pct", 6, 0),
    "weeks of the juice prices": ("orange_juice_prices", "week", 20, 0),
    "Old Faithful's eruptions": ("old_faithful", "eruption_min", 2, 0),
    "taxi fares": ("taxi_fares", "fare", 5, 0),
}


def autoregressive(coefficients, scale, n, rng):
    return signal.lfilter([scale], np.append(1, np.negative(coefficients)), rng.standard_normal(n))


def regimes(n, rng):
    calm = np.cumsum(rng.random(n) < 0.005) % 2 == 0
    return np.where(calm, autoregressive([0.98], 0.02, n, rng), 0.6 + 0.3 * rng.standard_normal(n))


OTHERS = {
    "AR(1), 0.5": partial(autoregressive, [0.5], 0.3),
    "AR(1), 0.99": partial(autoregressive, [0.99], 0.08),
    "AR(3)": partial(autoregressive, [0.9, -0.8, 0.6], 0.15),
    "slow sine": lambda n, rng: 0.8 * np.sin(np.arange(n) * 2 * np.pi / 500),
    "fast sine": lambda n, rng: 3 * np.sin(np.arange(n) * 1.234),
    "chirp": lambda n, rng: np.sin(np.arange(n) ** 2 / (8 * n)),
    "curved trend": lambda n, rng: 20 * np.linspace(-1, 1, n) ** 2,
    "daily cycle and AR": lambda n, rng: np.resize(rng.gamma(2, 0.3, 96), n) + autoregressive([0.9], 0.04, n, rng),
    "period 11, repeated values": lambda n, rng: np.resize(0.25 * rng.integers(3, size=11), n),
    "period 7 under wide scatter": lambda n, rng: np.resize(rng.normal(0, 1, 7), n) + rng.normal(0, 0.6, n),
    "square wave": lambda n, rng: 0.45 * (np.arange(n) // 17 % 2),
    "regimes": regimes,
    "heavy-tailed steps": lambda n, rng: np.cumsum(0.03 * rng.standard_t(1.5, n)),
    "spikes on a slow wave": lambda n, rng: np.sin(np.arange(n) / 200) + (rng.random(n) < 0.05) * rng.exponential(2, n),
    "queue": lambda n, rng: 0.3 * ((walk := np.cumsum(rng.choice([-1, -1, 0, 1], n))) - np.minimum.accumulate(walk)),
    "independent, two values": lambda n, rng: 0.4 * rng.integers(2, size=n),
    "constant": lambda n, rng: np.zeros(n),
}

LONG = SEQUENCES | {
    "a million widths": lambda n, rng: np.cumsum(rng.normal(1, 0.3, n)),
    "30,000 widths": lambda n, rng: np.cumsum(rng.normal(0.03, 0.1, n)),
    "period 1,440 and AR": lambda n, rng: np.resize(rng.random(1440), n) + autoregressive([0.9], 0.04, n, rng),
}


class Scores(NamedTuple):
    """Mean squared errors, and the share of true values in their 90% intervals."""

    error: float
    smoother: float
    unordered: float
    midpoint: float
    expected: float
    coverage: float


def smoothings(middle):
    yield middle
    for deviation in 0.5, 0.7, 1, 1.5, 2, 3, 5, 8, 12, 20:
        yield ndimage.gaussian_filter1d(middle, deviation)
    for length in 3, 5, 9, 17:
        yield ndimage.median_filter(middle, length)
    for length in 3, 5, 9, 17, 33:
        yield ndimage.minimum_filter1d(middle, length) / 2 + ndimage.maximum_filter1d(middle, length) / 2


def score(truth, rng):
    """The smoother is whichever of the usual ones, kept within the windows, comes nearest the truth."""
    readings = truth + rng.random(len(truth))
    fit, unordered = (uj.fit(readings, noise=(0, 1), sequence=sequence, check=False) for sequence in (True, False))
    low, high = fit.estimate_interval(0.9)

    def error(estimates):
        return np.mean(np.square(np.clip(estimates, readings - 1, readings) - truth))

    errors = error(fit.estimates), min(map(error, smoothings(readings - 0.5))), error(unordered.estimates)
    return Scores(*errors, error(readings - 0.5), fit.expected_rmse**2, np.mean((low <= truth) & (truth <= high)))


def mean_scores(draw, n, seeds):
    runs = [score(draw(n, rng), rng) for rng in map(np.random.default_rng, range(seeds))]
    return Scores(*np.mean(runs, axis=0))


def real_series(file, column, width, first=0):
    values = real_column(file, column)[first:] / width
    return lambda n, rng: values[:n]


def with_real(simulated, real):
    return simulated | {name: real_series(*source) for name, source in real.items() if os.environ.get("UNJITTER_DATA")}


def print_table(title, series, n, seeds):
    print(f"\n### {title}, {n:,} rows, {seeds} seeds\n")
    print("| Series | ÷ tuned smoother | ÷ unordered | ÷ midpoint | 90% cover | Expected RMSE | RMSE | Misses |")
    print("|---|---|---|---|---|---|---|---|")
    ratios = []
    for name, draw in series.items():
        found = mean_scores(draw, n, seeds)
        ratios.append(found.error / found.smoother)
        expected, actual = np.sqrt([found.expected, found.error])
        missed = {
            "smoother": n >= 10_000 and ratios[-1] > 1.05,
            "unordered": n >= 10_000 and found.error > 1.02 * found.unordered,
            "cover": found.coverage < (0.88 if n >= 1000 else 0.85),
            "expected": n >= 1000 and abs(expected - actual) > max(0.1 * actual, 0.01),
        }
        figures = ratios[-1], found.error / found.unordered, found.error / found.midpoint, found.coverage
        cells = [f"{figure:.3f}" for figure in (*figures, expected, actual)]
        print(
            "|", " | ".join([name, *cells, ", ".join(target for target in missed if missed[target])]), "|", flush=True
        )
    overall = np.exp(np.log(np.maximum(ratios, 0.05)).mean())
    print(f"\nGeometric mean of the first ratio, each at least 0.05: {overall:.3f}")


def print_envelope(n, seeds):
    error = mean_scores(SEQUENCES["repeating"], n, seeds).error
    envelope = extended_envelope(SEQUENCES["repeating"](n, None), k=2, rng=0)
    print(f"\nSquared error on the repeating pattern: {error:.5f}; the k = 2 envelope: {envelope.value:.5f}")


def timed(call):
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def measure_speed(name, n=1_000_000):
    rng = np.random.default_rng(0)
    score(SEQUENCES["repeating"](1000, rng), rng)
    sort = sort_seconds(n)
    readings = LONG[name](n, rng) + rng.random(n)
    fit, fitting = timed(lambda: uj.fit(readings, noise=(0, 1), sequence=True))
    fitting += timed(lambda: fit.estimates)[1]
    intervals = timed(lambda: fit.estimate_interval(0.9))[1]
    return fitting / sort, intervals / fitting, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def print_speed():
    print("| A million rows | Fit and estimates, in sorts (600) | Intervals ÷ that (2) | Peak memory, MB (1,024) |")
    print("|---|---|---|---|")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
        for name, (sorts, intervals, peak) in zip(LONG, fresh.map(measure_speed, LONG), strict=True):
            print(f"| {name} | {sorts:.0f} | {intervals:.2f} | {peak:.0f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speed", action="store_true", help="time a million rows instead")
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 1000, 100])
    arguments = parser.parse_args()
    if arguments.speed:
        return print_speed()
    print("Ratios are of squared errors. At 10,000 rows: geometric mean at most 0.5, and each at most 1.05.")
    print("Coverage at least 0.88 (0.85 at 100 rows). From 1,000 rows, expected RMSE within 10% or 0.01.")
    for n in arguments.rows:
        seeds = max(round(300 / n**0.5), 1)
        print_table("Standard series", with_real(SEQUENCES, REAL), n, seeds)
        print_envelope(n, seeds)
        print_table("Other series", with_real(OTHERS, OTHER_REAL), n, seeds)


if __name__ == "__main__":
    main()
