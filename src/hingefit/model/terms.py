"""Factors, and the terms that are their products. A factor's `column` is a position among the model's columns."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct

from hingefit.data.column import Column, printable


class Power(Struct, frozen=True, tag="power"):
    """((x − centre) · scale) ** power."""

    column: int
    centre: float = 0.0
    scale: float = 1.0
    power: int = 1


class Hinge(Struct, frozen=True, tag="hinge", omit_defaults=True):
    """max(0, v) with v = sign · (x − knot).

    A rounded hinge follows Friedman's cubic for −before < v < after: with s = v + before and width = before + after,
    it is s² ((2 after − before) / width² + s (before − after) / width³).
    """

    column: int
    knot: float
    sign: int
    before: float = 0.0
    after: float = 0.0


class Levels(Struct, frozen=True, tag="levels"):
    """One where the category's level is among `codes`, else zero."""

    column: int
    codes: tuple[int, ...]
    choices: int = 2  # how many levels the search chose these from, which sets their cost in GCV


class Gap(Struct, frozen=True, tag="gap"):
    """One where the value is missing, else zero."""

    column: int


class Step(Struct, frozen=True):
    """One where the hinge at this knot and sign is positive. It is that hinge's slope, and is never in a model."""

    column: int
    knot: float
    sign: int


Factor = Power | Hinge | Levels | Gap
Term = tuple[Factor, ...]  # the empty product is the constant


class NamedTerm(NamedTuple):
    """A term as users see it."""

    text: str
    columns: tuple[str, ...]
    factors: Term

    def __repr__(self) -> str:
        return self.text


def knots_by_column(terms: Iterable[Term]) -> dict[int, list[float]]:
    """Each column's sorted distinct knots."""
    knots: dict[int, list[float]] = {}
    for column, knot in sorted({(f.column, f.knot) for term in terms for f in term if type(f) is Hinge}):
        knots.setdefault(column, []).append(knot)
    return knots


def name_term(term: Term, columns: Sequence[Column], digits: int = 6) -> NamedTerm:
    text = " * ".join(show_factor(factor, columns[factor.column], digits) for factor in term)
    return NamedTerm(text or "1", tuple(columns[factor.column].name for factor in term), term)


def show_factor(factor: Factor, column: Column, digits: int = 6) -> str:
    name = printable(column.name)
    match factor:
        case Gap():
            return f"missing({name})"
        case Levels(codes=codes):
            shown = printable(", ".join(column.show(code) for code in codes))
            return f"[{name} = {shown}]" if len(codes) == 1 else f"[{name} in {{{shown}}}]"
        case Hinge(knot=knot, sign=sign):
            inner = _minus(name, column.show(knot, digits)) if sign > 0 else f"{column.show(knot, digits)} - {name}"
            return f"smooth({inner})" if factor.after else f"max(0, {inner})"
        case Power(centre=centre, scale=scale, power=power):
            text = f"({_minus(name, column.show(centre, digits))})" if centre or column.kind == "date" else name
            text = text if scale == 1 else f"({text} / {1 / scale:.{digits}g})"
            return text if power == 1 else f"{text}^{power}"


def _minus(name: str, value: str) -> str:
    return name if value == "0" else f"{name} + {value[1:]}" if value.startswith("-") else f"{name} - {value}"
