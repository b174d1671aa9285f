"""What a saved fit may show of the rows that it was fitted to."""

from dataclasses import fields, replace

import numpy as np

from unjitter.data.measurements import EncodedRows
from unjitter.data.scales import TickScale
from unjitter.estimators.mixture import MixturePosterior
from unjitter.estimators.posterior import Posterior
from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.observations import Observations, bounds_on_steps
from unjitter.likelihoods.tally import FEWEST_SHOWN
from unjitter.numerics.arrays import Bools, Floats

# Ends that differ by less than this share of the width are the same, but for rounding.
_SAME_WINDOW = 1e-2


def without_rows(posterior: Posterior, sample: EncodedRows) -> Posterior:
    """The posterior as a file holds it: with no cell that is one reading's window, and no need of the scale's marks."""
    if isinstance(posterior, MixturePosterior) and (rows := sample.rows).readings is not None:
        posterior = replace(posterior, distribution=_pooled(posterior.distribution, rows.counted))
        if rows.likelihood.is_shaped:  # its cells close in on a lone reading, in the prior too
            posterior = replace(posterior, prior=_pooled(posterior.prior, rows.counted))
    if not isinstance(sample.scale, TickScale) or (marks := sample.scale.marks) is None:
        return posterior
    parts = {part.name: getattr(posterior, part.name) for part in fields(posterior)}
    return replace(
        posterior,
        **{
            name: replace(part, low=marks.unstretched(part.low), high=marks.unstretched(part.high))
            for name, part in parts.items()
            if isinstance(part, Distribution)
        },
    )


def _pooled(distribution: Distribution, rows: Observations) -> Distribution:
    """A window that overlaps no other has cells of its own. They give way to a grid that is several rows wide.

    Under uniform noise the estimates stay, but for a sequence's. Under any other, a lone row's move a little.
    """
    tally, step = rows.tally, rows.step or 0.0
    widths = tally.high - tally.low
    slack = _SAME_WINDOW * widths
    if not (shown := _shown(distribution, rows, slack)).any():
        return distribution
    gap = np.median(np.diff(tally.low)) if len(tally.low) > 1 else 0.0
    least_spacing, unit = max(2 * np.median(widths[shown]), FEWEST_SHOWN * gap), step or 1.0
    spacing = unit * 2 ** np.ceil(np.log2(least_spacing / unit))
    ends = np.union1d(tally.low[shown], tally.high[shown])
    below = np.floor((ends + step / 2) / spacing)
    grid = np.union1d(below, below + 1) * spacing - step / 2
    lowest, highest = bounds_on_steps(rows.bounds, rows.step)
    knots = np.union1d(distribution.low, distribution.high)
    started, ended = (np.searchsorted(np.sort(end[shown]), knots) for end in (tally.low - slack, tally.high + slack))
    kept = knots[started == ended]
    if rows.likelihood.is_shaped:  # knots stand around a window too
        within = np.isin(np.floor((knots + step / 2) / spacing), below)
        started, ended = (np.searchsorted(np.sort(end[~shown]), knots) for end in (tally.low, tally.high))
        kept = knots[(started > ended) | ~within]
    if rows.bins is not None:  # a common reading keeps its share
        kept = np.concatenate((kept, tally.low[~shown], tally.high[~shown]))
    return _between(distribution, np.union1d(kept, grid.clip(lowest, highest)))


def _shown(distribution: Distribution, rows: Observations, slack: Floats) -> Bools:
    """Which of the distinct windows the distribution gives away."""
    tally, fewest = rows.tally, FEWEST_SHOWN * rows.design_effect
    if rows.likelihood.is_shaped:
        order = np.argsort(tally.high, kind="stable")
        started = np.append(0, np.cumsum(tally.counts))[np.searchsorted(tally.low, tally.high)]
        ended = np.append(0, np.cumsum(tally.counts[order]))[np.searchsorted(tally.high[order], tally.low, "right")]
        return started - ended < fewest  # type: ignore[no-any-return]
    cell = np.searchsorted(distribution.high, tally.low / 2 + tally.high / 2).clip(max=len(distribution.mass) - 1)
    apart = np.abs(distribution.low[cell] - tally.low) + np.abs(distribution.high[cell] - tally.high)
    return ((apart < slack) | (rows.bins is not None)) & (tally.counts < fewest)  # type: ignore[no-any-return]


def _between(distribution: Distribution, knots: Floats) -> Distribution:
    """The same mass in the cells between other knots. Atoms stay as they are."""
    atom = distribution.low == distribution.high
    spread = np.where(atom, 0, distribution.mass)
    knots = np.union1d(knots, distribution.low[atom])
    mass = np.diff(replace(distribution, mass=spread).mass_upto(knots)) * spread.sum()
    low, high = (np.append(ends, distribution.low[atom]) for ends in (knots[:-1], knots[1:]))
    mass = np.append(mass, distribution.mass[atom])
    order = np.lexsort((high, low))
    order = order[mass[order] > 0]
    return replace(distribution, low=low[order], high=high[order], mass=mass[order])
