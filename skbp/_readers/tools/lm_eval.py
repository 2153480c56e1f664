"""Logs of lm-evaluation-harness, written with ``--log_samples``: scores of options, or replies."""

import json
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from string import ascii_uppercase
from typing import Any

import numpy as np

from ..._data.arrays import AnyArray
from ..._data.fields import object_column
from ..._storage.contents import reading
from ..._storage.errors import ReadError
from ..cells import OddRows
from ..documents import nested_table
from ..files import stem
from ..gold import option_positions
from ..items import item_names
from ..options import Options, are_letters
from ..questions import question_layout, questions_and_options
from ..source import FORMATS, Settings
from ..table import Table, warn, warn_of_odd_rows
from ..vocabulary import NAMES
from .logs import Record, Run, json_document, json_lines, latest_runs, listed_options, log_table

_NEW_NAME = re.compile(r"samples_(.+)_(\d{4}-\d\d-\d\dT[\d.:-]+)")
# Up to 0.4.2: the model's arguments with "__" for "/" and "=", then "_" and the task.
_OLD_NAME = re.compile(r"(?:pretrained__)?(.*__[^_]*(?:_\d[^_]*)*|[^_]+)_(?!_)(.+)")
_POSITIONS = re.compile(r"\s*(\d+|\[[\d, ]*\])\s*")


def is_log(path: Path, head: bytes) -> bool:
    return b'"doc_id"' in head and (b'"arguments"' in head or b'resps"' in head)


def read(paths: list[Path], settings: Settings) -> Iterator[Table]:
    hashes: dict[tuple[str, str], Any] = {}
    first_docs: dict[tuple[str, str], Path] = {}
    for model, task, _, path in latest_runs(_runs(paths)):
        with reading(path, "an lm-eval log"):
            # A question is logged once per filter, with the same responses.
            found = {(x["doc_id"], _doc(x)): (line, x) for line, x in reversed(json_lines(path))}
            lines, samples = zip(*sorted(found.values(), key=lambda pair: pair[0]), strict=True)
            records = _records(path, list(lines), list(samples), settings.per_character)
        for line, sample, record in zip(lines, samples, records, strict=True):
            record |= {"id": f"{task}/{sample['doc_id']}", "model": model}
            record["domain"] = record["domain"] or task
            own = sample.get("doc_hash")
            if own and hashes.setdefault((record["id"], _doc(sample)), own) != own:
                raise ReadError(
                    f"{path}, line {line}: its doc_hash differs from another log's, so the logs "
                    "cannot be fused. Run every model on the same version of the task."
                )
        twin = first_docs.setdefault((model, _doc(samples[0])), path)
        if twin != path and not stem(path).startswith("samples_"):
            raise ReadError(
                f"{path}: has the questions of {twin.name}, and its name does not tell its model. "
                "Put each model's logs in a folder named after the model."
            )
        yield log_table(path, records, lines)


def _doc(sample: Record) -> str:
    return json.dumps(sample["doc"], sort_keys=True, ensure_ascii=False)


def _runs(paths: list[Path]) -> list[Run]:
    """Return each log's model and task.

    With ``--output_path x.json``, all models' logs share a folder, and only the summary with the
    same time in its name says whose each is.
    """
    runs, summaries = [], {}
    for path in paths:
        name, model, time = stem(path), path.absolute().parent.name, ""
        task = name.removeprefix("samples_")
        if new := _NEW_NAME.fullmatch(name):
            task, time = new[1], new[2]
            for file in path.parent.glob(f"*_{time}.json"):
                with suppress(ValueError, AttributeError):
                    title = file.name.removesuffix(f"_{time}.json")
                    summaries[path] = json_document(file).get("model_name") or title, title
        elif "__" in name and (old := _OLD_NAME.fullmatch(name)):
            model, task = old[1].split(",")[0], old[2]
        runs.append(Run(model.replace("__", "/"), task, time, path))

    def model_of(run: Run) -> str:
        model, title = summaries.get(run.path, (run.model, "results"))
        beside = {own for path, own in summaries.items() if path.parent == run.path.parent}
        if title == "results" and len(beside) < 2:
            return run.model
        # One model under two titles has run with two settings.
        return title if sum(name == model for name, _ in beside) > 1 else str(model)

    return [run._replace(model=model_of(run)) for run in runs]


def _records(
    path: Path, lines: list[int], samples: list[Record], per_character: bool
) -> list[Record]:
    questions, options, domains = _about([sample["doc"] for sample in samples])
    requests = list(map(_requests, samples))
    if any(len(own) < 2 or not all(isinstance(x[1], str) for x in own) for own in requests):
        rows = zip(samples, requests, questions, domains, strict=True)
        return [_written(x, own[0][0]) | {"question": q, "domain": d} for x, own, q, d in rows]
    records, continuations, picks = [], [], []
    for sample, own, question, listed, domain in zip(
        samples, requests, questions, options, domains, strict=True
    ):
        replies = [x[0] for x in sample["resps"]] if "resps" in sample else sample["filtered_resps"]
        scored = [(*request, float(reply[0])) for request, reply in zip(own, replies, strict=True)]
        # Mutual-information tasks score every option a second time, with no context.
        contexts, endings, scores = zip(*[x for x in scored if x[0]] or scored, strict=True)
        shown = tuple(text.removeprefix(" ") for text in endings)
        sizes = [max(len(text), 1) if per_character else 1 for text in shown]
        continuations.append(Options(shown))
        picks.append(int(np.argmax(scores)))
        records.append({
            "question": question or _doc(sample),
            "options": _option_texts(contexts, shown, listed),
            "domain": domain,
            "logits": np.divide(scores, sizes),
        })  # fmt: skip
    golds = _golds(path, lines, samples, object_column(continuations), picks)
    return [record | {"gold": gold} for record, gold in zip(records, golds, strict=True)]


