"""How close the default comes to the oracle on unordered rows: `python -m benchmarks.accuracy [FIGURE]`.

Regret is squared error less the oracle's on the same draws, as a share of the midpoint's. Real values come from the
folder named by UNJITTER_DATA, and are left out without it.
"""

import sys
import zlib

import numpy as np
from joblib import Parallel, delayed
from matplotlib.figure import Figure
from scipy.stats import wasserstein_distance

import unjitter as uj
from benchmarks.common import real_designs, row, table
from unjitter.compound import DESIGNS, oracle

METHODS = ["auto", "npmle", "two-stage", "theta-t", "phi", "midpoint"]
SEEDS = {100: 30, 1000: 10, 10_000: 6}
# Never looked at while the method was designed.
KEPT_ASIDE = {
    "gamma": lambda n, rng: rng.gamma(2, 0.4, n),
    "lognormal": lambda n, rng: rng.lognormal(0, 0.9, n),
    "laplace": lambda n, rng: rng.laplace(0, 0.3, n),
    "arcsine": lambda n, rng: 2.5 * rng.beta(0.5, 0.5, n),
    "triangle": lambda n, rng: rng.triangular(0, 0.4, 4, n),
    "two humps": lambda n, rng: rng.normal(1.3 * rng.integers(2, size=n), 0.12),
    "claw": lambda n, rng: np.where(
        rng.random(n) < 0.5, rng.normal(0, 1.4, n), rng.normal(0.7 * rng.integers(-2, 3, n), 0.1)
    ),
    "three values": lambda n, rng: rng.choice([0, 0.15, 0.8], n, p=[0.6, 0.1, 0.3]),
    "geometric": lambda n, rng: 0.62 * rng.geometric(0.35, n),
    "capped": lambda n, rng: np.minimum(rng.normal(0, 0.8, n), 0.5),
}


def draw(name, design, n, seed):
    rng = np.random.default_rng([zlib.crc32(name.encode()), n, seed])
    truth = design(n, rng)
    return truth, truth + rng.random(n)


def measure(name, design, n, seeds, methods):
    """The mean over seeds of: each method's error; the oracle's; and the first two's distances to the true values."""
    found = []
    for seed in range(seeds):
        truth, x = draw(name, design, n, seed)
        fits = [uj.fit(x, (0, 1), method=method, check=False) for method in methods]
        errors = [12 * np.mean((each - truth) ** 2) for each in (*(fit.estimates for fit in fits), oracle(x, truth))]
        levels = (np.arange(4 * n) + 0.5) / (4 * n)
        found.append([*errors, *(wasserstein_distance(fit.distribution.ppf(levels), truth) for fit in fits[:2])])
    return np.mean(found, axis=0)


def measure_all(designs, n, seeds, methods=METHODS):
    return np.array(Parallel(-1)(delayed(measure)(name, design, n, seeds, methods) for name, design in designs.items()))


def regrets(groups):
    results = {(group, n): measure_all(groups[group], n, seeds) for group in groups for n, seeds in SEEDS.items()}
    table("Mean regret", "Values", "Rows", *METHODS, "auto ÷ npmle", "auto ÷ best of the thesis")
    means = {key: (found[:, :6] - found[:, 6:7]).mean(axis=0) for key, found in results.items()}
    for (group, n), mean in means.items():
        row(group, f"{n:,}", *mean, mean[0] / mean[1], mean[0] / mean[2:5].min())
    table("Wasserstein distance to the true values, auto ÷ npmle", "Design", "1,000 rows", "10,000 rows")
    for k, name in enumerate(DESIGNS):
        row(name, *(np.divide(*results["designs", n][k, 7:]) for n in (1000, 10_000)))
    for group, chosen in (("discrete", slice(3)), ("continuous", slice(3, None))):
        row(f"all {group}", *(np.divide(*results["designs", n][chosen, 7:].sum(axis=0)) for n in (1000, 10_000)))
    return means


def against_midpoint(designs):
    table("Squared error ÷ the midpoint's, 500 seeds", "Rows", "Worst design", "Ratio")
    for n in (30, 100):
        found = measure_all(designs, n, 500, ["auto", "midpoint"])
        ratios = found[:, 0] / found[:, 1]
        row(n, list(designs)[ratios.argmax()], f"{ratios.max():.3f}")


def plot(means, groups, path):
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    for axes, group in zip(np.ravel(figure.subplots(1, len(groups), sharey=True)), groups, strict=True):
        for k, method in enumerate(METHODS):
            style = {"color": "black", "linewidth": 2.5} if method == "auto" else {"linewidth": 1.2}
            axes.loglog(list(SEEDS), [means[group, n][k] for n in SEEDS], "o-", markersize=4, label=method, **style)
        axes.set(title=group, xlabel="rows")
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("regret ÷ the midpoint's squared error")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper", frameon=False)
    figure.savefig(path, dpi=110)


def main(figure=None):
    groups = {"designs": DESIGNS, "real values": real_designs(), "kept aside": KEPT_ASIDE}
    groups = {name: designs for name, designs in groups.items() if designs}
    means = regrets(groups)
    against_midpoint(DESIGNS | KEPT_ASIDE)
    if figure:
        plot(means, groups, figure)


if __name__ == "__main__":
    main(*sys.argv[1:])
