"""The three readers. Each settles its arguments, and says what the files are to hold."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from .._answers.matching import Match
from .._data.logits import Logits
from .._storage.contents import FilePath
from .inputs import Inputs
from .source import Reader, Settings
from .vocabulary import Declared


def read_questions(
    path: FilePath | pd.DataFrame | Iterable[Mapping[str, Any]],
    *,
    columns: Declared | None = None,
    classes: Iterable[Any] | None = None,
    answers: FilePath | None = None,
    answer_format: str | None = None,
    encoding: str | None = None,
    reader: Reader | None = None,
) -> pd.DataFrame:
    """Read questions or texts to label, recognising the columns by their meaning.

    :doc:`/files` lists the layouts and limits.

    Parameters
    ----------
    path : path, DataFrame, Hugging Face dataset or list of mappings
        A CSV, TSV, Excel, JSON, JSON Lines, Parquet or Arrow file, gzipped or not, or a folder of
        them.
    columns : mapping, optional
        The column, or a list of them, for any of "question", "context", "options", "distractors",
        "answer", "domain", "id" and "group" that is not recognised. An empty list says that there
        is none: ``{"options": []}`` reads questions as free-form.
    classes : sequence of str or of numbers, optional
        The labels that the texts may have.
    answers : path, optional
        A file of gold answers, one a line or with ids. One that is named after the questions' file,
        as ``dev-labels.lst`` is after ``dev.jsonl``, is found without this.
    answer_format : {"letter", "zero-based", "one-based", "text"}, optional
        How answers are written. Needed only where the file is ambiguous.
    encoding : str, optional
        Needed only for text that is not UTF-8, UTF-16 or Windows-1252.
    reader : callable, optional
        A function from a file's path to its records, for a format of your own. It gives nothing
        for a file that is not of that format.

    Returns
    -------
    DataFrame
        ``question``; ``options``, a list of str, unless the questions have none; ``answer``;
        ``domain``; ``id``, by default the question's number from 0; and ``group`` if the file has
        it. An answer is a position from 0, a class, or else a text or a list of accepted texts. It
        is null where there is none. ``attrs`` says how the file was understood: the ``"columns"``
        used for each meaning, those ``"ignored"``, and where the ``"options"`` came from.

    Raises
    ------
    ReadError
        If the file is unreadable or ambiguous.

    Warns
    -----
    ReadWarning
        If a row is odd, and is kept without its label; or a column that may be needed is not used.

    See Also
    --------
    LogitExtractor : Puts the questions to models.
    read_logits, read_answers : Read what models have answered already.

    Examples
    --------
    >>> from skbp import read_questions
    >>> row = {"Question": "2 + 2?", "A": "three", "B": "four", "Correct answer": "(b)"}
    >>> read_questions([row])[["options", "answer"]].values.tolist()
    [[['three', 'four'], 1]]
    >>> row = {"text": "Win a prize", "kind": "Spam"}
    >>> read_questions([row], classes=["spam", "ham"]).attrs["columns"]
    {'question': ['text'], 'answer': ['kind']}
    """
    settings = Settings.checked(
        columns, classes, answers=answers, answer_format=answer_format, encoding=encoding,
        reader=reader,
    )  # fmt: skip
    return Inputs([path], settings).questions(settings)


def read_logits(
    *paths: FilePath | Iterable[FilePath],
    classes: Iterable[Any] | None = None,
    ordered: bool = False,
    scale: str | None = None,
    per_character: bool = False,
    columns: Declared | None = None,
    model_from: str | None = None,
    answer_format: str | None = None,
    encoding: str | None = None,
    reader: Reader | None = None,
) -> tuple[Logits, Any]:
    """Read option scores, and join them across files by question.

    A question that a model lacks becomes a missing answer. :doc:`/files` gives the layouts.

    Parameters
    ----------
    *paths : path or list of paths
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
    settings = Settings.checked(
        columns, classes, ordered=ordered, scale=scale, per_character=per_character,
        model_from=model_from, answer_format=answer_format, encoding=encoding, reader=reader,
    )  # fmt: skip
    read = Inputs(_unpacked(paths), settings).responses(settings, "scores")
    return read.X, read.y


