"""The ensemble classifier."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.lib.recfunctions import require_fields
from sklearn.base import clone
from sklearn.utils import Bunch

from ..._data.arrays import AnyArray, Floats, Ints
from ..._data.folds import linked_rows, question_groups
from ..._data.logits import Logits, replaced
from ..._data.outcomes import UNLABELLED, n_outcomes
from ..._data.wording import Similarity
from ..._method.learned.correction import Correction
from ..._method.learned.fitting import guess_beliefs, guess_correction, learn_correction
from ..._method.learned.open_ended import chances, fit_chances, fit_open_ended
from ..._method.learned.sample import Sample
from ..._method.learned.term import Term
from ..._method.learned.terms import OPEN_ENDED_TERMS, TERMS
from ..._method.paper.check_nodes import Node
from ..._method.paper.diagnosis import Diagnosis
from ..._method.paper.fusion import fusion_weights
from ..._method.paper.method import PaperMethod, blocks
from ..._method.paper.settings import PAPER_NODES, Settings
from ..._method.paper.tables import Tables, table_shapes
from ..._method.rows import Rows, TaskSummary
from ..._warnings import DomainWarning, SkbpWarning
from ..base import OptionClassifier, all_or_nothing, warn_unanswered
from ..parameters import check_number
from ..threads import one_blas_thread
from ..training import Training
from .checked_settings import checked_settings, checked_terms, class_weights
from .domains import domain_rows, guess_domains, learn_domain_guesser, useful_domains
from .drift import Habits, changes, watched_rows
from .explanation import explain_block
from .features import FEWEST_ROWS, cluster_names, learn_clusters, link_rows, with_neighbours
from .groups import worth
from .label_checks import fixed_layout, warn_if_unrelated
from .migrations import from_format_1
from .model_table import as_table, measure_models, with_table
from .open_ended import with_wording
from .similar_rows import has_features

_NEEDED_TO_PREDICT = (
    "classes_", "n_models_", "domains_", "tables_", "_arrays", "_task", "_settings", "_extra_terms",
    "_domain_guesser", "_class_weights",
)  # fmt: skip


class BPEnsembleClassifier(OptionClassifier):
    """Fuse several models' logits or votes by belief propagation and a learned correction.

    :doc:`/method` gives the equations, and marks where the paper leaves a rule open.

    Parameters
    ----------
    fusion : {"learned", "paper"}, default="learned"
        "paper" answers by Eq. 9; with ``message_gain=1`` it is the published method. "learned"
        adds a shrunken correction, which is more accurate and gives calibrated probabilities.
    gamma : float, default=4.0
        How sharply trust follows reliability (Eq. 6, 10 and 22-27).
    t_soft : float, default=2.0
        The temperature that softens beliefs before propagation (Eq. 4).
    t_sharp : float, default=0.5
        The temperature that sharpens them afterwards.
    theta_confidence : float, default=0.7
        The confidence above which a belief can be PEAKED, and a consensus is high.
    theta_margin : float, default=0.3
        The margin that a PEAKED belief also needs.
    theta_entropy : float, default=0.7
        The relative entropy above which a belief is not BIMODAL, and a pool is CONFUSED.
    theta_bimodal : float, default=0.25
        The second-largest belief above which a belief can be BIMODAL.
    max_iter : int, default=50
        The most rounds of propagation; 0 passes no message.
    tol : float, default=1e-3
        A question has settled once no belief moves by more than this in a round.
    message_gain : float, default=0.1
        A factor on the messages of Eq. 7. The paper's 1 is overconfident and often never settles.
    check_nodes : sequence of str or callable, default=the paper's six
        Any of "margin", "confidence", "domain", "domain_relational", "dissent", "profile" and
        "agreement", or functions of your own; see :func:`check_node`.
    smoothing : float, default=30.0
        How many questions a table cell's prior is worth.
    n_bins : int, default=10
        The number of confidence bins in the calibration table.
    domains : {"given", "infer", "ignore"}, default="given"
        "given" uses the domains in ``X`` and, if fitted with them, refuses an ``X`` without.
        "infer" guesses absent and null domains from the signature. "ignore" uses none.
    n_options : int, optional
        Fixes the number of classes. By default it is the width of ``X`` at fit, and wider
        questions get more columns from ``predict_proba``.
    class_weight : dict or "balanced", optional
        Multiplies each declared class's probability, so that rare ones are predicted more often.
        "balanced" divides by each class's count in ``y``. The result is no longer calibrated.
    extra_terms : sequence of Term, default=()
        Terms of your own to add to the correction.
    similarity : callable, optional
        One more measure of how alike free-form answers are: a function from the list of one
        question's answers to a square matrix, such as the cosines of their embeddings.

    Attributes
    ----------
    classes_ : ndarray of shape (n_options,)
        The declared classes, sorted; otherwise every column's position, or letter if ``y`` has
        letters.
    models_ : list of str or None
        The models' names at fit.
    n_models_ : int
        Their number.
    domains_ : list of str
        The domains seen at fit. Tables by domain have one more row, for unseen domains.
    tables_ : dict of ndarray
        The reliability tables, by the names and axes in :ref:`tables`.
    correction_ : dict of ndarray or None
        The learned correction, as laid out in :ref:`correction`.
    uses_features_ : bool
        Whether the fit found the ``features`` of ``X`` of use. If not, new rows need none.

    See Also
    --------
    compare : Cross-validates this beside each model and the usual baselines.
    CascadeClassifier : Asks only as many models as each question needs.
    AnswerSetClassifier, AbstainingClassifier : Add a guarantee.

    References
    ----------
    Mehrabi, Haeri Boroujeni and Razi, "From Talking Words to Sharing Thoughts: Scalable Multi-LLM
    Aggregation via Structured Message Passing".

    Examples
    --------
    >>> from skbp import BPEnsembleClassifier
    >>> from skbp.datasets import load_demo_logits
    >>> X, y = load_demo_logits()
    >>> ensemble = BPEnsembleClassifier().fit(X[:200], y[:200])
    >>> ensemble.predict_proba(X[200:]).shape
    (100, 4)
    >>> ensemble.score(X[200:], y[200:]) > 0.75
    True
    """

    _transient = ("_method", "_correction", "_domain_index")
    _extra_terms: Sequence[Term] = ()
    _similarity: Similarity | None = None
    _chance: Floats | None = None  # Coefficients of each answer's chance, if several can be right
    _class_weights: Floats | None = None
    _measures: dict[str, Any] | None = None
    # Where features are used: what places new rows among the fit's, and the fit without them.
    _places: dict[str, AnyArray] | None = None
    _plain: "BPEnsembleClassifier | None" = None

    def __init__(
        self,
        *,
        fusion: Literal["learned", "paper"] = "learned",
        gamma: float = 4.0,
        t_soft: float = 2.0,
        t_sharp: float = 0.5,
        theta_confidence: float = 0.7,
        theta_margin: float = 0.3,
        theta_entropy: float = 0.7,
        theta_bimodal: float = 0.25,
        max_iter: int = 50,
        tol: float = 1e-3,
        message_gain: float = 0.1,
        check_nodes: Sequence[str | Node] = PAPER_NODES,
        smoothing: float = 30.0,
        n_bins: int = 10,
        domains: Literal["given", "infer", "ignore"] = "given",
        n_options: int | None = None,
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
        extra_terms: Sequence[Term] = (),
        similarity: Similarity | None = None,
    ) -> None:
        self.fusion = fusion
        self.gamma = gamma
        self.t_soft = t_soft
        self.t_sharp = t_sharp
        self.theta_confidence = theta_confidence
        self.theta_margin = theta_margin
        self.theta_entropy = theta_entropy
        self.theta_bimodal = theta_bimodal
        self.max_iter = max_iter
        self.tol = tol
        self.message_gain = message_gain
        self.check_nodes = check_nodes
        self.smoothing = smoothing
        self.n_bins = n_bins
        self.domains = domains
        self.n_options = n_options
        self.class_weight = class_weight
        self.extra_terms = extra_terms
        self.similarity = similarity

    @all_or_nothing
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn who is reliable when.

        Parameters
        ----------
        X : Logits or array-like of shape (n_questions, n_models, n_options)
            The models' scores. Rows that share an id, a text or a group count for less, as far as
            they are alike: ten copies count as one row.
        y : array-like of shape (n_questions,), optional
            The gold answers: positions (from 0), letters or options' texts; class names; or, on
            free-form questions, a text, a list of accepted ones, or a mapping from each answer to
            its verdict or its quality. A rating between two ordered classes is shared between
            them. A row with NA is unlabelled, and still shows how the models behave. Without labels
            the ensemble learns from the scores alone, and cannot see errors that the models share.
        sample_weight : array-like of shape (n_questions,), optional
            A weight of 2 counts as two such questions.
        """
        self._forget()
        settings = checked_settings(vars(self))
        self._settings, self._extra_terms = settings._asdict(), checked_terms(self.extra_terms)
        self._similarity = self.similarity
        data = self._start_fit(X, y, sample_weight, needs_labels=False)
        if self.fusion == "paper" and data.labelled.any():
            data = data.rows(data.labelled)
        self._class_weights = class_weights(self.class_weight, data)

        with one_blas_thread():
            sample = self._sample(data, settings)
            self._learn(data, sample, linked_rows(data.X))
            # Only labels can show how far the features may overrule the models.
            enough = data.labelled.any() and has_features(data.X).sum() >= FEWEST_ROWS
            if self.fusion == "learned" and enough:
                self._learn_from_features(data, sample)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Return a probability for each option or class; an absent option's is 0.

        On free-form questions column k is ``X.options[row][k]``, and the last column is the
        probability that none of them is right.
        """
        X = self._check_predict(X)
        if self._plain is None:
            return self._weighted(self._probabilities(X))
        probabilities = np.empty((len(X), n_outcomes(X)))
        for ensemble, rows in self._by_features(X):
            probabilities[rows] = ensemble._probabilities(X[rows])
        return self._weighted(probabilities)

    def predict_rating(self, X: Any) -> Floats:
        """Return the expected rating, where the classes are ordered.

        Classes that are numbers count as their values, and others as their ranks from 0.
        """
        self._check_fitted()
        if (ranks := self._task["ranks"]) is None:
            raise ValueError("A rating needs ordered classes. Fit with classes=, ordered=True.")
        values = self.classes_ if self.classes_.dtype.kind in "iuf" else ranks
        return np.asarray(self.predict_proba(X) @ values)

    def explain(self, X: Any, *, history: bool = False) -> Bunch:
        """Return what happened to each question.

        Parameters
        ----------
        X : Logits or array-like of shape (n_questions, n_models, n_options)
            The models' scores.
        history : bool, default=False
            Also return the beliefs round by round.

        Returns
        -------
        Bunch
            Arrays with one row per question, listed in :ref:`explain`: the signature, ``regime``,
            ``anchor``, ``damping``, ``refined_beliefs``, ``rounds``, ``settled``,
            ``fusion_weights``, each model's ``contributions``, the ``probabilities``, and each
            outcome's own ``chances`` of being right.
        """
        X = self._check_predict(X)
        if len(X) == 0:
            raise ValueError("X has no questions, so there is nothing to explain.")
        shares = self._by_features(X)
        parts = [part for own, rows in shares for part in own._explained(X[rows], history)]
        for part in parts:  # The features' terms add nothing on a row that has none.
            part["terms"] = require_fields(part.terms, parts[0].terms.dtype)
        if history:  # Blocks that settled sooner hold still for the remaining rounds.
            steps = np.arange(max(part.history.shape[1] for part in parts))
            for part in parts:
                part["history"] = part.history.take(steps, axis=1, mode="clip")
        order = np.concatenate([rows for _, rows in shares]).argsort()
        found = Bunch(**{k: np.concatenate([part[k] for part in parts])[order] for k in parts[0]})
        found["chances"] = self._chances(X, found.probabilities)
        return found

    def model_table(self) -> pd.DataFrame:
        """Return what the fit learned about each model. A notebook shows it under the ensemble.

        Returns
        -------
        DataFrame
            A row for each model, with the columns in :ref:`model-table`: ``weight``,
            ``accuracy``, ``confidence``, ``calibration_error``, the ``closest`` other model,
            their ``similarity``, and whether that makes it a ``near_duplicate``.
        """
        self._check_fitted()
        if self._measures is None:
            raise ValueError("An earlier skbp fitted this, and kept too little. Fit it again.")
        return as_table(self._measures, self.models_)

    def check_models(self, X: Any, *, alpha: float = 0.03) -> pd.DataFrame:
        """Test whether any model behaves otherwise on ``X`` than at fit. No labels are needed.

        Parameters
        ----------
        X : Logits or array-like of shape (n_questions, n_models, n_options)
            New scores. A few hundred rows are enough; at most 2,000 are used.
        alpha : float, default=0.03
            The chance of naming any model, if ``X`` is drawn like the fit rows.

        Returns
        -------
        DataFrame
            A row for each model: whether it ``changed``, the ``p_value``, and the share of the
            others that gave its answer, as ``agreement_at_fit`` and ``agreement``.
            ``rows_changed`` says that the unchanged models moved together, as on other questions.
        """
        check_number("alpha", alpha, highest=1, exclusive=True)
        names, X = self.model_table().index, self._check_predict(X)
        if len(X) == 0:
            raise ValueError("X has no questions, so there is nothing to check.")
        X = X[watched_rows(len(X))]
        sign = Rows.of(X, np.zeros(len(X), np.int64)).diagnosis(Settings()).signature
        new = Habits(sign.vote, sign.confidence, question_groups(X))
        with one_blas_thread():
            table = changes(Habits(**self._habits), new, alpha, positions=not X.free_form)
        return table.set_axis(names)

    @property
    def correction_(self) -> dict[str, Floats] | None:
        self._check_fitted()
        return None if self._arrays is None else dict(self._arrays)

    @property
    def uses_features_(self) -> bool:
        self._check_fitted()
        return self._plain is not None

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] == 1:
            state = {**state, "attributes": from_format_1(state["attributes"])}
        super().__setstate__(state)
        self.__dict__.setdefault("similarity", None)  # Formats 1 and 2 had none.

    @property
    def _repr_html_(self) -> Callable[[], str]:
        diagram = super()._repr_html_  # An AttributeError, if the user has turned HTML off.
        return lambda: with_table(diagram(), self._measures, vars(self).get("models_"))

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        html = {"text/html": self._repr_html_()} if hasattr(self, "_repr_html_") else {}
        return {"text/plain": repr(self), **html}

    def _forget(self) -> None:
        for name in (*self._transient, "_measures", "_chance", "_places", "_plain"):
            self.__dict__.pop(name, None)

    def _learn(self, data: Training, sample: Sample, groups: Ints) -> None:
        settings, terms, correction = Settings(**self._settings), self._terms(sample.task), None
        if sample.task.open_ended:
            correction = fit_open_ended(sample, data.verdicts, terms, settings, groups)
        elif not data.labelled.any():
            correction = guess_correction(sample, terms)
        elif self.fusion == "learned":
            correction = learn_correction(sample, terms, settings, groups)
        if correction and not data.labelled.any():
            # The tables then count agreement with the pool's own best guess.
            sample = sample.with_gold(guess_beliefs(sample, correction, settings).argmax(axis=1))
        self._task, self.tables_ = sample.task._asdict(), sample.tables(settings)._asdict()
        self._arrays = correction.arrays() if correction and self.fusion == "learned" else None
        if sample.task.open_ended:
            probabilities = self._probabilities(data.X, sample.rows)
            self._chance = fit_chances(sample, data.verdicts, probabilities)
            influence = np.take_along_axis(probabilities, sample.votes.vote, 1) * sample.answered
            influence = influence.sum(axis=0)
        else:
            influence = self._influence(sample)
        self._measures = measure_models(sample, data.weight, influence)
        self._habits = _habits_at_fit(data.X, sample)._asdict()

    def _learn_from_features(self, data: Training, sample: Sample) -> None:
        """Fit again with the features, if they tell anything, and keep the first fit beside."""
        X, plain, settings = data.X, clone(self), Settings(**self._settings)
        vars(plain).update({name: getattr(self, name) for name in _NEEDED_TO_PREDICT})
        lacks_domains = not (X.classes or X.free_form or self.domains_ or self.domains == "ignore")
        if X.classes and (linked := link_rows(X, sample, settings)):
            self._forget()
            self._learn(data, linked.sample, linked.groups)
            self._plain, self._places = plain, linked.arrays
        elif lacks_domains and (clusters := learn_clusters(X, sample)):
            self._forget()
            data = data._replace(X=replaced(X, domain=cluster_names(clusters, X)))
            with warnings.catch_warnings(action="ignore", category=SkbpWarning):  # Said already
                self._learn(data, self._sample(data, settings), linked_rows(X))
            self._plain, self._places = plain, clusters

    def _by_features(self, X: Logits) -> list[tuple["BPEnsembleClassifier", Ints]]:
        """Share the rows out: one that has no features gets the answer of the votes alone."""
        if self._plain is None:
            return [(self, np.arange(len(X)))]
        if X.features is None and X.texts is not None and any(X.texts):
            warnings.warn(
                "This ensemble learned from features, but X has none, so the votes alone decide. "
                "Predict with the Pipeline that holds the TextEmbedder, or give features=.",
                SkbpWarning,
                stacklevel=3,
            )
        known = has_features(X)
        shares = (self, np.flatnonzero(known)), (self._plain, np.flatnonzero(~known))
        return [(ensemble, rows) for ensemble, rows in shares if len(rows)]

    def _probabilities(self, X: Logits, whole: Rows | None = None) -> Floats:
        method, correction = self._method, self._correction
        probabilities = np.empty((len(X), n_outcomes(X)))
        for block, rows, questions in self._batches(X, whole):
            answer = method.answer(questions)
            if correction is None:
                probabilities[block] = answer.fused
            else:
                evidence = correction.evidence(rows, questions, answer)
                probabilities[block] = correction.probabilities(evidence)
        return probabilities

    def _chances(self, X: Logits, probabilities: Floats) -> Floats:
        if self._chance is None:
            return probabilities
        return chances(self._rows(self._as_fitted(X)), probabilities, self._chance)

    def _rows(self, X: Logits) -> Rows:
        rows = Rows.of(X, None)
        if self._places and self._classes:
            return with_neighbours(self._places, X, rows)
        if self._task.get("questions") and self._task["open_ended"] and X.texts is None:
            warnings.warn(
                "This ensemble was fitted with the questions' texts, but X has none, so it may "
                "choose other answers. Give texts=, or keep them in a logits file (--text).",
                SkbpWarning,
                stacklevel=3,
            )
        return rows.with_wording(X, self._similarity) if self._task.get("n_measures") else rows

    def _explained(self, X: Logits, history: bool) -> Iterator[Bunch]:
        for _, rows, questions in self._batches(X):
            part = explain_block(rows, questions, self._method, self._correction)
            if self._class_weights is not None:
                self._weighted(part.probabilities)
                part.position_bias += np.log(self._class_weights)
            if history:
                part["history"] = self._method.history(questions).swapaxes(0, 1)
            yield part

    def _influence(self, sample: Sample) -> Floats:
        """Return how far each model moves the fitted ensemble's answers."""
        if self._arrays is None:
            tables, settings = Tables(**self.tables_), Settings(**self._settings)
            rows = watched_rows(len(sample.gold))
            questions = sample.rows.take(rows).diagnosis(settings)
            return np.asarray(
                sample.weight[rows] @ fusion_weights(questions, tables, settings.gamma)
            )
        if sample.task.crowd or (sample.task.votes and not sample.task.n_labelled):
            return np.asarray(self._arrays["vote_share.weights"][1])
        return self._arrays["influence"]

    def _sample(self, data: Training, settings: Settings) -> Sample:
        """Settle the domains and the kind of task, and take the first look at the questions."""
        given = None if self.domains == "ignore" else data.X.domain
        self.domains_ = useful_domains(given, keep_all=self.fusion == "paper")
        n_domains = len(self.domains_)
        domain: Ints = np.zeros(len(data.X), np.int64)
        if given is not None and n_domains:
            domain = domain_rows(given, self._domain_index)
        if self.fusion == "learned":  # The paper counts every row.
            data = data._replace(weight=data.weight * worth(data))
        task = TaskSummary.of(data.X, n_domains)._replace(
            n_labelled=float(data.weight @ data.labelled),
            n_unlabelled=float(data.weight @ ~data.labelled),
            fixed_layout=fixed_layout(data, domain, n_domains),
        )
        rows, self._domain_guesser = Rows.of(data.X, domain), None
        if self.fusion == "learned":
            task = with_wording(task, data, self._similarity)
        if task.n_measures:
            rows = rows.with_wording(data.X, self._similarity)
        if self.domains == "infer" and n_domains > 1:
            questions = rows.diagnosis(settings)
            self._domain_guesser = learn_domain_guesser(questions, data.weight, task)
        sample = Sample(
            rows, data.gold, data.right, data.X.at_random, data.weight, task, settings,
            data.shares if data.X.ordered else None,
        )  # fmt: skip
        # A review sheet picks the rows on which the models seem to fail.
        by_chance = data._replace(gold=np.where(data.X.at_random, data.gold, UNLABELLED))
        warn_if_unrelated(by_chance, sample.votes.vote)
        return sample

    def _terms(self, task: TaskSummary) -> list[Term]:
        built_in = OPEN_ENDED_TERMS if task.open_ended else TERMS
        return [term for term in (*built_in, *self._extra_terms) if term.applies(task)]

    def _weighted(self, probabilities: Floats) -> Floats:
        if self._class_weights is not None:
            probabilities *= self._class_weights
            probabilities /= probabilities.sum(axis=1, keepdims=True)
        return probabilities

    def _batches(
        self, X: Logits, whole: Rows | None = None
    ) -> Iterator[tuple[slice, Rows, Diagnosis]]:
        """Yield the questions block by block, with their domains settled."""
        labels, guesser = self._domain_labels(X), self._domain_guesser
        unseen, unanswered, recognised = len(self.domains_), 0, False
        whole = self._rows(X) if whole is None else whole
        for block in blocks(X.shape):
            if labels is None:
                domain = np.full(len(X.values[block]), unseen)
            else:
                domain = domain_rows(labels[block], self._domain_index)
                recognised = recognised or domain[domain.argmin()] < unseen
            rows = whole.take(block, domain)
            questions = rows.diagnosis(self._method.settings)
            if guesser is not None and self.domains == "infer":
                null = True if labels is None else np.equal(labels[block], np.array(None))
                guesses = guess_domains(questions, guesser[:, :unseen], TaskSummary(**self._task))
                np.copyto(domain, guesses, where=null)
            if np.count_nonzero(answered := questions.beliefs.answered) < answered.size:
                unanswered += int((~answered.any(axis=1)).sum())
            yield block, rows, questions
        warn_unanswered(unanswered, len(X))
        if labels is not None and len(X) and not recognised and self.domains == "given":
            warnings.warn(
                "Every domain in X is null or unseen at fit, so none is used. Check their "
                f"spelling against domains_, such as {self.domains_[0]!r}.",
                DomainWarning,
                stacklevel=3,
            )

    def _domain_labels(self, X: Logits) -> Any:
        if not self.domains_ or self.domains == "ignore":
            return None
        if self._places and not self._classes:
            return cluster_names(self._places, X)
        if X.domain is None and self.domains == "given":
            raise ValueError(
                "This ensemble was fitted with domains, but X has none. Pass Logits(values, "
                "domain=...), which np.asarray strips, or fit with domains='infer' or 'ignore'."
            )
        if X.domain is None and len(self.domains_) == 1:
            return np.full(len(X), self.domains_[0], dtype=object)
        if self.domains == "infer" and self._domain_guesser is None and len(self.domains_) > 1:
            raise ValueError("domains='infer' was set after fit. Fit again to learn the guess.")
        return X.domain

    @cached_property
    def _method(self) -> PaperMethod:
        settings = Settings(**self._settings)
        shapes = table_shapes(len(self.domains_), self.n_models_, settings.n_bins)
        # Compiled code checks no bounds.
        if {name: np.shape(table) for name, table in self.tables_.items()} != shapes:
            raise ValueError("This ensemble's tables are damaged or were edited. Fit it again.")
        tables = {
            name: np.require(table, float, ["C", "W"]) for name, table in self.tables_.items()
        }
        return PaperMethod(Tables(**tables), settings)

    @cached_property
    def _correction(self) -> Correction | None:
        if self._arrays is None:
            return None
        task = TaskSummary(**self._task)._replace(n_models=self.n_models_)
        return Correction.from_arrays(task, self._arrays, self._terms(task))

    @cached_property
    def _domain_index(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.domains_)}


def _habits_at_fit(X: Logits, sample: Sample) -> Habits:
    """Return what ``check_models`` compares new rows with."""
    rows = watched_rows(len(X))
    votes = sample.votes.vote[rows].astype(np.int32)
    return Habits(votes, sample.confidence[rows], question_groups(X[rows]))
