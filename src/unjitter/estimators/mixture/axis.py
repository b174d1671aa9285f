"""The axis on which the mixture is laid out. The likelihood is the same on any; the prior is not."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.tally import Tally
from unjitter.numerics.arrays import Floats
from unjitter.numerics.ties import dodged, quantized

# The axis is chosen from the NPMLE at so many levels. Any two lie on a normal curve, on any axis.
_LEVELS, _FEWEST_LEVELS = 32, 3
# Offsets fall by this ratio, from so many steps above the largest value to so many below the smallest.
_RATIO, _ABOVE, _BELOW, _MOST_OFFSETS = 2.0, 4, 10, 80
# Mass is next to a bound if fewer than this share of the windows that hold the bound end short of it.
_UNRESOLVED = 0.05
# Past this, an exponential overflows.
_LARGEST_POWER = 700.0
# Levels and misfits agree to so many digits but for rounding, and values within this share of their size are one.
_DIGITS, _ONE_VALUE = 9, 1e-6


class Axis(NamedTuple):
    """The logarithm of the distance from `offset` below `start`. With an infinite offset, the values themselves."""

    start: float = 0.0
    offset: float = np.inf

    def forward(self, values: Floats) -> Floats:
        if self.offset == np.inf:
            return values
        with np.errstate(divide="ignore", over="ignore"):
            return np.log1p(np.maximum((values - self.start) / self.offset, -1))

    def back(self, places: Floats) -> Floats:
        if self.offset == np.inf:
            return places
        with np.errstate(over="ignore"):
            values = self.start + self.offset * np.expm1(np.minimum(places, _LARGEST_POWER))
        return np.where(np.isinf(places), places, values)


def choose_axis(npmle: Distribution, tally: Tally, on_bound: bool) -> Axis:
    """The shifted logarithm under which the NPMLE is most nearly normal, as with Box and Cox (1964).

    Distances are from the least finite end, so the choice follows a shift and a change of units. If that end is
    a bound that windows hold, the mass next to it may be an atom, and says nothing of the axis.
    """
    open_below = np.searchsorted(tally.low, -np.inf, "right")
    start = float(tally.low[open_below:][:1].min(initial=tally.high.min()))
    if on_bound and len(highs := np.sort(tally.high[(tally.low == start) & (tally.high > start)])):
        beyond = npmle.high >= highs[int(_UNRESOLVED * len(highs))]
        if not beyond.any():
            return Axis()
        npmle = Distribution(npmle.low[beyond], npmle.high[beyond], npmle.mass[beyond] / npmle.mass[beyond].sum())
    cell = np.unique(np.searchsorted(npmle.cumulative[1:], (np.arange(_LEVELS) + dodged(0.5)) / _LEVELS))
    values = npmle.high[cell]
    levels = npmle.cumulative[cell + 1] - (npmle.low[cell] == values) * npmle.mass[cell] / 2
    known = (values > start) & (values < np.inf) & (levels.round(_DIGITS) < 1)
    values, levels = values[known], levels[known]
    if len(values) < _FEWEST_LEVELS or values[-1] - values[0] < _ONE_VALUE * (values[-1] - start):
        return Axis()
    steps = np.log((values[-1] - start) / (values[0] - start)) / np.log(_RATIO)
    powers = np.arange(_ABOVE, -min(int(quantized(steps, 1)) + _BELOW, _MOST_OFFSETS) - 1, -1)
    axes = [Axis()] + [Axis(start, offset) for offset in (values[-1] - start) * _RATIO**powers]
    places = np.array([axis.forward(np.append(start, values)) for axis in axes])

    # A probit regression for each axis, weighted by how well each level is known.
    scores = ndtri(levels)
    weights = np.exp(-(scores**2)) / (levels * (1 - levels))
    weights /= weights.sum()
    places -= (places[:, 1:] @ weights)[:, None]
    slopes = places[:, 1:] @ (weights * scores) / (places[:, 1:] ** 2 @ weights)
    fitted = ndtr(weights @ scores + slopes[:, None] * places)
    misfit = ((fitted[:, 1:] - levels) ** 2).sum(axis=1) + (0 if open_below else fitted[:, 0] ** 2)
    return axes[np.argmin(misfit.round(_DIGITS))]
