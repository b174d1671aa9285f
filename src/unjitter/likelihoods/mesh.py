"""Cells for a likelihood of any shape: as fine as it can tell apart where rows are many, and coarser elsewhere."""

import numpy as np

from unjitter.likelihoods.tally import rows_at
from unjitter.likelihoods.terms import Terms
from unjitter.numerics.arrays import Bools, Floats
from unjitter.numerics.ties import dodged

# In the finest cells: how far from a landmark the likelihood still changes, and a cell that is coarse beside that.
_REACH, _COARSE = dodged(16), 8
# A cell is halved if the landmarks near it, times its squared share of a coarse one, come to more than this.
_WORTH_HALVING = dodged(0.4)
_LEVELS = (np.arange(8) + dodged(0.5)) / 8  # the mean of these quantiles is the origin, and so is no row's own


def mesh(terms: Terms, bounds: tuple[float, float], step: float | None, most: int) -> tuple[Floats, float]:
    """Ascending knots from bound to bound, about `most` at most, and the length of the finest cells.

    One long cell is halved again and again. A cell counts the landmarks in its neighbours too, so lengths change
    gradually. With a `step`, knots lie halfway between steps.
    """
    finest = terms.likelihood.resolution(terms.windows)
    marks, before = _ascending_landmarks(terms)
    origin = float(marks[rows_at(np.diff(before), _LEVELS)].mean()) + finest / np.pi
    if step is not None:
        finest, origin = step * max(np.floor(dodged(finest / step)), 1), (np.floor(origin / step) + 0.5) * step
    marks = (marks - origin) / finest
    length = 2.0 ** np.ceil(np.log2(max(-marks[0], marks[-1]) + 4 * _REACH))
    starts = np.array([-length, 0])
    knots, scores = [np.array([-length, 0, length])], [np.full((2, 3), np.inf)]
    while length > 1 and len(starts):
        reach = max(_REACH, dodged(length / 2))
        near = before[np.searchsorted(marks, starts + length + reach)] - before[np.searchsorted(marks, starts - reach)]
        # Half of the knots go where most rows are, and half where a cell would misplace its rows most.
        score = np.outer([min(length / _COARSE, 1) ** 2, min(length / _COARSE, 1e100) ** 2], near)
        length /= 2
        halved = _best(score, most) & (starts + length > starts) & (starts + length < starts + 2 * length)
        knots.append(starts[halved] + length)
        scores.append(score[:, halved])
        starts = np.sort(np.append(starts[halved], knots[-1]))
    chosen = origin + finest * np.concatenate(knots)[_best(np.hstack(scores), most)]
    return np.unique(np.append(chosen, bounds).clip(*bounds)), finest


def _ascending_landmarks(terms: Terms) -> tuple[Floats, Floats]:
    """The finite ones, and the weight before each and after the last, in units of the lightest row."""
    lines = terms.landmarks
    marks, counts = np.concatenate(lines), np.tile(terms.counts / terms.counts.min(), len(lines))
    order = np.argsort(marks, kind="stable")  # which only merges lines that ascend already
    order = order[np.isfinite(marks)[order]]
    return marks[order], np.append(0, np.cumsum(counts[order]))


def _best(scores: Floats, most: int) -> Bools:
    """Those that are worth it, and among the highest by either line."""
    kept = most // 2
    bars = np.partition(scores, -kept, axis=1)[:, -kept] if scores.shape[1] > most else np.zeros(2)
    return np.logical_or(*(scores > np.maximum(bars, _WORTH_HALVING)[:, None]))  # type: ignore[no-any-return]
