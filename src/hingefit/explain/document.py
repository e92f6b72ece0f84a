"""A small neutral document, shown as text in a terminal and as HTML in a notebook. Users' text stays text in both."""

import math
import textwrap
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

from rich.cells import cell_len

from hingefit.data.column import printable

WIDTH = 100


class Heading(NamedTuple):
    words: str

    def text(self) -> str:
        return printable(self.words)

    def html(self) -> str:
        return f"<h3>{_escaped(self.words)}</h3>"


class Text(NamedTuple):
    """A paragraph."""

    words: str

    def text(self) -> str:
        return textwrap.fill(printable(self.words), WIDTH, break_long_words=False, break_on_hyphens=False)

    def html(self) -> str:
        return f"<p>{_escaped(self.words)}</p>"


class Lines(NamedTuple):
    """Lines whose breaks and spaces matter, such as an equation."""

    lines: Sequence[str]

    def text(self) -> str:
        return "\n".join(map(printable, self.lines))

    def html(self) -> str:
        return f"<pre>{escape(self.text())}</pre>"


class Table(NamedTuple):
    """`header` may be empty. `align` has "<" or ">" for each column; by default only the first is on the left."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str = "<"

    def text(self) -> str:
        rows = [[printable(cell) for cell in row] for row in (self.header, *self.rows) if row]
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

        def pad(cell: str, column: int) -> str:
            space = " " * (widths[column] - cell_len(cell))
            return cell + space if self._left(column) else space + cell

        return "\n".join("  ".join(pad(cell, j) for j, cell in enumerate(row)).rstrip() for row in rows)

    def html(self) -> str:
        def line(row: Sequence[str], tag: str) -> str:
            sides = ["left" if self._left(j) else "right" for j in range(len(row))]
            cells = (f'<{tag} style="text-align:{s}">{_escaped(c)}</{tag}>' for s, c in zip(sides, row, strict=True))
            return f"<tr>{''.join(cells)}</tr>"

        head = f"<thead>{line(self.header, 'th')}</thead>" if self.header else ""
        return f"<table>{head}<tbody>{''.join(line(row, 'td') for row in self.rows)}</tbody></table>"

    def _left(self, column: int) -> bool:
        return self.align[column : column + 1] == "<"


Part = Heading | Text | Lines | Table


class Document:
    """Print it, or leave it as the last value of a notebook cell."""

    def __init__(self, *parts: Part) -> None:
        self.parts = parts

    def __repr__(self) -> str:
        return "\n\n".join(part.text() for part in self.parts)

    def _repr_html_(self) -> str:
        # The classes stop a notebook from reading two dollar signs as mathematics.
        return '<div class="tex2jax_ignore mathjax_ignore">' + "\n".join(part.html() for part in self.parts) + "</div>"


def number(value: float, digits: int = 6) -> str:
    """A figure for a table or a sentence."""
    return "NaN" if math.isnan(value) else f"{value + 0.0:.{digits}g}"


def r_squared(value: float) -> str:
    """With enough digits to tell a near-perfect fit from a perfect one."""
    return number(value, min(15, 3 - int(math.log10(1 - value))) if 0.99 < value < 1 else 4)


def _escaped(words: str) -> str:
    return escape(printable(words))
