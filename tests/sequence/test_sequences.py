"""Sequences as a user meets them."""

import os
from functools import cache

import numpy as np
import pytest

import unjitter as uj
from benchmarks.sequence_accuracy import OTHERS, REAL, real_series, score
from unjitter.compound import SEQUENCES, extended_envelope
from unjitter.estimators.sequence import series


def fit(readings, noise=(0, 1), **options):
    return uj.fit(readings, noise=noise, sequence=True, check=False, **options)


@cache
def sample(name, n=2000):
    rng = np.random.default_rng(1)
    truth = (SEQUENCES | OTHERS)[name](n, rng)
    return truth, truth + rng.random(n)


def error(estimates, truth):
    return np.nanmean((estimates - truth) ** 2)


def assert_much_gained(truth, readings, noise=(0, 1), **options):
    """Estimates are in their windows, have a third of the unordered error at most, and have honest intervals."""
    found, seen = fit(readings, noise, **options), ~np.isnan(readings)
    low, high = found.estimate_interval(0.9)
    assert np.array_equal(np.isnan(found.estimates), ~seen)
    for values in found.estimates, low, high:
        assert ((readings - noise[1] <= values) & (values <= readings - noise[0]))[seen].all()
    unordered = uj.denoise(readings, noise=noise, check=False, **options)
    assert error(found.estimates, truth) < error(unordered, truth) / 3
    assert ((low <= truth + 1e-9) & (truth <= high + 1e-9))[seen].mean() >= 0.87
    return found


def assert_honest(found):
    assert found.coverage >= 0.88
    assert np.sqrt(found.expected) == pytest.approx(np.sqrt(found.error), rel=0.1, abs=0.01)


@pytest.mark.parametrize(
    ("name", "most"),
    [
        ("level-shifts", 0.15),
        ("random-walk", 0.8),
        ("repeating", 0.01),
        ("independent", 0.95),
        ("AR(3)", 0.75),
        ("fast sine", 0.05),
        ("daily cycle and AR", 0.15),
        ("heavy-tailed steps", 0.6),
        ("queue", 0.8),
    ],
)
def test_accuracy_beside_the_tuned_smoother(name, most):
    rng = np.random.default_rng(0)
    found = score((SEQUENCES | OTHERS)[name](10_000, rng), rng)
    assert found.error <= most * found.smoother
    assert found.error <= 1.02 * found.unordered
    assert_honest(found)


@pytest.mark.parametrize("name", REAL)
def test_accuracy_on_real_series(name, data):
    found = score(real_series(*REAL[name])(10_000, None), np.random.default_rng(0))
    assert found.error <= 0.87 * found.smoother
    assert_honest(found)


def test_the_pattern_is_below_the_envelope_for_pairs():
    truth, readings = sample("repeating")
    assert error(fit(readings).estimates, truth) < extended_envelope(truth, k=2, rng=0).value / 10


@pytest.mark.parametrize("name", SEQUENCES)
def test_short_series(name):
    runs = [score(SEQUENCES[name](100, rng), rng) for rng in map(np.random.default_rng, range(8))]
    found = runs[0]._make(np.mean(runs, axis=0))
    assert found.coverage >= 0.85
    assert found.error <= (1.05 if name == "independent" else 0.6) * found.unordered


@pytest.mark.parametrize("name", ["constant", "independent, two values"])
def test_where_order_teaches_nothing_the_default_answers(name):
    _, readings = sample(name)
    assert np.array_equal(fit(readings).estimates, uj.denoise(readings, noise=(0, 1)))


def test_isolated_rows_and_wide_scatter_are_not_taken_for_order():
    rng = np.random.default_rng(2)
    for truth in rng.lognormal(0, 1.5, 4000), rng.normal(0, 2, 4000):
        found = score(truth, rng)
        assert found.error <= 1.003 * found.unordered


@pytest.mark.parametrize("n", [1, 2, 3, 7, 8, 9, 16, 17, 33])
def test_very_few_rows(n):
    readings = sample("random-walk")[1][:n]
    for found in fit(readings).estimates, fit(sample("fast sine", 400)[1]).predict(readings):
        assert ((readings - 1 <= found) & (found <= readings)).all()


def test_a_missing_reading_is_a_gap_in_time():
    truth, readings = sample("repeating")
    readings = np.where(np.random.default_rng(2).random(len(truth)) < 0.3, np.nan, readings)
    seen = ~np.isnan(readings)
    kept = assert_much_gained(truth, readings).estimates
    assert error(kept, truth) < error(fit(readings[seen]).estimates, truth[seen]) / 20


def test_long_gaps():
    truth, readings = sample("random-walk", 30_000)
    assert_much_gained(truth, np.where(np.arange(30_000) % 3000 < 150, readings, np.nan))


def test_widths_by_row_down_to_exact_values():
    (truth, _), rng = sample("random-walk"), np.random.default_rng(3)
    widths = rng.choice([0, 0.5, 1, 6], len(truth))
    found = assert_much_gained(truth, truth + widths * rng.random(len(truth)), (0, widths))
    assert np.array_equal(found.estimates[widths == 0], truth[widths == 0])


