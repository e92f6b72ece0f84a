"""The `predict` command."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path

import pyarrow as pa

from hingefit.cli import saved
from hingefit.cli.predictor import Predictor
from hingefit.cli.tables.names import folded, quoted
from hingefit.cli.tables.options import ReadOptions
from hingefit.cli.tables.table import open_table
from hingefit.cli.tables.write import as_text, write_table, writer_for
from hingefit.cli.terminal import note, watching
from hingefit.wording import counted


def run(model: Path, data: Path, reading: ReadOptions, output: Path | None, level: float | None) -> None:
    """Write the table's own cells, then the predictions, then a column of remarks if any row has one."""
    output = None if str(output) == "-" else output
    if output:
        saved.check_output(output, model, data)
        writer_for(output)
    fitted = saved.load(model)
    with open_table(data, fitted.reading(reading), hold=0) as table:
        note(*table.notes)
        predictor = Predictor(fitted.estimator, table, level)
        marked = predictor.has_remarks()
        added = [_unused(name, table.names) for name in predictor.names + ["remark"] * marked]
        source = table.source
        kept = {j: len(source.types(j)) > 1 for j, name in enumerate(source.names) if name in table.names}

        header = [source.header[j] if j == 0 and reading.header else source.names[j] for j in kept]

        def batches() -> Iterator[list[pa.Array]]:
            for cells in source.cells():
                predictions, remarks = predictor.predict(cells)
                columns = [as_text(cells.columns[j]) if mixed else cells.columns[j] for j, mixed in kept.items()]
                yield columns + predictor.columns(predictions) + [remarks] * marked

        with watching():
            write_table(output, header + added, batches())
    note(*predictor.notes())
    if output:
        note(f"Wrote {counted(table.rows, 'row')} to {quoted(output)}.")


def _unused(name: str, taken: list[str]) -> str:
    """The name, numbered if the table already has such a column."""
    used = set(map(folded, taken))
    if folded(name) not in used:
        return name
    free = next(numbered for k in count(2) if folded(numbered := f"{name}_{k}") not in used)
    note(f"The table already has a column {quoted(name)}, so the new one is {quoted(free)}.")
    return free
