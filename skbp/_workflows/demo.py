"""What ``skbp demo`` shows."""

import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from .._data.arrays import Floats
from .._data.logits import Logits, model_names
from .._estimators.fusing.ensemble import BPEnsembleClassifier
from .._evaluation.comparison import Comparison, compare
from .._extras import import_extra
from ..datasets._examples import example_file
from .task import Task

_EXAMPLE = "multiple-choice"
_DOUBTFUL_BELOW = 0.5
_BASELINES = ("majority vote", "log pool")
_HOW_CHOSEN = (
    "How this was chosen: the quiz was made so that small models have different strengths, which "
    "is when fusing helps. Its facts are model-written, and a program composed its stories. It is "
    "the second question set that was tried, and the three models were picked from four, on other "
    "questions than these. Your own models may gain less, so measure it:"
)


def run_demo(*, live: bool) -> Iterator[str]:
    """Yield the demo's paragraphs, each as soon as it is known."""
    if live:
        import_extra("transformers", extra="torch", purpose="The demo without --stored")
    recorded = Task(example_file(_EXAMPLE, "checked.csv"))
    X, y = recorded.scores()
    result = compare(X, y)
    yield _wrapped(
        f"RECORDED: three small models answered {len(X):,} quiz questions. Their scores come with "
        "skbp, and are fused now. Each question is answered by a fit that has not seen it."
    )
    shown = [*result.models, *_BASELINES, "ensemble"]
    accuracy = result.by_domain[shown].T.assign(all=result.table["accuracy"])
    yield accuracy.to_string(float_format="{:.1%}".format)
    yield _wrapped(result.verdict)
    yield from _cases(result, recorded.questions)
    if live:
        yield from _live(BPEnsembleClassifier().fit(X, y))
    yield _wrapped(_HOW_CHOSEN)
    yield "    skbp compare your_questions.csv -m MODEL -m OTHER_MODEL --report report.html"


def _cases(result: Comparison, questions: pd.DataFrame) -> Iterator[str]:
    """Yield the count of each kind of outcome, and the first question of that kind."""
    fused, best = result.probabilities["ensemble"], result.best_model
    right = fused.argmax(axis=1) == result.y
    alone = result.probabilities[best].argmax(axis=1) == result.y
    unsure = fused.max(axis=1) < _DOUBTFUL_BELOW
    kinds = [
        ("Rescued", right & ~alone, f"{best} is wrong and the ensemble is right"),
        ("Lost", alone & ~right, f"{best} is right and the ensemble is wrong"),
        ("Doubtful", unsure, f"the ensemble is under {_DOUBTFUL_BELOW:.0%} sure"),
    ]
    for title, rows, meaning in kinds:
        if rows.any():
            row = int(rows.argmax())
            case = _case(questions.iloc[row], result.X[[row]], fused[row])
            yield f"{title}: {rows.sum()} questions, where {meaning}. The first of them:\n{case}"


def _case(question: Any, X: Logits, fused: Floats) -> str:
    options = question["options"]
    votes = dict(zip(model_names(X), X.values[0].argmax(axis=1), strict=True))
    lines = [
        *textwrap.wrap(f"{question['question']}  ({' / '.join(options)})", 92),
        ", ".join(f"{model}: {options[vote]}" for model, vote in votes.items()),
        f"ensemble: {options[fused.argmax()]} ({fused.max():.0%}), "
        f"right answer: {options[question['answer']]}",
    ]
    return textwrap.indent("\n".join(lines), "    ")


def _live(ensemble: BPEnsembleClassifier) -> Iterator[str]:
    task = Task(example_file(_EXAMPLE, "new.csv"), pool=example_file(_EXAMPLE, "pool.toml"))
    yield _wrapped(
        f"LIVE: the same models now answer {len(task.questions)} other questions on this machine, "
        "and the ensemble fitted on the recorded ones fuses them. The first run downloads 2 GB."
    )
    X, y = task.scores()
    answers = np.column_stack([X.values.argmax(axis=2), ensemble.predict(X)])
    counts = (answers == np.asarray(y)[:, None]).sum(axis=0)
    names = [*model_names(X), "ensemble"]
    yield "\n".join(f"    {name:<14}{n:>3} right" for name, n in zip(names, counts, strict=True))
    yield "So few questions show that it runs. They are too few to measure a gain."


def _wrapped(text: str) -> str:
    return textwrap.fill(text, 96, break_on_hyphens=False)
