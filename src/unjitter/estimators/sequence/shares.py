"""Learning shares that sum to 1, by expectation-maximisation."""

from collections.abc import Callable

import numpy as np

from unjitter.numerics.arrays import Floats

_MOMENTUM = 0.9


def normalised(counts: Floats) -> Floats:
    return counts / counts.sum(axis=-1, keepdims=True)  # type: ignore[no-any-return]


def learn_shares(expected_counts: Callable[[Floats], Floats], start: Floats, rounds: int) -> Floats:
    """EM on shares along the last axis, with Nesterov's momentum on their logarithms.

    The number of rounds is fixed, so the result is a smooth function of the data and the time is known.
    """
    shares, velocity = normalised(start), np.zeros(start.shape)
    for _ in range(rounds):
        updated = normalised(expected_counts(shares))
        velocity = _MOMENTUM * velocity + np.log(updated / shares)
        shares = normalised(updated * np.exp(_MOMENTUM * velocity))
    return updated


def fading(rows: int) -> float:
    """How much prior counts matter. They steady a short series, but would overstate a longer one's errors."""
    return 0.01 + 1 / (1 + (rows / 250) ** 2)


def mixture_shares(likelihoods: Floats, prior_count: float | Floats) -> Floats:
    """The mixture of the lines of `likelihoods` that best explains its columns."""
    scaled = likelihoods / likelihoods.max(axis=0)

    def expected_counts(shares: Floats) -> Floats:
        # Unlike BLAS, einsum adds in one order however many threads there are.
        slopes: Floats = np.einsum("kr,r->k", scaled, 1 / np.einsum("k,kr->r", shares, scaled))
        return shares * slopes + prior_count * fading(scaled.shape[1])

    return learn_shares(expected_counts, np.ones(len(scaled)), 80)
