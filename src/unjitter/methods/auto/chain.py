"""A reversible-jump Markov chain (Green, 1995) over mixtures of spikes and bumps.

The likelihood is Poisson's, with mass counted in rows, so a move touches only the windows under the components that
it changes. Lengths are in units of a typical window.
"""

from typing import NamedTuple

import numpy as np

from unjitter.core.arrays import Floats
from unjitter.core.jit import bare_kernel, helper

# Kind, mass, mean and standard deviation. The kind is a line of the table of shapes, plus the number of shapes if the
# component is rounded to the lattice. No mass means no component.
Component = tuple[float, float, float, float]
_NONE = (0.0, 0.0, 0.0, 0.0)

# Every window keeps this much mass, so that a row can be abandoned, at a price, and nothing divides by zero.
FLOOR = 1e-9
# A move costs about as much as this many windows, besides those that it touches.
OVERHEAD = 150
# Loops run over whole vectors of this many windows, since a remainder costs more than the rest. Arrays are padded.
LANES = 8


class Evidence(NamedTuple):
    """Windows in ascending order, each the sum of pieces: line `s` of `low`, `high` and `factor` is the `s`-th.

    Lines from `pieces` on hold the same pieces as a component sees them that is rounded, by at most `rounding`. The
    last column holds the bounds, which `lowest` and `highest` repeat. `rise` is how much the tilt's
    logarithm changes across a piece. `reach` is the highest end so far.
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


class Prior(NamedTuple):
    """Means are Cauchy about 0. Masses and deviations are log-uniform, over `masses` and `scales` powers of e."""

    spread: float
    lightest: float
    masses: float
    narrowest: float
    scales: float


class State(NamedTuple):
    """The components, how many there are of each kind with the prior's counts, and the mass in each window."""

    mixture: Floats
    kinds: Floats
    covered: Floats
    change: Floats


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
    return table[k, 0], table[k, 1], table[k, 2], table[k, 3]


@helper
def _store(table: Floats, k: int, component: Component) -> None:
    table[k, 0], table[k, 1], table[k, 2], table[k, 3] = component


@helper
def _extent(shapes: Floats, component: Component) -> tuple[int, float, float]:
    """The component's shape, and where it starts and ends."""
    kind, _, mean, deviation = component
    shape = np.int64(kind) - len(shapes) * (kind >= len(shapes))
    return shape, mean - deviation * shapes[shape, 0], mean + deviation * shapes[shape, 1]  # type: ignore[return-value]


@helper
def _span(evidence: Evidence, component: Component) -> tuple[int, int]:
    """The windows that a component can touch."""
    if component[1] == 0:
        return len(evidence.counts), 0
    _, start, end = _extent(evidence.shapes, component)
    margin = evidence.rounding * (component[0] >= len(evidence.shapes))
    first, stop = _rank(evidence.reach, start - margin), _rank(evidence.starts, end + margin)
    return first & -LANES, (stop + LANES - 1) & -LANES


@helper
def _add_line(
    evidence: Evidence, line: int, component: Component, mass: float, first: int, stop: int, out: Floats
) -> None:
    low, high, factor = evidence.low[line], evidence.high[line], evidence.factor[line]
    shape, start, end = _extent(evidence.shapes, component)
    if shape == 0 and evidence.pieces > 1:
        # A spike feels how the tilt changes within a piece, which a bump averages out.
        # Ends that were moved to knots are true to the middle of each cell.
        rise, k = evidence.rise[line], _rank(evidence.knots, start) if len(evidence.knots) else 0
        if 0 < k < len(evidence.knots) and evidence.knots[k] - evidence.knots[k - 1] < 1:
            start = (evidence.knots[k] + evidence.knots[k - 1]) / 2
        for i in range(np.uint64(first), np.uint64(stop)):
            inside = (low[i] < start) & (start <= high[i])
            by = rise[i] * ((start - low[i]) / (high[i] - low[i]) - 0.5) if inside and rise[i] else 0.0
            out[i] += mass * factor[i] * inside * (1 + by + by * by / 2 - rise[i] * rise[i] / 24)
        return
    if shape == 0:
        for i in range(np.uint64(first), np.uint64(stop)):
            out[i] += mass * factor[i] * ((low[i] < start) & (start <= high[i]))
        return
    middle, slope, c = (start + end) / 2, 2 / (end - start), evidence.shapes[shape]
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
def _add(evidence: Evidence, component: Component, sign: float, span: tuple[int, int], out: Floats) -> bool:
    """Add the mass that a component, cut to the bounds, puts in each window; unless it lies mostly outside them."""
    line, mass = evidence.pieces * (component[0] >= len(evidence.shapes)), sign * component[1]
    _, start, end = _extent(evidence.shapes, component)
    if start - evidence.rounding <= evidence.lowest or end + evidence.rounding >= evidence.highest:
        bounds = len(evidence.counts)
        out[bounds] = 0.0
        _add_line(evidence, line, component, 1.0, bounds, bounds + 1, out)
        if out[bounds] < 0.05:
            return False
        mass /= out[bounds]
    for piece in range(evidence.pieces):
        _add_line(evidence, line + piece, component, mass, span[0], span[1], out)
    return True


