"""Time `npmle` beside its peers, and check that the log-likelihoods agree: `python -m benchmarks.solver`."""

import shutil
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from functools import partial
from multiprocessing import Pool, TimeoutError

import numpy as np
import surpyval

import unjitter as uj
from benchmarks.common import row, seconds, sort_seconds, table
from benchmarks.workloads import OTHERS, PATTERNS, windows

PATIENCE = 10  # seconds for a slow peer
NPSURV = """suppressMessages(library(npsurv)); rows <- read.csv('{}')
cat(system.time(fit <- npsurv(rows))[[3]], sprintf('%.9f', fit$ll))"""


def turnbull(low, high):
    kinds = np.select([low == high, np.isinf(high)], [0, 1], 2)
    ends = np.column_stack((low, np.where(np.isinf(high), low, high)))
    return partial(surpyval.Turnbull.fit, x=ends, c=kinds, turnbull_estimator="Kaplan-Meier")


def log_likelihood(model, low, high):
    def survival(at, side):
        return np.append(1, model.R)[np.searchsorted(model.x, at, side)] * (at < np.inf)

    before = np.where(low == high, survival(low, "left"), survival(low, "right"))
    return np.log(before - survival(high, "right")).sum()


def against_surpyval(n, names):
    """Returns whether the two agreed everywhere that SurPyval converged."""
    table(f"{n:,} rows", "Workload", "unjitter, ms", "SurPyval, ms", "Times as fast", "Log-likelihood gained")
    ratios, agreed = [], True
    for name in names:
        low, high = windows(name, n, np.random.default_rng(n))
        peer = turnbull(low, high)
        own, theirs, model = seconds(partial(uj.npmle, low, high)), seconds(peer), peer()
        ours = uj.npmle(low, high).log_likelihood
        gained = ours - log_likelihood(model, low, high)
        agreed &= gained > -1e-9 * n and (gained < 1e-6 * abs(ours) or not model.converged)
        ratios.append(theirs / own)
        row(name, 1e3 * own, 1e3 * theirs, ratios[-1], f"{gained:.0e}")
    row("geometric mean", "", "", float(np.exp(np.log(ratios).mean())), "")
    return agreed


def lifelines_seconds(low, high):
    from lifelines import KaplanMeierFitter

    start = time.perf_counter()
    KaplanMeierFitter().fit_interval_censoring(low, high)
    return time.perf_counter() - start


def against_slow_peers(n):
    table(
        f"{n:,} rows, other peers",
        "Workload",
        "Times as fast as lifelines",
        "as npsurv",
        "Log-likelihood gained on npsurv",
    )
    for name in PATTERNS:
        low, high = windows(name, n, np.random.default_rng(n))
        own = seconds(partial(uj.npmle, low, high))
        with Pool(1) as pool:
            try:
                lifelines = pool.apply_async(lifelines_seconds, (low, high)).get(PATIENCE + 2) / own
            except TimeoutError:
                lifelines = f"over {PATIENCE / own:,.0f}"
        theirs, reached = npsurv(low, high)
        row(name, lifelines, theirs / own, f"{uj.npmle(low, high).log_likelihood - reached:.0e}")


def npsurv(low, high):
    """R's npsurv, where it is installed (Debian: r-cran-npsurv) and finishes."""
    with tempfile.NamedTemporaryFile("w", suffix=".csv") as file:
        np.savetxt(file.name, np.column_stack((low, high)), delimiter=",", header="L,R", comments="")
        try:
            command = [shutil.which("Rscript") or "Rscript", "-e", NPSURV.format(file.name)]
            return tuple(map(float, subprocess.check_output(command, timeout=PATIENCE, text=True).split()[-2:]))
        except (OSError, subprocess.SubprocessError):
            return np.nan, np.nan


def growth():
    sizes = [10**3, 10**4, 10**5, 10**6]
    table("Growth", "Workload", *(f"{a:,} to {10 * a:,} rows" for a in sizes[:-1]), "A million rows, in sorts")
    for name in [*PATTERNS, *OTHERS]:
        times = [seconds(partial(uj.npmle, *windows(name, n, np.random.default_rng(n))), 0.3) for n in sizes]
        row(name, *np.divide(times[1:], times[:-1]), times[-1] / sort_seconds(sizes[-1]))


def ten_million(n=10**7):
    table("Ten million rows of one width", "Workload", "Sorts", "Peak bytes a row")
    for name in ("smooth", "spiky", "wide"):
        solve = partial(uj.npmle, *windows(name, n, np.random.default_rng(n)))
        sorts = seconds(solve, 2) / sort_seconds(n)
        tracemalloc.start()
        solve()
        row(name, sorts, tracemalloc.get_traced_memory()[1] / n)
        tracemalloc.stop()


def main(everything=False):
    warnings.simplefilter("ignore")
    agreed = [against_surpyval(1000, PATTERNS), against_surpyval(100_000, PATTERNS)]
    ten_million()
    if everything:
        agreed.append(against_surpyval(100_000, ["heavy-ties", "hardly-overlap", "1%-exact", "90%-exact"]))
        against_slow_peers(1000)
        growth()
    if not all(agreed):
        sys.exit("The log-likelihoods differ.")


if __name__ == "__main__":
    main("--all" in sys.argv)
