"""The one-stage rules `theta_T` and `phi` (Nogami 1975, II.0.3-II.0.7, III.1.8-III.1.13, III.2.2-III.2.3)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from unjitter.estimators.thesis.neighbours import ROWS_FOR_THREADS, Ranks, Search, rank_within, sum_over_neighbours
from unjitter.estimators.thesis.sweep import CLOSING, COLUMNS, END, IN_B, IN_C, OPENING, PLACE, add_sums
from unjitter.likelihoods.tilt import TiltedWindow
from unjitter.likelihoods.windows import tie_slack
from unjitter.numerics.arrays import Floats, Ints
from unjitter.numerics.jit import kernel
from unjitter.numerics.places import occupied
from unjitter.numerics.sorting import sort_with_order
from unjitter.numerics.threads import in_slices, in_threads

# An exponential tilt is summed over blocks of places within which log f changes by at most this.
_BLOCK_RANGE = 300
# A numerator within this share of its terms is rounding error, which with no denominator would move a whole window.
_ZERO_SHARE = 1e-9
# Below these slopes an exponential is constant to a double, and is so near 1 that its integral needs `expm1`.
_NO_SLOPE, _GENTLE_SLOPE = 1e-100, 0.1
# A function is read just inside the ends of a range, where it may jump.
_INSIDE_ENDS = np.array([1e-9, 1 - 1e-9])
# Rounding must not carry a phase up to 1.
_LAST_PHASE = np.nextafter(1.0, 0.0)


class Runs(NamedTuple):
    """Readings in their order, the rows that end a run of `k`, and whether the readings carry no rounding error."""

    readings: Floats
    rows: Ints
    weights: Floats | None
    whole: bool


class Folded(NamedTuple):
    """Points in the order of their `key`, which is their phase moved a little so that ties go the right way."""

    rows: Ints
    key: Floats
    phase: Floats
    place: Floats

    def take(self, index: Ints | slice) -> "Folded":
        return Folded(self.rows[index], self.key[index], self.phase[index], self.place[index])


class _Exponential(NamedTuple):
    """The slope of `log(1 / f)` per width, the place at whose start `f` is 1, and whether the rule is `phi`."""

    slope: float
    first: float
    counting: bool


@dataclass(frozen=True)
class Rule:
    """`phi` if `counting`, else `theta_T`. `h` is a share of the `width`."""

    h: float
    k: int
    tilt: TiltedWindow
    counting: bool = False

    @property
    def width(self) -> float:
        return self.tilt.width

    @property
    def slope(self) -> float | None:
        """The slope of `log(1 / f)` per width, where that is constant."""
        return None if self.tilt.rate is None else self.tilt.rate * self.width

    def depths(self, data: Runs, asked: Runs) -> Floats:
        """How far each asked row's estimate lies below the top of its window, in widths. Other rows get NaN."""
        large = len(asked.rows) > ROWS_FOR_THREADS
        stretches, queries = in_threads(lambda side: self._fold(*side), [(data, True), (asked, False)], large)
        weights = np.ones(len(stretches.key)) if data.weights is None else data.weights[stretches.rows]
        ranks = self._ranks(data, asked) if self.k > 1 else None
        if self.slope is not None and abs(self.slope) * np.ptp(stretches.place) < _BLOCK_RANGE:
            sums = self._exponential_sums(stretches, weights, queries, ranks)
        else:
            sums = self._sums_by_block(stretches, weights, queries, asked.readings, ranks)
        found = np.full(len(asked.readings), np.nan)
        _clipped_ratios(sums, queries.rows, found)
        return found

    def _fold(self, runs: Runs, stretches: bool) -> Folded:
        """A stretch that starts in the place before its reading is listed again there, with a phase above 1."""
        x = runs.readings if len(runs.rows) == len(runs.readings) else runs.readings[runs.rows]
        key = np.empty(len(x))

        def find_keys(part: slice) -> None:  # a stretch and a query each move by half of the slack
            slack = tie_slack(np.zeros(len(key[part])) if runs.whole else x[part], 2 * self.width, self.width)
            _find_keys(x[part], self.width, slack, -0.5 if stretches else 0.5, key[part])

        in_slices(find_keys, len(x))
        key, order = sort_with_order(key)
        size = len(key) + (int(np.searchsorted(key, self.h)) if stretches else 0)
        folded = Folded(np.empty(size, np.int32), *(np.empty(size) for _ in range(3)))
        _fill_folded(runs.readings, runs.rows, key, order, self.width, folded)
        return folded

    def _ranks(self, data: Runs, asked: Runs) -> Ranks:
        values, above = np.nan_to_num(data.readings), np.nan_to_num(asked.readings)
        above += tie_slack(above * (not asked.whole), self.width, self.width)
        return rank_within(values, above, above + self.h * self.width)

    def _sums(self, stretches: Folded, table: Floats, queries: Folded, places: Floats, ranks: Ranks | None) -> Floats:
        """Sum a `table` of stretches. `places` has their places, and then those of the queries."""
        distinct, which = occupied(places)
        asking = np.stack((queries.key, which[len(table) :]), axis=1, dtype=float)
        table[:, END], table[:, PLACE] = stretches.key, which[: len(table)]
        search = None if ranks is None else Search(stretches.rows, queries.rows, ranks, self.k - 1)
        return sum_over_neighbours(partial(add_sums, h=self.h, places=len(distinct) - 1), table, asking, 3, search)

    def _sums_by_block(
        self, stretches: Folded, weights: Floats, queries: Folded, readings: Floats, ranks: Ranks | None
    ) -> Floats:
        """`A`, `B` and `C`, each query's on a scale of its own, added up over blocks of places."""
        sums, scale = np.zeros((len(queries.key), 3)), np.full(len(queries.key), -np.inf)
        live = np.empty(0, np.intp)
        for members, entering in _blocks(stretches.place, queries.place, self.slope):
            block, block_weights = stretches.take(members), weights[members]
            live = np.sort(np.concatenate((live, entering)), kind="stable")
            behind = block.place.min() - queries.place[live]
            log_unit = (self.slope or 0.0) * behind
            # Blocks of an exponential come largest first, so a query is done once they no longer count.
            counts = (behind <= 0) & (log_unit + 3 * _BLOCK_RANGE > scale[live] if self.slope else True)
            live, log_unit = live[counts], log_unit[counts]
            if not len(live):
                continue
            if self.slope is None:
                part, log_unit[:] = self._place_sums(block, block_weights, queries.take(live), readings, ranks)
            else:
                part = self._exponential_sums(block, block_weights, queries.take(live), ranks)
            _add_scaled(part, log_unit, live, sums, scale)
        return sums

    def _exponential_sums(self, block: Folded, weights: Floats, queries: Folded, ranks: Ranks | None) -> Floats:
        """The sums in closed form, with `f = 1` at the start of the block. Uniform noise has the slope 0."""
        shape = _Exponential(self.slope or 0.0, block.place.min(), self.counting)
        table = np.empty((len(block.key), COLUMNS))
        in_slices(lambda part: _fill_table(block.take(part), weights[part], self.h, shape, table[part]), len(table))
        sums = self._sums(block, table, queries, np.concatenate((block.place, queries.place)), ranks)
        least = weights.min()
        in_slices(lambda part: _complete(queries.take(part), least, shape, sums[part]), len(sums))
        return sums

    def _place_sums(
        self, block: Folded, weights: Floats, queries: Folded, readings: Floats, ranks: Ranks | None
    ) -> tuple[Floats, float]:
        """The sums over the stretches of one place for any `f`, and the logarithm of their unit."""
        place = block.place[0]
        count = len(block.key)
        own = np.flatnonzero(queries.place == place)
        phases = np.concatenate((block.phase - self.h, block.phase)).clip(0, 1)
        phases = np.append(phases, queries.phase[own].clip(phases.min(), phases.max()))
        antiderivative, log_unit = _antiderivative(self.tilt, place * self.width, phases * self.width)
        table = np.empty((count, COLUMNS))
        table[:, IN_C] = table[:, IN_B] = weights
        table[:, OPENING], table[:, CLOSING] = weights * antiderivative[: 2 * count].reshape(2, count)
        sums = self._sums(block, table, queries, np.append(np.zeros(count), queries.place > place), ranks)
        sums[:, 1:] *= sums[:, 1:] > weights.min() / 2
        sums[own, 0] += sums[own, 2] * antiderivative[2 * count :]
        hit = np.flatnonzero(sums[:, 1] + sums[:, 2])
        at = readings[queries.rows[hit]] - (queries.place[hit] - place) * self.width
        inverse_f = np.zeros(len(sums))
        inverse_f[hit] = np.exp(-self.tilt.log_f(at) - log_unit)
        sums[:, 1] *= inverse_f
        sums[:, 2] *= inverse_f
        return sums, log_unit


