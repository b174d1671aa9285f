"""The steps from one group of rows to masses on cells."""

import numpy as np

from unjitter.core.arrays import Floats
from unjitter.core.rows import Rows
from unjitter.core.tally import Tally
from unjitter.methods.auto import average
from unjitter.methods.auto.axis import Axis, choose_axis
from unjitter.methods.auto.bins import Bins, is_small, merge_rows
from unjitter.methods.auto.cell_likelihood import CellLikelihood
from unjitter.methods.auto.evidence import gather, tilted_pieces
from unjitter.methods.auto.frame import Frame
from unjitter.methods.auto.histograms import Histogram, Lesson
from unjitter.methods.auto.lattice import find_lattice
from unjitter.methods.auto.pilot import find_hints, fit_pilot
from unjitter.methods.auto.points import held_bounds, make_room, to_user
from unjitter.methods.auto.repair import repair
from unjitter.methods.auto.sampling import Draws, draw_mixtures
from unjitter.methods.auto.shapes import NARROW_BELL, SHAPES, SPIKE


def learn(tally: Tally, rows: Rows, points: Floats) -> Lesson:
    frame = Frame.of(tally, rows, Axis())
    lattice, pilot = find_lattice(frame), fit_pilot(tally, rows, frame)
    if lattice is None and not frame.one_width:  # else the spacing or the width is the scale everywhere
        frame = Frame.of(tally, rows, choose_axis(pilot.npmle, _least_end(tally), tally.low[0] == -np.inf))
    if len(special := np.union1d(points, held_bounds(tally, rows, frame))):
        frame = make_room(frame, special, rows.closed_ends(tally))

    hints = find_hints(pilot.npmle, frame) if frame.crowded or len(points) else None
    bins = merge_rows(frame, pilot.npmle, hints, lattice)
    pieces = tilted_pieces(bins, frame.log_q)
    draws = draw_mixtures(gather(bins, pieces, frame, lattice), bins, frame, hints)
    knots, mass = average.mean_mixture(draws.averaged(), bins, pieces, frame, lattice)

    picked, counts = pilot.picked, pilot.counts
    own_rows = Bins(frame.low[picked], frame.high[picked], counts, counts * ~frame.exact[picked])
    likelihood = CellLikelihood.of(own_rows, knots, frame)
    mass, moved = repair(mass, knots, likelihood, pilot.npmle, frame)
    # Bins of one width are as good as the rows, and hold the farthest, which thinning may have left out.
    where = (CellLikelihood.of(bins, knots, frame) if frame.one_width else likelihood).mean_posterior(mass)
    if is_small(frame) and not frame.step:
        knots, (mass, where) = average.onto_grid(knots, mass, where)
    knots = to_user(knots, frame, np.union1d(points, _atoms_on_bounds(draws, frame, rows)))
    prior, places = (Histogram(knots, rows_each * frame.design_effect) for rows_each in (mass, where))
    kinds, masses = draws.averaged()[:, :2].T
    sharp = masses[np.isin(kinds, (SPIKE, NARROW_BELL)) | (kinds >= len(SHAPES))].sum()
    in_spikes = min(sharp + moved * frame.total, frame.total) * frame.design_effect
    return Lesson(prior, places, in_spikes, np.count_nonzero(kinds == SPIKE) / draws.count)


def _least_end(tally: Tally) -> float:
    lows = tally.low[np.searchsorted(tally.low, -np.inf, "right") :]
    return float(min(tally.high.min(), lows[0] if len(lows) else np.inf))


def _atoms_on_bounds(draws: Draws, frame: Frame, rows: Rows) -> Floats:
    """The bounds that more likely than not carry a spike. Mass at another stays just inside it."""
    kinds, _, means, _ = draws.components.T
    pinned = (kinds == SPIKE) & np.array([means <= frame.pins[0], means >= frame.pins[1]])
    likely = [len(np.unique(draws.mixture[on_bound])) > draws.count / 2 for on_bound in pinned]
    return np.array(rows.bounds)[likely]
