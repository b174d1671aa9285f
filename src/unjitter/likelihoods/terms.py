"""Rows of any likelihood, put in order and merged, so that a fit costs little however many there are."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from unjitter.likelihoods.likelihood import Likelihood
from unjitter.likelihoods.windows import Windows
from unjitter.numerics.arrays import HUGE, Floats, Index, Ints
from unjitter.numerics.sorting import sort_with_order
from unjitter.numerics.ties import dodged

# Two members are equally near their mean, so the aim is this share further from the first.
_OFF_CENTRE = dodged(0.01)


class Terms(NamedTuple):
    """The terms of a log-likelihood: windows with their weights, and the shape within them."""

    likelihood: Likelihood
    windows: Windows

    @property
    def counts(self) -> Floats:
        return np.ones(len(self.windows)) if self.windows.weights is None else self.windows.weights

    @property
    def landmarks(self) -> list[Floats]:
        return self.likelihood.landmarks(self.windows.low, self.windows.high)

    @property
    def core_width(self) -> float:
        """The lower quartile of the widths of the rows' cores."""
        core = self.likelihood.core(self.windows.low, self.windows.high)
        return float(np.quantile(core.high - core.low, 0.25))

    def take(self, index: Index, counts: Floats | None = None) -> Self:
        windows = self.windows.take(index)
        return type(self)(self.likelihood.take(index), windows if counts is None else replace(windows, weights=counts))

    def distinct(self) -> Self:
        """Equal rows as one, ascending by their landmarks."""
        order, starts = runs_of_equals(self.landmarks)
        if len(starts) == len(order):
            return self.take(order)
        return self.take(order[starts], np.add.reduceat(self.counts[order], starts))

    def merged(self, knots: Floats, most: int) -> Self:
        """Rows whose landmarks lie between the same knots, as one. The rows must be `distinct`.

        While more than `most` are left, knots are passed over: first by the rows whose landmarks are furthest apart.
        A member stands for the rest, so that it is a row which could have been seen.
        """
        marks, exact = self.landmarks, self.windows.low == self.windows.high
        cells = np.array([np.searchsorted(knots, mark) for mark in marks])
        apart = np.diff(np.sort(cells, axis=0), axis=0)
        detail = np.frexp(np.where(apart > 0, apart, len(knots)).min(axis=0) * apart.any(axis=0))[1]
        for kept in range(int(detail.max()), -len(knots).bit_length() - 1, -1):
            dropped = np.maximum(detail - kept, 0)
            keys = np.vstack((cells >> dropped << dropped, 2 * dropped + exact)).astype(float)
            order, starts = runs_of_equals(list(keys))
            if len(starts) <= most:
                break
        counts, sizes = self.counts[order], np.diff(starts, append=len(order))
        totals, distance = np.add.reduceat(counts, starts), np.zeros(len(order))
        for mark in marks:
            mark = np.nan_to_num(mark[order], copy=False, posinf=0, neginf=0)
            mark -= np.repeat(mark[starts], sizes)
            mean = np.add.reduceat(counts * mark, starts) / totals
            distance += np.abs(mark - np.repeat(mean * (1 + _OFF_CENTRE), sizes))
        nearest = np.flatnonzero(distance == np.repeat(np.minimum.reduceat(distance, starts), sizes))
        return self.take(order[nearest[np.searchsorted(nearest, starts)]], totals)


def runs_of_equals(keys: list[Floats]) -> tuple[Ints, Ints]:
    """A stable order by the first key, then the second and so on; and where in it each run of equal rows starts."""
    order: Ints = np.arange(len(keys[0]))
    if not all((key[1:] >= key[:-1]).all() for key in keys):
        order = sort_with_order(keys[0])[1]
        if not all((np.diff(key[order].clip(-HUGE, HUGE)) >= 0).all() for key in keys[1:]):
            for key in reversed(keys):
                order = order[sort_with_order(key[order])[1]]
        keys = [key[order] for key in keys]
    return order, np.flatnonzero(np.append(True, np.logical_or.reduce([key[1:] != key[:-1] for key in keys])))
