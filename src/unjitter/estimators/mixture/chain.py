"""A reversible-jump Markov chain (Green, 1995) over mixtures of spikes and bumps.

The likelihood is Poisson's, with mass counted in rows, so a move touches only the windows under the components that
it changes. Lengths are in units of a typical window.
"""

from typing import NamedTuple

import numpy as np

from unjitter.numerics.arrays import Floats, Ints
from unjitter.numerics.jit import bare_kernel, helper

# Every window keeps this much mass, so that a row can be abandoned, at a price, and nothing divides by zero.
FLOOR = 1e-9
# A move costs about as much as this many windows, besides those that it touches; and so many to propose it.
OVERHEAD, _PROPOSING = 150, 50
# Loops run over whole vectors of this many windows, since a remainder costs more than the rest. Arrays are padded.
LANES = 8
# The prior probability of K components is proportional to K to the minus this.
COUNT_POWER = 1.5
# A bump is cut to the bounds, and must have this share within them.
LEAST_INSIDE = 0.05
# How often a bump is split in two. Merges are as frequent, and the other moves are of one component.
_SPLITS = 0.05
# The running shares of those moves; the rest change the kind. Births and deaths must be equally frequent.
_BIRTH, _DEATH, _REWEIGH, _SHIFT = 0.15, 0.3, 0.48, 0.66
_STRETCH, _STRETCH_FROM_START, _STRETCH_FROM_END = 0.77, 0.825, 0.88
# The running shares of those moves for which a partner makes up the mass, mean and variance; or the mass alone.
_KEEP_MOMENTS, _KEEP_MASS = 0.45, 0.65
# Steps come in all sizes, down to how well the rows can tell a mass, a width or a place. They are at most so many
# scales. A shift's scale is the deviation and so much more, over a power of the mass: for a bump, within this range.
_LONGEST_STEP, _SHIFT_SCALE, _LEAST_POWER, _POWER_RANGE = 3, 0.3, 0.2, 0.5
# A partner is no help, and costs much, if more windows lie between the two than they touch, and so many more.
_MOST_BETWEEN = 64
# A move reads at most so many random numbers, each at its own offset from the move's key.
_KEYS_PER_MOVE = 16
# Among more components than this, the search for the nearest would cost more than the move.
_MOST_SEARCHED = 256
_ENTRIES_PER_WINDOW = 8  # so many entries of a matrix cost as much as one window
_COUNTED = 1e-6  # a smaller change in a cell may be rounding error, which must not decide how long the chain runs
_BOX = 2.0  # the kind that is spread evenly


class Component(NamedTuple):
    """The kind is a line of the table of shapes, plus their number if the component is rounded to the lattice."""

    kind: float
    mass: float
    mean: float
    sd: float


# No mass means no component, and -1 no kind.
_NONE, _NO_KIND = Component(0.0, 0.0, 0.0, 0.0), -1.0
# What a move does: a component and what takes its place, and the same for a partner.
Edits = tuple[Component, Component, Component, Component]
# The places of those two in the mixture, the edits, and the proposal ratio with its Jacobian.
Move = tuple[int, int, Edits, float]


class BinnedLikelihood(NamedTuple):
    """Windows in ascending order, each the sum of pieces: line `s` of `low`, `high` and `factor` is the `s`-th.

    Lines from `pieces` on hold the same pieces as a component sees them that is rounded, by at most `rounding`. The
    last column holds the bounds, which `lowest` and `highest` repeat. `rise` is how much the tilt's
    logarithm changes across a piece. `reach` is the highest end so far. A spike beyond one of the `pins` lies on it,
    which gives a bound that can be an atom its prior probability. A spike is a box with the deviation `blur`, if any.

    With a `matrix`, the windows are cells, and `counts` are those of rows that each weigh the cells in their own way.
    Each line of `columns` gives a cell's first row, the one past its last, and where the matrix holds them.
    A negative count divides by a row's chance of being seen.
    """

    low: Floats
    high: Floats
    factor: Floats
    rise: Floats
    counts: Floats
    starts: Floats
    reach: Floats
    knots: Floats
    shapes: Floats
    pieces: int
    rounding: float
    lowest: float
    highest: float
    pins: tuple[float, float]
    blur: float
    matrix: Floats
    columns: Ints


