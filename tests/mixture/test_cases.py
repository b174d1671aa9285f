"""Ordinary inputs with known answers, on which a default can easily go wrong."""

import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy import stats

import unjitter as uj
from benchmarks.common import holds

pytestmark = pytest.mark.filterwarnings("error")
UNIT = (0, 1)


def table(name):
    return pl.read_csv(
        Path(__file__).with_name("cases") / f"{name}.csv", try_parse_dates=True, infer_schema_length=None
    )


def ends(name):
    return table(name).select(pl.nth(0, 1).cast(float).fill_null(np.inf)).to_numpy().T


@pytest.mark.parametrize(("name", "at", "reach"), [("two_follow_ups", 5, 0.09), ("yearly_cohorts", 5.9, 0.06)])
def test_shared_follow_up_times_give_about_kaplan_meier(name, at, reach):
    low, high = ends(name)
    fit = uj.fit_intervals(low, high)
    kaplan_meier = stats.ecdf(stats.CensoredData.right_censored(low, np.isinf(high))).cdf.evaluate(at)
    assert fit.distribution.cdf(at) == pytest.approx(kaplan_meier, abs=reach / 3)
    assert fit.cdf_interval(at) == pytest.approx((kaplan_meier - reach, kaplan_meier + reach), abs=reach / 3)


def test_two_detection_limits():
    values = uj.fit_intervals(*ends("two_detection_limits"), closed="left").distribution
    assert (values.ppf(0.5), values.mean()) == pytest.approx((1, 1.65), rel=0.05)


@pytest.mark.parametrize("below", [0, -np.inf])
@pytest.mark.parametrize(("unit", "shift"), [(1, 0), (1e-6, 3)])
def test_values_over_many_decades(below, unit, shift):
    rng = np.random.default_rng(0)
    truth, limit = rng.lognormal(0, 3, 3000), rng.choice([0.05, 0.5, 2], 3000)
    low, high = np.where(truth <= limit, below, truth), np.maximum(truth, limit)
    fit = uj.fit_intervals(low * unit + shift, high * unit + shift)
    assert fit.distribution.cdf(0.05 * unit + shift) == pytest.approx(0.16, abs=0.02)


@pytest.mark.parametrize("dropouts", [7200, 720_000])
def test_limits_after_dropout_are_greenwoods(dropouts):
    events, at_risk = np.array([(dropouts + 800) / 4, 240, 224, 168, 101]), np.array([0, 800, 560, 336, 168])
    at_risk[0] = events[0] + dropouts + 800
    survival = np.cumprod(1 - events / at_risk)
    greenwood = 3.92 * survival * np.sqrt(np.cumsum(events / at_risk / (at_risk - events)))
    fit = uj.fit_intervals(*ends("life_table"), weights=[events[0], dropouts, *events[1:], 67])
    low, high = fit.cdf_interval([2, 3, 4])
    assert high - low == pytest.approx(greenwood[1:4], rel=0.1)


def test_adjacent_bins_of_whole_steps_give_every_step_a_share():
    weeks, days = table("weekly_counts"), np.arange("2024-03-03", "2024-03-25", dtype="M8[D]")
    values = uj.fit_intervals(weeks["first"], weeks["last"], weights=weeks["n"], closed="both").distribution
    cases = 280 * np.diff(values.cdf(days))
    assert cases.reshape(3, 7).sum(axis=1) == pytest.approx([70, 140, 70])
    assert cases == pytest.approx(cases[::-1])
    assert cases.min() > 2
    for step in (1, 0.1):
        low = np.repeat([0, 2 * step], 500)
        values = uj.fit_intervals(low, low + step, closed="both", step=step).distribution
        assert values.mean() == pytest.approx(1.5 * step)
        assert np.diff(values.cdf(step * np.arange(-1, 4))).min() > 0.1


