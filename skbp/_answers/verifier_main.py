"""The program that ``verifier`` starts: a line of JSON in, a line of JSON out."""

import faulthandler
import json
import logging
import os
import signal
import sys
import zlib
from functools import lru_cache
from typing import Any

# Processor time, so that a busy machine gives the same results as an idle one.
_CPU_SECONDS = 2
# Ends the process where a signal cannot interrupt it, or on a system that has none.
_WALL_SECONDS = 60 if hasattr(signal, "setitimer") else 5
_LARGEST = 10**4000  # Every proof about a larger number would run out of time.


class _OutOfTime(BaseException):
    """Not an Exception, which Math-Verify and SymPy would catch."""


@lru_cache(2**17)
def _parse(latex: str) -> list[Any]:
    from math_verify import LatexExtractionConfig, parse

    found = parse(f"${latex}$", [LatexExtractionConfig()], "no_fallback", parsing_timeout=None)
    # A sum that is worked out, such as 1 + 2 = 3, stands for its result.
    if found and getattr(found[0], "is_Equality", False) and not found[0].free_symbols:
        return [found[0].rhs]
    return list(found)


def _values(latex: str) -> list[list[float]] | bool:
    """Return the values of its members at a fixed point; failing that, whether it was read."""
    if not (found := _parse(latex)):
        return False
    # Math-Verify lets 9% be 9, and a word be the product of its letters.
    if "%" in latex or ("\\text" in latex and found[0].free_symbols):
        return True
    try:
        numbers = [m.evalf(20, subs=_point(m), strict=True) for m in _members(found[0])]
        if any(number.is_finite and abs(number) > _LARGEST for number in numbers):
            return False
        values = [complex(number) for number in numbers]
    except Exception:  # SymPy raises many kinds on what is no number, or cancels.
        return True
    return [[value.real, value.imag] for value in values]


def _members(formula: Any) -> list[Any]:
    from sympy import Eq, FiniteSet, Interval, MatrixBase, Tuple

    if isinstance(formula, Eq) and formula.lhs.is_Symbol and not formula.rhs.free_symbols:
        return _members(formula.rhs)
    if isinstance(formula, Interval):
        return [formula.start, formula.end]
    if isinstance(formula, FiniteSet | Tuple | MatrixBase):
        parts = formula if isinstance(formula, MatrixBase) else formula.args
        return [member for part in parts for member in _members(part)]
    return [formula]


def _point(formula: Any) -> dict[Any, Any]:
    from sympy import Expr, Rational

    if not isinstance(formula, Expr):
        raise TypeError(formula)
    symbols = formula.free_symbols
    return {s: 1 + Rational(zlib.crc32(str(s).lower().encode()), 2**32) for s in symbols}


def _verify(gold: str, answer: str) -> bool:
    from math_verify import verify

    pair = _parse(gold), _parse(answer)
    if not verify(*pair, allow_set_relation_comp=True, timeout_seconds=None):
        return False
    if not (isinstance(_values(gold), list) and isinstance(_values(answer), list)):
        return True
    # Math-Verify takes any difference under 1e-15 for none.
    first, second = (_members(found[0]) for found in pair)
    return not any(all(_differ(member, other) for other in second) for member in first)


def _differ(first: Any, second: Any) -> bool:
    """Tell whether two values are sure to differ, by more than a decimal's rounding explains."""
    from sympy import Float

    try:
        gap = first.doit() - second.doit()
        size = abs(gap.evalf(20, subs=_point(gap), strict=True))
        is_rounded = first.has(Float) or second.has(Float)
        return bool(size > (abs(first.evalf(20, subs=_point(first))) / 1000 if is_rounded else 0))
    except Exception:  # All digits cancel, or the values are infinite.
        return False


def _interrupt(*_: object) -> None:
    raise _OutOfTime


def _limited(name: str, *formulas: str) -> Any:
    if not hasattr(signal, "setitimer"):
        return _REQUESTS[name](*formulas)
    signal.signal(signal.SIGPROF, _interrupt)
    try:
        signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS, 0.1)
        try:
            return _REQUESTS[name](*formulas)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    except _OutOfTime:
        return None


_REQUESTS: dict[str, Any] = {"values": _values, "verify": _verify}


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent.
    logging.disable()
    replies, sys.stdout = sys.stdout, sys.stderr
    _verify("x + 1", r"\frac{1}{2}")  # Imports do not count against the first formula.
    with open(os.devnull, "w") as sys.stderr:
        sys.stdout = sys.stderr
        for line in sys.stdin:
            faulthandler.dump_traceback_later(_WALL_SECONDS, exit=True, file=sys.stderr)
            reply = _limited(*json.loads(line))
            faulthandler.cancel_dump_traceback_later()
            print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
