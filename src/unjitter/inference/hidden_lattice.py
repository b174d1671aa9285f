"""Limits that allow for values on a lattice whose spacing is the width of the noise, as with dithered integers.

Each window then holds just one point, so the readings look much like those of smooth values, and a fit may not find
the lattice. Yet at each point the distribution function jumps by a whole window's mass.
"""

import numpy as np

from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.tally import Tally, thin
from unjitter.numerics.arrays import Floats, Interval

# Lattices are tried at so many phases, on so many rows thinned in order.
_PHASES, _ROWS = 12, 8192


def range_on_lattices(
    smooth: Distribution, tally: Tally, width: float, places: Floats, z: float, trust: float
) -> Interval:
    """The least that the function could be just below a point of a lattice, and the most at one, for each place.

    The test needs values that spread over several windows. Where they hardly do, `trust` scales its answer down.
    """
    picked, counts = thin(tally.counts, _ROWS)
    origin = places[len(places) // 2]
    readings = (tally.high[picked] - origin) / width
    phases = np.arange(_PHASES) / _PHASES
    most = [_most_on_lattice(readings - phase, counts, z) for phase in phases]
    share = trust * np.interp((places - origin) / width, phases, most, period=1)
    below, own, above = (smooth.mass_upto(places + by * width) for by in (-0.5, 0, 0.5))
    return Interval(own - share * (own - below), own + share * (above - own))


def _most_on_lattice(readings: Floats, counts: Floats, z: float) -> float:
    """An upper limit for the share of the values that are whole numbers, from ascending readings under unit noise.

    Between two whole numbers, the readings of such values are level. Those of smooth values slope as the counts on
    either side do. So the share that is smooth is the regression of the one slope on the other.
    """
    whole = np.floor(readings)
    starts = np.flatnonzero(np.diff(whole, prepend=-np.inf))
    rows = np.add.reduceat(counts, starts)
    adjoin = np.diff(whole[starts]) == 1
    between = (np.append(rows[1:] * adjoin, 0) - np.append(0, rows[:-1] * adjoin)) / 2 / rows
    # A density that is proportional to 1 + slope * u, for u within a half of 0, has a mean of slope / 12.
    within = 12 * np.add.reduceat(counts * (readings - whole - 0.5), starts) / rows
    if not (information := rows @ between**2 / 12) > 0:
        return 1.0
    smooth_share = rows @ (between * within) / 12 / information
    return float(np.clip(1 - smooth_share + z / np.sqrt(information), 0, 1))
