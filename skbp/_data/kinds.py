"""The kind of task: what an answer is, whether a model is about to give it or a file holds it."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import pandas as pd

from .._answers.matching import Match, check_match
from .fields import check_classes

VERDICTS = ("A", "B", "tie")


class TaskKind(NamedTuple):
    """What the user declared of the task, checked."""

    name: Literal["options", "classes", "pairs", "free-form"]
    classes: list[Any]
    descriptions: list[str]
    ordered: bool
    match: Match

    @property
    def class_names(self) -> list[str]:
        """The classes as a model reads them."""
        return [str(name) for name in self.classes]

    def logits_fields(self, options: list[list[str]]) -> dict[str, Any]:
        """Return the arguments that tell ``Logits`` what its columns are."""
        if self.classes:
            return {"classes": self.classes, "ordered": self.ordered}
        return {"options": options}

    def for_table(self, table: pd.DataFrame, allows_free_form: bool) -> "TaskKind":
        """Return the task that these rows pose."""
        if self.name != "options" or "options" in table:
            return self
        if not allows_free_form:
            raise ValueError(
                f"The questions have no 'options' column, only {list(table.columns)}. Rename one, "
                "or let read_questions recognise the layout. To label texts, give classes "
                "(--classes); to let the models write their own answers, give match (--match)."
            )
        return self._replace(name="free-form")

    def texts_of(self, table: pd.DataFrame) -> Any:
        """Return each row's text: its question and, on a pair, the two outputs."""
        if self.name != "pairs" or "options" not in table:
            return table["question"]
        rows = zip(table["question"], table["options"], strict=True)
        return ["\n\n".join([question, *outputs]) for question, outputs in rows]

    def options_of(self, table: pd.DataFrame) -> list[list[str]]:
        """Return what each row offers to choose from."""
        given = table["options"].tolist() if "options" in table else [[]] * len(table)
        if self.name == "classes":
            names = self.class_names
            for row, options in enumerate(given):
                if options and options != names:
                    raise ValueError(
                        f"Row {row} has options of its own, but classes are the same for every "
                        "row. Drop one or the other; to judge two outputs, use pairwise."
                    )
            return [names] * len(table)
        if self.name == "pairs":
            for row, options in enumerate(given):
                if len(options) != 2:
                    raise ValueError(
                        f"Row {row} has {len(options)} options. For pairwise judging, give the "
                        "request as 'question' and the two outputs as 'options'."
                    )
        return given


def declared_task(classes: Any, ordered: bool, pairwise: bool, match: Match | None) -> TaskKind:
    """Return the task as far as it is known without the rows."""
    match = "text" if match is None else match
    check_match(match)
    if classes is None and not pairwise:
        if ordered:
            raise ValueError("ordered=True needs classes. List them from low to high.")
        return TaskKind("options", [], [], False, match)
    if isinstance(classes, set | frozenset):
        raise ValueError("classes is a set, whose order changes from run to run. Give a list.")
    names = check_classes(VERDICTS if classes is None else classes)
    if len(names) < 2 or not all(str(name).strip() for name in names):
        raise ValueError(
            f"classes is {classes!r:.80}. Give at least two names, none of them blank."
        )
    if pairwise and (len(names) > len(VERDICTS) or ordered):
        raise ValueError(
            "Pairwise judging takes two or three classes, not ordered: the verdicts for the first "
            "output, for the second and, if ties are allowed, for a tie."
        )
    meanings = classes.values() if isinstance(classes, Mapping) else [None] * len(names)
    descriptions = ["" if meaning is None else str(meaning) for meaning in meanings]
    return TaskKind("pairs" if pairwise else "classes", names, descriptions, bool(ordered), match)
