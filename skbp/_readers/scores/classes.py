"""Declaring the classes of scores that were stored without them."""

from typing import Any

import numpy as np

from ..._data.labels import UNLABELLED
from ..._data.logits import replaced
from ..._storage.errors import ReadError, brief
from ..questions.labels import class_finder
from .joining import Part


def with_declared_classes(part: Part, classes: list[Any], ordered: bool) -> Part:
    """Return the scores with a column per class, matched by name where the file has names."""
    file, (X, gold, _) = part
    width, find = len(classes), class_finder(classes)
    if X.free_form or X.shape[2] != width:
        raise ReadError(f"{file}: holds {X!r}, not scores of {width} classes. Leave out classes.")
    rows = X.options if X.options is not None else [X.classes or classes]
    places = np.empty((len(rows), width), np.int64)  # The class of each column
    for row, names in enumerate(rows):
        found = [find(name) for name in names]
        if None in found or len(set(found)) != width:
            raise ReadError(
                f"{file}, row {row}: the scores are for {brief(names)}, not for the classes "
                f"{brief(classes)}. Declare those that were scored."
            )
        places[row] = np.array(found)
    places = np.broadcast_to(places, (len(X), width))
    values = np.take_along_axis(X.values, places.argsort(axis=1)[:, None], axis=2)
    gold = np.where(gold == UNLABELLED, UNLABELLED, places[np.arange(len(X)), gold])
    ranks = None if X.ranks is None else X.ranks[places[:1].ravel().argsort()]
    X = replaced(
        X,
        values=values,
        options=None,
        classes=classes,
        ranks=np.arange(width) if ordered else ranks,
    )
    return Part(file, part.scores._replace(X=X, gold=gold))
