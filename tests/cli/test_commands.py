import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import unjitter as uj

LATENCY = "latency.csv --column latency_ms --noise 0 8"


@pytest.fixture
def latency(unjitter):
    unjitter("example latency.csv --rows 900")
    return pl.read_csv("latency.csv")


def test_denoise_writes_what_the_library_gives(unjitter, latency):
    summary = json.loads(unjitter(f"denoise {LATENCY} --bounds 0 none --level 0.8 -o out.csv --json").out)
    found, fit = pl.read_csv("out.csv"), uj.fit(latency["latency_ms"], (0, 8), bounds=(0, None))
    assert found.columns == [*latency.columns, "estimate", "estimate_low", "estimate_high"]
    assert_array_equal(found[:, 3:].to_numpy().T, [fit.estimates, *fit.estimate_interval(0.8)])
    assert (summary["rows"], summary["noise"], summary["expected_rmse"]) == (900, [0, 8], fit.expected_rmse)
    assert list(summary["statistics"]) == ["mean", "median", "p90", "p99"]
    assert list(summary["statistics"]["mean"].values()) == [fit.distribution.mean(), *fit.mean_interval()]


def test_groups_recover_the_simulated_truth(unjitter, latency):
    out = unjitter(f"denoise {LATENCY} --by device -o out.csv").out
    found = pl.read_csv("out.csv")
    assert_array_equal(found["estimate"], uj.denoise(latency["latency_ms"], (0, 8), by=latency["device"]))
    assert (found["estimate"] - found["simulated_truth_ms"]).pow(2).mean() < 0.3**2
    assert "Groups: 3" in out
    assert "plus noise, spread evenly from 0 to 8" in out


def test_distribution_writes_each_groups_curve(unjitter, latency):
    unjitter(f"distribution {LATENCY} --by device -o cdf.csv")
    found = pl.read_csv("cdf.csv").filter(device="mouse")
    fit = uj.fit(latency.filter(device="mouse")["latency_ms"], (0, 8))
    assert found.columns == ["device", "value", "cdf", "cdf_low", "cdf_high"]
    assert_allclose(
        found[:, 2:].to_numpy().T, [fit.distribution.cdf(found["value"]), *fit.cdf_interval(found["value"])]
    )


def test_open_ends_and_columns_in_another_order(unjitter):
    Path("in.csv").write_text("right,left\n2,1\n5,3\n,6\nInf,6\n0,NA\n,\n")
    out = unjitter("denoise in.csv --between left right --method npmle -o out.csv").out
    found = pl.read_csv("out.csv", schema_overrides={"estimate_low": float, "estimate_high": float})
    assert found["estimate"].to_list() == [1.5, 4, None, None, None, None]
    assert found["estimate_high"][2:].to_list() == [np.inf, np.inf, 0, None]
    assert "6 rows: 1 missing (no estimate), 3 with an open end" in out
    assert "no mean" in out
    assert "at or below the high end" in out


def test_fractional_weights_leave_the_intervals_out(unjitter):
    Path("in.csv").write_text("a,b,w\n0,1,10.5\n2,3,31.5\n")
    out = unjitter("distribution in.csv --between a b --weights w --method npmle -o cdf.csv").out
    assert "fractional" in out
    assert "count as 42." in out
    assert pl.read_csv("cdf.csv").filter(value=1).rows() == [(1, pytest.approx(0.25))]


def test_the_summary_says_when_nothing_is_gained(unjitter):
    pl.DataFrame({"x": np.random.default_rng(0).normal(0, 30, 3000)}).write_csv("in.csv")
    assert "little or no gain" in unjitter("denoise in.csv -c x --noise 0 1").out


def test_a_saved_fit_is_applied_to_new_rows(unjitter, latency):
    unjitter(f"denoise {LATENCY} --save fit.json -o all.csv")
    latency.head(5).write_csv("new.csv")
    unjitter("denoise new.csv -c latency_ms --model fit.json -o out.csv")
    assert_allclose(pl.read_csv("out.csv")["estimate"], pl.read_csv("all.csv")["estimate"][:5])


