"""A user's files, what kind of task they pose, and the models to run on them."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import pandas as pd

from .._data.fields import as_labels
from .._data.logits import Logits, replaced
from .._extraction.extractor import LogitExtractor
from .._readers.mmlu import MMLU_DOMAINS
from .._storage.contents import FilePath
from .._storage.errors import ReadError
from .._warnings import GuaranteeWarning, SkbpWarning
from .classes import AUTO, class_names, classes_of_labels, read_classes, warn_if_labels
from .corrections import corrected
from .description import describe_questions, describe_scores
from .files import Files, NoScores, with_judges
from .pools import TASK_KEYS, Pool, read_pool
from .saved import Parts, take_apart


@dataclass(frozen=True, eq=False)
class Task:
    """Files to work on, and the models to run on them: the command line's shared options.

    With ``models`` or a ``pool``, the files hold questions or texts. Without, they hold scores or
    written answers, and the right reader is picked for them. Nothing is read or run until it is
    needed, and nothing twice.

    Parameters
    ----------
    paths : path or sequence of paths
        Files or folders. Questions may also be a DataFrame.
    models : sequence of str or dict, optional
        Hub names, folders or specs, as in :class:`LogitExtractor`.
    pool : path, optional
        A :ref:`pool file <pool-files>`. Arguments given here replace what it says of the task.
    classes : sequence, mapping, path or "auto", optional
        The labels that every row chooses from: their names, a mapping from names to descriptions,
        a file with ``name`` or ``name: description`` on each line, or "auto" for the gold labels.
    ordered, instruction, pairwise, match, cross_score
        As in :class:`LogitExtractor`.
    generation : mapping, optional
        Makes the models write their answers, with these defaults for their specs, such as
        ``{"samples": 8}``.
    labels : sequence of paths, optional
        Review sheets, or any tables of ``id`` and ``answer``. Their filled answers replace the
        gold answers in the files, and a later sheet's replace an earlier one's.
    columns, answers, answer_format, encoding, scale, per_character, model_from
        As in :func:`read_questions`, :func:`read_logits` and :func:`read_answers`.
    broad_domains : bool, default=False
        Map MMLU's subjects to its four domains.
    costs : sequence of float, optional
        Each model's cost per question. By default they come from the pool file.
    running : mapping, optional
        How the models run: arguments of :class:`LogitExtractor` such as ``cache`` and ``device``.

    See Also
    --------
    fit_ensemble, predict_table, review_sheet : The jobs that take a task.

    Examples
    --------
    >>> from skbp import Task
    >>> from skbp.datasets import write_example
    >>> _ = write_example("labelling")
    >>> X, y = Task("checked.csv", classes="auto").scores()
    >>> X.classes
    ['account', 'delivery', 'fault', 'payment', 'returns']
    """

    paths: FilePath | Sequence[FilePath] | pd.DataFrame
    _: KW_ONLY
    models: Sequence[Any] = ()
    pool: FilePath | None = None
    classes: Any = None
    ordered: bool = False
    instruction: str | None = None
    pairwise: bool = False
    match: Any = None
    cross_score: bool = False
    generation: Mapping[str, Any] | None = None
    labels: Sequence[FilePath] = ()
    columns: Mapping[str, Any] | None = None
    answers: FilePath | None = None
    answer_format: str | None = None
    encoding: str | None = None
    scale: Literal["logits", "probabilities"] | None = None
    per_character: bool = False
    model_from: Literal["folder", "file"] | None = None
    broad_domains: bool = False
    costs: Sequence[float] | None = None
    running: Mapping[str, Any] | None = None
    _fitted: Parts | None = field(default=None, repr=False)

    def like(self, estimator: Any) -> Self:
        """Return the task with all that it leaves open taken from a fitted estimator."""
        parts = take_apart(estimator)
        if self._fitted and self._fitted.last is parts.last:
            return self
        broad = self.broad_domains or parts.has_broad_domains
        return replace(self, broad_domains=broad, _fitted=parts)

    def scores(self, *, needs_labels: bool = False) -> tuple[Logits, Any]:
        """Return the stored scores or the models' own, and the gold answers or None.

        ``needs_labels`` is for figures of accuracy. It refuses files without gold answers before
        any model runs, and warns of labels that are not a random sample.
        """
        y, n_picked = self._gold
        if needs_labels and y is None:
            raise ReadError(
                f"{self._files.name}: no gold answers were found, and this needs some. Add a "
                "column named answer, or name it with columns={'answer': ...} (--column "
                "answer=NAME)."
            )
        if needs_labels and n_picked:
            warnings.warn(
                f"{n_picked} labels come from a review sheet, whose rows are not a random sample. "
                "Accuracies, shares and guarantees that rest on them do not hold for the other "
                "rows: work those out without the sheet.",
                GuaranteeWarning,
                stacklevel=2,
            )
        return self._logits, y

    def describe(self) -> str:
        """Say how the files were understood, and what a run would take. No model is run."""
        try:
            stored = self._stored
        except NoScores:  # Questions can be looked at before any model is chosen.
            return describe_questions(self.questions, self.questions["answer"], None)
        if stored is None:
            return describe_questions(self.questions, self._gold[0], self.extractor)
        return describe_scores(stored[0], self._gold[0])

    @cached_property
    def extractor(self) -> LogitExtractor | None:
        """What runs the models, or None if there are none or the files hold their answers."""
        remembered = self._fitted and self._fitted.extractor
        if not self._pool.specs and (not remembered or self._stored is not None):
            return None
        specs = [{k: v for k, v in spec.items() if k != "cost"} for spec in self._pool.specs]
        for spec in specs:
            if isinstance(spec.get("examples"), os.PathLike):
                spec["examples"] = self._read_questions(Files([spec["examples"]], {}))
        models = specs or getattr(remembered, "models", [])
        return LogitExtractor(models, **self._kind, **self.running or {}).fit()

    @cached_property
    def questions(self) -> pd.DataFrame:
        """The files as one table of questions or texts, as :func:`read_questions` gives it."""
        table = self._read_questions(self._files)
        table["domain"] = self._domains(table["domain"])
        for step in self._fitted.on_questions if self._fitted else ():
            table = step.transform(table)
        return table

    @cached_property
    def texts(self) -> pd.DataFrame | None:
        """The same where the files hold scores or answers; None if they lack the questions."""
        return self.questions if self._stored is None else self._files.texts(self._stored[0])

    @property
    def model_costs(self) -> Sequence[float] | None:
        """The costs that were given, or else those of the pool file."""
        listed = [spec["cost"] for spec in self._pool.specs if "cost" in spec]
        if self.costs is None and 0 < len(listed) < len(self._pool.specs):
            raise ValueError(f"{self.pool}: give every model a cost, or none.")
        return (listed or None) if self.costs is None else self.costs

    @cached_property
    def _files(self) -> Files:
        sources = _listed(self.paths, pd.DataFrame)
        if not sources:
            raise ValueError("paths is empty. Give at least one file or folder.")
        reading = {name: getattr(self, name) for name in Files._field_defaults}
        return Files(sources, dict(self.columns or {}), **reading)

    @cached_property
    def _pool(self) -> Pool:
        specs, task = read_pool(self.pool) if self.pool else ([], {})
        named = _listed(self.models, Mapping)
        specs += [dict(spec) if isinstance(spec, Mapping) else {"model": spec} for spec in named]
        if self.generation is not None:
            written = {"score": "generate", **self.generation}
            specs = [
                written | spec if spec.get("score", "generate") == "generate" else spec
                for spec in specs
            ]
        return Pool(specs, task)

    @cached_property
    def _kind(self) -> dict[str, Any]:
        """The task's own parameters: as given, or else from the pool file, or else as fitted."""
        kind = {key: getattr(Task, key) for key in TASK_KEYS}
        if self._fitted:
            kind |= self._fitted.fuser.task_
            if self._fitted.extractor:
                kind |= {key: getattr(self._fitted.extractor, key) for key in TASK_KEYS}
        as_fitted = kind["classes"]
        given = {k: v for k in TASK_KEYS if (v := getattr(self, k)) is not getattr(Task, k)}
        kind |= self._pool.task | given
        if isinstance(kind["classes"], str) and kind["classes"] == AUTO:
            kind["classes"] = as_fitted or self._classes_of_labels(kind)
        elif isinstance(kind["classes"], str | os.PathLike):
            kind["classes"] = read_classes(kind["classes"])
        return kind

    @property
    def _class_names(self) -> list[Any] | None:
        return class_names(self._kind["classes"], self._kind["pairwise"])

    def _classes_of_labels(self, kind: dict[str, Any]) -> list[Any]:
        if kind["pairwise"]:
            raise ValueError(
                "Verdicts cannot be taken from the labels. List the names for the first output, "
                "the second and a tie, as in --classes left,right,tie."
            )
        with warnings.catch_warnings(action="ignore", category=SkbpWarning):  # It is read again.
            stored = None if self._pool.specs else self._files.stored_by(None, match="exact")
            X, y = stored or (None, self._files.labels())
        if X is not None and X.classes is not None:
            return X.classes
        return classes_of_labels(y, kind["ordered"], self._files.name)

    def _read_questions(self, files: Files) -> pd.DataFrame:
        return files.questions(self._class_names, free_form=self._kind["match"] is not None)

    @cached_property
    def _stored(self) -> tuple[Logits, Any] | None:
        """The scores or answers in the files, or None if the files are questions for models."""
        if self._pool.specs:
            return None
        match = self._kind["match"]
        task = {"classes": self._class_names, "ordered": self._kind["ordered"], "match": match}
        if not (self._fitted and self._fitted.extractor):
            X, y = self._files.stored(**task)
        elif found := self._files.stored_by(self._fitted.fuser.models_, **task):
            X, y = found
        else:
            return None
        if match is None:
            warn_if_labels(X, y)
        X = with_judges(X)
        return (X if X.domain is None else replaced(X, domain=self._domains(X.domain))), y

    @cached_property
    def _gold(self) -> tuple[Any, int]:
        """The gold answers, and how many of them a review sheet added."""
        X, y = self._stored or (None, self.questions["answer"])
        n_picked = 0
        if self.labels:
            y, n_picked = corrected(y, _listed(self.labels), X, self.texts, self._class_names)
        return (None if y is None or pd.isna(y).all() else y), n_picked

    @cached_property
    def _logits(self) -> Logits:
        if self._stored is not None:
            return self._stored[0]
        assert self.extractor is not None
        return self.extractor.transform(self.questions)

    def _domains(self, domains: Any) -> Any:
        if not self.broad_domains:
            return domains
        broad = [MMLU_DOMAINS.get(str(name).removeprefix("mmlu_"), name) for name in domains]
        return as_labels(broad, "domain", len(broad))


def _listed(given: Any, *single: type) -> list[Any]:
    return [given] if isinstance(given, (str, os.PathLike, *single)) else list(given)
