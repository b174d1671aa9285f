"""`--values` and `--event`; numbers with a unit; times of day."""

import json
from datetime import datetime, time
from pathlib import Path
from unittest.mock import ANY

import openpyxl
import pandas as pd
import polars as pl
import pytest

VALUES = "--values x --method midpoint"


def test_the_summary_says_how_the_column_was_read(unjitter, estimates):
    cells = ["<0.5 kg", "1.2 kg", "10-19 kg", "20-29 kg", "85+ kg", ""]
    assert estimates(cells, VALUES) == [None, "1.2", "15.0", "25.0", None, None]
    words = (
        "Read the column 'x' in kg as 1 exact, 1 below a limit ('<0.5 kg' is below 0.5), 2 in a band ('10-19 kg' is at "
        "least 10 and below 20), 1 above a limit ('85+ kg' is at least 85)."
    )
    assert words in unjitter(f"distribution in.csv {VALUES}").out
    assert json.loads(unjitter(f"distribution in.csv {VALUES} --json").out)["description"] == words
    assert words in unjitter(f"distribution in.csv {VALUES} --by id").out


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["<4", "1-2"], "--bounds 0 none", ["2.0", "1.5"]),
        (["0", "1-2", "3-5"], "--step 1", ["0.0", "1.5", "4.0"]),
        (["Under $10,000", "$10,000 - $19,999", "$20,000+"], "--bounds 0 none", ["5000.0", "15000.0", None]),
        (["0,5-1,5", "2,25"], "", ["1,0", "2,25"]),
        (["1,000-2,000"], "--decimal .", ["1500.0"]),
        (["≥100", "50"], "--bounds 0 100", [ANY, "50.0"]),
        (["5 s", "1 min"], "--bounds 0s 2min", ["5 s", "60 s"]),
        (["1.5", "NA"], "", ["1.5", None]),
        (["2024-01-02"], "", ["2024-01-02"]),
    ],
)
def test_values_with_other_options(estimates, cells, options, expected):
    assert estimates(cells, f"{VALUES} {options}") == expected


def test_a_semicolon_does_not_make_thousands_into_decimals(unjitter):
    Path("in.csv").write_text("id;x\na;$10,500-$20,250\n")
    assert "15375" in unjitter(f"denoise in.csv {VALUES} -o -").out
    Path("in.csv").write_text("id;x\na;10,500-20,250\n")
    unjitter(f"denoise in.csv {VALUES}", fails="--decimal")


def test_times_with_their_status(unjitter):
    Path("in.csv").write_text("t,died\n2,yes\n4,no\n5,Yes\n7,yes\n9,\n")
    out = unjitter("distribution in.csv --values t --event died --method npmle -o cdf.csv").out
    assert pl.read_csv("cdf.csv").filter(value=5)["cdf"].item() == pytest.approx(0.625)
    assert "3 did, and 1 had not yet" in out
    assert "1 missing" in out


def test_a_saved_fit_is_applied_to_values(unjitter):
    Path("in.csv").write_text("x\n2\n6\n")
    unjitter("distribution in.csv --values x --method npmle --save fit.json --plot fit.png")
    Path("new.csv").write_text("x\n1-3\n")
    assert "1-3,2.0," in unjitter("denoise new.csv --values x --model fit.json -o -").out


def test_a_workbook_mixes_numbers_and_windows(unjitter):
    book = openpyxl.Workbook()
    for cell in ("x", 1.234, "0,5-1,5"):
        book.active.append([cell])
    book.save("in.xlsx")
    unjitter(f"denoise in.xlsx {VALUES} -o out.xlsx")
    assert [row[:2] for row in openpyxl.load_workbook("out.xlsx").active.values][1:] == [(1.234, 1.234), ("0,5-1,5", 1)]
    book.active.append([datetime(2019, 10, 1)])
    book.save("in.xlsx")
    unjitter(f"denoise in.xlsx {VALUES}", fails="row 3 (line 4)")


