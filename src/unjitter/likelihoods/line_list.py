"""A line list of two events for each row, checked and turned into rows of delays."""

from dataclasses import replace

import numpy as np

from unjitter.likelihoods.delay import Delay
from unjitter.likelihoods.likelihood import FLAT, Likelihood
from unjitter.likelihoods.observations import Observations, Show, from_intervals, show
from unjitter.likelihoods.terms import Terms
from unjitter.likelihoods.tilt import STEEPEST
from unjitter.likelihoods.windows import Windows
from unjitter.numerics.arrays import Floats, Interval
from unjitter.numerics.errors import InputError, refuse_rows

_DIGITS = 15  # differences of times are rounded to so many digits of the largest, so that equal ones are equal


def from_line_list(
    start: Interval,
    end: Interval,
    *,
    cutoff: float = np.inf,
    growth: float = 0.0,
    weights: Floats | None = None,
    show_time: Show = show,
    show_delay: Show = show,
) -> Observations:
    """Each event has two arrays of doubles. A row in which either event is missing is a missing row."""
    for name, (low, high) in (("first", start), ("second", end)):
        _check_event(name, low, high, show_time)
    present = ~(np.isnan(start.low) | np.isnan(end.low))
    refuse_rows(present & np.isinf(start.high - start.low), lambda i: "the first event needs a window with two ends")
    both_exact = (start.low == start.high) & (end.low == end.high)
    refuse_rows(
        (end.high < start.low) | ((end.high == start.low) & ~both_exact),
        lambda i: f"the end, by {show_time(end.high[i])}, comes before the start, from {show_time(start.low[i])}",
    )
    for name, (low, high) in (("first", start), ("second", end)):
        late = (low > cutoff) | ((low == cutoff) & (high > low))
        refuse_rows(late & present, lambda i: f"the {name} event, from {show_time(low[i])}, is after the cut-off")  # noqa: B023
    refuse_rows(
        present & (start.low == cutoff) & ~both_exact, lambda i: "the first event leaves no time before the cut-off"
    )
    if not np.isfinite(growth):
        raise InputError(f"growth must be finite, not {growth}")
    refuse_rows(
        abs(growth) * (start.high - start.low) > STEEPEST,
        lambda i: f"growth is too steep: times the width of the first event's window, it may be at most {STEEPEST}",
    )

    times = np.concatenate((*start, *end))
    largest = np.abs(times[np.isfinite(times)]).max(initial=0)
    decimals = _DIGITS - 1 - int(np.floor(np.log10(largest or 1)))

    def delays(earliest: Floats, latest: Floats) -> tuple[Likelihood, Floats, Floats]:
        rise, fall = (np.round(np.array([at - start.high, at - start.low]), decimals) for at in (earliest, latest))
        width = start.high - start.low
        return Delay(rise, fall, width, growth) if width[present].any() else FLAT, rise[0], fall[1]

    likelihood, low, high = delays(end.low, np.minimum(end.high, cutoff))
    rows = from_intervals(
        low, high, weights=weights, bounds=(0.0, np.inf), show_value=show_delay, show_width=show_delay
    )
    rows = replace(rows, likelihood=likelihood.take(present))
    if cutoff == np.inf:
        return rows
    seen, _, longest = delays(np.full(len(low), -np.inf), np.full(len(low), cutoff))
    shortest = np.full(len(low), -np.inf if seen.is_flat else 0.0)
    return replace(rows, truncation=Terms(seen, Windows(shortest, longest, weights)).take(present))


def _check_event(name: str, low: Floats, high: Floats, show: Show) -> None:
    refuse_rows(low > high, lambda i: f"the {name} event's ends are swapped: {show(low[i])} is after {show(high[i])}")
    refuse_rows((low == high) & np.isinf(low), lambda i: f"both ends of the {name} event are {low[i]}")
    refuse_rows(
        np.isnan(low) != np.isnan(high), lambda i: f"one end of the {name} event is missing; write inf for an open end"
    )
