"""What a row says of its true value. docs/extending.md shows how to add a kind."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from unjitter.likelihoods import piecewise_posterior, window_posterior
from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.windows import Windows
from unjitter.numerics.arrays import Floats, Index, Interval
from unjitter.numerics.errors import InputError

# A likelihood of unknown shape may have sharp edges, so its cells are as fine as this share of a window.
FINEST_CELL = 1 / 128


class Pieces(NamedTuple):
    """Parts of each window, a line for each part, with the likelihood on it over the row's greatest."""

    low: Floats
    high: Floats
    weight: Floats


class Likelihood(ABC):
    """A row's window is where its true value can lie. This is the shape within it.

    A new kind needs only `log_weights`. The rest follows from that, and is overridden where more is known. In every
    method, `low` and `high` are the ends of the rows' windows, and rows run along the last axis.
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

    @property
    def is_shaped(self) -> bool:
        """Whether rows weigh the values that they share differently, so that fits need a matrix of rows and cells."""
        return True

    @property
    def has_heavy_tails(self) -> bool:
        return False

    def check(self, has_step: bool, has_bounds: bool) -> None:
        """Refuse what would move the windows' ends, from which the shape is measured."""
        if has_step or has_bounds:
            raise InputError("this kind of noise cannot be used with whole steps or bounds")

    def take(self, index: Index) -> Self:
        """The likelihood of some of the rows, if it holds something for each."""
        return self

    def for_readings(self, readings: Floats) -> Self:
        """The likelihood of other readings, where all rows have one noise."""
        return self

    def rescaled(self, origin: float, unit: float) -> "Likelihood":
        """The same likelihood, for values that are given as so many units from the origin."""
        return self if self.is_flat else _Rescaled(self, origin, unit)

    def support(self, low: Floats, high: Floats) -> Interval:
        """Where the likelihood is above 0. It passes the window only if the noise has no end."""
        return Interval(low, high)

    def core(self, low: Floats, high: Floats) -> Interval:
        """Flat windows that say about as much as the rows."""
        return Interval(low, high)

    def middles(self, low: Floats, high: Floats) -> Floats:
        """The usual guess from each row alone."""
        return (low + high) / 2

    def landmarks(self, low: Floats, high: Floats) -> list[Floats]:
        """Places that settle each row's shape: rows that nearly agree in all of them are nearly the same."""
        return [low, high]

    def corners(self, low: Floats, high: Floats) -> Floats:
        """Places where a sum of the rows' likelihoods may have a sharp peak."""
        return high

    def resolution(self, windows: Windows) -> float:
        """The length of a cell within which the likelihood hardly changes."""
        return FINEST_CELL * windows.widths.narrowest

    def cuts(self, low: Floats, high: Floats, pieces: int) -> Floats:
        """Lines of ascending places, which cut each row's support into pieces of nearly even likelihood."""
        return np.linspace(low, high, pieces + 1)

    def on_grid(self, low: Floats, high: Floats, pieces: int) -> Pieces:
        cuts = self.cuts(low, high, pieces)
        logs = self.log_weights(low, high, (cuts[1:] + cuts[:-1]) / 2)
        return Pieces(cuts[:-1], cuts[1:], np.exp(logs - logs.max(axis=0)))

    def describe(self, distribution: Distribution, windows: Windows, levels: Floats) -> Floats:
        """Lines of each row's probability, posterior mean, posterior variance, and quantile at each level."""
        return piecewise_posterior.describe(self, distribution, windows, levels)

    def moments(self, distribution: Distribution, windows: Windows) -> tuple[Floats, Floats]:
        """Each row's posterior mean and variance. A row that meets no mass gets a flat prior."""
        _, mean, variance = self.describe(distribution, windows, np.empty(0))
        return mean, variance

    def quantiles(self, distribution: Distribution, windows: Windows, levels: Floats) -> Floats:
        """The posterior quantiles, a line for each level."""
        return self.describe(distribution, windows, levels)[3:]


class FlatWindow(Likelihood):
    """Uniform noise, and interval censoring: a row says only that its value lies in its window."""

    def log_weights(self, low: Floats, high: Floats, theta: Floats) -> Floats:
        return np.zeros(theta.shape)

    @property
    def is_flat(self) -> bool:
        return True

    @property
    def is_shaped(self) -> bool:
        return False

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
