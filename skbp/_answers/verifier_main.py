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


def _value(latex: str) -> list[float] | bool:
    """Return the value at a fixed point or, if there is none, whether the formula was read."""
    from sympy import Expr

    if not (found := _parse(latex)):
        return False
    formula = found[0]
    if not isinstance(formula, Expr) or "%" in latex or "\\text" in latex:
        return True
    try:
        point = {s: 1 + zlib.crc32(str(s).lower().encode()) / 2**32 for s in formula.free_symbols}
        value = complex(formula.evalf(20, subs=point, chop=1e-300))
    except Exception:  # SymPy raises many kinds on what is not a number.
        return True
    return [value.real, value.imag]


def _verify(gold: str, answer: str) -> bool:
    from math_verify import verify

    pair = _parse(gold), _parse(answer)
    return bool(verify(*pair, allow_set_relation_comp=True, timeout_seconds=None))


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


_REQUESTS: dict[str, Any] = {"value": _value, "verify": _verify}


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
