"""Noise as users state it: a sum of independent parts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from unjitter.numerics.errors import InputError

UNIFORM, NORMAL, LAPLACE = "uniform", "normal", "laplace"
NAMED = (UNIFORM, NORMAL, LAPLACE)


class Continuous(NamedTuple):
    """One of SciPy's distributions, whichever of its two interfaces that has."""

    name: str
    cdf: Callable[[Any], Any]
    sf: Callable[[Any], Any]
    ppf: Callable[[Any], Any]


class Part(NamedTuple):
    """For uniform noise the numbers are its ends, and for any other its location and scale."""

    family: str | Continuous
    first: Any
    second: Any

    def in_words(self, show: Callable[[float], str]) -> str:
        name = self.family if isinstance(self.family, str) else f"from SciPy's {self.family.name}"
        if np.ndim(self.first) or np.ndim(self.second):
            return f"{name.replace(LAPLACE, 'Laplace')} with a size that differs by row"
        form = {
            UNIFORM: "spread evenly from {} to {}",
            NORMAL: "normal with mean {} and standard deviation {}",
            LAPLACE: "Laplace with mean {} and scale {}",
        }.get(name, f"{name} with location {{}} and scale {{}}")
        return form.format(show(self.first), show(self.second))


@dataclass(frozen=True, eq=False)
class Noise:
    """A sum of independent parts, which `+` builds."""

    parts: tuple[Part, ...]

    def __add__(self, other: Any) -> "Noise":
        if not isinstance(other, Noise):
            raise InputError("only uj.Uniform, uj.Normal and uj.Laplace can be added to each other")
        return Noise(self.parts + other.parts)

    def __radd__(self, other: Any) -> "Noise":
        return self if isinstance(other, int) and other == 0 else self + other  # where `sum` starts

    def __repr__(self) -> str:
        names = (part.family.title() if isinstance(part.family, str) else part.family.name for part in self.parts)
        return " + ".join(
            f"{name}({part.first!r}, {part.second!r})" for name, part in zip(names, self.parts, strict=True)
        )

    @property
    def is_uniform(self) -> bool:
        return len(self.parts) == 1 and self.parts[0].family == UNIFORM

    @property
    def numbers(self) -> list[Any]:
        return [number for part in self.parts for number in (part.first, part.second)]

    def map(self, change: Callable[[Any], Any]) -> "Noise":
        return Noise(tuple(Part(family, change(first), change(second)) for family, first, second in self.parts))


class Uniform(Noise):
    """Noise that is spread evenly from `low` to `high`, as the wait for a poll is. Alone, it is `noise=(low, high)`.

    Parameters
    ----------
    low, high
        Numbers or durations. Either may have one value for each row.

    Examples
    --------
    >>> Uniform(0, 8) + Uniform(0, 16.7) + Normal(0, 0.3)
    Uniform(0, 8) + Uniform(0, 16.7) + Normal(0, 0.3)
    """

    def __init__(self, low: Any, high: Any) -> None:
        super().__init__((Part(UNIFORM, low, high),))


class Normal(Noise):
    """Gaussian noise, as a sensor adds.

    Parameters
    ----------
    mean, sd
        Numbers or durations. Either may have one value for each row.

    References
    ----------
    W. Jiang and C.-H. Zhang (2009), General maximum likelihood empirical Bayes estimation of normal means, Annals of
    Statistics 37, 1647-1684.

    Examples
    --------
    >>> import unjitter as uj
    >>> readings = np.random.default_rng(0).normal(5, 2, 2000)
    >>> print(np.median(uj.denoise(readings, noise=Normal(0, 2))).round())
    5.0
    """

    def __init__(self, mean: Any, sd: Any) -> None:
        super().__init__((Part(NORMAL, mean, sd),))


class Laplace(Noise):
    """Noise with the density `exp(-abs(x - mean) / scale) / (2 scale)`, as differential privacy adds.

    Parameters
    ----------
    mean, scale
        Numbers or durations. Either may have one value for each row.

    References
    ----------
    C. Dwork, F. McSherry, K. Nissim and A. Smith (2006), Calibrating noise to sensitivity in private data analysis.

    Examples
    --------
    >>> import unjitter as uj
    >>> readings = np.random.default_rng(0).laplace(5, 2, 2000)
    >>> print(np.median(uj.denoise(readings, noise=Laplace(0, 2))).round())
    5.0
    """

    def __init__(self, mean: Any, scale: Any) -> None:
        super().__init__((Part(LAPLACE, mean, scale),))


def from_scipy(noise: Any) -> Noise:
    """From a frozen distribution, or one of the newer random variables. Those that have a name here take it."""
    if hasattr(noise, "icdf"):
        if type(noise).__name__ != "Mixture" and any("Discrete" in kind.__name__ for kind in type(noise).__mro__):
            raise InputError("the noise must be a continuous distribution; for whole steps, give step=")
        if np.ndim(noise.icdf(0.5)):
            raise InputError("this kind of SciPy distribution must be the same for every row")
        return Noise((Part(Continuous(type(noise).__name__, noise.cdf, noise.ccdf, noise.icdf), 0, 1),))
    if not hasattr(noise, "pdf"):
        raise InputError("the noise must be a continuous distribution; for whole steps, give step=")
    if not hasattr(noise, "dist"):
        if noise.shapes:
            raise InputError(f"give the noise its parameters, as in scipy.stats.{noise.name}({noise.shapes})")
        noise = noise()
    family = noise.dist
    names = [*(family.shapes or "").replace(",", " ").split(), "loc", "scale"]
    given = {"loc": 0, "scale": 1} | dict(zip(names, noise.args, strict=False)) | noise.kwds
    location, scale = given.pop("loc"), given.pop("scale")
    if any(map(np.ndim, given.values())):
        raise InputError("of a SciPy distribution, only loc and scale may differ by row")
    if family.name == UNIFORM:
        return Uniform(location, np.add(location, scale))
    if family.name in ("norm", LAPLACE):
        return (Normal if family.name == "norm" else Laplace)(location, scale)
    standard = family(**given)
    return Noise((Part(Continuous(family.name, standard.cdf, standard.sf, standard.ppf), location, scale),))
