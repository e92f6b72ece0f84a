"""The command predict, and the formats that it writes."""

import io
import os
from datetime import date, datetime, time
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import statsmodels.formula.api as smf
from pytest import approx  # noqa: PT013

import hingefit
from hingefit.cli.tables import delimited, write

NEW = 'note,G,zip,x\n"=1+1",b,01234,2\n" a, ""b""\nc",a,,1.50\n'


@pytest.fixture
def model(cli, save):
    """y = 2x + 10 [g = b], for x from 0 to 9."""
    rows = "".join(f"{x},{g},{2 * x + 10 * (g == 'b')}\n" for x in range(10) for g in "ab")
    cli("fit", save(f"x,g,y\n{rows}", "train.csv"), "-t", "y", "--model", "linear", "--na=-200", "-o", "m.json")
    return "m.json"


def rows(done):
    return pd.read_csv(io.StringIO(done.stdout))


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.csv.gz", "out.parquet", "OUT.XLSX"])
def test_the_cells_are_unchanged(cli, save, model, name):
    cli("predict", model, save(NEW), "--output", name)
    if name.endswith(".parquet"):
        table = pd.read_parquet(name).fillna("")
    elif name.endswith(".XLSX"):
        table = pd.read_excel(name, dtype=str, keep_default_na=False, engine="openpyxl")
    else:
        table = pd.read_csv(name, sep="\t" if "tsv" in name else ",", dtype=str, keep_default_na=False)
    assert table.pop("prediction").astype(float).tolist() == approx([14, 3])
    assert table.to_dict("list") == {
        "note": ["=1+1", ' a, "b"\nc'],
        "G": ["b", "a"],
        "zip": ["01234", ""],
        "x": ["2", "1.50"],
    }


def test_a_workbook_holds_no_formula_and_keeps_types(cli, model):
    pq.write_table(pa.table({"=a": ["=1+1"], "day": [date(2024, 1, 2)], "id": [2**60], "x": [1], "g": ["a"]}), "t.pq")
    cli("predict", model, "t.pq", "-o", "out.xlsx")
    header, row = openpyxl.load_workbook("out.xlsx").active.rows
    assert [cell.value for cell in row] == ["=1+1", datetime(2024, 1, 2), str(2**60), 1, "a", approx(2)]
    assert header[0].data_type == row[0].data_type == "s"


def test_rows_unlike_training_are_marked_and_counted(cli, model, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 4)
    done = cli("predict", model, "-", stdin="x,g\n1,a\n20,a\n,a\n1,c\n-200,b\n30,b\n")
    table = rows(done)
    assert table.prediction.fillna(-1).tolist() == approx([2, 40, -1, -1, -1, 70])
    assert table.remark.fillna("").tolist() == [
        "",
        "x out of range",
        "no x",
        "a new level of g",
        "no x",
        "x out of range",
    ]
    assert '2 rows with x out of range (first: "20" in line 3 of standard input)' in done.stderr
    assert '1 row with a new level of g (first: "c" in line 5' in done.stderr


def test_mars_predicts_every_row_as_the_library_does(cli, cars):
    cli("fit", cars, "-t", "mpg", "-o", "m.json")
    table = pd.read_csv(cars)
    table.loc[0, "origin"] = "Mars"
    table.to_csv("new.csv", index=False)
    fitted = hingefit.load("m.json")
    with pytest.warns(UserWarning, match="Mars"):
        expected = fitted.predict(table[fitted.feature_names_in_])
    assert rows(cli("predict", "m.json", "new.csv")).prediction.tolist() == approx(expected)


def test_intervals_agree_with_statsmodels(cli, cars):
    cli("fit", cars, "-t", "mpg", "--feature", "weight", "--model", "linear", "-o", "m.json")
    table = pd.read_csv(cars)
    expected = smf.ols("mpg ~ weight", table).fit().get_prediction(table).conf_int(obs=True, alpha=0.1)
    assert rows(cli("predict", "m.json", cars, "--interval", 0.9))[["lower", "upper"]].to_numpy() == approx(expected)


def test_a_column_is_read_as_in_training(cli):
    X = pd.DataFrame({"code": ["1", "A", " b", "NA"] * 2, "size": pd.Categorical([4] * 4 + [6] * 4)})
    hingefit.MultipleLinearRegression().fit(X, [1, 2, 3, 4, 11, 12, 13, 14]).save("m.json")
    assert rows(cli("predict", "m.json", "-", stdin="code,size\n1,6.0\n")).prediction.tolist() == approx([11])
    assert rows(cli("predict", "m.json", "-", stdin="code,size\nb,4\nNA,4\n")).prediction.tolist() == approx([3, 4])


