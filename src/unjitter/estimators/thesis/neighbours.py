"""Which runs of values lie in a box around each of many others, as a few large groups in place of all pairs.

This is Bentley's multidimensional divide and conquer (1980), with a dimension for each lag. A group is halved on the
rank of its items at one lag. The queries whose range holds a whole half take it on to the next lag. Small groups are
compared pair by pair, which vector instructions do faster than they could be halved.
"""

import time
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unjitter.numerics.arrays import Floats, Ints
from unjitter.numerics.jit import kernel
from unjitter.numerics.sorting import sort_with_order
from unjitter.numerics.threads import ROWS_PER_TASK, in_threads

# A row here is several times the usual work, so threads pay sooner.
ROWS_FOR_THREADS = ROWS_PER_TASK // 4
# Threads cannot be interrupted, so they return this often for Ctrl-C.
_SECONDS_AT_ONCE = 0.4
# Visiting one member of a group costs as much as comparing this many pairs. With many lags left each halving makes many
# groups, so that cost doubles for each of a few lags; and after as many, a mask is often empty.
_PAIRS_PER_MEMBER, _FEW_LAGS = 250, 3
# Groups are handed out a few at a time, so that their members stay in the processor's cache.
_MEMBERS_AT_ONCE, _PAIRS_AT_ONCE = 1 << 16, 1 << 22

# Each line of a mask is padded to a multiple of this, so that loops over it have no remainder to do one at a time.
LANES = 32
Mask = NDArray[np.uint8]
NO_MASK = np.empty(0, np.uint8)


class Ranks(NamedTuple):
    """The rank of each row's value, and the ranks from `low` up to `high` that each row of queries accepts."""

    rank: Ints
    low: Ints
    high: Ints


class Groups(NamedTuple):
    """Group `g` has the items `items[0, item_ends[g]:item_ends[g + 1]]`, in their given order. Queries likewise.

    Further lines of `items` and `queries` hold the `Ranks` at the lag being halved.
    """

    items: Ints
    item_ends: Ints
    queries: Ints
    query_ends: Ints

    def part(self, first: int, stop: int) -> "Groups":
        return self._replace(item_ends=self.item_ends[first : stop + 1], query_ends=self.query_ends[first : stop + 1])


# Takes groups, a mask, the tables of items and of queries, and the sums to add to. The mask is empty where every pair
# counts, and otherwise has a byte for each pair, query by query.
Add = Callable[[Groups, Mask, Floats, Floats, Floats], None]


def rank_within(values: Floats, above: Floats, upto: Floats) -> Ranks:
    """Ranks for queries that accept the values in `(above, upto]`, where both ends ascend together."""
    large = len(values) > ROWS_FOR_THREADS
    (ordered, order), (_, query_order) = in_threads(sort_with_order, [values, above], large)
    rank = np.empty(len(values), np.int32)
    rank[order] = np.maximum.accumulate(np.arange(len(values), dtype=np.int32) * (ordered != np.roll(ordered, 1)))
    low, high = in_threads(lambda ends: _count_upto(ordered, ends.take(query_order), query_order), [above, upto], large)
    return Ranks(rank, low, high)


@kernel
def _count_upto(ordered: Floats, limits: Floats, rows: Ints) -> Ints:
    """`searchsorted(ordered, limits, "right")` by one merge, for limits that ascend but for rounding."""
    counts = np.empty(len(limits), np.int32)
    count = 0
    for i in range(len(limits)):
        while count > 0 and ordered[count - 1] > limits[i]:
            count -= 1
        while count < len(ordered) and ordered[count] <= limits[i]:
            count += 1
        counts[rows[i]] = count
    return counts


