"""Readings drawn from the thesis's model."""

import numpy as np
from numpy.typing import ArrayLike

from unjitter.compound.inputs import Ends, TiltLike, finite_values, noise_ends
from unjitter.likelihoods.tilt import TiltedWindow, bind_tilt
from unjitter.numerics.arrays import Floats

Seed = np.random.Generator | np.random.SeedSequence | int | None


def sample_readings(theta: ArrayLike, noise: Ends = (0, 1), tilt: TiltLike = None, rng: Seed = None) -> Floats:
    """One independent reading of each true value, by inverting its distribution function.

    A reading of `theta` lies in `[theta + noise[0], theta + noise[1])`, with a density proportional to the tilt.

    References
    ----------
    Y. Nogami (1975), A Non-Regular Squared-Error Loss Set Compound Estimation Problem, I.0.1.

    Examples
    --------
    >>> sample_readings([0, 0, 5], noise=(-1, 1), rng=0).round(2)
    array([ 0.27, -0.46,  4.08])
    """
    values, (least, most) = finite_values(theta, "true value"), noise_ends(noise)
    bound = bind_tilt(tilt, values + (least + most) / 2, (least, most))
    shares, starts = np.random.default_rng(rng).random(len(values)), values + least
    if bound.is_flat:
        offsets = shares * (most - least)
    elif bound.rate is not None:
        offsets = np.log1p(shares * np.expm1(-bound.rate * bound.width)) / -bound.rate
    else:
        offsets = _invert(bound, starts, shares)
    return np.minimum(starts + offsets, np.nextafter(values + most, -np.inf)).reshape(np.shape(theta))


def _invert(tilt: TiltedWindow, starts: Floats, shares: Floats) -> Floats:
    """Newton's method, which gives way to halving wherever it would leave the bracket."""
    log_total = tilt.log_integral(starts, tilt.width)
    offsets, low, high = shares * tilt.width, np.zeros(len(starts)), np.full(len(starts), tilt.width)
    unsettled = np.arange(len(starts))
    for step in range(60):
        start, at, log_unit = starts[unsettled], offsets[unsettled], log_total[unsettled]
        excess = np.exp(tilt.log_integral(start, at) - log_unit) - shares[unsettled]
        low, high = np.where(excess < 0, at, low), np.where(excess < 0, high, at)
        newton = at - excess * np.exp(log_unit - tilt.log_f(start + at))
        moving = np.abs(newton - at) > 1e-11 * tilt.width + 2 * np.spacing(np.abs(start))
        trusted = (low < newton) & (newton < high) & (step < 20)
        unsettled, low, high = unsettled[moving], low[moving], high[moving]
        offsets[unsettled] = np.where(trusted[moving], newton[moving], (low + high) / 2)
        if not len(unsettled):
            break
    return offsets
