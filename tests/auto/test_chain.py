import numpy as np
import pytest
from scipy import stats

from unjitter.core.rows import from_readings
from unjitter.methods.auto import chain
from unjitter.methods.auto.bins import merge_rows
from unjitter.methods.auto.evidence import gather, tilted_pieces
from unjitter.methods.auto.frame import Frame
from unjitter.methods.auto.sampling import Sampler, mass_in_windows

BETAS = [(8, 8), (1, 1), (1, 15), (15, 1), (3, 13), (13, 3)]


def evidence_of(readings, **options):
    rows = from_readings(readings, (0.0, 1.0), **options)
    frame = Frame.of(rows.tally, rows)
    bins = merge_rows(frame, None, None)
    return frame, bins, gather(bins, tilted_pieces(bins, None), frame, None)


@pytest.mark.parametrize("shape", range(len(BETAS)))
def test_components_are_beta_densities_cut_to_the_bounds(shape):
    frame, bins, evidence = evidence_of(np.random.default_rng(0).uniform(0, 4, 45), bounds=(0.0, np.inf))
    unit = stats.beta(*BETAS[shape])
    bump = stats.beta(*BETAS[shape], loc=-1 - 0.8 * unit.mean() / unit.std(), scale=0.8 / unit.std())
    expected = 7 * (bump.cdf(bins.high) - bump.cdf(bins.low)) / bump.sf(frame.lowest)
    expected += 2 * ((bins.low < 0.3) & (bins.high >= 0.3))
    found = mass_in_windows(evidence, np.array([[shape + 1, 7, -1, 0.8], [0, 2, 0.3, 0]]))
    assert found[:45] == pytest.approx(expected, abs=1e-10)


def test_with_no_rows_the_chain_draws_from_its_prior():
    """Masses and deviations are then independent, with densities that the moves' Jacobians must preserve."""
    evidence = evidence_of(np.array([0.0, 0.4]))[2]
    evidence.counts[:] = 0
    sampler = Sampler(evidence, chain.Prior(1.0, 0.1, 4.0, 0.05, 3.0), np.tan(np.linspace(-1.57, 1.57, 200)))
    _, draws = sampler.advance(np.array([[1, 2, 0, 0.3]]), 1.9e8, 0, 20_000)
    kinds, means, deviations = draws[:, 0], draws[:, 2], draws[:, 3]
    masses, grid = draws[:, 1] * 0.1 / draws[:, 1].min(), np.geomspace(0.1, 50, 5000)
    assert np.mean(np.abs(means) < 1) == pytest.approx(0.5, abs=0.02)
    assert np.mean(np.log(deviations[kinds > 0] / 0.05)) == pytest.approx(1.5, abs=0.05)
    assert np.mean(np.log(masses)) == pytest.approx(np.average(np.log(grid), weights=np.exp(-grid)), abs=0.04)
    assert np.mean(kinds == 0) == pytest.approx(0.7 / 2.65, abs=0.03)
