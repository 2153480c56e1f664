"""The project's own logits file: arrays for the numbers, and one JSON document for the texts."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._data.arrays import AnyArray
from .._data.fields import PER_ANSWER, object_column, option_counts
from .._data.labels import TEXT, UNLABELLED, aligned, check_answers, fractional_ratings
from .._data.logits import Logits, as_logits, replaced
from .._data.verdicts import checked_verdicts, gold_rows
from . import limits
from .archive import from_json_array, load_arrays, save_arrays, to_json_array
from .contents import FilePath, reading
from .errors import ReadError

LOGITS_FORMAT = 3
_NAMES = ("models", "sources", "classes", "match")
_NUMBERS = (*PER_ANSWER, "features")
_LABELS = ("domain", "ids", "groups", "text_hashes", "picked", "texts")


class Scores(NamedTuple):
    """What one file or sheet holds."""

    X: Logits
    gold: AnyArray  # Columns of X or, for free-form questions, what y held
    as_text: bool = False  # Whether columns were given by their options' texts
    ratings: AnyArray | None = None  # Gold between two classes, such as 3.4, and NaN elsewhere

    def with_ratings(self, gold: AnyArray) -> AnyArray:
        """Return ``gold`` with the ratings that lie between two classes in their rows."""
        if self.ratings is None:
            return gold
        return np.where(np.isnan(self.ratings), gold, self.ratings.astype(object))


def write_logits(path: FilePath, X: Any, y: Any = None, *, texts: bool = False) -> None:
    """Save logits, all that they carry and optionally the gold answers, for :func:`read_logits`.

    Parameters
    ----------
    path : path
        The file, a NumPy ``.npz`` archive. It is replaced only once the new one is whole.
    X : Logits or array-like of shape (n_questions, n_models, n_options)
        The scores. Domains, ids and groups that are neither texts nor numbers are stored as text.
    y : array-like of shape (n_questions,), optional
        The gold answers, in any form that ``fit`` takes. Letters are stored as positions.
    texts : bool, default=False
        Whether to store the rows' texts. They are left out so that the file can be shared.

    Raises
    ------
    ValueError
        If ``X.match`` is a function, or the file would be too large to read back.

    See Also
    --------
    read_logits : Reads the file.
    save_ensemble : Saves an estimator.
    """
    X = as_logits(X) if texts else replaced(as_logits(X), texts=None)
    if callable(X.match):
        raise ValueError(
            "X.match is a function, and a logits file never holds code. Build X with a match that "
            "has a name, such as match='text', or save it with joblib.dump."
        )
    about = {name: getattr(X, name) for name in _NAMES}
    arrays = {"logits": X.values, **{name: getattr(X, name) for name in ("ranks", *_NUMBERS)}}
    for name in _LABELS:
        if (labels := getattr(X, name)) is not None:
            arrays[name], about[name] = _coded(labels)
    if X.options is not None:
        arrays["options"], about["options"] = _coded(text for row in X.options for text in row)
        arrays["n_options"] = option_counts(X.options)
    if y is not None and X.free_form:
        about["y"] = _gold_texts(gold_rows(X, aligned(X, y)))
    elif y is not None:
        arrays["y"], alphabet = check_answers(X, y)
        about["y_as_text"] = alphabet == TEXT
        arrays["ratings"] = fractional_ratings(X, y)
    arrays["about"] = to_json_array({key: x for key, x in about.items() if x is not None})
    save_arrays(path, {key: x for key, x in arrays.items() if x is not None}, LOGITS_FORMAT)


def _coded(labels: Iterable[Any]) -> tuple[AnyArray, list[Any]]:
    """Return each label's place among the distinct ones, so that a text is stored once."""
    places: dict[Any, int] = {}
    codes = np.fromiter((places.setdefault(label, len(places)) for label in labels), np.uint32)
    plain = (x.item() if isinstance(x, np.generic) else x for x in places)
    return codes, [x if x is None or isinstance(x, str | int | float) else str(x) for x in plain]


