"""Knots for windows of many widths. No one spacing suits those, so knots follow the ranks of the ends."""

import numpy as np

from unjitter.estimators.mixture.standardized import SAME_PLACE, SEVERAL_ROWS, StandardizedWindows
from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.tally import thin
from unjitter.numerics.arrays import Bools, Floats, Ints, sum_by
from unjitter.numerics.ties import dodged, grid_below

# So many rows, and so many for each window's width that the rows span, show where the ends lie.
_SAMPLE, _SAMPLE_PER_WINDOW = 8192, 64
# The knots in a typical window, where the bins allow and at least; and the fewest in all.
_MOST_PER_WINDOW, _FEWEST_PER_WINDOW = 32, 8
_FEWEST_KNOTS = 48
# A knot for one row's end is rounded outwards to this share of the gap to the next knot, so a saved fit holds no row.
_BLUR = 1 / 64
# A stretch is long if it is this share of the values' spread. Among the values, a long one with no end inside
# has a knot at each end.
LONG = dodged(0.05)
# The first cell past the outer knots is 2 to this power long: as fine as the grid for windows of one width.
_FIRST_POWER = -5


def ranked_knots(windows: StandardizedWindows, npmle: Distribution, most: int, enough_bins: float = np.inf) -> Floats:
    """Ends such that few others, and little of the NPMLE's mass, lie between two. An end that many share is one.

    There are about `most`, or more if the rows span many windows, or fewer if they would make more than `enough_bins`.
    """
    spanned = windows.total / max(windows.overlap, 1) if not windows.exact.all() else 1.0
    spanned = min(spanned, float(np.count_nonzero(~windows.exact)))
    picked, weights = thin(windows.counts, max(_SAMPLE, int(_SAMPLE_PER_WINDOW * spanned)))
    values, which = np.unique(np.concatenate((windows.low[picked], windows.high[picked])), return_inverse=True)
    finite = np.isfinite(values)
    if np.count_nonzero(finite) < 2:
        return np.add.outer([-1, 0, 1], values[finite]).ravel()

    by_weight = sum_by(which, np.tile(weights, 2)) * finite
    by_mass = np.append(0, npmle.cumulative[1:])[
        np.searchsorted(windows.place(npmle.high), values + SAME_PLACE, "right")
    ]
    ranks = (np.cumsum(by_weight) / by_weight.sum() + by_mass * (values < np.inf) + (values == np.inf)) / 2

    count = max(most, _MOST_PER_WINDOW * spanned)
    while True:
        chosen = _evenly_ranked(ranks, finite, int(count))
        if count <= max(_FEWEST_KNOTS, _FEWEST_PER_WINDOW * spanned) or _bins(chosen, which) <= enough_bins:
            break
        count /= np.sqrt(2)
    long = (np.diff(values[finite]) > LONG * windows.spread) & ((by_mass > 0) & (by_mass < 1))[finite][:-1]
    chosen[finite] |= np.append(long, False) | np.append(False, long)
    inexact = windows.counts[picked] * ~windows.exact[picked]
    starting, ending = (sum_by(side, inexact, len(values))[finite] for side in np.split(which, 2))
    knots = _knots_for(values[finite], starting, ending, chosen[finite], windows.stepped)
    return np.concatenate((knots, _past_the_rows(windows, knots)))


def _evenly_ranked(ranks: Floats, finite: Bools, count: int) -> Bools:
    """The first value at or past each of `count` even ranks. A value that takes a long stride also takes the last."""
    if np.count_nonzero(finite) <= count:
        return finite.copy()
    strides = np.diff(np.floor(ranks * count + dodged(0.5)), prepend=-1)
    return finite & ((strides > 0) | (np.append(strides[1:], 2) > 1))


def _bins(chosen: Bools, which: Ints) -> int:
    """About how many distinct windows the sampled rows would make."""
    low, high = np.split(np.cumsum(chosen)[which], 2)
    return len(np.unique(low * len(chosen) + high))


def _knots_for(values: Floats, starting: Floats, ending: Floats, chosen: Bools, stepped: bool) -> Floats:
    """Given the windows that start and end at each value. An exact one needs a cell, so its knot lies further on."""
    gaps = np.diff(values)
    after = np.append(gaps, gaps[-1])[chosen]
    values, starting, ending = values[chosen], starting[chosen], ending[chosen]
    room = np.minimum(np.diff(values, prepend=-np.inf), np.diff(values, append=np.inf))
    grain = 2.0 ** np.floor(np.log2(np.minimum(room, 1) * dodged(_BLUR)))
    blurred = grid_below(values, grain) + grain * (ending > 0)
    meeting = starting + ending
    lone = (meeting < SEVERAL_ROWS) & (starting * ending == 0) & (not stepped)
    return np.select([meeting == 0, lone], [values + dodged(0.5) * after, blurred], values)


def _past_the_rows(windows: StandardizedWindows, knots: Floats) -> Floats:
    """Rows beyond the outer knots get cells that double in length, as the sample may have missed the farthest."""
    beyond = np.concatenate([ends[(ends < knots[0]) | (ends > knots[-1])] for ends in (windows.low, windows.high)])
    beyond = beyond[np.isfinite(beyond)]
    below, above = knots[0] - beyond.min(initial=np.inf), beyond.max(initial=-np.inf) - knots[-1]
    return np.concatenate((knots[0] - _doubling(below), knots[-1] + _doubling(above)))


def _doubling(reach: float) -> Floats:
    if reach <= 0:
        return np.empty(0)
    return 2.0 ** np.arange(_FIRST_POWER, max(np.ceil(np.log2(dodged(reach))), _FIRST_POWER) + 1)
