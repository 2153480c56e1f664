"""Names and ids that are the same, though they are spelled differently."""

import warnings
from collections import Counter
from collections.abc import Iterable
from typing import Any

from ..._data.fields import spelling_key
from ..._storage.errors import brief
from ..._warnings import ReadWarning


def one_spelling(names: Iterable[Any], what: str, source: object) -> list[Any]:
    """Return the names, each in its commonest spelling, and warn if that changed any."""
    names = list(names)
    usual: dict[str, str] = {}
    changes = {}
    for name, _ in Counter(names).most_common():
        if isinstance(name, str):
            key = spelling_key(name).rstrip(".")
            if usual.setdefault(key, name) != name:
                changes[name] = usual[key]
    if not changes:
        return names
    listed = ", ".join(f"{brief(old)} as {brief(new)}" for old, new in list(changes.items())[:3])
    warnings.warn(
        f"{source}: {what} that differ only in case or spacing are read as one: {listed}"
        f"{' and more' * (len(changes) > 3)}. If they are not the same, rename one.",
        ReadWarning,
        stacklevel=2,
    )
    return [changes.get(name, name) for name in names]


def plain_id(text: str) -> str:
    """Return 1.0 as 1. pandas writes whole numbers so once their column has held a null."""
    return text[:-2] if text[-2:] == ".0" and text[:-2].isdecimal() else text
