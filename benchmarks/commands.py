"""Time the command as a whole process, with its peak memory: `python -m benchmarks.commands`. Needs a Unix."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir

from benchmarks.common import row, table

POLARS = """import polars as pl
rows = pl.read_csv('{}', infer_schema=False)
x = rows['latency_ms'].cast(float)
rows.with_columns(a=x / 3, b=x / 7, c=x / 11).write_csv('copy.csv')"""
FULL_PRECISION = """import numpy as np, polars as pl
rng = np.random.default_rng(0)
pl.DataFrame({'latency_ms': rng.gamma(3, 1, 10**7) + 8 * rng.random(10**7)}).write_csv('full.csv')"""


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
    ours, theirs = map(min, zip(*((run(command), run(["-c", reference])) for _ in range(repeats)), strict=True))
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
        first = run(unjitter(f"denoise 1000.csv {noise} -o out.csv --plot out.png"), NUMBA_CACHE_DIR=folder)
        row("the very first denoise, with a plot", first[0], "", "", first[1])


if __name__ == "__main__":
    main()
