"""The transformer from questions to logits."""

import gc
import os
import time
import warnings
from collections.abc import Sequence
from contextlib import closing
from string import ascii_uppercase
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from platformdirs import user_cache_path
from sklearn.base import BaseEstimator, TransformerMixin

from .._data.arrays import Floats
from .._data.logits import Logits
from .._data.questions import as_questions, text_hash
from .._data.stored import Stored
from .backends import Backend
from .cache import ScoreCache
from .scoring import ModelRun
from .specs import Member, ModelSpec, build_member, pool_names

_LOW_LETTER_MASS = 0.05


class LogitExtractor(Stored, TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):
    """Score every option of every question with every model, in one forward pass each.

    Models are loaded one at a time, and only for prompts that the cache lacks. There is nothing to
    fit, and a pickle holds no weights.

    Parameters
    ----------
    models : list of str, path or dict
        Hub names, folders, or specs such as ``{"model": "google/flan-t5-base", "rotations": 2}``
        and ``{"model": "smol", "base_url": "http://127.0.0.1:8080/v1"}``. See :doc:`/extraction`.
    cache : path, "auto" or None, default="auto"
        The folder of the per-question cache. "auto" is the platform's user cache; None keeps none.
    device : str, optional
        The torch device of local models that name none. By default a GPU if there is one.
    batch_tokens : int, optional
        The most tokens in a batch, padding included. By default it suits the device.
    on_error : {"raise", "missing"}, default="raise"
        With "missing", a failing model or an over-long prompt gives a missing answer and a warning.
    keep_loaded : bool, default=False
        Keep every model in memory between calls, which suits repeated small calls.
    n_jobs : int, optional
        How many joblib workers share the uncached prompts. Each loads its own copy of a model.
    progress : bool, default=True
        Show a progress bar on standard error while a model runs.

    Attributes
    ----------
    report_ : DataFrame
        The latest call, by model: ``letter_mass`` (the mean probability that fell on the labels),
        ``prompts_run``, ``prompts_cached``, ``tokens`` (of the prompts run), ``missing`` questions
        and ``seconds``.

    Examples
    --------
    >>> from skbp import LogitExtractor
    >>> questions = [{"question": "What is frozen water called?", "options": ["steam", "ice"]}]
    >>> LogitExtractor(["google/flan-t5-small"], cache=None, progress=False).transform(questions)
    Logits(1 questions, 1 models, 2 options)
    """

    _transient = ("_loaded", "report_")

    def __init__(
        self,
        models: Sequence[ModelSpec],
        *,
        cache: str | os.PathLike[str] | None = "auto",
        device: str | None = None,
        batch_tokens: int | None = None,
        on_error: Literal["raise", "missing"] = "raise",
        keep_loaded: bool = False,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> None:
        self.models = models
        self.cache = cache
        self.device = device
        self.batch_tokens = batch_tokens
        self.on_error = on_error
        self.keep_loaded = keep_loaded
        self.n_jobs = n_jobs
        self.progress = progress

    @property
    def model_names(self) -> list[str]:
        """The name of each model, as in ``Logits.models``."""
        return pool_names(self.models)

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Check the parameters. Nothing is learned or loaded."""
        self._members(self.model_names)
        return self

    def transform(self, X: Any) -> Logits:
        """Return the log-probability that each model gives each option.

        ``X`` is a DataFrame or a list of mappings with ``question``, ``options`` and optionally
        ``domain`` and ``id``.
        """
        return self.ask(X, self.model_names)

    def ask(self, X: Any, models: Sequence[str]) -> Logits:
        """Do as :meth:`transform` with only the named models."""
        members = self._members(models)
        table = as_questions(X)
        questions, options = table["question"].tolist(), table["options"].tolist()
        counts = [len(choices) for choices in options]
        width = max(counts, default=1)
        lettered = any("{options}" in member.prompter.template for member in members)
        if lettered and width > len(ascii_uppercase):
            raise ValueError(
                f"Row {counts.index(width)} has {width} options, but there are only "
                f"{len(ascii_uppercase)} letters to label them. Give the models score='text'."
            )
        values = np.empty((len(table), len(members), width))
        report = {}
        folder = user_cache_path("skbp") if self.cache == "auto" else self.cache
        with closing(ScoreCache(folder)) as cache:
            for position, name in enumerate(models):
                # Popped, so that a model is freed before the next one loads.
                values[:, position], report[name] = self._run(
                    members.pop(0), questions, options, cache
                )
                if report[name]["prompts_run"]:
                    gc.collect()
        self.report_ = pd.DataFrame.from_dict(report, orient="index")
        domain = table.get("domain")
        return Logits(
            values,
            domain=None if domain is None else domain.to_numpy(),
            models=models,
            ids=table.get("id"),
            text_hashes=np.array([text_hash(question) for question in questions], dtype=np.int64),
        )

    def _members(self, wanted: Sequence[str]) -> list[Member]:
        if self.on_error not in ("raise", "missing"):
            raise ValueError(f"on_error is {self.on_error!r}; use 'raise' or 'missing'.")
        if not isinstance(self.cache, str | os.PathLike | None):
            raise ValueError(f"cache is {self.cache!r}; use a folder, 'auto' or None.")
        specs = dict(zip(self.model_names, self.models, strict=True))
        if isinstance(wanted, str) or not len(wanted) or not set(wanted) <= set(specs):
            raise ValueError(f"Cannot ask {wanted!r}; give a list of names from {list(specs)}.")
        defaults = {"device": self.device, "batch_tokens": self.batch_tokens}
        members = [build_member(name, specs[name], defaults) for name in wanted]
        if not self.keep_loaded:
            self.__dict__.pop("_loaded", None)
            return members
        loaded: dict[str, Backend] = self.__dict__.setdefault("_loaded", {})
        return [m._replace(backend=loaded.setdefault(m.settings, m.backend)) for m in members]

    def _run(
        self, member: Member, questions: list[str], options: list[list[str]], cache: ScoreCache
    ) -> tuple[Floats, dict[str, float]]:
        started = time.perf_counter()
        run = ModelRun(member, questions, options, strict=self.on_error == "raise")
        values = run.run(cache, self.n_jobs, self.progress)
        answered = ~np.isnan(values[:, 0])
        missing = int((~answered).sum())
        mass = float(np.exp(values[answered]).sum(axis=1).mean()) if answered.any() else np.nan
        if missing:
            warnings.warn(
                f"{missing} of {len(values)} answers are missing. {run.first_failure}", stacklevel=4
            )
        if member.prompter.by_letter and mass < _LOW_LETTER_MASS:
            warnings.warn(
                f"Model {member.name!r} puts only {mass:.1%} of its probability on the option "
                "letters. Its ranking may still be good; if not, try chat, examples or a template.",
                stacklevel=4,
            )
        seconds = time.perf_counter() - started
        return values, {"letter_mass": mass, **run.counts, "missing": missing, "seconds": seconds}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array = False
        return tags
