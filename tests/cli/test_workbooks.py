import tracemalloc
import zipfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import polars as pl
import pytest
import xlsxwriter

MIDPOINT = "-c x --noise 0 2 --method midpoint"


def save(*rows, **cells):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for address, cell in cells.items():
        book.active[address] = cell
    book.save("in.xlsx")
    return book


def denoised(unjitter, options=MIDPOINT):
    unjitter(f"denoise in.xlsx {options} -o out.parquet")
    return pl.read_parquet("out.parquet")


def change(part, old, new):
    with zipfile.ZipFile("in.xlsx") as packed:
        parts = {name: packed.read(name) for name in packed.namelist()}
    assert old in parts[part]
    with zipfile.ZipFile("in.xlsx", "w") as packed:
        for name, content in parts.items():
            packed.writestr(name, content.replace(old, new) if name == part else content)


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1,5", 1.234, 2.345], "--noise -1 1", [1.5, 1.234, 2.345]),
        (["1.234", 1.234], "--noise -1 1 --decimal ,", [1234, 1.234]),
        (["1700000000000000003", 1.7e18], "--noise -1 1", [1700000000000000003, 17 * 10**17]),
        (
            ["13/02/2024 10:00", datetime(2024, 1, 2, 3)],
            "--noise -1h 1h",
            [datetime(2024, 2, 13, 10), datetime(2024, 1, 2, 3)],
        ),
        (["NA", datetime(2024, 1, 2, 3)], "--noise -1h 1h", [None, datetime(2024, 1, 2, 3)]),
        (["NA", datetime(2024, 1, 2)], "--noise -1d 1d", [None, date(2024, 1, 2)]),
        (["9:30", time(8)], "--noise -1h 1h", [time(9, 30), time(8)]),
    ],
)
def test_typed_cells_keep_their_value_beside_text(unjitter, cells, options, expected):
    save(["x"], *([cell] for cell in cells))
    found = denoised(unjitter, f"-c x --method midpoint {options}")["estimate"].to_list()
    assert found == (pytest.approx(expected) if isinstance(expected[-1], float) else expected)


def test_a_number_among_dates_is_named(unjitter):
    save(["x"], ["2024-01-02"], ["2024-01-03"], [45000])
    unjitter("denoise in.xlsx -c x --noise 0 2d", fails="row 3 (line 4)")
    save(["x"], [True], [2])
    unjitter(f"denoise in.xlsx {MIDPOINT}", fails="'True' is not a number")


def test_a_formula_with_no_value_is_named(unjitter):
    save(["a", "b", "x"], [1, 2, 3], [1, "=A3+1", 4])
    unjitter("denoise in.xlsx --between a b", fails="cell B3")
    unjitter(f"denoise in.xlsx {MIDPOINT} -o out.csv", fails="cell B3")
    unjitter(f"distribution in.xlsx {MIDPOINT} -o out.csv")


def test_a_zero_is_a_formulas_value_only_if_a_spreadsheet_worked_it_out(unjitter):
    with xlsxwriter.Workbook("in.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["x", 3, "=A2*0"])
    unjitter(f"denoise in.xlsx {MIDPOINT}", fails="cell A3")
    change("xl/workbook.xml", b' fullCalcOnLoad="1"', b"")
    assert denoised(unjitter)["estimate"].to_list() == [2, -1]
    change("xl/worksheets/sheet1.xml", b"><f>A2*0</f><v>0</v>", b' t="str"><f>""</f><v></v>')
    assert denoised(unjitter)["estimate"].to_list() == [2]


@pytest.mark.parametrize("text", ["two\r\nlines", "_x000D_", "First_x0020_Name", "x005F_", "\x01"])
def test_escaped_text_is_kept(unjitter, text):
    with xlsxwriter.Workbook("in.xlsx") as book:
        page = book.add_worksheet()
        page.write_row(0, 0, ["x", "note"])
        page.write_row(1, 0, [1, text])
    assert denoised(unjitter)["note"].item() == text
    unjitter(f"denoise in.xlsx {MIDPOINT} -o out.xlsx")
    unjitter(f"distribution out.xlsx {MIDPOINT} --by note -o again.parquet")
    assert pl.read_parquet("again.parquet")["note"][0] == text


@pytest.mark.parametrize("address", ["XFD20001", "XFD1048576", "D9"])
def test_a_stray_cell_costs_nothing(unjitter, address):
    book = save(["x", None, "y"], [1, "a"], [], [3, "b"], [None, "c"])
    clean = denoised(unjitter)
    book.active[address] = "note"
    for row in range(1, 300):
        book.active.cell(row + 10, 16384).number_format = "0.00"
    book.save("in.xlsx")
    tracemalloc.start()
    found, (_, peak) = denoised(unjitter), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found.equals(clean)
    assert found.height == 4
    assert peak < 5e6
    assert f"Passed over {address}, outside" in unjitter(f"denoise in.xlsx {MIDPOINT}").out


def test_lap_times_are_durations(unjitter):
    book = save(["x"], [754.5 / 86400])
    for form in ("mm:ss.0", "mm:ss", "[h]:mm:ss"):
        book.active["A2"].number_format = form
        book.save("in.xlsx")
        assert denoised(unjitter, "-c x --noise 0 1s --method midpoint")["estimate"].item() == timedelta(seconds=754)


def test_decimals_stay_numbers_if_a_spreadsheet_can_hold_them(unjitter):
    prices = [Decimal("19.99"), Decimal("12345678901234567.89")]
    pl.DataFrame({"x": [1, 2], "price": prices}).write_parquet("in.parquet")
    unjitter(f"denoise in.parquet {MIDPOINT} -o out.xlsx")
    assert [row[1] for row in openpyxl.load_workbook("out.xlsx").active.values] == ["price", 19.99, str(prices[1])]


@pytest.mark.parametrize("damage", [b"<v>one</v>", b"<v>1"])
def test_a_damaged_workbook_is_one_line(unjitter, damage):
    save(["x"], [1])
    change("xl/worksheets/sheet1.xml", b"<v>1</v>", damage)
    unjitter(f"denoise in.xlsx {MIDPOINT}", fails="damaged")
