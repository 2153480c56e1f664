"""Checks of hyperparameters, since scikit-learn's own are private."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any


def check_number(
    name: str,
    value: Any,
    *,
    lowest: float = 0,
    highest: float = math.inf,
    whole: bool = False,
    exclusive: bool = False,
) -> None:
    """Refuse a value outside the range; ``exclusive`` leaves out the ends."""
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    inside = is_number and math.isfinite(value) and lowest <= value <= highest
    if not inside or (exclusive and value in (lowest, highest)):
        limits = f"{'above' if exclusive else 'at least'} {lowest}"
        if highest < math.inf:
            limits += f" and {'below' if exclusive else 'at most'} {highest}"
        kind = "an integer" if whole else "a number"
        raise ValueError(f"{name} is {value!r}; use {kind} that is {limits}.")


def check_choice(name: str, value: Any, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} is {value!r}; choose from {', '.join(map(repr, choices))}.")
