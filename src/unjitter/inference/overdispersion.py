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


def with_roughness(rows: Observations, tests: int) -> Observations:
    """The same rows, knowing any design effect that their periodogram shows. A wrong noise hardly changes that."""
    if rows.parts is None or not _can_show(rows):
        return rows
    return _knowing(rows, roughness(rows.counted, tests))


def with_dispersion(rows: Observations, tests: int) -> Observations:
    """The same by Pearson's statistic. A wrong noise raises that too, so the noise must have been checked."""
    if rows.step is None or not (_can_show(rows) and shows_counts(rows.counted, rows.step)):
        return rows
    return _knowing(rows, _dispersion(rows.counted, rows.step, tests))


def _can_show(rows: Observations) -> bool:
    return rows.known_design_effect is None and rows.width is not None and not rows.is_rounded


def _knowing(rows: Observations, measured: float) -> Observations:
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
