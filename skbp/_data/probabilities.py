"""The probabilities of fitted scikit-learn classifiers as beliefs, with classes matched by name."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .fields import check_classes
from .votes import class_columns


def classifier_fields(classifiers: Mapping[str, Any], X: Any, classes: Any) -> dict[str, Any]:
    """Return the values, the models and the classes, as arguments of ``Logits``."""
    if not isinstance(classifiers, Mapping) or not classifiers:
        raise ValueError("classifiers must map names to fitted classifiers: {'tfidf': pipeline}.")
    for name, classifier in classifiers.items():
        if not (hasattr(classifier, "predict_proba") and hasattr(classifier, "classes_")):
            raise ValueError(
                f"The classifier {name!r} has no predict_proba or no classes_. Fit it first, in "
                "CalibratedClassifierCV if it gives no probabilities."
            )
    known = [check_classes(classifier.classes_) for classifier in classifiers.values()]
    if classes is None:
        classes = sorted(check_classes({name for names in known for name in names}))
    classes, beliefs = check_classes(classes), []
    for (name, classifier), own in zip(classifiers.items(), known, strict=True):
        columns = class_columns(own, classes)
        if (columns < 0).any():
            raise ValueError(
                f"The classifier {name!r} has the class {own[columns.argmin()]!r}, which is not "
                f"one of {classes!r:.200}. Fit it on the same names, or add that one to classes."
            )
        beliefs.append(classifier.predict_proba(X) @ np.eye(len(classes))[columns])
    with np.errstate(divide="ignore"):
        values = np.log(np.stack(beliefs, axis=1))
    return {"values": values, "models": list(classifiers), "classes": classes}
