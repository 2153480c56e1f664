"""Imports of packages that come with an extra."""

import importlib
from types import ModuleType


def import_extra(module: str, *, extra: str, purpose: str) -> ModuleType:
    """Import ``module``, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"{purpose} needs {error.name or module}, which is not installed. "
            f"Install skbp's {extra!r} extra: run `pip install '.[{extra}]'` in a clone of skbp."
        ) from error
