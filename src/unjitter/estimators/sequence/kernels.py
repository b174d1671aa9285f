"""Loops over bands: for each row, `BAND` numbers, one for each cell near the row.

A move carries a band to another through a flat table: `new[j] = sum(table[first + j * stride + i] * old[i])`. A stride
of -1 makes that a convolution, and a stride of `BAND` a matrix product.
"""

import numpy as np
from numpy.typing import NDArray

from unjitter.numerics.arrays import Floats, Ints
from unjitter.numerics.jit import bare_kernel, helper, vector_kernel

Singles = NDArray[np.float32]

# Room for two usual windows, and a whole number of vector registers.
BAND = 64
# No cell is ever ruled out, and no product of three chances is small enough to be slow or to vanish.
LEAST = np.float32(1e-11)
# A chance that is not worth adding up, and a mass that only keeps an empty band from dividing by 0.
_NEGLIGIBLE, _NO_MASS = 1e-8, 1e-300
# A value that recurs lies at one place in its cell, so a 90% interval must take the cell whole: this share spans it.
_CENTRAL_SHARE = 0.88


@helper
def _move(old: Singles, source: int, table: Singles, first: int, stride: int, new: Singles, target: int) -> None:
    # Four sums at once share each load, and unsigned indices spare the test for negative ones.
    for j in range(0, BAND, 4):
        at = first + j * stride
        a = b = c = d = np.float32(0)
        for i in range(BAND):
            value = old[source, i]
            a += value * table[np.uint64(at + i)]
            b += value * table[np.uint64(at + stride + i)]
            c += value * table[np.uint64(at + 2 * stride + i)]
            d += value * table[np.uint64(at + 3 * stride + i)]
        new[target, j], new[target, j + 1], new[target, j + 2], new[target, j + 3] = a, b, c, d


@vector_kernel
def move_each(old: Singles, table: Singles, firsts: Ints, stride: int, new: Singles) -> None:
    for row in range(len(old)):
        _move(old, row, table, firsts[row], stride, new, row)


@vector_kernel
def filter_chain(
    likelihood: Singles, table: Singles, firsts: Ints, stride: int, back: bool, predicted: Singles, filtered: Singles
) -> None:
    """The chances of each row's cells before its own likelihood is used, and after, going forwards or `back`.

    `firsts[row]` is the move between `row` and `row + 1`.
    """
    rows = len(likelihood)
    for done in range(rows):
        row = rows - 1 - done if back else done
        if done:
            last = row + 1 if back else row - 1
            _move(filtered, last, table, firsts[min(row, last)], stride, predicted, row)
        else:
            for i in range(BAND):
                predicted[row, i] = 1
        total = np.float32(0)
        for i in range(BAND):
            total += predicted[row, i] * likelihood[row, i]
        for i in range(BAND):
            filtered[row, i] = predicted[row, i] * likelihood[row, i] / total + LEAST


@vector_kernel
def add_gradient(old: Singles, new: Singles, weights: Singles, firsts: Ints, sums: Floats) -> None:
    """Add up the gradient of `weights * new * move(old)` with respect to the table of a convolution."""
    padded, lagged = np.zeros(3 * BAND, np.float32), np.empty((1, BAND), np.float32)
    zero, one = len(lagged) - 1, len(lagged)  # literals would compile the move a second time
    for row in range(len(old)):
        for i in range(BAND):
            padded[BAND + i] = weights[row] * old[row, i]
        for first in range(0, 2 * BAND, BAND):
            _move(new, row, padded, first, one, lagged, zero)
            for j in range(BAND):
                sums[np.uint64(firsts[row] + first - BAND + j)] += lagged[0, j]


@vector_kernel
def add_outer_products(old: Singles, new: Singles, sums: Singles) -> None:
    """Add up `old.T @ new`, less negligible terms. BLAS would add in an order that depends on its threads."""
    for row in range(len(old)):
        for i in range(BAND):
            value = old[row, i]
            if value > _NEGLIGIBLE:
                for j in range(BAND):
                    sums[i, j] += value * new[row, j]


@vector_kernel
def overlaps(low: Floats, high: Floats, found: Singles) -> None:
    """How much of each cell `[i, i + 1]` lies between `low` and `high`."""
    for row in range(len(low)):
        start, stop = low[row], high[row]
        for i in range(BAND):
            found[row, i] = max(min(stop, i + 1.0) - max(start, i + 0.0), 0.0)


@vector_kernel
def place(table: Singles, places: Floats, bands: Singles) -> None:
    """Read a band from the table at each place, interpolating."""
    for row in range(len(places)):
        at = int(places[row])
        share = np.float32(places[row] - at)
        for i in range(BAND):
            value = table[np.uint64(at + i)]
            bands[row, i] = value + share * (table[np.uint64(at + i + 1)] - value)


