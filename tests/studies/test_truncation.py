"""Truncated rows: the solver against plain sums and outside results, and the default."""

import re

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import unjitter as uj
from benchmarks.truncation import POPULATIONS, TIMED, truncated


def holds(points, low, high, closed):
    low, high = low[:, None], high[:, None]
    above = points > low if closed == "right" else points >= low
    below = points < high if closed == "left" else points <= high
    return (above & below) | ((low == high) & (points == low))


def random_rows(rng, sides, closed):
    """Small whole numbers, so that ends and limits often tie."""
    n = rng.integers(3, 60)
    value = rng.integers(0, 12, n).astype(float)
    low, high = (
        value + side * (0.5 + rng.choice([0.5, 1.5, 2.5, np.inf], n, p=[0.5, 0.3, 0.1, 0.1])) for side in (-1, 1)
    )
    exact = rng.random(n) < rng.choice([0, 0.5, 1])
    low, high = np.where(exact, value, low), np.where(exact, value, high)
    least, most = (value + side * rng.integers(1, 12, n) for side in (-1, 1))
    limits = np.where(sides != "right", least, -np.inf), np.where(sides != "left", most, np.inf)
    return low, high, limits, rng.integers(1, 4, n).astype(float)


@pytest.mark.parametrize("closed", ["right", "left", "both"])
@pytest.mark.parametrize("sides", ["left", "right", "both"])
def test_no_plain_iteration_does_better(sides, closed):
    rng, points, solved = np.random.default_rng(0), np.arange(-30, 50) / 2, 0
    for _ in range(40):
        low, high, limits, weights = random_rows(rng, sides, closed)
        seen = holds(points, *limits, closed)
        inside = holds(points, low, high, closed) & seen
        try:
            found = uj.npmle(low, high, weights, closed, truncation=limits)
        except uj.InputError as error:
            assert "no single maximum" in str(error)  # noqa: PT017
            if named := re.search("beyond=(.*) fits", str(error)):
                assert uj.npmle(low, high, weights, closed, truncation=limits, beyond=float(named[1])).gap <= 1e-9
            continue
        solved += 1
        mass = np.full(len(points), 1.0)
        for _ in range(300):  # Turnbull's own iteration
            mass *= (weights / (inside @ mass)) @ inside + (weights / (seen @ mass)) @ ~seen
            mass /= mass.sum()
        assert found.log_likelihood >= weights @ np.log(inside @ mass / (seen @ mass)) - 1e-8
        middles = (found.low.clip(-14) + found.high.clip(max=24)) / 2
        rows, chances = (holds(middles, *ends, closed) for ends in ((low, high), limits))
        if (chances @ found.mass).all():
            own = (rows & chances) @ found.mass, chances @ found.mass
            assert found.log_likelihood == pytest.approx(weights @ np.log(own[0] / own[1]), abs=1e-9)
            assert ((weights / own[0]) @ inside <= (weights / own[1]) @ seen * (1 + 1e-4)).all()
    assert solved >= 25


def table(data, name):
    return pl.read_csv(data / "truncated" / f"{name}.csv", infer_schema_length=None, try_parse_dates=True)


def cohort(data, name, sex):
    rows = table(data, name)
    rows = rows if sex is None else rows.filter(sex=sex)
    return {"low": rows["left"], "high": rows["right"].cast(float), "truncation": (rows["trunc_low"], None)}


# From R's survfit.
@pytest.mark.parametrize(
    ("sex", "beyond", "survival", "log_likelihood"),
    [
        (None, None, [0.670198, 0.565870, 0.387234, 0.217988], -911.048081),
        ("female", None, [0.823746, 0.705531, 0.476591, 0.279995], -651.204200),
        ("female", 816, [0.864933, 0.740808, 0.500420, 0.293995], -647.183874),
        ("male", 816, [0.804531, 0.637761, 0.454373, 0.222707], -176.635325),
    ],
)
def test_channing_house(data, sex, beyond, survival, log_likelihood):
    found = uj.npmle(**cohort(data, "channing_house", sex), beyond=beyond)
    assert_allclose([*found.sf([900, 960, 1020, 1080]), found.log_likelihood], [*survival, log_likelihood], 0, 5e-7)


def test_the_men_of_channing_house_have_only_a_supremum(data, monkeypatch):
    men = cohort(data, "channing_house", "male")
    with pytest.raises(uj.InputError, match="beyond=781 fits"):
        uj.npmle(**men)
    assert uj.npmle(**men, beyond=781).sf(900) == pytest.approx(0.804531, abs=5e-7)
    assert 0.5 < uj.fit_intervals(**men).distribution.sf(900) < 0.8
    monkeypatch.setattr("unjitter.solvers.one_sided.STRAGGLERS", 1)
    found = uj.npmle(**men)
    assert_allclose([*found.sf([900, 960, 1020, 1080]), found.log_likelihood], [0, 0, 0, 0, -178.021619], 0, 5e-7)


