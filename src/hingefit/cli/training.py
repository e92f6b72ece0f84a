"""From a table and the user's options to the rows and columns of a fit."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hingefit.cli.options import Roles
from hingefit.cli.tables.columns import ColumnReader
from hingefit.cli.tables.header import is_value
from hingefit.cli.tables.names import listing, quoted
from hingefit.cli.tables.suspects import check_suspects, serial_date_note
from hingefit.cli.tables.table import Table
from hingefit.errors import InputError
from hingefit.estimators.validation import find_leaks
from hingefit.metrics import r2_score
from hingefit.wording import counted

PLURALS = {"number": "Numbers", "category": "Categories", "date": "Dates"}


class Training(NamedTuple):
    """The columns of a fit, typed, and what was left out of the table to get them."""

    data: pa.Table
    kinds: dict[str, str]  # of the predictors
    targets: tuple[str, ...]
    weights: str | None
    columns_left_out: dict[str, str]  # name to reason
    rows_left_out: dict[str, int]  # reason to count
    classify: bool = False
    exposure: str | None = None  # one of the predictors
    time: str | None = None
    group: str | None = None

    @property
    def X(self) -> pa.Table:
        return self.data.select(list(self.kinds))

    @property
    def y(self) -> pa.Table:
        return self.data.select(list(self.targets))

    @property
    def w(self) -> np.ndarray | None:
        return None if self.weights is None else np.asarray(self.data[self.weights])

    @property
    def order(self) -> dict[str, Any]:
        """The library's argument `time` or `groups`, if either was named."""
        return {key: self.data[name] for key, name in [("time", self.time), ("groups", self.group)] if name}

    @property
    def held_out(self) -> str:
        """How rows are held out: "time", "group" or "random"."""
        if self.time:
            return "time"
        return "group" if self.group else "random"

    def with_only(self, predictor: str) -> "Training":
        """With one of the predictors."""
        return self._replace(kinds={predictor: self.kinds[predictor]})

    def usable(self, gaps: bool) -> "Training":
        """Without the rows that have a gap, except in a predictor if the model takes `gaps`."""
        training = self.filtered(gaps)
        if (rows := len(training.data)) < 2:
            raise InputError(f"A fit needs at least 2 rows, and has {rows}. {training._rows_note()}".strip())
        return training

    def filtered(self, gaps: bool) -> "Training":
        """The usable rows, however few."""
        roles = filter(None, (self.weights, self.exposure, self.time, self.group))
        needed = [*self.targets, *roles, *([] if gaps else self.kinds)]
        tests = {f"no {quoted(name)}": self.data[name].is_valid() for name in needed if self.data[name].null_count}
        if self.weights:
            tests["a weight of zero"] = pc.not_equal(self.data[self.weights], 0).fill_null(True)
        keep, left_out = np.ones(len(self.data), dtype=bool), dict(self.rows_left_out)
        for reason, passed in tests.items():
            if count := int((keep & ~np.asarray(passed)).sum()):
                keep &= np.asarray(passed)
                left_out[reason] = count
        return self._replace(data=self.data if keep.all() else self.data.filter(keep), rows_left_out=left_out)

    def r2(self, estimator: Any) -> float:
        """Of a fitted regressor on these rows, averaged over the targets."""
        return r2_score(self.y, estimator.predict(self.X), sample_weight=self.w)

    def leaks(self) -> dict[str, list[str]]:
        """For each target that a few predictors reproduce exactly, their names."""
        return find_leaks(self.X, self.y, classify=self.classify)

    def describe(self, label: str) -> str:
        """What was read, for the user to check."""
        total = len(self.data) + sum(self.rows_left_out.values())
        lines = [f"Using {len(self.data):,} of {counted(total, 'row')} in {label}. {self._rows_note()}".strip()]
        lines += [f"  {PLURALS[kind]}: {listing(names)}" for kind, names in _grouped(self.kinds).items()]
        lines += [f"  Left out ({why}): {listing(names)}" for why, names in _grouped(self.columns_left_out).items()]
        return "\n".join(lines)

    def _rows_note(self) -> str:
        counts = [f"{count:,} with {reason}" for reason, count in self.rows_left_out.items()]
        return f"Left out: {', '.join(counts)}." if counts else ""


def read_training(table: Table, roles: Roles) -> Training:
    """All rows of the target, the weights and the predictors."""
    return read_columns(table, *choose_columns(table, roles))


