"""Prints a Python module that needs only the standard library."""

import json
import keyword
from collections.abc import Iterable

from hingefit.data.column import Level
from hingefit.export.printer import BREAK, Leaf, Names, Printer, finished, indented, listed, paragraphs
from hingefit.export.tree import EXP_LIMIT, Among, Function, Input, Label, Missing, Program, Step

FUNCTIONS: dict[Function, str] = {
    "max": "max({}, {})",
    "min": "min({}, {})",
    "clamp": "min(max({}, {}), {})",
    "power": "{} ** {}",
    "sqrt": "math.sqrt({})",
    "exp": "math.exp({})",
    "odds": f"math.exp(min({{}}, {EXP_LIMIT}))",
    "reciprocal": "1.0 / ({})",
}

IS_GAP = """
def _is_gap(value):
    return value is None or type(value).__name__ == "NAType" or bool(value != value)
"""

READ_NUMBER = '''
def _number(row, name, fill=None, convert=float):
    """The column's value, or `fill` for a gap."""
    value = math.nan if _is_gap(row[name]) or row[name] == "" else convert(row[name])
    if math.isinf(value) or (math.isnan(value) and fill is None):
        raise ValueError(f"The model cannot predict a row whose {name!r} is {row[name]!r}.")
    return fill if math.isnan(value) else value
'''

READ_DATE = '''
def _days(value):
    """A date, a time or ISO text as days since 1970. A time without a zone is in UTC."""
    moment = datetime.fromisoformat(str(value))
    return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp() / 86400
'''

READ_LEVEL = '''
def _level(row, name, fill=...):
    """The column's level, or `fill` for one that training did not have. None is the level of a gap."""
    value = None if _is_gap(row[name]) else row[name]
    if value in LEVELS[name]:
        return value
    if value == "" and None in LEVELS[name]:
        return None
    for level in LEVELS[name]:
        if level is not None and value is not None and _text(level) == _text(value):
            return level
    if fill is ...:
        raise ValueError(f"The model cannot predict a row whose {name!r} is {row[name]!r}.")
    return fill


def _text(level):
    """4, 4.0 and "4" are one level, and so are a date and its text."""
    if hasattr(level, "hour"):
        return level.isoformat().removesuffix("T00:00:00").removesuffix(":00")
    return str(level) if isinstance(level, str) else str(level).removesuffix(".0")
'''


def write(program: Program) -> str:
    printer = _Python(program)
    kinds: set[str] = {column.kind for column in program.columns}
    lines = [f"# {program.about} Exported by hingefit.", "", "import math"]
    if "date" in kinds:
        lines.append("from datetime import datetime, timezone")
    if "category" in kinds:
        entries = [f"{_literal(c.name)}: {_set(c.levels)}," for c in program.columns if c.kind == "category"]
        lines += ["", f"LEVELS = {{{indented(BREAK.join(entries))}", "}"]
    blocks = [
        [f"{printer.names[read]} = {_read(read)}" for read in program.inputs],
        [f"{printer.names[step]} = {printer.whole(step.value)}" for step in program.steps],
    ]
    if len(program.outputs) == 1:
        summary, result = "The prediction", printer.whole(program.outputs[0].value)
    else:
        entries = [f"{_literal(output.title)}: {printer.whole(output.value)}," for output in program.outputs]
        summary, result = "A dict of results", f"{{{indented(BREAK.join(entries))}{BREAK}}}"
    body = paragraphs([*blocks, [f"return {result}"]])
    docstring = f'"""{summary} for one row, which is a dict from column names to values."""'
    lines += ["", "", "def predict(row):" + indented(docstring + BREAK + body), ""]
    helpers = [(READ_NUMBER, {"number", "date"}), (READ_DATE, {"date"}), (READ_LEVEL, {"category"}), (IS_GAP, kinds)]
    return finished(lines) + "".join("\n" + helper for helper, users in helpers if users & kinds)


class _Python(Printer):
    functions = FUNCTIONS

    def __init__(self, program: Program) -> None:
        names = Names([*keyword.kwlist, "row", "math", "max", "min"])
        self.names: dict[Input | Step, str] = {read: names.identifier(read.column.name) for read in program.inputs}
        self.names |= {step: names.identifier(step.title) for step in program.steps}

    def leaf(self, node: Leaf) -> str:
        match node:
            case Missing(read):
                return f"math.isnan({_read(read, fill='math.nan')})"
            case Among(read, (_,)):
                level = node.levels[0]
                return f"({self.names[read]} {'is' if level is None else '=='} {_literal(level)})"
            case Among(read):
                return f"({self.names[read]} in {_set(node.levels)})"
            case Label(classes, scores):
                pairs = [f"({_literal(name)}, {self.text(score)})" for name, score in zip(classes, scores, strict=True)]
                return f"max({listed(pairs, '[', ']')}, key=lambda pair: pair[1])[0]"
        return self.names[node]


def _read(read: Input, fill: str | None = None) -> str:
    column = read.column
    if fill is None and column.fill is not None:
        fill = _literal(column.levels[int(column.fill)] if column.kind == "category" else float(column.fill))
    options = (f", fill={fill}" if fill else "") + (", convert=_days" if column.kind == "date" else "")
    return f"{'_level' if column.kind == 'category' else '_number'}(row, {_literal(column.name)}{options})"


def _set(levels: Iterable[Level]) -> str:
    return listed(map(_literal, levels), "{", "}")


def _literal(value: Level) -> str:
    if isinstance(value, str) and value.isprintable() and '"' not in value:
        return json.dumps(value, ensure_ascii=False)
    return repr(value)
