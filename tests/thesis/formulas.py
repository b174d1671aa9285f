"""The thesis's formulas, transcribed for noise on [0, 1), with no thought for speed.

Readings may be `Fraction`s, so that ties are decided exactly.
"""

import math
from fractions import Fraction
from functools import cache
from itertools import pairwise

import numpy as np
from scipy.integrate import quad

SHAPES = {
    "uniform": lambda x: 1 + 0 * x,
    "falling": lambda x: np.exp(-1.3 * x),
    "rising": lambda x: np.exp(0.7 * x),
    "wavy": lambda x: 1.5 + np.sin(4 * x),
    "jumping": lambda x: 1 + np.abs(x) + 2 * (x > 0.3217),
}
BREAKS = (0, 0.3217)


@cache
def integral(f, low, high, power=1):
    low, high = float(low), float(high)
    breaks = [b for b in BREAKS if low < b < high]
    return quad(lambda s: f(s) ** power, low, high, points=breaks or None, epsabs=0, epsrel=1e-12)[0]


def q(f, theta):
    return 1 / integral(f, theta, theta + 1)


def one_stage(x, h, k, f, phi=False):
    """`h` has the bandwidths of the orders 1 and k."""
    found = []
    for j, own in enumerate(x):
        order, width = (k, h[1]) if j >= k - 1 else (1, h[0])
        rows = range(order - 1, len(x))
        near = [x[i] for i in rows if all(x[j - s] < x[i - s] <= x[j - s] + width for s in range(1, order))]
        if phi:
            a = float(width) * sum(other <= own for other in near)
        else:
            a = sum(integral(f, other - width, min(other, own), -1) for other in near if own > other - width)
        steps = range(1, math.ceil(own - min(x)) + 2)
        b = sum(1 / f(float(own - r)) for r in steps for other in near if own - r < other <= own - r + width)
        c = sum(1 / f(float(own)) for other in near if own < other <= own + width)
        ratio = (a - b) / c if c else 0 if abs(a - b) <= 1e-9 * (a + b) else math.copysign(math.inf, a - b)
        found.append(float(own) - min(max(ratio, 0), 1))
    return np.array(found)


def two_stage_distribution(x, h, points, f):
    n = len(x)

    def cdf(y):
        return sum(reading <= y for reading in x) / n

    def term(reading, y):
        low, high = float(reading - h), float(min(reading, y))
        cuts = {float(b) - r for b in (*BREAKS, y) for r in range(-20, 20)}
        edges = [low, *sorted(cut for cut in cuts if low + 1e-12 < cut < high - 1e-12), high]
        y = float(y)
        return sum(quad(lambda t: f(t + math.floor(y - t) + 1) / f(t) - 1, *ends)[0] for ends in pairwise(edges))

    def g_star(y):
        steps = range(math.ceil(y - min(x)) + 2)
        big_q = sum((cdf(y - r + h) - cdf(y - r)) / float(h) / f(float(y - r)) for r in steps)
        w = big_q / q(f, y) - sum(term(reading, y) for reading in x if y > reading - h) / (n * float(h))
        return min(max(cdf(y), w), cdf(y + 1))

    grid = [Fraction(j, points) for j in range(math.floor(min(x) - 2) * points, math.ceil(max(x) + 1) * points)]
    masses = np.diff(np.maximum.accumulate([g_star(y) for y in grid]), prepend=0)
    return [y for y, mass in zip(grid, masses, strict=True) if mass > 1e-11], masses[masses > 1e-11]


def bayes(x, atoms, masses, f):
    found = []
    for own in x:
        inside = [(float(t), m * q(f, t)) for t, m in zip(atoms, masses, strict=True) if own - 1 < t <= own]
        found.append(sum(t * m for t, m in inside) / sum(m for _, m in inside) if inside else float(own))
    return np.array(found)


def extended_oracle(x, theta, k, f):
    found = list(bayes(x[: k - 1], theta, np.ones(len(theta)), f))
    for j in range(k - 1, len(x)):
        runs = [i for i in range(k - 1, len(theta)) if all(x[j - s] - 1 < theta[i - s] <= x[j - s] for s in range(k))]
        weights = [math.prod(q(f, theta[i - s]) for s in range(k)) for i in runs]
        found.append(np.average([float(theta[i]) for i in runs], weights=weights))
    return np.array(found)


def envelope(theta, f):
    risk = 0.0
    for low, high in pairwise(sorted({*theta, *(t + 1 for t in theta)})):
        inside = [t for t in theta if t <= low < t + 1]
        if inside:
            mean = np.average([float(t) for t in inside], weights=[q(f, t) for t in inside])
            risk += integral(f, low, high) * sum(q(f, t) * (float(t) - mean) ** 2 for t in inside)
    return risk / len(theta)


def decimals(values, places=2):
    return [Fraction(round(value * 10**places), 10**places) for value in values]
