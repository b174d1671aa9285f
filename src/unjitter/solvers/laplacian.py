"""Solving Newton's equations, whose matrix is the Laplacian of a graph.

The nodes are the boundaries between cells, and each row is an edge from its first boundary to its last. The two
outer nodes are held at 0.
"""

import numpy as np

from unjitter.numerics.arrays import Floats, Ints
from unjitter.numerics.jit import bare_kernel, vector_kernel
from unjitter.solvers.elimination import eliminate, find_envelope
from unjitter.solvers.ranges import Ranges

# Elimination is worth this many multiplications for each edge, about the cost of the iterations that it saves.
# Reordering the nodes first gains nothing: where it would narrow the band, iterations are as quick.
_ELIMINATION_BUDGET = 80
# With more edges than this for each node, a graph that is not small is so well connected that iterations are quick.
_SPARSE, _FEW_NODES = 12, 100
# An unfinished solve still points uphill, and the next pass goes on from there.
_MOST_ITERATIONS = 300


def solve(graph: Ranges, curvature: Floats, score: Floats, mass: Floats, accuracy: float) -> Floats:
    """Newton's change in the cumulative mass at each node, from each row's `score` and `curvature`."""
    first, stop, nodes = graph.first, graph.stop, graph.cells + 1
    gradient = -graph.changes(score)
    offsets = np.zeros(nodes + 1, np.int64)
    sparse = graph.rows < _SPARSE * nodes or nodes < _FEW_NODES
    if sparse and find_envelope(first, stop, offsets) <= _ELIMINATION_BUDGET * graph.rows:
        eliminate(first, stop, curvature, offsets, np.zeros(nodes + offsets[-1]), gradient)
        return gradient
    work = np.zeros((6, nodes))
    _conjugate_gradients(first, stop, curvature, gradient, mass / graph.total, accuracy, work)
    return work[0]  # type: ignore[no-any-return]


@vector_kernel
def _conjugate_gradients(
    first: Ints, stop: Ints, curvature: Floats, residual: Floats, em_scale: Floats, accuracy: float, work: Floats
) -> None:
    """Leaves the solution in the first line of `work`. SciPy's `cg` would return to Python at every iteration."""
    solution, direction, product, preconditioned, pivot, link = work[0], work[1], work[2], work[3], work[4], work[5]
    _factor_path(first, stop, curvature, pivot, link)
    size = _precondition(pivot, link, em_scale, residual, preconditioned)
    enough = accuracy * accuracy * size
    previous = np.inf
    for _ in range(_MOST_ITERATIONS):
        for node in range(len(solution)):
            direction[node] = preconditioned[node] + size / previous * direction[node]
            product[node] = 0.0
        along = 0.0  # the curvature along the direction
        for i in range(len(first)):
            change = direction[stop[i]] - direction[first[i]]
            term = curvature[i] * change
            product[stop[i]] += term
            product[first[i]] -= term
            along += term * change
        if not along > 0:
            return
        for node in range(1, len(solution) - 1):
            solution[node] += size / along * direction[node]
            residual[node] -= size / along * product[node]
        previous, size = size, _precondition(pivot, link, em_scale, residual, preconditioned)
        if not size > enough:
            return


@bare_kernel
def _factor_path(first: Ints, stop: Ints, curvature: Floats, pivot: Floats, link: Floats) -> None:
    """Factor the matrix that keeps the edges between neighbours, and ties every other edge's ends to the ground."""
    for i in range(len(first)):
        length = stop[i] - first[i]
        link[first[i]] += curvature[i] * (length == 1)
        pivot[first[i]] += curvature[i] * (length > 1)
        pivot[stop[i]] += curvature[i] * (length > 1)
    carried, link[0] = link[0], 0.0
    for node in range(1, len(pivot) - 1):
        ground = pivot[node] + carried
        pivot[node] = 1 / (ground + link[node])
        link[node] *= pivot[node]
        carried = link[node] * ground


@bare_kernel
def _precondition(pivot: Floats, link: Floats, em_scale: Floats, residual: Floats, out: Floats) -> float:
    """Add two rough solutions: the path's, good for short waves, and the EM step, good for long ones."""
    last = len(pivot) - 1
    path = gradient = mean_gradient = total_scale = 0.0
    for node in range(1, last):
        path = out[node] = residual[node] + link[node - 1] * path
        gradient -= residual[node]
        mean_gradient += em_scale[node] * gradient
        total_scale += em_scale[node]
    mean_gradient /= total_scale + em_scale[0]
    path = em_step = size = 0.0
    for node in range(last - 1, 0, -1):
        path = out[node] * pivot[node] + link[node] * path
        em_step -= em_scale[node] * (gradient - mean_gradient)
        gradient += residual[node]
        out[node] = path + em_step
        size += out[node] * residual[node]
    return size
