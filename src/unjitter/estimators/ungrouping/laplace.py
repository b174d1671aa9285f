"""Counts in bins under a log-Gaussian density, by Laplace's approximation.

A bin's count is Poisson about the sum of its cells' expected counts. Their logarithms are a prior mean plus a Gaussian
departure, whose covariance between cells at `x` and `y` is of low rank but for terms in |x - y| and |x - y|^3.
So a product with it costs one pass over the cells.
"""

import math
from typing import NamedTuple

import numpy as np

from unjitter.numerics.arrays import Floats, Ints
from unjitter.numerics.jit import bare_kernel, helper, kernel

# Scoring stops when the log-posterior gains less than this. A step that loses is halved, at most so many times.
_CONVERGED, _MOST_STEPS, _MOST_HALVINGS = 1e-2, 40, 8
# It also stops for a prior that would still be this far behind the best after so many more steps like its last.
_HOPELESS, _STEPS_AHEAD = 20, 10
# Where a logarithm is taken, a bin has so many rows more than its count. No bin's weight is under the second number.
_EXTRA_ROWS, _LEAST_WEIGHT = 0.5, 1e-9
_LARGEST_LOG = 300.0  # keeps a wild step from overflowing; a prior mean under minus this rules its cell out


class Prior(NamedTuple):
    """The covariance is `left` transposed times `right`, plus `linear` |x - y|, plus `cubic` |x - y|^3."""

    x: Floats
    mean: Floats
    left: Floats
    right: Floats
    linear: float
    cubic: float


class Counts(NamedTuple):
    """Bin `j` has the cells from `firsts[j]` up to `firsts[j + 1]`."""

    counts: Floats
    firsts: Ints


@bare_kernel
def times_covariance(prior: Prior, values: Floats, found: Floats) -> None:
    x = prior.x
    s0 = s1 = s2 = s3 = 0.0  # sums of the values times powers of x: over the cells below, less those above
    for i in range(len(x)):
        first = values[i] * x[i]
        s0, s1, s2, s3 = s0 - values[i], s1 - first, s2 - first * x[i], s3 - first * x[i] * x[i]
    for i in range(len(x)):
        first = 2 * values[i] * x[i]
        s0, s1, s2, s3 = s0 + 2 * values[i], s1 + first, s2 + first * x[i], s3 + first * x[i] * x[i]
        cubed = x[i] * (x[i] * (x[i] * s0 - 3 * s1) + 3 * s2) - s3
        found[i] = prior.linear * (x[i] * s0 - s1) + prior.cubic * cubed
    for term in range(len(prior.left)):
        factor = 0.0
        for i in range(len(x)):
            factor += prior.right[term, i] * values[i]
        for i in range(len(x)):
            found[i] += factor * prior.left[term, i]


@bare_kernel
def covariance_of_bins(prior: Prior, firsts: Ints, shares: Floats, means: Floats, found: Floats) -> None:
    """The lower triangle for the bins' mean departures, in which each cell counts by its share of its bin.

    `means` is room for each bin's mean, variance and third moment of `x`, and for its means of the low-rank terms.
    """
    x, terms = prior.x, len(prior.left)
    for j in range(len(found)):
        own = means[j]
        for term in range(len(own)):
            own[term] = 0.0
        for i in range(firsts[j], firsts[j + 1]):
            own[0] += shares[i] * x[i]
            for term in range(terms):
                own[3 + term] += shares[i] * prior.left[term, i]
                own[3 + terms + term] += shares[i] * prior.right[term, i]
        # Within the bin, each cell is paired with those below it, whose moments so far are these.
        m0 = m1 = m2 = m3 = found[j, j] = 0.0
        for i in range(firsts[j], firsts[j + 1]):
            at, share = x[i] - own[0], shares[i]
            cubed = at * (at * (at * m0 - 3 * m1) + 3 * m2) - m3
            found[j, j] += 2 * share * (prior.linear * (at * m0 - m1) + prior.cubic * cubed)
            m0, m1, m2, m3 = m0 + share, m1 + share * at, m2 + share * at * at, m3 + share * at * at * at
        own[1], own[2] = m2, m3
        for k in range(j + 1):
            if k < j:
                apart = own[0] - means[k, 0]
                cubed = apart * (apart * apart + 3 * (m2 + means[k, 1])) + m3 - means[k, 2]
                found[j, k] = prior.linear * apart + prior.cubic * cubed
            for term in range(terms):
                found[j, k] += own[3 + term] * means[k, 3 + terms + term]