# From the R package ltic.
@pytest.mark.parametrize(
    ("sex", "survival", "supremum"),
    [
        ("female", [0.7932, 0.5126, 0.2892, 0.0929], -597.406553),
        ("male", [0.6843, 0.4393, 0.2545, 0.0819], -435.668557),
    ],
)
def test_mhcps(data, sex, survival, supremum):
    rows, ages = cohort(data, "mhcps", sex), [75.3, 80.3, 85.3, 90.3]
    with pytest.raises(uj.InputError, match=r"beyond=65\.3 fits"):
        uj.npmle(**rows)
    assert uj.npmle(**rows, beyond=65.3).log_likelihood == pytest.approx(supremum, abs=5e-7)
    assert_allclose(uj.npmle(**rows, beyond=70.3).sf(ages), survival, 0, 5.1e-5)
    default = uj.fit_intervals(**rows).distribution
    assert default.sf(70.3) > 0.6
    assert_allclose(default.sf(ages) / default.sf(70.3), survival, atol=0.04)


# From the R packages longevity and DTDA.
@pytest.mark.parametrize(
    ("name", "lower", "at", "shares", "log_likelihood"),
    [
        (
            "aids_transfusion",
            True,
            range(12, 73, 12),
            [0.031771, 0.103612, 0.192498, 0.313254, 0.443902, 0.688957],
            -1008.124041,
        ),
        (
            "aids_transfusion",
            False,
            range(12, 73, 12),
            [0.022300, 0.076066, 0.146755, 0.249050, 0.368579, 0.619005],
            -1015.344767,
        ),
        ("quasars", True, [-2, -1.5, -1, 0, 1], [0.587197, 0.723715, 0.871232, 0.967892, 0.996808], -961.852934),
    ],
)
def test_exact_values_within_limits(data, name, lower, at, shares, log_likelihood):
    rows = table(data, name)
    values, limits = rows.to_series(), (rows["trunc_low"] if lower else None, rows["trunc_high"])
    found = uj.npmle(values, values, closed="both", truncation=limits)
    assert_allclose([*found.cdf(list(at)), found.log_likelihood], [*shares, log_likelihood], 0, 5e-7)


def test_reports_of_an_outbreak_as_durations(data):
    cutoff, at = np.datetime64("2011-06-02"), np.array([2, 4, 7, 10, 14], "m8[D]")
    admitted, reported, count = (column.to_numpy() for column in table(data, "hus_reports"))
    delay, seen = reported - admitted, reported <= cutoff
    rows = {"low": delay[seen], "high": delay[seen], "weights": count[seen]}
    found = uj.npmle(**rows, truncation=(None, cutoff - admitted[seen]))
    expected = [0.076002, 0.222850, 0.499008, 0.715257, 0.835821]
    assert_allclose([*found.cdf(at), found.log_likelihood], [*expected, -811.993699], 0, 5e-7)
    assert_allclose(uj.npmle(**rows).cdf(at), [0.125, 0.347, 0.703, 0.903, 0.969], 0, 5e-4)
    later = admitted <= cutoff
    assert_allclose(
        uj.npmle(delay[later], delay[later], count[later]).cdf(at), [0.084, 0.255, 0.533, 0.752, 0.876], 0, 5e-4
    )
    default = uj.fit_intervals(**rows, truncation=(None, cutoff - admitted[seen]))
    assert_allclose(default.distribution.cdf(at), expected, atol=0.02)


FINISHED = (
    [1, 1, 2, 1, 2, 3, 1, 2, 3, 4],
    [200, 100, 100, 50, 50, 50, 25, 25, 25, 25],
    (None, [1, 2, 2, 3, 3, 3, 4, 4, 4, 4]),
)
LATE = [1, 2, 3, 4, 3, 4], [25, 25, 25, 25, 150, 150], ([0, 0, 0, 0, 2, 2], None)


@pytest.mark.parametrize("step", [None, 1])
@pytest.mark.parametrize(("method", "error"), [("npmle", 1e-9), ("auto", 0.02)])
@pytest.mark.parametrize(("values", "weights", "limits"), [FINISHED, LATE])
def test_a_quarter_on_each_of_four_values(values, weights, limits, method, error, step):
    fit = uj.fit_intervals(values, values, weights=weights, truncation=limits, method=method, step=step)
    assert_allclose(fit.distribution.cdf([0.9, 1, 1.9, 2, 3, 4]), [0, 0.25, 0.25, 0.5, 0.75, 1], atol=error)
    assert fit.mean_interval().low < 2.5 < fit.mean_interval().high < fit.mean_interval().low + 0.6
    low, high = fit.cdf_interval(2)
    assert 0.35 < low < 0.5 < high < 0.65


@pytest.mark.parametrize("pattern", [*TIMED, "both sides, visits"])
def test_both_methods_find_the_population(pattern):
    population, levels = POPULATIONS["gamma"], np.array([0.2, 0.5, 0.8])
    low, high, limits = truncated(pattern, population, 4000, np.random.default_rng(3))
    fit, found = uj.fit_intervals(low, high, truncation=limits), uj.npmle(low, high, truncation=limits)
    assert found.gap <= 1e-9
    for distribution in (fit.distribution, found):
        assert_allclose(distribution.cdf(population.ppf(levels)), levels, atol=0.05)
    ends = fit.quantile_interval(levels, 0.99)
    assert (
        (ends.low < population.ppf(levels)) & (population.ppf(levels) < ends.high) & (ends.high < ends.low + 1)
    ).all()


