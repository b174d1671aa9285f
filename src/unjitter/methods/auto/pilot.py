"""Where a rough NPMLE says that there may be spikes."""

from typing import NamedTuple

import numpy as np

from unjitter.core.arrays import Bools, Floats
from unjitter.core.rows import Rows
from unjitter.core.tally import Tally, thin
from unjitter.methods.auto.frame import Frame, steadied
from unjitter.methods.plain import npmle_of_tally

# The NPMLE only shows where to look, and with this many rows to a window it does so sharply enough.
_ROWS_PER_UNIT = 5000


class Hints(NamedTuple):
    """The NPMLE's finite cells, with the rows in each and within half a unit.

    A `heavy` cell may be a spike. A `clustered` one is one of several that may be a narrow bump.
    """

    low: Floats
    high: Floats
    rows: Floats
    nearby: Floats
    heavy: Bools
    clustered: Bools


def find_hints(frame: Frame, tally: Tally, rows: Rows) -> Hints | None:
    picked, counts = thin(frame.counts, int(_ROWS_PER_UNIT * (1 + 2 * frame.spread)))
    found = npmle_of_tally(tally.take(picked)._replace(counts=counts), rows)
    finite = found.high - found.low < 1e6 * frame.unit
    if not finite.any():
        return None
    low, high = ((ends[finite] - frame.origin) / frame.unit for ends in (found.low, found.high))
    own = found.mass[finite] * frame.total
    upto = np.append(0, np.cumsum(own))
    close, nearby = (
        np.diff(upto[np.searchsorted(high, np.add.outer([-by, by], high))], axis=0)[0] for by in (0.03104, 0.4967)
    )
    short = high - low < 1.01
    heavy = short & (own > 0.1503 * nearby) & (own > 8.03)
    clustered = short & (close > 0.2503 * nearby) & (close > 1000.3) & (own < 0.5003 * close)
    return Hints(*_steady_ends(low, high, heavy), own, nearby, heavy, clustered)


def _steady_ends(low: Floats, high: Floats, heavy: Bools) -> tuple[Floats, Floats]:
    """A heavy cell's ends are rounded inwards, and only as far as leaves most of it."""
    step = 2.0 ** np.floor(np.log2(np.maximum(high - low, 1e-12) / 4.03))
    inner_low = np.where(low < high, np.ceil(low / step - 1e-3) * step, low)
    inner_high = np.where(low < high, np.floor(high / step + 1e-3) * step, high)
    # The others are also moved off round numbers, on which recorded ends may lie.
    low, high = steadied(low, 256) + 3.183e-4, steadied(high, 256) + 3.183e-4
    return np.where(heavy, inner_low, low), np.where(heavy, inner_high, high)
