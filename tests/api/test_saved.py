import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import unjitter as uj
from unjitter.compound import DESIGNS

RNG = np.random.default_rng(0)
X = RNG.choice([1.0, 1.5], 200) + RNG.random(200)
DAYS = np.datetime64("2024-01-01") + RNG.integers(0, 7, 200)
TIMES = pd.Series(pd.to_datetime(1_700_000_000 * 10**9 + (1e9 * X).astype(int), utc=True))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.json"


@pytest.mark.parametrize(
    ("x", "options"),
    [
        (X, {}),
        (X, {"bounds": (1, None), "method": "npmle"}),
        (X, {"method": "midpoint"}),
        (X, {"method": "two-stage"}),
        (X, {"tilt": "exponential:0.5"}),
        (X, {"sequence": True}),
        (DAYS, {"noise": ("-3d", "3d")}),
        (TIMES.dt.tz_convert("Asia/Tokyo"), {"noise": (0, "1s")}),
        (TIMES.dt.tz_convert("+05:30"), {"noise": (0, "1s")}),
    ],
)
def test_a_loaded_fit_gives_the_same_estimates(path, x, options):
    fit = uj.fit(x, **{"noise": (0, 1)} | options)
    fit.save(path)
    loaded = uj.load(path)
    assert_array_equal(loaded.predict(x), fit.estimates)
    assert str(loaded.distribution.ppf(0.3)) == str(fit.distribution.ppf(0.3))
    assert "A saved fit" in repr(loaded)


def test_open_ends_are_plain_json(path):
    uj.fit_intervals([-np.inf, 1, 5], [0, 2, np.inf], method="npmle").save(path)
    assert json.loads(path.read_text())["model"]["distribution"]["high"] == [0, 2, None]
    assert uj.load(path).distribution.low.tolist() == [-np.inf, 1, 5]


@pytest.mark.parametrize("n", [3, 21, 200, 1001, 5000])
@pytest.mark.parametrize("design", ["one-value", "five-values", "normal", "heavy-tails"])
@pytest.mark.parametrize("kind", ["one noise", "own noise", "tilt"])
def test_the_rows_are_not_saved(path, kind, design, n):
    rng = np.random.default_rng(n)
    truth = DESIGNS[design](n, rng)
    width = rng.uniform(0.5, 2, n) if kind == "own noise" else 1
    if kind == "tilt":
        x = uj.compound.sample_readings(truth, (1, 2), "exponential:2", 0)
    else:
        x = truth + 1 + width * rng.random(n)
    uj.fit(x, (1, 1 + width), tilt="exponential:2" if kind == "tilt" else None).save(path)
    numbers = []
    json.loads(path.read_text(), parse_float=lambda text: numbers.append(float(text)))
    assert len(numbers) > 5
    assert np.abs(np.subtract.outer(np.unique(numbers), [x, x - 1, x - 1 - width])).min() > 1e-9


def test_a_saved_fit_says_what_needs_the_rows(path):
    uj.fit(X, (0, 1)).save(path)
    for needs_rows in (lambda fit: fit.estimates, lambda fit: fit.mean_interval()):
        with pytest.raises(uj.InputError, match="saved fit"):
            needs_rows(uj.load(path))


def test_version_1_still_opens():
    """Never write these files again: they stand for those that users already have."""
    fit = uj.load(Path(__file__).with_name("fit_version_1.json"))
    assert fit.predict([1.25, 3.5, 10]) == pytest.approx([0.5, 2.5, 9])
    assert fit.distribution.cdf(1.5) == pytest.approx(0.25)
    dates = uj.load(Path(__file__).with_name("fit_version_1_dates.json"))
    assert dates.predict(["2024-03-03", "2024-02-28"]).astype(str).tolist() == ["2024-03-04", "2024-03-01"]
    assert dates.distribution.cdf("2024-03-02") == 0.5
    cycle, truth = uj.load(Path(__file__).with_name("fit_version_1_sequence.json")), np.resize([0, 0.5, 0.2], 90)
    assert cycle.predict(truth + np.arange(90) * 0.618 % 1) == pytest.approx(truth, abs=0.05)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:-40], "damaged"),
        (lambda text: text.replace('"noise": [0.0', '"noise": [0.1'), "checksum"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "version 2, newer"),
        (lambda text: "[1, 2]", "not a saved fit"),
        (lambda text: "{}", "not a saved fit"),
    ],
)
def test_a_bad_file_is_refused(path, change, message):
    uj.fit(X, (0, 1), method="npmle").save(path)
    path.write_text(change(path.read_text()))
    with pytest.raises(uj.InputError, match=message):
        uj.load(path)


def test_a_function_is_not_saved(path):
    with pytest.raises(uj.InputError, match="named tilts"):
        uj.fit(X, (0, 1), tilt=np.exp, method="npmle").save(path)
    assert not path.exists()


@pytest.mark.parametrize("options", [{}, {"sequence": True}, {"bounds": (0, None)}, {"step": 1}])
def test_windows_that_do_not_overlap_are_not_saved(path, options):
    rng = np.random.default_rng(0)
    x = 20 * np.arange(500) + 3 + (rng.integers(0, 12, 500) if "step" in options else rng.uniform(0, 10, 500))
    fit = uj.fit(x, (0, 3), **options)
    fit.save(path)
    loaded = uj.load(path)
    cells = loaded.distribution
    assert len(cells.mass) < len(x) / 4
    assert (cells.high - cells.low).min() > 50
    assert np.abs(cells.cdf(x) - fit.distribution.cdf(x)).max() < 0.01
    assert np.abs(loaded.predict(x) - fit.estimates).max() <= 0.15 * ("sequence" in options)
