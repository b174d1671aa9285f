"""Rows on whole steps, where no step was stated: closed windows whose ends touch, or truncated values that tie.

Moving mass from between two steps onto either of them takes it out of no window, and puts it in more. So the
likelihood always favours the steps, and the rows are fitted as if the step had been stated. Under truncation the
rows that were not seen belong on the steps too, and whether a limit holds its own step matters.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from unjitter.estimators.mixture.partial_fit import KeptDraws
from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.histogram import Histogram, rebinned
from unjitter.likelihoods.observations import Observations, from_intervals
from unjitter.likelihoods.terms import Terms
from unjitter.numerics.arrays import Floats

# With more steps than this for each distinct end, few ends touch, and each is a point of its own.
_STEPS_PER_END = 4
# Under truncation, a tie within one of more steps than this is of no account.
_MOST_STEPS = 4096
# An end within this share of a step is on it.
_ON_STEP = 1e-3


class ClosedSteps(NamedTuple):
    """The distinct finite ends, and how many steps each is from the first."""

    ends: Floats
    steps: Floats

    @classmethod
    def find(cls, rows: Observations) -> Self | None:
        tally = rows.tally
        is_truncated = rows.truncation is not None and rows.step is None and rows.likelihood.is_flat
        if not (rows.windows.closed == "both" or is_truncated) or not 0 < (step := tally.step) < np.inf:
            return None
        wide = tally.low < tally.high
        touch = rows.windows.closed == "both" and np.isin(tally.low[wide], tally.high).any()
        if not (touch or (is_truncated and tally.counts[~wide].max(initial=0) > tally.counts.min())):
            return None
        ends = np.union1d(tally.low, tally.high)
        ends = ends[np.isfinite(ends)]
        steps = (ends - ends[0]) / step
        if (
            steps[-1] > (_MOST_STEPS if is_truncated else _STEPS_PER_END * len(ends))
            or np.abs(steps - np.rint(steps)).max() > _ON_STEP
        ):
            return None
        return cls(ends, np.rint(steps))

    def counted(self, rows: Observations) -> Observations:
        """The same rows, in steps."""
        if rows.truncation is not None:
            return self._truncated(rows, rows.truncation)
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

    def draws(self, stepped: KeptDraws) -> KeptDraws:
        """With a cell that is one value for each step between the outer ends, and those that lie beyond as they are."""
        size, last = (self.ends[-1] - self.ends[0]) / self.steps[-1], self.steps[-1]
        inner, values = np.arange(last + 1), stepped.values
        below, above = values[values < -0.5], values[values > last + 0.5]
        borders = np.concatenate((below, np.add.outer(inner, [-0.5, 0.5]).ravel(), above))
        atoms = np.repeat(np.interp(inner, self.steps, self.ends), 2)
        values = np.concatenate(
            (self.ends[0] + size * (below + 0.5), atoms, self.ends[-1] + size * (above - last - 0.5))
        )
        return stepped._replace(knots=stepped.windows.place(borders).clip(*stepped.knots[[0, -1]]), values=values)

    def _truncated(self, rows: Observations, limits: Terms) -> Observations:
        size = (self.ends[-1] - self.ends[0]) / self.steps[-1]

        def within(low: Floats, high: Floats, closed: str) -> tuple[Floats, Floats]:
            """The first and the last step. A limit need not be on one."""
            wide, low, high = low < high, (low - self.ends[0]) / size, (high - self.ends[0]) / size
            first = np.ceil(low + np.where(wide & (closed == "right"), _ON_STEP, -_ON_STEP))
            return first, np.floor(high + np.where(wide & (closed == "left"), -_ON_STEP, _ON_STEP))

        seen, own = (
            from_intervals(*within(each.low, each.high, each.closed), weights=each.weights, closed="both", step=1.0)
            for each in (limits.windows, rows.windows)
        )
        lowest, highest = within(np.array(rows.bounds[0]), np.array(rows.bounds[1]), "both")
        return replace(
            own, bounds=(float(lowest), float(highest)), truncation=seen.terms, known_design_effect=rows.design_effect
        )

    def _in_steps(self, values: Floats) -> Floats:
        """A bound beyond every end makes no difference."""
        return np.interp(values, self.ends, self.steps, left=-np.inf, right=np.inf)
