"""Joining the scores of several files."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from ..._data.arrays import AnyArray, Ints
from ..._data.fields import PER_ANSWER, object_column
from ..._data.labels import UNLABELLED
from ..._data.logits import Logits, replaced
from ..._data.values import pad_options
from ..._storage import limits
from ..._storage.errors import ReadError, brief
from ..._storage.logits_file import Scores
from ..._warnings import ReadWarning
from ..parsing.files import stem
from ..parsing.spellings import one_spelling, plain_id


class Part(NamedTuple):
    file: Path
    scores: Scores


def join(parts: Sequence[Part]) -> Scores:
    """Stack files of the same models, and join those of other models by id."""
    if len(parts) == 1:
        return parts[0].scores
    parts = _spelled_alike([_same_task(part, parts[0]) for part in parts])
    blocks = [part.scores.X for part in parts]
    as_text = all(part.scores.as_text for part in parts)
    if all(X.models == blocks[0].models and X.shape[1] == blocks[0].shape[1] for X in blocks):
        _doubt_repeats(*parts[:2])
        width = max(X.shape[2] for X in blocks)
        limits.check_shape(parts[0].file, sum(map(len, blocks)) * blocks[0].shape[1] * width, 1, 1)
        stacked: Any = np.concatenate(blocks)
        return Scores(stacked, np.concatenate([part.scores.gold for part in parts]), as_text)
    return Scores(*_by_id(parts), as_text)


def _doubt_repeats(first: Part, second: Part) -> None:
    """Warn where two files that would be stacked seem to hold the same questions."""
    one, other = (
        [np.asarray(column).tolist() for column in (X.ids, X.text_hashes, gold)]
        for X, gold, _ in (first.scores, second.scores)
    )
    if (X := first.scores.X).ids is not None and one == other:
        warnings.warn(
            f"{second.file}: has the same ids and models, {brief(X.models)}, as {first.file}, and "
            "is read as further questions. If those are two measures of one model, choose with "
            "columns={'score': ...} (--column score=...).",
            ReadWarning,
            stacklevel=2,
        )


def _same_task(part: Part, first: Part) -> Part:
    """Return a part with its classes in the first one's order."""
    (X, gold, as_text), model = part.scores, first.scores.X
    if X.match != model.match or set(X.classes or ()) != set(model.classes or ()):
        raise ReadError(
            f"{part.file}: holds another kind of task, or other classes, than {first.file}. Read "
            "them separately."
        )
    if X.classes is None or model.classes is None:
        return part
    moved = np.array([*map(model.classes.index, X.classes), UNLABELLED])
    return Part(part.file, Scores(X.with_classes(model.classes), moved[gold], as_text))


def _spelled_alike(parts: list[Part]) -> list[Part]:
    for field, what in (("models", "models' names"), ("domain", "domains")):
        known = [k for k, part in enumerate(parts) if getattr(part.scores.X, field) is not None]
        given = (name for k in known for name in getattr(parts[k].scores.X, field))
        names = iter(one_spelling(given, what, parts[0].file))
        for k in known:
            file, scores = parts[k]
            own = [next(names) for _ in getattr(scores.X, field)]
            X = replaced(scores.X, **{field: own if field == "models" else object_column(own)})
            parts[k] = Part(file, scores._replace(X=X))
    return parts


def question_ids(X: Logits) -> list[str] | None:
    """Return what tells the questions apart: their ids or, failing those, their texts' hashes."""
    given = X.text_hashes if X.ids is None else X.ids
    if given is None or any(key is None for key in given):
        return None
    return [plain_id(str(key)) for key in given]


def path_steps(parts: Sequence[Part]) -> list[tuple[str, ...]]:
    """Return each file's name, then its folder's, and so on outwards."""
    return [(stem(file), *file.absolute().parent.parts[::-1]) for file, _ in parts]


def varying_steps(paths: list[tuple[str, ...]]) -> list[int]:
    """Return the steps at which the paths differ, outermost first."""
    return [k for k, names in enumerate(zip(*paths, strict=False)) if len(set(names)) > 1][::-1]


def task_name(parts: Sequence[str], models: Sequence[str]) -> str:
    """Return what is left of some parts of a path without the models' names."""
    for model in models:
        word = rf"(?<![^\W_]){re.escape(model)}(?![^\W_])"
        parts = [re.sub(word, "", part).strip("_-. ") for part in parts]
    return "/".join(filter(None, parts))


def _keys(parts: Sequence[Part]) -> list[list[str]]:
    """Return each part's ids; where they start again in each task, with the task before them."""
    ids = []
    for file, (X, _, _) in parts:
        if X.models is None or (own := question_ids(X)) is None:
            raise ReadError(
                f"{file}: without ids and model names it cannot be joined to files of other "
                "models. Add them, or read it alone."
            )
        ids.append(own)
    if _answered_once(parts, ids):
        return ids
    by_task, paths = [], path_steps(parts)
    steps = varying_steps(paths)
    for (_, (X, _, _)), own, path in zip(parts, ids, paths, strict=True):
        task = task_name([path[k] for k in steps], X.models or ())
        tasks = [task] * len(X) if X.domain is None else X.domain
        by_task.append([f"{task}/{key}" for task, key in zip(tasks, own, strict=True)])
    # Two runs of one model are no tasks: only the names that other models have too are.
    owners: dict[str, set[str]] = {}
    for part, keys in zip(parts, by_task, strict=True):
        owners.setdefault("".join(keys[:1]), set()).update(part.scores.X.models or ())
    shared = sum(len(models) > 1 for models in owners.values()) > 1
    return by_task if shared and _answered_once(parts, by_task) else ids