def sum_over_neighbours(add: Add, items: Floats, queries: Floats, columns: int, search: "Search | None") -> Floats:
    """A line of sums for each query, over the items that the `search` matches with it; without one, over all."""
    sums = np.zeros((len(queries), columns))
    large = len(queries) > ROWS_FOR_THREADS
    if search is None:
        every_item, every_query = (np.arange(len(table), dtype=np.int32) for table in (items, queries))
        halves = np.array_split(every_query, 2 if large else 1)
        in_threads(lambda some: add(_one_group(every_item, some), NO_MASK, items, queries, sums), halves)
        return sums
    (items, item_rows, item_slots), (queries, query_rows, query_slots) = in_threads(
        lambda side: _stored_by_rank(*side),
        [(items, search.item_rows, search.ranks.rank), (queries, search.query_rows, search.ranks.low)],
        large,
    )
    stored = search._replace(item_rows=item_rows, query_rows=query_rows)
    early = query_slots < len(queries) // (2 if large else 1)
    searches = [stored.matches(item_slots, query_slots[some]) for some in (early, ~early)]

    def work_a_while(matches: Iterator[tuple[Groups, Mask]]) -> bool:
        """Whether work is left."""
        deadline = time.monotonic() + _SECONDS_AT_ONCE
        for groups, mask in matches:
            add(groups, mask, items, queries, sums)
            if time.monotonic() > deadline:
                return True
        return False

    while any(in_threads(work_a_while, searches, large)):
        pass
    return sums.take(query_slots, axis=0)


def _stored_by_rank(table: Floats, rows: Ints, ranks: Ints) -> tuple[Floats, Ints, Ints]:
    """A table and its rows in the order of the first lag, which keeps a group together in memory; and their slots."""
    numbers = np.arange(len(rows), dtype=np.int32)
    # A stable argsort, but much faster: row numbers ride in the low bits, which the cast keeps.
    order = np.sort(ranks.take(rows - 1).astype(np.int64) << 32 | numbers).astype(np.int32)
    slots = np.empty_like(numbers)
    slots[order] = numbers
    return table.take(order, axis=0), rows.astype(np.int32, copy=False).take(order), slots


def _one_group(items: Ints, queries: Ints) -> Groups:
    group = _room(1, len(items), len(queries))
    group.items[0, :-1], group.item_ends[1] = items, len(items)
    group.queries[0, :-1], group.query_ends[1] = queries, len(queries)
    return group


def _room(groups: int, items: int, queries: int) -> Groups:
    item_ends, query_ends = np.zeros((2, groups + 1), np.int64)
    return Groups(np.empty((2, items + 1), np.int32), item_ends, np.empty((3, queries + 1), np.int32), query_ends)


class Search(NamedTuple):
    """Matches a query with an item if it accepts the item's rank at each of 1 to `lags` rows before their own."""

    item_rows: Ints
    query_rows: Ints
    ranks: Ranks
    lags: int

    def matches(self, items: Ints, queries: Ints) -> Iterator[tuple[Groups, Mask]]:
        """Groups, with their masks, that hold each matching pair once."""
        everything = _one_group(items, queries)
        _load_ranks(everything, self, 1)
        pending = [(everything, 1)]
        while pending:
            groups, lag = pending.pop()
            whole, small, halves = _halve(groups, _PAIRS_PER_MEMBER * 2 ** min(self.lags - lag, _FEW_LAGS))
            members = halves.item_ends + halves.query_ends
            pending += [(part, lag) for part in _batches(halves, members, _MEMBERS_AT_ONCE)]
            pairs = np.append(0, np.cumsum(np.diff(small.item_ends) * np.diff(small.query_ends)))
            for part in _batches(small, pairs, _PAIRS_AT_ONCE):
                yield part, _compare(part, self, lag)
            if len(whole.item_ends) > 1 and lag < self.lags:
                _load_ranks(whole, self, lag + 1)
                pending.append((whole, lag + 1))
            elif len(whole.item_ends) > 1:
                yield whole, NO_MASK


