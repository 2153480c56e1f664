"""What a run will take, what it took, and what went wrong in it."""

import warnings
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from .._data.logits import Logits
from .._warnings import MissingAnswerWarning, ScoreWarning
from .jobs import Job
from .pool import PoolRun
from .scoring import ScoreJob
from .writing import WriteJob

_LOW_LETTER_MASS = 0.05
_BYTES_PER_TOKEN = 4
_PROMPTS_PER_COUNT = 1024
_UNANSWERED = {
    "cut_off": "were cut off (raise max_tokens)",
    "refused": "were refused",
    "no_answer": "gave no clear answer (read them in replies_, then set template or parser)",
}
_NO_REPLIES = pd.DataFrame(columns=["row", "model", "sample", "status", "answer", "reply"])


def estimate_of(job: Job) -> dict[str, Any]:
    """Return what remains to be done for a job that has looked in the cache."""
    places = [first for first, *_ in job.waiting.values()]
    most_written = len(places) * job.style.max_tokens if isinstance(job, WriteJob) else 0
    read = places
    if isinstance(job, WriteJob) and not job.model.loader.remote:
        read = list(dict(places).items())  # A row's samples share the work on its prompt.
    tokens = 0
    for start in range(0, len(read), _PROMPTS_PER_COUNT):
        prompts = [job.request(place)[0] for place in read[start : start + _PROMPTS_PER_COUNT]]
        tokens += _count_tokens(job, prompts)
    first = next(iter(job.places()), None)
    return {
        "calls": len(places),
        "cached": job.counts["prompts_cached"],
        "tokens": tokens,
        "max_new_tokens": most_written,
        "first_prompt": None if first is None else job.request(first)[0],
    }


def _count_tokens(job: Job, prompts: list[str]) -> int:
    if job.model.offers("count_tokens") and job.model.error is None:
        with job.model.lock:
            return int(sum(job.model.backend.count_tokens(prompts)))
    return sum(len(prompt.encode(errors="replace")) // _BYTES_PER_TOKEN + 1 for prompt in prompts)


def report_of(run: PoolRun, X: Logits, order: Sequence[str]) -> pd.DataFrame:
    """Return a row for each column that ran, and warn of what its user should know."""
    rows = {}
    for name in filter(run.jobs.__contains__, order):
        job, mass, statuses = run.jobs[name], np.nan, Counter[str]()
        if isinstance(job, ScoreJob):
            values = job.values
            answered = ~np.isnan(values[:, 0])
            missing = sum(bool(job.options[row]) for row in np.flatnonzero(~answered).tolist())
            if job.prompter and answered.any() and run.task.name != "free-form":
                mass = float(np.exp(values[answered]).sum(axis=1).mean())
                _warn_of_mass(job, mass)
        else:
            cells = [[sample.status for sample in cell] for cell in run.readings[name]]
            missing = sum("answered" not in cell for cell in cells)
            statuses.update(chain(*cells))
            _warn_of_haste(job)
        _warn_of_missing(job, missing, statuses)
        rows[name] = {"letter_mass": mass, **job.counts, "missing": missing, "seconds": job.seconds}
        if run.readings:
            rows[name]["new_tokens"] = rows[name].pop("new_tokens", 0)
            rows[name].update({status: statuses[status] for status in _UNANSWERED})
        if run.task.name == "pairs":
            rows[name]["position_bias"] = _position_bias(X, name)
    return pd.DataFrame(list(rows.values()), index=list(rows))


def replies_of(run: PoolRun) -> pd.DataFrame:
    """Return a row for every sample that was asked for."""

    def shown(row: int, answer: Any) -> Any:
        is_position = run.task.name == "options" and answer is not None
        return run.options[row][answer] if is_position else answer

    records = [
        (row, name, number, sample.status, shown(row, sample.answer), sample.reply)
        for name, cells in run.readings.items()
        for row, cell in enumerate(cells)
        for number, sample in enumerate(cell)
    ]
    if not records:
        return _NO_REPLIES.copy()
    table = pd.DataFrame(records, columns=_NO_REPLIES.columns, dtype=object)
    return table.astype({"row": int, "sample": int})


def _position_bias(X: Logits, name: str) -> float:
    """Return how much more probability a judge gives the output shown first than the other."""
    both: Sequence[str] = [f"{name.rpartition(':')[0]}:{order}" for order in ("AB", "BA")]
    if not set(both) <= set(X.models or ()):
        return np.nan
    judge = X[:, both]
    if not (complete := judge.answered.all(axis=1)).any():
        return np.nan
    beliefs = softmax(judge.values[complete], axis=2)
    lead_of_first_output = beliefs[:, :, 0] - beliefs[:, :, 1]
    return float((lead_of_first_output[:, 0] - lead_of_first_output[:, 1]).mean() / 2)


def _warn_of_mass(job: ScoreJob, mass: float) -> None:
    if job.prompter and job.prompter.score == "letters" and mass < _LOW_LETTER_MASS:
        warnings.warn(
            f"Model {job.column.name!r} puts only {mass:.1%} of its probability on the option "
            "letters. Its ranking may still be good; if not, try chat, examples or a template.",
            ScoreWarning,
            stacklevel=5,
        )


def _warn_of_haste(job: Job) -> None:
    replies = job.replies.values() if isinstance(job, WriteJob) else ()
    hurried = sum(reply.cut_off and reply.belief is not None for reply in replies)
    if 2 * hurried > len(replies):
        warnings.warn(
            f"Model {job.column.name!r} reached max_tokens in {hurried} of {len(replies)} replies, "
            "and had to answer before it had finished reasoning. It may do better with more.",
            ScoreWarning,
            stacklevel=5,
        )


def _warn_of_missing(job: Job, missing: int, statuses: Counter[str]) -> None:
    if not missing and not job.failures:
        return
    reasons = list(job.failures)
    if parts := [f"{statuses[s]} {words}" for s, words in _UNANSWERED.items() if statuses[s]]:
        total = statuses.total()
        reasons.append(f"Of the {total} replies of model {job.column.name!r}, {', '.join(parts)}.")
    counted = f"{missing} of {len(job.questions)} answers are missing."
    if not missing:
        counted = f"{statuses['failed']} of {statuses.total()} samples are missing."
    warnings.warn(" ".join([counted, *reasons]), MissingAnswerWarning, stacklevel=5)
