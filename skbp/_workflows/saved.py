"""The parts of a saved estimator, and scores arranged as it was fitted."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline

from .._data.logits import Logits, replaced
from .._data.outcomes import in_sorted_order
from .._estimators.fusing.embedder import TextEmbedder
from .._estimators.fusing.text_domains import DomainInferrer
from .._extraction.extractor import LogitExtractor
from .._readers.mmlu import MMLU_DOMAINS
from .._storage.errors import brief
from .._warnings import MissingAnswerWarning


class Parts(NamedTuple):
    """What a fitted estimator or pipeline is made of."""

    on_questions: list[Any]  # The steps before the models run
    extractor: LogitExtractor | None
    on_scores: list[Any]  # The steps after that
    fuser: Any  # An ensemble or a cascade
    last: Any  # The fuser, or the guarantee around it

    @property
    def ensemble(self) -> Any:
        """The ensemble that asks every model."""
        return getattr(self.fuser, "ensembles_", [self.fuser])[-1]

    @property
    def has_broad_domains(self) -> bool:
        """Whether it was fitted on MMLU's four domains, and knows no subject."""
        known = set(getattr(self.ensemble, "domains_", ()))
        return bool(known & set(MMLU_DOMAINS.values())) and known.isdisjoint(MMLU_DOMAINS)

    @property
    def embedder(self) -> TextEmbedder | None:
        return next((step for step in self.on_scores if isinstance(step, TextEmbedder)), None)

    def arranged(self, X: Logits, embed: bool | None = None) -> Logits:
        """Return scores as the fuser takes them; by default with features only if it uses them."""
        embed = getattr(self.fuser, "uses_features_", True) if embed is None else embed
        for step in self.on_scores:
            X = step.transform(X) if embed or step is not self.embedder else X
        if X.domain is None:
            X = replaced(X, domain=np.full(len(X), None))
        return in_sorted_order(_with_models(X, self.fuser.models_))


def take_apart(estimator: Any) -> Parts:
    """Return the parts of what ``fit_ensemble`` gives, or of a pipeline like it."""
    *steps, last = _steps(estimator)
    *inner, fuser = _steps(getattr(last, "estimator_", last))
    if not hasattr(fuser, "explain") or not hasattr(fuser, "classes_"):
        raise ValueError(
            f"This needs a fitted ensemble or cascade, but got a {type(fuser).__name__}. Make one "
            "with fit_ensemble (skbp fit)."
        )
    steps += inner
    extractors = [step for step in steps if isinstance(step, LogitExtractor)]
    if extractors:
        before = steps[: steps.index(extractors[0])]
    else:
        before = [step for step in steps if isinstance(step, DomainInferrer)]
    after = [step for step in steps if step not in before + extractors]
    extractor = extractors[0] if extractors else getattr(fuser, "extractor", None)
    return Parts(before, extractor, after, fuser, last)


def _steps(estimator: Any) -> list[Any]:
    return [step for _, step in estimator.steps] if isinstance(estimator, Pipeline) else [estimator]


def _with_models(X: Logits, models: list[str] | None) -> Logits:
    """Put the models in the fit's order, and mark those that ``X`` lacks as silent."""
    if not models or not X.models or X.models == models:
        return X
    if set(models).isdisjoint(X.models):
        raise ValueError(
            f"The scores are from {X.models}, but the ensemble was fitted on {models}. Give the "
            "models the same names, or fit again."
        )
    if absent := [name for name in models if name not in X.models]:
        new = [name for name in X.models if name not in models]
        unused = f" The fit has not seen {brief(new)}, and leaves them out; fit again to use them."
        warnings.warn(
            f"There are no scores from {absent}; the other models decide.{unused * bool(new)}",
            MissingAnswerWarning,
            stacklevel=4,
        )
    chosen = X[:, [X.models[0] if name in absent else name for name in models]]
    values = np.where(np.isin(models, absent)[:, None], np.nan, chosen.values)
    return replaced(chosen, values=values, models=list(models))
