"""Is a stated noise of any shape believable?

The readings' characteristic function is that of the true values times that of the noise, so in size it is never
above the noise's. This shows noise that is stated too wide, or in the wrong shape. Too narrow a noise fits anything.
"""

from dataclasses import replace

import numpy as np

from unjitter.inference.dispersion import beyond_chance, shows_counts
from unjitter.inference.phases import FEWEST_ROWS
from unjitter.likelihoods.noise import UNIFORM
from unjitter.likelihoods.observations import UNBOUNDED, Observations, Show
from unjitter.likelihoods.shaped_noise import ShapedNoise
from unjitter.likelihoods.tally import STEP_TOLERANCE, recording_step, rows_at, thin
from unjitter.numerics.arrays import Floats, sum_by

# The readings must pass the noise by chance at the first level, and by more than the second: no noise is exact.
_SIGNIFICANCE, _HARMLESS = 1e-4, 0.05
_MOST_SIGNAL = 2  # in the periodogram, where chance gives 1: what the true values could add at a quiet frequency
_CYCLES = np.arange(1, 65) / 16  # in the length of a usual row's core
_MOST_READINGS, _MOST_NOISES, _PIECES = 4096, 32, 256


def contradiction(rows: Observations, show: Show, tests: int) -> str | None:
    """What is wrong, if anything clearly is. Every weight must be positive."""
    assert rows.readings is not None
    counts, likelihood, windows = rows.terms.counts, rows.likelihood, rows.windows
    independent = min(windows.total / rows.design_effect, windows.total**2 / (counts**2).sum())
    if len(rows) > _MOST_READINGS:
        drawn = rows_at(counts, np.sort(np.random.default_rng(0).random(_MOST_READINGS))).clip(max=len(rows) - 1)
        counts, independent = np.ones(_MOST_READINGS), 1 / (1 / independent + 1 / _MOST_READINGS)
        likelihood, windows = rows.terms.take(drawn)
    if independent < FEWEST_ROWS:
        return None
    assert isinstance(likelihood, ShapedNoise)
    low, high = likelihood.core(windows.low, windows.high)
    length = float(np.median(high - low))
    step = rows.step or (rows.tally.step if rows.width else recording_step(rows.readings))
    if rows.step is None and _is_too_coarse(step, length, rows):
        return (
            f"readings come in steps of {show(step)}, which is coarse beside the noise, so state the rounding too: "
            f"add uniform noise from {show(-step / 2)} to {show(step / 2)}"
        )
    frequencies = 2 * np.pi * _CYCLES / length
    frequencies = frequencies[frequencies * (step if step < np.inf else 0) <= np.pi]  # higher ones repeat the lower
    middles = (low + high) / 2
    seen = np.abs(np.average(np.exp(1j * np.outer(frequencies, middles - middles[0])), axis=1, weights=counts))
    order = np.argsort(high - low, kind="stable")
    picked, shares = thin(counts[order], 1 if rows.width else _MOST_NOISES)
    some = order[picked]
    allowed = np.average(_sizes(likelihood.take(some), frequencies), axis=1, weights=shares)
    chance = np.sqrt(np.log(len(_CYCLES) * tests / _SIGNIFICANCE) / independent)
    if (seen - allowed).max(initial=0) > max(chance, _HARMLESS) + (0 if rows.width else 1 / _MOST_NOISES):
        return "the readings contradict the noise: they show finer detail than noise of that size and shape would leave"
    return None


def roughness(rows: Observations, tests: int) -> float:
    """The design effect that rounded readings show at frequencies which their noise wipes out, or else 1.

    There, the periodogram of independent rows' counts has the mean 1 whatever the true values are.
    """
    tally, likelihood = rows.tally, rows.likelihood
    if tally.readings is None or not 0 < (step := rows.step or tally.step) < np.inf or not shows_counts(rows, step):
        return 1.0
    assert isinstance(likelihood, ShapedNoise)
    counts = sum_by(np.rint((tally.readings - tally.readings[0]) / step).astype(int), tally.counts)
    tried = np.linspace(0, np.pi, len(_CYCLES) + 1)
    # The size of the noise's function at this frequency or any higher; rounding folds another onto it.
    sizes = 2 * np.maximum.accumulate(_sizes(likelihood.take(slice(1)), tried / step)[::-1, 0])[::-1]
    signal = counts.sum() * np.interp(2 * np.pi * np.fft.rfftfreq(4 * len(counts)), tried, sizes) ** 2
    quiet = signal < _MOST_SIGNAL
    excess = np.abs(np.fft.rfft(counts, 4 * len(counts))) ** 2 / counts.sum() - signal
    freedom = quiet.mean() * counts.sum() ** 2 / (counts**2).sum()
    return beyond_chance(freedom * excess[quiet].mean(), freedom, tests) if quiet.any() else 1.0


def _is_too_coarse(step: float, core: float, rows: Observations) -> bool:
    """Whether repeated readings lie further apart than the noise's deviation, with no part of it for the rounding."""
    assert rows.parts is not None
    assert rows.readings is not None
    if not core / np.sqrt(12) < step < np.inf or rows.windows.total < 2 * len(np.unique(rows.readings)):
        return False
    widths = [np.nanmin(part.second - part.first) for part in rows.parts.parts if part.family == UNIFORM]
    return bool(max(widths, default=0) < (1 - STEP_TOLERANCE) * step)


def _sizes(likelihood: ShapedNoise, frequencies: Floats) -> Floats:
    """The size of the characteristic function of each row's noise, a line for each frequency."""
    unbounded = replace(likelihood, bounds=UNBOUNDED)
    low, high, weight = unbounded.on_grid(*unbounded.window(), _PIECES)
    mass, at = weight * (high - low), frequencies[:, None, None]
    waves = np.exp(1j * at * ((low + high) / 2 - unbounded.centre))
    # With steps, a piece is one value, or so many that it makes no difference.
    within = np.sinc(at * (high - low) / (2 * np.pi)) / np.sinc(at * (unbounded.step or 0) / (2 * np.pi))
    return np.abs((mass * waves * within).sum(axis=1)) / mass.sum(axis=0)  # type: ignore[no-any-return]
