import numpy as np
import pytest
from scipy import stats

import unjitter as uj
from benchmarks import workloads
from benchmarks.common import holds
from unjitter.compound.designs import DESIGNS

LEVELS = np.array([0.25, 0.5, 0.75, 0.9])


def fits(name, n, seeds, **options):
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        truth = DESIGNS[name](n, rng)
        yield truth, uj.fit(truth + rng.random(n), (0, 1), **options)


@pytest.mark.parametrize("name", DESIGNS)
def test_row_intervals_cover_and_errors_are_as_expected(name):
    found = [
        (holds(fit.estimate_interval(), truth).mean(), fit.expected_rmse**2, np.mean((fit.estimates - truth) ** 2))
        for truth, fit in fits(name, 1000, 4)
    ]
    coverage, expected, actual = np.mean(found, axis=0)
    assert coverage >= 0.88
    assert expected**0.5 == pytest.approx(actual**0.5, rel=0.1, abs=0.01)


@pytest.mark.parametrize("method", ["npmle", "two-stage", "theta-t", "midpoint"])
def test_other_methods_are_not_too_sure(method):
    for truth, fit in fits("normal", 1000, 2, method=method):
        assert holds(fit.estimate_interval(), truth).mean() >= 0.87
        assert holds(fit.estimate_interval(), fit.estimates).all()
        assert fit.expected_rmse == pytest.approx(np.mean((fit.estimates - truth) ** 2) ** 0.5, rel=0.1)


@pytest.mark.parametrize("name", ["two-values", "normal", "spike-and-slab"])
def test_limits_for_the_distribution_cover_even_at_an_atom(name):
    population = DESIGNS[name](200_000, np.random.default_rng(99))
    at = np.quantile(population, LEVELS, method="inverted_cdf")
    shares = (population[:, None] <= at).mean(axis=0)
    found = [
        [*holds(fit.cdf_interval(at), shares), *holds(fit.quantile_interval(LEVELS), at)]
        for _, fit in fits(name, 200, 40)
    ]
    assert np.mean(found, axis=0).min() >= 0.925


def test_limits_are_not_much_wider_than_the_npmles_spread():
    found = [
        (np.diff(fit.cdf_interval(0.0))[0], uj.npmle(x - 1, x).cdf(0))
        for _, fit in fits("normal", 200, 60)
        for x in [fit._analysis.sample.rows.readings]
    ]
    widths, npmles = np.transpose(found)
    assert widths.mean() <= 1.5 * 3.92 * npmles.std()


@pytest.mark.parametrize("name", ["own-widths", "partly-exact"])
def test_the_mean_is_covered(name):
    mean = 10 + 7 * stats.weibull_min(2).mean()
    found = [
        uj.fit_intervals(*workloads.windows(name, 100, np.random.default_rng(s))).mean_interval() for s in range(60)
    ]
    assert np.mean([holds(interval, mean) for interval in found]) >= 0.9
    assert np.mean(np.diff(found)) < 2


def test_exact_values_get_about_the_binomial_limits():
    values = np.random.default_rng(0).normal(size=2000)
    expected = stats.binomtest(int((values <= 0.3).sum()), 2000).proportion_ci()
    assert uj.fit_intervals(values, values).cdf_interval(0.3) == pytest.approx(expected, abs=0.003)


def test_limits_span_a_cell_that_no_row_splits():
    fit = uj.fit_intervals([0, 2], [1, 3], weights=[2500, 7500])
    assert fit.cdf_interval(0.5) == pytest.approx((0, 0.26), abs=0.005)
    assert fit.cdf_interval(1.5) == pytest.approx((0.24, 0.26), abs=0.005)
    assert fit.quantile_interval(0.5) == (2, 3)
    assert fit.mean_interval() == pytest.approx((1.5, 2.5), abs=0.03)


def test_an_upper_limit_may_pass_the_npmles_last_cell(data):
    low, high = np.loadtxt(data / "intervals/wuhan_travellers.csv", delimiter=",", skiprows=1, usecols=(0, 1)).T
    assert uj.fit_intervals(low, high, method="npmle").quantile_interval(0.9).high > 9


def test_fractional_weights_are_refused():
    with pytest.raises(uj.InputError, match="fractional"):
        uj.fit([0.2, 0.7], (0, 1), weights=[0.5, 1]).cdf_interval(0)
