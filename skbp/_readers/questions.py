"""Tables of questions, or of texts to label, that no model has answered yet."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._data.arrays import AnyArray
from .._storage.errors import ReadError, brief
from .answer_keys import answers_beside
from .cells import (
    LISTS,
    Columns,
    OddRows,
    constant,
    each,
    folded,
    is_blank,
    is_null,
    or_else,
    sample,
    squeezed,
)
from .gold import NO_ANSWER, class_finder
from .inline import split_inline
from .items import (
    agreed_gold,
    checked_layout,
    header_of,
    holding_classes,
    is_predictions,
    item_names,
    listed_options,
    own_texts,
    resolver,
    tidied,
    with_context,
)
from .options import Options, are_letters, checked_texts, parse_options, shuffled
from .source import Settings, Source
from .table import Table, refuse_many, warn, warn_of_odd_rows
from .unused import check_free_form, warn_of_unused
from .vocabulary import NAMES, Layout, answer_as_gold, name_it

# A small file may lack one of these answers, yet its questions have all of them as options.
_CLOSED_SETS = [
    names.split(",")
    for names in (
        "false,true", "no,yes", "n,y", "f,t", "invalid,valid", "maybe,no,yes", "no,unknown,yes",
        "false,true,unknown", "false,true,uncertain", "false,neither,true",
        "contradiction,entailment,neutral", "entailment,not_entailment",
        "not enough info,refutes,supports", "negative,positive", "negative,neutral,positive",
    )
]  # fmt: skip
_MOST_IMPLIED = 26
_PREDICTED = ("suggest", "pred", "model")


def question_source(table: Table, settings: Settings, beside: list[Path]) -> tuple[Source, str]:
    """Read a table's questions, and say where the options came from."""
    settings = settings._replace(columns=answer_as_gold(settings.columns))
    table, odd = tidied(table, settings.classes), dict(table.ragged)
    if is_predictions(table) and "gold" not in settings.columns:
        raise ReadError(
            f"{table.name}: holds skbp's own predictions, which would pass for gold answers. Give "
            f"the file that they were made from, or name the gold with {name_it('answer')}."
        )
    layout = question_layout(table, settings)
    items = item_names(table, layout)
    if key := answers_beside(table, layout, items.get("id"), beside, settings):
        table = replace(table, columns=table.columns | key)
        layout["gold"] = list(key)

    questions, options, origin = questions_and_options(table, layout, settings, odd)
    refuse_many(odd, len(table), table.place)
    is_open = settings.classes is None and "options" not in settings.columns
    if options is None and is_open and not settings.match and (implied := _implied(table, layout)):
        origin, options = "implied", constant(implied, len(table))
        if table.label_names.keys() & set(layout["gold"]):
            settings = settings._replace(answer_format="text")
    items |= {"question": questions, **_gold_and_options(table, layout, settings, options, odd)}
    warn_of_odd_rows(odd, table.place)
    source = Source(table, layout, items)
    if options is None and is_open:
        check_free_form(source)
    warn_of_unused(source, settings)
    return source, origin if "options" in items else "none"


def _gold_and_options(
    table: Table, layout: Layout, settings: Settings, options: AnyArray | None, odd: OddRows
) -> Columns:
    if options is None:
        gold = agreed_gold(table, layout, resolver(table, settings, None), odd, "answer")
        return {"gold": each(lambda x: None if isinstance(x, tuple) and is_null(x[0]) else x, gold)}
    as_classes = _options_as_classes(table, options, settings.classes)
    if as_classes is not None:
        settings = settings._replace(classes=None)
    gold = each(lambda own: own and own.right, options)
    if "distractors" not in layout:
        gold = agreed_gold(table, layout, resolver(table, settings, options), odd, "answer", gold)
    gold[list(odd)] = None
    if as_classes is not None:
        return {"gold": each(lambda own, k: None if k is None else own[k], as_classes, gold)}
    return {"gold": gold, "options": each(lambda own: own or Options(("",)), options)}


