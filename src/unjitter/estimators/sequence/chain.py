"""What the two hidden Markov chains share: gaps in time, and the passes in both directions."""

from typing import NamedTuple

import numpy as np

from unjitter.estimators.sequence import kernels
from unjitter.estimators.sequence.kernels import Singles
from unjitter.numerics.arrays import Ints


class Moves(NamedTuple):
    """A move for each row, as the kernels take them."""

    table: Singles
    firsts: Ints
    stride: int

    def apply(self, bands: Singles, moved: Singles) -> Singles:
        kernels.move_each(bands, *self, moved)
        return moved


class Pass(NamedTuple):
    """The chances of each row's cells, given the rows on one side: without the row itself, and with it."""

    before: Singles
    after: Singles


def both_passes(likelihood: Singles, forward: Moves, backward: Moves, room: Singles) -> tuple[Pass, Pass]:
    """The forward and the backward pass, written into the first four sets of bands in `room`."""
    passes = Pass(*room[:2]), Pass(*room[2:4])
    kernels.sweep(likelihood, *forward, False, *passes[0])
    kernels.sweep(likelihood, *backward, True, *passes[1])
    return passes


def kinds_of_gap(gaps: Ints) -> tuple[Ints, Ints]:
    """A few lengths of gap, and which stands for each gap. Those above 8 are rounded, by at most an eighth."""
    if (gaps == gaps[:1]).all() and (gaps[:1] <= 8).all():
        return gaps[:1], np.zeros(len(gaps), np.int64)
    grain = 2.0 ** np.maximum(np.frexp(gaps)[1] - 3, 0)
    return np.unique((np.rint(gaps / grain) * grain).astype(np.int64), return_inverse=True)
