import json
import uuid
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

MIDPOINT = "in.parquet -c x --noise 0 2 --method midpoint"
X = [1.5, 2.5]
ONLY_IN_PARQUET = [
    pa.array(pd.period_range("2024-01", periods=2, freq="M")),
    pa.array([{"a": 1}, {"a": 2}]),
    pa.array([[("a", 1)]] * 2, pa.map_(pa.string(), pa.int8())),
    pa.array([uuid.UUID(int=1).bytes] * 2),
    pa.array([Decimal(1)] * 2, pa.decimal256(50, 2)),
    pa.array([0, 3 * 10**14], pa.timestamp("ms", "UTC")),
    pa.array([0, 2**62], pa.timestamp("us")),
    pa.array([0, 2**31 - 1], pa.date32()),
    pa.array([0, 1], pa.timestamp("ms", "Mars/Olympus")),
]


@pytest.mark.parametrize("column", ONLY_IN_PARQUET, ids=range(len(ONLY_IN_PARQUET)))
def test_any_type_is_kept_in_parquet_and_refused_elsewhere(unjitter, column):
    pq.write_table(pa.table({"x": X, "other": column}), "in.parquet")
    unjitter(f"denoise {MIDPOINT} -o out.parquet")
    assert pq.ParquetFile("out.parquet").read(["x", "other"]).equals(pq.ParquetFile("in.parquet").read())
    for use in (
        f"{MIDPOINT} -o out.csv",
        f"{MIDPOINT} -o out.xlsx",
        f"{MIDPOINT} --by other",
        "in.parquet --values other",
    ):
        unjitter(f"denoise {use}", fails="the column 'other' holds")


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"x": X}, pd.Index(["a", "b"], name="id")),
        pd.DataFrame({"x": X}, pd.RangeIndex(10, 12, name="id")),
        pd.DataFrame({"x": X}, pd.RangeIndex(10, 12)),
        pd.DataFrame({"x": X}, pd.MultiIndex.from_tuples([("a", 1), ("b", 2)])),
        pd.DataFrame({"x": X, "n": pd.array([1, None]), "size": pd.Categorical(["S", "L"], ["S", "L"], ordered=True)}),
        pd.DataFrame({"x": X, "band": pd.interval_range(0, 2), "at": pd.Timestamp("2024-01-02 10:00+05:30")}),
    ],
)
def test_pandas_gets_its_frame_back(unjitter, frame):
    frame.to_parquet("in.parquet")
    unjitter(f"denoise {MIDPOINT} -o out.parquet")
    found = pd.read_parquet("out.parquet")
    pd.testing.assert_frame_equal(found[frame.columns], pd.read_parquet("in.parquet"))
    assert found["estimate"].tolist() == [0.5, 1.5]
    unjitter(f"denoise {MIDPOINT} -o out.csv")
    if frame.index.name:
        assert pl.read_csv("out.csv")["id"].to_list() == frame.index.tolist()


def test_pandas_can_open_the_result_if_its_columns_were_numbered(unjitter):
    pd.DataFrame({0: X}).to_parquet("in.parquet")
    unjitter("denoise in.parquet -c 0 --noise 0 2 --method midpoint -o out.parquet")
    assert pd.read_parquet("out.parquet")["estimate"].tolist() == [0.5, 1.5]


def test_times_at_a_fixed_offset_keep_it(unjitter):
    pd.DataFrame({"x": [pd.Timestamp("2024-01-02 10:00:00.000000003+05:30")]}).to_parquet("in.parquet")
    job = "denoise in.parquet -c x --noise 0 2ns --method midpoint"
    assert "T10:00:00.000000003+05:30,2024-01-02T10:00:00.000000002+05:30" in unjitter(f"{job} -o -").out
    unjitter(f"{job} -o out.parquet")
    assert str(pd.read_parquet("out.parquet")["estimate"][0]) == "2024-01-02 10:00:00.000000002+05:30"


def test_large_decimals_and_labels_are_exact(unjitter):
    large = [1700000000000000003, 1700000000000000005]
    pl.DataFrame({"x": [*map(Decimal, large), None], "id": [*large, None]}).write_parquet("in.parquet")
    found = json.loads(unjitter(f"denoise {MIDPOINT} --by id -o out.parquet --json").out)
    assert pl.read_parquet("out.parquet")["estimate"].to_list() == [large[0] - 1, large[1] - 1, None]
    assert [group["group"] for group in found["groups"]] == list(map(str, large))


def test_a_type_that_arrow_lacks_is_one_line(unjitter):
    pl.DataFrame({"x": pl.Series([1, 2], dtype=pl.Int128)}).write_parquet("in.parquet")
    unjitter(f"denoise {MIDPOINT}", fails="more than 64 bits")
