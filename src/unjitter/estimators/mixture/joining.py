"""Joining the fits of the groups of rows into distributions."""

from collections.abc import Sequence

import numpy as np

from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.histogram import Histogram
from unjitter.likelihoods.observations import Observations
from unjitter.likelihoods.tally import Tally
from unjitter.numerics.arrays import Floats

# Shares of a cell that differ by less than this differ only by rounding.
_ROUNDING = 1e-6
# A cell that passes the outermost row's end is shortened by whole powers of this, since a saved fit must show no end.
_SHORTER = 0.95


def as_prior(parts: Sequence[Histogram], step: float | None) -> Distribution:
    low, high, mass = _cells(parts, step)
    # A group with far wider windows than the rest can have a margin that reaches the next group.
    kept = np.isfinite(high - low) & (mass > 0)
    low, high, mass = low[kept], high[kept], mass[kept]
    kept = high <= np.minimum.accumulate(np.append(low[1:], np.inf)[::-1])[::-1]
    return Distribution(low[kept], high[kept], mass[kept] / mass[kept].sum(), step)


def as_distribution(parts: Sequence[Histogram], rows: Observations, tally: Tally) -> Distribution:
    """Adds the exact rows as atoms, and claims nothing of a tail past the last finite end."""
    low, high, mass = _cells(parts, rows.step)
    if rows.truncation is not None or rows.likelihood.is_shaped:  # these leave a little past the outermost windows
        inside = (high > tally.low[0]) & (low < tally.high.max())
        mass = mass * (inside | ((low == high) & (high >= tally.low[0]) & (low <= tally.high.max())))
    kept = np.flatnonzero(mass > 0)
    low, high, mass = low[kept], high[kept], mass[kept]
    if len(kept) and rows.step is None:
        low[0] = _short_of(tally.low[0], high[0], low[0], rows)
        high[-1] = _short_of(tally.high.max(), low[-1], high[-1], rows)
    low, high, mass = _open_tails(low, high, mass, tally)
    if (exact := tally.low == tally.high).any():
        low, high, mass = _with_atoms(low, high, mass, tally.low[exact], tally.counts[exact])
    return Distribution(low, high, mass / mass.sum(), rows.step)


def _cells(parts: Sequence[Histogram], step: float | None) -> tuple[Floats, Floats, Floats]:
    if step is not None:
        parts = [part.on_steps(step) for part in parts]
    low, high, mass = zip(*((part.knots[:-1], part.knots[1:], part.mass) for part in parts), strict=True)
    return np.concatenate(low), np.concatenate(high), np.concatenate(mass)


def _short_of(end: float, inner: float, outer: float, rows: Observations) -> float:
    """Where the cell from `inner` to `outer` stops, so as neither to pass nor to show a row's `end`."""
    if end in rows.bounds or not min(inner, outer) < end < max(inner, outer):
        return outer
    share = (end - inner) / (outer - inner)
    if not 0 < share < 1 - _ROUNDING:  # the cell is open, or the end is a knot because rows share it
        return outer
    return float(inner + (outer - inner) * _SHORTER ** np.ceil(np.log(share) / np.log(_SHORTER)))


def _open_tails(low: Floats, high: Floats, mass: Floats, tally: Tally) -> tuple[Floats, Floats, Floats]:
    """One open cell for all that lies past the finite ends, on each side where a row is open; else nothing there."""
    least, most = tally.low[0], tally.high.max()
    open_below, open_above = np.isinf([least, most])
    if not (open_below or open_above):
        return low.clip(least, most), high.clip(least, most), mass
    ends = np.concatenate((tally.low, tally.high))
    if not len(ends := ends[np.isfinite(ends)]):
        return low, high, mass
    least, most = ends.min(), ends.max()
    middles = low / 2 + high / 2
    below, above = (middles < least) & open_below, (middles > most) & open_above
    inside = ~(below | above)
    low = np.concatenate(([-np.inf], low[inside].clip(least, most), [most]))
    high = np.concatenate(([least], high[inside].clip(least, most), [np.inf]))
    mass = np.concatenate(([mass[below].sum()], mass[inside], [mass[above].sum()]))
    return low[mass > 0], high[mass > 0], mass[mass > 0]


def _with_atoms(
    low: Floats, high: Floats, mass: Floats, atoms: Floats, weights: Floats
) -> tuple[Floats, Floats, Floats]:
    """Cut the cells at the atoms, and put all in order."""
    cell = np.searchsorted(low, atoms) - 1
    cuts = (cell >= 0) & (atoms < np.append(high, -np.inf)[cell])
    starts = np.insert(low, cell[cuts] + 1, atoms[cuts])
    ends = np.insert(high, cell[cuts], atoms[cuts])
    whole = np.insert(np.arange(len(low)), cell[cuts], cell[cuts])
    with np.errstate(invalid="ignore"):
        fractions = np.nan_to_num((ends - starts) / (high - low)[whole], nan=1.0)
    at = np.searchsorted(starts, atoms)
    return np.insert(starts, at, atoms), np.insert(ends, at, atoms), np.insert(mass[whole] * fractions, at, weights)