@pytest.mark.parametrize("inexact", [0, 0.1])
def test_a_step_does_not_widen_the_means_interval(inexact):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 10, 50_000)
    wide, offset = rng.random(50_000) < inexact, rng.integers(0, 2, 50_000)
    fit = uj.fit_intervals(x - wide * offset, x + wide * (1 - offset), closed="both", step=1)
    assert fit.mean_interval() == pytest.approx(stats.ttest_1samp(x, 0).confidence_interval(), abs=0.003)


def test_mondays_come_back_on_every_seed():
    for seed in range(200):
        rng = np.random.default_rng(seed)
        mondays = np.datetime64("2024-01-01") + 7 * rng.integers(0, 9, 600)
        assert np.mean(uj.denoise(mondays + rng.integers(-2, 3, 600), ("-2d", "2d")) == mondays) >= 0.98, seed


@pytest.mark.parametrize("unit", [1, 3600])
def test_more_rows_empty_the_weekends(unit):
    visits, days = table("weekday_visits"), np.arange("2021-12-25", "2022-08-01", dtype="M8[D]")
    values = uj.fit(visits["shown"], ("-2d", "2d"), weights=visits["n"] / unit).distribution
    assert (values.cdf(days) - values.cdf(days - 1))[~np.is_busday(days)].sum() < 0.01


@pytest.mark.parametrize(("n", "deviation"), [(1500, 0.03), (1500, 0.015), (5000, 0.03)])
def test_narrow_bumps_are_not_taken_for_spikes(n, deviation):
    covered = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        truth = rng.normal(10.37 * rng.integers(0, 50, n), deviation)
        covered.append(holds(uj.fit(truth + rng.random(n), UNIT).estimate_interval(), truth).mean())
    assert np.mean(covered) >= 0.88


@pytest.mark.parametrize("closed", ["both", "right", "left"])
@pytest.mark.parametrize("step", [1, 0.1])
def test_whole_numbers_in_windows_are_covered(closed, step):
    rng = np.random.default_rng(0)
    truth, held = rng.integers(0, 601, 2000), rng.integers(2, 9, 2000)
    first = truth - rng.integers(0, held)
    low, high = first - (closed == "right"), first + held - (closed != "left")
    low, high = uj.fit_intervals(low * step, high * step, closed=closed).estimate_interval()
    assert np.mean((low - 1e-9 <= truth * step) & (truth * step <= high + 1e-9)) >= 0.9


@pytest.mark.parametrize("n", [150, 3000])
@pytest.mark.parametrize("side", [1, -1])
def test_mass_on_a_bound_is_an_atom(n, side):
    rng = np.random.default_rng(0)
    truth = side * rng.exponential(1, n) * (np.arange(n) % 5 < 2)
    values = uj.fit(truth + rng.random(n), UNIT, bounds=(0, None)[::side]).distribution
    assert values.cdf(0) - values.cdf(-1e-300) == pytest.approx(0.6, abs=2.5 / np.sqrt(n))


def test_limits_cover_at_heaped_heights(data):
    heights = pl.read_csv(data / "truth/reported_heights.csv", infer_schema_length=None)["height_in"].to_numpy()
    at, width, covered = np.arange(66.0, 73), heights.std() / 4, []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        fit = uj.fit(rng.choice(heights, 2000) + width * rng.random(2000), (0, width))
        covered.append(holds(fit.cdf_interval(at), (heights[:, None] <= at).mean(axis=0)))
    assert np.mean(covered) >= 0.93


def test_limits_cover_dithered_integers():
    at, covered = np.arange(-3.0, 4), []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        fit = uj.fit(rng.normal(0, 4, 1500).round() + rng.random(1500), UNIT)
        covered.append(holds(fit.cdf_interval(at), stats.norm.cdf(at + 0.5, 0, 4)))
    assert np.mean(covered) >= 0.93


@pytest.mark.parametrize("step", [1, None])
def test_an_interval_holds_its_estimate(step):
    rng = np.random.default_rng(0)
    truth = np.where(rng.random(1000) < 0.97, 10, rng.integers(5, 16, 1000))
    fit = uj.fit(truth + (rng.integers(-3, 4, 1000) if step else rng.uniform(-3, 3, 1000)), (-3, 3), step=step)
    for level in (0.5, 0.9):
        assert holds(fit.estimate_interval(level), fit.estimates).all()


