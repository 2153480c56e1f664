"""What the guarantees share: fit on some questions, and calibrate on the others."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from ..._data.arrays import Bools, Floats, Ints
from ..._data.fields import object_column
from ..._data.folds import grouped_split, question_groups
from ..._data.kinds import declared_task
from ..._data.labels import aligned
from ..._data.logits import Logits, as_logits
from ..._data.outcomes import accepted_candidates, in_sorted_order
from ..._data.questions import as_questions, is_question_table, question_hashes
from ..._data.verdicts import gold_rows
from ..._extraction.extractor import LogitExtractor
from ..base import OptionClassifier, all_or_nothing
from ..parameters import check_number
from ..refitting import (
    expected_gaps,
    fit_copy,
    outcome_chances,
    outcome_probabilities,
    supervised_rows,
    unfitted_copy,
)
from ..training import Training
from ..validation import scorable


class Calibration(NamedTuple):
    """An estimator's answers to labelled questions that it was not fitted on."""

    X: Logits  # What the models said
    probabilities: Floats
    chances: Floats  # Of each outcome's being right, where several can be
    accepted: Bools  # Which columns are right
    questions: Ints  # Equal for rows that count as one


class Guaranteed(OptionClassifier):
    """Base of the classifiers that set a threshold on another's probabilities."""

    estimator: Any
    prefit: bool
    calibration_size: float
    random_state: int | None

    @all_or_nothing
    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit the estimator on some rows, unless ``prefit``, and set the threshold on the rest.

        ``X`` is logits or, for an estimator that takes them, raw questions or texts. Rows with
        the same id, text or ``groups`` count as one question. Rows that were not picked at random
        teach the estimator, and never set the threshold.
        """
        self._check_levels()
        if self.prefit and self.estimator is None:
            raise ValueError("prefit=True needs a fitted estimator; pass one.")
        table = as_questions(X) if is_question_table(X) else None
        given = as_logits(X) if table is None else outline(table, self.estimator)
        # An outline has no candidates for verdicts to be on. They only mark its labelled rows.
        marks = y if table is None or not given.free_form else _without_verdicts(given, y)
        data, alphabet = supervised_rows(given, marks, None, groups)
        # Which candidate a text names depends on the models, so those labels stay as they are.
        labels = (
            object_column(list(gold_rows(given, aligned(given, y)))) if given.free_form else data.y
        )
        questions, rows = question_groups(data.X), np.flatnonzero(scorable(data))
        if self.prefit:
            self.estimator_ = self.estimator
        else:
            check_number("calibration_size", self.calibration_size, highest=1, exclusive=True)
            rows = rows[grouped_split(data.X[rows], self.calibration_size, self.random_state)[1]]
            others = ~np.isin(questions, questions[rows])
            self.estimator_ = self._fit_estimator(data, table, labels, others)
        with expected_gaps(of_domains=False):
            held_out = data.X[rows] if table is None else table.iloc[rows]
            logits, probabilities, chances = _answers_of(self.estimator_, held_out)
        self._remember(data.X if table is None else logits, alphabet)
        if logits.free_form:
            accepted = accepted_candidates(logits, labels[rows])
        else:
            accepted = np.arange(probabilities.shape[1]) == data.gold[rows, None]
        calibration = Calibration(logits, probabilities, chances, accepted, questions[rows])
        self.threshold_ = self._threshold(calibration)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Return the estimator's probabilities."""
        return self._answered(X)[1]

    def _answered(self, X: Any) -> tuple[Logits, Floats]:
        return self._assessed(X)[:2]

    def _assessed(self, X: Any) -> tuple[Logits, Floats, Floats]:
        self._check_fitted()
        return _answers_of(self.estimator_, X)

    def _chances(self, X: Logits, probabilities: Floats) -> Floats:
        return outcome_chances(self.estimator_, X, probabilities)

    def _fit_estimator(
        self, data: Training, table: pd.DataFrame | None, labels: Any, rows: Bools
    ) -> Any:
        if table is None:
            return fit_copy(self.estimator, data.rows(rows))
        model, takes_unlabelled = unfitted_copy(self.estimator)
        rows = rows & (data.labelled | takes_unlabelled)
        return model.fit(table[rows], labels[rows])

    def _check_levels(self) -> None:
        raise NotImplementedError

    def _threshold(self, calibration: Calibration) -> float:
        raise NotImplementedError


def _answers_of(model: Any, X: Any) -> tuple[Logits, Floats, Floats]:
    """Return the logits that a classifier was given, and their probabilities and chances."""
    given, last = X, model
    while isinstance(last, Pipeline):
        given, last = last[:-1].transform(given) if len(last) > 1 else given, last[-1]
    if isinstance(last, OptionClassifier):
        return last._assessed(given)
    if isinstance(given, Logits) or not is_question_table(X):
        logits = in_sorted_order(as_logits(given if isinstance(given, Logits) else X))
    else:
        logits = in_sorted_order(outline(as_questions(X), model))
        if logits.free_form:
            raise ValueError(
                f"A {type(last).__name__} does not say which candidates it saw. Run the extractor "
                "first, and give the guarantee its logits."
            )
    probabilities = outcome_probabilities(last, logits, given)
    return logits, probabilities, probabilities


def outline(table: pd.DataFrame, estimator: Any) -> Logits:
    """Return blank logits, by which to check labels and split questions before any model runs."""
    parts = [] if estimator is None else estimator.get_params().values()
    extractor = next((part for part in parts if isinstance(part, LogitExtractor)), None)
    classes = []
    if extractor is not None:
        classes = declared_task(extractor.classes, False, extractor.pairwise, None).classes
    task: dict[str, Any]
    if classes:
        task, counts = {"classes": classes}, np.full(len(table), len(classes))
    elif "options" in table:
        task, counts = {"options": table["options"].tolist()}, table["options"].map(len).to_numpy()
    else:
        task, counts = {"options": [[""]] * len(table), "match": "exact"}, np.ones(len(table), int)
    values = np.where(np.arange(counts.max(initial=1)) < counts[:, None, None], 0.0, -np.inf)
    rows: dict[str, Any] = {
        "ids": table.get("id"),
        "groups": table.get("group"),
        "picked": table.get("picked"),
    }
    return Logits(values, text_hashes=question_hashes(table), **rows, **task)


def _without_verdicts(X: Logits, y: Any) -> Any:
    if y is None:
        return None
    return object_column([[] if isinstance(x, Mapping) else x for x in gold_rows(X, aligned(X, y))])
