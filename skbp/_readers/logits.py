"""Reading logits from any number of files."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._data.arrays import Ints
from .._data.labels import UNLABELLED
from .._data.logits import Logits
from .._storage.contents import FilePath
from .._storage.errors import ReadError
from .._storage.logits_file import read_npz
from .parsing.files import data_files, stem
from .questions.columns import Columns, check_columns
from .questions.gold import check_answer_format
from .scores.sheet import Scores, ScoreSheet
from .scores.tables import read_score_table
from .tools.lm_eval import is_log, read_logs

_Part = tuple[Path, Scores]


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
    parts: list[_Part] = [(logs[0], Scores(*read_logs(logs, per_character)))] if logs else []
    names = _names_from_paths(files)
    for file in files:
        if file in logs or (logs and file.name.startswith("results") and file.suffix == ".json"):
            continue  # lm-eval writes its summary beside the logs.
        if is_archive(file):
            parts.append((file, Scores(*read_npz(file))))
        else:
            tables = read_score_table(file, names.get(file), scale, chosen, allowed, encoding)
            parts += [(file, part) for part in tables]
    _, first = parts[0]
    X, gold = (first.X, first.gold) if len(parts) == 1 else _join(parts)
    if (unlabelled := gold == UNLABELLED).all():
        return X, None
    return X, pd.arrays.IntegerArray(gold, unlabelled) if unlabelled.any() else gold


def is_archive(file: Path) -> bool:
    return file.name.lower().removesuffix(".gz").endswith(".npz")


def _names_from_paths(files: list[Path]) -> dict[Path, str]:
    """Name each file's model, should it not say, after whichever tells the files apart."""
    for names in ([stem(file) for file in files], [file.absolute().parent.name for file in files]):
        if len(set(names)) == len(files):
            return dict(zip(files, names, strict=True))
    return {}


def _join(parts: list[_Part]) -> tuple[Logits, Ints]:
    """Stack files of the same models, and join those of other models by id."""
    blocks = [part.X for _, part in parts]
    if all(X.models == blocks[0].models and X.shape[1] == blocks[0].shape[1] for X in blocks):
        stacked: Any = np.concatenate(blocks)
        return stacked, np.concatenate([part.gold for _, part in parts])
    sheet = ScoreSheet()
    for file, (X, gold, options) in parts:
        if X.ids is None or X.models is None or pd.isna(X.ids).any():
            raise ReadError(
                f"{file}: without ids and model names it cannot be joined to files of other "
                "models. Add them, or read it alone."
            )
        widths = X.shape[2] - X.has_option[:, ::-1].argmax(axis=1)
        # pandas writes whole numbers as 1.0 once their column has held a null.
        ids = [re.sub(r"^(\d+)\.0$", r"\1", str(given)) for given in X.ids]
        for (row, column), answered in np.ndenumerate(X.answered):
            sheet.add(
                f"{file}, row {row}", ids[row], X.models[column],
                X.values[row, column, : widths[row] * answered].tolist(),
                id=ids[row], gold=None if gold[row] == UNLABELLED else gold[row],
                domain=None if X.domain is None else X.domain[row],
                text=None if X.text_hashes is None else X.text_hashes[row],
                options=widths[row] if answered else None, choices=options and options[row],
            )  # fmt: skip
    return sheet.finish(str(parts[0][0]))
