"""Delays between two events in windows."""

from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import unjitter as uj
from benchmarks.truncation import line_list


def chances(ends, delays, growth=0.0, cutoff=np.inf):
    """Of each row's second window, and of its being seen, by summing over moments of the first event."""
    start_low, start_high, end_low, end_high = (np.asarray(end, float)[:, None, None] for end in ends)
    first = start_low + (start_high - start_low) * (np.arange(2000) + 0.5) / 2000
    weights = np.exp(growth * first) / np.exp(growth * first).sum(axis=2, keepdims=True)
    second = first + delays[:, None]
    return (weights * ((second > end_low) & (second <= end_high))).sum(2), (weights * (second <= cutoff)).sum(2)


@pytest.mark.parametrize(("growth", "cutoff"), [(0, None), (0.4, None), (-0.3, 14), (0.4, 14)])
def test_the_npmle_against_plain_sums(growth, cutoff):
    rng = np.random.default_rng(0)
    first = rng.uniform(0, 9, 70)
    second = first + rng.gamma(3, 1, 70)
    first, second = first[second < 14], second[second < 14]
    start, end = np.floor(first / 2) * 2, np.floor(second)
    ends = np.where(first < 2, first, start), np.where(first < 2, first, start + 2), end, end + 1
    fit = uj.fit_delays(*ends, cutoff=cutoff, growth=growth, method="npmle")
    found, limit = fit.distribution, cutoff or np.inf
    inside, seen = chances(ends, found.low - 1e-9, growth, limit)
    assert found.gap <= 1e-9
    assert found.log_likelihood == pytest.approx(np.log(inside @ found.mass / (seen @ found.mass)).sum(), abs=0.02)
    gain, cost = chances(ends, np.linspace(0.01, 12, 150), growth, limit)
    assert ((1 / (inside @ found.mass)) @ gain <= 1.01 * (1 / (seen @ found.mass)) @ cost).all()
    assert_allclose(fit.estimates, inside @ (found.mass * found.low) / (inside @ found.mass), atol=0.01)


def test_exact_events_give_exact_delays_and_an_exact_end_a_density():
    for method in ("auto", "npmle"):
        fit = uj.fit_delays([0, 1, 0, 0], [0, 1, 2, 1], [3, 1, 4, 5], [3, 1, 4, np.inf], method=method)
        assert_allclose(fit.estimates[[0, 1, 3]], [3, 0, np.nan])
        assert 2 <= fit.estimates[2] <= 4
        assert fit.distribution.cdf(0) == pytest.approx(0.25)
    assert fit.distribution.log_likelihood == pytest.approx(np.log(0.25 * 0.5 * 0.5 / 2 * 0.25))


def test_exact_starts_are_truncated_windows():
    start, end = np.array([0, 0, 1, 2, 0.5]), np.array([1, 3, 2, 3, 2])
    delays = uj.fit_delays(start, start, end, end + 1, cutoff=4, method="npmle").distribution
    windows = uj.npmle(end - start, end + 1 - start, truncation=(None, 4 - start))
    assert_allclose([*delays.mass, delays.log_likelihood], [*windows.mass, windows.log_likelihood])


def test_the_difference_of_two_dates():
    apart, counts = np.arange(9), [477, 1276, 765, 315, 113, 38, 12, 4, 1]
    first = np.full(9, np.datetime64("2024-05-01"))
    fit = uj.fit_delays(first, first, first + apart, first + apart, weights=counts)
    assert fit.distribution.cdf("2d") == pytest.approx(stats.gamma(2, scale=0.75).cdf(2), abs=0.015)
    assert fit.distribution.mean() / np.timedelta64(1, "D") == pytest.approx(1.5, abs=0.03)


def test_dates_times_and_numbers_agree(tmp_path):
    (start, _, end, _), options = line_list("dates, growing, cut off", stats.gamma(5), 400, np.random.default_rng(0))
    numbers = uj.fit_delays(start, start + 1, end, end + 1, **options)
    first, second = (np.datetime64("2024-01-01") + days.astype(int) for days in (start, end))
    zoned = [
        pl.Series(at.astype("M8[ms]")).dt.replace_time_zone("UTC") for at in (first, first + 1, second, second + 1)
    ]
    for ends, cutoff in [
        ((first, first, second, second), "2024-02-09"),
        ([at.astype("M8[ns]") for at in (first, first, second, second)], np.datetime64("2024-02-09", "ns")),
        (zoned, datetime(2024, 2, 10, tzinfo=UTC)),
    ]:
        fit = uj.fit_delays(*ends, cutoff=cutoff, growth=0.2)
        assert_allclose(fit.estimates / np.timedelta64(1, "D"), numbers.estimates, atol=0.03)
    fit.save(tmp_path / "fit.json")
    loaded = uj.load(tmp_path / "fit.json")
    assert loaded.distribution.mean() == fit.distribution.mean()
    assert "cut-off" in repr(loaded)


