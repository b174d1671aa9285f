"""Thresholds that recorded values do not hit, so that rounding error never decides a comparison."""

from math import pi

# Irrational, so that no short decimal or simple fraction times it is another; and too small to matter otherwise.
_NUDGE = 1 + 1 / (1000 * pi)


def dodged(threshold: float) -> float:
    """Just past a round threshold. Counts and rounded readings often equal the round one itself."""
    return threshold * _NUDGE
