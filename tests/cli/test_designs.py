"""Noise of any shape, truncation, delays and shared draws give what the functions do."""

import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import unjitter as uj


@pytest.fixture
def rows(unjitter):
    rng = np.random.default_rng(0)
    sd, onset, entry = rng.uniform(0.2, 0.5, 300), rng.integers(0, 20, 300), rng.uniform(0, 3, 300).round(2)
    day = np.datetime64("2024-03-01")
    columns = {
        "x": 3 + rng.uniform(0, 2, 300) + rng.uniform(-1, 0, 300) + rng.normal(0, sd) + rng.laplace(0, 0.1, 300),
        "sd": sd,
        "person": np.arange(300) // 3,
        "onset": day + onset,
        "report": day + np.minimum(onset + rng.integers(0, 6, 300), 20),
        "entry": np.where(entry < 1, np.nan, entry),
        "age": entry + rng.exponential(2, 300),
        "died": rng.random(300) < 0.7,
    }
    frame = pl.DataFrame(columns, nan_to_null=True)
    frame.write_csv("in.csv")
    return frame


def test_parts_of_the_noise_add_up(unjitter, rows):
    unjitter(
        "denoise in.csv -c x --noise 0 2 --noise=-1 0 --normal sd --laplace 0.1 --shared person -o out.csv --plot a.png"
    )
    noise = uj.Uniform(0, 2) + uj.Uniform(-1, 0) + uj.Normal(0, rows["sd"]) + uj.Laplace(0, 0.1)
    assert_allclose(pl.read_csv("out.csv")["estimate"], uj.denoise(rows["x"], noise, shared=rows["person"]))


def test_a_saved_noise_is_applied(unjitter, rows):
    summary = json.loads(unjitter("denoise in.csv -c x --normal 0.5 --save fit.json -o one.csv --json").out)
    assert (summary["noise"], summary["parts"]) == (None, [["normal", 0, 0.5]])
    unjitter("denoise in.csv -c x --model fit.json -o two.csv")
    assert pl.read_csv("one.csv").equals(pl.read_csv("two.csv"))


@pytest.mark.parametrize("method", ["auto", "npmle"])
def test_an_empty_entry_is_no_limit(unjitter, rows, method):
    line = f"distribution in.csv --values age --event died --truncation entry none --beyond 0.5 --method {method}"
    summary = json.loads(unjitter(f"{line} --at 2 --json --plot a.png").out)
    limits = rows["entry"].fill_null(-np.inf), None
    fit = uj.fit_intervals(*uj.windows(rows["age"], rows["died"]), truncation=limits, beyond=0.5, method=method)
    assert summary["cdf"][0]["value"] == pytest.approx(fit.distribution.cdf(2))
    assert "values above 0.5" in summary["description"]


def test_delays_between_dates_are_written_in_days(unjitter, rows):
    line = "denoise in.csv --start-low onset --end-low report --cutoff 2024-03-21 --growth 0.1"
    assert "up to 21 days" in unjitter(f"{line} --by died -o out.csv --plot a.png").out
    dead = rows.filter("died")
    fit = uj.fit_delays(dead["onset"], dead["onset"], dead["report"], dead["report"], "2024-03-21", 0.1)
    written = pl.read_csv("out.csv").filter("died")["estimate"].str.strip_suffix(" d").cast(float)
    assert_allclose(written, fit.estimates / np.timedelta64(1, "D"), atol=1e-8)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("-c x --normal 0", "the noise has no width"),
        ("--between age age --truncation 1 none", "(line 23): the value"),
        ("--start-low report --end-low onset", "(line 2): the end, by"),
        ("--start-low onset --end-low report --cutoff 2024-03-10", "(line 2): the first event, from 2024-03-1"),
        ("--start-low onset", "needs both --start-low NAME and --end-low NAME"),
        ("--start-low onset --end-low report --bounds 0 none", "--bounds cannot be used with --start-low"),
        ("-c x --noise 0 2 --cutoff 3", "--cutoff cannot be used without --start-low"),
        ("-c x --noise 0 2 --truncation 0 none", "--truncation cannot be used with --column"),
        ("--values age --normal 1", "--normal cannot be used with --values"),
        ("--values age --shared person", "--shared cannot be used with --values"),
    ],
)
def test_what_cannot_be_done_is_one_line(unjitter, rows, options, cause):
    unjitter(f"distribution in.csv {options}", fails=cause)
