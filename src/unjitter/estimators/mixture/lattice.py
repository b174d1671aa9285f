"""Finding a lattice that many true values share, such as whole inches, or prices that end in 9.

Each point of a fine lattice is too faint to find alone, but together they ripple the windows at one frequency.
"""

from typing import NamedTuple

import numpy as np

from unjitter.estimators.mixture.standardized import StandardizedWindows
from unjitter.likelihoods.tally import thin
from unjitter.numerics.arrays import Floats
from unjitter.numerics.ties import dodged, quantized

# Fewer rows cannot show a lattice, and more add only time.
_FEWEST_ROWS, _MOST_ROWS = 25, 40_000
# The search takes the windows within so many units of the outer quantiles. Narrower ones than this would swamp it.
_MARGIN, _NARROWEST = dodged(1.4), dodged(0.05)
# The spectrum's size follows the range, so that may be so many units, and more for each row, up to a limit.
_SHORT, _UNITS_PER_ROW, _LONGEST = 50, 0.25, 2000
# The windows' edges are sampled so finely, and padded at least this many times over, so that no peak is missed.
_SAMPLES_PER_UNIT, _PADDING = 64, 3
# A lattice has so many points at least in the values' spread; and at most in a unit, and in a recording step.
_LEAST_PER_SPREAD, _MOST_PER_UNIT, _MOST_PER_STEP = 1.5, 12.0, 0.3
# The score sums these harmonics at each of 64 phases. It needs so many frequencies to judge what chance gives.
_HARMONICS, _FEWEST_FREQUENCIES = np.arange(1, 13), 8
_TURNS = np.exp(2j * np.pi * np.outer(_HARMONICS, np.arange(64) / 64))
# How far the squared score, and then the log-likelihood ratio, must pass what the best of many lattices gets by chance.
_SCORE_EXCESS, _GAIN_EXCESS = 4, 6.5
# One width leaves no noise at some frequencies, and a spectrum can vanish. These floors keep their ratio finite.
_NOISE_FLOOR, _RATIO_FLOOR = 0.02, 1e-3
# Where a window is this near a whole number of spacings, a harmonic can be as strong as the lattice's own frequency.
_NEARLY_WHOLE = dodged(0.1)
# Gains this close are equal, and of equal lattices the finer is taken.
_TIED, _PER_DIVISOR = 1e-6, 1e-3
# The search tries so many frequencies, within so many cycles over the range, at so many phases. Each round then has
# more phases and a smaller radius, until the rows can tell no more: so many phases for each unit of gain, to a limit.
_TRIES, _CYCLES, _PHASES = 9, 0.25, 512
_MORE_PHASES, _SMALLER_RADIUS, _PHASES_PER_GAIN, _MOST_PHASES = 4, 3, 20, 4000
# A point is known to within the gap that so many rows leave, or 2 / gain, and at worst to this share of the spacing.
# A recording step adds to that, up to a share at which neighbouring points still stand apart.
_BLUR_ROWS, _MOST_BLUR, _MOST_BLUR_WITH_STEP = 20, 0.2, 0.3
# The share of the values that is taken to be on the lattice while it is sought.
_SHARE = 0.7
# Points that are so many windows apart, and gain so much each, are found alone. A lattice would only force them to be
# spikes, though they may be narrow bumps.
_APART, _FOUND_ALONE = dodged(2), 15.0


class Lattice(NamedTuple):
    """Points `through + k * spacing`, each known to within `blur`, used between `first` and `last`."""

    spacing: float
    through: float
    blur: float
    first: float
    last: float

    def unround(self, ends: Floats) -> Floats:
        """The ends within which a value must lie for its nearest point to be within the given ends."""
        moved = self.through + (np.floor((ends - self.through) / self.spacing) + 0.5) * self.spacing
        return np.where((ends > self.first) & (ends < self.last), moved, ends)

    def around_points(self, reach: float) -> Floats:
        """A place below and a place above each point in turn."""
        points = np.arange(self.first + self.spacing / 2, self.last, self.spacing)
        return np.add.outer(points, [-reach, reach]).ravel()  # type: ignore[no-any-return]


def find_lattice(windows: StandardizedWindows) -> Lattice | None:
    """The lattice, if there is one beyond chance. The search takes the noise to be uniform."""
    if windows.total < _FEWEST_ROWS or not windows.likelihood.is_flat:
        return None
    start, end = windows.quantiles[1] - _MARGIN, windows.quantiles[-2] + _MARGIN
    picked, counts = thin(windows.counts, _MOST_ROWS)
    low, high = windows.low[picked], windows.high[picked]
    used = (low > start) & (high < end) & (high - low > _NARROWEST)
    if np.count_nonzero(used) < _FEWEST_ROWS or end - start > min(_SHORT + _UNITS_PER_ROW * len(low), _LONGEST):
        return None
    low, high, counts = low[used], high[used], counts[used] * min(_MOST_ROWS / len(windows.counts), 1)
    length = end - start
    finest = min(_MOST_PER_UNIT, _MOST_PER_STEP / windows.step) if windows.step else _MOST_PER_UNIT
    found = _strongest_frequency(low - start, high - start, counts, length, _LEAST_PER_SPREAD / windows.spread, finest)
    if found is None:
        return None
    frequency, through, gain = _refine(low, high, counts, found, _CYCLES / length)
    if gain < _GAIN_EXCESS + np.log(length) or (frequency < 1 / _APART and gain > _FOUND_ALONE * frequency * length):
        return None
    spacing = 1 / frequency
    limits = np.array([start - length / 2, end + length / 2])
    first, last = through + (np.floor((limits - through) / spacing) + 0.5) * spacing
    blur = min(spacing, 1) * min(_MOST_BLUR, max(2 / gain, _BLUR_ROWS / len(counts))) + windows.step / 2
    return Lattice(spacing, through, blur=min(blur, _MOST_BLUR_WITH_STEP * spacing), first=first, last=last)


