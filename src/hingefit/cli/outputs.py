"""Refusing, before any work, an output that cannot be written or whose name is more likely a slip than a wish."""

from pathlib import Path

from hingefit.cli.tables.names import quoted
from hingefit.errors import InputError
from hingefit.files import check_writable

TABLE_ENDINGS = (".csv", ".tsv", ".gz", ".parquet", ".pq", ".xlsx", ".xls")


def names_a_table(path: Path) -> bool:
    return path.name.lower().endswith(TABLE_ENDINGS)


def file_or_none(output: Path | None) -> Path | None:
    """`-` is standard output."""
    return None if str(output) == "-" else output


def check_output(output: Path, *inputs: Path) -> None:
    """It must neither replace an input nor join an input folder."""
    for given in inputs:
        source = Path("/dev/stdin") if str(given) == "-" else given
        if source.is_file() and output.exists() and output.samefile(source):
            raise InputError(f"The output {quoted(output)} is also an input of this command. Choose another name.")
        if source.resolve() in output.resolve().parents and names_a_table(output):
            raise InputError(f"The output {quoted(output)} is inside the input folder. Write it elsewhere.")
    check_writable(output)


def check_model_output(output: Path, data: Path) -> None:
    check_output(output, data)
    if names_a_table(output) or str(output) == "-":
        raise InputError(f"--output saves the model, as JSON. Give it a name such as model.json, not {quoted(output)}.")


def check_report_output(output: Path, data: Path, model: Path | None) -> None:
    check_output(output, data, *([model] if model else []))
    if model and output.resolve() == model.resolve():
        raise InputError(f"The model and the report cannot both be written to {quoted(output)}.")
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is a web page. Give it a name such as report.html, not {quoted(output)}.")
