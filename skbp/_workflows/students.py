"""Teaching a student from a task, and labelling texts with one."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.utils import Bunch

from .._data.kinds import declared_task
from .._data.logits import Logits
from .._estimators.economy.student import StudentClassifier, distill
from .saved import take_apart
from .task import Task


def distill_task(estimator: Any, task: Task) -> StudentClassifier:
    """Return a student that has learned from the task's labels and the ensemble's answers."""
    parts, task = take_apart(estimator), task.like(estimator)
    X, y = task.scores()
    X = parts.arranged(X, embed=False)
    embedder = parts.embedder or task.fitted_embedder(X, fewest=0)
    return distill(make_pipeline(embedder, parts.ensemble) if embedder else parts.ensemble, X, y)


def student_account(student: StudentClassifier, task: Task) -> tuple[Task, Logits, Bunch]:
    """Return the task with the student's classes, and its answers in the form of an ensemble's."""
    classes = student.classes_.tolist()
    task = replace(task, classes=classes, _holds_questions=True)
    questions: pd.DataFrame = task.questions
    texts = declared_task(classes, False, "options" in questions, None).texts_of(questions)
    X = Logits(np.zeros((len(questions), 1, len(classes))), ids=questions["id"], classes=classes)
    return task, X, Bunch(probabilities=student.predict_proba(list(texts)))