def _strongest_frequency(
    low: Floats, high: Floats, counts: Floats, length: float, lowest: float, highest: float
) -> float | None:
    """The score test for a comb, from the spectrum of the windows. Harmonics count when they agree on a phase."""
    size = 1 << int(length * _SAMPLES_PER_UNIT * _PADDING).bit_length()
    resolution = _SAMPLES_PER_UNIT / size
    tried = np.arange(max(int(lowest / resolution), 2), int(highest / resolution))
    if len(tried) < _FEWEST_FREQUENCIES:
        return None
    heights = counts / (high - low)
    edges = np.bincount((low * _SAMPLES_PER_UNIT).astype(int), heights, size)
    edges -= np.bincount((high * _SAMPLES_PER_UNIT).astype(int), heights, size)
    lines = np.arange(1, size // 2 + 1)
    spectrum = np.fft.rfft(edges)[1:] / (1j * lines)
    noise = _noise_power(high - low, counts, heights, size)[1:] / lines**2
    noise *= _excess_power(np.abs(spectrum) ** 2 / noise)
    spectrum, noise = np.append(spectrum, 0), np.append(noise, 0)
    harmonics = np.minimum(np.outer(tried, _HARMONICS), size // 2 + 1) - 1
    terms = spectrum[harmonics] / np.sqrt(noise[harmonics].sum(axis=1, keepdims=True) / 2)
    threshold = np.sqrt(2 * np.log(len(tried)) + _SCORE_EXCESS)
    hopeful = np.flatnonzero(np.abs(terms).sum(axis=1) > threshold)
    scores = (terms[hopeful, :, None] * _TURNS).real.sum(axis=1).max(axis=1)
    return tried[hopeful[scores.argmax()]] * resolution if scores.max(initial=0) > threshold else None


def _noise_power(widths: Floats, counts: Floats, heights: Floats, size: int) -> Floats:
    """What chance alone puts at each frequency of the windows' edges."""
    power = np.bincount(np.rint(widths * _SAMPLES_PER_UNIT).astype(int), heights**2 / counts, size)
    return 2 * ((1 + _NOISE_FLOOR) * power.sum() - np.fft.rfft(power).real)  # type: ignore[no-any-return]


def _excess_power(ratio: Floats) -> Floats:
    """How far the spectrum's broad shape is above chance: a lone spike or a sharp edge raises all of it."""
    edges = 2 ** np.arange(2, len(ratio).bit_length())
    logs = np.add.reduceat(np.log(ratio + _RATIO_FLOOR), np.append(0, edges[:-1])) / np.diff(edges, prepend=0)
    typical = np.maximum(np.exp(logs + np.euler_gamma), 1)
    return np.interp(np.arange(len(ratio)), edges / np.sqrt(2), typical)  # from the middle of each octave


def _refine(low: Floats, high: Floats, counts: Floats, frequency: float, radius: float) -> tuple[float, float, float]:
    """Close in on the likeliest lattice of which the frequency is a harmonic."""
    divisors = [k for k in _HARMONICS if k <= 2 or abs(frequency / k - max(round(frequency / k), 1)) < _NEARLY_WHOLE]
    gains = [_likeliest(low, high, counts, frequency / k, radius / k, _PHASES)[2] - _PER_DIVISOR * k for k in divisors]
    divisor = divisors[np.argmax(gains)]
    frequency, radius = frequency / divisor, radius / divisor
    phases = _PHASES
    while True:
        frequency, through, gain = _likeliest(low, high, counts, frequency, radius, phases)
        if phases > min(_PHASES_PER_GAIN * gain, _MOST_PHASES):
            return frequency, through, gain
        phases *= _MORE_PHASES
        radius /= _SMALLER_RADIUS


def _likeliest(
    low: Floats, high: Floats, counts: Floats, frequency: float, radius: float, phases: int
) -> tuple[float, float, float]:
    """The likeliest frequency nearby, a point of its lattice, and the gain in log-likelihood over none."""
    tried = frequency + radius * np.linspace(-1, 1, _TRIES)
    gains = np.array([_gain_by_phase(low * each, high * each, counts, phases) for each in tried])
    best, phase = np.argwhere(gains > gains.max() - _TIED).T
    middle = len(best) // 2
    return tried[best[middle]], (phase[middle] + 0.5) / phases / tried[best[middle]], gains.max()


def _gain_by_phase(low: Floats, high: Floats, counts: Floats, phases: int) -> Floats:
    """A window holds one more point of the unit lattice when the phase is within the arc that its ends leave over."""
    start, end = (quantized(ends * phases, 1).astype(int) for ends in (low, high))
    whole = (end - start) // phases
    fewer, more = (counts * np.log(1 - _SHARE + _SHARE * points / (high - low)) for points in (whole, whole + 1))
    start, end = start & (phases - 1), end & (phases - 1)
    extra = more - fewer
    steps = np.bincount(start, extra, phases) - np.bincount(end, extra, phases)
    return fewer.sum() + extra[end < start].sum() + np.cumsum(steps)  # type: ignore[no-any-return]
