"""What the readers return: a table of questions, or beliefs with their gold answers."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._data.arrays import AnyArray
from .._data.fields import object_column
from .._data.labels import TEXT, UNLABELLED, answer_labels
from .._data.logits import model_names, replaced
from .._data.questions import text_hash
from .._storage.errors import ReadError, brief
from .._storage.logits_file import Scores
from .answer_keys import Pairs, matched
from .beliefs import scored_beliefs
from .cells import OddRows, constant, each, stacked
from .gold import accepted_texts, class_labels, option_positions
from .join import Joined, tell_apart
from .options import are_letters, letters
from .paths import name_by_path
from .scores import warn_if_own_picks
from .source import Settings, Source
from .table import one_spelling, warn, warn_of_odd_rows
from .vocabulary import name_it
from .votes import Votes

_QUESTION_MEANINGS = (
    "question",
    "context",
    "options",
    "gold",
    "distractors",
    "domain",
    "id",
    "group",
)


def question_table(read: Sequence[tuple[Source, str]], settings: Settings) -> pd.DataFrame:
    """Stack the questions of all sources, and note how they were understood."""
    sources, origin = [source for source, _ in read], read[0][1]
    lacking = [source.table.name for source in sources if "options" not in source.items]
    if 0 < len(lacking) < len(sources):
        having = next(source.table.name for source in sources if "options" in source.items)
        raise ReadError(
            f"{lacking[0]}: no options were found, though {having} has some. Read the two "
            f"separately, or name them with {name_it('options')}."
        )
    items = stacked([source.items for source in sources])
    nothing = np.full(len(items["gold"]), None)
    if "id" in items:
        tell_apart(items)
    ids = items.get("id", nothing)
    columns: dict[str, Any] = {"question": pd.Series(items["question"], dtype=str)}
    if not lacking:
        columns["options"] = object_column([list(own.texts) for own in items["options"]])
    columns["answer"] = as_y(items["gold"], settings.classes)
    if settings.classes is None and not lacking:
        columns["answer"] = pd.array(items["gold"], dtype="Int64")
    columns["domain"] = one_spelling(items.get("domain", nothing), "domains", sources[0].table.name)
    columns["id"] = pd.Series([key or str(row) for row, key in enumerate(ids)], dtype=str)
    columns |= {name: items[name] for name in ("group", "key", "system") if name in items}
    table = pd.DataFrame({name: pd.Series(x, dtype=x.dtype) for name, x in columns.items()})
    used, ignored = columns_read(sources, (*_QUESTION_MEANINGS, "key", "system"))
    table.attrs = {"columns": used, "ignored": ignored, "options": origin}
    return table


def columns_read(
    sources: Sequence[Source], meanings: Sequence[str] | None = None
) -> tuple[dict[str, list[str]], list[str]]:
    """Return the columns of each meaning, and those that were ignored."""
    used: dict[str, dict[str, None]] = {}
    for source in sources:
        for meaning in meanings or source.layout:
            if names := source.layout.get(meaning):
                word = "answer" if meanings and meaning == "gold" else meaning
                used.setdefault(word, {}).update(dict.fromkeys(names))
    taken = {name for names in used.values() for name in names}
    ignored = dict.fromkeys(x for source in sources for x in source.table.columns if x not in taken)
    return {meaning: list(names) for meaning, names in used.items()}, list(ignored)


def as_y(gold: AnyArray, classes: list[Any] | None) -> Any:
    """Return classes as a Categorical, or as numbers if some lie between; or else plain texts."""
    if classes is None:
        return each(lambda x: (list(x) if x[1:] else x[0]) if isinstance(x, tuple) else x, gold)
    codes = each(lambda x: classes.index(x) if x in classes else -1, gold).astype(int)
    if pd.notna(gold[codes < 0]).any():
        return gold.astype(float)
    kind = object if isinstance(classes[0], str) else None  # Arrow refuses half characters.
    return pd.Categorical.from_codes(codes, pd.Index(classes, dtype=kind))


class Reading:
    """The models' beliefs ``X``, the gold answers ``y`` or None, and how they were read."""

    def __init__(
        self,
        name: str,
        sources: list[Source],
        archives: list[Scores],
        key: tuple[Path, Pairs] | None,
        settings: Settings,
    ) -> None:
        self.name, self.sources = name, sources
        self.votes: Votes | None = None
        self._joined: Joined | None = None
        if not sources:  # One logits file is returned as it was stored.
            self.X, gold, as_text = archives[0]
            self.X = (
                replaced(self.X, ranks=np.arange(self.X.shape[2])) if settings.ordered else self.X
            )
            gold = gold if self.X.free_form else np.where(gold == UNLABELLED, np.array(None), gold)
            if self.X.classes is not None:
                gold = each(dict(enumerate(self.X.classes)).get, gold)
            self.y = self._as_y(self._with_key(gold, key, settings), as_text)
            return
        name_by_path(sources, settings.model_from)
        self._joined = joined = Joined(sources)
        fields = {"domain": joined.fact(joined.rows.get("domain"), "domain" if archives else None)}
        fields |= {"groups": joined.fact(joined.rows.get("group"), "group")}
        fields |= {"picked": joined.fact(joined.rows.get("picked"), None)}
        if "position" in joined.responses:
            classes = next((x.X.classes for x in archives if x.X.classes), None)
            settings = settings._replace(classes=settings.classes or classes)
            fields["ids"] = joined.ids if any("id" in x.items for x in sources) else None
            self.X, found = scored_beliefs(joined, settings, [x.X for x in archives], **fields)
        else:
            self.votes = Votes(joined, settings)
            self.X, found = self.votes.beliefs(**fields), self.votes.gold()
            self.X.ids = joined.ids
        self._add_texts(joined)
        gold = self._with_key(np.full(len(self.X), None) if found is None else found, key, settings)
        self.y = self._as_y(
            gold, len(archives) == len(sources) and all(x.as_text for x in archives)
        )
        is_named = "gold" in sources[0].layout and not settings.columns.keys() & {"gold", "answer"}
        if is_named and not (self.votes or self.X.classes or sources[0].table.is_log):
            warn_if_own_picks(
                sources[0], self.X.values, np.where(pd.isna(gold), -1, gold).astype(int)
            )

    @cached_property
    def items(self) -> pd.DataFrame | None:
        """Each item's ``question`` and any ``options``; None if the files lack the questions."""
        questions = self.X.texts if self._joined is None else self._questions
        if questions is None:
            return None
        columns = {"question": each(lambda text: text or "", questions)}
        options = self.X.options if self._joined is None else self._options
        is_pair = self.votes is not None and self.votes.kind.name == "pairs"
        if options is not None and not self.X.free_form and (is_pair or not self.X.classes):
            columns["options"] = each(list, options)
        if self._joined is not None and "key" in self._joined.rows:
            columns["key"] = self._joined.rows["key"][self._joined.firsts]
        return pd.DataFrame(columns, dtype=object)

    @property
    def systems(self) -> AnyArray | None:
        """The system, or the two, whose output each item holds."""
        return self._joined.fact(self._joined.rows.get("system"), None) if self._joined else None

    @property
    def columns(self) -> tuple[dict[str, list[str]], list[str]]:
        """The columns of each meaning, and those that were ignored."""
        return columns_read([source for source in self.sources if not source.table.is_log])

    def summary(self, y: Any) -> "Summary":
        used, ignored = self.columns
        what = f"{self.X.shape[1]} models ({', '.join(model_names(self.X))})"
        return Summary.of(len(self.X), what, y, used.get("gold", []), ignored)

    def _add_texts(self, joined: Joined) -> None:
        X, self._questions = self.X, joined.questions()
        listed = joined.options
        has_texts = listed is not None and pd.notna(listed).all() and not are_letters(listed[0])
        self._options = listed if has_texts else None
        is_pair = self.votes is not None and self.votes.kind.name == "pairs"
        hashes = [joined.fact(joined.rows.get(x), "text") for x in ("whole hash", "hash")]
        if self._questions is not None:
            X.texts = self._questions
            if is_pair and self.votes and self.items is not None:
                X.texts = object_column(self.votes.kind.texts_of(self.items))
            shown: Any = (
                listed if has_texts and (is_pair or not X.classes) else constant((), len(X))
            )
            hashed = [
                text_hash(x, own) if x else None
                for x, own in zip(self._questions, shown, strict=True)
            ]
            hashes.append(object_column(hashed))
        for column in (x for x in hashes if x is not None):
            X.text_hashes = (
                column
                if X.text_hashes is None
                else np.where(pd.isna(X.text_hashes), column, X.text_hashes)
            )
        if (features := joined.fact(joined.rows.get("features"), None)) is not None:
            unknown = np.nan * next(row for row in features if row is not None)
            X.features = np.stack([unknown if row is None else row for row in features])

    def _with_key(
        self, gold: AnyArray, key: tuple[Path, Pairs] | None, settings: Settings
    ) -> AnyArray:
        """Take the gold answers from a file of their own, unless the responses came with some."""
        if key is None:
            return gold
        X, (file, pairs), odd = self.X, key, OddRows()
        if pd.notna(gold).any():
            warn(f"{file}: not used, since the other files say the gold answers.")
            return gold
        ids = np.full(len(X), None) if X.ids is None else each(str, X.ids)
        cells = matched(file, pairs, ids)

        def place(row: int) -> str:
            return f"{file}, id {brief(ids[row])}"

        if X.free_form:
            return each(lambda cell: accepted_texts(cell) or None, cells)
        if X.classes is not None:
            gold = class_labels(cells, settings._replace(classes=X.classes), False, place, odd)
        else:
            options = self.votes.options if self.votes else each(letters, X.has_option.sum(axis=1))
            gold = option_positions(cells, options, settings.formats, place, odd)
            gold = each(lambda k: k if k is None or not self.votes else chr(ord("A") + k), gold)
        warn_of_odd_rows(odd, place)
        return gold

    def _as_y(self, gold: AnyArray, as_text: bool) -> Any:
        X, unlabelled = self.X, pd.isna(gold)
        if unlabelled.all():
            return None
        if X.free_form or X.classes is not None or self.votes:
            return as_y(gold, X.classes)
        positions = np.where(unlabelled, UNLABELLED, gold).astype(np.int64)
        if as_text and X.options is not None:
            return answer_labels(X, positions, TEXT)
        return pd.arrays.IntegerArray(positions, unlabelled) if unlabelled.any() else positions


class Summary(NamedTuple):
    """What was read. As text, it is one line."""

    n_items: int
    about: str  # The models, or the column of the questions
    n_labelled: int
    gold: list[str]
    ignored: list[str]

    @classmethod
    def of(cls, n_items: int, about: str, y: Any, gold: list[str], ignored: list[str]) -> "Summary":
        return cls(n_items, about, 0 if y is None else int(np.sum(pd.notna(y))), gold, ignored)

    def plus(self, other: "Summary") -> "Summary":
        return Summary(
            self.n_items + other.n_items,
            self.about,
            self.n_labelled + other.n_labelled,
            self.gold or other.gold,
            list(dict.fromkeys(self.ignored + other.ignored)),
        )

    def __str__(self) -> str:
        gold = f"gold for {self.n_labelled:,}" + f" in {', '.join(self.gold)}" * bool(self.gold)
        ignored = f"; ignored {', '.join(self.ignored)}" * bool(self.ignored)
        gold = gold if self.n_labelled else "no gold"
        return f"Read {self.n_items:,} items; {self.about}; {gold}{ignored}."
