"""The exact maximum-likelihood distribution under a tilt.

A true value at `theta` gives each window that holds it the likelihood `q(theta)`. So between two neighbouring ends of
windows, mass can lie only where `q` is largest: at an end, or at a peak of `q`. Few of those points carry any. Each
pass finds the best point between each two of the support, and solves the problem on that small set.
"""

from typing import NamedTuple

import numpy as np

from unjitter.likelihoods.distribution import Npmle
from unjitter.likelihoods.tilt import TiltedWindow
from unjitter.likelihoods.windows import Windows
from unjitter.numerics.arrays import Bools, Floats, Ints
from unjitter.numerics.errors import ConvergenceError
from unjitter.numerics.places import occupied
from unjitter.solvers.range_solver import REQUIRED_GAP, turnbull
from unjitter.solvers.tilted_newton import solve_on_support
from unjitter.solvers.tilted_sums import best_between, sliding_sums

_MOST_PASSES = 100


class Problem(NamedTuple):
    """Row `i` holds the points from `first[i]` up to `stop[i]`. Both ascend, since the windows have one width."""

    log_q: Floats
    first: Ints
    stop: Ints
    weights: Floats

    def restrict(self, chosen: Bools) -> tuple["Problem", Ints]:
        """The problem on the chosen points, and how many rows were merged into each of its own."""
        before = np.concatenate(([0], np.cumsum(chosen)))
        first, stop = before[self.first], before[self.stop]
        heads = np.flatnonzero(np.diff(first + stop, prepend=-1))
        merged = Problem(self.log_q[chosen], first[heads], stop[heads], np.add.reduceat(self.weights, heads))
        return merged, np.diff(heads, append=len(first))


def tilted_maximum_likelihood(windows: Windows, tilt: TiltedWindow) -> Npmle:
    """The NPMLE for windows of one width, cut at most by bounds. Every weight must be positive.

    The log-likelihood is that of the integrals of `q` over the windows: it leaves out `f` at the readings.
    """
    points, problem = _candidates(windows, tilt)
    if not tilt.rate and np.ptp(problem.log_q) < 1e-12:  # nothing tells the points of a cell apart
        plain = turnbull(windows)
        log_likelihood = plain.log_likelihood + windows.total * float(problem.log_q[0])
        return Npmle(plain.low, plain.high, plain.mass, log_likelihood=log_likelihood, gap=plain.gap)
    mass, mean_log, gap = _maximise(problem, np.floor(4 * points / tilt.width))
    atoms = points[mass > 0]
    return Npmle(atoms, atoms, mass[mass > 0], log_likelihood=mean_log * windows.total, gap=max(gap, 0.0))


def _candidates(windows: Windows, tilt: TiltedWindow) -> tuple[Floats, Problem]:
    windows = windows.take(np.argsort(windows.low + windows.high))
    starts, stops = (np.maximum.accumulate(end) for end in windows.reach())
    # The open end is stood for by a point just far enough inside not to be taken for a tie.
    lows = np.clip(starts + 3 * (starts - windows.low), windows.low, windows.high)
    if tilt.rate is None:
        points = np.unique(np.concatenate((lows, stops, _peaks(windows, tilt))))
    else:
        points = np.unique(stops if tilt.rate > 0 else lows)
    points = points[np.searchsorted(stops, points) < np.searchsorted(starts, points, "right")]
    weights = np.ones(len(windows)) if windows.weights is None else windows.weights
    first, stop = np.searchsorted(points, starts), np.searchsorted(points, stops, "right")
    return points, Problem(tilt.log_q(points), first, stop, weights / weights.sum())


def _peaks(windows: Windows, tilt: TiltedWindow) -> Floats:
    """The local maxima of `q`, which rises where `f` is lower at the top of the noise than at the bottom."""

    def rises(theta: Floats) -> Bools:
        return tilt.log_f(theta + tilt.noise[1]) < tilt.log_f(theta + tilt.noise[0])

    places, _ = occupied(np.floor(windows.high / tilt.width))
    shares = np.linspace(-1, 1, int(np.clip((1 << 20) // len(places), 17, 2049)))
    inset = 1e-12 * tilt.width  # f may vanish at a bound
    peaks = []
    for some in np.array_split(places, 1 + len(places) // (1 << 16)):
        grid = np.clip(tilt.width * (some[:, None] + shares), windows.low[0] + inset, windows.high[-1] - inset)
        rising = rises(grid)
        turns = rising[:, :-1] & ~rising[:, 1:]
        low, high = grid[:, :-1][turns], grid[:, 1:][turns]
        for _ in range(45):
            middle = (low + high) / 2
            up = rises(middle)
            low, high = np.where(up, middle, low), np.where(up, high, middle)
        peaks.append(low)
    return np.concatenate(peaks)


def _maximise(problem: Problem, quarter: Floats) -> tuple[Floats, float, float]:
    """The masses, mean log-likelihood and gap, starting on both sides of each change of `quarter` width.

    A steep `q` needs a closer start, with points wherever its logarithm has moved by 2.
    """
    points = np.arange(len(quarter))
    covering = np.searchsorted(problem.stop, points, "right"), np.searchsorted(problem.first, points, "right")
    changes = (np.diff(quarter) > 0) | (np.diff(np.floor(problem.log_q / 2)) != 0)
    chosen = np.append(True, changes) | np.append(changes, True)
    before = np.concatenate(([0], np.cumsum(chosen)))
    chosen[problem.first[before[problem.first] == before[problem.stop]]] = True
    mass, gap = np.zeros(len(points)), 1.0
    for _ in range(_MOST_PASSES):
        small, merged = problem.restrict(chosen)
        found = solve_on_support(*small, mass[chosen], gap)
        mass[chosen] = found = found / found.sum()
        units = small.log_q[small.first]
        p = sliding_sums(found, small.log_q, small.first, small.stop, units)
        shares = problem.weights / np.repeat(p, merged)
        gradient = sliding_sums(shares, np.repeat(-units, merged), *covering, -problem.log_q)
        gap, earlier = float(gradient.max() - 1), gap
        if gap <= REQUIRED_GAP / 10 or earlier / 2 < gap <= REQUIRED_GAP:
            return mass, float(small.weights @ (np.log(p) + units)), gap
        chosen = mass > 0
        best_between(gradient, chosen)
    raise ConvergenceError(f"the solver stopped at a gap of {gap:.2g}, short of the {REQUIRED_GAP:g} it requires")