class Prior(NamedTuple):
    """Means are Cauchy about 0. Masses are log-uniform, and so are deviations, between limits for each kind."""

    scale: float
    lightest: float
    heaviest: float
    narrowest: Floats
    widest: Floats


class State(NamedTuple):
    """Room for the components, how many there are of each kind with the prior's counts, and each row's mass.

    `change` is room for what a move does to the windows, and `row_change` to the rows, which without a matrix they are.
    """

    mixture: Floats
    kinds: Floats
    row_probability: Floats
    change: Floats
    row_change: Floats


@helper
def _uniform(key: int) -> float:
    """The `key`-th number of the SplitMix64 generator (Steele, Lea and Flood, 2014)."""
    z = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (np.int64(z >> np.uint64(11)) + 0.5) * 2.0**-53


@helper
def _rank(ascending: Floats, value: float) -> int:
    """How many are below `value`."""
    base, size = 0, len(ascending)
    while size > 1:
        half = size >> 1
        base += half * (ascending[np.uint64(base + half - 1)] < value)
        size -= half
    return base + (ascending[np.uint64(base)] < value)  # type: ignore[no-any-return]


@helper
def _load(table: Floats, k: int) -> Component:
    return Component(table[k, 0], table[k, 1], table[k, 2], table[k, 3])


@helper
def _store(table: Floats, k: int, component: Component) -> None:
    table[k, 0], table[k, 1], table[k, 2], table[k, 3] = component


@helper
def _extent(shapes: Floats, component: Component) -> tuple[int, float, float]:
    """The component's shape, and where it starts and ends."""
    kind, _, mean, sd = component
    shape = np.int64(kind) - len(shapes) * (kind >= len(shapes))
    return shape, mean - sd * shapes[shape, 0], mean + sd * shapes[shape, 1]  # type: ignore[return-value]


@helper
def _pinned(binned: BinnedLikelihood, component: Component) -> Component:
    kind, mass, mean, sd = component
    if sd > 0:
        return component
    return Component(_BOX if binned.blur else kind, mass, min(max(mean, binned.pins[0]), binned.pins[1]), binned.blur)


@helper
def _span(binned: BinnedLikelihood, component: Component) -> tuple[int, int]:
    """The windows that a component can touch."""
    if component.mass == 0:
        return binned.low.shape[1], 0
    _, start, end = _extent(binned.shapes, component)
    margin = binned.rounding * (component.kind >= len(binned.shapes))
    first, stop = _rank(binned.reach, start - margin), _rank(binned.starts, end + margin)
    return first & -LANES, (stop + LANES - 1) & -LANES


