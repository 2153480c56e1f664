"""Recognising which columns of a table hold scores, and whose."""

import re
from typing import NamedTuple

from .columns import NAMES, option_columns
from .tables import squeezed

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
    layout = _as_named(names)
    owners = [squeezed(model or "") for model, _ in layout.scores.values()] if layout else []
    if not all(owner in _SCALE_OF for owner in owners):  # In logit_A, "logit" is no model's name.
        return layout
    layout = _as_named([*names, "model"])
    has_id, has_question = (set(map(squeezed, names)) & set(NAMES[m]) for m in ("id", "question"))
    if layout is None or not (has_id or has_question or owners):  # A title may read "Scores".
        return None
    first = squeezed(next(iter(layout.scores)))
    is_list = first in _SCALE_OF and first.endswith("s")
    # Beside a question, A, B, ... are its options even if they are numbers, and "score" its marks.
    return layout if owners or layout.option or is_list or not has_question else None


def stated_scale(layout: ScoreLayout) -> str | None:
    """Return "logits" or "probabilities" if a header such as logprob or p_A says which."""
    name = next(iter(layout.scores))
    match = _MODEL_AND_OPTION.fullmatch(name.strip()) if layout.model else None
    return _SCALE_OF.get(squeezed(name)) or _SCALE_OF.get(squeezed(match[1] if match else ""))


def _as_named(names: list[str]) -> ScoreLayout | None:
    by_name = {squeezed(name): name for name in names}
    model, option, score = (
        next((by_name[name] for name in known if name in by_name), None)
        for known in (_MODEL, _OPTION, _SCALE_OF)
    )
    if model and score:
        return ScoreLayout(model, option, {score: (None, None)})
    if model:
        try:
            run = option_columns(by_name)
        except ValueError:
            run = []
        if run:
            return ScoreLayout(model, None, {by_name[n]: (None, str(k)) for k, n in enumerate(run)})
    split = {name: match for name in names if (match := _MODEL_AND_OPTION.fullmatch(name.strip()))}
    owners = [match[1] for match in split.values()]
    scores: dict[str, tuple[str | None, str | None]] = {
        name: (model or match[1], match[2])
        for name, match in split.items()
        if owners.count(match[1]) > 1 and squeezed(match[1]) not in (*_OPTION, "answer")
    }
    if model:  # Such as p_A, p_B beside a model column.
        scores = {name: (None, mark) for name, (_, mark) in scores.items()}
    return ScoreLayout(model, None, scores) if scores else None
