"""Readings drawn from the thesis's model."""

import numpy as np
from numpy.typing import ArrayLike

from unjitter.compound.inputs import Ends, TiltLike, finite_values, noise_ends
from unjitter.likelihoods.tilt import TiltedWindow, bind_tilt
from unjitter.numerics.arrays import Floats

Seed = np.random.Generator | np.random.SeedSequence | int | None

# Newton's method settles in a few steps, to this share of a width; if it has not, halving ends the search in time.
_TOLERANCE, _NEWTON_STEPS, _MOST_STEPS = 1e-11, 20, 60


def sample_readings(theta: ArrayLike, noise: Ends = (0, 1), tilt: TiltLike = None, rng: Seed = None) -> Floats:
    """One independent reading of each true value, by inverting its distribution function (Nogami 1975, I.0.1).

    Parameters
    ----------
    theta, noise
        The true values, and the ends `(a, b)` of the noise: a reading of `theta` lies in `[theta + a, theta + b)`.
    tilt
        The density is proportional to this function of the reading, or to a named one: `"exponential:0.5"`.
    rng
        A seed, or a NumPy generator.

    Examples
    --------
    >>> sample_readings([0, 0, 5], noise=(-1, 1), rng=0).round(2)
    array([ 0.27, -0.46,  4.08])
    """
    values = finite_values(theta, "true value")
    least, most = noise_ends(noise)
    bound = bind_tilt(tilt, values + (least + most) / 2, (least, most))
    levels = np.random.default_rng(rng).random(len(values))
    starts = values + least
    if bound.is_flat:
        offsets = levels * (most - least)
    elif bound.rate is not None:
        offsets = np.log1p(levels * np.expm1(-bound.rate * bound.width)) / -bound.rate
    else:
        offsets = _invert(bound, starts, levels)
    return np.minimum(starts + offsets, np.nextafter(values + most, -np.inf)).reshape(np.shape(theta))


def _invert(tilt: TiltedWindow, starts: Floats, levels: Floats) -> Floats:
    """Newton's method, which gives way to halving wherever it would leave the bracket. SciPy's takes twice as long."""
    log_total = tilt.log_integral(starts, tilt.width)
    offsets = levels * tilt.width
    low, high = np.zeros(len(starts)), np.full(len(starts), tilt.width)
    unsettled = np.arange(len(starts))
    for step in range(_MOST_STEPS):
        start, at, log_unit = starts[unsettled], offsets[unsettled], log_total[unsettled]
        excess = np.exp(tilt.log_integral(start, at) - log_unit) - levels[unsettled]
        low, high = np.where(excess < 0, at, low), np.where(excess < 0, high, at)
        newton = at - excess * np.exp(log_unit - tilt.log_f(start + at))
        moving = np.abs(newton - at) > _TOLERANCE * tilt.width + 2 * np.spacing(np.abs(start))
        trusted = (low < newton) & (newton < high) & (step < _NEWTON_STEPS)
        unsettled, low, high = unsettled[moving], low[moving], high[moving]
        offsets[unsettled] = np.where(trusted[moving], newton[moving], (low + high) / 2)
        if not len(unsettled):
            break
    return offsets
