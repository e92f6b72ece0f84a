"""The files that commands write. A model's file also remembers its table's codes for a gap, and some columns."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from hingefit.cli.tables.names import quoted
from hingefit.cli.tables.options import ReadOptions
from hingefit.errors import InputError
from hingefit.estimators import base
from hingefit.files import replacing
from hingefit.model.storage import read_document, write_document

TABLE_ENDINGS = (".csv", ".tsv", ".gz", ".parquet", ".pq", ".xlsx", ".xls")


class Saved(NamedTuple):
    """A fitted estimator, the values of --na in its fit, and the columns of --weights, --time and --group."""

    estimator: Any
    na: list[str]
    roles: dict[str, str]

    def reading(self, options: ReadOptions) -> ReadOptions:
        """The options for new rows: a code for a gap is still one, unless the user now keeps it."""
        return replace(options, na=[*options.na, *(value for value in self.na if value not in options.keep)])


def save(estimator: Any, options: ReadOptions, path: Path, **roles: str | None) -> None:
    """Write a file that `hingefit.load` reads too."""
    with tempfile.TemporaryDirectory(prefix="hingefit-") as folder:
        estimator.save(scratch := Path(folder, "model.json"))
        extras = {"na": list(options.na), "roles": {role: name for role, name in roles.items() if name}}
        write_document(path, read_document(scratch) | {key: value for key, value in extras.items() if value})


def load(path: Path) -> Saved:
    """Read a file that `save` or the library wrote."""
    if path.name.lower().endswith(TABLE_ENDINGS):
        raise InputError(f"{quoted(path)} is a table where a model is expected. Name the model first, then the data.")
    if not path.is_file():
        raise InputError(
            f"There is no model file {quoted(path)}. Save one with: hingefit fit DATA --target COL --output FILE"
        )
    estimator, document = base.load(path), read_document(path)
    return Saved(estimator, [str(value) for value in document.get("na", [])], document.get("roles", {}))


def check_model_output(output: Path, data: Path) -> None:
    """As `check_output`. A table's name is refused too, since it is more likely a slip than a wish to lose it."""
    check_output(output, data)
    if output.name.lower().endswith(TABLE_ENDINGS) or str(output) == "-":
        raise InputError(f"--output saves the model, as JSON. Give it a name such as model.json, not {quoted(output)}.")


def check_output(output: Path, *inputs: Path) -> None:
    """Refuse, before any work, an output that cannot be written or that would replace or join an input."""
    for given in inputs:
        source = Path("/dev/stdin") if str(given) == "-" else given
        if source.is_file() and output.exists() and output.samefile(source):
            raise InputError(f"The output {quoted(output)} is also an input of this command. Choose another name.")
        if source.resolve() in output.resolve().parents and output.name.lower().endswith(TABLE_ENDINGS):
            raise InputError(f"The output {quoted(output)} is inside the input folder. Write it elsewhere.")
    if output.is_dir() or not output.resolve().parent.is_dir():
        with replacing(output):  # which says what is wrong
            pass
