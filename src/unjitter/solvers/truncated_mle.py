"""The NPMLE of truncated windows. docs/truncation.md says what the gap certifies, and when there is no maximum."""

from typing import NamedTuple

import numpy as np

from unjitter.likelihoods.distribution import Npmle, end_of_step
from unjitter.likelihoods.observations import Observations
from unjitter.numerics.arrays import Bools, Floats, Ints, sum_by
from unjitter.numerics.errors import InputError
from unjitter.numerics.jit import kernel
from unjitter.solvers.alternation import Slopes, alternate
from unjitter.solvers.priced import Priced, maximise_priced
from unjitter.solvers.range_solver import REQUIRED_GAP, TARGET_GAP, not_converged
from unjitter.solvers.ranges import Ranges
from unjitter.solvers.truncated_cells import TruncatedCells

_NEGLIGIBLE = 1e-6  # a fit that leaves a cell less than this share of each row is running off to a supremum
# A curve may fall to 0 before this share of the rows enter, as Kaplan and Meier's often does at its far end.
_STRAGGLERS = 0.05


class _Maximum(NamedTuple):
    mass: Floats
    log_likelihood: float
    gap: float


def truncated_maximum(rows: Observations) -> Npmle:
    """With `beyond`, the log-likelihood is that of the rows which lie wholly above it, given that they do."""
    assert rows.truncation is not None
    cells = TruncatedCells.of(rows.windows, rows.truncation.windows)
    first = 0 if rows.beyond is None else int(np.searchsorted(cells.high, _beyond(rows), "right"))
    if first == len(cells.high):
        raise InputError(f"no row lies above beyond={rows.show_value(rows.beyond or 0)}")
    above = cells.from_cell(first) if first else cells
    if (cells.limits.stop == cells.rows.cells).all():
        found = _left_truncated(cells, above, rows)
    elif not cells.limits.first.any():
        found = _right_truncated(cells, above, rows)
    else:
        found = _doubly_truncated(cells, above, rows)
    if not found.gap <= REQUIRED_GAP:
        raise not_converged(found.gap)
    held = found.mass > 0
    support = above.low[held], above.high[held], found.mass[held] / found.mass.sum()
    npmle = Npmle(*support, rows.step, log_likelihood=found.log_likelihood, gap=max(found.gap, 0))
    return npmle if rows.beyond is None else npmle.above(rows.beyond)


def _beyond(rows: Observations) -> float:
    at = np.asarray(rows.beyond)
    return float(at if rows.step is None else end_of_step(at, rows.step))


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


def _log_likelihood(cells: TruncatedCells, mass: Floats) -> float:
    return float(
        (cells.rows.weights * np.log(cells.rows.row_probability(mass) / cells.limits.row_probability(mass))).sum()
    )


def _last_break(cells: TruncatedCells, hazards: Floats) -> int | None:
    """The last cell with an infinite hazard after which more than a few stragglers enter."""
    breaks = np.flatnonzero(np.isinf(hazards[:-1]))
    entering = sum_by(cells.limits.first, cells.limits.weights, len(hazards))
    breaks = breaks[cells.rows.total - np.cumsum(entering)[breaks] > _STRAGGLERS * cells.rows.total]
    return int(breaks[-1]) if len(breaks) else None


def _left_truncated(cells: TruncatedCells, above: TruncatedCells, rows: Observations) -> _Maximum:
    hazards, gap = _hazards(cells)
    hazards = hazards[-above.rows.cells :]
    if (cell := _last_break(above, hazards)) is not None:
        raise _exists_above(above.high[cell], rows)
    return _Maximum(_masses(hazards), _supremum(above, hazards), gap)


def _right_truncated(cells: TruncatedCells, above: TruncatedCells, rows: Observations) -> _Maximum:
    mirrored, size = cells.mirrored(), above.rows.cells
    hazards, gap = _hazards(mirrored)
    if (cell := _last_break(mirrored if above is cells else above.mirrored(), hazards[:size])) is not None:
        raise _exists_up_to(cells.high[-2 - cell], rows)
    mass = _masses(hazards)[:size][::-1].copy()
    if np.isinf(hazards[:size]).any():  # nothing lies below `beyond`, so the hazards are as they were
        return _Maximum(mass, _supremum(mirrored if above is cells else above.mirrored(), hazards[:size]), gap)
    return _Maximum(mass, _log_likelihood(above, mass), gap)


