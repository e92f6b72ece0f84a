"""Splitting CSV and its relatives into cells.

Arrow splits a block of lines at once, but forgives a quote that never closes and cannot name a line. So a block that
it rejects, or whose quotes are in doubt, goes to Python's strict `csv` instead, which reads it or says why not.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hingefit.cli.tables.cells import Cells, Part, characters, matching
from hingefit.cli.tables.header import HEAD_ROWS, first_row, is_value, titles_note
from hingefit.cli.tables.names import quoted
from hingefit.cli.tables.options import MAX_CELL, ReadOptions
from hingefit.cli.tables.text import SAMPLE, TextFile, encoding_of
from hingefit.data.column import Ints
from hingefit.errors import InputError
from hingefit.wording import counted

BLOCK = 1 << 23  # characters split at once
CHUNK = 1 << 19  # bytes that one of Arrow's threads takes at once
WIDE, MOST_BLOCKS = 128, 4  # each batch costs time for each column, so every WIDE columns add a block to it
SEPARATORS = "\t;|,"  # a tie goes to the one least likely to be inside a cell
SEPARATOR_NAMES = {"tab": "\t", r"\t": "\t", "space": " ", "whitespace": " ", r"\s+": " "}
OPEN_LINES = 1000  # by which a block grows to finish a cell in quotes
FENCE = "```"  # around a table copied from Markdown


def open_delimited(path: Path, label: str, options: ReadOptions) -> Part:
    """The file's layout, found from its first lines."""
    csv.field_size_limit(MAX_CELL)
    text = TextFile(path, label, options.encoding or encoding_of(path, label))
    skip = options.skip or 0
    with text.open(skip) as stream:
        lines = _head(text.lines(stream))
    if any(line.count("\0") > len(line) / 3 for line in lines[:1]):
        raise InputError(f"{label} is not text in a known encoding. If it is UTF-16, pass --encoding utf-16-le.")
    sep = _given_separator(options.sep) if options.sep else _separator(lines, label)

    records = list(_records(lines, sep, label, skip))
    head = [record.cells for record in records]
    first = first_row(head, options, label)
    body = [row for row in head[first + 1 :] if _filled(row)]
    header = _header(head[first], body) if options.header else [""] * len(head[first])
    start = records[first].last if options.header else records[first].first - 1
    layout = _Layout(text, sep, start, len(header), _extent(header if options.header else head[first]))
    return Part(label, header, [pa.string()] * len(header), layout.read, titles_note(head, first, label), sep)


def _head(lines: Iterator[str]) -> list[str]:
    """The first lines: fewer of them if they are long."""
    head, size = [], 0
    for line in islice(lines, HEAD_ROWS):
        head.append(line)
        if (size := size + len(line)) > SAMPLE and len(head) >= 10:
            break
    return head


class _Record(NamedTuple):
    """A row, and the numbers of the lines that it spans."""

    cells: list[str]
    first: int
    last: int


def _records(lines: Iterable[str], sep: str, label: str, before: int = 0, strict: bool = False) -> Iterator[_Record]:
    """The rows in the lines, which come after `before` others."""
    mark = re.escape(sep)
    in_quotes = re.compile(rf'(^|{mark}) *("(?:[^"]|"")*+"?)(?: +(?={mark}|[\r\n]|$))?')

    def tidied(line: str) -> str:
        if before + reader.line_num > last:
            return line  # it continues a cell
        if sep == " ":
            return line.replace("\t", " ").strip() + "\n"
        if line.startswith(FENCE) and sep not in line:
            return "\n"
        # Padding outside a cell's quotes would hide them from `csv`.
        return in_quotes.sub(r"\1\2", line) if ' "' in line or '" ' in line else line

    last = before
    reader = csv.reader(map(tidied, lines), delimiter=sep, skipinitialspace=sep == " ", strict=strict)
    try:
        for cells in reader:
            yield _Record(cells, last + 1, last := before + reader.line_num)
    except csv.Error as error:
        problem = (
            f"a cell longer than the limit of {MAX_CELL:,} characters, or a quote that is never closed"
            if "limit" in str(error)
            else 'a quote that is not closed at the end of its cell. Close it, and write a quote inside a cell as ""'
        )
        raise InputError(f"Line {last + 1} of {label} has {problem}.") from error


