"""Checks of a model's settings."""

from numbers import Real
from typing import Any


def check_flag(name: str, value: Any) -> bool:
    """Refuse a non-boolean: the text "false" would otherwise switch the setting on."""
    if not isinstance(value, bool):
        raise ValueError(f"{name} is {value!r}; use True or False.")
    return value


def check_positive(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not float(value) > 0:
        raise ValueError(f"{name} is {value!r}; use a positive number.")
