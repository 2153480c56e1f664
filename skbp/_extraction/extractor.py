"""The transformer from questions to logits."""

import copy
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import pandas as pd
from joblib import effective_n_jobs
from platformdirs import user_cache_path
from sklearn.base import BaseEstimator, TransformerMixin

from .._answers.matching import Match
from .._data.kinds import TaskKind, declared_task
from .._data.logits import Logits
from .._data.questions import as_questions
from .._data.stored import Stored
from .jobs import RunSettings
from .models import Model
from .pool import PoolRun, prompter_for
from .reports import estimate_of, replies_of, report_of
from .specs import Column, ModelSpec, blamed_on, pool_columns


class LogitExtractor(Stored, TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Put questions or texts to several models, and collect what each one believes.

    A model scores the options or classes in one forward pass, or writes replies whose answers are
    counted. Models are loaded one at a time on each device, and only for prompts that the cache
    lacks. There is nothing to fit, and a pickle holds no weights.

    Parameters
    ----------
    models : list of str, path, dict or classifier
        Hub names, folders, or specs such as ``{"model": "google/flan-t5-base", "rotations": 2}``
        and ``{"model": "smol", "base_url": "http://127.0.0.1:8080/v1", "score": "generate"}``.
        With ``classes``, also fitted scikit-learn classifiers of texts. See :doc:`/extraction`.
    classes : list or dict, optional
        The labels or ratings that every row chooses from, or a dict from each to its description.
        ``X`` may then be plain texts.
    ordered : bool, default=False
        Whether the classes were given from low to high.
    instruction : str, optional
        What the task is. It opens every prompt.
    pairwise : bool, default=False
        Judge the two ``options`` of each row, in both orders. ``classes`` names the verdicts for
        the first, the second and, optionally, a tie; by default "A", "B" and "tie".
    match : {"text", "whole", "contains", "exact", "number", "math"} or callable, optional
        When two free-form answers are equal, as in :meth:`Logits.from_answers`. If it is given,
        models write their answers to questions that have no options. If they write without it,
        "text" is used. With "whole" or "contains", each reply is kept whole.
    cross_score : bool, default=False
        Let each local model that writes also score the answers of the whole pool, in a column of
        its own.
    cache : path, "auto" or None, default="auto"
        The folder of the per-question cache. "auto" is the platform's user cache; None keeps none.
    device : str, int or list of them, optional
        The torch device, or the GPU's number, for local models that name none. By default a GPU if
        there is one. Several are dealt out to the models in turn, and run side by side.
    batch_tokens : int, optional
        The most tokens in a batch, padding included. By default it suits the device.
    on_error : {"raise", "missing"}, default="raise"
        With "missing", a failing model or an over-long prompt gives a missing answer and a warning.
    keep_loaded : bool, default=False
        Keep every model in memory between calls, which suits repeated small calls.
    n_jobs : int, optional
        How many joblib workers share a local model's uncached prompts. Each loads its own copy.
    progress : bool, default=True
        Show a progress bar on standard error while a model runs.

    Attributes
    ----------
    report_ : DataFrame
        The latest call, by model: ``letter_mass`` (the mean probability that fell on the labels),
        ``prompts_run``, ``prompts_cached``, ``tokens`` (of the prompts run), ``missing`` questions
        and ``seconds``. If models wrote, also ``new_tokens`` and the replies that were ``cut_off``,
        ``refused`` or had ``no_answer``. For pairs, also each judge's ``position_bias``.
    replies_ : DataFrame
        Every written reply of the latest call: its ``row``, ``model``, ``sample``, ``status``,
        ``answer`` and the ``reply`` itself.

    See Also
    --------
    Logits.from_answers : For answers that you already have.
    parse_answer : Finds the answer in a reply.
    BPEnsembleClassifier : Fuses the result.

    Examples
    --------
    >>> from skbp import LogitExtractor
    >>> questions = [{"question": "What is frozen water called?", "options": ["steam", "ice"]}]
    >>> LogitExtractor(["google/flan-t5-small"], cache=None, progress=False).transform(questions)
    Logits(1 questions, 1 models, 2 options)
    """

    _transient = ("_loaded", "report_", "replies_")

    # For extractors that were pickled before these parameters existed.
    classes: Sequence[Any] | Mapping[Any, str] | None = None
    ordered = False
    instruction: str | None = None
    pairwise = False
    match: Match | None = None
    cross_score = False

    def __init__(
        self,
        models: Sequence[ModelSpec],
        *,
        classes: Sequence[Any] | Mapping[Any, str] | None = None,
        ordered: bool = False,
        instruction: str | None = None,
        pairwise: bool = False,
        match: Match | None = None,
        cross_score: bool = False,
        cache: str | os.PathLike[str] | None = "auto",
        device: str | int | Sequence[str | int] | None = None,
        batch_tokens: int | None = None,
        on_error: Literal["raise", "missing"] = "raise",
        keep_loaded: bool = False,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> None:
        self.models = models
        self.classes = classes
        self.ordered = ordered
        self.instruction = instruction
        self.pairwise = pairwise
        self.match = match
        self.cross_score = cross_score
        self.cache = cache
        self.device = device
        self.batch_tokens = batch_tokens
        self.on_error = on_error
        self.keep_loaded = keep_loaded
        self.n_jobs = n_jobs
        self.progress = progress

    @property
    def model_names(self) -> list[str]:
        """The name of each column of the result, as in ``Logits.models``."""
        return [column.name for column in self._columns()]

    @property
    def sources(self) -> list[str]:
        """The model behind each column. Views of a model, and both orders of a pair, share one."""
        return [column.source for column in self._columns()]

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Check the parameters. Nothing is learned or loaded."""
        task, columns = self._task(), self._columns()
        rows_decide = task.name == "options" and self._allows_free_form(columns)
        for column in columns:
            with blamed_on(column.name):
                model = Model(column.loader, None)
                if not rows_decide:
                    prompter_for(column, model, task)
        return self

    def transform(self, X: Any) -> Logits:
        """Return the log-probability that each model gives each option, class or answer.

        ``X`` is a DataFrame or a list of mappings with ``question`` and optionally ``options``,
        ``domain``, ``id`` and ``group``; or, where there are no options, plain texts.
        """
        return self._extract(X, None)

    def ask(self, X: Any, models: Sequence[str]) -> Logits:
        """Do as :meth:`transform` with only the named columns, or all those of a named model.

        On free-form questions, columns that score see the candidates of the named columns that
        write or, if there are none, of the whole pool.
        """
        return self._extract(X, models)

    def estimate(self, X: Any) -> pd.DataFrame:
        """Return what :meth:`transform` would take, by model, without running any.

        The columns are the ``calls`` to make, those already ``cached``, the ``tokens`` that the
        calls read, the ``max_new_tokens`` that they may write, and the ``first_prompt``. For a
        server, a token is taken as four bytes.
        """
        task, columns = self._task(), self._columns()
        with self._pool_run(X, task, columns) as run:
            scorers = run.plan(columns, columns)
            run.check_models()
            for job in run.jobs.values():
                job.look_up(run.cache_of(job))
            if scorers:
                # Until the replies are written, assume that every row will have a choice to make.
                pending = any(job.waiting for job in run.jobs.values())
                votes = None if pending else run.votes()
                guess = [["...", "…"]] * len(run.questions)
                for job in run.add_scorers(scorers, guess if votes is None else _candidates(votes)):
                    job.look_up(run.cache_of(job))
            rows = [estimate_of(run.jobs[column.name]) for column in columns]
        return pd.DataFrame(rows, index=[column.name for column in columns])

    def _extract(self, X: Any, names: Sequence[str] | None) -> Logits:
        task, columns = self._task(), self._columns()
        asked = columns if names is None else _named(columns, names)
        with self._pool_run(X, task, columns) as run:
            scorers = run.plan(asked, columns)
            run.check_models()
            run.run(list(run.jobs.values()))
            votes = run.votes()
            if scorers:
                run.run(run.add_scorers(scorers, _candidates(votes)))
        logits = run.logits(asked, votes)
        self.replies_ = replies_of(run)
        self.report_ = report_of(run, logits, [column.name for column in columns])
        return logits

    def _task(self) -> TaskKind:
        if self.on_error not in ("raise", "missing"):
            raise ValueError(f"on_error is {self.on_error!r}; use 'raise' or 'missing'.")
        if not isinstance(self.cache, str | os.PathLike | None):
            raise ValueError(f"cache is {self.cache!r}; use a folder, 'auto' or None.")
        if self.cross_score and (self.classes is not None or self.pairwise):
            raise ValueError("cross_score is for free-form answers. Drop it, or the fixed classes.")
        several_devices = isinstance(self.device, list | tuple) and len(self.device) > 1
        if several_devices and effective_n_jobs(self.n_jobs) > 1:
            raise ValueError(
                "A list of devices gives each model one of them, while n_jobs gives every worker a "
                "copy of each model. Use one or the other."
            )
        return declared_task(self.classes, self.ordered, self.pairwise, self.match)

    def _columns(self) -> list[Column]:
        return pool_columns(
            self.models,
            device=self.device,
            batch_tokens=self.batch_tokens,
            instruction=self.instruction,
            pairwise=self.pairwise,
            free_form=self.match is not None and self.classes is None and not self.pairwise,
            cross_score=self.cross_score,
        )

    def _allows_free_form(self, columns: Sequence[Column]) -> bool:
        """Writing is dear, so a forgotten ``classes`` or a misnamed column must not start it."""
        return self.match is not None or any(c.style.score == "generate" for c in columns)

    def _pool_run(self, X: Any, task: TaskKind, columns: Sequence[Column]) -> PoolRun:
        table = as_questions(X)
        if not self.keep_loaded:
            self.__dict__.pop("_loaded", None)
        return PoolRun(
            task.for_table(table, self._allows_free_form(columns)),
            table,
            user_cache_path("skbp") if self.cache == "auto" else self.cache,
            self.__dict__.setdefault("_loaded", {}) if self.keep_loaded else None,
            RunSettings(self.on_error == "raise", self.n_jobs, self.progress),
        )

    def __sklearn_clone__(self) -> Self:
        """Copy the classifiers among the models as they are; ``clone`` would unfit them."""
        return type(self)(**copy.deepcopy(self.get_params(deep=False)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array = False
        return tags


def _named(columns: list[Column], names: Sequence[str]) -> list[Column]:
    found = [
        [c for c in columns if c.name == name] or [c for c in columns if c.source == name]
        for name in ([] if isinstance(names, str) else names)
    ]
    if not found or not all(found):
        offered = [column.name for column in columns]
        raise ValueError(f"Cannot ask {names!r}; give a list of names from {offered}.")
    return [column for group in found for column in group]


def _candidates(votes: Logits | None) -> list[list[str]]:
    return [] if votes is None or votes.options is None else votes.options.tolist()
