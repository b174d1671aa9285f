"""The one-stage rules `theta_T` and `phi` (Nogami 1975, II.0.3-II.0.7, III.1.8-III.1.13, III.2.2-III.2.3)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from unjitter.core.arrays import Floats, Ints
from unjitter.core.jit import kernel
from unjitter.core.sorting import sort_with_order
from unjitter.core.tilt import Tilt
from unjitter.core.tilt_places import occupied
from unjitter.core.windows import ROUNDING
from unjitter.methods.thesis.neighbours import Ranks, Search, rank_within, sum_over_neighbours, tie_slack
from unjitter.methods.thesis.sweep import CLOSING, END, IN_B, IN_C, OPENING, PLACE, add_sums

# An exponential tilt is summed over blocks of places within which log f changes by at most this.
_BLOCK_RANGE = 300


class Sample(NamedTuple):
    """Readings in their order, the rows that take part, and whether the readings carry no rounding error."""

    readings: Floats
    rows: Ints
    weights: Floats | None = None
    whole: bool = False


class Folded(NamedTuple):
    """Points in the order of their `key`, which is their phase moved a little so that ties go the right way."""

    rows: Ints
    key: Floats
    phase: Floats
    place: Floats

    def take(self, index: Ints | slice) -> "Folded":
        return Folded(self.rows[index], self.key[index], self.phase[index], self.place[index])


@dataclass(frozen=True)
class Rule:
    """`phi` if `counting`, else `theta_T`. `h` is a share of the `width`."""

    h: float
    k: int
    width: float
    counting: bool = False
    tilt: Tilt | None = None

    def shares(self, data: Sample, asked: Sample) -> Floats:
        """How far each asked row's estimate lies below the top of its window, in widths. Other rows get NaN."""
        stretches, queries = self._fold(data, stretches=True), self._fold(asked, stretches=False)
        weights = np.ones(1) if data.weights is None else data.weights[stretches.rows]
        ranks = self._ranks(data, asked) if self.k > 1 else None
        if self.tilt is None:
            sums = self._uniform_sums(stretches, weights, queries, ranks)
        else:
            sums = self._tilted_sums(self.tilt, stretches, weights, queries, asked.readings[queries.rows], ranks)
        found = np.full(len(asked.readings), np.nan)
        _clipped_ratios(sums, queries.rows, found)
        return found

    def _fold(self, sample: Sample, stretches: bool) -> Folded:
        """A stretch that starts in the place before its reading is listed again there, with a phase above 1."""
        key = np.empty(len(sample.rows))
        _find_keys(sample.readings, sample.rows, self.width, -1.0 if stretches else 1.0, sample.whole, key)
        key, order = sort_with_order(key)
        size = len(key) + (int(np.searchsorted(key, self.h)) if stretches else 0)
        folded = Folded(np.empty(size, np.int32), *(np.empty(size) for _ in range(3)))
        _fill_folded(sample.readings, sample.rows, key, order, self.width, folded)
        return folded

    def _ranks(self, data: Sample, asked: Sample) -> Ranks:
        values, above = np.nan_to_num(data.readings), np.nan_to_num(asked.readings)
        above += tie_slack(above * (not asked.whole), self.width, self.width)
        return rank_within(values, above, above + self.h * self.width)

    def _sums(self, stretches: Folded, table: Floats, queries: Folded, places: Floats, ranks: Ranks | None) -> Floats:
        """Sum a `table` of stretches. `places` has their places, and then those of the queries."""
        distinct, which = occupied(places)
        asking = np.empty((len(queries.key), 2))
        _locate(stretches.key, which[: len(table)], table)
        _locate(queries.key, which[len(table) :], asking)
        search = None if ranks is None else Search(stretches.rows, queries.rows, ranks, self.k - 1)
        return sum_over_neighbours(partial(add_sums, h=self.h, places=len(distinct) - 1), table, asking, 3, search)

    def _uniform_sums(self, stretches: Folded, weights: Floats, queries: Folded, ranks: Ranks | None) -> Floats:
        table = np.empty((len(stretches.key), 6))
        _fill_uniform(stretches, weights, self.h, self.counting, table)
        sums = self._sums(stretches, table, queries, np.concatenate((stretches.place, queries.place)), ranks)
        _complete_uniform(sums, queries.phase, weights.min(), self.counting)
        return sums

    def _tilted_sums(
        self, tilt: Tilt, stretches: Folded, weights: Floats, queries: Folded, x: Floats, ranks: Ranks | None
    ) -> Floats:
        """`A`, `B` and `C`, each query's on a scale of its own, added up over blocks of places."""
        sums, scale = np.zeros((len(x), 3)), np.full(len(x), -np.inf)
        slope = (tilt.rate or 0) * self.width
        live = np.empty(0, np.intp)
        for members, entering in _blocks(stretches.place, queries.place, None if tilt.rate is None else slope):
            block = stretches.take(members)
            first = block.place.min()
            live = np.sort(np.concatenate((live, entering)), kind="stable")
            live = live[queries.place[live] >= first]
            # Blocks of an exponential come largest first, so a query is done once they no longer count.
            live = live[slope * (first - queries.place[live]) + 2 * _BLOCK_RANGE > scale[live]] if slope else live
            if len(live):
                block_weights = weights if len(weights) == 1 else weights[members]
                part, log_unit = self._block_sums(tilt, block, block_weights, queries.take(live), x[live], ranks)
                _add_scaled(part, log_unit + slope * (first - queries.place[live]), live, sums, scale)
        return sums

    def _block_sums(
        self, tilt: Tilt, block: Folded, weights: Floats, queries: Folded, x: Floats, ranks: Ranks | None
    ) -> tuple[Floats, float]:
        """The sums over one block, and the logarithm of their unit. An exponential is moved to the block's start."""
        first, last, slope = block.place.min(), block.place.max(), (tilt.rate or 0) * self.width
        origin = first * self.width if tilt.rate is None else 0.0
        ends = np.clip(block.phase - self.h, 0, 1), np.clip(block.phase, 0, 1)
        reach = ends[0].min(), ends[1].max()
        logs = -tilt.log_f(origin + self.width * (reach[0] + np.array([1e-9, 1 - 1e-9]) * (reach[1] - reach[0])))
        log_unit, rising = float(logs.mean()), bool(logs[0] <= logs[1])

        def antiderivative(phase: Floats) -> Floats:
            # It starts from the end where 1/f is smaller, so that small integrals are not differences of large ones.
            phase = np.clip(phase, *reach)
            start, length = (np.full(len(phase), reach[0]), phase - reach[0]) if rising else (phase, reach[1] - phase)
            log_integral = tilt.log_integral(origin + self.width * start, self.width * length, -1)
            return np.asarray(np.exp(log_integral - log_unit) * ((1 if rising else -1) / self.width))

        table = np.empty((len(block.key), 6))
        table[:, IN_C], table[:, IN_B] = weights, weights * np.exp(slope * (block.place - first))
        table[:, OPENING], table[:, CLOSING] = (table[:, IN_B] * antiderivative(end) for end in ends)
        places = np.concatenate((block.place, np.minimum(queries.place, last + 1)))
        sums = self._sums(block, table, queries, places, ranks)
        # Less than half a weight is the rounding error of adding weights and taking them away again.
        own, hit = sums[:, 2] > weights.min() / 2, sums[:, 1] > table[:, IN_B].min() / 2
        hit |= own
        at_query, inverse_f = np.zeros(len(x)), np.zeros(len(x))
        at_query[own] = antiderivative(queries.phase[own])
        at = x - (queries.place - first) * self.width if tilt.rate is None else queries.phase * self.width
        inverse_f[hit] = np.exp(-tilt.log_f(at[hit]) - log_unit)
        sums[:, 2] *= own * np.exp(slope * (places[len(table) :] - first))
        sums[:, 0] += sums[:, 2] * at_query
        sums[:, 1:] *= inverse_f[:, None]
        return sums, log_unit