def read_answers(
    *paths: FilePath | Iterable[FilePath],
    classes: Sequence[Any] | None = None,
    ordered: bool = False,
    match: Match | None = None,
    parser: Callable[[str], Any] | None = None,
    columns: Declared | None = None,
    answer_format: str | None = None,
    encoding: str | None = None,
    reader: Reader | None = None,
    return_replies: bool = False,
) -> tuple[Any, ...]:
    """Read what models wrote, from tables or from the logs of evaluation tools.

    A table is wide, with a column per model, or long, with a row per answer or reply. The logs of
    lm-eval's generative tasks, Inspect, HELM, OpenCompass and OpenAI Batch are recognised by their
    content. Replies go through :func:`parse_answer`.

    Parameters
    ----------
    *paths : path or list of paths
        Files, or folders of them. Models are joined by each question's id.
    classes : sequence of str or of numbers, optional
        The labels or ratings that every row chooses from.
    ordered : bool, default=False
        Whether the classes were given from low to high.
    match : {"text", "whole", "contains", "exact", "number", "math"} or callable, optional
        When free-form answers are equal, as in :meth:`Logits.from_answers`. By default the gold
        answers, or else the models' own, tell: letters are options, and otherwise ``X.match``
        shows what was chosen. Beside a column of ``quality``, replies are kept whole.
    parser : callable, optional
        A function from a reply to its answer or None, to use in place of :func:`parse_answer`.
    columns : dict, optional
        A table's column for a meaning, where its name is not a usual one: ``id``, ``question``,
        ``context``, ``options``, ``gold``, ``domain`` or ``group``; in a wide table ``models``, a
        list; in a long one ``model``, ``answer``, ``reply``, ``sample``, ``confidence``,
        ``finish_reason``, ``quality`` or ``judge_score``; and ``system`` for what was judged.
        ``id`` and ``judge_score`` may list several columns.
    answer_format : {"letter", "zero-based", "one-based", "text"}, optional
        How answers name an option, where digits could be read in more than one way.
    encoding : str, optional
        The encoding of text tables, if it is not a Unicode one.
    reader : callable, optional
        A function from a file's path to its records, for a format that skbp does not know.
    return_replies : bool, default=False
        Whether to return the table of replies too.

    Returns
    -------
    X : Logits
        The answers as beliefs. Options are named by their letters.
    y : ndarray, pandas.Categorical or None
        The gold letters, classes or texts, with a null for an unlabelled row; None if all are.
        From a column of ``quality``, a mapping from each answer to it.
    replies : DataFrame
        Only with ``return_replies``. A row per sample: ``id``, ``model``, ``sample``, ``reply``,
        ``answer`` and ``status``, which is ok, no_answer, cut_off, refused or failed.

    Raises
    ------
    ReadError
        If a file is unreadable or ambiguous, or two records disagree about a question.

    Warns
    -----
    MissingAnswerWarning
        If some replies give no answer. It counts them by model.

    See Also
    --------
    Logits.from_answers : The same for answers that are in memory.
    read_logits : Reads scores of options.
    """
    settings = Settings.checked(
        columns, classes, ordered=ordered, match=match, parser=parser, answer_format=answer_format,
        encoding=encoding, reader=reader,
    )  # fmt: skip
    read = Inputs(_unpacked(paths), settings).responses(settings, "answers")
    if return_replies and read.votes:
        return read.X, read.y, read.votes.replies()
    return read.X, read.y


def _unpacked(paths: Sequence[Any]) -> list[Any]:
    """Put the items of a list of paths, or of a glob, in its place. Records stay one table."""
    found: list[Any] = []
    for given in paths:
        items = list(given) if isinstance(given, Iterator) else given
        is_list = isinstance(items, list | tuple)
        are_paths = is_list and all(isinstance(x, str | os.PathLike) for x in items)
        found += items if are_paths else [items]
    return found
