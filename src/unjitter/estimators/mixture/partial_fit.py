"""The steps from one group of rows to masses on cells."""

import numpy as np

from unjitter.estimators.mixture.average import mean_mixture, onto_grid
from unjitter.estimators.mixture.axis import Axis, choose_axis
from unjitter.estimators.mixture.binned_likelihood import binned_likelihood, weighted_pieces
from unjitter.estimators.mixture.bins import Bins, is_small, merge_rows
from unjitter.estimators.mixture.cell_likelihood import CellLikelihood
from unjitter.estimators.mixture.draws import KeptDraws
from unjitter.estimators.mixture.histograms import Histogram, PartialFit
from unjitter.estimators.mixture.lattice import find_lattice
from unjitter.estimators.mixture.pilot import PilotNpmle, fit_pilot, pilot_cells
from unjitter.estimators.mixture.points import held_bounds, make_room, to_user
from unjitter.estimators.mixture.ranked_knots import ranked_knots
from unjitter.estimators.mixture.repair import repair
from unjitter.estimators.mixture.sampling import Draws, draw_mixtures
from unjitter.estimators.mixture.shapes import NARROW_BELL, SHAPES, SPIKE
from unjitter.estimators.mixture.standardized import StandardizedWindows
from unjitter.likelihoods.observations import Observations
from unjitter.likelihoods.tally import Tally
from unjitter.numerics.arrays import Floats

_FINER_KNOTS = 1024


def fit_part(tally: Tally, rows: Observations, points: Floats) -> PartialFit:
    windows = StandardizedWindows.of(tally, rows, Axis())
    lattice, pilot = find_lattice(windows), fit_pilot(tally, rows, windows)
    bounds = held_bounds(tally, rows, windows)
    if lattice is None and not windows.one_width:  # else the spacing or the width is the scale everywhere
        on_bound = rows.bounds[0] in bounds
        # Noise that reaches past the bound hides the decades just above it, where a logarithm would spread an atom.
        axis = Axis() if on_bound and rows.readings is not None else choose_axis(pilot.npmle, tally, on_bound)
        windows = StandardizedWindows.of(tally, rows, axis, pilot.npmle)
    if len(special := np.union1d(points, bounds)):
        windows = make_room(windows, special, rows.closed_ends(tally))

    cells = pilot_cells(pilot.npmle, windows) if windows.is_crowded or len(points) else None
    bins = merge_rows(windows, pilot.npmle, cells, lattice)
    pieces = weighted_pieces(bins, windows.likelihood)
    draws = draw_mixtures(binned_likelihood(bins, pieces, windows, lattice), bins, windows, cells)

    # Where bins are by rank, the rows themselves can tell apart finer cells.
    merged = not windows.one_width and len(bins.counts) < len(windows.counts)
    finer = ranked_knots(windows, pilot.npmle, _FINER_KNOTS) if merged else np.empty(0)
    components = draws.averaged()
    knots, mass = mean_mixture(components, np.ravel(pieces[:2]), finer, bins, windows, lattice)
    likelihood = CellLikelihood.of(_pilots_rows(pilot, windows), knots, windows)
    mass, moved = repair(mass, knots, likelihood, pilot.npmle, windows)
    # Bins of one width are as good as the rows, and hold the farthest, which thinning may have left out.
    where = (CellLikelihood.of(bins, knots, windows) if windows.one_width else likelihood).mean_posterior(mass)

    if is_small(windows) and not windows.step:
        knots, (mass, where) = onto_grid(knots, mass, where)
    knots = to_user(knots, windows, np.union1d(points, _atoms_on_bounds(draws, windows, rows)))
    kinds, masses = components[:, :2].T
    sharp = masses[np.isin(kinds, (SPIKE, NARROW_BELL)) | (kinds >= len(SHAPES))].sum()
    return PartialFit(
        prior=Histogram(knots, mass * windows.design_effect),
        places=Histogram(knots, where * windows.design_effect),
        atom_weight=min(sharp + moved * windows.total, windows.total) * windows.design_effect,
        spikes=np.count_nonzero(kinds == SPIKE) / draws.size,
        draws=KeptDraws.of(draws, windows, lattice),
    )


def _pilots_rows(pilot: PilotNpmle, windows: StandardizedWindows) -> Bins:
    picked = pilot.picked
    return Bins(windows.low[picked], windows.high[picked], pilot.counts, pilot.counts * ~windows.exact[picked])


def _atoms_on_bounds(draws: Draws, windows: StandardizedWindows, rows: Observations) -> Floats:
    """The bounds that more likely than not carry a spike. Mass at another stays just inside it."""
    kinds, _, means, _ = draws.components.T
    pinned = (kinds == SPIKE) & np.array([means <= windows.pins[0], means >= windows.pins[1]])
    likely = [len(np.unique(draws.mixture[on_bound])) > draws.size / 2 for on_bound in pinned]
    return np.compress(likely & np.isfinite(rows.bounds), rows.bounds)
