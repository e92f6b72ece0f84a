"""The commands and their arguments. Each imports its work only when it runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from hingefit.cli.command import Sectioned, command
from hingefit.cli.options import Compared, Reporting, Resources, Roles, Settings
from hingefit.cli.tables.options import ReadOptions

Data = Annotated[Path, Argument(metavar="DATA", help="A CSV, TSV, Parquet or xlsx file, a folder, or - for stdin.")]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model that fit saved.")]
Interval = Annotated[float | None, Option(metavar="LEVEL", help="Add the ends of a prediction interval, such as 0.9.")]
Full = Annotated[bool, Option("--full", help="Show every term.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object, for programs.")]

app = Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
app.info.context_settings = {"help_option_names": ["-h", "--help"], "max_content_width": 120}


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"hingefit {version('hingefit')}")
        raise Exit


@app.callback()
def hingefit(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Show the version and exit.")] = False,
) -> None:
    """Fit regression models that people can read: least squares and MARS.

    Start with: hingefit fit cars.csv --target mpg
    """


@app.command(cls=Sectioned)
@command
def fit(
    data: Data,
    roles: Roles,
    *,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Save the model as JSON.")] = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="Also write an HTML report on the model.")] = None,
    full: Full = False,
    as_json: Json = False,
    settings: Settings,
    reading: ReadOptions,
    resources: Resources,
) -> None:
    """Fit a model to a table and print it."""
    from hingefit.cli.fit import run

    run(data, roles, settings, reading, resources, output=output, page=report, as_json=as_json, full=full)


@app.command(cls=Sectioned)
@command
def compare(data: Data, roles: Compared, *, as_json: Json = False, reading: ReadOptions) -> None:
    """Score each kind of model on the same held-out rows."""
    from hingefit.cli.compare import run

    run(data, roles, reading, as_json)


@app.command()
@command
def predict(
    model: ModelFile,
    data: Data,
    *,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="A .csv, .tsv, .parquet or .xlsx file to write.")
    ] = None,
    interval: Interval = None,
    reading: ReadOptions,
    memory_limit: Annotated[
        str | None, Option(metavar="SIZE", help="As for fit. Predicting holds at most a quarter of it.")
    ] = None,
) -> None:
    """Write a table's rows with a prediction for each."""
    from hingefit.cli.predict import run

    run(model, data, reading, output, interval, memory_limit)


@app.command()
@command
def score(
    model: ModelFile,
    data: Data,
    *,
    target: Annotated[
        Sequence[str],
        Option("--target", "-t", metavar="COL", help="The true values, if named otherwise. Once for each target."),
    ] = (),
    weights: Annotated[str | None, Option(metavar="COL", help="A column of weights for the rows.")] = None,
    as_json: Json = False,
    reading: ReadOptions,
) -> None:
    """Measure R² and RMSE, or log loss and accuracy, on held-out rows."""
    from hingefit.cli.score import run

    run(model, data, reading, target or (), weights, as_json)


@app.command()
@command
def show(model: ModelFile, *, full: Full = False) -> None:
    """Print a saved model."""
    from hingefit.cli.saved import load
    from hingefit.cli.terminal import result

    result(str(load(model).estimator.summary(full=full)))


@app.command()
@command
def report(
    model: ModelFile,
    data: Data,
    *,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The page to write.")] = Path("report.html"),
    options: Reporting,
    reading: ReadOptions,
) -> None:
    """Write one HTML page that explains a saved model on a table."""
    from hingefit.cli.report import run

    run(model, data, output, options, reading)


@app.command()
@command
def export(
    model: ModelFile,
    *,
    to: Annotated[
        str | None, Option(metavar="FORMAT", help="python, sql, excel, c, latex or onnx, unless FILE's ending says.")
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="The file to write.")] = None,
    dialect: Annotated[str | None, Option(metavar="NAME", help="For SQL: duckdb, sqlite, postgres and more.")] = None,
    interval: Interval = None,
    digits: Annotated[int | None, Option(metavar="N", help="For LaTeX: round to N significant digits.")] = None,
) -> None:
    """Write a saved model as code, a workbook or equations."""
    from hingefit.cli.export import run

    run(model, to, output, dialect, interval, digits)
