"""Logs of lm-evaluation-harness, written with ``--log_samples``."""

import json
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from string import ascii_uppercase
from typing import Any, NamedTuple

from ..._data.arrays import Ints
from ..._data.logits import Logits
from ..._data.questions import text_hash
from ..._storage.contents import load_bytes
from ..._storage.errors import ReadError
from ..._warnings import ReadWarning
from ..parsing.files import stem, suffix
from ..parsing.odd_rows import OddRows, warn_of_odd_rows
from ..parsing.tables import Table, read_json
from ..questions.columns import NAMES, Layout, recognise
from ..questions.fields import flattened, label, parse_question
from ..questions.gold import READINGS, resolve_answers
from ..questions.inline import are_letters
from ..questions.options import LISTS, Options
from ..scores.sheet import ScoreSheet
from .runs import Run, latest_runs

_NEW_NAME = re.compile(r"samples_(.+)_(\d{4}-\d\d-\d\dT[\d.:-]+)")
# Up to 0.4.2: the model's arguments with "__" for "/" and "=", then "_" and the task.
_OLD_NAME = re.compile(r"(?:pretrained__)?(.*__[^_]*(?:_\d[^_]*)*|[^_]+)_(?!_)(.+)")
_POSITIONS = re.compile(r"\s*(\d+|\[[\d, ]*\])\s*")


class _Sample(NamedTuple):
    doc_id: str
    doc: str  # The record that the task read, in a form that can be compared
    doc_hash: str | None
    question: str | None
    subject: str | None
    shown: list[str]  # The continuations that were scored
    options: list[str]  # What they stand for: themselves or, if letters, the options' text
    scores: list[float]
    target: Any
    doc_answer: Any
    was_right: bool | None  # The log's own verdict, "acc"
    several_right: bool


class _Generative(ReadError):
    """The log holds generated text."""


def is_log(path: Path) -> bool:
    """Tell a log from a table of scores, by the field that every record starts with."""
    if suffix(path) not in (".jsonl", ".json"):
        return False
    head = load_bytes(path, first=1 << 20).replace(b"\0", b"")
    return b'"doc_id"' in head and (b'"arguments"' in head or b'resps"' in head)


def read_logs(paths: Sequence[Path], per_character: bool) -> tuple[Logits, Ints]:
    """Join logs across models by task and question."""
    sheet, refusals = ScoreSheet(), []
    reference: dict[str, tuple[str, _Sample]] = {}
    renamed: dict[tuple[str, str], Path] = {}
    for model, task, _, path in latest_runs(map(run_of, paths)):
        table = read_json(path)
        try:
            samples = _samples(table)
        except _Generative as error:
            refusals.append(error)
            continue
        rows = list(samples)
        if rows and not stem(path).startswith("samples_"):
            twin = renamed.setdefault((model, samples[rows[0]].doc), path)
            if twin != path:
                raise ReadError(
                    f"{path}: has the questions of {twin.name}, and its name does not tell its "
                    "model. Put each model's logs in a folder named after the model."
                )
        for row, gold in zip(rows, _golds(table, samples), strict=True):
            sample, place = samples[row], table.place(row)
            key = f"{task}/{sample.doc_id}"
            order = _alignment(sample, place, *reference.setdefault(key, (place, sample)))
            first = reference[key][1]
            facts: dict[str, Any] = {"id": key, "gold": None if gold is None else order.index(gold)}
            if sample is first:
                texts = None if are_letters(first.options) else first.options
                hashed = text_hash(first.question or first.doc, texts or ())
                facts |= {"domain": first.subject or task, "options": texts, "text": hashed}
            sizes = [max(len(text), 1) if per_character else 1 for text in sample.shown]
            sheet.add(place, key, {model: [sample.scores[k] / sizes[k] for k in order]}, **facts)
    if refusals and not sheet.questions:
        raise refusals[0]
    for refusal in refusals:
        warnings.warn(f"Skipped {refusal}", ReadWarning, stacklevel=3)
    return sheet.finish(str(paths[0]))


def run_of(path: Path) -> Run:
    """Return what a log's path says of it."""
    name, model, time = stem(path), path.absolute().parent.name, ""
    if new := _NEW_NAME.fullmatch(name):
        task, time = new[1], new[2]
    elif "__" in name and (old := _OLD_NAME.fullmatch(name)):
        model, task = old[1].split(",")[0], old[2]
    else:
        task = name.removeprefix("samples_")
    return Run(model.replace("__", "/"), task, time, path)


def _samples(table: Table) -> dict[int, _Sample]:
    """Return the samples by row. A question is logged once per filter, with the same scores."""
    samples, first_rows = {}, dict[tuple[str, str], int]()
    for row, record in enumerate(table.records):
        try:
            sample = _sample(record)
        except _Generative as error:
            raise _Generative(f"{table.name}: {error}") from None
        except (
            AttributeError,
            IndexError,
            KeyError,
            TypeError,
            ValueError,
            OverflowError,
        ) as error:
            problem = (
                f"not an lm-eval sample ({type(error).__name__}: {str(error)[:80]}). Log it again."
            )
            raise table.error(row, problem) from None
        if first_rows.setdefault((sample.doc_id, sample.doc), row) == row:
            samples[row] = sample
    return samples


