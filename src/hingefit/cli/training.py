"""From a table and the user's options to the rows and columns of a fit."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hingefit.cli.options import Roles
from hingefit.cli.tables.columns import Column
from hingefit.cli.tables.names import listing, quoted
from hingefit.cli.tables.suspects import check_suspects, serial_date_note
from hingefit.cli.tables.table import Table
from hingefit.cli.terminal import counted
from hingefit.errors import InputError
from hingefit.metrics import r2_score

PLURALS = {"number": "Numbers", "category": "Categories", "date": "Dates"}


class Training(NamedTuple):
    """The columns of a fit, typed, and what was left out of the table to get them."""

    data: pa.Table
    kinds: dict[str, str]  # of the predictors
    target: str
    weights: str | None
    columns_left_out: dict[str, str]  # name to reason
    rows_left_out: dict[str, int]  # reason to count

    @property
    def X(self) -> pa.Table:
        return self.data.select(list(self.kinds))

    @property
    def y(self) -> pa.Table:
        return self.data.select([self.target])

    @property
    def w(self) -> np.ndarray | None:
        return None if self.weights is None else np.asarray(self.data[self.weights])

    def with_only(self, predictor: str) -> "Training":
        """With one of the predictors."""
        return self._replace(kinds={predictor: self.kinds[predictor]})

    def usable(self, gaps: bool) -> "Training":
        """Without the rows that have no target or weight, nor those with any gap unless the model takes `gaps`."""
        training = self.filtered(gaps)
        if (rows := len(training.data)) < 2:
            raise InputError(f"A fit needs at least 2 rows, and has {rows}. {training._rows_note()}".strip())
        return training

    def filtered(self, gaps: bool) -> "Training":
        """The usable rows, however few."""
        needed = [self.target, *[self.weights] * (self.weights is not None), *([] if gaps else self.kinds)]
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
        """Of a fitted estimator on these rows."""
        return r2_score(self.y, estimator.predict(self.X), sample_weight=self.w)

    def describe(self, label: str) -> str:
        """What was read, for the user to check."""
        total = len(self.data) + sum(self.rows_left_out.values())
        lines = [f"Using {len(self.data):,} of {counted(total)} in {label}. {self._rows_note()}".strip()]
        lines += [f"  {PLURALS[kind]}: {listing(names)}" for kind, names in _grouped(self.kinds).items()]
        lines += [f"  Left out ({why}): {listing(names)}" for why, names in _grouped(self.columns_left_out).items()]
        return "\n".join(lines)

    def _rows_note(self) -> str:
        counts = [f"{count:,} with {reason}" for reason, count in self.rows_left_out.items()]
        return f"Left out: {', '.join(counts)}." if counts else ""


def read_training(table: Table, roles: Roles) -> Training:
    """All rows of the target, the weights and the predictors."""
    columns, blank = choose_columns(table, roles)
    data = table.read(columns)
    check_suspects(table, columns, data)
    table.notes.extend(filter(None, (serial_date_note(c, data[c.name]) for c in columns if c.name in blank.kinds)))
    if blank.weights:
        check_weights(table, blank.weights, data[blank.weights])
    return blank._replace(data=data)


def choose_columns(table: Table, roles: Roles) -> tuple[list[Column], Training]:
    """The columns to read, and their roles as a `Training` that has no data yet."""
    target = table.find(roles.target)
    weights = None if roles.weights is None else table.find(roles.weights)
    if weights == target:
        raise InputError(f"{quoted(target)} cannot be both the target and the weights.")
    numbers = [table.column(name, "number") for name in (target, weights) if name is not None]
    names, left_out = _predictors(table, roles, target, weights)
    predictors = [table.column(name) for name in names]
    columns = list({column.name: column for column in numbers + predictors}.values())
    return columns, Training(None, {column.name: column.kind for column in predictors}, target, weights, left_out, {})


def check_weights(table: Table, name: str, weights: pa.ChunkedArray, first: int = 0) -> None:
    """Refuse a negative weight, by its place in the file. `first` is the row at which `weights` begin."""
    if (row := pc.index(pc.less(weights, 0), True).as_py()) >= 0:
        where = table.where(first + row)
        raise InputError(f"The weights {quoted(name)} have the negative value {weights[row]} in {where}.")


def _predictors(table: Table, roles: Roles, target: str, weights: str | None) -> tuple[list[str], dict[str, str]]:
    """The predictors' names, and why each other column is not one."""
    dropped = {table.find(name) for name in roles.drop}
    chosen = list(dict.fromkeys(map(table.find, roles.feature)))
    if target in chosen:
        raise InputError(f"{quoted(target)} is the target, so it cannot also be a --feature.")
    if both := [name for name in chosen if name in dropped]:
        raise InputError(f"Both --feature and --drop name {listing(both)}.")
    if chosen:
        return chosen, {}
    others = [name for name in table.names if name not in {target, weights} and name not in dropped]
    left_out = {name: reason for name in others if (reason := table.reason_to_leave_out(name))}
    if len(left_out) == len(others):
        reasons = "".join(f" Left out ({why}): {listing(names)}." for why, names in _grouped(left_out).items())
        raise InputError(f"{table.label} has no column to predict {quoted(target)} from.{reasons}")
    return [name for name in others if name not in left_out], left_out


def _grouped(labels: dict[str, str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name, label in labels.items():
        groups[label].append(name)
    return groups
