import pickle
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import unjitter as uj

X = np.random.default_rng(0).choice([1.0, 1.5], 60) + np.random.default_rng(1).random(60)
GAPPY = [None if i == 3 else x for i, x in enumerate(X)]


def denoise(x, noise=(0, 1), **options):
    return uj.denoise(x, noise, method="npmle", **options)


@pytest.fixture(scope="module")
def expected():
    return np.insert(denoise(np.delete(X, 3)), 3, np.nan)


@pytest.mark.parametrize(
    "make",
    [
        list,
        tuple,
        lambda x: np.array(x, float),
        lambda x: np.array(x, object),
        lambda x: [None if value is None else Decimal(value) for value in x],
        lambda x: pd.Series(x, index=range(160, 100, -1), name="ms"),
        lambda x: pd.Series(x, dtype="Float64"),
        lambda x: pd.Series(x, dtype="double[pyarrow]"),
        lambda x: pd.Series(x, dtype=object),
        lambda x: pd.Index(x, float, name="ms"),
        lambda x: pl.Series("ms", x),
        pa.array,
        lambda x: pa.chunked_array([x[:10], x[10:]]),
    ],
)
def test_results_come_back_in_the_same_container(make, expected):
    given = make(GAPPY)
    found = denoise(given)
    assert isinstance(found, type(given))
    assert getattr(found, "name", None) == getattr(given, "name", None)
    if isinstance(given, pd.Series):
        assert found.index.equals(given.index)
    assert_allclose(np.array(found.to_pylist() if hasattr(found, "to_pylist") else list(found), float), expected)


def test_what_is_under_a_mask_takes_no_part(expected):
    found = denoise(np.ma.array(np.where(np.arange(60) == 3, np.inf, X), mask=np.arange(60) == 3))
    assert np.flatnonzero(found.mask).tolist() == [3]
    assert_allclose(found.filled(np.nan), expected)


def test_an_array_of_any_layout_is_one_pool():
    image = X.reshape(6, 10).T
    image.flags.writeable = False
    assert_allclose(denoise(image), denoise(X).reshape(6, 10).T)
    widths = np.linspace(1, 2, 6)
    assert_allclose(denoise(image, (0, widths)).ravel(), denoise(image.ravel(), (0, np.tile(widths, 10))))


def test_single_precision_keeps_ties():
    assert_allclose(denoise(np.float32([0.2, 0.3]), (0, 0.1)), [0.15, 0.25])


def test_a_fit_does_not_see_later_changes_to_the_input():
    low, high = X - 1, X.copy()
    fit = uj.fit_intervals(low, high, method="npmle")
    low[:], high[:] = 50, 60
    assert_allclose(fit.estimates, denoise(X))


def test_steps_on_a_lattice_that_misses_zero():
    readings = np.random.default_rng(2).integers(-2, 3, 200) + np.repeat([4, 5], 100)
    plain, shifted = (uj.fit(readings + shift, (-2, 2), step=1, method="npmle") for shift in (0, 0.25))
    assert_allclose(shifted.estimates, plain.estimates + 0.25)
    assert shifted.distribution.ppf([0.1, 0.9]).tolist() == [4.25, 5.25]
    assert_array_equal(shifted.estimate_interval().low % 1, 0.25)


def test_an_exact_row_on_a_lattice_is_its_own_value():
    assert uj.fit_intervals([0.3, 0.7, 0.1], [0.3, 0.7, 0.9], step=0.1).estimates[:2].tolist() == [0.3, 0.7]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: denoise([1, "x"]), "must be numbers"),
        (lambda: denoise([1, 2j]), "complex"),
        (lambda: denoise([[1, 2], [3]]), "rectangular"),
        (lambda: denoise([]), "no rows"),
        (lambda: denoise([None, None]), "every row is missing"),
        (lambda: denoise([1, np.inf]), "row 2.*infinite"),
        (lambda: denoise([1, None, np.inf]), "row 3.*infinite"),
        (lambda: denoise(pd.DataFrame({"a": X})), "one column"),
        (lambda: denoise(X, 8), "pair of ends"),
        (lambda: denoise(X, (0, [1, 2])), "lengths differ"),
        (lambda: denoise(X, (0, "1s")), "plain numbers"),
        (lambda: denoise(X, weights=[1, 2]), "lengths differ"),
        (lambda: denoise(X, bounds=0), "pair of ends"),
        (lambda: denoise(X, step=0), "positive"),
        (lambda: denoise(X, by=[1, 2]), "one label for each row"),
        (lambda: uj.denoise(X.reshape(6, 10), (0, 1), sequence=True), "one dimension"),
        (lambda: uj.denoise(np.broadcast_to(1.0, 10**9), (0, 1)), "limit"),
        (lambda: uj.fit_intervals([1, 2], [3]), "lengths differ"),
        (lambda: uj.npmle([1, 2], [3]), "lengths differ"),
        (lambda: uj.fit_intervals([1], [3]).predict([1]), "state the noise"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(uj.InputError, match=message):
        call()


def test_fits_print_and_pickle():
    fit = uj.fit(np.append(X, np.nan), (0, 1))
    assert "61 rows: 1 missing" in repr(fit)
    assert "from 0 to 1" in fit._repr_html_()
    copy = pickle.loads(pickle.dumps(fit))
    assert_array_equal(copy.estimates, fit.estimates)
    assert copy.mean_interval() == fit.mean_interval()


def test_expected_errors():
    fit = uj.fit_intervals([0, 10, 20, 30], [3, 10, 26, np.inf], weights=[2, 1, 1, 5], method="npmle")
    assert fit.expected_rmse == pytest.approx(np.sqrt((2 * 9 / 12 + 36 / 12) / 4))
    assert uj.fit(2 * X, (0, 2)).midpoint_rmse == pytest.approx(2 / np.sqrt(12))


def test_a_doubtful_noise_warns_at_the_callers_line():
    readings = np.random.default_rng(0).uniform(1, 9, 2000)
    with pytest.warns(uj.NoiseWarning, match="width of 8") as caught:
        denoise(readings, (0, 4))
    assert caught[0].filename == __file__
    with pytest.raises(uj.InputError, match="contradict"):
        denoise(readings, (0, 10))
    assert len(denoise(readings, (0, 10), check=False)) == 2000


def test_importing_and_help_load_nothing_heavy():
    code = (
        "import sys, unjitter; from unjitter.cli.app import run; run(['denoise', '--help']);"
        "sys.exit(len({'numpy', 'numba', 'polars', 'matplotlib', 'joblib'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_every_public_name_resolves():
    assert all(getattr(uj, name) is not None for name in uj.__all__)
    assert not hasattr(uj, "denoize")


def test_lists_in_a_series_are_refused():
    with pytest.raises(uj.InputError, match="single values"):
        uj.denoise(pl.Series([[1, 2], [3, 4]]), (0, 1))
