import gzip
import io
from datetime import date, datetime, timedelta
from pathlib import Path

import openpyxl
import polars as pl
import pytest

MIDPOINT = "--column wait_ms --noise 0 2 --method midpoint"
CLEAN = "id,wait_ms,note\n007,1.5,café\n008,1234.25,x\n009,-3,y\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",x", ",„Spaß“").encode("cp1252"),
        CLEAN.encode("cp1252") + b"\n",
        gzip.compress(CLEAN.encode()),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n").replace("x\n", "x\n  "),
        CLEAN.replace("\n", ",\n").replace("note,", "note"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("wait_ms", "Wait (ms) "),
        CLEAN.replace("1234.25", '"1,234.25"'),
        CLEAN.replace("-3", "\N{MINUS SIGN}3"),
        CLEAN.replace(",x", ',5" disk'),
        CLEAN.replace(",x", ',"two\n\nlines"'),
        "Wait ms\nExported 2024-01-02, by the lab\n\n" + CLEAN,
        "x^2," + CLEAN.replace("\n0", "\n,0"),
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS.replace("1234", "1.234"),
    ],
    ids=range(22),
)
def test_a_file_as_people_save_it(unjitter, saved):
    Path("in.csv").write_bytes(saved if isinstance(saved, bytes) else saved.encode())
    unjitter(f"denoise in.csv {MIDPOINT} -o out.parquet")
    found = pl.read_parquet("out.parquet")
    assert found["estimate"].to_list() == [0.5, 1233.25, -4]
    assert found["id"].to_list() == ["007", "008", "009"]
    assert found[0, -4].strip() == "café"


def test_the_output_is_spelt_as_the_input_was(unjitter):
    Path("in.csv").write_text('a;;a;wait_ms\n007;"x;y";;1,50\n;;;\n')
    out = unjitter(f"denoise in.csv {MIDPOINT} --level 0.5 -o -").out
    assert out == 'a;;a;wait_ms;estimate;estimate_low;estimate_high\n007;"x;y";;1,50;0,5;0,0;1,0\n;;;;;;\n'


def test_in_one_column_a_comma_is_decimal_and_a_blank_line_is_missing(estimates):
    assert estimates("wait_ms\n1,5\n\nNA\n2,25\n", MIDPOINT) == ["0,5", None, None, "1,25"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        ("wait_ms\n", "no rows"),
        ("a;b\n1;2\n", "no column 'wait_ms'; the header has 'a', 'b'"),
        ("wait_ms,wait_ms\n1,2\n", "2 columns are called"),
        ("Title\nwait_ms\n1\nabout 2\n", "row 2 (line 4): in the column 'wait_ms', 'about 2' is not a number"),
        ("wait_ms\n1.5\n2,5\n", "is not a number"),
        ("wait_ms\n1,234\n987\n", "--decimal"),
        ("id;wait_ms\na;1.234\nb;987\n", "--decimal"),
        ("id,wait_ms\na,1\nb,1,5\n", "line 3 has 3 cells"),
        ('id,wait_ms\n"a,1\nb,2\n', "line 2 has a quotation mark"),
        ("id,wait_ms\na,1\nb,2\nTotal,3\n", "looks like a sum"),
        ("wait_ms,Estimate\n1,2\n", "already has a column 'Estimate'"),
        ('id,wait_ms\n"Big" and "small",1\n', "line 2 has a quotation mark"),
        ("id,wait_ms\ncafé,1\nthé,2\n".encode() + b"\xff,3\n", "line 4 has a byte"),
        ("wait_ms\n1\n\x1b[2J\n", r"'\x1b[2J'"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "damaged"),
        (b"PK\x03\x04 and no more", "damaged"),
        (b"PAR1\x15 and no more", "damaged"),
    ],
)
def test_an_unreadable_file_is_named(estimates, text, message):
    estimates(text, MIDPOINT, fails=message)


