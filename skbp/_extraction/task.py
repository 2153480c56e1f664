"""What the models are asked to do, whichever model it is."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import pandas as pd

from .._answers.matching import Match, check_match
from .._data.fields import check_classes

Kind = Literal["options", "classes", "pairs", "free-form"]

_VERDICTS = ("A", "B", "tie")


class Task(NamedTuple):
    """The extractor's parameters that describe the task, checked."""

    kind: Kind
    classes: list[Any]
    descriptions: list[str]
    ordered: bool
    match: Match

    @property
    def names(self) -> list[str]:
        """The classes as a model reads them."""
        return [str(name) for name in self.classes]

    def logits_fields(self, options: list[list[str]]) -> dict[str, Any]:
        """Return the arguments that tell ``Logits`` what its columns are."""
        if self.classes:
            return {"classes": self.classes, "ordered": self.ordered}
        return {"options": options}

    def for_table(self, table: pd.DataFrame, allows_free_form: bool) -> "Task":
        """Return the task that these rows pose."""
        if self.kind != "options" or "options" in table:
            return self
        if not allows_free_form:
            raise ValueError(
                f"The questions have no 'options' column, only {list(table.columns)}. Rename one, "
                "or let read_questions recognise the layout. To label texts, give classes "
                "(--classes); to let the models write their own answers, give match (--match)."
            )
        return self._replace(kind="free-form")

    def options_of(self, table: pd.DataFrame) -> list[list[str]]:
        """Return what each row offers to choose from."""
        given = table["options"].tolist() if "options" in table else [[]] * len(table)
        if self.kind == "classes":
            names = self.names
            for row, options in enumerate(given):
                if options and options != names:
                    raise ValueError(
                        f"Row {row} has options of its own, but classes are the same for every "
                        "row. Drop one or the other; to judge two outputs, use pairwise."
                    )
            return [names] * len(table)
        if self.kind == "pairs":
            for row, options in enumerate(given):
                if len(options) != 2:
                    raise ValueError(
                        f"Row {row} has {len(options)} options. For pairwise judging, give the "
                        "request as 'question' and the two outputs as 'options'."
                    )
        return given


def declared_task(classes: Any, ordered: bool, pairwise: bool, match: Match | None) -> Task:
    """Return the task as far as it is known without the rows."""
    match = "text" if match is None else match
    check_match(match)
    if classes is None and not pairwise:
        if ordered:
            raise ValueError("ordered=True needs classes. List them from low to high.")
        return Task("options", [], [], False, match)
    if isinstance(classes, set | frozenset):
        raise ValueError("classes is a set, whose order changes from run to run. Give a list.")
    names = check_classes(_VERDICTS if classes is None else classes)
    if len(names) < 2 or not all(str(name).strip() for name in names):
        raise ValueError(
            f"classes is {classes!r:.80}. Give at least two names, none of them blank."
        )
    if pairwise and (len(names) > len(_VERDICTS) or ordered):
        raise ValueError(
            "Pairwise judging takes two or three classes, not ordered: the verdicts for the first "
            "output, for the second and, if ties are allowed, for a tie."
        )
    meanings = classes.values() if isinstance(classes, Mapping) else [None] * len(names)
    descriptions = ["" if meaning is None else str(meaning) for meaning in meanings]
    return Task("pairs" if pairwise else "classes", names, descriptions, bool(ordered), match)
