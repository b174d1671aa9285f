"""Readings with a stated noise of any shape, checked and turned into rows."""

from dataclasses import replace

import numpy as np

from unjitter.likelihoods.noise import UNIFORM, Continuous, Noise, Part
from unjitter.likelihoods.noise_tables import NoiseTables
from unjitter.likelihoods.observations import (
    UNBOUNDED,
    Bounds,
    Observations,
    Show,
    bounds_on_steps,
    check_readings,
    checked_noise,
    in_steps,
    refuse_outside,
    show,
    weighed,
)
from unjitter.likelihoods.shaped_noise import ShapedNoise
from unjitter.likelihoods.windows import Windows
from unjitter.numerics.arrays import Bools, Floats, Ints
from unjitter.numerics.errors import InputError, refuse_rows

# Each proportion between the parts of a sum needs a table. Past so many, the roots of the parts' shares are rounded
# to the first of these numbers of binary digits that leaves few enough. The very first changes nothing.
_MOST_SHAPES, _DIGITS = 128, (40, 7, 6, 5, 4, 3, 2, 1)
# Where the bounds leave less than this share of a window, the row's whole support takes its place.
_LEAST_LEFT = 0.1
# A window of fewer doubles than this is lost in the rounding of its ends.
_FEWEST_DOUBLES = 1024


def from_noisy_readings(
    readings: Floats,
    noise: Noise,
    *,
    weights: Floats | None = None,
    bounds: Bounds = UNBOUNDED,
    step: float | None = None,
    show_value: Show = show,
    show_width: Show = show,
) -> Observations:
    """Each number in the noise is a double, or a flat array of them."""
    present = check_readings(readings, noise.numbers, weights)
    noise = noise.map(lambda number: checked_noise(number, present))
    _refuse_narrow(noise, present, show_width)
    rows = Observations(Windows(readings, readings, weights), readings=readings, bounds=bounds, step=step)
    rows = weighed(replace(rows, show_value=show_value, show_width=show_width), present)
    stated = noise
    if step is not None:
        in_steps(rows, readings, "the reading", show_value)
        noise, bounds = _between_steps(noise, rows), bounds_on_steps(bounds, step)

    location, scale, shape, tables = _standardized(noise, present)
    likelihood = ShapedNoise(tables, readings - location, scale, shape, bounds, step, float(np.ravel(location)[0]))
    low, high = replace(likelihood, bounds=UNBOUNDED).window()
    refuse_rows(
        high - low < _FEWEST_DOUBLES * np.spacing(np.abs(readings)),
        lambda i: f"the noise is too narrow to tell apart from rounding error in the reading {show_value(readings[i])}",
    )
    least, most = readings - high + (step or 0) / 2, readings - low - (step or 0) / 2
    if not any(map(np.ndim, noise.numbers)):  # one noise for all, worked out where rounding does least
        alone = replace(likelihood.for_readings(np.zeros(1)), bounds=UNBOUNDED).window()
        least, most = float((step or 0) / 2 - alone.high[0]), float(-(step or 0) / 2 - alone.low[0])
    if bounds != UNBOUNDED:
        widest, cut = likelihood.support(low, high), likelihood.window()
        refuse_outside(replace(rows, windows=Windows(low, high)), widest.low >= widest.high)
        low, high = np.where(cut.high - cut.low < _LEAST_LEFT * (high - low), widest, cut)
    rows = replace(rows, windows=Windows(low, high, weights), noise=(least, most), likelihood=likelihood, parts=stated)
    return rows.only(present)


def _refuse_narrow(noise: Noise, present: Bools, show: Show) -> None:
    def refuse(faulty: Bools | bool, cause: str, *numbers: float | Floats) -> None:
        if (faulty & present).any() if np.ndim(faulty) else faulty:
            row = int(np.argmax(faulty & present))
            shown = (show(np.broadcast_to(number, len(present))[row]) for number in numbers)
            raise InputError(cause.format(*shown), row if np.ndim(faulty) else None)

    for family, first, second in noise.parts:
        if family == UNIFORM:
            refuse(
                first > second, "the noise ({}, {}) has its ends swapped: the first must be the lower", first, second
            )
        else:
            refuse(second < 0, "the size of the noise is {}, and cannot be negative", second)
    refuse(sum(_size(part) for part in noise.parts) == 0, "the noise has no width")


def _size(part: Part) -> float | Floats:
    return (part.second - part.first) / 2 if part.family == UNIFORM else part.second  # type: ignore[no-any-return]


def _between_steps(noise: Noise, rows: Observations) -> Noise:
    """Continuous noise whose density, at whole steps, is the chance of so many steps.

    A uniform part reaches half a step further each way. It then also rounds the other parts, which are continuous.
    """
    half, parts = (rows.step or 0) / 2, []
    for family, first, second in noise.parts:
        if family == UNIFORM:
            for end in (first, second):
                in_steps(rows, end, "the end of the noise", rows.show_width)
            first, second = first - half, second + half
        parts.append(Part(family, first, second))
    rounded = any(part.family == UNIFORM or isinstance(part.family, Continuous) for part in parts)
    return Noise((*parts, *[Part(UNIFORM, -half, half)] * (not rounded)))


def _standardized(noise: Noise, present: Bools) -> tuple[float | Floats, Floats, Ints, NoiseTables]:
    """The location, the scale and the shape of each row's noise, and the table of each shape."""
    location = sum(part.first + _size(part) * (part.family == UNIFORM) for part in noise.parts)
    sizes = np.array(np.broadcast_arrays(*(np.atleast_1d(_size(part)) for part in noise.parts)), float)
    if sizes.shape[1] > 1:  # a missing row may have any noise, or none
        sizes[:, ~present] = sizes[:, [present.argmax()]] if present.any() else 1
    scale, one = sizes.sum(axis=0), np.zeros(1, np.intp)
    if isinstance(family := noise.parts[0].family, Continuous):
        return location, scale, one, NoiseTables.of_distribution(family)
    mixer = np.exp(np.arange(len(sizes)) / np.pi)  # tells any two columns apart
    for digits in _DIGITS:
        roots = np.maximum(np.rint(np.sqrt(sizes / scale) * 2.0**digits), sizes > 0)
        _, first, shape = np.unique((mixer[:, None] * roots).sum(axis=0), return_index=True, return_inverse=True)
        if len(first) <= _MOST_SHAPES:
            break
    shares = roots[:, first] ** 2
    tables = NoiseTables.of_sums([str(part.family) for part in noise.parts], (shares / shares.sum(axis=0)).T)
    return location, scale, shape if len(first) > 1 else one, tables
