"""The nonparametric maximum-likelihood estimate (NPMLE) of a distribution: the solver for each likelihood."""

from dataclasses import replace

import numpy as np

from unjitter.likelihoods.distribution import Npmle
from unjitter.likelihoods.observations import Observations
from unjitter.likelihoods.tally import Tally
from unjitter.likelihoods.tilt import TiltedWindow
from unjitter.solvers.range_solver import turnbull


def maximum_likelihood(rows: Observations) -> Npmle:
    """Every weight must be positive. Solvers that few calls need are imported by those."""
    if rows.is_plain:
        return replace(turnbull(rows.windows), step=rows.step)
    if rows.likelihood.is_flat:
        from unjitter.solvers.truncated_mle import truncated_maximum

        return truncated_maximum(rows)
    if isinstance(rows.likelihood, TiltedWindow):
        from unjitter.solvers.tilted_mle import tilted_maximum_likelihood

        return tilted_maximum_likelihood(rows.windows, rows.likelihood)
    from unjitter.solvers.grid import maximum_on_grid

    return maximum_on_grid(rows)


def npmle_of_tally(tally: Tally, rows: Observations) -> Npmle:
    """The NPMLE of some of the distinct windows of the rows, as they were seen: any truncation is left out."""
    cut = None if rows.windows.cut is None else np.logical_and(*rows.closed_ends(tally))
    windows = replace(rows.windows, low=tally.low, high=tally.high, weights=tally.counts, cut=cut)
    return maximum_likelihood(Observations(windows, step=rows.step, likelihood=rows.likelihood))
