"""A table that is read a batch at a time, because it may not fit in memory."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Batches:
    """Some columns of a stream of Arrow record batches. Index it by names to get the X, y and weights of a fit.

    `read` starts the stream anew, with the same rows and one schema. A fit calls it at most twice, and keeps the
    encoded rows in scratch files, or on the workers of `client`, a `distributed.Client`.
    """

    read: Callable[[], Iterable[Any]]
    client: Any = None
    names: tuple[str, ...] | None = None  # None is all

    def __getitem__(self, names: str | Sequence[str]) -> "Batches":
        return replace(self, names=(names,) if isinstance(names, str) else tuple(names))

    def __array__(self, *args: Any, **kwargs: Any) -> Any:
        raise TypeError("Batches serve as the X, y and weights of a fit only. Predict one batch at a time.")
