"""What the user sees: results on standard output, and notes, warnings and progress on standard error."""

import functools
import json
import math
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from hingefit.cli.ahead import compiling_ahead
from hingefit.data.column import printable
from hingefit.progress import Listener, listening

if TYPE_CHECKING:
    from rich.progress import Progress

PATIENCE = 1.0  # seconds before a progress bar appears


def plain(text: str) -> str:
    """Lines of text that cannot steer a terminal."""
    return "\n".join(line if line.isprintable() else printable(line) for line in text.split("\n"))


def result(text: str) -> None:
    """Print to standard output."""
    print(plain(text))


def json_text(report: dict[str, Any]) -> str:
    """Strict JSON, in which an undefined figure is null."""

    def strict(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: strict(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(strict, value))
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(strict(report), indent=2, allow_nan=False)


def note(*texts: str) -> None:
    """Print to standard error, each on its own line."""
    for text in texts:
        print(plain(text), file=sys.stderr)


class _Watcher(Listener):
    def __init__(self, stack: ExitStack) -> None:
        self._stack, self._lock, self._start = stack, threading.Lock(), time.monotonic()
        self._bar: Progress | None = None
        self._compiled = False

    def advance(self, stage: str, done: int, total: int) -> None:
        if time.monotonic() - self._start < PATIENCE or not sys.stderr.isatty():
            return
        with self._lock:
            self._bar = self._bar or self._stack.enter_context(_bar())
            self._bar.update(self._bar.task_ids[0], description=plain(stage), completed=done, total=total)

    def compiling(self) -> None:
        with self._lock:
            if not self._compiled:
                note("Compiling for this machine. Later runs skip this step.")
                self._stack.enter_context(compiling_ahead())
            self._compiled = True


def _bar() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task("")
    return bar


@contextmanager
def watching() -> Iterator[None]:
    """Show the library's progress during the block, and each of its warnings once, as a plain note."""
    once = functools.cache(note)
    with ExitStack() as stack, listening(_Watcher(stack)), warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: once(f"Warning: {message}")
        yield
