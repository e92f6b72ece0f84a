"""The `predict` command."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path

import pyarrow as pa

from hingefit.cli import saved
from hingefit.cli.outputs import check_output, file_or_none
from hingefit.cli.predictor import Predictor, used_columns
from hingefit.cli.resources import memory_budget, room_for_cells
from hingefit.cli.tables.names import folded, quoted
from hingefit.cli.tables.options import ReadOptions
from hingefit.cli.tables.table import Table, open_table
from hingefit.cli.tables.write import as_text, write_table, writer_for
from hingefit.cli.terminal import note, watching
from hingefit.wording import counted


def run(
    model: Path, data: Path, reading: ReadOptions, output: Path | None, level: float | None, memory_limit: str | None
) -> None:
    """Write the table's own cells, then the predictions, then a column of remarks if any row has one."""
    if output := file_or_none(output):
        check_output(output, model, data)
        writer_for(output)
    fitted = saved.load(model)
    wanted = [column.name for column in used_columns(fitted.estimator.model_, level)]
    hold = room_for_cells(memory_budget(memory_limit))
    with open_table(data, fitted.reading(reading), hold=hold, wanted=wanted) as table, watching():
        note(*table.notes)
        predictor = Predictor(fitted.estimator, table, level)
        marked = predictor.has_remarks()
        table.release()
        added = [*predictor.names, "remark"] if marked else predictor.names
        header = list(table.names)
        if reading.header and header[0] == table.source.names[0]:
            header[0] = table.source.header[0]  # row names stay unnamed
        header += [_unused(name, table.names) for name in added]
        write_table(output, header, _batches(table, predictor, marked))
    note(*predictor.notes())
    if output:
        note(f"Wrote {counted(table.rows, 'row')} to {quoted(output)}.")


def _batches(table: Table, predictor: Predictor, marked: bool) -> Iterator[list[pa.Array]]:
    source, kept = table.source, set(table.names)
    positions = [j for j, name in enumerate(source.names) if name in kept]
    mixed = {j for j in positions if len(source.types(j)) > 1}  # between the files of a folder
    for cells in source.cells():
        predictions, remarks = predictor.predict(cells)
        columns = [as_text(cells.columns[j]) if j in mixed else cells.columns[j] for j in positions]
        columns += predictor.columns(predictions)
        yield [*columns, remarks] if marked else columns


def _unused(name: str, taken: list[str]) -> str:
    """The name, numbered if the table already has such a column."""
    used = set(map(folded, taken))
    if folded(name) not in used:
        return name
    free = next(numbered for k in count(2) if folded(numbered := f"{name}_{k}") not in used)
    note(f"The table already has a column {quoted(name)}, so the new one is {quoted(free)}.")
    return free
