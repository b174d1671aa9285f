"""Tables of edges and counts, Prometheus expositions, and chosen quantiles and points."""

import gzip
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import unjitter as uj

EDGES, COUNTS = [0, 5, 10, 25, 50, 100, np.inf], [15, 223, 2271, 3740, 2796, 40]
TOPS = ["5", "10", "25", "50", "100", "+Inf"]
EXPOSITION = """\
# HELP wait_seconds How long, in "seconds".
# TYPE wait_seconds histogram
wait_seconds_bucket{code="200",le="0.1"} 5e+02
wait_seconds_bucket{code="200",le="0.5"} 900 # {trace_id="a"} 0.3
wait_seconds_bucket{code="200",le="2.5"} 990 1700000000000
wait_seconds_bucket{code="200",le="+Inf"} 1000
wait_seconds_sum{code="200"} 260.5
wait_seconds_count{code="200"} 1000
wait_seconds_bucket{code="500",le="0.1"} 0
wait_seconds_bucket{code="500",le="+Inf"} 0
# TYPE up gauge
up 1
token_bucket{le="x"} 3
size_bucket{le="+Inf",value="a \\"b\\", c"} 30
size_bucket{le="10",value="a \\"b\\", c"} 10
size_bucket{le="20",value="a \\"b\\", c"} 30
size_sum{value="a \\"b\\", c"} 9999
"""


def write(edges, counts):
    Path("in.csv").write_text("edge,n\n" + "".join(f"{edge},{n}\n" for edge, n in zip(edges, counts, strict=True)))


def found(unjitter, options, file="in.csv"):
    return json.loads(unjitter(f"distribution {file} {options} --json").out)


@pytest.mark.parametrize(
    ("edges", "counts", "options"),
    [
        (TOPS, COUNTS, ""),
        (TOPS[::-1], COUNTS[::-1], ""),
        (TOPS, np.cumsum(COUNTS), "--cumulative"),
        (["0", *TOPS], ["", *COUNTS], ""),
        (["0", *TOPS], [*COUNTS, ""], ""),
        (EDGES[:-1], COUNTS, "--closed left"),
        ([f"{edge} kg" for edge in EDGES[:-1]], COUNTS, "--closed left"),
    ],
)
def test_a_table_of_edges_is_read_in_each_form(unjitter, edges, counts, options):
    write(edges, counts)
    statistics = found(unjitter, f"--edges edge --counts n {options} --mean 44 --quantiles 0.1 0.999")["statistics"]
    wanted = uj.fit_bins(EDGES, COUNTS, mean=44).distribution
    assert {name: each["value"] for name, each in statistics.items()} == pytest.approx(
        {"mean": 44, "p10": wanted.ppf(0.1), "p99.9": wanted.ppf(0.999)}
    )


def test_groups_have_their_own_edges_and_means_and_counts_may_be_rates(unjitter):
    Path("in.csv").write_text("g,le,n,m\na,1,0.5,1\nb,20,2.5,18\na,2,0.9,1\nb,10,0.5,18\na,inf,1,1\nb,inf,3,18\n")
    groups = found(unjitter, "--edges le --counts n --cumulative --by g --mean m --at 2 10")["groups"]
    assert [group["statistics"]["mean"]["value"] for group in groups] == pytest.approx([1, 18])
    assert [groups[0]["cdf"][0]["value"], groups[1]["cdf"][1]["value"]] == pytest.approx([0.9, 1 / 6])


def test_an_empty_group_is_left_out_and_said_to_be(unjitter):
    Path("in.csv").write_text("g,le,n\na,1,5\na,2,9\nb,1,0\nb,2,0\n")
    [group] = found(unjitter, "--edges le --counts n --by g")["groups"]
    assert "every count is 0 are left out: 1." in group["description"]


def test_a_bucket_at_0_holds_zeros_and_a_label_may_look_like_an_exemplar(unjitter):
    buckets = [f'n_bucket{{x="1 # {{c",le="{le}"}} {n}\n' for le, n in [(0, 50), (1, 400), (5, 500), ("+Inf", 500)]]
    Path("in.prom").write_text("".join(buckets) + 'n_sum{x="1 # {c"} 400\n')
    [group] = found(unjitter, "--at 0", "in.prom")["groups"]
    assert [group["statistics"]["mean"]["value"], group["cdf"][0]["value"]] == pytest.approx([0.8, 0.1])


def test_denoise_gives_each_bin_its_mean(unjitter, estimates):
    write(["5ms", "10ms", "25ms", "50ms", "100ms", "inf"], COUNTS)
    shown = estimates(Path("in.csv").read_text(), "--edges edge --counts n")
    assert shown[-1] is None
    assert [float(cell.rstrip(" ms")) for cell in shown[:-1]] == pytest.approx(
        uj.fit_bins(EDGES, COUNTS).estimates[:-1], abs=0.02
    )


