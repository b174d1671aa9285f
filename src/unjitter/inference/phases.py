"""Kuiper's test of whether readings are spread evenly over a period."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from unjitter.likelihoods.design_effect import TABLE
from unjitter.likelihoods.observations import Observations
from unjitter.likelihoods.tally import rows_at
from unjitter.numerics.arrays import Floats

# Real noise is correlated or quantised enough to fail a plain test, so the unevenness must also be large.
_SIGNIFICANCE = 1e-4
_HARMLESS = 0.1
# A sample of this many shows any unevenness that is not harmless.
_MOST_READINGS = 8192
# With fewer rows than this, or fewer distinct ones if they may be copies, there is nothing to check.
FEWEST_ROWS = 10


@dataclass(frozen=True)
class Readings:
    """Ascending readings with their shares of the weight, worth `rows` independent ones, recorded in `step`s."""

    values: Floats
    shares: Floats
    rows: float
    step: float
    repeat: bool

    @classmethod
    def of(cls, rows: Observations) -> Self:
        tally = rows.tally
        assert tally.readings is not None
        values, total, step = tally.readings, tally.counts.sum(), max(tally.step, rows.step or 0)
        independent = total / max(rows.design_effect, _times_pasted(tally.counts))
        if not step or len(values) > TABLE:  # else the weights are plainly counts
            independent = min(independent, _rows_worth(rows.counted))
        if len(values) > _MOST_READINGS:
            drawn = np.sort(np.random.default_rng(0).random(_MOST_READINGS))
            values = values.take(rows_at(tally.counts, drawn), mode="clip")
            shares = np.full(_MOST_READINGS, 1 / _MOST_READINGS)
            independent = 1 / (1 / independent + 1 / _MOST_READINGS)
        else:
            shares = tally.counts / total
        return cls(values - values[len(values) // 2], shares, independent, step, total >= 2 * len(tally.counts))

    @property
    def span(self) -> float:
        """The range of all but the farthest readings."""
        low, high = self.values[np.searchsorted(np.cumsum(self.shares), [0.01, 0.99])]
        return float(high - low)

    def unevenness(self, period: float) -> float:
        """Kuiper's V: by how much the fullest stretch of phases exceeds its share."""
        turns = self.values / period
        phases = turns - np.floor(turns)
        order = np.argsort(phases)
        ahead = np.cumsum(self.shares[order]) - phases[order]
        return float(ahead.max() - (ahead - self.shares[order]).min())

    def contradict(self, period: float, tests: int = 1) -> bool:
        excess = self.unevenness(period) - self.step / period
        return excess > _HARMLESS and tests * self._chance(excess) < _SIGNIFICANCE

    def fit_well(self, period: float) -> bool:
        excess = self.unevenness(period) - self.step / period
        return excess < _HARMLESS / 2 or self._chance(excess) > 0.05

    def sharpest_edge(self, stretch: float) -> tuple[float, float]:
        """The largest rise in share from one stretch to the next that is sudden and beyond chance; and where it is."""
        places = self.values[:: 1 + len(self.values) // 512]
        far, before, after, beyond = self.shares_around(places, stretch)
        rise = after - before
        sudden = rise > 0.6 * (beyond - far)  # a steady slope rises three times as much there
        rise = rise * (sudden & (self.rows * rise**2 > 32 * (after + before)))
        return float(rise.max()), float(places[rise.argmax()])

    def shares_around(self, places: Floats | float, stretch: float) -> Floats:
        """The shares of the readings in the two stretches below each place, and in the two from it upwards."""
        borders = np.add.outer((np.arange(-2, 3) - 1e-6) * stretch, places)
        return np.diff(np.append(0, np.cumsum(self.shares))[np.searchsorted(self.values, borders)], axis=0)

    def _chance(self, unevenness: float) -> float:
        """The leading term of the tail of V, with the correction of Stephens (1970) for few rows."""
        root = np.sqrt(self.rows)
        scaled = max(unevenness * (root + 0.155 + 0.24 / root), 1.0)
        return float(2 * (4 * scaled**2 - 1) * np.exp(-2 * scaled**2))


def _times_pasted(counts: Floats) -> int:
    """A factor that all counts share. Such rows may be copies, and a refusal gives them the benefit of the doubt."""
    if len(counts) < FEWEST_ROWS or not 1 < counts.min() <= counts.max() < 2**53 or (counts % 1).any():
        return 1
    return int(np.gcd.reduce(counts.astype(np.int64)))


def _rows_worth(rows: Observations) -> float:
    """A weight may stand for one draw of the noise, so a few heavy rows are little evidence (Kish, 1965)."""
    weights = rows.windows.weights
    return len(rows) if weights is None else float(1 / np.sum((weights / weights.sum()) ** 2))
