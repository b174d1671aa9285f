"""Series that were rounded."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import unjitter as uj
from benchmarks.rounded_series import SIMULATED, measure
from unjitter.estimators.sequence.rounded.propagation import Rows
from unjitter.estimators.sequence.rounded.trend import Parameters, Smoother

pytestmark = pytest.mark.filterwarnings("error")
ROUNDING = (-0.5, 0.5)


def simulated(parameters, times, size, rng):
    """Paths of the model, a step at a time, from its first state."""
    noise, walk, decay, bend, damping, frequency = parameters
    value, part, slope, curvature = rng.normal(size=(4, size)) * np.sqrt([[100], [walk**2 / 2 / decay], [1], [0.1]])
    trend, paths = value - part, []
    for _ in range(times[-1] + 1):
        paths.append(trend + part + noise * rng.normal(size=size))
        part = (1 - decay) * part + walk * rng.normal(size=size)
        trend, slope = trend + slope, slope + curvature
        curvature = (1 - damping) * (curvature - (2 - 2 * np.cos(frequency)) * slope) + bend * rng.normal(size=size)
    return np.array(paths)[times]


@pytest.mark.parametrize("seed", range(3))
def test_propagation_agrees_with_rejection_sampling(seed):
    rng = np.random.default_rng(seed)
    parameters, times = Parameters(*rng.uniform(0.1, 0.5, 6)), np.array([0, 1, 3, 4])
    middle, half = np.array([0, 1, 1, 2.0]), np.array([1, 0.5, 1.5, 1])
    paths = simulated(parameters, times, 3_000_000, rng).T - middle
    kept = paths[(np.abs(paths) < half).all(axis=1)]
    smoother = Smoother(Rows(middle, half, np.diff(times, prepend=0)))
    mean, variance = smoother.moments(parameters)
    assert mean == pytest.approx(kept.mean(axis=0), abs=0.04)
    assert variance == pytest.approx(kept.var(axis=0), rel=0.08)
    assert smoother.log_likelihood(parameters, 5) == pytest.approx(np.log(len(kept) / len(paths)), abs=0.05)


@pytest.mark.parametrize(("middle", "half"), [(0, 3), (15, 3), (-40, 1), (350, 2), (-5, 0.01), (1000, 0.02)])
def test_a_far_or_a_narrow_window_keeps_its_digits(middle, half):
    """The first row fixes the value; the second is it plus noise with a deviation of 10."""
    parameters = Parameters(noise=1e-9, walk=10, decay=1e-9, bend=0, damping=1, frequency=0)
    smoother = Smoother(Rows(np.array([0.0, middle]), np.array([1e-3, half]), np.array([0, 1])))
    cut = stats.truncnorm(*(middle + np.array([-half, half])) / 101**0.5, scale=101**0.5)
    values = np.linspace(middle - half, middle + half, 100_001)[1:-1]
    mean = np.average(values, weights=cut.pdf(values))
    found = smoother.moments(parameters)[:, 1]
    assert found[0] == pytest.approx(mean - middle, abs=0.002 * half)
    assert found[1] == pytest.approx(np.average((values - mean) ** 2, weights=cut.pdf(values)), rel=0.01)


@pytest.mark.parametrize(
    ("name", "most"), [("random-walk", 0.9), ("room", 0.6), ("noisy-sine", 0.97), ("level-shifts", 1.15)]
)
def test_rounded_series_are_accurate_and_honest(name, most):
    ours, _, tuned, covered, expected = np.mean([measure(SIMULATED[name], 5000, seed) for seed in (100, 101)], axis=0)
    assert ours < most * tuned
    assert covered > 0.85
    assert expected**0.5 == pytest.approx(ours**0.5, rel=0.25)


def test_a_sine_is_found_from_its_crossings_through_gaps_and_after_saving(tmp_path):
    truth = 2.3 * np.sin(np.arange(4000) / 90) + 0.1
    readings = np.rint(truth)
    readings[1000:1300] = np.nan
    fit = uj.fit(readings, ROUNDING, sequence=True)
    assert np.nanmax(np.abs(fit.estimates - truth)) < 0.02
    fit.save(tmp_path / "fit.json")
    assert uj.load(tmp_path / "fit.json").predict(readings) == pytest.approx(fit.estimates, nan_ok=True)
    moved = uj.denoise(0.1 * readings + 1e4, (-0.05, 0.05), sequence=True)
    assert (moved - 1e4) / 0.1 == pytest.approx(fit.estimates, nan_ok=True, abs=1e-6)


@pytest.mark.parametrize("slope", [0.07, 0.26, 0.73, 1.37])
def test_a_trend_whose_readings_hardly_repeat_is_known_to_be_rounded(slope):
    truth = slope * np.arange(300) + 0.123
    fit = uj.fit(np.rint(truth), ROUNDING, sequence=True)
    low, high = fit.estimate_interval()
    assert np.mean((low <= truth) & (truth <= high)) > 0.85
    assert np.std(fit.estimates - truth) < 0.03


def test_a_long_series_is_learned_where_it_moves():
    truth = np.append(np.full(60_000, 0.2), 0.2 + np.cumsum(np.random.default_rng(0).normal(0, 0.05, 10_000)))
    errors = uj.denoise(np.rint(truth), ROUNDING, sequence=True) - truth
    assert np.mean(errors[60_000:] ** 2) < 0.4 / 12


def test_order_that_says_nothing_changes_nothing():
    readings = np.random.default_rng(0).lognormal(0, 0.8, 3000).round()
    assert uj.denoise(readings, ROUNDING, sequence=True) == pytest.approx(uj.denoise(readings, ROUNDING))


@pytest.mark.parametrize(
    ("file", "column", "step"), [("heater_temperature", "heated_c", 0.32), ("beijing_weather", "pressure_hpa", 1)]
)
def test_real_sensors_are_seen_to_be_rounded(data, file, column, step):
    table = pl.read_csv(data / "events" / f"{file}.csv", infer_schema_length=None)
    readings = table[column][:901] if step < 1 else table[column]
    fit = uj.fit(readings, (-step / 2, step / 2), sequence=True)
    assert "were rounded" in repr(fit)
    assert 0.3 * step / 12**0.5 < fit.expected_rmse < 0.95 * step / 12**0.5
