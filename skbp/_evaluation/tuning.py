"""Tuning the ensemble with Optuna."""

import hashlib
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, Literal

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch

from .._data.folds import grouped_split, question_groups
from .._data.logits import Logits, as_logits, replaced
from .._data.questions import is_question_table
from .._estimators.fusing.ensemble import BPEnsembleClassifier
from .._estimators.parameters import check_choice, check_number
from .._estimators.refitting import expected_gaps, fit_copy, last_step, predictions, supervised_rows
from .._estimators.training import Training
from .._estimators.validation import cross_validation, scorable
from .._extras import import_extra
from .._method.paper.settings import Settings
from .metrics import answer_key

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

    See Also
    --------
    tune : Searches this space, and scores the winner on other rows.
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
    estimator: BPEnsembleClassifier | Pipeline | None = None,
    space: Mapping[str, Any] | None = None,
    n_trials: int = 50,
    metric: Literal["log_loss", "accuracy"] = "log_loss",
    study: Any = None,
    groups: Any = None,
    cv: Any = 3,
    test_size: float = 0.25,
    random_state: int | None = 0,
) -> Bunch:
    """Search :func:`search_space`, and score the winner on rows that the search never saw.

    Parameters
    ----------
    X, y
        Logits and gold answers, as for :meth:`BPEnsembleClassifier.fit`; or raw questions or
        texts, if ``estimator`` is a Pipeline that takes them.
    estimator : BPEnsembleClassifier or Pipeline, optional
        Gives the parameters that are not searched, and the first trial. A Pipeline must end with
        an ensemble. Its steps from questions to logits run once, and see no label.
    space : mapping, optional
        Changes to the search, by parameter of the ensemble. A pair ``(low, high)`` narrows or
        widens a range, an Optuna distribution searches any parameter, and any other value pins it.
    n_trials : int, default=50
        How many settings to try.
    metric : {"log_loss", "accuracy"}, default="log_loss"
        What to optimise.
    study : optuna.Study, optional
        Your own study, for its sampler, pruner and storage. Each fold is a step for pruning. If
        its direction is against the metric, the values are negated.
    groups : array-like of shape (n_questions,), optional
        Rows with the same value stay on one side of every split. By default ``X.groups``.
    cv : int, splitter or iterable of index pairs, default=3
        The folds of each trial. A splitter sees all rows; those kept from the search are then
        taken out of its folds.
    test_size : float, default=0.25
        The share of questions kept from the search.
    random_state : int or None, default=0
        Seeds the splits and the default sampler.

    Returns
    -------
    Bunch
        ``estimator``, refitted on all rows; ``best_params``, as its ``set_params`` takes them;
        ``score`` and ``untuned_score``, the metric on the held-out rows; and ``study``.

    See Also
    --------
    log_loss_scorer : For scikit-learn's own searches.
    """
    optuna = import_extra("optuna", extra="tune", purpose="Tuning")
    check_choice("metric", metric, ("log_loss", "accuracy"))
    check_number("n_trials", n_trials, lowest=1, whole=True)
    check_number("test_size", test_size, highest=1, exclusive=True)
    base = BPEnsembleClassifier() if estimator is None else estimator
    route, ensemble = last_step(base)
    if not isinstance(ensemble, BPEnsembleClassifier):
        raise ValueError(
            f"tune got a {type(ensemble).__name__} to tune. Give a BPEnsembleClassifier, or a "
            "Pipeline that ends with one; for others, use a search with log_loss_scorer."
        )
    space = {name.removeprefix(route): change for name, change in (space or {}).items()}
    distributions, pinned = _changed_space(space, ensemble, optuna.distributions)
    X, first_steps, base = _up_to_logits(base, X)
    data, _ = supervised_rows(X, y, None, groups)
    scored, linked = np.flatnonzero(scorable(data)), question_groups(data.X)
    held_out = scored[grouped_split(data.X[scored], test_size, random_state)[1]]
    searched = ~np.isin(linked, linked[held_out])
    folds = cross_validation(data, cv, random_state, among=searched).folds
    natural = "MAXIMIZE" if metric == "accuracy" else "MINIMIZE"
    if study is None:
        sampler = optuna.samplers.TPESampler(seed=random_state)
        study = optuna.create_study(direction=natural.lower(), sampler=sampler)
    changes = repr(sorted(space.items())) if space else ""
    _claim(study, data.rows(searched & data.labelled), metric + changes)
    sign = 1 if study.direction.name == natural else -1

    def routed(params: dict[str, Any]) -> dict[str, Any]:
        return {route + name: value for name, value in params.items()}

    def measure(params: dict[str, Any], fit_rows: Any, rows: Any) -> float:
        part = data.rows(rows)
        with expected_gaps():
            model = fit_copy(clone(base).set_params(**routed(params)), data.rows(fit_rows))
            return answer_key(part).summary(predictions(model, part.X))[metric]

    def objective(trial: Any) -> float:
        params = pinned | {name: _suggest(trial, name, d) for name, d in distributions.items()}
        scores = []
        for step, fold in enumerate(folds):
            scores.append(sign * measure(params, *fold))
            trial.report(float(np.mean(scores)), step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return float(np.mean(scores))

    untuned_score = measure({}, searched, held_out)
    study.enqueue_trial(_nearest(ensemble.get_params(), distributions), skip_if_exists=True)
    study.optimize(objective, n_trials=n_trials)
    best = pinned | study.best_params
    winner = clone(base).set_params(**routed(best))
    winner.fit(replaced(as_logits(X), groups=data.X.groups), y)
    return Bunch(
        estimator=winner.set_params(steps=first_steps + winner.steps) if first_steps else winner,
        best_params=routed(best),
        score=measure(best, searched, held_out),
        untuned_score=untuned_score,
        study=study,
    )


def _up_to_logits(estimator: Any, X: Any) -> tuple[Any, list[tuple[str, Any]], Any]:
    """Run a Pipeline until it has logits. Return them, the steps that were fitted, and the rest."""
    if not is_question_table(X):
        return X, [], estimator
    steps = clone(estimator).steps if isinstance(estimator, Pipeline) else []
    for count, (_, step) in enumerate(steps[:-1], start=1):
        X = X if step in (None, "passthrough") else step.fit_transform(X)
        if isinstance(X, Logits):
            return X, steps[:count], clone(estimator)[count:]
    raise ValueError(
        "X holds raw questions, but the estimator does not turn them into logits. Pass "
        "estimator=make_pipeline(LogitExtractor(models), BPEnsembleClassifier()), or give logits."
    )


def _changed_space(
    changes: Mapping[str, Any], estimator: Any, kinds: Any
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the distributions to search, and the pinned values."""
    distributions, pinned, defaults = search_space(), {}, estimator.get_params()
    for name, change in changes.items():
        check_choice("A key of space", name, list(defaults))
        if isinstance(change, kinds.BaseDistribution):
            distributions[name] = change
        elif isinstance(change, tuple | list) and name != "check_nodes":
            distributions[name] = _between(name, change, kinds)
        else:
            pinned[name] = change
            distributions.pop(name, None)
    if not distributions:
        raise ValueError("space pins every parameter. Leave one to search, or just call fit.")
    return distributions, pinned


def _between(name: str, ends: Sequence[Any], kinds: Any) -> Any:
    if len(ends) != 2 or not all(isinstance(end, Real) for end in ends) or ends[0] > ends[1]:
        raise ValueError(
            f"space[{name!r}] is {ends!r}. Give (low, high), one value, or an Optuna distribution "
            "such as CategoricalDistribution."
        )
    if isinstance(Settings._field_defaults.get(name), int):
        return kinds.IntDistribution(*ends)
    return kinds.FloatDistribution(*ends, log=name in _RANGES and _RANGES[name][2] and ends[0] > 0)


def _suggest(trial: Any, name: str, distribution: Any) -> Any:
    if hasattr(distribution, "choices"):
        return trial.suggest_categorical(name, distribution.choices)
    low, high = distribution.low, distribution.high
    suggest = trial.suggest_int if isinstance(low, int) else trial.suggest_float
    return suggest(name, low, high, step=distribution.step, log=distribution.log)


def _nearest(params: dict[str, Any], distributions: dict[str, Any]) -> dict[str, Any]:
    """Return the point of the space that is nearest to the estimator's own parameters."""
    return {
        name: (params[name] if params[name] in d.choices else d.choices[0])
        if hasattr(d, "choices")
        else min(max(params[name], d.low), d.high)
        for name, d in distributions.items()
    }


def _claim(study: Any, searched: Training, goal: str) -> None:
    """Refuse to resume a study of other rows, whose trials may have seen today's held-out ones."""
    content = searched.X.values.tobytes() + searched.gold.tobytes() + goal.encode()
    fingerprint = hashlib.sha256(content).hexdigest()
    if study.user_attrs.get("skbp_rows", fingerprint) != fingerprint:
        raise ValueError(
            "This study was run on other rows, or for another metric or space. Use the same data, "
            "metric, space, test_size and random_state, or start a new study."
        )
    study.set_user_attr("skbp_rows", fingerprint)
