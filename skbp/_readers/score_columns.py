"""Which columns of a table hold scores, and whose, by their names."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from .._data.fields import spelling_key
from .._storage.errors import ReadError, brief
from .cells import number_or_nan, sample, squeezed
from .gold import class_finder
from .items import header_of
from .source import Settings
from .table import Table
from .vocabulary import (
    LOGS,
    MEASURE,
    NAMES,
    PROBABILITIES,
    Header,
    Layout,
    answer_as_gold,
    name_it,
    run_of,
)

WANTED = (
    "A table of scores has the columns id, model, option and score; or id, model, A, B, ...; or "
    f"one per model and option, such as llama_A. Name others with {name_it('score')}, and classes "
    "with classes= (--classes). For a file of questions, name models (--model)."
)
_PLAIN = [x + s for x in f"{LOGS}|{PROBABILITIES}|score|value".split("|") for s in ("", "s")]
_LOSS = re.compile(r"(?i)(^|[\W_])(nll|loss|ppl|perplexity)([\W_]|$)")
_GAP = re.compile(r"[\s_:./|(\[-]+")
_MARK = re.compile(r"[A-Za-z]|[0-9]{1,3}")
_GLUED = re.compile(rf"(?i)({'|'.join(_PLAIN)})((?-i:[A-Z])|[0-9]{{1,3}})")  # As in logitA
_INNER_MARK = re.compile(r"(?<![^\s_])(?:(?i:choice|option)_?)?([A-Z])(?:[\s_]+|$)")
_NO_MODELS = (*NAMES["option"], "answer", "unnamed", "text", "column", "response", "output")
_NO_MODELS += ("system", "model", "generator", "winnermodel", "sentence")

_Family = dict[str, tuple[str, str]]  # Each column, with the start of its name and its mark
_Owners = dict[str, tuple[str | None, str | None]]


class UnclearScores(ReadError):
    """A table holds scores, but its names leave open how to read them."""


class ScoreColumns(NamedTuple):
    layout: Layout  # Of the model, the option and the scores
    owners: _Owners  # The model and the option that each column stands for, where it does
    scale: str | None  # "logits" or "probabilities", where the header says which
    is_wide: bool  # Whether the columns name the models


def holds_scores(table: Table, settings: Settings) -> bool:
    """Tell scores from votes. The names decide, unless both could stand under them."""
    declared = settings.columns.keys()
    if settings.scale or declared & {"score", "option"}:
        return True
    if declared & {"models", "reply", "sample", "confidence", "finish_reason"}:
        return False
    try:
        found = score_columns(table, settings)
    except ReadError as error:  # Reading the table as the one or the other will say what is wrong.
        return isinstance(error, UnclearScores)
    if found is None or not set(settings.known_models).isdisjoint(found.owners):
        return False
    cells = [cell for name in found.owners for cell in sample(table.columns[name], 20)]
    if any(str(cell).startswith(("[", "{")) for cell in cells):
        return found.scale is not None or len(found.owners) == 1
    numbers = [x for x in map(number_or_nan, cells) if x == x]
    if 2 * len(numbers) <= len(cells) or (len(found.owners) == 1 and "option" not in found.layout):
        return False
    if found.scale or "option" in found.layout:
        return True
    n_models = len({model for model, _ in found.owners.values()})
    n_options = len(found.owners) / n_models
    if settings.match or (settings.classes and n_options != len(settings.classes)):
        return False
    # Under judge_1, judge_2, ..., whole numbers and ratings are votes.
    are_votes = all(map(float.is_integer, numbers)) or (settings.ordered and max(numbers) > 1)
    return not (are_votes and n_models == 1 and min(numbers) >= -1)


def score_columns(table: Table, settings: Settings) -> ScoreColumns | None:
    declared = answer_as_gold(settings.columns)
    with header_of(table, {m: x for m, x in declared.items() if m != "score"}) as header:
        model = header.take("model", [*NAMES["model"], "system"])
        option = header.take("option", NAMES["option"])
        try:
            if "score" in declared:
                owners, measure = _as_declared(table, header, declared["score"], settings.classes)
            else:
                owners, measure = _as_named(header, settings.classes)
        except UnclearScores as error:
            raise UnclearScores(f"{table.name}: {error}") from None
    if loss := next(filter(_LOSS.search, owners), None):
        raise UnclearScores(
            f"{table.name}: {brief(loss)} looks like a loss, where lower is better. Negate these "
            "scores and rename their columns."
        )
    is_wide, layout = all(map(all, owners.values())), {"score": list(owners)}
    if model and not is_wide:
        layout["model"] = model
    if option and not all(mark for _, mark in owners.values()):
        layout["option"] = option
    return ScoreColumns(layout, owners, _scale(measure), is_wide) if owners else None


def _as_named(header: Header, classes: Sequence[Any] | None) -> tuple[_Owners, str]:
    """Return the columns of scores, and the name of what they measure."""
    free, own = header.free, defaultdict(list, header.layout)
    families = _families(list(free.values())[::-1], classes)
    has_question = bool(header.take("question", NAMES["question"]))
    measure, score = _best_measure(families), _best_measure(free)
    if families and not (own["model"] or measure or (score and own["option"])):
        return _by_model(families)
    if score and (own["option"] or score.endswith("s")):  # One score a row, or a list of them
        return {free[score]: (None, None)}, score
    if measure:  # As in logit_A beside tokens_A, where neither is a model.
        return _of_one_model(families[measure]), measure
    run = _class_columns(list(free.values())[::-1], classes)
    if not run and has_question and not own["model"]:  # A, B, ... are its options, even if numbers.
        return {}, ""
    with suppress(ValueError):
        run = run or {free[key]: (None, f"#{k}") for k, key in enumerate(run_of(free))}
    if run:
        return run, ""
    if families:
        return _of_one_model(families[_only(list(families))]), ""
    return ({free[score]: (None, None)}, score) if score else ({}, "")


def _as_declared(
    table: Table, header: Header, declared: list[str], classes: Sequence[Any] | None
) -> tuple[_Owners, str]:
    """The user names one column, one per option or per model, or what several names start with."""
    start, own = squeezed("".join(declared)), defaultdict(list, header.layout)
    families = _families(list(header.free.values())[::-1], classes)
    if start in families and start not in map(squeezed, table.columns):
        return _of_one_model(families[start]), start
    names = Header(table.columns, {"score": declared or ["score"]}).layout["score"]
    if len(names) == 1 or own["option"]:
        return {name: (name if len(names) > 1 else None, None) for name in names}, start
    families = _families(names, classes)
    if sum(map(len, families.values())) < len(names):
        numbered: _Owners = {name: (None, f"#{k}") for k, name in enumerate(names)}
        return _class_columns(names, classes) or numbered, ""
    if len(families) > 1 and not own["model"]:
        return _by_model(families)
    start = _only(list(families))
    return _of_one_model(families[start]), start


def _scale(name: str) -> str | None:
    match = MEASURE.fullmatch(name)
    if match is None or match[3]:
        return None
    return "logits" if match[1] else "probabilities"


def _best_measure(names: Collection[str]) -> str | None:
    """Return logprob before prob, and either before a variant such as norm_logprob."""
    if plain := [name for name in _PLAIN if name in names]:
        return plain[0]
    variants = list(filter(MEASURE.fullmatch, names))[::-1]
    logs = [name for name in variants if _scale(name) == "logits"]
    return _only(logs or variants) if variants else None


def _only(candidates: list[str]) -> str:
    if len(candidates) > 1:
        raise UnclearScores(f"{brief(candidates)} could be scores. Choose with {name_it('score')}.")
    return candidates[0]


def _of_one_model(family: _Family) -> _Owners:
    return {name: (None, mark) for name, (_, mark) in family.items()}


def _by_model(families: dict[str, _Family]) -> tuple[_Owners, str]:
    """Each family is a model, but llama_logit and llama_prob are one model measured twice."""
    by_model: dict[str, dict[str, _Family]] = {}
    for family in families.values():
        start, _ = next(iter(family.values()))
        splits = ((start[: x.start()], squeezed(start[x.end() :])) for x in _GAP.finditer(start))
        model, measure = next((s for s in splits if MEASURE.fullmatch(s[1])), (start, ""))
        by_model.setdefault(model, {})[measure] = family
    owners: _Owners = {}
    best = {model: _best_measure(measures) or "" for model, measures in by_model.items()}
    for model, measures in by_model.items():
        for name, (start, mark) in measures[best[model]].items():
            owners[name] = (model if len(measures) > 1 else start, mark)
    scales = set(map(_scale, best.values()))
    if {"logits", "probabilities"} <= scales:
        raise UnclearScores("some models have logits, others probabilities. Put them in two files.")
    return owners, next(iter(best.values())) if len(scales) == 1 else ""


def _class_columns(names: Sequence[str], classes: Sequence[Any] | None) -> _Owners:
    find = class_finder(classes or ())
    found: _Owners = {name: (None, name) for name in names if find(name) is not None}
    return found if len(found) > 1 else {}


def _families(names: Sequence[str], classes: Sequence[Any] | None) -> dict[str, _Family]:
    """Group names such as llama_A and llama_B, or p_spam and p_ham, by their start."""
    find, groups = class_finder(classes or ()), dict[str, _Family]()
    for name in names:
        if find(name) is None and (found := _split(name.strip().rstrip(")]"), find)):
            # Punctuation may be all that tells two models apart: pythia-1.4b and pythia-14b.
            is_plain = MEASURE.fullmatch(squeezed(found[0])) or not re.search(r"\d\W\d", found[0])
            family = groups.setdefault((squeezed if is_plain else spelling_key)(found[0]), {})
            family[name] = next(iter(family.values()), found)[0], found[1]
    return {start: x for start, x in groups.items() if len(x) > 1 and start not in _NO_MODELS}


def _split(name: str, find: Any) -> tuple[str, str] | None:
    """Return the start and the mark of llama_A, A_logprob, logitA or llama_choiceA_probs."""
    splits = [(name[: gap.start()], name[gap.end() :]) for gap in _GAP.finditer(name, 1)]
    found = [split for split in splits if find(split[1]) is not None]
    found += [split for split in splits[-1:] if _MARK.fullmatch(split[1])]
    for mark, measure in splits:
        is_mark = _MARK.fullmatch(mark) or find(mark) is not None
        if is_mark and MEASURE.fullmatch(squeezed(measure)):
            found.append((measure, mark))
    if glued := _GLUED.fullmatch(name):
        found.append((glued[1], glued[2]))
    if inner := _INNER_MARK.search(name):
        found.append(((name[: inner.start()] + name[inner.end() :]).rstrip("_ "), inner[1]))
    return next((split for split in found if split[0]), None)
