"""The ensemble classifier."""

import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from sklearn.utils import Bunch

from ..._data.arrays import Floats, Ints
from ..._data.logits import Logits
from ..._method.learned.correction import (
    Correction,
    correction_shapes,
    guess_correction,
    learn_correction,
)
from ..._method.learned.evidence import Profile
from ..._method.paper.check_nodes import NODES, PAPER_NODES
from ..._method.paper.diagnosis import Diagnosis, diagnose
from ..._method.paper.method import PaperMethod, blocks
from ..._method.paper.settings import Settings
from ..._method.paper.tables import Tables, learn_tables, table_shapes
from ..._warnings import DomainWarning
from ..base import OptionClassifier, warn_unanswered
from ..parameters import check_choice, check_number
from ..threads import one_blas_thread
from .domains import distinct_domains, domain_rows, guess_domains, learn_domain_guesser
from .explanation import explain_block


class BPEnsembleClassifier(OptionClassifier):
    """Fuse several models' option logits by routed, damped belief propagation.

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
    check_nodes : sequence of str, default=the paper's six
        Any of "margin", "confidence", "domain", "domain_relational", "dissent", "profile" and
        "agreement".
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

    Attributes
    ----------
    classes_ : ndarray of shape (n_options,)
        Every option's label, as positions or letters like ``y``.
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
        check_nodes: Sequence[str] = PAPER_NODES,
        smoothing: float = 30.0,
        n_bins: int = 10,
        domains: Literal["given", "infer", "ignore"] = "given",
        n_options: int | None = None,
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

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn who is reliable when.

        Parameters
        ----------
        X : Logits or array-like of shape (n_questions, n_models, n_options)
            The models' scores.
        y : array-like of shape (n_questions,), optional
            Gold positions (from 0) or letters; rows with NA are skipped. Without ``y`` the
            ensemble learns from the logits alone, and cannot see errors that the models share.
        sample_weight : array-like of shape (n_questions,), optional
            A weight of 2 counts as two such questions.
        """
        settings = self._checked_settings()
        data = self._start_fit(X, y, sample_weight, needs_labels=False)
        if data.labelled.any():
            data = data.rows(data.labelled)
        for name in self._transient:
            self.__dict__.pop(name, None)
        self._settings = settings._asdict()
        self.domains_ = distinct_domains(None if self.domains == "ignore" else data.X.domain)
        self._domain_guesser = None
        n_domains = len(self.domains_)
        rows: Ints = np.zeros(len(data.X), np.int64)
        if data.X.domain is not None and n_domains:
            rows = domain_rows(data.X.domain, self._domain_index)
        seen = diagnose(data.X.values, rows, settings)
        gold, correction = data.gold, None
        with one_blas_thread():
            if self.domains == "infer" and n_domains > 1:
                self._domain_guesser = learn_domain_guesser(seen, data.weight, n_domains)
            if not data.labelled.any():
                # The tables then count agreement with the pool's own best guess.
                correction = guess_correction(seen, data.weight, n_domains)
                gold = correction.probabilities(seen, seen.beliefs.p[:, 0].copy()).argmax(axis=1)
            elif self.fusion == "learned":
                correction = learn_correction(seen, gold, data.weight, n_domains, settings)
        self.tables_ = learn_tables(seen, gold, data.weight, n_domains, settings)._asdict()
        self.correction_ = None
        if correction and self.fusion == "learned":
            self.correction_ = {**correction.profile._asdict(), "coef": correction.coefficients}
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Return probabilities of shape (n_questions, n_options); an absent option's is 0."""
        X = self._check_predict(X)
        correction = self._correction_for(X)
        probabilities = np.empty((len(X), X.shape[2]))
        for rows, seen in self._diagnoses(X):
            fused = self._method.answer(seen).fused
            probabilities[rows] = correction.probabilities(seen, fused) if correction else fused
        return probabilities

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
            ``fusion_weights``, each model's ``contributions`` and the ``probabilities``.
        """
        X = self._check_predict(X)
        if len(X) == 0:
            raise ValueError("X has no questions, so there is nothing to explain.")
        correction, parts = self._correction_for(X), []
        for _, seen in self._diagnoses(X):
            parts.append(explain_block(seen, self._method, correction))
            if history:
                parts[-1]["history"] = self._method.history(seen).swapaxes(0, 1)
        if history:  # Blocks that settled sooner hold still for the remaining rounds.
            steps = np.arange(max(part.history.shape[1] for part in parts))
            for part in parts:
                part["history"] = part.history.take(steps, axis=1, mode="clip")
        return Bunch(**{name: np.concatenate([part[name] for part in parts]) for name in parts[0]})

    def _checked_settings(self) -> Settings:
        check_choice("fusion", self.fusion, ("learned", "paper"))
        check_choice("domains", self.domains, ("given", "infer", "ignore"))
        values: dict[str, Any] = {}
        for names, rule in (
            (("gamma", "t_soft", "t_sharp"), {"exclusive": True}),
            (
                ("theta_confidence", "theta_margin", "theta_entropy", "theta_bimodal"),
                {"highest": 1},
            ),
            (("tol", "message_gain", "smoothing"), {}),
            (("max_iter",), {"whole": True}),
            (("n_bins",), {"whole": True, "lowest": 1}),
        ):
            for name in names:
                check_number(name, getattr(self, name), **rule)
                values[name] = (int if "whole" in rule else float)(getattr(self, name))
        if not isinstance(self.check_nodes, list | tuple | set | frozenset | np.ndarray):
            raise ValueError(f"check_nodes is {self.check_nodes!r}; give a list of any of {NODES}.")
        for node in self.check_nodes:
            check_choice("An entry of check_nodes", node, NODES)
        return Settings(**values, check_nodes=tuple(map(str, self.check_nodes)))

    def _diagnoses(self, X: Logits) -> Iterator[tuple[slice, Diagnosis]]:
        """Yield the questions block by block, with their domains settled."""
        domain, guesser = self._domain_labels(X), self._domain_guesser
        unseen, unanswered, recognised = len(self.domains_), 0, False
        for block in blocks(X.shape):
            values = X.values[block]
            if domain is None:
                rows = np.full(len(values), unseen)
            else:
                rows = domain_rows(domain[block], self._domain_index)
                recognised = recognised or rows.min() < unseen
            seen = diagnose(values, rows, self._method.settings)
            if guesser is not None and self.domains == "infer":
                null = True if domain is None else np.equal(domain[block], np.array(None))
                np.copyto(
                    rows, guess_domains(seen, guesser[:, :unseen], len(self.classes_)), where=null
                )
            if not seen.beliefs.answered.all():
                unanswered += int((~seen.beliefs.answered.any(axis=1)).sum())
            yield block, seen
        warn_unanswered(unanswered, len(X))
        if domain is not None and len(X) and not recognised and self.domains == "given":
            warnings.warn(
                "Every domain in X is null or unseen at fit, so none is used. Check their "
                f"spelling against domains_, such as {self.domains_[0]!r}.",
                DomainWarning,
                stacklevel=3,
            )

    def _domain_labels(self, X: Logits) -> Any:
        if not self.domains_ or self.domains == "ignore":
            return None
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

    def _correction_for(self, X: Logits) -> Correction | None:
        if self._correction is None or X.shape[2] == len(self.classes_):
            return self._correction
        return self._correction.with_options(X.shape[2])

    @cached_property
    def _method(self) -> PaperMethod:
        settings = Settings(**self._settings)
        shapes = table_shapes(len(self.domains_), self.n_models_, settings.n_bins)
        return PaperMethod(Tables(**_checked(self.tables_, shapes)), settings)

    @cached_property
    def _correction(self) -> Correction | None:
        if self.correction_ is None:
            return None
        shapes = correction_shapes(len(self.domains_), self.n_models_, len(self.classes_))
        arrays = _checked(self.correction_, shapes)
        coefficients = arrays.pop("coef")
        return Correction(Profile(**arrays), coefficients)

    @cached_property
    def _domain_index(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.domains_)}


def _checked(arrays: dict[str, Floats], shapes: dict[str, tuple[int, ...]]) -> dict[str, Floats]:
    """Return plain copies of the right shapes, since compiled code checks no bounds."""
    if {name: np.shape(array) for name, array in arrays.items()} != shapes:
        raise ValueError("This ensemble's learned arrays are damaged or were edited. Fit it again.")
    return {name: np.array(array, dtype=np.float64, order="C") for name, array in arrays.items()}
