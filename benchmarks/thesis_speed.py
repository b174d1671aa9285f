"""Time the thesis's rules, the oracle and the envelope in sorts: `python -m benchmarks.thesis_speed [ROWS]`."""

import sys
from functools import partial
from timeit import repeat

import numpy as np

import unjitter as uj
from unjitter.compound import DESIGNS, Phi, ThetaT, envelope, oracle, sample_readings

TILTS = {"uniform": None, "exponential": "exponential:1", "function": lambda x: 2 + np.sin(3 * x)}


def jobs(x, theta, tilt):
    """Each job by name, with its target in sorts."""
    denoise = partial(uj.denoise, x, noise=(0, 1), tilt=tilt, check=False)
    yield "two-stage", 25, partial(denoise, method="two-stage")
    yield "envelope", 25, partial(envelope, theta, tilt=tilt)
    for k, target in ((1, 25), (2, 150), (3, 600)):
        yield f"theta-t, k={k}", target, partial(denoise, method=ThetaT(k=k))
        if tilt is None:
            yield f"phi, k={k}", target, partial(denoise, method=Phi(k=k))
        yield f"oracle, k={k}", target, partial(oracle, x, theta, k=k, tilt=tilt)


def cases(rows):
    rng = np.random.default_rng(0)
    for design in ("one-value", "uniform", "wide-normal"):
        yield design, DESIGNS[design](rows, rng), "uniform"
    yield "one at 1e12", np.append(DESIGNS["uniform"](rows - 1, rng), 1e12), "uniform"
    for tilt in ("exponential", "function"):
        yield "uniform", DESIGNS["uniform"](rows, rng), tilt


def main(rows=1_000_000):
    print(f"{'values':12} {'noise':12} {'job':13} {'sorts':>6} {'target':>6}")
    for design, theta, tilt in cases(rows):
        x = sample_readings(theta, tilt=TILTS[tilt], rng=0)
        for name, target, job in jobs(x, theta, TILTS[tilt]):
            sort = min(repeat(partial(np.sort, x), number=1, repeat=5))
            seconds = min(repeat(job, number=1, repeat=2 if target > 150 else 3))
            print(f"{design:12} {tilt:12} {name:13} {seconds / sort:6.0f} {target:6}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