@bare_kernel
def rank_edges(
    knots: Floats, ranks: Floats, passed: Ints, start: Floats, low: Floats, high: Floats, edges: Floats
) -> None:
    """The line through `knots` and `ranks`, at the edges of a band's cells, each moved into `[low, high]`.

    The last knot is infinite, and `passed` is the last one below each row's window.
    """
    for row in range(len(start)):
        knot, slope = passed[row], -1.0  # a negative slope is one not yet worked out
        for i in range(BAND + 1):
            edge = start[row] + min(max(i, low[row]), high[row])
            while knots[knot + 1] < edge:
                knot, slope = knot + 1, -1.0
            if slope < 0:
                slope = (ranks[knot + 1] - ranks[knot]) / (knots[knot + 1] - knots[knot])
            edges[row, i] = ranks[knot] + slope * (edge - knots[knot])


@bare_kernel
def gather(chances: Singles, edges: Floats, masses: Singles) -> None:
    """The mass between consecutive `edges`, where `chances` are those of equal parts of [0, 1]."""
    for row in range(len(edges)):
        at = edges[row, 0] * BAND
        part = min(int(at), BAND - 1)
        for i in range(BAND):
            stop = edges[row, i + 1] * BAND
            mass = 0.0
            while part + 1 < min(stop, BAND):
                mass += chances[row, part] * (part + 1 - at)
                at, part = part + 1.0, part + 1
            masses[row, i] = mass + chances[row, part] * max(stop - at, 0.0)
            at = stop


@vector_kernel
def moments(masses: Singles, low: Floats, high: Floats, found: Floats) -> None:
    """Lines of totals, of means measured from `low`, and of variances, with the cells cut to `[low, high]`."""
    for row in range(len(masses)):
        start, width = low[row], high[row] - low[row]
        total, first, second = _NO_MASS, 0.0, 0.0
        for i in range(BAND):
            left, right = min(max(i - start, 0.0), width), min(max(i + 1 - start, 0.0), width)
            total += masses[row, i]
            first += masses[row, i] * (left + right)
            second += masses[row, i] * (left * left + left * right + right * right)
        mean = first / (2 * total)
        found[0, row], found[1, row], found[2, row] = total, mean, second / (3 * total) - mean * mean


@bare_kernel
def quantiles(masses: Singles, low: Floats, high: Floats, levels: Floats, found: Floats) -> None:
    """A line for each level, measured in the same way."""
    for row in range(len(masses)):
        start, width = low[row], high[row] - low[row]
        first, stop = max(int(start - 0.5), 0), min(int(high[row] + 1.5), BAND)
        total = 0.0
        for i in range(first, stop):
            total += masses[row, i]
        for k in range(len(levels)):
            i = first
            wanted = levels[k] * total
            while i + 1 < stop and wanted > masses[row, i]:
                i, wanted = i + 1, wanted - masses[row, i]
            left, right = min(max(i - start, 0.0), width), min(max(i + 1 - start, 0.0), width)
            share = 0.5 + (wanted / max(masses[row, i], _NO_MASS) - 0.5) / _CENTRAL_SHARE
            found[k, row] = left + min(max(share, 0.0), 1.0) * (right - left)


@vector_kernel
def lag_terms(values: Floats, slots: Ints, line: Floats, found: Singles) -> None:
    """In the column of each lag from 1, how far the mean of the two values at that lag lies above the row's `line`.

    The line joins the rows before and after. It stands in for values next to the row that were filled from the row.
    """
    lags = found.shape[1] - 1
    for row in range(1, len(slots) - 1):
        at, level = slots[row], line[row]
        for j in range(lags):
            found[row, j + 1] = (values[np.uint64(at + j + 1)] + values[np.uint64(at - j - 1)]) / 2 - level
        behind, ahead = at - slots[row - 1], slots[row + 1] - at
        slope = (values[at + ahead] - level) / ahead
        for lag in range(1, min(max(behind, ahead), lags + 1)):
            earlier = level - lag * slope if lag < behind else values[at - lag]
            later = level + lag * slope if lag < ahead else values[at + lag]
            found[row, lag] = (earlier + later) / 2 - level


@vector_kernel
def weigh(terms: Singles, taps: Singles, limits: Singles, sums: Floats, lost: Floats) -> None:
    """Weighted sums of clipped terms, and the weight of those that are NaN and so were left out."""
    for row in range(len(terms)):
        total = missing = np.float32(0)
        for j in range(len(taps)):
            term = terms[row, j]
            known = term == term
            term = term if term > -limits[j] else -limits[j]
            term = term if term < limits[j] else limits[j]
            total += taps[j] * term if known else np.float32(0)
            missing += np.float32(0) if known else abs(taps[j])
        sums[row], lost[row] = total, missing
