"""Expectation propagation (Minka, 2001) for a Gaussian state-space model whose values are seen only in windows.

The state moves by `transition` and two independent `shocks`. A value is the state's first entry plus white noise.
Each row's window is replaced by a Gaussian factor, its site, that has the same effect on the mean and the variance.
A site is a precision and a shift, about the middle of the window.
"""

import math
from typing import NamedTuple

from unjitter.numerics.arrays import Floats, Ints
from unjitter.numerics.jit import bare_kernel, helper

STATE = 4
# Where a window is narrower than the first number of deviations, or further off than the second, the normal density
# across it is as good as exponential, and the usual formulas would lose their digits.
_NARROW, _FAR = 0.01, 20.0
_LEVEL_RATE = 1e-3  # an exponential density that changes by less across a window is even
_LOG_ROOT_2_PI = math.log(2 * math.pi) / 2


class Model(NamedTuple):
    """`start` is the covariance of the first state, about the first window's middle."""

    transition: Floats
    shocks: Floats
    start: Floats
    noise_variance: float


class Rows(NamedTuple):
    """Windows by their middle and half of their width, and the steps since the last: 0 to start afresh."""

    middle: Floats
    half: Floats
    steps: Ints


@helper
def _truncated(mean: float, variance: float, half: float) -> tuple[float, float, float]:
    """The log-probability that a normal value lies within `half` of 0, and its mean and variance if it does."""
    sd, side = math.sqrt(variance), 1.0 if mean <= 0 else -1.0
    near, width = (abs(mean) - half) / sd, 2 * half / sd
    far = near + width
    if width < _NARROW or near > _FAR:
        rate = near + (width / 2 if width < _NARROW else 0.0)
        log_density, fall = -near * near / 2 - _LOG_ROOT_2_PI, rate * width
        if fall < _LEVEL_RATE:
            return log_density + math.log(width), 0.0, half * half / 3
        kept = -math.expm1(-fall)
        inside = 1 / rate - width * (1 - kept) / kept
        spread = 1 / (rate * rate) - width * width * (1 - kept) / (kept * kept)
        return log_density + math.log(kept / rate), side * (sd * inside - half), variance * spread
    chance = (math.erfc(near / math.sqrt(2)) - math.erfc(far / math.sqrt(2))) / 2
    at_near = math.exp(-near * near / 2 - _LOG_ROOT_2_PI) / chance
    at_far = math.exp(-far * far / 2 - _LOG_ROOT_2_PI) / chance
    moved = at_near - at_far
    return math.log(chance), mean + side * sd * moved, variance * (1 + near * at_near - far * at_far - moved * moved)


@helper
def _log_integral(mean: float, variance: float, precision: float, shift: float) -> float:
    """Of a site against a normal density."""
    scale = 1 + precision * variance
    return ((shift * (shift * variance + 2 * mean) - precision * mean * mean) / scale - math.log(scale)) / 2


@helper
def _congruent(matrix: Floats, message: Floats, transposed: bool, work: Floats) -> None:
    """A message is a symmetric matrix S, with a vector v as its last line. They become M S M' and M v."""
    for i in range(STATE + 1):
        for j in range(STATE):
            total = 0.0
            for k in range(STATE):
                total += message[i, k] * (matrix[k, j] if transposed else matrix[j, k])
            work[i, j] = total
    for j in range(STATE):
        message[STATE, j] = work[STATE, j]
        for i in range(j + 1):
            total = 0.0
            for k in range(STATE):
                total += (matrix[k, i] if transposed else matrix[i, k]) * work[k, j]
            message[i, j] = message[j, i] = total


@helper
def _advance(model: Model, steps: int, middle: float, forward: Floats, work: Floats) -> None:
    """The state's covariance and mean so many steps later, or for none, at the start."""
    shocks = model.shocks
    if steps == 0:
        for j in range(STATE):
            forward[STATE, j] = middle * (j == 0)
            for i in range(STATE):
                forward[i, j] = model.start[i, j]
    for _ in range(steps):
        _congruent(model.transition, forward, False, work)
        for i in range(STATE):
            for j in range(STATE):
                forward[i, j] += shocks[0, i] * shocks[0, j] + shocks[1, i] * shocks[1, j]


@helper
def _update(model: Model, forward: Floats, middle: float, precision: float, shift: float, work: Floats) -> float:
    """Take in a site, and return the logarithm of its integral."""
    mean, variance = forward[STATE, 0] - middle, forward[0, 0] + model.noise_variance
    scale = 1 / (1 + precision * variance)
    for i in range(STATE):
        work[0, i] = forward[0, i]
    for i in range(STATE):
        forward[STATE, i] += work[0, i] * (shift - precision * mean) * scale
        for j in range(STATE):
            forward[i, j] -= work[0, i] * work[0, j] * precision * scale
    return _log_integral(mean, variance, precision, shift)