def _blocks(places: Floats, query_places: Floats, slope: float | None) -> Iterator[tuple[Ints | slice, Ints]]:
    """The stretches of each block, and the queries that first need it. Without a `slope`, each place is a block."""
    span = 1 if slope is None else np.floor(_BLOCK_RANGE / max(abs(slope), 1e-9))
    labels, which = occupied(np.floor((places - places.min()) / span))
    if len(labels) == 1:
        yield slice(None), np.arange(len(query_places))
        return
    members = _split_by(which, len(labels))
    if slope is not None and slope < 0:
        yield from zip(
            members, [np.arange(len(query_places))] + [np.empty(0, np.intp)] * (len(labels) - 1), strict=True
        )
        return
    firsts = [places[some].min() for some in members]
    entering = _split_by(np.searchsorted(firsts, query_places, "right"), len(labels) + 1)[1:]
    yield from zip(reversed(members), reversed(entering), strict=True)


def _split_by(labels: Ints, count: int) -> list[Ints]:
    order = np.argsort(labels.astype(np.min_scalar_type(count)), kind="stable")
    return np.split(order, np.cumsum(np.bincount(labels, minlength=count))[:-1])


@kernel
def _find_keys(readings: Floats, rows: Ints, width: float, towards: float, whole: bool, key: Floats) -> None:
    for i in range(len(rows)):
        x = readings[rows[i]]
        slack = min(ROUNDING / 2 * (2 + (0.0 if whole else abs(x) / width)), 5e-4)
        moved = (x - np.floor(x / width) * width) / width + towards * slack
        key[i] = min(moved - np.floor(moved), 1 - 2.0**-53)


