"""The model file: JSON with a format version, exact floats and a checksum. Reading it runs no code."""

import hashlib
import json
import math
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from hingefit.data.column import quoted
from hingefit.errors import InputError
from hingefit.files import replacing

T = TypeVar("T")

FORMAT = "hingefit model"
VERSION = 1


def write_document(path: str | PathLike[str], content: dict[str, Any]) -> None:
    """Writes structs, arrays and plain values, whole or not at all."""
    body = to_plain(content)
    document = {"format": FORMAT, "version": VERSION, **body, "sha256": _checksum(body)}
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(document, allow_nan=False) + "\n", encoding="ascii")


def read_document(path: str | PathLike[str]) -> dict[str, Any]:
    """The plain content that `write_document` was given. `from_plain` turns its parts back into structs."""
    try:
        document = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{quoted(path)} is truncated or is not a model file: it is not valid JSON ({error})."
        ) from None
    if not isinstance(document, dict) or document.pop("format", None) != FORMAT:
        raise InputError(f"{quoted(path)} is not a hingefit model file.")
    version = document.pop("version", None)
    if isinstance(version, int) and version > VERSION:
        raise InputError(
            f"{quoted(path)} was saved by a newer hingefit, in format version {version}. "
            f"This one reads up to version {VERSION}: upgrade hingefit."
        )
    if version != VERSION or document.pop("sha256", None) != _checksum(document):
        raise InputError(f"{quoted(path)} was edited or damaged after it was saved: its checksum does not match.")
    return document


def to_plain(value: Any) -> Any:
    """Strict JSON values. JSON has no NaN or infinity, so those become text."""
    return _spelled(msgspec.to_builtins(value, enc_hook=lambda array: array.tolist(), str_keys=True))


def from_plain(plain: Any, kind: type[T]) -> T:
    return msgspec.convert(plain, kind, strict=False, dec_hook=lambda _, cells: np.array(cells, dtype=float))


def _spelled(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _spelled(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_spelled(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _checksum(body: dict[str, Any]) -> str:
    """Of the content, not the bytes: indenting the file or changing its line ends does no harm."""
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()
