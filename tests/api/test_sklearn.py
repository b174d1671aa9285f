import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import unjitter as uj
from unjitter.sklearn import Denoiser


@parametrize_with_checks([Denoiser(noise=(-0.5, 0.5))])
@pytest.mark.filterwarnings("ignore::unjitter.NoiseWarning")
def test_estimator_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # else one check is skipped
    check(estimator)


def test_in_a_pipeline_each_column_is_fitted_separately():
    rng = np.random.default_rng(0)
    truth = pd.DataFrame(rng.choice([0, 0.6], (500, 2)), columns=["a", "b"])
    readings, target = truth + rng.uniform(0, [1, 2], (500, 2)), truth.a + truth.b
    pipeline = make_pipeline(Denoiser(noise=(0, [1, 2])), LinearRegression()).set_output(transform="pandas")
    score = pipeline.fit(readings, target).score(readings, target)
    assert score > LinearRegression().fit(readings, target).score(readings, target)
    assert_array_equal(pipeline[0].transform(readings).b, uj.denoise(readings.b, (0, 2)))


def test_a_contradicted_noise_warns_or_is_refused():
    readings = np.random.default_rng(0).uniform(0, 8, (2000, 1))
    with pytest.warns(uj.NoiseWarning, match="contradict"):
        Denoiser(noise=(0, 10)).fit(readings)
    with pytest.raises(uj.InputError, match="contradict"):
        Denoiser(noise=(0, 10), check=True).fit(readings)


def test_noise_has_no_default():
    with pytest.raises(uj.InputError, match="noise must be a pair"):
        Denoiser().fit([[1.0], [2.0]])
