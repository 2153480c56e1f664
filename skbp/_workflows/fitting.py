"""From a task to a fitted estimator that can be saved."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.utils import Bunch

from .._data.folds import grouped_split, question_groups
from .._data.logits import Logits
from .._estimators.economy.cascade import CascadeClassifier
from .._estimators.economy.student import StudentClassifier
from .._estimators.fusing.ensemble import BPEnsembleClassifier
from .._estimators.guarantees.classifiers import AnswerSetClassifier
from .._estimators.parameters import check_number
from .._evaluation.tuning import tune
from .._extras import import_extra
from .._warnings import LabelWarning
from .task import Task


def fit_ensemble(
    task: Task,
    *,
    n_trials: int | None = None,
    budget: float | None = None,
    tolerance: float | None = None,
    coverage: float | None = None,
    student: bool = False,
    **params: Any,
) -> Bunch:
    """Fit an ensemble on a task, with tuning, a cascade and answer sets if they are asked for.

    This is what ``skbp fit`` does. The parts are fitted in the order that keeps the guarantee
    valid: the rows that calibrate the answer sets are set aside before anything else sees them.

    Parameters
    ----------
    task : Task
        The files, and the models to run on them.
    n_trials : int, optional
        Tune the ensemble with this many trials.
    budget, tolerance : float, optional
        Fit a :class:`CascadeClassifier` with one of these, at the task's costs.
    coverage : float, optional
        Calibrate an :class:`AnswerSetClassifier` on half of the rows.
    student : bool, default=False
        Give the cascade a student of the texts as a free first stage.
    **params
        Parameters of :class:`BPEnsembleClassifier`, such as ``class_weight="balanced"``.

    Returns
    -------
    Bunch
        ``estimator`` is ready for :func:`save_ensemble` and :func:`predict_table`; if the task
        has models, it takes raw questions. It is a Pipeline if it runs models or uses the texts.
        ``tuning`` is the result of :func:`tune` and ``cascade``
        the fitted cascade, or None. ``uses_texts`` says whether the texts were of use.

    See Also
    --------
    predict_table : Answers with the estimator.

    Examples
    --------
    >>> from skbp import Task, fit_ensemble
    >>> from skbp.datasets import write_example
    >>> _ = write_example("labelling")
    >>> fit_ensemble(Task("checked.csv", classes="auto")).estimator.classes_.tolist()
    ['account', 'delivery', 'fault', 'payment', 'returns']
    """
    # All of this is checked first, since running the models may take hours.
    ensemble = BPEnsembleClassifier(**params)
    if budget is not None and tolerance is not None:
        raise ValueError("Give budget (--budget) or tolerance (--tolerance), not both.")
    if coverage is not None:
        check_number("coverage (--coverage)", coverage, highest=1, exclusive=True)
    if n_trials:
        import_extra("optuna", extra="tune", purpose="Tuning")
    in_stages = budget is not None or tolerance is not None

    if student and not in_stages:
        raise ValueError("student (--student) is a cascade's stage. Give a budget or a tolerance.")
    X, y = task.scores(needs_labels=bool(in_stages or n_trials or coverage))
    if y is None:
        message = "No gold answers were found; learning from the logits alone."
        warnings.warn(message, LabelWarning, stacklevel=2)
    embedder = None if in_stages or ensemble.fusion == "paper" else task.fitted_embedder(X)
    X = embedder.transform(X) if embedder else X
    if coverage is not None:
        (X, y), calibration = _halves(X, y)
    tuning = tune(X, y, estimator=ensemble, n_trials=n_trials) if n_trials else None
    cascade = None
    if in_stages:
        estimator = cascade = CascadeClassifier(
            task.extractor,
            costs=task.model_costs,
            budget=budget,
            tolerance=tolerance or 0.0,
            ensemble=tuning.estimator if tuning else ensemble,
            student=StudentClassifier(task.text_embedder) if student else None,
        ).fit(X, y)
    else:
        estimator = (tuning.estimator if tuning else ensemble).fit(X, y)
    uses_texts = bool(embedder and estimator.uses_features_)
    if embedder and not (uses_texts or embedder.model):
        embedder = None
    if coverage is not None:
        estimator = AnswerSetClassifier(estimator, coverage=coverage, prefit=True).fit(*calibration)
    if steps := [step for step in (task.extractor, embedder) if step and not in_stages]:
        estimator = make_pipeline(*steps, estimator)
    return Bunch(estimator=estimator, tuning=tuning, cascade=cascade, uses_texts=uses_texts)


def _halves(X: Logits, y: Any) -> list[tuple[Logits, Any]]:
    """Split the rows into those to fit on and those to calibrate on, which must be random ones."""
    held_out = np.isin(np.arange(len(X)), grouped_split(X, 0.5, 0)[1])
    groups = question_groups(X)
    # A picked row may teach the fit only if none of its group calibrates it.
    held_out &= np.isin(groups, groups[X.at_random & pd.notna(y)])
    return [(X[rows], y[rows]) for rows in (~held_out, held_out)]
