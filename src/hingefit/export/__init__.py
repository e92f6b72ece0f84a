"""A model in another language. `build` makes one expression tree, and each format has a printer for it."""

from importlib import import_module

from hingefit.data.column import quoted
from hingefit.errors import InputError
from hingefit.export import build
from hingefit.model.model import Model

FORMATS = ("python", "sql", "excel", "c", "latex", "onnx")


def export(
    model: Model, format: str, *, dialect: str | None = None, interval: float | None = None, digits: int | None = None
) -> str | bytes:
    """Text, or bytes for Excel and ONNX. Only the chosen printer, with its library, is imported."""
    if format not in FORMATS:
        raise InputError(f"There is no export format {quoted(format)}. The formats are {', '.join(FORMATS)}.")
    for option, value, owner in [("dialect", dialect, "sql"), ("digits", digits, "latex")]:
        if value is not None and format != owner:
            raise InputError(f"The {option} option is for the {owner} format, not for {format}.")
    options = {name: value for name, value in [("dialect", dialect), ("digits", digits)] if value is not None}
    program = build.program(model, interval, for_people=format == "latex")
    content: str | bytes = import_module(f"hingefit.export.{format}").write(program, **options)
    return content
