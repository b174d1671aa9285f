import weakref

import numpy as np
import pytest

import unjitter as uj
from benchmarks import workloads
from unjitter.compound import oracle
from unjitter.compound.designs import DESIGNS
from unjitter.estimators import mixture as auto

pytestmark = pytest.mark.filterwarnings("error")
UNIT = (0, 1)


def sample(name, n, seed=0):
    rng = np.random.default_rng(seed)
    truth = DESIGNS[name](n, rng)
    return truth, truth + rng.random(n)


def error(estimates, truth):
    return np.nanmean((estimates - truth) ** 2)


@pytest.mark.parametrize(("n", "seeds"), [(100, 6), (1000, 2)])
def test_regret_is_under_half_the_npmles(n, seeds):
    errors = np.zeros(3)
    for name in DESIGNS:
        for seed in range(seeds):
            truth, x = sample(name, n, seed)
            found = uj.denoise(x, UNIT), uj.denoise(x, UNIT, method="npmle"), oracle(x, truth)
            errors += [error(estimates, truth) for estimates in found]
    assert errors[0] - errors[2] < 0.5 * (errors[1] - errors[2])


def test_few_spread_out_rows_are_no_worse_than_midpoints():
    samples = [sample("wide-normal", 30, seed) for seed in range(100)]
    assert sum(error(uj.denoise(x, UNIT), t) for t, x in samples) < 1.02 * sum(error(x - 0.5, t) for t, x in samples)


@pytest.mark.parametrize("n", [50, 1500])
@pytest.mark.parametrize("name", ["five-values", "normal", "spike-and-slab"])
def test_order_units_copies_and_a_far_reading_change_nothing(name, n):
    _, x = sample(name, n)
    estimates, order = uj.denoise(x, UNIT), np.random.default_rng(1).permutation(n)
    assert ((x - 1 <= estimates) & (estimates <= x)).all()
    assert (uj.denoise(x[order], UNIT) == estimates[order]).all()
    assert (uj.denoise(x * 7e-6 - 0.03, (-2e-6, 5e-6)) - 2e-6 + 0.03) / 7e-6 == pytest.approx(estimates, abs=1e-6)
    assert uj.denoise(np.tile(x, 3), UNIT)[:n] == pytest.approx(estimates, abs=1e-9)
    assert uj.denoise(np.append(x, 1e9), UNIT) == pytest.approx(np.append(estimates, 1e9 - 0.5), abs=1e-6)


@pytest.mark.parametrize("decimals", [1, 2, 12])
def test_a_weight_is_so_many_rows(decimals):
    x, weights = sample("exponential", 400)[1].round(decimals), np.random.default_rng(1).integers(0, 4, 400)
    weighted, repeated = uj.fit(x, UNIT, weights=weights), uj.fit(np.repeat(x, weights), UNIT)
    assert np.repeat(weighted.estimates, weights) == pytest.approx(repeated.estimates, abs=1e-9)
    assert np.isfinite(weighted.estimates).all()


@pytest.mark.parametrize("name", ["smooth", "own-widths", "two-visits", "current-status", "partly-exact"])
def test_intervals_beat_the_npmle(name):
    errors, (draw, hide) = np.zeros(2), workloads.PATTERNS[name]
    for seed in range(4):
        rng = np.random.default_rng(seed)
        truth = draw(500, rng)
        low, high = hide(truth, rng)
        errors += [error(uj.fit_intervals(low, high, method=method).estimates, truth) for method in ("auto", "npmle")]
    assert errors[0] < errors[1]


def test_a_lattice_is_found():
    rng = np.random.default_rng(0)
    truth = 0.7 * np.round(rng.normal(0, 15, 1000)) + 0.123
    x = truth + rng.random(1000)
    assert error(uj.denoise(x, UNIT), truth) < 0.93 * error(x - 0.5, truth)


def test_bounds_and_tilts_are_used():
    rng = np.random.default_rng(0)
    truth = DESIGNS["exponential"](500, rng)
    x = truth - np.log1p(rng.random(500) * np.expm1(-3)) / 3
    fit = uj.fit(x, UNIT, bounds=(0, None), tilt="exponential:3")
    assert fit.distribution.cdf(0) == 0
    assert error(fit.estimates, truth) < 1.04 * error(oracle(x, truth, tilt=lambda u: np.exp(-3 * u)), truth)


