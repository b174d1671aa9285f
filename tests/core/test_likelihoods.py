"""What follows from `log_weights` alone, against sums on a fine grid."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import unjitter as uj
from unjitter.estimators.registry import choose_estimator
from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.likelihood import Likelihood
from unjitter.likelihoods.observations import from_readings
from unjitter.solvers.mle import maximum_likelihood


class Parabolic(Likelihood):
    """Noise with the density of Beta(3, 1), on (0, 1)."""

    def log_weights(self, low, high, theta):
        with np.errstate(divide="ignore"):
            return 2 * np.log((high - theta).clip(0))


def observed(truth, seed=0):
    return from_readings(truth + np.random.default_rng(seed).beta(3, 1, len(truth)), (0.0, 1.0), likelihood=Parabolic())


def density(rows, theta):
    noise = rows.readings[:, None] - theta
    return noise**2 * ((noise >= 0) & (noise < 1))


def test_posteriors_are_plain_sums():
    cells = Distribution(np.array([0, 0.5, 0.8]), np.array([0.5, 0.5, 2]), np.array([0.3, 0.3, 0.4]))
    rows, theta = observed(cells.rvs(50, rng=1)), cells.ppf((np.arange(100_000) + 0.5) / 100_000)
    joint = density(rows, theta)
    shares = joint / joint.sum(axis=1, keepdims=True)
    mean, variance = rows.likelihood.moments(cells, rows.windows)
    assert_allclose(mean, shares @ theta, atol=0.01)
    assert_allclose(variance, shares @ theta**2 - (shares @ theta) ** 2, atol=0.002)
    quantile = rows.likelihood.quantiles(cells, rows.windows, np.array([0.3]))[0]
    assert_allclose(quantile, theta[(shares.cumsum(axis=1) < 0.3).sum(axis=1)], atol=0.02)
    assert_allclose(rows.likelihood.describe(cells, rows.windows, np.empty(0))[0], joint.mean(axis=1), rtol=0.15)


def test_a_row_far_from_all_mass_gets_a_flat_prior():
    rows = from_readings(np.array([10.0]), (0.0, 1.0), likelihood=Parabolic())
    assert rows.likelihood.moments(Distribution.of_values(np.zeros(1)), rows.windows)[0] == pytest.approx(
        9.25, abs=1e-3
    )


def test_the_solver_on_a_grid_reaches_the_maximum():
    rows = observed(np.random.default_rng(1).normal(0, 0.4, 300))
    found = maximum_likelihood(rows)
    probability = density(rows, found.low) @ found.mass
    assert found.log_likelihood == pytest.approx(np.log(probability).sum())
    scores = (density(rows, np.append(np.linspace(-4, 4, 5000), rows.windows.low + 1e-9)) / probability[:, None]).mean(
        axis=0
    )
    assert scores.max() - 1 < 1e-4
    assert found.gap < 1e-9


@pytest.mark.parametrize(("method", "sequence"), [("auto", False), ("npmle", False), ("auto", True)])
@pytest.mark.parametrize("spread", [0, 0.3])
def test_estimators_come_close_to_the_oracle(method, sequence, spread):
    rng = np.random.default_rng(2)
    truth = rng.choice([0, 0.45], 1500) + rng.normal(0, spread, 1500)
    rows = observed(truth)
    joint = density(rows, truth)
    oracle = joint @ truth / joint.sum(axis=1)
    found = choose_estimator(method, sequence).fit(rows).estimates(rows)
    assert np.mean((found - truth) ** 2) < 1.1 * np.mean((oracle - truth) ** 2)


def test_what_is_not_built_is_refused():
    with pytest.raises(uj.InputError, match="whole steps or bounds"):
        from_readings(np.ones(3), (0.0, 1.0), likelihood=Parabolic(), bounds=(0, 5))
    for method in ("midpoint", "theta-t", "two-stage"):
        with pytest.raises(uj.InputError, match="uniform"):
            choose_estimator(method).fit(observed(np.zeros(5)))