def read_columns(table: Table, columns: list[ColumnReader], blank: Training) -> Training:
    """Gives the result of `choose_columns` its data, and checks that."""
    data = table.read(columns)
    check_suspects(table, columns, data)
    table.notes.extend(filter(None, (serial_date_note(c, data[c.name]) for c in columns if c.name in blank.kinds)))
    if blank.weights:
        check_weights(table, blank.weights, data[blank.weights])
    return blank._replace(data=data)


def choose_columns(table: Table, roles: Roles) -> tuple[list[ColumnReader], Training]:
    """The columns to read, and their roles as a `Training` that has no data yet."""
    _check_codes_for_gaps(table)
    targets = tuple(dict.fromkeys(map(table.find, roles.target)))
    weights, exposure, time, group = (
        None if name is None else table.find(name) for name in (roles.weights, roles.exposure, roles.time, roles.group)
    )
    for name, role in (weights, "weights"), (exposure, "exposure"), (time, "time"), (group, "group"):
        if name in targets:
            raise InputError(f"{quoted(name)} cannot be both the target and the {role}.")
    outcomes, classify = _targets(table, roles, targets)
    names, left_out = _predictors(table, roles, targets, {weights, exposure, group})
    predictors = [table.column(name) for name in names if name != exposure]
    if exposure:
        predictors.append(table.column(exposure, "number"))
    others = [table.column(weights, "number")] if weights else []
    columns = {column.name: column for column in outcomes + others + order_columns(table, time, group) + predictors}
    kinds: dict[str, str] = {column.name: column.kind for column in predictors}
    blank = Training(None, kinds, targets, weights, left_out, {}, classify, exposure, time, group)
    return list(columns.values()), blank


def order_columns(table: Table, time: str | None, group: str | None) -> list[ColumnReader]:
    """How to read the column of --time or --group."""
    if time is not None and group is not None:
        raise InputError("Give --time or --group, not both.")
    if time is None:
        return [] if group is None else [table.column(group, "category")]
    if (column := table.column(time)).kind == "category":
        raise InputError(f"--time needs dates or numbers, but {quoted(time)} is read as a category.")
    return [column]


def check_weights(table: Table, name: str, weights: pa.ChunkedArray, first: int = 0) -> None:
    """Refuse a negative weight, by its place in the file. `first` is the row at which `weights` begin."""
    if (row := pc.index(pc.less(weights, 0), True).as_py()) >= 0:
        where = table.where(first + row)
        raise InputError(f"The weights {quoted(name)} have the negative value {weights[row]} in {where}.")


def _targets(table: Table, roles: Roles, names: tuple[str, ...]) -> tuple[list[ColumnReader], bool]:
    """How to read the targets, and whether they are classes."""
    declared = set(map(table.find, roles.categorical))
    # Among numbers, a word is more likely a slip than a class.
    columns = [
        table.column(name, None if name in declared or table.has_only_words(name) else "number") for name in names
    ]
    classify = roles.classify or any(column.kind == "category" for column in columns)
    if classify and len(names) > 1:
        raise InputError(f"A classifier takes one target, and several targets must all be numbers: {listing(names)}.")
    return columns, classify


def _check_codes_for_gaps(table: Table) -> None:
    """A slip in the name of --na age=99 would leave the code among the data."""
    for entry in table.options.na:
        name, _, value = entry.rpartition("=")
        if any(map(str.isalpha, name)) and is_value(value.strip()):
            table.find(name)


def _predictors(
    table: Table, roles: Roles, targets: tuple[str, ...], others: set[str | None]
) -> tuple[list[str], dict[str, str]]:
    """The predictors' names, and why each other column is not one. `others` are predictors only if asked for."""
    dropped = {table.find(name) for name in roles.drop}
    chosen = list(dict.fromkeys(map(table.find, roles.feature)))
    if both := [name for name in chosen if name in targets]:
        raise InputError(f"{quoted(both[0])} is the target, so it cannot also be a --feature.")
    if both := [name for name in chosen if name in dropped]:
        raise InputError(f"Both --feature and --drop name {listing(both)}.")
    if chosen:
        return chosen, {}
    free = [name for name in table.names if name not in {*targets, *others, *dropped}]
    left_out = {name: reason for name in free if (reason := table.reason_to_leave_out(name))}
    if len(left_out) == len(free):
        reasons = "".join(f" Left out ({why}): {listing(names)}." for why, names in _grouped(left_out).items())
        raise InputError(f"{table.label} has no column to predict {listing(targets)} from.{reasons}")
    return [name for name in free if name not in left_out], left_out


def _grouped(labels: dict[str, str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name, label in labels.items():
        groups[label].append(name)
    return groups
