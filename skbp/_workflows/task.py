"""A user's files, what kind of task they pose, and the models to run on them."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import pandas as pd

from .._data.fields import as_labels
from .._data.kinds import declared_task
from .._data.logits import Logits, replaced
from .._estimators.fusing.embedder import TextEmbedder
from .._estimators.fusing.features import FEWEST_ROWS
from .._extraction.extractor import LogitExtractor
from .._readers.classes import classes_in, read_classes
from .._readers.inputs import Inputs
from .._readers.mmlu import MMLU_DOMAINS
from .._readers.results import Reading, Summary
from .._readers.source import Settings
from .._readers.table import OtherContent, warn
from .._storage.contents import FilePath
from .._storage.errors import ReadError
from .corrections import Labels, corrected
from .description import describe_questions, describe_scores
from .pools import AUTO, TASK_KEYS, Pool, read_pool
from .saved import Parts, take_apart

_READING = (
    "columns",
    "answers",
    "answer_format",
    "encoding",
    "scale",
    "per_character",
    "model_from",
)
DEFAULT = "default"
_ORDER = re.compile(r"[\W_](?:ab|ba)$", re.IGNORECASE)
_FEWEST_ROWS_PER_CLASS = 10  # Gold answers that repeat so often are likely to be labels.


@dataclass(frozen=True, eq=False)
class Task:
    """Files to work on, and the models to run on them: the command line's shared options.

    With ``models`` or a ``pool``, the files hold questions or texts. Without, they hold scores or
    written answers, and the right reader is picked for them. Nothing is read or run until it is
    needed, and nothing twice.

    Parameters
    ----------
    paths : path or sequence of paths
        Files or folders. Questions, or a table of answers, may also be a DataFrame.
    models : sequence of str or dict, optional
        Hub names, folders or specs, as in :class:`LogitExtractor`.
    pool : path, optional
        A :ref:`pool file <pool-files>`. Arguments given here replace what it says of the task.
    classes : sequence, mapping, path or "auto", optional
        The labels that every row chooses from: their names, a mapping from names to descriptions,
        a file with ``name`` or ``name: description`` on each line, or "auto" for the gold labels
        and any other label on which two models agree.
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
    embedder : str, dict or None, default="default"
        What turns the rows' texts into features: :class:`TextEmbedder`'s default, a ``model`` for
        it, or None to leave the texts unused.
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
    embedder: Any = DEFAULT
    costs: Sequence[float] | None = None
    running: Mapping[str, Any] | None = None
    _fitted: Parts | None = field(default=None, repr=False)
    _holds_questions: bool = field(default=False, repr=False)  # Though no model is named

    def like(self, estimator: Any) -> Self:
        """Return the task with all that it leaves open taken from a fitted estimator."""
        parts = take_apart(estimator)
        if self._fitted and self._fitted.last is parts.last:
            return self
        broad = self.broad_domains or parts.has_broad_domains
        return replace(self, broad_domains=broad, _fitted=parts)

    def scores(self, *, needs_labels: bool = False) -> tuple[Logits, Any]:
        """Return the stored scores or the models' own, and the gold answers or None.

        With ``needs_labels``, files without gold answers are refused before any model runs.
        """
        if needs_labels and self.gold.y is None:
            raise ReadError(
                f"{self._inputs.name}: no gold answers were found, and this needs some. Add a "
                "column named answer, or name it with columns={'answer': ...} (--column "
                "answer=NAME)."
            )
        return self._logits, self.gold.y

    def fitted_embedder(self, X: Logits, fewest: int = FEWEST_ROWS) -> TextEmbedder | None:
        """Return the embedder, fitted on these rows, if their texts could be of use."""
        needs_none = X.free_form or X.features is not None
        # On multiple choice, the texts only stand in for domains.
        needs_none |= X.classes is None and X.domain is not None and bool(pd.notna(X.domain).any())
        embedder = self.text_embedder
        if embedder is None or X.texts is None or needs_none or len(X) < fewest:
            return None
        return embedder.fit(X)

    @property
    def text_embedder(self) -> TextEmbedder | None:
        """The embedder, unfitted."""
        model, cache = self.embedder, (self.running or {}).get("cache", "auto")
        return (
            None
            if model is None
            else TextEmbedder(None if model == DEFAULT else model, cache=cache)
        )

    def with_features(self, X: Logits) -> Logits:
        """Return the rows with their texts' features, if those could be of use."""
        embedder = self.fitted_embedder(X)
        return X if embedder is None else embedder.transform(X)

    def summary(self) -> Summary:
        """Say in one line what was read: the items, the models, the gold and what was ignored."""
        if self._stored is not None:
            return self._stored.summary(self.gold.y)
        about = self.questions.attrs
        what = f"text in {', '.join(about['columns']['question'])}"
        return Summary.of(
            len(self.questions),
            what,
            self.gold.y,
            about["columns"].get("answer", []),
            about["ignored"],
        )

    def describe(self) -> str:
        """Say how the files were understood, and what a run would take. No model is run."""
        try:
            stored = self._stored
        except OtherContent:  # Questions can be looked at before any model is chosen.
            return describe_questions(self.questions, self.questions["answer"], None)
        if stored is None:
            return describe_questions(self.questions, self.gold.y, self.extractor)
        return describe_scores(stored, self.gold.y)

    def in_chunks(self) -> Iterator[Self]:
        """Yield the task in parts, if its files are large and each of their rows stands alone."""
        is_whole = self._pool.specs or self.labels or self._fitted is None
        for inputs in [self._inputs] if is_whole else self._inputs.in_chunks(self._settings):
            part = self if inputs is self._inputs else replace(self)
            vars(part).update(_inputs=inputs, _kind=self._kind)
            yield part

    @cached_property
    def extractor(self) -> LogitExtractor | None:
        """What runs the models, or None if there are none or the files hold their answers."""
        remembered = self._fitted and self._fitted.extractor
        if not self._pool.specs and (not remembered or self._stored is not None):
            return None
        specs = [{k: v for k, v in spec.items() if k != "cost"} for spec in self._pool.specs]
        plain = Settings({}, self._settings.classes, match=self._settings.match)
        for spec in specs:
            if isinstance(spec.get("examples"), os.PathLike):
                spec["examples"] = Inputs([spec["examples"]], plain).questions(plain)
        models = specs or getattr(remembered, "models", [])
        return LogitExtractor(models, **self._kind, **self.running or {}).fit()

    @cached_property
    def questions(self) -> pd.DataFrame:
        """The files as one table of questions or texts, as :func:`read_questions` gives it."""
        table = self._inputs.questions(self._settings)
        table["domain"] = self._domains(table["domain"])
        for step in self._fitted.on_questions if self._fitted else ():
            table = step.transform(table)
        return table

    @cached_property
    def texts(self) -> pd.DataFrame | None:
        """The same where the files hold scores or answers; None if they lack the questions."""
        if self._stored is None:
            return self.questions
        items = self._stored.items
        return items if items is None or self.systems is None else items.assign(system=self.systems)

    @cached_property
    def systems(self) -> Any:
        """For each row, a tuple of the system or the two whose output it holds; or None."""
        return self.questions.get("system") if self._stored is None else self._stored.systems

    @cached_property
    def gold(self) -> Labels:
        """The gold answers, with those of the review sheets put in."""
        X, y = (
            (self._stored.X, self._stored.y) if self._stored else (None, self.questions["answer"])
        )
        found = Labels(y)
        if self.labels:
            classes, ordered = (
                self._settings.classes,
                self._kind["ordered"] or bool(X and X.ordered),
            )
            found = corrected(y, _listed(self.labels), X, self.texts, classes, ordered)
        return found._replace(y=None) if found.y is None or pd.isna(found.y).all() else found

    @property
    def is_labelled_elsewhere(self) -> bool:
        """Whether this is a part of a task whose other parts may have gold answers."""
        return self._inputs.is_labelled_elsewhere

    @property
    def model_costs(self) -> Sequence[float] | None:
        """The costs that were given, or else those of the pool file."""
        listed = [spec["cost"] for spec in self._pool.specs if "cost" in spec]
        if self.costs is None and 0 < len(listed) < len(self._pool.specs):
            raise ValueError(f"{self.pool}: give every model a cost, or none.")
        return (listed or None) if self.costs is None else self.costs

    @cached_property
    def _inputs(self) -> Inputs:
        return Inputs(_listed(self.paths, pd.DataFrame), self._given)

    @cached_property
    def _given(self) -> Settings:
        """The readers' arguments, but for the classes, which may have to be read first."""
        known = (self._fitted and self._fitted.fuser.models_) or ()
        return Settings.checked(
            **{x: getattr(self, x) for x in _READING}, known_models=tuple(known)
        )

    @cached_property
    def _settings(self) -> Settings:
        classes, ordered, pairwise, match = map(
            self._kind.get, ("classes", "ordered", "pairwise", "match")
        )
        task = declared_task(classes, bool(ordered), bool(pairwise), match)
        return self._given._replace(classes=task.classes or None, ordered=task.ordered, match=match)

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

    def _classes_of_labels(self, kind: dict[str, Any]) -> list[Any]:
        if kind["pairwise"]:
            raise ValueError(
                "Verdicts cannot be taken from the labels. List the names for the first output, "
                "the second and a tie, as in --classes left,right,tie."
            )
        settings = self._given._replace(ordered=kind["ordered"])
        return classes_in(self._inputs, settings, has_votes=not self._pool.specs)

    @cached_property
    def _stored(self) -> Reading | None:
        """The scores or answers in the files, or None if the files are questions for models."""
        runs_models = self._fitted and self._fitted.extractor
        if (
            self._pool.specs
            or self._holds_questions
            or (runs_models and not self._inputs.names_models(self._settings))
        ):
            return None
        if self.answers is not None:
            raise OtherContent(
                "answers (--answers) is for questions, so name the models (--model)."
            )
        read = self._inputs.responses(self._settings)
        X = read.X
        if X.free_form and read.y is not None and self._kind["match"] is None:
            _warn_if_labels([answer for answer in read.y if isinstance(answer, str)])
        # The columns name:AB and name:BA are one judge's, for cost and selection.
        judges = [_ORDER.sub("", name) for name in X.models or ()]
        X.sources = X.sources or (judges if len(set(judges)) < len(judges) else None)
        X.domain = None if X.domain is None else self._domains(X.domain)
        return read

    @cached_property
    def _logits(self) -> Logits:
        picked = self.gold.picked
        if self._stored is not None:
            X = self._stored.X
        else:
            assert self.extractor is not None
            X = self.extractor.transform(self.questions)
        return X if picked is None else replaced(X, picked=picked)

    def _domains(self, domains: Any) -> Any:
        if not self.broad_domains:
            return domains
        broad = [MMLU_DOMAINS.get(str(name).removeprefix("mmlu_"), name) for name in domains]
        return as_labels(broad, "domain", len(broad))


def _warn_if_labels(gold: list[str]) -> None:
    """Point out written answers that are probably labels, from which more can be learned."""
    if 1 < len(set(gold)) <= len(gold) / _FEWEST_ROWS_PER_CLASS:
        warn(
            f"The answers are read as free-form, though {len(gold)} rows have only "
            f"{len(set(gold))} different gold answers. If those are labels or ratings, give "
            "classes='auto' (--classes auto); if not, give match (--match)."
        )


def _listed(given: Any, *single: type) -> list[Any]:
    return [given] if isinstance(given, (str, os.PathLike, *single)) else list(given)
