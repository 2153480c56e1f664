"""What ``skbp predict`` writes."""

import csv
import io
import json
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from string import ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from .._data.logits import Logits
from .._data.text import printable
from .._estimators.economy.cascade import CascadeClassifier
from .._estimators.fusing.text_domains import DomainInferrer
from .._estimators.guarantees.classifiers import (
    AbstainingClassifier,
    AnswerSetClassifier,
    answer_sets,
)
from .._extraction.extractor import LogitExtractor
from .._readers.logits import is_archive
from .._readers.mmlu import MMLU_DOMAINS
from .._readers.parsing.files import data_files
from .._readers.tools.lm_eval import is_log
from .._storage.atomic import atomic_write
from .._storage.errors import ReadError
from .inputs import Inputs

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")


def answer_records(
    saved: Any, inputs: Inputs, *, sets: bool, explain: bool
) -> Iterator[dict[str, Any]]:
    """Yield one record per question."""
    *steps, last = [step for _, step in saved.steps] if isinstance(saved, Pipeline) else [saved]
    fuser = getattr(last, "estimator_", last)
    if not hasattr(fuser, "explain"):
        raise ValueError(f"The file holds a {type(fuser).__name__}. Make one with `skbp fit`.")
    if sets and not isinstance(last, AnswerSetClassifier):
        raise ValueError("--sets needs an ensemble that was fitted with --coverage.")
    domains = set(getattr(getattr(fuser, "ensembles_", [fuser])[0], "domains_", ()))
    if domains & set(MMLU_DOMAINS.values()) and domains.isdisjoint(MMLU_DOMAINS):
        inputs.broad_domains = True  # It was fitted so, and knows no subject.
    X = _prepared(steps, fuser, inputs)
    needed = last.threshold_ if isinstance(last, AbstainingClassifier) else 0.0
    told = fuser.explain(X)
    ids = X["id"].tolist() if isinstance(X, pd.DataFrame) else X.ids
    names = fuser.models_ or [f"model {i}" for i in range(fuser.n_models_)]
    width = told.probabilities.shape[1]
    labels = list(
        ascii_uppercase[:width] if width <= len(ascii_uppercase) else map(str, range(width))
    )
    chosen = answer_sets(told.probabilities, last.threshold_, X) if sets else None
    for row, probabilities in enumerate(told.probabilities):
        best = probabilities.argmax()
        silent = told.regime[row] == "UNANSWERED" or probabilities[best] < needed
        record = {
            "id": row if ids is None else ids[row],
            "answer": None if silent else labels[best],
            "probabilities": dict(zip(labels, probabilities.round(8).tolist(), strict=True)),
            "regime": str(told.regime[row]),
        }
        if "calls" in told:
            record.update(calls=int(told.calls[row]), cost=float(told.cost[row]))
        if chosen is not None:
            record["answer_set"] = [labels[k] for k in chosen[row].nonzero()[0]]
        if explain:
            record["explanation"] = [
                {"model": name, "vote": labels[vote], "contribution": round(float(part[best]), 4)}
                for name, vote, part in zip(
                    names, told.vote[row], told.contributions[row], strict=True
                )
                if vote >= 0
            ]
        yield record


def _prepared(steps: list[Any], fuser: Any, inputs: Inputs) -> Any:
    """Return the fuser's input, running models as this command's options say."""
    remembered = next(
        (s for s in steps if isinstance(s, LogitExtractor)), getattr(fuser, "extractor", None)
    )
    extractor = inputs.extractor or (remembered and inputs.make_extractor(remembered.models))
    X = _read(inputs, fuser.models_, questions_possible=extractor is not None)
    if isinstance(X, Logits):
        steps = [step for step in steps if not isinstance(step, DomainInferrer | LogitExtractor)]
    elif remembered in steps:
        steps = [extractor if step is remembered else step for step in steps]
    elif isinstance(fuser, CascadeClassifier):
        fuser.extractor = extractor
    else:
        steps = [extractor, *steps]
    for step in steps:
        X = step.transform(X)
    return _as_fitted(X, fuser.models_) if isinstance(X, Logits) else X


def _as_fitted(X: Logits, models: list[str] | None) -> Logits:
    """Put the models in the fit's order, and mark what the file lacks as missing."""
    domain = np.full(len(X), None) if X.domain is None else X.domain
    if not models or not X.models:
        return Logits(X.values, domain, X.models, X.ids)
    if set(models).isdisjoint(X.models):
        raise ValueError(
            f"The scores are from {X.models}, but the ensemble was fitted on {models}. Give the "
            "models the same names, or fit again."
        )
    if absent := [name for name in models if name not in X.models]:
        warnings.warn(f"There are no scores from {absent}; the other models decide.", stacklevel=1)
    silent = np.full((len(X), X.shape[2]), np.nan)
    values = np.stack([silent if name in absent else X[:, name] for name in models], axis=1)
    return Logits(values, domain, models, X.ids)


def _read(inputs: Inputs, models: list[str] | None, *, questions_possible: bool) -> Any:
    if inputs.extractor:
        return inputs.questions()
    files = [file for path in inputs.paths for file in data_files(path)]
    if not questions_possible or any(is_archive(file) or is_log(file) for file in files):
        return inputs.stored()[0]
    with suppress(ReadError):
        X = inputs.stored()[0]
        # Options that are numbers may pass for scores, but not for those of the fit's models.
        if not models or not set(models).isdisjoint(X.models or ()):
            return X
    return inputs.questions()


def write_records(
    records: Iterator[dict[str, Any]], output: Path | None, layout: str | None
) -> None:
    """Write CSV or JSON Lines, to a file or to standard output."""
    if layout == "jsonl" or (
        not layout and output and output.suffix.lower() in (".jsonl", ".json")
    ):
        text = "".join(json.dumps(record) + "\n" for record in records)
    else:
        rows = [_flat(record) for record in records]
        buffer = io.StringIO()
        writer = csv.DictWriter(buffer, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
        text = buffer.getvalue()
    if output:
        with atomic_write(output) as file:
            file.write(text.encode(errors="backslashreplace"))
    else:
        if sys.stdout.isatty():
            text = "".join(printable(line) + "\n" for line in text.splitlines())
        sys.stdout.buffer.write(text.encode(errors="backslashreplace"))


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for name, value in record.items():
        if name == "probabilities":
            row.update({f"p_{label}": probability for label, probability in value.items()})
            continue
        if name == "answer_set":
            value = " ".join(value)
        elif name == "explanation":
            value = "; ".join(
                "{model}: {vote} ({contribution:+.2f})".format(**part) for part in value
            )
        # A leading apostrophe makes a spreadsheet show the text, where it would run a formula.
        row[name] = f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
    return row
