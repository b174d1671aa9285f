import math

import numpy as np
import pytest

from unjitter.compound import bounds, levy_distance, rho
from unjitter.numerics.errors import InputError

SEEDS = range(60)


def measures(seed):
    """Two measures on [0, 2]: near each other or not, with equal totals or not, with shared atoms, or empty."""
    rng = np.random.default_rng(seed)
    atoms = np.round(rng.uniform(0, 2, rng.integers(1, 8)), rng.choice([0, 1, 9]))
    mu = atoms, rng.dirichlet(np.ones(len(atoms))) * rng.choice([1, 0.1, 3])
    if seed % 2:
        spread = rng.choice([0.01, 0.2])
        return mu, (np.clip(atoms + rng.normal(0, spread, len(atoms)), 0, 2), mu[1] * rng.choice([1, 1 + spread]))
    size = rng.integers(6)
    return mu, (np.round(rng.uniform(0, 2, size), 1), rng.random(size) / 3)


def levy_by_definition(mu, nu, starts=(0, 0), clip=None):
    def cumulative(which, x):
        atoms, masses = (mu, nu)[which]
        return starts[which] + (atoms <= np.clip(x, *clip or (-np.inf, np.inf))[:, None]) @ masses

    def fits(eps):
        x = np.concatenate([mu[0] + shift for shift in (-eps, 0, eps)] + [nu[0], [-99]])
        x = np.concatenate((x - 1e-13, x + 1e-13))
        g = cumulative(1, x)
        return (cumulative(0, x - eps) - eps <= g).all() and (g <= cumulative(0, x + eps) + eps).all()

    low, high = 0.0, 16.0
    for _ in range(38):
        middle = (low + high) / 2
        low, high = (low, middle) if fits(middle) else (middle, high)
    return high


@pytest.mark.parametrize("seed", SEEDS)
def test_lemma_a1_gives_the_levy_distance(seed):
    mu, nu = measures(seed)
    assert levy_distance(*mu, *nu) == pytest.approx(levy_by_definition(mu, nu), abs=1e-9)
    assert levy_distance(*nu, *mu) == levy_distance(*mu, *nu)


def test_a_far_atom_costs_no_precision():
    assert levy_distance([0, 1e15], [0.7, 0.3], [1e-6, 1e15], [0.7, 0.3]) == pytest.approx(1e-6, abs=1e-14)


@pytest.mark.parametrize("seed", range(10))
def test_rho_is_the_least_over_constants(seed):
    mu, nu = measures(seed)
    low, high = -4.0, 4.0
    for _ in range(7):
        constants = np.linspace(low, high, 7)
        distances = [levy_by_definition(mu, nu, (0, constant)) for constant in constants]
        low, high = constants[np.argmin(distances)] + np.array([-1, 1]) * (high - low) / 6
    assert min(distances) - (high - low) <= rho(*mu, *nu) <= min(distances) + 1e-9


@pytest.mark.parametrize("seed", SEEDS)
def test_proposition_a(seed):
    (mu, nu), rng = measures(seed), np.random.default_rng(seed)
    interval, starts = tuple(np.sort(np.round(rng.uniform(-0.2, 2.2, 2), 1))), tuple(rng.normal(0, 0.1, 2))
    value, bound = bounds.proposition_a(mu, nu, interval, starts)
    assert value == pytest.approx(levy_by_definition(mu, nu, starts, interval), abs=1e-9)
    assert value <= bound + 1e-12


@pytest.mark.parametrize("seed", range(150))
def test_the_integral_bounds_hold(seed):
    (mu, nu), rng = measures(seed), np.random.default_rng(seed)
    knots = np.linspace(0, 2, rng.integers(2, 7))
    heights = rng.normal(rng.normal(), 1, len(knots))
    slope, g_range = np.abs(np.diff(heights) / np.diff(knots)).max(), (heights.min(), heights.max())
    arguments = mu, nu, (0, 2), g_range, lambda e: min(slope * e, np.ptp(heights))
    size = abs(np.interp(mu[0], knots, heights) @ mu[1] - np.interp(nu[0], knots, heights) @ nu[1])
    for bound in (bounds.integral_bound_levy, bounds.integral_bound_rho):
        assert size - 1e-12 <= bound(*arguments) <= min(bound(*arguments, k=k) for k in (1, 2, 3, 7, 30, 500)) + 1e-12
    for starts in ((0, 0), rng.normal(0, 0.3, 2)):
        assert size - 1e-12 <= bounds.integral_bound_quantile(*arguments, starts)


def test_integral_bounds_worked_by_hand():
    # Here L = 1/2, rho = 1/4, the total variation is 3/2, and the totals are 1 and 1/2.
    arguments = ([0.5], [1]), ([0.6], [0.5]), (0, 2), (-1, 3), lambda e: 2 * e
    assert bounds.integral_bound_levy(*arguments, k=3) == pytest.approx(4 / 3 * (1 + 1.5 + 1) + 1.5)
    assert bounds.integral_bound_rho(*arguments, k=3) == pytest.approx(4 + (0.25 + 2 / 3) - 0.5)
    assert bounds.integral_bound_quantile(*arguments) == pytest.approx(2 * 0.5 + 2.5 + 0.5)


def test_chapter_1_bounds_worked_by_hand():
    constants = bounds.Constants(m=2, lipschitz=0.5)
    assert bounds.theorem_1(0.1, 0.2, 3, constants) == pytest.approx(2 * (0.1 + 8 * (16 + 42 + 72) * 0.2))
    assert bounds.theorem_1(0, 0.5, 0) == 148
    p = 2 * math.exp(-2 * 1e5 * 0.01 * (0.4 - 0.25) ** 2 / 9**2)
    assert bounds.lemma_8(1e5, 0.1, 0.4, 1, constants) == pytest.approx(p)
    assert bounds.lemma_9(1e5, 0.1, 0.25, 0.4, 1, constants) == pytest.approx(5 * 3 * p)


def test_constants_of_a_tilt():
    expected = 0.5 * math.exp(1.5) / (1 - math.exp(-0.5)), 0.5 * math.exp(2)
    assert bounds.tilt_constants("exponential:0.5", 0, 1) == pytest.approx(expected)
    assert bounds.tilt_constants(lambda x: np.exp(-x / 4), 0, 2, noise=(-1, 1)) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: levy_distance([0], [-1], [0], [1]), "must not be negative"),
        (lambda: rho([0, 1], [1], [0], [1]), "lengths differ"),
        (lambda: bounds.lemma_8(10, 0.5, 0.2, 1), "h <= eps"),
        (lambda: bounds.lemma_9(10, 0.1, 0.5, 0.2, 1), "delta <= eps"),
        (lambda: bounds.integral_bound_levy(([3], [1]), ([], []), (0, 1), (0, 1), abs), "in the interval"),
        (lambda: bounds.integral_bound_quantile(([], []), ([], []), (0, 1), (0, 1), abs, (0, 5)), "share a level"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()
