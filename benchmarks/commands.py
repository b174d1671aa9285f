"""Time the command as a whole process, with its peak memory: `python -m benchmarks.commands`. Needs a Unix."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl

from benchmarks.common import row, table

POLARS = """import polars as pl
rows = pl.read_csv('{}', infer_schema=False)
x = rows['latency_ms'].cast(float)
rows.with_columns(a=x / 3, b=x / 7, c=x / 11).write_csv('copy.csv')"""
FULL_PRECISION = """import numpy as np, polars as pl
rng = np.random.default_rng(0)
pl.DataFrame({'latency_ms': rng.gamma(3, 1, 10**7) + 8 * rng.random(10**7)}).write_csv('full.csv')"""
ONE_SERIES = 'code="200",entrypoint="web",method="GET",protocol="http"'


def write_columns(rows=10**6):
    """A file of plain numbers, and one for each way of writing values and windows."""
    rng = np.random.default_rng(0)
    x, ages = pl.Series(rng.lognormal(0, 1, rows).round(3)), pl.Series(rng.gamma(6, 6, rows) // 10 * 10, dtype=pl.Int64)
    low, high = ((1000 * x + width).round(2).cast(pl.String) for width in (rng.random(rows), rng.uniform(1, 500, rows)))
    columns = {
        "plain numbers": x,
        "detection limits": x.cast(pl.String).zip_with(x > 0.5, pl.Series(["<0.5"])),
        "age bands": ages.cast(pl.String) + "-" + (ages + 9).cast(pl.String),
        "numbers with a unit": x.cast(pl.String) + " µg/L",
        "bands in euros, no two alike": "€" + low + " \N{EN DASH} €" + high,
    }
    for i, column in enumerate(columns.values()):
        pl.DataFrame({"x": column}).write_csv(f"values_{i}.csv")
    return list(columns)


def write_stray_cell():
    book = openpyxl.Workbook()
    for cell in ["x", *range(20)]:
        book.active.append([cell])
    book.active["XFD1048576"] = "note"
    book.save("stray.xlsx")


def run(arguments, **environment):
    """Seconds, and the peak in MB."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=os.environ | environment
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    if status:
        sys.exit(f"Failed: {arguments}")
    return time.perf_counter() - start, usage.ru_maxrss / 1e3


def unjitter(line):
    return ["-m", "unjitter", *line.split()]


def compare(name, command, reference_name, reference, repeats=3):
    reference = ["-c", reference] if isinstance(reference, str) else reference
    ours, theirs = map(min, zip(*((run(command), run(reference)) for _ in range(repeats)), strict=True))
    row(name, ours[0], reference_name, ours[0] / theirs[0], ours[1])


def main():
    table("Commands", "Command", "Seconds", "Reference", "Ratio", "Peak MB")
    noise = "--column latency_ms --noise 0 8"
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        compare("import unjitter", ["-c", "import unjitter"], "import numpy", "import numpy", 5)
        compare("--help", unjitter("--help"), "import numpy", "import numpy", 5)
        for n in (100, 1000, 10**4, 10**6, 10**7):
            run(unjitter(f"example {n}.csv --rows {n}"))
            reference = ("import lifelines", "import lifelines") if n < 10**6 else ("Polars", POLARS.format(f"{n}.csv"))
            for command in ("denoise", "distribution")[: 1 if n in (1000, 10**7) else 2]:
                compare(f"{command}, {n:,} rows", unjitter(f"{command} {n}.csv {noise} -o out.csv"), *reference)
        study = unjitter("study --design normal -o out.csv")
        compare("study, its defaults on one design", study, "import lifelines", "import lifelines", 2)
        run(["-c", FULL_PRECISION])
        job = unjitter(f"denoise full.csv {noise} -o out.csv")
        compare("denoise, 10,000,000 rows with no ties", job, "Polars", POLARS.format("full.csv"), 2)
        write_stray_cell()
        job = unjitter("denoise stray.xlsx --column x --noise 0 2 -o out.csv")
        compare("denoise, a workbook with a note in its last cell", job, "import lifelines", "import lifelines")
        jobs = {
            name: unjitter(f"denoise values_{i}.csv --values x -o out.csv") for i, name in enumerate(write_columns())
        }
        plain = jobs.pop("plain numbers")
        for name, job in jobs.items():
            compare(f"--values, 1,000,000 {name}", job, "plain numbers", plain)
        if folder_of_data := os.environ.get("UNJITTER_DATA"):
            every = Path(folder_of_data, "bins", "traefik.prom")
            lines = every.read_text().splitlines(keepends=True)
            Path("one.prom").write_text("".join(line for line in lines if ONE_SERIES in line))
            jobs = (unjitter(f"distribution {file} -o out.csv") for file in (every, "one.prom"))
            compare("distribution, the 77 histograms of an exposition", next(jobs), "one of them", next(jobs))
        first = run(unjitter(f"denoise 1000.csv {noise} -o out.csv --plot out.png"), NUMBA_CACHE_DIR=folder)
        row("the very first denoise, with a plot", first[0], "", "", first[1])


if __name__ == "__main__":
    main()
