"""The mixtures that a chain drew, kept as distributions of the user's values."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from unjitter.estimators.mixture.binned_likelihood import binned_likelihood, weighted_pieces
from unjitter.estimators.mixture.bins import Bins
from unjitter.estimators.mixture.lattice import Lattice
from unjitter.estimators.mixture.sampling import Draws, row_probabilities
from unjitter.estimators.mixture.standardized import StandardizedWindows
from unjitter.likelihoods.likelihood import FLAT
from unjitter.numerics.arrays import Floats


class KeptDraws(NamedTuple):
    """The draws for one group of rows, which has `weight` in all. They come before the check against the NPMLE."""

    draws: Draws
    windows: StandardizedWindows
    lattice: Lattice | None
    weight: float

    @classmethod
    def of(cls, draws: Draws, windows: StandardizedWindows, lattice: Lattice | None) -> Self:
        """Of the frame, only the coordinates are kept."""
        none = np.empty(0)
        coordinates = replace(windows, low=none, high=none, counts=none, exact=none > 0, likelihood=FLAT)
        return cls(draws, coordinates, lattice, windows.total * windows.design_effect)

    def cdf(self, t: Floats) -> Floats:
        """Each draw's distribution function at ascending points, a line for each draw."""
        windows, draws = self.windows, self.draws
        edges = np.concatenate(([-np.inf], windows.place(t), [np.inf])).clip(windows.lowest, windows.highest)
        cells = Bins(edges[:-1], edges[1:], np.ones(len(t) + 1), np.ones(len(t) + 1))
        binned = binned_likelihood(cells, weighted_pieces(cells, FLAT), windows, self.lattice)
        masses = np.array([row_probabilities(binned, draws.components[draws.mixture == i]) for i in range(draws.size)])
        return np.cumsum(masses[:, : len(t)], axis=1) / masses[:, : len(t) + 1].sum(axis=1, keepdims=True)  # type: ignore[no-any-return]
