import math
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad

import unjitter as uj
from tests.thesis import formulas
from tests.thesis.formulas import SHAPES
from unjitter.compound import DESIGNS, TruncatedExponential, sample_readings
from unjitter.likelihoods import tilted_posterior
from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.observations import from_readings
from unjitter.likelihoods.tilt import as_shape, bind_tilt
from unjitter.numerics.errors import InputError
from unjitter.numerics.places import occupied
from unjitter.solvers.tilted_mle import tilted_maximum_likelihood

UNIT = 0.0, 1.0


def bound(tilt, x, **options):
    x = np.array(x, float)
    return from_readings(x, UNIT, **options).windows, bind_tilt(tilt, x, UNIT)


@pytest.mark.parametrize(
    "f", [*SHAPES.values(), TruncatedExponential(-2), TruncatedExponential(0), lambda x: np.exp(-60 * x)]
)
def test_q_equals_quadrature(f):
    theta = np.random.default_rng(0).uniform(-3, 3, 50)
    assert_allclose(bound(f, theta)[1].log_q(theta), [math.log(formulas.q(f, t)) for t in theta], rtol=0, atol=1e-10)


def test_q_in_very_many_places():
    theta = np.random.default_rng(0).uniform(0, 1e5, 30_000)
    expected = -np.log(1.5 - (np.cos(4 * theta + 4) - np.cos(4 * theta)) / 4)
    assert_allclose(bound(SHAPES["wavy"], theta)[1].log_q(theta), expected, rtol=0, atol=1e-8)


@pytest.mark.parametrize("far", [[], [1e12], [-1e12, -5e3, 7e3, 1e15, 1e15]])
def test_occupied_places(far):
    places = np.append(np.random.default_rng(0).integers(-20, 20, 300) * 2.0, far)
    distinct, which = occupied(places)
    assert distinct.tolist() == sorted(set(places))
    assert (distinct[which] == places).all()


def test_the_name_is_read_back():
    assert as_shape(TruncatedExponential(np.float64(-0.1)).name) == TruncatedExponential(-0.1)


@pytest.mark.parametrize(
    ("tilt", "message"),
    [
        (lambda x: 2.5 - x, r"row 4 .*the tilt is -0.5 at the reading 3:"),
        (lambda x: 1 / (x - 0.5), r"row 3 .*the tilt is inf at the reading 0.5:"),
        (lambda x: np.sqrt(x - 0.7), r"row 3 .*the tilt is nan at the reading 0.5:"),
        (lambda x: 3.2 - x, r"row 4 .*near the reading 3:"),
        (math.exp, "must take an array"),
        (lambda x: x[:2], "one number for each"),
        ("normal:1", "exponential:RATE"),
        ("exponential", "exponential:RATE"),
        ("exponential:inf", "exponential:RATE"),
        ("exponential:1000", "too steep"),
        (3, "a function of the reading"),
    ],
)
def test_bad_tilts_are_refused(tilt, message):
    with pytest.raises(InputError, match=message):
        uj.denoise([1.0, np.nan, 0.5, 3.0], noise=(0, 1), tilt=tilt, method="npmle")


def test_a_tilt_needs_one_noise():
    with pytest.raises(InputError, match="differ by row"):
        uj.denoise([1.0, 2.0], noise=(0, [1, 2]), tilt="exponential:1")


@pytest.mark.parametrize("method", ["npmle", "auto"])
def test_a_tilt_may_vanish_at_a_bound(method):
    theta = np.random.default_rng(0).choice([0.05, 0.5], 500)
    x = sample_readings(theta, tilt=np.sqrt, rng=0)
    found = uj.denoise(x, noise=(0, 1), tilt=np.sqrt, bounds=(0, None), method=method)
    assert np.mean((found - theta) ** 2) < 0.05


@pytest.mark.parametrize("f", [TruncatedExponential(3), SHAPES["wavy"], SHAPES["jumping"]])
def test_posterior_equals_quadrature(f):
    cells = Distribution(
        np.array([-1, 0.2, 0.3, 5.0]), np.array([0.1, 0.2, 0.9, 5.0]), np.array([0.3, 0.2, 0.5, 1e-40])
    )
    x = [-0.7, 0.2, 0.5, 1.2, 1.5, 3.0, 5.5, 6.0]
    windows, tilt = bound(f, x)
    mean, variance = tilted_posterior.moments(cells, windows, tilt)
    median = tilted_posterior.quantiles(cells, windows, tilt, np.array([0.5]))[0]

    def moment(power, low, high, parts):
        total = 0.0
        for start, stop, mass in parts:
            if start == stop:
                total += (low + 1e-12 < start <= high) * mass * formulas.q(f, start) * start**power
            elif max(low, start) < min(high, stop):
                ends = max(low, start), min(high, stop)
                total += mass / (stop - start) * quad(lambda t: formulas.q(f, t) * t**power, *ends, epsrel=1e-6)[0]
        return total

    for i, top in enumerate(x):
        parts = list(zip(cells.low, cells.high, cells.mass, strict=True))
        parts = parts if moment(0, top - 1, top, parts) else [(top - 1, top, 1)]
        mass, first, second = (moment(power, top - 1, top, parts) for power in range(3))
        assert (mean[i], variance[i]) == pytest.approx((first / mass, second / mass - (first / mass) ** 2), abs=2e-5)
        assert moment(0, top - 1, median[i] - 1e-4, parts) <= mass / 2 <= moment(0, top - 1, median[i] + 1e-4, parts)


