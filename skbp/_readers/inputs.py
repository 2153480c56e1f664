"""A job's files, each opened once, as questions or as the models' responses."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pandas as pd

from .._storage.errors import ReadError
from .._storage.logits_file import Scores, read_npz
from . import tools
from .answer_keys import AnswerKey, answer_files, is_key, read_key
from .answers import answer_source
from .beliefs import archive_source, in_class_order
from .cells import constant, sample, squeezed
from .files import data_files, stem, suffix, visible_files
from .grids import HEADERLESS
from .items import header_of
from .mmlu import MMLU_DOMAINS
from .questions import question_source
from .records import memory_table, read_chunks, read_tables
from .results import Reading, question_table
from .score_columns import holds_scores, score_columns
from .scores import score_source
from .source import Settings, Source
from .table import OtherContent, Table, warn
from .vocabulary import NAMES

Content = Literal["scores", "answers"]

_FEWEST_BYTES_IN_CHUNKS = 1 << 20


class Found(NamedTuple):
    tables: list[Table]
    archives: dict[Path, Scores]  # The logits files
    key: AnswerKey | None = None  # A file that holds only the gold


class Inputs:
    """Files, folders or records in memory. Only the ways of opening them are settled here."""

    def __init__(self, paths: Sequence[Any], settings: Settings) -> None:
        if not len(paths):
            raise ReadError("paths is empty. Give at least one file or folder.")
        self.paths, self.settings = paths, settings
        self.in_memory = not isinstance(paths[0], str | os.PathLike)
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
            yield from ((table, []) for table in self.found.tables)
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
        tables, archives, key = self.found
        content, stored = content or self._content(settings), list(archives.values())
        if content == "answers" and archives:
            raise ReadError(f"{next(iter(archives))}: holds scores. Read it with read_logits.")
        kinds = {(x.X.match, frozenset(x.X.classes or ())) for x in stored}
        if len(kinds) > 1 or any(match and (tables or settings.classes) for match, _ in kinds):
            raise ReadError(
                f"{list(archives)[-1]}: holds another kind of task, or other classes, than are "
                "declared or than the other files hold. Read it alone."
            )
        if stored and settings.classes is None:
            settings = settings._replace(classes=stored[0].X.classes)
        sources = self._sources(settings, content)
        if not sources and len(stored) == 1 and settings.classes == stored[0].X.classes:
            read = Reading.of_archive(stored[0], settings)
        else:
            alike = not sources and len({tuple(x.X.models or ()) for x in stored}) == 1
            sources += [archive_source(path, x, alike) for path, x in archives.items()]
            for source in sources if content == "scores" and settings.classes else ():
                in_class_order(source, settings.classes or [])
            read = Reading.of_sources(sources, stored, settings)
        if key is not None:
            read.label(key, settings)
        return read

    def _sources(self, settings: Settings, content: Content) -> list[Source]:
        """Read each table. One that holds something else is skipped, unless the user named it."""
        tables, archives, _ = self.found
        named = set() if self.in_memory else {Path(path).expanduser() for path in self.paths}
        alone = len({table.path for table in tables}) == 1
        sources, others = [], list[OtherContent]()
        for table in tables:
            try:
                if content == "scores":
                    sources.append(score_source(table, settings))
                else:
                    sources.append(answer_source(table, settings, alone))
            except OtherContent as error:
                if table.path in named and table.name == str(table.path) and not table.is_log:
                    raise
                others.append(error)
        if others and not (sources or archives):
            raise others[0]
        if others:
            warn(f"Skipped {others[0]}" + f" {len(others) - 1:,} more too." * (len(others) > 1))
        return sources

    def _content(self, settings: Settings) -> Content:
        tables, archives, _ = self.found
        if logs := [table for table in tables if table.is_log]:
            are_scores = all("logits" in table.columns for table in logs)
        else:
            are_scores = any(holds_scores(table, settings) for table in tables)
        return "scores" if archives or are_scores else "answers"

    def names_models(self, settings: Settings) -> bool:
        """Tell files of the known models' responses from files of questions for those models."""
        names = set[Any]()
        for table in self.found.tables:
            names |= _wide_models(table, settings)
            names |= set(table.path.with_suffix("").parts if table.path else ())
            for name, cells in table.columns.items():
                if squeezed(name) in NAMES["model"] or name in settings.columns.get("model", ()):
                    names |= set(map(str, sample(cells)))
        has_logs = any(table.is_log for table in self.found.tables)
        return has_logs or bool(self.found.archives or names & set(settings.known_models))

    def in_chunks(self, settings: Settings) -> Iterator["Inputs"]:
        """Yield large tables in pieces, if each row stands alone; otherwise yield all at once."""
        files, known = self._large_files(), set(settings.known_models)
        streams = [read_chunks(file, settings.encoding, settings.named) for file in files]
        firsts = [next(stream) for stream in streams]
        if not (known and files and all(known <= _wide_models(x, settings) for x in firsts)):
            for file, first, stream in zip(files, firsts, streams, strict=True):
                self._tables[file] = Table.grouped(chain([first], stream))
            yield self
            return
        has_gold, done = any(_has_gold(table, settings) for table in firsts), 0
        for stream in streams:
            for table in chain([firsts.pop(0)], stream):
                piece = Inputs([table.path], settings)
                piece.found = Found([replace(table, offset=done)], {})
                piece.is_labelled_elsewhere, done = has_gold, done + len(table)
                yield piece

    def _large_files(self) -> list[Path]:
        """Return the files, if they are unread plain tables, and worth reading in pieces."""
        if self.in_memory or self.settings.reader or self._tables:
            return []
        files = list(dict.fromkeys(file for path in self.paths for file in data_files(path)))
        if len(files) > 50 or sum(x.stat().st_size for x in files) <= _FEWEST_BYTES_IN_CHUNKS:
            return []
        return [] if any(suffix(x) == ".npz" or tools.tool_of(x) for x in files) else files

    def _tables_of(self, file: Path) -> list[Table]:
        if file not in self._tables:
            self._tables[file] = read_tables(file, self.settings.encoding, self.settings.named)
        return self._tables[file]

    @cached_property
    def found(self) -> Found:
        """All that the files hold, were they the models' responses."""
        if self.in_memory:
            return Found([memory_table(self.paths[0])], {})
        if self.settings.reader:
            return Found(_read_with(self.settings.reader, self.paths), {})
        logs, files = tools.sorted_out(self.paths)
        tables = [table for tool, own in logs.items() for table in tool.read(own, self.settings)]
        archives, key = {}, None
        for file in files:
            if suffix(file) == ".npz":
                archives[file] = read_npz(file)
            elif not key and len(files) + len(logs) > 1 and is_key(file, self._tables_of(file)[0]):
                key = read_key(file, self.settings.encoding)
            else:
                tables += self._tables_of(file)
        return Found(tables, archives, key)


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
    is_table = isinstance(source, pd.DataFrame) and {"options", "answer", "domain"} <= {*source}
    return is_table and source["answer"].dtype == "Int64"