def _sample(record: dict[str, Any]) -> _Sample:
    requests = record["arguments"]
    if isinstance(requests, dict):
        numbered = sorted(requests, key=lambda name: int(name.rpartition("_")[2]))
        requests = [(requests[name]["arg_0"], requests[name].get("arg_1")) for name in numbered]
    if len(requests) < 2 or not all(isinstance(request[1], str) for request in requests):
        raise _Generative(
            "a generative or perplexity task's log holds no scores of options. Run a task whose "
            "output_type is multiple_choice, or read its replies with read_answers."
        )
    replies = (
        [reply[0] for reply in record["resps"]] if "resps" in record else record["filtered_resps"]
    )
    pairs = list(zip(requests, replies, strict=True))
    # Mutual-information tasks score every option a second time, with no context.
    pairs = [pair for pair in pairs if pair[0][0]] or pairs
    shown = [request[1].removeprefix(" ") for request, _ in pairs]
    options = [text.strip() for text in shown]
    question, subject, texts = _about(record["doc"])
    letters = [text.strip("().") for text in options]
    if sorted(letters) == list(ascii_uppercase[: len(texts)]):
        options = [texts[ascii_uppercase.index(letter)].strip() for letter in letters]
    elif len(set(options)) == 1:  # As in WinoGrande, where the options are in the context.
        options = [str(request[0]).rpartition("\n")[2] for request, _ in pairs]
    doc = json.dumps(record["doc"], sort_keys=True)
    scores = [float(reply[0]) for _, reply in pairs]
    return _Sample(
        str(record["doc_id"]),
        doc,
        record.get("doc_hash"),
        question,
        subject,
        shown,
        options,
        scores,
        record.get("target"),
        next((record["doc"][n] for n in NAMES["answer"] if n in record["doc"]), None),
        {"1": True, "0": False}.get(str(record.get("acc")).removesuffix(".0")),
        _several_right(record, options),
    )


def _several_right(record: dict[str, Any], options: list[str]) -> bool:
    """Tell a task such as truthfulqa_mc2, which adds up the belief in all its true options."""
    if isinstance(share := record.get("acc"), str | float) and 0 < float(share) < 1:
        return True
    flags = (
        part.get("labels")
        for part in record["doc"].values()
        if isinstance(part, dict) and part.get("choices") == options
    )
    return any(isinstance(marks, LISTS) and list(marks).count(1) > 1 for marks in flags)


@lru_cache(maxsize=64)
def _layout(names: tuple[str, ...]) -> Layout:
    return recognise(names, {})


def _about(doc: dict[str, Any]) -> tuple[str | None, str | None, list[str]]:
    """Return the question, subject and options of a task's record, if its layout is known."""
    try:
        record = flattened(doc)
        layout = _layout(tuple(record))
        question, options, shuffled = parse_question(record, layout)
        return question, label(record, layout.domain), options.texts if shuffled is None else []
    except ValueError:
        return None, None, []


def _golds(table: Table, samples: dict[int, _Sample]) -> list[int | None]:
    logged = list(samples.values())
    options, rows = [Options(sample.shown) for sample in logged], list(samples)
    several = any(sample.several_right for sample in logged)
    fits = []
    for targets, allowed in [] if several else _readings(logged):
        odd = OddRows()
        with suppress(ReadError):
            fits.append((resolve_answers(targets, options, table.place, allowed, odd), odd))

    def merit(fit: tuple[list[int | None], OddRows]) -> tuple[int, int]:
        pairs = zip(logged, fit[0], strict=True)
        agreed = sum(s.was_right == (s.scores.index(max(s.scores)) == gold) for s, gold in pairs)
        return -len(fit[1]), agreed

    unlabelled: list[int | None] = [None] * len(logged)
    golds, odd = max(fits, key=merit, default=(unlabelled, {}))
    warn_of_odd_rows(odd, lambda row: table.place(rows[row]))
    if all(gold is None for gold in golds):
        reason = (
            "its questions have several right options" if several else "its targets name no option"
        )
        warnings.warn(
            f"{table.name}: {reason}, so it has no gold answers.", ReadWarning, stacklevel=4
        )
    return golds


def _readings(logged: list[_Sample]) -> list[tuple[list[Any], list[str]]]:
    """Return the gold answers as the log has them, with each way in which they could be meant."""
    if all(len(set(sample.shown)) == 1 for sample in logged):  # The target is their common ending.
        answers = [sample.doc_answer for sample in logged]
        has_verdicts = any(sample.was_right is not None for sample in logged)
        bases = [["zero-based"], ["one-based"]] if has_verdicts else []
        return [(answers, allowed) for allowed in (list(READINGS), *bases)]
    targets = [sample.target for sample in logged]
    if all(_POSITIONS.fullmatch(str(target)) for target in targets if target is not None):
        # Positions are logged as text, just as options are.
        return [(targets, ["zero-based"]), (targets, ["text"])]
    return [(targets, ["text"]), (targets, ["letter"])]


def _alignment(sample: _Sample, place: str, first_place: str, first: _Sample) -> list[int]:
    """Return where each of the first log's options is in this one."""
    if sample.doc == first.doc:
        same = None in (sample.doc_hash, first.doc_hash) or sample.doc_hash == first.doc_hash
    else:  # Shuffling the options rewrites the record, but not its question.
        same = sample.question is not None and sample.question == first.question
    if not same or sorted(sample.options) != sorted(first.options):
        raise ReadError(
            f"{place}: doc_id {sample.doc_id} has another question or other options than in "
            f"{first_place}, so the logs cannot be fused. Run every model on the same task version."
        )
    free = dict(enumerate(sample.options))
    order = []
    for text in first.options:
        order.append(next(k for k, option in free.items() if option == text))
        del free[order[-1]]
    return order
