"""The one-stage rules on the user's rows: weights, bounds, missing rows and new rows."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from unjitter.estimators.posterior import Posterior
from unjitter.estimators.thesis.assumptions import check_bandwidth, check_order, one_noise
from unjitter.estimators.thesis.one_stage import Rule, Runs
from unjitter.likelihoods.distribution import NO_MASS
from unjitter.likelihoods.observations import Observations
from unjitter.likelihoods.tilt import TiltedWindow
from unjitter.numerics.arrays import Floats
from unjitter.numerics.errors import InputError


@dataclass(frozen=True)
class OneStage:
    """The settings that `ThetaT` and `Phi` share."""

    h: float | None = None
    k: int = 1
    name: ClassVar[str]

    def __post_init__(self) -> None:
        check_bandwidth(self.h)
        check_order(self.k)

    def bandwidth(self, n: float) -> float:
        """The `h` that is used on `n` rows."""
        if self.h is not None:
            return float(self.h)
        return float(min(n ** (-1 / (2 * self.k + 2)), 0.5 if self.k == 1 else 1))

    def fit(self, rows: Observations) -> Posterior:
        one_noise(rows.counted, self.name)
        if isinstance(self, Phi) and not rows.likelihood.is_flat:
            raise InputError('method "phi" is for uniform noise only: use "theta-t" with a tilt')
        if self.k > 1:
            if rows.windows.weights is not None:
                raise InputError("with k > 1 the rows are a sequence, which cannot have weights")
            check_order(self.k, len(rows))
        return OneStagePosterior(NO_MASS, self, rows)


@dataclass(frozen=True)
class ThetaT(OneStage):
    """Estimate the oracle's rule as a ratio of counts of readings, for any tilt (Nogami 1975, II.0.3, III.1.8).

    Parameters
    ----------
    h
        The bandwidth, in widths of the noise: by default `n ** (-1 / (2k + 2))`, and at most 1/2 when `k = 1`.
    k
        Above 1, the rows are a sequence, and only those whose `k - 1` earlier readings lie just above this row's are
        counted. The first `k - 1` rows take the estimate for `k = 1`.

    Examples
    --------
    >>> import unjitter as uj
    >>> uj.fit([0.1, 0.4, 0.6, 0.9], noise=(0, 1), method=ThetaT(h=0.5)).estimates.round(2)
    array([-0.25, -0.25, -0.1 ,  0.9 ])
    """

    name: ClassVar[str] = "theta-t"


@dataclass(frozen=True)
class Phi(OneStage):
    """Fox's empirical Bayes rule, for uniform noise only (Nogami 1975, II.0.7, III.2.2).

    Parameters
    ----------
    h, k
        As for `ThetaT`. The estimate lies between that rule's and `h` widths above it.

    Examples
    --------
    >>> import unjitter as uj
    >>> uj.fit([0.1, 0.4, 0.6, 0.9], noise=(0, 1), method=Phi(h=0.5)).estimates.round(2)
    array([-0.15, -0.1 ,  0.1 ,  0.9 ])
    """

    name: ClassVar[str] = "phi"


@dataclass(frozen=True, eq=False, repr=False)
class OneStagePosterior(Posterior):
    """A rule that estimates rows straight from the fitted readings. The thesis gives it no distribution or errors."""

    settings: OneStage
    fitted: Observations

    def moments(self, rows: Observations) -> tuple[Floats, Floats]:
        return self.estimates(rows), np.broadcast_to(np.nan, len(rows))

    def estimates(self, rows: Observations) -> Floats:
        name, k = self.settings.name, self.settings.k
        _, fitted = one_noise(self.fitted, name)
        readings, tilt = one_noise(rows, name)
        if not math.isclose(tilt.width, fitted.width) or (not fitted.is_flat and tilt.noise != fitted.noise):
            raise InputError(f'method "{name}" can estimate only rows with the noise that it was fitted on')
        shift = fitted.noise[0] - tilt.noise[0]
        depths = self._depths(k, _runs(rows, k, shift), fitted)
        if k > 1:  # rows that lack k - 1 earlier readings
            asked = _runs(rows, 1, shift)
            early = asked._replace(rows=asked.rows[np.isnan(depths[asked.rows])])
            depths[early.rows] = self._depths(1, early, fitted)[early.rows]
        estimates = readings - tilt.noise[0] - fitted.width * (depths if rows.present is None else depths[rows.present])
        return np.clip(estimates, rows.windows.low, rows.windows.high, out=estimates)

    def _depths(self, k: int, asked: Runs, tilt: TiltedWindow) -> Floats:
        data = _runs(self.fitted, k, weights=self.fitted.windows.weights)
        if not len(data.rows) or not len(asked.rows):
            return np.full(len(asked.readings), np.nan)
        h = replace(self.settings, k=k).bandwidth(self.fitted.windows.total)
        return Rule(h, k, tilt, counting=isinstance(self.settings, Phi)).depths(data, asked)


def _runs(rows: Observations, k: int, shift: float = 0.0, weights: Floats | None = None) -> Runs:
    """The rows as given, and those that end a run of `k`. A missing row is a gap that no run crosses."""
    assert rows.readings is not None
    readings = rows.spread(rows.readings + shift if shift else rows.readings)
    weights = None if weights is None else rows.spread(weights)
    if rows.present is None:
        ends = np.arange(k - 1, len(readings))
    else:
        seen = np.append(0, np.cumsum(rows.present))
        ends = np.flatnonzero(seen[k:] - seen[:-k] == k) + k - 1
    return Runs(readings, ends if weights is None else ends[weights[ends] > 0], weights, rows.windows.whole)
