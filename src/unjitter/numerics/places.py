"""Places: the stretches from one whole number of widths to the next. Work follows the occupied ones, not the range."""

import numpy as np

from unjitter.numerics.arrays import Bools, Floats, Ints
from unjitter.numerics.jit import kernel

# A table marks the places that a sample of so many spans, and so many more: an outlier must not stretch it.
_SAMPLE, _MARGIN = 64, 1024


def occupied(places: Floats) -> tuple[Floats, Ints]:
    """The distinct places, ascending, and which of them each entry is. Only those far from the rest are sorted.

    In plain NumPy this slows the thesis's rules by a fifth, and by much more where there is an outlier.
    """
    some = np.sort(places[:: 1 + len(places) // _SAMPLE])
    reach = int(min(some[-1] - some[0] + _MARGIN, len(places)))
    first = some[len(some) // 2] - reach
    seen = np.zeros(2 * reach + 1, bool)
    which = np.empty(len(places), np.int32)
    far = np.flatnonzero(which < 0) if _mark(places, first, seen, which) else np.empty(0, np.intp)
    far_places, far_which = np.unique(places[far], return_inverse=True)
    near_places = first + np.flatnonzero(seen)
    before = np.searchsorted(far_places, first)
    _renumber(which, np.cumsum(seen) + (before - 1))
    which[far] = far_which + len(near_places) * (far_which >= before)
    return np.concatenate((far_places[:before], near_places, far_places[before:])), which


@kernel
def _mark(places: Floats, first: float, seen: Bools, offsets: Ints) -> bool:
    any_far = False
    for i in range(len(places)):
        if 0 <= places[i] - first < len(seen):
            offsets[i] = places[i] - first
            seen[offsets[i]] = True
        else:
            offsets[i] = -1
            any_far = True
    return any_far


@kernel
def _renumber(offsets: Ints, numbers: Ints) -> None:
    for i in range(len(offsets)):
        offsets[i] = numbers[offsets[i]]
