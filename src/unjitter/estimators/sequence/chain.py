"""What the two hidden Markov chains share: moves, and the passes in both directions."""

from typing import NamedTuple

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

    predicted: Singles
    filtered: Singles


def both_passes(likelihood: Singles, forward: Moves, backward: Moves, scratch: Singles) -> tuple[Pass, Pass]:
    """The forward and the backward pass, written into the first four sets of bands in `scratch`."""
    passes = Pass(*scratch[:2]), Pass(*scratch[2:4])
    kernels.filter_chain(likelihood, *forward, False, *passes[0])
    kernels.filter_chain(likelihood, *backward, True, *passes[1])
    return passes
