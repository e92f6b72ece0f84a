"""The `export` command."""

import sys
from pathlib import Path

from hingefit.cli import saved
from hingefit.cli.outputs import check_output, file_or_none, names_a_table
from hingefit.cli.tables.names import quoted
from hingefit.cli.terminal import note, plain
from hingefit.errors import InputError

ENDINGS = {".py": "python", ".sql": "sql", ".xlsx": "excel", ".c": "c", ".tex": "latex", ".onnx": "onnx"}
BINARY = {"excel": "model.xlsx", "onnx": "model.onnx"}


def run(
    model: Path, format: str | None, output: Path | None, dialect: str | None, level: float | None, digits: int | None
) -> None:
    """Print the export, or write it to `output`, whose ending may stand for the format."""
    output = file_or_none(output)
    implied = ENDINGS.get(output.suffix.lower()) if output else None
    format = format.lower() if format else implied
    if not format:
        raise InputError(f"Say which format with --to: {', '.join(ENDINGS.values())}.")
    if output:
        check_output(output, model)
        if names_a_table(output) and implied != format and format in ENDINGS.values():
            raise InputError(f"{quoted(output)} is a name for a table, not for the {format} export. Choose another.")
    elif format in BINARY:
        raise InputError(f"The {format} format is not text. Name a file for it, such as --output {BINARY[format]}.")
    fitted = saved.load(model)
    content = fitted.estimator.export(format, output, dialect=dialect, interval=level, digits=digits)
    if fitted.na:
        note(f"The fit read {', '.join(map(quoted, fitted.na))} as a gap. The export does not: give it real gaps.")
    if output:
        note(f"Wrote {quoted(output)}.")
    elif sys.stdout.isatty() and plain(content) != content:  # spelling them out would change what the SQL matches
        raise InputError("The export holds control characters, which a terminal would obey. Name a file with --output.")
    else:
        sys.stdout.buffer.write(content.encode())
