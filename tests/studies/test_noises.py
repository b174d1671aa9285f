"""Noise of any shape, against SciPy's densities and plain sums."""

import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import unjitter as uj
from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.matrix import on_cells
from unjitter.likelihoods.noise import from_scipy
from unjitter.likelihoods.noisy_readings import from_noisy_readings
from unjitter.sklearn import Denoiser

# Each as stated here, and as SciPy has it.
NOISES = {
    "two polls": (uj.Uniform(0, 1) + uj.Uniform(0, 0.48), stats.trapezoid(0.48 / 1.48, 1 / 1.48, 0, 1.48)),
    "two normals": (uj.Normal(1, 0.18) + uj.Normal(-3, 0.24), stats.norm(-2, 0.3)),
    "Laplace": (uj.Laplace(0.5, 0.2), stats.laplace(0.5, 0.2)),
    "skewed": (stats.gamma(3, 0.1, 0.15), stats.gamma(3, 0.1, 0.15)),
    "exponential": (stats.expon(scale=0.3), stats.expon(scale=0.3)),
    "Cauchy": (stats.cauchy(0, 0.1), stats.cauchy(0, 0.1)),
    "random variable": (stats.make_distribution(stats.logistic)() * 0.2, stats.logistic(0, 0.2)),
}
each_noise = pytest.mark.parametrize(("stated", "noise"), NOISES.values(), ids=NOISES)


def rows_of(x, stated):
    return from_noisy_readings(x, from_scipy(stated) if hasattr(stated, "cdf") else stated)


def drawn(noise, n, seed=0, spread=0.0):
    rng = np.random.default_rng(seed)
    truth = rng.choice([0, 1.2], n) + rng.normal(0, spread, n)
    return truth, truth + noise.rvs(n, random_state=rng)


def oracle_error(truth, x, noise):
    likelihood = noise.pdf(x - truth[:, None])
    return np.mean((truth @ likelihood / likelihood.sum(axis=0) - truth) ** 2)


@each_noise
def test_densities_and_their_means_on_cells(stated, noise):
    rows, theta = rows_of(np.zeros(1), stated), -noise.ppf(np.linspace(0.999, 0.001, 60))
    logs = rows.likelihood.log_weights(rows.windows.low, rows.windows.high, theta[:, None])[:, 0]
    assert_allclose(logs, noise.logpdf(-theta), atol=1e-4)
    found, exact = on_cells(rows.terms, theta).toarray()[0], -np.diff(noise.cdf(-theta)) / np.diff(theta)
    assert_allclose(found / found.max(), exact / exact.max(), rtol=0.03)


def test_a_sum_of_three_kinds_with_sizes_by_row():
    width, sd, theta = np.array([1, 2, 0.3, 0]), np.array([0.1, 0.5, 0.3, 1]), np.linspace(-2, 1, 7)
    rows = rows_of(np.zeros(4), uj.Uniform(0, width) + uj.Normal(0, sd) + uj.Laplace(0, 0.2))
    found = np.exp(rows.likelihood.log_weights(rows.windows.low, rows.windows.high, np.tile(theta, (4, 1)).T))
    width, z = width + 1e-6, np.linspace(-5, 5, 20_001)[:, None, None]
    rest = (stats.norm.cdf(-theta[:, None] - z, 0, sd) - stats.norm.cdf(-theta[:, None] - z - width, 0, sd)) / width
    assert_allclose(found, integrate.trapezoid(stats.laplace.pdf(z, 0, 0.2) * rest, z, axis=0), rtol=1e-3)


