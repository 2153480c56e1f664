"""What the readers return: a table of questions, or beliefs with their gold answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._data.arrays import AnyArray
from .._data.fields import object_column
from .._data.labels import TEXT, UNLABELLED, answer_labels
from .._data.logits import Logits, model_names, replaced
from .._data.questions import text_hash
from .._storage.errors import ReadError, brief
from .._storage.logits_file import Scores
from .answer_keys import AnswerKey
from .beliefs import scored_beliefs
from .cells import OddRows, constant, each, only, or_else, stacked
from .gold import accepted_texts, class_labels, option_positions
from .join import Joined, tell_apart
from .options import are_letters, letters
from .paths import name_by_path
from .scores import warn_if_own_picks
from .source import Settings, Source
from .table import one_spelling, warn, warn_of_odd_rows
from .vocabulary import ITEM_NAMES, Layout, name_it, used_columns
from .votes import Votes

_MOST_NAMED = 20  # A crowd may have a thousand members.


def question_table(read: Sequence[tuple[Source, str]], settings: Settings) -> pd.DataFrame:
    """Stack the questions of all sources, and note how they were understood."""
    sources, origin = [source for source, _ in read], read[0][1]
    names = {"options" in source.items: source.table.name for source in sources}
    if len(names) > 1:
        raise ReadError(
            f"{names[False]}: no options were found, though {names[True]} has some. Read the two "
            f"separately, or name them with {name_it('options')}."
        )
    items = stacked([source.items for source in sources])
    nothing = np.full(len(items["gold"]), None)
    if "id" in items:
        tell_apart(items)
    columns: dict[str, Any] = {"question": pd.Series(items["question"], dtype=str)}
    if "options" in items:
        columns["options"] = object_column([list(own.texts) for own in items["options"]])
    if "options" in items and settings.classes is None:
        columns["answer"] = pd.array(items["gold"], dtype="Int64")
    else:
        columns["answer"] = as_y(items["gold"], settings.classes)
    columns["domain"] = one_spelling(items.get("domain", nothing), "domains", sources[0].table.name)
    ids = [key or str(row) for row, key in enumerate(items.get("id", nothing))]
    columns["id"] = pd.Series(ids, dtype=str)
    columns |= {name: items[name] for name in ("group", "key", "system") if name in items}
    table = pd.DataFrame({name: pd.Series(x, dtype=x.dtype) for name, x in columns.items()})
    used, ignored = columns_read(sources)
    used = {"answer" if key == "gold" else key: used[key] for key in ITEM_NAMES if key in used}
    table.attrs = {"columns": used, "ignored": ignored, "options": origin}
    return table


def columns_read(sources: Sequence[Source]) -> tuple[Layout, list[str]]:
    """Return the columns of each meaning, and those that were ignored."""
    used: Layout = {}
    for source in sources:
        for meaning, names in source.layout.items():
            used[meaning] = list(dict.fromkeys(used.get(meaning, []) + names))
    taken = used_columns(used)
    ignored = dict.fromkeys(x for source in sources for x in source.table.columns if x not in taken)
    return {meaning: names for meaning, names in used.items() if names}, list(ignored)


def as_y(gold: AnyArray, classes: list[Any] | None) -> Any:
    """Return classes as a Categorical, or as numbers if some lie between; or else plain texts."""
    if classes is None:
        return each(lambda x: (list(x) if x[1:] else x[0]) if isinstance(x, tuple) else x, gold)
    codes = each(lambda x: classes.index(x) if x in classes else -1, gold).astype(int)
    if pd.notna(gold[codes < 0]).any():
        return gold.astype(float)
    kind = object if isinstance(classes[0], str) else None  # Arrow refuses half characters.
    return pd.Categorical.from_codes(codes, pd.Index(classes, dtype=kind))


@dataclass(eq=False)
class Reading:
    """The models' beliefs ``X``, their gold answers, and how they were read."""

    X: Logits
    gold: AnyArray | None  # Positions, letters, classes or accepted texts
    as_text: bool = False  # Whether positions go back as the texts that were stored
    joined: Joined | None = None
    votes: Votes | None = None

    @classmethod
    def of_archive(cls, stored: Scores, settings: Settings) -> "Reading":
        """Return one logits file as it was stored."""
        X, gold = stored.X, stored.gold
        if settings.ordered:
            X = replaced(X, ranks=np.arange(X.shape[2]))
        if X.classes is not None:
            gold = stored.with_ratings(each(dict(enumerate(X.classes)).get, gold))
        elif not X.free_form:
            gold = only(gold != UNLABELLED, gold)
        return cls(X, gold, stored.as_text)

    @classmethod
    def of_sources(
        cls, sources: list[Source], stored: list[Scores], settings: Settings
    ) -> "Reading":
        """Join tables, logs and the logits files that are ``stored``."""
        name_by_path(sources, settings.model_from)
        joined = Joined(sources, settings)
        fields = {
            "domain": joined.fact(joined.rows.get("domain"), "domain" if stored else None),
            "groups": joined.fact(joined.rows.get("group"), "group"),
            "picked": joined.fact(joined.rows.get("picked"), None),
        }
        if "position" in joined.responses:
            fields["ids"] = joined.ids if any("id" in x.items for x in sources) else None
            X, gold = scored_beliefs(joined, settings, [x.X for x in stored], **fields)
            as_text = len(stored) == len(sources) and all(x.as_text for x in stored)
            read = cls(X, gold, as_text, joined)
            warn_if_own_picks(sources[0], settings, X, gold)
        else:
            votes = Votes(joined, settings)
            read = cls(votes.beliefs(**fields), votes.gold(), False, joined, votes)
            read.X.ids = joined.ids
        read._add_texts(joined)
        return read

    @cached_property
    def y(self) -> Any:
        """The gold answers as users get them, or None if there are none."""
        X, gold = self.X, self.gold
        if gold is None or (unlabelled := pd.isna(gold)).all():
            return None
        if X.free_form or X.classes is not None or self.votes:
            return as_y(gold, X.classes)
        positions = np.where(unlabelled, UNLABELLED, gold).astype(np.int64)
        if self.as_text and X.options is not None:
            return answer_labels(X, positions, TEXT)
        return pd.arrays.IntegerArray(positions, unlabelled) if unlabelled.any() else positions

    @cached_property
    def items(self) -> pd.DataFrame | None:
        """Each item's ``question`` and any ``options``; None if the files lack the questions."""
        if self._questions is None:
            return None
        columns = {"question": or_else(self._questions, "")}
        if self._options is not None:
            columns["options"] = each(list, self._options)
        if self.joined and "key" in self.joined.rows:
            columns["key"] = self.joined.rows["key"][self.joined.firsts]
        return pd.DataFrame(columns, dtype=object)

    @property
    def systems(self) -> AnyArray | None:
        """The system, or the two, whose output each item holds."""
        return self.joined.fact(self.joined.rows.get("system"), None) if self.joined else None

    @property
    def sources(self) -> Sequence[Source]:
        return self.joined.sources if self.joined else []

    @property
    def columns(self) -> tuple[Layout, list[str]]:
        """The columns of each meaning, and those that were ignored."""
        used, ignored = columns_read([x for x in self.sources if not x.table.is_log])
        if self.votes and "models" in used:
            strays = set(self.votes.joined.models) - set(model_names(self.X))
            used["models"] = [name for name in used["models"] if name not in strays]
            ignored += sorted(strays)
        if self.votes and not self.X.free_form:  # Only free-form answers have these.
            ignored += [*used.pop("quality", []), *used.pop("judge_score", [])]
        elif "quality" in used:
            ignored += used.pop("gold", [])
        return used, ignored

    def summary(self, y: Any) -> "Summary":
        used, ignored = self.columns
        names = model_names(self.X)
        listed = ", ".join(names[:_MOST_NAMED]) + " and more" * (len(names) > _MOST_NAMED)
        what = f"{len(names)} models ({listed})"
        return Summary.of(len(self.X), what, y, used.get("quality", used.get("gold", [])), ignored)

    def label(self, key: AnswerKey, settings: Settings) -> None:
        """Take the gold answers from a file of their own, unless the responses came with some."""
        if self.gold is not None and pd.notna(self.gold).any():
            warn(f"{key.name}: not used, since the other files say the gold answers.")
            return
        X, odd = self.X, OddRows()
        ids = np.full(len(X), None) if X.ids is None else each(str, X.ids)
        cells = key.matched(ids)

        def place(row: int) -> str:
            return f"{key.name}, id {brief(ids[row])}"

        if X.free_form:
            self.gold = each(lambda cell: accepted_texts(cell) or None, cells)
        elif X.classes is not None:
            self.gold = class_labels(settings._replace(classes=X.classes), False, place, cells, odd)
        elif self.votes:
            positions = option_positions(self.votes.options, settings.formats, place, cells, odd)
            self.gold = each(dict(enumerate(letters(26).texts)).get, positions)
        else:
            options = each(letters, X.has_option.sum(axis=1))
            self.gold = option_positions(options, settings.formats, place, cells, odd)
        warn_of_odd_rows(odd, place)

    @cached_property
    def _questions(self) -> AnyArray | None:
        return self.joined.questions() if self.joined else self.X.texts

    @cached_property
    def _options(self) -> AnyArray | None:
        """The texts of each item's own options, or of the pair that was judged."""
        is_pair = self.votes and self.votes.kind.name == "pairs"
        if self.X.free_form or (self.X.classes and not is_pair):
            return None
        if self.joined is None:
            return self.X.options
        listed = self.joined.options
        return None if listed is None or pd.isna(listed).any() or are_letters(listed[0]) else listed

    def _add_texts(self, joined: Joined) -> None:
        X, questions = self.X, self._questions
        hashes = [joined.fact(joined.rows.get(name), "text") for name in ("whole hash", "hash")]
        if questions is not None:
            X.texts = questions
            if self.votes and self.votes.kind.name == "pairs" and self.items is not None:
                X.texts = object_column(self.votes.kind.texts_of(self.items))
            shown = constant((), len(X)) if self._options is None else self._options
            rows = zip(questions, shown, strict=True)
            hashes.append(object_column([text_hash(x, own) if x else None for x, own in rows]))
        for column in hashes:
            if column is not None:
                X.text_hashes = or_else(X.text_hashes, column)
        if (features := joined.fact(joined.rows.get("features"), None)) is not None:
            unknown = np.nan * next(row for row in features if row is not None)
            X.features = np.stack([unknown if row is None else row for row in features])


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
