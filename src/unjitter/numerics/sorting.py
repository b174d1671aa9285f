"""Sorting doubles with their order, at little more than the cost of sorting them alone."""

import numpy as np

from unjitter.numerics.arrays import Floats, Ints
from unjitter.numerics.jit import bare_kernel

_MOVES_PER_ROW = 8  # past this, an insertion sort costs more than sorting afresh


def sort_with_order(values: Floats) -> tuple[Floats, Ints]:
    """A stable sort and its order. NumPy sorts much faster than it argsorts, so row numbers ride in the low bits."""
    mask = (1 << len(values).bit_length()) - 1
    keys = np.empty(len(values), np.int64)
    _pack(values.view(np.int64), mask, keys)
    keys.sort()
    keys &= mask
    ordered = values[keys]
    if _mend_order(ordered, keys):
        return ordered, keys
    order = np.argsort(values, kind="stable")
    return values[order], order


@bare_kernel
def _pack(bits: Ints, mask: int, keys: Ints) -> None:
    for i in range(len(bits)):
        ascending = bits[i] if bits[i] >= 0 else -(bits[i] & 0x7FFFFFFFFFFFFFFF)
        keys[i] = (ascending & ~mask) | i


@bare_kernel
def _mend_order(values: Floats, order: Ints) -> bool:
    """Insertion sort for values that differed only in the bits given up. Gives up if there are many."""
    budget = _MOVES_PER_ROW * len(values)
    for i in range(1, len(values)):
        value, row = values[i], order[i]
        place = i
        while place > 0 and values[place - 1] > value:
            values[place], order[place] = values[place - 1], order[place - 1]
            place -= 1
        if place < i:
            values[place], order[place] = value, row
            budget -= i - place
            if budget < 0:
                return False
    return True
