import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import unjitter as uj

RNG = np.random.default_rng(0)
CODES = RNG.integers(0, 4, 400)
WIDTHS = 1.0 + CODES
X = 0.3 * CODES + WIDTHS * RNG.random(400)
NAMES = [["a", "b", "1", None][code] for code in CODES]


def grouped(by=CODES):
    return uj.denoise(X, (0, WIDTHS), by=by)


@pytest.fixture(scope="module")
def separately():
    found = np.empty(400)
    for code in range(4):
        found[code == CODES] = uj.denoise(X[code == CODES], (0, 1 + code))
    return found


@pytest.mark.parametrize(
    "labels",
    [
        CODES,
        NAMES,
        [[1, "1", (1, 2), float("nan")][code] for code in CODES],
        np.where(CODES == 0, np.nan, CODES),
        np.ma.array(CODES % 3, mask=CODES == 3),
        pd.Series(NAMES, dtype="category"),
        pd.Series(NAMES, dtype="string"),
        pl.Series(NAMES),
        pl.Series(NAMES, dtype=pl.Categorical),
        pa.array(NAMES),
    ],
    ids=lambda labels: type(labels).__name__,
)
def test_each_group_is_fitted_alone(labels, separately):
    assert_array_equal(grouped(labels), separately)


def test_a_group_with_no_readings_gets_no_estimates(separately):
    found = uj.denoise(np.where(CODES == 2, np.nan, X), (0, WIDTHS), by=CODES)
    assert_array_equal(found, np.where(CODES == 2, np.nan, separately))


def test_an_error_names_the_group_and_the_row_as_given():
    with pytest.raises(uj.InputError, match=r"row 4 .*group 'b'.*infinite"):
        uj.denoise([1, 2, 3, np.inf], (0, 1), by=list("abab"))


def test_too_many_groups_are_refused():
    with pytest.raises(uj.InputError, match="100,000 groups"):
        uj.denoise(np.zeros(100_001), (0, 1), by=np.arange(100_001))


def test_threads_and_forked_workers_agree(separately):
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(grouped, [CODES] * 4))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        found.append(pool.apply_async(uj.denoise, (X, (0, WIDTHS)), {"by": CODES}).get(60))
    assert_array_equal(found, [separately] * 5)


def test_a_dask_cluster_gives_the_numbers_of_a_serial_run():
    from distributed import Client, LocalCluster, get_task_stream

    with joblib.parallel_config(backend="sequential"):
        serial = grouped()
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster),
        joblib.parallel_config(backend="dask"),
        get_task_stream() as tasks,
    ):
        assert_array_equal(grouped(), serial)
    assert tasks.data
