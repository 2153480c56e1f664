"""Joined written answers as beliefs: what kind of task they pose, and what each one says."""

import re
import warnings
from collections import Counter
from collections.abc import Callable
from string import ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd

from .._answers.matching import WHOLE
from .._answers.numbers import NUMBER, sole_number, without_latex
from .._answers.parsing import find_choice, parse_answer
from .._answers.prose import NoAnswer
from .._answers.statements import ran_on, statements
from .._data.arrays import AnyArray, Bools
from .._data.cells import Samples, as_text
from .._data.fields import object_column
from .._data.kinds import TaskKind
from .._data.logits import Logits
from .._storage.errors import ReadError, brief
from .._warnings import MissingAnswerWarning
from .cells import (
    OddRows,
    distinct,
    each,
    is_blank,
    is_null,
    n_distinct,
    number_or_nan,
    only,
    or_else,
    sample,
    where,
)
from .gold import TAGS, class_finder, option_positions, refuse_tags, tags_in
from .join import Joined
from .options import Options, letters
from .qualities import judges_scores, verdicts
from .source import Settings
from .table import OtherContent, are_few, refuse_many, warn, warn_of_odd_rows
from .vocabulary import name_it

_STOPS = {
    **dict.fromkeys(("length", "max_tokens", "model_length", "max_output_tokens"), "cut_off"),
    **dict.fromkeys(("content_filter", "refusal"), "refused"),
    **dict.fromkeys(("error", "network_error", "insufficient_system_resource"), "failed"),
}
_DECIMAL_COMMA = re.compile(r" *-?\d+,(?:\d{1,2}|\d{4,}) *")
_SENTENCE = 5  # An answer of more words is one.
_LOOKED_AT, _USUAL_LETTERS, _FEWEST_TO_JUDGE = 2000, 10, 20


