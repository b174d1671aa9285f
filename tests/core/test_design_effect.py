import numpy as np
import pytest

import unjitter as uj
from benchmarks import workloads
from unjitter.likelihoods.observations import from_intervals, from_readings

UNIT = (0.0, 1.0)


def readings(n, seed=0):
    rng = np.random.default_rng(seed)
    return rng.choice([0, 0.37, 2.1], n) + rng.random(n)


@pytest.mark.parametrize("decimals", [0, 1, 2, 3, 15])
@pytest.mark.parametrize("n", [300, 30_000])
def test_independent_readings_count_in_full(n, decimals):
    assert from_readings(readings(n).round(decimals), UNIT).design_effect == pytest.approx(1, abs=0.06)


def test_readings_rounded_in_two_ways_count_in_full():
    x = readings(30_000)
    assert from_readings(np.where(x < 1, x.round(3), x.round(2)), UNIT).design_effect == 1


@pytest.mark.parametrize(("decimals", "error"), [(2, 0.35), (3, 0.15), (15, 1e-9)])
def test_copies_count_once(decimals, error):
    assert from_readings(np.tile(readings(2000).round(decimals), 3), UNIT).design_effect == pytest.approx(3, rel=error)


def test_copies_count_once_under_noise_that_differs_by_row():
    x, widths = readings(200), np.random.default_rng(1).uniform(1, 2, 200)
    assert from_readings(np.tile(x, 3), (0.0, np.tile(widths, 3))).design_effect == pytest.approx(3)


def test_one_heap_says_nothing_of_the_other_readings():
    assert from_readings(np.append(readings(1000), np.zeros(300)), UNIT).design_effect == pytest.approx(1)


@pytest.mark.parametrize("name", ["own-widths", "current-status", "two-visits", "partly-exact"])
def test_windows_that_no_design_could_repeat_count_once(name):
    low, high = workloads.windows(name, 200, np.random.default_rng(0))
    assert from_intervals(np.tile(low, 3), np.tile(high, 3)).design_effect == pytest.approx(3)


@pytest.mark.parametrize("events", [0, 3, 300])
@pytest.mark.parametrize("cohorts", [2, 60])
def test_windows_that_a_design_repeats_are_counts(events, cohorts):
    times, limits = readings(events), np.repeat(readings(cohorts, 1), 50)
    zeros, never = np.zeros(len(limits)), np.full(len(limits), np.inf)
    one_side = [(limits, never)], [(zeros, limits)]
    for windows in [*one_side] * (events > 0) + [[(zeros, limits), (limits, never)]]:
        low, high = np.concatenate([(times, times), *windows], axis=1)
        assert from_intervals(low, high).design_effect == 1


def test_fractional_weights_have_no_unit():
    x, weights = readings(300), np.random.default_rng(1).uniform(0.5, 2, 300)
    small, large = (uj.fit_intervals(x - 1, x, weights=weights * scale).estimates for scale in (2**-10, 2**10))
    assert small == pytest.approx(large, abs=1e-9)