def test_pandas_intervals_in_parquet(unjitter):
    pd.DataFrame({"x": pd.interval_range(0.5, 2.5, closed="left")}).to_parquet("in.parquet")
    assert '"[0.5, 1.5)",1.0,' in unjitter(f"denoise in.parquet {VALUES} -o -").out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-c x --noise 0 1", "row 2 (line 3): in the column 'x', '<0.5' is not a number; --values"),
        ("-c band --noise 0 1", "--values"),
        ("--between t x", "--values"),
        ("--values word", "row 2 (line 3): in the column 'word', 'ND' is neither"),
        ("--values t --event status", "holds '2', '1', but"),
        ("--values x --event t", "row 2"),
        ("--values t --event t", "two different columns"),
        ("--event t", "--event needs --values"),
        ("--values x --noise 0 1", "--noise cannot be used with --values"),
        ("--values x --closed left", "--closed cannot be used with --values"),
    ],
)
def test_errors_point_the_way(unjitter, options, message):
    Path("in.csv").write_text("x,band,word,t,status\n1,10-19,1,0,2\n<0.5,20-29,ND,1,1\n")
    unjitter(f"denoise in.csv {options}", fails=message)


@pytest.mark.parametrize(
    ("cells", "noise", "expected"),
    [
        (["$1,234.50", "-$3", "7", ""], "0 2", ["1233.5", "-4.0", "6.0", None]),
        (["$1,234", "$987"], "0 2", ["1233.0", "986.0"]),
        (["1.234,50 €", "3 €"], "0 2", ["1233,5", "2,0"]),
        (["5 kg", "7.5kg", "0"], "0 2", ["4.0", "6.5", "-1.0"]),
        (["12 %", "13%"], "0 2", ["11.0", "12.0"]),
        (["1.75 m"], "0 0.5", ["1.5"]),
        (["12 ms", "13 ms"], "0 2", ["11.0", "12.0"]),
        (["12 m", "0"], "0 2min", ["11 m", "-1 m"]),
        (["08:00", "9:30", "17:45:30", "24:00", ""], "0 2min", ["07:59:00", "09:29:00", "17:44:30", "23:59:00", None]),
        (["12:30 AM", "12:30 pm", "3:04:05 PM"], "0 2min", ["00:29:00", "12:29:00", "15:03:05"]),
        (["9am", "3 pm", "12 p.m."], "0 2min", ["08:59:00", "14:59:00", "11:59:00"]),
        (["12 µg/L", "13 ug/l"], "0 2", ["11.0", "12.0"]),
        (["0800"], "0 2min --date-format %H%M", ["07:59:00"]),
        (["08:00"], "0 2min --bounds 07:59 none", ["07:59:30"]),
        (["12:34.5", "75:00"], "0 1s", ["754 s", "4499.5 s"]),
        (["45:10"], "0 2s --date-format %M:%S", ["2709 s"]),
    ],
)
def test_units_and_clocks(estimates, cells, noise, expected):
    assert estimates(cells, f"-c x --method midpoint --noise {noise}") == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["5 kg", "7 lb"], "row 2 (line 3): in the column 'x', '7 lb' mixes units"),
        (["12 ms", "1.5 s"], "mixes units"),
        (["$5", "£5"], "mixes units"),
        (["12", "13", "1O"], "row 3 (line 4): in the column 'x', '1O' ends in 'O'"),
        (["10²"], "not a number"),
        (["08:00", "45:10"], "--date-format %M:%S"),
        (["13:00 PM"], "not a time of day"),
    ],
)
def test_unclear_units_are_refused(estimates, cells, message):
    estimates(cells, "-c x --noise 0 2", fails=message)


def test_the_noise_has_the_unit_of_the_readings(unjitter):
    Path("in.csv").write_text("x,same,other\n5 kg,2 kg,2 lb\n")
    assert "'x' as numbers in kg" in unjitter("denoise in.csv -c x --noise 0 same").out
    unjitter("denoise in.csv -c x --noise 0 other", fails="units are mixed")
    Path("in.csv").write_text("x,share\n$10,2%\n")
    unjitter("denoise in.csv -c x --noise 0 share", fails="units are mixed")


def test_times_of_day_stay_times_of_day(unjitter):
    pl.DataFrame({"a": [time(8)], "b": [time(9)]}).write_parquet("in.parquet")
    out = unjitter("denoise in.parquet --between a b --method midpoint -o out.parquet --plot out.png").out
    assert pl.read_parquet("out.parquet")["estimate"].item() == time(8, 30)
    assert "08:30" in out
