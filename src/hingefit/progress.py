"""How a long fit tells whoever is watching how far it has come. By default nobody is."""

from collections.abc import Iterator
from contextlib import contextmanager


class Listener:
    """Override what you want to show. Calls may come from any thread."""

    def advance(self, stage: str, done: int, total: int) -> None:
        """`done` of at most `total` parts of a stage are finished."""

    def compiling(self) -> None:
        """A kernel is not in the cache and is being compiled. Called once for each kernel."""


listener = Listener()


@contextmanager
def listening(new: Listener) -> Iterator[None]:
    """Sends the whole process's progress to `new` during the block."""
    global listener
    old, listener = listener, new
    try:
        yield
    finally:
        listener = old
