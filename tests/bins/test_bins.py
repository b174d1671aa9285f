"""`fit_bins`, and other windows that do not overlap."""

import json

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy import stats

import unjitter as uj
from benchmarks import bins as benchmark
from unjitter.likelihoods.distribution import Distribution

pytestmark = pytest.mark.filterwarnings("error")

EDGES = np.array([0, 5, 10, 25, 50, 100, 250, 500, 1000, np.inf])
COUNTS = np.array([149, 2234, 22714, 37408, 27968, 9085, 427, 15, 0])
LEVELS = np.array([0.05, 0.25, 0.5, 0.9, 0.99])
ROUNDING = (-0.5, 0.5)


def quantiles(*arguments, **options):
    return uj.fit_bins(*arguments, **options).distribution.ppf(LEVELS)


def test_quantiles_inside_buckets():
    assert quantiles(EDGES, COUNTS) == pytest.approx(stats.lognorm(0.7, scale=40).ppf(LEVELS), rel=0.01)


def test_every_form_of_a_histogram_gives_the_same_fit():
    counts = COUNTS // 20
    wanted = quantiles(EDGES, counts)
    assert quantiles(EDGES, np.cumsum(counts), cumulative=True) == pytest.approx(wanted)
    assert quantiles(EDGES[:-2], counts[:-2]) == pytest.approx(wanted)
    rows = np.random.default_rng(0).permutation(np.repeat(np.arange(9), counts))
    assert uj.fit_intervals(EDGES[rows], EDGES[rows + 1]).distribution.ppf(LEVELS) == pytest.approx(wanted)
    assert quantiles(EDGES, counts / 3600) == pytest.approx(wanted, rel=0.02)


@pytest.mark.parametrize(("shift", "unit"), [(1e6, 1), (-7, 1e-9), (0, 1e12), (3, -1)])
def test_results_follow_a_shift_a_unit_and_a_mirror(shift, unit):
    edges, counts, order = EDGES[:-1], COUNTS[:-1], slice(None, None, int(np.sign(unit)))
    moved = uj.fit_bins((edges[order] + shift) * unit, counts[order]).estimates[order]
    assert moved / unit - shift == pytest.approx(uj.fit_bins(edges, counts).estimates, rel=1e-3)


@pytest.mark.parametrize("name", benchmark.POPULATIONS)
def test_smooth_values_gain_on_straight_lines_in_every_ladder(name):
    ours, with_mean, _, lines, covered = np.transpose(benchmark.errors(name, seed=100))
    assert max(*ours / lines, *with_mean / lines) < 0.5
    assert stats.gmean(ours / lines) < 0.12
    assert covered.min() >= 0.9


@pytest.mark.parametrize("bins", [3, 5, 20, 500])
def test_even_values_lose_next_to_nothing(bins):
    edges = np.arange(bins + 1.0)
    counts = np.random.default_rng(0).poisson(2000, bins)
    assert uj.fit_bins(edges, counts).estimates == pytest.approx(edges[:-1] + 0.5, abs=0.03)


@pytest.mark.parametrize("seed", range(40))
def test_any_histogram_keeps_its_shares_and_its_mean(seed, tmp_path):
    rng = np.random.default_rng(seed)
    size = rng.choice([1, 2, 5, 12, 150])
    edges = np.append(0, np.cumsum(10 ** rng.uniform(-2, 2, size)))
    counts = np.rint(10 ** rng.uniform(0, rng.choice([1, 9]), size)) * (rng.random(size) < rng.choice([0.5, 1]))
    counts[rng.integers(size)] += 1
    mean = counts @ (edges[:-1] + rng.random() * np.diff(edges)) / counts.sum()
    edges[-1] = np.inf if size > 1 and seed % 2 else edges[-1]
    for known in (None, mean):
        fit = uj.fit_bins(edges, counts, mean=known)
        assert fit.distribution.cdf(edges[1:-1]) == pytest.approx(np.cumsum(counts)[:-1] / counts.sum(), abs=1e-9)
        assert "Method: auto" in repr(fit)
    assert fit.distribution.mean() == pytest.approx(mean, rel=1e-6)
    fit.save(tmp_path / "fit.json")
    loaded = uj.load(tmp_path / "fit.json")
    assert loaded.distribution.mean() == pytest.approx(mean, rel=1e-6)
    assert loaded.predict_intervals(edges[:-1], edges[1:]) == pytest.approx(fit.estimates, nan_ok=True)


