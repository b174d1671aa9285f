"""The `noise` of the public functions, with each of its numbers as a column."""

from typing import Any

import numpy as np

from unjitter.data.columns import Column, as_column
from unjitter.likelihoods.noise import UNIFORM, Noise, Uniform, from_scipy
from unjitter.numerics.errors import InputError


def as_noise(noise: Any) -> Noise:
    if hasattr(noise, "cdf"):
        noise = from_scipy(noise)
    elif not isinstance(noise, Noise):
        noise = Uniform(*as_pair(noise, "noise", "(0, 8) for a delay or (-4, 4) for jitter, or uj.Normal(0, 1)"))
    return noise.map(lambda number: as_column(number, "the ends of the noise" if noise.is_uniform else "the noise"))  # type: ignore[no-any-return]


def as_pair(pair: Any, name: str, example: str) -> tuple[Any, Any]:
    if not (isinstance(pair, tuple | list) or np.ndim(pair)) or len(pair) != 2:
        raise InputError(f"{name} must be a pair of ends, such as {example}")
    first, second = pair
    return first, second


def uniform_ends(noise: Noise) -> list[Column]:
    """Those of every uniform part."""
    return [end for part in noise.parts if part.family == UNIFORM for end in part[1:]]
