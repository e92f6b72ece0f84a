"""The `compare` command."""

from pathlib import Path

import hingefit
from hingefit.cli.held_out import HELD_OUT, leak_notes
from hingefit.cli.options import Compared
from hingefit.cli.tables.names import quoted
from hingefit.cli.tables.options import ReadOptions
from hingefit.cli.tables.table import open_table
from hingefit.cli.terminal import json_text, note, result, watching
from hingefit.cli.training import read_training
from hingefit.errors import InputError


def run(data: Path, roles: Compared, reading: ReadOptions, as_json: bool) -> None:
    """Say what was read, and print a row of scores for each model."""
    if roles.loss not in (None, "squared_error") or roles.exposure or roles.quantile:
        raise InputError(
            "compare takes no --loss, --quantile or --exposure, since most of its models fit only squared error. "
            "fit takes them, and gives a held-out score."
        )
    with open_table(data, reading, roles.categorical, wanted=roles.wanted) as table:
        training = read_training(table, roles).usable(gaps=True)
        table.release()
    note(*table.notes, training.describe(table.label))
    with watching():
        leaks = training.leaks()
        note(*leak_notes(leaks))
        options = {"classify": training.classify, "weight_kind": roles.weight_kind or "precision"}
        found = hingefit.compare(training.X, training.y, training.w, **options, **training.order)

    kind = training.held_out
    if as_json:
        models = [dict(zip(found, row, strict=True)) for row in zip(*found.values(), strict=True)]
        read = {"target": training.targets[0], "rows": len(training.data), "columns": training.kinds}
        result(json_text(read | {"held_out": kind, "folds": found.folds, "leaks": leaks, "models": models}))
    else:
        result(f"Held out: {HELD_OUT[kind].format(quoted(training.time or training.group))}\n\n{found}")
    if kind == "random" and "date" in training.kinds.values():
        note("A date is among the predictors. To learn how well the models predict later dates, pass --time.")