def _filled(row: list[str]) -> bool:
    return any(map(str.strip, row))


def _extent(row: list[str]) -> int:
    """The number of cells up to the last that holds something."""
    return next((j for j in range(len(row), 0, -1) if row[j - 1].strip()), 0)


def _given_separator(name: str) -> str:
    sep = SEPARATOR_NAMES.get(name.lower(), name)
    if len(sep) != 1 or not sep.isascii() or sep in '"\r\n\0':
        raise InputError(f"--sep takes one ASCII character, tab or space, not {quoted(name)}.")
    return sep


def _separator(lines: list[str], label: str) -> str:
    """The separator that gives the most rows of one width."""

    def rows(sep: str) -> list[list[str]]:
        return [record.cells for record in _records(lines, sep, label) if _filled(record.cells)]

    def agreement(sep: str) -> int:
        try:
            return max(Counter(len(row) for row in rows(sep) if len(row) > 1).values(), default=0)
        except InputError:
            return 0  # under the wrong separator, a whole line may be one overlong cell

    sep = max(SEPARATORS, key=agreement)
    sep = sep if agreement(sep) else ","
    split = rows(sep)
    if _is_one_column_of_numbers(lines, split):
        return ";"
    aligned = sum(_is_aligned(row) for row in split)
    if aligned and aligned >= len(split) / 2 and len(split[0][0].split()) > 1:
        raise InputError(
            f"The columns of {label} seem to be aligned with spaces. "
            "Pass --sep space, with --no-header if the first line holds no names."
        )
    return sep


def _is_one_column_of_numbers(lines: list[str], split: list[list[str]]) -> bool:
    """Whether a lone name stands above numbers such as 2,5. A sheet saves them so if its separator is a semicolon."""
    if not split or len(split[0]) > 1 or max(map(len, split)) != 2:
        return False
    _, *below = filter(None, map(str.strip, lines))
    return all(map(is_value, below))


def _is_aligned(row: list[str]) -> bool:
    """Whether the first cell is itself a row of values with spaces between them."""
    words = row[0].split()
    numbers = sum(is_value(word) and ":" not in word for word in words)
    return numbers > 2 and "  " in row[0] if len(row) > 1 else numbers > 1 and not row[0].count(":")


def _header(names: list[str], body: list[list[str]]) -> list[str]:
    """The names, one for each cell of a usual row."""
    width = Counter(map(len, body)).most_common(1)[0][0] if body else len(names)
    if width <= len(names):
        return names[: max(width, _extent(names))]
    if all(_extent(row) <= len(names) for row in body):
        return names + [""] * (width - len(names))
    # R's write.table puts no separator before the first name.
    labels = [row[0] for row in body]
    counted = labels == [str(number + 1) for number in range(len(body))]
    named = len(set(labels)) == len(labels) and not any(map(is_value, labels))
    return ["", *names] if width == len(names) + 1 > 2 and len(body) > 2 and (counted or named) else names


def _next_block(stream: IO[str], lines: Iterator[str], size: int) -> bytes:
    """Whole lines as UTF-8, without the blank ones at the end of the file. Decoding in pieces stays in the cache."""
    pieces = [stream.read(min(SAMPLE, size)).encode() for _ in range(0, size, SAMPLE)]
    quotes = sum(piece.count(b'"') for piece in pieces if b'"' in piece)
    for number, line in enumerate(lines):
        pieces.append(line.encode())
        quotes += line.count('"')
        if line.endswith(("\n", "\r")) and (quotes % 2 == 0 or number == OPEN_LINES):
            return b"".join(pieces)
    block = b"".join(pieces).rstrip(b"\r\n")
    return block and block + b"\n"


