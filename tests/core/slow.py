"""Slow, obvious versions of the core's routines. They share no code with it."""

from fractions import Fraction
from itertools import pairwise

import numpy as np


def membership(low, high, closed):
    """Which rows hold each end, and a point between each two ends and beyond the outer ones; in exact arithmetic."""
    ends = sorted({Fraction(end) for end in (*low, *high) if np.isfinite(end)}) or [Fraction(0)]
    points = sorted([ends[0] - 1, *ends, *((a + b) / 2 for a, b in pairwise(ends)), ends[-1] + 1])

    def holds(a, b, point):
        if a == b or closed == "both":
            return a <= point <= b
        return a < point <= b if closed == "right" else a <= point < b

    return np.array([[holds(float(a), float(b), point) for point in points] for a, b in zip(low, high, strict=True)])


def em(holds, weights, rounds=3000):
    """The log-likelihood that EM reaches, and a bound on how much higher the maximum can be."""
    holds, weights = holds[weights > 0].astype(float), weights[weights > 0]
    mass = np.full(holds.shape[1], 1 / holds.shape[1])
    for _ in range(rounds):
        gradient = (weights / (holds @ mass)) @ holds
        mass = mass * gradient / weights.sum()
    gradient = (weights / (holds @ mass)) @ holds
    return weights @ np.log(holds @ mass), gradient.max() - weights.sum()


def covered(found, low, high, closed):
    """The mass that each row holds, for cells that lie wholly inside or outside each."""
    a, b = np.asarray(low)[:, None], np.asarray(high)[:, None]
    inside = (a <= found.low) & (found.high <= b)
    if closed != "both":
        inside &= (a == b) | (found.low < found.high) | (found.low != (a if closed == "right" else b))
    return inside @ found.mass


def posterior_pieces(distribution, low, high):
    """(mass, start, end) for each part of the distribution in (low, high]."""
    pieces = []
    for a, b, mass in zip(distribution.low, distribution.high, distribution.mass, strict=True):
        if a == b and low < a <= high:
            pieces.append((mass, a, a))
        elif max(a, low) < min(b, high):
            pieces.append((mass * (min(b, high) - max(a, low)) / (b - a), max(a, low), min(b, high)))
    return np.array(pieces or [(1.0, low, high)])
