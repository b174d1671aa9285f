"""The shapes of the mixture's components: a spike, and beta densities, whose integrals are polynomials."""

from math import comb

import numpy as np

from unjitter.numerics.arrays import Floats

# Lines of the table of shapes.
SPIKE, BELL, NARROW_BELL = 0, 1, 7
# The columns of a table of components.
KIND, MASS, MEAN, SD = range(4)
_DEGREE = 15  # the chain spells out so many terms
# (a, b, prior count): a bell, a box, a tail after a sharp start or before a sharp end, and a bell skewed either way.
# The last is a bell too narrow for its own rows to tell from a spike. As a kind apart, many can show it together.
_BETAS = [(8, 8, 1.0), (1, 1, 0.15), (1, 15, 0.25), (15, 1, 0.1), (3, 13, 0.3), (13, 3, 0.15), (8, 8, 0.2)]
_SPIKE_COUNT = 0.7


def _describe(a: int, b: int) -> Floats:
    """How many standard deviations the ends lie below and above the mean, then the integral's terms on [-1, 1]."""
    sd = np.sqrt(a * b / (a + b + 1))
    degree = a + b - 1
    terms = [
        sum(
            comb(degree, k) * comb(k, power - i) * comb(degree - k, i) * (-1) ** i
            for k in range(a, degree + 1)
            for i in range(power + 1)
        )
        / 2**degree
        for power in range(1, _DEGREE + 1)
    ]
    return np.array([a / sd, b / sd, *terms])


SHAPES: Floats = np.array([np.zeros(2 + _DEGREE)] + [_describe(a, b) for a, b, _ in _BETAS])
SHAPE_COUNTS: Floats = np.array([_SPIKE_COUNT] + [count for _, _, count in _BETAS])
