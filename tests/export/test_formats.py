"""What is particular to each format: how users' values arrive in it, and what it cannot hold."""

import datetime
import io
import re
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlglot
from export.cases import AWKWARD, CASES, COLUMNS, bagged, expected
from msgspec.structs import replace

from hingefit.data.column import Column
from hingefit.errors import InputError
from hingefit.export import build, export, sql
from hingefit.export.example import example
from hingefit.model.model import Model, NormalIntervals
from hingefit.model.terms import Levels, Power


def echo(*columns):
    """A model that predicts the sum of its numbers, and one for each category at its last level."""
    terms = [(Levels(j, (len(c.levels) - 1,)) if c.levels else Power(j),) for j, c in enumerate(columns)]
    return Model(columns, tuple(terms), np.ones((len(terms), 1)))


def python(column, value):
    module = {}
    exec(export(echo(column), "python"), module)
    return module["predict"]({column.name: value})


def sqlite(column, value, name="x"):
    with closing(sqlite3.connect(":memory:")) as database:
        query = f"SELECT {export(echo(column), 'sql', dialect='sqlite')} FROM (SELECT ? AS {name})"
        return database.execute(query, [value]).fetchone()[0]


@pytest.mark.parametrize("gap", [None, np.nan, np.float32("nan"), pd.NA, pd.NaT, np.datetime64("NaT", "s"), ""])
@pytest.mark.parametrize("kind", ["number", "date"])
def test_python_knows_every_gap(gap, kind):
    assert python(Column("x", kind, fill=7.5), gap) == 7.5
    with pytest.raises(ValueError, match="cannot predict a row whose 'x'"):
        python(Column("x", kind), gap)


@pytest.mark.parametrize(
    "moment",
    [
        datetime.date(1970, 1, 3),
        "1970-01-03",
        np.datetime64("1970-01-03", "ns"),
        pd.Timestamp("1970-01-03 01:00", tz="Europe/Paris"),
    ],
)
def test_python_reads_dates(moment):
    assert python(Column("x", "date"), moment) == 2


@pytest.mark.parametrize(
    ("level", "value"),
    [(4, "4"), (4.0, np.int8(4)), ("4", 4.0), (True, 1), (True, "True"), ("2020-01-02", pd.Timestamp("2020-01-02"))],
)
def test_python_matches_levels_across_types(level, value):
    assert python(Column("x", "category", (0, level)), value) == 1


def test_python_takes_no_misspelt_name_for_a_gap():
    module = {}
    exec(export(echo(Column("x", fill=1.0)), "python"), module)
    with pytest.raises(KeyError):
        module["predict"]({"X": 3})


def test_sqlite_turns_no_text_into_zero():
    number, date = Column("x", fill=7.5), Column("x", "date", fill=7.5)
    assert [sqlite(number, value) for value in ["2.5", 3, "", "n/a", "2,5"]] == [2.5, 3, 7.5, None, None]
    assert [sqlite(date, value) for value in ["1970-01-03T01:00+01:00", "", "3 Jan"]] == [2, 7.5, None]
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        sqlite(number, 1, name="misspelt")


TYPED = [
    ("number", "CAST('NaN' AS REAL)", 7.5),
    ("number", "2000000000", 2e9),
    ("number", "CAST(1.25 AS DECIMAL(5, 2))", 1.25),
    ("date", "DATE '1970-01-03'", 2),
    ("date", "TIMESTAMPTZ '1970-01-03 01:00:00+01'", 2),
]


def typed_query(dialect, kind, value):
    return f"SELECT {export(echo(Column('x', kind, fill=7.5)), 'sql', dialect=dialect)} FROM (SELECT {value} AS x) t"


@pytest.mark.parametrize(("kind", "value", "answer"), TYPED)
def test_duckdb_types(kind, value, answer):
    with duckdb.connect() as database:
        assert database.execute(typed_query("duckdb", kind, value)).fetchone() == (answer,)


@pytest.mark.parametrize(("kind", "value", "answer"), TYPED)
def test_postgres_types(kind, value, answer, postgres):
    postgres.execute("SET TIME ZONE 'Asia/Tokyo'")
    assert postgres.execute(typed_query("PostgreSQL", kind, value)).fetchone() == (answer,)