@pytest.mark.parametrize("method", ["auto", "npmle"])
def test_beyond_conditions_the_whole_fit(method, tmp_path):
    low, high, limits = truncated("entry and visits", POPULATIONS["gamma"], 500, np.random.default_rng(0))
    whole, above = (uj.fit_intervals(low, high, truncation=limits, beyond=at, method=method) for at in (None, 3))
    assert_allclose(above.distribution.sf([3, 4, 6]), whole.distribution.sf([3, 4, 6]) / whole.distribution.sf(3))
    assert above.cdf_interval(2.9).high == 0
    assert above.quantile_interval(0.01).low >= 3
    above.save(tmp_path / "fit.json")
    assert "values above 3" in repr(uj.load(tmp_path / "fit.json"))


@pytest.mark.parametrize("seed", [0, 1, 4, 5])
def test_a_few_rows_in_the_tail_do_not_stop_a_fit(seed):
    """With these seeds the mass leaves those rows. With others it goes to them, and there is no maximum."""
    rng = np.random.default_rng(seed)
    truth, (below, above, before, after) = rng.gamma(3, 2, 300), rng.uniform(0, [[2], [2], [4], [4]], (4, 300))
    found = uj.npmle(truth - below, truth + above, truncation=(truth - below - before, truth + above + after))
    assert found.gap <= 1e-9
    assert np.isfinite(found.log_likelihood)


def test_stretches_that_no_limits_link_have_wide_intervals():
    entry = np.repeat([0, 10], [1800, 200])
    values = entry + np.random.default_rng(0).uniform(1, 2, 2000)
    fit = uj.fit_intervals(values, values, truncation=(entry, entry + 3))
    assert np.ptp(fit.cdf_interval(5)) > 0.5
    assert np.ptp(fit.mean_interval()) > 3


def test_limits_are_no_tighter_than_greenwoods():
    low, high, (entry, _) = truncated("all enter late", POPULATIONS["gamma"], 200, np.random.default_rng(1))
    fit, events = uj.fit_intervals(low, high, truncation=(entry, None)), np.sort(high[high < 3])
    at_risk = ((entry < events[:, None]) & (events[:, None] <= low)).sum(axis=1)
    greenwood = 2 * 1.96 * fit.distribution.sf(3) * np.sqrt((1 / at_risk**2).sum())
    assert 0.8 * greenwood < np.ptp(fit.cdf_interval(3)) < 1.6 * greenwood


def test_exact_steps_have_no_error():
    assert "Expected error" not in repr(uj.fit_intervals(*[np.arange(50)] * 2, step=1, truncation=(-1, None)))


def test_dates_of_entry():
    day, rng = np.datetime64("2020-01-01"), np.random.default_rng(0)
    event, entry = rng.integers(1, 101, 6000), rng.integers(-30, 100, 6000)
    event, entry = day + event[event > entry], day + entry[event > entry]
    assert abs(uj.fit_intervals(event, event, truncation=(entry, None)).distribution.ppf(0.5) - (day + 50)) <= 3


@pytest.mark.parametrize(
    ("values", "limits", "cause"),
    [
        ([1, 3, 4], ([0, 2, 2], None), "beyond=1 fits"),
        ([*range(18), 25, 28], ([-1] * 18 + [24, 27], None), "beyond=25 fits"),
        ([1, 2, 5], (None, [3, 3, 6]), "lower their upper limits to 2"),
        ([1, 2, 5, 6], ([0, 0, 4, 4], [3, 9, 7, 7]), "beyond=2 fits"),
        ([1, 2, 5, 6], ([0, 0, 0, 4], [3, 3, 7, 7]), "lower their upper limits to 2"),
    ],
)
def test_the_error_says_where_a_maximum_exists(values, limits, cause):
    with pytest.raises(uj.InputError, match=cause):
        uj.npmle(values, values, truncation=limits)
    assert np.isfinite(uj.fit_intervals(values, values, truncation=limits).distribution.mean())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"truncation": ([0, 0, 6], None)}, r"row 3 .* the value 5 lies outside its own truncation"),
        ({"truncation": ([0, 0, 5], None)}, r'row 3 .*closed="both"'),
        ({"truncation": (None, [9, 9, 4])}, "row 3 .* outside"),
        ({"truncation": ([0, 0, 9], 8)}, "row 3 .* swapped"),
        ({"truncation": ([0, 0, np.nan], None)}, "row 3 .* missing"),
        ({"truncation": ([0, 0], None)}, "lengths differ"),
        ({"truncation": 3}, "must be a pair"),
        ({"beyond": 9}, "above"),
        ({"truncation": (0, None), "method": "midpoint"}, "cannot allow for truncation"),
        ({"truncation": (0, None), "mean": 3}, "cannot be used with truncation"),
    ],
)
def test_bad_input_names_its_cause(options, cause):
    with pytest.raises(uj.InputError, match=cause):
        uj.fit_intervals([np.nan, 1, 5], [np.nan, 3, 5], **options)