@pytest.mark.parametrize("n", [40, 5000])
def test_whole_steps(n):
    rng = np.random.default_rng(0)
    x = rng.choice([10, 30], n) + rng.integers(-3, 4, n)
    fit = uj.fit(x, (-3, 3), step=1)
    assert fit.distribution.ppf([0.2, 0.8]).tolist() == [10, 30]
    assert fit.estimates == pytest.approx(np.where(x < 20, 10, 30), abs=0.3 if n == 40 else 0.01)


def test_exact_rows_stay_atoms():
    rng = np.random.default_rng(0)
    low, high = workloads.partly_exact(rng.integers(0, 6, 400) * 1.0, rng)
    fit, exact = uj.fit_intervals(low, high), low == high
    assert (fit.estimates[exact] == low[exact]).all()
    assert fit.distribution.cdf(3) - fit.distribution.cdf(3 - 1e-12) >= np.mean(exact & (low == 3))


@pytest.mark.parametrize("seed", range(150))
def test_any_rows_get_a_proper_answer(seed):
    rng = np.random.default_rng(seed)
    n = rng.choice([1, 2, 3, 10, 60, 400])
    low = rng.standard_t(rng.choice([0.7, 5]), n) * rng.choice([0.01, 1, 30])
    widths = rng.lognormal(0, rng.choice([0, 1, 4]), n) * (rng.random(n) >= rng.choice([0, 0.3, 1], p=[0.6, 0.3, 0.1]))
    low, high = np.round([low, low + widths], rng.choice([0, 1, 12]))
    bounds = (low.min() - 1, rng.choice([high.max() + 1, np.inf])) if rng.random() < 0.3 else None
    share = rng.choice([0, 0, 0.3, 0.9])
    low[rng.random(n) < share / 2], high[rng.random(n) < share] = -np.inf, np.inf
    weights = rng.integers(1, rng.choice([3, 10**6]), n) if rng.random() < 0.3 else None
    fit = uj.fit_intervals(low, high, weights=weights, bounds=bounds, closed=rng.choice(["right", "left", "both"]))
    cells, finite = fit.distribution, np.isfinite(high - low)
    assert ((low <= fit.estimates) & (fit.estimates <= high))[finite].all()
    assert cells.mass.sum() == pytest.approx(1)
    assert (cells.low <= cells.high).all()
    assert (cells.high[:-1] <= cells.low[1:]).all()
    at = np.linspace(-5, 5, 21)
    # No distribution of these rows' values can leave the shares that their ends allow.
    surely, perhaps = (
        np.average(ends[:, None] <= at + by, axis=0, weights=weights)
        for ends, by in ((high, -0.2 * widths.max() - 1), (low, 0.2 * widths.max() + 1))
    )
    assert not ((cells.cdf(at) < surely - 1e-9) | (cells.cdf(at) > perhaps + 1e-9)).any()
    lower, upper = fit.cdf_interval(at)
    assert ((lower >= 0) & (lower <= upper) & (upper <= 1)).all()
    assert np.less_equal(*fit.quantile_interval([0.1, 0.5])).all()
    assert np.less_equal(*fit.mean_interval())


@pytest.mark.parametrize("n", [100, 2000])
@pytest.mark.parametrize("rate", [0.001, 3])
def test_the_distribution_under_a_tilt(n, rate):
    rng = np.random.default_rng(0)
    truth = rng.normal(0, 0.3, n)
    fit = uj.fit(truth - np.log1p(rng.random(n) * np.expm1(-rate)) / rate, UNIT, tilt=f"exponential:{rate}")
    assert fit.distribution.mean() == pytest.approx(fit.estimates.mean(), abs=0.005)
    assert fit.distribution.std() == pytest.approx(0.3, abs=0.08)


@pytest.mark.parametrize("huge", [9999, 1e9, 1e17, 1e99])
def test_a_huge_end_changes_little(huge):
    _, x = sample("normal", 1000)
    for fit in (
        uj.fit_intervals(np.append(x - 1, -3), np.append(x, huge)),
        uj.fit_intervals(np.append(x - 1, -3), np.append(x, np.inf), bounds=(None, huge)),
    ):
        assert fit.estimates[-1] == pytest.approx(0, abs=0.1)
        assert (fit.distribution.mean(), fit.distribution.std()) == pytest.approx((0, 0.5), abs=0.1)
        assert fit.estimate_interval().high[-1] < 3
        assert f"{fit.distribution.ppf(0.9):.1f}"[:2] in repr(fit).split("p90")[1].split()[0]
    assert uj.fit(x, UNIT).predict_intervals(-3, huge) == pytest.approx(0, abs=0.1)
    assert uj.fit_intervals([0, 1, 0], [huge, 2, 5]).estimates[1] == pytest.approx(1.5, abs=0.1)