@kernel
def _fill_folded(readings: Floats, rows: Ints, key: Floats, order: Ints, width: float, folded: Folded) -> None:
    for i in range(len(order)):
        folded.rows[i] = order[i] + rows[0] if rows[-1] - rows[0] < len(rows) else rows[order[i]]
    for i in range(len(order)):
        folded.phase[i] = readings[folded.rows[i]]
    for i in range(len(order)):
        place = np.rint(folded.phase[i] / width - key[i])
        folded.key[i], folded.phase[i], folded.place[i] = key[i], (folded.phase[i] - place * width) / width, place
    for i in range(len(folded.key) - len(order)):
        again = len(order) + i
        folded.rows[again], folded.key[again] = folded.rows[i], key[i] + 1
        folded.phase[again], folded.place[again] = folded.phase[i] + 1, folded.place[i] - 1


@kernel
def _locate(key: Floats, which: Ints, table: Floats) -> None:
    for i in range(len(table)):
        table[i, END], table[i, PLACE] = key[i], which[i]


@kernel
def _fill_uniform(stretches: Folded, weights: Floats, h: float, counting: bool, table: Floats) -> None:
    for i in range(len(table)):
        weight, phase, again = weights[i if len(weights) > 1 else 0], stretches.phase[i], stretches.key[i] >= 1
        table[i, IN_C] = table[i, IN_B] = weight
        if counting:
            table[i, OPENING], table[i, CLOSING] = 0.0, weight * h * (not again)
        else:
            table[i, OPENING], table[i, CLOSING] = weight * max(phase - h, 0.0), weight * min(phase, 1.0)


@kernel
def _complete_uniform(sums: Floats, phase: Floats, least_weight: float, counting: bool) -> None:
    for j in range(len(sums)):
        sums[j, 2] *= sums[j, 2] > least_weight / 2
        sums[j, 0] += 0.0 if counting else sums[j, 2] * phase[j]


@kernel
def _add_scaled(part: Floats, log_unit: Floats, live: Ints, sums: Floats, scale: Floats) -> None:
    for i in range(len(live)):
        j = live[i]
        if part[i, 0] or part[i, 1] or part[i, 2]:
            shrink = np.exp(-abs(log_unit[i] - scale[j])) if scale[j] > -np.inf else 0.0
            old, new = (shrink, 1.0) if log_unit[i] > scale[j] else (1.0, shrink)
            scale[j] = max(scale[j], log_unit[i])
            for column in range(3):
                sums[j, column] = old * sums[j, column] + new * part[i, column]


@kernel
def _clipped_ratios(sums: Floats, rows: Ints, found: Floats) -> None:
    for j in range(len(rows)):
        a, b, c = sums[j, 0], sums[j, 1], sums[j, 2]
        # Without a denominator, rounding in the numerator would move an estimate by a whole window.
        found[rows[j]] = min(max((a - b) / c, 0.0), 1.0) if c > 0 else a - b > 1e-9 * abs(a + b)
