"""The steps from one group of rows to masses on cells."""

from unjitter.core.arrays import Floats
from unjitter.core.rows import Rows
from unjitter.core.tally import Tally
from unjitter.methods.auto import average
from unjitter.methods.auto.bins import is_small, merge_rows
from unjitter.methods.auto.evidence import gather, tilted_pieces
from unjitter.methods.auto.frame import Frame
from unjitter.methods.auto.hints import find_hints
from unjitter.methods.auto.histograms import Histogram, Lesson
from unjitter.methods.auto.lattice import find_lattice
from unjitter.methods.auto.points import make_room, to_user
from unjitter.methods.auto.sampling import draw_mixtures
from unjitter.methods.auto.shapes import SHAPES, SPIKE


def learn(tally: Tally, rows: Rows, points: Floats) -> Lesson:
    frame = Frame.of(tally, rows)
    lattice = find_lattice(frame)
    if len(points):
        frame = make_room(frame, points, rows.closed_ends(tally))
    hints = find_hints(frame, tally, rows) if not is_small(frame) and (frame.crowded or len(points)) else None
    bins = merge_rows(frame, hints, lattice)
    pieces = tilted_pieces(bins, frame.log_q)
    draws = draw_mixtures(gather(bins, pieces, frame, lattice), bins, frame, hints)
    knots = average.cut_into_cells(bins, pieces, frame, lattice)
    mass = average.mean_mixture(draws, knots, frame, lattice)
    where = average.mean_posterior(mass, knots, pieces, bins.inexact)
    if is_small(frame) and not frame.step:
        knots, (mass, where) = average.onto_grid(knots, mass, where)
    knots, sharp = to_user(knots, frame, points), (draws[:, 0] == SPIKE) | (draws[:, 0] >= len(SHAPES))
    prior, places = (Histogram(knots, rows_each * frame.copies) for rows_each in (mass, where))
    return Lesson(prior, places, draws[sharp, 1].sum() * frame.copies)