@helper
def _gain(counts: Floats, covered: Floats, change: Floats, first: int, stop: int) -> float:
    """The sum of counts * log(1 + change / covered). The library's logarithm would not vectorise."""
    total = 0.0
    for i in range(np.uint64(first), np.uint64(stop)):
        after = covered[i] + change[i]
        bits = np.float64((after if after > FLOOR else FLOOR) / covered[i]).view(np.int64)
        power = (bits - 0x3FE6A09E667F3BCD) >> 52  # leaves a factor between 1/sqrt(2) and sqrt(2)
        rest = np.int64(bits - (power << 52)).view(np.float64)
        z = (rest - 1) / (rest + 1)
        v = z * z
        series = 2 + v * (2 / 3 + v * (2 / 5 + v * (2 / 7 + v * (2 / 9 + v * (2 / 11)))))
        total += counts[i] * (0.6931471805599453 * power + z * series)
    return total


@helper
def _density(prior: Prior, component: Component) -> float:
    """The prior's density at the mean, relative to its own choice of mass and deviation."""
    _, mass, mean, deviation = component
    if mass == 0:
        return 1.0
    if mass < prior.lightest or 0 < deviation < prior.narrowest:
        return 0.0
    return prior.spread / np.pi / (prior.spread * prior.spread + mean * mean)


@helper
def _fits(evidence: Evidence, component: Component, widest: float) -> bool:
    """A rounded component must span several points: on one it would be a spike that paid nothing for its place."""
    return component[3] <= widest and (component[0] < len(evidence.shapes) or component[3] >= 2 * evidence.rounding)


@helper
def _birth_odds(places: Floats, mean: float, count: int) -> float:
    """For a birth among `count` others: the prior odds of one more, over the density with which it is proposed."""
    k = _rank(places, mean)
    if k == 0 or k == len(places):
        return np.inf
    share = count / (count + 1)
    return share * np.sqrt(share) * (len(places) - 1) * (places[k] - places[k - 1])  # type: ignore[no-any-return]


@helper
def _draw_kind(kinds: Floats, count: int, without: float, key: int) -> float:
    """A kind, the likelier the more of the other components have it."""
    left, last = _uniform(key) * (kinds[-1] + count), 0
    for kind in range(len(kinds) - 1):
        share = kinds[kind] - (kind == without)
        last = kind if share > 0 else last
        left -= share
        if left < 0:
            break
    return last * 1.0


@helper
def _propose(
    shapes: Floats, prior: Prior, places: Floats, kinds: Floats, count: int, old: Component, key: int
) -> tuple[Component, Component, float]:
    """A birth, a death or a change: the component before and after, and the part of the odds that is the move's."""
    kind, mass, mean, deviation = old
    move, dice, step = _uniform(key), _uniform(key + 1), 3 * (_uniform(key + 2) - _uniform(key + 3))
    if move < 0.15 or move > 0.88:
        birth = move < 0.15
        kind = _draw_kind(kinds, count - (not birth), -1.0 if birth else kind, key + 4)
        if kind == 0 or kind == len(shapes):
            deviation = 0.0
        elif birth or deviation == 0:
            deviation = prior.narrowest * np.exp(prior.scales * dice)
        if not birth:
            return old, (kind, mass, mean, deviation), 1.0 * (kind != old[0])
        place = _uniform(key + 2) * (len(places) - 1)
        k = np.int64(place)
        mean = places[k] + (place - k) * (places[k + 1] - places[k])
        mass = prior.lightest * np.exp(prior.masses * _uniform(key + 3))
        return _NONE, (kind, mass, mean, deviation), _birth_odds(places, mean, count)
    if move < 0.3:
        return old, _NONE, 1 / _birth_odds(places, mean, count - 1) if count > 1 else 0.0
    # Steps come in all sizes, down to how well the rows can tell a mass or a width, or a spike's place.
    if move < 0.48:
        return old, (kind, mass * np.exp(step * np.exp(-0.5 * prior.masses * dice)), mean, deviation), 1.0
    if move < 0.66 or deviation == 0:
        step *= (deviation + 0.3) * (1 + mass) ** -(dice if deviation == 0 else 0.2 + 0.5 * dice)
        return old, (kind, mass, mean + step, deviation), 1.0
    stretch = np.exp(step * np.exp(-0.5 * prior.masses * dice))
    _, start, end = _extent(shapes, old)
    pivot = mean if move < 0.77 else (start if move < 0.825 else end)
    return old, (kind, mass, pivot + stretch * (mean - pivot), stretch * deviation), 1.0


