"""The paper's accuracy, ablation, regime and domain tables, on any pool."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import Bunch

from .._data.arrays import Floats
from .._data.logits import Logits
from .._data.text import printable
from .._estimators.fusing.baselines import leading_shares
from .._estimators.fusing.ensemble import BPEnsembleClassifier
from .._estimators.refitting import expected_gaps, fit_copy, guesses, supervised_rows
from .._estimators.training import Training
from .._estimators.validation import cross_validation, warned_once
from .._method.paper.check_nodes import NODES
from .._method.paper.settings import PUBLISHED
from .comparison import model_probabilities
from .marks import Marks, breakdown, domain_names, in_regime_order
from .rivals import ENSEMBLE, PAPER

_STAGES = ("anchor, initial", "anchor, refined", "majority, initial", "majority, refined")
_ABLATIONS = {"no node": (), **{f"{node} only": (node,) for node in NODES}}
_ROWS_AT_ONCE = 500  # An explanation holds models x models numbers for each row.
_TITLES = {
    "accuracy": "Accuracy (the paper's Table 2), and points gained over the best model",
    "ablation": "Each check node alone (Table 4), and points gained over all nodes together",
    "regimes": "Accuracy by regime (those of Table 1)",
    "domains": "Accuracy by domain (Table 7)",
}


class _Tables(Bunch):
    def __repr__(self) -> str:
        return "\n\n".join(
            f"{title}\n{self[name].rename(index=printable).to_string(float_format=_percent)}"
            for name, title in _TITLES.items()
        )


def paper_tables(
    X: Any,
    y: Any,
    *,
    estimator: BPEnsembleClassifier | None = None,
    groups: Any = None,
    cv: Any = 5,
    random_state: int | None = 0,
) -> Bunch:
    """Cross-validate the published method on your own pool, and return the paper's tables.

    Rows are scored as in :func:`compare`. Printing the result shows every table, in percent.

    Parameters
    ----------
    X, y, groups, cv, random_state
        As for :func:`compare`.
    estimator : BPEnsembleClassifier, optional
        Other settings for the paper's method, chosen on other rows. By default the published ones.

    Returns
    -------
    Bunch of DataFrame
        ``accuracy`` has each model, the anchor and the majority before and after propagation, the
        paper's method and the default ensemble, with the gain over the best model. ``ablation``
        has no check node and each one alone, with the gain over the paper's method. Gains have
        95% intervals. ``regimes`` and ``domains`` give the number of ``questions`` and the
        accuracies in each.

    See Also
    --------
    compare : Adds the usual baselines, and judges probabilities too.

    References
    ----------
    Mehrabi, Haeri Boroujeni and Razi, "From Talking Words to Sharing Thoughts".

    Examples
    --------
    >>> from skbp import paper_tables
    >>> from skbp.datasets import load_demo_logits
    >>> paper_tables(*load_demo_logits(), cv=2).ablation.index[:2].tolist()
    ['no node', 'margin only']
    """
    paper = BPEnsembleClassifier(**PUBLISHED) if estimator is None else estimator
    with warned_once():
        data, _ = supervised_rows(X, y, None, groups)
        validation = cross_validation(data, cv, random_state)
        fit_copy(None, data)
    scored = data.rows(validation.scored)
    fused: dict[str, Floats] = defaultdict(lambda: guesses(scored.X))
    with expected_gaps():
        for fitted, held_out, places in validation.parts():
            for name, beliefs in _stages(paper, fitted, held_out).items():
                fused[name][places] = beliefs
    fused[PAPER] = validation.probabilities(paper)
    fused[ENSEMBLE] = validation.probabilities(BPEnsembleClassifier())
    methods = list(fused)
    for name, nodes in _ABLATIONS.items():
        fused[name] = validation.probabilities(clone(paper).set_params(check_nodes=nodes))

    marks = Marks(validation, model_probabilities(scored.X, fused) | fused, scored)
    credit, columns = marks.credit, ["accuracy", "gain", "gain_low", "gain_high"]
    ablation = {
        name: (
            marks.table["accuracy"][name],
            *marks.sample.accuracy_gain(credit[name].to_numpy(), credit[PAPER].to_numpy()),
        )
        for name in _ABLATIONS
    } | {PAPER: (marks.table["accuracy"][PAPER], 0.0, np.nan, np.nan)}
    main = credit[[_STAGES[0], _STAGES[2], PAPER, ENSEMBLE]]
    return _Tables(
        accuracy=marks.table.loc[[*marks.models, *methods], columns],
        ablation=pd.DataFrame.from_dict(ablation, orient="index", columns=columns),
        regimes=in_regime_order(breakdown(main, marks.key.weight, marks.regimes)),
        domains=breakdown(main, marks.key.weight, domain_names(scored.X)),
    )


def _stages(paper: BPEnsembleClassifier, fitted: Training, X: Logits) -> dict[str, Floats]:
    """Return the anchor's belief and the vote, before and after propagation."""
    model, parts = fit_copy(paper, fitted), []
    for start in range(0, len(X), _ROWS_AT_ONCE):
        explanation = model.explain(X[start : start + _ROWS_AT_ONCE])
        beliefs = np.nan_to_num([explanation.beliefs, explanation.refined_beliefs])
        anchors = beliefs[:, np.arange(beliefs.shape[1]), explanation.anchor]
        # The mean belief breaks ties, as in MajorityVoteClassifier.
        votes = leading_shares(beliefs).sum(axis=2) + beliefs.mean(axis=2)
        parts.append([*anchors, *(votes / (X.shape[1] + 1))])
    return dict(zip(_STAGES, np.concatenate(parts, axis=1), strict=True))


def _percent(value: float) -> str:
    return f"{100 * value:z.1f}"
