"""Very many short integrals of one positive function, from piecewise Chebyshev series of its antiderivative."""

from collections.abc import Callable
from itertools import count

import numpy as np
from numpy.polynomial import chebyshev

from unjitter.numerics.arrays import Bools, Floats, Ints
from unjitter.numerics.jit import kernel
from unjitter.numerics.places import occupied

# Nodes at the ends see a jump anywhere in the panel. They lie just inside, so that a jump at an end costs nothing.
_DEGREE, _INSET = 10, 1e-12
NODES = -np.cos(np.linspace(0, np.pi, _DEGREE + 1)) * (1 - _INSET)
TO_SERIES = np.linalg.inv(chebyshev.chebvander(NODES, _DEGREE)).T
TO_ANTIDERIVATIVE = chebyshev.chebint(TO_SERIES, lbnd=-1, axis=1)

Panels = tuple[Ints, Floats, Floats, Floats]

_TOLERANCE = 1e-13  # for the last two terms of a series: a little above their rounding error
_PLACES_AT_ONCE = 1 << 14  # limits the memory
# Unless places are many, the first halvings are made regardless, so that no narrow bump slips between the nodes.
_LEAST_DEPTH, _MANY_PLACES = 4, 1000
# A function that is rough everywhere, such as one computed in single precision, is halved only this far.
_MOST_PANELS = 1 << 18


def resolved(logs: Floats, share: Floats, rounding: Floats) -> Bools:
    """Whether a function's logarithms at the `NODES` of panels, each a `share` of a width, determine its integrals.

    `rounding` is the error of the nodes, in widths.
    """
    values = np.exp(logs - logs.max(axis=-1, keepdims=True))
    error = np.abs(values @ TO_SERIES[:, -2:]).sum(axis=-1)
    return np.asarray(error * share <= _TOLERANCE + rounding * (1 - values.min(axis=-1)))


def log_integrals(log_f: Callable[[Floats], Floats], start: Floats, length: Floats, width: float) -> Floats:
    """The logarithm of the integral of `exp(log_f)` from each `start` over a `length` of at most `width`."""
    found = np.empty(len(start))
    if not len(start):
        return found
    places, which = occupied(np.floor(start / width))
    if len(places) > _PLACES_AT_ONCE:
        early = which < len(places) // 2
        for half in (early, ~early):
            found[half] = log_integrals(log_f, start[half], length[half], width)
        return found
    lowest, highest = np.full(len(places), np.inf), np.full(len(places), -np.inf)
    np.minimum.at(lowest, which, start)
    np.maximum.at(highest, which, start + length)
    owner, low, high, logs = _panels(log_f, lowest, highest, width)
    scale = np.full(len(places), -np.inf)
    np.maximum.at(scale, owner, logs.max(axis=1))
    series = np.exp(logs - scale[owner, None]) @ TO_ANTIDERIVATIVE * ((high - low) / 2)[:, None]
    _integrate((low, high, series, np.searchsorted(owner, np.arange(len(places) + 1))), start, length, which, found)
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(found, out=found) + scale[which])


def _panels(log_f: Callable[[Floats], Floats], low: Floats, high: Floats, width: float) -> Panels:
    """Halve each place's reach until the function is resolved: the panels' places, ends and logarithms, in order."""
    owner = np.arange(len(low))
    least_depth = _LEAST_DEPTH if len(low) < _MANY_PLACES else 1
    done = []
    for depth in count():
        logs = log_f((low + high)[:, None] / 2 + (high - low)[:, None] / 2 * NODES)
        good = resolved(logs, (high - low) / width, np.spacing(np.abs(high)) / width)
        good = (good & (depth >= least_depth)) | (len(owner) > _MOST_PANELS)
        done.append((owner[good], low[good], high[good], logs[good]))
        if good.all():
            break
        owner, low, high = owner[~good], low[~good], high[~good]
        middle = (low + high) / 2
        owner, low, high = np.tile(owner, 2), np.concatenate((low, middle)), np.concatenate((middle, high))
    owner, low, high, logs = (np.concatenate(part) for part in zip(*done, strict=True))
    order = np.lexsort((high, low, owner))
    return owner[order], low[order], high[order], logs[order]


@kernel
def _integrate(
    panels: tuple[Floats, Floats, Floats, Ints], start: Floats, length: Floats, which: Ints, found: Floats
) -> None:
    low, high, series, firsts = panels
    # Sums from both ends of a place: subtracting the smaller pair keeps a small integral beside a large one.
    total, before, after = np.zeros(len(low)), np.zeros(len(low)), np.zeros(len(low))
    for place in range(len(firsts) - 1):
        for panel in range(firsts[place], firsts[place + 1]):
            for k in range(len(NODES) + 1):
                total[panel] += series[panel, k]
            if panel > firsts[place]:
                before[panel] = before[panel - 1] + total[panel - 1]
        for panel in range(firsts[place + 1] - 2, firsts[place] - 1, -1):
            after[panel] = after[panel + 1] + total[panel + 1]

    def around(x: float, place: int) -> tuple[float, float]:
        panel, size = firsts[place], firsts[place + 1] - firsts[place]
        while size > 1:
            half = size >> 1
            panel += half * (low[panel + half] <= x)
            size -= half
        span = high[panel] - low[panel]
        t = 2 * (x - low[panel]) / span - 1 if span > 0 else 0.0
        last, earlier = 0.0, 0.0
        for k in range(len(NODES), 0, -1):  # Clenshaw's recurrence
            last, earlier = series[panel, k] - earlier + 2 * t * last, last
        part = series[panel, 0] - earlier + t * last
        return before[panel] + part, after[panel] + (total[panel] - part)

    for i in range(len(start)):
        below_start, above_start = around(start[i], which[i])
        below_stop, above_stop = around(start[i] + length[i], which[i])
        found[i] = max(below_stop - below_start if below_stop < above_start else above_start - above_stop, 0.0)