@pytest.mark.parametrize(
    ("edges", "counts", "options", "message"),
    [
        (TOPS, [1, 5, 9, 8, 12, 12], "--cumulative", "falls from 9 to 8 in the bucket up to 50"),
        (EDGES[:-1], COUNTS, "", "may be the bottoms"),
        ([1, 2, 2], [3, 4, 5], "", "row 3 (line 4): the edge is given twice"),
        ([1, 2, 3], [3, "", 5], "", "row 2 (line 3): the count is missing"),
        ([1, "", 3], [3, 4, 5], "", "row 2 (line 3): the edge is missing"),
        (TOPS, COUNTS, "--mean 3", "at least"),
        (TOPS, COUNTS, "--weights n", "--weights cannot be used with --edges"),
        (TOPS, COUNTS, "--quantiles 95", "between 0 and 1"),
        (TOPS, COUNTS, "--at 2024-01-01", "plain numbers"),
        (TOPS, COUNTS, "--metric up", "--metric is for a Prometheus exposition"),
    ],
)
def test_bad_tables(unjitter, edges, counts, options, message):
    write(edges, counts)
    unjitter(f"distribution in.csv --edges edge --counts n {options} -o out.csv", fails=message)


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("in.prom", EXPOSITION.encode(), ""),
        ("in.prom.gz", gzip.compress(EXPOSITION.encode()), ""),
        ("in.txt", EXPOSITION.replace("\n", "\r\n").encode("utf-16"), "--prometheus"),
    ],
    ids=["plain", "gzipped", "from PowerShell"],
)
def test_an_exposition_gives_one_table(unjitter, name, content, options):
    Path(name).write_bytes(content)
    said = unjitter(f"distribution --quantiles 0.5 0.995 {name} {options} -o out.csv --plot out.png").out
    table = pl.read_csv("out.csv", infer_schema=False)
    assert table.select("metric", "code", "exported_value", "statistic").rows() == [
        ("wait_seconds", "200", None, "median"),
        ("wait_seconds", "200", None, "p99.5"),
        ("size", None, 'a "b", c', "median"),
        ("size", None, 'a "b", c', "p99.5"),
    ]
    wait = uj.fit_bins([0, 0.1, 0.5, 2.5, np.inf], [500, 900, 990, 1000], cumulative=True, mean=0.2605)
    wanted = [*wait.distribution.ppf([0.5, 0.995]), *uj.fit_bins([0, 10, 20], [10, 20]).distribution.ppf([0.5, 0.995])]
    assert table["value"].cast(float).to_list() == pytest.approx(wanted)
    assert 'every count is 0: wait_seconds{code="500"}' in said
    assert "does not fit the buckets: size{" in said
    assert len(found(unjitter, f"{options} --metric size", name)["groups"]) == 1


@pytest.mark.parametrize(
    ("old", "new", "options", "message"),
    [
        ("} 990", "} 890", "", 'falls from 900 to 890 in the bucket le="2.5" of wait_seconds{code="200"}'),
        ('"200",le="+Inf"', '"200",le="9"', "", 'wait_seconds{code="200"} has no bucket with le="+Inf"'),
        ('le="2.5"', 'le="0.5"', "", "line 5 repeats a bucket"),
        ("} 5e+02", "} many", "", "line 3 is not a Prometheus sample"),
        ("_bucket", "_total", "", "there are no histograms"),
        ("", "", "--metric wait", "the file has wait_seconds, size"),
        ("", "", "--by code", "--by cannot be used with a Prometheus exposition"),
    ],
)
def test_bad_expositions(unjitter, old, new, options, message):
    Path("in.prom").write_text(EXPOSITION.replace(old, new))
    unjitter(f"distribution in.prom {options} -o out.csv", fails=message)


@pytest.mark.parametrize(("file", "histograms"), [("traefik", 77), ("cockroachdb", 7)])
def test_real_expositions(unjitter, data, file, histograms):
    summary = found(unjitter, "", data / "bins" / f"{file}.prom")
    assert len(summary["groups"]) == histograms
    assert not any("No mean" in note for note in summary["notes"])
    if file == "traefik":
        assert summary["groups"][1]["statistics"]["mean"]["value"] == pytest.approx(0.045397, abs=1e-6)


def test_chosen_quantiles_and_points_reach_the_summary_the_table_and_the_json(unjitter):
    x = np.random.default_rng(0).normal(0, 1, 500).round(3)
    pl.DataFrame({"x": x}).write_csv("in.csv")
    fit, options = uj.fit(x, (0, 0.5)), "-c x --noise 0 0.5 --quantiles 0.25 0.999 --at -1 .5"
    quantile = [fit.distribution.ppf(0.25), *fit.quantile_interval(0.25)]
    share = [fit.distribution.cdf(-1), *fit.cdf_interval(-1)]
    summary = found(unjitter, options)
    assert list(summary["statistics"]) == ["mean", "p25", "p99.9"]
    assert list(summary["statistics"]["p25"].values()) == pytest.approx(quantile)
    assert list(summary["cdf"][0].values()) == pytest.approx([-1, *share])
    for command in ("denoise", "distribution"):
        said = unjitter(f"{command} in.csv {options} -o out.csv").out
        assert all(words in said for words in ("p25", "p99.9", "up to -1", f"{share[0]:.1%}", "up to 0.5"))
    table = pl.read_csv("out.csv")
    assert table["statistic"].to_list() == ["p25", "p99.9", "cdf", "cdf"]
    assert table.select("value", "value_low", "value_high", "cdf").row(0) == pytest.approx([*quantile, 0.25])
    assert table.select("value", "cdf", "cdf_low", "cdf_high").row(2) == pytest.approx([-1, *share])


def test_chosen_points_may_be_dates_and_a_quantile_in_an_open_tail_is_left_out(unjitter):
    Path("in.csv").write_text("a,b\n" + "2024-01-01,2024-01-08\n2024-01-08,2024-01-15\n2024-01-15,\n" * 10)
    said = unjitter("distribution in.csv --between a b --at 2024-01-08T18:00 --quantiles 0.9 -o out.csv").out
    assert "up to 2024-01-08" in said
    assert "Left out, for an open tail: p90." in said
    assert pl.read_csv("out.csv").select("value", "cdf").rows() == [(None, 0.9), ("2024-01-08", pytest.approx(1 / 3))]
