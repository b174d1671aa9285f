"""From a forecast to a distribution: by how much true values miss it, as shares of the shapes."""

import numpy as np

from unjitter.estimators.sequence import kernels, shapes
from unjitter.estimators.sequence.kernels import Singles
from unjitter.estimators.sequence.series import Series, dot, new_bands
from unjitter.estimators.sequence.shares import mixture_shares
from unjitter.numerics.arrays import Floats


def learn_misses(series: Series, forecast: Floats, span: float) -> Floats:
    known = ~np.isnan(forecast)
    series, forecast = series.take(known), forecast[known]
    each_shape = shapes.completed(shapes.NEAR, span)
    likelihoods = [dot(_around(series, forecast, chances), series.likelihood) for chances in each_shape]
    return mixture_shares(np.array(likelihoods, float), shapes.PRIOR_COUNT)


def masses_around(series: Series, forecast: Floats, span: float, shares: Floats) -> Singles:
    """The chance of each cell of each row's band together with the row's reading, where it has a forecast."""
    masses = _around(series, forecast, shapes.completed(shares @ shapes.NEAR, span))
    masses *= series.likelihood
    return masses


def _around(series: Series, forecast: Floats, chances: Floats) -> Singles:
    first_miss = np.clip(np.nan_to_num(series.start + 0.5 - forecast), -shapes.FARTHEST, shapes.FARTHEST)
    bands = new_bands(len(series))
    kernels.place(chances.astype(np.float32), shapes.ZERO + first_miss, bands)
    return bands
