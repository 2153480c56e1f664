"""A job's files, each opened once, as questions or as the models' responses."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from .._storage.errors import ReadError
from .._storage.logits_file import Scores, read_npz
from . import tools
from .answer_keys import ANSWERS, Pairs, answer_files, key_pairs, table_pairs
from .answers import answer_source
from .beliefs import archive_source
from .cells import constant, number_or_nan, sample, squeezed
from .files import data_files, stem, suffix, visible_files
from .grids import HEADERLESS
from .items import header_of
from .mmlu import MMLU_DOMAINS
from .questions import question_source
from .records import memory_table, read_chunks, read_tables
from .results import Reading, question_table
from .score_columns import score_columns
from .scores import score_source
from .source import Settings, Source
from .table import OtherContent, Table, warn
from .vocabulary import KNOWN, NAMES, used_columns

Content = Literal["scores", "answers"]

_FEWEST_BYTES_IN_CHUNKS = 1 << 20


class Inputs:
    """Files, folders or records in memory. Only the ways of opening them are settled here."""

    def __init__(self, paths: Sequence[Any], settings: Settings) -> None:
        if not len(paths):
            raise ReadError("paths is empty. Give at least one file or folder.")
        self.paths, self.settings = paths, settings
        self.in_memory = not isinstance(paths[0], str | Path) and not hasattr(
            paths[0], "__fspath__"
        )
        self.name = "The table" if self.in_memory else str(paths[0])
        self.is_labelled_elsewhere = False  # Whether this is a piece of files with a gold column
        self._tables: dict[Path, list[Table]] = {}

    def questions(self, settings: Settings) -> pd.DataFrame:
        """Return the files as one table of questions."""
        tables = list(self.question_tables())
        if settings.answers is not None and len(tables) > 1:
            raise ReadError(f"{self.name}: answers= (--answers) serves one table. Read each alone.")
        if self.in_memory and _is_our_own(self.paths[0]):
            settings = settings._replace(answer_format=settings.answer_format or "zero-based")
        return question_table([question_source(x, settings, near) for x, near in tables], settings)

    def question_tables(self) -> Iterator[tuple[Table, list[Path]]]:
        """Yield each table, and the files that may hold its answers."""
        if self.in_memory or self.settings.reader:
            yield from ((table, []) for table in self._found[0])
            return
        beside = answer_files([file for path in self.paths for file in data_files(path)])
        files = [file for file in beside if file not in set(chain(*beside.values()))]
        for file in files:
            subject = re.sub(r"_(test|dev|val)$", "", stem(file))
            names_subject = len(files) > 1 or subject != stem(file) or subject in MMLU_DOMAINS
            for table in self._tables_of(file):
                if HEADERLESS in table.columns and names_subject:
                    table.columns["domain"] = constant(subject, len(table))
                yield table, beside[file]

    def responses(self, settings: Settings, content: Content | None = None) -> Reading:
        """Return the models' scores or written answers, whichever the files hold by default."""
        tables, archives, key = self._found
        content = content or self.content(settings)
        if content == "answers" and archives:
            raise ReadError(f"{next(iter(archives))}: holds scores. Read it with read_logits.")
        kinds = {(x.X.match, frozenset(x.X.classes or ())) for x in archives.values()}
        if len(kinds) > 1 or any(match and (tables or settings.classes) for match, _ in kinds):
            raise ReadError(
                f"{list(archives)[-1]}: holds another kind of task, or other classes, than are "
                "declared or than the other files hold. Read it alone."
            )
        sources = self.sources(settings, content) if tables else []
        alike = not tables and len({tuple(x.X.models or ()) for x in archives.values()}) == 1
        if (
            len(archives) > 1
            or sources
            or settings.classes not in (None, *(x.X.classes for x in archives.values()))
        ):
            sources += [archive_source(path, stored, alike) for path, stored in archives.items()]
        return Reading(self.name, sources, list(archives.values()), key, settings)

    def sources(self, settings: Settings, content: Content) -> list[Source]:
        """Read each table. One that holds something else is skipped, unless the user named it."""
        tables = self._found[0]
        named = set() if self.in_memory else {Path(path).expanduser() for path in self.paths}
        alone = len({table.path for table in tables}) == 1
        sources, others = [], list[OtherContent]()
        for table in tables:
            try:
                sources.append(_source(table, settings, content, alone))
            except OtherContent as error:
                if table.path in named and "sheet" not in table.name and not table.is_log:
                    raise
                others.append(error)
        if others and not (sources or self._found[1]):
            raise others[0]
        if others:
            warn(f"Skipped {others[0]}" + f" {len(others) - 1:,} more too." * (len(others) > 1))
        return sources

    def content(self, settings: Settings) -> Content:
        tables, archives, _ = self._found
        logs = [table for table in tables if table.is_log]
        if logs and not archives:
            return "answers" if any("logits" not in x.columns for x in logs) else "scores"
        return "scores" if archives or any(holds_scores(x, settings) for x in tables) else "answers"

    @property
    def tables(self) -> list[Table]:
        return self._found[0]

    @property
    def archives(self) -> list[Scores]:
        return list(self._found[1].values())

    def names_models(self, settings: Settings) -> bool:
        """Tell files of the known models' responses from files of questions for those models."""
        tables, archives, _ = self._found
        known = set(settings.known_models)
        return bool(archives) or any(
            table.is_log
            or not known.isdisjoint(_wide_models(table, settings))
            or not known.isdisjoint(table.path.with_suffix("").parts if table.path else ())
            or any(
                known & set(map(str, sample(x)))
                for name, x in table.columns.items()
                if squeezed(name) in NAMES["model"] or name in settings.columns.get("model", ())
            )
            for table in tables
        )

    def in_chunks(self, settings: Settings) -> Iterator["Inputs"]:
        """Yield large tables in pieces, if each row stands alone; otherwise yield all at once."""
        files = self._large_files()
        if not files or self._tables:
            yield self
            return
        named, done = used_columns(settings.columns), 0
        streams = [read_chunks(file, settings.encoding, named) for file in files]
        firsts = [next(stream) for stream in streams]
        known = set(settings.known_models)
        if not known or not all(known <= _wide_models(table, settings) for table in firsts):
            for file, first, stream in zip(files, firsts, streams, strict=True):
                self._tables[file] = Table.grouped(chain([first], stream))
            yield self
            return
        has_gold = any(_has_gold(table, settings) for table in firsts)
        for table in chain(*(chain([firsts.pop(0)], stream) for stream in streams)):
            piece = Inputs([table.path], settings)
            vars(piece)["_found"] = [replace(table, offset=done)], {}, None
            piece.is_labelled_elsewhere, done = has_gold, done + len(table)
            yield piece

    def _large_files(self) -> list[Path]:
        if self.in_memory or self.settings.reader:
            return []
        files = list(dict.fromkeys(file for path in self.paths for file in data_files(path)))
        is_large = sum(file.stat().st_size for file in files) > _FEWEST_BYTES_IN_CHUNKS
        if (
            not is_large
            or len(files) > 50
            or any(suffix(x) == ".npz" or tools.tool_of(x) for x in files)
        ):
            return []
        return files

    def _tables_of(self, file: Path) -> list[Table]:
        if file not in self._tables:
            named = used_columns(self.settings.columns)
            self._tables[file] = read_tables(file, self.settings.encoding, named)
        return self._tables[file]

    @cached_property
    def _found(self) -> tuple[list[Table], dict[Path, Scores], tuple[Path, Pairs] | None]:
        """The tables, the logits files, and the answers in a file that holds only the gold."""
        if self.in_memory:
            return [memory_table(self.paths[0])], {}, None
        if self.settings.reader:
            return _read_with(self.settings.reader, self.paths), {}, None
        logs, files = tools.sorted_out(self.paths)
        tables, key = [x for tool, own in logs.items() for x in tool.read(own, self.settings)], None
        archives = {file: read_npz(file) for file in files if suffix(file) == ".npz"}
        for file in (file for file in files if file not in archives):
            found = self._tables_of(file)
            is_key = ANSWERS.fullmatch(stem(file)) and len(found[0].columns) == 2
            if is_key and key is None and len(files) + len(logs) > 1:
                has_header = not KNOWN.isdisjoint(map(str.lower, found[0].columns))
                key = (
                    file,
                    table_pairs(found[0])
                    if has_header
                    else key_pairs(file, self.settings.encoding),
                )
            else:
                tables += found
        return tables, archives, key


