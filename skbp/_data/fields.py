"""Checks of what travels with the scores: names, option texts, classes and counts."""

import unicodedata
import warnings
from collections import Counter
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .._warnings import DomainWarning, SkbpWarning
from .arrays import AnyArray, Floats

# The attributes of Logits that follow its rows, and those that follow its rows and its models.
PER_QUESTION = ("domain", "ids", "text_hashes", "groups", "options", "texts", "picked")
PER_ANSWER = {"n_samples": 0, "confidence": np.nan}  # With the value that means "not known".


def as_labels(given: Any, name: str, n_questions: int) -> AnyArray:
    """Return an object array of Python values, with None for every kind of null."""
    column = given if hasattr(given, "dtype") else np.asarray(given, dtype=object)
    if column.shape != (n_questions,):
        raise ValueError(
            f"{name} has shape {column.shape}, but there are {n_questions} questions. "
            "Give one value per question."
        )
    # Equal labels share one object, so a million rows cost a pointer each.
    codes, distinct = pd.factorize(column)
    plain = [label.item() if isinstance(label, np.generic) else label for label in distinct]
    # pandas turns an integer column into floats as soon as it holds a null.
    plain = [int(x) if isinstance(x, float) and x.is_integer() else x for x in plain]
    return np.fromiter([*plain, None], dtype=object)[codes]


def check_model_names(given: Sequence[str] | AnyArray, n_models: int) -> list[str]:
    names = [given] if isinstance(given, str) else [str(name) for name in given]
    if len(names) != n_models:
        raise ValueError(
            f"models has {len(names)} names, but the values have {n_models} models. Give one name "
            "per model, and check that the axes are (questions, models, options)."
        )
    if len(set(names)) < n_models:
        repeated = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"models names {repeated!r} twice. Give each model its own name.")
    return names


def spelling_key(name: str) -> str:
    """Return a name without its case and its spacing."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def warn_of_lookalikes(models: list[str] | None, domain: AnyArray | None) -> None:
    """Warn of names that differ only in case or spacing, which are seldom meant to differ."""
    for what, names, category in (
        ("models", models, SkbpWarning),
        ("domains", domain, DomainWarning),
    ):
        first: dict[str, str] = {}
        for name in dict.fromkeys(() if names is None else names):
            if isinstance(name, str) and first.setdefault(spelling_key(name), name) != name:
                warnings.warn(
                    f"The {what} {first[spelling_key(name)]!r:.80} and {name!r:.80} differ only in "
                    "case or spacing, but count as two. If they are one, spell them alike.",
                    category,
                    stacklevel=3,
                )
                break


def object_column(items: Any) -> AnyArray:
    """Return a 1-D object array, even where the items are lists of one length."""
    return np.fromiter(items, dtype=object, count=len(items))


def check_options(given: Any, values: Floats) -> AnyArray:
    """Return a list of texts for each question, none of which has scores beyond its options."""
    n_questions, _, width = values.shape
    if isinstance(given, str) or len(given) != n_questions:
        raise ValueError(
            f"options has {len(given)} entries for {n_questions} questions. Give a list of texts "
            "for each question; if every row has the same ones, pass them as classes."
        )
    options = list(given)
    for row, texts in enumerate(options):
        if not isinstance(texts, list | tuple | np.ndarray) or len(texts) > width:
            raise ValueError(
                f"Row {row}: the options are {texts!r:.80}. Give a list of at most {width} texts, "
                "one for each column of scores."
            )
        options[row] = [str(text) for text in texts]
    column = object_column(options)
    beyond = np.arange(width) >= option_counts(column)[:, None]
    if (stray := (np.isfinite(values).any(axis=1) & beyond).any(axis=1)).any():
        raise ValueError(
            f"Row {stray.argmax()} has scores for more than its {len(column[stray.argmax()])} "
            "options. Give each a text, or -inf for an option that the question lacks."
        )
    return column


def option_counts(options: AnyArray) -> AnyArray:
    return np.fromiter(map(len, options), np.int64, len(options))


def check_classes(given: Any, width: int | None = None) -> list[Any]:
    """Return distinct class names: all texts, or all numbers."""
    names = [given] if isinstance(given, str) else list(given)
    names = [name.item() if isinstance(name, np.generic) else name for name in names]
    texts = all(isinstance(name, str) for name in names)
    if not names or not (texts or all(isinstance(x, Real) and x == x for x in names)):
        raise ValueError(f"classes is {given!r:.80}. Give a list of texts, or a list of numbers.")
    if len(set(names)) < len(names):
        raise ValueError(f"classes names {Counter(names).most_common(1)[0][0]!r} twice. Drop one.")
    if width is not None and len(names) != width:
        raise ValueError(
            f"classes has {len(names)} names, but the values have {width} columns. Name each one."
        )
    return names


def check_texts(given: Any, n_questions: int) -> AnyArray:
    """Return a text for each question, or None where it has none."""
    if isinstance(given, str) or len(given) != n_questions:
        raise ValueError(f"texts is {given!r:.80}. Give one for each of {n_questions} questions.")
    texts = np.array(given, object) if hasattr(given, "dtype") else object_column(given)
    texts[pd.isna(texts)] = None
    if texts.ndim != 1 or pd.api.types.infer_dtype(texts) not in ("string", "empty"):
        row = next(k for k, text in enumerate(texts) if not isinstance(text, str | None))
        raise ValueError(f"Row {row}: the text is {texts[row]!r:.80}. Give a text, or None.")
    return texts


def check_features(given: Any, n_questions: int) -> Floats:
    """Return a row of numbers for each question; a row with NaN has none."""
    try:
        features = np.asarray(given.toarray() if hasattr(given, "toarray") else given)
        features = features if features.dtype == np.float32 else features.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"features must be numbers: {error}. Pass texts as texts=.") from None
    if features.ndim != 2 or len(features) != n_questions:
        raise ValueError(
            f"features has shape {features.shape}. Give a row of numbers for each of the "
            f"{n_questions} questions."
        )
    if (bad := np.isinf(features).any(axis=1)).any():
        raise ValueError(f"Row {bad.argmax()}: a feature is infinite. Use NaN for unknown ones.")
    return features


def check_per_answer(given: Any, name: str, shape: tuple[int, ...]) -> AnyArray:
    """Return a number that is not negative for each question and model."""
    try:
        table = pd.DataFrame(given).to_numpy(np.float64, na_value=np.nan).reshape(np.shape(given))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a table of numbers: {error}.") from None
    if table.shape != shape:
        raise ValueError(
            f"{name} has shape {table.shape}. Give one number per question and model: {shape}."
        )
    if (bad := (table < 0) | np.isinf(table)).any():
        row, model = np.argwhere(bad)[0]
        raise ValueError(
            f"Row {row}, model {model}: {name} is {table[row, model]}. Use a finite number of at "
            "least 0, or NaN where it is not known."
        )
    return table