def _answered_once(parts: Sequence[Part], keys: list[list[str]]) -> bool:
    by_model: dict[str, list[str]] = {}
    for part, own in zip(parts, keys, strict=True):
        X, column = part.scores.X, object_column(own)
        for model, answered in zip(X.models or (), X.answered.T, strict=True):
            by_model.setdefault(model, []).extend(column[answered])
    return all(len(set(own)) == len(own) for own in by_model.values())


def _by_id(parts: Sequence[Part]) -> tuple[Logits, AnyArray]:
    number: dict[str, int] = {}
    rows = [
        np.array([number.setdefault(key, len(number)) for key in keys], np.int64)
        for keys in _keys(parts)
    ]
    ids, blocks = object_column(list(number)), [part.scores.X for part in parts]
    models = list(dict.fromkeys(model for X in blocks for model in X.models or ()))
    width = max(X.shape[2] for X in blocks)
    limits.check_shape(parts[0].file, len(ids), len(models), width)
    facts = _facts(parts, rows, ids)
    gold = facts.pop("gold")
    shared = {**facts, "ids": ids if any(X.ids is not None for X in blocks) else None}
    columns = [_one_model(model, parts, rows, ids, width, shared) for model in models]
    joined: Any = np.concatenate(columns, axis=1)
    warn_if_unjoined(parts[0].file, joined)
    if not joined.free_form:
        gold = np.array([UNLABELLED if k is None else k for k in gold], np.int64)
    return joined, gold


def _facts(parts: Sequence[Part], rows: Sequence[Ints], ids: AnyArray) -> dict[str, Any]:
    """Return what the parts say of each question, and refuse those that disagree."""
    known: dict[str, tuple[AnyArray, Ints]] = {}  # Each fact, and which part first gave it
    for index, ((file, (X, gold, _)), at) in enumerate(zip(parts, rows, strict=True)):
        widths = X.shape[2] - X.has_option[:, ::-1].argmax(axis=1)
        heard = X.answered.any(axis=1)
        stated = {
            "gold": gold if X.free_form else np.where(gold == UNLABELLED, np.array(None), gold),
            "domain": X.domain,
            "group": X.groups,
            "choices": None if X.free_form else X.options,
            "options": None if X.free_form else np.where(heard, widths, np.array(None)),
            # A hash covers the options only where they are known, so the two kinds stay apart.
            "text" if X.options is None else "text or choices": X.text_hashes,
        }
        for name, column in stated.items():
            if column is None:
                continue
            values, sources = known.setdefault(
                name, (np.full(len(ids), None), np.full(len(ids), -1))
            )
            given = np.array([value is not None for value in column], bool)
            fresh = given & (sources[at] < 0)
            values[at[fresh]], sources[at[fresh]] = column[fresh], index
            if (differs := given & (values[at] != column)).any():
                row = differs.argmax()
                raise ReadError(
                    f"{file}, row {row}: question {brief(ids[at[row]])} differs in its {name} from "
                    f"{parts[sources[at[row]]].file}, so the two cannot be fused. Score the same "
                    "questions and options."
                )
    found = {name: values for name, (values, _) in known.items()}
    has_choices = "choices" in known and (known["choices"][1] >= 0).all()
    hashes = [found[name] for name in ("text or choices", "text") if name in found]
    return {
        "gold": found["gold"],
        "domain": found.get("domain"),
        "groups": found.get("group"),
        "options": found["choices"] if has_choices else None,
        "text_hashes": np.where(np.equal(hashes[0], np.array(None)), hashes[-1], hashes[0])
        if hashes
        else None,
    }


def _one_model(
    model: str,
    parts: Sequence[Part],
    rows: Sequence[Ints],
    ids: AnyArray,
    width: int,
    shared: dict[str, Any],
) -> Logits:
    """Return one model's answers to all the questions, missing where no file has them."""
    own = [
        (file, X[:, [model]], at)
        for (file, (X, _, _)), at in zip(parts, rows, strict=True)
        if model in (X.models or ())
    ]
    first = own[0][1]
    dtype = np.result_type(*(X.dtype for _, X, _ in own))
    fields = {**shared, "values": np.full((len(ids), 1, width), np.nan, dtype)}
    if first.free_form:
        fields["options"] = object_column([[] for _ in ids])
    counts = np.zeros(len(ids), int)
    for file, X, at in own:
        answered = X.answered[:, 0]
        np.add.at(counts, at[answered], 1)
        if counts.max() > 1:
            raise ReadError(
                f"{file}: model {brief(model)} answers question {brief(ids[counts.argmax()])} a "
                "second time. Remove one, or give them different ids or model names."
            )
        fields["values"][at[answered]] = pad_options(X.values, width)[answered]
        if X.free_form and X.options is not None:
            fields["options"][at[answered]] = X.options[answered]
        for name, unknown in PER_ANSWER.items():
            if (table := getattr(X, name)) is not None:
                fields.setdefault(name, np.full((len(ids), 1), unknown))[at] = table
    return replaced(first, **fields)


def warn_if_unjoined(source: object, X: Logits) -> None:
    """Warn where the models fall into groups that have no question in common."""
    answered = X.answered
    heard = np.flatnonzero(answered.any(axis=0))
    counts = answered[:, heard].astype(np.float32)
    _, group = connected_components(counts.T @ counts)
    if group.any() and X.models:
        first, other = X.models[heard[0]], X.models[heard[group.argmax()]]
        warnings.warn(
            f"{source}: {brief(first)} and {brief(other)} have no question in common, so each is "
            "missing wherever the other answers. Check the ids and names.",
            ReadWarning,
            stacklevel=2,
        )
