"""Rows that were seen only because their values lay within limits (Turnbull, 1976)."""

from dataclasses import replace
from typing import Any

import numpy as np

from unjitter.likelihoods.likelihood import FLAT
from unjitter.likelihoods.observations import UNBOUNDED, Observations, from_intervals
from unjitter.likelihoods.terms import Terms
from unjitter.likelihoods.windows import ROUNDING
from unjitter.numerics.arrays import Floats, Interval
from unjitter.numerics.errors import refuse_rows


def from_truncated(low: Floats, high: Floats, limits: Interval, beyond: float | None, **settings: Any) -> Observations:
    """The `settings` are those of `from_intervals`. A window is cut to its limits, as its value lay within both."""
    given = from_intervals(low, high, **settings)
    show, closed, present = given.show_value, settings["closed"], ~np.isnan(low)
    refuse_rows(
        present & np.isnan(limits).any(axis=0),
        lambda i: "a limit of the truncation is missing; write -inf or inf for none",
    )
    least, most = (np.where(present, limit, np.nan) for limit in limits)
    refuse_rows(
        least > most, lambda i: f"the truncation's limits are swapped: {show(least[i])} is above {show(most[i])}"
    )
    if not settings["whole"]:  # a value and its limit may have been worked out in different ways
        least, most = (
            np.where(np.isclose(limit, end, ROUNDING, 0), end, limit) for limit, end in ((least, high), (most, low))
        )

    below = (high < least) | ((high == least) & (closed != "both") & ((closed == "right") | (low < high)))
    above = (low > most) | ((low == most) & (closed != "both") & ((closed == "left") | (low < high)))

    def outside(i: int) -> str:
        row = f"the value {show(low[i])}" if low[i] == high[i] else f"the window from {show(low[i])} to {show(high[i])}"
        hint = '; closed="both" takes in the limits' * bool(high[i] == least[i] or low[i] == most[i])
        return f"{row} lies outside its own truncation, from {show(least[i])} to {show(most[i])}{hint}"

    refuse_rows(below | above | ((least == most) & (closed != "both")), outside)
    if beyond is None and np.isinf(least[present]).all() and np.isinf(most[present]).all():
        return given
    rows = from_intervals(np.maximum(low, least), np.minimum(high, most), **settings)
    settings["bounds"] = UNBOUNDED
    seen = from_intervals(least, most, **settings)
    return replace(rows, truncation=Terms(FLAT, seen.windows), beyond=beyond)
