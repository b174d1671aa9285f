"""A small version of `benchmarks.sweep`. It has too few seeds to judge one cell, so it judges each pattern."""

import numpy as np
import pytest

from benchmarks.sweep import by_cell, sweep
from benchmarks.sweep_cases import CASES

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("pattern", dict.fromkeys(pattern for _, pattern in CASES))
def test_the_default_is_near_the_truth_and_covers_it(pattern):
    cases = [case for case in CASES if case[1] == pattern]
    fits = sweep(cases, {300: range(4), 5000: range(2), 100_000: range(1)}, jobs=1)
    cells = by_cell(fits)
    assert np.exp(cells["ratio"].log().mean()) <= 1.05
    assert cells["ratio"].max() <= 1.5
    assert fits["cdf_cover"].mean() >= 0.92
    assert fits["quantile_cover"].mean() >= 0.92
    if len(rows := cells["row_cover"].drop_nulls()):
        assert rows.mean() >= 0.88
        assert rows.min() >= 0.8
