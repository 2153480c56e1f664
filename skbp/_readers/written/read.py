"""``read_answers``: which reader takes which file."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from types import ModuleType
from typing import Any

from ..._answers.matching import Match, check_match
from ..._data.fields import check_classes
from ..._storage.contents import FilePath, load_bytes
from ..._storage.errors import ReadError, brief
from ..parsing.bystanders import without_bystanders
from ..parsing.files import data_files, visible_files
from ..parsing.plugged import Reader, read_with
from ..parsing.tables import Table, read_tables
from ..questions.beside import answers_in, gold_file
from ..questions.columns import check_columns
from ..questions.gold import check_answer_format
from . import helm, inspect_ai, lm_eval, openai_batch, opencompass, tables
from .assembly import assemble
from .entries import Entry, Question
from .layouts import MEANINGS, Layout, find_header, is_long, layout_of

# Each has is_log(path), which is cheap, and read(paths), which yields entries.
_TOOLS = (helm, inspect_ai, opencompass, lm_eval, openai_batch)
_WANTED = "a column per model, or the columns model and answer (or reply)"
_SCORES = re.compile(r"logit|logp|prob(?!lem)|score|loglik|^option$", re.IGNORECASE)


def read_answers(
    *paths: FilePath,
    classes: Sequence[Any] | None = None,
    ordered: bool = False,
    match: Match | None = None,
    parser: Callable[[str], Any] | None = None,
    columns: Mapping[str, str | Sequence[str]] | None = None,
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
    *paths : path
        Files, or folders of them. Models are joined by each question's id.
    classes : sequence of str or of numbers, optional
        The labels or ratings that every row chooses from.
    ordered : bool, default=False
        Whether the classes were given from low to high.
    match : {"text", "exact", "number", "math"} or callable, optional
        When free-form answers are equal, as in :meth:`Logits.from_answers`. By default the gold
        answers, or else the models' own, tell: letters are options, and otherwise ``X.match``
        shows what was chosen.
    parser : callable, optional
        A function from a reply to its answer or None, to use in place of :func:`parse_answer`.
    columns : dict, optional
        A table's column for a meaning, where its name is not a usual one: ``id``, ``question``,
        ``context``, ``options``, ``gold``, ``domain`` or ``group``; in a wide table ``models``, a
        list; in a long one ``model``, ``answer``, ``reply``, ``sample``, ``confidence`` or
        ``finish_reason``.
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
    if not paths:
        raise ReadError("read_answers needs at least one path.")
    if match is not None:
        check_match(match)
    if parser is not None and not callable(parser):
        raise ReadError(f"parser is {brief(parser)}. Give a function from a reply to its answer.")
    names, chosen = (
        None if classes is None else check_classes(classes),
        check_columns(columns, MEANINGS),
    )
    readings = check_answer_format(answer_format)
    plugged = {} if reader is None else read_with(reader, paths)
    logs, files = ({}, list(plugged)) if plugged else _sorted_files(paths)
    if gold := None if plugged else gold_file([*files, *chain(*logs.values())], encoding):
        files.remove(gold)

    def laid_out(file: Path) -> list[tuple[Table, Layout]]:
        header = partial(find_header, chosen)
        found = [plugged[file]] if plugged else read_tables(file, header, _WANTED, encoding, True)
        found = [tables.whole_rows(table) for table in found]
        layouts = without_bystanders(
            range(len(found)), lambda k: layout_of(found[k], chosen, names, len(files) == 1)
        )
        return [(found[k], layout) for k, layout in layouts.items()]

    entries = [entry for tool, own in logs.items() for entry in tool.read(own)]
    entries += tables.read(without_bystanders(files, laid_out, paths), parser is not None)
    if not entries:
        raise ReadError(f"{paths[0]}: holds no answers. Check that it was saved in full.")
    if gold:
        entries += _gold_entries(gold, entries, encoding)
    X, y, replies = assemble(str(paths[0]), entries, names, ordered, match, readings, parser)
    return (X, y, replies) if return_replies else (X, y)


def _gold_entries(file: Path, entries: list[Entry], encoding: str | None) -> list[Entry]:
    """Return entries by no model, which only add each question's gold."""
    ids = list(dict.fromkeys(entry.question.id for entry in entries))
    pairs = zip(ids, answers_in(file, ids, encoding), strict=True)
    return [Entry(str(file), Question(id_, gold=gold), "", None) for id_, gold in pairs]


def holds_answers(*paths: FilePath) -> bool:
    """Tell, from the files' first bytes, whether they are tools' logs of replies or long tables.

    A wide table cannot be told from its header, and gives False.
    """
    files = [file for path in paths for file in visible_files(path)]
    return any(_tool_of(file) or _is_long_table(file) for file in files)


def _is_long_table(file: Path) -> bool:
    if not re.search(r"(?i)\.(?:[ct]sv|jsonl?|ndjson)(?:\.gz)?$", file.name):
        return False
    head = (
        load_bytes(file, first=1 << 16)
        .replace(b"\0", b"")
        .decode(errors="ignore")
        .lstrip("\ufeff \n")
    )
    if head.startswith(("{", "[")):
        names = re.findall(r'"(\w{1,40})"\s*:', head)
    else:
        names = re.split(r"[,;\t|]", head.partition("\n")[0])
    return is_long(names) and not any(map(_SCORES.search, names))


def _tool_of(file: Path) -> ModuleType | None:
    return next((tool for tool in _TOOLS if tool.is_log(file)), None)


def _sorted_files(paths: Sequence[FilePath]) -> tuple[dict[ModuleType, list[Path]], list[Path]]:
    """Return each tool's logs, and the tables. What lies beside logs is their summaries."""
    logs: dict[ModuleType, dict[Path, None]] = {}
    others: list[Path] = []
    for path in paths:
        found = [(tool, file) for file in visible_files(path) if (tool := _tool_of(file))]
        for tool, file in found:
            logs.setdefault(tool, {})[file] = None
        others += [] if found else data_files(path)
    return {tool: list(files) for tool, files in logs.items()}, list(dict.fromkeys(others))
