"""What the printers of formulas share: signs, brackets, line breaks and names."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping

from hingefit.export.tree import Among, Call, Function, Input, Label, Missing, Node, Product, Step, Sum

# Stands for a line break until the end. Indenting a real one would change users' text that holds a line break.
BREAK = "\0"
WIDTH = 88  # a list that is longer gets a line for each item
RUN = 64  # a + b + c + ... is as deep as it is long, and parsers limit depth, so long sums are bracketed in runs

Leaf = Input | Step | Missing | Among | Label


class Printer(ABC):
    """Prints arithmetic. A language supplies its `functions`, as templates, and its leaves."""

    functions: Mapping[Function, str]

    @abstractmethod
    def leaf(self, node: Leaf) -> str:
        """Text that needs no brackets around it."""

    def number(self, value: float) -> str:
        return repr(value)

    def text(self, node: Node) -> str:
        match node:
            case float():
                return self.number(node)
            case Sum(parts):
                return self.sum([self._signed(part) for part in parts])
            case Product():
                return _first(self._signed(node))
            case Call("power", (base, float(exponent))):
                return self.functions["power"].format(self.operand(base), int(exponent))
            case Call(function, arguments):
                return self.functions[function].format(*map(self.whole, arguments))
        return self.leaf(node)

    def whole(self, node: Node) -> str:
        """In brackets if it is a sum of several lines."""
        text = self.text(node)
        return self.bracket(text) if BREAK in text and isinstance(node, Sum) else text

    def operand(self, node: Node) -> str:
        """In brackets if an operator beside it could split it."""
        text = self.text(node)
        return self.bracket(text) if isinstance(node, Sum | Product) or text.startswith("-") else text

    def bracket(self, text: str) -> str:
        return f"({indented(text)}{BREAK})" if BREAK in text else f"({text})"

    def product(self, factors: list[str]) -> str:
        return " * ".join(factors)

    def sum(self, parts: list[str]) -> str:
        """Joins parts that each start with "+ " or "- "."""
        if len(parts) > RUN:
            runs = [parts[start : start + RUN] for start in range(0, len(parts), RUN)]
            return self.sum(["+ " + self.bracket(self.sum(run)) for run in runs])
        line = _first(" ".join(parts))
        short = len(line) <= WIDTH or (len(parts) == 2 and min(map(len, parts)) < WIDTH // 4)  # such as x - knot
        return line if short and BREAK not in line else _first(BREAK.join(parts))

    def _signed(self, node: Node) -> str:
        if isinstance(node, float):
            return f"{'-' if node < 0 else '+'} {self.number(abs(node))}"
        if not isinstance(node, Product):
            return "+ " + self.operand(node)
        weight = [] if abs(node.weight) == 1 else [self.number(abs(node.weight))]
        return f"{'-' if node.weight < 0 else '+'} " + self.product([*weight, *map(self.operand, node.factors)])


class Names:
    """Hands out names that differ from one another and from those `taken`."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._counts = dict.fromkeys(taken, 1)

    def unique(self, stem: str) -> str:
        name = stem
        while name in self._counts:
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem]}"
        self._counts[name] = 1
        return name

    def identifier(self, title: str) -> str:
        """Lower-case ASCII that resembles `title`."""
        plain = unicodedata.normalize("NFKD", title.replace(" -", " minus ")).encode("ascii", "ignore").decode()
        stem = "_".join(re.findall("[a-z0-9]+", plain.lower()))[:48].rstrip("_")
        return self.unique(stem if stem[:1].isalpha() else f"x{stem}")


def indented(text: str) -> str:
    """On lines of its own, one level in."""
    return (BREAK + text).replace(BREAK, BREAK + "    ")


def listed(items: Iterable[str], opening: str, closing: str) -> str:
    """Items between brackets: on one line, or filling several."""
    lines = [""]
    for item in items:
        if lines[-1] and len(lines[-1]) + len(item) > WIDTH:
            lines.append("")
        lines[-1] += f"{item}, "
    body = BREAK.join(line[:-1] for line in lines)[:-1]
    return opening + (body if len(lines) == 1 else indented(body) + BREAK) + closing


def paragraphs(blocks: Iterable[list[str]]) -> str:
    """Lines, with an empty one between the blocks that have any."""
    return (BREAK * 2).join(BREAK.join(block) for block in blocks if block)


def finished(lines: Iterable[str]) -> str:
    return BREAK.join(lines).replace(f"{BREAK}    {BREAK}", BREAK * 2).replace(BREAK, "\n")


def _first(signed: str) -> str:
    return signed[2:] if signed[0] == "+" else "-" + signed[2:]
