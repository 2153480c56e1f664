"""The back end for a fitted scikit-learn classifier."""

from collections.abc import Iterator, Sequence
from typing import Any

from sklearn.utils.validation import check_is_fitted

from .._data.probabilities import classifier_fields
from ..backends import Batch, Item


class FittedClassifier:
    """Gives the texts to ``predict_proba``, and matches its classes to the task's by name."""

    def __init__(self, model: Any) -> None:
        check_is_fitted(model)
        self.model = model

    def identity(self) -> None:
        """It can be refitted in place, and hashing it would take longer than asking it."""

    def classify(self, requests: Sequence[Item]) -> Iterator[Batch]:
        if not requests[0].are_classes:
            raise ValueError("a scikit-learn classifier labels texts. Give the extractor classes.")
        named = {type(self.model).__name__: self.model}
        fields = classifier_fields(named, [item.text for item in requests], requests[0].labels)
        yield {position: (row, 0) for position, row in enumerate(fields["values"][:, 0])}
