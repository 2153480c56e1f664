"""One model's scores for a table of questions: from the cache, or else from the model."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from .._data.arrays import Floats
from .._data.text import printable
from .backends import Batch, Request, Score
from .cache import ScoreCache, request_key
from .errors import ExtractionError
from .shards import score_all
from .specs import Member


class ModelRun:
    """Collects one model's scores. A question's rotations are averaged in log space."""

    def __init__(
        self, member: Member, questions: Sequence[str], options: Sequence[list[str]], strict: bool
    ) -> None:
        self.member, self.questions, self.options, self.strict = member, questions, options, strict
        counts = np.array([len(choices) for choices in options], dtype=int)
        self.shifts = {count: member.prompter.shifts(count) for count in set(counts.tolist())}
        self.values: Floats = np.where(
            np.arange(counts.max(initial=1)) < counts[:, None], 0.0, -np.inf
        )
        self.prompts_due = np.array([len(self.shifts[count]) for count in counts], dtype=int)
        self.first_failure: str | None = None
        self.counts = {"prompts_run": 0, "prompts_cached": 0, "tokens": 0}

    def run(self, cache: ScoreCache, n_jobs: int | None, progress: bool) -> Floats:
        """Return log-probabilities of shape (questions, options), NaN where the model failed."""
        identity, unreachable = self._identify(cache)
        if identity is not None:
            waiting = self._read_cached(cache, identity)
            cache.remember_identity(self.member.settings, identity)
            if waiting and unreachable:
                self._fail(None, unreachable)
            elif waiting:
                self._score(cache, waiting, n_jobs, progress)
        self.values[self.prompts_due > 0] = np.nan
        return self.values

    def _identify(self, cache: ScoreCache) -> tuple[str | None, Exception | None]:
        try:
            return self.member.backend.identity(), None
        except ImportError:
            raise
        except Exception as error:
            offline = isinstance(error, ConnectionError)
            identity = cache.recall_identity(self.member.settings) if offline else None
            if identity is None:
                self._fail(None, error)
            return identity, error

    def _request(self, row: int, shift: int) -> Request:
        return self.member.prompter.request(self.questions[row], self.options[row], shift)

    def _read_cached(self, cache: ScoreCache, identity: str) -> dict[bytes, list[tuple[int, int]]]:
        """Take in what is cached; return each other prompt's key with the places that await it."""
        waiting: dict[bytes, list[tuple[int, int]]] = {}
        for row, options in enumerate(self.options):
            for shift in self.shifts[len(options)]:
                key = request_key(identity, self._request(row, shift))
                waiting.setdefault(key, []).append((row, shift))
        for key, (log_probabilities, _) in cache.read(list(waiting)):
            self._add(waiting.pop(key), log_probabilities)
            self.counts["prompts_cached"] += 1
        return waiting

    def _score(
        self,
        cache: ScoreCache,
        waiting: dict[bytes, list[tuple[int, int]]],
        n_jobs: int | None,
        progress: bool,
    ) -> None:
        keys, places = list(waiting), list(waiting.values())
        name = printable(self.member.name)
        with tqdm(total=len(keys), desc=name, unit="prompt", disable=not progress) as bar:
            for batch in self._batches(places, n_jobs):
                finished: dict[bytes, Score] = {}
                failed = []
                for index, outcome in batch.items():
                    row = places[index][0][0]
                    checked = _checked(outcome, len(self.options[row]))
                    if isinstance(checked, Exception):
                        failed.append((row, checked))
                    else:
                        finished[keys[index]] = checked
                        self._add(places[index], checked[0])
                        self.counts["prompts_run"] += 1
                        self.counts["tokens"] += checked[1]
                cache.write(finished)
                bar.update(len(batch))
                if failed:
                    self._fail(*min(failed, key=lambda failure: failure[0]))
        if self.prompts_due.any():
            self._fail(None, RuntimeError("its back end left some prompts unanswered."))

    def _batches(self, places: list[list[tuple[int, int]]], n_jobs: int | None) -> Iterator[Batch]:
        try:
            yield from score_all(
                self.member.backend, lambda i: self._request(*places[i][0]), len(places), n_jobs
            )
        except ImportError:
            raise
        except Exception as error:
            self._fail(None, error)

    def _add(self, places: list[tuple[int, int]], shown: Sequence[float]) -> None:
        count = len(shown)
        share = 1 / len(self.shifts[count])
        for row, shift in places:
            in_order = [*shown[count - shift :], *shown[: count - shift]]
            self.values[row, :count] += [share * value for value in in_order]
            self.prompts_due[row] -= 1

    def _fail(self, row: int | None, error: Exception) -> None:
        place = "" if row is None else f" on row {row}"
        message = f"Model {self.member.name!r} failed{place}: {error}"
        if self.strict:
            raise ExtractionError(
                f"{message} To treat failures as missing answers, set on_error='missing'."
            ) from error
        self.first_failure = self.first_failure or message


def _checked(outcome: Any, n_options: int) -> Score | Exception:
    """Turn scores that are no measurement into a failure, so that they are never cached."""
    if isinstance(outcome, Exception):
        return outcome
    values, tokens = [float(value) for value in outcome[0]], int(outcome[1])
    valid = len(values) == n_options and all(value < math.inf for value in values)
    if not valid or max(values) == -math.inf:
        return ValueError(
            f"it gave the scores {values} for {n_options} options. If it overflowed in half "
            "precision, set its dtype to 'float32'."
        )
    return values, tokens
