import io
import sys
import zipfile
from pathlib import Path

import duckdb
import pytest

from hingefit.cli.export import run
from hingefit.errors import InputError


@pytest.fixture
def model(cli, cars):
    cli("fit", cars, "-t", "mpg", "--model", "linear", "--feature", "weight", "--feature", "origin", "-o", "m.json")
    return "m.json"


def test_sql_predicts_what_the_command_predicts(cli, cars, model):
    cli("predict", model, cars, "--interval", 0.9, "-o", "p.csv")
    sql = cli("export", model, "--to", "sql", "--interval", 0.9).stdout
    with duckdb.connect() as database:
        found = database.execute(f"SELECT {sql} FROM 'p.csv'").df()
        wanted = database.execute("SELECT prediction, lower, upper FROM 'p.csv'").df()
    assert list(found) == list(wanted)
    assert found.to_numpy() == pytest.approx(wanted.to_numpy())


def test_the_ending_gives_the_format(cli, model):
    assert cli("export", model, "-o", "m.xlsx").stdout == ""
    assert "xl/workbook.xml" in zipfile.ZipFile("m.xlsx").namelist()
    cli("export", model, "-o", "m.sql", "--dialect", "sqlite")
    assert "`weight`" in Path("m.sql").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Say which format"),
        (["--to", "excel"], "--output model.xlsx"),
        (["--to", "java"], 'no export format "java"'),
        (["--to", "c", "-o", "m.json"], "also an input"),
        (["--to", "sql", "-o", "cars.csv"], "a name for a table"),
        (["--to", "onnx", "-o", "-"], "--output model.onnx"),
        (["--to", "python", "--digits", "3"], "for the latex format"),
    ],
)
def test_mistakes(cli, model, arguments, message):
    assert message in cli("export", model, *arguments, status=2).stderr


def test_codes_for_gaps_are_pointed_out(cli, save):
    table = save("x,y\n1,2\n2,4\n-9,5\n3,7\n4,8\n")
    cli("fit", table, "--target", "y", "--model", "linear", "--na", "-9", "-o", "m.json")
    assert 'read "-9" as a gap' in cli("export", "m.json", "--to", "c").stderr


def test_control_characters_reach_a_pipe_but_no_terminal(cli, save, monkeypatch):
    table = save("x,y\n" + "a\x1b[2J,1\nb,5\na\x1b[2J,2\nb,6\n" * 3)
    cli("fit", table, "--target", "y", "--model", "linear", "-o", "m.json")
    assert "'a\x1b[2J'" in cli("export", "m.json", "--to", "sql").stdout
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stdout", terminal)
    with pytest.raises(InputError, match="control characters"):
        run(Path("m.json"), "sql", None, None, None, None)
