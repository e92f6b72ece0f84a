"""Runs an export in the program that it is for. Each gives, for each row, a list of results, or None if refused."""

import datetime
import io
import math
import shutil
import sqlite3
import subprocess

import duckdb
import numpy as np
import pytest

from hingefit.data.column import label
from hingefit.export import build, export
from hingefit.export.tree import holds_text


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=300, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def in_python(model, rows, level):
    module = {}
    exec(export(model, "python", interval=level), module)

    def predict(row):
        try:
            result = module["predict"](row)
        except ValueError:
            return None
        return list(result.values()) if isinstance(result, dict) else [result]

    return list(map(predict, rows))


def in_duckdb(model, rows, level):
    with duckdb.connect() as database:
        return in_database(database, "duckdb", model, rows, level)


def in_sqlite(model, rows, level):
    rows = [{k: str(v) if isinstance(v, datetime.date) else v for k, v in row.items()} for row in rows]
    database = sqlite3.connect(":memory:")
    try:
        return in_database(database, "sqlite", model, rows, level)
    finally:
        database.close()


def in_database(database, dialect, model, rows, level):
    fields = ", ".join('"{}" {}'.format(c.name.replace('"', '""'), _sql_type(c)) for c in model.columns)
    database.execute(f"CREATE TEMPORARY TABLE t (position INTEGER, {fields})")
    marks = ", ".join(["%s" if dialect == "postgres" else "?"] * (len(model.columns) + 1))
    for position, row in enumerate(rows):
        database.execute(f"INSERT INTO t VALUES ({marks})", [position, *row.values()])
    query = f"SELECT {export(model, 'sql', dialect=dialect, interval=level)} FROM t ORDER BY position"
    return [None if set(row) == {None} else list(row) for row in database.execute(query).fetchall()]


def _sql_type(column):
    if holds_text(column.levels):
        return "TEXT"
    if column.levels and isinstance(column.levels[0], bool):
        return "BOOLEAN"
    return "TIMESTAMP" if column.kind == "date" else "DOUBLE PRECISION"


def in_c(model, rows, level, folder):
    tree = build.program(model, level)
    cells = [", ".join(_c_value(column, row[column.name]) for column in tree.columns) for row in rows]
    # A result is a double, or a struct of doubles that may start with a label.
    main = f"""
        #include <stdio.h>
        int main(void) {{
            const struct row rows[] = {{{", ".join("{" + row + "}" for row in cells)}}};
            for (int i = 0; i < {len(rows)}; i++) {{
                union {{ __typeof__(predict(rows)) all; const char *label; double numbers[{len(tree.outputs)}]; }} u;
                u.all = predict(rows + i);
                for (int k = 0; k < {len(tree.outputs)}; k++)
                    if (k == 0 && {int(bool(model.classes))}) printf("%s\\t", u.label ? u.label : "nan");
                    else printf("%.17g\\t", u.numbers[k]);
                puts("");
            }}
        }}"""
    (folder / "model.c").write_text(export(model, "c", interval=level) + main, encoding="utf-8")
    run(program("gcc"), "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "model.c", "-lm", cwd=folder)
    lines = [line.split("\t")[:-1] for line in run(folder / "a.out").splitlines()]
    start = bool(model.classes)
    return [None if set(line) == {"nan"} else line[:start] + list(map(float, line[start:])) for line in lines]


def _c_value(column, value):
    if column.kind == "category":
        return "NULL" if value is None else '"' + "".join(f"\\{byte:03o}" for byte in label(value).encode()) + '"'
    return repr(_number(value)).replace("nan", "NAN").replace("inf", "INFINITY")


def _number(value):
    if isinstance(value, datetime.datetime):
        return (value - datetime.datetime(1970, 1, 1)) / datetime.timedelta(days=1)
    return math.nan if value is None else float(value)


def in_onnx(model, rows, level):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    content = export(model, "onnx", interval=level)
    onnx.checker.check_model(content, full_check=True)
    session = runtime.InferenceSession(content)
    feed = {
        given.name: np.array([row[given.name] or "" for row in rows], dtype=object)
        if given.type == "tensor(string)"
        else np.array([_number(row[given.name]) for row in rows])
        for given in session.get_inputs()
    }
    results = zip(*[output.tolist() for output in session.run(None, feed)], strict=True)
    return [None if all(cell == "" or cell != cell for cell in row) else list(row) for row in results]


def in_libreoffice(jobs, folder):
    """Takes many (model, rows, level) by name, because LibreOffice is slow to start."""
    office, openpyxl = program("soffice"), pytest.importorskip("openpyxl")
    files = {name: folder / f"{k}.xlsx" for k, name in enumerate(jobs)}
    for name, (model, rows, level) in jobs.items():
        book = openpyxl.load_workbook(io.BytesIO(export(model, "excel", interval=level)))
        _copy_down(book["Predict"], build.program(model, level).columns, rows)
        book.save(files[name])  # without stored results
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    run(office, profile, "--headless", "--convert-to", "xlsx", "--outdir", folder / "out", *files.values())
    results = {}
    for name, (model, _, level) in jobs.items():
        tree = build.program(model, level)
        sheet = openpyxl.load_workbook(folder / "out" / files[name].name, data_only=True)
        rows = [row[len(tree.columns) :][: len(tree.outputs)] for row in list(sheet["Predict"].values)[4:]]
        results[name] = [None if set(row) == {"#N/A"} else list(row) for row in rows]
    return results


def _copy_down(sheet, columns, rows):
    from openpyxl.formula.translate import Translator

    formulas = [(cell.column, Translator(cell.value, cell.coordinate)) for cell in sheet[5][len(columns) :]]
    for offset, row in enumerate(rows):
        for j, column in enumerate(columns, start=1):
            cell, value = sheet.cell(5 + offset, j), row[column.name]
            cell.value = "infinity" if value == math.inf else value  # a sheet has none, so this row tries text
            if isinstance(value, str):
                cell.data_type = "s"
        for j, formula in formulas:
            sheet.cell(5 + offset, j, formula.translate_formula(row_delta=offset))


def assert_same(found, wanted, classes):
    assert [row is None for row in found] == [row is None for row in wanted]
    pairs = [(got, want) for got, want in zip(found, wanted, strict=True) if want]
    assert len(pairs) > 5
    for got, want in pairs:
        if classes:
            assert got[0] in (want[0], label(want[0]))
        assert got[bool(classes) :] == pytest.approx(want[bool(classes) :], rel=1e-11, abs=1e-11)
