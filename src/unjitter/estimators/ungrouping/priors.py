"""The priors for a log-density on one axis, from nearly normal to very rough.

About a standard normal, it departs by four independent Gaussian terms in the place `x`: a quadratic, a taper at each
end, a Brownian motion, and an integrated one. The last two start at 0, so their covariances are
(|x| + |y| - |x - y|) / 2 and (|x - y|^3 - |x|^3 - |y|^3 + 3 x y (|x| + |y|)) / 12.
"""

from collections.abc import Iterator

import numpy as np

from unjitter.estimators.ungrouping.laplace import Prior
from unjitter.numerics.arrays import Floats, Ints

# The deviations of the quadratic's three terms. A flat or an exponential density lies one deviation from the normal.
LEVEL, SLOPE, CURVATURE = 3.0, 1.0, 0.5
# The integrated motion's scale: from hardly any bend, to bins that say nothing of their neighbours.
ROUGHNESS = 0.08 * 5.0 ** np.arange(5)
# The Brownian motion's scale, as a share of that. With less, real values' heaps make the density ring; with more, it
# forgets its slope inside a wide bin.
JAGGED = 0.25
# Values often run out inside the outermost bin, faster than any trend. So across it the log-density falls further, as
# this power of the distance: by so much, give or take as much again. The fall stops so many widths from its start.
_TAPER_POWER, _TAPER, _TAPER_REACH = 2.5, 3.0, 4
_RULED_OUT = -1e4  # the logarithm of 0, but safe to subtract


def priors_on(places: Floats, firsts: Ints, rows: float) -> Iterator[Prior]:
    """`places` are the knots', in standard deviations. Those at the `firsts` are edges; the outer bins are empty."""
    x, widths, edges = (places[1:] + places[:-1]) / 2, np.diff(places), places[firsts]
    tapers = _TAPER * np.array([_taper(x, *edges[2::-1]), _taper(x, *edges[-3:])])
    log_density = np.log(rows / np.sqrt(2 * np.pi)) - x * x / 2 - tapers.sum(axis=0)
    mean = log_density + np.log(widths, out=np.full_like(widths, _RULED_OUT), where=widths > 0)
    return (prior(x, mean, roughness, tapers) for roughness in ROUGHNESS)


def prior(x: Floats, mean: Floats, roughness: float, tapers: Floats) -> Prior:
    variance, size, one = roughness**2, np.abs(x), np.ones_like(x)
    with_one = LEVEL**2 / 2 + variance * size * (JAGGED**2 / 2 - x * x / 12)
    with_x = x * (SLOPE**2 / 2 + variance / 4 * size)
    left = np.array([one, with_one, x, with_x, CURVATURE * x * x, *tapers])
    right = left[[1, 0, 3, 2, 4, 5, 6]]  # the first four pair off, and each of the rest goes with itself
    return Prior(x, mean, left, right, linear=-variance * JAGGED**2 / 2, cubic=variance / 12)


def _taper(x: Floats, inner: float, outer: float, beyond: float) -> Floats:
    """Given the edges of an outermost bin, and the far one of the empty bin. Values that stop short do not taper."""
    if outer in (inner, beyond):
        return np.zeros_like(x)
    return ((x - inner) / (outer - inner)).clip(0, _TAPER_REACH) ** _TAPER_POWER  # type: ignore[no-any-return]