@helper
def _add_line(
    binned: BinnedLikelihood, line: int, component: Component, mass: float, first: int, stop: int, out: Floats
) -> None:
    low, high, factor = binned.low[line], binned.high[line], binned.factor[line]
    shape, start, end = _extent(binned.shapes, component)
    if shape == 0 and binned.pieces > 1:
        # A spike feels how the tilt changes within a piece, which a bump averages out.
        # Ends that were moved to knots are true to the middle of each cell.
        rise = binned.rise[line]
        k = _rank(binned.knots, start) if len(binned.knots) else 0
        if 0 < k < len(binned.knots) and binned.knots[k] - binned.knots[k - 1] < 1:
            start = (binned.knots[k] + binned.knots[k - 1]) / 2
        for i in range(np.uint64(first), np.uint64(stop)):
            inside = (low[i] < start) & (start <= high[i])
            by = rise[i] * ((start - low[i]) / (high[i] - low[i]) - 0.5) if inside and rise[i] else 0.0
            out[i] += mass * factor[i] * inside * (1 + by + by * by / 2 - rise[i] * rise[i] / 24)
        return
    if shape == 0:
        for i in range(np.uint64(first), np.uint64(stop)):
            out[i] += mass * factor[i] * ((low[i] < start) & (start <= high[i]))
        return
    middle, slope = (start + end) / 2, 2 / (end - start)
    c = binned.shapes[shape]
    c1, c2, c3, c4, c5, c6, c7, c8 = c[2], c[3], c[4], c[5], c[6], c[7], c[8], c[9]
    c9, c10, c11, c12, c13, c14, c15 = c[10], c[11], c[12], c[13], c[14], c[15], c[16]

    def integral(place: float) -> float:
        u = (place - middle) * slope
        u = -1.0 if u < -1 else (1.0 if u > 1 else u)
        v = u * u
        odd = c1 + v * (c3 + v * (c5 + v * (c7 + v * (c9 + v * (c11 + v * (c13 + v * c15))))))
        even = c2 + v * (c4 + v * (c6 + v * (c8 + v * (c10 + v * (c12 + v * c14)))))
        return u * odd + v * even  # type: ignore[no-any-return]

    for i in range(np.uint64(first), np.uint64(stop)):
        out[i] += mass * factor[i] * (integral(high[i]) - integral(low[i]))


@helper
def _add(binned: BinnedLikelihood, component: Component, sign: float, span: tuple[int, int], out: Floats) -> bool:
    """Add the mass that a component, cut to the bounds, puts in each window; unless it lies mostly outside them."""
    line = binned.pieces if component.kind >= len(binned.shapes) else 0
    mass = sign * component.mass
    _, start, end = _extent(binned.shapes, component)
    if start - binned.rounding <= binned.lowest or end + binned.rounding >= binned.highest:
        bounds = binned.low.shape[1] - 1
        out[bounds] = 0.0
        _add_line(binned, line, component, 1.0, bounds, bounds + 1, out)
        if out[bounds] < LEAST_INSIDE:
            return False
        mass /= out[bounds]
    for piece in range(binned.pieces):
        _add_line(binned, line + piece, component, mass, span[0], span[1], out)
    return True


@helper
def _weigh_cells(binned: BinnedLikelihood, cells: Floats, first: int, stop: int, out: Floats) -> int:
    """Add the matrix times the masses of some cells, and count the entries that this took."""
    entries = 0
    for cell in range(first, stop):
        mass = cells[cell]
        if mass != 0:
            top, size = np.uint64(binned.columns[cell, 0]), np.uint64(binned.columns[cell, 1] - binned.columns[cell, 0])
            offset = np.uint64(binned.columns[cell, 2])
            for i in range(size):
                out[top + i] += mass * binned.matrix[offset + i]
            entries += np.int64(size) * (abs(mass) > _COUNTED)
    return entries


@helper
def _log_likelihood_ratio(counts: Floats, row_probability: Floats, change: Floats, first: int, stop: int) -> float:
    """The sum of counts * log(1 + change / row_probability). The library's logarithm would not vectorise."""
    total = 0.0
    for i in range(np.uint64(first), np.uint64(stop)):
        after = row_probability[i] + change[i]
        bits = np.float64((after if after > FLOOR else FLOOR) / row_probability[i]).view(np.int64)
        power = (bits - 0x3FE6A09E667F3BCD) >> 52  # leaves a factor between 1/sqrt(2) and sqrt(2)
        rest = np.int64(bits - (power << 52)).view(np.float64)
        z = (rest - 1) / (rest + 1)
        v = z * z
        series = 2 + v * (2 / 3 + v * (2 / 5 + v * (2 / 7 + v * (2 / 9 + v * (2 / 11)))))
        total += counts[i] * (np.log(2.0) * power + z * series)
    return total


