"""Distances between increasing step functions (Nogami 1975, appendix)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from unjitter.compound.inputs import finite_values
from unjitter.numerics.arrays import Floats
from unjitter.numerics.errors import InputError, refuse_rows

# The best constant is found to a double's precision, as a share of the masses. Kinks can make that take many steps.
_PRECISION, _MOST_STEPS = 1e-16, 500


class Steps(NamedTuple):
    """A right-continuous function that is `start` far to the left, and rises by `masses` at the ascending `atoms`."""

    atoms: Floats
    masses: Floats
    start: float = 0.0

    @classmethod
    def of(cls, atoms: ArrayLike, masses: ArrayLike, start: float = 0.0) -> "Steps":
        """From atoms in any order, which may repeat. The masses need not sum to 1."""
        places = finite_values(atoms, "atom", may_be_empty=True)
        rises = finite_values(masses, "mass", may_be_empty=True)
        if len(places) != len(rises):
            raise InputError(f"the lengths differ: {len(places)} atoms but {len(rises)} masses")
        refuse_rows(rises < 0, lambda i: f"the mass is {rises[i]:g}: masses must not be negative")
        distinct, which = np.unique(places, return_inverse=True)
        return cls(distinct, np.bincount(which, rises).astype(float), float(start))

    @property
    def total(self) -> float:
        return float(self.masses.sum())

    def at(self, x: float) -> float:
        return self.start + float(self.masses[self.atoms <= x].sum())


def levy_distance(atoms1: ArrayLike, masses1: ArrayLike, atoms2: ArrayLike, masses2: ArrayLike) -> float:
    """The least `eps` with `F(x - eps) - eps <= G(x) <= F(x + eps) + eps` for all `x`, for two discrete measures.

    It is exact: it is the largest gap between the two graphs along lines of slope -1 (Nogami 1975, A.1.1 and Lemma
    A.1), and that gap is linear between their corners.

    Parameters
    ----------
    atoms1, masses1, atoms2, masses2
        Each measure's atoms, in any order, and their masses, which need not sum to 1.

    Examples
    --------
    >>> levy_distance([0], [1], [0.25], [1])
    0.25
    """
    return levy_between(Steps.of(atoms1, masses1), Steps.of(atoms2, masses2))


def rho(atoms1: ArrayLike, masses1: ArrayLike, atoms2: ArrayLike, masses2: ArrayLike) -> float:
    """The least Lévy distance between cumulative functions of two measures, which may differ by any constant.

    Raising one function widens the gap on one side and narrows it on the other, so the best constant evens them
    (Nogami 1975, A.1.2).

    Parameters
    ----------
    atoms1, masses1, atoms2, masses2
        As for `levy_distance`.

    Examples
    --------
    >>> rho([1], [1], [], [])
    0.5
    """
    return rho_between(Steps.of(atoms1, masses1), Steps.of(atoms2, masses2))


def levy_between(one: Steps, other: Steps) -> float:
    return max(_gaps(one, other))


def rho_between(one: Steps, other: Steps) -> float:
    from scipy.optimize import brentq

    def gaps(constant: float) -> tuple[float, float]:
        return _gaps(one._replace(start=0.0), other._replace(start=constant))

    if not (reach := one.total + other.total):
        return 0.0
    best = brentq(lambda c: np.subtract(*gaps(c)), -2 * reach, 2 * reach, xtol=_PRECISION * reach, maxiter=_MOST_STEPS)
    return max(gaps(best))


def _gaps(one: Steps, other: Steps) -> tuple[float, float]:
    """The most by which each function's graph lies above the other's, along the lines `x + y = t`."""
    atoms = np.union1d(one.atoms, other.atoms)
    # No gap spans more than the whole height, so wider stretches are closed up: far atoms then cost no precision.
    height = max(one.total, other.total) + abs(one.start - other.start)
    closed_up = np.append(0, np.cumsum(np.minimum(np.diff(atoms), 2 * height)))
    corners = []
    for steps in (one, other):
        x = np.append(0, closed_up[np.searchsorted(atoms, steps.atoms)].repeat(2))
        y = steps.start + np.append(0, np.cumsum(steps.masses)).repeat(2)[:-1]
        corners.append((x + y, y))
    lines = np.concatenate([t for t, _ in corners])
    above = np.interp(lines, *corners[0]) - np.interp(lines, *corners[1])
    return float(above.max()) + 0.0, 0.0 - float(above.min())
