"""Distributions of a difference between two values, in cells, as mixtures of fixed shapes.

The shapes are: no difference; the upper and the lower half of a normal curve, at each of `SCALES`; and anywhere within
the span of the series. Saved fits hold the weights, so the shapes must not change.
"""

import numpy as np
from scipy.special import ndtr

from unjitter.estimators.sequence.kernels import BAND, LEAST
from unjitter.numerics.arrays import Floats, Ints

# From under a cell to about a band, close enough to mix into any scale between; and twice the largest.
SCALES = 0.4 * 2 ** (np.arange(12) / 1.5)
REACH = 128
# Two bands this far apart are beyond each other's reach, and moving them further changes nothing.
FARTHEST = REACH + BAND
DIFFERENCES = np.arange(-FARTHEST - BAND, FARTHEST + BAND + 1)
ZERO = len(DIFFERENCES) // 2
# Keeps a shape that was not seen possible.
PRIOR_COUNT = 0.05


def _near_shapes() -> Floats:
    normal = ndtr((DIFFERENCES + 0.5) / SCALES[:, None]) - ndtr((DIFFERENCES - 0.5) / SCALES[:, None])
    upper = normal * (1 + np.sign(DIFFERENCES)) * (np.abs(DIFFERENCES) <= REACH)
    upper /= upper.sum(axis=1, keepdims=True)
    return np.vstack([DIFFERENCES == 0, upper, upper[:, ::-1], np.zeros(len(DIFFERENCES))])


NEAR = _near_shapes()
SHAPES = len(NEAR)
# EM is slow to reach a large weight for no difference, so that starts with half.
START = np.append(SHAPES - 1.0, np.ones(SHAPES - 1))


def completed(near: Floats, span: float) -> Floats:
    """The chance of each difference, with all that is not near spread over the span."""
    near = np.maximum(near, 0) * (np.abs(DIFFERENCES) <= REACH)
    return near + np.maximum(1 - near.sum(axis=-1, keepdims=True), 0) / span + LEAST  # type: ignore[no-any-return]


def summed(weights: Floats, counts: Ints, span: float, last: Floats | None = None) -> Floats:
    """For each count, the chances of the sum of that many differences; the last may have each of some other shapes."""
    spectrum = np.fft.rfft(np.fft.ifftshift(weights @ NEAR))
    powers = spectrum ** (counts[:, None] - (last is not None))
    if last is not None:
        powers = powers[:, None] * np.fft.rfft(np.fft.ifftshift(last, axes=-1))
    return completed(np.fft.fftshift(np.fft.irfft(powers, len(DIFFERENCES)), axes=-1), span)
