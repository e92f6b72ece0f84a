"""Prints one C99 file that needs only the standard library."""

from collections.abc import Iterable

from hingefit.data.column import Column, Level, label, quoted
from hingefit.errors import InputError
from hingefit.export.printer import BREAK, Leaf, Names, Printer, finished, indented, listed, paragraphs
from hingefit.export.tree import Among, Function, Input, Label, Missing, Program, Step

FUNCTIONS: dict[Function, str] = {
    "max": "fmax({}, {})",
    "min": "fmin({}, {})",
    "clamp": "fmin(fmax({}, {}), {})",
    "power": "pow({}, {})",
    "sqrt": "sqrt({})",
    "exp": "exp({})",
    "odds": "exp({})",
    "reciprocal": "1.0 / ({})",
}

# Keywords up to C23, lower-case macros of compilers and of the standard headers, and what the file itself uses.
RESERVED = """
    alignas alignof asm auto bool break case char const constexpr continue default do double else enum extern false
    float for goto if inline int long nullptr register restrict return short signed sizeof static static_assert struct
    switch thread_local true typedef typeof typeof_unqual union unsigned void volatile while
    complex errno i386 imaginary linux math_errhandling noreturn stderr stdin stdout sun unix
    among best exp fmax fmin isfinite isinf isnan pow result row sqrt
"""

AMONG = """\
/* Whether a level is one of those listed. NULL is the level of a gap. */
#define AMONG(level, ...) \\
    among(level, (const char *[]){__VA_ARGS__}, sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))

static inline int among(const char *level, const char **levels, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (level && levels[i] ? strcmp(level, levels[i]) == 0 : level == levels[i])
            return 1;
    return 0;
}
"""

BEST = """\
/* The first class with the highest score. */
static const char *best(const char **classes, const double *scores, size_t count)
{
    size_t top = 0;
    for (size_t i = 1; i < count; i++)
        if (scores[i] > scores[top])
            top = i;
    return classes[top];
}
"""

MEANINGS = {"number": "", "date": ", in days since 1970 (UTC)", "category": ", in UTF-8"}


def write(program: Program) -> str:
    printer, outputs = _C(program), program.outputs
    fields = [f"{_type(c.kind == 'category')}{printer.fields[c.name]};  {_describe(c)}" for c in program.columns]
    lines = [_comment(f"{program.about} Exported by hingefit. Link with -lm, and do not use -ffast-math."), ""]
    lines += ["#include <math.h>", "#include <string.h>", "", "/* A gap is NAN in a number, and NULL in text. */"]
    lines += _struct("row", fields)
    labels = [isinstance(output.value, Label) for output in outputs]
    if len(outputs) == 1:
        kind, refusal = "double", "NAN"
        result = printer.whole(outputs[0].value)
    else:
        kind = "struct result"
        refusal = listed(["NULL" if text else "NAN" for text in labels], "(struct result){", "}")
        names = Names(RESERVED.split())
        members = [names.identifier(output.title) for output in outputs]
        lines += _struct("result", [f"{_type(text)}{name};" for text, name in zip(labels, members, strict=True)])
        values = [f".{name} = {printer.whole(output.value)}," for name, output in zip(members, outputs, strict=True)]
        result = f"(struct result){{{indented(BREAK.join(values))}{BREAK}}}"
    if any(column.kind == "category" for column in program.columns):
        lines.append(AMONG)
    if any(labels):
        lines.append(BEST)
    if refused := f"{BREAK}    || ".join(filter(None, map(printer.refused, program.inputs))):
        opening = [f"if ({refused})", f"    return {refusal};"]
    else:
        opening = [] if printer.needed else ["(void)row;"]
    blocks = [
        opening,
        [printer.read(read) for read in program.inputs if read in printer.needed],
        printer.steps,
        [f"return {result};"],
    ]
    body = paragraphs(blocks)
    lines += ["/* Gives NAN for a row that the model cannot predict. */", f"{kind} predict(const struct row *row)"]
    return finished([*lines, "{" + indented(body), "}", ""])


class _C(Printer):
    functions = FUNCTIONS

    def __init__(self, program: Program) -> None:
        names = Names(RESERVED.split())
        self.names: dict[Input | Step, str] = {read: names.identifier(read.column.name) for read in program.inputs}
        self.fields = {read.column.name: self.names[read] for read in reversed(program.inputs)}
        self.names |= {step: names.identifier(step.title) for step in program.steps}
        self.needed: set[Input | Step] = set()  # compilers warn of a variable that is never read
        self.steps = [f"const double {self.names[step]} = {self.whole(step.value)};" for step in program.steps]

    def leaf(self, node: Leaf) -> str:
        match node:
            case Missing(read):
                return f"(isnan({self._field(read)}) != 0)"
            case Among(read):
                return _among(self.leaf(read), node.levels)
            case Label(classes, scores):
                names = listed(map(_string, classes), "(const char *[]){", "}")
                return f"best({names}, {listed(map(self.text, scores), '(double[]){', '}')}, {len(classes)})"
        self.needed.add(node)
        return self.names[node]

    def refused(self, read: Input) -> str:
        column, field = read.column, self._field(read)
        if column.kind == "category":
            return "!" + _among(field, column.levels) if column.fill is None else ""
        return f"!isfinite({field})" if column.fill is None else f"isinf({field})"

    def read(self, read: Input) -> str:
        column, value = read.column, self._field(read)
        if column.fill is not None and column.kind == "category":
            value = f"{_among(value, column.levels)} ? {value} : {_string(column.levels[int(column.fill)])}"
        elif column.fill is not None:
            value = f"isnan({value}) ? {float(column.fill)!r} : {value}"
        return f"const {'char *' if column.kind == 'category' else 'double '}{self.names[read]} = {value};"

    def _field(self, read: Input) -> str:
        return f"row->{self.fields[read.column.name]}"


def _struct(name: str, members: list[str]) -> list[str]:
    return [f"struct {name} {{{indented(BREAK.join(members))}", "};", ""]


def _type(text: bool) -> str:
    return "const char *" if text else "double "


def _describe(column: Column) -> str:
    return _comment(quoted(column.name) + MEANINGS[column.kind])


def _comment(text: str) -> str:
    return "/* " + text.replace("*/", "*\\/").replace("/*", "/\\*").replace("??", "?\\?") + " */"


def _among(name: str, levels: Iterable[Level]) -> str:
    return listed([name, *map(_string, levels)], "AMONG(", ")")


def _string(level: Level) -> str:
    if level is None:
        return "NULL"
    if "\0" in label(level):
        raise InputError(f"The level {quoted(level)} holds a NUL character, which a C string cannot.")
    return '"' + "".join(map(_character, label(level))) + '"'


def _character(character: str) -> str:
    if character in '\\"?':  # two question marks start a trigraph
        return "\\" + character
    return character if character.isprintable() else "".join(f"\\{byte:03o}" for byte in character.encode())
