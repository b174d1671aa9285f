"""`uj.windows`: one column of values and windows, as people write them."""

from datetime import UTC, date, datetime, timedelta
from math import inf, nan

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import unjitter as uj


def ends(values, **options):
    return np.column_stack(uj.windows(values, **options))


@pytest.mark.parametrize(
    ("cells", "window"),
    [
        ("1.2|= 1.2| 1.2 |1,2|+1.2|12e-1|1.2 mg/L|$1.20|1,20 €|\N{FULLWIDTH DIGIT ONE}.2|1.2%", (1.2, 1.2)),
        ("-$5|$-5|\N{MINUS SIGN}5|-5 °C|EUR -5", (-5, -5)),
        ("<0.5|< 0.5|<.5|<0,5|≤0.5|<=0.5|=<0.5|<5E-1|<0.5 µg/m³|below 0.5|0.5 or less|Up to 0.5", (-inf, 0.5)),
        ("\N{FULLWIDTH LESS-THAN SIGN}0.5|(-Inf,0.5]|(-∞, 0.5)|<\N{NO-BREAK SPACE}0.5", (-inf, 0.5)),
        (">64|>=64|≥ 64|64+|64 +|64+ years|64 years and over|64 or more|Over 64|more than 64|[64,Inf)", (64, inf)),
        ("10-19|10 - 19|10 to 19|10 TO 19|10\N{EN DASH}19|10~19|10-19 years|10 years to 19 years|10-<19", (10, 19)),
        ("10 to under 19|between 10 and 19|from 10 to 19|>10-19|(10, 19]|(10,19]|[10;19)|]10; 19]|(10, 19)", (10, 19)),
        ("Under $10,000|less than £10,000|<$10k|Under €10.000|under 10 000 €|<CHF 10'000|<US$10,000.00", (-inf, 1e4)),
        ("€10,000 - €30,000|$10,000-30,000|$10-30K|$10k to $30k|10k-30k", (1e4, 3e4)),
        ("(1e+04,3e+04]|[10 000, 30 000)|10.000 € - 30.000 €|$10,000 to less than $30,000", (1e4, 3e4)),
        ("-10--5|-10 - -5|-10 to -5|(-10,-5]|-$10 to -$5", (-10, -5)),
        ("1e-3-1e-2|0,001-0,01|(0,001; 0,01]|.001-.01", (0.001, 0.01)),
        ("|NA|n/a| |null", (nan, nan)),
    ],
)
def test_each_way_of_writing(cells, window):
    for cell in cells.split("|"):
        assert_array_equal(ends([cell]), [window], cell)


@pytest.mark.parametrize(
    ("cells", "edges"),
    [
        ("10-19|20-29", [10, 20, 30]),
        ("Under 10|10 to 19|20+", [-inf, 10, 20, inf]),
        ("9 or less|10-19|Over 19", [-inf, 10, 20, inf]),
        ("1-5|6-10|10+", [1, 6, 10, inf]),
        ("[0, 9]|[10, 19]", [0, 10, 20]),
        ("<18.5|18.5-24.9|25.0-29.9|≥30", [-inf, 18.5, 25, 30, inf]),
        ("Under $10,000|$10,000 - $14,999|$15,000 or more", [-inf, 1e4, 1.5e4, inf]),
        ("$0-$9.99|$10-$19.99", [0, 10, 20]),
        ("$500-$999|$1k-$1,999", [500, 1000, 2000]),
        ("$500-1k|$1-5k|$5k-1M|$1-2M", [500, 1000, 5000, 1e6, 2e6]),
        ("Under 1 year|1-4 years|5-9 Years|10 years and over", [-inf, 1, 5, 10, inf]),
        ("$0-$9k|$10k-$19k|$20k+", [0, 1e4, 2e4, inf]),
        ("$50-74.9k|$75-99.9k", [5e4, 7.5e4, 1e5]),
        ("<60 mL/min/1.73m2|60-89 mL/min/1.73m2|≥90 mL/min/1.73m2", [-inf, 60, 90, inf]),
        ("<₹1,00,000|₹1,00,000+", [-inf, 1e5, inf]),
        ("-10 to -6|-5 to -1|0 to 4", [-10, -5, 0, 5]),
        ("€10,000 - €30,000|€30,000 - €50,000", [1e4, 3e4, 5e4]),
        ("(0, 5]|(5, 10]", [0, 5, 10]),
    ],
)
def test_bands_meet(cells, edges):
    assert_array_equal(uj.windows(cells.split("|")), [edges[:-1], edges[1:]])