def test_a_window_too_wide_for_the_grid_gets_the_unordered_answer():
    truth, readings = sample("random-walk")
    widths = np.where(np.arange(len(truth)) == 700, 500.0, 1.0)
    found = assert_much_gained(truth, readings, (0, widths))
    assert found.estimates[700] == uj.denoise(readings, noise=(0, widths), check=False)[700]


def test_bounds():
    truth, readings = sample("level-shifts")
    found = assert_much_gained(np.maximum(truth, 0), readings - np.minimum(truth, 0), bounds=(0, None))
    assert found.estimates.min() >= 0


@pytest.mark.parametrize("reach", [1, 3, 60])
def test_steps(reach):
    truth = np.rint(2 * reach * sample("level-shifts")[0])
    readings = truth + np.random.default_rng(4).integers(-reach, reach + 1, len(truth))
    assert_much_gained(truth, readings, (-reach, reach), step=1)


def test_tilt():
    truth, readings = sample("random-walk")
    tilted = truth - np.log1p((readings - truth) * np.expm1(-3)) / 3
    found = assert_much_gained(truth, tilted, tilt="exponential:3")
    assert abs(np.mean(found.estimates - truth)) < 0.01


def test_a_reading_a_billion_widths_away_costs_nothing():
    truth, readings = sample("random-walk")
    usual = np.arange(len(truth)) != 999
    with_outlier = fit(np.where(usual, readings, 1e9)).estimates
    assert 1e9 - 1 <= with_outlier[999] <= 1e9
    assert error(with_outlier[usual], truth[usual]) < 1.05 * error(fit(readings).estimates, truth)


@pytest.mark.parametrize("truth", [np.exp(np.arange(3000) / 100), 1e4 * np.arange(500), np.arange(3000.0) ** 3])
def test_series_that_dwarf_the_noise(truth):
    found = score(truth, np.random.default_rng(5))
    assert found.error < 1.02 * found.midpoint


def test_a_series_spread_over_very_many_widths():
    rng = np.random.default_rng(6)
    truth = np.append(np.cumsum(rng.normal(1, 0.1, 70_000)), 1e13)
    readings = truth + rng.random(len(truth))
    found = fit(readings)
    assert error(found.estimates, truth) < error(readings - 0.5, truth) / 4
    assert found.distribution.ppf([0.1, 0.5, 0.99]) == pytest.approx(np.quantile(truth, [0.1, 0.5, 0.99]), abs=2)


def test_a_lattice_is_not_lost_on_a_thinly_spread_series():
    rng = np.random.default_rng(7)
    truth = 1.37 * np.cumsum(rng.poisson(1, 70_000))
    readings = truth + rng.random(len(truth))
    assert error(fit(readings).estimates, truth) <= 1.02 * error(uj.denoise(readings, noise=(0, 1)), truth)


@pytest.mark.parametrize("name", ["level-shifts", "AR(3)", "daily cycle and AR"])
def test_results_follow_a_shift_and_a_change_of_units(name):
    _, readings = sample(name)
    moved = fit(37.1 * readings + 5000, noise=(0, 37.1)).estimates
    assert (moved - 5000) / 37.1 == pytest.approx(fit(readings).estimates, abs=1e-5)


def test_blocks_and_threads_change_nothing(monkeypatch):
    _, readings = sample("AR(3)", 20_000)
    usual = fit(readings)
    estimates = usual.estimates
    monkeypatch.setattr(os, "cpu_count", lambda: 1)
    assert np.array_equal(fit(readings).estimates, estimates)
    monkeypatch.setattr(series, "_BLOCK", 1 << 20)
    assert usual.predict(readings) == pytest.approx(estimates, abs=1e-4)


def test_a_saved_fit_answers_a_new_series_at_another_phase(tmp_path):
    truth, readings = sample("period 11, repeated values", 3000)
    fitted = fit(readings[:2000])
    fitted.save(tmp_path / "fit.json")
    found = uj.load(tmp_path / "fit.json").predict(readings[2003:])
    assert np.array_equal(found, fitted.predict(readings[2003:]))
    assert error(found, truth[2003:]) < 0.001


@pytest.mark.parametrize("name", ["level-shifts", "repeating", "fast sine"])
def test_a_new_series_far_from_the_fitted_one(name):
    truth, readings = sample(name)
    found = fit(readings).predict(readings + 1000) - 1000
    assert error(found, truth) < 1.1 * error(readings - 0.5, truth)


def test_a_series_keeps_the_atom_on_its_bound():
    rng = np.random.default_rng(0)
    truth = np.repeat(rng.exponential(1, 400) * (rng.random(400) < 0.4), 2)
    fit = uj.fit(truth + rng.random(800), (0, 1), bounds=(0, None), sequence=True)
    assert np.mean(fit.estimate_interval().low[truth == 0] == 0) > 0.95
