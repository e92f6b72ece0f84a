"""A file, gzipped or not, as lines of text."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO

from hingefit.cli.tables.options import MAX_LINE
from hingefit.errors import InputError

SAMPLE = 1 << 18  # bytes or characters decoded at once


@contextmanager
def _binary(path: Path, label: str) -> Iterator[IO[bytes]]:
    with path.open("rb") as file:
        try:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file  # type: ignore[misc]
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{label} is a damaged or unfinished gzip file: {error}.") from error


def encoding_of(path: Path, label: str) -> str:
    """The encoding, told from the first stretch that is not ASCII."""
    with _binary(path, label) as file:
        while (sample := file.read(SAMPLE)).isascii():
            if not sample:
                return "utf-8"
        sample += file.readline(SAMPLE)  # finish the last character
    import charset_normalizer

    sample = sample[: len(sample) // 2 * 2] if sample.startswith(b"\xff\xfe") else sample
    matches = charset_normalizer.from_bytes(sample, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10)
    if (best := matches.best()) is None:
        raise InputError(f"{label} is not UTF-8, UTF-16 or Windows-1252 text. Name its encoding with --encoding.")
    return best.encoding


@dataclass(frozen=True)
class TextFile:
    """Can be read from any line on, as often as needed."""

    path: Path
    label: str
    encoding: str

    @contextmanager
    def open(self, skip: int) -> Iterator[IO[str]]:
        with _binary(self.path, self.label) as file:
            try:
                stream = io.TextIOWrapper(file, self.encoding, newline="")
            except LookupError as error:
                raise InputError(f"--encoding {self.encoding} is not a known encoding.") from error
            try:
                if stream.read(1) != "\ufeff":
                    stream.seek(0)
                for _ in islice(self.lines(stream), skip):
                    pass
                yield stream
            except UnicodeError as error:
                raise InputError(
                    f"{self.label} is not all {self.encoding}. Name its encoding with --encoding."
                ) from error

    def lines(self, stream: IO[str]) -> Iterator[str]:
        while line := stream.readline(MAX_LINE + 1):
            if len(line) > MAX_LINE:
                raise InputError(f"{self.label} has a line longer than the limit of {MAX_LINE:,} characters.")
            yield line
