"""What every command shares: groups of options, and how a user's mistake ends the program."""

import dataclasses
import functools
import inspect
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Annotated, Any, get_args

import typer
from typer.core import TyperCommand

from hingefit.cli.tables.options import ReadOptions
from hingefit.errors import InputError

MISTAKE = 2  # the exit status


class Sectioned(TyperCommand):
    """Plain help with the options under their headings, which Typer itself gives only through Rich."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        reading = {field.name for field in dataclasses.fields(ReadOptions)}
        sections = defaultdict(list)
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                usual = "Reading the file" if parameter.name in reading else f"{parameter.param_type_name.title()}s"
                sections[getattr(parameter, "rich_help_panel", None) or usual].append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Wrap a function for Typer. A parameter whose type is a dataclass stands for an option for each field."""
    signature = inspect.signature(function)
    groups = {name: p.annotation for name, p in signature.parameters.items() if dataclasses.is_dataclass(p.annotation)}

    @functools.wraps(function)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            fields = {field.name: given.pop(field.name) for field in dataclasses.fields(group)}
            given[name] = group(**{key: value for key, value in fields.items() if value is not None})  # type: ignore[operator]
        try:
            function(**given)
        except BrokenPipeError:
            raise  # Typer ends quietly when a reader such as `head` has had enough
        except SystemError as error:
            if not _interrupted(error):
                raise
            raise KeyboardInterrupt from None
        except (InputError, OSError, MemoryError) as error:
            from hingefit.cli.terminal import note

            note(f"Error: {_message(error)}")
            raise typer.Exit(MISTAKE) from None

    parameters = [
        _for_typer(inner)
        for name, outer in signature.parameters.items()
        for inner in (inspect.signature(groups[name]).parameters.values() if name in groups else [outer])  # type: ignore[arg-type]
    ]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _for_typer(parameter: inspect.Parameter) -> inspect.Parameter:
    """Typer spells a repeatable option as a list, which a frozen dataclass cannot have as its default."""
    kind, option = get_args(parameter.annotation)
    if kind == Sequence[str]:
        default = parameter.empty if parameter.default is parameter.empty else None
        parameter = parameter.replace(annotation=Annotated[list[str] | None, option], default=default)
    return parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)


def _interrupted(error: BaseException | None) -> bool:
    """Numba wraps a Ctrl-C that arrives while a kernel hands back its arrays."""
    return isinstance(error, KeyboardInterrupt) or (isinstance(error, SystemError) and _interrupted(error.__cause__))


def _message(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "There is not enough memory for this. Use fewer rows or columns."
    if isinstance(error, OSError) and error.strerror:
        return f'{error.strerror}: "{error.filename}".' if error.filename else f"{error.strerror}."
    return str(error)
