"""A typical row and its results, for a workbook to show before anything recalculates it."""

import math
from collections.abc import Callable
from functools import cache

from hingefit.data.column import Column, Level
from hingefit.export.tree import EXP_LIMIT, Among, Call, Function, Input, Label, Node, Product, Program, Step, Sum

FUNCTIONS: dict[Function, Callable[..., float]] = {
    "max": max,
    "min": min,
    "clamp": lambda value, low, high: min(max(value, low), high),
    "power": pow,
    "sqrt": math.sqrt,
    "exp": lambda value: math.exp(min(value, EXP_LIMIT)),
    "odds": lambda value: math.exp(min(value, EXP_LIMIT)),
    "reciprocal": lambda value: 1 / value,
}


def example(column: Column) -> float:
    """The column's value in the row, encoded."""
    if column.fill is not None or column.kind == "category":
        return column.fill or 0.0
    middle = (column.low + column.high) / 2
    return middle // 1 if column.low % 1 == column.high % 1 == 0 else middle


def evaluate(program: Program) -> list[Level]:
    row = {column.name: example(column) for column in program.columns}

    @cache
    def value(node: Node) -> float:
        match node:
            case Input(column):
                return row[column.name]
            case Step():
                return value(node.value)
            case Among(read, codes):
                return value(read) in codes
            case Sum(parts):
                return sum(map(value, parts))
            case Product(weight, factors):
                return math.prod(map(value, factors), start=weight)
            case Call(function, arguments):
                return FUNCTIONS[function](*map(value, arguments))
        return node if isinstance(node, float) else 0.0  # nothing in this row is missing

    def result(node: Node) -> Level:
        if not isinstance(node, Label):
            return value(node)
        scores = list(map(value, node.scores))
        return node.classes[scores.index(max(scores))]

    return [result(output.value) for output in program.outputs]
