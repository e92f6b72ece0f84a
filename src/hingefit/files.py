"""Writing a file whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hingefit.errors import InputError


def check_writable(path: Path) -> None:
    """Refuse a path that cannot be written. Replacing a read-only file would work, so that is refused here too."""
    folder = path.resolve().parent
    if path.is_dir():
        fault = "it is a folder"
    elif path.exists() and not os.access(path, os.W_OK):
        fault = "it is read-only"
    elif _is_stream(path):
        return
    elif not folder.is_dir():
        fault = f'the folder "{path.parent}" does not exist'
    elif not os.access(folder, os.W_OK):
        fault = f'the folder "{path.parent}" is read-only'
    else:
        return
    raise InputError(f'Cannot write "{path}": {fault}.')


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A scratch path to write to, which takes the place of `path` only if the block succeeds."""
    given = Path(path)
    check_writable(given)
    if _is_stream(given):
        yield given
        return
    target = given.resolve()
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".hingefit-") as folder:
        scratch = Path(folder, target.name)
        yield scratch
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)


def _is_stream(path: Path) -> bool:
    """A pipe or a device has no contents to protect."""
    return path.exists() and not path.is_file()
