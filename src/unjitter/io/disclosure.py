"""What a saved fit may show of the rows that it was fitted to."""

from dataclasses import fields, replace

import numpy as np

from unjitter.data.measurements import EncodedRows
from unjitter.data.scales import TickScale
from unjitter.estimators.mixture import MixturePosterior
from unjitter.estimators.posterior import Posterior
from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.observations import Observations
from unjitter.numerics.arrays import Floats

# The least count that official statistics usually publish.
_FEWEST_ROWS = 5
# Ends that differ by less than this share of the width are the same, but for rounding.
_SAME_WINDOW = 1e-2


def without_rows(posterior: Posterior, sample: EncodedRows) -> Posterior:
    """The posterior as a file holds it: with no cell that is one reading's window, and no need of the scale's marks."""
    if isinstance(posterior, MixturePosterior) and sample.rows.readings is not None:
        posterior = replace(posterior, distribution=_pooled(posterior.distribution, sample.rows.counted))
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
    """A window that overlaps no other is a cell of its own. Its ends give way to a grid that is several rows wide.

    Rows are estimated against the prior, so their estimates stay; only those of a sequence move a little.
    """
    tally, step = rows.tally, rows.step or 0.0
    cell = np.searchsorted(distribution.high, tally.low / 2 + tally.high / 2).clip(max=len(distribution.mass) - 1)
    low, high, widths = distribution.low[cell], distribution.high[cell], tally.high - tally.low
    own_cell = np.abs(low - tally.low) + np.abs(high - tally.high) < _SAME_WINDOW * widths
    if not (shown := own_cell & (tally.counts < _FEWEST_ROWS * rows.design_effect)).any():
        return distribution
    gap = np.median(np.diff(tally.low)) if len(tally.low) > 1 else 0.0
    least_spacing, unit = max(2 * np.median(widths[shown]), _FEWEST_ROWS * gap), step or 1.0
    spacing = unit * 2 ** np.ceil(np.log2(least_spacing / unit))
    ends = np.union1d(low[shown], high[shown])
    below = np.floor((ends + step / 2) / spacing)
    grid = np.union1d(below, below + 1) * spacing - step / 2
    lowest, highest = rows.bounds
    if step:  # cells end halfway between steps
        lowest, highest = (np.ceil(lowest / step) - 0.5) * step, (np.floor(highest / step) + 0.5) * step
    kept = np.setdiff1d(np.union1d(distribution.low, distribution.high), ends)
    return _between(distribution, np.union1d(kept, grid.clip(lowest, highest)))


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
