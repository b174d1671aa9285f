"""Each forecaster against a slow, obvious version."""

from math import erf, sqrt

import numpy as np
import pytest

from unjitter.estimators.sequence import filters, kernels, shapes
from unjitter.estimators.sequence.cycle import find_period
from unjitter.estimators.sequence.forecast_errors import masses_around
from unjitter.estimators.sequence.level import LevelChain
from unjitter.estimators.sequence.ranks import GridCdf, RankChain
from unjitter.estimators.sequence.series import Series
from unjitter.likelihoods.observations import from_readings

CELL = 1 / 32
GRID = np.arange(-120, 160)
FAR = 1e12


def series_of(truth, missing=(), widths=1.0):
    readings = truth + widths * np.random.default_rng(0).random(len(truth))
    readings[list(missing)] = np.nan
    return Series.of(from_readings(readings, (0.0, widths)), CELL)


def overlap(series, row, cells):
    low, high = series.middle[row] - series.width[row] / 2, series.middle[row] + series.width[row] / 2
    return np.clip(np.minimum(cells + 1, high) - np.maximum(cells, low), 0, None)


def chance(weights, difference):
    total = weights[0] * (difference == 0)
    for k in range(12):
        scale = 0.4 * 2 ** (k / 1.5) * sqrt(2)
        normal = (erf((difference + 0.5) / scale) - erf((difference - 0.5) / scale)) / 2
        total += normal * (weights[1 + k] * (1 + np.sign(difference)) + weights[13 + k] * (1 - np.sign(difference)))
    return total


def matrix(weights):
    chances = np.array([chance(weights, difference) for difference in range(-len(GRID), len(GRID))])
    return chances[GRID - GRID[:, None] + len(GRID)]


def narrow_weights(seed):
    weights = np.zeros((2, 26))
    weights[:, [0, 1, 3, 4, 13, 15, 17]] = np.random.default_rng(seed).dirichlet(np.ones(7), 2)
    return weights


def given_the_others(transition, likelihoods, times, row):
    """The chances of the states at one row, by multiplying through every moment in time."""
    seen = {time: likelihoods[other] for other, time in enumerate(times) if other != row}
    earlier, later = np.ones((2, len(transition)))
    for time in range(times[0], times[row]):
        earlier = (earlier * seen.get(time, 1)) @ transition
    for time in range(times[-1], times[row], -1):
        later = transition @ (later * seen.get(time, 1))
    return earlier * later / (earlier @ later)


def test_level_matches_a_chain_on_the_whole_grid():
    series, weights = series_of(np.linspace(0, 0.3, 24), missing=[5, 11, 12, 13]), narrow_weights(1)
    steps, departures = map(matrix, weights)
    likelihoods = [departures @ overlap(series, row, GRID) for row in range(len(series))]
    found = LevelChain(series, FAR).masses(weights)
    for row in range(len(series)):
        value = given_the_others(steps, likelihoods, series.times, row) @ departures * overlap(series, row, GRID)
        assert found[row] == pytest.approx(value[int(series.start[row]) - GRID[0] :][:64], abs=1e-5)


def test_level_counts_are_the_slopes_of_the_log_likelihood():
    series, weights = series_of(np.linspace(0, 0.3, 30)), narrow_weights(2)

    def log_likelihood(weights):
        (steps, departures), state = map(matrix, weights), np.ones(len(GRID))
        for row in range(len(series)):
            state = (state @ steps if row else state) * (departures @ overlap(series, row, GRID))
        return np.log(state.sum())

    counts = LevelChain(series, FAR)._expected_counts(weights)
    for place in (0, 0), (0, 4), (0, 17), (1, 3), (1, 15):
        nudged = weights.copy()
        nudged[place] *= 1 + 1e-6
        slope = (log_likelihood(nudged) - log_likelihood(weights)) / 1e-6
        assert counts[place] - shapes.PRIOR_COUNT == pytest.approx(slope, abs=2e-3)


def test_ranks_match_a_chain_on_the_parts():
    rng = np.random.default_rng(3)
    series = series_of(rng.uniform(0, 1, 15), missing=[4, 5])
    knots, ranks = np.array([-1e15, -70, -5, 3, 3.2, 90, np.inf]), np.array([0, 0, 0.3, 0.4, 0.8, 1, 1])
    transitions = rng.dirichlet(np.full(64, 0.3), 64)

    def in_parts(low, high):
        return np.diff(np.clip(np.arange(65), *(64 * np.interp([low, high], knots, ranks))))

    windows = np.column_stack([series.middle - 16, series.middle + 16])
    chain = RankChain(series, GridCdf(knots, ranks))
    found, unordered = chain.masses(transitions), chain.unordered_masses()
    for row, window in enumerate(windows):
        chances = given_the_others(transitions, [in_parts(*ends) for ends in windows], series.times, row)
        cells = np.array([in_parts(*np.clip(series.start[row] + [i, i + 1], *window)) for i in np.arange(64)])
        assert found[row] == pytest.approx(cells @ chances, abs=1e-5)
        assert unordered[row] == pytest.approx(cells.mean(axis=1), abs=1e-5)


