"""From domain labels to table rows, and guessing them from the signature (Section 4.2)."""

import warnings
from collections import Counter
from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler, normalize

from ..._data.arrays import AnyArray, Floats, Ints
from ..._method.paper.beliefs import LOG_BELIEF_FLOOR
from ..._method.paper.diagnosis import Diagnosis
from ..._method.rows import TaskSummary
from ..._warnings import DomainWarning

_FEWEST_ROWS = 5
_MOST_TINY_DOMAINS = 200
_QUESTIONS_PER_CLUSTER = 20  # A smaller domain teaches the ensemble nothing.


def distinct_domains(domain: AnyArray | None) -> list[str]:
    """Return the sorted names. Domains match as text, since a file does not keep their type."""
    return [] if domain is None else sorted({str(label) for label in set(domain) - {None}})


def useful_domains(domain: AnyArray | None, *, keep_all: bool) -> list[str]:
    """Return the domains to learn, and warn where they are too small to teach anything.

    Each costs memory for every pair of models, so a great many tiny ones count as unseen.
    """
    if domain is None:
        return []
    sizes: Counter[str] = Counter()
    for label, size in Counter(domain.tolist()).items():
        sizes[str(label)] += size * (label is not None)
    sizes = +sizes
    tiny = {name for name, size in sizes.items() if size < _FEWEST_ROWS}
    crowded = len(tiny) > _MOST_TINY_DOMAINS
    if crowded or len(sizes) > max(0.9 * len(domain), 20):
        warnings.warn(
            f"{len(tiny):,} of the {len(sizes):,} domains have under {_FEWEST_ROWS} questions, "
            "and such domains teach nothing. If they are ids, pass them as ids; otherwise use "
            "broader ones, or domains='ignore'.",
            DomainWarning,
            stacklevel=5,
        )
    return sorted(set(sizes) - tiny if crowded and not keep_all else sizes)


def domain_rows(domain: AnyArray, index: dict[str, int]) -> Ints:
    """Return each question's row in the tables; null and unseen domains share the last."""
    unseen = len(index)
    labels = domain.tolist()
    row = {x: unseen if x is None else index.get(str(x), unseen) for x in set(labels)}
    return np.fromiter(map(row.__getitem__, labels), np.int64, len(labels))


def cluster_centres(points: Floats, most: int, random_state: Any) -> Floats:
    """Return unit vectors. A point belongs to the one with which it has the largest cosine."""
    points = normalize(points)
    distinct = len(np.unique(points.round(6), axis=0))
    count = min(most, max(len(points) // _QUESTIONS_PER_CLUSTER, 1), distinct)
    kmeans = KMeans(count, n_init=3, random_state=random_state).fit(points)
    return np.asarray(normalize(kmeans.cluster_centers_))


def learn_domain_guesser(questions: Diagnosis, weight: Floats, task: TaskSummary) -> Floats:
    """Return a linear classifier from signature to domain, as (features + 1, domains) weights."""
    known = questions.domain < task.n_domains
    features = _features(questions, task)[known]
    scaler = StandardScaler().fit(features, sample_weight=weight[known])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # A rough guess is all that is needed.
        warnings.simplefilter("ignore", UserWarning)  # Many small domains look like a regression.
        model = LogisticRegression(C=0.1, tol=1e-3).fit(
            scaler.transform(features), questions.domain[known], weight[known]
        )
    return linear_scores(model, scaler.mean_, scaler.scale_)


def linear_scores(model: LogisticRegression, mean: Floats | float, scale: Floats | float) -> Floats:
    """Return a fitted model as plain weights on unscaled features, the intercepts last."""
    slopes = model.coef_ / scale
    weights = np.vstack([slopes.T, model.intercept_ - (slopes * mean).sum(axis=1)])
    return np.hstack([-weights, weights]) if len(model.classes_) == 2 else weights


def guess_domains(questions: Diagnosis, guesser: Floats, task: TaskSummary) -> Ints:
    scores = _features(questions, task) @ guesser[:-1] + guesser[-1]
    return np.asarray(scores.argmax(axis=1))


def _features(questions: Diagnosis, task: TaskSummary) -> Floats:
    """Return each model's beliefs and their shape; a silent model takes the others' mean."""
    n_options = 0 if task.free_form else task.n_options  # A candidate's position means nothing.
    p, sign, answered = (
        questions.beliefs.p[:, :, :n_options],
        questions.signature,
        questions.beliefs.answered,
    )
    log_p = np.where(
        p > 0, np.maximum(questions.beliefs.log_p[:, :, :n_options], LOG_BELIEF_FLOOR), 0
    )
    features = np.dstack([p, log_p, sign.confidence, sign.runner_up, sign.relative_entropy])
    mean = features.sum(axis=1) / np.maximum(answered.sum(axis=1, keepdims=True), 1)
    return np.where(answered[:, :, None], features, mean[:, None]).reshape(len(p), -1)
