"""Masses that are spread evenly between knots."""

from typing import NamedTuple, Self

import numpy as np

from unjitter.numerics.arrays import HUGE, Floats, sum_by

_ON_BORDER = 1e-6  # in steps: a knot this close to a border differs from it only by rounding


class Histogram(NamedTuple):
    """Masses, in the rows' weight, between ascending knots."""

    knots: Floats
    mass: Floats

    @classmethod
    def of_cells(cls, low: Floats, high: Floats, mass: Floats) -> Self:
        """From ascending cells, with no mass between them."""
        knots = np.maximum.accumulate(np.column_stack((low, high)).ravel())
        return cls(knots, np.column_stack((mass, np.zeros(len(mass)))).ravel()[:-1])

    def without_empty_lengths(self) -> Self:
        """Less the cells whose knots are equal, which must have no mass."""
        apart = self.knots[1:] > self.knots[:-1]
        return type(self)(self.knots[np.append(True, apart)], self.mass[apart])

    def on_steps(self, step: float) -> Self:
        """Move the knots to halfway between steps, giving each step the mass that lies nearest to it."""
        if not len(self.mass):
            return self
        borders = self.knots / step - 0.5
        with np.errstate(invalid="ignore"):
            borders = np.where(np.abs(borders - np.rint(borders)) < _ON_BORDER, np.rint(borders), borders)
        whole = np.union1d(np.floor(borders), np.ceil(borders))
        return type(self)((whole + 0.5) * step, rebinned(borders, self.mass, whole))

    def with_last_cell_as(self, parts: Self) -> Self:
        """The `parts` start where that cell does, and their masses are shares of its own."""
        mass = np.append(self.mass[:-1], self.mass[-1] * parts.mass)
        return type(self)(np.append(self.knots[:-2], parts.knots), mass)


def rebinned(knots: Floats, mass: Floats, onto: Floats) -> Floats:
    """Masses that are spread evenly between the knots, summed between other knots that reach as far."""
    # Each piece that the two sets of knots cut is summed once: differences of a running sum would lose small masses.
    both = np.union1d(knots, onto.clip(knots[0], knots[-1]))
    old, new = (np.searchsorted(among, both[:-1], "right") - 1 for among in (knots, onto))
    fractions = np.diff(both.clip(-HUGE, HUGE)) / np.diff(knots.clip(-HUGE, HUGE))[old]
    return sum_by(new.clip(0, len(onto) - 2), mass[old] * fractions, len(onto) - 1)