@helper
def _retreat(model: Model, backward: Floats, work: Floats) -> None:
    """The precision and the shift that later rows give the state, a step earlier."""
    for shock in range(2):
        scale = 1.0
        for i in range(STATE + 1):
            total = 0.0
            for j in range(STATE):
                total += backward[i, j] * model.shocks[shock, j]
            work[i, 0] = total
        for i in range(STATE):
            scale += work[i, 0] * model.shocks[shock, i]
        for i in range(STATE + 1):
            for j in range(STATE):
                backward[i, j] -= work[i, 0] * work[j, 0] / scale
    _congruent(model.transition, backward, True, work)


@helper
def _cavity(forward: Floats, backward: Floats, work: Floats) -> tuple[float, float]:
    """The mean and the variance of the state's first entry, given the rows on both sides.

    With P and L the two matrices, they follow from the solution g of (I + L P) g = (1, 0, 0, 0).
    """
    for i in range(STATE):
        work[STATE, i] = 1.0 * (i == 0)
        for j in range(STATE):
            total = 1.0 * (i == j)
            for k in range(STATE):
                total += backward[i, k] * forward[k, j]
            work[j, i] = total
    for pivot in range(STATE):  # Gauss and Jordan's elimination, with an equation in each column
        largest = pivot
        for i in range(pivot + 1, STATE):
            largest = i if abs(work[pivot, i]) > abs(work[pivot, largest]) else largest
        inverse = 1 / work[pivot, largest]
        for j in range(STATE, pivot - 1, -1):
            value = work[j, largest] * inverse
            work[j, largest] = work[j, pivot]
            work[j, pivot] = value
        for i in range(STATE):
            factor = work[pivot, i] * (i != pivot)
            for j in range(pivot + 1, STATE + 1):
                work[j, i] -= factor * work[j, pivot]
    mean = variance = 0.0
    for i in range(STATE):
        total = forward[STATE, i]
        for j in range(STATE):
            total += forward[i, j] * backward[STATE, j]
        mean += work[STATE, i] * total
        variance += work[STATE, i] * forward[i, 0]
    return mean, max(variance, 0.0)


@helper
def _forget(backward: Floats) -> None:
    for i in range(STATE + 1):
        for j in range(STATE):
            backward[i, j] = 0.0


@helper
def _copy(source: Floats, target: Floats) -> None:
    for i in range(STATE + 1):
        for j in range(STATE):
            target[i, j] = source[i, j]


@bare_kernel
def sweep(model: Model, rows: Rows, sites: Floats, messages: Floats, scratch: Floats, found: Floats) -> None:
    """Renew the sites backwards, and then forwards. `messages` must hold those of `filter_sites`, or of a sweep.

    `found` takes lines of the rows' posterior means, about their middles; of their variances; and of their parts of the
    log-likelihood.
    """
    size, own, work = len(rows.middle), scratch[0], scratch[1]
    _forget(own)
    for turn in range(2 * size):
        onward = turn >= size
        row = turn - size if onward else size - 1 - turn
        middle, other = rows.middle[row], messages[row]
        if onward:
            _advance(model, rows.steps[row], middle, own, work)
        mean, variance = _cavity(own, other, work) if onward else _cavity(other, own, work)
        mean, variance = mean - middle, variance + model.noise_variance
        log_chance, after, spread = _truncated(mean, variance, rows.half[row])
        precision = max(1 / spread - 1 / variance, 0.0)
        shift = after * precision + (after - mean) / variance
        sites[0, row], sites[1, row] = precision, shift
        _copy(own, other)
        if onward:
            found[0, row], found[1, row] = after, spread
            found[2, row] = log_chance - _log_integral(mean, variance, precision, shift)
            found[2, row] += _update(model, own, middle, precision, shift, work)
        elif rows.steps[row] == 0:
            _forget(own)
        else:
            scale = 1 / (1 + precision * model.noise_variance)
            own[0, 0] += precision * scale
            own[STATE, 0] += (shift + precision * middle) * scale
            for _ in range(rows.steps[row]):
                _retreat(model, own, work)


@bare_kernel
def filter_sites(model: Model, rows: Rows, sites: Floats, messages: Floats, scratch: Floats) -> float:
    """Kalman's filter on the sites, which fills the `messages`. Returns the logarithm of their joint integral."""
    own, work, total = scratch[0], scratch[1], 0.0
    for row in range(len(rows.middle)):
        _advance(model, rows.steps[row], rows.middle[row], own, work)
        _copy(own, messages[row])
        total += _update(model, own, rows.middle[row], sites[0, row], sites[1, row], work)
    return total
