"""What a row says of its true value. docs/extending.md shows how to add a kind."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from unjitter.likelihoods import window_posterior
from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.windows import Windows
from unjitter.numerics.arrays import Floats
from unjitter.numerics.errors import InputError

# A posterior takes the likelihood as constant on each of so many pieces of a window.
_PIECES = 64
_TINY = 1e-300  # guards a division


class Pieces(NamedTuple):
    """Equal parts of each window, a line for each part, with the likelihood on it over the row's greatest."""

    low: Floats
    high: Floats
    weight: Floats


class Likelihood(ABC):
    """A row's window is the support of its likelihood. This is the shape within it.

    A new kind needs only `log_weights`. The rest follows from that, and is overridden where there is a faster way.
    """

    @abstractmethod
    def log_weights(self, low: Floats, high: Floats, theta: Floats) -> Floats:
        """The log-likelihood of each `theta` for the row with that window, up to a constant for each row.

        The arguments broadcast, and `theta` has the shape of the result.
        """

    @property
    def is_flat(self) -> bool:
        """Whether all values in a window are equally likely, which opens the fast paths."""
        return False

    def check(self, has_step: bool, has_bounds: bool) -> None:
        """Refuse what would move the windows' ends, from which the shape is measured."""
        if has_step or has_bounds:
            raise InputError("this kind of noise cannot be used with whole steps or bounds")

    def rescaled(self, origin: float, unit: float) -> "Likelihood":
        """The same likelihood, for values that are given as so many units from the origin."""
        return self if self.is_flat else _Rescaled(self, origin, unit)

    def on_grid(self, low: Floats, high: Floats, pieces: int) -> Pieces:
        cuts = np.linspace(low, high, pieces + 1)
        logs = self.log_weights(low, high, (cuts[1:] + cuts[:-1]) / 2)
        return Pieces(cuts[:-1], cuts[1:], np.exp(logs - logs.max(axis=0)))

    def probability(self, distribution: Distribution, windows: Windows) -> Floats:
        """Of each row under the distribution, up to a constant for each row."""
        return np.sum([mass for _, mass in self._weighted_pieces(distribution, windows)], axis=0)  # type: ignore[no-any-return]

    def moments(self, distribution: Distribution, windows: Windows) -> tuple[Floats, Floats]:
        """Each row's posterior mean and variance. A window that holds no mass gets a flat prior."""
        sums = np.zeros((2, len(windows)))
        for piece, share in self._posterior_pieces(distribution, windows):
            mean, variance = window_posterior.moments(distribution, piece)
            sums += share * np.array([mean - windows.low, variance + (mean - windows.low) ** 2])
        return windows.low + sums[0], np.maximum(sums[1] - sums[0] ** 2, 0)

    def quantiles(self, distribution: Distribution, windows: Windows, levels: Floats) -> Floats:
        """The posterior quantiles, a line for each level."""
        found = np.tile(windows.low, (len(levels), 1))
        below = np.zeros(len(windows))
        for piece, share in self._posterior_pieces(distribution, windows):
            within = (levels[:, None] - below) / np.maximum(share, _TINY)
            found = np.where(within > 0, piece.low + within.clip(max=1) * (piece.high - piece.low), found)
            below += share
        return found

    def _weighted_pieces(self, distribution: Distribution, windows: Windows) -> Iterator[tuple[Windows, Floats]]:
        for low, high, weight in zip(*self.on_grid(windows.low, windows.high, _PIECES), strict=True):
            yield Windows(low, high), weight * (distribution.mass_upto(high) - distribution.mass_upto(low))

    def _posterior_pieces(self, distribution: Distribution, windows: Windows) -> Iterator[tuple[Windows, Floats]]:
        total = self.probability(distribution, windows)
        flat = self.on_grid(windows.low, windows.high, _PIECES).weight
        for (piece, mass), alone in zip(self._weighted_pieces(distribution, windows), flat / flat.sum(0), strict=True):
            yield piece, np.divide(mass, total, out=alone, where=total > 0)


class FlatWindow(Likelihood):
    """Uniform noise, and interval censoring: a row says only that its value lies in its window."""

    def log_weights(self, low: Floats, high: Floats, theta: Floats) -> Floats:
        return np.zeros(theta.shape)

    @property
    def is_flat(self) -> bool:
        return True

    def check(self, has_step: bool, has_bounds: bool) -> None:
        pass

    def on_grid(self, low: Floats, high: Floats, pieces: int) -> Pieces:
        return Pieces(low[None], high[None], np.ones((1, len(low))))

    def moments(self, distribution: Distribution, windows: Windows) -> tuple[Floats, Floats]:
        return window_posterior.moments(distribution, windows)

    def quantiles(self, distribution: Distribution, windows: Windows, levels: Floats) -> Floats:
        return window_posterior.quantiles(distribution, windows, levels)


FLAT = FlatWindow()


@dataclass(frozen=True)
class _Rescaled(Likelihood):
    likelihood: Likelihood
    origin: float
    unit: float

    def log_weights(self, low: Floats, high: Floats, theta: Floats) -> Floats:
        return self.likelihood.log_weights(*(self.origin + self.unit * values for values in (low, high, theta)))
