import csv

import numpy as np
import pytest

import unjitter as uj

INF = np.inf
ROOT = (5 - 5**0.5) / 10


def ends(rows):
    return np.array(rows, float).T


@pytest.mark.parametrize(
    ("rows", "cells"),
    [
        ([(1, 9), (2, 7), (3, INF)], [(3, 7, 1)]),
        ([(0, 1), (1, 2), (1, 2), (2, 3)], [(0, 1, 1 / 4), (1, 2, 1 / 2), (2, 3, 1 / 4)]),
        ([(4, 4), *[(6, 6)] * 2, *[(3, 6)] * 3], [(4, 4, 1 / 3), (6, 6, 2 / 3)]),
        ([(-INF, -3), (-2, -1), (-2, -1), (0, INF)], [(-INF, -3, 1 / 4), (-2, -1, 1 / 2), (0, INF, 1 / 4)]),
        ([(-INF, 3), (-INF, 8)], [(-INF, 3, 1)]),
        ([(2, 2), (4, INF), (5, 5), (7, 7)], [(2, 2, 1 / 4), (5, 5, 3 / 8), (7, 7, 3 / 8)]),
        ([(0, 1), (4, 5), *[(0, 3), (2, 5)] * 3], [(0, 1, 1 / 4), (2, 3, 1 / 2), (4, 5, 1 / 4)]),
        ([(0, 1), (2, 3), (4, 5), (0, 3), (2, 5)], [(0, 1, ROOT), (2, 3, 5**-0.5), (4, 5, ROOT)]),
        ([(2, 2), (6, 6), (1, 7), (-INF, INF)], [(2, 2, 1 / 2), (6, 6, 1 / 2)]),
        ([(0, 0.1 + 0.2), (0.3, 1)], [(0, 0.3, 1 / 2), (0.3, 1, 1 / 2)]),
    ],
)
@pytest.mark.parametrize("unit", [1, 1e-9, 7e11])
def test_cells_and_masses(rows, cells, unit):
    found, (low, high, mass) = uj.npmle(*ends(rows) * unit), ends(cells)
    assert found.low / unit == pytest.approx(low)
    assert found.high / unit == pytest.approx(high)
    assert found.mass == pytest.approx(mass, abs=1e-10)


def test_log_likelihoods():
    assert uj.npmle([1, 2, 3], [9, 7, INF]).log_likelihood == 0
    assert uj.npmle([0, 4, 0, 2], [1, 5, 3, 5], [1, 1, 3, 3]).log_likelihood == pytest.approx(-4.498681, abs=1e-6)


def test_closed_ends_that_touch_overlap():
    found = uj.npmle([0, 1, 1, 2], [1, 2, 2, 3], closed="both")
    assert (found.low.tolist(), found.high.tolist()) == ([1, 2], [1, 2])
    assert found.mass == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize("method", ["auto", "npmle", "midpoint"])
def test_open_rows_get_no_invented_number(method):
    fit = uj.fit_intervals([-INF, -2, -2, 0], [-3, -1, -1, INF], method=method)
    assert fit.estimates == pytest.approx([np.nan, -1.5, -1.5, np.nan], nan_ok=True)
    assert np.isnan(fit.distribution.mean())
    assert fit.distribution.cdf([-3, -1]) == pytest.approx([0.25, 0.75])
    low, high = fit.estimate_interval()
    assert (low[0], high[0], low[3], high[3]) == (-INF, -3, 0, INF)


def test_the_place_inside_a_cell_is_unknown():
    found = uj.npmle([0, 2, 2, 2], [1, 3, 3, 3])
    assert found.cdf_bounds(1.5) == pytest.approx((0.25, 0.25))
    assert found.cdf_bounds(0.5) == pytest.approx((0, 0.25))


def test_right_censoring_is_kaplan_meier():
    assert uj.npmle([2, 4, 5, 7], [2, INF, 5, 7]).cdf(5) == pytest.approx(0.625)


def test_rows_with_no_noise_or_no_information():
    fit = uj.fit_intervals([2, 6, 1, -INF], [2, 6, 7, INF], method="npmle")
    assert fit.estimates == pytest.approx([2, 6, 4, np.nan], nan_ok=True)


