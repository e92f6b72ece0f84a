"""Text files, however they are saved, split into the same cells."""

import csv
import gzip
import io
from datetime import datetime
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hingefit.cli.tables import delimited
from hingefit.cli.tables.options import MAX_CELL, MAX_COLUMNS, ReadOptions
from hingefit.cli.tables.source import open_source
from hingefit.errors import InputError

CLEAN = 'city,when,dose\nZürich,2024-01-15,1.5\n"Köln, Rhein",2024-02-03,\n#1,2024-03-27,-30\n'
VALUES = {
    "city": ["Zürich", "Köln, Rhein", "#1"],
    "when": [datetime(2024, 1, 15), datetime(2024, 2, 3), datetime(2024, 3, 27)],
    "dose": [1.5, None, -30],
}


def separated(sep):
    return CLEAN.replace(",", sep).replace(f"{sep} Rhein", ", Rhein")


FORMS = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "separate accents": CLEAN.replace("ü", "u\u0308"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.strip(),
    "semicolons": separated(";"),
    "tabs": separated("\t"),
    "bars": separated("|"),
    "padding": separated(" , "),
    "space after the separator": separated(", "),
    "title": "Doses, 2024\n\n" + CLEAN,
    "padded title": "Doses,,\n,,\n" + CLEAN,
    "comments": "# Exported: 2024-05-01\n# By: lab\n" + CLEAN,
    "group names": "Where,What,\n" + CLEAN,
    "separator line": "sep=;\n" + separated(";"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "empty rows": CLEAN.replace("1.5\n", "1.5\n\n  \n,,\n") + ",,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "separator after the data only": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "separator after the header only": CLEAN.replace("\n", ",\n", 1),
}


@pytest.mark.parametrize("block", [delimited.BLOCK, 7])
@pytest.mark.parametrize("form", FORMS)
def test_a_form_reads_as_the_clean_file(read, form, block, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", block)
    assert read(FORMS[form]) == VALUES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("x,y\n", "no rows of data"),
        ("x,y\n1,2\n\n3,4,5\n6,7\n", "Line 4 .* 3 cells where the table has 2"),
        ("x,y,z\n1,2\n3,4,5\n6,7,8\n", "Line 2 .* 2 cells"),
        ('x,y\n1,"a\nb"\n3\n6,c\n', "Line 4 .* 1 cell where"),
        ('x,y\n1,"a\r\nb\rc\n"\n2,d\nTotal,e\n', "totals.* line 7"),
        ("x,y\n1,5,3\n7,5,4\n2,5,9\n", "Line 2"),
        ('x,y\n1,a\n2,"b\n3,c\n', "Line 3 .* quote"),
        ('x,y\n1,"a\n2,b\n3,"c\n4,d\n', "Line 2 .* quote"),
        ('x,y\n1,a\n2,"b', "Line 3 .* quote"),
        ("x,y, x\n1,2,3\n", 'more than one column called "x"'),
        ("1,2,a\n3,4,b\n", "--no-header"),
        ("x  y\n1.5  2\n3   4\n", "--sep space"),
        ("x,y\n1,2\n".encode("utf-16-le"), "--encoding"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "gzip"),
        ("g,y\na,1\nb,2\nTotal,3\n", "totals.* line 4"),
        pytest.param("x,y\n" + "1,a\n" * 300 + "2," + "b" * (MAX_CELL + 1), "longer than the limit", id="long cell"),
        pytest.param("x," * MAX_COLUMNS + "y\n", "limit is 20,000", id="wide"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ('1.5   2.\t"a b"\n 3  ?\t"c"\n', {"sep": "space", "no_header": True}, [[1.5, 3], [2, None], ["a b", "c"]]),
        ("x:y\n1:2\n", {"sep": ":"}, [[1], [2]]),
        ("a,b\nx,y\n1,2\n", {"skip": 1}, [[1], [2]]),
        ("1,2\n3,4\n", {"skip": 0}, [[3], [4]]),
        ("x,y\nŁódź,1\n".encode("cp1250"), {"encoding": "cp1250"}, [["Łódź"], [1]]),
        ("g,y\na,1\nb,2\nTotal,3\n", {"keep": ["Total"]}, [["a", "b", "Total"], [1, 2, 3]]),
    ],
)
def test_an_option_settles_it(read, content, options, expected):
    assert list(read(content, **options).values()) == expected


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("y,2019,2020\n1,2,3\n4,5,6\n", ["y", "2019", "2020"]),
        ("Output\nland,2018,2019,2020\nfr,1,2,3\nde,4,5,6\n", ["land", "2018", "2019", "2020"]),
        ('"x","y"\n"1",5,3\n"2",6,4\n"3",2,9\n', ["column1", "x", "y"]),
        (",y\na,1\nb,2\n", ["column1", "y"]),
        ("a,b\nred,small\nblue,large\n", ["a", "b"]),
        ('"x\n(mm)",y\n1,2\n', ["x (mm)", "y"]),
        ("when\n15 Jan 2024\n16 Jan 2024\n", ["when"]),
    ],
)
def test_the_header_is_found(read, content, names):
    assert list(read(content)) == names


def test_a_blank_line_in_a_single_column_is_a_gap(read):
    assert read("x\n1\n\n3\n\n") == {"x": [1, None, 3]}


def test_a_single_column_with_decimal_commas(read):
    assert read("x\n1,5\n2\n\n3,25\n") == {"x": [1.5, 2, None, 3.25]}


def test_a_late_accent_decides_the_encoding(read):
    text = "x,y\n" + "1,a\n" * delimited.SAMPLE + "2,é\n"
    assert read(text.encode("cp1252"))["y"][-1] == read(text)["y"][-1] == "é"


def test_a_name_is_no_pattern(read, save):
    save("x,y\n0,0\n", "year=2020/a1.csv")
    assert read(save("x,y\n1,2\n", "year=2020/a[1].csv")) == {"x": [1], "y": [2]}


@settings(max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.lists(st.text('a1 ,"\n\r', max_size=5), min_size=2, max_size=2), min_size=1), st.integers(1, 60))
def test_any_cells_that_csv_writes_come_back(save, monkeypatch, rows, block):
    monkeypatch.setattr(delimited, "BLOCK", block)
    rows = [["k", *row] for row in rows]
    writer, starts = csv.writer(text := io.StringIO()), []
    for row in [["k", "a", "b"], *rows]:
        starts.append(len(text.getvalue().splitlines()) + 1)
        writer.writerow(row)
    with open_source(Path(save(text.getvalue())), ReadOptions(sep=",", skip=0)) as source:
        found = [[cell.as_py() or "" for cell in row] for c in source.cells() for row in zip(*c.columns, strict=True)]
        numbers = [number for cells in source.cells() for number in cells.numbers]
    assert found == rows
    assert numbers == starts[1:]
