"""The steps from one group of rows to masses on cells."""

import numpy as np

from unjitter.estimators.mixture.average import mean_mixture, onto_grid
from unjitter.estimators.mixture.axis import Axis, choose_axis
from unjitter.estimators.mixture.bins import Bins, is_small, merge_rows
from unjitter.estimators.mixture.cell_likelihood import CellLikelihood
from unjitter.estimators.mixture.draws import KeptDraws
from unjitter.estimators.mixture.evidence import gather, weighted_pieces
from unjitter.estimators.mixture.frame import Frame
from unjitter.estimators.mixture.histograms import Histogram, Lesson
from unjitter.estimators.mixture.lattice import find_lattice
from unjitter.estimators.mixture.pilot import Pilot, find_hints, fit_pilot
from unjitter.estimators.mixture.points import held_bounds, make_room, to_user
from unjitter.estimators.mixture.ranked_knots import ranked_knots
from unjitter.estimators.mixture.repair import repair
from unjitter.estimators.mixture.sampling import Draws, draw_mixtures
from unjitter.estimators.mixture.shapes import NARROW_BELL, SHAPES, SPIKE
from unjitter.likelihoods.observations import Observations
from unjitter.likelihoods.tally import Tally
from unjitter.numerics.arrays import Floats

_FINER_KNOTS = 1024


def learn(tally: Tally, rows: Observations, points: Floats) -> Lesson:
    frame = Frame.of(tally, rows, Axis())
    lattice, pilot = find_lattice(frame), fit_pilot(tally, rows, frame)
    bounds = held_bounds(tally, rows, frame)
    if lattice is None and not frame.one_width:  # else the spacing or the width is the scale everywhere
        on_bound = rows.bounds[0] in bounds
        # Noise that reaches past the bound hides the decades just above it, where a logarithm would spread an atom.
        axis = Axis() if on_bound and rows.readings is not None else choose_axis(pilot.npmle, tally, on_bound)
        frame = Frame.of(tally, rows, axis, pilot.npmle)
    if len(special := np.union1d(points, bounds)):
        frame = make_room(frame, special, rows.closed_ends(tally))

    hints = find_hints(pilot.npmle, frame) if frame.crowded or len(points) else None
    bins = merge_rows(frame, pilot.npmle, hints, lattice)
    pieces = weighted_pieces(bins, frame.likelihood)
    draws = draw_mixtures(gather(bins, pieces, frame, lattice), bins, frame, hints)

    # Where bins are by rank, the rows themselves can tell apart finer cells.
    merged = not frame.one_width and len(bins.counts) < len(frame.counts)
    finer = ranked_knots(frame, pilot.npmle, _FINER_KNOTS) if merged else np.empty(0)
    components = draws.averaged()
    knots, mass = mean_mixture(components, np.ravel(pieces[:2]), finer, bins, frame, lattice)
    likelihood = CellLikelihood.of(_pilots_rows(pilot, frame), knots, frame)
    mass, moved = repair(mass, knots, likelihood, pilot.npmle, frame)
    # Bins of one width are as good as the rows, and hold the farthest, which thinning may have left out.
    where = (CellLikelihood.of(bins, knots, frame) if frame.one_width else likelihood).mean_posterior(mass)

    if is_small(frame) and not frame.step:
        knots, (mass, where) = onto_grid(knots, mass, where)
    knots = to_user(knots, frame, np.union1d(points, _atoms_on_bounds(draws, frame, rows)))
    kinds, masses = components[:, :2].T
    sharp = masses[np.isin(kinds, (SPIKE, NARROW_BELL)) | (kinds >= len(SHAPES))].sum()
    return Lesson(
        prior=Histogram(knots, mass * frame.design_effect),
        places=Histogram(knots, where * frame.design_effect),
        in_spikes=min(sharp + moved * frame.total, frame.total) * frame.design_effect,
        spikes=np.count_nonzero(kinds == SPIKE) / draws.size,
        draws=KeptDraws.of(draws, frame, lattice),
    )


def _pilots_rows(pilot: Pilot, frame: Frame) -> Bins:
    picked = pilot.picked
    return Bins(frame.low[picked], frame.high[picked], pilot.counts, pilot.counts * ~frame.exact[picked])


def _atoms_on_bounds(draws: Draws, frame: Frame, rows: Observations) -> Floats:
    """The bounds that more likely than not carry a spike. Mass at another stays just inside it."""
    kinds, _, means, _ = draws.components.T
    pinned = (kinds == SPIKE) & np.array([means <= frame.pins[0], means >= frame.pins[1]])
    likely = [len(np.unique(draws.mixture[on_bound])) > draws.size / 2 for on_bound in pinned]
    return np.compress(likely & np.isfinite(rows.bounds), rows.bounds)
