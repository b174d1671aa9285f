import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import unjitter as uj
from unjitter.plots.figures import draw

RNG = np.random.default_rng(0)
X = RNG.normal(5, 0.3, 200) + RNG.random(200)


def line(ax, label):
    [found] = [line for line in ax.lines if line.get_label() == label]
    return found.get_data()


def test_the_callers_axes_get_the_fit():
    fit, axes = uj.fit(np.append(X, 1e9), (0, 1)), Figure().subplots(1, 2)
    assert fit.plot(axes) is axes[0]
    at, shares = line(axes[0], "true values")
    assert_allclose(shares, fit.distribution.cdf(at))
    assert_allclose(line(axes[1], "estimate")[1], fit.estimates)
    assert "95% confidence band" in axes[0].get_legend_handles_labels()[1]
    assert axes[0].get_xlim()[1] < 10
    with pytest.raises(uj.InputError, match="sequence=True"):
        fit.plot(axes[0], "sequence")


def test_a_gap_in_a_sequence_is_drawn_as_one():
    fit = uj.fit(np.insert(X, 5, np.nan), (0, 1), sequence=True)
    assert_allclose(line(fit.plot(Figure().subplots()), "estimate"), [np.arange(1, 202), fit.estimates])


def test_dates_are_drawn_as_dates():
    ax = uj.fit(np.datetime64("1970-04-11") + RNG.integers(0, 7, 200), ("-3d", "3d")).plot(Figure().subplots())
    assert 95 < ax.get_xlim()[0] < 103 < ax.get_xlim()[1] < 111
    assert "1970" in ax.format_xdata(103)


@pytest.mark.parametrize(
    "make",
    [
        lambda: uj.fit([3.0], (0, 1)),
        lambda: uj.fit(X, (0, 1 + RNG.random(200)), weights=RNG.random(200)),
        lambda: uj.fit((1e9 * X).astype("m8[ns]"), (0, "1s")),
        lambda: uj.fit_intervals([2, 2], [2, 2]),
        lambda: uj.fit_intervals([-np.inf, -np.inf], [3, 8]),
    ],
)
@pytest.mark.filterwarnings("error")
def test_odd_fits_are_drawn_alone_and_in_groups(make):
    fit = make()
    for fits in ([(None, fit)], [(f"_$\\bad{i}$", fit) for i in range(2)], [(str(i), fit) for i in range(9)]):
        figure = draw([(label, fit._analysis.scene()) for label, fit in fits], "cost in $ or $\\x", 0.95)
        figure.savefig(io.BytesIO(), dpi=20)
        assert np.isfinite([ax.get_xlim() for ax in figure.axes]).all()


def test_bars_hold_whole_steps_of_the_readings():
    x = 60 * np.floor(np.random.default_rng(0).uniform(0, 70, 1500))
    ax = uj.fit(x, (0, 900), method="midpoint", check=False).plot(Figure().subplots(), kind="density")
    steps = np.diff(ax.patches[0].get_data().edges) / 60
    assert steps == pytest.approx(round(steps[0]))