@pytest.mark.parametrize("index", [0.8, 1.3, 2, 6])
def test_an_open_top_is_unknown_until_a_tail_or_a_mean_is_given(index):
    values = stats.pareto(index)
    edges = np.append(values.ppf([0, 0.3, 0.6, 0.8, 0.9, 0.95]), np.inf)
    counts = np.rint(1e6 * np.diff(values.cdf(edges)))
    plain = uj.fit_bins(edges, counts).distribution
    assert np.isnan([plain.mean(), plain.ppf(0.99), plain.pdf(2 * edges[-2])]).all()
    modelled = uj.fit_bins(edges, counts, tail="pareto").distribution
    assert modelled.ppf([0.99, 0.9999]) == pytest.approx(values.ppf([0.99, 0.9999]), rel=0.02)
    if index < 1:
        assert np.isnan(modelled.mean())
        return
    assert modelled.mean() == pytest.approx(values.mean(), rel=0.01)
    fit = uj.fit_bins(edges, counts, mean=values.mean())
    assert fit.distribution.ppf(0.99) == pytest.approx(values.ppf(0.99), rel=0.03)
    assert fit.mean_interval().low < values.mean() < fit.mean_interval().high < np.inf


def test_a_known_mean_finds_values_far_down_one_bucket():
    fit = uj.fit_bins([0, 0.1, 0.2, np.inf], [6000, 0, 0], mean=0.001)
    assert fit.distribution.ppf([0.5, 0.95]) == pytest.approx(stats.expon(scale=0.001).ppf([0.5, 0.95]), rel=0.15)


@pytest.mark.parametrize(("rows", "time_outs"), [(2000, 1), (100_000, 20)])
def test_time_outs_lengthen_the_tail_and_leave_the_other_bins(rows, time_outs):
    values = np.append(np.random.default_rng(0).lognormal(3.68, 0.7, rows), [60_000] * time_outs)
    edges = np.append(EDGES[:-2], np.inf)
    found = quantiles(edges, np.histogram(values, edges)[0], mean=values.mean())
    assert found == pytest.approx(np.quantile(values, LEVELS), rel=0.04)


@pytest.mark.parametrize(
    ("edges", "mean"), [([0, 1, 2, 5, np.inf], 2), ([0, 2, 4, 8, np.inf], 2.2), ([0, 4, 8, 9, 30], 3)]
)
def test_a_known_mean_is_met_on_whole_steps(edges, mean):
    fit = uj.fit_intervals(edges[:-1], edges[1:], weights=[400, 80, 19, 1], step=1, mean=mean)
    assert fit.distribution.mean() == pytest.approx(mean)
    assert 1 <= fit.mean_interval().low < mean < fit.mean_interval().high


def test_a_bucket_of_zeros_keeps_its_share_at_a_bound():
    low, high, counts = [-np.inf, 0, 1, 2], [0, 1, 2, 5], [50, 350, 80, 20]
    for mean in (None, 0.8):
        values = uj.fit_intervals(low, high, weights=counts, bounds=(0, None), mean=mean).distribution
        assert values.cdf([0, 1]) == pytest.approx([0.1, 0.8])


def test_whole_numbers_rounded_to_tens_do_not_collapse_onto_the_ties():
    truth = np.random.default_rng(0).normal(20, 15, 5000).round()
    fit = uj.fit(truth.round(-1), (-5, 5), step=1)
    assert fit.distribution.ppf(LEVELS) == pytest.approx(np.quantile(truth, LEVELS), abs=1)
    assert fit.distribution.mean() == pytest.approx(truth.mean(), abs=0.2)


