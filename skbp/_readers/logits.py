"""Reading logits from any number of files."""

import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from .._data.fields import check_classes
from .._data.labels import TEXT, UNLABELLED, answer_labels
from .._data.logits import Logits
from .._storage.contents import FilePath
from .._storage.errors import ReadError
from .._storage.logits_file import Scores, read_npz
from .._warnings import ReadWarning
from .parsing.bystanders import without_bystanders
from .parsing.files import data_files, suffix
from .parsing.plugged import Reader, read_with
from .questions.beside import answers_in, gold_file
from .questions.columns import Columns, check_columns
from .questions.gold import check_answer_format
from .scores.classes import with_declared_classes
from .scores.columns import MEANINGS
from .scores.facts import gold_of
from .scores.joining import Part, join, question_ids
from .scores.naming import MODEL_FROM, named_by_path
from .scores.tables import TableSettings, read_scores, score_tables
from .tools.lm_eval import is_log, read_logs


def read_logits(
    *paths: FilePath,
    classes: Iterable[Any] | None = None,
    ordered: bool = False,
    scale: str | None = None,
    per_character: bool = False,
    columns: Columns | None = None,
    model_from: str | None = None,
    answer_format: str | None = None,
    encoding: str | None = None,
    reader: Reader | None = None,
) -> tuple[Logits, Any]:
    """Read option scores, and join them across files by question.

    A question that a model lacks becomes a missing answer. :doc:`/files` gives the layouts.

    Parameters
    ----------
    *paths : path
        Files or folders: ``.npz`` files from :func:`write_logits`, long or wide tables in any
        format that :func:`read_questions` takes, or lm-eval logs.
    classes : sequence of str or of numbers, optional
        The classes that were scored, where these are the same on every row. Scores are matched to
        them by name, or else taken in this order.
    ordered : bool, default=False
        Whether the classes are given from low to high.
    scale : {"logits", "probabilities"}, optional
        What a table's numbers are, where its header does not say.
    per_character : bool, default=False
        Divide an lm-eval score by its option's length, as ``acc_norm`` does.
    columns : mapping, optional
        A table's column for any of "model", "option", "score", "id", "question", "context",
        "options", "answer", "domain" and "group". "score" may also be a list with one column per
        option, or what such columns' names start with.
    model_from : {"folder", "file"}, optional
        Which names the model of a table that has no column for it. Needed only where the files
        leave that open.
    answer_format, encoding, reader
        As in :func:`read_questions`. A reader's records are the rows of a table of scores.

    Returns
    -------
    X : Logits
        The scores, with the options' texts if the files have them.
    y : array-like or None
        The gold answers, or None if there are none: positions, in a nullable array if some are
        unknown; a Categorical of classes; or the texts that :func:`write_logits` was given.

    Raises
    ------
    ReadError
        If a file is unreadable or ambiguous, or two files disagree about a question.

    See Also
    --------
    write_logits : Saves scores in skbp's own format.
    read_answers : Reads written answers, where there are no scores.
    """
    if not paths:
        raise ReadError("read_logits needs at least one path.")
    if scale not in (None, "logits", "probabilities"):
        raise ReadError(f"scale is {scale!r}; use 'logits' or 'probabilities'.")
    if model_from not in (None, *MODEL_FROM):
        raise ReadError(f"model_from is {model_from!r}; use 'folder' or 'file'.")
    if ordered and classes is None:
        raise ReadError("ordered=True needs classes. List them from low to high.")
    names = None if classes is None else check_classes(classes)
    chosen, allowed = check_columns(columns, MEANINGS), check_answer_format(answer_format)
    settings = TableSettings(chosen, allowed, scale, names)
    gold = None
    if reader is None:
        files = list(dict.fromkeys(file for path in paths for file in data_files(path)))
        gold = gold_file(files, encoding)
        files = [file for file in files if file != gold]
        parts = list(_parts(files, paths, settings, per_character, encoding))
    else:
        parts = [Part(f, read_scores(x, settings)) for f, x in read_with(reader, paths).items()]
    if names is not None:
        parts = [with_declared_classes(part, names, ordered) for part in parts]
    scores = join(named_by_path(parts, model_from))
    return scores.X, _as_y(_with_gold(scores, gold, allowed, encoding) if gold else scores)


def _parts(
    files: list[Path],
    named: Iterable[FilePath],
    settings: TableSettings,
    per_character: bool,
    encoding: str | None,
) -> Iterator[Part]:
    def read(file: Path) -> list[Scores]:
        if is_archive(file):
            return [read_npz(file)]
        return [read_scores(table, settings) for table in score_tables(file, settings, encoding)]

    if logs := dict.fromkeys(filter(is_log, files)):
        yield Part(next(iter(logs)), Scores(*read_logs(list(logs), per_character)))
        # lm-eval writes its summary beside the logs.
        files = [x for x in files if x not in logs and not x.match("results*.json")]
    for file, found in without_bystanders(files, read, named).items():
        yield from (Part(file, scores) for scores in found)


def _with_gold(scores: Scores, file: Path, allowed: list[str], encoding: str | None) -> Scores:
    """Take the gold answers from a file of their own, unless the scores came with some."""
    X, gold, _ = scores
    if X.free_form or (gold != UNLABELLED).any():
        warnings.warn(
            f"{file}: not used, since the scores' files say the gold answers.",
            ReadWarning,
            stacklevel=3,
        )
        return scores
    ids: list[Any] = question_ids(X) or [None] * len(X)
    answers = answers_in(file, ids, encoding)
    return scores._replace(gold=gold_of(X, answers, lambda row: f"{file}, id {ids[row]}", allowed))


def _as_y(scores: Scores) -> Any:
    X, gold, as_text = scores
    if X.free_form:
        return gold if any(answer is not None for answer in gold) else None
    if (unlabelled := gold == UNLABELLED).all():
        return None
    if X.classes is not None:
        kind = object if isinstance(X.classes[0], str) else None  # Arrow refuses half characters.
        return pd.Categorical.from_codes(gold, pd.Index(X.classes, dtype=kind))
    if as_text and X.options is not None:
        return answer_labels(X, gold, TEXT)
    return pd.arrays.IntegerArray(gold, unlabelled) if unlabelled.any() else gold


def is_archive(file: Path) -> bool:
    return suffix(file) == ".npz"
