"""Kuiper's test of whether readings are spread evenly over a period."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from unjitter.likelihoods.design_effect import TABLE
from unjitter.likelihoods.observations import Observations
from unjitter.likelihoods.tally import rows_at
from unjitter.numerics.arrays import Floats

# Real noise is correlated or quantised enough to fail a plain test, so Kuiper's statistic must also be large.
_SIGNIFICANCE, _HARMLESS = 1e-4, 0.1
_GOOD_FIT = 0.05  # another width is offered only if it passes at the usual level
_MOST_READINGS = 8192  # a sample of this many shows any departure that is not harmless
FEWEST_ROWS = 10  # with fewer, or fewer distinct ones if they may be copies, there is nothing to check
_OUTLYING = 0.01  # this share at each end says nothing of the width
# An edge is sought at so many readings. Its rise must pass this chi-square, which allows for so many looks, and be this
# share of the rise over twice the distance, where a steady slope has a third.
_EDGES_TRIED, _EDGE_CHI_SQUARE, _SUDDEN = 512, 32, 0.6
_BORDER_SLACK = 1e-6  # in stretches: a reading on a border counts as above it, whatever rounding did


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
        values = tally.readings
        total = tally.counts.sum()
        step = max(tally.step, rows.step or 0)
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
        repeat = total >= 2 * len(tally.counts)
        return cls(values - values[len(values) // 2], shares, rows=independent, step=step, repeat=repeat)

    @property
    def span(self) -> float:
        """The range of all but the farthest readings."""
        low, high = self.values[np.searchsorted(np.cumsum(self.shares), [_OUTLYING, 1 - _OUTLYING])]
        return float(high - low)

    def kuiper_statistic(self, period: float) -> float:
        """Kuiper's V: by how much the fullest stretch of phases exceeds its share."""
        turns = self.values / period
        phases = turns - np.floor(turns)
        order = np.argsort(phases)
        ahead = np.cumsum(self.shares[order]) - phases[order]
        return float(ahead.max() - (ahead - self.shares[order]).min())

    def contradict(self, period: float, tests: int = 1) -> bool:
        excess = self.kuiper_statistic(period) - self.step / period
        return excess > _HARMLESS and tests * self._p_value(excess) < _SIGNIFICANCE

    def fit_well(self, period: float) -> bool:
        excess = self.kuiper_statistic(period) - self.step / period
        return excess < _HARMLESS / 2 or self._p_value(excess) > _GOOD_FIT

    def sharpest_edge(self, stretch: float) -> tuple[float, float]:
        """The largest rise in share from one stretch to the next that is sudden and beyond chance; and where it is."""
        places = self.values[:: 1 + len(self.values) // _EDGES_TRIED]
        far, before, after, beyond = self.shares_around(places, stretch)
        rise = after - before
        sudden = rise > _SUDDEN * (beyond - far)
        rise = rise * (sudden & (self.rows * rise**2 > _EDGE_CHI_SQUARE * (after + before)))
        return float(rise.max()), float(places[rise.argmax()])

    def shares_around(self, places: Floats | float, stretch: float) -> Floats:
        """The shares of the readings in the two stretches below each place, and in the two from it upwards."""
        borders = np.add.outer((np.arange(-2, 3) - _BORDER_SLACK) * stretch, places)
        return np.diff(np.append(0, np.cumsum(self.shares))[np.searchsorted(self.values, borders)], axis=0)

    def _p_value(self, statistic: float) -> float:
        """The leading term of the tail of V, with the correction of Stephens (1970) for few rows."""
        root = np.sqrt(self.rows)
        scaled = max(statistic * (root + 0.155 + 0.24 / root), 1.0)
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
