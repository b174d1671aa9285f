import numpy as np
import pytest

import unjitter as uj
from benchmarks import workloads
from tests.core import slow
from unjitter.numerics.errors import ConvergenceError
from unjitter.numerics.sorting import sort_with_order
from unjitter.solvers import range_solver as solver


def awkward_rows(rng):
    """Ties, duplicates, nested windows, exact values, infinite ends and zero weights."""
    rows = rng.choice([1, 2, 3, 8, 25, 60])
    low = rng.integers(-8, 8, rows) + rng.choice([0, 1]) * rng.integers(0, 64, rows) / 64
    high = low + (rng.choice([0, 1, 1, 2, 5, 12], rows) if rng.random() < 0.7 else 2)
    if rng.random() < 0.5:
        low[rng.random(rows) < 0.15], high[rng.random(rows) < 0.15] = -np.inf, np.inf
    weights = rng.choice([0, 0.25, 1, 3, 1000], rows) if rng.random() < 0.5 else np.ones(rows)
    weights[0] = 1
    return low, high, weights


@pytest.mark.parametrize("closed", ["right", "left", "both"])
@pytest.mark.parametrize(("unit", "shift"), [(1, 0), (2.0**-30, 0), (64, 1e15)])
def test_the_maximum_is_that_of_a_slow_em(closed, unit, shift):
    for seed in range(25):
        low, high, weights = awkward_rows(np.random.default_rng(seed))
        low, high = low * unit + shift, high * unit + shift
        found = uj.npmle(low, high, None if (weights == 1).all() else weights, closed)
        holds, used = slow.membership(low, high, closed), weights > 0
        reached, short_by = slow.em(holds, weights, 400)
        covered = slow.covered(found, low[used], high[used], closed)
        assert found.gap <= 1e-9
        assert found.mass.sum() == pytest.approx(1, abs=1e-12)
        assert (found.low[1:] >= found.high[:-1]).all()
        assert found.log_likelihood == pytest.approx(weights[used] @ np.log(covered), abs=1e-8)
        assert reached - 1e-7 <= found.log_likelihood <= reached + short_by + 1e-7
        assert ((weights[used] / covered) @ holds[used]).max() <= weights.sum() * (1 + 1e-9)


def measured_gap(found, low, high, weights):
    """The gap at every high end, in extended precision. Ends must not tie, but for exact values."""
    upto = np.append(0, np.cumsum(found.mass, dtype=np.longdouble))
    opens = np.where(low == high, np.nextafter(low, -np.inf), low)
    ratios = weights / (
        upto[np.searchsorted(found.high, high, "right")] - upto[np.searchsorted(found.high, opens, "right")]
    )

    def sum_below(ends):
        order = np.argsort(ends)
        return np.append(0, np.cumsum(ratios[order]))[np.searchsorted(ends[order], high)]

    return float((sum_below(opens) - sum_below(high)).max() / weights.sum() - 1)


@pytest.mark.parametrize("name", [*workloads.PATTERNS, *(name for name in workloads.OTHERS if name != "heavy-ties")])
@pytest.mark.parametrize("spread", [0, 3])
def test_large_inputs_reach_the_optimum(name, spread):
    rng = np.random.default_rng(3)
    low, high = workloads.windows(name, 20_000, rng)
    weights = rng.lognormal(0, spread, len(low))
    found = uj.npmle(low, high, weights if spread else None)
    assert abs(measured_gap(found, low, high, weights)) <= 1e-9


def test_one_starved_row_does_not_hold_back_a_million():
    low, high = workloads.windows("hardly-overlap", 1_000_000, np.random.default_rng(1))
    assert abs(measured_gap(uj.npmle(low, high), low, high, np.ones(len(low)))) <= 1e-9


def test_a_short_run_raises(monkeypatch):
    monkeypatch.setattr(solver, "_MOST_PASSES", 1)
    with pytest.raises(ConvergenceError, match="gap"):
        uj.npmle(*workloads.windows("smooth", 1000, np.random.default_rng(0)))


@pytest.mark.parametrize("name", ["smooth", "heavy-ties", "partly-exact"])
def test_order_and_units_do_not_matter(name):
    rng = np.random.default_rng(0)
    low, high = workloads.windows(name, 500, rng)
    found, order = uj.npmle(low, high), rng.permutation(500)
    moved = uj.npmle(low[order] * 1e-7 + 3e-5, high[order] * 1e-7 + 3e-5)
    assert moved.mass == pytest.approx(found.mass, abs=1e-9)
    assert moved.high == pytest.approx(found.high * 1e-7 + 3e-5, rel=1e-12)


def test_a_huge_number_for_an_open_end_changes_nothing():
    low, high = workloads.windows("two-visits", 300, np.random.default_rng(0))
    assert uj.npmle(low, np.minimum(high, 1e99)).mass == pytest.approx(uj.npmle(low, high).mass, abs=1e-9)


@pytest.mark.parametrize("values", [[0.0, -0.0, -np.inf, 2, -2, np.inf, 2], 1 + 2e-16 * np.arange(300)[::-1]])
def test_sorting_is_stable_and_exact(values):
    ordered, order = sort_with_order(np.array(values))
    assert order.tolist() == sorted(range(len(values)), key=lambda i: values[i])
    assert ordered.tolist() == sorted(values)
