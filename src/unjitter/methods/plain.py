"""The two methods that smooth nothing: the midpoint, and Bayes' rule against the NPMLE."""

from dataclasses import dataclass, replace

import numpy as np

from unjitter.core import posterior
from unjitter.core.arrays import Floats
from unjitter.core.distribution import Distribution
from unjitter.core.errors import InputError
from unjitter.core.mle import maximum_likelihood
from unjitter.core.rows import Rows
from unjitter.core.tally import Tally
from unjitter.core.windows import Windows
from unjitter.methods.model import Model

_NO_MASS = Distribution(np.empty(0), np.empty(0), np.empty(0))


@dataclass(frozen=True, eq=False)
class MidpointModel(Model):
    """Takes every window as flat. Its distribution is that of the midpoints, or with open ends the NPMLE."""

    def moments(self, rows: Rows) -> tuple[Floats, Floats]:
        return posterior.moments(replace(_NO_MASS, step=rows.step), rows.windows)

    def quantiles(self, rows: Rows, levels: Floats) -> Floats:
        return posterior.quantiles(_NO_MASS, rows.windows, levels)


def fit_midpoint(rows: Rows) -> Model:
    if rows.tilt is not None:
        raise InputError('method "midpoint" cannot use a tilt')
    windows = rows.counted.windows
    width = windows.high - windows.low
    if np.isinf(width).any():
        # An open window has no midpoint, and leaving it out would bias the rest.
        return MidpointModel(fit_npmle(rows).distribution)
    return MidpointModel(Distribution.of_values(windows.low + width / 2, windows.weights))


def fit_npmle(rows: Rows) -> Model:
    return Model(_npmle(rows.counted.windows, rows))


def npmle_of_tally(tally: Tally, rows: Rows) -> Distribution:
    """The NPMLE of some of the distinct windows of the rows."""
    cut = None if rows.windows.cut is None else np.logical_and(*rows.closed_ends(tally))
    return _npmle(replace(rows.windows, low=tally.low, high=tally.high, weights=tally.counts, cut=cut), rows)


def _npmle(windows: Windows, rows: Rows) -> Distribution:
    if rows.tilt is None:
        return replace(maximum_likelihood(windows), step=rows.step)
    from unjitter.core.tilted_mle import tilted_maximum_likelihood

    return tilted_maximum_likelihood(windows, rows.tilt)