@helper
def _log_likelihood(prior: Prior, bins: Counts, departure: Floats, shares: Floats, expected: Floats) -> float:
    """Also fills in each cell's share of its bin, and each bin's expected count."""
    log_likelihood = 0.0
    for j in range(len(bins.counts)):
        greatest, total = -np.inf, 0.0
        for i in range(bins.firsts[j], bins.firsts[j + 1]):
            greatest = max(greatest, prior.mean[i] + departure[i])
        for i in range(bins.firsts[j], bins.firsts[j + 1]):
            shares[i] = math.exp(max(prior.mean[i] + departure[i] - greatest, -_LARGEST_LOG))
            total += shares[i]
        for i in range(bins.firsts[j], bins.firsts[j + 1]):
            shares[i] /= total
        log_expected = min(greatest + math.log(total), _LARGEST_LOG)
        expected[j] = math.exp(log_expected)
        log_likelihood += bins.counts[j] * log_expected - expected[j]
    return log_likelihood


@helper
def _solve(matrix: Floats, weights: Floats, values: Floats) -> float:
    """Solve, in place, with the matrix plus the weights' reciprocals, by Cholesky. Returns log det(I + W matrix)."""
    log_determinant = 0.0
    for j in range(len(values)):
        for k in range(j + 1):
            total = matrix[j, k]
            for before in range(k):
                total -= matrix[j, before] * matrix[k, before]
            # But for rounding, what is left of a variance is not negative.
            matrix[j, k] = total / matrix[k, k] if k < j else math.sqrt(max(total, 0.0) + 1 / weights[j])
            values[j] = values[j] - matrix[j, k] * values[k] if k < j else values[j] / matrix[j, j]
        log_determinant += math.log(matrix[j, j] ** 2 * weights[j])
    for j in range(len(values) - 1, -1, -1):
        values[j] /= matrix[j, j]
        for k in range(j):
            values[k] -= matrix[j, k] * values[j]
    return log_determinant


@kernel
def find_mode(prior: Prior, bins: Counts, best: float, shares: Floats, expected: Floats) -> float:
    """Fisher's scoring for a composite link. Returns the log of the marginal likelihood, less a constant.

    The first step is taken around the counts themselves, spread by the `shares` as given, and falls back towards the
    prior mean. `shares` and `expected` end as those of the mode, unless it is hopelessly behind the `best` evidence.
    """
    counts, firsts, cells, size = bins.counts, bins.firsts, len(prior.x), len(bins.counts)
    # A departure is the covariance times a pull, so the prior's penalty is half of their product.
    by_cell, by_bin = np.zeros((4, cells)), np.zeros((2, size))
    departure, pull, last_departure, last_pull = by_cell[0], by_cell[1], by_cell[2], by_cell[3]
    weights, working = by_bin[0], by_bin[1]
    matrix, means = np.zeros((size, size)), np.zeros((size, 3 + 2 * len(prior.left)))
    for j in range(size):
        for i in range(firsts[j], firsts[j + 1]):
            if prior.mean[i] > -_LARGEST_LOG:
                departure[i] = math.log((counts[j] + _EXTRA_ROWS) * shares[i]) - prior.mean[i]
    last = _log_likelihood(prior, bins, last_departure, shares, expected)
    _log_likelihood(prior, bins, departure, shares, expected)

    evidence = -np.inf
    for step in range(_MOST_STEPS):
        for j in range(size):
            # Far from its count, a bin would otherwise move by only one in the logarithm at each step.
            boldness = max(abs(math.log((expected[j] + _EXTRA_ROWS) / (counts[j] + _EXTRA_ROWS))), 1.0)
            weights[j] = max(expected[j], counts[j], _LEAST_WEIGHT) / boldness
            working[j] = (counts[j] - expected[j]) / weights[j]
            for i in range(firsts[j], firsts[j + 1]):
                working[j] += shares[i] * departure[i]
        covariance_of_bins(prior, firsts, shares, means, matrix)
        log_determinant = _solve(matrix, weights, working)
        for j in range(size):
            for i in range(firsts[j], firsts[j + 1]):
                pull[i] = working[j] * shares[i]
        times_covariance(prior, pull, departure)

        for halvings in range(_MOST_HALVINGS + 1):
            log_posterior = _log_likelihood(prior, bins, departure, shares, expected)
            for i in range(cells):
                log_posterior -= pull[i] * departure[i] / 2
            if log_posterior > last - _CONVERGED or halvings == _MOST_HALVINGS:
                break
            for i in range(cells):
                departure[i], pull[i] = (departure[i] + last_departure[i]) / 2, (pull[i] + last_pull[i]) / 2
        evidence, gain, last = log_posterior - log_determinant / 2, log_posterior - last, log_posterior
        if step and not (gain > _CONVERGED and evidence + _STEPS_AHEAD * gain > best - _HOPELESS):
            break
        for i in range(cells):
            last_departure[i], last_pull[i] = departure[i], pull[i]
    return evidence
