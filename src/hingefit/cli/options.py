"""The groups of options that say what to fit. A field is an option of every command that takes its group."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from typer import Option


@dataclass(frozen=True)
class Roles:
    """What each column is for."""

    target: Annotated[str, Option("--target", "-t", metavar="COL", help="The column to predict.")]
    feature: Annotated[
        Sequence[str], Option(metavar="COL", help="A predictor. Repeatable. By default, all that are usable.")
    ] = ()
    drop: Annotated[Sequence[str], Option(metavar="COL", help="A column to leave out. Repeatable.")] = ()
    categorical: Annotated[Sequence[str], Option(metavar="COL", help="Read a column as levels. Repeatable.")] = ()
    weights: Annotated[str | None, Option(metavar="COL", help="A column of weights for the rows.")] = None


@dataclass(frozen=True)
class Settings:
    """The model and its parameters. `None` is the estimator's own default."""

    model: Annotated[Literal["mars", "bagged", "linear", "simple", "polynomial"], Option(help="The kind of model.")] = (
        "mars"
    )
    max_degree: Annotated[
        int | None,
        Option(metavar="N", min=1, help="mars: the most columns in one term. polynomial: the highest power to try."),
    ] = None
    max_terms: Annotated[int | None, Option(metavar="N", min=1, help="mars: the most terms to try.")] = None
    select: Annotated[
        Literal["cv", "gcv"] | None, Option(help="mars: choose degree and size by cross-validation (default) or GCV.")
    ] = None
    max_kept: Annotated[int | None, Option(metavar="N", min=1, help="mars: the most terms left by pruning.")] = None
    linear: Annotated[Sequence[str], Option(metavar="COL", help="mars: give a column no knots. Repeatable.")] = ()
    extrapolation: Annotated[
        Literal["auto", "hold", "linear"] | None, Option(help="mars: what happens beyond the training range.")
    ] = None
    degree: Annotated[
        int | None, Option(metavar="N", min=1, help="polynomial: every column's degree. By default it is searched for.")
    ] = None
    interactions: Annotated[bool | None, Option("--interactions", help="polynomial: add products of columns.")] = None
    no_intercept: Annotated[bool | None, Option("--no-intercept", help="Least squares: fit no constant.")] = None
    covariance: Annotated[
        Literal["classical", "hc3"] | None, Option(help="Least squares: hc3 gives robust standard errors.")
    ] = None
    weight_kind: Annotated[
        Literal["precision", "frequency"] | None, Option(help="Whether --weights are precisions (default) or counts.")
    ] = None


@dataclass(frozen=True)
class Resources:
    """Where a fit keeps its rows."""

    memory_limit: Annotated[
        str | None,
        Option(metavar="SIZE", help="Use scratch files beyond this, such as 4GB. By default, half of the free memory."),
    ] = None
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Fit on the Dask cluster whose scheduler listens there.")
    ] = None


@dataclass(frozen=True)
class Reporting:
    """What `report` needs to know about its table, and about the page."""

    target: Annotated[
        str | None, Option("--target", "-t", metavar="COL", help="The true values, if named otherwise than in the fit.")
    ] = None
    weights: Annotated[str | None, Option(metavar="COL", help="The weights of the fit.")] = None
    time: Annotated[str | None, Option(metavar="COL", help="Resample blocks of consecutive times.")] = None
    group: Annotated[str | None, Option(metavar="COL", help="Resample whole groups.")] = None
    resamples: Annotated[
        int | None, Option(metavar="N", min=0, help="For the intervals; 0 gives none. By default from 20 to 100.")
    ] = None
    title: Annotated[str | None, Option(metavar="TEXT", help="The page's heading.")] = None
