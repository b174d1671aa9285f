"""Does the chain draw from the posterior that it claims?"""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from tests.mixture.slow_mixture import DEVIATIONS, SHAPES, Problem
from unjitter.estimators.mixture.binned_likelihood import binned_likelihood, weighted_pieces
from unjitter.estimators.mixture.bins import Bins
from unjitter.estimators.mixture.chain import Prior
from unjitter.estimators.mixture.lattice import Lattice
from unjitter.estimators.mixture.sampling import Sampler, row_probabilities
from unjitter.likelihoods.likelihood import FLAT
from unjitter.likelihoods.tilt import bind_tilt

PROBLEMS = {
    "plain": Problem(),
    "bound": Problem(lowest=-0.2),
    "lattice": Problem(spacing=0.3),
    "tilt": Problem(rate=2.0),
    "bound and lattice": Problem(lowest=-0.2, spacing=0.3),
    "bound and tilt": Problem(lowest=-0.2, rate=2.0),
}
START = np.array([[1, 3, 0, 0.5]])


def sampler_for(problem, readings, count=1.0):
    lowest = problem.lowest - 1e-5
    windows = SimpleNamespace(lowest=lowest, highest=np.inf, pins=(problem.lowest, np.inf), blur=0.0)
    counts = np.full(len(readings), count)
    bins = Bins(np.maximum(readings - 1, lowest), readings, counts, counts)
    pieces = weighted_pieces(
        bins, bind_tilt(f"exponential:{problem.rate}", np.empty(0), (0, 1)) if problem.rate else FLAT
    )
    lattice = Lattice(problem.spacing, problem.spacing / 2, 0, -np.inf, np.inf) if problem.spacing else None
    prior = Prior(problem.spread, problem.lightest, problem.heaviest, *DEVIATIONS.copy())
    places = np.sort(np.append(np.tan(np.linspace(-1.57, 1.57, 100)), readings - 0.5))
    return Sampler(binned_likelihood(bins, pieces, windows, lattice), prior, problem.kinds, places, problem.most)


def drawn(sampler, moves, keep, seed=0):
    draws = sampler.draw(sampler.settle(START, 1e6, 2 * seed)[0], moves, 2 * seed + 1, keep)
    mixtures = np.zeros((draws.size, sampler.most, 4))
    place = np.arange(len(draws.mixture)) - np.searchsorted(draws.mixture, draws.mixture)
    mixtures[draws.mixture, place] = draws.components
    return mixtures


def summaries(problem, mixtures):
    kind, mass, mean, deviation = np.moveaxis(mixtures, -1, 0)
    used = mass > 0
    return {
        "components": used.sum(axis=1),
        "spikes": (used & (kind == 0)).sum(axis=1),
        "narrow bells": (used & (kind == SHAPES - 1)).sum(axis=1),
        "rounded": (used & (kind >= SHAPES)).sum(axis=1),
        "below the bound": (used & (mean < problem.lowest)).sum(axis=1),
        "mass": mass.sum(axis=1),
        "heaviest": mass.max(axis=1),
        "deviation": (mass * deviation).sum(axis=1) / mass.sum(axis=1),
        "cdf": problem.cdf(mixtures, np.array([0.1]))[:, 0] / mass.sum(axis=1),
    }


def assert_same_means(problem, found, exact, weights):
    """Within 4.5 standard errors: the chain's by batches, and those of the weighted draws from the prior."""
    expected, weights = summaries(problem, exact), weights / weights.sum()
    for name, values in summaries(problem, found).items():
        mean = weights @ expected[name]
        variance = weights**2 @ (expected[name] - mean) ** 2 + values.reshape(40, -1).mean(axis=1).var() / 39
        assert abs(values.mean() - mean) <= 4.5 * np.sqrt(variance), name
        assert np.sqrt(variance) <= 0.02 * max(values.std(), abs(mean), 0.5), f"too few draws to judge {name}"


@pytest.mark.parametrize("name", ["plain", "bound and lattice"])
def test_the_mass_in_each_window_is_that_of_the_betas(name):
    problem, rng = PROBLEMS[name], np.random.default_rng(0)
    readings = np.sort(rng.uniform(-0.2, 3, 45))
    binned = sampler_for(problem, readings).binned
    for mixture in problem.draw(rng, 200):
        expected = problem.cdf(mixture[None], readings) - problem.cdf(mixture[None], readings - 1)
        assert row_probabilities(binned, mixture[mixture[:, 1] > 0])[:45] == pytest.approx(
            expected[0], abs=1e-2 if problem.lowest > -np.inf else 1e-9
        )


@pytest.mark.parametrize("name", ["plain", "bound and lattice"])
def test_with_no_rows_the_chain_draws_from_its_prior(name):
    """Light components make every move likely, so a wrong Jacobian shows. Seeing no rows has probability e^-mass."""
    problem = replace(PROBLEMS[name], lightest=0.01, heaviest=0.2, most=8)
    exact = problem.draw(np.random.default_rng(0), 150_000)
    found = drawn(sampler_for(problem, np.array([0.0]), count=0.0), 4_000_000, 40_000)
    assert_same_means(problem, found, exact, np.exp(-exact[:, :, 1].sum(axis=1)))


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_tiny_posterior_is_exact(name):
    """By Bayes' rule: draws from the prior, weighted by their likelihood."""
    problem, readings = replace(PROBLEMS[name], heaviest=4.0), np.array([0.15, 0.62, 1.31])
    exact = problem.draw(np.random.default_rng(0), 120_000)
    found = drawn(sampler_for(problem, readings), 2_000_000, 20_000)
    assert_same_means(problem, found, exact, np.exp(problem.log_likelihood(exact, readings)))


@pytest.mark.parametrize("name", PROBLEMS)
def test_simulation_based_calibration(name):
    """Among draws from the posterior, the mixture that made the readings has a uniform rank (Talts et al., 2018)."""
    problem, rng, ranks = PROBLEMS[name], np.random.default_rng(0), []
    for seed, truth in enumerate(problem.draw(rng, 600)):
        if not len(readings := problem.readings(truth, rng)):
            continue
        mixtures = np.concatenate((truth[None], drawn(sampler_for(problem, readings), 19_000, 19, seed)))
        values = [*summaries(problem, mixtures).values(), problem.log_likelihood(mixtures, readings)]
        untied = np.array(values) + 1e-9 * rng.random((len(values), len(mixtures)))
        ranks.append((untied[:, 1:] < untied[:, :1]).sum(axis=1))
    levels = (np.array(ranks) + rng.random(np.shape(ranks))) / 20
    assert len(levels) > 200
    tests = len(PROBLEMS) * levels.shape[1]
    assert min(stats.kstest(column, "uniform").pvalue for column in levels.T) > 0.01 / tests
