"""What the benchmarks share: real values, clocks and tables."""

import os
import time
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

# (file, column) in the folder `truth` under UNJITTER_DATA
COLUMNS = [
    ("auto_claims", "paid_usd"),
    ("diamonds", "carat"),
    ("diamonds", "price"),
    ("machine_temperature", "temperature"),
    ("old_faithful", "eruption_min"),
    ("old_faithful", "waiting_min"),
    ("orange_juice_prices", "price"),
    ("reported_heights", "height_in"),
    ("server_cpu", "cpu_pct"),
    ("taxi_fares", "fare"),
    ("taxi_fares", "tip"),
    ("wave_heights", "height_m"),
    ("well_log", "nmr"),
]


@cache
def real_table(folder, file):
    return pl.read_csv(Path(os.environ["UNJITTER_DATA"], folder, f"{file}.csv"), infer_schema_length=None)


def real_column(file, column, folder="truth"):
    return real_table(folder, file)[column].drop_nulls().cast(float).to_numpy()


def real_designs():
    """Draws from each real column, with noise a quarter, one and four standard deviations wide."""

    def design(source, width):
        return lambda n, rng: rng.choice(values := real_column(*source), n) / (width * values.std())

    sources = COLUMNS if os.environ.get("UNJITTER_DATA") else []
    return {f"{'.'.join(source)} / {width}": design(source, width) for source in sources for width in (0.25, 1, 4)}


def holds(interval, value):
    return (interval.low <= value) & (value <= interval.high)


def seconds(call, budget=1.0, most=15):
    """The least time of several calls, after one that may compile or fill caches. A slow call is timed twice."""
    times = []
    while len(times) < 2 or (len(times) < most and sum(times[1:]) < budget):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def sort_seconds(n):
    values = np.random.default_rng(0).normal(size=n)
    return seconds(lambda: np.sort(values))


def table(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    print("|" + "---|" * len(columns))


def row(*cells):
    def text(cell):
        if not isinstance(cell, float):
            return str(cell)
        return "-" if np.isnan(cell) else f"{cell:,.0f}" if abs(cell) >= 100 else f"{cell:.3g}"

    print("|", " | ".join(map(text, cells)), "|", flush=True)
