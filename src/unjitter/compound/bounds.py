"""The inequalities of Nogami (1975), A Non-Regular Squared-Error Loss Set Compound Estimation Problem.

Those of chapter I are for noise on [0, 1): `h`, `delta`, `eps` and `span` are in widths, and a regret is in squared
widths. A bound on a probability is returned as it is, even where it exceeds 1. Those of the appendix take discrete
measures as pairs `(atoms, masses)`.
"""

import math
import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from unjitter.compound.distances import Steps, levy_between, rho_between
from unjitter.compound.inputs import Ends, TiltLike, check_count, noise_ends
from unjitter.likelihoods.tilt import bind_tilt
from unjitter.numerics.errors import InputError

Measure = tuple[ArrayLike, ArrayLike]
Modulus = Callable[[float], float]

# Limits on the time: parts of an interval to try, and points at which to read a tilt.
_MOST_PARTS, _GRID_POINTS = 10_000, 100_001
# The reciprocal of a number such as 0.1 is whole to within this.
_NEARLY_WHOLE = 1e-12


class Constants(NamedTuple):
    """What the bounds need of a tilt `f`, scaled to a maximum of 1.

    Parameters
    ----------
    m, lipschitz
        A bound on `q`, and the thesis's `M`, a bound on the slope of `1/f`.
    """

    m: float = 1.0
    lipschitz: float = 0.0


UNIFORM = Constants()


def tilt_constants(tilt: TiltLike, lowest: float, highest: float, noise: Ends = (0, 1)) -> Constants:
    """The constants of a tilt: exact for an exponential, and for a function the largest on a fine grid.

    Parameters
    ----------
    tilt, lowest, highest, noise
        As for `sample_readings`, with the range of the true values. Readings within one width of theirs count.

    Examples
    --------
    >>> [round(constant, 2) for constant in tilt_constants("exponential:0.5", 0, 1)]
    [5.7, 3.69]
    """
    least, most = noise_ends(noise)
    if not -np.inf < lowest <= highest < np.inf:
        raise InputError(f"the true values must lie in a finite range, not from {lowest:g} to {highest:g}")
    width = most - least
    x = np.linspace(lowest + least - width, highest + most + width, _GRID_POINTS)
    if (bound := bind_tilt(tilt, x, (least, most))).is_flat:
        return UNIFORM
    log_f = bound.log_f(x)
    with np.errstate(over="ignore"):
        m = np.exp(bound.log_q(np.linspace(lowest - width, highest + width, len(x))).max() + log_f.max())
        inverse = np.exp(log_f.max() - log_f)
    slope = abs(bound.rate) * inverse.max() if bound.rate is not None else np.abs(np.diff(inverse) / np.diff(x)).max()
    return Constants(float(m), float(slope * width))


def theorem_1(probability: float, eps: float, span: float, constants: Constants = UNIFORM) -> float:
    """A bound on the size of the regret of Bayes' rule against any estimate of the distribution (Theorem I.1).

    Parameters
    ----------
    probability, eps
        The chance that the estimate's Lévy distance from the truth exceeds `eps`.
    span, constants
        The range of the true values, and `tilt_constants`. Uniform noise with `eps < 1/2` has Lemma 6*'s smaller bound.

    Examples
    --------
    >>> theorem_1(probability=0.125, eps=0.25, span=1)
    12.25
    """
    _require(eps > 0 and span >= 0 and probability >= 0, "eps > 0, span >= 0 and probability >= 0")
    m = constants.m
    a0 = 8 * (2 + span) if constants == UNIFORM and eps < 0.5 else 4 * m * (16 + 21 * m + (6 + 9 * m) * span)
    return 2 * (probability + a0 * eps)


def lemma_8(n: float, h: float, eps: float, span: float, constants: Constants = UNIFORM) -> float:
    """A bound on the chance that `G*(y)` leaves `[G(y - eps) - eps, G(y + eps) + eps]`, at any one `y` (Lemma I.8).

    Parameters
    ----------
    n, h, eps, span, constants
        The number of rows, the bandwidth of `TwoStage`, and the rest as for `theorem_1`.

    Examples
    --------
    >>> round(lemma_8(n=10_000, h=0.1, eps=0.2, span=1), 6)
    0.000671
    """
    _require(0 < h <= eps <= 1 and n >= 1 and span >= 0, "0 < h <= eps <= 1, n >= 1 and span >= 0")
    m, lipschitz = constants
    bias = m * (2 * lipschitz + 3 * min(1, lipschitz)) / 2 * h
    return 2 * math.exp(-2 * n * (h * max(eps - bias, 0) / (1 + 4 * (span + 3) * lipschitz)) ** 2)


def lemma_9(n: float, h: float, delta: float, eps: float, span: float, constants: Constants = UNIFORM) -> float:
    """A bound on the chance that the two-stage estimate is over `2 eps` from the truth in Lévy distance (Lemma I.9).

    Parameters
    ----------
    n, h, delta, eps, span, constants
        As for `lemma_8`, with the `delta` of `TwoStage`.

    Examples
    --------
    >>> round(lemma_9(n=10_000, h=0.1, delta=0.1, eps=0.2, span=1), 4)
    0.0443
    """
    _require(0 < delta <= eps, "0 < delta <= eps")
    return (1 / delta + 1) * math.floor(1 / eps + 1 + _NEARLY_WHOLE) * lemma_8(n, h, eps, span, constants)


class Inequality(NamedTuple):
    """A quantity and its bound."""

    value: float
    bound: float


