"""Builds a workbook in which a row holds the inputs, the results and the working, and can be copied down."""

import io
from typing import Any

import xlsxwriter
from xlsxwriter.utility import xl_col_to_name

from hingefit.data.column import Column, Level, label, quoted
from hingefit.errors import InputError
from hingefit.export.example import evaluate, example
from hingefit.export.printer import Leaf, Printer
from hingefit.export.tree import (
    EXP_LIMIT,
    Among,
    Function,
    Input,
    Label,
    Missing,
    Program,
    Step,
    check_levels,
    holds_text,
)
from hingefit.model.terms import Levels, show_factor

MAX_FORMULA, MAX_COLUMNS, MAX_TEXT = 8192, 16_384, 32_767  # Excel's limits
PIECE = 2000  # characters of a sum in one cell: well within the limit, and few enough to read
CODES = 300  # level numbers that fit in a piece
EPOCH = 25_569  # Excel's number for 1 January 1970
HEADER, ROW = 3, 4  # counted from zero; the row is 5 in formulas

FUNCTIONS: dict[Function, str] = {
    "max": "MAX({}, {})",
    "min": "MIN({}, {})",
    "clamp": "MIN(MAX({}, {}), {})",
    "power": "POWER({}, {})",
    "sqrt": "SQRT({})",
    "exp": "EXP({})",
    "odds": f"EXP(MIN({{}}, {EXP_LIMIT}))",
    "reciprocal": "1 / ({})",
}
BANDS = {"Inputs": "#FFF2CC", "Results": "#DDEBDA", "Working": "#EDEDED"}
HELP = "Type in the yellow cells, and copy the whole row down for more. An empty cell is a gap. #N/A is a refused row."


def write(program: Program) -> bytes:
    printer = _Excel(program)
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        sheet = book.add_worksheet("Predict")
        _write_predict(book, sheet, program, printer)
        _write_inputs(book, program.columns)
        if printer.lists:
            _write_levels(book, printer.lists)
    return buffer.getvalue()


class _Excel(Printer):
    """Lays out the working, a cell at a time, to the right of the inputs and the results."""

    functions = FUNCTIONS

    def __init__(self, program: Program) -> None:
        self.given = {column.name: _address(j) for j, column in enumerate(program.columns)}
        self.start = len(self.given) + len(program.outputs)
        self.working: list[tuple[str, str]] = []  # titles and formulas
        self.lists: list[tuple[str, tuple[Level, ...]]] = []  # the columns of the Levels sheet
        self.ranges = {c.name: self._list(c.name, c.levels) for c in program.columns if c.kind == "category"}
        self.cells: dict[Leaf, str] = {read: self._read(read.column) for read in program.inputs}
        whole = f"COUNT({_address(self.start)}:{self.cells[program.inputs[-1]]}) = {len(program.inputs)}"
        for step in program.steps:
            self.leaf(step)
        self.results = [f"IF({whole}, {self.text(output.value)}, NA())" for output in program.outputs]

    def number(self, value: float) -> str:
        return repr(value).removesuffix(".0").upper()

    def sum(self, parts: list[str]) -> str:
        pieces = [""]
        for part in parts:
            if pieces[-1] and len(pieces[-1]) + len(part) > PIECE:
                pieces.append("")
            pieces[-1] += " " + part
        formulas = [piece[1:].removeprefix("+ ") for piece in pieces]
        if len(formulas) == 1:
            return formulas[0]
        cells = [self._cell("part of a sum", formula) for formula in formulas]
        return f"SUM({cells[0]}:{cells[-1]})"

    def leaf(self, node: Leaf) -> str:
        if node not in self.cells:
            self.cells[node] = self._leaf(node)
        return self.cells[node]

    def _leaf(self, node: Leaf) -> str:
        match node:
            case Step():
                return self._cell(node.title, self.text(node.value))
            case Missing(Input(column)):
                return self._cell(f"missing({column.name})", f"IF(ISNUMBER({self.given[column.name]}), 0, 1)")
            case Among(read, codes):
                runs = [",".join(str(code + 1) for code in codes[k : k + CODES]) for k in range(0, len(codes), CODES)]
                formula = self.sum([f"+ SUMPRODUCT(--({self.cells[read]} = {{{run}}}))" for run in runs])
                return self._cell(show_factor(Levels(0, codes), read.column), formula)
            case Label(classes, scores):
                formulas = list(map(self.text, scores))
                cells = [self._cell(f"rank of {label(c)}", f) for c, f in zip(classes, formulas, strict=True)]
                span = f"{cells[0]}:{cells[-1]}"
                return f"INDEX({self._list('prediction', classes)}, MATCH(MAX({span}), {span}, 0))"
        raise AssertionError("the inputs have their cells from the start")

    def _read(self, column: Column) -> str:
        cell, category = self.given[column.name], column.kind == "category"
        fill = "NA()" if column.fill is None else self.number(float(column.fill + category))
        if category:
            return self._cell(f"level number of {column.name}", self._level(column, cell, fill))
        value, title = (f"{cell} - {EPOCH}", "days since 1970") if column.kind == "date" else (cell, "as used")
        return self._cell(f"{column.name}, {title}", f'IF(ISNUMBER({cell}), {value}, IF({cell} = "", {fill}, NA()))')

    def _level(self, column: Column, cell: str, fill: str) -> str:
        """The level's place in its list, from 1."""
        check_levels(column, "Excel", digits=15)
        levels = self.ranges[column.name]
        if holds_text(column.levels):  # MATCH would ignore case, and read * and ? as wildcards
            found = f'SUMPRODUCT(EXACT({levels}, {cell} & "") * (ROW({levels}) - 1))'
            return f"IF({found} = 0, {fill}, {found})"
        if isinstance(column.levels[0], bool):  # which are not numbers to Excel's MATCH
            levels = "{" + ",".join(str(int(level)) for level in column.levels if level is not None) + "}"
        gap = column.levels.index(None) + 1 if None in column.levels else fill
        return f'IF({cell} = "", {gap}, IFERROR(MATCH({cell} * 1, {levels}, 0), {fill}))'

    def _cell(self, title: str, formula: str) -> str:
        self.working.append((title if len(title) <= 80 else title[:79] + "…", formula))
        return _address(self.start + len(self.working) - 1)

    def _list(self, title: str, levels: tuple[Level, ...]) -> str:
        letter = xl_col_to_name(len(self.lists))
        self.lists.append((title, levels))
        return f"Levels!${letter}$2:${letter}${len(levels) + 1}"


