import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.thesis import formulas
from tests.thesis.formulas import SHAPES, decimals
from unjitter.compound import (
    DESIGNS,
    Phi,
    ThetaT,
    TruncatedExponential,
    envelope,
    extended_envelope,
    oracle,
    regret,
    sample_readings,
)
from unjitter.estimators.thesis import neighbours
from unjitter.numerics.errors import InputError

TILTS = [
    ("uniform", None),
    ("falling", TruncatedExponential(1.3)),
    ("wavy", SHAPES["wavy"]),
    ("jumping", SHAPES["jumping"]),
]


def draw(n, places):
    rng = np.random.default_rng(places)
    theta = decimals(rng.normal(-0.5, 0.6, n), places)
    return [t + u for t, u in zip(theta, decimals(0.94 * rng.random(n), places), strict=True)], theta


@pytest.mark.parametrize(("shape", "tilt"), TILTS)
@pytest.mark.parametrize("k", [1, 2, 3, 6])
@pytest.mark.parametrize(("places", "pairs"), [(1, 1), (9, 1), (2, 250)])
def test_oracle_equals_its_formula(shape, tilt, k, places, pairs, monkeypatch):
    monkeypatch.setattr(neighbours, "_PAIRS_PER_MEMBER", pairs)
    x, theta = draw(70, places)
    assert_allclose(
        oracle(x, theta, k=k, tilt=tilt), formulas.extended_oracle(x, theta, k, SHAPES[shape]), rtol=0, atol=1e-9
    )


@pytest.mark.parametrize("k", [1, 2, 3])
@pytest.mark.parametrize("rate", [0, 25])
def test_oracle_on_many_rows(k, rate):
    rng = np.random.default_rng(k)
    theta, tilt = np.cumsum(rng.normal(0, 0.3, 40_000)), TruncatedExponential(rate) if rate else None
    x = sample_readings(theta, tilt=tilt, rng=rng)
    found, runs = oracle(x, theta, k=k, tilt=tilt), np.lib.stride_tricks.sliding_window_view(theta, k)
    for j in rng.integers(k, len(x), 30):
        noise = x[j - k + 1 : j + 1] - runs
        fits = ((noise >= 0) & (noise < 1)).all(axis=1)
        assert found[j] == pytest.approx(
            np.average(runs[fits, -1], weights=np.exp(-rate * noise[fits].sum(axis=1))), abs=1e-9
        )


@pytest.mark.parametrize(("shape", "tilt"), TILTS)
@pytest.mark.parametrize("places", [1, 9])
def test_envelope_equals_its_formula(shape, tilt, places):
    theta = draw(40, places)[1]
    assert envelope(theta, tilt=tilt) == pytest.approx(formulas.envelope(theta, SHAPES[shape]), abs=1e-10)


@pytest.mark.parametrize("tilt", [None, TruncatedExponential(-0.4)])
def test_envelope_is_the_oracles_risk_in_any_units(tilt):
    theta = 5000 + 6 * DESIGNS["five-values"](300, np.random.default_rng(0))
    simulated = extended_envelope(theta, (-2, 4), k=1, tilt=tilt, repeats=600, rng=0)
    assert simulated.value == pytest.approx(envelope(theta, (-2, 4), tilt), abs=4 * simulated.standard_error)
    assert simulated.standard_error < 0.01 * simulated.value


def test_values_that_cannot_be_confused_have_no_risk():
    assert envelope(np.full(9, 0.3)) == envelope([0, 2, 1e12], tilt="exponential:1") == 0


@pytest.mark.parametrize("tilt", [None, "exponential:-1"])
def test_a_far_value_changes_nothing(tilt):
    x, theta = (np.array(part, float) for part in draw(100, 2))
    far = oracle([*x, -1e12 + 0.5], [*theta, -1e12], tilt=tilt)
    assert_allclose(far, [*oracle(x, theta, tilt=tilt), -1e12], rtol=0, atol=1e-9)
    assert envelope([*theta, 1e12], tilt=tilt) * 101 == pytest.approx(envelope(theta, tilt=tilt) * 100)


def test_readings_that_no_value_fits():
    assert oracle([0.5, 9.0], [0.0]).tolist() == [0, 9]
    assert oracle([5.5, 0.5], [0.0, 5.0], k=2).tolist() == [5, 0]


@pytest.mark.parametrize(
    ("n", "method", "expected", "error"),
    [
        (100, "theta-t", 0.0566, 0.0003),
        (100, "phi", 0.0491, 0.0003),
        (1000, "theta-t", 0.0171, 0.0002),
        (1000, "phi", 0.0136, 0.0002),
        (10_000, "theta-t", 0.0051, 0.0001),
        (10_000, "phi", 0.0035, 0.0001),
    ],
)
def test_regret_when_every_value_is_zero(n, method, expected, error):
    """The expected values come from a separate simulation of the formulas."""
    found = regret(method, np.zeros(n), repeats={100: 3000, 1000: 1000, 10_000: 150}[n], rng=n)
    assert found.value == pytest.approx(expected, abs=4 * np.hypot(error, found.standard_error))
    assert found.standard_error < 3 * error


def test_regret_is_against_the_oracle_of_the_methods_order():
    theta = np.resize([0, 0.5], 400)
    own, plain = (regret(Phi(k=2), theta, k=k, repeats=40, rng=0).value for k in (None, 1))
    assert own - plain == pytest.approx(1 / 32 - 1 / 64, abs=0.002)
    assert regret(lambda x: oracle(x, theta, k=2), theta, rng=0).value < 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: oracle([1, 2], [1, 2], k=3), "more than the number of rows"),
        (lambda: oracle([1, 2], [1, 2], k=0), "at least 1"),
        (lambda: oracle([1, 2, 3], [1, 2], k=2), "lengths differ"),
        (lambda: oracle([1, np.nan], [1, 2]), "row 2 .* reading must be finite"),
        (lambda: oracle([1, 2], [1, 2], noise=(0, [1, 2])), "differ by row"),
        (lambda: envelope([]), "no true value"),
        (lambda: envelope([1], noise=(1, 1)), "first below the second"),
        (lambda: sample_readings([1], noise=1), "two numbers"),
        (lambda: regret(ThetaT(), [1, 2], repeats=1), "repeats"),
        (lambda: regret(lambda x: x[:1], [1, 2]), "1 estimates for 2"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()