def proposition_a(mu: Measure, nu: Measure, interval: Ends, starts: Ends = (0, 0)) -> Inequality:
    """The Lévy distance of two cumulative functions, each clipped to its values on `interval`, and its bound.

    Parameters
    ----------
    mu, nu, interval, starts
        The measures, the ends to clip at, and the values of the two functions far to the left.

    Examples
    --------
    >>> proposition_a(([0, 1], [0.5, 0.5]), ([0.25, 3], [0.5, 0.5]), interval=(-1, 0.5))
    Inequality(value=0.25, bound=0.5)
    """
    a, b = interval
    pair = Steps.of(*mu, starts[0]), Steps.of(*nu, starts[1])
    _require(a <= b, "an interval (a, b) with a <= b")
    clipped = (Steps(f.atoms, f.masses * ((a < f.atoms) & (f.atoms <= b)), f.at(a)) for f in pair)
    at_ends = (abs(pair[0].at(end) - pair[1].at(end)) for end in interval)
    return Inequality(levy_between(*clipped), max(*at_ends, levy_between(*pair)))


def integral_bound_levy(
    mu: Measure, nu: Measure, interval: Ends, g_range: Ends, modulus: Modulus, k: int | None = None
) -> float:
    """A bound on the size of the integral of `g` against `mu - nu`, by their Lévy distance (Lemma A.2, A.1.9).

    Parameters
    ----------
    mu, nu, interval, g_range
        The measures, the interval that they live on, and the range within which `g` stays there.
    modulus, k
        The most that `g` changes over a distance, and the parts to cut into: by default the best number, up to 10,000.

    Examples
    --------
    >>> integral_bound_levy(([0.5], [1]), ([0.625], [1]), (0, 1), (0, 1), lambda e: e, k=8)
    0.609375
    """
    one, other = _on_interval(mu, nu, interval, g_range)
    length = interval[1] - interval[0]
    levy = levy_between(one, other)
    _, which = np.unique(np.concatenate((one.atoms, other.atoms)), return_inverse=True)
    variation = float(np.abs(np.bincount(which, np.concatenate((one.masses, -other.masses)))).sum())
    rest = variation + 2 * min(one.total, other.total)
    best = min(modulus(max(length / j, levy)) * ((j - 1) * levy + rest) for j in _parts(k, length, levy))
    return float(best + max(-g_range[0], g_range[1]) * abs(one.total - other.total))


def integral_bound_rho(
    mu: Measure, nu: Measure, interval: Ends, g_range: Ends, modulus: Modulus, k: int | None = None
) -> float:
    """The same by the distance `rho` (Lemma A.2, A.1.10).

    As the thesis prints it, the bound fails on this example, where the integral is 1 and it would give 1/2.

    Parameters
    ----------
    mu, nu, interval, g_range, modulus, k
        As for `integral_bound_levy`. An odd `k` is rounded up in the first term.

    Examples
    --------
    >>> integral_bound_rho(([1], [1]), ([], []), (0, 1), (0, 1), lambda e: e, k=1)
    1.0
    """
    one, other = _on_interval(mu, nu, interval, g_range)
    (a, b), (c, d) = interval, g_range
    rho = rho_between(one, other)
    best = min(
        2 * math.ceil(j / 2) * (d - c) * rho + modulus(rho + max((b - a) / j, 2 * rho)) * min(one.total, other.total)
        for j in _parts(k, b - a, 2 * rho)
    )
    return float(best + max(c, -d) * abs(one.total - other.total))


def integral_bound_quantile(
    mu: Measure, nu: Measure, interval: Ends, g_range: Ends, modulus: Modulus, starts: Ends = (0, 0)
) -> float:
    """The same by quantiles (Lemma A.3, A.1.20).

    Parameters
    ----------
    mu, nu, interval, g_range, modulus, starts
        As for `integral_bound_levy`, with the values of the cumulative functions before the interval.

    Examples
    --------
    >>> integral_bound_quantile(([0.5], [1]), ([0.625], [1]), (0, 1), (0, 1), lambda e: e)
    0.25
    """
    one, other = _on_interval(mu, nu, interval, g_range, starts)
    (a, b), (c, d) = interval, g_range
    low, high = a + max(starts), b + min(one.at(b), other.at(b))
    _require(low <= high, "starts for which the graphs of x + F(x) and x + G(x) share a level on the interval")
    at_ends = abs(one.start - other.start) + abs(one.at(b) - other.at(b))
    within = modulus(levy_between(one, other)) * (high - low)
    return float((d - c) / 2 * at_ends + within + abs(d + c) / 2 * abs(one.total - other.total))


def _on_interval(mu: Measure, nu: Measure, interval: Ends, g_range: Ends, starts: Ends = (0, 0)) -> tuple[Steps, Steps]:
    a, b = interval
    pair = Steps.of(*mu, starts[0]), Steps.of(*nu, starts[1])
    _require(-np.inf < a <= b < np.inf and g_range[0] <= g_range[1], "a finite interval and a range, each (low, high)")
    _require(all(((a <= f.atoms) & (f.atoms <= b)).all() for f in pair), "every atom to lie in the interval")
    return pair


def _parts(k: int | None, length: float, distance: float) -> range:
    """The numbers of parts to try. Parts shorter than `distance` gain nothing."""
    if k is not None:
        check_count(k, "k", 1, sys.maxsize)
        return range(k, k + 1)
    return range(1, 2 + int(length / distance if length < _MOST_PARTS * distance else _MOST_PARTS - 1))


def _require(holds: bool, condition: str) -> None:
    if not holds:
        raise InputError(f"this bound needs {condition}")
