"""The groups of options that say what to fit. A field is an option of every command that takes its group."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

from typer import Option

# The headings of --help.
column = partial(Option, metavar="COL", rich_help_panel="Columns")
held_out = partial(Option, metavar="COL", rich_help_panel="Rows that are not independent")
kind = partial(Option, rich_help_panel="The model")
error = partial(Option, rich_help_panel="MARS: the loss")
search = partial(Option, metavar="N", rich_help_panel="MARS: the search")
shape = partial(Option, rich_help_panel="MARS: the shape")
plain = partial(Option, rich_help_panel="MARS without tuning (any of these fits once, at --max-degree, by default 1)")
squares = partial(Option, rich_help_panel="Least squares")
memory = partial(Option, rich_help_panel="Large tables")

Time = Annotated[str | None, held_out(help="Dates or numbers: validate on later rows, and resample by period.")]
Group = Annotated[str | None, held_out(help="Validate on unseen groups, and resample whole groups.")]
WeightKind = Annotated[
    Literal["precision", "frequency"] | None,
    column(metavar=None, help="Whether --weights are precisions (default) or counts."),
]


@dataclass(frozen=True)
class Roles:
    """What each column is for."""

    target: Annotated[Sequence[str], column("--target", "-t", help="The column to predict. Repeat it for several.")]
    feature: Annotated[Sequence[str], column(help="A predictor. Repeatable. By default, all that are usable.")] = ()
    drop: Annotated[Sequence[str], column(help="A column to leave out. Repeatable.")] = ()
    categorical: Annotated[Sequence[str], column(help="Read a column as levels. Repeatable.")] = ()
    classify: Annotated[
        bool, column("--classify", help="Take the target's numbers as classes. Text and booleans always are.")
    ] = False
    weights: Annotated[str | None, column(help="A column of weights for the rows.")] = None
    exposure: Annotated[
        str | None, column(help="What a count is proportional to, such as years. Implies --loss poisson.")
    ] = None
    time: Time = None
    group: Group = None

    @property
    def wanted(self) -> list[str] | None:
        """The columns that a fit reads, or None if it may read any."""
        others = filter(None, (self.weights, self.exposure, self.time, self.group))
        return [*self.target, *self.feature, *others] if self.feature else None


@dataclass(frozen=True)
class Compared(Roles):
    """The same for `compare`. Its hidden options are there to be refused with a reason."""

    target: Annotated[Sequence[str], column("--target", "-t", help="The column to predict.")]
    exposure: Annotated[str | None, Option(hidden=True)] = None
    loss: Annotated[str | None, Option(hidden=True)] = None
    quantile: Annotated[str | None, Option(hidden=True)] = None
    weight_kind: WeightKind = None


@dataclass(frozen=True)
class Settings:
    """The model and its parameters. `None` is the estimator's own default."""

    model: Annotated[
        Literal["mars", "bagged", "linear", "simple", "polynomial"],
        kind(metavar="NAME", help="mars, bagged (MARS), or by least squares linear, simple or polynomial."),
    ] = "mars"
    max_degree: Annotated[
        int | None, kind(metavar="N", min=1, help="MARS: the most columns in a term. polynomial: the highest power.")
    ] = None
    weight_kind: WeightKind = None

    loss: Annotated[
        Literal["squared_error", "poisson", "gamma", "huber", "quantile"] | None,
        error(metavar="NAME", help="squared_error (default), poisson for counts, gamma, huber or quantile."),
    ] = None
    quantile: Annotated[
        float | None, error(metavar="Q", help="Predict this quantile, such as 0.9. Implies --loss quantile.")
    ] = None

    max_terms: Annotated[int | None, search(min=1, help="The most terms to try.")] = None
    max_kept: Annotated[int | None, search(min=1, help="The most terms left by pruning.")] = None
    select: Annotated[
        Literal["cv", "gcv"] | None,
        search(metavar=None, help="Choose degree and size by cross-validation (default) or GCV."),
    ] = None

    increasing: Annotated[Sequence[str], shape(metavar="COL", help="Never fall as it rises. Repeatable.")] = ()
    decreasing: Annotated[Sequence[str], shape(metavar="COL", help="Never rise as it rises. Repeatable.")] = ()
    interact: Annotated[
        Sequence[str], shape(metavar="COL,COL", help="Columns that may interact. Repeatable. No others then do.")
    ] = ()
    force: Annotated[Sequence[str], shape(metavar="COL", help="Always keep a column in the model. Repeatable.")] = ()
    linear: Annotated[Sequence[str], shape(metavar="COL", help="Give a column no knots. Repeatable.")] = ()
    max_knots: Annotated[Sequence[str], shape(metavar="COL=N", help="The most knots in a column. Repeatable.")] = ()
    smooth: Annotated[bool | None, shape("--smooth", help="Round the hinges, for a continuous slope.")] = None
    extrapolation: Annotated[
        Literal["auto", "hold", "linear"] | None, shape(help="What happens beyond the training range.")
    ] = None

    no_prune: Annotated[bool | None, plain("--no-prune", help="Keep every term of the forward pass.")] = None
    penalty: Annotated[float | None, plain(metavar="COST", help="GCV's cost of a knot. By default 2 or 3.")] = None
    tol: Annotated[float | None, plain(metavar="GAIN", help="Stop when R² gains less than this.")] = None
    min_span: Annotated[int | None, plain(metavar="N", min=1, help="The fewest rows between two knots.")] = None
    end_span: Annotated[int | None, plain(metavar="N", min=1, help="The fewest rows beyond a knot.")] = None

    degree: Annotated[
        int | None, squares(metavar="N", min=1, help="polynomial: every column's degree. By default it is searched.")
    ] = None
    interactions: Annotated[bool | None, squares("--interactions", help="polynomial: add products of columns.")] = None
    no_intercept: Annotated[bool | None, squares("--no-intercept", help="Fit no constant.")] = None
    covariance: Annotated[Literal["classical", "hc3"] | None, squares(help="hc3 gives robust standard errors.")] = None


@dataclass(frozen=True)
class Resources:
    """Where a fit keeps its rows."""

    memory_limit: Annotated[
        str | None,
        memory(metavar="SIZE", help="Use scratch files beyond this, such as 4GB. By default, half of the free memory."),
    ] = None
    scheduler: Annotated[
        str | None, memory(metavar="ADDRESS", help="Fit on the Dask cluster whose scheduler listens there.")
    ] = None


@dataclass(frozen=True)
class Reporting:
    """What `report` needs to know about its table, and about the page."""

    target: Annotated[
        str | None, Option("--target", "-t", metavar="COL", help="The true values, if named otherwise than in the fit.")
    ] = None
    weights: Annotated[str | None, Option(metavar="COL", help="Weights, if named otherwise than in the fit.")] = None
    time: Time = None
    group: Group = None
    resamples: Annotated[
        int | None, Option(metavar="N", min=0, help="For the intervals; 0 gives none. By default from 20 to 100.")
    ] = None
    title: Annotated[str | None, Option(metavar="TEXT", help="The page's heading.")] = None
