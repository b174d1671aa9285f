"""The mass and mean of the true values in each window, summed over the groups of a search for neighbours."""

import math

import numpy as np

from unjitter.estimators.thesis.neighbours import LANES, Groups, Mask
from unjitter.numerics.arrays import Floats
from unjitter.numerics.jit import kernel, vector_kernel

# Weights keep one scale while a window's log unit is this near it, and are capped below where doubles overflow.
_RESCALE_PAST, _MOST_LOG_WEIGHT = 100, 650.0

# Both tables ascend. That of the true values has each one and, with a tilt, its log weight. That of the queries has
# the top of each window and, with a tilt, the log weight that counts as 1 in it.


def add_sums(groups: Groups, mask: Mask, values: Floats, queries: Floats, sums: Floats, width: float) -> None:
    """Add to each window's mass and its moment about the top.

    A third column, which needs all values in one group, gets the sum of squares about the mean.
    """
    if len(mask):
        _add_pairs(groups, mask, values, queries, width, sums)
    else:
        _slide(groups, values, queries, width, sums)


@kernel
def _slide(groups: Groups, values: Floats, queries: Floats, width: float, sums: Floats) -> None:
    """Each window is split at a pivot: stored sums run left from it, and others grow right. None is subtracted."""
    theta, logs, tops, units = values[:, 0], values[:, -1], queries[:, 0], queries[:, -1]
    tilted, squares = values.shape[1] > 1, sums.shape[1] > 2
    left = np.empty((groups.item_ends[-1] - groups.item_ends[0] + 1, 3))
    for g in range(len(groups.item_ends) - 1):
        item = groups.items[0][groups.item_ends[g] : groups.item_ends[g + 1]].view(np.uint32)
        first = stop = pivot = 0
        centre = scale = mass = moment = square = 0.0
        for j in groups.queries[0][groups.query_ends[g] : groups.query_ends[g + 1]].view(np.uint32):
            while first < len(item) and theta[item[first]] <= tops[j] - width:
                first += 1
            if first >= pivot:
                stop = max(stop, first)
                while stop < len(item) and theta[item[stop]] <= tops[j]:
                    stop += 1
                if stop == first:
                    continue
                pivot = stop
                centre, scale = theta[item[stop - 1]], logs[item[stop - 1]] if tilted else 0.0
                mass = moment = square = 0.0
                for i in range(pivot - 1, first - 1, -1):
                    weight = math.exp(logs[item[i]] - scale) if tilted else 1.0
                    apart = theta[item[i]] - centre
                    mass, moment, square = mass + weight, moment + weight * apart, square + weight * apart * apart
                    left[i, 0], left[i, 1], left[i, 2] = mass, moment, square
                mass = moment = square = 0.0
            while stop < len(item) and theta[item[stop]] <= tops[j]:
                weight = math.exp(logs[item[stop]] - scale) if tilted else 1.0
                apart = theta[item[stop]] - centre
                mass, moment, square = mass + weight, moment + weight * apart, square + weight * apart * apart
                stop += 1
            unit = math.exp(scale - units[j]) if tilted else 1.0
            all_mass, all_moment = left[first, 0] + mass, left[first, 1] + moment
            sums[j, 0] += unit * all_mass
            sums[j, 1] += unit * (all_moment + all_mass * (centre - tops[j]))
            if squares:
                sums[j, 2] += unit * max(left[first, 2] + square - all_moment / all_mass * all_moment, 0.0)


@vector_kernel
def _add_pairs(groups: Groups, mask: Mask, values: Floats, queries: Floats, width: float, sums: Floats) -> None:
    tilted = values.shape[1] > 1
    at = 0
    for g in range(len(groups.item_ends) - 1):
        item = groups.items[0][groups.item_ends[g] : groups.item_ends[g + 1]]
        query = groups.queries[0][groups.query_ends[g] : groups.query_ends[g + 1]]
        size = -(-len(item) // LANES) * LANES
        theta, weights = np.zeros(size), np.ones(size)
        for i in range(len(item)):
            theta[i] = values[item[i], 0]
        local = np.empty((len(query), 2))  # read and written in loops of their own, whose cache misses overlap
        for j in range(len(query)):
            local[j, 0], local[j, 1] = queries[query[j], 0], queries[query[j], -1]
        first = stop = 0
        scale = np.inf
        for j in range(len(query)):
            top, bottom, unit = local[j, 0], local[j, 0] - width, local[j, 1]
            mass = moment = 0.0
            if tilted and abs(unit - scale) > _RESCALE_PAST:
                scale = unit
                for i in range(len(item)):
                    weights[i] = math.exp(min(values[item[i], -1] - scale, _MOST_LOG_WEIGHT))
            while first + LANES < len(item) and theta[first + LANES] <= bottom:
                first += LANES
            while stop < size and theta[stop] <= top:
                stop += LANES
            for step in range(stop - first):
                value, weight = theta[np.uint64(first + step)], weights[np.uint64(first + step)]
                weight *= np.float64((mask[np.uint64(at + first + step)] > 0) & (value > bottom) & (value <= top))
                mass, moment = mass + weight, moment + weight * (value - top)
            factor = math.exp(scale - unit) if tilted else 1.0
            local[j, 0], local[j, 1] = factor * mass, factor * moment
            at += size
        for j in range(len(query)):
            sums[query[j], 0] += local[j, 0]
            sums[query[j], 1] += local[j, 1]
