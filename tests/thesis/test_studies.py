import numpy as np
import polars as pl
import pytest
from joblib import parallel_config

from tests.thesis.formulas import SHAPES
from unjitter.cli.app import run
from unjitter.compound import DESIGNS, SEQUENCES, ThetaT, TwoStage, study
from unjitter.compound.reproduction import RESULTS, experiments, findings
from unjitter.compound.reproduction.findings import SUPPORTED, TRIVIAL, UNSUPPORTED, WITHIN_ERROR, Finding, RegretCurve
from unjitter.compound.simulation import Simulated
from unjitter.numerics.errors import InputError
from unjitter.plots.style import new_figure


@pytest.mark.parametrize("tilt", ["exponential:2", "exponential:-1", SHAPES["wavy"]])
def test_with_a_tilt_every_regret_falls(tilt):
    methods = ["auto", "npmle", "two-stage", "theta-t", "theta-t:k=2"]
    lines = study("five-values", methods, [50, 5000], tilt=tilt, repeats=16).lines
    for few, many in zip(lines[::2], lines[1::2], strict=True):
        assert few.regret - many.regret > 3 * np.hypot(few.standard_error, many.standard_error), (few, many)


def test_the_numbers_depend_only_on_the_seed():
    def lines(workers, seed=1, methods=("npmle", "phi")):
        with parallel_config(n_jobs=workers):
            return study("normal", methods, [30, 200], repeats=23, seed=seed).lines

    assert lines(1) == lines(3) != lines(1, seed=2)
    assert lines(1, methods="phi") == lines(1)[2:]


def test_a_study_on_a_cluster():
    distributed = pytest.importorskip("distributed")
    arguments = "normal", ["theta-t"], [50]
    with (
        distributed.LocalCluster(
            n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster),
        parallel_config(backend="dask"),
    ):
        spread = study(*arguments, repeats=25)
    assert spread == study(*arguments, repeats=25)


def test_the_midpoints_regret_and_its_error():
    done = []
    (line,) = study("one-value", "midpoint", [500], noise=(-3, 3), repeats=200, progress=done.append).lines
    assert line.standard_error == pytest.approx(36 / np.sqrt(180 * 500 * 200), rel=0.2)
    assert line.regret == pytest.approx(3, abs=4 * line.standard_error)
    assert sum(done) == 200


def test_an_array_keeps_its_order_where_order_matters():
    (line,) = study(np.resize([0, 0.5], 1000), "phi", [400], k=3, repeats=20).lines
    assert (line.k, line.oracle_error) == (3, pytest.approx(1 / 128, rel=0.15))


def test_settings_as_text_or_objects():
    as_text = study("normal", ["theta-t:h=0.2,k=2", "two-stage:delta=0.125"], [50], repeats=3)
    assert as_text == study("normal", [ThetaT(0.2, 2), TwoStage(delta=0.125)], [50], repeats=3)


def test_the_plot_marks_regrets_that_a_log_axis_cannot_show():
    found = study("one-value", {"_$exact$": np.zeros_like, "phi": "phi"}, [10, 100], repeats=3)
    ax = found.plot(new_figure(6, 4).subplots())
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")
    assert [text.get_text()[-10:] for text in ax.get_legend().get_texts()] == ["0 or less)", "phi"]


@pytest.mark.parametrize(("name", "design"), (DESIGNS | SEQUENCES).items())
def test_designs_give_n_finite_values(name, design):
    for n in (1, 37):
        values = design(n, np.random.default_rng(0))
        assert (values.shape, values.dtype, np.isfinite(values).all()) == ((n,), float, True)


