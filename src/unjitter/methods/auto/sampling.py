"""Drawing mixtures from their posterior: the prior, the budget, and the choice between starts."""

from dataclasses import dataclass

import numpy as np

from unjitter.core.arrays import Floats
from unjitter.core.threads import in_threads
from unjitter.methods.auto import chain
from unjitter.methods.auto.bins import Bins
from unjitter.methods.auto.chain import Evidence, Prior, State
from unjitter.methods.auto.frame import Frame
from unjitter.methods.auto.hints import Hints
from unjitter.methods.auto.shapes import SHAPE_COUNTS
from unjitter.methods.auto.starts import birth_places, rounded_start, smooth_start, spiky_start

# No component is lighter than this many rows.
_LIGHTEST = 2.0
# About what the prior charges for a component, and how far behind a start may be and still go on, in log-likelihood.
_PRICE, _CLOSE = 4.0, 10.0
# The share of the work that each start gets before they are compared.
_TRIAL = 0.15
_DENSITY_AT_FIRST = 100
_MIXTURES_KEPT = 120
# One call of the kernel does no more than this, a fraction of a second's work, so that Ctrl-C is heard.
_WORK_PER_CALL = 2e8
_WORTH_A_THREAD = 5e6
_NO_DRAWS = np.empty((0, 4))


@dataclass(frozen=True)
class Sampler:
    evidence: Evidence
    prior: Prior
    places: Floats

    def advance(self, mixture: Floats, work: float, seed: int, keep: int = 0) -> tuple[Floats, Floats]:
        """The mixture after so much work, and the components of about `keep` on the way, their masses averaged."""
        calls, kept, mixtures = 1 + int(work / _WORK_PER_CALL), [], 0
        for call in range(calls):
            state, key = self._state(mixture), (seed << 48) + (call << 32)
            draws = np.empty((-(-keep // calls) * (len(mixture) + 2), 4))
            count, lines, drawn = chain.run(
                self.evidence, self.prior, self.places, state, len(mixture), key, work / calls, draws
            )
            mixture, mixtures = state.mixture[:count], mixtures + drawn
            kept.append(draws[:lines])
        return mixture, np.concatenate(kept) / [1, max(mixtures, 1), 1, 1]

    def anneal(self, mixture: Floats, work: float, seed: int, density: float) -> Floats:
        """Advance as if there were few rows at first. With many, whatever fits a little better is never given up."""
        stages = max(int(np.log(density / _DENSITY_AT_FIRST) / np.log(6)), 0)
        for stage in range(stages, -1, -1):
            share = 6.0**-stage
            evidence = self.evidence._replace(counts=self.evidence.counts * share)
            fewer = Sampler(evidence, self.prior._replace(masses=self.prior.masses + np.log(share)), self.places)
            scale = np.array([1, share, 1, 1])
            mixture = fewer.advance(mixture * scale, work / (stages + 1), seed + 8 * stage)[0] / scale
        return mixture

    def score(self, mixture: Floats) -> float:
        """The log-likelihood, less about what the prior charges for each component."""
        fit = (self.evidence.counts * np.log(np.maximum(mass_in_windows(self.evidence, mixture), chain.FLOOR))).sum()
        return float(fit - mixture[:, 1].sum() - _PRICE * len(mixture))

    def _state(self, mixture: Floats) -> State:
        rounded = SHAPE_COUNTS * (0.5 if self.evidence.rounding else 0.0)
        rounded[0] = 0  # a rounded spike is a spike
        kinds = np.concatenate((SHAPE_COUNTS, rounded, [SHAPE_COUNTS.sum() + rounded.sum()]))
        kinds += np.bincount(mixture[:, 0].astype(int), minlength=len(kinds))
        windows = len(self.evidence.counts) + 1
        room = np.concatenate((mixture, np.zeros((100 + len(mixture), 4))))
        room[:, 1] = np.maximum(room[:, 1], _LIGHTEST)
        return State(room, kinds, np.full(windows, chain.FLOOR), np.empty(windows))


def mass_in_windows(evidence: Evidence, components: Floats) -> Floats:
    covered = np.zeros(len(evidence.counts) + 1)
    state = State(components, covered, covered, covered)
    chain.run(evidence, Prior(1.0, 1.0, 1.0, 1.0, 1.0), covered, state, len(components), 0, 0.0, _NO_DRAWS)
    return covered[:-1]


def draw_mixtures(evidence: Evidence, bins: Bins, frame: Frame, hints: Hints | None) -> Floats:
    """The components of many mixtures, with masses that add up to the posterior mean.

    A chain crosses slowly between a smooth fit and one of many spikes, or a rounded one. So it starts from each, and
    goes on from those that then fit about best.
    """
    smooth = smooth_start(bins, frame)
    sampler = Sampler(evidence, _prior(frame, smooth), birth_places(frame, hints))
    work = _budget(evidence, frame, len(smooth))
    starts = [rounded_start(smooth, 2 * evidence.rounding) if evidence.rounding else smooth]
    if hints is not None:
        starts.append(spiky_start(hints, frame, smooth))
    chains, in_parallel = range(len(starts)), work > _WORTH_A_THREAD
    densities = frame.density, 1.0  # spikes that were found with all the rows would melt away
    tried = in_threads(lambda k: sampler.anneal(starts[k], _TRIAL * work, k, densities[k]), chains, in_parallel)
    scores = [sampler.score(mixture) for mixture in tried] if len(tried) > 1 else [0.0]
    share = (1 / len(chains) - _TRIAL) * work
    keep = int(np.clip(3e7 / len(evidence.counts), 4, _MIXTURES_KEPT)) // len(chains)

    def draw(k: int) -> Floats:
        start = tried[k if scores[k] > max(scores) - _CLOSE else np.argmax(scores)]
        settled, _ = sampler.advance(start, 0.15 * share, 2 + k)
        return sampler.advance(settled, 0.85 * share, 4 + k, keep)[1]

    return np.concatenate(in_threads(draw, chains, in_parallel)) / [1, len(chains), 1, 1]  # type: ignore[no-any-return]


def _prior(frame: Frame, start: Floats) -> Prior:
    # A bump narrower than the rows can resolve would be one more way of drawing a spike.
    narrowest = np.clip(0.4 / np.sqrt(frame.density), 0.003, 0.1)
    widest = max(2 * frame.spread, 1.5 * start[:, 3].max(), np.ptp(frame.quantiles) / 4)
    masses, scales = np.log(max(frame.total, 4) / _LIGHTEST), np.log(widest / narrowest)
    return Prior(0.7 * frame.spread, _LIGHTEST, masses, narrowest, scales)


def _budget(evidence: Evidence, frame: Frame, components: int) -> float:
    """Work, in windows touched. It follows the rows and never the clock, so that results repeat."""
    windows = len(evidence.counts)
    by_rows = min(400 * frame.total**2, 4e6 + 6.5e3 * frame.total, 6e7) * np.clip(windows / 900, 1, 1.7)
    return float(max(by_rows, 3e5, 50 * windows + 100 * chain.OVERHEAD * components) * np.sqrt(evidence.pieces))
