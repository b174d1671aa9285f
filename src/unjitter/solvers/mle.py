"""The nonparametric maximum-likelihood estimate (NPMLE) of a distribution: the solver for each likelihood."""

from dataclasses import replace

import numpy as np

from unjitter.likelihoods.distribution import Npmle
from unjitter.likelihoods.likelihood import FLAT, Likelihood
from unjitter.likelihoods.observations import Observations
from unjitter.likelihoods.tally import Tally
from unjitter.likelihoods.tilt import TiltedWindow
from unjitter.likelihoods.windows import Windows
from unjitter.solvers.grid import maximum_on_grid
from unjitter.solvers.range_solver import turnbull


def maximum_likelihood(windows: Windows, likelihood: Likelihood = FLAT, step: float | None = None) -> Npmle:
    """Every weight must be positive."""
    if likelihood.is_flat:
        return replace(turnbull(windows), step=step)
    if isinstance(likelihood, TiltedWindow):
        from unjitter.solvers.tilted_mle import tilted_maximum_likelihood

        return tilted_maximum_likelihood(windows, likelihood)
    return maximum_on_grid(likelihood, windows)


def npmle_of_tally(tally: Tally, rows: Observations) -> Npmle:
    """The NPMLE of some of the distinct windows of the rows."""
    cut = None if rows.windows.cut is None else np.logical_and(*rows.closed_ends(tally))
    windows = replace(rows.windows, low=tally.low, high=tally.high, weights=tally.counts, cut=cut)
    return maximum_likelihood(windows, rows.likelihood, rows.step)
