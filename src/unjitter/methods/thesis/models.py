"""The thesis's procedures on the user's rows: weights, bounds, missing rows and new rows."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from unjitter.core.arrays import Floats
from unjitter.core.distribution import Distribution
from unjitter.core.errors import InputError
from unjitter.core.rows import UNBOUNDED, Rows
from unjitter.core.tilted_posterior import holds_mass
from unjitter.methods.auto import fit_auto
from unjitter.methods.model import Model
from unjitter.methods.thesis import FINEST_GRID, OneStage, Phi, TwoStage, check_order
from unjitter.methods.thesis.one_stage import Rule, Sample
from unjitter.methods.thesis.two_stage import Grid, estimate_distribution


def fit_two_stage(settings: TwoStage, rows: Rows) -> Model:
    counted = rows.counted
    readings, noise = _one_noise(counted, settings.name)
    h, points = two_stage_settings(settings, counted.windows.total)
    grid = Grid.of(readings, counted.windows.weights, noise, h, points, rows.windows.whole)
    distribution = estimate_distribution(grid, rows.tilt)
    if rows.bounds != UNBOUNDED:
        distribution = Distribution.of_values(np.clip(distribution.low, *rows.bounds), distribution.mass)
    return TwoStageModel(distribution)


def two_stage_settings(settings: TwoStage, n: float) -> tuple[float, int]:
    """The `h` and `1 / delta` that are used on `n` rows."""
    n = max(n, 2)  # one row would give no bandwidth
    h = (math.log(n) / n) ** 0.25 if settings.h is None else float(settings.h)
    points = math.ceil(min(1 / h, 1e18) - 1e-9) if settings.delta is None else round(1 / settings.delta)
    if points > FINEST_GRID:
        raise InputError(f"h = {h:g} is too small for the default delta: give a delta of at least 1/{FINEST_GRID:,}")
    return h, points


@dataclass(frozen=True, eq=False)
class TwoStageModel(Model):
    """Bayes' rule, except that a window which holds no mass gets its upper end, as in the thesis."""

    def moments(self, rows: Rows) -> tuple[Floats, Floats]:
        mean, variance = super().moments(rows)
        empty = np.flatnonzero(~holds_mass(self.distribution, rows.windows) & ~np.isnan(mean))
        mean[empty] = rows.windows.high[empty]
        return mean, variance


def fit_one_stage(settings: OneStage, rows: Rows) -> Model:
    _one_noise(rows.counted, settings.name)
    if isinstance(settings, Phi) and rows.tilt is not None:
        raise InputError('method "phi" is for uniform noise only: use "theta-t" with a tilt')
    if settings.k > 1:
        if rows.windows.weights is not None:
            raise InputError("with k > 1 the rows are a sequence, which cannot have weights")
        check_order(settings.k, len(rows))
    return OneStageModel(settings, rows)


@dataclass(frozen=True, eq=False, repr=False)
class OneStageModel(Model):
    """A rule that estimates rows straight from the fitted readings.

    The thesis gives it no distribution. That comes from the default method, fitted when first needed.
    """

    distribution: Distribution = field(init=False)
    settings: OneStage
    fitted: Rows

    def __getattr__(self, name: str) -> Distribution:
        if name != "distribution":
            raise AttributeError(name)
        return fit_auto(self.fitted).distribution

    def estimates(self, rows: Rows) -> Floats:
        return self._fitted_estimates.copy() if rows is self.fitted else self._estimate(rows)

    @cached_property
    def _fitted_estimates(self) -> Floats:
        return self._estimate(self.fitted)

    def _estimate(self, rows: Rows) -> Floats:
        name, k = self.settings.name, self.settings.k
        (_, fitted_noise), (readings, noise) = _one_noise(self.fitted, name), _one_noise(rows, name)
        width = fitted_noise[1] - fitted_noise[0]
        if not math.isclose(noise[1] - noise[0], width) or (self.fitted.tilt is not None and noise != fitted_noise):
            raise InputError(f'method "{name}" can estimate only rows with the noise that it was fitted on')
        shift = fitted_noise[0] - noise[0]
        shares = self._shares(k, _sample(self.fitted, k), _sample(rows, k, shift, counted=False), width)
        if k > 1:  # rows that lack k - 1 earlier readings
            asked = _sample(rows, 1, shift, counted=False)
            early = asked._replace(rows=asked.rows[np.isnan(shares[asked.rows])])
            shares[early.rows] = self._shares(1, _sample(self.fitted, 1), early, width)[early.rows]
        estimates = readings - noise[0] - width * (shares if rows.present is None else shares[rows.present])
        return np.clip(estimates, rows.windows.low, rows.windows.high, out=estimates)

    def _shares(self, k: int, data: Sample, asked: Sample, width: float) -> Floats:
        if not len(data.rows) or not len(asked.rows):
            return np.full(len(asked.readings), np.nan)
        h = replace(self.settings, k=k).bandwidth(self.fitted.windows.total)
        return Rule(h, k, width, isinstance(self.settings, Phi), self.fitted.tilt).shares(data, asked)


def _sample(rows: Rows, k: int, shift: float = 0.0, counted: bool = True) -> Sample:
    """The rows as given, and those that end a run of `k`. A missing row is a gap that no run crosses."""
    assert rows.readings is not None
    readings = rows.spread(rows.readings + shift if shift else rows.readings)
    weights = rows.spread(rows.windows.weights) if counted and rows.windows.weights is not None else None
    if rows.present is None:
        ends = np.arange(k - 1, len(readings))
    else:
        seen = np.append(0, np.cumsum(rows.present))
        ends = np.flatnonzero(seen[k:] - seen[:-k] == k) + k - 1
    return Sample(readings, ends if weights is None else ends[weights[ends] > 0], weights, rows.windows.whole)


def _one_noise(rows: Rows, name: str) -> tuple[Floats, tuple[float, float]]:
    if rows.readings is None or rows.noise is None:
        raise InputError(f'method "{name}" needs readings and their noise, not intervals')
    if rows.width is None:
        raise InputError(f'method "{name}" needs the same noise on every row, but its ends or widths differ by row')
    if rows.step is not None:
        raise InputError(f'method "{name}" is for continuous noise, so it cannot be used with whole steps or dates')
    return rows.readings, (float(rows.noise[0]), float(rows.noise[1]))