def test_bands_that_share_an_end_or_leave_one_out_stay_as_written():
    assert ends(["6-7", "7-8", "9-10"]).tolist() == [[6, 7], [7, 8], [9, 10]]
    assert ends(["(0, 5]", "(6, 10]"]).tolist() == [[0, 5], [6, 10]]


@pytest.mark.parametrize(
    ("cells", "masses"),
    [
        (["<0.5", "0.5"], [0.5, 0.5]),
        (["≤0.5", "0.5"], [1]),
        ([">32", "32"], [0.5, 0.5]),
        ([">=32", "32"], [1]),
        (["<0", "0"], [0.5, 0.5]),
        (["10-19", "20-29", "20"], [1 / 3, 2 / 3]),
        (["0-5", "5-10", "5"], [2 / 3, 1 / 3]),
        (["<1e-5", "1e-5", "5-1e6"], [1 / 3] * 3),
    ],
)
def test_an_exact_value_on_an_end_is_on_the_side_that_was_written(cells, masses):
    assert_allclose(uj.npmle(*uj.windows(cells)).mass, masses)


@pytest.mark.parametrize("bounds", [None, (0, None)])
def test_detection_limits_give_the_fit_of_windows_closed_on_the_left(bounds):
    rng = np.random.default_rng(0)
    values, limits = rng.lognormal(0, 1, 600).round(1), rng.choice([0.5, 2.0], 600)
    below = values < limits
    cells = [f"<{limit}" if hidden else str(value) for value, limit, hidden in zip(values, limits, below, strict=True)]
    plain = np.where(below, -inf, values), np.where(below, limits, values)
    at = [0.5, 1, 1.95, 2, 3]
    for method, tolerance in (("npmle", 1e-7), ("auto", 0.015)):
        found = uj.fit_intervals(*uj.windows(cells), bounds=bounds, method=method).distribution.cdf(at)
        expected = uj.fit_intervals(*plain, closed="left", bounds=bounds, method=method).distribution.cdf(at)
        assert_allclose(found, expected, atol=tolerance)


def test_with_a_step_a_band_holds_the_steps_that_it_names():
    low, high = uj.windows(["0", "1-2", "3-5", "(5, 8)", "[8, 10]"], step=1)
    assert uj.fit_intervals(low, high, step=1, method="midpoint").estimates.tolist() == [0, 1.5, 4, 6.5, 9]


@pytest.mark.parametrize(
    "make",
    [
        list,
        tuple,
        pl.Series,
        pa.array,
        pd.Series,
        pd.Index,
        pd.Categorical,
        lambda cells: np.array(cells, object),
        lambda cells: pd.Series(cells, dtype="string"),
        lambda cells: pl.Series(cells, dtype=pl.Categorical),
        lambda cells: pa.array(cells).dictionary_encode(),
        lambda cells: [*cells[:1], 1.234, nan],
        lambda cells: np.ma.array([*cells[:2], "9"], mask=[0, 0, 1]),
    ],
)
def test_containers(make):
    assert_array_equal(ends(make(["<0.5", "1.234", None])), [[-inf, 0.5], [1.234, 1.234], [nan, nan]])


def test_numbers_beside_text_do_not_go_through_text():
    assert ends(["<1,5", 1.234, 7]).tolist() == [[-inf, 1.5], [1.234, 1.234], [7, 7]]
    assert ends(["<1,5", pd.Interval(0.1, 1.234)]).tolist() == [[-inf, 1.5], [0.1, 1.234]]


@pytest.mark.parametrize("make", [list, pd.Series, pd.arrays.IntervalArray, pd.IntervalIndex, pd.Categorical])
def test_pandas_intervals(make):
    edges = [-inf, -1 / 3, 1e-7, 0.1 + 0.2, 1234.5678e20, inf]
    intervals = [*pd.IntervalIndex.from_breaks(edges), nan]
    assert_array_equal(uj.windows(make(intervals)), [[*edges[:-1], nan], [*edges[1:], nan]])


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        *[(cell, "neither a number nor a window") for cell in ("ND", "<LOD", "~5", "5 or so", "1-2-3", "10-", "10³")],
        *[
            (cell, "neither a number nor a window")
            for cell in ("Oct-19", "10/19", "(1,234)", "($1,234.50)", "(12,50)", "(5)", "#5", "5 kg-7 lb")
        ],
        ("19-10", "first number is the larger"),
        ("2019-20", "first number is the larger"),
        ("<1,000", "--decimal"),
        ("1,234", "--decimal"),
        ("1.000-1.999", "--decimal"),
        ("€1.899", "--decimal"),
        ("1,899 €", "--decimal"),
        ("1.2.3", "not a number"),
        ("None", "may mean 0"),
        ("-9", "negative value"),
        ("<1700000000000000001", "too many digits"),
        (date(2019, 10, 1), "spreadsheet makes a date"),
    ],
)
def test_what_could_mean_two_things_names_its_row(cell, message):
    with pytest.raises(uj.InputError, match=message) as caught:
        uj.windows(["10-19", "10-19", cell])
    assert caught.value.row == 2