@helper
def _log_sd_range(prior: Prior, kind: float) -> float:
    """The range of the logarithm of a kind's deviation: 1 for a spike, which has none."""
    k = np.int64(kind)
    return np.log(prior.widest[k] / prior.narrowest[k]) if k else 1.0


@helper
def _prior_density(prior: Prior, component: Component) -> float:
    """The prior's density of the mean. Of the mass and deviation it asks only that they be within their limits."""
    kind, mass, mean, sd = component
    if mass == 0:
        return 1.0
    k = np.int64(kind)
    if not (prior.lightest <= mass <= prior.heaviest and prior.narrowest[k] <= sd <= prior.widest[k]):
        return 0.0
    return prior.scale / np.pi / (prior.scale * prior.scale + mean * mean)


@helper
def _count_odds(count: int) -> float:
    """The prior odds of one more component."""
    return (count / (count + 1)) ** COUNT_POWER  # type: ignore[no-any-return]


@helper
def _birth_odds(places: Floats, mean: float, count: int) -> float:
    """For a birth among `count` others: the prior odds of one more, over the density with which it is proposed."""
    k = _rank(places, mean)
    if k == 0 or k == len(places):
        return np.inf
    return _count_odds(count) * (len(places) - 1) * (places[k] - places[k - 1])  # type: ignore[no-any-return]


@helper
def _draw_kind(kinds: Floats, others: int, left_out: tuple[float, float], joined: float, key: int) -> float:
    """A kind from Polya's urn, given the `others`: the components less two kinds and plus one."""
    left = _uniform(key) * (kinds[-1] + others)
    last = 0
    for kind in range(len(kinds) - 1):
        share = kinds[kind] - (kind == left_out[0]) - (kind == left_out[1]) + (kind == joined)
        last = kind if share > 0 else last
        left -= share
        if left < 0:
            break
    return last * 1.0


@helper
def _draw_sd(prior: Prior, kind: float, key: int) -> float:
    return prior.narrowest[np.int64(kind)] * np.exp(_log_sd_range(prior, kind) * _uniform(key))  # type: ignore[no-any-return]


@helper
def _propose(
    shapes: Floats, prior: Prior, places: Floats, kinds: Floats, count: int, old: Component, key: int
) -> tuple[Component, Component, float]:
    """A birth, a death or a change: the component before and after, and the proposal ratio."""
    kind, mass, mean, sd = old
    move = _uniform(key)
    if move < _BIRTH:
        kind = _draw_kind(kinds, count, (_NO_KIND, _NO_KIND), _NO_KIND, key + 4)
        place = _uniform(key + 2) * (len(places) - 1)
        k = np.int64(place)
        mean = places[k] + (place - k) * (places[k + 1] - places[k])
        mass = prior.lightest * (prior.heaviest / prior.lightest) ** _uniform(key + 3)
        return _NONE, Component(kind, mass, mean, _draw_sd(prior, kind, key + 1)), _birth_odds(places, mean, count)
    if move < _DEATH:
        return old, _NONE, 1 / _birth_odds(places, mean, count - 1) if count > 1 else 0.0
    if move > _STRETCH_FROM_END:
        kind = _draw_kind(kinds, count - 1, (kind, _NO_KIND), _NO_KIND, key + 4)
        k, was = np.int64(kind), np.int64(old.kind)
        if k == was:
            return old, old, 0.0
        if max(prior.narrowest[k], prior.narrowest[was]) < min(prior.widest[k], prior.widest[was]):
            # The deviation can be kept, though its prior density changes.
            return old, Component(kind, mass, mean, sd), _log_sd_range(prior, old.kind) / _log_sd_range(prior, kind)
        return old, Component(kind, mass, mean, _draw_sd(prior, kind, key + 1)), 1.0
    fineness = _uniform(key + 1)
    step = _LONGEST_STEP * (_uniform(key + 2) - _uniform(key + 3))
    if move >= _REWEIGH and (move < _SHIFT or sd == 0):
        step *= (sd + _SHIFT_SCALE) * (1 + mass) ** -(fineness if sd == 0 else _LEAST_POWER + _POWER_RANGE * fineness)
        return old, Component(kind, mass, mean + step, sd), 1.0
    stretch = np.exp(step * (prior.lightest / prior.heaviest) ** (fineness / 2))
    if move < _REWEIGH:
        return old, Component(kind, mass * stretch, mean, sd), 1.0
    _, start, end = _extent(shapes, old)
    pivot = mean if move < _STRETCH else (start if move < _STRETCH_FROM_START else end)
    return old, Component(kind, mass, pivot + stretch * (mean - pivot), stretch * sd), 1.0


