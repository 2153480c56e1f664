"""Choosing the pool."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ..._data.logits import Logits, as_logits
from ..._data.stored import Stored
from ..base import all_or_nothing, same_models, takes_logits
from ..parameters import check_number
from ..refitting import supervised_rows
from .pool import Costs, answers_from, separable
from .quick_judge import QuickJudge
from .subsets import COST_EXPONENTS, EnsembleJudge


class PoolSelector(Stored, TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Keep the models that do best together.

    Models are added greedily by the ensemble's cross-validated log loss, so one that complements
    those already chosen beats one that is merely accurate. At each step a quick log pool picks the
    five likeliest models, and the ensemble judges those. The views of one model are kept or dropped
    together, and count as one.

    Parameters
    ----------
    n_models : int or None, default=3
        How many to keep at most. None leaves it to ``budget``.
    costs : sequence or mapping of float, optional
        Each model's cost per question, in order or by name. By default 1.
    budget : float, optional
        The most that the kept models may cost together.
    ensemble : estimator, optional
        The classifier that judges a subset. By default ``BPEnsembleClassifier()``.
    cv : int or splitter, default=3
        The number of folds, or a splitter that holds out each row once.
    random_state : int or None, default=0
        Seeds the folds.

    Attributes
    ----------
    selected_ : ndarray of int
        The positions of the kept columns, in the order of ``X``.
    selected_models_ : list of str or None
        Their names, if ``X`` has any.
    log_loss_ : float
        Their cross-validated log loss, which is optimistic, since they were chosen by it.

    See Also
    --------
    CascadeClassifier : Keeps every model, and asks the next only while a question is open.

    Examples
    --------
    >>> from skbp import PoolSelector
    >>> from skbp.datasets import load_demo_logits
    >>> X, y = load_demo_logits()
    >>> PoolSelector(2).fit_transform(X, y)
    Logits(300 questions, 2 models, 4 options, 5 domains)
    """

    def __init__(
        self,
        n_models: int | None = 3,
        *,
        costs: Costs = None,
        budget: float | None = None,
        ensemble: Any = None,
        cv: Any = 3,
        random_state: int | None = 0,
    ) -> None:
        self.n_models = n_models
        self.costs = costs
        self.budget = budget
        self.ensemble = ensemble
        self.cv = cv
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose from the logits of the whole pool. Rows with the same ``groups`` share a fold."""
        if self.n_models is not None:
            check_number("n_models", self.n_models, lowest=1, whole=True)
        if self.budget is not None:
            check_number("budget", self.budget, exclusive=True)
        data, _ = supervised_rows(X, y, sample_weight, groups)
        judge = EnsembleJudge.of(self, data)
        judge.adviser = QuickJudge(judge, self.random_state)
        size = self.n_models or len(judge.candidates)
        if self.budget is not None:
            paths = [judge.greedy(size, exponent, self.budget) for exponent in COST_EXPONENTS]
            pools = [path[:length] for path in paths for length in range(1, len(path) + 1)]
        else:
            pools = [judge.greedy(size, 0.0) if size < len(judge.candidates) else judge.candidates]
        if not any(pools):
            raise judge.over_budget(self.budget)
        best = min(pools, key=judge.log_loss)
        self.models_, self.n_models_ = data.X.models, data.X.shape[1]
        self.selected_, self.log_loss_ = np.sort(judge.pool.columns(best)), judge.log_loss(best)
        self.selected_models_ = data.X[:, self.selected_].models
        return self

    def transform(self, X: Any) -> Logits:
        """Return the kept models' logits. If models are named, ``X`` need hold only those."""
        check_is_fitted(self)
        X = separable(as_logits(X))
        if X.models and self.selected_models_ and set(self.selected_models_) <= set(X.models):
            return answers_from(X, [X.models.index(name) for name in self.selected_models_])
        return answers_from(same_models(X, self.models_, self.n_models_), self.selected_)

    def __sklearn_tags__(self) -> Any:
        tags = takes_logits(super().__sklearn_tags__())
        tags.target_tags.required = True
        return tags
