"""The default method: Bayes' rule against the posterior mean of a mixture of spikes and bumps of any widths."""

from dataclasses import dataclass, fields, replace
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np

from unjitter.estimators.mixture.closed_steps import ClosedSteps
from unjitter.estimators.mixture.joining import as_distribution, as_prior
from unjitter.estimators.mixture.partial_fit import KeptDraws, PartialFit, fit_part
from unjitter.estimators.mixture.points import find_points
from unjitter.estimators.mixture.standardized import SUMMARY_ROWS
from unjitter.estimators.posterior import Posterior
from unjitter.estimators.ungrouping import ungroup
from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.noise_tables import CELLS_PER_SD
from unjitter.likelihoods.observations import Observations
from unjitter.likelihoods.tally import Tally
from unjitter.numerics.arrays import Floats, Ints
from unjitter.numerics.errors import InputError

# Rows this many times their usual range from the rest are fitted apart, so that they change nothing else.
_FAR = 100.0
_MOST_GROUPS = 32  # each costs a chain
# A spike may be a bump too narrow for its rows to show: up to _BLUR / sqrt(its rows + _BLUR_ROWS) of a window.
_BLUR, _BLUR_ROWS = 0.25, 100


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

    @classmethod
    def extending(cls, unordered: "MixturePosterior", **own: Any) -> Self:
        """A subclass's posterior, from the unordered one beneath it and the fields that it adds."""
        return cls(**{part.name: getattr(unordered, part.name) for part in fields(MixturePosterior)}, **own)

    def moments(self, rows: Observations) -> tuple[Floats, Floats]:
        return Posterior(self.prior).moments(rows)

    def quantiles(self, rows: Observations, levels: Floats) -> Floats:
        # An interval that ends inside a spike holds all of its rows or none, so it reaches a little further.
        low, high = rows.windows.low, rows.windows.high
        span = np.ptp(np.append(self.prior.low[:1], self.prior.high[-1:])) if len(self.prior.mass) else np.inf
        core = rows.likelihood.core(low, high)
        further = np.nan_to_num(np.minimum(core.high - core.low, span), posinf=0) * self.spike_uncertainty
        found = Posterior(self.prior).quantiles(rows, levels)
        for line, level in zip(found, levels, strict=True):
            line += np.sign(level - 0.5) * further
        return np.clip(found, *rows.likelihood.support(low, high), out=found)


@dataclass(frozen=True)
class Mixture:
    """docs/default.md states the model, the sampler and each approximation."""

    name: ClassVar[str] = "auto"

    def fit(self, rows: Observations) -> MixturePosterior:
        found = _fit(rows.counted)
        return found if rows.beyond is None else replace(found, distribution=found.distribution.above(rows.beyond))


def _fit(rows: Observations) -> MixturePosterior:
    if (steps := ClosedSteps.find(rows)) is not None:
        stepped = _fit(steps.counted(rows))
        draws = () if rows.truncation is None else tuple(map(steps.draws, stepped.draws))
        return MixturePosterior(steps.atoms(stepped.distribution), steps.atoms(stepped.prior), 0.0, 1.0, draws)
    tally = rows.tally
    if tally.low[0] == -np.inf and not (informative := np.isfinite(tally.low) | np.isfinite(tally.high)).all():
        tally = tally.take(informative) if informative.any() else tally
    as_one = rows.mean is not None or rows.tail is not None
    separable = not (as_one or rows.likelihood.is_shaped) and rows.truncation is None
    borders = [0, *(_group_starts(tally) if separable else []), len(tally.low)]
    parts = [_fit_group(tally.take(slice(start, stop)), rows) for start, stop in pairwise(borders)]
    if as_one and tally.high[-1] == np.inf:  # the open bin is known as far as its tail's last cell
        last, end = parts[0].posterior.knots[-2:]
        tally = Tally(
            np.append(tally.low, last), np.append(tally.high[:-1], [last, end]), np.pad(tally.counts, (0, 1)), None
        )
    atom_share = float(sum(part.atom_weight for part in parts) / tally.counts.sum())
    spike_uncertainty = _spike_uncertainty(tally, rows, sum(part.spikes for part in parts), atom_share)
    if (stands_for := parts[0].stands_for) is not None:
        knots = parts[0].posterior.knots
        cell = np.searchsorted(knots[1:-1], tally.low)
        cell += knots[np.minimum(cell + 2, len(knots) - 1)] == tally.low  # a point has a cell of its own
        tally = tally._replace(counts=tally.counts * stands_for[cell.clip(max=len(stands_for) - 1)])
    return MixturePosterior(
        distribution=as_distribution([part.posterior for part in parts], rows, tally),
        prior=as_prior([part.prior for part in parts], rows.step),
        spike_uncertainty=spike_uncertainty,
        atom_share=atom_share,
        draws=tuple(part.draws for part in parts if part.draws is not None),
    )


def _spike_uncertainty(tally: Tally, rows: Observations, spikes: float, atom_share: float) -> float:
    if rows.step is not None:
        return 0.0
    rounding = step / rows.width / 2 if rows.width and (step := tally.step) < rows.width / 2 else 0.0
    rows_per_spike = tally.counts.sum() / rows.design_effect / max(spikes, 1)
    blur = float(_BLUR / np.sqrt(rows_per_spike + _BLUR_ROWS))
    if rows.parts is None:
        return blur + rounding
    # Noise with soft edges hides much more: any bump whose variance is within a standard error of the readings'.
    softness = CELLS_PER_SD * rows.likelihood.resolution(rows.windows) / rows.terms.core_width
    return blur + float(np.sqrt(atom_share) * softness * (2 / rows_per_spike) ** 0.25)


def _group_starts(tally: Tally) -> Ints:
    """The rows that follow a far gap."""
    reach = tally.high if tally.readings is not None else np.maximum.accumulate(tally.high)
    gaps = tally.low[1:] - reach[:-1]
    if not (gaps > 0).any():
        return np.empty(0, int)
    sample = tally.take(slice(None, None, 1 + len(gaps) // SUMMARY_ROWS))
    with np.errstate(invalid="ignore"):
        usual_range = _finite_median(sample.high - sample.low)
        if len(steps := np.diff(sample.low)) > 2:
            usual_range += _finite_median(steps) * len(steps)
    far = np.flatnonzero(gaps > _FAR * usual_range)
    return np.sort(far[np.argsort(-gaps[far], kind="stable")[: _MOST_GROUPS - 1]]) + 1


def _finite_median(values: Floats) -> float:
    values = values[np.isfinite(values)]
    return float(np.quantile(values, 0.5, method="lower")) if len(values) else 0.0


def _fit_group(tally: Tally, rows: Observations) -> PartialFit:
    if rows.likelihood.is_shaped:
        from unjitter.estimators.mixture.shaped_fit import fit_shaped

        return fit_shaped(rows)
    points = find_points(tally, rows)
    plain = not len(points) or (rows.bins is not None and not _on_closed_ends(points, tally, rows))
    if plain and rows.is_plain and (ungrouped := ungroup(tally, rows)):
        return PartialFit(*ungrouped)
    if rows.mean is not None or rows.tail is not None:
        raise InputError("a known mean and a tail are for bins, and these windows overlap")
    return fit_part(tally, rows, points)


def _on_closed_ends(points: Floats, tally: Tally, rows: Observations) -> bool:
    """Whether a window holds one of the points by its end, which no overlap shows."""
    wide, (holds_low, holds_high) = tally.low < tally.high, rows.closed_ends(tally)
    return bool(np.isin(points, np.append(tally.low[wide & holds_low], tally.high[wide & holds_high])).any())
