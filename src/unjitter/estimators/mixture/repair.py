"""The check of a fit against its own rows, and its repair.

A mixture pays for each component, so it leaves out what is worth less, and a chain can miss what is worth more. So at
each of several scales the fit is set against an alternative: the NPMLE's masses for some blocks, and the fit's own
shape within them. If the fit is right, the deviance is on average at most the alternative's degrees of freedom. The
fit moves towards the alternative by the share of the deviance that is beyond that (James and Stein, 1961).
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from unjitter.estimators.mixture.standardized import StandardizedWindows
from unjitter.likelihoods.distribution import Distribution
from unjitter.numerics.arrays import Floats, Ints
from unjitter.numerics.ties import dodged

# Each scale has this many times the blocks of the last, and as many rows at least in a block.
_FINER = 4
# Two degrees of freedom for James and Stein's constant, and two for the mixture's location and scale.
_USED = 4
# Places closer than this many units differ only by rounding.
_SAME = 1e-7


class Repair(NamedTuple):
    """Masses on the same cells, and the share of them that was moved."""

    mass: Floats
    moved: float


def repair(
    mass: Floats,
    knots: Floats,
    log: Callable[[Floats], float],
    npmle: Distribution,
    windows: StandardizedWindows,
    stride: float = 1.0,
) -> Repair:
    """`log` gives the log-likelihood of masses, from one distinct row in every `stride`."""
    cuts, npmle_upto = _known_to(npmle, knots, windows)
    # Thinned rows hold the shares of coarse blocks as well as all the rows do, but not those of fine ones.
    most = min(windows.tempering * windows.total / stride**2, _FINER**2 * len(cuts))

    # The NPMLE of a table is efficient. That of other rows is lumpy, and gains by cutting off tails that are real.
    is_table = not windows.one_width and windows.tempering * windows.total > 2 * len(windows.counts)

    before = mass
    log_likelihood = log(mass)
    upto = (np.append(0, np.cumsum(mass))[cuts] / mass.sum() + npmle_upto) / 2
    for chosen in _partitions(upto, most):
        block_mass = np.diff(npmle_upto[chosen])
        starts = cuts[chosen]
        alternative = mass * np.repeat(block_mass * mass.sum() / np.add.reduceat(mass, starts[:-1]), np.diff(starts))
        deviance = 2 * windows.tempering * (log(alternative) - log_likelihood)
        # Where masses cannot be negative, the mean deviance is at most twice the number that are positive.
        positive = int(np.count_nonzero(block_mass))
        freedom = min(len(block_mass) - 1, 2.0 * positive)
        if is_table and positive == len(npmle.mass):  # this is the NPMLE, whose freedom the fit has partly used
            freedom = max(freedom - _USED, freedom / 2)
        if deviance > freedom:
            mass = alternative + (mass - alternative) * (freedom / deviance)
            log_likelihood = log(mass)
    return Repair(mass, float(np.abs(mass - before).sum() / mass.sum() / 2))


def _known_to(npmle: Distribution, knots: Floats, windows: StandardizedWindows) -> tuple[Ints, Floats]:
    """The knots that cut none of the NPMLE's cells, and its mass below each. The outer two are always among them."""
    passed = np.searchsorted(windows.place(npmle.high), knots + _SAME, "right")
    entered = np.searchsorted(windows.place(npmle.low), knots - _SAME)
    cuts = 1 + np.flatnonzero((entered <= passed)[1:-1])
    return np.concatenate(([0], cuts, [len(knots) - 1])), np.concatenate(([0], npmle.cumulative[passed[cuts]], [1]))


def _partitions(upto: Floats, most: float) -> Iterator[Ints]:
    """Ever more of the cuts, with about equal mass between them."""
    blocks, last = _FINER, 2
    while _FINER * blocks <= most:
        nearest = np.searchsorted((upto[1:] + upto[:-1]) / 2, (np.arange(1, blocks) + dodged(1) - 1) / blocks)
        chosen = np.unique(np.concatenate(([0], nearest, [len(upto) - 1])))
        if len(chosen) > last:
            yield chosen
        blocks, last = blocks * _FINER, len(chosen)
