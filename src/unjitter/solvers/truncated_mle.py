"""The NPMLE of truncated windows. docs/truncation.md says what the gap certifies, and when there is no maximum."""

import numpy as np

from unjitter.likelihoods.distribution import Npmle
from unjitter.likelihoods.observations import Observations
from unjitter.numerics.errors import InputError
from unjitter.solvers.one_sided import left_truncated, right_truncated
from unjitter.solvers.range_solver import REQUIRED_GAP, not_converged
from unjitter.solvers.truncated_cells import Maximum, NoMaximumError, TruncatedCells
from unjitter.solvers.two_sided import doubly_truncated


def truncated_maximum(rows: Observations) -> Npmle:
    """With `beyond`, the log-likelihood is that of the rows which lie wholly above it, given that they do."""
    assert rows.truncation is not None
    cells = TruncatedCells.of(rows.windows, rows.truncation.windows)
    beyond = rows.conditioned_above
    if beyond >= cells.high[-1]:
        raise InputError(f"no row lies above beyond={rows.show_value(rows.beyond or 0)}")
    try:
        mass, log_likelihood, gap = _maximum_above(cells, beyond)
    except NoMaximumError as error:
        raise InputError(_advice(cells, error, rows)) from None
    if not gap <= REQUIRED_GAP:
        raise not_converged(gap)
    held = len(cells.high) - len(mass) + np.flatnonzero(mass)
    support = cells.low[held], cells.high[held], mass[mass > 0] / mass.sum()
    npmle = Npmle(*support, rows.step, log_likelihood=log_likelihood, gap=max(gap, 0))
    return npmle if rows.beyond is None else npmle.above(rows.beyond)


def _maximum_above(cells: TruncatedCells, value: float) -> Maximum:
    first = int(np.searchsorted(cells.high, value, "right"))
    if (cells.limits.stop == cells.rows.cells).all():
        return left_truncated(cells, first)
    return doubly_truncated(cells, first) if cells.limits.first.any() else right_truncated(cells, first)


def _advice(cells: TruncatedCells, error: NoMaximumError, rows: Observations) -> str:
    """The rows above one break may have another, so a value is tried before it is named."""
    while error.exists_above:
        try:
            _maximum_above(cells, error.value)
            break
        except NoMaximumError as later:
            error = later
    shown = rows.show_value(error.value - (rows.step or 0) / 2)
    if error.exists_above:
        return (
            f"the likelihood has no single maximum, as no row that could have ended by {shown} is known to have "
            f"lasted longer; it has one for the values above that, which beyond={shown} fits"
        )
    return (
        f"the likelihood has no single maximum, as no row that could have been above {shown} is known to be below; "
        f"use the default method, or keep the rows up to that value and lower their upper limits to {shown}"
    )
