"""The NPMLE for a likelihood of any shape, among distributions on a grid."""

import numpy as np

from unjitter.likelihoods.distribution import Npmle
from unjitter.likelihoods.likelihood import Likelihood
from unjitter.likelihoods.windows import Windows
from unjitter.numerics.arrays import Floats
from unjitter.solvers.range_solver import REQUIRED_GAP

_POINTS_PER_WINDOW = 32  # as fine as the default method's bins
_FLOOR = 1e-12  # times its share, the least probability of a row, which a trial step may leave with no mass


def maximum_on_grid(likelihood: Likelihood, windows: Windows) -> Npmle:
    """For finite windows of one width. The gap is measured on the grid, and may be above that of the exact solvers."""
    from scipy import optimize, sparse

    spacing = windows.widths.widest / _POINTS_PER_WINDOW
    low, high = windows.low[:, None], windows.high[:, None]
    places = np.floor(low / spacing) + np.arange(1, _POINTS_PER_WINDOW + 1)
    logs = likelihood.log_weights(low, high, (places * spacing).clip(low, high))
    points, column = np.unique(places.ravel(), return_inverse=True)
    starts = _POINTS_PER_WINDOW * np.arange(len(windows) + 1)
    matrix = sparse.csr_array((np.exp(logs - logs.max(axis=1, keepdims=True)).ravel(), column, starts))
    shares = (np.ones(len(windows)) if windows.weights is None else windows.weights) / windows.total

    # With the sum of the masses as a penalty, the maximum has a sum of 1 and needs no constraint.
    def loss(mass: Floats) -> tuple[float, Floats]:
        probability = matrix @ mass + _FLOOR * shares
        return mass.sum() - shares @ np.log(probability), 1 - (shares / probability) @ matrix

    start = shares @ matrix / (shares @ matrix).sum()
    stop = {"ftol": 0, "gtol": REQUIRED_GAP}
    mass = optimize.minimize(loss, start, jac=True, bounds=optimize.Bounds(0, np.inf), options=stop).x
    mass /= mass.sum()
    value, gradient = loss(mass)
    log_likelihood = windows.total * (1 - value + shares @ logs.max(axis=1))
    atoms = points[mass > 0] * spacing
    return Npmle(atoms, atoms, mass[mass > 0], log_likelihood=float(log_likelihood), gap=float(-gradient.min()))