def test_a_heap_in_the_first_bucket_is_not_put_absurdly_low():
    edges = [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.8, 0.9, 1.2, 5, np.inf]
    assert uj.fit_bins(edges, [321, 1, 1, 0, 0, 1, 1, 0, 14, 1857]).distribution.ppf(0.02) > 1e-6


def test_edges_may_be_times():
    edges = (EDGES[:-1] * 1000).astype("m8[us]")
    fit = uj.fit_bins(edges, COUNTS[:-1], mean=np.timedelta64(51, "ms"))
    plain = uj.fit_bins(EDGES[:-1], COUNTS[:-1], mean=51).distribution
    assert fit.distribution.ppf(LEVELS) / np.timedelta64(1, "ms") == pytest.approx(plain.ppf(LEVELS), rel=1e-3)
    assert fit.distribution.pdf(np.timedelta64(40, "ms")) == pytest.approx(1000 * plain.pdf(40), rel=1e-3)


@pytest.mark.parametrize(
    ("edges", "counts", "options", "message"),
    [
        ([0, 1, 2], [1, 2, 3], {}, "one more edge"),
        ([0, 2, 1], [1, 2], {}, "must rise, but 2 is followed by 1"),
        ([0, np.nan, 2], [1, 2], {}, "edge number 2 is missing"),
        ([0, 1, 2], [1, -2], {}, "bucket from 1 to 2 has a count of -2"),
        ([0, 1, 2], [0, 0], {}, "every count is 0"),
        ([0, 1, 2, np.inf], [5, 9, 8], {"cumulative": True}, "falls from 9 to 8 in the bucket from 2 to inf"),
        ([0, 1, 2], [5, 5], {"mean": 1.6}, "given as 1.6, but the counts make it between 0.5 and 1.5"),
        ([0, 1, np.inf], [5, 5], {"mean": 0.4}, "at least 0.5"),
        ([-np.inf, 1, 2], [5, 5], {"mean": 1}, "lowest bin"),
        ([0, 1, 2], [5, 5], {"mean": 1, "method": "npmle"}, 'need the method "auto"'),
        ([0, 1, 2], [5, 5], {"mean": np.nan}, "the mean is missing"),
        ([0, 1, 2], [5, 5], {"tail": "pareto"}, "there is none"),
        ([0, 1, 2], [5, 5], {"closed": "both"}, "one of its edges"),
        ([0, 1, np.inf], [5, 5], {"tail": "normal"}, 'must be "pareto"'),
    ],
)
def test_bad_histograms(edges, counts, options, message):
    with pytest.raises(uj.InputError, match=message):
        uj.fit_bins(edges, counts, **options)


def test_a_mean_is_refused_where_windows_overlap():
    with pytest.raises(uj.InputError, match="overlap"):
        uj.fit_intervals([0, 1, 0.5], [1, 2, 1.5], mean=1)


def test_the_density_is_the_slope_of_the_distribution_function():
    values = Distribution(np.array([0, 2, 2, 5.0]), np.array([1, 2, 4, np.inf]), np.array([0.1, 0.2, 0.4, 0.3]))
    found = values.pdf([-1, 0, 0.5, 1, 1.5, 2, 3, 4, 4.5, 6, np.nan])
    assert found == pytest.approx([0, 0.1, 0.1, 0.1, 0, 0.2, 0.2, 0.2, 0, np.nan, np.nan], nan_ok=True)
    at = np.array([8, 20, 40, 150])
    assert uj.fit_bins(EDGES, COUNTS).distribution.pdf(at) == pytest.approx(stats.lognorm.pdf(at, 0.7, 0, 40), rel=0.05)


