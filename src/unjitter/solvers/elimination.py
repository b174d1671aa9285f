"""Gaussian elimination of a graph Laplacian within its envelope. The first and last nodes are the ground."""

import numpy as np

from unjitter.numerics.arrays import Floats, Ints
from unjitter.numerics.jit import bare_kernel, vector_kernel


def envelope(first: Ints, stop: Ints, place: Ints) -> tuple[Ints, float]:
    """Where each node's links to later nodes begin in one flat array, and the multiplications to eliminate all."""
    offsets = np.zeros(len(place) + 1, np.int64)
    return offsets, _envelope(first, stop, place, offsets)


def banded_order(first: Ints, stop: Ints, nodes: int) -> Ints:
    """A place for each node that keeps edges short (Cuthill and McKee, 1969).

    Windows of one width wind the nodes into a helix, whose band is narrow across the turns and wide along them.
    """
    place = np.empty(nodes, np.uint32)
    starts, neighbours = np.zeros(nodes + 2, np.int64), np.empty(2 * len(first), np.uint32)
    _list_neighbours(first, stop, starts, neighbours)
    _breadth_first(starts, neighbours, np.empty(nodes, np.uint32), place)
    return place


def solve(first: Ints, stop: Ints, stiffness: Floats, load: Floats, place: Ints, offsets: Ints) -> Floats:
    placed = np.empty(len(place))
    placed[place] = load
    links, ground = np.zeros(offsets[-1]), np.zeros(len(place))
    _assemble(first, stop, stiffness, place, offsets, links, ground)
    _eliminate(offsets, links, ground, placed)
    return placed[place]


@bare_kernel
def _envelope(first: Ints, stop: Ints, place: Ints, offsets: Ints) -> float:
    last = len(place) - 1
    for i in range(len(first)):
        if first[i] > 0 and stop[i] < last:
            a, b = np.int64(place[first[i]]), np.int64(place[stop[i]])
            offsets[min(a, b) + 1] = max(offsets[min(a, b) + 1], max(a, b))
    reach, work = 0, 0.0
    for node in range(last + 1):
        reach = max(max(reach, node), offsets[node + 1])
        offsets[node + 1] = offsets[node] + reach - node
        work += 0.5 * (reach - node) * (reach - node)
    return work


@bare_kernel
def _assemble(
    first: Ints, stop: Ints, stiffness: Floats, place: Ints, offsets: Ints, links: Floats, ground: Floats
) -> None:
    last = len(place) - 1
    for i in range(len(first)):
        a, b = np.int64(place[first[i]]), np.int64(place[stop[i]])
        if a == 0 or b == last:
            ground[b if a == 0 else a] += stiffness[i]
        elif a != b:
            links[offsets[min(a, b)] + abs(b - a) - 1] += stiffness[i]


@vector_kernel
def _eliminate(offsets: Ints, links: Floats, ground: Floats, load: Floats) -> None:
    """Each pivot is a sum of what is left, never a difference (Grassmann, Taksar and Heyman, 1985), so none cancels.

    Unsigned indices spare the check for negative ones, which would stop the loops from vectorising.
    """
    last, one = len(load) - 1, np.uint64(1)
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
                load[other] += share * load[node]
                source, target = start + k + one, np.uint64(offsets[other])
                for later in range(count - k - one):
                    links[target + later] += share * links[source + later]
        ground[node] = inverse
    load[0] = load[last] = 0.0
    for node in range(last - 1, 0, -1):
        start, total = np.uint64(offsets[node]), load[node]
        for k in range(np.uint64(offsets[node + 1]) - start):
            total += links[start + k] * load[np.uint64(node) + one + k]
        load[node] = total * ground[node]


@bare_kernel
def _list_neighbours(first: Ints, stop: Ints, starts: Ints, neighbours: Ints) -> None:
    for i in range(len(first)):
        starts[first[i] + 2] += 1
        starts[stop[i] + 2] += 1
    for node in range(2, len(starts)):
        starts[node] += starts[node - 1]
    for i in range(len(first)):
        neighbours[starts[first[i] + 1]] = stop[i]
        starts[first[i] + 1] += 1
        neighbours[starts[stop[i] + 1]] = first[i]
        starts[stop[i] + 1] += 1


@bare_kernel
def _breadth_first(starts: Ints, neighbours: Ints, queue: Ints, place: Ints) -> None:
    last = len(place) - 1
    for node in range(last):
        place[node] = 0
    place[last] = last
    head = tail = 1
    for root in range(1, last):
        if place[root] == 0:
            queue[tail], place[root], tail = root, tail, tail + 1
        while head < tail:
            node, head = queue[head], head + 1
            for k in range(starts[node], starts[node + 1]):
                other = neighbours[k]
                if other > 0 and place[other] == 0:
                    queue[tail], place[other], tail = other, tail, tail + 1