def test_the_command_on_a_column(tmp_path, capsys):
    (tmp_path / "in.csv").write_text("id,price\n1,0\n2,\n3,4\n")
    options = ["--column", "price", "--noise", "0", "8", "--method", "npmle", "--method", "phi", "--sizes", "20,200"]
    outputs = ["-o", str(tmp_path / "o.csv"), "--plot", str(tmp_path / "o.png")]
    assert run(["study", str(tmp_path / "in.csv"), *options, "--repeats", "4", "--workers", "2", *outputs]) == 0
    expected = study([0, 4], ["npmle", "phi"], [20, 200], (0, 8), repeats=4)
    assert pl.read_csv(tmp_path / "o.csv").rows() == list(expected.lines)
    assert capsys.readouterr().out == f"{expected}\n"
    assert (tmp_path / "o.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "either FILE and --column, or --design"),
        ("in.csv --column price", "give --noise"),
        ("--design odd", "unknown design 'odd'"),
        ("--design normal --method odd", "unknown method 'odd'"),
        ("--design normal --method phi:delta=1", "write phi:h=NUMBER,k=NUMBER"),
        ("--design normal --method phi:h=2", "between 0 and 1"),
        ("--design normal --method phi --method phi", "same name"),
        ("--design normal --method phi --tilt exponential:1", "uniform noise only"),
        ("--design normal --sizes 1e3", "whole numbers"),
        ("--design normal --sizes 100000000", "each size"),
        ("--design normal --sizes 2 --k 3", "more than the number of rows"),
        ("--design normal --k 0", "at least 1"),
        ("--design normal --plot o.txt", "a plot's name"),
    ],
)
def test_the_command_refuses(options, message, tmp_path, capsys):
    assert run(["study", *options.split(), "-o", str(tmp_path / "o.csv")]) == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_too_few_values_for_a_sequence():
    with pytest.raises(InputError, match="cannot be taken from 3 values"):
        study([1, 2, 3], "phi:k=2", [10])


def test_verdicts_follow_from_the_numbers():
    found = Simulated(1.0, 0.1)
    upper = [findings.at_most("", "", found, bound, 2).verdict for bound in (0.6, 0.8, 1.1, 2)]
    lower = [findings.at_least("", "", found, bound).verdict for bound in (1.4, 1.2, 0.9)]
    assert upper == [*lower, TRIVIAL] == [UNSUPPORTED, WITHIN_ERROR, SUPPORTED, TRIVIAL]
    n = np.array([10.0, 100, 1000, 10_000])
    curve = RegretCurve("", n, n**-0.5, n**-0.5 / 100)
    rates = (-0.25, None), (-0.6, None), (-0.25, 0.05), (-0.52, 0.05)
    checks = [findings.falls_as(curve, findings.power(exponent), tolerance) for exponent, tolerance in rates]
    assert [check.verdict for check in checks] == [SUPPORTED, UNSUPPORTED, UNSUPPORTED, SUPPORTED]
    assert Finding("", "", checks).verdict == "not supported in 2 of 4 checks"


def test_a_quick_reproduction_writes_every_result(tmp_path, monkeypatch):
    # The usual quick run is too small to tell a right procedure from a wrong one.
    monkeypatch.setattr(experiments, "_QUICK_SIZES", (300, 3000, 30_000))
    monkeypatch.setattr(experiments, "_QUICK_REPEATS", 8)
    monkeypatch.setattr(experiments, "_QUICK_DRAWS", 30)
    folder = tmp_path / "new" / "report"
    assert run(["reproduce", str(folder), "--quick"]) == 0
    summary, page = pl.read_csv(folder / "summary.csv"), (folder / "report.md").read_text("utf-8")
    assert len(summary) == 11
    for name, (title, _, verdict) in zip(RESULTS, summary.rows(), strict=True):
        checks = pl.read_csv(folder / f"{name}.csv")
        assert checks["measured"].is_finite().all()
        assert verdict.startswith(SUPPORTED), (name, checks.filter(verdict=UNSUPPORTED).rows())
        assert UNSUPPORTED not in checks["verdict"]
        assert f"| {title} | {verdict} |" in page
        assert (f"({name}.png)" in page) == (folder / f"{name}.png").exists()
