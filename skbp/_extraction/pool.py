"""One call of the extractor: from columns and rows to jobs, and from their outcomes to Logits."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from threading import Event
from typing import Any

import numpy as np
import pandas as pd

from .._data.kinds import TaskKind
from .._data.logits import Logits, replaced
from .._data.questions import question_hashes
from .cache import Folder, ReplyCache, ScoreCache
from .jobs import Job, RunSettings
from .lanes import run_side_by_side
from .models import Kept, Model
from .prompts import Prompter
from .scoring import ScoreJob
from .specs import Column, blamed_on
from .writing import Reading, WriteJob, mean_belief


def prompter_for(column: Column, model: Model, task: TaskKind) -> Prompter | None:
    """Return how to prompt a model, after checking that its back end can do that."""
    if model.is_classifier:
        if column.style.score == "generate":
            raise ValueError("it is a classifier, which cannot write. Drop score='generate'.")
        if column.view:
            raise ValueError(
                "it is a classifier, which reads no prompt, so another column would only repeat "
                "it. Give it no views and, with cross_score, score='text'."
            )
        return None
    letters_only = getattr(model.backend, "letters_only", False)
    scores_names = task.name == "classes" and (model.offers("score_names") or not letters_only)
    usual = "generate" if task.name == "free-form" else "text" if scores_names else "letters"
    prompter = Prompter(column.style, task, usual)
    if prompter.score == "generate" and not model.offers("generate"):
        raise ValueError("its back end cannot write replies; use score='letters' or 'text'.")
    if prompter.score == "text" and letters_only and not scores_names:
        raise ValueError("its back end cannot score text; use score='letters' or 'generate'.")
    return prompter


class PoolRun(ExitStack):
    """Holds the caches open. Every setting is checked before any model runs."""

    def __init__(
        self,
        task: TaskKind,
        table: pd.DataFrame,
        folder: Folder,
        kept: Kept | None,
        settings: RunSettings,
    ) -> None:
        super().__init__()
        self.task, self.table, self.folder = task, table, folder
        self.kept, self.settings = kept, settings
        self.questions: list[str] = table["question"].tolist()
        self.options = task.options_of(table)
        self.models: dict[str, Model] = {}
        self.jobs: dict[str, Job] = {}
        self.readings: dict[str, list[list[Reading]]] = {}
        self._prompters: dict[str, Prompter | None] = {}
        self._replies: dict[int, ReplyCache] = {}
        self._scores = self.enter_context(closing(ScoreCache(folder)))

    def plan(self, asked: Sequence[Column], pool: Sequence[Column]) -> list[Column]:
        """Make the jobs that can start at once. Return the columns that wait for candidates."""
        self._prepare(asked)
        scorers = [column for column in asked if not self._writes(column)]
        if self.task.name != "free-form":
            self._add_writers(asked)
            self.add_scorers(scorers, self.options)
            return []
        # A cascade saves nothing if the models that it has not asked yet must write.
        writers = pool if len(scorers) == len(asked) else asked
        self._prepare(writers)
        if not self._add_writers(writers):
            raise ValueError(
                "These questions have no options, so some model must write an answer. Give one "
                "score='generate'."
            )
        return scorers

    def add_scorers(self, columns: Sequence[Column], options: Sequence[list[str]]) -> list[Job]:
        for column in columns:
            model, prompter = self.models[column.loader.settings], self._prompters[column.name]
            self._check_letters(prompter, options)
            job = ScoreJob(column, model, self.task, prompter, self.questions, options)
            self.jobs[column.name] = job
        return [self.jobs[column.name] for column in columns]

    def cache_of(self, job: Job) -> ScoreCache | ReplyCache:
        return self._replies[job.style.max_tokens] if isinstance(job, WriteJob) else self._scores

    def check_models(self) -> None:
        """Raise for a misspelt name at once, not after the other models have run."""
        for job in self.jobs.values():
            if self.settings.strict and job.model.identity is None and job.model.error:
                job.fail(job.model.error, strict=True)

    def run(self, jobs: Sequence[Job]) -> None:
        def work(model: Model, halt: Event) -> None:
            for job in jobs:
                if job.model is model and not halt.is_set():
                    job.run(self.cache_of(job), self.settings, halt)
            model.release()

        run_side_by_side(list(dict.fromkeys(job.model for job in jobs)), work, self.settings.n_jobs)

    def votes(self) -> Logits | None:
        """Parse the replies, and return the columns that wrote, if any did."""
        jobs = self.jobs.items()
        self.readings = {name: job.readings() for name, job in jobs if isinstance(job, WriteJob)}
        if not self.readings or not self.questions:
            return None
        rows = zip(*self.readings.values(), strict=True)
        answers = [[[sample.answer for sample in cell] for cell in row] for row in rows]
        fields: dict[str, Any] = {"match": self.task.match}
        if self.task.name != "free-form":
            fields = self.task.logits_fields(self.options)
        return Logits.from_answers(answers, models=list(self.readings), **fields)

    def logits(self, asked: Sequence[Column], votes: Logits | None) -> Logits:
        """Return the asked columns, with everything that is known about the rows."""
        names = [column.name for column in asked]
        fields = self.task.logits_fields(self.options)
        if votes is not None and votes.free_form:
            fields = {"options": votes.options, "match": votes.match}
        width = len(self.task.classes) or max(map(len, self.options), default=1)
        values = np.empty((len(self.table), len(names), width if votes is None else votes.shape[2]))
        n_samples = np.zeros(values.shape[:2], dtype=int)
        for position, name in enumerate(names):
            if isinstance(job := self.jobs[name], ScoreJob):
                values[:, position] = job.values
            elif votes is not None:
                column = votes[:, [name]]
                values[:, position], n_samples[:, position] = column[:, 0], column.n_samples[:, 0]
                for row, belief in enumerate(map(mean_belief, self.readings[name])):
                    if belief is not None:
                        values[row, position, : len(belief)] = belief
        fields |= row_fields(self.task, self.table)
        X = Logits(
            values,
            models=names,
            n_samples=n_samples if set(names) & set(self.readings) else None,
            **fields,
        )
        sources = [column.source for column in asked]
        return X if sources == names else replaced(X, sources=sources)

    def _prepare(self, columns: Sequence[Column]) -> None:
        for column in columns:
            if column.name in self._prompters:
                continue
            with blamed_on(column.name):
                if (model := self.models.get(column.loader.settings)) is None:
                    model = self.models[column.loader.settings] = Model(column.loader, self.kept)
                    model.identify(self._scores)
                self._prompters[column.name] = prompter_for(column, model, self.task)

    def _writes(self, column: Column) -> bool:
        prompter = self._prompters[column.name]
        return prompter is not None and prompter.score == "generate"

    def _add_writers(self, columns: Sequence[Column]) -> bool:
        for column in columns:
            prompter, limit = self._prompters[column.name], column.style.max_tokens
            if prompter is None or not self._writes(column):
                continue
            self._check_letters(prompter, self.options)
            if limit not in self._replies:
                self._replies[limit] = self.enter_context(closing(ReplyCache(self.folder, limit)))
            model = self.models[column.loader.settings]
            self.jobs[column.name] = WriteJob(column, model, prompter, self.questions, self.options)
        return bool(self.jobs)

    @staticmethod
    def _check_letters(prompter: Prompter | None, options: Sequence[list[str]]) -> None:
        if prompter and options:
            row = int(np.argmax([len(offered) for offered in options]))
            prompter.check_letters(len(options[row]), f"Row {row}")


def row_fields(task: TaskKind, table: pd.DataFrame) -> dict[str, Any]:
    """Return the arguments of ``Logits`` that need no model."""
    columns = {"domain": "domain", "ids": "id", "groups": "group", "picked": "picked"}
    fields = {name: table[column].to_numpy() for name, column in columns.items() if column in table}
    return {**fields, "text_hashes": question_hashes(table), "texts": task.texts_of(table)}
