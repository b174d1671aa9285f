"""When values are drawn on a logarithmic axis, and over what range."""

from collections.abc import Sequence

import numpy as np

from unjitter.plots.scene import Scene

# Values span decades if the 99th percentile is this many times the median, where an exponential's is 6.6 times; or if
# the widest bin is so many times the narrowest, and the values spread as much.
_SKEWED, _UNEVEN_BINS = 15, 20
# A logarithm has no lowest value, so the axis leaves out this share there. Above, it leaves out the second.
_LOWEST, _HIGHEST = 0.005, 0.001
_MOST_BELOW = 1e3  # and it reaches no further below the median than this ratio


def log_extent(scenes: Sequence[Scene]) -> tuple[float, float] | None:
    """The range of the values, from the user's 0, if they are all positive and span decades."""
    ends, ratios = [], []
    for scene in scenes:
        scale, distribution, rows = scene.settings.scale, scene.distribution, scene.rows
        jittered = rows is not None and rows.readings is not None and not rows.is_rounded
        if scale.kind not in ("number", "duration") or jittered or distribution.cdf(-scale.origin) != 0:
            return None
        closed = np.isfinite(distribution.high)
        if not closed.any():
            return None
        levels = np.array([_LOWEST, 0.5, 0.99, 1 - _HIGHEST])
        places = np.nan_to_num(distribution.ppf(levels), nan=distribution.high[closed][-1])
        if rows is not None and (bins := rows.bins) is not None:
            widths = (bins.high - bins.low)[np.isfinite(bins.high)]
            ratios.append(min(widths.max() / widths.min(), (places[-1] + scale.origin) / (places[0] + scale.origin)))
            places[0] = min(places[0], bins.high[0] - widths[0] / 2)
            places[-1] = max(places[-1], bins.high[np.isfinite(bins.high)][-1])
        ends.append(places + scale.origin)
    lowest, median, high, highest = np.transpose(ends)
    spans = high.max() > _SKEWED * median.min() or max(ratios, default=0) > _UNEVEN_BINS
    first = max(lowest.min(), median.min() / _MOST_BELOW)
    return (float(first), float((highest if len(scenes) == 1 else high).max())) if spans and first > 0 else None
