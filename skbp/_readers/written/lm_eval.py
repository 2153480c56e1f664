"""Logs of lm-evaluation-harness's generative tasks, written with ``--log_samples``."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..._storage.contents import reading
from ..parsing.tables import read_json, squeezed
from ..questions.columns import NAMES
from ..tools.lm_eval import run_of
from ..tools.runs import latest_runs
from .entries import Entry, Question, json_head, listed_options


def is_log(path: Path) -> bool:
    # A scored option's response is a pair in a list; a generated one is a text.
    head = json_head(path)
    generated = re.search(rb'"resps"\s*:\s*\[\s*\[\s*"', head) or b'"until"' in head
    return b'"doc_id"' in head and bool(generated)


def read(paths: list[Path]) -> Iterator[Entry]:
    for model, task, _, path in latest_runs(map(run_of, paths)):
        table = read_json(path)
        done = set()
        for row, record in enumerate(table.records):
            with reading(table.place(row), "an lm-eval sample"):
                # A question is logged once per filter, with the same replies.
                if (question := _question(task, record)).id not in done:
                    done.add(question.id)
                    for reply in record["resps"][0]:
                        yield Entry(table.place(row), question, model, reply)


def _question(task: str, record: dict[str, Any]) -> Question:
    doc = {squeezed(name): value for name, value in record["doc"].items()}
    requests, gold = record["arguments"], record.get("target")
    prompt = requests["gen_args_0"]["arg_0"] if isinstance(requests, dict) else requests[0][0]
    # A list of accepted answers is logged as its printed form.
    fields = [v for x in doc.values() for v in (x.values() if isinstance(x, dict) else [x])]
    gold = next((v for v in fields if isinstance(v, list) and str(v) == gold), gold)
    if str(gold).isdecimal() and isinstance(doc.get("choices"), list):
        gold = chr(ord("A") + int(str(gold)))
    options = listed_options(str(prompt), gold)

    def field(meaning: str) -> str | None:
        return next((doc[n] for n in NAMES[meaning] if isinstance(doc.get(n), str)), None)

    return Question(
        f"{task}/{record['doc_id']}", field("question"), options, gold, field("domain") or task
    )
