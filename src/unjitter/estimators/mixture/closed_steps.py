"""Closed windows whose ends touch on whole steps, where no step was stated.

Moving mass from between two steps onto either of them takes it out of no window, and puts it in more. So the
likelihood always favours the steps, and the rows are fitted as if the step had been stated.
"""

from typing import NamedTuple, Self

import numpy as np

from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.histogram import Histogram, rebinned
from unjitter.likelihoods.observations import Observations, from_intervals
from unjitter.numerics.arrays import Floats

# With more steps than this for each distinct end, few ends touch, and each is a point of its own.
_STEPS_PER_END = 4
# An end within this share of a step is on it.
_ON_STEP = 1e-3


class ClosedSteps(NamedTuple):
    """The distinct finite ends, and how many steps each is from the first."""

    ends: Floats
    steps: Floats

    @classmethod
    def find(cls, rows: Observations) -> Self | None:
        tally = rows.tally
        if rows.windows.closed != "both" or not 0 < (step := tally.step) < np.inf:
            return None
        wide = tally.low < tally.high
        if not np.isin(tally.low[wide], tally.high).any():
            return None
        ends = np.union1d(tally.low, tally.high)
        ends = ends[np.isfinite(ends)]
        steps = (ends - ends[0]) / step
        if steps[-1] > _STEPS_PER_END * len(ends) or np.abs(steps - np.rint(steps)).max() > _ON_STEP:
            return None
        return cls(ends, np.rint(steps))

    def counted(self, rows: Observations) -> Observations:
        """The same rows, in steps."""
        low, high, bounds = map(self._in_steps, (rows.tally.low, rows.tally.high, np.array(rows.bounds)))
        weights = rows.tally.counts / rows.design_effect
        return from_intervals(low, high, weights=weights, closed="both", step=1.0, bounds=(bounds[0], bounds[1]))

    def atoms(self, stepped: Distribution) -> Distribution:
        """A distribution on steps, in the rows' own units: an atom on each step between the outer ends."""
        steps = np.arange(self.steps[-1] + 1)
        borders = np.concatenate(([-np.inf], steps - 0.5, [steps[-1] + 0.5, np.inf]))
        mass = rebinned(*Histogram.of_cells(stepped.low, stepped.high, stepped.mass), borders)
        values = np.interp(steps, self.steps, self.ends)
        low, high = np.concatenate(([-np.inf], values, values[-1:])), np.concatenate((values[:1], values, [np.inf]))
        mass[[0, -1]] *= np.isinf([stepped.low[0], stepped.high[-1]])
        return Distribution(low[mass > 0], high[mass > 0], mass[mass > 0] / mass.sum())

    def _in_steps(self, values: Floats) -> Floats:
        """A bound beyond every end makes no difference."""
        return np.interp(values, self.ends, self.steps, left=-np.inf, right=np.inf)
