"""The quantiles and the points that the user asked about."""

from typing import NamedTuple

import numpy as np

from unjitter.api.analysis import Analysis
from unjitter.data.columns import Column
from unjitter.numerics.arrays import Floats


class Statistic(NamedTuple):
    value: float
    low: float = np.nan
    high: float = np.nan


class Chosen(NamedTuple):
    """Levels of quantiles, and single values in the user's units."""

    levels: tuple[float, ...] = ()
    points: tuple[Column, ...] = ()

    def places(self, fit: Analysis) -> Floats:
        scale = fit.settings.scale
        places = np.array([scale.encode(point, "--at")[0] for point in self.points])
        return np.floor(places) if scale.kind == "date" else places


def quantile_name(level: float) -> str:
    return "median" if level == 0.5 else f"p{100 * level:.12g}"


def quantiles_at(fit: Analysis, levels: Floats, confidence: float | None) -> list[Statistic]:
    limits = fit.confidence.quantile(levels, confidence) if confidence and len(levels) else ()
    return [Statistic(*map(float, numbers)) for numbers in zip(fit.distribution.ppf(levels), *limits, strict=True)]


def shares_at(fit: Analysis, places: Floats, confidence: float | None) -> list[Statistic]:
    limits = fit.confidence.cdf(places, confidence) if confidence and len(places) else ()
    return [Statistic(*map(float, numbers)) for numbers in zip(fit.distribution.cdf(places), *limits, strict=True)]