def question_layout(table: Table, settings: Settings) -> Layout:
    declared = settings.columns
    with header_of(table, declared) as header:
        asking = [key for key in NAMES["question"] if key in header.free]
        if len(asking) > 1 and _are_whole(
            table.columns[header.free[asking[0]]]
        ):  # "Question #", or empty
            del header.free[asking[0]]
        has_gold = "gold" in declared or not header.free.keys().isdisjoint(NAMES["gold"])
        answers = None if has_gold else header.free.get("answers")
        if answers and _are_accepted(table.columns[answers]):
            header.take("gold", ["answers"])
        header.take_options()
        header.take_item()
        if not header.layout.get("question"):
            raise ValueError("no column is recognised as the question.")
        if settings.classes and header.layout.get("system") and "question" not in declared:
            # A system's response is what the models are to judge.
            header.layout["question"] += header.take("judged", NAMES["reply"])
    layout = checked_layout(table, header, settings)
    asked = table.columns[layout["question"][0]]
    if "question" not in declared and sample(asked) and _are_whole(asked):
        warn(f"{table.name}: every question is just a number. If it is an id, head it so.")
    if "gold" not in {*declared, *layout}:  # The only column that holds the classes is the gold.
        free = [x for key, x in header.free.items() if not key.startswith(_PREDICTED)]
        labels = holding_classes(table, free, settings)
        layout |= {"gold": labels} if len(labels) == 1 else {}
    return layout


def _are_accepted(column: AnyArray) -> bool:
    """Tell lists of right answers from lists of options, which have two different texts each."""

    def is_accepted(cell: Any) -> bool:
        if isinstance(cell, dict):
            return "answer_start" in cell or is_accepted(cell.get("text", list(cell)))
        if not isinstance(cell, LISTS):
            return not set(str(cell)) & set("[|;\n)")
        spans = any(isinstance(item, dict) and "answer_start" in item for item in cell)
        return spans or len(set(map(str, cell))) < 2

    cells = sample(column)
    return 10 * sum(map(is_accepted, cells)) > len(cells)


def questions_and_options(
    table: Table, layout: Layout, settings: Settings, odd: OddRows
) -> tuple[AnyArray, AnyArray | None, str]:
    """Return the whole texts, the options if there are any, and where those came from."""
    texts = or_else(own_texts(table, layout, odd), "")
    for row in np.flatnonzero(texts == "").tolist():
        odd.setdefault(row, "the question is empty. Fill it in, or remove the row.")
    options, origin = None, "columns"
    if "options" in layout:
        options = listed_options(table, layout, odd)
        for row in np.flatnonzero(pd.isna(options)).tolist():
            odd.setdefault(row, "a question needs two options. Add them, or remove the row.")
        if any(are_letters(own.texts) for own in sample(options)):
            texts, options = _unzipped(each(_with_texts_for_letters, texts, options), texts)
    elif "distractors" in layout:
        options = _among_distractors(table, layout, texts, odd)
    elif settings.classes is None and "options" not in settings.columns:
        probed = sample(texts)
        if 2 * sum(split_inline(text) is not None for text in probed) > len(probed):
            texts, options = _unzipped(each(_inline, texts, odd=odd), texts)
            options, origin = _without_closing_stop(options), "inline"
    return or_else(with_context(texts, table, layout, odd), ""), options, origin


def _unzipped(pairs: AnyArray, texts: AnyArray) -> tuple[AnyArray, AnyArray]:
    stems, options = (each(lambda pair, k=k: pair and pair[k], pairs) for k in (0, 1))
    return or_else(stems, texts), options


def _inline(question: str) -> tuple[str, Options]:
    if (found := split_inline(question)) is None:
        raise ValueError(
            "no options were found, in a column or as (A) ... (B) ... after the question. Name "
            f"their columns with {name_it('options')}."
        )
    return found[0], Options(checked_texts(found[1]), found[2])


