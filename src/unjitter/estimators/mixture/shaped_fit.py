"""The default method for a likelihood of any shape, which the chain reads as a matrix of rows and cells."""

from dataclasses import replace

import numpy as np

from unjitter.estimators.mixture.average import with_unseen
from unjitter.estimators.mixture.axis import Axis, choose_axis
from unjitter.estimators.mixture.binned_likelihood import of_cells, of_matrix
from unjitter.estimators.mixture.bins import Bins
from unjitter.estimators.mixture.chain import FLOOR
from unjitter.estimators.mixture.limits import Unseen, signed_counts
from unjitter.estimators.mixture.partial_fit import PartialFit
from unjitter.estimators.mixture.pilot import pilot_cells
from unjitter.estimators.mixture.repair import Repair, repair
from unjitter.estimators.mixture.sampling import draw_mixtures
from unjitter.estimators.mixture.standardized import StandardizedWindows
from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.matrix import Matrix, entries_per_row, on_cells
from unjitter.likelihoods.mesh import mesh
from unjitter.likelihoods.observations import Bounds, Observations, bounds_on_steps
from unjitter.likelihoods.terms import Terms
from unjitter.likelihoods.windows import Windows
from unjitter.numerics.arrays import HUGE, Floats
from unjitter.numerics.ties import grid_below
from unjitter.solvers.matrix_solver import maximise

# There are as many cells as leave the matrix about so many entries, which one move of the chain can cost.
_MOST_CELLS, _MOST_ENTRIES = (16_384, 8192, 4096, 2048, 1024), 1.5e6
_BINS_PER_CELL, _LEAST_BINS = 2.5, 2500  # rows of one noise make two bins for each cell
# The pilot only shows where spikes may be and what fit is possible, so it stops early, and cuts off the rows' tails.
_PILOT_GAP, _PILOT_TAIL = 1e-4, 1e-5
# Many readings under one noise are first merged within this share of a cell, which takes one pass.
_MANY_ROWS, _MERGED_WITHIN = 20_000, 1 / 8
_STRIDE, _SCALINGS = 2, 8  # every second draw is enough for a mean, and a few rounds of scaling to match it
_INSIDE = 1e-6  # in units: a spike that is held to a bound lies this far within it


def fit_shaped(rows: Observations) -> PartialFit:
    from scipy.sparse import vstack

    terms, seen = _distinct(rows), rows.truncation and rows.truncation.distinct()
    lowest, highest = bounds_on_steps(rows.bounds, rows.step)
    if seen is not None:
        highest = min(highest, float(seen.windows.high.max()))
    values, finest, terms = _affordable_mesh(terms, (lowest, highest), rows.step)
    matrix = on_cells(terms, values)
    fitted = maximise(matrix, terms.counts / rows.windows.total, np.zeros(matrix.shape[1]), _PILOT_GAP, _PILOT_TAIL)
    pilot = Distribution(values[:-1][fitted > 0], values[1:][fitted > 0], fitted[fitted > 0])
    windows = _standardized(terms, rows, pilot, values, finest)
    knots, counts = windows.place(values), terms.counts / windows.design_effect
    knots[1:] = knots[1:].clip(-HUGE)  # a logarithmic axis may start above the lowest cells

    whole, signed = matrix, counts
    if seen is not None:
        seen = seen.merged(values, _LEAST_BINS)
        chances, seen_counts = on_cells(seen, values), seen.counts / windows.design_effect
        whole = vstack([np.ones((1, matrix.shape[1])), matrix, chances], format="csr")
        signed = signed_counts(counts, seen_counts)
    cells = pilot_cells(pilot, windows) if windows.is_crowded else None
    cores = Bins(windows.low, windows.high, windows.counts, windows.counts)
    draws = draw_mixtures(of_matrix(whole, signed, knots, windows), cores, windows, cells, for_intervals=True)

    def log_likelihood(mass: Floats) -> float:
        # An atom of its own would raise a lone far reading without limit, though the tail of the noise explains it.
        return float((counts * np.log(matrix @ mass / mass.sum() + 1 / windows.total)).sum())

    mass = _counting_rows_once(draws.masses(of_cells(knots, windows), _STRIDE), matrix, counts)
    mass = with_unseen(mass, knots, windows)
    mass, moved = repair(mass, knots, log_likelihood, pilot, windows) if seen is None else Repair(mass, 0.0)
    inexact = counts * (terms.windows.low < terms.windows.high)
    posterior = mass * ((inexact / np.maximum(matrix @ mass, 1 / HUGE)) @ matrix)
    unseen = None
    if seen is not None:
        ratios = seen_counts / (chances @ mass)
        unseen = Unseen.of(mass, ratios, ratios @ chances)
    return PartialFit.of(
        draws, windows, None, knots, values, prior=mass, posterior=posterior, moved=moved, unseen=unseen
    )


