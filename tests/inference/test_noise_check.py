import numpy as np
import pytest

import unjitter as uj
from unjitter.compound.designs import DESIGNS
from unjitter.inference.noise_check import NoiseWarning

pytestmark = pytest.mark.filterwarnings("error")


def check(x, noise, **options):
    """Raises for a refusal, and in this file for a warning too."""
    return uj.fit(x, noise, method="midpoint", **options)


def latencies(n=2000):
    rng = np.random.default_rng(0)
    return (rng.normal(1.55, 0.02, n) + rng.uniform(0, 8, n)).round(2)


@pytest.mark.parametrize("decimals", [1, 2, 12])
@pytest.mark.parametrize("n", [30, 300, 20_000])
def test_right_noise_passes(n, decimals):
    rng = np.random.default_rng(0)
    for draw in [*DESIGNS.values()] * 3:
        x = (draw(n, rng) + rng.random(n)).round(decimals)
        check(np.tile(x, rng.choice([1, 3])), (0, 1))


@pytest.mark.parametrize("width", [6, 10])
def test_a_wrong_width_is_refused_with_the_right_one(width):
    with pytest.raises(uj.InputError, match="a width near 8 would fit"):
        check(latencies(), (0, width))
    check(latencies(), (0, width), check=False)


def test_noise_wider_than_smooth_readings_is_refused():
    with pytest.raises(uj.InputError, match="only a width below"):
        check(np.random.default_rng(0).normal(size=3000), (0, 10))


@pytest.mark.parametrize("width", [4, 2, 1])
def test_a_divisor_of_the_width_is_doubted(width):
    with pytest.warns(NoiseWarning, match="width of 8 explains"):
        check(latencies(), (0, width))


def test_with_whole_steps_both_ends_count():
    x = 100 + np.random.default_rng(0).integers(-3, 4, 1000)
    check(x, (-3, 3), step=1)
    with pytest.raises(uj.InputError, match="contradict"):
        check(x, (-7, 7), step=1)


def test_rounded_data_never_become_spikes():
    x = np.random.default_rng(0).normal(0, 2, 3000).round()
    fit = uj.fit(x, (-0.5, 0.5))
    inner = np.abs(x) <= 4
    assert fit.estimates[inner] == pytest.approx(x[inner] * (1 - 1 / 48), abs=0.03)  # the slope is -x / 4
    assert np.subtract(*fit.estimate_interval())[inner].max() <= -0.9
    with pytest.raises(uj.InputError, match=r"rounded.*width of 1 would fit"):
        check(x, (0, 0.5))
    with pytest.warns(NoiseWarning, match="width of 2 would fit"):  # two levels may be that far apart
        check(np.repeat([0.0, 2.0], 50), (-0.5, 0.5))


def test_real_files(data):
    def column(name, index=0):
        return np.loadtxt(data / "readings" / f"{name}.csv", delimiter=",", skiprows=1, usecols=index)

    usb = column("usb_latency_8ms")
    assert np.mean(np.abs(uj.denoise(usb, (0, 8)) - 1.575) <= 0.125) >= 0.95
    check(column("usb_latency_1ms"), (0, 1))
    check(column("m13_dithered_with_truth", 2), (-8, 8))
    for width in (6, 10):
        with pytest.raises(uj.InputError, match="near 8 "):
            check(usb, (0, width))
    with pytest.warns(NoiseWarning, match="width of 8 explains"):
        check(usb, (0, 4))


@pytest.mark.parametrize("seed", range(5))
def test_heavy_rows_are_not_evidence_against_the_noise(seed):
    rng = np.random.default_rng(seed)
    for weights in rng.zipf(2, 1000), rng.lognormal(0, 2, 1000), np.append(250, np.ones(999)):
        check(rng.normal(0, 1, 1000) + rng.random(1000), (0, 1), weights=weights)


@pytest.mark.parametrize("decimals", [2, 15])
def test_an_outlier_is_not_a_recording_step(decimals):
    x = np.random.default_rng(0).random(1000).round(decimals)
    check(np.append(x, 1e15), (0, 1))


def test_whole_steps_are_allowed_for_where_the_readings_are_too_sparse_to_show_them():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 10**6, 500) + rng.integers(0, 4, 500)
    uj.fit(x, (0, 3), step=1, method="midpoint")
