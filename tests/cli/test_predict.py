"""The command predict, and the formats that it writes."""

import io
from datetime import date, datetime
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


def test_an_existing_prediction_is_kept(cli, model):
    table = rows(cli("predict", model, "-", stdin="x,g,prediction\n1,a,7\n"))
    assert table.iloc[0, 2:].to_dict() == approx({"prediction": 7, "prediction_2": 2})


def test_a_folder_whose_types_differ(cli, save, model):
    save("x,g\n1.5,a\n", "d/a.csv")
    pq.write_table(pa.table({"g": ["b"], "x": [2]}), "d/b.parquet")
    cli("predict", model, "d", "-o", "out.parquet")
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
    ],
)
def test_a_failure_changes_no_file(cli, save, model, monkeypatch, content, output, message):
    monkeypatch.setattr(write, "SHEET_ROWS", 3)
    Path("link.csv").symlink_to(save(content))
    save("before", "out.xlsx")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in cli("predict", model, "t.csv", "-o", output, status=2).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
