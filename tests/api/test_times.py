from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dateutil import tz
from numpy.testing import assert_allclose, assert_array_equal

import unjitter as uj

RNG = np.random.default_rng(0)
DAYS = RNG.choice([10, 13], 300) + RNG.integers(-7, 8, 300)
NANOS = RNG.choice([0, 400], 300) + RNG.integers(0, 1000, 300)
START, MOMENT = np.datetime64("2024-02-20"), np.datetime64("2024-03-31T00:59:59.999999001")
WEEK = ("-7d", "7d")
PARIS = ZoneInfo("Europe/Paris")


def denoise(x, noise, **options):
    return uj.denoise(x, noise, method="npmle", **options)


@pytest.mark.parametrize(
    "noise", [("-7d", "1w"), (timedelta(-7), timedelta(7)), (-pd.Timedelta("7D"), np.timedelta64(168, "h"))]
)
def test_dates_are_whole_steps_and_are_rounded(noise):
    assert_array_equal(denoise(START + DAYS, noise), START + np.rint(denoise(DAYS, (-7, 7), step=1)).astype(int))


@pytest.mark.parametrize(
    "make",
    [
        np.ndarray.tolist,
        pl.Series,
        pa.array,
        lambda dates: pd.Series(dates.astype("M8[ns]")),
        lambda dates: pd.Series(dates.tolist()),
        pd.DatetimeIndex,
    ],
)
def test_dates_keep_their_container(make):
    dates = np.append(START + DAYS, np.datetime64("NaT", "D"))
    found, expected = denoise(make(dates), WEEK), make(denoise(dates, WEEK))
    assert type(found) is type(expected)
    assert found == expected if isinstance(found, list) else found.equals(expected)


@pytest.mark.parametrize(
    "make",
    [
        lambda times: times,
        lambda times: times.view(np.int64),
        lambda times: pd.Series(times).dt.tz_localize("UTC").dt.tz_convert("Europe/Paris"),
        lambda times: list(pd.DatetimeIndex(times, tz="UTC").tz_convert("Europe/Paris")),
        lambda times: pl.Series(times).dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Paris"),
        lambda times: pa.array(times, pa.timestamp("ns", "+05:30")),
        lambda times: pd.Series(times - MOMENT),
    ],
)
def test_no_nanosecond_is_lost(make):
    given = make(MOMENT + NANOS)
    noise = (0, 1000) if getattr(given, "dtype", None) is np.dtype(np.int64) else (0, "1us")
    offsets = np.maximum(np.rint(denoise(NANOS - NANOS.min(), (0, 1000))) + NANOS.min(), NANOS - 999).astype(int)
    found, expected = denoise(given, noise), make(MOMENT + offsets)
    assert getattr(found, "dtype", None) == getattr(expected, "dtype", None)
    assert found.equals(expected) if hasattr(found, "equals") else list(found) == list(expected)


def test_coarse_time_stamps_are_not_rounded_to_their_unit():
    found = uj.denoise(np.array(["2024-01-01T10:00:03"], "M8[s]"), (0, "1s"), method="midpoint")
    assert found[0] == np.datetime64("2024-01-01T10:00:02.500")


def test_a_date_among_times_does_not_cut_them_to_dates():
    found = uj.denoise([date(2024, 1, 5), datetime(2024, 1, 5, 3)], (0, "2h"), method="midpoint")
    assert found == [datetime(2024, 1, 4, 23), datetime(2024, 1, 5, 2)]


def test_zones_come_back():
    times = [datetime(2024, 7, 1, 12, minute, tzinfo=PARIS) for minute in (1, 2, 3)]
    fit = uj.fit(times, (0, "1min"), method="midpoint")
    assert fit.estimates[0].isoformat() == "2024-07-01T12:00:30+02:00"
    assert fit.distribution.ppf(0.5).isoformat() == "2024-07-01T12:01:30+02:00"
    assert fit.distribution.cdf(datetime(2024, 7, 1, 10, 1, tzinfo=UTC)) == pytest.approx(1 / 3)
    assert abs(fit.expected_rmse / np.timedelta64(1, "s") - 60 / np.sqrt(12)) < 1e-3