@pytest.mark.parametrize("method", ["auto", "npmle"])
@pytest.mark.parametrize("unit", [1, 1e-9, 3, 1e13])
def test_rounding_error_does_not_break_a_tie(method, unit):
    fit = uj.fit(np.array([0.2, 0.3]) * unit, noise=(0, 0.1 * unit), method=method)
    assert fit.estimates / unit == pytest.approx([0.15, 0.25])


@pytest.mark.parametrize("method", ["auto", "npmle"])
def test_a_new_row_far_from_all_others(method):
    rng = np.random.default_rng(0)
    fit = uj.fit(rng.choice([1, 2.3], 300) + rng.random(300), noise=(0, 1), method=method)
    assert fit.predict([10, -1e5]) == pytest.approx([9.5, -1e5 - 0.5], abs=0.02)


def test_a_bound_closes_the_window_that_it_cuts():
    estimates = uj.denoise([0, 0.3, 0.9], noise=(0, 1), bounds=(0, None), method="npmle")
    assert estimates == [0, 0, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: uj.npmle([1, 5], [2, 3]), r"row 2 .*low 5 is above high 3"),
        (lambda: uj.npmle([1, 2], [3]), "lengths differ|shape"),
        (lambda: uj.npmle([], []), "no rows"),
        (lambda: uj.npmle([1, 2], [3, 4], [1, -2]), r"row 2 .*weight is -2"),
        (lambda: uj.npmle([1, 2], [3, 4], [0, 0]), "no rows"),
        (lambda: uj.npmle([1, INF], [3, INF]), r"row 2 .*both ends"),
        (lambda: uj.denoise([1, INF], noise=(0, 1)), r"row 2 .*infinite"),
        (lambda: uj.denoise([1, 2], noise=(1, 1)), "no width"),
        (lambda: uj.denoise([1, 2], noise=(1, 0)), "swapped"),
        (lambda: uj.denoise([1, -2], noise=(0, 1), bounds=(0, None)), r"row 2 .*reading -2 .*rule out"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(uj.InputError, match=message):
        call()


def read(path, **where):
    with path.open() as file:
        rows = [row for row in csv.DictReader(file) if all(row[key] == value for key, value in where.items())]
    return lambda name: np.array([float(row.get(name, 1)) for row in rows])


@pytest.mark.parametrize(
    ("name", "where", "printed"),
    [
        ("wuhan_travellers", {}, "-39.80216393"),
        ("breast_cosmesis", {"treatment": "Rad"}, "-58.06002195"),
        ("breast_cosmesis", {"treatment": "RadChem"}, "-65.63696491"),
        ("mice_lung_tumour", {}, "-77.83513252"),
        ("diabetes_nephropathy", {}, "-1966.546883"),
        ("hepatitis_a", {}, "-364.7321884"),
        ("menopause", {}, "-833.6355762"),
    ],
)
def test_log_likelihoods_of_npsurv(data, name, where, printed):
    column = read(data / "intervals" / f"{name}.csv", **where)
    found = uj.npmle(column("left"), column("right"), column("count"))
    assert f"{found.log_likelihood:.10g}" == printed


@pytest.mark.parametrize(
    ("rows", "table", "where", "decimals"),
    [
        ("wuhan_travellers", "wuhan_npmle", {}, 10),
        ("breast_cosmesis", "breast_cosmesis_npmle", {"treatment": "Rad"}, 4),
        ("breast_cosmesis", "breast_cosmesis_npmle", {"treatment": "RadChem"}, 4),
    ],
)
def test_published_masses(data, rows, table, where, decimals):
    column, published = (
        read(data / "intervals" / f"{rows}.csv", **where),
        read(data / "published" / f"{table}.csv", **where),
    )
    found = uj.npmle(column("left"), column("right"))
    assert (found.low.tolist(), found.high.tolist()) == (published("left").tolist(), published("right").tolist())
    assert found.mass.round(decimals) == pytest.approx(published("mass"), abs=1e-13)