def _affordable_mesh(terms: Terms, bounds: Bounds, step: float | None) -> tuple[Floats, float, Terms]:
    """The knots, the length of the finest cells, and the rows merged on them."""
    for most in _MOST_CELLS:
        knots, finest = mesh(terms, bounds, step, most)
        bins = max(int(_BINS_PER_CELL * len(knots)), _LEAST_BINS)
        entries = entries_per_row(terms, knots) * min(bins, len(terms.windows))
        if entries <= _MOST_ENTRIES or len(knots) <= _MOST_CELLS[-1]:
            break
    return knots, finest, terms.merged(knots, bins)


def _counting_rows_once(masses: Floats, matrix: Matrix, counts: Floats) -> Floats:
    """The prior under which the rows' posteriors add up to what they do, on average, under the draws' `masses`.

    The draws' plain mean holds each row's own pull, so estimating against it counts the row twice. That matters for
    a far reading: one draw in hundreds with a spike on it would outweigh the tail of the noise in all the rest.
    """
    mass = masses.mean(axis=0)
    total = mass.sum()
    scores = matrix.T @ (counts[:, None] / (matrix @ masses.T + FLOOR))
    posterior = (masses.T * scores).mean(axis=1)
    for _ in range(_SCALINGS):
        score = (counts / (matrix @ mass + FLOOR)) @ matrix
        mass = np.divide(posterior, score, out=mass, where=score > 0)
    return mass * (total / mass.sum())  # type: ignore[no-any-return]


def _distinct(rows: Observations) -> Terms:
    tally = rows.tally
    if tally.readings is None or len(tally.readings) < _MANY_ROWS:
        return rows.terms.distinct()
    spacing = _MERGED_WITHIN * rows.likelihood.resolution(rows.windows)
    places = grid_below(tally.readings - tally.readings[len(tally.readings) // 2], spacing)
    starts = np.flatnonzero(np.append(True, places[1:] != places[:-1]))
    middles = starts + np.diff(starts, append=len(places)) // 2
    windows = Windows(tally.low[middles], tally.high[middles], np.add.reduceat(tally.counts, starts))
    return Terms(rows.likelihood.for_readings(tally.readings[middles]), windows)


def _standardized(
    terms: Terms, rows: Observations, pilot: Distribution, values: Floats, finest: float
) -> StandardizedWindows:
    """The rows' cores stand in for them. Noise is the same all along the plain axis, but delays may need another."""
    core = terms.likelihood.core(terms.windows.low, terms.windows.high)
    cores = Observations(Windows(*core, terms.counts), known_design_effect=rows.design_effect)
    windows = StandardizedWindows.of(cores.tally, cores, Axis())
    if rows.readings is None and not windows.one_width:
        windows = StandardizedWindows.of(cores.tally, cores, choose_axis(pilot, cores.tally, on_bound=False), pilot)
    lowest, highest = windows.place(values[[0, -1]])
    is_noise = rows.readings is not None
    # A spike that sat in one cell would be misplaced by up to half of it. As wide as a cell, it keeps its mean.
    blur = finest / windows.unit / np.sqrt(12) if is_noise and finest != rows.step else 0.0
    pins = (lowest + _INSIDE, highest - _INSIDE) if is_noise else (-np.inf, np.inf)
    return replace(
        windows, lowest=float(lowest), highest=float(highest), pins=pins, blur=float(blur), has_spikes=is_noise
    )
