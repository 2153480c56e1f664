"""The requests of one column: answered from the cache, or else by the model."""

import time
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from threading import Event
from typing import Any, NamedTuple

from tqdm.auto import tqdm

from .._data.text import printable
from ..backends import Refusal
from .cache import ReplyCache, ScoreCache, request_key
from .errors import ExtractionError, Halted
from .models import Model
from .shards import call_all
from .specs import Column

# A row, and which of its rotations or samples.
Place = tuple[int, int]


class RunSettings(NamedTuple):
    """The extractor's parameters that say how to run."""

    strict: bool
    n_jobs: int | None
    progress: bool


class Job(ABC):
    """Subclasses say what to request and where the outcomes go."""

    method: str  # The back end's.
    forgives_rows = False  # Whether a row's failure is a missing answer, whatever on_error says.

    def __init__(
        self, column: Column, model: Model, questions: Sequence[str], options: Sequence[list[str]]
    ) -> None:
        self.column, self.model, self.questions, self.options = column, model, questions, options
        self.waiting: dict[bytes, list[Place]] = {}  # Equal requests are made once.
        self.failures: list[str] = []  # The first of a row, and that of the whole model.
        self.counts = {"prompts_run": 0, "prompts_cached": 0, "tokens": 0}
        self.seconds = 0.0

    @abstractmethod
    def places(self) -> Iterable[Place]:
        """Yield every place that needs an outcome."""

    @abstractmethod
    def request(self, place: Place) -> Any:
        """Return the request for a place. Its first field is the text that the model reads."""

    @abstractmethod
    def key_parts(self, request: Any) -> Iterable[str]:
        """Return all of a request that changes its outcome."""

    @abstractmethod
    def accept(self, place: Place, outcome: Any) -> Any:
        """Count a fresh outcome and return it as it is stored, or an error if it is no good."""

    @abstractmethod
    def add(self, place: Place, outcome: Any) -> None:
        """Take in an outcome."""

    def look_up(self, cache: ScoreCache | ReplyCache) -> None:
        """Take in what is cached, and leave the rest waiting."""
        self.waiting = {}
        for place in self.places():
            key = self.key_of(self.key_parts(self.request(place)))
            self.waiting.setdefault(key, []).append(place)
        if self.model.identity is not None:
            for key, outcome in self.cached(cache):
                self._settle(key, outcome)
                self.counts["prompts_cached"] += 1

    def cached(self, cache: Any) -> Iterator[tuple[bytes, Any]]:
        """Yield the stored outcomes of the waiting requests."""
        yield from cache.read(list(self.waiting))

    def key_of(self, parts: Iterable[str]) -> bytes:
        identity = self.model.identity
        owner = str(identity) if self.method == "score" else f"{self.method}\0{identity}"
        return request_key([owner, *parts])

    def run(self, cache: ScoreCache | ReplyCache, settings: RunSettings, halt: Event) -> None:
        started = time.perf_counter()
        self.look_up(cache)
        if self.waiting and self.model.error:
            self.fail(self.model.error, settings.strict)
        elif self.waiting:
            name, total = printable(self.column.name), len(self.waiting)
            with tqdm(total=total, desc=name, unit="prompt", disable=not settings.progress) as bar:
                self._call(cache, settings, halt, bar)
        self.seconds = time.perf_counter() - started

    def fail(self, error: Exception, strict: bool, row: int | None = None) -> None:
        place = "" if row is None else f" on row {row}"
        message = printable(f"Model {self.column.name!r} failed{place}: {error}")
        if strict:
            raise ExtractionError(
                f"{message} To treat failures as missing answers, set on_error='missing' "
                "(--skip-errors)."
            ) from error
        self.failures.append(message)

    def _call(self, cache: Any, settings: RunSettings, halt: Event, bar: Any) -> None:
        keys, places = list(self.waiting), [first for first, *_ in self.waiting.values()]
        failed: list[tuple[int, Exception]] = []
        unheard, ending = len(keys), None
        strict_on_rows = settings.strict and not self.forgives_rows
        with closing(self._batches(places, settings, halt)) as batches:  # Frees the lock.
            for batch in batches:
                if isinstance(batch, Exception):
                    ending = batch
                    continue
                errors = self._take({keys[index]: out for index, out in batch.items()}, cache)
                failed.extend(errors)
                unheard -= len(batch)
                bar.update(len(batch))
                if strict_on_rows and not all(isinstance(error, Refusal) for _, error in errors):
                    halt.set()  # The loop goes on, to keep what is already under way.
        if failed:
            row, first = min(failed, key=lambda found: (isinstance(found[1], Refusal), found[0]))
            self.fail(first, strict_on_rows and not isinstance(first, Refusal), row)
        if ending is None and unheard > 0 and not halt.is_set():
            ending = RuntimeError("its back end left some prompts unanswered.")
        if ending is not None:
            self.fail(ending, settings.strict)

    def _take(self, outcomes: dict[bytes, Any], cache: Any) -> list[tuple[int, Exception]]:
        """Store and take in the good outcomes, and return the row and error of the others."""
        finished, failed = {}, []
        for key in filter(self.waiting.__contains__, outcomes):
            place, outcome = self.waiting[key][0], outcomes[key]
            if not isinstance(outcome, Exception):
                outcome = self.accept(place, outcome)
            if isinstance(outcome, Exception):
                failed.append((place[0], outcome))
            else:
                finished[key] = outcome
        if self.model.identity is not None:
            cache.write(finished)
        for key, outcome in finished.items():
            self._settle(key, outcome)
        self.counts["prompts_run"] += len(finished)
        return failed

    def _batches(
        self, places: list[Place], settings: RunSettings, halt: Event
    ) -> Generator[Any, None, None]:
        """Yield batches of outcomes and, if the whole model fails, its error last."""
        n_jobs = 1 if self.model.loader.remote else settings.n_jobs
        try:
            with self.model.running() as backend:
                yield from call_all(
                    backend,
                    self.method,
                    lambda i: self.request(places[i]),
                    len(places),
                    n_jobs,
                    halt,
                )
        except Halted:
            return
        except ImportError:
            raise
        except Exception as error:
            yield error

    def _settle(self, key: bytes, outcome: Any) -> None:
        for place in self.waiting.pop(key, []):
            self.add(place, outcome)