def _gold_texts(golds: Any) -> list[Any]:
    def text(gold: Any) -> Any:
        if isinstance(gold, Iterable) and not isinstance(gold, str):
            accepted = [text(item) for item in gold]
            # An empty list says that no candidate is right, and a list of nulls says nothing.
            return [x for x in accepted if x is not None] or (None if accepted else [])
        if pd.isna(gold):
            return None
        whole = isinstance(gold, float | np.floating) and float(gold).is_integer()
        return str(int(gold) if whole else gold)

    return [
        checked_verdicts(gold, row) or None if isinstance(gold, Mapping) else text(gold)
        for row, gold in enumerate(golds)
    ]


def read_npz(path: Path) -> Scores:
    """Read a logits file of any format."""
    arrays = load_arrays(path, "an .npz archive without pickles", LOGITS_FORMAT, "logits")
    if "logits" not in arrays:
        raise ReadError(f"{path}: has no 'logits' array, only {list(arrays)}. Use write_logits.")
    limits.check_shape(path, arrays["logits"].size, 1, 1)
    if arrays["format"] > 1:
        with reading(path, "a logits file"):
            return _since_format_2(arrays, from_json_array(arrays["about"]))
    if arrays["logits"].ndim == 3:
        limits.check_shape(path, *arrays["logits"].shape)
    try:
        return _format_1(arrays)
    except (ValueError, TypeError) as error:
        raise ReadError(f"{path}: {error}") from None


def _since_format_2(arrays: dict[str, AnyArray], about: dict[str, Any]) -> Scores:
    n_questions, _, width = arrays["logits"].shape

    def decoded(name: str, length: int) -> AnyArray:
        if arrays[name].shape != (length,):
            raise ValueError(f"{name} has the wrong length")
        return np.asarray(object_column(about[name])[arrays[name]])

    fields: dict[str, Any] = {name: about.get(name) for name in _NAMES}
    fields |= {name: arrays.get(name) for name in _NUMBERS}
    fields |= {name: decoded(name, n_questions) for name in _LABELS if name in arrays}
    if "options" in arrays:
        counts = arrays["n_options"][:n_questions].clip(0, width).tolist()
        texts = iter(decoded("options", sum(counts)))
        fields["options"] = [[next(texts) for _ in range(count)] for count in counts]
    X = Logits(arrays["logits"], **fields)
    if "ranks" in arrays:
        if X.classes is None or sorted(arrays["ranks"][: width + 1]) != list(range(width)):
            raise ValueError("the ranks are not an order of the classes")
        X = replaced(X, ranks=arrays["ranks"].astype(np.int64))
    if X.free_form:
        return Scores(X, object_column(_gold_texts(gold_rows(X, about.get("y", [None] * len(X))))))
    gold = arrays.get("y", np.full(len(X), UNLABELLED))
    if gold.shape != (len(X),) or ((gold < UNLABELLED) | (gold >= width)).any():
        raise ValueError("y does not fit the logits")
    ratings = arrays["ratings"].astype(float).reshape(len(X)) if "ratings" in arrays else None
    as_text = X.options is not None and bool(about.get("y_as_text"))
    return Scores(X, gold.astype(np.int64), as_text, ratings)


def _format_1(arrays: dict[str, AnyArray]) -> Scores:
    def column(key: str, null: object) -> Any:
        if key not in arrays:
            return None
        values = arrays[key].astype(str) if arrays[key].dtype.kind == "S" else arrays[key]
        return np.where(values.astype(object) == null, np.array(None), values.astype(object))

    X = Logits(
        arrays["logits"],
        domain=column("domain", ""),
        models=column("models", None),
        ids=column("ids", ""),
        text_hashes=column("text_hashes", -1),
    )
    y = column("y", UNLABELLED)
    return Scores(X, np.full(len(X), UNLABELLED) if y is None else check_answers(X, y)[0])
