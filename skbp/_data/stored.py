"""Pickles that outlive refactoring: public class names and plain, versioned state."""

from typing import Any, SupportsIndex

from .._pickles import blank

STATE_FORMAT = 3


def is_public(cls: type) -> bool:
    """Tell one of skbp's own stored classes from a user's subclass of it."""
    return cls.__module__.startswith("skbp._")


class Stored:
    """Base of every class that users may pickle.

    Attributes must be plain data (builtins, NumPy arrays, other ``Stored`` objects), since a pickle
    names the class of everything it holds. Those listed in ``_transient`` are left out.
    """

    _transient: tuple[str, ...] = ()

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        if is_public(type(self)):
            return blank, (type(self).__name__,), self.__getstate__()
        return super().__reduce_ex__(protocol)

    def __getstate__(self) -> dict[str, Any]:
        kept = {name: value for name, value in vars(self).items() if name not in self._transient}
        return {"format": STATE_FORMAT, "attributes": kept}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > STATE_FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was saved by a newer skbp (state format "
                f"{state['format']}; this release reads up to {STATE_FORMAT}). Upgrade skbp."
            )
        vars(self).update(state["attributes"])