class Votes:
    """The answer in each response. ``beliefs`` and ``gold`` are for ``Logits`` and ``y``."""

    def __init__(self, joined: Joined, settings: Settings) -> None:
        joined.check_samples(settings)
        self.joined, self.settings, self.responses = joined, settings, joined.responses
        if not len(self.responses["row"]):
            raise ReadError(f"{joined.name}: every request failed. Run them again.")
        self.kind, self.options = _kind(joined, settings)
        self.problems = np.full(len(self.responses["row"]), None)
        if "finish_reason" in self.responses:
            self.problems = each(lambda x: _STOPS.get(str(x)), self.responses["finish_reason"])
        self.answers = self._answers()
        self.answered = pd.notna(self.answers)
        self._refuse_tags()
        self.kept = self._models_that_fit()
        self._warn_of_missing()

    def beliefs(self, **fields: Any) -> Logits:
        joined, kind = self.joined, self.kind
        given = self.answered & self.kept[self.responses["model"]]
        shape = len(joined.ids), int(self.kept.sum())
        model = (np.cumsum(self.kept) - 1)[self.responses["model"][given]]
        cells = joined.item[self.responses["row"][given]] * shape[1] + model
        if "confidence" in self.responses:
            stated = pd.Series(self.responses["confidence"][given].astype(float))
            means = stated.groupby(cells).mean().reindex(range(shape[0] * shape[1]))
            fields["confidence"] = means.to_numpy().reshape(shape) if stated.notna().any() else None
        if kind.name == "free-form":
            fields["match"] = kind.match
        else:
            counts = [] if kind.classes else self.options
            fields |= kind.logits_fields([list(ascii_uppercase[: len(x.texts)]) for x in counts])
        models = object_column(joined.models)[self.kept]
        samples = Samples(self.answers[given], cells, shape)
        if kind.name == "free-form":
            fields["scores"] = judges_scores(self.responses, given, samples)
        return Logits.from_answers(samples, models=models, **fields)

    def gold(self) -> AnyArray | None:
        """Return each item's class, letter, or accepted texts."""
        joined, gold = self.joined, self.joined.rows["gold"]
        if self.kind.name == "free-form" and "quality" in self.responses:
            return verdicts(joined, self.answers)
        if self.kind.name == "free-form":
            gold = each(lambda x: tuple(filter(None, map(self._gold_text, x or ()))) or None, gold)
            return joined.fact(gold, "gold answer", lambda x: {text.casefold() for text in x})
        if self.kind.classes:
            return joined.fact(gold, "gold answer")
        # A table that lists the options has given positions. Any other has left texts.
        is_text, odd = where(lambda cell: isinstance(cell, tuple), gold), OddRows()
        texts = only(is_text, gold)
        for row in np.flatnonzero(where(lambda x: x and x[1:], texts)).tolist():
            odd[row], texts[row] = "several options are right. Keep one, or drop the row.", None
        refuse_many(odd, len(gold), joined.place)
        shown, formats = self.options[joined.item], self.settings.formats
        found = option_positions(shown, formats, joined.place, texts, odd)
        warn_of_odd_rows(odd, joined.place)
        gold = or_else(joined.in_first_order(only(~is_text, gold), np.arange(len(gold))), found)
        return joined.fact(each(_as_letter, gold), "gold answer")

    def replies(self) -> pd.DataFrame:
        joined, cell = self.joined, self.joined.cell
        status = each(lambda problem: problem or "no_answer", self.problems)
        columns = {
            "id": joined.ids[cell // len(joined.models)],
            "model": object_column(joined.models)[self.responses["model"]],
            "sample": pd.Series(cell).groupby(cell).cumcount(),
            "reply": self.responses["value"],
            "answer": self.answers,
            "status": np.where(self.answered, "ok", status),
        }
        table = pd.DataFrame(columns, dtype=object).astype({"sample": int})
        return table[self.kept[self.responses["model"]]].reset_index(drop=True)

    def _answers(self) -> AnyArray:
        values, parser, kind = self.responses["value"], self.settings.parser, self.kind

        def survives(reply: Any, problem: str | None) -> bool:
            # A limit of a token or two is the usual way to ask for a letter or a label.
            is_lone = kind.name != "free-form" and len(as_text(reply).split()) == 1
            return problem == "cut_off" and (is_lone or ran_on(as_text(reply)))

        if "finish_reason" in self.responses:
            values, troubled = values.copy(), np.flatnonzero(pd.notna(self.problems))
            values[troubled[~where(survives, values[troubled], self.problems[troubled])]] = None
        are_replies = self.responses["is_reply"] & (parser is None)
        if parser is not None:
            values = each(lambda reply: None if is_blank(reply) else parser(as_text(reply)), values)
        if kind.classes:
            return each(_class_reader(self.settings, kind.name == "pairs"), values)
        if kind.name == "options":
            return self._letters(values, are_replies)

        def written(value: Any, is_reply: bool) -> Any:
            if is_blank(value):
                return None
            text = as_text(value)
            if is_reply or (kind.match in WHOLE and not is_null(text)):
                return parse_answer(text, match=kind.match)
            return self._cleaned(text)

        answers = each(written, values, are_replies)
        texts = [*sample(answers), *(x[0] for x in sample(self.joined.rows["gold"]))]
        if kind.match == "number" and (odd := next(filter(_DECIMAL_COMMA.fullmatch, texts), None)):
            warn(
                f"{self.joined.name}: {brief(odd)} is read as two numbers. If it is one, save the "
                "table with decimal points."
            )
        return answers

    def _cleaned(self, text: str) -> str | None:
        if self.kind.match == "exact" or callable(self.kind.match):
            return text
        return None if is_null(text) else text.strip()

    def _gold_text(self, text: str) -> str | None:
        # In a reply, 1,200 is found as 1200.
        is_grouped = self.kind.match == "number" and re.fullmatch(r"\d{1,3}(,\d{3})+", text)
        return text.replace(",", "") if is_grouped else self._cleaned(text)

    def _letters(self, values: AnyArray, are_replies: Bools) -> AnyArray:
        """Return letters, for the order of options that each item first came with."""
        joined, rows = self.joined, self.responses["row"]
        own = or_else(joined.rows.get("options"), self.options[joined.item])
        codes, first = distinct(own)
        shown = own[first].tolist()
        positions = each(lambda x, k: _choice(x, shown[k]), values, codes[rows])
        bare = np.flatnonzero(~are_replies & ~where(_is_failure, values))
        if not self.settings.parser and where(lambda x: as_text(x).isdecimal(), values[bare]).all():
            # They may count from 0 or from 1, or be the options' texts.
            texts, formats = each(as_text, values[bare]), self.settings.formats
            positions[bare] = option_positions(
                own[rows[bare]], formats, lambda k: joined.place(rows[bare[k]]), texts, {}
            )
        return each(_as_letter, joined.in_first_order(positions, rows))

    def _models_that_fit(self) -> Bools:
        """Check that the columns which were taken for models hold answers of this kind."""
        joined, model, values = self.joined, self.responses["model"], self.responses["value"]
        fits = self.answered.copy()
        if self.kind.name == "free-form" and self.kind.match == "number":
            fits &= where(lambda text: re.search(r"\d", str(text)), self.answers)
        misfits = np.flatnonzero(~fits)
        misfits = misfits[~where(_is_failure, values[misfits])]
        n_fit = np.bincount(model[fits], minlength=len(joined.models))
        n_misfit = np.bincount(model[misfits], minlength=len(joined.models))
        is_guess = np.zeros(len(joined.models), bool)
        for source, own in zip(joined.sources, joined.owned, strict=True):
            is_guess[own] |= source.is_wide
        is_guess &= ~np.isin(joined.models, list(self.settings.named))
        strays = is_guess & (n_fit == 0) & (n_misfit > 0)
        doubtful = is_guess & ~strays & (n_misfit > np.maximum(n_fit, _FEWEST_TO_JUDGE))
        doubtful |= strays & ((~strays).sum() < 2)  # One column is no panel.
        if doubtful.any():
            name = joined.models[k := int(doubtful.argmax())]
            example = values[misfits[model[misfits] == k][0]]
            others = object_column(joined.models)[~doubtful & ~strays].tolist()
            raise OtherContent(
                f"{joined.name}: most cells of {brief(name)}, such as {brief(example)}, are no "
                f"answers to this task. Name the models with {name_it('models', others or ...)}, "
                "or correct the classes. Ratings between two classes need ordered=True (--ordered)."
            )
        if strays.any():
            warn(
                f"{joined.name}: {brief(object_column(joined.models)[strays].tolist())} hold no "
                f"answers to this task, and are left out. Name the models with {name_it('models')}."
            )
        return np.asarray(~strays)

    def _refuse_tags(self) -> None:
        """Refuse sets of labels, whether they are written out or stand in lists as samples do."""
        joined, responses, settings = self.joined, self.responses, self.settings
        gold = sample(joined.rows["gold"]) if self.kind.name == "free-form" else []
        written = [] if responses["is_reply"].all() else sample(responses["value"])
        if self.kind.classes:
            find = class_finder(self.kind.classes)
            parts = [(cell, tags_in(cell)) for cell in written if find(cell) is None]
            sets = [cell for cell, tags in parts if tags[1:] and None not in map(find, tags)]
            if 20 * len(sets) > len(written) and len(sets) > 1:
                raise ReadError(f"{joined.name}: {brief(sets[0])} lists several labels. {TAGS}")
        elif self.kind.name == "free-form" and settings.match is None and written:
            texts = [own[0] for own in gold] + written
            refuse_tags(texts, joined.name, "If each cell is one answer, give match (--match).")
        if "listed" in responses and written and "sample" not in settings.columns:
            n_lists = (responses["listed"] == 1).sum()
            is_telling = n_lists > _FEWEST_TO_JUDGE or (n_lists and any(own[1:] for own in gold))
            # Samples repeat, and tags never do.
            if is_telling and n_distinct(joined.cell, self.answers) == len(self.answers):
                raise ReadError(
                    f"{joined.name}: the answers list several labels. {TAGS} If they are samples, "
                    f"say {name_it('sample', [])}."
                )

    def _warn_of_missing(self) -> None:
        joined, responses = self.joined, self.responses
        lost = np.flatnonzero(~self.answered & self.kept[responses["model"]])
        # An empty cell in a table of answers is no news.
        lost = lost[responses["is_reply"][lost] | ~where(is_blank, responses["value"][lost])]
        if lost.size:
            counts = Counter(responses["model"][lost].tolist()).most_common()
            listed = ", ".join(f"{n} from {brief(joined.models[k])}" for k, n in counts[:8])
            warnings.warn(
                f"{joined.name}: {len(lost)} of {len(self.answers)} replies give no answer, and "
                f"count as missing: {listed}{' and more' * (len(counts) > 8)}. The first is "
                f"{brief(responses['value'][lost[0]])} ({joined.place(responses['row'][lost[0]])})."
                " See them all with return_replies=True, or pass your own parser.",
                MissingAnswerWarning,
                stacklevel=4,
            )


def _is_failure(cell: Any) -> bool:
    return is_null(cell) or number_or_nan(cell) == -1


def _as_letter(position: int | None) -> str | None:
    return None if position is None else ascii_uppercase[position]


def _letter_position(answer: Any) -> int | None:
    letter = re.fullmatch(r"\(?([A-Za-z])\)?", answer.strip()) if isinstance(answer, str) else None
    return ord(letter[1].upper()) - ord("A") if letter else None


def _class_reader(settings: Settings, paired: bool) -> Callable[[Any], Any]:
    find = class_finder(settings.classes or (), settings.ordered, paired)

    def read(value: Any) -> Any:
        # A number that is no class, such as -1 for a failed call, is no reply to look into.
        if (found := find(value)) is not None or is_null(value) or number_or_nan(value) > -np.inf:
            return found
        return parse_answer(as_text(value), classes=settings.classes)

    return read


def _choice(value: Any, options: Options) -> int | None:
    if is_blank(value):
        return None
    text, labels = as_text(value), options.labels
    numbers = [int(label) for label in labels or () if label.isdecimal()]  # As the model saw them
    if numbers and (number := parse_answer(text, classes=numbers)) is not None:
        return numbers.index(number)
    if type(value) is int:
        return value if 0 <= value < len(options.texts) else None
    position = _letter_position(text) if text.isupper() else None
    is_letter = position is not None and position < len(options.texts)
    return position if is_letter else find_choice(text, list(options.texts))


def holds_replies(column: AnyArray, settings: Settings) -> bool:
    """Tell whether most of a column's cells state an answer, and are not just one."""

    def states_answer(text: str) -> bool:
        try:
            return any(not s.passing or not s.enclosed for s in statements(text[-2000:]))
        except NoAnswer:
            return True

    if settings.parser:
        return True
    cells = [next(iter(x), None) if isinstance(x, list) else x for x in sample(column)]
    texts = Counter(cell for cell in cells if isinstance(cell, str))
    return 2 * sum(n for text, n in texts.items() if states_answer(text)) > texts.total()


def _kind(joined: Joined, settings: Settings) -> tuple[TaskKind, Any]:
    """Return the kind of task, and each item's options if it has any."""
    texts = or_else(joined.options, np.full(len(joined.ids), None))
    options = each(lambda own: own and Options(own), texts)
    if settings.classes is not None:
        are_two = all(own and len(own) == 2 for own in texts)
        is_pair = are_two and None in map(class_finder(settings.classes), texts[0])
        name: Any = "pairs" if is_pair else "classes"
        return TaskKind(name, settings.classes, [], settings.ordered, "text"), options
    unlisted = pd.isna(options)
    rows = unlisted[joined.item]
    golds = [text for texts in sample(joined.rows["gold"][rows], 10**5) for text in texts]
    golds = [text for text in golds if not is_null(text)]
    own = np.flatnonzero(rows[joined.responses["row"]])
    values, are_replies = joined.responses["value"][own], joined.responses["is_reply"][own]
    if unlisted.any() and settings.match is None and (n := _n_letters(golds, values, are_replies)):
        options[unlisted] = object_column([letters(n)])
    if pd.notna(options).all():
        if max(len(own.texts) for own in options) > len(ascii_uppercase):
            raise ReadError(f"{joined.name}: the options are too many for letters. Pass classes=.")
        return TaskKind("options", [], [], False, "text"), options
    if joined.options is not None:
        raise ReadError(
            f"{joined.place(int(rows.argmax()))}: this question has no options, but others have. "
            "Read multiple-choice and free-form tasks one at a time."
        )
    match = settings.match or ("whole" if "quality" in joined.responses else None)
    match = match or _likely_match(golds[:_LOOKED_AT], values, are_replies)
    if not settings.match and match == "text" and len(set(golds)) > _FEWEST_TO_JUDGE:
        # A sentence never equals a short gold answer, but may hold it.
        are_whole = not settings.parser and _likely_match([], values, are_replies) == "whole"
        match = "contains" if are_whole else match
    return TaskKind("free-form", [], [], False, match), None


def _n_letters(golds: list[str], values: AnyArray, are_replies: Bools) -> int:
    """Return how many lettered options there are, or 0 if the answers are no letters."""
    right = list(map(_letter_position, golds))
    if not are_few(right.count(None), len(right)):
        return 0
    usual, written = list(ascii_uppercase[:_USUAL_LETTERS]), ~where(is_null, values)
    given = each(
        lambda x, is_reply: find_choice(str(x), usual) if is_reply else _letter_position(x),
        values[written],
        are_replies[written],
    )
    counts = Counter(given.tolist())
    used = {k for k in counts if k is not None and k < _USUAL_LETTERS}
    is_lettered = bool(golds) or sum(counts[k] for k in used) > 0.6 * len(given)
    used |= {k for k in right if k is not None}
    if not (is_lettered and used & {0, 1, 2, 3}):  # Y and N, or T and F, are answers themselves.
        return 0
    width = max(used) + 1
    while width in counts:
        width += 1
    return max(width, 2)


def _likely_match(texts: list[str], values: AnyArray, are_replies: Bools) -> str:
    """Judge from the gold answers or, without them, from the models' own."""
    unread = 0
    if not texts:
        replies = [str(reply) for reply in sample(values[are_replies], _LOOKED_AT)]
        found = [*map(parse_answer, replies), *sample(values[~are_replies], _LOOKED_AT)]
        texts = [str(text) for text in found if not is_null(text)]
        if 2 * len(texts) < sum(parse_answer(x, match="number") is not None for x in replies):
            return "number"
        unread = found.count(None)

    def share(test: Callable[[str], Any]) -> float:
        return sum(bool(test(text[:400])) for text in texts) / max(len(texts), 1)

    def is_number(text: str) -> Any:
        is_sole = sole_number(text) and NUMBER.match(without_latex(text).lstrip("$"))
        return is_sole or _DECIMAL_COMMA.fullmatch(text)

    if share(re.compile(r"""\s*(?:\[.*\]|\{.*\}|'.*'|".*")\s*$""").match) > 0.25:
        return "exact"  # Values in a programming language
    n_long = sum(len(text.split(None, _SENTENCE)) > _SENTENCE for text in texts)
    if unread + 2 * n_long > len(texts):
        return "whole"  # Most are sentences, or state no short answer.
    if share(re.compile(r"\\[a-zA-Z]{2}|[√π^]").search) > 0.02:
        return "math"
    return "number" if share(is_number) > 0.7 else "text"
