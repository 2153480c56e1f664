"""What ``skbp fit`` builds."""

import warnings
from dataclasses import dataclass
from typing import Any

import click
from sklearn.pipeline import make_pipeline

from .._data.folds import grouped_split
from .._data.text import printable
from .._estimators.economy.cascade import CascadeClassifier
from .._estimators.fusing.ensemble import BPEnsembleClassifier
from .._estimators.guarantees.classifiers import AnswerSetClassifier
from .._estimators.parameters import check_number
from .._evaluation.tuning import tune
from .._extras import import_extra
from .inputs import Inputs


@dataclass
class Recipe:
    """The options of the command."""

    fusion: Any
    trials: int | None
    budget: float | None
    tolerance: float | None
    coverage: float | None

    def __post_init__(self) -> None:
        if self.budget is not None and self.tolerance is not None:
            raise ValueError("Give --budget or --tolerance, not both.")
        if self.coverage is not None:
            check_number("--coverage", self.coverage, highest=1, exclusive=True)
            import_extra("mapie", extra="conformal", purpose="--coverage")
        if self.trials:
            optuna = import_extra("optuna", extra="tune", purpose="--tune")
            optuna.logging.set_verbosity(optuna.logging.WARNING)
        self.cascade = self.budget is not None or self.tolerance is not None

    def fit(self, inputs: Inputs) -> Any:
        """Return a fitted estimator that, if models were named, takes raw questions."""
        X, y = inputs.logits(needs_labels=bool(self.cascade or self.trials or self.coverage))
        if y is None:
            warnings.warn(
                "No gold answers were found; learning from the logits alone.", stacklevel=1
            )
        if self.coverage is None:
            model = self._fuser(X, y, inputs)
        else:  # Split first, so that neither tuning nor the cascade sees the calibration rows.
            fit_rows, rows = grouped_split(X, 0.5, 0)
            fuser = self._fuser(X[fit_rows], y[fit_rows], inputs)
            model = AnswerSetClassifier(fuser, coverage=self.coverage, prefit=True).fit(
                X[rows], y[rows]
            )
        click.echo(f"Fitted on {X}.")
        return (
            model
            if self.cascade or not inputs.extractor
            else make_pipeline(inputs.extractor, model)
        )

    def _fuser(self, X: Any, y: Any, inputs: Inputs) -> Any:
        ensemble = BPEnsembleClassifier(fusion=self.fusion)
        if self.trials:
            found = tune(X, y, estimator=ensemble, n_trials=self.trials)
            ensemble = found.estimator
            click.echo(
                f"Held-out log loss: {found.score:.3f} tuned, {found.untuned_score:.3f} untuned."
            )
        if not self.cascade:
            return ensemble.fit(X, y)
        cascade = CascadeClassifier(
            inputs.extractor, costs=inputs.costs, budget=self.budget, ensemble=ensemble,
            tolerance=self.tolerance or 0.0,
        ).fit(X, y)  # fmt: skip
        order = X[:, cascade.order_].models or cascade.order_.tolist()
        cost = cascade.curve_["cost"][cascade.curve_["threshold"] == cascade.threshold_][0]
        click.echo(printable(f"Cascade order: {', '.join(map(str, order))}."))
        click.echo(
            f"Expected cost per question: {cost:.3g} of the pool's {cascade.costs_.sum():.3g}."
        )
        return cascade
