"""From domain labels to table rows, and guessing them from the signature (Section 4.2)."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from ..._data.arrays import AnyArray, Floats, Ints
from ..._method.learned.evidence import LOG_BELIEF_FLOOR
from ..._method.paper.diagnosis import Diagnosis


def distinct_domains(domain: AnyArray | None) -> list[str]:
    """Return the sorted names. Domains match as text, since a file does not keep their type."""
    return [] if domain is None else sorted({str(label) for label in set(domain) - {None}})


def domain_rows(domain: AnyArray, index: dict[str, int]) -> Ints:
    """Return each question's row in the tables; null and unseen domains share the last."""
    unseen = len(index)
    labels = domain.tolist()
    row = {x: unseen if x is None else index.get(str(x), unseen) for x in set(labels)}
    return np.fromiter(map(row.__getitem__, labels), np.int64, len(labels))


def learn_domain_guesser(seen: Diagnosis, weight: Floats, n_domains: int) -> Floats:
    """Return a linear classifier from signature to domain, as (features + 1, domains) weights."""
    known = seen.domain < n_domains
    features = _features(seen, seen.beliefs.p.shape[2])[known]
    scaler = StandardScaler().fit(features, sample_weight=weight[known])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # A rough guess is all that is needed.
        warnings.filterwarnings("ignore", "The number of unique classes")
        model = LogisticRegression(C=0.1, tol=1e-3).fit(
            scaler.transform(features), seen.domain[known], weight[known]
        )
    return linear_scores(model, scaler.mean_, scaler.scale_)


def linear_scores(model: LogisticRegression, mean: Floats | float, scale: Floats | float) -> Floats:
    """Return a fitted model as plain weights on unscaled features, the intercepts last."""
    slopes = model.coef_ / scale
    weights = np.vstack([slopes.T, model.intercept_ - (slopes * mean).sum(axis=1)])
    return np.hstack([-weights, weights]) if len(model.classes_) == 2 else weights


def guess_domains(seen: Diagnosis, guesser: Floats, n_options: int) -> Ints:
    scores = _features(seen, n_options) @ guesser[:-1] + guesser[-1]
    return np.asarray(scores.argmax(axis=1))


def _features(seen: Diagnosis, n_options: int) -> Floats:
    """Return each model's beliefs and their shape; a silent model takes the others' mean."""
    p, sign, answered = seen.beliefs.p[:, :, :n_options], seen.signature, seen.beliefs.answered
    log_p = np.where(p > 0, np.maximum(seen.beliefs.log_p[:, :, :n_options], LOG_BELIEF_FLOOR), 0)
    features = np.dstack([p, log_p, sign.confidence, sign.runner_up, sign.relative_entropy])
    mean = features.sum(axis=1) / np.maximum(answered.sum(axis=1, keepdims=True), 1)
    return np.where(answered[:, :, None], features, mean[:, None]).reshape(len(p), -1)
