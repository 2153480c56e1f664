"""The decorators of the per-question loops."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def summing(function: Function) -> Function:
    """Compile a loop over finite numbers whose sums may be reordered, so that they vectorise."""
    return compiled(function, fastmath={"reassoc", "contract"})


def compiled(function: Function, **extra: Any) -> Function:
    """Compile with numba, caching beside the source or else in the user's cache folder.

    The cache notices edits to a function's own file only, so a compiled function must not call
    one from another file, nor read its constants. ``NUMBA_DISABLE_JIT=1`` runs them as Python.
    """
    options = {"nogil": True, "error_model": "numpy", **extra}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # No folder is writable: compile anew in each process.
        return cast(Function, numba.njit(**options)(function))