@pytest.mark.parametrize("dialect", sql.DIALECTS)
def test_every_dialect_parses_with_its_names_and_levels_whole(dialect):
    name = "a \"b\" `c` [d] 'e'"
    columns = [Column(name, fill=0.5), *[Column(f"c{k}", "category", ("", v)) for k, v in enumerate(AWKWARD)]]
    columns += [Column("d", "date")] * (dialect in sql.SECONDS)
    (query,) = sqlglot.parse(f"SELECT {export(echo(*columns), 'sql', dialect=dialect)} FROM t", dialect)
    assert {column.name for column in query.find_all(sqlglot.exp.Column)} >= {column.name for column in columns}
    assert {text.name for text in query.find_all(sqlglot.exp.Literal, sqlglot.exp.National)} >= set(AWKWARD)


def workbook(model, level=None, **options):
    return pytest.importorskip("openpyxl").load_workbook(io.BytesIO(export(model, "excel", interval=level)), **options)


def test_users_text_is_no_formula_in_a_workbook():
    book = workbook(CASES["softmax"][0])
    assert [cell.value for cell in book["Levels"]["A"]] == ["=select", *AWKWARD]
    formulas = {(sheet.title, cell.row) for sheet in book for row in sheet for cell in row if cell.data_type == "f"}
    assert formulas == {("Predict", 5)}


@pytest.mark.parametrize("name", ["strict", "softmax", "normal", "conformal counts"])
def test_a_workbook_shows_its_results_before_it_is_recalculated(name):
    model, level = CASES[name]
    (wanted,) = expected(model, np.array([[example(column)] for column in model.columns]), level)
    rows = list(workbook(model, level, data_only=True)["Predict"].values)
    assert rows[4][rows[2].index("Results") : rows[2].index("Working")] == pytest.approx(wanted)


@pytest.mark.parametrize("model", [bagged(20_000), CASES["postcodes"][0]])
def test_formulas_keep_to_excels_limits(model):
    for formula in [cell.value for cell in workbook(model)["Predict"][5] if cell.data_type == "f"]:
        assert len(formula) <= 8192
        assert np.cumsum([0, *(1 if c == "(" else -1 for c in re.findall("[()]", formula))]).max() <= 64


def category(*levels):
    return echo(Column("x", "category", levels))


@pytest.mark.parametrize(
    ("model", "format", "options", "message"),
    [
        (echo(Column("x")), "java", {}, 'no export format "java"'),
        (echo(Column("x")), "sql", {"dialect": "prql"}, 'no SQL dialect "prql"'),
        (echo(Column("x")), "c", {"dialect": "duckdb"}, "dialect option is for the sql format"),
        (echo(Column("x"), Column("X")), "sql", {}, '"x" and "X" are one name'),
        (echo(COLUMNS[2]), "sql", {"dialect": "drill"}, '"when" holds dates'),
        (echo(Column("x\\")), "sql", {"dialect": "bigquery"}, "backslash"),
        (category("a\0b"), "sql", {}, "NUL character"),
        (category("a\0b"), "c", {}, "NUL character"),
        (category("", None), "excel", {}, '"x" has both gaps and empty text'),
        (category("", None), "onnx", {}, '"x" has both gaps and empty text'),
        (category(2**60, 2**60 + 1), "excel", {}, '"x" has levels that are the same'),
        (category(2**60, 2**60 + 1), "onnx", {}, '"x" has levels that are the same'),
        (category("a" * 40_000), "excel", {}, "characters of an Excel cell"),
        (echo(*[Column(f"x{j}") for j in range(9000)]), "excel", {}, "columns of an Excel sheet"),
        (
            replace(echo(Column("x")), intervals=NormalIntervals(np.ones((1, 1)), np.array([np.nan]), 0)),
            "python",
            {"interval": 0.9},
            "no residual degrees of freedom",
        ),
    ],
)
def test_refusals(model, format, options, message):
    if format == "onnx":
        pytest.importorskip("onnx")
    with pytest.raises(InputError, match=message):
        export(model, format, **options)


def test_sizes_are_limited(monkeypatch):
    monkeypatch.setattr(sql, "MAX_CHARACTERS", 10_000)
    with pytest.raises(InputError, match="more than 10,000 characters of SQL"):
        export(CASES["softmax"][0], "sql")
    monkeypatch.setattr(build, "MAX_LEVERAGE_NUMBERS", 100)
    with pytest.raises(InputError, match="without intervals"):
        export(CASES["normal"][0], "c", interval=0.9)
