"""Workbooks, Parquet and folders."""

from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hingefit.cli.tables import delimited
from hingefit.cli.tables.options import ReadOptions
from hingefit.cli.tables.table import open_table
from hingefit.errors import InputError


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("t.xlsx")
    return Path("t.xlsx")


def parquet(name="t.parquet", **columns):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), name)
    return Path(name)


def test_a_sheet_keeps_every_digit_among_text(read):
    rows = [
        [],
        [None, "Report"],
        [None, "x", "zip", "when", "ok"],
        [None, 1 / 3, "01234", date(2024, 1, 2), True],
        [],
        [None, "n/a", "90210", "3 Jan 2024", False],
        [None, 1.25e-12, "01234", None, None],
    ]
    assert read(workbook(Notes=[["Read me"], ["first"]], Data=rows)) == {
        "x": [1 / 3, None, 1.25e-12],
        "zip": ["01234", "90210", "01234"],
        "when": [datetime(2024, 1, 2), datetime(2024, 1, 3), None],
        "ok": ["True", "False", None],
    }


def test_sheets_are_chosen_by_name_or_number(read):
    path = workbook(One=[["x", "y"], [1, 2]], Two=[["x", "y"], [3, 4]])
    assert read(path)["x"] == [1]
    assert read(path, sheet="two")["x"] == read(path, sheet="2")["x"] == [3]
    with pytest.raises(InputError, match='Did you mean "Two"'):
        read(path, sheet="Twoo")


def test_a_stray_word_is_named_by_the_row_of_the_sheet(read):
    with pytest.raises(InputError, match='"oops" in row 5'):
        read(workbook(Data=[[], ["x", "y"], [1, 1], [2, 1], ["oops", 1]]))


@pytest.mark.parametrize("make", [lambda: workbook(Data=[["x"], [1]]), lambda: parquet(x=[1])])
def test_a_truncated_file(read, make):
    with pytest.raises(InputError, match="damaged"):
        read(make().read_bytes()[:-40])


def test_parquet_types(read):
    path = parquet(
        whole=pa.array([1, None], pa.int8()),
        real=[float("nan"), 0.1],
        money=[Decimal("1.25"), None],
        day=[date(2024, 1, 2), None],
        zoned=pa.array([datetime(2024, 1, 2, 3, tzinfo=UTC), None], pa.timestamp("ns", "Asia/Tokyo")),
        level=pa.array(["a", "b"], pa.large_string()).dictionary_encode(),
        digits=["1.5", "NA"],
    )
    assert read(path) == {
        "whole": [1, None],
        "real": [None, 0.1],
        "money": [1.25, None],
        "day": [datetime(2024, 1, 2), None],
        "zoned": [datetime(2024, 1, 2, 3), None],
        "level": ["a", "b"],
        "digits": [1.5, None],
    }
    with pytest.raises(InputError, match=r'"nested" .* does not hold numbers'):
        read(parquet(nested=[[1], [2]]))


def test_a_folder_is_one_table(read, save):
    save("x,g\n1,a\n", "d/year=2020/a.csv")
    save("G;x\nb;2,5\n", "d/year=2021/b.csv")
    save("x,g\n", "d/year=2021/c.csv")
    save("", "d/_SUCCESS")
    parquet("d/year=2022/d.parquet", x=[3], g=["a"])
    assert read(Path("d")) == {"x": [1, 2.5, 3], "g": ["a", "b", "a"], "year": [2020, 2021, 2022]}


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"x": ["many"]}, r'"x".*"many" in row 1 of "d.b.parquet"'),
        ({"x": [date(2024, 1, 1)]}, r'"x".*"2024-01-01" in row 1 of "d.b.parquet"'),
        ({"x": [1], "z": [1]}, 'only one has "z"'),
    ],
)
def test_files_that_differ_are_named(read, other, message):
    parquet("d/a.parquet", x=[1.5, 2.5])
    parquet("d/b.parquet", **other)
    with pytest.raises(InputError, match=message):
        read(Path("d"))


def test_the_stream_has_the_same_rows_in_small_batches(read, cars, monkeypatch):
    whole = read(cars)
    monkeypatch.setattr(delimited, "BLOCK", 2000)
    with open_table(cars, ReadOptions(), hold=0) as table:
        batches = list(table.batches([table.column(name) for name in table.names]))
    assert max(map(len, batches)) < 50
    assert pa.Table.from_batches(batches).to_pydict() == whole


def test_a_code_for_a_gap_in_single_precision(cli):
    x = pa.array([-999.9, -999.9, *range(20)], pa.float32())
    pq.write_table(pa.table({"x": x, "y": range(22)}), "t.pq")
    fit = ["fit", "t.pq", "-t", "y", "--model", "linear", "--json"]
    assert "pass --na=-999.9." in cli(*fit, status=2).stderr
    assert cli(*fit, "--na=-999.9")["rows"] == 20
    assert cli(*fit, "--keep=-999.9")["rows"] == 22
