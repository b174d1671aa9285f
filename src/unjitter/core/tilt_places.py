"""Places: the stretches from one whole number of widths to the next. Work follows the occupied ones, not the range."""

import numpy as np

from unjitter.core.arrays import Floats, Ints


def occupied(places: Floats) -> tuple[Floats, Ints]:
    """The distinct places, ascending, and which of them each entry is. A short range needs no sorting."""
    first, span = places.min(), np.ptp(places)
    if span > 4 * len(places):
        distinct = np.unique(places)
        return distinct, np.searchsorted(distinct, places)
    offsets = (places - first).astype(np.intp)
    seen = np.zeros(int(span) + 1, bool)
    seen[offsets] = True
    return first + np.flatnonzero(seen), offsets if seen.all() else (np.cumsum(seen) - 1)[offsets]