def test_midnights_that_are_not_dates_are_refused():
    first = np.datetime64("2024-01-01T00", "ms") + np.arange(40).astype("m8[D]")
    second, one_timed = first + np.timedelta64(2, "D"), first + (np.arange(40) == 3).astype("m8[h]")
    assert "A date is its whole day" in repr(uj.fit_delays(first, first, second, second))
    zoned = [pl.Series(at).dt.replace_time_zone("Asia/Tokyo") for at in (first, second)]
    for start, end in ((one_timed, second), zoned):
        with pytest.raises(uj.InputError, match="most times of the first event are midnights"):
            uj.fit_delays(start, start, end, end)


def test_delays_within_a_day_may_be_as_short_as_any():
    day = np.arange(100.0)
    fit = uj.fit_delays(day, day + 1, day, day + 1)
    assert fit.mean_interval().low == fit.quantile_interval(0.5).low == 0
    assert fit.mean_interval().high < 0.1


def test_exact_ends_after_exact_and_inexact_starts():
    rng = np.random.default_rng(0)
    first = rng.uniform(0, 30, 600)
    second = first + rng.gamma(5, 1, 600)
    low, high = (np.where(second < 30, first, np.floor(first) + end)[:200] for end in (0, 1))
    assert uj.fit_delays(low, high, second[:200], second[:200]).distribution.mean() == pytest.approx(5, abs=0.4)


def test_a_growing_outbreak_is_not_cut_short():
    population, found = stats.lognorm(0.42, scale=5.05), []
    for seed in range(20):
        ends, options = line_list("dates, growing, cut off", population, 2000, np.random.default_rng(seed))
        fit = uj.fit_delays(*ends, **options)
        low, high = fit.quantile_interval(0.5)
        found.append([fit.distribution.mean() / population.mean(), low <= population.median() <= high, high - low])
    ratio, covered, width = np.mean(found, axis=0)
    assert abs(ratio - 1) < 0.03
    assert covered >= 0.9
    assert width < 0.6


# Lauer and others (2020), and Lessler and others (2009).
@pytest.mark.parametrize(("name", "low", "high"), [("covid", 4.5, 5.785), ("h1n1_school", 1.0, 1.8)])
def test_published_medians(data, name, low, high):
    rows = pl.read_csv(data / "delays" / f"{name}_incubation.csv", infer_schema_length=None)
    assert low < uj.fit_delays(*rows.get_columns()[:4]).distribution.ppf(0.5) < high


def test_the_interval_for_influenza_meets_the_published_one(data):
    """The published fit is log-normal, which these heaped windows reject; so the medians themselves differ."""
    ends = pl.read_csv(data / "delays" / "flu_a_incubation.csv", infer_schema_length=None).get_columns()[:4]
    assert uj.fit_delays(*ends, method="npmle").distribution.log_likelihood > -242.522188 + 30
    assert 1.35 < uj.fit_delays(*ends).quantile_interval(0.5).low < 1.57


def test_ebola_at_the_end_of_september(data):
    rows = pl.read_csv(data / "delays" / "ebola_onset_to_sample.csv")
    rows = rows.filter(pl.col("onset_date") >= "2014-09-01", pl.col("sample_date") <= "2014-09-30")
    onset, sample = rows["onset_date"].str.to_date(), rows["sample_date"].str.to_date()
    fit = uj.fit_delays(onset, onset, sample, sample, cutoff="2014-09-30", weights=rows["count"])
    assert 6.1 < fit.distribution.mean() / np.timedelta64(1, "D") < 7.1


@pytest.mark.parametrize(
    ("last", "options", "cause"),
    [
        ((5, 6, 3, 4), {}, "row 3 .* the end, by 4, comes before the start, from 5"),
        ((5, 6, 4, 5), {}, "row 3 .* comes before the start"),
        ((5, 6, 9, 10), {"cutoff": 9}, "row 3 .* the second event, from 9, is after the cut-off"),
        ((10, 11, 8, 12), {"cutoff": 9}, "row 3 .* the first event, from 10, is after the cut-off"),
        ((6, 5, 7, 8), {}, "row 3 .* swapped"),
        ((-np.inf, 5, 7, 8), {}, "row 3 .* two ends"),
        ((4, 5, 7, np.nan), {}, "row 3 .* missing"),
        ((4, 5, 7, 8), {"growth": "1d"}, "growth must be a number"),
        ((4, 5, 7, 8), {"cutoff": "2024-01-01"}, "plain numbers"),
        ((4, 5, 7, 8), {"method": "midpoint"}, "cannot use"),
    ],
)
def test_bad_input_names_its_cause(last, options, cause):
    with pytest.raises(uj.InputError, match=cause):
        uj.fit_delays(*np.transpose([[np.nan] * 4, [0, 1, 2, 3], last]), **options)
