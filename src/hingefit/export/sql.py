"""Prints SQL that goes between SELECT and FROM.

Steps are written out wherever they are used. A subquery could name them, but a plain expression also works in a view,
an UPDATE or a generated column, in every dialect. sqlglot quotes the names and levels, and spells the types.
"""

from collections.abc import Sequence

from sqlglot import Dialects, exp

from hingefit.data.column import Column, Level, label, quoted
from hingefit.errors import InputError
from hingefit.export.printer import BREAK, Leaf, Printer, finished, indented, listed
from hingefit.export.tree import EXP_LIMIT, Among, Function, Input, Label, Missing, Node, Program, Step, holds_text

MAX_CHARACTERS = 20_000_000  # databases take minutes to plan more, if they accept it
WIDTH = 120  # a longer product gets a line for each factor
NOT_SQL = {"", "dax", "prql", "solr", "tableau"}
DIALECTS = sorted({dialect.value for dialect in Dialects} - NOT_SQL)
ALIASES = {"postgresql": "postgres", "sqlserver": "tsql"}

POSTGRES = ("postgres", "materialize", "redshift", "risingwave")
SPARK = ("spark", "spark2", "databricks")
NAN_EQUALS_ITSELF = ("duckdb", "snowflake", *POSTGRES, *SPARK)

# Seconds since 1970, with their fraction. sqlglot's own translation drops it, or names a function that is not there.
SECONDS = {
    "duckdb": "EPOCH({})",
    "sqlite": "ROUND((JULIANDAY({}) - 2440587.5) * 86400000) / 1000",
    "bigquery": "UNIX_MICROS(CAST({} AS TIMESTAMP)) / 1e6",
    "clickhouse": "toUnixTimestamp64Micro(toDateTime64({}, 6, 'UTC')) / 1e6",
    "mysql": "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {}) / 1e6",
    "snowflake": "DATE_PART(EPOCH_MICROSECOND, CAST({} AS TIMESTAMP_NTZ)) / 1e6",
    "tsql": "DATEDIFF_BIG(MICROSECOND, '1970-01-01', {}) / 1e6",
    **dict.fromkeys(POSTGRES, "DATE_PART('epoch', {})"),
    **dict.fromkeys(SPARK, "CAST(CAST({} AS TIMESTAMP) AS DOUBLE)"),
    **dict.fromkeys(("athena", "presto", "trino"), "TO_UNIXTIME(CAST({} AS TIMESTAMP))"),
}


def write(program: Program, dialect: str = "duckdb") -> str:
    """One expression or, for several outputs, a list of them with names."""
    printer = _Sql(ALIASES.get(str(dialect).lower(), str(dialect).lower()))
    printer.check_names(program.columns)
    refusals = [f"WHEN {test} THEN NULL" for read in program.inputs for test in printer.refusals(read)]
    items, size = [], 0
    for output in program.outputs:
        text = printer.text(output.value)
        if refusals:
            text = f"CASE{indented(BREAK.join([*refusals, 'ELSE' + indented(text)]))}{BREAK}END"
        else:
            text = printer.bracket(text)
        if printer.dialect == "postgres" and not isinstance(output.value, Label):
            text = f"CAST({text} AS {printer.double})"  # its literals are decimals, and so is a sum of them alone
        items.append(text if len(program.outputs) == 1 else f"{text} AS {printer.name(output.title)}")
        _check_size(size := size + len(text))
    return finished([f",{BREAK}".join(items), ""])