@each_noise
@pytest.mark.parametrize("n", [60, 60_000])
def test_posteriors_are_plain_sums(stated, noise, n):
    """Many rows are interpolated, and few are not."""
    cells = Distribution(np.array([0, 0.5, 0.8]), np.array([0.5, 0.5, 2]), np.array([0.3, 0.3, 0.4]))
    x, theta = cells.rvs(n, rng=1) + noise.rvs(n, random_state=1), cells.ppf((np.arange(50_000) + 0.5) / 50_000)
    rows, joint = rows_of(x, stated), noise.pdf(x[:60, None] - theta)
    shares = joint / joint.sum(axis=1, keepdims=True)
    _, mean, variance, quantile = rows.likelihood.describe(cells, rows.windows, np.array([0.3]))[:, :60]
    assert_allclose(mean, shares @ theta, atol=0.005)
    assert_allclose(variance, shares @ theta**2 - (shares @ theta) ** 2, atol=0.005)
    assert np.quantile(np.abs(quantile - theta[(shares.cumsum(axis=1) < 0.3).sum(axis=1)]), 0.95) < 0.02


@each_noise
def test_the_gap_holds_at_every_value(stated, noise):
    _, x = drawn(noise, 200, spread=0.3)
    found = uj.fit(x, stated, method="npmle").distribution
    probability = noise.pdf(x[:, None] - found.low) @ found.mass
    assert found.gap <= 1e-9
    assert found.log_likelihood == pytest.approx(np.log(probability).sum(), abs=0.05)
    theta = np.concatenate((np.linspace(-3, 4, 10_000), x - noise.median(), x - noise.ppf(1e-6)))
    assert (noise.pdf(x[:, None] - theta) / probability[:, None]).mean(axis=0).max() < 1 + 3e-3


@each_noise
@pytest.mark.parametrize("spread", [0, 0.4])
def test_the_default_comes_close_to_the_oracle(stated, noise, spread):
    truth, x = drawn(noise, 1500, spread=spread)
    fit, near = uj.fit(x, stated), np.abs(x) < 10  # a very far reading may as well be a far value
    error, (low, high) = np.mean((fit.estimates - truth)[near] ** 2), fit.estimate_interval()
    assert error < 1.05 * oracle_error(truth, x, noise) + 0.001
    assert np.mean((low <= truth) & (truth <= high)) > 0.87
    assert fit.cdf_interval(0.6, 0.99).low < 0.5 < fit.cdf_interval(0.6, 0.99).high < 0.6
    assert fit.mean_interval(0.99).low < 0.6 < fit.mean_interval(0.99).high
    if near.all():
        assert abs(fit.expected_rmse - np.sqrt(error)) < 0.03
        assert np.ptp(fit.mean_interval()) < 0.1


@pytest.mark.parametrize("method", ["auto", "npmle"])
@pytest.mark.parametrize("with_poll", [False, True])
def test_sizes_that_differ_by_row(method, with_poll):
    rng = np.random.default_rng(0)
    truth, sd = rng.choice([0, 1.2], 1000), rng.lognormal(-1, 0.8, 1000)
    x = truth + rng.normal(0, sd) + with_poll * rng.uniform(0, 0.5, 1000)
    x[5] = sd[5] = np.nan
    noise = uj.Normal(0, sd) + uj.Uniform(0, 0.5) if with_poll else uj.Normal(0, sd)
    z = (x - np.array([[0], [1.2]])) / sd
    likelihood = stats.norm.cdf(z) - stats.norm.cdf(z - 0.5 / sd) if with_poll else stats.norm.pdf(z)
    found = uj.denoise(x, noise, method=method)
    assert np.isnan(found[5])
    assert np.nanmean((found - 1.2 * likelihood[1] / likelihood.sum(axis=0)) ** 2) < 0.003


def test_every_quantile_of_one_value_is_that_value():
    low, high = uj.fit(np.random.default_rng(0).normal(0, 0.3, 1000), uj.Normal(0, 0.3)).quantile_interval([0.05, 0.95])
    assert (low < 0).all()
    assert (high > 0).all()