def test_the_decimal_mark_can_be_stated(estimates):
    assert estimates("wait_ms\n1,250\n", f"{MIDPOINT} --decimal .") == ["1249.0"]
    assert estimates("wait_ms\n1,250\n", f"{MIDPOINT} --decimal ,") == ["0,25"]


@pytest.mark.parametrize(
    ("cells", "noise", "expected"),
    [
        (["2024-01-02", ""], "0 2d", ["2024-01-01", None]),
        (["02/01/2024", "13/01/2024"], "0 2d", ["2024-01-01", "2024-01-12"]),
        (["1/2/2024", "1/13/2024"], "0 2d", ["2024-01-01", "2024-01-12"]),
        (["2 Jan 2024"], "-2d 0", ["2024-01-03"]),
        (["02.01.24"], "0 2d --date-format %d.%m.%y", ["2024-01-01"]),
        (["1/13/2024 3:04 PM"], "0 2min", ["2024-01-13T15:03:00"]),
        (["2024-01-02 03:04", "2024-01-03"], "0 2h", ["2024-01-02T02:04:00", "2024-01-02T23:00:00"]),
        (["2024-01-02T03:04:05.123456789+05:30"], "0 2ns", ["2024-01-02T03:04:05.123456788+05:30"]),
        (["2024-01-02 12:00Z", "2024-07-02 14:00+0200"], "0 2h", [f"2024-0{m}-02T11:00:00+00:00" for m in "17"]),
        (["12ms", "1.5 s", "0.25ms"], "0 1ms", ["11.5 ms", "1499.5 ms", "-0.25 ms"]),
        (["1 days 00:00:01.000000002", "-00:01:00"], "0 2s", ["86400.000000002 s", "-61 s"]),
        (["1700000000000000003", ""], "0 2", ["1700000000000000002", None]),
    ],
)
def test_times_in_and_out(estimates, cells, noise, expected):
    text = "id,at\n" + "".join(f"x,{cell}\n" for cell in cells)
    assert estimates(text, f"-c at --method midpoint --noise {noise}") == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "03/04/2024"], "day or the month first"),
        (["13/01/2024", "01/13/2024"], "row 2"),
        (["2024-01-02", "2024-02-30"], "'2024-02-30' is not a date"),
        (["13/01/55"], "--date-format"),
        (["2024-01-02 12:00Z", "2024-01-02 12:00"], "no time zone"),
        (["1500-01-02 12:00:00.123456789"], "out of range"),
        (["2024-01-02", "Inf"], "infinite"),
    ],
)
def test_unclear_times_are_refused(estimates, cells, message):
    estimates("\n".join(["at", *cells]), "-c at --noise 0 2d", fails=message)


def test_two_ends_settle_the_order_of_day_and_month_together(estimates):
    text = "a,b\n01/02/2024,14/02/2024\n01/03/2024,\n"
    assert estimates(text, "--between a b --method midpoint") == ["2024-02-08", None]


def test_text_stays_text_in_a_workbook(unjitter):
    texts = ["=1+1", "{=A1}", "007", "https://example.com", "<r>x</r>"]
    pl.DataFrame({"=name": texts, "wait_ms": 1.5}).write_csv("in.csv")
    unjitter(f"denoise in.csv {MIDPOINT} -o out.xlsx")
    names, readings, found, *_ = openpyxl.load_workbook("out.xlsx").active.columns
    assert [(cell.value, cell.data_type) for cell in names] == [(text, "s") for text in ["=name", *texts]]
    assert (readings[1].value, found[1].value) == (1.5, 0.5)


def test_a_workbook_keeps_the_type_of_each_cell(unjitter):
    rows = [("mixed", "Wait ms"), ("007", 1.123456789012), (7, "NA"), (datetime(2024, 1, 2), "3")]
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("data")
    for row in [("Title",), (), *rows]:
        sheet.append(row)
    book.save("in.xlsx")
    unjitter(f"denoise in.xlsx {MIDPOINT} -o out.xlsx")
    found = list(openpyxl.load_workbook("out.xlsx").active.values)
    assert [row[:2] for row in found] == rows
    assert [row[2] for row in found[1:]] == [pytest.approx(0.123456789012, abs=1e-14), None, 2]
    book.copy_worksheet(sheet)
    book.save("in.xlsx")
    unjitter(f"denoise in.xlsx {MIDPOINT}", fails="--sheet")
    unjitter(f"denoise in.xlsx {MIDPOINT} --sheet data")