class _Sql(Printer):
    def __init__(self, dialect: str) -> None:
        if dialect not in DIALECTS:
            raise InputError(f"There is no SQL dialect {quoted(dialect)}. The dialects are {', '.join(DIALECTS)}.")
        self.dialect, self.double = dialect, exp.DataType.build("double").sql(dialect)
        most, least = ("MAX", "MIN") if dialect == "sqlite" else ("GREATEST", "LEAST")
        functions: dict[Function, str] = {
            "max": most + "({}, {})",
            "min": least + "({}, {})",
            "clamp": f"{least}({most}({{}}, {{}}), {{}})",
            "power": "POWER({}, {})",
            "sqrt": "SQRT({})",
            "exp": f"EXP({most}({{}}, -{EXP_LIMIT}))",  # PostgreSQL fails on underflow too
            "odds": f"EXP({least}({most}({{}}, -{EXP_LIMIT}), {EXP_LIMIT}))",
            "reciprocal": "1 / ({})",
        }
        self.functions, self.most = functions, most
        self.printed: dict[Leaf, str] = {}

    def number(self, value: float) -> str:
        """Without an exponent, most dialects read a decimal, whose products overflow or round."""
        text = repr(value).removesuffix(".0")
        exact = self.dialect in ("sqlite", "postgres") or (value.is_integer() and abs(value) < 1e4)
        return text if exact or "e" in text else text + "e0"

    def text(self, node: Node) -> str:
        text = super().text(node)
        _check_size(len(text))
        return text

    def product(self, factors: list[str]) -> str:
        line = super().product(factors)
        return line if len(line) <= WIDTH else factors[0] + "".join(indented("* " + factor) for factor in factors[1:])

    def leaf(self, node: Leaf) -> str:
        if node not in self.printed:
            self.printed[node] = self._leaf(node)
        return self.printed[node]

    def _leaf(self, node: Leaf) -> str:
        match node:
            case Step():
                return self.operand(node.value)
            case Input(column):
                value = self._value(column)
                return value if column.fill is None else f"COALESCE({value}, {self.number(float(column.fill))})"
            case Missing(read):
                return f"CASE WHEN {self._value(read.column)} IS NULL THEN 1 ELSE 0 END"
            case Among(Input(column), codes) if column.fill in codes:
                # An unseen level counts as one of these, so the test is for the others.
                others = [column.levels[code] for code in sorted(set(range(len(column.levels))) - set(codes))]
                return f"CASE WHEN {self._among(column, others)} THEN 0 ELSE 1 END"
            case Among(read):
                return f"CASE WHEN {self._among(read.column, node.levels)} THEN 1 ELSE 0 END"
            case Label(classes):
                scores, names = list(map(self.operand, node.scores)), self._literals(classes, classes)
                cases = BREAK.join(f"WHEN {score} THEN {name}" for score, name in zip(scores, names, strict=True))
                return f"CASE {self.most}({', '.join(scores)}){indented(cases)}{BREAK}END"

    def refusals(self, read: Input) -> list[str]:
        """Tests that are true of a value that the model cannot predict from."""
        column, name = read.column, self.name(read.column.name)
        if column.kind == "category":
            known = self._among(column, column.levels)
            return [f"CASE WHEN {known} THEN 1 END IS NULL"] if column.fill is None else []
        value = self._value(column)
        tests = [f"{value} IS NULL"] if column.fill is None else []
        if column.kind == "number":
            tests.append(f"ABS({value}) > 1e308")
        if self.dialect == "sqlite":  # where any column may hold text, which a cast turns into zero
            unread = f"<> CAST({name} AS REAL)" if column.kind == "number" else f"NOTNULL AND {value} IS NULL"
            tests.append(f"NULLIF({name}, '') {unread}")
        return tests

    def name(self, name: str) -> str:
        _check_text(name)
        if self.dialect == "sqlite":  # which reads a double-quoted name as text if there is no such column
            return "`" + name.replace("`", "``") + "`"
        if self.dialect == "bigquery" and "\\" in name:
            raise InputError(f"The name {quoted(name)} holds a backslash, which a name in bigquery cannot.")
        return exp.to_identifier(name, quoted=True).sql(self.dialect)

    def check_names(self, columns: list[Column]) -> None:
        seen: dict[str, str] = {}
        for name in [column.name for column in columns]:
            other = seen.setdefault(name.lower(), name)
            if other != name and self.dialect not in ("postgres", "snowflake", "oracle", "clickhouse"):
                raise InputError(
                    f"The columns {quoted(other)} and {quoted(name)} are one name in {self.dialect}, "
                    "which ignores case. Rename one, and fit again."
                )

    def _value(self, column: Column) -> str:
        """A double, or NULL for a gap."""
        name = self.name(column.name)
        if column.kind == "date":
            if self.dialect not in SECONDS:
                raise InputError(
                    f"Column {quoted(column.name)} holds dates, which cannot be exported to {self.dialect}. "
                    f"The dialects with dates are {', '.join(sorted(SECONDS))}."
                )
            return f"({SECONDS[self.dialect].format(name)} / 86400)"
        if self.dialect == "sqlite":  # which has no NaN, and imports a gap as empty text
            return f"CAST(NULLIF({name}, '') AS REAL)"
        short = {"duckdb": "DOUBLE", "postgres": "FLOAT8"}.get(self.dialect)
        value = f"{name}::{short}" if short else f"CAST({name} AS {self.double})"
        if self.dialect in NAN_EQUALS_ITSELF:
            return f"NULLIF({value}, 'NaN')"
        return f"CASE WHEN {name} = {name} THEN {value} END"

    def _among(self, column: Column, levels: Sequence[Level]) -> str:
        name, present = self.name(column.name), [level for level in levels if level is not None]
        literals = self._literals(present, column.levels)
        tests = [f"{name} = {literals[0]}" if len(present) == 1 else listed(literals, f"{name} IN (", ")")]
        if None in levels:
            tests.append(f"{self._gap_as_null(column)} IS NULL")
        return " OR ".join(tests if present else tests[1:]) or "1 = 0"

    def _gap_as_null(self, column: Column) -> str:
        """A category's cell."""
        if any(type(level) in (int, float) for level in column.levels) and not holds_text(column.levels):
            return self._value(column)
        name = self.name(column.name)
        return f"NULLIF({name}, '')" if self.dialect == "sqlite" and "" not in column.levels else name

    def _literals(self, levels: Sequence[Level], family: tuple[Level, ...]) -> list[str]:
        text = holds_text(family)
        return [self._string(label(level)) if text else self._constant(level) for level in levels]

    def _string(self, text: str) -> str:
        _check_text(text)
        national = "N" if self.dialect in ("tsql", "fabric") else ""
        return national + exp.Literal.string(text).sql(self.dialect)

    def _constant(self, level: Level) -> str:
        if isinstance(level, bool) and self.dialect in ("tsql", "fabric", "oracle", "teradata"):
            return str(int(level))
        if level is None:
            return "NULL"
        return self.number(level) if isinstance(level, float) else str(level).upper()


def _check_text(text: str) -> None:
    if "\0" in text:
        raise InputError(f"{quoted(text)} holds a NUL character, which SQL cannot.")


def _check_size(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise InputError(
            f"This model takes more than {MAX_CHARACTERS:,} characters of SQL, which repeats a formula for each class "
            "and each end of an interval. Leave the intervals out, fit fewer terms, or export to another format."
        )