def test_an_interval_is_not_stretched_to_a_wrong_answer():
    fit = uj.fit(np.repeat([0.0, 1], [4500, 500]), (-1, 1), bounds=(0, None), check=False)
    assert fit.mean_interval() == pytest.approx((0.092, 0.108), abs=1e-3)
    x = np.random.default_rng(0).random(5000)
    midpoints = uj.fit(x, UNIT, method="midpoint")
    assert midpoints.cdf_interval(-0.25).high < 0.01 < midpoints.distribution.cdf(-0.25)


@pytest.mark.parametrize("counts", [(4500, 500), (4511, 489), (4000, 700, 300)])
@pytest.mark.parametrize("multiple", [1, 5])
def test_readings_that_are_uneven_in_their_window_are_refused(counts, multiple):
    values, noise = np.arange(len(counts)), (-multiple * len(counts) / 2, multiple * len(counts) / 2)
    for x, weights in (np.repeat(values, counts), None), (values, counts):
        with pytest.raises(uj.InputError, match="contradict"):
            uj.fit(x, noise, weights=weights, bounds=(0, None))


@pytest.mark.parametrize("n", [300, 2000, 20_000])
def test_one_of_two_waits_is_not_suggested_as_the_noise(n):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        with pytest.raises(uj.InputError, match="contradict") as refusal:
            uj.fit(20 + rng.uniform(0, 8, n) + rng.uniform(0, 16.67, n), (0, 24.67))
        assert "would fit" not in str(refusal.value)


@pytest.mark.parametrize("deviation", [0, 0.0005, 0.01])
def test_a_large_offset_changes_little(deviation):
    rng = np.random.default_rng(0)
    x = rng.normal(0, deviation, 10_000) + rng.uniform(0, 0.001, 10_000)
    near, far = uj.fit(x, (0, 0.001)), uj.fit(x + 1.7e9, (0, 0.001))
    assert np.array(far.mean_interval()) - 1.7e9 == pytest.approx(near.mean_interval(), abs=1e-6)
    assert far.estimates - 1.7e9 == pytest.approx(near.estimates, abs=5e-5)


def test_rounding_error_in_a_query_is_forgiven():
    x = np.append(np.full(50, 3 * 0.1), np.full(50, 0.8))
    fit = uj.fit_intervals(x, x)
    for values in fit.distribution, uj.npmle(x, x):
        assert values.cdf([0.3 - 1e-13, 0.3, 0.7 + 0.1]) == pytest.approx([0, 0.5, 1])
        assert values.cdf_bounds(0.3) == pytest.approx((0.5, 0.5))
    assert holds(fit.cdf_interval(0.3), 0.5)
    assert uj.npmle([0, 2.0**52], [0, 2.0**52]).cdf(2.0**52 - 1) == 0.5


@pytest.mark.parametrize("weights", ["n", "per_second"])
def test_an_empty_open_bin_leaves_a_mean_and_rates_leave_the_quantiles(weights):
    summary = repr(uj.fit_intervals(*ends("latency_buckets"), weights=table("latency_buckets")[weights]))
    shown = {line.split()[0]: float(line.split()[1]) for line in summary.splitlines()[4:8]}
    truth = stats.lognorm(0.7, scale=40)  # what the counts were drawn from
    assert shown == pytest.approx({"mean": truth.mean(), "median": 40, "p90": 98.1, "p99": 203.8}, rel=0.02)


