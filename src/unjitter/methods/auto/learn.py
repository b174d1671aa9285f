"""The steps from one group of rows to masses on cells."""

import numpy as np

from unjitter.core.distribution import Distribution
from unjitter.core.rows import Rows
from unjitter.core.tally import Tally, thin
from unjitter.methods.auto import average
from unjitter.methods.auto.bins import FEW_WINDOWS, merge_rows
from unjitter.methods.auto.evidence import gather, tilted_pieces
from unjitter.methods.auto.frame import Frame
from unjitter.methods.auto.histograms import Histogram, Lesson
from unjitter.methods.auto.lattice import find_lattice
from unjitter.methods.auto.sampling import draw_mixtures
from unjitter.methods.auto.shapes import SHAPES, SPIKE
from unjitter.methods.plain import npmle_of_tally

# The NPMLE only shows where to look, and with this many rows to a window it does so sharply enough.
_ROWS_PER_UNIT = 5000
# How far beyond the rows the prior goes on, flat, for new rows. In units.
_HORIZON = 1e12


def learn(tally: Tally, rows: Rows, limits: tuple[float, float]) -> Lesson:
    """The prior reaches no further than the limits."""
    frame = Frame.of(tally, rows)
    lattice = find_lattice(frame)
    few = len(frame.counts) <= FEW_WINDOWS
    rough = _rough_npmle(frame, tally, rows) if not few and frame.crowded else None
    bins = merge_rows(frame, rough, lattice)
    pieces = tilted_pieces(bins, frame.log_q)
    draws = draw_mixtures(gather(bins, pieces, frame, lattice), bins, frame, rough)
    knots = average.cut_into_cells(bins, pieces, frame, lattice)
    mass = average.mean_mixture(draws, knots, frame, lattice)
    where = average.mean_posterior(mass, knots, pieces, bins.inexact)
    if few and not frame.step:
        knots, (mass, where) = average.onto_grid(knots, mass, where)

    far = np.clip(
        knots, *np.clip((np.array(limits) - frame.origin) / frame.unit, knots[1] - _HORIZON, knots[-2] + _HORIZON)
    )
    prior = np.where(np.isinf(np.diff(knots)), np.diff(far) * average.unseen_density(knots, frame), mass)
    sharp = (draws[:, 0] == SPIKE) | (draws[:, 0] >= len(SHAPES))
    return Lesson(
        Histogram(frame.origin + frame.unit * far, prior * frame.copies),
        Histogram(frame.origin + frame.unit * knots, where * frame.copies),
        draws[sharp, 1].sum() * frame.copies,
    )


def _rough_npmle(frame: Frame, tally: Tally, rows: Rows) -> Distribution:
    picked, counts = thin(frame.counts, int(_ROWS_PER_UNIT * (1 + 2 * frame.spread)))
    found = npmle_of_tally(tally.take(picked)._replace(counts=counts), rows)
    return Distribution((found.low - frame.origin) / frame.unit, (found.high - frame.origin) / frame.unit, found.mass)
