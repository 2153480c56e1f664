"""Tables of written answers, as responses: wide, with a column per model, or long."""

import re
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from .._data.arrays import AnyArray, Floats
from .._storage import limits
from .._storage.errors import ReadError, brief
from .cells import (
    Columns,
    OddRows,
    as_name,
    distinct,
    each,
    is_null,
    number_or_nan,
    sample,
    squeezed,
)
from .items import (
    agreed_gold,
    checked_layout,
    header_of,
    holds_classes,
    is_verdict,
    resolver,
    stored_items,
    tidied,
    whole_rows,
)
from .options import letters
from .source import UNNAMED, Settings, Source
from .table import OtherContent, Table, refuse_many, warn, warn_of_odd_rows
from .vocabulary import (
    ASIDE,
    DESCRIPTIVE,
    EITHER,
    FALLBACKS,
    JUDGES,
    KNOWN,
    NAMES,
    Header,
    Layout,
    name_it,
    used_columns,
)
from .votes import holds_replies

_WRITTEN = ("answer", "reply")
_BESIDE_ANSWER = ("answerindex", "answeridx", "answerletter", "answernumber", "solution")
NAME_MODELS = "Name the columns, as in columns={'models': ['a', 'b']} (--column models=a,b)."


def answer_source(table: Table, settings: Settings, alone: bool) -> Source:
    table = tidied(whole_rows(table), settings.classes)
    layout, odd = answer_layout(table, settings, alone), OddRows()
    items = stored_items(table, layout, odd)
    if odd:
        raise table.error(min(odd), odd[min(odd)])
    if "options" not in items and "n_options" in layout:
        items["options"] = table.parsed(_counted, layout["n_options"])
    options = items.get("options")
    is_listed = settings.classes is not None or (options is not None and pd.notna(options).all())
    resolve = resolver(table, settings, options) if is_listed else None
    items["gold"] = agreed_gold(table, layout, resolve, odd, "gold")
    warn_of_odd_rows(odd, table.place)
    if "models" in layout:
        models = [name.strip() for name in layout["models"]]
        return Source(table, layout, items, _wide(table, layout, settings), models, is_wide=True)
    return Source(table, layout, items, *_long(table, layout, settings))


def _counted(cell: Any) -> Any:
    if not (is_null(cell) or 2 <= number_or_nan(cell) <= limits.MAX_OPTIONS):
        raise ValueError(f"the number of options is {brief(cell)}. Correct it.")
    return None if is_null(cell) else letters(int(number_or_nan(cell)))


def answer_layout(table: Table, settings: Settings, alone: bool) -> Layout:
    """Return the columns of each meaning. Among other files, a table may be one model's."""
    if table.is_log:
        return {name: [name] for name in table.columns}
    declared = dict(settings.columns)
    if fitted := [name for name in table.columns if name.strip() in settings.known_models]:
        declared = {"fitted": fitted, **declared} if "models" not in declared else declared
    if not alone and not set(map(squeezed, declared.get("gold", ()))) <= {
        *map(squeezed, table.columns)
    }:
        declared["gold"] = []  # Another file has the labels.
    with header_of(table, declared) as header:
        for key in [key for key, name in header.free.items() if is_verdict(table, name)]:
            del header.free[key]
        is_wide = bool(declared.get("models")) or "fitted" in declared
        for meaning in ("sample",) if is_wide else ("model", *_WRITTEN, "sample", "finish_reason"):
            header.take(meaning, NAMES[meaning])
        for meaning in ("confidence", "n_options"):
            header.take(meaning, NAMES[meaning])
        either = [header.free[key] for key in EITHER if key in header.free]
        if (
            header.layout.get("model") or is_wide
        ):  # Beside a judge, the model is the system that it judged.
            header.take("system", [*NAMES["model"], *NAMES["system"]], None)
        _take_options(header, table)
        header.take_item()
        header.take("id", FALLBACKS["id"])
    layout = checked_layout(table, header, settings)
    others = [x for x in table.columns if x in header.free.values() and _may_be_a_model(table, x)]
    others = [x for x in table.columns if x in others or x in layout.get("fitted", ())]
    if "model" in layout and not layout.keys() & {"id", "question"} and "domain" in layout:
        layout["id"] = layout.pop("domain")  # Crowdsourcing tools call an item a task.

    if "models" not in declared:
        _settle_answer(table, layout, settings, either, others, alone)
    elif "models" in layout and "answer" in layout:
        layout["gold"] = layout.pop("answer")
    if layout.keys() & set(_WRITTEN):
        return _long_layout(table, layout, settings, others)
    if "model" in layout:
        raise OtherContent(
            f"{table.name}: none of {brief(list(table.columns))} holds the models' answers. Name "
            f"it with {name_it('answer')}, or a column of whole replies as 'reply'."
        )
    return _wide_layout(table, layout, others, alone)


