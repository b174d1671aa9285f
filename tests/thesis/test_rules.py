import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose

import unjitter as uj
from tests.thesis import formulas
from tests.thesis.formulas import SHAPES, decimals
from unjitter.estimators.thesis import Phi, ThetaT, TwoStage, neighbours
from unjitter.likelihoods.observations import from_intervals, from_readings
from unjitter.likelihoods.tilt import TruncatedExponential, likelihood_of
from unjitter.numerics.errors import InputError

TILTS = [
    ("uniform", None),
    ("uniform", SHAPES["uniform"]),
    ("falling", TruncatedExponential(1.3)),
    ("falling", SHAPES["falling"]),
    ("rising", TruncatedExponential(-0.7)),
    ("wavy", SHAPES["wavy"]),
    ("jumping", SHAPES["jumping"]),
]
METHODS = [TwoStage(), ThetaT(), Phi(), ThetaT(k=2), Phi(k=3)]


def rows_of(x, noise=(0.0, 1.0), tilt=None, **options):
    x = np.array(x, float)
    return from_readings(x, noise, likelihood=likelihood_of(tilt, x, noise), **options)


def estimates(method, x, **options):
    rows = rows_of(x, **options)
    return rows.spread(method.fit(rows).estimates(rows))


def readings(n, places, seed=0):
    """Negative and positive, in two clusters with empty places between. One decimal makes many ties."""
    rng = np.random.default_rng(seed)
    return decimals(rng.choice([-1.7, -0.6, -0.4, 4.2], n, p=[0.2, 0.4, 0.3, 0.1]) + rng.random(n), places)


