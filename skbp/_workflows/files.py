"""A task's files, through whichever reader they need."""

import re
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._data.logits import Logits, replaced
from .._readers.logits import is_archive, read_logits
from .._readers.parsing.files import data_files, visible_files
from .._readers.parsing.tables import is_blank
from .._readers.questions.read import read_questions
from .._readers.scores.columns import recognise_scores
from .._readers.scores.tables import TableSettings, score_tables
from .._readers.tools.lm_eval import is_log
from .._readers.written import holds_answers, read_answers
from .._storage.errors import ReadError
from .._warnings import ReadWarning, SkbpWarning

# Meanings of columns that only a long table of written answers has.
_WRITTEN = {"reply", "sample", "confidence", "finish_reason"}
_ROWS_LOOKED_AT = 200
_FRACTION = re.compile(r"\W*\d*[.,]\d*[1-9]")  # Alone, or at the start of a list
_ORDER = re.compile(r"[\W_](?:ab|ba)$", re.IGNORECASE)


def with_judges(X: Logits) -> Logits:
    """Mark the columns ``name:AB`` and ``name:BA`` as one judge's, for cost and selection."""
    judges = [_ORDER.sub("", name) for name in X.models or ()]
    if X.sources or len(set(judges)) == len(judges):
        return X
    return replaced(X, sources=judges)


class NoScores(ReadError):
    """The files hold neither scores nor written answers, so they may be questions."""


