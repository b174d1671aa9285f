"""The mixture's prior and likelihood, written from their description with SciPy. Shares no code with the chain."""

from dataclasses import dataclass

import numpy as np
from scipy import special

# The first stands in for the spike.
BETAS = np.array([(1, 1), (8, 8), (1, 1), (1, 15), (15, 1), (3, 13), (13, 3), (8, 8)], float)
SHAPES = len(BETAS)
# The least and most deviation of each kind, plain and then rounded.
DEVIATIONS = np.array([(0, 0)] + [(0.1, 0.8)] * 6 + [(0.02, 0.13)] + [(0.3, 0.8)] * SHAPES).T


@dataclass(frozen=True)
class Problem:
    """A prior over mixtures, each a table of kind, mass, mean and deviation. Readings have noise on (0, 1).

    The lattice's points are the odd multiples of half its `spacing`. The noise's density falls at the `rate`.
    """

    most: int = 5
    lightest: float = 1.0
    heaviest: float = 12.0
    spread: float = 0.4
    lowest: float = -np.inf
    spacing: float = 0.0
    rate: float = 0.0

    @property
    def kinds(self):
        plain = np.array([0.7, 1, 0.15, 0.25, 0.1, 0.3, 0.15, 0.4])
        return np.append(plain, np.array([0, 1, 0.2, 0.3, 0.1, 0.3, 0.1, 0]) * (self.spacing > 0))

    def draw(self, rng, size):
        """At most so many mixtures from the prior, padded with components of no mass."""
        odds = np.arange(1, self.most + 1) ** -1.5
        count = 1 + rng.choice(self.most, size, p=odds / odds.sum())
        # Kinds from Polya's urn are independent, given shares from a Dirichlet distribution.
        shares = rng.gamma(self.kinds, size=(size, len(self.kinds))).cumsum(axis=1)
        kind = (rng.random((size, self.most, 1)) * shares[:, None, -1:] > shares[:, None]).sum(axis=2)
        mass = np.exp(rng.uniform(np.log(self.lightest), np.log(self.heaviest), kind.shape))
        least, most = DEVIATIONS[:, kind]
        deviation = least * np.divide(most, least, out=np.ones(kind.shape), where=least > 0) ** rng.random(kind.shape)
        used = np.arange(self.most) < count[:, None]
        mixtures = np.stack((kind, mass * used, self.spread * rng.standard_cauchy(kind.shape), deviation), axis=2)
        return mixtures[((kind == 0) | ~used | (self._above_bound(mixtures) >= 0.05)).all(axis=1)]

    def readings(self, mixture, rng):
        values = [self._value(component, rng) for component in mixture for _ in range(rng.poisson(component[1]))]
        levels = rng.random(len(values))
        return np.sort(values + (-np.log1p(levels * np.expm1(-self.rate)) / self.rate if self.rate else levels))

    def log_likelihood(self, mixtures, readings):
        """Up to a constant. Under a tilt, each window is summed in pieces, which is nearly exact."""
        pieces = 16 if self.rate else 1
        cuts = np.add.outer(readings, np.linspace(-1, 0, pieces + 1))
        mass = np.diff(self.cdf(mixtures, cuts.ravel()).reshape(len(mixtures), *cuts.shape))
        intensity = mass @ np.exp(self.rate * np.arange(pieces) / pieces)
        return np.log(np.maximum(intensity, 1e-300)).sum(axis=1) - mixtures[:, :, 1].sum(axis=1)

    def cdf(self, mixtures, t):
        """The mass at or below each `t`, with bumps cut to the bound. A spike below the bound lies on it."""
        used = mixtures[:, :, 1] > 0
        components = mixtures[used]
        kind, mass, mean, _ = components.T[:, :, None]
        inside = np.maximum(self._above_bound(components), 1e-9)[:, None]
        bumps = (self._uncut(components, np.maximum(t, self.lowest)) - 1 + inside) / inside
        each = mass * np.where(kind == 0, np.maximum(mean, self.lowest) <= t, bumps)
        return np.add.reduceat(each, np.append(0, used.sum(axis=1).cumsum()[:-1]))

    def _value(self, component, rng):
        kind, _, mean, deviation = component
        if kind == 0:
            return max(mean, self.lowest)
        a, b = BETAS[int(kind) % SHAPES]
        while True:
            value = mean + deviation * (rng.beta(a, b) * (a + b) - a) / np.sqrt(a * b / (a + b + 1))
            if kind >= SHAPES:
                value = (np.floor(value / self.spacing) + 0.5) * self.spacing
            if value > self.lowest:
                return value

    def _above_bound(self, components):
        return 1 - self._uncut(components, np.array([self.lowest]))[..., 0]

    def _uncut(self, components, t):
        kind, _, mean, deviation = np.moveaxis(components[..., None], -2, 0)
        a, b = np.moveaxis(BETAS[kind.astype(int) % SHAPES], -1, 0)
        if self.spacing:
            t = np.where(kind >= SHAPES, np.floor(t / self.spacing + 0.5) * self.spacing, t)
        unit_deviation = np.sqrt(a * b / (a + b + 1)) / (a + b)
        return special.betainc(a, b, (a / (a + b) + (t - mean) * unit_deviation / (deviation + 1e-100)).clip(0, 1))
