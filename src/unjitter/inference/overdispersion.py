"""Counts of readings that no distribution of true values could give, were each row's noise drawn on its own.

The NPMLE fits as well as any distribution can. So Pearson's statistic against it, over its degrees of freedom, is
about 1 for independent rows, and about the number of rows that share a draw otherwise (McCullagh and Nelder, 1989).
"""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc, chdtri

from unjitter.likelihoods.observations import Observations
from unjitter.numerics.arrays import Floats, sum_by
from unjitter.solvers.mle import maximum_likelihood

_SIGNIFICANCE = 1e-4
_CAUTION = 0.9  # too low an estimate would draw false peaks, so the upper confidence limit at this level is taken
_HARMLESS = 1.5  # real noise is seldom quite as stated, and with many rows that alone is significant
_LEAST_EXPECTED, _LEAST_FREEDOM = 1.0, 4  # Pearson's statistic needs so many rows in a count, and so many counts
_MOST_STEPS = 10_000  # over more, the readings are too sparse for counts to say much


def with_measured_design_effect(rows: Observations, tests: int = 1) -> Observations:
    """The same rows, knowing their design effect if they are on whole steps and show that they share draws."""
    weights = rows.windows.weights
    if rows.known_design_effect is not None or rows.width is None or rows.step is None or rows.is_rounded:
        return rows
    measured = _dispersion(rows.counted, rows.step, tests) if weights is None or not (weights % 1).any() else 1.0
    return replace(rows, known_design_effect=max(measured, rows.design_effect)) if measured > 1 else rows


def _dispersion(rows: Observations, step: float, tests: int) -> float:
    """1 unless it is beyond chance."""
    tally = rows.tally
    assert tally.readings is not None
    steps = np.rint((tally.readings - tally.readings[0]) / step)
    if tally.counts.max() < 2 * _HARMLESS or steps[-1] + (rows.width or 0) / step > _MOST_STEPS:
        return 1.0
    expected, atoms = _expected_counts(rows, tally.readings[0], int(steps[-1]) + 1, step)
    used = expected >= _LEAST_EXPECTED
    seen = sum_by(steps.astype(int), tally.counts)
    statistic, freedom = float(((seen - expected)[used] ** 2 / expected[used]).sum()), np.count_nonzero(used) - atoms
    is_beyond_chance = freedom >= _LEAST_FREEDOM and tests * chdtrc(freedom, statistic) < _SIGNIFICANCE
    return statistic / float(chdtri(freedom, _CAUTION)) if is_beyond_chance and statistic > _HARMLESS * freedom else 1.0


def _expected_counts(rows: Observations, first: float, size: int, step: float) -> tuple[Floats, int]:
    """Of so many readings from the `first`, under the NPMLE; and how many of its masses matter to those."""
    assert rows.readings is not None
    assert rows.noise is not None
    least, most = (round(float(end) / step) for end in rows.noise)
    one = rows.take(slice(1))
    logs = one.likelihood.log_weights(
        one.windows.low, one.windows.high, rows.readings[0] - step * np.arange(least, most + 1)
    )
    npmle = maximum_likelihood(rows)
    values = first + step * np.arange(-most - 1, size - least)
    counts = rows.windows.total * np.convolve(np.diff(npmle.cdf(values)), np.exp(logs) / np.exp(logs).sum(), "valid")
    return counts, int(
        np.count_nonzero(npmle.mass * rows.windows.total * np.exp(logs).max() / np.exp(logs).sum() >= _LEAST_EXPECTED)
    )
