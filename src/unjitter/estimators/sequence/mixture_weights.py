"""Learning mixture weights that sum to 1, by expectation-maximisation."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from unjitter.numerics.arrays import Floats

# The usual momentum, and enough rounds with it for a plain mixture to settle.
_MOMENTUM, _ROUNDS = 0.9, 80
# Prior counts steady a short series, but would overstate a longer one's errors. They halve at these rows, to a floor.
_HALVING_ROWS, _LEAST_STRENGTH = 250, 0.01


class Learned(NamedTuple):
    """What a forecaster learned, and the probability that it then gives each row's reading, from the other rows."""

    parameters: Floats
    row_probability: Floats


def normalised(counts: Floats) -> Floats:
    return counts / counts.sum(axis=-1, keepdims=True)  # type: ignore[no-any-return]


def run_em(expected_counts: Callable[[Floats], Floats], start: Floats, rounds: int) -> Floats:
    """EM on weights along the last axis, with Nesterov's momentum on their logarithms.

    The number of rounds is fixed, so the result is a smooth function of the data and the time is known.
    """
    weights = normalised(start)
    velocity = np.zeros(start.shape)
    for _ in range(rounds):
        updated = normalised(expected_counts(weights))
        velocity = _MOMENTUM * velocity + np.log(updated / weights)
        weights = normalised(updated * np.exp(_MOMENTUM * velocity))
    return updated


def prior_strength(rows: int) -> float:
    return _LEAST_STRENGTH + 1 / (1 + (rows / _HALVING_ROWS) ** 2)


def mixture_weights(likelihoods: Floats, prior_count: float | Floats) -> Floats:
    """The mixture of the lines of `likelihoods` that best explains its columns."""
    scaled = likelihoods / likelihoods.max(axis=0)

    def expected_counts(weights: Floats) -> Floats:
        # Unlike BLAS, einsum adds in one order however many threads there are.
        slopes: Floats = np.einsum("kr,r->k", scaled, 1 / np.einsum("k,kr->r", weights, scaled))
        return weights * slopes + prior_count * prior_strength(scaled.shape[1])

    return run_em(expected_counts, np.ones(len(scaled)), _ROUNDS)
