"""Whether windows lie side by side, as a histogram's bins and the windows of rounded readings do."""

import numpy as np

from unjitter.likelihoods.tally import FEWEST_SHOWN, Tally
from unjitter.numerics.arrays import Bools, Floats, Ints
from unjitter.numerics.ties import dodged

# Windows meet if they overlap by less than the first share of the narrower, as when a sensor's steps are printed to
# few digits, or if the gap is less than the second, as between the bands 10-19 and 20-29.
SLIVER, GAP = dodged(0.05), dodged(0.25)
# So do windows of at least so many steps that share one, as when ties are rounded either way.
_WIDE_STEPS = 4.5
_TOUCHING = 1e-3  # other windows only touch if they overlap by less than this
# So many windows may stray across the others, with at most this share of the weight.
_MOST_STRAYS, _STRAY_SHARE = 10, dodged(0.05)
_GLANCE = 64  # so many windows in the middle usually show too many overlaps, and spare a pass over all


def overlap(tally: Tally) -> bool:
    """Whether any two of the windows share more than rounding error."""
    return bool(len(_overlapping(_middle(tally), _TOUCHING)) or len(_overlapping(tally, _TOUCHING)))


def meet(bins: Tally) -> Bools:
    """For each two neighbours."""
    return bins.low[1:] <= bins.high[:-1] + GAP * _narrower(bins)


def tiles(tally: Tally, step: float | None) -> Bools | None:
    """All the windows but a few strays, if those do not overlap and most rows lie in one that meets another.

    A stray is placed by the other rows. With a share of under one over the root of the weight, the error of leaving it
    out at first is far below the rows' own noise.
    """
    if len(_overlapping(_middle(tally), SLIVER, step)) > 2 * _MOST_STRAYS or _are_few(tally.counts):
        return None
    if len(_overlapping(tally, SLIVER, step)) > 2 * _MOST_STRAYS:
        return None
    kept = np.ones(len(tally.low), bool)
    while len(pairs := _overlapping(tally.take(kept), SLIVER, step)):
        pair = np.flatnonzero(kept)[pairs[0] :][:2]
        kept[pair[tally.counts[pair].argmin()]] = False
        total = tally.counts.sum()
        if (
            np.isinf(tally.high[pair] - tally.low[pair]).any()
            or np.count_nonzero(~kept) > _MOST_STRAYS
            or tally.counts[~kept].sum() > total * min(_STRAY_SHARE, dodged(1) / np.sqrt(total))
        ):
            return None
    bins = tally.take(kept & (tally.low < tally.high))
    if len(bins.low) < 2 or _are_few(bins.counts):
        return None
    meeting = meet(bins)
    has_neighbour = np.append(meeting, False) | np.append(False, meeting)
    return kept if bins.counts[has_neighbour].sum() > dodged(0.5) * bins.counts.sum() else None


def has_insides(bins: Tally, step: float | None) -> bool:
    """Whether some bin is finite, and holds more than one step."""
    widths = bins.high - bins.low
    return bool(((widths > 1.5 * (step or 0)) & (widths < np.inf)).any())


def _are_few(counts: Floats) -> bool:
    """A few rows may lie side by side by chance. Rates stand for many."""
    return bool(counts.max() < FEWEST_SHOWN and (counts == np.rint(counts)).all())


def _middle(tally: Tally) -> Tally:
    return tally.take(slice(len(tally.low) // 2, len(tally.low) // 2 + _GLANCE))


def _overlapping(tally: Tally, share: float, step: float | None = None) -> Ints:
    """The windows that overlap the next by more than a share of the narrower."""
    narrower = _narrower(tally)
    allowed = share * narrower if step is None else share * narrower + step * (narrower > _WIDE_STEPS * step)
    return np.flatnonzero(tally.high[:-1] > tally.low[1:] + allowed)


def _narrower(tally: Tally) -> Floats:
    """For each two neighbours, the lesser width; or 0 if both are open."""
    widths = tally.high - tally.low
    return np.where((narrower := np.minimum(widths[:-1], widths[1:])) < np.inf, narrower, 0)
