"""The exact maximum-likelihood distribution under a tilt.

A true value at `theta` gives each window that holds it the likelihood `q(theta)`. So between two neighbouring ends of
windows, mass can lie only where `q` is largest: at an end, or at a peak of `q`. Few of those points carry any. Each
pass finds the best point between each two of the support, and solves the problem on that small set.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unjitter.likelihoods.distribution import Npmle
from unjitter.likelihoods.tilt import TiltedWindow
from unjitter.likelihoods.windows import ROUNDING, Windows
from unjitter.numerics.arrays import Bools, Floats, Ints
from unjitter.numerics.jit import kernel
from unjitter.numerics.places import occupied
from unjitter.solvers.range_solver import REQUIRED_GAP, TARGET_GAP, choose_cells, not_converged, turnbull
from unjitter.solvers.tilted_newton import solve_tilted

_MOST_PASSES = 100  # several times what is ever needed
_LEVEL = 1e-12  # a logarithm of q that varies by less is constant but for rounding
# The first support has points at so many places in a width, and wherever a steep log q has moved by so much.
_STARTS_PER_WIDTH, _START_LOG_STEP = 4, 2
_TIE_SLACKS = 3  # an open end is stood for by a point so many slacks inside, which is not taken for a tie
# Peaks are sought on about so many points in all, within these limits for each place, and in so many places at once.
_GRID_POINTS, _POINTS_PER_PLACE, _PLACES_AT_ONCE = 1 << 20, (17, 2049), 1 << 16
_INSET = 1e-12  # in widths: f may vanish at a bound, so the search keeps inside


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
    if not tilt.rate and np.ptp(problem.log_q) < _LEVEL:  # nothing tells the points of a cell apart
        plain = turnbull(windows)
        return replace(plain, log_likelihood=plain.log_likelihood + windows.total * float(problem.log_q[0]))
    mass, mean_log, gap = _maximise(problem, np.floor(_STARTS_PER_WIDTH * points / tilt.width))
    atoms = points[mass > 0]
    return Npmle(atoms, atoms, mass[mass > 0], log_likelihood=mean_log * windows.total, gap=max(gap, 0.0))


def _candidates(windows: Windows, tilt: TiltedWindow) -> tuple[Floats, Problem]:
    windows = windows.take(np.argsort(windows.low + windows.high))
    starts, stops = (np.maximum.accumulate(end) for end in windows.reach())
    lows = np.clip(starts + _TIE_SLACKS * (starts - windows.low), windows.low, windows.high)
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
    from scipy.optimize.elementwise import find_root

    def fall(theta: Floats) -> Floats:
        return tilt.log_f(theta + tilt.noise[1]) - tilt.log_f(theta + tilt.noise[0])

    places, _ = occupied(np.floor(windows.high / tilt.width))
    shares = np.linspace(-1, 1, int(np.clip(_GRID_POINTS // len(places), *_POINTS_PER_PLACE)))
    inset = _INSET * tilt.width
    tolerances = {"xatol": ROUNDING * tilt.width}
    peaks = []
    for some in np.array_split(places, 1 + len(places) // _PLACES_AT_ONCE):
        grid = np.clip(tilt.width * (some[:, None] + shares), windows.low[0] + inset, windows.high[-1] - inset)
        rising = fall(grid) < 0
        turns = rising[:, :-1] & ~rising[:, 1:]
        peaks.append(find_root(fall, (grid[:, :-1][turns], grid[:, 1:][turns]), tolerances=tolerances).x)
    return np.concatenate(peaks)


def _maximise(problem: Problem, stretch: Floats) -> tuple[Floats, float, float]:
    """The masses, mean log-likelihood and gap, starting on both sides of each change in the points' `stretch`."""
    points = np.arange(len(stretch))
    covering = np.searchsorted(problem.stop, points, "right"), np.searchsorted(problem.first, points, "right")
    changes = (np.diff(stretch) > 0) | (np.diff(np.floor(problem.log_q / _START_LOG_STEP)) != 0)
    chosen = np.append(True, changes) | np.append(changes, True)
    before = np.concatenate(([0], np.cumsum(chosen)))
    chosen[problem.first[before[problem.first] == before[problem.stop]]] = True
    mass = np.zeros(len(points))
    gap = 1.0
    for _ in range(_MOST_PASSES):
        small, merged = problem.restrict(chosen)
        found = solve_tilted(*small, mass[chosen], gap)
        mass[chosen] = found = found / found.sum()
        units = small.log_q[small.first]
        row_probability = _sliding_sums(found, small.log_q, small.first, small.stop, units)
        score = problem.weights / np.repeat(row_probability, merged)
        gradient = _sliding_sums(score, np.repeat(-units, merged), *covering, -problem.log_q)
        gap, earlier = float(gradient.max() - 1), gap
        if gap <= TARGET_GAP or earlier / 2 < gap <= REQUIRED_GAP:
            return mass, float(small.weights @ (np.log(row_probability) + units)), gap
        chosen = mass > 0
        chosen[choose_cells(gradient, 1.0, len(points), np.flatnonzero(chosen), mass[chosen])[0]] = True
    raise not_converged(gap)


@kernel
def _sliding_sums(values: Floats, logs: Floats, first: Ints, stop: Ints, units: Floats) -> Floats:
    """The sum of `values * exp(logs - units[i])` over each range `i`. Both ends must ascend.

    The terms span too many orders of magnitude for running sums. Each range is split at a pivot, into a stored sum
    that runs left from it and one that grows to the right. So none are subtracted, and only near terms share a scale.
    """
    found, leftward = np.empty(len(first)), np.zeros(len(logs) + 1)
    pivot = reached = -1
    rightward = scale = 0.0
    for i in range(len(first)):
        if first[i] >= pivot:
            pivot = reached = stop[i]
            leftward[pivot] = rightward = 0.0
            scale = units[i]
            for j in range(pivot - 1, first[i] - 1, -1):
                leftward[j] = leftward[j + 1] + values[j] * np.exp(logs[j] - scale)
        while reached < stop[i]:
            rightward += values[reached] * np.exp(logs[reached] - scale)
            reached += 1
        found[i] = (leftward[first[i]] + rightward) * np.exp(scale - units[i])
    return found
