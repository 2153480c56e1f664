"""Tuning the ensemble with Optuna."""

import hashlib
from typing import Any, Literal

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch

from .._data.folds import grouped_folds, grouped_split
from .._estimators.fusing.ensemble import BPEnsembleClassifier
from .._estimators.parameters import check_choice, check_number
from .._estimators.refitting import expected_gaps, fit_copy
from .._estimators.training import Training, usable_rows
from .._extras import import_extra
from .metrics import summary

_RANGES = {  # name: (low, high, on a log scale)
    "gamma": (0.5, 16.0, True),
    "t_soft": (1.0, 8.0, True),
    "t_sharp": (0.2, 1.0, True),
    "message_gain": (0.01, 1.0, True),
    "theta_confidence": (0.4, 0.95, False),
    "theta_margin": (0.05, 0.7, False),
    "theta_entropy": (0.4, 0.95, False),
    "theta_bimodal": (0.1, 0.45, False),
}


def search_space(prefix: str = "") -> dict[str, Any]:
    """Return Optuna distributions over the thresholds, temperatures, gamma and gain.

    Pass it to ``OptunaSearchCV``; in a Pipeline, give the step's name and "__" as ``prefix``.
    """
    optuna = import_extra("optuna", extra="tune", purpose="Tuning")
    return {
        prefix + name: optuna.distributions.FloatDistribution(low, high, log=log)
        for name, (low, high, log) in _RANGES.items()
    }


def tune(
    X: Any,
    y: Any,
    *,
    estimator: BPEnsembleClassifier | None = None,
    n_trials: int = 50,
    metric: Literal["log_loss", "accuracy"] = "log_loss",
    study: Any = None,
    cv: int = 3,
    test_size: float = 0.25,
    random_state: int | None = 0,
) -> Bunch:
    """Search :func:`search_space`, and score the winner on rows that the search never saw.

    Parameters
    ----------
    X, y
        Logits and gold answers, as for :meth:`BPEnsembleClassifier.fit`.
    estimator : BPEnsembleClassifier, optional
        Gives the parameters that are not searched, and the first trial.
    n_trials : int, default=50
        How many settings to try.
    metric : {"log_loss", "accuracy"}, default="log_loss"
        What to optimise.
    study : optuna.Study, optional
        Your own study, for its sampler, pruner and storage. Each fold is a step for pruning. If
        its direction is against the metric, the values are negated.
    cv : int, default=3
        The number of folds in each trial.
    test_size : float, default=0.25
        The share of questions kept from the search.
    random_state : int or None, default=0
        Seeds the splits and the default sampler.

    Returns
    -------
    Bunch
        ``estimator``, refitted on all rows; ``best_params``; ``score`` and ``untuned_score``, the
        metric on the held-out rows; and ``study``.
    """
    optuna = import_extra("optuna", extra="tune", purpose="Tuning")
    check_choice("metric", metric, ("log_loss", "accuracy"))
    check_number("n_trials", n_trials, lowest=1, whole=True)
    check_number("cv", cv, lowest=2, whole=True)
    check_number("test_size", test_size, highest=1, exclusive=True)
    base = BPEnsembleClassifier() if estimator is None else estimator
    data, _ = usable_rows(X, y, None, needs_labels=True)
    searched, held_out = map(data.rows, grouped_split(data.X, test_size, random_state))
    folds = grouped_folds(searched.X, cv, random_state)
    natural = "MAXIMIZE" if metric == "accuracy" else "MINIMIZE"
    if study is None:
        sampler = optuna.samplers.TPESampler(seed=random_state)
        study = optuna.create_study(direction=natural.lower(), sampler=sampler)
    _claim(study, searched, metric)
    sign = 1 if study.direction.name == natural else -1

    def measure(params: dict[str, float], fit_on: Training, score_on: Training) -> float:
        with expected_gaps():
            model = fit_copy(clone(base).set_params(**params), fit_on)
            return summary(model.predict_proba(score_on.X), score_on.gold)[metric]

    def objective(trial: Any) -> float:
        params = {
            n: trial.suggest_float(n, lo, hi, log=log) for n, (lo, hi, log) in _RANGES.items()
        }
        scores = []
        for step, (fit_rows, rows) in enumerate(folds):
            scores.append(sign * measure(params, searched.rows(fit_rows), searched.rows(rows)))
            trial.report(float(np.mean(scores)), step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return float(np.mean(scores))

    untuned_score = measure({}, searched, held_out)
    start = {n: float(np.clip(getattr(base, n), lo, hi)) for n, (lo, hi, _) in _RANGES.items()}
    study.enqueue_trial(start, skip_if_exists=True)
    study.optimize(objective, n_trials=n_trials)
    return Bunch(
        estimator=clone(base).set_params(**study.best_params).fit(X, y),
        best_params=study.best_params,
        score=measure(study.best_params, searched, held_out),
        untuned_score=untuned_score,
        study=study,
    )


def _claim(study: Any, searched: Training, metric: str) -> None:
    """Refuse to resume a study of other rows, whose trials may have seen today's held-out ones."""
    content = searched.X.values.tobytes() + searched.gold.tobytes() + metric.encode()
    fingerprint = hashlib.sha256(content).hexdigest()
    if study.user_attrs.get("skbp_rows", fingerprint) != fingerprint:
        raise ValueError(
            "This study was run on other rows or for another metric. Use the same data, metric, "
            "test_size and random_state, or start a new study."
        )
    study.set_user_attr("skbp_rows", fingerprint)