@pytest.mark.parametrize("total", [1e12, 1e18])
def test_huge_counts(total):
    rng = np.random.default_rng(0)
    truth = 0.7 * rng.normal(0, 15, 3000).round()
    x = truth + rng.random(3000)
    rounded, counts = np.unique(x.round(2), return_counts=True)
    for fit in (
        uj.fit_intervals(x - 1, x, weights=np.full(3000, total // 3000)),
        uj.fit(rounded, UNIT, weights=counts * (total // 3000) + rng.integers(0, 9, len(counts))),
    ):
        assert fit.distribution.std() == pytest.approx(truth.std(), rel=0.01)


@pytest.mark.parametrize("side", [1, -1])
def test_the_bar_beside_an_open_tail_is_drawn(side):
    edges = np.sort(side * np.array([0, 10, 20, 30, np.inf]))
    ax = uj.fit_intervals(edges[:-1], edges[1:], weights=[100] * 4).plot(Figure().subplots(), kind="density")
    bars = ax.patches[0].get_data()
    assert bars.values @ np.diff(bars.edges) == pytest.approx(0.75)


@pytest.mark.parametrize("x", [[0.2], [0.2, 2.5]])
@pytest.mark.parametrize("bounds", [None, (-1, 2)])
def test_lone_rows_under_a_tilt_lie_where_their_estimates_do(x, bounds):
    fit = uj.fit(x, UNIT, bounds=bounds, tilt="exponential:20")
    assert fit.distribution.mean() == pytest.approx(fit.estimates.mean(), abs=0.02)


def test_widths_over_eight_decades_make_few_bins(monkeypatch):
    partial_fit, sizes = sys.modules["unjitter.estimators.mixture.partial_fit"], []
    draw = partial_fit.draw_mixtures
    monkeypatch.setattr(partial_fit, "draw_mixtures", lambda *given: sizes.append(len(given[1].counts)) or draw(*given))
    rng = np.random.default_rng(0)
    widths = 10 ** rng.uniform(-4, 4, 100_000)
    uj.fit(rng.lognormal(0, 1, 100_000) + widths * rng.random(100_000), (0, widths))
    assert 0 < sum(sizes) < 10_000


@pytest.mark.parametrize("n", [50, 3000])
def test_the_cells_of_a_fit_show_no_rows_ends(n):
    rng = np.random.default_rng(0)
    low = rng.normal(0, 1, n)
    high = low + rng.uniform(0.5, 3, n)
    prior = uj.fit_intervals(low, high)._analysis.posterior.prior
    assert np.abs(np.append(low, high)[:, None] - prior.low).min() > 1e-12


@pytest.mark.parametrize("scale", [1, 100])
def test_dropouts_draw_no_peak_at_their_time(scale):
    values = uj.fit_intervals(*ends("life_table"), weights=scale * table("life_table")["n"]).distribution
    density = np.diff(values.cdf(np.linspace(0, 3, 31))) / 0.1
    assert density == pytest.approx(np.repeat([0.2, 0.24, 0.224], 10), abs=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_mass_on_a_bound_is_an_atom_under_noise_that_differs_by_row(seed):
    rng = np.random.default_rng(seed)
    truth, widths = rng.exponential(1, 2000) * (np.arange(2000) % 5 < 2), rng.uniform(0.5, 2, 2000)
    fit = uj.fit(truth + widths * rng.random(2000), (0, widths), bounds=(0, None))
    assert fit.distribution.cdf(0) == pytest.approx(0.6, abs=0.06)


def test_survey_weights_do_not_overfit():
    rng, covered = np.random.default_rng(0), []
    for weights in rng.lognormal(0, 1, 500), rng.integers(500, 3000, 500), np.full(500, 3):
        truth, widths = rng.normal(0, 1, 500), rng.uniform(0.5, 3, 500)
        low = truth - widths * rng.random(500)
        covered.append(holds(uj.fit_intervals(low, low + widths, weights=weights).estimate_interval(), truth).mean())
    assert min(covered) >= 0.87


def test_a_table_of_rates_keeps_its_shares():
    values = uj.fit_intervals(*ends("life_table"), weights=table("life_table")["n"] / 10_000).distribution
    assert values.cdf([1, 2, 3, 4]) == pytest.approx([0.2, 0.44, 0.664, 0.832], abs=0.002)