@pytest.mark.parametrize("kind", ["M8[ns]", "i8"])
def test_ends_a_nanosecond_apart_stay_apart_over_decades(kind):
    ends = np.array([[0, 1], [1, 2], [1, 2], [5, 5], [3, 9]])
    low, high = np.concatenate([ends + start for start in (10**17 + 1, 10**18 + 1, 17 * 10**17 + 1)]).T.astype(kind)
    found = uj.npmle(low, high)
    assert_allclose(found.mass, np.tile([1, 2, 2], 3) / 15)
    assert_array_equal(found.low, low.reshape(3, 5)[:, [0, 1, 3]].ravel())
    assert_allclose(found.cdf_bounds(high[-5]).low, 11 / 15)
    estimates = uj.fit_intervals(low, high, method="npmle").estimates
    assert_array_equal(estimates, high.reshape(3, 5)[:, [0, 1, 2, 3, 3]].ravel())


def test_estimates_lie_in_their_windows_over_decades():
    times = MOMENT + NANOS + np.repeat([0, 10**18, -(10**18)], 100)
    gaps = (times - uj.denoise(times, (0, "1us"), check=False)).astype(int)
    assert ((gaps >= 0) & (gaps <= 1000)).all()


def test_a_missing_date_is_an_open_end():
    fit = uj.fit_intervals(
        [date(2024, 1, 1), date(2024, 1, 5), None, date(2024, 1, 9)],
        [date(2024, 1, 4), None, None, date(2024, 1, 9)],
        method="npmle",
    )
    assert fit.estimates.tolist() == [date(2024, 1, 3), None, None, date(2024, 1, 9)]
    assert fit.distribution.cdf([date(2024, 1, 1), "2024-01-04"]) == pytest.approx([0, 1 / 3])
    assert fit.estimate_interval().high.tolist()[1] is None


def test_a_distribution_of_dates_gives_dates():
    fit, plain = uj.fit(START + DAYS, WEEK), uj.fit(DAYS - DAYS.min(), (-7, 7), step=1)
    start = START + DAYS.min()
    assert fit.distribution.ppf(0.9) == start + int(plain.distribution.ppf(0.9))
    assert fit.quantile_interval(0.5).high == start + round(plain.quantile_interval(0.5).high)
    assert fit.cdf_interval(start + 8) == plain.cdf_interval(8)
    assert fit.distribution.std() / np.timedelta64(1, "D") == pytest.approx(plain.distribution.std(), abs=1e-4)
    assert fit.distribution.rvs(3, rng=0).dtype == "M8[D]"
    assert "from -7 days to 7 days" in repr(fit)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: denoise([2**60], (-0.5, 0.5)), "must be whole"),
        (lambda: denoise(START + DAYS, (-7, 7)), "needs a unit"),
        (lambda: denoise(MOMENT + NANOS, (0, 8)), "needs a unit"),
        (lambda: denoise(START + DAYS, (0, "12h")), "12 h is not a whole number of steps of 1 day"),
        (lambda: denoise(START + DAYS, WEEK, bounds=("2024-04-01", None)), "bounds .2024-04-01"),
        (lambda: denoise(START + DAYS, WEEK, bounds=(0, None)), "must be dates"),
        (lambda: denoise(START + DAYS, WEEK, tilt="exponential:1"), "plain numbers"),
        (lambda: denoise([date(2024, 1, 1), 5], WEEK), "different kinds"),
        (lambda: denoise([datetime(2024, 1, 1, 1), datetime.now(UTC)], (0, "1s")), "different kinds"),
        (lambda: denoise(np.array(["9999-01-01T01"], "M8[s]"), (0, "5ns")), "out of range"),
        (lambda: uj.fit_intervals([START + 1], [START]), "low 2024-02-21 is above high 2024-02-20"),
        (lambda: uj.fit_intervals([datetime(2024, 1, 1)], [datetime.now(UTC)]), "time zone"),
    ],
)
def test_bad_times_are_named(call, message):
    with pytest.raises(uj.InputError, match=message):
        call()


