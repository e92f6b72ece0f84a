"""The expression tree that every export is printed from."""

from dataclasses import dataclass
from itertools import groupby
from typing import Literal, NamedTuple

from hingefit.data.column import Column, Level, quoted
from hingefit.errors import InputError

# "odds" is exp inside a probability, where a language that fails on overflow may cut the argument at ±EXP_LIMIT.
Function = Literal["max", "min", "clamp", "power", "sqrt", "exp", "odds", "reciprocal"]
EXP_LIMIT = 700  # exp(±709) leaves the range of a double


@dataclass(frozen=True, eq=False)
class Input:
    """A column's value, with `column.fill` for a gap or an unseen level.

    The printer refuses the whole row where there is no fill, or the value is infinite. So no other node meets a gap.
    """

    column: Column


@dataclass(frozen=True, eq=False)
class Step:
    """A value with a name, computed once. The title may hold users' text."""

    title: str
    value: "Node"


@dataclass(frozen=True)
class Missing:
    """One where the number or date was a gap before it was filled, else zero."""

    input: Input


@dataclass(frozen=True)
class Among:
    """One where the category's level is among `codes`, else zero."""

    input: Input
    codes: tuple[int, ...]

    @property
    def levels(self) -> list[Level]:
        return [self.input.column.levels[code] for code in self.codes]


@dataclass(frozen=True)
class Sum:
    parts: tuple["Node", ...]


@dataclass(frozen=True)
class Product:
    weight: float
    factors: tuple["Node", ...]


@dataclass(frozen=True)
class Call:
    function: Function
    arguments: tuple["Node", ...]


@dataclass(frozen=True)
class Label:
    """The first class with the highest score."""

    classes: tuple[Level, ...]
    scores: tuple["Node", ...]


Node = float | Input | Step | Missing | Among | Sum | Product | Call | Label


class Program(NamedTuple):
    about: str  # a sentence, with users' text
    inputs: list[Input]  # in the order of the columns; one that is read with two fills comes twice
    steps: list[Step]  # each after those that it uses
    outputs: list[Step]  # which nothing else uses

    @property
    def columns(self) -> list[Column]:
        """The columns that a row must have."""
        return [next(reads).column for _, reads in groupby(self.inputs, lambda read: read.column.name)]


def add(*parts: Node) -> Node:
    kept = tuple(part for part in parts if part != 0)
    if len(kept) > 1:
        return Sum(kept)
    return kept[0] if kept else 0.0


def times(weight: float, *factors: Node) -> Node:
    if not factors:
        return float(weight)
    if weight == 0 or 0 in factors:
        return 0.0
    return factors[0] if weight == 1 and len(factors) == 1 else Product(float(weight), factors)


def call(function: Function, *arguments: Node) -> Node:
    return Call(function, arguments)


def holds_text(levels: tuple[Level, ...]) -> bool:
    """Whether a typed language should see these levels as text, and not as numbers or booleans."""
    return any(isinstance(level, str) for level in levels)


def check_levels(column: Column, format: str, digits: int) -> None:
    """Refuses levels that become one in a format whose gap is empty text, and whose numbers have so many digits."""
    numbers = [f"{level:.{digits}g}" for level in column.levels if isinstance(level, int | float)]
    if None in column.levels and "" in column.levels:
        fault = "both gaps and empty text as levels"
    elif len(set(numbers)) < len(numbers):
        fault = f"levels that are the same in their first {digits} digits"
    else:
        return
    raise InputError(f"Column {quoted(column.name)} has {fault}, which {format} cannot tell apart. Rename them.")