def _source(table: Table, settings: Settings, content: Content, alone: bool) -> Source:
    if table.is_log and ("logits" in table.columns) != (content == "scores"):
        raise OtherContent(
            f"{table.name}: a generative task's log holds no scores of options. Run a task whose "
            "output_type is multiple_choice, or read its replies with read_answers."
            if content == "scores"
            else f"{table.name}: holds scores, and no replies. Read it with read_logits."
        )
    if content == "scores":
        return score_source(table, settings)
    return answer_source(table, settings, alone)


def holds_scores(table: Table, settings: Settings) -> bool:
    """Tell scores from votes. The names decide, unless both could stand under them."""
    declared = settings.columns.keys()
    if settings.scale or declared & {"score", "option"}:
        return True
    if declared & {"models", "reply", "sample", "confidence", "finish_reason"}:
        return False
    try:
        found = score_columns(table, settings)
    except ReadError as error:  # Reading it as scores will say what is wrong.
        return "column" not in str(error).partition(". It has")[0] or "score" in str(error)
    if found is None or not set(settings.known_models).isdisjoint(found.owners):
        return False
    cells = [cell for name in found.owners for cell in sample(table.columns[name], 20)]
    if any(isinstance(cell, list | dict) or str(cell)[:1] in "[{" for cell in cells):
        return found.scale is not None or len(found.owners) == 1
    numbers = [x for x in map(number_or_nan, cells) if x == x]
    if 2 * len(numbers) <= len(cells) or (len(found.owners) == 1 and "option" not in found.layout):
        return False
    models = {model for model, _ in found.owners.values()}
    if found.scale or "option" in found.layout:
        return True
    if settings.classes is not None and len(found.owners) != len(models) * len(settings.classes):
        return False
    is_rating = settings.ordered and len(models) == 1 and min(numbers) >= -1 and max(numbers) > 1
    # Whole numbers under judge_1, judge_2, ... are votes.
    are_whole = all(map(float.is_integer, numbers)) and len(models) == 1 and min(numbers) >= -1
    return not (is_rating or are_whole or settings.match)


