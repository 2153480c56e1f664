"""Recognising which columns of a table hold scores, and whose."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ..._data.fields import spelling_key
from ..._storage.errors import brief
from ..parsing.tables import squeezed
from ..questions.columns import NAMES, name_it, option_columns
from ..questions.labels import class_finder

MEANINGS = (
    "model",
    "option",
    "score",
    "id",
    "question",
    "context",
    "options",
    "answer",
    "domain",
    "group",
)
_MODEL = ("model", "modelname", "modelid", "llm", "system", "checkpoint")
_OPTION = ("option", "choice", "letter", "optionindex", "optionid")
_LOGS = (
    *("logit", "logprob", "logprobability", "logprobabilities", "logp"),
    *("loglikelihood", "loglik", "ll"),
)
_PROBABILITIES = ("probability", "probabilities", "prob", "proba", "p")
# Best first.
_SCALE_OF = {
    name + plural: scale
    for names, scale in (
        (_LOGS, "logits"),
        (_PROBABILITIES, "probabilities"),
        (("score", "value"), None),
    )
    for name in names
    for plural in ("", "s")
}
_QUALIFIER = (
    "(?:norm|normed|normali[sz]ed|unnormali[sz]ed|raw|softmax|calibrated|avg|average|mean|sum|total"
    "|token|option|choice|class|label|pred|predicted)*"
)
_MEASURE = re.compile(f"{_QUALIFIER}({'|'.join(_SCALE_OF)}){_QUALIFIER}")
_GAP = re.compile(r"[\s_:./|(\[-]+")
_MARK = re.compile(r"[A-Za-z]|[0-9]{1,3}")
_GLUED = re.compile(rf"(?i)({'|'.join(_SCALE_OF)})((?-i:[A-Z])|[0-9]{{1,3}})")  # As in logitA
_INNER_MARK = re.compile(r"(?<![^\s_])(?:(?i:choice|option)_?)?([A-Z])(?:[\s_]+|$)")

_Family = dict[str, tuple[str, str]]  # Each column, with the two parts of its name


class ScoreLayout(NamedTuple):
    """Which columns hold scores. Names are as in the file."""

    model: str | None
    option: str | None
    scores: dict[str, tuple[str | None, str | None]]  # column: the model and option it stands for
    scale: str | None = None  # "logits" or "probabilities", where the header says which


def recognise_scores(
    names: Sequence[str], chosen: Mapping[str, list[str]], classes: Sequence[Any] | None
) -> ScoreLayout | None:
    """Return the layout. For one unnamed model, its model column is one that the table lacks.

    Raise ValueError if a chosen column is absent, or several could hold the scores.
    """
    by_name = {squeezed(name): name for name in names}
    model, option = (
        next(iter(named_columns(by_name, chosen.get(meaning), known)), None)
        for meaning, known in (("model", _MODEL), ("option", _OPTION))
    )
    taken = {squeezed(n) for meaning, group in chosen.items() if meaning != "score" for n in group}
    free = {key: name for key, name in by_name.items() if key not in taken}
    families = _families([name for name in names if squeezed(name) in free], classes)
    if "score" in chosen:
        return _as_chosen(chosen["score"], by_name, families, model, option, classes)
    # As in logit_A beside tokens_A, where neither is a model.
    measure, score = _best_measure(families), _best_measure(free)
    if families and not (model or measure or (score and option)):
        return _wide(families)
    has_id, has_question = (
        m in chosen or by_name.keys() & set(NAMES[m]) for m in ("id", "question")
    )
    run = _class_columns(list(free.values()), classes)
    if not (model or has_id or has_question or measure or run):  # A title may read "Scores".
        return None
    owner = model or "model"
    if score and (option or score.endswith("s")):  # One score a row, or a list of them
        return ScoreLayout(owner, option, {free[score]: (None, None)}, _scale(score))
    if measure:
        return ScoreLayout(owner, None, _of_one_model(families[measure]), _scale(measure))
    if not run and has_question and not model:  # A, B, ... are then its options, even if numbers.
        return None
    with suppress(ValueError):
        run = run or {free[name]: str(k) for k, name in enumerate(option_columns(free))}
    if run:
        return ScoreLayout(owner, None, {name: (None, mark) for name, mark in run.items()})
    if families:
        return ScoreLayout(owner, None, _of_one_model(families[_only(list(families))]))
    return ScoreLayout(owner, None, {free[score]: (None, None)}, _scale(score)) if score else None


def named_columns(
    by_name: Mapping[str, str], chosen: list[str] | None, known: Sequence[str]
) -> list[str]:
    """Return the columns that the user chose or, failing a choice, those with a known name."""
    if absent := [name for name in chosen or () if squeezed(name) not in by_name]:
        raise ValueError(f"no column {brief(absent[0])} in {brief(list(by_name.values()))}.")
    names = known if chosen is None else map(squeezed, chosen)
    return [by_name[name] for name in names if name in by_name]


def _as_chosen(
    chosen: list[str],
    by_name: dict[str, str],
    families: dict[str, _Family],
    model: str | None,
    option: str | None,
    classes: Sequence[Any] | None,
) -> ScoreLayout:
    """The user names one column, one column per option, or what several names start with."""
    owner, first = model or "model", squeezed("".join(chosen[:1]))
    if len(chosen) == 1 and first in families and first not in by_name:
        return ScoreLayout(owner, None, _of_one_model(families[first]), _scale(first))
    columns = named_columns(by_name, chosen or ["score"], ())
    if option and len(columns) > 1:  # A row per option, and so a column per model
        return ScoreLayout(owner, option, {name: (name, None) for name in columns})
    if len(columns) == 1:
        return ScoreLayout(owner, option, {columns[0]: (None, None)}, _scale(first))
    own = _families(columns, classes)
    if sum(map(len, own.values())) == len(columns):
        if len(own) > 1 and not model:
            return _wide(own)
        start = _only(list(own))
        return ScoreLayout(owner, None, _of_one_model(own[start]), _scale(start))
    marks = _class_columns(columns, classes) or {name: f"#{k}" for k, name in enumerate(columns)}
    return ScoreLayout(owner, None, {name: (None, mark) for name, mark in marks.items()})


def _scale(name: str) -> str | None:
    return _SCALE_OF[match[1]] if (match := _MEASURE.fullmatch(name)) else None


def _best_measure(names: Mapping[str, Any]) -> str | None:
    """Return logprob before prob, and either before a variant such as norm_logprob."""
    if plain := [name for name in _SCALE_OF if name in names]:
        return plain[0]
    variants = list(filter(_MEASURE.fullmatch, names))
    logs = [name for name in variants if _scale(name) == "logits"]
    return _only(logs or variants) if variants else None


def _only(candidates: list[str]) -> str:
    if len(candidates) > 1:
        raise ValueError(
            f"any of {brief(candidates)} could hold the scores. Choose with {name_it('score')}."
        )
    return candidates[0]


def _of_one_model(family: _Family) -> dict[str, tuple[str | None, str | None]]:
    return {name: (None, mark) for name, (_, mark) in family.items()}


def _wide(families: dict[str, _Family]) -> ScoreLayout:
    """Each family is a model, but llama_logit and llama_prob are one model measured twice."""
    by_model: dict[str, dict[str, _Family]] = {}
    for family in families.values():
        start, _ = next(iter(family.values()))
        splits = (
            (start[: gap.start()], squeezed(start[gap.end() :])) for gap in _GAP.finditer(start)
        )
        model, measure = next((s for s in splits if _MEASURE.fullmatch(s[1])), (start, ""))
        by_model.setdefault(model, {})[measure] = family
    scores: dict[str, tuple[str | None, str | None]] = {}
    scales = set()
    for model, measures in by_model.items():
        best = _best_measure(measures) or ""
        scales.add(_scale(best))
        for name, (start, mark) in measures[best].items():
            scores[name] = (model if len(measures) > 1 else start, mark)
    if {"logits", "probabilities"} <= scales:
        raise ValueError("some models have logits and others probabilities. Put them in two files.")
    return ScoreLayout(None, None, scores, scales.pop() if len(scales) == 1 else None)


def _class_columns(names: Sequence[str], classes: Sequence[Any] | None) -> dict[str, str]:
    find = class_finder(classes or ())
    found = {name: name for name in names if find(name) is not None}
    return found if len(found) > 1 else {}


def _families(names: Sequence[str], classes: Sequence[Any] | None) -> dict[str, _Family]:
    """Group names such as llama_A and llama_B, or p_spam and p_ham, by their squeezed start."""
    find = class_finder(classes or ())
    groups: dict[str, _Family] = {}
    for name in names:
        if classes and find(name) is not None:
            continue
        text = name.strip().rstrip(")]")
        splits = [(text[: gap.start()], text[gap.end() :]) for gap in _GAP.finditer(text, 1)]
        found = (
            [split for split in splits if classes and find(split[1]) is not None]
            or [split for split in splits[-1:] if _MARK.fullmatch(split[1])]
            or [  # As in A_logprob
                (measure, mark)
                for mark, measure in splits
                if _MEASURE.fullmatch(squeezed(measure))
                and (_MARK.fullmatch(mark) or find(mark) is not None)
            ]
            or _other_splits(text)
        )
        if found:
            # Punctuation may be all that tells two models apart: pythia-1.4b and pythia-14b.
            start = squeezed(found[0][0])
            is_plain = _MEASURE.fullmatch(start) or not re.search(r"\d\W\d", found[0][0])
            key = start if is_plain else spelling_key(found[0][0])
            family = groups.setdefault(key, {})
            family[name] = next(iter(family.values()), found[0])[0], found[0][1]
    texts = (*_OPTION, "answer", "unnamed", "text")
    return {start: x for start, x in groups.items() if len(x) > 1 and start not in texts}


def _other_splits(name: str) -> list[tuple[str, str]]:
    """Split a name such as logitA, A_llama or llama_choiceA_probs into its start and its mark."""
    if glued := _GLUED.fullmatch(name):
        return [(glued[1], glued[2])]
    if not (inner := _INNER_MARK.search(name)):
        return []
    start = (name[: inner.start()] + name[inner.end() :]).rstrip("_ ")
    return [(start, inner[1])] if start else []
