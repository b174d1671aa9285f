"""Named generators of true values, in units of the width of the noise. Their numbers are their definitions.

Examples
--------
>>> DESIGNS["two-values"](4, np.random.default_rng(0))
array([0.4, 0.4, 0.4, 0. ])
"""

from collections.abc import Callable

import numpy as np

from unjitter.numerics.arrays import Floats

Design = Callable[[int, np.random.Generator], Floats]


def _spike_and_slab(n: int, rng: np.random.Generator) -> Floats:
    on_slab = rng.random(n) >= 0.7
    return np.where(on_slab, rng.normal(1, 1, n), 0.0)


def _level_shifts(n: int, rng: np.random.Generator) -> Floats:
    """Standard normal levels, each held for 30 rows on average."""
    levels = rng.standard_normal(n)
    ends = np.cumsum(rng.geometric(1 / 30, n))
    return levels[np.searchsorted(ends, np.arange(n), "right")]


DESIGNS: dict[str, Design] = {
    "one-value": lambda n, rng: np.zeros(n),
    "two-values": lambda n, rng: 0.4 * rng.integers(2, size=n),
    "five-values": lambda n, rng: rng.choice([0.0, 0.3, 1.1, 2.0, 2.25], size=n, p=[0.3, 0.2, 0.2, 0.2, 0.1]),
    "narrow-normal": lambda n, rng: 0.15 * rng.standard_normal(n),
    "normal": lambda n, rng: 0.5 * rng.standard_normal(n),
    "wide-normal": lambda n, rng: 2 * rng.standard_normal(n),
    "uniform": lambda n, rng: 3 * rng.random(n),
    "exponential": lambda n, rng: 0.5 * rng.standard_exponential(n),
    "spike-and-slab": _spike_and_slab,
    "heavy-tails": lambda n, rng: 0.4 * rng.standard_t(df=3, size=n),
}

SEQUENCES: dict[str, Design] = {
    "level-shifts": _level_shifts,
    "random-walk": lambda n, rng: (0.05 * rng.standard_normal(n)).cumsum(),
    "repeating": lambda n, rng: np.array([0.0, 0.3, 0.1, 0.6, 0.9])[np.arange(n) % 5],
    "independent": DESIGNS["normal"],
}
