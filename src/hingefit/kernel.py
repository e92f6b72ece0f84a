"""The decorator for compiled passes over rows.

Numba's own `cache=True` raises where no folder is writable or a cache file is damaged, and misses edits to a callee in
another file. Here the cache only ever saves time.
"""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache

from hingefit import progress

F = TypeVar("F", bound=Callable[..., Any])
ONE = np.uint64(1)  # keeps an index unsigned, which spares Numba its check for negative ones


def kernel(function: F) -> F:
    """Compiles `function` on first use, to run without the GIL. Arithmetic stays strict IEEE."""
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    if not numba.config.DISABLE_JIT:
        with suppress(RuntimeError, OSError):  # no writable folder
            compiled._cache = _ForgivingCache(function)
    return cast(F, compiled)


def subkernel(function: F, **options: Any) -> F:
    """For a function that only kernels call, and that neither allocates nor returns an array.

    It needs no wrapper for Python, no cache entry and no reference counts, so it compiles sooner and runs faster.
    """
    compiled = numba.njit(
        function, _nrt=False, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, **options
    )
    if not numba.config.DISABLE_JIT:
        resolve = compiled.get_call_template  # would compile once more for each literal argument
        compiled.get_call_template = lambda args, named: resolve([numba.types.unliteral(arg) for arg in args], named)
    return cast(F, compiled)


def summing(function: F) -> F:
    """A subkernel whose sums may be added in any order, and so on vectors. NaN and infinity keep their meaning."""
    return subkernel(function, fastmath={"reassoc", "contract"})


def inlined(function: F) -> F:
    """A subkernel whose loops are so short that passing its arrays would cost as much."""
    return subkernel(function, forceinline=True)


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            found = super().load_overload(signature, context)
        except Exception:  # a damaged pickle can raise anything
            found = None
            with suppress(OSError):
                self.flush()
        if found is None:
            progress.listener.compiling()
        return found

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        sources = tuple(_digest(file) for file in sorted(_source_files(self._py_func)))
        return super()._index_key(signature, codegen), sources, numba.config.BOUNDSCHECK


def _source_files(function: Any) -> set[str]:
    """The files of a kernel and of every kernel or intrinsic that it calls."""
    named = [function.__globals__.get(name) for name in function.__code__.co_names]
    callees = [inspect.unwrap(value) for value in named if type(value).__module__.startswith("numba.core")]
    return {function.__code__.co_filename}.union(*map(_source_files, filter(inspect.isfunction, callees)))


@cache
def _digest(file: str) -> str:
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()
