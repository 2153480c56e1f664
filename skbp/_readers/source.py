"""What the user has declared, and what every table is read into before the join."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from .._answers.matching import Match, check_match
from .._data.fields import check_classes
from .._storage.contents import FilePath
from .._storage.errors import ReadError, brief
from .cells import Columns
from .table import Table
from .vocabulary import Layout, check_columns, used_columns

# A user's own reader. It gives nothing, or None, for a file that is not of its kind.
Reader = Callable[[Path], Iterable[Mapping[str, Any]] | None]

UNNAMED = "(the file's model)"
FORMATS = ("letter", "zero-based", "one-based", "text")
_CHOICES = {
    "answer_format": FORMATS,
    "scale": ("logits", "probabilities"),
    "model_from": ("folder", "file"),
}


class Settings(NamedTuple):
    """The readers' arguments."""

    columns: Layout
    classes: list[Any] | None = None
    ordered: bool = False
    match: Match | None = None
    answer_format: str | None = None
    encoding: str | None = None
    scale: str | None = None
    per_character: bool = False
    model_from: str | None = None
    answers: FilePath | None = None
    reader: Reader | None = None
    parser: Callable[[str], Any] | None = None
    known_models: tuple[str, ...] = ()  # Those of the ensemble that the rows are read for

    @classmethod
    def checked(cls, columns: Any = None, classes: Any = None, **rest: Any) -> "Settings":
        names = None if classes is None else check_classes(classes)
        settings = cls(check_columns(columns), names, **rest)
        for name, choices in _CHOICES.items():
            if (given := getattr(settings, name)) not in (None, *choices):
                raise ReadError(f"{name} is {given!r}; choose from {', '.join(choices)}.")
        for name, job in (("reader", "a path to its records"), ("parser", "a reply to its answer")):
            if (given := getattr(settings, name)) is not None and not callable(given):
                raise ReadError(f"{name} is {brief(given)}. Give a function from {job}.")
        if settings.ordered and names is None:
            raise ReadError("ordered=True needs classes. List them from low to high.")
        if settings.match is not None:
            check_match(settings.match)
        return settings

    @property
    def named(self) -> set[str]:
        """The columns that the user, or the ensemble, has named."""
        return used_columns(self.columns) | set(self.known_models)

    @property
    def formats(self) -> tuple[str, ...]:
        """The ways in which an answer may name an option."""
        return (self.answer_format,) if self.answer_format else FORMATS


@dataclass
class Source:
    """A table's items, with a row for each of its own rows, and the responses to them.

    Items have any of ``id``, ``key``, ``system``, ``question``, ``options``, ``gold``, ``domain``
    and ``group``. A response has the ``row`` of its item, a ``model`` and a ``value``. That is a
    written answer or, where there is a ``position``, the score of that option.
    """

    table: Table
    layout: Layout
    items: Columns
    responses: Columns = field(default_factory=dict)
    models: list[str] = field(default_factory=list)  # A response's model is a position in these.
    is_wide: bool = False  # Whether a row holds all the responses to its item

    @property
    def ignored(self) -> list[str]:
        used = used_columns(self.layout)
        return [name for name in self.table.columns if name not in used]
