"""A table that is read a batch at a time, because it may not fit in memory."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from hingefit.errors import InputError


@dataclass(frozen=True)
class Batches:
    """Some columns of a stream of Arrow batches or data frames. Index it by names to get a fit's X, y and weights.

    `read` starts the stream anew, with the same rows and one schema. A fit calls it at most twice, and keeps the
    encoded rows in scratch files, or on the workers of `client`, a `distributed.Client`.
    """

    read: Callable[[], Iterable[Any]]
    client: Any = None
    names: tuple[str, ...] | None = None  # None is all

    def __post_init__(self) -> None:
        if not callable(self.read):
            raise InputError(
                "Batches takes a function that starts the stream anew, such as lambda: table.to_batches()."
            )

    def __getitem__(self, names: str | Sequence[str]) -> "Batches":
        return replace(self, names=(names,) if isinstance(names, str) else tuple(names))

    def __array__(self, *args: Any, **kwargs: Any) -> Any:
        raise TypeError("Batches serve as the X, y and weights of a fit only. Predict one batch at a time.")
