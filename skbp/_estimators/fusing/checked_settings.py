"""The ensemble's hyperparameters, checked."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._data.arrays import Floats
from ..._data.named_labels import find_name
from ..._method.learned.term import Term
from ..._method.learned.terms import OPEN_ENDED_TERMS, TERMS
from ..._method.paper.check_nodes import NODES
from ..._method.paper.settings import Settings
from ..parameters import check_choice, check_number
from ..training import Training

_RULES: list[tuple[tuple[str, ...], dict[str, Any]]] = [
    (("gamma", "t_soft", "t_sharp"), {"exclusive": True}),
    (("theta_confidence", "theta_margin", "theta_entropy", "theta_bimodal"), {"highest": 1}),
    (("tol", "message_gain", "smoothing"), {}),
    (("max_iter",), {"whole": True}),
    (("n_bins",), {"whole": True, "lowest": 1}),
]


def checked_settings(params: Mapping[str, Any]) -> Settings:
    check_choice("fusion", params["fusion"], ("learned", "paper"))
    check_choice("domains", params["domains"], ("given", "infer", "ignore"))
    if not (params["similarity"] is None or callable(params["similarity"])):
        raise ValueError(f"similarity is {params['similarity']!r:.80}; give a function, or None.")
    values: dict[str, Any] = {}
    for names, rule in _RULES:
        for name in names:
            check_number(name, params[name], **rule)
            values[name] = (int if "whole" in rule else float)(params[name])
    nodes = params["check_nodes"]
    if not isinstance(nodes, list | tuple | set | frozenset | np.ndarray):
        raise ValueError(f"check_nodes is {nodes!r}; give a list of any of {tuple(NODES)}.")
    for node in nodes:
        if not callable(node):
            check_choice("An entry of check_nodes", node, tuple(NODES))
    return Settings(**values, check_nodes=tuple(n if callable(n) else str(n) for n in nodes))


def checked_terms(extra: Any) -> list[Term]:
    """Return the user's own terms."""
    if not isinstance(extra, list | tuple) or not all(isinstance(t, Term) for t in extra):
        raise ValueError(f"extra_terms is {extra!r}; give a list of instances of skbp.Term.")
    names = [getattr(term, "name", None) for term in (*TERMS, *OPEN_ENDED_TERMS, *extra)]
    if None in names or len(set(names)) < len(names):
        raise ValueError(f"Each of extra_terms needs a name of its own, but they are {names}.")
    return list(extra)


def class_weights(given: Any, data: Training) -> Floats | None:
    """Return the factor on each class's probability."""
    if given is None:
        return None
    classes = data.X.classes
    if classes is None or not (isinstance(given, Mapping) or given == "balanced"):
        raise ValueError(
            f"class_weight is {given!r}; use 'balanced' or a dict by class name, and declare the "
            "classes with classes=."
        )
    if given == "balanced":
        known = data.labelled
        return 1 / (np.bincount(data.gold[known], data.weight[known], len(classes)) + 1)
    weights = np.ones(len(classes))
    for name, weight in given.items():
        if (position := find_name(name, classes)) is None:
            raise ValueError(f"class_weight names {name!r}, which is not one of {classes!r:.200}.")
        check_number(f"In class_weight, the weight of {name!r}", weight, exclusive=True)
        weights[position] = weight
    return weights