def _take_options(header: Header, table: Table) -> None:
    """Take columns such as A, B and C for options only if that leaves a question and a model."""
    free, layout = dict(header.free), dict(header.layout)
    header.free.pop("answers", None)
    header.take_options(strict=False)
    header.layout.pop("distractors", None)
    taken = header.layout.get("options", [])
    header.free = {key: name for key, name in free.items() if name not in taken}
    if len(taken) > 1 and "options" not in layout:
        rest = [
            x for key, x in header.free.items() if key not in KNOWN and _may_be_a_model(table, x)
        ]
        # As questions are written, A, B and C are capitals. As models are named, they seldom are.
        has_models = (
            len(rest) > 1
            or ("question" in free and taken[0] != "a")
            or layout.keys() & {"model", "models", "fitted", *_WRITTEN}
        )
        texts = {*NAMES["question"], *NAMES["context"]}
        if not (has_models and (len(taken[0]) > 1 or "question" in layout or texts & free.keys())):
            header.free, header.layout = free, layout


def _may_be_a_model(table: Table, name: str) -> bool:
    key = squeezed(name)
    if ASIDE.fullmatch(key) or DESCRIPTIVE.fullmatch(key) or key.endswith("confidence"):
        return False
    return name not in table.listed_fields


def _settle_answer(
    table: Table,
    layout: Layout,
    settings: Settings,
    either: list[str],
    others: list[str],
    alone: bool,
) -> None:
    """Settle whether a column such as "answer" or "response" holds what one model said."""
    declared, golds = settings.columns, layout.get("gold", [])
    voters = [name for name in others if holds_classes(table.columns[name], settings)]
    is_panel = "fitted" in layout or len(voters if settings.classes else others) > 1
    is_quiz = alone and "question" in layout and not golds
    if (
        "answer" in declared
        and "model" not in layout
        and (is_panel or is_quiz)
        and "gold" not in declared
    ):
        if golds and not alone:
            raise ReadError(
                f"{table.name}: {brief(declared['answer'])} could be the gold, or one model's "
                f"answers. Say {name_it('gold', declared['answer'])}; or keep 'answer', and say "
                "columns={'models': []} (--column models=)."
            )
        layout["gold"] = layout.pop("answer")
    elif len(voters) > 1 and not declared.keys() & {"model", *_WRITTEN}:
        if squeezed("".join(layout.get("model", ()))) in JUDGES.split():
            return _take_either(table, layout, either, others, alone)
        if "answer" in layout:
            raise ReadError(
                f"{table.name}: {brief(layout['answer'][0])} could hold the answers, but so could "
                f"{brief(voters)}. Say {name_it('answer', layout['answer'])} with columns="
                f"{{'models': []}}, or {name_it('models', [*layout['answer'], *voters])}."
            )
        # Beside a column per judge, these say what was judged.
        for meaning, becomes in (("model", "system"), ("reply", "judged")):
            layout |= {becomes: layout.pop(meaning)} if meaning in layout else {}
    elif "fitted" not in layout:
        _take_either(table, layout, either, others, alone)
    return None


def _take_either(
    table: Table, layout: Layout, either: list[str], others: list[str], alone: bool
) -> None:
    golds = [name for name in layout.get("gold", ()) if name not in either[:1]]
    if "answer" in layout:
        return
    if "model" in layout and not either and "reply" not in layout:  # As in MTurk's Answer.tone
        either = [
            x for x in table.columns if re.fullmatch(r"(?i)answer\..+|score|grade|decision", x)
        ]
        either = either if len(either) == 1 else []
    has_gold = any(squeezed(name) not in _BESIDE_ANSWER for name in golds)
    if not either:
        return
    if "model" in layout:
        is_own = has_gold or "reply" not in layout or not _is_shared(table, layout, either[0])
    else:  # A model's own file has no other answers, and a file of questions has texts.
        is_own = not (others or "reply" in layout)
        is_own = is_own and (has_gold or not (alone or "question" in layout))
    if is_own:
        layout["answer"], layout["gold"] = either[:1], golds


def _is_shared(table: Table, layout: Layout, name: str) -> bool:
    """Tell whether a long table's column is the same on all the rows of an item."""
    names = [*(layout.get("id") or layout.get("question", [])), *layout.get("key", ())]
    keys = table.cells([*names, *layout.get("system", ()), *layout.get("domain", ())])
    return bool(names) and len(distinct(*keys, table.columns[name])[1]) == len(distinct(*keys)[1])


def _long_layout(table: Table, layout: Layout, settings: Settings, others: list[str]) -> Layout:
    declared = settings.columns
    if "answer" in layout and "reply" in layout:
        is_judge = squeezed("".join(layout.get("model", ()))) in JUDGES.split()
        if "answer" not in declared and ("reply" in declared or settings.parser):
            del layout["answer"]
        elif is_judge and _is_shared(table, layout, layout["reply"][0]):
            layout["judged"] = layout.pop("reply")
        else:
            del layout["reply"]
    if others and "model" not in layout and not declared.keys() & set(_WRITTEN):
        written = layout.get("answer") or layout["reply"]
        warn(
            f"{table.name}: {brief(written[0])} is read as one model's answers, and "
            f"{brief(others)} are left out. If they are other models': {NAME_MODELS}"
        )
    return layout


