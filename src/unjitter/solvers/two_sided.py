"""The NPMLE where rows have limits on both sides."""

from contextlib import suppress

import numpy as np

from unjitter.numerics.arrays import Bools, Floats, Ints
from unjitter.numerics.jit import kernel
from unjitter.solvers.alternation import Slopes, alternate
from unjitter.solvers.priced import Priced, maximise_priced
from unjitter.solvers.range_solver import REQUIRED_GAP
from unjitter.solvers.ranges import Ranges
from unjitter.solvers.truncated_cells import STRAGGLERS, Maximum, NoMaximumError, TruncatedCells

# A fit is running off to a supremum if it leaves some limits less than the first share of one row's mass; or less
# than the second, and has not converged.
_NEGLIGIBLE, _DWINDLING = 1e-6, 0.1


def doubly_truncated(cells: TruncatedCells, first: int) -> Maximum:
    """The masses are those of the cells from the `first`."""
    # A window that reaches across that cell ties the masses below it to those above, if they have a maximum.
    if (start := int(np.flatnonzero(~_crossed(cells.rows)[: first + 1])[-1])) < first:
        with suppress(NoMaximumError):
            mass, _, gap = _maximum(cells.from_cell(start), STRAGGLERS)
            above, mass = cells.from_cell(first), mass[first - start :]
            if mass.any() and above.limits.row_probability(mass).all():
                return Maximum(mass, above.log_likelihood(mass), gap)
    above = cells.from_cell(first)
    if not above.rows.rows:
        raise NoMaximumError(cells.high[first - 1], exists_above=False)
    return _maximum(above, STRAGGLERS)


def _maximum(cells: TruncatedCells, stragglers: float) -> Maximum:
    """The likelihood may rise as the mass leaves some rows' limits. If those rows are few, the limit is the answer."""
    covered = cells.rows.cover(np.ones(cells.rows.rows)) > 0.5
    if not (unseen := _unlinked(cells, covered)).any():
        if not covered.all():
            return _on(covered, _maximum(cells.only(~unseen, covered), stragglers))
        found, unseen = _alternate(cells)
        if not unseen.any():
            return found
    weights, limits = cells.rows.weights, cells.limits
    emptied = limits.cover(unseen.astype(float)) > 0.5
    unseen = cells.rows.row_probability((~emptied).astype(float)) < 0.5
    if weights[unseen].sum() > stragglers * cells.rows.total or unseen.all():
        if not emptied[0]:
            raise NoMaximumError(cells.high[emptied.argmax() - 1], exists_above=True)
        raise NoMaximumError(cells.high[emptied.argmin() - 1], exists_above=False)
    main, rest = _maximum(cells.only(~unseen, ~emptied), stragglers), _maximum(cells.only(unseen, emptied), 1.0)
    return _on(~emptied, Maximum(main.mass, main.log_likelihood + rest.log_likelihood, max(main.gap, rest.gap)))


def _on(chosen: Bools, found: Maximum) -> Maximum:
    mass = np.zeros(len(chosen))
    mass[chosen] = found.mass
    return found._replace(mass=mass)


def _alternate(cells: TruncatedCells) -> tuple[Maximum, Bools]:
    """The fit, and the rows whose limits it is leaving."""
    windows, limits, lightest = cells.rows, cells.limits, cells.rows.weights.min()
    problem = Priced.of(windows, np.ones(windows.cells), hazards=False)

    def slopes_at(mass: Floats) -> Slopes:
        weights, chances = problem.rows(mass)
        seen = limits.row_probability(mass)
        log_likelihood = (weights * np.log(chances)).sum() - (limits.weights * np.log(seen)).sum()
        gain, cost = problem.cover(weights / chances), limits.cover(limits.weights / seen)
        is_running_off = problem.ranges.rows > 0 and seen.min() <= _NEGLIGIBLE * lightest / windows.total
        return Slopes(log_likelihood / windows.total, gain, cost, bool(is_running_off))

    def solve(cost: Floats, mass: Floats | None, enough: float) -> Floats:
        start = None if mass is None else mass * windows.total / (cost * mass).sum()
        found = maximise_priced(problem._replace(cost=cost), start, enough)[0]
        return found / float(found.sum())

    with np.errstate(all="ignore"):  # where the fit runs off
        mass, slopes = alternate(solve, slopes_at, solve(limits.cover(limits.weights), None, 1.0))
    found = Maximum(mass, slopes.log_likelihood * windows.total, slopes.gap)
    if not problem.ranges.rows:  # exact rows that are linked have a maximum
        return found, np.zeros(windows.rows, bool)
    least = (_NEGLIGIBLE if slopes.gap <= REQUIRED_GAP else _DWINDLING) * lightest / windows.total
    unseen = ~(limits.row_probability(mass) > least)
    return found, unseen if unseen.any() else _unlinked(cells, mass * slopes.gain > _NEGLIGIBLE * lightest)


def _crossed(windows: Ranges) -> Bools:
    """The cells that some window holds together with the one before."""
    later = windows._replace(first=np.minimum(windows.first + np.uint32(1), windows.stop))
    return later.cover(np.ones(windows.rows)) > 0.5


def _unlinked(cells: TruncatedCells, used: Bools) -> Bools:
    """The rows of a run of the used cells that see nothing past it, so that nothing holds up its share.

    This is the condition of Vardi (1985): the graph from each cell to those that its rows could have had is connected.
    """
    chosen = np.flatnonzero(used)
    windows, limits = cells.rows.renumber(chosen), cells.limits.renumber(chosen)
    first, stop = _closed_run(np.array([*windows[:2], *limits[:2]], np.int64), _crossed(windows))
    return (limits.first >= first) & (limits.stop <= stop) & (stop - first < len(chosen))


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
