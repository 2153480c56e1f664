"""Reading logits from any number of files."""

from pathlib import Path
from typing import Any

import pandas as pd

from .._data.labels import TEXT, UNLABELLED, answer_labels, as_y
from .._data.logits import Logits
from .._storage.contents import FilePath
from .._storage.errors import ReadError
from .._storage.logits_file import Scores, read_npz
from .parsing.files import data_files, stem
from .questions.columns import Columns, check_columns
from .questions.gold import check_answer_format
from .scores.joining import Part, join
from .scores.tables import read_score_table
from .tools.lm_eval import is_log, read_logs


def read_logits(
    *paths: FilePath,
    scale: str | None = None,
    per_character: bool = False,
    columns: Columns | None = None,
    answer_format: str | None = None,
    encoding: str | None = None,
) -> tuple[Logits, Any]:
    """Read option scores, and join them across files by question.

    A question that a model lacks becomes a missing answer. :doc:`/files` gives the layouts.

    Parameters
    ----------
    *paths : path
        Files or folders: ``.npz`` files from :func:`write_logits`, long or wide tables in any
        format that :func:`read_questions` takes, or lm-eval logs.
    scale : {"logits", "probabilities"}, optional
        What a table's numbers are, where its header does not say.
    per_character : bool, default=False
        Divide an lm-eval score by its option's length, as ``acc_norm`` does.
    columns, answer_format, encoding
        For tables, as in :func:`read_questions`; ``columns`` can name the id, question, domain
        and answer.

    Returns
    -------
    X : Logits
        The scores.
    y : ndarray, pandas integer array or None
        Gold positions: a nullable array if some are unknown, and None if all are.

    Raises
    ------
    ReadError
        If a file is unreadable or ambiguous, or two files disagree about a question.
    """
    if not paths:
        raise ReadError("read_logits needs at least one path.")
    if scale not in (None, "logits", "probabilities"):
        raise ReadError(f"scale is {scale!r}; use 'logits' or 'probabilities'.")
    chosen, allowed = check_columns(columns), check_answer_format(answer_format)
    files = list(dict.fromkeys(file for path in paths for file in data_files(path)))
    logs = [file for file in files if is_log(file)]
    parts = [Part(logs[0], Scores(*read_logs(logs, per_character)))] if logs else []
    names = _names_from_paths(files)
    for file in files:
        if file in logs or (logs and file.name.startswith("results") and file.suffix == ".json"):
            continue  # lm-eval writes its summary beside the logs.
        if is_archive(file):
            parts.append(Part(file, read_npz(file)))
        else:
            tables = read_score_table(file, names.get(file), scale, chosen, allowed, encoding)
            parts += [Part(file, part) for part in tables]
    scores = join(parts)
    return scores.X, _as_y(scores)


def _as_y(scores: Scores) -> Any:
    X, gold, as_text = scores
    if X.free_form:
        return gold if any(answer is not None for answer in gold) else None
    if (unlabelled := gold == UNLABELLED).all():
        return None
    if X.classes is not None:
        return as_y(X, gold)
    if as_text and X.options is not None:
        return answer_labels(X, gold, TEXT)
    return pd.arrays.IntegerArray(gold, unlabelled) if unlabelled.any() else gold


def is_archive(file: Path) -> bool:
    return file.name.lower().removesuffix(".gz").endswith(".npz")


def _names_from_paths(files: list[Path]) -> dict[Path, str]:
    """Name each file's model, should it not say, after whichever tells the files apart."""
    for names in ([stem(file) for file in files], [file.absolute().parent.name for file in files]):
        if len(set(names)) == len(files):
            return dict(zip(files, names, strict=True))
    return {}