def _option_texts(
    contexts: Sequence[Any], shown: Sequence[str], listed: Options | None
) -> list[str] | None:
    texts = [text.strip() for text in shown]
    marks = [text.strip("().") for text in texts]
    if listed and listed.right is None and sorted(marks) == [*ascii_uppercase[: len(listed.texts)]]:
        texts = [listed.texts[ascii_uppercase.index(mark)].strip() for mark in marks]
    elif len(set(texts)) == 1:  # As in WinoGrande, where the options are in the context.
        texts = [str(context).rpartition("\n")[2] for context in contexts]
    return None if are_letters(texts) else texts


def _requests(sample: Record) -> list[Any]:
    requests = sample["arguments"]
    if isinstance(requests, list):
        return [request[:2] for request in requests]
    numbered = sorted(requests, key=lambda name: int(name.rpartition("_")[2]))
    return [(requests[name]["arg_0"], requests[name].get("arg_1")) for name in numbered]


def _about(docs: list[Record]) -> tuple[AnyArray, AnyArray, AnyArray]:
    """Return the questions, options and subjects of a task's records, if their layout is known."""
    unknown, settings = np.full(len(docs), None), Settings({})
    with suppress(ValueError), warnings.catch_warnings(action="ignore"):
        table = nested_table("", "", range(len(docs)), docs)
        if len(table) == len(docs):
            layout = question_layout(table, settings)
            questions, options, _ = questions_and_options(table, layout, settings, {})
            domains = item_names(table, layout).get("domain", unknown)
            return questions, unknown if options is None else options, domains
    return unknown, unknown, unknown


def _written(sample: Record, prompt: Any) -> Record:
    doc, gold = sample["doc"], sample.get("target")
    # A list of accepted answers is logged as its printed form.
    fields = [v for x in doc.values() for v in (x.values() if isinstance(x, dict) else [x])]
    gold = next((v for v in fields if isinstance(v, list) and str(v) == gold), gold)
    if str(gold).isdecimal() and isinstance(doc.get("choices"), list):
        gold = chr(ord("A") + int(str(gold)))
    return {"options": listed_options(str(prompt), gold), "gold": gold, "reply": sample["resps"][0]}


def _golds(
    path: Path, lines: list[int], samples: list[Record], shown: AnyArray, picks: list[int]
) -> AnyArray:
    """Read the targets in the way that fits most, and that agrees best with the log's verdicts."""

    def place(row: int) -> str:
        return f"{path}, line {lines[row]}"

    several = any(map(_has_several_right, samples, shown))
    verdicts = [{"1": True, "0": False}.get(str(x.get("acc")).removesuffix(".0")) for x in samples]
    targets = object_column([sample.get("target") for sample in samples])
    readings: list[tuple[str, ...]] = [("text",), ("letter",)]
    if all(len(set(own.texts)) == 1 for own in shown):  # The target is their common ending.
        answers = ((x["doc"][name] for name in NAMES["gold"] if name in x["doc"]) for x in samples)
        targets = object_column([next(own, None) for own in answers])
        has_verdicts = any(verdict is not None for verdict in verdicts)
        readings = [FORMATS, ("zero-based",), ("one-based",)] if has_verdicts else [FORMATS]
    elif all(_POSITIONS.fullmatch(str(target)) for target in targets if target is not None):
        readings = [("zero-based",), ("text",)]  # Positions are logged as text, as options are.
    fits = []
    for formats in [] if several else readings:
        odd = OddRows()
        with suppress(ReadError):
            gold = option_positions(shown, formats, place, targets, odd)
            agreed = sum(x == (pick == k) for x, pick, k in zip(verdicts, picks, gold, strict=True))
            fits.append(((-len(odd), agreed), gold, odd))
    _, gold, odd = max(fits, key=lambda fit: fit[0], default=(0, np.full(len(samples), None), {}))
    warn_of_odd_rows(odd, place)
    if all(k is None for k in gold):
        why = "it has several right options" if several else "its targets name no option"
        warn(f"{path}: {why}, so it has no gold answers.")
    return gold


def _has_several_right(sample: Record, shown: Options) -> bool:
    """Tell a task such as truthfulqa_mc2, which adds up the belief in all its true options."""
    if isinstance(share := sample.get("acc"), str | float) and 0 < float(share) < 1:
        return True
    texts = [text.strip() for text in shown.texts]
    parts = [x for x in sample["doc"].values() if isinstance(x, dict) and x.get("choices") == texts]
    return any(list(part.get("labels") or ()).count(1) > 1 for part in parts)
