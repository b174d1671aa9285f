"""The oracle, which knows the true values but not which row has which, and its risk."""

from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from unjitter.compound.inputs import Ends, TiltLike, finite_values, noise_ends
from unjitter.compound.window_sums import add_sums
from unjitter.estimators.thesis import check_order
from unjitter.estimators.thesis.neighbours import Search, rank_within, sum_over_neighbours
from unjitter.likelihoods.tilt import TiltedWindow, bind_tilt
from unjitter.likelihoods.windows import tie_slack
from unjitter.numerics.arrays import Floats
from unjitter.numerics.errors import InputError
from unjitter.numerics.sorting import sort_with_order


def oracle(x: ArrayLike, theta: ArrayLike, noise: Ends = (0, 1), k: int = 1, tilt: TiltLike = None) -> Floats:
    """The posterior mean of each reading's true value, when the prior is the empirical distribution of `theta`.

    A window that holds no value gets its upper end (Nogami 1975, I.0.2 and III.0.3).

    Parameters
    ----------
    x, theta, noise, tilt
        The readings, and the arguments of `sample_readings` that gave them.
    k
        Above 1, the prior is that of the runs of `k` consecutive values, and a row is judged with the `k - 1` readings
        before it. The first `k - 1` rows, and any that no run fits, take the estimate for `k = 1`.

    Examples
    --------
    >>> oracle([0.2, 0.7, 1.2], theta=[0.0, 0.5, 0.5]).round(3)
    array([0.   , 0.333, 0.5  ])
    """
    readings, values = finite_values(x, "reading"), finite_values(theta, "true value")
    check_order(k, len(readings))
    if k > 1 and len(readings) != len(values):
        raise InputError(f"the lengths differ: {len(readings)} readings but {len(values)} true values")
    bound = bind_tilt(tilt, readings, noise_ends(noise))
    found = _posterior_means(readings, values, k, bound)
    if k > 1:
        early = np.isnan(found)
        found[early] = _posterior_means(readings[early], values, 1, bound)
    least, most = bound.noise
    return np.fmin(np.maximum(found, readings - most, out=found), readings - least, out=found).reshape(np.shape(x))


def envelope(theta: ArrayLike, noise: Ends = (0, 1), tilt: TiltLike = None) -> float:
    """The oracle's mean squared error `R(G)`, exactly (Nogami 1975, I.0.3).

    The oracle's estimate changes only where a reading passes an end of the noise around some value, so its risk is a
    sum over the cells between those points. `extended_envelope` has the risk for `k > 1`.

    Parameters
    ----------
    theta, noise, tilt
        As for `sample_readings`.

    Examples
    --------
    >>> envelope([0.0, 0.5])
    0.03125
    """
    values = np.sort(finite_values(theta, "true value"))
    least, most = noise_ends(noise)
    bound = bind_tilt(tilt, values + (least + most) / 2, (least, most))
    width = most - least
    edges = np.sort(np.concatenate((values, values + width)))
    # A cell that is longer than a window lies between two windows, and holds nothing.
    starts, lengths = edges[:-1], np.minimum(np.diff(edges), width)
    if bound.is_flat:
        squares = _window_sums([values], [starts + lengths / 2], width, 3)[:, 2]
        return float(np.sum(squares * lengths) / width / len(values))
    starts, lengths = starts[lengths > 0], lengths[lengths > 0]
    # In these units a value weighs its chance of a reading in the cell.
    units = np.log(width) - bound.log_integral(starts + least, lengths)
    squares = _window_sums([values, bound.log_q(values)], [starts + lengths / 2, units], width, 3)[:, 2]
    return float(squares.sum() / len(values))


def _posterior_means(readings: Floats, values: Floats, k: int, tilt: TiltedWindow) -> Floats:
    """NaN for the rows that no run of `k` values fits."""
    noise, width = tilt.noise, tilt.width
    tops = readings - noise[0]
    tops += tie_slack(readings, abs(noise[0]) + abs(noise[1]), width)
    (ordered, runs), (ordered_tops, rows) = sort_with_order(values[k - 1 :]), sort_with_order(tops[k - 1 :])
    items, queries = [ordered], [ordered_tops]
    if not tilt.is_flat:
        # Each row's weights are taken relative to that of a run which fits it.
        fitting = tops - width / 2 if k == 1 else np.clip(values, tops - width, tops)
        logs, units = (sliding_window_view(tilt.log_q(part), k).sum(axis=1) for part in (values, fitting))
        items, queries = [ordered, logs[runs]], [ordered_tops, units[rows]]
    search = Search(runs + (k - 1), rows + (k - 1), rank_within(values, tops - width, tops), k - 1) if k > 1 else None
    mass, moment = _window_sums(items, queries, width, 2, search).T
    found = np.full(len(readings), np.nan)
    with np.errstate(invalid="ignore"):
        found[k - 1 :][rows] = ordered_tops + moment / mass
    return found


def _window_sums(
    values: list[Floats], queries: list[Floats], width: float, columns: int, search: Search | None = None
) -> Floats:
    tables = np.column_stack(values), np.column_stack(queries)
    return sum_over_neighbours(partial(add_sums, width=width), *tables, columns, search)
