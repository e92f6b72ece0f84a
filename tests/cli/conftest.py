import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from hingefit.cli.app import app
from hingefit.cli.options import Roles
from hingefit.cli.tables.options import ReadOptions
from hingefit.cli.tables.table import open_table
from hingefit.cli.training import read_training


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cars():
    return Path(__file__).parents[2] / "examples" / "cars.csv"


@pytest.fixture
def save():
    """Writes text or bytes to a file, and gives its path."""

    def write(content, name="t.csv"):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(save):
    """Every column of a path or of a file's content, as lists."""

    def columns(content, categorical=(), **options):
        path = content if isinstance(content, Path) else save(content)
        with open_table(path, ReadOptions(**options), categorical) as table:
            return table.read([table.column(name) for name in table.names]).to_pydict()

    return columns


@pytest.fixture
def train(save):
    """What a fit of the column y would be given."""

    def training(content, feature=(), **options):
        with open_table(save(content), ReadOptions(**options)) as table:
            return read_training(table, Roles(["y"], feature))

    return training


@pytest.fixture
def cli():
    """Runs a command in this process, and checks its exit status."""

    def run(*arguments, status=0, stdin=None):
        done = CliRunner().invoke(app, list(map(str, arguments)), input=stdin, catch_exceptions=False)
        assert done.exit_code == status, done.stderr
        return json.loads(done.stdout) if "--json" in arguments and status == 0 else done

    return run
