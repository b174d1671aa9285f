"""The default method for windows that do not overlap: a histogram's bins, or rounded readings.

Nothing in a bin says where its values lie, but its neighbours do. docs/default.md states the model.
"""

import numpy as np

from unjitter.estimators.ungrouping.known_mean import with_mean
from unjitter.estimators.ungrouping.smoothing import smooth
from unjitter.estimators.ungrouping.table import Table
from unjitter.estimators.ungrouping.tail import Pareto
from unjitter.likelihoods.histogram import Histogram, rebinned
from unjitter.likelihoods.observations import Observations
from unjitter.likelihoods.tally import Tally
from unjitter.likelihoods.tiling import has_insides, overlap, tiles
from unjitter.numerics.arrays import sum_by
from unjitter.numerics.errors import InputError

_TINY = 1e-200  # a bin where the prior underflows is flat


def ungroup(tally: Tally, rows: Observations) -> tuple[Histogram, Histogram] | None:
    """A prior, and the sum of the inexact rows' posteriors, in which each bin keeps its weight. None if they overlap.

    Where bins are too far apart to inform each other, each is flat.
    """
    kept = tiles(tally, rows.step)
    if kept is not None and not kept.all() and rows.mean is None and rows.tail is None:
        prior, posterior = _in_bins(tally.take(kept), rows, tiled=True)
        return prior, _with_strays(posterior, prior, tally.take(~kept & (tally.low < tally.high)))
    if (kept is None or not kept.all()) and overlap(tally):
        return None
    prior, posterior = _in_bins(tally, rows, tiled=kept is not None)
    is_open = tally.high[-1] == np.inf
    if rows.mean is None and not (rows.tail and is_open):
        return prior, posterior

    if (tally.low == tally.high).all():
        raise InputError("a known mean is for bins, and every row is exact")
    tail = Pareto.of(tally.low, tally.counts / rows.design_effect) if is_open else None
    if rows.mean is not None:
        posterior = with_mean(posterior, tail, rows.mean, tally, rows)
    elif tail is not None:
        posterior = posterior.with_last_cell_as(tail.cells())
    return posterior, posterior


def _in_bins(tally: Tally, rows: Observations, tiled: bool) -> tuple[Histogram, Histogram]:
    wide = tally.low < tally.high
    # Neighbours that share a sliver meet at its middle.
    halves = np.append(np.maximum(tally.high[:-1] - tally.low[1:], 0) / 2, 0) if tiled else 0
    flat = Histogram.of_cells(tally.low, tally.high - halves, tally.counts * wide)
    if not (tiled and has_insides(tally, rows.step)):
        return Histogram(flat.knots[:1], flat.mass[:0]), flat
    prior = smooth(Table.of(tally, rows), rows.mean if wide.all() and tally.high[-1] < np.inf else None)
    return prior._replace(mass=prior.mass * (flat.mass.sum() / prior.mass.sum())), _shaped_by(flat, prior)


def _with_strays(posterior: Histogram, prior: Histogram, strays: Tally) -> Histogram:
    parts = [posterior]
    for low, high, count in zip(strays.low, strays.high, strays.counts, strict=True):
        parts.append(_shaped_by(Histogram(np.array([low, high]), np.array([count])), prior))
    knots = np.unique(np.concatenate([part.knots for part in parts]))
    return Histogram(knots, np.sum([rebinned(*part.without_empty_lengths(), knots) for part in parts], axis=0))


def _shaped_by(flat: Histogram, prior: Histogram) -> Histogram:
    """The same mass in each finite cell, but spread within it as the prior is."""
    filled = (flat.mass > 0) & (flat.knots[:-1] > -np.inf) & (flat.knots[1:] < np.inf)
    knots = np.union1d(flat.knots, prior.knots[np.pad(filled, 1)[np.searchsorted(flat.knots, prior.knots)]])
    cell = np.searchsorted(flat.knots, knots[:-1], "right") - 1
    density = np.pad(prior.mass / np.diff(prior.knots), 1)[np.searchsorted(prior.knots, knots[:-1], "right")]
    relative = (density + _TINY) * np.where(filled[cell], np.diff(knots), 1)
    return Histogram(knots, relative / sum_by(cell, relative)[cell] * flat.mass[cell])