@pytest.mark.parametrize("kind", ["int64", "M8[ns]"])
def test_dense_nanoseconds_over_years_are_not_distorted(kind):
    rng = np.random.default_rng(0)
    truth = 1_700_000_000 * 10**9 + rng.integers(0, 3, 20_000) * 10**17
    x = truth + rng.integers(0, 10**4, 20_000)
    noise = (0, 10**4) if kind == "int64" else ("0ns", "10us")
    estimates = uj.denoise(x.astype(kind), noise).astype("int64")
    assert ((x - 10**4 < estimates) & (estimates <= x)).all()
    assert np.abs(estimates - truth).mean() < 30


@pytest.mark.parametrize("zone", [tz.tzoffset(None, 19800), tz.tzutc(), PARIS])
@pytest.mark.parametrize("dtype", [None, "category", object])
def test_any_zone_of_pandas_comes_back(tmp_path, zone, dtype):
    times = pd.Series(pd.to_datetime(["2024-01-01 10:00", None, "2024-07-01 10:00"])).dt.tz_localize(zone)
    given, expected = times.astype(dtype or times.dtype), list(map(str, times - pd.Timedelta("1h")))
    assert list(map(str, uj.denoise(given, (0, "2h"), method="midpoint"))) == expected
    uj.fit(given, (0, "2h"), method="midpoint").save(tmp_path / "fit.json")
    assert str(uj.load(tmp_path / "fit.json").distribution.ppf(1)) == expected[2]


def test_a_zone_of_dateutil_is_saved_with_its_summer_time(tmp_path):
    uj.fit([datetime(2024, 7, 1, 10, tzinfo=tz.gettz("Europe/Paris"))], ("-1h", "1h")).save(tmp_path / "fit.json")
    assert uj.load(tmp_path / "fit.json").distribution.mean().utcoffset() == timedelta(hours=2)


def test_arrows_dictionary_of_times_keeps_its_zone():
    times = pa.array(np.array([MOMENT]), pa.timestamp("ns", "+05:30"))
    assert uj.denoise(times.dictionary_encode(), ("-1s", "1s"), method="midpoint").equals(times)


@pytest.mark.parametrize(("fitted", "asked"), [(PARIS, None), (None, PARIS)])
def test_times_with_and_without_a_zone_do_not_mix(fitted, asked):
    fit, at = uj.fit([datetime(2024, 1, 1, 10, tzinfo=fitted)], (0, "1h")), datetime(2024, 1, 1, 10, tzinfo=asked)
    for use in (fit.predict, fit.distribution.cdf, fit.cdf_interval, lambda at: fit.predict_intervals(at, at)):
        with pytest.raises(uj.InputError, match="time zone"):
            use([at])


@pytest.mark.parametrize("high", [[date(9999, 12, 31)], np.array(["9999-12-31"], "M8[s]")])
def test_a_far_date_does_not_wrap_round(high):
    low = pd.Series(np.array(["2024-01-01"], "M8[ns]"))
    assert uj.fit_intervals(low, high, method="midpoint").estimates[0] == np.datetime64("6012-01-01")
    with pytest.raises(uj.InputError, match="out of range"):
        uj.fit_intervals(low + pd.Timedelta(1), high)


