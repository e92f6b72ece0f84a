"""Matching the names that people type to the names in a file."""

import difflib
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from hingefit.data import column
from hingefit.errors import InputError
from hingefit.wording import first_few

LISTED = 12  # names that fit in a message
QUOTED = 80  # characters of each


def tidy_name(name: str) -> str:
    """The name without padding, line breaks or a choice of how accents are stored."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def folded(name: str) -> str:
    """What two spellings of one name have in common."""
    return tidy_name(name).casefold()


def quoted(value: object) -> str:
    """A name or a cell, cut short for a message. A path stays whole, since its end matters most."""
    text = str(value)
    return column.quoted(text if len(text) <= QUOTED or isinstance(value, Path) else text[:QUOTED] + "...")


def listing(names: Sequence[str]) -> str:
    """The first few names, for a message."""
    return first_few(list(map(quoted, names)), LISTED)


def find(name: str, names: Sequence[str], owner: str, what: str = "column") -> str:
    """The one of `names` that the user means: itself, or else the only one that differs in case or padding alone."""
    if name in names:
        return name
    matches = [other for other in names if folded(other) == folded(name)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(f"{quoted(name)} could be any of {listing(matches)} in {owner}. Match the letter case.")
    spellings = {folded(other): other for other in names}
    nearest = difflib.get_close_matches(folded(name), spellings, n=1)
    hint = f"Did you mean {quoted(spellings[nearest[0]])}?" if nearest else f"It has {listing(names)}."
    raise InputError(f"{owner} has no {what} {quoted(name)}. {hint}")


def entries_for(name: str, entries: Sequence[str]) -> list[str]:
    """The values of --na or --keep that apply to a column. An entry is VALUE or COL=VALUE."""
    found = [entry.strip() for entry in entries]
    for entry in entries:
        column, _, value = entry.rpartition("=")
        if folded(column) == folded(name):
            found.append(value.strip())
    return found