@helper
def _pooled(one: Component, other: Component, kind: float) -> Component:
    """The component with the mass, mean and variance of two."""
    mass = one.mass + other.mass
    apart = other.mean - one.mean
    share = one.mass / mass
    variance = share * one.sd**2 + (1 - share) * other.sd**2 + share * (1 - share) * apart**2
    return Component(kind, mass, other.mean - share * apart, np.sqrt(variance))


@helper
def _split(whole: Component, first: float, second: float, key: int) -> tuple[Component, Component]:
    """Two components of the given kinds that pool to the whole (Richardson and Green, 1997).

    Uniform draws give the first's share of the mass, the share of the variance that lies between the two, and the
    first's share of the rest. A spike takes none.
    """
    _, mass, mean, sd = whole
    share = _uniform(key)
    between = _uniform(key + 1) if first + second > 0 else 1.0
    within = _uniform(key + 2) if first * second > 0 else 1.0 * (first > 0)
    apart = np.copysign(sd * np.sqrt(between / (share * (1 - share))), _uniform(key + 3) - 0.5)
    rest = sd * np.sqrt(1 - between)
    return (
        Component(first, share * mass, mean - (1 - share) * apart, rest * np.sqrt(within / share)),
        Component(second, (1 - share) * mass, mean + share * apart, rest * np.sqrt((1 - within) / (1 - share))),
    )


@helper
def _split_odds(prior: Prior, whole: Component, one: Component, other: Component, count: int) -> float:
    """A split's proposal ratio, where there were `count` components before it."""
    share = one.mass / whole.mass
    apart = abs(other.mean - one.mean)
    first, second = share * (one.sd / whole.sd) ** 2, (1 - share) * (other.sd / whole.sd) ** 2
    between, within = share * (1 - share) * (apart / whole.sd) ** 2, first + second
    jacobian = apart / (share * (1 - share))
    if within > 0:
        jacobian /= 2 * between * within
    if first * second > 0:
        jacobian /= 2 * first * second / within**2
    ranges = np.log(prior.heaviest / prior.lightest) * _log_sd_range(prior, one.kind) * _log_sd_range(prior, other.kind)
    sides = 2
    return _count_odds(count) * count * sides * jacobian * _log_sd_range(prior, whole.kind) / ranges  # type: ignore[no-any-return]


@helper
def _compensate(partner: Component, old: Component, new: Component, moments: bool) -> tuple[Component, float]:
    """Change a partner so that the mixture keeps its mass, and perhaps its mean and variance; and the Jacobian."""
    kind, mass, mean, sd = partner
    after = mass + old.mass - new.mass
    if not moments:
        return Component(kind, after, mean, sd), mass / after
    leaves, joins = old.mean - mean, new.mean - mean
    shift = (old.mass * leaves - new.mass * joins) / after
    squares = old.mass * (leaves * leaves + old.sd * old.sd) - new.mass * (joins * joins + new.sd * new.sd)
    variance = (mass * sd * sd + squares) / after - shift * shift
    if not (after > 0 and variance > 0):
        return partner, 0.0
    shrink = mass / after
    return Component(kind, after, mean + shift, np.sqrt(variance)), shrink * shrink * shrink * sd * sd / variance


