"""Finding a lattice that many true values share, such as whole inches, or prices that end in 9.

Each point of a fine lattice is too faint to find alone, but together they ripple the windows at one frequency.
"""

from typing import NamedTuple

import numpy as np

from unjitter.estimators.mixture.standardized import StandardizedWindows
from unjitter.likelihoods.tally import thin
from unjitter.numerics.arrays import Floats

_FEWEST_ROWS = 25
_MOST_ROWS = 40_000
_SAMPLES_PER_UNIT = 64
# The spectrum's size follows the range of the rows, so they must fill it, and it must not be too long.
_LONGEST = 2000
_HIGHEST_FREQUENCY = 12.0
_HARMONICS = np.arange(1, 13)
_TURNS = np.exp(2j * np.pi * np.outer(_HARMONICS, np.arange(64) / 64))
# The share of the values that is taken to be on the lattice while it is sought.
_SHARE = 0.7
# Points that are so many windows apart, and gain so much each, are found alone. A lattice would only force them to be
# spikes, though they may be narrow bumps.
_APART, _FOUND_ALONE = 2.03, 15.0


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
    start, end = windows.quantiles[1] - 1.3713, windows.quantiles[-2] + 1.3713
    picked, counts = thin(windows.counts, _MOST_ROWS)
    low, high = windows.low[picked], windows.high[picked]
    used = (low > start) & (high < end) & (high - low > 0.0503)
    if np.count_nonzero(used) < _FEWEST_ROWS or end - start > min(50 + len(low) / 4, _LONGEST):
        return None
    low, high, counts = low[used], high[used], counts[used] * min(_MOST_ROWS / len(windows.counts), 1)
    finest = min(_HIGHEST_FREQUENCY, 0.3 / windows.step) if windows.step else _HIGHEST_FREQUENCY
    frequency = _strongest_frequency(low - start, high - start, counts, end - start, 1.5 / windows.spread, finest)
    if frequency is None:
        return None
    sample, radius = (low, high, counts), 0.25 / (end - start)
    # Where the window is near a whole number of spacings, a harmonic can be as strong as the lattice's own frequency.
    divisors = [k for k in range(1, 13) if k <= 2 or abs(frequency / k - max(round(frequency / k), 1)) < 0.1003]
    divisor = max((_likeliest(*sample, frequency / k, radius / k, 512)[2] - 1e-3 * k, k) for k in divisors)[1]
    frequency, through, gain = _sharpen(*sample, frequency / divisor, radius / divisor)
    if gain < 6.5 + np.log(end - start):  # what the best of so many lattices gains by chance
        return None
    if frequency < 1 / _APART and gain > _FOUND_ALONE * frequency * (end - start):
        return None
    spacing, margin = 1 / frequency, (end - start) / 2
    first, last = (
        through + (np.floor((at - through) / spacing) + 0.5) * spacing for at in (start - margin, end + margin)
    )
    blur = min(spacing, 1) * min(0.2, max(2 / gain, 20 / len(counts))) + windows.step / 2
    return Lattice(spacing, through, min(blur, 0.3 * spacing), first, last)


def _strongest_frequency(
    low: Floats, high: Floats, counts: Floats, length: float, lowest: float, highest: float
) -> float | None:
    """The score test for a comb, from the spectrum of the windows. Harmonics count when they agree on a phase."""
    size = 4 << int(length * _SAMPLES_PER_UNIT * 0.75).bit_length()
    resolution = _SAMPLES_PER_UNIT / size
    tried = np.arange(max(int(lowest / resolution), 2), int(highest / resolution))
    if len(tried) < 8:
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
    threshold = np.sqrt(2 * np.log(len(tried)) + 4)
    hopeful = np.flatnonzero(np.abs(terms).sum(axis=1) > threshold)
    scores = (terms[hopeful, :, None] * _TURNS).real.sum(axis=1).max(axis=1)
    return tried[hopeful[scores.argmax()]] * resolution if scores.max(initial=0) > threshold else None


def _noise_power(widths: Floats, counts: Floats, heights: Floats, size: int) -> Floats:
    """What chance alone puts at each frequency of the windows' edges."""
    power = np.bincount(np.rint(widths * _SAMPLES_PER_UNIT).astype(int), heights**2 / counts, size)
    return 2 * (1.02 * power.sum() - np.fft.rfft(power).real)  # type: ignore[no-any-return]


def _excess_power(ratio: Floats) -> Floats:
    """How far the spectrum's broad shape is above chance: a lone spike or a sharp edge raises all of it."""
    edges = 2 ** np.arange(2, len(ratio).bit_length())
    logs = np.add.reduceat(np.log(ratio + 1e-3), np.append(0, edges[:-1])) / np.diff(edges, prepend=0)
    typical = np.maximum(np.exp(logs + np.euler_gamma), 1)
    return np.interp(np.arange(len(ratio)), 0.7 * edges, typical)


def _sharpen(low: Floats, high: Floats, counts: Floats, frequency: float, radius: float) -> tuple[float, float, float]:
    """Close in on the likeliest lattice, until the rows can tell no more."""
    phases = 512
    while True:
        frequency, through, gain = _likeliest(low, high, counts, frequency, radius, phases)
        if phases > min(20 * gain, 4000):
            return frequency, through, gain
        phases, radius = 4 * phases, radius / 3


def _likeliest(
    low: Floats, high: Floats, counts: Floats, frequency: float, radius: float, phases: int
) -> tuple[float, float, float]:
    """The likeliest frequency nearby, a point of its lattice, and the gain in log-likelihood over none."""
    tried = frequency + radius * np.linspace(-1, 1, 9)
    gains = np.array([_gain_by_phase(low * each, high * each, counts, phases) for each in tried])
    best, phase = np.argwhere(gains > gains.max() - 1e-6).T
    middle = len(best) // 2
    return tried[best[middle]], (phase[middle] + 0.5) / phases / tried[best[middle]], gains.max()


def _gain_by_phase(low: Floats, high: Floats, counts: Floats, phases: int) -> Floats:
    """A window holds one more point of the unit lattice when the phase is within the arc that its ends leave over."""
    start, end = (np.floor(ends * phases + 0.5013).astype(int) for ends in (low, high))
    whole = (end - start) // phases
    fewer, more = (counts * np.log(1 - _SHARE + _SHARE * points / (high - low)) for points in (whole, whole + 1))
    start, end, extra = start & (phases - 1), end & (phases - 1), more - fewer
    steps = np.bincount(start, extra, phases) - np.bincount(end, extra, phases)
    return fewer.sum() + extra[end < start].sum() + np.cumsum(steps)  # type: ignore[no-any-return]
