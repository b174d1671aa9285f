import numpy as np
import pytest

from tests.core import slow
from unjitter.likelihoods import window_posterior as posterior
from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.windows import Windows

LEVELS = np.array([0.05, 0.37, 0.95])


def random_distribution(rng):
    cells = rng.choice([1, 2, 7, 100])
    low, high = np.sort(rng.uniform(0, 10, 2 * cells)).reshape(-1, 2).T
    low = np.where(rng.random(cells) < 0.3, high, low)
    mass = rng.lognormal(0, rng.choice([1, 30]), cells)
    return Distribution(np.append(low, 1e12), np.append(high, 1e12 + 1), np.append(mass, 1) / (mass.sum() + 1))


@pytest.mark.parametrize("seed", range(20))
def test_moments_and_quantiles_are_those_of_a_direct_sum(seed):
    rng = np.random.default_rng(seed)
    distribution, low = random_distribution(rng), rng.uniform(-2, 11, 40)
    windows = Windows(low, low + rng.lognormal(0, 1, 40))
    (means, variances), quantiles = (
        posterior.moments(distribution, windows),
        posterior.quantiles(distribution, windows, LEVELS),
    )
    for i in range(40):
        mass, start, end = slow.posterior_pieces(distribution, windows.low[i], windows.high[i]).T
        mean = np.average((start + end) / 2, weights=mass)
        variance = np.average(((start + end) / 2 - mean) ** 2 + (end - start) ** 2 / 12, weights=mass)
        upto = np.cumsum(mass) / mass.sum()
        expected = np.interp(LEVELS, np.ravel([np.append(0, upto[:-1]), upto], "F"), np.ravel([start, end], "F"))
        assert (means[i], variances[i]) == pytest.approx((mean, variance), abs=1e-10)
        assert quantiles[:, i] == pytest.approx(expected, abs=1e-9)


def test_a_distribution_of_cells_and_atoms():
    values = Distribution(np.array([0.0, 2, 3]), np.array([1.0, 2, 5]), np.array([0.25, 0.25, 0.5]))
    assert values.cdf([-1, 0.5, 1.9, 2, 4, 9]) == pytest.approx([0, 0.125, 0.25, 0.5, 0.75, 1])
    assert values.ppf([0, 0.125, 0.25, 0.3, 0.75, 1]) == pytest.approx([0, 0.5, 1, 2, 4, 5])
    assert (values.mean(), values.var()) == pytest.approx((2.625, 1 / 12 + 1 + 49 / 6 - 2.625**2))
    assert values.rvs(20_000, rng=0).mean() == pytest.approx(2.625, abs=0.03)


def test_a_distribution_on_steps():
    values = Distribution(np.array([1.0]), np.array([9.0]), np.ones(1), step=2)
    assert values.cdf([1.9, 2, 3.9, 8]) == pytest.approx([0, 0.25, 0.25, 1])
    assert values.ppf([0, 0.25, 0.26, 1]).tolist() == [2, 2, 4, 8]
    assert (values.mean(), values.var()) == pytest.approx((5, np.var([2, 4, 6, 8])))