def test_order_units_groups_and_a_far_reading_change_nothing():
    _, x = drawn(stats.norm(0, 0.3), 600, spread=0.2)
    found, order = uj.denoise(x, uj.Normal(0, 0.3)), np.random.default_rng(0).permutation(600)
    assert_allclose(uj.denoise(x[order], uj.Normal(0, 0.3)), found[order], atol=1e-9)
    assert_allclose(uj.denoise(1000 + 8 * x, uj.Normal(0, 2.4)), 1000 + 8 * found, atol=0.1)
    assert_allclose(
        uj.denoise(np.append(x, x + 5), uj.Normal(0, np.full(1200, 0.3)), by=np.arange(1200) // 600)[:600], found
    )
    assert_allclose(uj.denoise(np.append(x, 1e9), uj.Normal(0, 0.3)), np.append(found, 1e9), 0, 0.15)


def test_scipy_and_named_noise_are_the_same():
    _, x = drawn(stats.uniform(1, 2), 200)
    for same in (uj.Uniform(1, 3), stats.uniform(1, 2)):
        assert_allclose(uj.denoise(x, same), uj.denoise(x, (1, 3)))
    assert_allclose(uj.denoise(x, stats.norm(2, scale=0.5)), uj.denoise(x, sum([uj.Normal(2, 0.5)])))
    assert_allclose(
        Denoiser(uj.Normal(2, [0.5, 0.4])).fit_transform(np.c_[x, x])[:, 1], uj.denoise(x, uj.Normal(2, 0.4))
    )


@pytest.mark.parametrize("method", ["auto", "npmle"])
def test_values_pile_up_on_a_bound(method):
    rng = np.random.default_rng(0)
    truth = np.where(rng.random(2000) < 0.6, 0, rng.exponential(1, 2000))
    x = truth + rng.normal(0, 0.3, 2000)
    fit = uj.fit(x, uj.Normal(0, 0.3), bounds=(0, None), method=method)
    assert np.mean((fit.estimates - truth) ** 2) < 1.05 * oracle_error(truth, x, stats.norm(0, 0.3))
    assert min(fit.estimates.min(), fit.estimate_interval().low.min(), fit.distribution.low[0]) >= 0
    assert np.mean(fit.estimate_interval().low[truth == 0] == 0) > 0.9


@pytest.mark.parametrize("method", ["auto", "npmle"])
@pytest.mark.parametrize("twice", [False, True])
def test_dates_come_back_on_their_days(method, twice):
    rng = np.random.default_rng(0)
    mondays = np.datetime64("2024-01-01") + 7 * rng.integers(0, 5, 3000)
    shift = rng.integers(-1, 2, (2, 3000)).sum(axis=0) if twice else np.rint(rng.laplace(0, 0.8, 3000)).astype(int)
    noise = uj.Uniform("-1d", "1d") + uj.Uniform("-1d", "1d") if twice else uj.Laplace(0, "0.8d")
    assert np.mean(uj.denoise(mondays + shift, noise, method=method) == mondays) > 0.93


def test_durations_and_a_saved_fit(tmp_path):
    _, x = drawn(NOISES["two polls"][1], 500)
    x = np.rint(1e6 * x).astype("m8[us]")
    fit = uj.fit(x, uj.Uniform(0, "1s") + uj.Uniform(0, "480ms") + uj.Normal(0, "1ms"))
    fit.save(tmp_path / "fit.json")
    for again in (uj.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
        assert (again.predict(x) == fit.estimates).all()
        assert "spread evenly from 0 to 480 ms; normal with mean 0 and standard deviation 1 ms" in repr(again)
    assert (fit.predict(x, noise=uj.Normal(0, "1s")) != fit.estimates).any()
    with pytest.raises(uj.InputError, match="SciPy distribution cannot be saved"):
        uj.fit([1.0, 2.0], stats.triang(0.5)).save(tmp_path / "other.json")


@pytest.mark.parametrize("name", ["two polls", "two normals", "Laplace", "exponential"])
def test_a_sequence_borrows_from_neighbours(name):
    (stated, noise), rng = NOISES[name], np.random.default_rng(0)
    truth = np.repeat(rng.normal(0, 1, 40), 50)
    x = truth + noise.rvs(2000, random_state=rng)
    fit = uj.fit(x, stated, sequence=True)
    low, high = fit.estimate_interval()
    assert np.mean((fit.estimates - truth) ** 2) < 0.15 * noise.var()
    assert np.mean((low <= truth) & (truth <= high)) > 0.85


@each_noise
def test_the_check_passes_right_noise(stated, noise):
    for seed, n in enumerate([10, 50, 300, 20_000]):
        uj.denoise(noise.rvs(n, random_state=seed).round(3), stated)


@pytest.mark.parametrize(
    "stated", [uj.Normal(0, 0.45), uj.Laplace(0, 0.5), uj.Uniform(0, 2) + uj.Normal(0, 0.05)], ids=repr
)
def test_the_check_refuses_noise_that_is_too_wide(stated):
    x = np.random.default_rng(0).normal(0, 0.3, 2000)
    with pytest.raises(uj.InputError, match="contradict the noise"):
        uj.fit(x, stated)
    assert abs(uj.fit(x, stated, check=False).distribution.std()) < 0.3


@pytest.mark.parametrize("name", ["two polls", "two normals", "Laplace"])
def test_a_saved_fit_does_not_show_lone_readings(name, tmp_path):
    (stated, noise), rng = NOISES[name], np.random.default_rng(0)
    lone = 100 * np.arange(1, 21) + rng.uniform(0, 60, 20)
    x = np.append(drawn(noise, 300)[1], lone + noise.mean())
    fit = uj.fit(x, stated)
    fit.save(tmp_path / "fit.json")
    model = json.loads((tmp_path / "fit.json").read_text())["model"]
    for cells in (model["distribution"], model["prior"]):
        low, high = np.array(cells["low"]), np.array(cells["high"])
        assert (high - low)[np.searchsorted(high, lone)].min() > 2 * noise.std()
        assert np.median(np.abs((low + high)[np.searchsorted(high, lone)] / 2 - lone)) > noise.std()
    assert_allclose(uj.load(tmp_path / "fit.json").predict(x[:300]), fit.estimates[:300], atol=0.01)


def test_coarse_rounding_must_be_stated():
    x = np.random.default_rng(0).normal(3.3, 0.3, 2000).round()
    with pytest.raises(uj.InputError, match=r"add uniform noise from -0\.5 to 0\.5"):
        uj.fit(x, uj.Normal(0, 0.3))
    assert uj.fit(x, uj.Normal(0, 0.3) + uj.Uniform(-0.5, 0.5)).distribution.mean() == pytest.approx(3.3, abs=0.06)


@pytest.mark.parametrize(
    ("noise", "options", "cause"),
    [
        (uj.Normal(0, [0, 1, 0]), {}, r"row 3 \(index 2\): the noise has no width"),
        (uj.Normal(0, 0) + uj.Uniform(2, 2), {}, "^the noise has no width"),
        (uj.Laplace(0, [1, 1, -1]), {}, "row 3 .* cannot be negative"),
        (uj.Uniform(0, [1, 1, -1]) + uj.Normal(0, 1), {}, "row 3 .* swapped"),
        (uj.Normal(0, [1, 1, np.nan]), {}, "row 3 .* finite"),
        (uj.Normal(0, [1, 1]), {}, "lengths differ"),
        (uj.Normal(0, 1e-15), {}, "too narrow"),
        (uj.Normal(0, 0.1), {"bounds": (0, 2)}, "row 3 .* rule out"),
        (uj.Normal(0, 1), {"tilt": "exponential:1"}, "a tilt is for uniform noise"),
        (uj.Normal(0, 1), {"method": "theta-t"}, "uniform or tilted"),
        (stats.poisson(3), {}, "continuous"),
        (stats.gamma, {}, "give the noise its parameters"),
        (stats.gamma(-1), {}, "check its parameters"),
        (stats.t([3, 4, 5]), {}, "only loc and scale"),
        (stats.cauchy(), {"sequence": True}, "too heavy for a sequence"),
    ],
)
def test_bad_input_names_its_cause(noise, options, cause):
    with pytest.raises(uj.InputError, match=cause):
        uj.fit([np.nan, 1, 5], noise, **options)
