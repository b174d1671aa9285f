"""The default method."""

from unjitter.core.mle import maximum_likelihood
from unjitter.core.rows import Rows
from unjitter.methods.model import Model


def fit_auto(rows: Rows) -> Model:
    return Model(maximum_likelihood(rows.counted.windows))
