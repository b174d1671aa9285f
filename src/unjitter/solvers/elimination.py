"""Gaussian elimination of a graph Laplacian within its envelope. The first and last nodes are held at 0.

With SciPy's banded Cholesky, the whole solver takes 1.2 to 1.4 times as long on average, and up to twice.
"""

import numpy as np

from unjitter.numerics.arrays import Floats, Ints
from unjitter.numerics.jit import bare_kernel, vector_kernel


@bare_kernel
def find_envelope(first: Ints, stop: Ints, offsets: Ints) -> float:
    """Note where each node's links to later nodes begin in one flat array. Returns the multiplications to eliminate."""
    last = len(offsets) - 2
    for i in range(len(first)):
        if first[i] > 0 and stop[i] < last:
            offsets[first[i] + 1] = max(offsets[first[i] + 1], stop[i])
    reach, work = 0, 0.0
    for node in range(last + 1):
        reach = max(max(reach, node), offsets[node + 1])
        offsets[node + 1] = offsets[node] + reach - node
        work += 0.5 * (reach - node) * (reach - node)
    return work


@vector_kernel
def eliminate(first: Ints, stop: Ints, curvature: Floats, offsets: Ints, work: Floats, solution: Floats) -> None:
    """Turn the right side, given in `solution`, into the solution. `work` has a zero for each node and each link.

    Each pivot is a sum of what is left, never a difference (Grassmann, Taksar and Heyman, 1985), so none cancels.
    Unsigned indices spare the check for negative ones, which would stop the loops from vectorising.
    """
    last = len(solution) - 1
    one = np.uint64(1)
    ground, links = work[: last + 1], work[last + 1 :]
    for i in range(len(first)):
        if first[i] == 0 or stop[i] == last:
            ground[stop[i] if first[i] == 0 else first[i]] += curvature[i]
        elif first[i] != stop[i]:
            links[offsets[first[i]] + np.int64(stop[i] - first[i]) - 1] += curvature[i]
    for node in range(1, last):
        start, count = np.uint64(offsets[node]), np.uint64(offsets[node + 1] - offsets[node])
        pivot = ground[node]
        for k in range(count):
            pivot += links[start + k]
        inverse = 1 / pivot
        for k in range(count):
            share = links[start + k] * inverse
            if share > 0:
                other = np.uint64(node) + one + k
                ground[other] += share * ground[node]
                solution[other] += share * solution[node]
                source, target = start + k + one, np.uint64(offsets[other])
                for later in range(count - k - one):
                    links[target + later] += share * links[source + later]
        ground[node] = inverse
    solution[0] = solution[last] = 0.0
    for node in range(last - 1, 0, -1):
        start = np.uint64(offsets[node])
        total = solution[node]
        for k in range(np.uint64(offsets[node + 1]) - start):
            total += links[start + k] * solution[np.uint64(node) + one + k]
        solution[node] = total * ground[node]