@pytest.mark.parametrize(
    ("x", "noise"),
    [
        ([MOMENT, np.datetime64("9999-12-31")], (0, "1s")),
        ([pd.Timestamp(MOMENT), date(9999, 12, 31)], (0, "1s")),
        (["1500-01-01T00:00:00.123456789"], (0, "1s")),
        (np.array(["2262-04-11"], "M8[ns]"), ("-9d", "0d")),
        (np.array(["2262-04-11T01"], "M8[ns]"), ("-9d", "0d")),
        ([2**63 - 5], (-(10**6), 0)),
        ([date(9999, 12, 31)], ("-9d", "0d")),
        ([datetime(9999, 12, 31, 23, tzinfo=PARIS)], ("-9d", "0d")),
    ],
)
def test_what_its_type_cannot_hold_is_refused(x, noise):
    with pytest.raises(uj.InputError):
        uj.denoise(x, noise, method="midpoint")


def test_a_multiple_of_a_unit_is_counted():
    assert uj.denoise(np.array([3], "m8[10ms]"), (0, "20ms"), method="midpoint")[0] == np.timedelta64(20, "ms")


@pytest.mark.parametrize("make", [list, pd.Series, pl.Series, pa.array])
def test_times_of_day_come_back_as_such(make):
    found = uj.denoise(make([time(8), time(0, 1), None]), (0, "10min"), method="midpoint")
    listed = found.to_pylist() if isinstance(found, pa.Array) else list(found)
    assert listed == [time(7, 55), time(23, 56), None]


@pytest.mark.parametrize("method", ["midpoint", "npmle", "auto"])
@pytest.mark.parametrize("width", [40, 10**4])
def test_windows_denser_than_doubles_keep_their_distances(tmp_path, method, width):
    rng = np.random.default_rng(0)
    high = rng.integers(0, width, 3000) + rng.choice([0, width // 2], 3000)
    start = 10**17 + 8 * 10**17 * rng.integers(0, 3, 3000)
    fit = uj.fit_intervals(start + high - width, start + high, method=method)
    apart = start // 10**17 * 1000 * width
    near = uj.fit_intervals(apart + high - width, apart + high, method=method)
    assert np.abs((fit.estimates - start) - (near.estimates - apart)).mean() <= 0.6 + 0.02 * width * (method == "auto")
    assert fit.midpoint_rmse == pytest.approx(near.midpoint_rmse, rel=0.05)
    assert_array_equal(fit.predict_intervals(start + high - width, start + high), fit.estimates)
    fit.save(tmp_path / "fit.json")
    assert abs(uj.load(tmp_path / "fit.json").distribution.ppf(0.9) - fit.distribution.ppf(0.9)) <= 256


T = 1_700_000_000_000_000_000


@pytest.mark.parametrize(
    "x",
    [
        [T + 1, np.nan],
        (np.int64(T + 1), None),
        [Decimal(T + 1), None],
        pd.array([T + 1, None]),
        pd.Series([T + 1, None], dtype="Int64").astype("category"),
        pl.Series([T + 1, None], dtype=pl.Int128),
        pl.Series([Decimal(T + 1), None]),
        [T + 1, float(T)],
    ],
)
def test_large_integers_lose_no_digit(x):
    assert uj.denoise(x, (-1, 1), method="midpoint")[0] == T + 1


def test_large_integers_beside_an_infinity():
    assert uj.npmle([T + 1, T + 3], [T + 2, np.inf]).low.tolist() == [T + 1, T + 3]
    for refused in (lambda: uj.denoise([T, np.inf], (0, 2)), lambda: uj.npmle([T, T], [T + 1, -np.inf])):
        with pytest.raises(uj.InputError, match="row 2"):
            refused()


@pytest.mark.parametrize(
    "make",
    [
        list,
        pl.Series,
        pa.array,
        pd.array,
        lambda ids: pd.Series(ids, dtype="Int64"),
        lambda ids: pd.Series(ids, dtype="int64[pyarrow]"),
        lambda ids: pd.Series(ids, dtype="Int64").astype("category"),
        lambda ids: pl.Series(ids, dtype=pl.Int128),
    ],
)
@pytest.mark.parametrize("last", [None, T + 3])
def test_large_labels_stay_apart(make, last):
    assert uj.denoise([1, 1.5, 9], (0, 1), by=make([T + 1, T + 2, last]), method="npmle") == [0.5, 1, 8.5]