class Files(NamedTuple):
    """Paths, and the arguments with which to read them."""

    sources: list[Any]
    columns: dict[str, Any]
    answer_format: str | None = None
    encoding: str | None = None
    scale: str | None = None
    per_character: bool = False
    model_from: str | None = None
    answers: Any = None

    @property
    def name(self) -> str:
        return "The table" if self._in_memory else str(self.sources[0])

    def questions(
        self, classes: list[Any] | None = None, *, free_form: bool = False
    ) -> pd.DataFrame:
        """Return all the files as one question table, whose ``attrs`` are the first one's."""
        if self.answers is not None and len(self.sources) > 1:
            raise ValueError("answers (--answers) serves one file of questions. Give only that.")
        arguments = {**self._arguments("answer"), "answers": self.answers}
        tables = [read_questions(path, classes=classes, **arguments) for path in self.sources]
        if free_form and any(table.attrs["options"] == "implied" for table in tables):
            return self._without_options().questions()
        joined = pd.concat(tables, ignore_index=True)
        if not any("id" in table.attrs["columns"] for table in tables):
            joined["id"] = joined.index.astype(str)
        joined.attrs = tables[0].attrs
        return joined

    def labels(self) -> Any:
        """Return the gold labels as they are written, before the classes are known."""
        table = self._without_options().questions()
        # With no other label, a column such as "category" holds the labels, and not domains.
        return table["answer"] if table["answer"].notna().any() else table["domain"]

    def _without_options(self) -> "Files":
        return self._replace(columns={"options": [], **self.columns})

    def stored(
        self, classes: list[Any] | None = None, ordered: bool = False, match: Any = None
    ) -> tuple[Logits, Any]:
        """Return the models' scores or written answers, and the gold answers."""
        if self._in_memory:
            raise ValueError(
                "A DataFrame is read as questions, which need models. For answers that are in "
                "memory, use Logits.from_answers."
            )
        if self.answers is not None:
            raise NoScores("answers (--answers) is for questions, so name the models (--model).")
        task = {"classes": classes, "ordered": ordered, "match": match}
        if _WRITTEN & self.columns.keys() or holds_answers(*self.sources):
            return read_answers(*self.sources, **self._arguments(), **task)
        if "models" in self.columns:
            return read_answers(*self.sources, **self._arguments("gold"), **task)
        scoring = {key: getattr(self, key) for key in ("scale", "per_character", "model_from")}
        scoring |= {"classes": classes, "ordered": ordered}
        scores, not_scores = None, ""
        try:
            with warnings.catch_warnings(record=True, action="always") as held_back:
                scores = read_logits(*self.sources, **self._arguments("answer"), **scoring)
        except ReadError as error:
            if self._holds_scores(classes):  # One with a fault must not be read as votes.
                raise
            not_scores = f"{error} Nor does it hold written answers: "
        if scores is None or self._may_be_votes(scores[0]):
            try:
                return read_answers(*self.sources, **self._arguments("gold"), **task)
            except ReadError as error:
                if scores is None:
                    raise NoScores(f"{not_scores}{error}") from None
        for warning in held_back:
            warnings.warn(warning.message, stacklevel=2)
        return scores

    def _may_be_votes(self, X: Logits) -> bool:
        """Whole numbers under judge_1, judge_2, ... can also be read as one model's scores."""
        if X.shape[1] > 1 or self.scale or "score" in self.columns or self._has_archive_or_log:
            return False
        values = X.values[np.isfinite(X.values)]
        return bool((values == values.round()).all())

    def _holds_scores(self, classes: list[Any] | None) -> bool:
        """Tell whether the first table has columns named as scores are, with fractions in them."""
        if self._has_archive_or_log or self.scale or {"score", "option"} & self.columns.keys():
            return True
        settings = TableSettings({}, [], None, classes)
        try:
            with warnings.catch_warnings(action="ignore", category=ReadWarning):
                table = score_tables(data_files(self.sources[0])[0], settings, self.encoding)[0]
            layout = recognise_scores(table.columns, {}, classes)
        except ReadError:
            return False
        except ValueError:  # Several columns could hold the scores.
            return True
        rows = table.records[:_ROWS_LOOKED_AT]
        cells = [row.get(name) for row in rows for name in (layout.scores if layout else ())]
        filled = [str(cell) for cell in cells if not is_blank(cell)]
        return 2 * sum(bool(_FRACTION.match(cell)) for cell in filled) > len(filled)

    def stored_by(self, models: list[str] | None, **task: Any) -> tuple[Logits, Any] | None:
        """Do as ``stored``, but return None if the files may be questions for these models."""
        if self._in_memory:
            return None
        if self._has_archive_or_log:
            return self.stored(**task)
        try:
            with warnings.catch_warnings(action="ignore", category=SkbpWarning):
                X, _ = self.stored(**task)
        except ReadError:
            return None
        # Options that are numbers may pass for scores, but not for those of these models.
        return None if models and set(models).isdisjoint(X.models or ()) else self.stored(**task)

    def texts(self, X: Logits) -> pd.DataFrame | None:
        """Return the questions that stand beside the stored ``X``, in its order."""
        named = {key: self.columns[key] for key in {"question", "options", "id"} & {*self.columns}}
        try:
            # The reader of the scores has said all that is worth saying about these files.
            with warnings.catch_warnings(action="ignore", category=ReadWarning):
                found = self._replace(columns={**named, "answer": []}).questions()
        except ReadError:  # Logs and archives hold no table of texts.
            return None
        if X.ids is None:
            return found if len(found) == len(X) else None
        found = found.drop_duplicates(["id", "question"])
        if not found["id"].is_unique:
            return None
        rows = pd.Index(found["id"]).get_indexer(pd.Index(X.ids).astype(str))
        return found.iloc[rows].reset_index(drop=True) if (rows >= 0).all() else None

    @property
    def _has_archive_or_log(self) -> bool:
        files = (file for path in self.sources for file in visible_files(path))
        return any(is_archive(file) or is_log(file) for file in files)

    @property
    def _in_memory(self) -> bool:
        return isinstance(self.sources[0], pd.DataFrame)

    def _arguments(self, gold: str | None = None) -> dict[str, Any]:
        """Return what all readers take, with the gold column under the name that one gives it."""
        columns = {
            gold if gold and meaning in ("answer", "gold") else meaning: names
            for meaning, names in self.columns.items()
        }
        return {"columns": columns, "answer_format": self.answer_format, "encoding": self.encoding}
