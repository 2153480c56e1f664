"""Looking inside a fitted Pipeline."""

from typing import Any

from sklearn.pipeline import Pipeline

from .._data.logits import Logits, as_logits
from .fusing.embedder import TextEmbedder


def steps_of(estimator: Any) -> list[Any]:
    """Return all the steps in order, with the ensemble in place of any guarantee around it."""
    estimator = getattr(estimator, "estimator_", estimator)
    if not isinstance(estimator, Pipeline):
        return [estimator]
    steps = [step for _, step in estimator.steps if step not in (None, "passthrough")]
    return [inner for step in steps for inner in steps_of(step)]


def last_input(estimator: Any, X: Any) -> tuple[Any, Logits]:
    """Return the classifier at the end of a fitted estimator, and the scores that reach it."""
    *steps, last = steps_of(estimator)
    if not hasattr(last, "predict_proba") or not hasattr(last, "classes_"):
        raise ValueError(
            f"This needs a fitted ensemble, or a Pipeline that ends in one, but got {last!r:.80}. "
            "Call fit first; it needs no labels."
        )
    for step in steps:
        X = step.transform(X)
    return last, as_logits(X)


def embedder_of(estimator: Any) -> TextEmbedder | None:
    return next((step for step in steps_of(estimator) if isinstance(step, TextEmbedder)), None)