def _wide_models(table: Table, settings: Settings) -> set[Any]:
    """Return the names that could be models with a column, or a family of columns, each."""
    found = score_columns(table, settings) if holds_scores(table, settings) else None
    return {model for model, _ in found.owners.values()} if found else set(table.columns)


def _has_gold(table: Table, settings: Settings) -> bool:
    with header_of(table, {}) as header:
        header.take_item()
    return bool(header.layout.get("gold") or any(map(settings.columns.get, ("gold", "answer"))))


def _read_with(reader: Callable[[Path], Any], paths: Iterable[Any]) -> list[Table]:
    """Offer every file under the paths to a user's reader."""
    files = dict.fromkeys(file for path in paths for file in visible_files(path))
    found = {file: records for file in files if (records := list(reader(file) or ()))}
    if not found:
        raise ReadError(f"{next(iter(paths))}: the reader gave no records. Check what it accepts.")
    return [replace(memory_table(x, str(file), 1), path=file) for file, x in found.items()]


def _is_our_own(source: Any) -> bool:
    """Tell what ``read_questions`` has returned, whose answers count from 0."""
    is_table = isinstance(source, pd.DataFrame) and list(source)[:3] == [
        "question",
        "options",
        "answer",
    ]
    return is_table and source["answer"].dtype == "Int64"