@pytest.mark.parametrize("limit", ["1kB", "1GB"])
def test_an_unused_column_settles_a_doubt(cli, model, limit):
    done = cli("predict", model, "-", "--memory-limit", limit, stdin="x;g;other\n1,250;a;2,5\n1,500;c;3\n")
    assert rows(done).prediction.fillna(-1).tolist() == approx([2.5, -1])


def test_a_row_gets_all_its_remarks(cli, model):
    table = rows(cli("predict", model, "-", stdin="x,g\n20,c\n1,c\n"))
    assert table.remark.tolist() == ["x out of range; a new level of g", "a new level of g"]


def test_truth_values_as_a_database_saves_them(cli, save):
    cli("fit", save("b,y\nTRUE,5\nFALSE,1\nTRUE,5\nFALSE,1\n"), "-t", "y", "--model", "linear", "-o", "m.json")
    assert rows(cli("predict", "m.json", "-", stdin="b\n1\n0\n")).prediction.tolist() == approx([5, 1])


def test_percentages_are_not_taken_for_fractions(cli, save):
    cli("fit", save("x,y\n0.1,1\n0.3,3\n0.9,9\n"), "-t", "y", "--model", "linear", "-o", "m.json")
    assert "holds percentages" in cli("predict", "m.json", "-", stdin="x\n35%\n", status=2).stderr
    assert rows(cli("predict", "m.json", "-", stdin="x\n1.2%\n")).prediction.tolist() == approx([12])


def test_stored_numbers_are_read_by_the_date_pattern(cli, save):
    cli("fit", save("x,y\n2024-01-30,1\n2024-01-31,2\n2024-02-02,4\n"), "-t", "y", "--model", "linear", "-o", "m.json")
    pq.write_table(pa.table({"x": [20240201]}), "t.pq")
    assert rows(cli("predict", "m.json", "t.pq", "--date-format", "%Y%m%d")).prediction.tolist() == approx([3])
    pq.write_table(pa.table({"x": [45297]}), "t.pq")
    for options in [], ["--date-format", "%d%m%Y"]:
        assert "should hold dates" in cli("predict", "m.json", "t.pq", *options, status=2).stderr


def test_a_sheets_times_of_day_stay_times(cli, model):
    book = openpyxl.Workbook()
    for row in ["at", "x", "g"], [time(6, 30), 1, "a"], [time(0), 2, "a"]:
        book.active.append(row)
    book.save("t.xlsx")
    assert rows(cli("predict", model, "t.xlsx"))["at"].tolist() == ["06:30:00", "00:00:00"]
    cli("predict", model, "t.xlsx", "-o", "out.xlsx")
    assert openpyxl.load_workbook("out.xlsx").active["A2"].value == time(6, 30)


def test_a_read_only_file_is_not_replaced(cli, save, model, monkeypatch):
    kept = save("before", "out.csv")
    monkeypatch.setattr(
        os, "access", lambda path, mode: (Path(path), mode) != (kept, os.W_OK)
    )  # root may write anything
    assert "read-only" in cli("predict", model, save(NEW), "-o", kept, status=2).stderr
    assert kept.read_text() == "before"


def test_an_existing_prediction_is_kept(cli, model):
    table = rows(cli("predict", model, "-", stdin="x,g,prediction\n1,a,7\n"))
    assert table.iloc[0, 2:].to_dict() == approx({"prediction": 7, "prediction_2": 2})


def test_a_folder_whose_types_differ(cli, save, model):
    save("x,g\n1.5,a\n", "d/a.csv")
    pq.write_table(pa.table({"g": ["b"], "x": [2]}), "d/b.parquet")
    save("", "d/c.xlsx")
    assert 'Parquet: "c.xlsx"' in cli("predict", model, "d", "-o", "out.parquet").stderr
    assert pq.read_table("out.parquet").to_pydict() == {
        "x": ["1.5", "2"],
        "g": ["a", "b"],
        "prediction": approx([3, 14]),
    }
    assert "inside the input folder" in cli("predict", model, "d", "-o", "d/out.csv", status=2).stderr


@pytest.mark.parametrize(
    ("content", "output", "message"),
    [
        ("x\n1\n", "out.xlsx", 'no column "g"'),
        ("x,g\nten,a\n", "out.xlsx", '"ten" in line 2'),
        ("x,g\n1,a\n2,a\n3,a\n", "out.xlsx", "A sheet holds"),
        (NEW, "t.csv", "also an input"),
        (NEW, "link.csv", "also an input"),
        (NEW, "m.json", "also an input"),
        (NEW, "out.xls", "the formats are"),
        (NEW, "out.csv.bz2", "the formats are"),
        (NEW, "out.parquet.gz", "the formats are"),
    ],
)
def test_a_failure_changes_no_file(cli, save, model, monkeypatch, content, output, message):
    monkeypatch.setattr(write, "SHEET_ROWS", 3)
    Path("link.csv").symlink_to(save(content))
    save("before", "out.xlsx")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in cli("predict", model, "t.csv", "-o", output, status=2).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
