"""Noise that is not uniform: within a row's window, the density is proportional to a known function of the reading.

This is the family of Nogami (1975, chapter 0): `p(x | theta) = q(theta) f(x)` for `theta + a <= x < theta + b`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unjitter.likelihoods import tilted_posterior
from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.likelihood import FLAT, Likelihood
from unjitter.likelihoods.windows import Windows
from unjitter.numerics.arrays import Floats
from unjitter.numerics.errors import InputError
from unjitter.numerics.quadrature import log_integrals

Shape = Callable[[Floats], ArrayLike]

# The most that rate * width may be: ratios of q over two windows must fit in a double, with room to spare.
STEEPEST = 250
_FLATTEST = 1e-100  # below this, the closed form would divide 0 by 0


@dataclass(frozen=True)
class TruncatedExponential:
    """The tilt `f(x) = exp(-rate x)`: exponential noise, cut off at the ends of `noise`.

    `rate` is per unit of the readings, and a negative one favours the upper end. The integrals have closed forms and
    are kept as logarithms, so the readings may be any number of widths from zero and from each other.

    References
    ----------
    Y. Nogami (1975), A Non-Regular Squared-Error Loss Set Compound Estimation Problem, chapter 0.

    Examples
    --------
    >>> TruncatedExponential(0.5).name
    'exponential:0.5'
    """

    rate: float

    def __post_init__(self) -> None:
        if not isinstance(self.rate, Real) or not math.isfinite(self.rate):
            raise InputError(f"the rate of an exponential tilt must be a finite number, not {self.rate!r}")

    @property
    def name(self) -> str:
        """The spelling that `as_shape` reads."""
        return f"exponential:{float(self.rate)!r}"

    def __call__(self, x: ArrayLike) -> Any:
        return np.exp(-self.rate * np.asarray(x, float))


UNTILTED = TruncatedExponential(0.0)


def as_shape(tilt: str | Shape | None) -> Shape:
    """From the `tilt=` of the public functions: none, a function, or a name such as "exponential:0.5"."""
    if tilt is None or callable(tilt):
        return UNTILTED if tilt is None else tilt
    if not isinstance(tilt, str):
        raise InputError(f'a tilt is a function of the reading or a name such as "exponential:0.5", not {tilt!r}')
    family, _, rate = tilt.partition(":")
    unknown = InputError(f"unknown tilt {tilt!r}: write exponential:RATE, such as exponential:0.5")
    if family.strip().lower() != "exponential":
        raise unknown
    try:
        return TruncatedExponential(float(rate))
    except ValueError:
        raise unknown from None


def in_words(shape: Shape) -> str:
    return "spread evenly" if shape == UNTILTED else f"tilted by {getattr(shape, 'name', 'a function')}"


def saved_name(shape: Shape) -> str | None:
    if not isinstance(shape, TruncatedExponential):
        raise InputError('a fit whose tilt is a function cannot be saved: only named tilts, such as "exponential:0.5"')
    return None if shape == UNTILTED else shape.name


@dataclass(frozen=True, eq=False)
class TiltedWindow(Likelihood):
    """A shape `f` on one noise, in the user's units. The `readings` serve only to name one in an error."""

    source: Shape
    noise: tuple[float, float]
    readings: Floats = field(repr=False)

    @property
    def width(self) -> float:
        return self.noise[1] - self.noise[0]

    @property
    def rate(self) -> float | None:
        """The rate, where `f` is exponential."""
        return float(self.source.rate) if isinstance(self.source, TruncatedExponential) else None

    @property
    def is_flat(self) -> bool:
        return self.rate == 0

    @property
    def is_shaped(self) -> bool:
        return False

    def check(self, has_step: bool, has_bounds: bool) -> None:
        if has_step:
            raise InputError("a tilt is a density, so it cannot be used with whole steps")

    def log_weights(self, low: Floats, high: Floats, theta: Floats) -> Floats:
        return self.log_q(theta.ravel()).reshape(theta.shape)

    def moments(self, distribution: Distribution, windows: Windows) -> tuple[Floats, Floats]:
        return tilted_posterior.moments(distribution, windows, self)

    def quantiles(self, distribution: Distribution, windows: Windows, levels: Floats) -> Floats:
        return tilted_posterior.quantiles(distribution, windows, self, levels)

    def log_f(self, x: Floats) -> Floats:
        if self.rate is not None:
            return -self.rate * x
        values = self._call(x)
        usable = (values > 0) & (values < np.inf)
        if not usable.all():
            first = int(usable.argmin())
            raise self._fault(float(x.flat[first]), float(values.flat[first]))
        return np.log(values)

    def log_q(self, theta: Floats) -> Floats:
        """The logarithm of the normalising factor of each true value: 1 over the mean of `f` on its readings."""
        theta = np.asarray(theta, float)
        return math.log(self.width) - self.log_integral(theta + self.noise[0], self.width)

    def log_integral(self, start: Floats, length: Floats | float, power: int = 1) -> Floats:
        """The logarithm of the integral of `f ** power` from each `start`, over a `length` of at most one width."""
        if self.rate is None:
            lengths = np.broadcast_to(length, start.shape).flatten()
            found = log_integrals(lambda x: power * self.log_f(x), start.ravel(), lengths, self.width)
            return found.reshape(start.shape)
        rate = power * self.rate
        with np.errstate(divide="ignore"):
            from_zero = np.log(-np.expm1(-rate * length) / rate if abs(rate) * self.width > _FLATTEST else length)
        return np.asarray(from_zero - rate * start)

    def _call(self, x: Floats) -> Floats:
        if not x.size:
            return x
        try:
            with np.errstate(all="ignore"):
                # A copy, because the function may work in place.
                return np.broadcast_to(np.asarray(self.source(x.flatten()), float), x.size).reshape(x.shape)
        except (TypeError, ValueError) as error:
            cause = " ".join(str(error).split())
            rule = "the tilt must take an array of readings and return one number for each"
            raise InputError(f"{rule}: {cause}") from error

    def _fault(self, x: float, value: float) -> InputError:
        rule = "it must be positive and finite within two widths of the readings"
        if np.isnan(self.readings).all():
            return InputError(f"the tilt is {value:g} at {x:.12g}: {rule}")
        row = int(np.nanargmin(np.abs(self.readings - x)))
        near = "" if self.readings[row] == x else f"{x:.12g}, near "
        return InputError(f"the tilt is {value:g} at {near}the reading {self.readings[row]:.15g}: {rule}", row)


def likelihood_of(
    tilt: str | Shape | None, readings: Floats, noise: tuple[float | Floats, float | Floats]
) -> Likelihood:
    return FLAT if as_shape(tilt) == UNTILTED or not len(readings) else bind_tilt(tilt, readings, noise)


def bind_tilt(tilt: str | Shape | None, readings: Floats, noise: tuple[float | Floats, float | Floats]) -> TiltedWindow:
    """Check a tilt on the readings. Missing readings are passed over. Uniform noise is the tilt whose rate is 0."""
    present = np.isfinite(readings)
    bound = TiltedWindow(as_shape(tilt), (_one_end(noise[0], present), _one_end(noise[1], present)), readings)
    if bound.rate is None:
        bound.log_f(readings[present])
    elif STEEPEST < abs(bound.rate) * bound.width < np.inf:
        raise InputError(f"the tilt is too steep: its rate times the width of the noise may be at most {STEEPEST}")
    return bound


def _one_end(end: float | Floats, present: Any) -> float:
    ends = np.ravel(end)
    ends = ends[present] if len(ends) == len(present) and present.any() else ends
    if (ends[1:] != ends[0]).any():
        raise InputError("a tilt needs the same noise on every row, but its ends differ by row")
    return float(ends[0])
