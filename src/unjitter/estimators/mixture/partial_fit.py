"""The steps from one group of rows to its prior and its posterior, as masses on cells."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from unjitter.estimators.mixture.average import mean_mixture
from unjitter.estimators.mixture.axis import Axis, choose_axis
from unjitter.estimators.mixture.binned_likelihood import binned_likelihood, of_cells, weighted_pieces
from unjitter.estimators.mixture.bins import Bins, merge_rows
from unjitter.estimators.mixture.cell_likelihood import CellLikelihood
from unjitter.estimators.mixture.lattice import Lattice, find_lattice
from unjitter.estimators.mixture.limits import Unseen, merge_limits, over_limits, with_knots_for
from unjitter.estimators.mixture.pilot import fit_pilot, pilot_cells
from unjitter.estimators.mixture.points import held_bounds, make_room, to_user
from unjitter.estimators.mixture.ranked_knots import ranked_knots
from unjitter.estimators.mixture.repair import Repair, repair
from unjitter.estimators.mixture.sampling import Draws, draw_mixtures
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
    """The draws for one group of rows, which has `weight` in all. They come before the check against the NPMLE.

    `knots` are those of the fit's cells, and `values` the same in the user's units.
    """

    draws: Draws
    windows: StandardizedWindows
    lattice: Lattice | None
    weight: float
    knots: Floats
    values: Floats

    @classmethod
    def of(
        cls, draws: Draws, windows: StandardizedWindows, lattice: Lattice | None, knots: Floats, values: Floats
    ) -> Self:
        """Of the windows, only the coordinates are kept."""
        none = np.empty(0)
        coordinates = replace(windows, low=none, high=none, counts=none, exact=none > 0, likelihood=FLAT)
        return cls(draws, coordinates, lattice, windows.total * windows.design_effect, knots, values)

    def cdf(self, t: Floats) -> Floats:
        """Each draw's distribution function at ascending points, a line for each draw."""
        windows = self.windows
        edges = np.concatenate(([-np.inf], windows.place(t), [np.inf])).clip(windows.lowest, windows.highest)
        return np.cumsum(self.masses(edges), axis=1)[:, :-1]

    def masses(self, knots: Floats) -> Floats:
        """Each draw's share of its mass between the knots, a line for each draw."""
        mass = self.draws.masses(of_cells(knots, self.windows, self.lattice))
        return mass / mass.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]


class PartialFit(NamedTuple):
    """For one group of rows: a prior, and the sum of the inexact rows' posteriors. The rest are as in the whole fit."""

    prior: Histogram
    posterior: Histogram
    atom_weight: float = 0.0
    spikes: float = 0.0  # the expected number
    draws: KeptDraws | None = None
    stands_for: Floats | None = None  # under truncation, what an exact row in each cell does

    @classmethod
    def of(
        cls,
        draws: Draws,
        windows: StandardizedWindows,
        lattice: Lattice | None,
        knots: Floats,
        values: Floats,
        *,
        prior: Floats,
        posterior: Floats,
        moved: float,
        unseen: Unseen | None,
    ) -> Self:
        """From masses in independent rows, and the share of them that the repair `moved`."""
        components = draws.averaged()
        kinds = components[:, KIND]
        sharp = components[np.isin(kinds, (SPIKE, NARROW_BELL)) | (kinds >= len(SHAPES)), MASS].sum()
        return cls(
            prior=Histogram(values, prior * windows.design_effect),
            posterior=Histogram(
                values, (posterior if unseen is None else unseen.with_seen(posterior)) * windows.design_effect
            ),
            atom_weight=min(sharp + moved * windows.total, windows.total) * windows.design_effect,
            spikes=np.count_nonzero(kinds == SPIKE) / draws.size,
            draws=KeptDraws.of(draws, windows, lattice, knots, values),
            stands_for=None if unseen is None else unseen.factor,
        )


def fit_part(tally: Tally, rows: Observations, points: Floats) -> PartialFit:
    windows = StandardizedWindows.of(tally, rows, Axis())
    limits = rows.truncation and rows.truncation.windows
    lattice = find_lattice(windows) if limits is None else None
    pilot = fit_pilot(tally, rows, windows)
    bounds = held_bounds(tally, rows, windows)
    if lattice is None and not windows.one_width:  # else the spacing or the width is the scale everywhere
        on_bound = rows.bounds[0] in bounds
        # Noise that reaches past the bound hides the decades just above it, where a logarithm would spread an atom.
        axis = Axis() if on_bound and rows.readings is not None else choose_axis(pilot.npmle, tally, on_bound)
        windows = StandardizedWindows.of(tally, rows, axis, pilot.npmle)
    if len(special := np.union1d(points, bounds)):
        windows = make_room(windows, special, rows.closed_ends(tally))
    if limits is not None:
        windows = with_knots_for(limits, windows)

    cells = pilot_cells(pilot.npmle, windows) if windows.is_crowded or len(points) else None
    bins = merge_rows(windows, pilot.npmle, cells, lattice)
    seen = None if limits is None else merge_limits(rows, limits, windows, special, bins.knots)
    whole = bins if seen is None else over_limits(bins, seen, windows)
    pieces = weighted_pieces(whole, windows.likelihood)
    draws = draw_mixtures(binned_likelihood(whole, pieces, windows, lattice), bins, windows, cells, seen is not None)

    merged = not windows.one_width and len(bins.counts) < len(windows.counts)
    finer = ranked_knots(windows, pilot.npmle, _FINER_KNOTS) if merged else np.empty(0)
    knots, mass = mean_mixture(draws.averaged(), np.ravel(pieces[:2]), finer, bins, windows, lattice)
    picked = pilot.picked
    pilot_rows = Bins(windows.low[picked], windows.high[picked], pilot.counts, pilot.counts * ~windows.exact[picked])
    likelihood = CellLikelihood.of(pilot_rows, knots, windows)
    stride = len(windows.counts) / len(pilot.counts)
    mass, moved = repair(mass, knots, likelihood.log, pilot.npmle, windows, stride) if seen is None else Repair(mass, 0)
    if windows.one_width:  # bins are then as good as the rows, and hold the farthest, which thinning may have left out
        likelihood = CellLikelihood.of(bins, knots, windows)
    posterior, unseen = likelihood.mean_posterior(mass), None
    if seen is not None:
        chances = CellLikelihood.of(seen, knots, windows)
        ratios = seen.counts / chances.probability(mass)
        unseen = Unseen.of(mass, ratios, chances.cover(ratios))

    values = to_user(knots, windows, np.union1d(points, _atoms_on_bounds(draws, windows, rows)))
    return PartialFit.of(
        draws, windows, lattice, knots, values, prior=mass, posterior=posterior, moved=moved, unseen=unseen
    )


def _atoms_on_bounds(draws: Draws, windows: StandardizedWindows, rows: Observations) -> Floats:
    """The bounds that more likely than not carry a spike. Mass at another stays just inside it."""
    kinds, _, means, _ = draws.components.T
    pinned = (kinds == SPIKE) & np.array([means <= windows.pins[0], means >= windows.pins[1]])
    likely = [len(np.unique(draws.mixture[on_bound])) > draws.size / 2 for on_bound in pinned]
    return np.compress(likely & np.isfinite(rows.bounds), rows.bounds)
