"""Kuiper's test of whether readings are spread evenly over a period."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from unjitter.core.arrays import Floats
from unjitter.core.rows import Rows

# Real noise is correlated or quantised enough to fail a plain test, so the unevenness must also be large.
_SIGNIFICANCE = 1e-4
_HARMLESS = 0.1
# A sample of this many shows any unevenness that is not harmless.
_MOST_READINGS = 8192


@dataclass(frozen=True)
class Readings:
    """Ascending readings with their shares of the weight, worth `rows` independent ones, recorded in `step`s."""

    values: Floats
    shares: Floats
    rows: float
    step: float
    repeat: bool

    @classmethod
    def of(cls, rows: Rows) -> Self:
        tally = rows.tally
        assert tally.readings is not None
        values, total = tally.readings, tally.counts.sum()
        independent = min(total / tally.copies, len(rows.counted))
        if len(values) > _MOST_READINGS:
            drawn = np.sort(np.random.default_rng(0).random(_MOST_READINGS))
            even = total == len(values) == tally.counts.max() * len(values)
            rows_drawn = (
                (drawn * total).astype(int) if even else np.searchsorted(np.cumsum(tally.counts), drawn * total)
            )
            values = values.take(rows_drawn, mode="clip")
            shares = np.full(_MOST_READINGS, 1 / _MOST_READINGS)
            independent = 1 / (1 / independent + 1 / _MOST_READINGS)
        else:
            shares = tally.counts / total
        return cls(values - values[len(values) // 2], shares, independent, tally.step, total >= 2 * len(tally.counts))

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

    def sharpest_edge(self, stretch: float) -> float:
        """The largest change in share between two adjoining stretches, if it is sudden and beyond chance."""
        upto = np.concatenate(([0.0], np.cumsum(self.shares)))
        places = self.values[:: 1 + len(self.values) // 512]
        far, before, at, after, beyond = (
            upto[np.searchsorted(self.values, places + (k - 1e-6) * stretch)] for k in range(-2, 3)
        )
        rise = (after - at) - (at - before)
        sudden = rise > 0.6 * ((beyond - after) - (before - far))  # a steady slope rises three times as much there
        sure = self.rows * rise**2 > 25 * (after - before)
        return float(np.max(rise, where=sudden & sure, initial=0))

    def _chance(self, unevenness: float) -> float:
        """The leading term of the tail of V, with the correction of Stephens (1970) for few rows."""
        root = np.sqrt(self.rows)
        scaled = max(unevenness * (root + 0.155 + 0.24 / root), 1.0)
        return float(2 * (4 * scaled**2 - 1) * np.exp(-2 * scaled**2))
