"""Cutting bins into the cells on which a density is worked out."""

import numpy as np

from unjitter.numerics.arrays import Floats
from unjitter.numerics.ties import dodged

CELLS_PER_BIN = 8
# Cells halve so many times towards an outer edge, where values may spread over several decades.
HALVINGS = 22


def cut(edges: Floats, finest_above: Floats, finest_below: Floats) -> Floats:
    """Knots that cut each bin evenly, and then by halves down to the given lengths next to its two edges."""
    low, high = edges[:-1, None], edges[1:, None]
    even = (high - low) / CELLS_PER_BIN
    halves = even * 0.5 ** np.arange(1, 2 * HALVINGS)
    knots = [
        edges,
        (low + even * np.arange(1, CELLS_PER_BIN)).ravel(),
        (low + halves)[dodged(1) * halves >= finest_above[:, None]],
        (high - halves)[dodged(1) * halves >= finest_below[:, None]],
    ]
    return np.unique(np.concatenate(knots))


def knots_for(edges: Floats) -> Floats:
    """For bins with an empty one at each end. Next to a narrower bin, cells shrink to the size of its own."""
    even = np.diff(edges) / CELLS_PER_BIN
    above, below = np.append(even[0], even[:-1]), np.append(even[1:], even[-1])
    above[1], below[-2] = even[1] * 0.5**HALVINGS, even[-2] * 0.5**HALVINGS
    return cut(edges, above, below)
