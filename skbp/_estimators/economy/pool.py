"""The models that can be paid for, and what a part of them would have said alone."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from ..._data.arrays import Bools, Floats, Ints
from ..._data.logits import Logits, model_names, replaced
from ..._method.paper.beliefs import initial_beliefs
from ..parameters import check_number
from ..training import Training

Costs = Sequence[float] | Mapping[str, float] | None


class Pool(NamedTuple):
    """The distinct models behind the columns of ``X``: the views of one are bought together."""

    names: list[str]
    source: Ints  # The model behind each column
    costs: Floats  # Of each model

    @property
    def column_costs(self) -> Floats:
        """Each model's cost, shared equally among its views."""
        return np.asarray((self.costs / np.bincount(self.source))[self.source])

    def columns(self, models: Iterable[int]) -> list[int]:
        return [int(k) for model in models for k in np.flatnonzero(self.source == model)]


def priced_pool(X: Logits, costs: Costs) -> Pool:
    """Return the models with one positive cost each; by default a call costs 1."""
    sources = X.sources or model_names(X)
    names = list(dict.fromkeys(sources))
    remedy = f"Give one for each of {names}." + (
        " The views of a model share one cost." if len(names) < len(sources) else ""
    )
    if isinstance(costs, Mapping):
        if missing := [name for name in names if name not in costs]:
            raise ValueError(f"costs has no entry for {missing[0]!r}. {remedy}")
        costs = [costs[name] for name in names]
    values = [1.0] * len(names) if costs is None else list(np.atleast_1d(np.array(costs, object)))
    if len(values) != len(names):
        raise ValueError(f"costs has {len(values)} entries. {remedy}")
    for name, value in zip(names, values, strict=True):
        check_number(f"In costs, the cost of {name!r}", value, exclusive=True)
    return Pool(names, np.array([names.index(name) for name in sources]), np.array(values, float))


def separable(X: Logits) -> Logits:
    """Make each model's scores say which options exist, so that any subset of the models does.

    A model's zero gets its finite value, and a silent model gets -inf on the absent options.
    """
    if X.options is not None or X.classes is not None:  # These say it for every subset.
        return X
    has_option, answered = X.has_option[:, None], X.answered
    zeros = (np.isneginf(X.values) & has_option).any(axis=2) & answered
    if answered.all() and not zeros.any():
        return X
    values = np.where(zeros[:, :, None], initial_beliefs(X.values).log_p, X.values)
    silence = np.where(has_option, np.nan, -np.inf)
    return replaced(X, values=np.where(answered[:, :, None], values, silence))


def proposals(X: Logits) -> Bools:
    """Mark the free-form candidates that each model brings, as opposed to those it only scored."""
    scored = np.isfinite(X.values)
    if X.n_samples is None:
        return np.asarray(scored)
    written = scored & (X.n_samples > 0)[:, :, None]
    return np.asarray(written | (scored & ~written.any(axis=1, keepdims=True)))


def scorers(X: Logits) -> Bools:
    """Mark the columns that only score free-form candidates, and so say nothing on their own."""
    if not X.free_form:
        return np.zeros(X.shape[1], bool)
    return np.asarray(X.answered.any(axis=0) & ~proposals(X).any(axis=(0, 2)))


def answers_from(X: Logits, columns: Sequence[int] | Ints) -> Logits:
    """Return some columns of ``X``, without their scores for candidates that only others wrote."""
    part: Logits = X[:, list(columns)]
    if not X.free_form:
        return part
    hidden = part.has_option & ~proposals(X)[:, columns].any(axis=1)
    if not hidden.any():
        return part
    values = np.where(hidden[:, None] & part.answered[:, :, None], -np.inf, part.values)
    with np.errstate(invalid="ignore", divide="ignore"):  # With no candidate left, it is silent.
        values -= logsumexp(values, axis=2, keepdims=True)
    return replaced(part, values=values)


def training_from(data: Training, columns: Sequence[int] | Ints) -> Training:
    return data._replace(X=answers_from(data.X, columns)).models(slice(None))