def _batches(groups: Groups, running_size: Ints, limit: int) -> Iterator[Groups]:
    inner = np.flatnonzero(np.diff(running_size[:-1] // limit)) + 1 if running_size[-1] > limit else ()
    cuts = [0, *inner, len(running_size) - 1]
    return (groups.part(first, stop) for first, stop in pairwise(cuts) if first < stop)


def _halve(groups: Groups, pairs_per_member: int) -> tuple[Groups, Groups, Groups]:
    """Groups in which every pair matches at this lag, small groups, and the halves of the rest."""
    count = len(groups.item_ends) - 1
    items, queries = (int(ends[-1] - ends[0]) for ends in (groups.item_ends, groups.query_ends))
    whole, small, halves = (_room(copies * count, items, copies * queries) for copies in (1, 1, 2))
    wholes, smalls, halved = _deal(groups, pairs_per_member, whole, small, halves)
    return whole.part(0, wholes), small.part(0, smalls), halves.part(0, halved)


@kernel
def _deal(groups: Groups, pairs_per_member: int, whole: Groups, small: Groups, halves: Groups) -> tuple[int, int, int]:
    """Every selection writes first and then advances by its condition, so that there is no branch to mispredict."""
    wholes = smalls = halved = 0
    for g in range(len(groups.item_ends) - 1):
        first, stop = groups.item_ends[g], groups.item_ends[g + 1]
        item, rank = groups.items[0][first:stop], groups.items[1][first:stop]
        first, stop = groups.query_ends[g], groups.query_ends[g + 1]
        query, low, high = groups.queries[0][first:stop], groups.queries[1][first:stop], groups.queries[2][first:stop]
        least = most = rank[0]
        for i in range(len(item)):
            least, most = min(least, rank[i]), max(most, rank[i])
        covering = touching = 0
        for j in range(len(query)):
            covering += (low[j] <= least) & (high[j] > most)
            touching += (low[j] <= most) & (high[j] > least)
        if covering:
            into = whole.items[0][whole.item_ends[wholes] :]
            for i in range(len(item)):
                into[i] = item[i]
            at = whole.query_ends[wholes]
            for j in range(len(query)):
                whole.queries[0, np.uint64(at)] = query[j]
                at += (low[j] <= least) & (high[j] > most)
            wholes += 1
            whole.item_ends[wholes], whole.query_ends[wholes] = whole.item_ends[wholes - 1] + len(item), at
        pairs = len(item) * (touching - covering)
        is_small = pairs <= min(pairs_per_member * (len(item) + touching - covering), _PAIRS_AT_ONCE)
        middle = most if is_small else (least + most) // 2
        for side in range(2 - is_small if pairs else 0):
            out, place = (small, smalls) if is_small else (halves, halved)
            start, end = (middle + 1, most) if side else (least, middle)
            at = out.query_ends[place]
            for j in range(len(query)):
                to = np.uint64(at)
                out.queries[0, to], out.queries[1, to], out.queries[2, to] = query[j], low[j], high[j]
                at += (low[j] <= end) & (high[j] > start) & ((low[j] > least) | (high[j] <= most))
            if at > out.query_ends[place]:
                out.query_ends[place + 1] = at
                at = out.item_ends[place]
                for i in range(len(item)):
                    out.items[0, np.uint64(at)], out.items[1, np.uint64(at)] = item[i], rank[i]
                    at += (rank[i] >= start) & (rank[i] <= end)
                out.item_ends[place + 1] = at
                smalls, halved = smalls + is_small, halved + (not is_small)
    return wholes, smalls, halved


@kernel
def _load_ranks(groups: Groups, search: Search, lag: int) -> None:
    for i in range(groups.item_ends[0], groups.item_ends[-1]):
        groups.items[1, i] = search.ranks.rank[search.item_rows[groups.items[0, i]] - lag]
    for j in range(groups.query_ends[0], groups.query_ends[-1]):
        row = search.query_rows[groups.queries[0, j]] - lag
        groups.queries[1, j], groups.queries[2, j] = search.ranks.low[row], search.ranks.high[row]


def _compare(groups: Groups, search: Search, first_lag: int) -> Mask:
    """The mask of the pairs that match at every lag from `first_lag` on. This overwrites the groups' ranks."""
    sizes = -(-np.diff(groups.item_ends) // LANES) * LANES
    mask = np.ones(sizes @ np.diff(groups.query_ends), np.uint8)
    for lag in range(first_lag, search.lags + 1):
        if lag > first_lag + _FEW_LAGS and not mask.any():
            break
        if lag > first_lag:
            _load_ranks(groups, search, lag)
        _rule_out(groups, mask)
    return mask


@kernel
def _rule_out(groups: Groups, mask: Mask) -> None:
    at = np.uint64(0)
    for g in range(len(groups.item_ends) - 1):
        given = groups.items[1][groups.item_ends[g] : groups.item_ends[g + 1]]
        rank = np.empty(-(-len(given) // LANES) * LANES, np.int32)
        for i in range(len(rank)):
            rank[i] = given[i] if i < len(given) else -1
        for j in range(groups.query_ends[g], groups.query_ends[g + 1]):
            low, high = groups.queries[1, j], groups.queries[2, j]
            for i in range(len(rank)):
                mask[at + np.uint64(i)] &= np.uint8((rank[i] >= low) & (rank[i] < high))
            at += np.uint64(len(rank))