@pytest.mark.parametrize(
    "cells",
    [
        ["5 kg", "7 lb"],
        ["$5", "€7"],
        ["1 mW", "1 MW"],
        ["1 mbar", "1 Mbar"],
        ["1 g/10mL", "1 g/100mL"],
        ["0.5 U", "1.2"],
        ["<6 months", "1-4"],
        ["15%", 0.12],
    ],
)
def test_units_are_not_mixed(cells):
    with pytest.raises(uj.InputError, match="unit") as caught:
        uj.windows(cells)
    assert caught.value.row == 1


def test_the_decimal_mark_can_be_stated_or_settled():
    assert ends(["<1,000"], decimal=".").tolist() == [[-inf, 1000]]
    assert ends(["<1,000"], decimal=",").tolist() == [[-inf, 1]]
    assert ends(["<1,000", "0,5"])[0, 1] == 1
    assert ends(["<1,000", "0.5"])[0, 1] == 1000


@pytest.mark.parametrize(
    "event",
    [
        [1, 0, 1, 1],
        [True, False, True, True],
        np.array([1.0, 0, 1, 1]),
        ["Yes", " no", "YES", "yes"],
        ["TRUE", "False", "true", "1.0"],
        pl.Series([True, False, True, True]),
        pd.Series(["yes", "no", "yes", "yes"], dtype="category"),
        [np.True_, 0, "yes", 1.0],
    ],
)
def test_times_with_their_status_give_kaplan_and_meiers_estimate(event):
    found = uj.npmle(*uj.windows([2, 2, 5, 7], event=event))
    assert_allclose(found.mass, [1 / 4, 3 / 8, 3 / 8])


def test_a_missing_time_or_status_is_a_missing_row():
    assert_array_equal(ends([1, 2, None], event=[0, None, 0]), [[1, inf], [nan, nan], [nan, nan]])


@pytest.mark.parametrize(
    ("times", "later"),
    [
        ([timedelta(2), timedelta(4)], timedelta(3)),
        (["2024-01-02", "2024-01-04"], "2024-01-03"),
        (pd.Series([datetime(2024, 1, day, 5, tzinfo=UTC) for day in (2, 4)]), datetime(2024, 1, 3, tzinfo=UTC)),
        ([2**60 + 1, 2**60 + 3], 2**60 + 2),
    ],
)
def test_times_of_any_kind_can_be_censored(times, later):
    found = uj.npmle(*uj.windows(times, event=[1, 0]))
    assert (found.cdf(later), len(found.mass)) == (0.5, 2)
    assert found.high[1] is np.ma.masked or np.isnat(found.high[1])


@pytest.mark.parametrize(
    ("event", "message"),
    [
        ([1, 2], "holds 1, 2, but"),
        (["dead", "alive"], "holds 'dead', 'alive', but"),
        (["yes", "None"], "'yes', 'None'"),
        ([0.5, 1], "holds 0.5, 1, but"),
        ([1], "lengths differ"),
    ],
)
def test_another_coding_is_named(event, message):
    with pytest.raises(uj.InputError, match=message):
        uj.windows([3, 4], event=event)


def test_random_columns_are_read_back():
    rng = np.random.default_rng(0)
    forms = {
        "{0}": (0, 0),
        "<{0}": (2, 0),
        "{0}+": (0, 3),
        "{0} to {1}": (0, 1),
        "{0}-{1}": (0, 1),
        "({0}; {1}]": (0, 1),
    }
    for spelling in (str, "{:,.3f}".format, "${:,.3f}".format, "{:.3f} kg".format, lambda x: str(x).replace(".", ",")):
        numbers = np.sort(rng.normal(0, 3000, (300, 2))).round(3)
        chosen = rng.choice(list(forms), 300)
        cells = [form.format(*map(spelling, pair)) for form, pair in zip(chosen, numbers.tolist(), strict=True)]
        expected = [np.append(pair, [-inf, inf])[list(forms[form])] for form, pair in zip(chosen, numbers, strict=True)]
        assert_array_equal(ends(cells), expected)