def _antiderivative(tilt: TiltedWindow, origin: float, offsets: Floats) -> tuple[Floats, float]:
    """One of `1 / f` at `origin + offsets`, per width, and the logarithm of its unit.

    It starts from the end where `1 / f` is smaller, so that small integrals are not differences of large ones.
    """
    low, high = offsets.min(), offsets.max()
    logs = -tilt.log_f(origin + low + _INSIDE_ENDS * (high - low))
    if logs[0] <= logs[1]:
        sign, log_integrals = 1, tilt.log_integral(np.full(len(offsets), origin + low), offsets - low, -1)
    else:
        sign, log_integrals = -1, tilt.log_integral(origin + offsets, high - offsets, -1)
    return np.exp(log_integrals - logs.mean()) * (sign / tilt.width), float(logs.mean())


def _blocks(places: Floats, query_places: Floats, slope: float | None) -> Iterator[tuple[Ints, Ints]]:
    """The stretches of each block, and the queries that first need it. Without a `slope`, each place is a block."""
    span = 1 if slope is None else np.floor(_BLOCK_RANGE / abs(slope))
    labels, which = occupied(np.floor((places - places.min()) / span))
    members = _split_by(which, len(labels))
    if slope is not None and slope < 0:
        yield from zip_longest(members, [np.arange(len(query_places))], fillvalue=np.empty(0, np.intp))
        return
    firsts = [places[some].min() for some in members]
    entering = _split_by(np.searchsorted(firsts, query_places, "right"), len(labels) + 1)[1:]
    yield from zip(reversed(members), reversed(entering), strict=True)


