"""The decorators of the per-question loops, which compile them once that is worth the wait."""

from collections.abc import Callable
from functools import cache, wraps
from types import FunctionType
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

# Work is counted in array cells. This much takes Python about a second. Compiling takes ten, and
# loading what an earlier process compiled takes half of one.
_WORTH_COMPILING = 4_000_000
_CELLS_PER_CALL = 1000  # Many small calls mean that questions come singly, and each is waited for.
_CALLS_TO_COME = 40  # A large call is seldom the last.

_work = 0


def compiled(function: Function) -> Function:
    """Run a loop as Python until the process has had enough such work, and then through numba.

    Both ways must give the same bits. So a loop takes ``exp`` and ``log`` from ``math``, whose
    routines numba shares, and multiplies rather than raises to a whole power. Numba's cache notices
    edits to a function's own file only, so a loop must use no loop or constant of another file.
    """

    @wraps(function)
    def loop(*args: Any) -> Any:
        if _work >= _WORTH_COMPILING or _too_much(args):
            return _native(function)(*args)
        with np.errstate(all="ignore"):  # Compiled code does not warn either.
            return function(*args)

    vars(loop)["python"] = function
    return cast(Function, loop)


def summing(function: Function) -> Function:
    """Do the same, but let a loop reorder its sums over a large first argument, to vectorise them.

    Python never gets so large a call, so equal inputs still give equal bits.
    """
    in_order = compiled(function)

    @wraps(function)
    def loop(*args: Any) -> Any:
        large = args[0].size * _CALLS_TO_COME >= _WORTH_COMPILING
        return (_native(function, reorder=True) if large else in_order)(*args)

    return cast(Function, loop)


def _too_much(args: tuple[Any, ...]) -> bool:
    """Count a call's work, and tell whether Python has had its share."""
    global _work
    cells = _CELLS_PER_CALL + sum(arg.size for arg in args if isinstance(arg, np.ndarray))
    _work += cells
    if _work + _CALLS_TO_COME * cells >= _WORTH_COMPILING:
        _work = _WORTH_COMPILING
    return _work >= _WORTH_COMPILING


@cache
def _native(function: FunctionType, reorder: bool = False) -> Any:
    """Compile with numba, caching beside the source or else in the user's cache folder."""
    import numba

    scope = dict(function.__globals__)
    for name in function.__code__.co_names:  # Compiled code can call compiled code only.
        if hasattr(scope.get(name), "python"):
            scope[name] = _native(scope[name].python)
    twin = FunctionType(function.__code__, scope)
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
    if reorder:
        options["fastmath"] = {"reassoc", "contract"}
        twin.__qualname__ += "_reordered"  # The cache does not tell options apart.
    try:
        return numba.njit(twin, cache=True, **options)
    except RuntimeError:  # No folder is writable: compile anew in each process.
        return numba.njit(twin, **options)
