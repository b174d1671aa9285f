"""Passes over the rows of a tilted likelihood, whose terms span too many orders of magnitude for running sums."""

import math

import numpy as np

from unjitter.numerics.arrays import Bools, Floats, Ints
from unjitter.numerics.jit import kernel


@kernel
def sliding_sums(values: Floats, logs: Floats, first: Ints, stop: Ints, units: Floats) -> Floats:
    """The sum of `values * exp(logs - units[i])` over each range `i`. Both ends must ascend.

    Each range is split at a pivot, into a stored sum that runs left from it and one that grows to the right. So no
    sums are subtracted, and only terms that are near each other share a scale.
    """
    found, leftward = np.empty(len(first)), np.zeros(len(logs) + 1)
    pivot, reached, rightward, scale = -1, 0, 0.0, 0.0
    for i in range(len(first)):
        if first[i] >= pivot:
            pivot, reached, rightward, scale = stop[i], stop[i], 0.0, units[i]
            leftward[pivot] = 0.0
            for j in range(pivot - 1, first[i] - 1, -1):
                leftward[j] = leftward[j + 1] + values[j] * math.exp(logs[j] - scale)
        while reached < stop[i]:
            rightward += values[reached] * math.exp(logs[reached] - scale)
            reached += 1
        found[i] = (leftward[first[i]] + rightward) * math.exp(scale - units[i])
    return found


@kernel
def best_between(gradient: Floats, chosen: Bools) -> None:
    """Between each two chosen points, also choose the best one if mass there would raise the likelihood."""
    best, where = 1.0, -1
    for j in range(len(chosen) + 1):
        if j == len(chosen) or chosen[j]:
            if where >= 0:
                chosen[where] = True
            best, where = 1.0, -1
        elif gradient[j] > best:
            best, where = gradient[j], j