def test_parquet_keeps_its_types(unjitter):
    at = pl.Series([1_700_000_000_000_000_003, None]).cast(pl.Datetime("ns", "Asia/Tokyo"))
    table = pl.DataFrame({"at": at, "wait": timedelta(seconds=2), "day": date(2024, 1, 2), "tags": [[1], [2, 3]]})
    table.write_parquet("in.parquet")
    unjitter("denoise in.parquet -c at --noise 0 wait --method midpoint -o out.parquet")
    found = pl.read_parquet("out.parquet")
    assert found.select(table.columns).equals(table)
    assert found["estimate"].equals(at.dt.offset_by("-1s"), check_dtypes=True)
    unjitter("denoise in.parquet -c at --noise 0 wait -o out.csv", fails="only a .parquet file")


def test_standard_input_and_gzip(unjitter, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    unjitter(f"denoise - {MIDPOINT} -o out.csv.gz")
    assert gzip.decompress(Path("out.csv.gz").read_bytes()).decode().splitlines()[1].startswith("007,1.5,café,0.5,")


def test_a_file_that_unpacks_past_the_limit_is_refused(estimates, monkeypatch):
    monkeypatch.setattr("unjitter.data.limits.FILE_BYTES", 1000)
    estimates(gzip.compress(b"wait_ms" + b"\n1" * 1000), MIDPOINT, fails="more than 1,000 bytes")


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_too_many_rows_are_refused_whatever_ends_them(estimates, monkeypatch, ending):
    monkeypatch.setattr("unjitter.data.limits.ROWS", 10)
    assert len(estimates(f"wait_ms{ending}" + f"1{ending}" * 10, MIDPOINT)) == 10
    monkeypatch.setattr("polars.read_csv", None)
    estimates(f"wait_ms{ending}" + f"1{ending}" * 11, MIDPOINT, fails="more than 10 rows")


@pytest.mark.parametrize("header", ["wait_ms,{}", "{},wait_ms"])
def test_a_header_past_the_limit_is_called_so(estimates, header):
    estimates(header.format("a," * 600_000 + "b") + "\n1\n", MIDPOINT, fails="within 1,048,576 bytes")


@pytest.mark.parametrize("options", ["--between 0 le", "--between le 0", "-c 0 --noise 0 1"])
def test_a_value_is_not_taken_for_a_name(estimates, options):
    estimates("le,count\n0,5\n1,7\n", options, fails="no column '0'; the header has 'le', 'count'")


@pytest.mark.filterwarnings("error")
def test_a_file_of_missing_rows_is_one_line(estimates):
    estimates("x,y\nNA,NA\n", "-c x --noise 0 y", fails="every row is missing")


def test_years_can_be_names(estimates):
    assert estimates("Prices\n2020,2021\n1,3\n", "--between 2020 2021 --method midpoint") == ["2.0"]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("a,b\n1700000000000000001.0,1700000000000000003.0\n-inf,5\n", "", ["1700000000000000002", None]),
        ("a,b\n9999-12-30,9999-12-31\n2024-01-01,9999-12-31\n", "--plot a.png", ["9999-12-31", "6012-01-01"]),
        ("a,b\n9999-12-30,9999-12-31\n2024-01-01,9999-12-31\n", "--plot a.png --by a", ["9999-12-31", "6012-01-01"]),
        ("a,b\n0100-01-01 01:00Z,9999-12-31 23:00Z\n", "--plot a.png", ["5050-01-01T00:00:00+00:00"]),
    ],
)
def test_the_farthest_values(estimates, text, options, expected):
    assert estimates(text, f"--between a b --method midpoint {options}") == expected
