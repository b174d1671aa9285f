"""Censoring patterns to time the solver on. Each gives `low` and `high`, with the true value in `(low, high]`."""

import numpy as np


def windows_around(truth, width, rng):
    high = truth + width * rng.random(len(truth))
    return high - width, high


def lifetimes(n, rng):
    return 10 + 7 * rng.weibull(2, n)


def visits(truth, *times):
    """Each value is known only to fall before, between or after its visits."""
    ends = np.stack([np.zeros(len(truth)), *times, np.full(len(truth), np.inf)])
    passed, rows = (np.stack(times) < truth).sum(axis=0), np.arange(len(truth))
    return ends[passed, rows], ends[passed + 1, rows]


def two_visits(truth, rng):
    first = rng.uniform(0, 2, len(truth))
    return visits(truth, first, first + rng.uniform(0, 2, len(truth)))


def partly_exact(truth, rng, share=0.3, widths=(0.5, 5)):
    return windows_around(truth, rng.uniform(*widths, len(truth)) * (rng.random(len(truth)) >= share), rng)


def spikes(n, rng):
    return rng.choice([5, 5.3, 6.1, 7, 7.25], n, p=[0.3, 0.2, 0.2, 0.2, 0.1])


# name: (true values, how they are hidden)
PATTERNS = {
    "smooth": (lambda n, rng: rng.normal(10, 1.5, n), lambda truth, rng: windows_around(truth, 1, rng)),
    "spiky": (spikes, lambda truth, rng: windows_around(truth, 1, rng)),
    "wide": (lambda n, rng: 1 + rng.lognormal(3, 0.8, n), lambda truth, rng: windows_around(truth, 1, rng)),
    "own-widths": (lifetimes, lambda truth, rng: windows_around(truth, rng.uniform(0.5, 10, len(truth)), rng)),
    "two-visits": (lambda n, rng: 2 * rng.weibull(2, n), two_visits),
    "current-status": (
        lambda n, rng: 2 * rng.weibull(2, n),
        lambda truth, rng: visits(truth, rng.uniform(0, 4, len(truth))),
    ),
    "partly-exact": (lifetimes, partly_exact),
}


def windows(name, n, rng):
    if name in OTHERS:
        return OTHERS[name](n, rng)
    draw, hide = PATTERNS[name]
    return hide(draw(n, rng), rng)


def _in_order(low, high, direction):
    order = np.argsort(high)[::direction]
    return low[order], high[order]


def _right_censored(n, rng):
    truth, leaves = rng.exponential(1, n), rng.exponential(2, n)
    return np.minimum(truth, leaves), np.where(truth <= leaves, truth, np.inf)


# Other inputs of the same kinds.
OTHERS = {
    "sorted": lambda n, rng: _in_order(*windows("smooth", n, rng), 1),
    "reversed": lambda n, rng: _in_order(*windows("own-widths", n, rng), -1),
    "heavy-ties": lambda n, rng: tuple(np.round(end, 1) for end in windows("own-widths", n, rng)),
    "far-outlier": lambda n, rng: windows_around(np.append(rng.gamma(3, 1, n - 1), 1e9), 1, rng),
    "separate": lambda n, rng: windows_around(3.0 * rng.permutation(n), 1, rng),
    "hardly-overlap": lambda n, rng: windows_around(rng.uniform(0, n / 3, n), 1, rng),
    "hardly-overlap-own": lambda n, rng: windows_around(rng.uniform(0, n / 3, n), rng.lognormal(0, 1, n), rng),
    "similar-widths": lambda n, rng: windows_around(rng.normal(0, 3, n), rng.uniform(0.98, 1.02, n), rng),
    "1%-exact": lambda n, rng: partly_exact(lifetimes(n, rng), rng, 0.01),
    "90%-exact": lambda n, rng: partly_exact(lifetimes(n, rng), rng, 0.9),
    "5%-exact-narrow": lambda n, rng: partly_exact(lifetimes(n, rng), rng, 0.05, (0.02, 0.1)),
    "right-censored": _right_censored,
}
