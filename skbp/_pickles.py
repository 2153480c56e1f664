"""The one function that pickles name. Users' files point here, so it must never move."""

import importlib
from typing import Any


def blank(name: str) -> Any:
    """Return an empty instance of the public class ``name``, wherever that is defined today."""
    return object.__new__(getattr(importlib.import_module("skbp"), name))
