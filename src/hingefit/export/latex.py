"""Prints LaTeX for the body of a document that loads amsmath: the equations, then what their inputs are."""

import re
from collections.abc import Iterable

from hingefit.data.column import Column, Level, label, printable
from hingefit.errors import InputError
from hingefit.export.printer import Leaf, Names, Printer
from hingefit.export.tree import Among, Call, Function, Input, Label, Missing, Node, Program, Step, Sum

WIDTH = 62  # visible characters in a line of mathematics, on the standard classes' page
ROWS = 200  # in one display, all of which TeX holds in its fixed memory
SHORT_SET = 30  # characters of levels that stay in the equation; more get a name

# Marks where a line may break, from the best place to the worst. Brackets are of fixed size, so any of them may.
TERM, FACTOR, INNER = "\1", "\2", "\3"

FUNCTIONS: dict[Function, str] = {
    "max": rf"\max({{}},{INNER} {{}})",
    "min": rf"\min({{}},{INNER} {{}})",
    "clamp": rf"\min(\max({{}},{INNER} {{}}),{INNER} {{}})",
    "power": "{}^{{{}}}",
    "sqrt": "({})^{{1/2}}",
    "exp": r"\exp({})",
    "odds": r"\exp({})",
    "reciprocal": "1 / ({})",
}
ESCAPES = {
    **{character: "\\" + character for character in "#$%&_{}"},
    **{character: "{" + character + "}" for character in "[]-"},  # no optional argument, and no dash from two hyphens
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
    '"': r"\texttt{\char34}",
}


def write(program: Program, digits: int | None = None) -> str:
    if digits is not None and digits not in range(1, 18):
        raise InputError(f"digits must be a whole number from 1 to 17, but is {digits!r}.")
    printer = _Latex(program, digits)
    lines = [f"% {program.about} Exported by hingefit. Needs \\usepackage{{amsmath}}."]
    rows = [row for step in [*program.outputs, *program.steps] for row in printer.equation(step)]
    lines.append(r"\begingroup\allowdisplaybreaks")
    for start in range(0, len(rows), ROWS):
        lines += [r"\begin{align*}", " \\\\\n".join(rows[start : start + ROWS]), r"\end{align*}"]
    lines.append(r"\endgroup")
    notes = [rf"${printer.names[read]}$ {printer.describe(read.column)}" for read in program.inputs]
    notes += [rf"${name}$ is \{{{_levels(among.levels)}\}}." for among, name in printer.sets.items()]
    if any(")_+" in row for row in rows):
        notes.append(r"$(v)_+$ is $\max(0, v)$.")
    if any(r"\mathbf{1}" in row for row in rows):
        notes.append(r"$\mathbf{1}[\cdot]$ is 1 where its condition holds, and 0 elsewhere.")
    return "\n".join([*lines, r"\begin{itemize}", *[rf"  \item {note}" for note in notes], r"\end{itemize}", ""])


class _Latex(Printer):
    functions = FUNCTIONS

    def __init__(self, program: Program, digits: int | None) -> None:
        self.digits, names = digits, Names()
        titles: dict[Input | Step, str] = {read: read.column.name for read in program.inputs}
        titles |= {step: step.title for step in [*program.outputs, *program.steps]}
        self.names = {node: rf"\text{{{_escape(names.unique(title))}}}" for node, title in titles.items()}
        self.sets: dict[Among, str] = {}

    def number(self, value: float) -> str:
        if self.digits:  # whole digits stay, or a knot at the year 1978 would move to 2000
            value = float(f"{value:.{max(self.digits, len(f'{abs(value):.0f}'))}g}")
        mantissa, _, exponent = repr(value).removesuffix(".0").partition("e")
        return rf"{mantissa} \times 10^{{{int(exponent)}}}" if exponent else mantissa

    def text(self, node: Node) -> str:
        match node:
            case Call("max", (0.0, past)):
                return f"({self.text(past)})_+"
        return super().text(node)

    def product(self, factors: list[str]) -> str:
        return rf"{FACTOR} \cdot ".join(factors)

    def sum(self, parts: list[str]) -> str:
        return f"{TERM} ".join(part.replace(TERM, INNER) for part in parts).removeprefix("+ ")

    def leaf(self, node: Leaf) -> str:
        match node:
            case Missing(read):
                return rf"\mathbf{{1}}[{self.names[read]} \text{{ is missing}}]"
            case Among(read, codes):
                levels = _levels(node.levels)
                if sum(len(label(level)) + 2 for level in node.levels) > SHORT_SET:
                    test = r"\in " + self.sets.setdefault(node, f"S_{{{len(self.sets) + 1}}}")
                else:
                    test = rf"= \text{{{levels}}}" if len(codes) == 1 else rf"\in \{{\text{{{levels}}}\}}"
                return rf"\mathbf{{1}}[{self.names[read]} {test}]"
            case Label():
                return r"\text{the most probable class}"
        return self.names[node]

    def equation(self, step: Step) -> list[str]:
        """Rows of an alignment. They all start at the left, so that long names leave terms the page's width."""
        text = self.text(step.value)
        if not isinstance(step.value, Sum):
            text = text.replace(TERM, INNER)
        line = _unmarked(f"{self.names[step]} = {text}")
        if _width(line) <= WIDTH:
            return [f"  & {line}"]
        rows, terms = [f"  & {self.names[step]} ="], text.split(TERM)
        if _width(rows[0] + terms[0]) <= WIDTH:
            rows[0] += " " + _unmarked(terms.pop(0))
        for term in terms:
            first, *rest = _wrapped(term)
            rows += [rf"  & \quad {{}} {first.strip()}", *[rf"  & \qquad\quad {{}} {row.strip()}" for row in rest]]
        return rows

    def describe(self, column: Column) -> str:
        if column.kind == "category":
            what, odd = f"is one of {_levels(column.levels)}", "Any other value"
        else:
            what, odd = "is a number" if column.kind == "number" else "is in days since 1970-01-01 (UTC)", "A gap"
        if column.fill is None:
            return f"{what}. {odd} has no prediction."
        fill = (
            _escape(column.show(column.fill)) if column.kind == "category" else f"${self.number(float(column.fill))}$"
        )
        return f"{what}. {odd} counts as {fill}."


def _wrapped(term: str) -> list[str]:
    """Breaks between factors, and within one only if it is wider than a line."""
    rows = [""]
    for factor in term.split(FACTOR):
        for piece in factor.split(INNER) if _width(factor) > WIDTH else [_unmarked(factor)]:
            if rows[-1] and _width(rows[-1] + piece) > WIDTH:
                rows.append("")
            rows[-1] += piece
    return rows


def _unmarked(latex: str) -> str:
    return re.sub(f"[{TERM}{FACTOR}{INNER}]", "", latex)


def _width(latex: str) -> int:
    """Roughly, in characters."""
    return len(re.sub(r"\\(?:text|mathbf|times|cdot|in)[a-z]*|[\\{}^_]", "", latex))


def _levels(levels: Iterable[Level]) -> str:
    return ", ".join(_escape(label(level)) for level in levels)


def _escape(text: str) -> str:
    return "".join(ESCAPES.get(character, character) for character in printable(text))