def _wide_layout(table: Table, layout: Layout, others: list[str], alone: bool) -> Layout:
    is_known = bool(layout.pop("fitted", None))
    if "models" not in layout:
        if len(others) < (2 if alone and not is_known else 1):
            raise OtherContent(
                f"{table.name}: found no models' answers among {brief(list(table.columns))}. Give "
                f"a column per model, or name the one that holds them with {name_it('answer')}. "
                "For a file of questions, name models to run (--model)."
            )
        layout["models"] = others
        used = used_columns(layout)
        left = [x for x in table.columns if x not in used and not ASIDE.fullmatch(squeezed(x))]
        if left := [name for name in left if not squeezed(name).endswith("confidence")]:
            warn(f"{table.name}: {brief(left)} are left out, as they name no models. {NAME_MODELS}")
    limits.check_shape(table.name, len(table), len(layout["models"]), 1)
    index = next(iter(table.columns))
    is_index = squeezed(index) in ("column1", "unnamed0")  # As pandas writes it
    if is_index and not all(str(cell).isdecimal() for cell in sample(table.columns[index])):
        layout.setdefault("id", [index])
    return layout


def _wide(table: Table, layout: Layout, settings: Settings) -> Columns:
    n, names = len(table), layout["models"]
    responses: Columns = {
        "row": np.arange(n).repeat(len(names)),
        "model": np.tile(np.arange(len(names)), n),
        "value": np.stack(table.cells(names), axis=1).ravel(),
    }
    are_replies = [
        bool(settings.parser) or holds_replies(table.columns[x], settings) for x in names
    ]
    responses["is_reply"] = np.tile(are_replies, n)
    by_key = {squeezed(name): name for name in table.columns}
    stated = [by_key.get(f"{squeezed(name)}confidence") for name in names]
    if any(stated):
        layout["confidence"] = list(filter(None, stated))
        responses["confidence"] = np.stack([_confidence(table, x) for x in stated], axis=1).ravel()
    return _one_sample_each(table, layout, responses)


def _long(table: Table, layout: Layout, settings: Settings) -> tuple[Columns, list[str]]:
    names = np.full(len(table), UNNAMED, object)
    if "model" in layout:
        names = table.parsed(as_name, layout["model"][:1])
        if not table.is_log and (empty := pd.isna(names)).any():
            raise table.error(empty.argmax(), "the model's name is empty. Fill it in.")
    values = table.columns[(layout.get("answer") or layout["reply"])[0]]
    is_reply = "answer" not in layout or bool(settings.parser) or holds_replies(values, settings)
    responses: Columns = {"value": values, "is_reply": np.full(len(table), is_reply)}
    if "confidence" in layout:
        responses["confidence"] = _confidence(table, layout["confidence"][0])
    if "finish_reason" in layout:
        responses["finish_reason"] = table.columns[layout["finish_reason"][0]]
    # A failed request whose model is not known adds its item, and nothing else.
    rows = np.flatnonzero(pd.notna(names))
    model, first = distinct(names[rows])
    responses = {"row": rows, "model": model, **{k: x[rows] for k, x in responses.items()}}
    return _one_sample_each(table, layout, responses), names[rows][first].tolist()


def _one_sample_each(table: Table, layout: Layout, responses: Columns) -> Columns:
    """Give each item of a list in a cell its own response."""
    values, kinds = responses["value"], set(map(type, responses["value"]))
    if "sample" in layout:
        responses["sample"] = table.parsed(as_name, layout["sample"][:1])[responses["row"]]
    if kinds & {list, np.ndarray}:
        lists = [(list(x) or [None]) if isinstance(x, list | np.ndarray) else [x] for x in values]
        sizes = np.fromiter(map(len, lists), int)
        responses = {name: column.repeat(sizes) for name, column in responses.items()}
        responses["value"] = values = np.fromiter(chain.from_iterable(lists), object)
        responses["listed"] = np.arange(len(values)) - (np.cumsum(sizes) - sizes).repeat(sizes)
        kinds = set(map(type, values))
    if kinds & {list, dict}:
        at = next(k for k, value in enumerate(values) if isinstance(value, list | dict))
        raise table.error(responses["row"][at], f"{brief(values[at])} is no answer. Write text.")
    return responses


def _confidence(table: Table, name: str | None) -> Floats:
    def stated(cell: Any) -> float:
        if not (is_null(cell) or number_or_nan(cell) >= 0):
            raise ValueError(f"the confidence {brief(cell)} is no number from 0 up. Correct it.")
        return number_or_nan(cell)

    odd = OddRows()
    column: AnyArray = table.columns[name] if name else np.full(len(table), None)
    numbers = each(stated, column, odd=odd).astype(float)
    refuse_many(odd, len(table), table.place)
    warn_of_odd_rows(odd, table.place, "read without a confidence")
    return numbers