def test_pairs_are_tallied_as_a_matrix_product():
    old, new = np.random.default_rng(9).random((2, 50, 64), np.float32) ** 20
    sums = np.zeros((64, 64), np.float32)
    kernels.add_outer_products(old, new, sums)
    assert sums == pytest.approx(old.T @ new, abs=1e-5)


def test_errors_are_centred_on_the_forecast():
    series, weights = series_of(np.zeros(5), widths=np.linspace(0.5, 1.5, 5)), narrow_weights(4)[0]
    forecast = series.middle + np.array([-9.3, 0, 4.5, 17.25, 900])
    for row, found in enumerate(masses_around(series, forecast, FAR, weights)):
        cells = series.start[row] + np.arange(64)
        whole, part = np.divmod(cells + 0.5 - forecast[row], 1)
        chances = [(1 - part[0]) * chance(weights, error) + part[0] * chance(weights, error + 1) for error in whole]
        assert found == pytest.approx(chances * overlap(series, row, cells), abs=1e-6)


def test_a_filter_reads_the_series_as_if_its_row_were_missing():
    rng = np.random.default_rng(5)
    series = series_of(rng.normal(0, 1, 90), missing=[20, 22, 23, 40, *range(55, 70)])
    taps, limits, cycle = rng.uniform(0.1, 0.3, 6), rng.uniform(20, 40, 6), rng.normal(0, 30, len(series))
    found = filters.forecast_filters(series, cycle, np.array([[taps, limits]]), np.ones(2))
    for row, time in enumerate(series.times):
        if not (5 <= time < 50 or 75 <= time < 85):
            assert np.isnan(found[row])
            continue
        others = np.interp(time + np.arange(-5, 6), np.delete(series.times, row), np.delete(series.middle, row))
        terms = np.append(cycle[row], (others[6:] + others[4::-1]) / 2) - others[5]
        assert found[row] == pytest.approx(others[5] + taps @ np.clip(terms, -limits, limits), abs=1e-3)


def test_selection_finds_the_few_taps_that_matter():
    rng = np.random.default_rng(6)
    terms = rng.standard_normal((3000, 17))
    taps, _ = filters._select(terms, 2 * terms[:, 3] - terms[:, 11] + rng.standard_normal(3000))
    assert np.flatnonzero(taps).tolist() == [3, 11]
    assert taps[[3, 11]] == pytest.approx([2, -1], abs=0.06)


def test_moments_and_quantiles_match_fine_points():
    rng = np.random.default_rng(7)
    low = rng.uniform(1, 20, 6)
    high, points = low + rng.uniform(10, 40, 6), np.arange(0.0005, 64, 0.001)
    inside = (points > low[:, None]) & (points < high[:, None])
    densities = rng.uniform(0.5, 1, (6, 64))[:, points.astype(int)] * inside
    masses = densities.reshape(6, 64, -1).mean(axis=2).astype(np.float32)
    moments, quantiles, levels = np.empty((3, 6)), np.empty((3, 6)), np.array([0.05, 0.5, 0.9])
    kernels.moments(masses, low, high, moments)
    kernels.quantiles(masses, low, high, levels, quantiles)
    for row, density in enumerate(densities):
        mean, variance = np.average(points, weights=density), float(np.cov(points, aweights=density))
        assert moments[:, row] == pytest.approx([density.sum() / 1000, mean - low[row], variance], rel=1e-3)
        exact = np.quantile(points, levels, weights=density, method="inverted_cdf")
        assert quantiles[:, row] + low[row] == pytest.approx(exact, abs=0.062)


@pytest.mark.parametrize("period", [2, 5, 12, 97, 365])
def test_the_period_is_found_through_gaps_and_an_outlier(period):
    rng = np.random.default_rng(period)
    truth = np.resize(rng.permutation(period) / period, 6000)
    truth[77] = 1e9
    assert find_period(series_of(truth, missing=rng.choice(6000, 600))) == period


@pytest.mark.parametrize(
    ("truth", "period"), [(0.45 * (np.arange(1000) // 17 % 2), 34), (np.arange(6000) % 288 / 99, 288)]
)
def test_the_period_is_found_where_neighbours_are_alike(truth, period):
    assert find_period(series_of(truth)) == period


def test_a_wandering_series_has_no_period():
    assert find_period(series_of(np.cumsum(np.random.default_rng(8).normal(0, 0.05, 5000)))) == 0