def _write_predict(book: Any, sheet: Any, program: Program, printer: _Excel) -> None:
    _put(sheet, 0, 0, program.about, book.add_format({"bold": True, "font_size": 14}))
    _put(sheet, 1, 0, HELP, book.add_format({"font_color": "#595959"}))
    titles = [[c.name for c in program.columns], [o.title for o in program.outputs], [t for t, _ in printer.working]]
    position = 0
    for (band, colour), names in zip(BANDS.items(), titles, strict=True):
        _put(sheet, HEADER - 1, position, band, book.add_format({"italic": True}))
        style = book.add_format({"bold": True, "bg_color": colour, "bottom": 1, "text_wrap": True, "align": "right"})
        for name in names:
            _put(sheet, HEADER, position, name, style)
            sheet.set_column(position, position, min(max(len(name) + 3, 14), 30))
            position += 1
    for j, column in enumerate(program.columns):
        style = book.add_format({"bg_color": BANDS["Inputs"], "num_format": _format(column), "align": "right"})
        _put(sheet, ROW, j, _shown(column, example(column)), style)
        if column.kind == "category":
            choices = {"validate": "list", "source": "=" + printer.ranges[column.name], "show_error": False}
            sheet.data_validation(ROW, j, ROW, j, choices)
        elif column.kind == "date":
            sheet.set_column(j, j, 20)
    # A preview shows the stored results. An empty one makes a spreadsheet compute the cell as it opens the file.
    stored = evaluate(program) + [""] * len(printer.working)
    result = book.add_format({"bg_color": BANDS["Results"], "bold": True, "align": "right"})
    for k, formula in enumerate(printer.results + [formula for _, formula in printer.working]):
        if len(formula) >= MAX_FORMULA:
            raise InputError(f"A term of this model is longer than the {MAX_FORMULA:,} characters of an Excel formula.")
        style = result if k < len(printer.results) else None
        sheet.write_formula(ROW, len(program.columns) + k, "=" + formula, style, stored[k])
    sheet.freeze_panes(ROW, 0)


def _write_inputs(book: Any, columns: list[Column]) -> None:
    sheet, bold = book.add_worksheet("Inputs"), book.add_format({"bold": True, "bottom": 1})
    sheet.write_row(
        0, 0, ["Column", "Kind", "Lowest in training", "Highest in training", "For a gap or new level"], bold
    )
    sheet.set_column(0, 4, 24)
    for row, column in enumerate(columns, start=1):
        style = book.add_format({"num_format": _format(column), "align": "left"})
        ends = [None if column.kind == "category" else _shown(column, end) for end in (column.low, column.high)]
        fill = "refused" if column.fill is None else _shown(column, column.fill)
        for j, value in enumerate([column.name, column.kind, *ends, fill]):
            _put(sheet, row, j, value, style)


def _write_levels(book: Any, lists: list[tuple[str, tuple[Level, ...]]]) -> None:
    sheet, bold = book.add_worksheet("Levels"), book.add_format({"bold": True, "bottom": 1})
    sheet.set_column(0, len(lists) - 1, 24)
    sheet.protect()  # formulas know a level by its place, so sorting a list would change the model
    for j, (title, levels) in enumerate(lists):
        _put(sheet, 0, j, title, bold)
        for row, level in enumerate(levels, start=1):
            _put(sheet, row, j, level)


def _put(sheet: Any, row: int, column: int, value: Level, style: Any = None) -> None:
    """Writes a value. Text stays text, where `sheet.write` would make a formula or a link of it."""
    if not isinstance(value, str):
        sheet.write(row, column, value, style)
    elif len(value) > MAX_TEXT:
        raise InputError(f"{quoted(value[:40] + '...')} is longer than the {MAX_TEXT:,} characters of an Excel cell.")
    elif value.startswith("<r>"):  # which XlsxWriter would take for its own markup
        sheet.write_rich_string(row, column, value[:1], value[1:2], value[2:], *[style] * (style is not None))
    else:
        sheet.write_string(row, column, value, style)


def _shown(column: Column, value: float) -> Level:
    return column.levels[int(value)] if column.kind == "category" else value + EPOCH * (column.kind == "date")


def _format(column: Column) -> str:
    if column.kind == "date":
        return "yyyy-mm-dd" if column.low % 1 == column.high % 1 == 0 else "yyyy-mm-dd hh:mm:ss"
    return "@" if holds_text(column.levels) else "General"


def _address(position: int) -> str:
    if position >= MAX_COLUMNS:
        raise InputError(f"This model needs more than the {MAX_COLUMNS:,} columns of an Excel sheet.")
    return f"{xl_col_to_name(position)}{ROW + 1}"
