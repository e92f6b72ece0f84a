"""Writing a file whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from hingefit.errors import InputError


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[Path]:
    """A scratch path to write to, which takes the place of `path` only if the block succeeds."""
    given = Path(path)
    if given.is_dir():
        raise InputError(f'Cannot write "{given}": it is a folder.')
    if given.exists() and not given.is_file():
        yield given  # a pipe or a device has no contents to protect
        return
    target = given.resolve()
    if not target.parent.is_dir():
        raise InputError(f'Cannot write "{given}": the folder "{given.parent}" does not exist.')
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".hingefit-") as folder:
        scratch = Path(folder, target.name)
        yield scratch
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
