"""Drawing mixtures from their posterior: the prior, the budget, and the choice between starts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from unjitter.estimators.mixture import chain
from unjitter.estimators.mixture.binned_likelihood import of_cells
from unjitter.estimators.mixture.bins import Bins
from unjitter.estimators.mixture.chain import BinnedLikelihood, Prior, State
from unjitter.estimators.mixture.lattice import Lattice
from unjitter.estimators.mixture.pilot import PilotCells
from unjitter.estimators.mixture.shapes import KIND, MASS, MEAN, NARROW_BELL, SD, SHAPE_COUNTS, SHAPES, SPIKE
from unjitter.estimators.mixture.standardized import StandardizedWindows
from unjitter.estimators.mixture.starts import birth_places, smooth_start, spiky_start
from unjitter.numerics.arrays import Floats, Ints
from unjitter.numerics.threads import in_threads
from unjitter.numerics.ties import dodged

# No component is lighter than this many rows, or heavier than this many times all of them.
_LIGHTEST, _HEAVIEST = 2.0, 2.0
# A bump narrower than the rows can resolve would be one more way of drawing a spike. So its deviation is at least
# this over the root of the rows in a window, within limits. A narrow bell's is between these multiples of that.
_RESOLVED, _LEAST_SD, _NARROW = 0.4, (0.003, 0.1), (1 / 8, 1.25)
# The widest bump has room beyond the widest of the start, and has at least this share of the values' range.
_ROOM_TO_WIDEN, _SHARE_OF_RANGE = 1.5, 0.25
# The Cauchy prior's scale as a share of the spread, and a rounded kind's prior count as a share of the plain one's.
_CAUCHY_SCALE, _ROUNDED_COUNT = 0.7, 0.5
# About what the prior charges for a component, and how far behind a start may be and still go on, in log-likelihood.
_PRICE, _CLOSE = 4.0, 10.0
# The share of the work that each start gets before they are compared, and of the rest that is burn-in.
_TRIAL, _BURN_IN = 0.15, 0.15
# Annealing starts with at least so many rows in a window, and multiplies them by this at each stage.
_OVERLAP_AT_FIRST, _COOLING = 100, 6.0
# Mixtures kept: enough for a smooth mean, but fewer where their number times the bins would pass this cost.
_FEWEST_KEPT, _MOST_KEPT, _AVERAGING_WORK = 4, 120, 3e7
_KEPT_FOR_INTERVALS = 480  # a dozen then lie beyond each limit of a 95% interval
# Work, in windows touched, which trades the chain's noise for time: a base and more for each row, or enough for each of
# the start's components. A few rows need less, by their square, and the most keeps a fit to a fraction of a second.
_BASE_WORK, _WORK_PER_ROW, _WORK_PER_COMPONENT, _WORK_PER_PAIR, _MOST_WORK = 3.8e6, 6.5e3, 7e5, 400, 6e7
# Moves cost more among more bins than this, so the work grows with them, up to this factor.
_USUAL_BINS, _MOST_GROWTH = 900, 1.7
# Whatever the rows, there is this much work, and enough to visit each bin and move each component so many times.
_LEAST_WORK, _VISITS, _MOVES_EACH = 3e5, 50, 100
# A call of the kernel has room for twice the components that it starts with, and so many more.
_SPARE_ROOM = 100
# Each stage, and each call within it, reads its own stretch of the generator's numbers.
_SEEDS_PER_STAGE, _KEYS_PER_SEED, _KEYS_PER_CALL = 8, 1 << 48, 1 << 32
# One call of the kernel does no more than this, a fraction of a second's work, so that Ctrl-C is heard.
_WORK_PER_CALL = 2e8
_LIGHT, _MOST_PRUNED = dodged(10), 32  # a start's components of fewer rows may go, and so many are tried
_WORTH_A_THREAD = 5e6  # less would not repay starting one
# The chance of being seen has a floor far above a row's own. With both on one floor, the row would be certain.
_LEAST_SEEN = 1e-3
_NO_DRAWS = np.empty((0, 0, 4))
_UNLIMITED_MOVES = 1 << 40


class Draws(NamedTuple):
    """The components of `size` mixtures, and which mixture each is from."""

    components: Floats
    mixture: Ints
    size: int

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        before = np.cumsum([0] + [part.size for part in parts])
        mixture = np.concatenate([part.mixture + earlier for part, earlier in zip(parts, before, strict=False)])
        return cls(np.concatenate([part.components for part in parts]), mixture, int(before[-1]))

    def masses(self, cells: BinnedLikelihood, stride: int = 1) -> Floats:
        """A line of masses in the cells for every `stride`-th mixture."""
        mixtures = np.split(self.components, np.searchsorted(self.mixture, np.arange(1, self.size)))[::stride]
        found = np.array([row_probabilities(cells, mixture) for mixture in mixtures])
        return found[:, : len(cells.starts)].clip(0)

    def averaged(self) -> Floats:
        """The components, with masses that add up to the posterior mean."""
        return self.components / [1, self.size, 1, 1]


@dataclass(frozen=True)
class Sampler:
    """`kinds` are the prior's counts for each kind of component, and a mixture has at most `most` components."""

    binned: BinnedLikelihood
    prior: Prior
    kinds: Floats
    places: Floats
    most: int = 1 << 30

    def settle(self, mixture: Floats, work: float, seed: int) -> tuple[Floats, int]:
        """The mixture after so much work, and the moves that it took."""
        calls = 1 + int(work / _WORK_PER_CALL)
        moves = 0
        for call in range(calls):
            state = self._state(mixture)
            count, made = self._run(state, len(mixture), seed, call, _UNLIMITED_MOVES, work / calls, _NO_DRAWS)
            mixture = state.mixture[:count]
            moves += made
        return mixture, moves

    def draw(self, mixture: Floats, moves: int, seed: int, keep: int, calls: int = 1) -> Draws:
        """About `keep` mixtures, at even steps through so many moves."""
        parts = []
        for call in range(calls):
            state = self._state(mixture)
            draws = np.zeros((-(-keep // calls), *state.mixture.shape))
            count, _ = self._run(state, len(mixture), seed, call, 1 + moves // calls, np.inf, draws)
            mixture = state.mixture[:count]
            filled = draws[:, :, MASS] > 0
            parts.append(Draws(draws[filled], np.nonzero(filled)[0], len(draws)))
        return Draws.joined(parts)

    def anneal(self, mixture: Floats, work: float, seed: int, overlap: float) -> Floats:
        """Settle as if there were few rows at first. With many, whatever fits a little better is never given up."""
        stages = max(int(np.log(overlap / _OVERLAP_AT_FIRST) / np.log(_COOLING)), 0)
        for stage in range(stages, -1, -1):
            share = _COOLING**-stage
            fewer = replace(
                self,
                binned=self.binned._replace(counts=self.binned.counts * share),
                prior=self.prior._replace(heaviest=self.prior.heaviest * share),
            )
            scale = np.array([1, share, 1, 1])
            mixture = fewer.settle(mixture * scale, work / (stages + 1), seed + _SEEDS_PER_STAGE * stage)[0] / scale
        return mixture

    def score(self, mixture: Floats) -> float:
        """The log-likelihood, less about what the prior charges for each component."""
        fit = (self.binned.counts * np.log(np.maximum(row_probabilities(self.binned, mixture), chain.FLOOR))).sum()
        return float(fit - mixture[:, MASS].sum() - _PRICE * len(mixture))

    def pruned(self, mixture: Floats) -> Floats:
        """Less the light components that do not repay their places, as on far readings that the noise explains.

        Births are seldom tried so far out, so deaths there are seldom accepted.
        """
        far_first = np.argsort(-np.abs(mixture[:, MEAN]), kind="stable")
        kept, best = np.ones(len(mixture), bool), self.score(mixture)
        for k in far_first[mixture[far_first, MASS] < _LIGHT][: min(_MOST_PRUNED, len(mixture) - 1)]:
            kept[k] = False
            score = self.score(mixture[kept])
            kept[k] = score + np.log1p((mixture[k, MEAN] / self.prior.scale) ** 2) < best
            best = best if kept[k] else score
        return mixture[kept]

    def _run(
        self, state: State, count: int, seed: int, call: int, moves: int, work: float, draws: Floats
    ) -> tuple[int, int]:
        key = seed * _KEYS_PER_SEED + call * _KEYS_PER_CALL
        return chain.run(self.binned, self.prior, self.places, state, count, key, moves, work, draws)

    def _state(self, mixture: Floats) -> State:
        kind = mixture[:, KIND].astype(int)
        kinds = np.append(self.kinds + np.bincount(kind, minlength=len(self.kinds)), self.kinds.sum())
        room = np.zeros((min(_SPARE_ROOM + 2 * len(mixture), self.most), 4))
        room[: len(mixture)] = mixture
        room[: len(mixture), MASS] = mixture[:, MASS].clip(self.prior.lightest, self.prior.heaviest)
        room[: len(mixture), SD] = mixture[:, SD].clip(self.prior.narrowest[kind], self.prior.widest[kind])
        return _with_room(self.binned, room, kinds, chain.FLOOR)


def _with_room(binned: BinnedLikelihood, mixture: Floats, kinds: Floats, floor: float) -> State:
    size = len(binned.counts) + 1
    start = np.where(np.append(binned.counts, 0) < 0, _LEAST_SEEN, floor)
    return State(mixture, kinds, start, np.zeros(binned.low.shape[1]), np.empty(size))


def row_probabilities(binned: BinnedLikelihood, components: Floats) -> Floats:
    """The components' mass in each window. A run of no moves finds it, and reads nothing of the prior."""
    unread = np.empty(0)
    state = _with_room(binned, components, unread, 0.0)
    chain.run(binned, Prior(1.0, 1.0, 1.0, unread, unread), unread, state, len(components), 0, 0, 0.0, _NO_DRAWS)
    return state.row_probability[:-1]


def mass_between(
    components: Floats, knots: Floats, windows: StandardizedWindows, lattice: Lattice | None = None
) -> Floats:
    return row_probabilities(of_cells(knots, windows, lattice), components)[: len(knots) - 1]


def draw_mixtures(
    binned: BinnedLikelihood, bins: Bins, windows: StandardizedWindows, cells: PilotCells | None, for_intervals: bool
) -> Draws:
    """Mixtures from the posterior: more of them, if they are also `for_intervals`.

    A chain crosses slowly between a smooth fit and one of many spikes. So it starts from each, and goes on from those
    that then fit about best.
    """
    smooth = smooth_start(bins, windows)
    sampler = Sampler(binned, *_prior(windows, smooth, 2 * binned.rounding), birth_places(windows, cells))
    work = _budget(binned, windows, len(smooth))
    smooth = sampler.pruned(smooth) if len(binned.matrix) else smooth
    starts = [smooth]
    if cells is not None and windows.has_spikes:
        starts.append(spiky_start(cells, windows, smooth))
    chains = range(len(starts))
    in_parallel = work > _WORTH_A_THREAD
    overlaps = windows.overlap, 1.0  # spikes that were found with all the rows would melt away
    tried = in_threads(lambda k: sampler.anneal(starts[k], _TRIAL * work, k, overlaps[k]), chains, in_parallel)
    scores = [sampler.score(mixture) for mixture in tried] if len(tried) > 1 else [0.0]
    share = (1 / len(chains) - _TRIAL) * work
    most = _KEPT_FOR_INTERVALS if for_intervals else _MOST_KEPT
    keep = int(np.clip(_AVERAGING_WORK / len(binned.counts), _FEWEST_KEPT, most)) // len(chains)

    def draw(k: int) -> Draws:
        start = tried[k if scores[k] > max(scores) - _CLOSE else np.argmax(scores)]
        settled, moves = sampler.settle(start, _BURN_IN * share, 2 + k)
        return sampler.draw(settled, int(moves * (1 / _BURN_IN - 1)), 4 + k, keep, 1 + int(share / _WORK_PER_CALL))

    return Draws.joined(in_threads(draw, chains, in_parallel))


def _prior(windows: StandardizedWindows, start: Floats, spacing: float) -> tuple[Prior, Floats]:
    """The prior, and its count for each kind. `spacing` is that of the lattice, or 0."""
    least = np.clip(_RESOLVED / np.sqrt(windows.overlap), *_LEAST_SD)
    widened = _ROOM_TO_WIDEN * start[:, SD].max()
    most = max(2 * windows.spread, widened, _SHARE_OF_RANGE * np.ptp(windows.quantiles), 2 * spacing)
    narrowest, widest = np.full((2, len(SHAPES)), least), np.full((2, len(SHAPES)), most)
    kinds = np.outer([1, _ROUNDED_COUNT if spacing else 0], SHAPE_COUNTS)
    narrowest[0, SPIKE] = widest[0, SPIKE] = 0
    narrowest[0, NARROW_BELL], widest[0, NARROW_BELL] = least * np.array(_NARROW)
    # A rounded component must span several points: on one it would be a spike that paid nothing for its place.
    narrowest[1] = max(least, spacing)
    kinds[1, [SPIKE, NARROW_BELL]] = 0
    kinds[0, [SPIKE, NARROW_BELL]] *= windows.has_spikes
    heaviest = _HEAVIEST * max(windows.total, _LIGHTEST)
    prior = Prior(_CAUCHY_SCALE * windows.spread, _LIGHTEST, heaviest, narrowest.ravel(), widest.ravel())
    return prior, kinds.ravel()


def _budget(binned: BinnedLikelihood, windows: StandardizedWindows, components: int) -> float:
    """Work, in windows touched. It follows the rows and never the clock, so that results repeat."""
    bins = len(binned.counts)
    wanted = max(_BASE_WORK + _WORK_PER_ROW * windows.total, _WORK_PER_COMPONENT * components)
    work = min(wanted, _WORK_PER_PAIR * windows.total**2, _MOST_WORK) * np.clip(bins / _USUAL_BINS, 1, _MOST_GROWTH)
    least = max(_LEAST_WORK, _VISITS * bins + _MOVES_EACH * chain.OVERHEAD * components)
    return float(max(work, least) * np.sqrt(binned.pieces))
