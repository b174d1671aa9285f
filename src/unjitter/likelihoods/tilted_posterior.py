"""The posterior of each row under a tilt: the plain one, against the distribution reweighted by `q`."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from unjitter.likelihoods import window_posterior
from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.windows import Windows
from unjitter.numerics.arrays import Bools, Floats, Ints
from unjitter.numerics.places import occupied

# Spread mass is cut into pieces on which q is taken as constant. That moves a mean by about the slope of log q, per
# width, over 12 times the square of the pieces in a width. Rows in very many places get fewer pieces.
_PIECES_PER_WIDTH = 16, 256
_PIECES_IN_ALL = 1 << 22
_PLACES_AT_ONCE = 1 << 13  # limits the memory
_LOG_RANGE = 600  # the range of log q that one set of doubles is asked to hold


class Tilt(Protocol):
    @property
    def width(self) -> float: ...

    def log_q(self, theta: Floats) -> Floats: ...


Part = tuple[Ints | slice, Distribution]


def moments(distribution: Distribution, windows: Windows, tilt: Tilt) -> tuple[Floats, Floats]:
    """Each row's posterior mean and variance. A window that holds no mass gets a flat prior."""
    mean, variance = np.empty(len(windows)), np.empty(len(windows))
    for rows, reweighted in _parts(distribution, windows, tilt):
        mean[rows], variance[rows] = window_posterior.moments(reweighted, windows.take(rows))
    return mean, variance


def quantiles(distribution: Distribution, windows: Windows, tilt: Tilt, levels: Floats) -> Floats:
    """The posterior quantiles, a line for each level."""
    found = np.empty((len(levels), len(windows)))
    for rows, reweighted in _parts(distribution, windows, tilt):
        found[:, rows] = window_posterior.quantiles(reweighted, windows.take(rows), levels)
    return found


def holds_mass(distribution: Distribution, windows: Windows) -> Bools:
    """Which windows hold some of the mass of the finite cells."""
    atom = distribution.low == distribution.high
    spread = ~atom & np.isfinite(distribution.high - distribution.low)
    holds = np.zeros(len(windows), bool)
    if (atoms := distribution.low[atom & (distribution.mass > 0)]).size:
        start, end = windows.reach(widen=True)
        # No window fits between atoms that are close together, so those are searched as one run.
        breaks = np.flatnonzero(np.diff(atoms) > windows.widths.narrowest / 2)
        run_starts = np.concatenate((atoms[:1], atoms[breaks + 1], [np.inf]))
        holds |= run_starts[np.searchsorted(np.append(atoms[breaks], atoms[-1]), start)] <= end
    if (cells := np.flatnonzero(spread & (distribution.mass > 0))).size:
        next_cell = np.searchsorted(distribution.high[cells], windows.low, "right")
        holds |= np.append(distribution.low[cells], np.inf)[next_cell] < windows.high
    return holds


def _parts(distribution: Distribution, windows: Windows, tilt: Tilt) -> Iterator[Part]:
    """Sets of rows, each with a distribution whose plain posterior is theirs. Later sets overrule earlier ones."""
    if not len(windows):
        return
    yield from _by_place(distribution, windows, tilt)
    if (empty := np.flatnonzero(~holds_mass(distribution, windows))).size:
        windows = windows.take(empty)
        flat = Distribution(windows.low.min(keepdims=True), windows.high.max(keepdims=True), np.ones(1))
        for rows, reweighted in _by_place(flat, windows, tilt):
            yield empty[rows], reweighted


def _by_place(distribution: Distribution, windows: Windows, tilt: Tilt) -> Iterator[Part]:
    # Places are in phase with a point of the distribution, so that the pieces follow a shift.
    ends = distribution.high[np.isfinite(distribution.high)]
    origin = ends[len(ends) // 2] % tilt.width if len(ends) else 0.0
    places, which = occupied(np.floor((windows.high - origin) / tilt.width))
    pieces = int(np.clip(_PIECES_IN_ALL // len(places), *_PIECES_PER_WIDTH))
    margin = tilt.width / pieces
    lowest, highest = windows.low.min() - margin, windows.high.max() + margin
    pending = [(0, len(places))]
    order = None
    while pending:
        first, stop = pending.pop()
        if stop - first <= _PLACES_AT_ONCE:
            marks = np.union1d(places[first:stop] - 1, places[first:stop])[:, None] + np.arange(pieces + 1) / pieces
            low, high = origin + tilt.width * marks[:, :-1].ravel(), origin + tilt.width * marks[:, 1:].ravel()
            wanted = (high >= lowest) & (low <= highest)
            low, high, mass = _pieces_within(distribution, low[wanted], high[wanted], margin)
            log_q = tilt.log_q(low + (high - low) / 2)
            least, most = (log_q.min(), log_q.max()) if len(mass) else (0.0, 0.0)
        if stop - first > _PLACES_AT_ONCE or (most - least > _LOG_RANGE and stop - first > 1):
            pending += [(first, (first + stop) // 2), ((first + stop) // 2, stop)]
            continue
        rows: Ints | slice = slice(None)
        if stop - first < len(places):
            if order is None:
                order, starts = np.argsort(which), np.append(0, np.cumsum(np.bincount(which)))
            rows = order[starts[first] : starts[stop]]
        yield rows, Distribution(low, high, mass * np.exp(log_q - max((least + most) / 2, most - _LOG_RANGE / 2)))


def _pieces_within(cells: Distribution, low: Floats, high: Floats, margin: float) -> tuple[Floats, Floats, Floats]:
    """The ends and masses of the parts of the finite cells in some ascending ranges. Atoms within `margin` count."""
    near = slice(np.searchsorted(cells.high, low[0] - margin), np.searchsorted(cells.low, high[-1] + margin))
    cell_low, cell_high, mass = cells.low[near], cells.high[near], cells.mass[near]
    width = cell_high - cell_low
    first = np.searchsorted(high, cell_low - margin * (width == 0), "right").clip(max=len(high) - 1)
    count = np.where(width == 0, low[first] - margin <= cell_low, np.searchsorted(low, cell_high) - first)
    count = np.where(np.isfinite(width) & (mass > 0), count.clip(0), 0)
    cell = np.repeat(np.arange(len(mass)), count)
    piece = np.arange(len(cell)) + (first - np.cumsum(count) + count)[cell]
    start, stop = (np.clip(end[piece], cell_low[cell], cell_high[cell]) for end in (low, high))
    share = np.divide(stop - start, width[cell], out=np.ones(len(cell)), where=width[cell] > 0)
    return start[share > 0], stop[share > 0], (mass[cell] * share)[share > 0]