def test_settings_reach_the_procedures_of_the_thesis(unjitter, latency):
    unjitter(f"denoise {LATENCY} --method theta-t --h 0.2 --k 2 -o out.csv")
    expected = uj.denoise(latency["latency_ms"], (0, 8), method=uj.compound.ThetaT(h=0.2, k=2))
    assert_array_equal(pl.read_csv("out.csv")["estimate"], expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("none.csv -c x --noise 0 1", "cannot read none.csv: no such file"),
        ("in.csv -c x", "--noise LOW HIGH"),
        ("in.csv -c far --noise 0 1", "row 2 (line 3): the reading is infinite"),
        ("in.csv --between x y", "row 2 (line 3): the ends are swapped: low 5 is above high 3"),
        ("in.csv -c x --noise 1 1", "no width"),
        ("in.csv -c x --noise 0 z", "no column 'z'"),
        ("in.csv -c x --noise 0 1 --bounds 3 inf", "row 1 (line 2)"),
        ("in.csv -c x --noise 0 1 --weights w", "row 2 (line 3): the weight is -1"),
        ("in.csv -c x --noise 0 1 --level 90", "between 0 and 1"),
        ("in.csv -c x --noise 0 1 --closed both", "--closed cannot be used"),
        ("in.csv -c x --noise 0 1 --h 0.1", "--h cannot be used with the method auto"),
        ("in.csv -c x --noise 0 1 --by y --save fit.json", "--save cannot be used"),
        ("in.csv -c x --noise 0 1 --method phi --save fit.json --plot p.svg", "cannot be saved"),
        ("in.csv -c x --noise 0 1 --sheet a", "--sheet is for xlsx"),
        ("in.csv -c x --noise 0 1 --plot none/p.png", "no folder none"),
        ("in.csv -c x --noise 0 1 --plot p.doc", "must end in"),
        ("in.csv -c x --noise 0 1 --save in.csv", "is an input"),
        ("in.csv -c x --model in.csv", "not a saved fit"),
        ("in.csv -c x --model fit.json --method npmle", "--method cannot be used"),
        ("in.csv -c x --normal 1 --normal 2", "--normal is given more than once"),
        ("in.csv -c x --column=y --noise 0 8", "--column is given more than once"),
        ("in.csv --between x y --sequence", "--sequence cannot be used"),
    ],
)
def test_an_error_is_one_line_and_touches_no_file(unjitter, arguments, message):
    Path("in.csv").write_text("x,y,far,w\n1,2,1,1\n5,3,inf,-1\n")
    Path("out.csv").write_text("precious")
    unjitter(f"denoise {arguments} -o out.csv", fails=message)


def test_an_interrupted_write_leaves_nothing(unjitter, latency, monkeypatch):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    from unjitter.cli.app import run

    monkeypatch.setattr(pl.LazyFrame, "sink_csv", interrupt)
    assert run(f"denoise {LATENCY} --save fit.json -o out.csv".split()) == 130
    assert [path.name for path in Path().iterdir()] == ["latency.csv"]


def test_the_example_replaces_only_an_example(unjitter, latency):
    unjitter("example latency.csv --rows 5")
    Path("mine.csv").write_text("x\n1\n")
    unjitter("example mine.csv", fails="is not an example")


def test_usb_latency(unjitter, data):
    usb = f"denoise {data}/readings/usb_latency_8ms.csv --column latency_ms --noise 0"
    unjitter(f"{usb} 8 -o out.csv")
    assert pl.read_csv("out.csv")["estimate"].is_between(1.45, 1.70).mean() >= 0.95
    unjitter(f"{usb} 10", fails="near 8")
    assert "width of 8" in unjitter(f"{usb} 4").out


def test_every_real_file_runs(unjitter, data):
    options = {"usb_latency_1ms": "-c latency_ms --noise 0 1", "m13_dithered_with_truth": "-c value --noise -8 8"}
    for path in [*(data / "intervals").iterdir(), *(data / "readings" / f"{name}.csv" for name in options)]:
        table = pl.read_csv(path, infer_schema=False)
        usual = "--between left right" + " --weights count" * ("count" in table)
        unjitter(f"denoise {path} {options.get(path.stem, usual)} -o out.csv")
        assert pl.read_csv("out.csv", infer_schema=False).select(table.columns).equals(table)
