"""Risks that have to be simulated: the regret of a method, and the k-extended envelope."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from unjitter.compound.inputs import Ends, TiltLike, check_count, finite_values, noise_ends
from unjitter.compound.oracles import oracle
from unjitter.compound.sampling import Seed, sample_readings
from unjitter.estimators.posterior import Estimator
from unjitter.estimators.registry import Method, choose_estimator
from unjitter.estimators.thesis import OneStage, check_order
from unjitter.likelihoods.observations import from_readings
from unjitter.likelihoods.tilt import likelihood_of
from unjitter.numerics.arrays import Floats
from unjitter.numerics.errors import InputError

# A `method=` of `denoise`, "sequence" for `sequence=True`, or a function from all readings to all estimates.
Contender = Method | Callable[[Floats], ArrayLike]

MOST_REPEATS = 1_000_000


class Simulated(NamedTuple):
    """A mean over independent draws, and its standard error."""

    value: float
    standard_error: float

    @classmethod
    def of(cls, draws: ArrayLike) -> "Simulated":
        values = np.asarray(draws, float)
        return cls(float(values.mean()), float(values.std(ddof=1) / np.sqrt(len(values))))


def regret(
    method: Contender,
    theta: ArrayLike,
    noise: Ends = (0, 1),
    *,
    k: int | None = None,
    tilt: TiltLike = None,
    repeats: int = 100,
    rng: Seed = None,
) -> Simulated:
    """The modified regret `D`: a method's mean squared error on the values `theta`, less the oracle's.

    `method` is a `method=` of `denoise`, "sequence", or a function from readings to estimates. The oracle has the order
    `k`, by default the method's own, and the rows before the `k`-th are not counted. Both see the same draws, which
    makes the difference much steadier than either error. It can be negative.

    References
    ----------
    Y. Nogami (1975), A Non-Regular Squared-Error Loss Set Compound Estimation Problem, I.0.3 and chapter III.

    Examples
    --------
    >>> found = regret("midpoint", theta=np.zeros(1000), rng=0)
    >>> round(found.value, 3), round(found.standard_error, 4)
    (0.083, 0.0002)
    """
    values, ends, order = finite_values(theta, "true value"), noise_ends(noise), order_of(method, k)
    check_order(order, len(values))
    check_count(repeats, "repeats", 2, MOST_REPEATS)
    generator, draws = np.random.default_rng(rng), []
    for _ in range(repeats):
        x = sample_readings(values, ends, tilt, generator)
        best = squared_error(oracle(x, values, ends, order, tilt), values, order)
        draws.append(squared_error(estimate(method, x, ends, tilt), values, order) - best)
    return Simulated.of(draws)


def extended_envelope(
    theta: ArrayLike,
    noise: Ends = (0, 1),
    *,
    k: int,
    tilt: TiltLike = None,
    repeats: int | None = None,
    rng: Seed = None,
) -> Simulated:
    """The risk `R^k` of the k-extended oracle on the rows from the `k`-th on, by simulation.

    By default there are enough `repeats` for 200,000 readings, but at least 2 and at most 1,000.

    References
    ----------
    Y. Nogami (1975), A Non-Regular Squared-Error Loss Set Compound Estimation Problem, III.0.3.

    Examples
    --------
    >>> alternating = np.resize([0, 0.5], 1000)
    >>> [round(extended_envelope(alternating, k=k, rng=0).value, 3) for k in (1, 2, 3)]
    [0.031, 0.016, 0.008]
    """
    values = finite_values(theta, "true value")
    repeats = min(max(200_000 // len(values), 2), 1000) if repeats is None else repeats
    check_count(repeats, "repeats", 2, MOST_REPEATS)
    generator = np.random.default_rng(rng)
    draws = (sample_readings(values, noise, tilt, generator) for _ in range(repeats))
    return Simulated.of([squared_error(oracle(x, values, noise, k, tilt), values, k) for x in draws])


def order_of(method: Contender, k: int | None) -> int:
    """The order of the oracle that a method is compared with."""
    return k if k is not None else method.k if isinstance(method, OneStage) else 1


def squared_error(estimates: Floats, theta: Floats, k: int) -> float:
    return float(np.mean((estimates - theta)[k - 1 :] ** 2))


def estimate(method: Contender, x: Floats, noise: Ends, tilt: TiltLike) -> Floats:
    """A method's estimates. The noise is known to be right, so it is not checked."""
    if callable(method) and not isinstance(method, Estimator):
        found = finite_values(method(x.copy()), "estimate")
        if len(found) != len(x):
            raise InputError(f"the method returned {len(found)} estimates for {len(x)} readings")
        return found
    rows = from_readings(x, noise, likelihood=likelihood_of(tilt, x, noise))
    estimator = choose_estimator(sequence=True) if method == "sequence" else choose_estimator(method)
    return estimator.fit(rows).estimates(rows)