def _doubly_truncated(cells: TruncatedCells, above: TruncatedCells, rows: Observations) -> _Maximum:
    first = cells.rows.cells - above.rows.cells
    # A window that reaches across `beyond` ties the masses below it to those above.
    start = int(np.flatnonzero(~_crossed(cells.rows)[: first + 1])[-1])
    cells = cells.from_cell(start) if start else cells
    windows, limits = cells.rows, cells.limits
    _refuse_unlinked(cells, np.ones(windows.cells, bool), rows)
    problem = Priced.of(windows, np.ones(windows.cells), hazards=False)

    def slopes_at(mass: Floats) -> Slopes:
        weights, chances = problem.rows(mass)
        seen = limits.row_probability(mass)
        log_likelihood = (weights * np.log(chances)).sum() - (limits.weights * np.log(seen)).sum()
        return Slopes(
            log_likelihood / windows.total, problem.cover(weights / chances), limits.cover(limits.weights / seen)
        )

    def solve(cost: Floats, mass: Floats | None, enough: float) -> Floats:
        start = None if mass is None else mass * windows.total / (cost * mass).sum()
        found = maximise_priced(problem._replace(cost=cost), start, enough)[0]
        return found / float(found.sum())

    with np.errstate(all="ignore"):  # a fit that runs off is refused below
        mass, slopes = alternate(solve, slopes_at, solve(limits.cover(limits.weights), None, 1.0))
        if problem.ranges.rows:
            _refuse_unlinked(cells, mass * slopes.gain > _NEGLIGIBLE * windows.weights.min(), rows)
            _refuse_unseen(cells, mass, rows)
    return _Maximum(mass[first - start :], _log_likelihood(above, mass[first - start :]), slopes.gap)


def _crossed(windows: Ranges) -> Bools:
    """The cells that some window holds together with the one before."""
    later = windows._replace(first=np.minimum(windows.first + np.uint32(1), windows.stop))
    return later.cover(np.ones(windows.rows)) > 0.5


def _refuse_unseen(cells: TruncatedCells, mass: Floats, rows: Observations) -> None:
    """Windows can link all the cells, and the likelihood still rise as the mass leaves some rows' limits."""
    seen = cells.limits.row_probability(mass)
    if (unseen := ~(seen > _NEGLIGIBLE / cells.rows.total * cells.rows.weights.min())).any():
        heaviest = mass.argmax()
        if (later := unseen & (cells.limits.first > heaviest)).any():
            raise _exists_above(cells.high[cells.limits.first[later].min() - 1], rows)
        raise _exists_up_to(cells.high[cells.limits.stop[unseen].max() - 1], rows)


def _refuse_unlinked(cells: TruncatedCells, used: Bools, rows: Observations) -> None:
    """The rows in a run of cells must be able to see past it, or else nothing weighs it against the others.

    This is the condition of Vardi (1985): the graph from each cell to those that its rows could have had is connected.
    """
    chosen = np.flatnonzero(used)
    windows, limits = cells.rows.renumber(chosen), cells.limits.renumber(chosen)
    first, stop = _closed_run(np.array([*windows[:2], *limits[:2]], np.int64), _crossed(windows))
    if first > 0:
        raise _exists_above(cells.high[chosen[first - 1]], rows)
    if stop < len(chosen):
        raise _exists_up_to(cells.high[chosen[stop - 1]], rows)


@kernel
def _closed_run(ranges: Ints, crossed: Bools) -> tuple[int, int]:
    """The last run of cells whose rows see nothing outside it: all of them, if there is no other.

    A row whose window crosses a border of a run sees past it. Any other is noted at its first cell.
    """
    first, stop, least, most = ranges[0], ranges[1], ranges[2], ranges[3]
    cells = len(crossed)
    lowest, highest = np.arange(cells), np.arange(cells) + 1
    for cell in range(1, cells):
        lowest[cell] -= crossed[cell]
        highest[cell - 1] += crossed[cell]
    for i in range(len(first)):
        if first[i] < stop[i]:
            lowest[first[i]], highest[first[i]] = min(lowest[first[i]], least[i]), max(highest[first[i]], most[i])
    for cell in range(cells - 1, -1, -1):
        # Grow the run from this cell, by the runs that were found after it, until it sees no further up.
        end = cell + 1
        while end < highest[cell]:
            lowest[cell] = min(lowest[cell], lowest[end])
            end = highest[end]
            highest[cell] = max(highest[cell], end)
        if lowest[cell] == cell:
            return cell, highest[cell]
    return 0, cells


def _exists_above(value: float, rows: Observations) -> InputError:
    shown = rows.show_value(value - (rows.step or 0) / 2)
    return InputError(
        f"the likelihood has no single maximum, as no row that could have ended by {shown} is known to have lasted "
        f"longer; it has one for the values above that, which beyond={shown} fits"
    )


def _exists_up_to(value: float, rows: Observations) -> InputError:
    shown = rows.show_value(value - (rows.step or 0) / 2)
    return InputError(
        f"the likelihood has no single maximum, as no row that could have been above {shown} is known to be below; "
        f"it has one for the values up to that: keep those rows, and lower their upper limits to {shown}"
    )
