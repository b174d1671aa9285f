"""Solving Newton's equations, whose matrix is the Laplacian of a graph.

The nodes are the boundaries between cells, and each row is an edge from its first boundary to its last. The two
outer nodes are held at 0.
"""

import numpy as np

from unjitter.numerics.arrays import Floats, Ints
from unjitter.numerics.jit import bare_kernel, vector_kernel
from unjitter.solvers import elimination
from unjitter.solvers.ranges import Ranges

# Elimination is worth this many multiplications for each edge, about the cost of the iterations that it saves.
_ELIMINATION_BUDGET = 80
# With more edges than this for each node, a graph is so well connected that iterations converge quickly.
_SPARSE, _FEW_NODES = 12, 100
_MOST_ITERATIONS = 300


def solve(graph: Ranges, stiffness: Floats, force: Floats, mass: Floats, accuracy: float) -> Floats:
    """The shift of each node at which the edges' `force`, less `stiffness` times their stretch, is in balance."""
    first, stop, nodes = graph.first, graph.stop, graph.cells + 1
    load = -graph.changes(force)
    if len(first) < _SPARSE * nodes or nodes < _FEW_NODES:
        budget = _ELIMINATION_BUDGET * len(first)
        place: Ints = np.arange(nodes, dtype=np.uint32)
        offsets, work = elimination.envelope(first, stop, place)
        # Where exact values link most neighbours, iterations converge quickly, and no other order is worth seeking.
        if work > budget and 2 * np.count_nonzero(stop - first == 1) < nodes:
            place = elimination.banded_order(first, stop, nodes)
            offsets, work = elimination.envelope(first, stop, place)
            budget *= 8
        if work <= budget:
            return elimination.solve(first, stop, stiffness, load, place, offsets)
    return _conjugate_gradients(graph, stiffness, load, mass, accuracy)


def _conjugate_gradients(graph: Ranges, stiffness: Floats, load: Floats, mass: Floats, accuracy: float) -> Floats:
    first, stop, nodes = graph.first, graph.stop, graph.cells + 1
    pivot, link = np.zeros(nodes), np.zeros(nodes)
    _factor_path(first, stop, stiffness, pivot, link)
    compliance = mass / graph.total
    shift, direction, pushed, eased = np.zeros(nodes), np.zeros(nodes), np.zeros(nodes), np.zeros(nodes)
    size = _precondition(pivot, link, compliance, load, eased)
    previous, enough = np.inf, accuracy**2 * size
    for _ in range(_MOST_ITERATIONS):
        if not size > enough:
            break
        if not _advance(first, stop, stiffness, size, previous, eased, direction, pushed, shift, load):
            break
        previous, size = size, _precondition(pivot, link, compliance, load, eased)
    return shift


@bare_kernel
def _factor_path(first: Ints, stop: Ints, stiffness: Floats, pivot: Floats, link: Floats) -> None:
    """Factor the matrix that keeps the edges between neighbours, and ties every other edge's ends to the ground."""
    for i in range(len(first)):
        length = stop[i] - first[i]
        link[first[i]] += stiffness[i] * (length == 1)
        pivot[first[i]] += stiffness[i] * (length > 1)
        pivot[stop[i]] += stiffness[i] * (length > 1)
    carried, link[0] = link[0], 0.0
    for node in range(1, len(pivot) - 1):
        ground = pivot[node] + carried
        pivot[node] = 1 / (ground + link[node])
        link[node] *= pivot[node]
        carried = link[node] * ground


@bare_kernel
def _precondition(pivot: Floats, link: Floats, compliance: Floats, residual: Floats, eased: Floats) -> float:
    """Add two rough solutions: the path's, good for short waves, and the EM step, good for long ones."""
    last = len(pivot) - 1
    carried = pull = mean_pull = give = 0.0
    for node in range(1, last):
        carried = eased[node] = residual[node] + link[node - 1] * carried
        pull -= residual[node]
        mean_pull += compliance[node] * pull
        give += compliance[node]
    mean_pull /= give + compliance[0]
    carried = moved = size = 0.0
    for node in range(last - 1, 0, -1):
        carried = eased[node] * pivot[node] + link[node] * carried
        moved -= compliance[node] * (pull - mean_pull)
        pull += residual[node]
        eased[node] = carried + moved
        size += eased[node] * residual[node]
    return size


@vector_kernel
def _advance(
    first: Ints,
    stop: Ints,
    stiffness: Floats,
    size: float,
    previous: float,
    eased: Floats,
    direction: Floats,
    pushed: Floats,
    shift: Floats,
    residual: Floats,
) -> bool:
    for node in range(len(shift)):
        direction[node] = eased[node] + size / previous * direction[node]
        pushed[node] = eased[node] = 0.0
    curvature = pull = 0.0
    current = first[0]
    for i in range(len(first)):
        stretch = direction[stop[i]] - direction[first[i]]
        force = stiffness[i] * stretch
        pull, current = (pull if first[i] == current else 0.0) + force, first[i]
        pushed[stop[i]] += force
        eased[current] = pull
        curvature += force * stretch
    if not curvature > 0:
        return False
    for node in range(1, len(shift) - 1):
        shift[node] += size / curvature * direction[node]
        residual[node] -= size / curvature * (pushed[node] - eased[node])
    eased[0] = 0.0
    return True
