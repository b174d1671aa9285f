"""Rows that share a draw of noise."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import unjitter as uj
from benchmarks.noises import OUTBREAKS, shifted

PATIENTS = np.arange(500).repeat(8)


def days(seed, noise=lambda rng: rng.integers(-7, 8, 500)):
    rng = np.random.default_rng(seed)
    return np.floor(rng.gamma(4, 3, 500)) + noise(rng)


@pytest.mark.parametrize("name", OUTBREAKS)
def test_eight_rows_are_as_good_as_one_and_draw_no_false_peak(name):
    found = np.array([shifted(OUTBREAKS[name], seed) for seed in range(15)])
    alone, with_shared, without, *_, warned, covered = found.mean(axis=0)
    assert with_shared < 1.2 * alone
    assert without < 1.6 * alone
    assert found[:, 5].max() < 1.25 * found[:, 3].max()
    assert warned == 1
    assert covered > 0.9


@pytest.mark.parametrize("noise", [(-7, 7), uj.Laplace(0, 3)], ids=repr)
@pytest.mark.parametrize("method", ["auto", "npmle"])
def test_intervals_count_patients(noise, method):
    x = days(0) if noise == (-7, 7) else days(0, lambda rng: np.rint(rng.laplace(0, 3, 500)))
    one, eight = (
        uj.fit(x, noise, step=1, method=method),
        uj.fit(x.repeat(8), noise, step=1, method=method, shared=PATIENTS),
    )
    assert_allclose(eight.cdf_interval([5, 12, 20]), one.cdf_interval([5, 12, 20]), atol=0.02)
    assert_allclose(eight.mean_interval(), one.mean_interval(), atol=0.15)
    with pytest.warns(uj.NoiseWarning, match="name them with shared="):
        unnamed = uj.fit(x.repeat(8), noise, step=1, method=method)
    assert np.ptp(unnamed.mean_interval()) > 0.8 * np.ptp(one.mean_interval())


@pytest.mark.parametrize("kind", ["laplace", "normal"])
@pytest.mark.parametrize("step", [None, 1])
@pytest.mark.parametrize("seed", range(3))
def test_whole_numbers_under_other_noise_draw_no_false_peak(kind, step, seed):
    rng = np.random.default_rng(seed)
    x, noise = (rng.normal(0, 30, 500) + getattr(rng, kind)(0, 5, 500)).round(), getattr(uj, kind.title())(0, 5)
    uj.fit(x, noise, step=step)
    with pytest.warns(uj.NoiseWarning, match="shared="):
        fit = uj.fit(x.repeat(8), noise, step=step)
    assert np.diff(fit.distribution.cdf(np.arange(-100.5, 100))).max() < 1.6 / np.sqrt(2 * np.pi) / 30


def test_independent_rows_are_seldom_suspected(recwarn):
    for seed in range(100):
        uj.denoise(days(seed), (-7, 7), step=1, method="npmle")
    assert len(recwarn) <= 1


def test_a_patient_with_more_rows_counts_for_more():
    x, labels = np.array([0.5] * 3 + [10.5]), ["a", "a", "a", "b"]
    assert uj.fit(x, (0, 1), shared=labels).distribution.cdf(5) == pytest.approx(0.75)


@pytest.mark.parametrize("container", [list, pl.Series, pd.Series])
@pytest.mark.parametrize("labels", [["a", "a", "a", None, None, "b"], [1.0, 1.0, 1.0, np.nan, np.nan, 2.0]])
def test_a_row_with_no_label_has_its_own_draw(container, labels):
    assert "2 of them count as one" in repr(uj.fit(np.arange(6) / 7, (0, 1), shared=container(labels)))


def test_groups_and_bad_input():
    x, half = days(0).repeat(8), PATIENTS < 250
    found = uj.denoise(x, (-7, 7), step=1, shared=PATIENTS, by=half)
    assert_allclose(found[half], uj.denoise(x[half], (-7, 7), step=1, shared=PATIENTS[half]))
    with pytest.raises(uj.InputError, match="shared needs one label for each row"):
        uj.fit(x, (-7, 7), shared=[1, 2])
    with pytest.raises(uj.InputError, match="a sequence cannot have shared noise"):
        uj.fit(x, (-7, 7), shared=PATIENTS, sequence=True)