@helper
def _attempt(binned: BinnedLikelihood, state: State, edits: Edits, needed: float) -> tuple[bool, int]:
    """Swap two components for two others if the log-likelihood gains what is needed; and count the windows touched."""
    row_probability, change = state.row_probability, state.change
    old, new, partner, new_partner = edits
    edits = _pinned(binned, old), _pinned(binned, new), _pinned(binned, partner), _pinned(binned, new_partner)
    spans = (_span(binned, edits[0]), _span(binned, edits[1]), _span(binned, edits[2]), _span(binned, edits[3]))
    first, stop = binned.low.shape[1], 0
    touched = 0
    for start, end in spans:
        first, stop = min(first, start), max(stop, end)
        touched += max(end - start, 0)
    if 2 * touched + _MOST_BETWEEN < stop - first:
        return False, 0
    for i in range(np.uint64(first), np.uint64(stop)):
        change[i] = 0.0
    for e in range(4):
        if edits[e].mass > 0 and not _add(binned, edits[e], 1.0 if e & 1 else -1.0, spans[e], change):
            return False, touched
    if len(binned.matrix) and first < stop:
        cells, first_cell, stop_cell = change, first, stop
        change, first, stop = state.row_change, binned.columns[first, 0], binned.columns[stop - 1, 1]
        for i in range(np.uint64(first), np.uint64(stop)):
            change[i] = 0.0
        touched += stop - first + _weigh_cells(binned, cells, first_cell, stop_cell, change) // _ENTRIES_PER_WINDOW
    if not _log_likelihood_ratio(binned.counts, row_probability, change, first, stop) > needed:
        return False, touched
    for i in range(np.uint64(first), np.uint64(stop)):
        after = row_probability[i] + change[i]
        row_probability[i] = after if after > FLOOR else FLOOR
    return True, touched


@helper
def _nearest(mixture: Floats, count: int, mean: float, j: int, h: int) -> tuple[int, float]:
    """Which component but `j` and `h` has the nearest mean, and how far that is."""
    nearest, distance = -1, np.inf
    for k in range(count):
        if abs(_load(mixture, k).mean - mean) < distance and k != j and k != h:
            nearest, distance = k, abs(_load(mixture, k).mean - mean)
    return nearest, distance


@helper
def _split_or_merge(prior: Prior, state: State, count: int, j: int, splitting: bool, key: int) -> Move:
    """Component `j` merges with its nearest neighbour, so a split must leave its second part nearest to its first."""
    mixture, kinds = state.mixture, state.kinds
    old = _load(mixture, j)
    if splitting and old.sd > 0 and count <= _MOST_SEARCHED:
        first = _draw_kind(kinds, count - 1, (old.kind, _NO_KIND), _NO_KIND, key + 4)
        one, other = _split(old, first, _draw_kind(kinds, count, (old.kind, _NO_KIND), first, key + 5), key)
        if abs(other.mean - one.mean) < _nearest(mixture, count, one.mean, j, j)[1]:
            return j, count, (old, one, _NONE, other), _split_odds(prior, old, one, other, count)
    elif not splitting and 1 < count <= _MOST_SEARCHED + 1:
        h = _nearest(mixture, count, old.mean, j, j)[0]
        other = _load(mixture, h)
        whole = _pooled(old, other, _draw_kind(kinds, count - 2, (old.kind, other.kind), _NO_KIND, key + 4))
        if whole.kind > 0 and other.mean != old.mean:
            return j, h, (old, whole, other, _NONE), 1 / _split_odds(prior, whole, old, other, count - 1)
    return j, j, (_NONE, _NONE, _NONE, _NONE), 0.0


