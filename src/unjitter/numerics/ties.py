"""Thresholds that recorded values do not hit, so that rounding error never decides a comparison."""

from math import pi

import numpy as np

from unjitter.numerics.arrays import Floats

# Irrational, so that no short decimal or simple fraction times it is another; and too small to matter otherwise.
_NUDGE = 1 + 1 / (1000 * pi)


def dodged(threshold: float) -> float:
    """Just past a round threshold. Counts and rounded readings often equal the round one itself."""
    return threshold * _NUDGE


def grid_below(values: Floats, spacing: Floats | float) -> Floats:
    """The line at or below each value, on a grid whose offset keeps every line off round numbers."""
    return (np.floor(values / spacing - 1 / pi) + 1 / pi) * spacing


def quantized(values: Floats, parts: int) -> Floats:
    """Rounded to a part of 1, so that values which differ only by rounding error get the same bits."""
    return np.floor(values * parts + dodged(0.5)) / parts