@pytest.mark.parametrize("change", ["none", "a stray reading", "steps printed to two digits", "a far reading"])
def test_rounded_values_come_out_no_wider_than_they_are(change):
    truth = np.random.default_rng(0).normal(0.2, 0.5, 20_000)
    readings, step = np.rint(truth), 0.3223 if change.startswith("steps") else 1
    readings[0] = {"a stray reading": 0.3, "a far reading": 1e9}.get(change, readings[0])
    fit = uj.fit((readings * step).round(2), np.multiply(ROUNDING, round(step, 2)))
    assert np.diff(fit.distribution.ppf([0.1, 0.9])) / step == pytest.approx(2 * 1.2816 * 0.5, rel=0.04)
    errors = (fit.estimates / step - truth)[1:]
    assert np.mean(errors**2) < 0.82 / 12
    assert fit.expected_rmse / step == pytest.approx(errors.std(), rel=0.05)
    low, high = fit.estimate_interval()
    assert np.mean((low <= step * truth) & (step * truth <= high)) > 0.89
    assert "were rounded" in repr(fit)


def test_one_row_that_spans_the_bins_changes_next_to_nothing():
    alone = uj.fit_intervals([0, 10, 20], [10, 20, 30], weights=[200] * 3)
    spanned = uj.fit_intervals([0, 10, 20, 0], [10, 20, 30, 30], weights=[200, 200, 200, 1])
    assert spanned.estimates == pytest.approx([*alone.estimates, 15], abs=0.05)
    assert alone.estimates == pytest.approx([5, 15, 25], abs=0.5)


def test_bands_with_gaps_between_them_are_still_neighbours():
    counts = np.array([100, 400, 900, 400, 100])
    low = 10.0 * np.arange(5)
    apart, meeting = (uj.fit_intervals(low, low + width, weights=counts).estimates - low for width in (9, 10))
    assert apart - 4.5 == pytest.approx(0.81 * (meeting - 5), abs=0.15)


def test_a_saved_fit_shows_no_rare_rounded_reading(tmp_path):
    rare = np.array([-31.0, 11, 24])
    readings = np.append(np.random.default_rng(0).normal(0, 1, 3000).clip(-2, 2).round(), rare)
    fit = uj.fit(readings, ROUNDING)
    fit.save(tmp_path / "fit.json")
    loaded = uj.load(tmp_path / "fit.json")
    assert (np.diff(loaded.distribution.cdf(np.add.outer(rare, ROUNDING))) * len(readings)).max() < 0.6
    readings[-1] = 23  # the other reading of its block
    uj.fit(readings, ROUNDING).save(tmp_path / "other.json")
    priors = (json.loads((tmp_path / name).read_text())["model"]["prior"] for name in ("fit.json", "other.json"))
    assert next(priors)["mass"] == pytest.approx(next(priors)["mass"], rel=1e-6, abs=0)
    readings[-1] = rare[-1]
    assert loaded.predict(readings) == pytest.approx(fit.estimates)


def test_plots_show_the_bins_under_the_density_and_decades_on_a_log_axis():
    for edges, scale in (EDGES[:-1], "log"), (np.arange(9.0), "linear"):
        ax = uj.fit_bins(edges, COUNTS[:-1]).plot(Figure().subplots(), kind="density")
        assert ax.get_xscale() == scale
        along = np.log10 if scale == "log" else np.array
        bars, (x, y) = ax.patches[0].get_data(), ax.lines[0].get_data()
        assert bars.values * np.diff(along(bars.edges)) == pytest.approx(COUNTS[:-1] / COUNTS.sum())
        assert np.trapezoid(y, along(x)) == pytest.approx(1, abs=0.01)


def test_deaths_by_single_year(data):
    truth = pl.read_csv(data / "bins" / "deaths_by_age.csv").filter(year=1980)["deaths"].to_numpy()
    edges = np.r_[0, 1, 5:90:5, 111]
    found = np.diff(uj.fit_bins(edges, np.add.reduceat(truth, edges[:-1])).distribution.cdf(np.arange(86)))
    assert np.abs(found - truth[:85] / truth.sum()).sum() / 2 < 0.0112  # that of ungroup's pclm
