"""Drawing mixtures from their posterior: the prior, the budget, and the choice between starts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from unjitter.estimators.mixture import chain
from unjitter.estimators.mixture.bins import Bins
from unjitter.estimators.mixture.chain import BinnedLikelihood, Prior, State
from unjitter.estimators.mixture.pilot import PilotCells
from unjitter.estimators.mixture.shapes import NARROW_BELL, SHAPE_COUNTS, SHAPES, SPIKE
from unjitter.estimators.mixture.standardized import StandardizedWindows
from unjitter.estimators.mixture.starts import birth_places, rounded_start, smooth_start, spiky_start
from unjitter.numerics.arrays import Floats, Ints
from unjitter.numerics.threads import in_threads

# No component is lighter than this many rows, or heavier than this many times all of them.
_LIGHTEST, _HEAVIEST = 2.0, 2.0
# A narrow bell's deviation is between these multiples of the least that other bumps have.
_NARROW = (1 / 8, 1.25)
# About what the prior charges for a component, and how far behind a start may be and still go on, in log-likelihood.
_PRICE, _CLOSE = 4.0, 10.0
# The share of the work that each start gets before they are compared, and of the rest that is burn-in.
_TRIAL, _BURN_IN = 0.15, 0.15
_DENSITY_AT_FIRST = 100
_MIXTURES_KEPT = 120
# One call of the kernel does no more than this, a fraction of a second's work, so that Ctrl-C is heard.
_WORK_PER_CALL = 2e8
_WORTH_A_THREAD = 5e6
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
        calls, moves = 1 + int(work / _WORK_PER_CALL), 0
        for call in range(calls):
            state = self._state(mixture)
            count, made = self._run(state, len(mixture), seed, call, _UNLIMITED_MOVES, work / calls, _NO_DRAWS)
            mixture, moves = state.mixture[:count], moves + made
        return mixture, moves

    def draw(self, mixture: Floats, moves: int, seed: int, keep: int, calls: int = 1) -> Draws:
        """About `keep` mixtures, at even steps through so many moves."""
        parts = []
        for call in range(calls):
            state = self._state(mixture)
            draws = np.zeros((-(-keep // calls), *state.mixture.shape))
            count, _ = self._run(state, len(mixture), seed, call, 1 + moves // calls, np.inf, draws)
            mixture, filled = state.mixture[:count], draws[:, :, 1] > 0
            parts.append(Draws(draws[filled], np.nonzero(filled)[0], len(draws)))
        return Draws.joined(parts)

    def anneal(self, mixture: Floats, work: float, seed: int, overlap: float) -> Floats:
        """Settle as if there were few rows at first. With many, whatever fits a little better is never given up."""
        stages = max(int(np.log(overlap / _DENSITY_AT_FIRST) / np.log(6)), 0)
        for stage in range(stages, -1, -1):
            share = 6.0**-stage
            fewer = replace(
                self,
                binned=self.binned._replace(counts=self.binned.counts * share),
                prior=self.prior._replace(heaviest=self.prior.heaviest * share),
            )
            scale = np.array([1, share, 1, 1])
            mixture = fewer.settle(mixture * scale, work / (stages + 1), seed + 8 * stage)[0] / scale
        return mixture

    def score(self, mixture: Floats) -> float:
        """The log-likelihood, less about what the prior charges for each component."""
        fit = (self.binned.counts * np.log(np.maximum(row_probabilities(self.binned, mixture), chain.FLOOR))).sum()
        return float(fit - mixture[:, 1].sum() - _PRICE * len(mixture))

    def _run(
        self, state: State, count: int, seed: int, call: int, moves: int, work: float, draws: Floats
    ) -> tuple[int, int]:
        key = (seed << 48) + (call << 32)
        return chain.run(self.binned, self.prior, self.places, state, count, key, moves, work, draws)

    def _state(self, mixture: Floats) -> State:
        prior, kind = self.prior, mixture[:, 0].astype(int)
        kinds = np.append(self.kinds + np.bincount(kind, minlength=len(self.kinds)), self.kinds.sum())
        room = np.zeros((min(100 + 2 * len(mixture), self.most), 4))
        room[: len(mixture)] = mixture
        room[: len(mixture), 1] = mixture[:, 1].clip(prior.lightest, prior.heaviest)
        room[: len(mixture), 3] = mixture[:, 3].clip(prior.narrowest[kind], prior.widest[kind])
        size = len(self.binned.counts) + 1
        return State(room, kinds, np.full(size, chain.FLOOR), np.empty(size))


def row_probabilities(binned: BinnedLikelihood, components: Floats) -> Floats:
    row_probability = np.zeros(len(binned.counts) + 1)
    state, prior = (
        State(components, row_probability, row_probability, row_probability),
        Prior(1.0, 1.0, 1.0, row_probability, row_probability),
    )
    chain.run(binned, prior, row_probability, state, len(components), 0, 0, 0.0, _NO_DRAWS)
    return row_probability[:-1]


def draw_mixtures(
    binned: BinnedLikelihood, bins: Bins, windows: StandardizedWindows, cells: PilotCells | None
) -> Draws:
    """Mixtures from the posterior.

    A chain crosses slowly between a smooth fit and one of many spikes, or a rounded one. So it starts from each, and
    goes on from those that then fit about best.
    """
    smooth = smooth_start(bins, windows)
    sampler = Sampler(binned, *_prior(windows, smooth, 2 * binned.rounding), birth_places(windows, cells))
    work = _budget(binned, windows, len(smooth))
    starts = [rounded_start(smooth, 2 * binned.rounding) if binned.rounding else smooth]
    if cells is not None:
        starts.append(spiky_start(cells, windows, smooth))
    chains, in_parallel = range(len(starts)), work > _WORTH_A_THREAD
    overlaps = windows.overlap, 1.0  # spikes that were found with all the rows would melt away
    tried = in_threads(lambda k: sampler.anneal(starts[k], _TRIAL * work, k, overlaps[k]), chains, in_parallel)
    scores = [sampler.score(mixture) for mixture in tried] if len(tried) > 1 else [0.0]
    share = (1 / len(chains) - _TRIAL) * work
    keep = int(np.clip(3e7 / len(binned.counts), 4, _MIXTURES_KEPT)) // len(chains)

    def draw(k: int) -> Draws:
        start = tried[k if scores[k] > max(scores) - _CLOSE else np.argmax(scores)]
        settled, moves = sampler.settle(start, _BURN_IN * share, 2 + k)
        return sampler.draw(settled, int(moves * (1 / _BURN_IN - 1)), 4 + k, keep, 1 + int(share / _WORK_PER_CALL))

    return Draws.joined(in_threads(draw, chains, in_parallel))


def _prior(windows: StandardizedWindows, start: Floats, spacing: float) -> tuple[Prior, Floats]:
    """The prior, and its count for each kind. `spacing` is that of the lattice, or 0."""
    # A bump narrower than the rows can resolve would be one more way of drawing a spike.
    least = np.clip(0.4 / np.sqrt(windows.overlap), 0.003, 0.1)
    most = max(2 * windows.spread, 1.5 * start[:, 3].max(), np.ptp(windows.quantiles) / 4, 2 * spacing)
    narrowest, widest = np.full((2, len(SHAPES)), least), np.full((2, len(SHAPES)), most)
    kinds = np.outer([1, 0.5 if spacing else 0], SHAPE_COUNTS)
    narrowest[0, SPIKE] = widest[0, SPIKE] = 0
    narrowest[0, NARROW_BELL], widest[0, NARROW_BELL] = least * np.array(_NARROW)
    # A rounded component must span several points: on one it would be a spike that paid nothing for its place.
    narrowest[1] = max(least, spacing)
    kinds[1, [SPIKE, NARROW_BELL]] = 0
    heaviest = _HEAVIEST * max(windows.total, _LIGHTEST)
    return Prior(0.7 * windows.spread, _LIGHTEST, heaviest, narrowest.ravel(), widest.ravel()), kinds.ravel()


def _budget(binned: BinnedLikelihood, windows: StandardizedWindows, components: int) -> float:
    """Work, in windows touched. It follows the rows and never the clock, so that results repeat."""
    size = len(binned.counts)
    by_rows = min(400 * windows.total**2, max(4e6 + 6.5e3 * windows.total, 7e5 * components), 6e7)
    by_rows *= np.clip(size / 900, 1, 1.7)
    return float(max(by_rows, 3e5, 50 * size + 100 * chain.OVERHEAD * components) * np.sqrt(binned.pieces))
