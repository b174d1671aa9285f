"""Windows in the form that the chain reads."""

from collections.abc import Callable

import numpy as np

from unjitter.core.arrays import Floats
from unjitter.methods.auto.bins import Bins
from unjitter.methods.auto.chain import LANES, Evidence
from unjitter.methods.auto.frame import Frame
from unjitter.methods.auto.lattice import Lattice
from unjitter.methods.auto.shapes import SHAPES

# A tilt is taken as constant on each of at least this many pieces of a window.
_PIECES = 8

Pieces = tuple[Floats, Floats, Floats]


def tilted_pieces(bins: Bins, log_q: Callable[[Floats], Floats] | None) -> Pieces:
    """The low ends, high ends and weights of the pieces of each window, a line for each piece."""
    if log_q is None:
        return bins.low[None], bins.high[None], np.ones((1, len(bins.low)))
    pieces = min(_PIECES * int((bins.high - bins.low).max() + 0.5), 64) or _PIECES
    cuts = np.linspace(bins.low, bins.high, pieces + 1)
    logs = log_q(((cuts[1:] + cuts[:-1]) / 2).ravel()).reshape(pieces, -1)
    return cuts[:-1], cuts[1:], np.exp(logs - logs.max(axis=0))


def gather(bins: Bins, pieces: Pieces, frame: Frame, lattice: Lattice | None) -> Evidence:
    windows = len(bins.counts)
    counts = np.zeros(windows + -windows % LANES)
    counts[:windows] = bins.counts
    padded = np.zeros((3, len(pieces[0]), len(counts) + 1))
    padded[:, :, :windows] = pieces
    low, high, factor = padded
    low[:, -1], high[:, -1], factor[:, -1] = frame.lowest, frame.highest, 1.0
    rounding, rise = 0.0, np.zeros_like(factor)
    if len(factor) > 1:
        rise[:, :windows] = np.gradient(np.log(np.maximum(pieces[2], 1e-300)), axis=0).clip(-2, 2)
    if lattice is not None:
        low, high = np.vstack((low, lattice.unround(low))), np.vstack((high, lattice.unround(high)))
        factor, rounding = np.vstack((factor, factor)), lattice.spacing / 2
    return Evidence(
        low=low,
        high=high,
        factor=factor,
        rise=rise,
        counts=counts,
        starts=bins.low,
        reach=np.maximum.accumulate(bins.high),
        knots=bins.knots,
        shapes=SHAPES,
        pieces=len(pieces[0]),
        rounding=rounding,
        lowest=float(frame.lowest),
        highest=float(frame.highest),
        pins=frame.pins,
    )