@pytest.mark.parametrize(("shape", "tilt"), TILTS)
@pytest.mark.parametrize("k", [1, 2, 3])
@pytest.mark.parametrize(("h", "places"), [("0.1", 1), ("0.3", 2), ("0.9", 1), ("0.55", 9)])
def test_one_stage_rules_equal_their_formulas(shape, tilt, k, h, places, monkeypatch):
    monkeypatch.setattr(neighbours, "_PAIRS_PER_MEMBER", 1)  # so that few rows are halved as well as compared
    x, h = readings(60, places, k), Fraction(h)
    expected = formulas.one_stage(x, (h, h), k, SHAPES[shape])
    assert_allclose(estimates(ThetaT(float(h), k), x, tilt=tilt), expected, rtol=0, atol=1e-9)
    if tilt is None:
        expected = formulas.one_stage(x, (h, h), k, SHAPES[shape], phi=True)
        assert_allclose(estimates(Phi(float(h), k), x), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize(("n", "k"), [(1, 1), (9, 1), (50, 1), (50, 2), (80, 5), (12, 12)])
def test_default_bandwidths_and_high_orders(n, k):
    x = np.random.default_rng(n).random(n) * 1.3
    h = min(n**-0.25, 0.5), min(n ** (-1 / (2 * k + 2)), 0.5 if k == 1 else 1)
    assert_allclose(estimates(ThetaT(k=k), x), formulas.one_stage(x, h, k, SHAPES["uniform"]), rtol=0, atol=1e-9)


@pytest.mark.parametrize("k", [1, 2, 3, 4])
def test_many_rows_agree_with_the_formula_on_some(k):
    rng = np.random.default_rng(k)
    x, h = rng.normal(0, 0.6, 40_000) + rng.random(40_000), 0.4
    found = estimates(ThetaT(h, k), x)
    for j in rng.integers(k, len(x), 40):
        near = x[k - 1 :]
        counts = np.ones(len(near), bool)
        for s in range(1, k):
            counts &= (x[j - s] < x[k - 1 - s : -s]) & (x[k - 1 - s : -s] <= x[j - s] + h)
        gaps = near[counts] - x[j]
        c, *b = (np.sum((-r < gaps) & (gaps <= h - r)) for r in range(9))
        excess = np.clip(h - gaps, 0, h).sum() - sum(b)
        assert found[j] == pytest.approx(x[j] - (np.clip(excess / c, 0, 1) if c else excess > 1e-9), abs=1e-9)


@pytest.mark.parametrize(("shape", "tilt"), TILTS)
@pytest.mark.parametrize(("h", "points", "places"), [("0.1", 10, 1), ("0.3", 4, 2), ("0.8", 1, 1), ("0.37", 7, 9)])
def test_two_stage_equals_its_formula(shape, tilt, h, points, places):
    x, h = readings(25, places), Fraction(h)
    atoms, masses = formulas.two_stage_distribution(x, h, points, SHAPES[shape])
    rows = rows_of(x, tilt=tilt)
    model = TwoStage(float(h), 1 / points).fit(rows)
    assert_allclose(model.distribution.low, np.array(atoms, float), rtol=0, atol=1e-12)
    assert_allclose(model.distribution.mass, masses, rtol=0, atol=1e-9)
    assert_allclose(model.estimates(rows), formulas.bayes(x, atoms, masses, SHAPES[shape]), rtol=0, atol=1e-9)


def test_two_stage_defaults():
    x = readings(200, 9)
    h = (math.log(200) / 200) ** 0.25
    assert_allclose(estimates(TwoStage(), x), estimates(TwoStage(h, 1 / math.ceil(1 / h)), x), rtol=0, atol=0)


def test_two_stage_gives_an_empty_window_its_upper_end():
    rows, far = rows_of([0.1, 0.5, 0.9]), rows_of([10.3])
    assert TwoStage().fit(rows).estimates(far) == [10.3]


@pytest.mark.parametrize("k", [1, 2, 3])
def test_phi_lies_at_most_h_above_theta_t(k):
    x = readings(3000, 2)
    apart = estimates(Phi(0.2, k), x) - estimates(ThetaT(0.2, k), x)
    assert apart.min() >= -1e-12
    assert 0.05 < apart.max() <= 0.2 + 1e-12


@pytest.mark.parametrize("method", [TwoStage(0.2), ThetaT(0.2), ThetaT(0.3, 2), Phi(0.2)])
@pytest.mark.parametrize(("scale", "least"), [(8.0, -4.0), (1e-9, 3e-9), (0.3, 0.0), (1e7, 1e6)])
def test_any_noise_ends(method, scale, least):
    x, noise = np.array(readings(300, 2), float), (least, least + scale)
    for unit, tilt in [(None, None)] + [
        (SHAPES["wavy"], lambda x: SHAPES["wavy"]((x - least) / scale)),
        (TruncatedExponential(2), TruncatedExponential(2 / scale)),
    ] * (method.name != "phi"):
        found = estimates(method, least + scale * x, noise=noise, tilt=tilt) / scale
        assert_allclose(found, estimates(method, x, tilt=unit), rtol=0, atol=1e-9)


@pytest.mark.parametrize("method", [TwoStage(), ThetaT(), Phi()])
def test_a_weight_of_three_is_three_rows(method):
    x, weights = np.array(readings(80, 3), float), np.random.default_rng(1).integers(0, 4, 80)
    for tilt in [None] + [TruncatedExponential(1), SHAPES["wavy"]] * (method.name != "phi"):
        weighted = estimates(method, x, weights=weights.astype(float), tilt=tilt)
        assert_allclose(weighted.repeat(weights), estimates(method, x.repeat(weights), tilt=tilt), rtol=0, atol=1e-9)


@pytest.mark.parametrize("method", [ThetaT(0.2), Phi(0.2)])
def test_fractional_weights_leave_no_rounding_in_empty_sums(method):
    x, weights = np.array(readings(80, 3), float), np.random.default_rng(1).integers(1, 9, 80).astype(float)
    assert_allclose(estimates(method, x, weights=weights / 7), estimates(method, x, weights=weights), rtol=0, atol=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_bounds_hold(method):
    x = np.random.default_rng(0).random(200)
    assert estimates(method, x).min() < 0 <= estimates(method, x, bounds=(0.0, np.inf)).min()


def test_a_missing_row_is_a_gap():
    x = np.random.default_rng(0).random(100)
    holed = np.insert(x, 50, np.nan)
    assert_allclose(np.delete(estimates(ThetaT(), holed), 50), estimates(ThetaT(), x))
    assert estimates(ThetaT(0.3, 2), holed)[51] == pytest.approx(estimates(ThetaT(0.3), x)[50], abs=1e-12)


@pytest.mark.parametrize("method", [TwoStage(0.2), ThetaT(0.2), ThetaT(0.4, 2), Phi(0.2)])
def test_a_far_reading_changes_nothing_before_it(method):
    x = np.array(readings(200, 2), float)
    for tilt in [None] + [TruncatedExponential(1), TruncatedExponential(-1)] * (method.name != "phi"):
        near, far = (estimates(method, [*x, last], tilt=tilt) for last in (20.0, 1e12))
        assert_allclose(far[:-1], near[:-1], rtol=0, atol=1e-9)
        assert 1e12 - 1 <= far[-1] <= 1e12


@pytest.mark.parametrize("method", [TwoStage(0.2), ThetaT(0.2), ThetaT(0.4, 2)])
@pytest.mark.parametrize("rate", [-3, 3])
def test_an_exponential_tilt_far_from_zero(method, rate):
    x, tilt = np.array(readings(200, 2), float), TruncatedExponential(rate)
    assert_allclose(estimates(method, x + 5000, tilt=tilt) - 5000, estimates(method, x, tilt=tilt), rtol=0, atol=1e-8)


@pytest.mark.parametrize("rate", [-4, 4, -40, 40])
def test_theta_t_where_the_exponential_itself_overflows(rate):
    x, h = np.random.default_rng(0).uniform(0, 2000 / abs(rate), 1500), 0.6
    expected = []
    for own in x:
        gaps = x[x - h < own] - own
        log_a = rate * (gaps - h) + np.log(np.expm1(rate * (np.minimum(gaps, 0) - gaps + h)) / rate)
        steps = np.floor(h - gaps)
        log_b = -rate * steps[(steps >= 1) & (gaps + steps > 0)]
        unit = max(log_a.max(), log_b.max(initial=-np.inf))
        excess, c = (
            np.exp(log_a - unit).sum() - np.exp(log_b - unit).sum(),
            np.sum(gaps > 0) * np.exp(-min(max(unit, -600), 600)),
        )
        expected.append(own - (np.clip(excess / c, 0, 1) if c else excess > 0))
    assert_allclose(estimates(ThetaT(h), x, tilt=TruncatedExponential(rate)), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_new_rows_and_pickles(method):
    x = np.array(readings(100, 2), float)
    rows = rows_of(x)
    model = pickle.loads(pickle.dumps(method.fit(rows)))
    assert_allclose(model.estimates(rows_of(x[:30] - 2, (-2.0, -1.0))), estimates(method, x)[:30], rtol=0, atol=1e-9)


def test_one_stage_intervals_hold_the_estimate_and_its_error_is_foreseen():
    rng = np.random.default_rng(0)
    truth = rng.normal(0, 0.5, 3000)
    fit = uj.fit(truth + rng.random(3000), (0, 1), method="theta-t")
    low, high = fit.estimate_interval()
    assert ((low <= fit.estimates) & (fit.estimates <= high)).all()
    assert fit.expected_rmse**2 == pytest.approx(np.mean((fit.estimates - truth) ** 2), rel=0.15)
    assert fit.distribution.std() == pytest.approx(0.5, rel=0.1)


X = np.linspace(0, 1, 5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: estimates(Phi(), X, tilt="exponential:1"), "uniform noise only"),
        (lambda: ThetaT(k=0), "at least 1"),
        (lambda: Phi(k=1.5), "whole number"),
        (lambda: estimates(ThetaT(k=6), X), "more than the number of rows, 5"),
        (lambda: ThetaT(h=0), "between 0 and 1"),
        (lambda: Phi(h=1), "between 0 and 1"),
        (lambda: TwoStage(h=np.nan), "between 0 and 1"),
        (lambda: TwoStage(delta=0.3), "1/N"),
        (lambda: TwoStage(delta=0), "1/N"),
        (lambda: estimates(TwoStage(h=1e-9), X), "too small"),
        (lambda: estimates(TwoStage(delta=1e-6), np.arange(100) * 3), "larger delta"),
        (lambda: estimates(ThetaT(k=2), X, weights=np.ones(5)), "cannot have weights"),
        (lambda: ThetaT().fit(rows_of(X)).estimates(rows_of(X, (0.0, 2.0))), "noise that it was fitted on"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("method", METHODS)
def test_rows_that_the_thesis_does_not_cover_are_refused(method):
    for rows, message in [
        (rows_of(X, (0.0, 1 + X)), "differ by row"),
        (rows_of(4 * X, step=1.0), "whole steps"),
        (from_intervals(X, X + 1), "not intervals"),
    ]:
        with pytest.raises(InputError, match=message):
            method.fit(rows)
