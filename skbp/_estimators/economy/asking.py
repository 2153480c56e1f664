"""Asking more models about the questions that are still open, and putting the stages together."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._data.arrays import Floats, Ints
from ..._data.fields import PER_ANSWER
from ..._data.logits import Logits, replaced
from ..._data.questions import as_questions
from ..._data.values import pad_options
from ..._extraction.pool import row_fields
from .pool import answers_from, separable


class StoredAnswers:
    """Answers that were all paid for already. A stage sees only its own models'."""

    def __init__(self, X: Logits) -> None:
        self.X = separable(X)
        self.n_questions, self.names, self.sources = len(X), X.models, X.sources

    def ask(self, rows: Ints, columns: Ints, earlier: Logits | None) -> Logits:
        """Return these columns, of which the first are those of ``earlier``."""
        return answers_from(self.X[rows], columns)

    def unasked(self, classes: Any) -> Logits:
        """Return all the rows, with no model's answer."""
        rows: Logits = self.X[:, :0]
        return rows


class LiveAnswers:
    """Answers that an extractor gets when they are needed."""

    def __init__(
        self, extractor: Any, X: Any, models: list[str] | None, n_models: int, *, has_scorers: bool
    ) -> None:
        self.has_scorers = has_scorers
        self.extractor, self.table, offered = extractor, as_questions(X), extractor.model_names
        self.n_questions, self.names = len(self.table), models or offered
        if len(self.names) != n_models or not set(self.names) <= set(offered):
            raise ValueError(
                f"The extractor has the models {offered}, but fit saw {models or n_models}. "
                "Give its specs the same names."
            )
        source = dict(zip(offered, getattr(extractor, "sources", offered), strict=True))
        self.sources = [source[name] for name in self.names]

    def ask(self, rows: Ints, columns: Ints, earlier: Logits | None) -> Logits:
        if self.has_scorers:
            earlier = None  # Scorers must see every candidate so far; replies are cached.
        names = [self.names[k] for k in columns[0 if earlier is None else earlier.shape[1] :]]
        latest: Any = self.extractor.ask(self.table.iloc[rows], names)
        logits: Any = latest if earlier is None else np.concatenate([earlier, latest], axis=1)
        return separable(logits)

    def unasked(self, classes: Any) -> Logits:
        fields = row_fields(self.extractor._task(), self.table)
        rows: Logits = Logits(
            np.zeros((len(self.table), 1, len(classes))), classes=classes, **fields
        )[:, :0]
        return rows


class Stop(NamedTuple):
    """The questions that end at one stage."""

    stage: int
    rows: Ints
    columns: Ints
    logits: Logits
    probabilities: Floats
    chances: Floats


def all_probabilities(stops: Sequence[Stop], *, chances: bool = False) -> Floats:
    """Return every question's probabilities, or its chances, in the order of the questions."""
    width = max(stop.probabilities.shape[1] for stop in stops)
    probabilities = np.zeros((sum(len(stop.rows) for stop in stops), width))
    for stop in stops:
        own = stop.chances if chances else stop.probabilities
        probabilities[np.ix_(stop.rows, outcome_columns(stop, width))] = own
    return probabilities


def outcome_columns(stop: Stop, width: int) -> Ints:
    """Return where a stop's columns go among ``width``: "none of them" stays last."""
    columns = np.arange(stop.probabilities.shape[1])
    if stop.logits.free_form:
        columns[-1] = width - 1
    return columns


def all_logits(stops: Sequence[Stop], source: StoredAnswers | LiveAnswers, n_models: int) -> Logits:
    """Return what the models said on every question; a model that was not asked is silent."""
    parts = []
    for stop in stops:
        X = stop.logits
        silence = np.where(X.has_option | X.free_form, np.nan, -np.inf)
        fields = {"values": np.repeat(silence[:, None], n_models, axis=1)}
        for name, unknown in PER_ANSWER.items():
            if getattr(X, name) is not None:
                fields[name] = np.full((len(X), n_models), unknown)
        for name, table in fields.items():
            table[:, stop.columns] = getattr(X, name)
        fields["values"] = pad_options(fields["values"], stop.probabilities.shape[1] - X.free_form)
        parts.append(replaced(X, models=source.names, sources=source.sources, **fields))
    joined: Any = np.concatenate(parts)
    ordered: Logits = joined[np.concatenate([stop.rows for stop in stops]).argsort()]
    return ordered