@pytest.mark.parametrize("rate", [-200, -2, 2, 200])
def test_posterior_over_thousands_of_widths(rate):
    x = np.append(np.random.default_rng(0).uniform(0, 3000 / abs(rate), 300), 1e9)
    wide = Distribution(np.array([-1.0]), np.array([1e8]), np.ones(1))
    mean, _ = tilted_posterior.moments(wide, *bound(TruncatedExponential(rate), x))
    assert_allclose(x - mean, 1 / rate - 1 / np.expm1(rate), rtol=0, atol=2e-6 * abs(rate))


@pytest.mark.parametrize("atoms", [[], [1e18], [-np.inf]])
def test_posterior_with_no_mass_anywhere_near(atoms):
    nothing = Distribution(np.array(atoms), np.maximum(atoms, -9), np.ones(len(atoms)))
    mean, _ = tilted_posterior.moments(nothing, *bound(TruncatedExponential(1), [0.3]))
    assert 0.3 - mean == pytest.approx(1 - 1 / np.expm1(1), abs=2e-6)


def likelihoods(x, points, log_q):
    """Each row's likelihood at each point, as a share of its largest, and the logarithm of that largest."""
    logs = np.where((x[:, None] - 1 < points) & (points <= x[:, None]), log_q, -np.inf)
    return np.exp(logs - logs.max(axis=1, keepdims=True)), logs.max(axis=1)


@pytest.mark.parametrize(
    ("f", "span"),
    [
        (TruncatedExponential(1), 3),
        (TruncatedExponential(-4), 3),
        (TruncatedExponential(30), 40),
        (TruncatedExponential(-240), 20),
        (SHAPES["wavy"], 3),
        (SHAPES["jumping"], 1),
    ],
)
@pytest.mark.parametrize("n", [1, 7, 150])
def test_no_point_improves_the_npmle(f, span, n):
    rng = np.random.default_rng(n)
    x, weights = sample_readings(rng.uniform(-1, span, n), tilt=f, rng=rng), 10.0 ** rng.integers(-2, 3, n)
    windows, tilt = bound(f, x, weights=weights)
    found = tilted_maximum_likelihood(windows, tilt)
    points = np.concatenate((found.high, x, x - 1 + 1e-11, np.linspace(x.min() - 1, x.max(), 3000)))
    table, logs = likelihoods(x, points, tilt.log_q(points))
    p = table[:, : len(found.mass)] @ found.mass
    assert found.gap <= 1e-9
    assert (weights / p @ table).max() / weights.sum() <= 1 + 2e-9
    assert found.log_likelihood == pytest.approx(weights @ (np.log(p) + logs), abs=1e-7)


def test_npmle_where_bold_steps_cycle():
    rng = np.random.default_rng([0, 5000, 3])
    x = sample_readings(DESIGNS["five-values"](5000, rng), tilt="exponential:2", rng=rng)
    assert tilted_maximum_likelihood(*bound("exponential:2", x)).gap <= 1e-9


def test_npmle_equals_em():
    x, f = np.array([0.2, 0.3, 0.9, 1.3, 1.3, 1.6, 2.4]), SHAPES["falling"]
    table, _ = likelihoods(np.round(x * 10) / 10 + 1e-9, x, np.log([formulas.q(f, t) for t in x]))
    mass = np.full(len(x), 1 / len(x))
    for _ in range(5000):
        mass *= (1 / (table @ mass)) @ table / len(x)
    expected = (table * x) @ mass / (table @ mass)
    assert_allclose(uj.denoise(x, noise=(0, 1), tilt=f, method="npmle"), expected, rtol=0, atol=1e-8)


@pytest.mark.parametrize("rate", [-2, 2])
def test_npmle_keeps_ties_and_follows_units(rate):
    x = np.round(sample_readings(np.random.default_rng(0).normal(0, 1, 400), tilt=TruncatedExponential(rate), rng=0), 1)
    unit = uj.denoise(x, noise=(0, 1), tilt=TruncatedExponential(rate), method="npmle")
    for scale, shift in ((10, 0), (0.3, 700), (1e-9, 0)):
        found = uj.denoise(x * scale + shift, noise=(0, scale), tilt=TruncatedExponential(rate / scale), method="npmle")
        assert_allclose((found - shift) / scale, unit, rtol=0, atol=1e-7)


@pytest.mark.parametrize("far", [-1e12, 1e12])
def test_npmle_with_a_far_reading(far):
    x = sample_readings(np.random.default_rng(0).normal(0, 1, 300), tilt="exponential:2", rng=0)
    near, both = (uj.denoise(v, noise=(0, 1), tilt="exponential:2", method="npmle") for v in (x, np.append(x, far)))
    assert_allclose(both[:-1], near, rtol=0, atol=1e-7)


def test_a_constant_tilt_is_uniform_noise():
    x = sample_readings(np.random.default_rng(0).normal(0, 1, 300), rng=0)
    plain = uj.denoise(x, noise=(0, 1), method="npmle")
    assert_allclose(uj.denoise(x, noise=(0, 1), tilt=lambda x: 3.0, method="npmle"), plain, rtol=0, atol=1e-9)


@pytest.mark.parametrize("f", [SHAPES["uniform"], TruncatedExponential(-1.5), SHAPES["wavy"], SHAPES["jumping"]])
def test_the_sampler_inverts_the_distribution_function(f):
    theta = np.linspace(-2, 2, 41)
    x = sample_readings(theta, noise=(-0.5, 1.5), tilt=f, rng=3)
    below, above = (
        [formulas.integral(f, *ends) for ends in zip(*pair, strict=True)]
        for pair in pairwise((theta - 0.5, x, theta + 1.5))
    )
    assert_allclose(np.divide(below, np.add(below, above)), np.random.default_rng(3).random(41), rtol=0, atol=1e-9)
