"""Counts of readings that no distribution of true values could give, were each row's noise drawn on its own.

The NPMLE fits as well as any distribution can. So Pearson's statistic against it, over its degrees of freedom, is
about 1 for independent rows, and about the number of rows that share a draw otherwise (McCullagh and Nelder, 1989).
"""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from unjitter.inference.dispersion import beyond_chance, shows_counts
from unjitter.inference.spectrum_check import roughness
from unjitter.likelihoods.observations import Observations
from unjitter.numerics.arrays import Floats, sum_by
from unjitter.solvers.mle import maximum_likelihood

_LEAST_EXPECTED = 1.0  # Pearson's statistic needs so many rows in a count


def with_measured_design_effect(rows: Observations, tests: int, noise_is_checked: bool) -> Observations:
    """The same rows, knowing their design effect if their counts show that they share draws.

    A wrong noise raises Pearson's statistic too, so until the `noise_is_checked` only the periodogram is asked.
    """
    if rows.known_design_effect is not None or rows.width is None or rows.is_rounded:
        return rows
    measured = 1.0
    if not noise_is_checked and rows.parts is not None:
        measured = roughness(rows.counted, tests)
    elif noise_is_checked and rows.step is not None and shows_counts(rows.counted, rows.step):
        measured = _dispersion(rows.counted, rows.step, tests)
    return replace(rows, known_design_effect=max(measured, rows.design_effect)) if measured > 1 else rows


def _dispersion(rows: Observations, step: float, tests: int) -> float:
    tally = rows.tally
    assert tally.readings is not None
    seen = sum_by(np.rint((tally.readings - tally.readings[0]) / step).astype(int), tally.counts)
    expected, atoms = _expected_counts(rows, tally.readings[0], len(seen), step)
    used = expected >= _LEAST_EXPECTED
    return beyond_chance(((seen - expected)[used] ** 2 / expected[used]).sum(), float(used.sum() - atoms), tests)


def _expected_counts(rows: Observations, first: float, size: int, step: float) -> tuple[Floats, int]:
    """Of so many readings from the `first`, under the NPMLE; and how many of its masses matter to those."""
    assert rows.readings is not None
    assert rows.noise is not None
    least, most = (round(float(end) / step) for end in rows.noise)
    (likelihood, windows), theta = rows.terms.take(slice(1)), rows.readings[0] - step * np.arange(least, most + 1)
    chances = softmax(likelihood.log_weights(windows.low, windows.high, theta))
    npmle, total = maximum_likelihood(rows), rows.windows.total
    mass = np.diff(npmle.cdf(first + step * np.arange(-most - 1, size - least)))
    atoms = np.count_nonzero(total * npmle.mass * chances.max() >= _LEAST_EXPECTED)
    return total * np.convolve(mass, chances, "valid"), int(atoms)
