"""The ungrouping's running sums and its scoring, against dense matrices and a general optimiser."""

import numpy as np
import pytest
from scipy import optimize

from unjitter.estimators.ungrouping.laplace import Counts, covariance_of_bins, find_mode, times_covariance
from unjitter.estimators.ungrouping.priors import CURVATURE, JAGGED, LEVEL, SLOPE, prior

BIN_OF = np.repeat(np.arange(5), [2, 4, 1, 5, 3])
FIRSTS = np.searchsorted(BIN_OF, np.arange(6))


def random_prior(seed):
    """With its covariance, from the definitions: each motion is an integral of white noise outwards from 0."""
    rng = np.random.default_rng(seed)
    x, roughness = np.sort(rng.uniform(-2.5, 2.5, 15)), rng.uniform(0.2, 2)
    tapers = np.array([x - 1, -1 - x]).clip(0) ** 2
    u, du = np.linspace(-8, 8, 400_000, retstep=True)
    between = (np.sign(u) == np.sign(x[:, None])) & (np.abs(u) < np.abs(x[:, None]))
    brownian, integrated = JAGGED * between, between * np.abs(x[:, None] - u)
    terms = np.array([LEVEL * x**0, SLOPE * x, CURVATURE * x**2, *tapers])
    covariance = terms.T @ terms + roughness**2 * du * (brownian @ brownian.T + integrated @ integrated.T)
    return prior(x, 3 - x**2 / 2, roughness, tapers), covariance, rng


@pytest.mark.parametrize("seed", range(4))
def test_products_with_the_covariance(seed):
    given, covariance, rng = random_prior(seed)
    values, shares = rng.normal(size=15), rng.random(15)
    shares /= np.bincount(BIN_OF, shares)[BIN_OF]
    means = shares * (np.arange(5)[:, None] == BIN_OF)
    product, between = np.empty(15), np.zeros((5, 5))
    times_covariance(given, values, product)
    covariance_of_bins(given, FIRSTS, shares, np.empty((5, 17)), between)
    assert product == pytest.approx(covariance @ values, abs=2e-3)
    assert between == pytest.approx(np.tril(means @ covariance @ means.T), abs=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_scoring_finds_the_mode_and_its_evidence(seed):
    given, covariance, rng = random_prior(seed)
    root, in_bin = np.linalg.cholesky(covariance), np.arange(5)[:, None] == BIN_OF

    def cells(normals):
        return np.exp(given.mean + root @ normals)

    counts = rng.poisson(in_bin @ cells(rng.normal(size=15) / 2)).astype(float)

    def loss(normals):
        expected = in_bin @ cells(normals)
        return normals @ normals / 2 + expected.sum() - counts @ np.log(expected)

    best = optimize.minimize(loss, np.zeros(15))
    expected = in_bin @ cells(best.x)
    slopes = (in_bin * cells(best.x)) @ root
    evidence = -best.fun - np.linalg.slogdet(np.eye(15) + slopes.T / np.maximum(expected, 1e-300) @ slopes)[1] / 2
    shares, found = 1 / np.bincount(BIN_OF)[BIN_OF], np.empty(5)
    assert find_mode(given, Counts(counts, FIRSTS), -np.inf, shares, found) == pytest.approx(evidence, abs=0.7)
    assert shares == pytest.approx(cells(best.x) / expected[BIN_OF], abs=0.02)
    assert found == pytest.approx(expected, rel=0.02, abs=0.2)