@helper
def _choose_move(shapes: Floats, prior: Prior, places: Floats, state: State, count: int, key: int) -> Move:
    """A split or a merge; or a move of one component, for which a partner, random or the nearest, may make up."""
    mixture = state.mixture
    j = int(_uniform(key + 8) * count)
    move = _uniform(key + 12)
    if move < 2 * _SPLITS:
        return _split_or_merge(prior, state, count, j, move < _SPLITS, key)
    old, new, odds = _propose(shapes, prior, places, state.kinds, count, _load(mixture, j), key)
    j = j if old.mass > 0 else count
    others = count - (old.mass > 0)
    mode = _uniform(key + 9)
    if not (others > 0 and odds > 0 and mode < _KEEP_MASS):
        return j, j, (old, new, _NONE, _NONE), odds
    before, after = old.mean if old.mass > 0 else new.mean, new.mean if new.mass > 0 else old.mean
    near = 1 < others <= _MOST_SEARCHED and _uniform(key + 13) < 0.5
    h = int(_uniform(key + 10) * others)
    h = _nearest(mixture, count, before, j, j)[0] if near else h + (h >= j)
    partner = _load(mixture, h)
    moments = mode < _KEEP_MOMENTS and partner.sd > 0
    if not moments and old.mass == new.mass:  # there is nothing to make up for
        return j, j, (old, new, _NONE, _NONE), 0.0 if near else odds
    new_partner, jacobian = _compensate(partner, old, new, moments)
    if near and not abs(new_partner.mean - after) < _nearest(mixture, count, after, j, h)[1]:
        jacobian = 0.0  # there would be no way back
    return j, h, (old, new, partner, new_partner), odds * jacobian


@helper
def _replace(state: State, count: int, k: int, old: Component, new: Component) -> int:
    """Edit place `k` of the mixture, and return how many components there then are."""
    state.kinds[np.int64(old.kind)] -= old.mass > 0
    state.kinds[np.int64(new.kind)] += new.mass > 0
    count += (new.mass > 0) - (old.mass > 0)
    if new.mass > 0 or old.mass > 0:
        _store(state.mixture, k, new if new.mass > 0 else _load(state.mixture, count))
    return count


@bare_kernel
def run(
    binned: BinnedLikelihood,
    prior: Prior,
    places: Floats,
    state: State,
    count: int,
    key: int,
    moves: int,
    work: float,
    draws: Floats,
) -> tuple[int, int]:
    """Add `count` components to `state.row_probability`, then make so many `moves`, or fewer if `work` runs out.

    `draws` takes mixtures at even numbers of moves: at even amounts of work, costly mixtures would be drawn too often.
    Returns how many components there are, and the moves made. `places` are even quantiles of where to try births.
    """
    mixture = state.mixture
    for k in range(count):
        component = _pinned(binned, _load(mixture, k))
        _add(
            binned,
            component,
            1.0,
            _span(binned, component),
            state.change if len(binned.matrix) else state.row_probability,
        )
    _weigh_cells(binned, state.change, 0, len(binned.columns), state.row_probability)
    made = drawn = 0
    while made < moves and work > 0:
        made += 1
        key += _KEYS_PER_MOVE
        work -= _PROPOSING
        j, h, edits, odds = _choose_move(binned.shapes, prior, places, state, count, key)
        old, new, partner, new_partner = edits
        odds *= _prior_density(prior, new) / _prior_density(prior, old)
        odds *= _prior_density(prior, new_partner) / _prior_density(prior, partner)
        if odds > 0 and (new.mass == 0 or j < len(mixture)) and (new_partner.mass == 0 or h < len(mixture)):
            needed = np.log(_uniform(key + 11) / odds) + new.mass + new_partner.mass - old.mass - partner.mass
            accepted, touched = _attempt(binned, state, edits, needed)
            work -= OVERHEAD - _PROPOSING + touched * binned.pieces / 2
            if accepted:
                # A death moves the last component, so it comes after the other edit.
                if new.mass > 0:
                    count = _replace(state, _replace(state, count, j, old, new), h, partner, new_partner)
                else:
                    count = _replace(state, _replace(state, count, h, partner, new_partner), j, old, new)
        while drawn < len(draws) and (drawn + 1) * moves <= made * len(draws):
            for k in range(count):
                _store(draws[drawn], k, _load(mixture, k))
            drawn += 1
    return count, made
