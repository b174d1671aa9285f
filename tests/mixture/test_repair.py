"""The check of a fit against its rows, and the likelihood that it uses."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import unjitter as uj
from benchmarks.sweep import draw, measure
from unjitter.estimators.mixture.bins import Bins
from unjitter.estimators.mixture.cell_likelihood import CellLikelihood
from unjitter.estimators.mixture.sampling import Draws
from unjitter.likelihoods.likelihood import FLAT
from unjitter.likelihoods.tilt import likelihood_of

partial_fit = sys.modules["unjitter.estimators.mixture.partial_fit"]


@pytest.mark.parametrize("rate", [0, 1.5])
@pytest.mark.parametrize("seed", range(3))
def test_the_likelihood_of_cells_is_a_plain_sum(seed, rate):
    rng = np.random.default_rng(seed)
    knots, mass = np.sort(np.append(rng.uniform(-1, 4, 60), [-1, 4])), rng.exponential(1, 61)
    low, counts = np.sort(rng.uniform(0, 2, 40)), rng.integers(1, 5, 40) * 1.0
    high = low + rng.uniform(0.5, 1.2, 40)
    windows = SimpleNamespace(likelihood=likelihood_of(f"exponential:{rate}", low, (0, 1)))
    likelihood = CellLikelihood.of(Bins(low, high, counts, counts), knots, windows)

    start, end = np.clip(knots[:-1], low[:, None], high[:, None]), np.clip(knots[1:], low[:, None], high[:, None])
    joint = mass * ((np.exp(rate * end) - np.exp(rate * start)) if rate else end - start) / np.diff(knots)
    posterior = counts @ (joint / joint.sum(axis=1, keepdims=True))
    assert likelihood.mean_posterior(mass) == pytest.approx(posterior, rel=0.15 if rate else 1e-9)
    other = np.roll(mass, 1)
    gain = counts @ np.log((joint * other / mass).sum(axis=1) / joint.sum(axis=1))
    assert likelihood.log(other) - likelihood.log(mass) == pytest.approx(gain, abs=0.3 if rate else 1e-9)


def test_a_very_unlikely_row_takes_nothing_from_the_rest():
    knots, mass = np.arange(9.0), np.array([1, 1, 1, 1e-20, 1e-20, 1e-20, 1, 1])
    rows = Bins(np.array([0, 3.0, 4.2]), np.array([8, 6.0, 4.3]), np.ones(3), np.ones(3))
    found = CellLikelihood.of(rows, knots, SimpleNamespace(likelihood=FLAT)).mean_posterior(mass)
    assert found == pytest.approx([0.2, 0.2, 0.2, 1 / 3, 4 / 3, 1 / 3, 0.2, 0.2])


@pytest.mark.parametrize(
    "case",
    [
        ("lognormal", "two-follow-ups"),
        ("many-decades", "detection-limits"),
        ("exponential", "life-table"),
        ("two-humps", "current-status"),
        ("mondays", "steps"),
        ("zeros", "bounds"),
    ],
    ids=" ".join,
)
def test_a_wrong_mixture_is_repaired(case, monkeypatch):
    def one_misplaced_bell(binned, bins, windows, cells, for_intervals):
        return Draws(np.array([[1, windows.total, windows.spread, windows.spread]]), np.zeros(1, int), 1)

    def error_ratio():
        errors = np.mean([measure(draw(case, 5000, seed))[:2] for seed in range(6)], axis=0)
        return np.sqrt(errors[0] / errors[1])

    monkeypatch.setattr(partial_fit, "draw_mixtures", one_misplaced_bell)
    assert error_ratio() < 1.3
    monkeypatch.setattr(partial_fit, "repair", lambda mass, *_: (mass, 0.0))
    assert error_ratio() > 2


def test_a_right_mixture_is_left_alone(monkeypatch):
    moved, repair = [], partial_fit.repair
    monkeypatch.setattr(partial_fit, "repair", lambda *given: moved.append((found := repair(*given)).moved) or found)
    for seed in range(20):
        rng = np.random.default_rng(seed)
        uj.fit(rng.normal(0, 0.5, 1000) + rng.random(1000), (0, 1))
    assert np.mean(moved) < 0.02
