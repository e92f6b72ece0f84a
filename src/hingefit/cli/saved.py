"""A model's file, in which the command line also keeps its table's codes for a gap and the roles of some columns."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from hingefit.cli.outputs import names_a_table
from hingefit.cli.tables.names import quoted
from hingefit.cli.tables.options import ReadOptions
from hingefit.errors import InputError
from hingefit.estimators.base import from_document, to_document
from hingefit.model.storage import read_document, write_document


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
    extras = {"na": list(options.na), "roles": {role: name for role, name in roles.items() if name}}
    write_document(path, to_document(estimator) | {key: value for key, value in extras.items() if value})


def load(path: Path) -> Saved:
    """Read a file that `save` or the library wrote."""
    if names_a_table(path):
        raise InputError(f"{quoted(path)} is a table where a model is expected. Name the model first, then the data.")
    if not path.is_file():
        raise InputError(
            f"There is no model file {quoted(path)}. Save one with: hingefit fit DATA --target COL --output FILE"
        )
    document = read_document(path)
    na = [str(value) for value in document.get("na", [])]
    return Saved(from_document(document, path), na, document.get("roles", {}))
