"""The NPMLE where limits are all on one side. In hazards, or reversed hazards, the likelihood is concave."""

import numpy as np

from unjitter.numerics.arrays import Floats, sum_by
from unjitter.solvers.priced import Priced, maximise_priced
from unjitter.solvers.range_solver import TARGET_GAP
from unjitter.solvers.truncated_cells import STRAGGLERS, Maximum, NoMaximumError, TruncatedCells


def left_truncated(cells: TruncatedCells, first: int) -> Maximum:
    """The masses are those of the cells from the `first`."""
    (hazards, gap), above = _hazards(cells), cells.from_cell(first)
    hazards = hazards[first:]
    if (cell := _last_break(above, hazards)) is not None:
        raise NoMaximumError(above.high[cell], exists_above=True)
    return Maximum(_masses(hazards), _supremum(above, hazards), gap)


def right_truncated(cells: TruncatedCells, first: int) -> Maximum:
    mirrored, above = cells.mirrored(), cells.from_cell(first)
    (hazards, gap), size = _hazards(mirrored), above.rows.cells
    mirrored = above.mirrored() if first else mirrored
    if (cell := _last_break(mirrored, hazards[:size])) is not None:
        raise NoMaximumError(cells.high[-2 - cell], exists_above=False)
    mass = _masses(hazards)[:size][::-1].copy()
    is_all = np.isinf(hazards[:size]).any()  # nothing lies lower down, so the hazards are as they were
    return Maximum(mass, _supremum(mirrored, hazards[:size]) if is_all else above.log_likelihood(mass), gap)


def _hazards(cells: TruncatedCells) -> tuple[Floats, float]:
    """The cumulative hazard across each cell, for rows that have no upper limit; and the gap.

    A hazard costs the weight of the rows that are known to have passed through its cell. Where none did, it is
    infinite if any row may have ended there, and such rows then say nothing more.
    """
    rows, size = cells.rows, cells.rows.cells
    passing = rows._replace(first=cells.limits.first, stop=rows.first)
    ending = rows.stop < size
    unwatched = passing.cover(np.ones(rows.rows)) < 0.5
    infinite = unwatched & (rows.cover(ending.astype(float)) > 0.5)
    infinite[-1] = True
    kept = rows.row_probability(infinite.astype(float)) < 0.5
    events = rows._replace(first=rows.first[kept], stop=rows.stop[kept], weights=rows.weights[kept])
    problem = Priced.of(events, np.where(unwatched, 1, passing.cover(rows.weights)), hazards=True)
    hazards, gap = maximise_priced(problem, None, TARGET_GAP)
    return np.where(infinite, np.inf, hazards), gap


def _masses(hazards: Floats) -> Floats:
    return np.exp(-np.append(0, np.cumsum(hazards[:-1]))) * -np.expm1(-hazards)  # type: ignore[no-any-return]


def _supremum(cells: TruncatedCells, hazards: Floats) -> float:
    """The log-likelihood of rows that have no upper limit. Unlike masses, hazards still speak past an infinite one."""
    rows, infinite = cells.rows, np.isinf(hazards)
    finite = np.where(infinite, 0, hazards)
    passed = rows._replace(first=cells.limits.first, stop=rows.first).row_probability(finite)
    within = np.where(rows.row_probability(infinite.astype(float)) > 0.5, np.inf, rows.row_probability(finite))
    return float((rows.weights * (np.log(-np.expm1(-within)) - passed)).sum())


def _last_break(cells: TruncatedCells, hazards: Floats) -> int | None:
    """The last cell with an infinite hazard after which more than a few stragglers enter."""
    breaks = np.flatnonzero(np.isinf(hazards[:-1]))
    entering = sum_by(cells.limits.first, cells.limits.weights, len(hazards))
    breaks = breaks[cells.rows.total - np.cumsum(entering)[breaks] > STRAGGLERS * cells.rows.total]
    return int(breaks[-1]) if len(breaks) else None