def _with_texts_for_letters(question: str, options: Options | None) -> tuple[str, Options | None]:
    """Where the options are only letters, take their texts out of the question."""
    found = options and are_letters(options.texts) and split_inline(question)
    if options and found and len(found[1]) <= len(options.texts) and all(found[1]):
        return found[0], options._replace(texts=tuple(found[1]))
    return question, options


def _without_closing_stop(options: AnyArray) -> AnyArray:
    """Drop a full stop that ends every inline list, and so belongs to the sentence."""
    lists = [own.texts for own in options if own]
    if not all(x[-1].endswith(".") for x in lists) or all(x[0].endswith(".") for x in lists):
        return options
    return each(lambda x: x and x._replace(texts=(*x.texts[:-1], x.texts[-1][:-1] or ".")), options)


def _among_distractors(table: Table, layout: Layout, texts: AnyArray, odd: OddRows) -> AnyArray:
    golds = layout.get("gold", [])
    golds = [x for x in golds if re.search("(?i)correct|right|gold|true|best|chosen", x)] or golds
    if len(golds) != 1:
        raise ReadError(f"{table.name}: name the right option's column with {name_it('answer')}.")
    are_lists = squeezed(layout["distractors"][0]) in NAMES["distractors"]

    def mixed(question: str, right: Any, *wrong: Any) -> Options:
        if are_lists or isinstance(wrong[0], LISTS):
            wrong = parse_options(wrong[0], fewest=1).texts
        return shuffled(question, right, wrong)

    return each(mixed, texts, *table.cells([*golds, *layout["distractors"]]), odd=odd)


def _implied(table: Table, layout: Layout) -> Options | None:
    """Return the options that the answers imply, and keep only the columns that spell them."""
    for name in layout.get("gold", ()):
        if found := table.label_names.get(name) or _few_words(table, name):
            # Numbers beside the words count them in an order that the file does not give.
            words = [x for x in layout["gold"] if not _are_whole(table.columns[x])]
            layout["gold"] = words or [name]
            return Options(tuple(found))
    return None


def _are_whole(column: AnyArray) -> bool:
    return all(str(cell).strip("-.)").isdecimal() for cell in sample(column))


def _few_words(table: Table, name: str) -> list[str] | None:
    cells = [cell for cell in table.columns[name] if not is_blank(cell)]
    if any(isinstance(cell, (*LISTS, dict)) for cell in cells):
        return None
    counts, spelling = Counter[str](), dict[str, str]()
    for text, count in Counter(str(x).strip().removesuffix(".") for x in cells).most_common():
        if (key := folded(text)) not in NO_ANSWER - {"none"}:
            counts[key] += count
            spelling.setdefault(key, text)
    n = counts.total()
    nearest = max(_CLOSED_SETS, key=lambda names: sum(counts[word] for word in names))
    if n and sum(counts[word] for word in nearest) >= 0.98 * n:
        usual = next(iter(spelling.values()))
        style = str.upper if usual.isupper() else str.capitalize if usual.istitle() else str
        return [spelling.get(word) or style(word) for word in nearest]
    are_words = all(len(key) > 1 and not re.match(r"\W*\d|\W*\w\W*$", key) for key in counts)
    if not (are_words and 2 <= len(counts) <= min(_MOST_IMPLIED, n / 3)):
        return None
    warn(
        f"{table.name}: no options are listed, so the {len(counts)} answers that occur serve as "
        f"such: {brief(sorted(spelling.values()))}. Declare labels with classes= (--classes); for "
        f"free-form answers, say {name_it('options', [])}."
    )
    return sorted(spelling.values())


def _options_as_classes(
    table: Table, options: AnyArray, classes: list[Any] | None
) -> AnyArray | None:
    """Return the class of every option, unless the options are a pair to judge."""
    if classes is None:
        return None
    find = class_finder(classes)
    found = each(lambda own: own and tuple(map(find, own.texts)), options)
    if all(None not in own for own in found if own):
        return found
    if len(classes) < 2 or any(len(own) != 2 for own in found if own):
        raise ReadError(
            f"{table.name}: its questions have options of their own, which are not the classes. "
            f"Leave out classes, or say {name_it('options', [])}."
        )
    return None