@helper
def _compensate(host: Component, old: Component, new: Component, moments: bool) -> tuple[Component, float]:
    """Change a host so that the mixture keeps its mass, and perhaps its mean and variance; and the Jacobian."""
    kind, mass, mean, deviation = host
    after = mass + old[1] - new[1]
    if not moments:
        return (kind, after, mean, deviation), mass / after
    leaves, joins = old[2] - mean, new[2] - mean
    shift = (old[1] * leaves - new[1] * joins) / after
    squares = old[1] * (leaves * leaves + old[3] * old[3]) - new[1] * (joins * joins + new[3] * new[3])
    variance = (mass * deviation * deviation + squares) / after - shift * shift
    if not (after > 0 and variance > 0):
        return host, 0.0
    shrink = mass / after
    return (kind, after, mean + shift, np.sqrt(variance)), shrink * shrink * shrink * deviation * deviation / variance


@helper
def _attempt(
    evidence: Evidence, state: State, edits: tuple[Component, Component, Component, Component], needed: float
) -> tuple[bool, int]:
    """Swap two components for two others if the log-likelihood gains what is needed; and count the windows touched."""
    covered, change = state.covered, state.change
    spans = (_span(evidence, edits[0]), _span(evidence, edits[1]), _span(evidence, edits[2]), _span(evidence, edits[3]))
    first, stop, touched = len(evidence.counts), 0, 0
    for start, end in spans:
        first, stop, touched = min(first, start), max(stop, end), touched + max(end - start, 0)
    if 2 * touched + 64 < stop - first:  # a host far away is no help
        return False, 0
    for i in range(np.uint64(first), np.uint64(stop)):
        change[i] = 0.0
    for e in range(4):
        if edits[e][1] > 0 and not _add(evidence, edits[e], 1.0 if e & 1 else -1.0, spans[e], change):
            return False, touched
    if not _gain(evidence.counts, covered, change, first, stop) > needed:
        return False, touched
    for i in range(np.uint64(first), np.uint64(stop)):
        after = covered[i] + change[i]
        covered[i] = after if after > FLOOR else FLOOR
    return True, touched


@bare_kernel
def run(
    evidence: Evidence, prior: Prior, places: Floats, state: State, count: int, key: int, work: float, draws: Floats
) -> tuple[int, int, int]:
    """Add the first `count` components to `state.covered`, then make moves until the work is done.

    Each line of `draws` takes a component of one of some evenly spaced mixtures. Returns how many components there
    are, how many lines were filled, and from how many mixtures. `places` are even quantiles of where to try births.
    """
    mixture, kinds = state.mixture, state.kinds
    for k in range(count):
        _add(evidence, _load(mixture, k), 1.0, _span(evidence, _load(mixture, k)), state.covered)
    widest = prior.narrowest * np.exp(prior.scales)
    done = due = 0.0
    drawn = mixtures = 0
    while done < work:
        if done >= due and drawn + count <= len(draws):
            due += (work - done) * count / (len(draws) - drawn)
            for k in range(count):
                _store(draws, drawn + k, _load(mixture, k))
            drawn, mixtures = drawn + count, mixtures + 1
        key, done = key + 16, done + OVERHEAD / 3
        j = np.int64(_uniform(key + 8) * count)
        old, new, odds = _propose(evidence.shapes, prior, places, kinds, count, _load(mixture, j), key)  # type: ignore[arg-type]
        j = j if old[1] > 0 else count  # type: ignore[assignment]
        others, mode = count - (old[1] > 0), _uniform(key + 9)
        h = np.int64(_uniform(key + 10) * others)
        h += h >= j
        host = guest = _NONE
        if others > 0 and mode < 0.65:
            moments = mode < 0.45 and mixture[h, 3] > 0
            if moments or old[1] != new[1]:
                host = _load(mixture, h)  # type: ignore[arg-type]
                guest, jacobian = _compensate(host, old, new, moments)
                odds *= jacobian
        odds *= _density(prior, new) * _density(prior, guest) / (_density(prior, old) * _density(prior, host))
        if not (odds > 0 and j < len(mixture) and _fits(evidence, new, widest) and _fits(evidence, guest, widest)):
            continue
        needed = np.log(_uniform(key + 11) / odds) + new[1] + guest[1] - old[1] - host[1]
        accepted, touched = _attempt(evidence, state, (old, new, host, guest), needed)
        done += OVERHEAD * 2 / 3 + touched * evidence.pieces / 2
        if accepted:
            kinds[np.int64(old[0])] -= old[1] > 0
            kinds[np.int64(new[0])] += new[1] > 0
            if host[1] > 0:
                _store(mixture, h, guest)  # type: ignore[arg-type]
            count += (new[1] > 0) - (old[1] > 0)
            _store(mixture, j, new if new[1] > 0 else _load(mixture, count))  # type: ignore[arg-type]
    return count, drawn, mixtures
