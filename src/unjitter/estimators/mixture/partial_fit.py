"""The steps from one group of rows to its prior and its posterior, as masses on cells."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from unjitter.estimators.mixture.average import mean_mixture
from unjitter.estimators.mixture.axis import Axis, choose_axis
from unjitter.estimators.mixture.binned_likelihood import binned_likelihood, weighted_pieces
from unjitter.estimators.mixture.bins import Bins, merge_rows
from unjitter.estimators.mixture.cell_likelihood import CellLikelihood
from unjitter.estimators.mixture.lattice import Lattice, find_lattice
from unjitter.estimators.mixture.pilot import fit_pilot, pilot_cells
from unjitter.estimators.mixture.points import held_bounds, make_room, to_user
from unjitter.estimators.mixture.ranked_knots import ranked_knots
from unjitter.estimators.mixture.repair import repair
from unjitter.estimators.mixture.sampling import Draws, draw_mixtures, mass_between
from unjitter.estimators.mixture.shapes import KIND, MASS, NARROW_BELL, SHAPES, SPIKE
from unjitter.estimators.mixture.standardized import StandardizedWindows
from unjitter.likelihoods.histogram import Histogram
from unjitter.likelihoods.likelihood import FLAT
from unjitter.likelihoods.observations import Observations
from unjitter.likelihoods.tally import Tally
from unjitter.numerics.arrays import Floats

# Where bins are by rank, the rows themselves can tell apart finer cells: about so many.
_FINER_KNOTS = 1024


class KeptDraws(NamedTuple):
    """The draws for one group of rows, which has `weight` in all. They come before the check against the NPMLE."""

    draws: Draws
    windows: StandardizedWindows
    lattice: Lattice | None
    weight: float

    @classmethod
    def of(cls, draws: Draws, windows: StandardizedWindows, lattice: Lattice | None) -> Self:
        """Of the windows, only the coordinates are kept."""
        none = np.empty(0)
        coordinates = replace(windows, low=none, high=none, counts=none, exact=none > 0, likelihood=FLAT)
        return cls(draws, coordinates, lattice, windows.total * windows.design_effect)

    def cdf(self, t: Floats) -> Floats:
        """Each draw's distribution function at ascending points, a line for each draw."""
        windows = self.windows
        edges = np.concatenate(([-np.inf], windows.place(t), [np.inf])).clip(windows.lowest, windows.highest)
        mixtures = (self.draws.components[self.draws.mixture == i] for i in range(self.draws.size))
        upto: Floats = np.cumsum([mass_between(mixture, edges, windows, self.lattice) for mixture in mixtures], axis=1)
        return upto[:, :-1] / upto[:, -1:]


class PartialFit(NamedTuple):
    """For one group of rows: a prior, and the sum of the inexact rows' posteriors. The rest are as in the whole fit."""

    prior: Histogram
    posterior: Histogram
    atom_weight: float = 0.0
    spikes: float = 0.0  # the expected number
    draws: KeptDraws | None = None


def fit_part(tally: Tally, rows: Observations, points: Floats) -> PartialFit:
    windows = StandardizedWindows.of(tally, rows, Axis())
    lattice = find_lattice(windows)
    pilot = fit_pilot(tally, rows, windows)
    bounds = held_bounds(tally, rows, windows)
    if lattice is None and not windows.one_width:  # else the spacing or the width is the scale everywhere
        on_bound = rows.bounds[0] in bounds
        # Noise that reaches past the bound hides the decades just above it, where a logarithm would spread an atom.
        axis = Axis() if on_bound and rows.readings is not None else choose_axis(pilot.npmle, tally, on_bound)
        windows = StandardizedWindows.of(tally, rows, axis, pilot.npmle)
    if len(special := np.union1d(points, bounds)):
        windows = make_room(windows, special, rows.closed_ends(tally))

    cells = pilot_cells(pilot.npmle, windows) if windows.is_crowded or len(points) else None
    bins = merge_rows(windows, pilot.npmle, cells, lattice)
    pieces = weighted_pieces(bins, windows.likelihood)
    draws = draw_mixtures(binned_likelihood(bins, pieces, windows, lattice), bins, windows, cells)

    merged = not windows.one_width and len(bins.counts) < len(windows.counts)
    finer = ranked_knots(windows, pilot.npmle, _FINER_KNOTS) if merged else np.empty(0)
    components = draws.averaged()
    knots, mass = mean_mixture(components, np.ravel(pieces[:2]), finer, bins, windows, lattice)
    picked = pilot.picked
    pilot_rows = Bins(windows.low[picked], windows.high[picked], pilot.counts, pilot.counts * ~windows.exact[picked])
    likelihood = CellLikelihood.of(pilot_rows, knots, windows)
    mass, moved = repair(mass, knots, likelihood, pilot.npmle, windows)
    if windows.one_width:  # bins are then as good as the rows, and hold the farthest, which thinning may have left out
        likelihood = CellLikelihood.of(bins, knots, windows)

    knots = to_user(knots, windows, np.union1d(points, _atoms_on_bounds(draws, windows, rows)))
    kinds = components[:, KIND]
    sharp = components[np.isin(kinds, (SPIKE, NARROW_BELL)) | (kinds >= len(SHAPES)), MASS].sum()
    return PartialFit(
        prior=Histogram(knots, mass * windows.design_effect),
        posterior=Histogram(knots, likelihood.mean_posterior(mass) * windows.design_effect),
        atom_weight=min(sharp + moved * windows.total, windows.total) * windows.design_effect,
        spikes=np.count_nonzero(kinds == SPIKE) / draws.size,
        draws=KeptDraws.of(draws, windows, lattice),
    )


def _atoms_on_bounds(draws: Draws, windows: StandardizedWindows, rows: Observations) -> Floats:
    """The bounds that more likely than not carry a spike. Mass at another stays just inside it."""
    kinds, _, means, _ = draws.components.T
    pinned = (kinds == SPIKE) & np.array([means <= windows.pins[0], means >= windows.pins[1]])
    likely = [len(np.unique(draws.mixture[on_bound])) > draws.size / 2 for on_bound in pinned]
    return np.compress(likely & np.isfinite(rows.bounds), rows.bounds)