def _split_by(labels: Ints, count: int) -> list[Ints]:
    order = np.argsort(labels.astype(np.min_scalar_type(count)), kind="stable")
    return np.split(order, np.cumsum(np.bincount(labels, minlength=count))[:-1])


@kernel
def _find_keys(x: Floats, width: float, slack: Floats, towards: float, key: Floats) -> None:
    for i in range(len(x)):
        moved = (x[i] - np.floor(x[i] / width) * width + towards * slack[i]) / width
        key[i] = min(moved - np.floor(moved), _LAST_PHASE)


@kernel
def _fill_folded(readings: Floats, rows: Ints, key: Floats, order: Ints, width: float, folded: Folded) -> None:
    for i in range(len(order)):
        folded.rows[i] = order[i] + rows[0] if rows[-1] - rows[0] < len(rows) else rows[order[i]]
    for i in range(len(order)):
        folded.phase[i] = readings[folded.rows[i]]
    for i in range(len(order)):
        place = np.rint(folded.phase[i] / width - key[i])
        folded.key[i] = key[i]
        folded.phase[i], folded.place[i] = (folded.phase[i] - place * width) / width, place
    for i in range(len(folded.key) - len(order)):
        again = len(order) + i
        folded.rows[again], folded.key[again] = folded.rows[i], key[i] + 1
        folded.phase[again], folded.place[again] = folded.phase[i] + 1, folded.place[i] - 1


@kernel
def _exponential_antiderivative(phase: float, slope: float) -> float:
    """One of `exp(slope * phase)` that is small where that is, so that small integrals keep their digits."""
    if abs(slope) < _NO_SLOPE:
        return phase
    return math.expm1(slope * phase) / slope if abs(slope) < _GENTLE_SLOPE else math.exp(slope * phase) / slope


@kernel
def _fill_table(stretches: Folded, weights: Floats, h: float, shape: _Exponential, table: Floats) -> None:
    slope, first, counting = shape
    for i in range(len(table)):
        phase = stretches.phase[i]
        weight = weights[i] * (math.exp(slope * (stretches.place[i] - first)) if slope else 1.0)
        table[i, IN_C], table[i, IN_B] = weights[i], weight
        if counting:  # a reading is counted where its stretch closes, and not again in the place before
            table[i, OPENING], table[i, CLOSING] = 0.0, weight * h * (stretches.key[i] < 1)
        else:
            table[i, OPENING] = weight * _exponential_antiderivative(max(phase - h, 0.0), slope)
            table[i, CLOSING] = weight * _exponential_antiderivative(min(phase, 1.0), slope)


@kernel
def _complete(queries: Folded, least_weight: float, shape: _Exponential, sums: Floats) -> None:
    slope, first, counting = shape
    for j in range(len(sums)):
        # Less than half a weight is the rounding error of adding weights and taking them away again.
        c = sums[j, 2] if sums[j, 2] > least_weight / 2 else 0.0
        if slope and c:
            c *= math.exp(slope * (queries.place[j] - first))
        inverse_f = math.exp(slope * queries.phase[j]) if slope else 1.0
        sums[j, 0] += 0.0 if counting else c * _exponential_antiderivative(queries.phase[j], slope)
        sums[j, 1], sums[j, 2] = sums[j, 1] * inverse_f, c * inverse_f


@kernel
def _add_scaled(part: Floats, log_unit: Floats, live: Ints, sums: Floats, scale: Floats) -> None:
    for i in range(len(live)):
        j = live[i]
        if part[i, 0] or part[i, 1] or part[i, 2]:
            larger = max(scale[j], log_unit[i])
            old, new = math.exp(scale[j] - larger), math.exp(log_unit[i] - larger)
            scale[j] = larger
            for column in range(3):
                sums[j, column] = old * sums[j, column] + new * part[i, column]


@kernel
def _clipped_ratios(sums: Floats, rows: Ints, found: Floats) -> None:
    for j in range(len(rows)):
        a, b, c = sums[j, 0], sums[j, 1], sums[j, 2]
        found[rows[j]] = min(max((a - b) / c, 0.0), 1.0) if c > 0 else a - b > _ZERO_SHARE * abs(a + b)