def _is_well_quoted(block: bytes, sep: str) -> bool:
    """Whether each cell is wholly in quotes, or else starts with none."""
    mark = re.escape(sep)
    cell = rf'"(?:[^"]|"")*"| *(?:[^" \r\n{mark}][^\r\n{mark}]*)?'
    return bool(matching(pa.array([block]), rf"\A(?:(?:{cell})[\r\n{mark}])*\z")[0])


def _heights(columns: list[pa.Array], rows: int) -> Ints:
    """How many lines each row spans."""
    heights = np.ones(rows, dtype=np.int64)
    for column in columns:
        for ending, step in ("\n", 1), ("\r", 1), ("\r\n", -1):
            heights += step * np.asarray(pc.count_substring(column, ending).fill_null(0))
    return heights


@dataclass(frozen=True)
class _Layout:
    """Where the cells are. A row may lack cells only beyond the `named` first, and may have only empty ones more."""

    text: TextFile
    sep: str
    start: int  # lines before the data
    width: int
    named: int

    @property
    def _blocks(self) -> int:
        return min(1 + self.width // WIDE, MOST_BLOCKS)

    def read(self) -> Iterator[Cells]:
        done = self.start
        with self.text.open(done) as stream:
            rest = self.text.lines(stream)
            while block := _next_block(stream, rest, self._blocks * BLOCK):
                cells, done = self._split_quickly(block, done) or self._split_strictly(block, rest, done)
                yield cells

    def _split_quickly(self, block: bytes, done: int) -> tuple[Cells, int] | None:
        """The block's rows and the number of its last line, unless Arrow cannot be trusted with it."""
        quotes = b'"' in block
        if self.sep == " " or block[-8:].rstrip().endswith(FENCE.encode()):
            return None
        names = [str(j) for j in range(self.width)]
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(block),
                pyarrow.csv.ReadOptions(column_names=names, block_size=self._blocks**2 * CHUNK),
                pyarrow.csv.ParseOptions(delimiter=self.sep, ignore_empty_lines=False, newlines_in_values=quotes),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns = [column.combine_chunks() for column in table.columns]
        texts = list(map(characters, columns)) if quotes else []
        spanning = [columns[j] for j, text in enumerate(texts) if b"\n" in text or b"\r" in text]
        padded = any(b'"' in text and b' "' in text for text in texts)
        if (spanning or padded) and not _is_well_quoted(block, self.sep):
            return None
        heights = _heights(spanning, len(table))
        ends = done + np.cumsum(heights)
        return Cells(columns, ends - heights + 1, self.text.label, "line"), int(ends[-1])

    def _split_strictly(self, block: bytes, rest: Iterator[str], done: int) -> tuple[Cells, int]:
        """The block's rows. If its last cell is still open, the lines that finish it come from `rest`."""
        lines = io.StringIO(block.decode(), newline="").readlines()
        rows, numbers = [], []
        for row, first, last in _records(chain(lines, rest), self.sep, self.text.label, done, strict=True):
            if len(row) != self.width:
                if _filled(row) and (len(row) < self.named or _extent(row) > self.width):
                    raise InputError(
                        f"Line {first} of {self.text.label} has {counted(len(row), 'cell')} where the table "
                        f"has {self.width}: {quoted(self.sep.join(row))}. Fix or delete the line. "
                        "If the table is laid out otherwise, see --sep and --skip."
                    )
                row = (row + [""] * self.width)[: self.width]
            rows.append(row)
            numbers.append(first)
            if last >= done + len(lines):
                break
        columns = [pa.array([cell or None for cell in column], pa.string()) for column in zip(*rows, strict=True)]
        return Cells(columns, np.array(numbers), self.text.label, "line"), last
