"""Risks that have to be simulated: the regret of a method, and the k-extended envelope."""

from collections.abc import Callable, Sequence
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

# More draws are surely a slip.
MOST_REPEATS = 1_000_000
# By default an envelope is drawn from this many readings, which fix it to about 0.3%, in at most this many draws.
_ENVELOPE_READINGS, _ENVELOPE_REPEATS = 200_000, 1000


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

    Both see the same draws, so it is much steadier than either error. It can be negative (Nogami 1975, I.0.3).

    Parameters
    ----------
    method
        A `method=` of `denoise`, "sequence", or a function from readings to estimates.
    theta, noise, tilt, rng, repeats
        As for `sample_readings`, and the number of draws.
    k
        The order of the oracle, by default the method's own. The rows before the `k`-th are not counted.

    Examples
    --------
    >>> found = regret("midpoint", theta=np.zeros(1000), rng=0)
    >>> round(found.value, 3), round(found.standard_error, 4)
    (0.083, 0.0002)
    """
    values = finite_values(theta, "true value")
    order = order_of(method, k)
    check_order(order, len(values))
    check_count(repeats, "repeats", 2, MOST_REPEATS)
    generator = np.random.default_rng(rng)
    draws = (draw_errors([(method, order)], values, noise_ends(noise), tilt, generator)[0] for _ in range(repeats))
    return Simulated.of([own - best for own, best in draws])


def extended_envelope(
    theta: ArrayLike,
    noise: Ends = (0, 1),
    *,
    k: int,
    tilt: TiltLike = None,
    repeats: int | None = None,
    rng: Seed = None,
) -> Simulated:
    """The risk `R^k` of the k-extended oracle on the rows from the `k`-th on, by simulation (Nogami 1975, III.0.3).

    Parameters
    ----------
    theta, noise, k, tilt, repeats, rng
        As for `regret`. By default there are enough `repeats` for 200,000 readings, from 2 to 1,000.

    Examples
    --------
    >>> alternating = np.resize([0, 0.5], 1000)
    >>> [round(extended_envelope(alternating, k=k, rng=0).value, 3) for k in (1, 2, 3)]
    [0.031, 0.016, 0.008]
    """
    values = finite_values(theta, "true value")
    repeats = min(max(_ENVELOPE_READINGS // len(values), 2), _ENVELOPE_REPEATS) if repeats is None else repeats
    check_count(repeats, "repeats", 2, MOST_REPEATS)
    generator = np.random.default_rng(rng)
    draws = (sample_readings(values, noise, tilt, generator) for _ in range(repeats))
    return Simulated.of([squared_error(oracle(x, values, noise, k, tilt), values, k) for x in draws])


def order_of(method: Contender, k: int | None) -> int:
    """The order of the oracle that a method is compared with."""
    return k if k is not None else method.k if isinstance(method, OneStage) else 1


def draw_errors(
    methods: Sequence[tuple[Contender, int]], theta: Floats, noise: Ends, tilt: TiltLike, rng: np.random.Generator
) -> list[tuple[float, float]]:
    """On one draw of readings, the squared error of each method, and of the oracle of the order given with it."""
    x = sample_readings(theta, noise, tilt, rng)
    best = {k: squared_error(oracle(x, theta, noise, k, tilt), theta, k) for k in {k for _, k in methods}}
    return [(squared_error(_estimate(method, x, noise, tilt), theta, k), best[k]) for method, k in methods]


def squared_error(estimates: Floats, theta: Floats, k: int) -> float:
    return float(np.mean((estimates - theta)[k - 1 :] ** 2))


def _estimate(method: Contender, x: Floats, noise: Ends, tilt: TiltLike) -> Floats:
    """A method's estimates. The noise is known to be right, so it is not checked."""
    if callable(method) and not isinstance(method, Estimator):
        found = finite_values(method(x.copy()), "estimate")
        if len(found) != len(x):
            raise InputError(f"the method returned {len(found)} estimates for {len(x)} readings")
        return found
    rows = from_readings(x, noise, likelihood=likelihood_of(tilt, x, noise))
    estimator = choose_estimator(sequence=True) if method == "sequence" else choose_estimator(method)
    return estimator.fit(rows).estimates(rows)