def test_an_atom_on_a_bound():
    rng = np.random.default_rng(0)
    truth, inexact = np.where(rng.random(2000) < 0.4, 0, rng.normal(5, 1, 2000)), rng.random(2000) > 0.3
    low, high = truth - inexact * rng.random(2000), truth + inexact * rng.random(2000)
    for rows in (slice(None), inexact):
        fit = uj.fit_intervals(low[rows], high[rows], bounds=(0, None))
        assert fit.cdf_interval(0).low <= 0.4 <= fit.cdf_interval(0).high
    assert uj.fit_intervals(low, high, bounds=(0, None)).distribution.cdf(0) == pytest.approx(0.4, abs=0.02)


@pytest.mark.parametrize("closed", ["right", "left", "both"])
@pytest.mark.parametrize("n", [60, 2000])
def test_atoms_on_closed_ends(closed, n):
    rng = np.random.default_rng(0)
    truth, widths = rng.choice([2.0, 5.0], n), rng.integers(1, 3, n) * (rng.random(n) > 0.3)
    fit = uj.fit_intervals(*((truth, truth + widths) if closed == "left" else (truth - widths, truth)), closed=closed)
    low, high = fit.estimate_interval()
    assert fit.estimates == pytest.approx(truth, abs=0.1 if n == 60 else 0.01)
    assert ((low <= truth) & (truth <= high)).all()


def test_closed_ends_that_touch_overlap():
    low = np.repeat([0, 1, 1, 2.0], 500)
    values = uj.fit_intervals(low, low + 1, closed="both").distribution
    assert values.cdf([0.99, 1, 1.99, 2]) == pytest.approx([0, 0.5, 0.5, 1], abs=0.02)


@pytest.mark.parametrize("seed", range(6))
def test_rounded_readings_follow_a_change_of_units(seed):
    rng = np.random.default_rng(seed)
    x = (rng.choice([0, 0.6, 2], 1000) + rng.random(1000)).round(2)
    assert uj.denoise(x * 1000 + 77, (0, 1000)) == pytest.approx(1000 * uj.denoise(x, UNIT) + 77, abs=1e-3)


def test_intervals_on_decimal_steps_end_on_those_decimals_or_the_estimate():
    x = (3 + np.random.default_rng(0).integers(-2, 3, 500)) / 10
    fit = uj.fit(x, (-0.2, 0.2), step=0.1)
    assert (np.array(fit.estimate_interval()) == np.sort([fit.estimates, np.full(500, 0.3)], axis=0)).all()
    assert fit.estimates == pytest.approx(0.3, abs=1e-3)
    assert fit.distribution.ppf(0.5) == 0.3


@pytest.mark.parametrize("unit", [1e-200, 1e300])
def test_extreme_units_are_refused(unit):
    with pytest.raises(uj.InputError, match="other units"):
        uj.fit(np.array([1, 1.3, 1.9]) * unit, (0, unit))


def test_another_methods_intervals_share_one_default_fit(monkeypatch):
    calls, fit_once = [], auto._fit
    monkeypatch.setattr(auto, "_fit", lambda rows: calls.append(len(rows)) or fit_once(rows))
    fit = uj.fit(sample("normal", 100)[1], UNIT, method="theta-t", weights=np.arange(100) % 2)
    fit.estimate_interval(), fit.cdf_interval(0), fit.distribution.mean()
    assert calls == [50]


def test_rows_are_freed_with_their_fit():
    fit = uj.fit(sample("normal", 100)[1], UNIT)
    rows = weakref.ref(fit._analysis.sample.rows)
    del fit
    assert rows() is None


@pytest.mark.parametrize("design", ["normal", "two-values"])
def test_the_kept_draws_average_to_the_prior(design):
    posterior, at = uj.fit(sample(design, 500)[1], UNIT)._analysis.posterior, np.linspace(-1.03, 1.03, 12)
    [draws] = posterior.draws
    curves = draws.cdf(at)
    assert curves.mean(axis=0) == pytest.approx(posterior.prior.cdf(at), abs=0.02)
    assert 0.005 < curves.std(axis=0).max() < 0.2
