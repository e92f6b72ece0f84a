"""Counts and lists as messages and summaries write them."""

from collections.abc import Sequence


def counted(count: float, noun: str) -> str:
    """As in `1 row` or `1,200 rows`."""
    return f"{count:,.12g} {noun}{'' if count == 1 else 's'}"


def first_few(items: Sequence[str], most: int) -> str:
    """As in `a, b and 3 more`."""
    rest = len(items) - most
    return ", ".join(items[:most]) + f" and {rest:,} more" * (rest > 0)
