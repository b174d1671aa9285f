"""The default method: Bayes' rule against the posterior mean of a mixture of spikes and bumps of any widths."""

from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import numpy as np

from unjitter.estimators.mixture.closed_steps import ClosedSteps
from unjitter.estimators.mixture.draws import KeptDraws
from unjitter.estimators.mixture.histograms import Histogram, PartialFit, as_distribution, as_prior
from unjitter.estimators.mixture.partial_fit import fit_part
from unjitter.estimators.mixture.points import find_points
from unjitter.estimators.posterior import Posterior
from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.observations import Observations
from unjitter.likelihoods.tally import Tally
from unjitter.numerics.arrays import Floats, Ints

# Rows this many times their usual range from the rest are fitted apart, so that they change nothing else.
_FAR = 100.0
_MOST_PARTS = 32


@dataclass(frozen=True, eq=False)
class MixturePosterior(Posterior):
    """Rows are estimated against `prior`, and a new row beyond its reach as if it were flat.

    `distribution` is the mean of the fitted rows' posteriors, which is closer to their true values; estimating against
    it would count each row twice. `spike_uncertainty` is how far a spike may be from where it was put, as a share of a
    window. `atom_share` is the expected share of the true values that are in spikes or on a lattice. `draws` has an
    entry for each far-apart group of rows on which the chain ran; a saved fit holds none.
    """

    prior: Distribution
    spike_uncertainty: float
    atom_share: float
    draws: tuple[KeptDraws, ...] = ()
    is_calibrated: ClassVar[bool] = True

    def moments(self, rows: Observations) -> tuple[Floats, Floats]:
        return Posterior(self.prior).moments(rows)

    def quantiles(self, rows: Observations, levels: Floats) -> Floats:
        # An interval that ends inside a spike holds all of its rows or none, so it reaches a little further.
        low, high = rows.windows.low, rows.windows.high
        span = np.ptp(np.append(self.prior.low[:1], self.prior.high[-1:])) if len(self.prior.mass) else np.inf
        further = (
            np.nan_to_num(np.minimum(high - low, span), posinf=0)
            * self.spike_uncertainty
            * np.sign(levels - 0.5)[:, None]
        )
        found = Posterior(self.prior).quantiles(rows, levels)
        return np.clip(found + further, low, high, out=found)


@dataclass(frozen=True)
class Mixture:
    """docs/default.md states the model, the sampler and each approximation."""

    name: ClassVar[str] = "auto"

    def fit(self, rows: Observations) -> MixturePosterior:
        return _fit(rows.counted)


def _fit(rows: Observations) -> MixturePosterior:
    if (steps := ClosedSteps.find(rows)) is not None:
        stepped = _fit(steps.counted(rows))
        return MixturePosterior(steps.atoms(stepped.distribution), steps.atoms(stepped.prior), 0.0, 1.0)
    tally = rows.tally
    if tally.low[0] == -np.inf and not (informative := np.isfinite(tally.low) | np.isfinite(tally.high)).all():
        tally = tally.take(informative) if informative.any() else tally
    reach = tally.high if tally.readings is not None else np.maximum.accumulate(tally.high)
    gaps = tally.low[1:] - reach[:-1]
    starts = _far_gaps(tally, gaps) + 1
    parts = [_fit_group(tally.take(slice(*part)), rows) for part in pairwise([0, *starts, len(reach)])]
    priors, places, atom_weight, spikes, draws = zip(*parts, strict=True)
    atom_share = float(sum(atom_weight) / tally.counts.sum())
    uncertainty = _spike_uncertainty(tally, rows, sum(spikes))
    return MixturePosterior(
        as_distribution(places, rows, tally),
        as_prior(priors, rows.step),
        uncertainty,
        atom_share,
        tuple(filter(None, draws)),
    )


def _spike_uncertainty(tally: Tally, rows: Observations, spikes: float) -> float:
    """A spike may be a bump too narrow for its own rows to show."""
    if rows.step is not None:
        return 0.0
    rounding = step / rows.width / 2 if rows.width and (step := tally.step) < rows.width / 2 else 0.0
    return float(0.25 / np.sqrt(tally.counts.sum() / rows.design_effect / max(spikes, 1) + 100) + rounding)


def _far_gaps(tally: Tally, gaps: Floats) -> Ints:
    if not (gaps > 0).any():
        return np.empty(0, int)
    stride = 1 + len(gaps) // 4096
    with np.errstate(invalid="ignore"):
        widths, steps = tally.high[::stride] - tally.low[::stride], np.diff(tally.low[::stride])
    usual = [
        np.quantile(part, 0.5, method="lower") if len(part) else 0.0
        for part in (widths[np.isfinite(widths)], steps[np.isfinite(steps)])
    ]
    usual_range = usual[0] + (usual[1] * len(steps) if len(steps) > 2 else 0)
    far = np.flatnonzero(gaps > _FAR * usual_range)
    return np.sort(far[np.argsort(-gaps[far], kind="stable")[: _MOST_PARTS - 1]])


def _fit_group(tally: Tally, rows: Observations) -> PartialFit:
    middle, points = len(tally.low) // 2, find_points(tally, rows)
    if len(points) or not rows.likelihood.is_flat or _overlap(tally.take(slice(middle, middle + 2))) or _overlap(tally):
        return fit_part(tally, rows, points)
    # Where no windows overlap, nothing is known of the inside of any, and the prior is flat.
    places = Histogram.of_cells(tally.low, tally.high, tally.counts * (tally.low < tally.high))
    return PartialFit(Histogram(places.knots[:1], places.mass[:0]), places)


def _overlap(tally: Tally) -> bool:
    widths = np.nan_to_num(tally.high - tally.low, posinf=0)
    return bool((tally.high[:-1] > tally.low[1:] + 1e-3 * np.minimum(widths[:-1], widths[1:])).any())
