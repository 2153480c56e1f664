"""Recognising which columns of a table hold scores, and whose."""

import re
from contextlib import suppress
from typing import NamedTuple

from ..parsing.tables import squeezed
from ..questions.columns import NAMES, option_columns

_MODEL = ("model", "modelname", "modelid", "llm", "system")
_OPTION = ("option", "choice", "letter", "optionindex", "optionid")
_LOGS = ("logit", "logprob", "logprobability", "logprobabilities", "loglikelihood", "logp")
_PROBABILITIES = ("probability", "probabilities", "prob", "proba", "p")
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
_MODEL_AND_OPTION = re.compile(r"(.+?)[\s_:./|-]+([A-Za-z]|[0-9]{1,3})")


class ScoreLayout(NamedTuple):
    """Which columns hold scores. Names are as in the file."""

    model: str | None
    option: str | None
    scores: dict[str, tuple[str | None, str | None]]  # column: the model and option it stands for


def recognise_scores(names: list[str]) -> ScoreLayout | None:
    """Return the layout. For one unnamed model, its model column is one that the table lacks."""
    by_name = {squeezed(name): name for name in names}
    model, option, score = (
        next((by_name[name] for name in known if name in by_name), None)
        for known in (_MODEL, _OPTION, _SCALE_OF)
    )
    families = _families(names)
    measures = [name for name in _SCALE_OF if name in families]  # As in logit_A, which is no model.
    if not model and len(measures) < len(families) and not (score and option):
        return ScoreLayout(None, None, {n: x for family in families.values() for n, x in family})
    has_id, has_question = (by_name.keys() & set(NAMES[m]) for m in ("id", "question"))
    if not (model or has_id or has_question or measures):  # A title may read "Scores".
        return None
    owner = model or "model"
    if score and (option or squeezed(score).endswith("s")):  # One score a row, or a list of them
        return ScoreLayout(owner, option, {score: (None, None)})
    if measures:
        return ScoreLayout(owner, None, {n: (None, k) for n, (_, k) in families[measures[0]]})
    if has_question and not model:  # A, B, ... are then its options, even if they are numbers.
        return None
    with suppress(ValueError):
        if run := option_columns(by_name):
            return ScoreLayout(owner, None, {by_name[n]: (None, str(k)) for k, n in enumerate(run)})
    if families:
        columns = {n: (None, mark) for family in families.values() for n, (_, mark) in family}
        return ScoreLayout(owner, None, dict(columns))
    return ScoreLayout(owner, None, {score: (None, None)}) if score else None


def stated_scale(layout: ScoreLayout) -> str | None:
    """Return "logits" or "probabilities" if a header such as logprob or p_A says which."""
    name = next(iter(layout.scores))
    match = _MODEL_AND_OPTION.fullmatch(name.strip()) if layout.model else None
    return _SCALE_OF.get(squeezed(name)) or _SCALE_OF.get(squeezed(match[1] if match else ""))


def _families(names: list[str]) -> dict[str, list[tuple[str, tuple[str, str]]]]:
    """Group names such as llama_A and llama_B, each with its two parts, by their squeezed start."""
    groups: dict[str, list[tuple[str, tuple[str, str]]]] = {}
    for name in names:
        if match := _MODEL_AND_OPTION.fullmatch(name.strip()):
            groups.setdefault(squeezed(match[1]), []).append((name, (match[1], match[2])))
    texts = (*_OPTION, "answer")
    return {
        start: group for start, group in groups.items() if len(group) > 1 and start not in texts
    }
