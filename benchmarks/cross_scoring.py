"""What cross-scoring earns: four small models answer the demo questions without their options.

Run with ``python -m benchmarks.cross_scoring``. The replies and scores are cached.
"""

import warnings

import numpy as np
from sklearn.model_selection import KFold

import skbp

from .common import show

EXAMPLES = [
    {"question": "Which bird is the largest?", "answer": "the ostrich"},
    {"question": "What is 13 plus 14?", "answer": "27"},
    {"question": "Who composed The Magic Flute?", "answer": "Mozart"},
]
WRITING = {"template": "Question: {question}\nAnswer:", "samples": 3, "max_tokens": 16}
MODELS = [
    {"model": "google/flan-t5-small", **WRITING},
    {"model": "google/flan-t5-base", **WRITING},
    {"model": "HuggingFaceTB/SmolLM2-135M-Instruct", "examples": EXAMPLES, **WRITING},
    {"model": "HuggingFaceTB/SmolLM2-360M-Instruct", "examples": EXAMPLES, **WRITING},
]
SHUFFLES = 5


def open_questions():
    """Return the demo questions that make sense without options, and their answers."""
    table = skbp.datasets.load_demo_questions()
    table = table[~table["question"].str.match(r"Which (of|word) ")]
    gold = [row.options[row.answer] for row in table.itertuples()]
    return table["question"].tolist(), np.array(gold, dtype=object)


def held_out(estimator, X, y):
    """Return each question's accuracy and Brier score, over five-fold splits of several orders."""
    marks = np.zeros((len(y), 2))
    for seed in range(SHUFFLES):
        for fit, test in KFold(5, shuffle=True, random_state=seed).split(y):
            estimator.fit(X[fit], y[fit])
            right = np.array([estimator.score(X[[row]], y[[row]]) for row in test])
            confidence = estimator.predict_proba(X[test])[:, :-1].max(axis=1)
            marks[test] += np.column_stack([100 * right, (confidence - right) ** 2])
    return marks / SHUFFLES


def with_interval(differences, digits):
    margin = 1.96 * differences.std(ddof=1) / np.sqrt(len(differences))
    return f"{differences.mean():+.{digits}f} ± {margin:.{digits}f}"


def main():
    warnings.simplefilter("ignore", skbp.MissingAnswerWarning)
    questions, y = open_questions()
    extractor = skbp.LogitExtractor(MODELS, match="text", cross_score=True, progress=False)
    X = extractor.transform(questions)
    print(len(y), "questions", extractor.report_.to_string(), sep="\n", flush=True)
    votes = X[:, [spec["model"] for spec in MODELS]]
    marks = {
        "Majority vote": held_out(skbp.MajorityVoteClassifier(), votes, y),
        "Best single model": held_out(skbp.BestSingleClassifier(), votes, y),
        "Ensemble of the votes": held_out(skbp.BPEnsembleClassifier(), votes, y),
        "Ensemble with cross-scoring": held_out(skbp.BPEnsembleClassifier(), X, y),
    }
    rows = [[name, f"{m[:, 0].mean():.1f}", f"{m[:, 1].mean():.3f}"] for name, m in marks.items()]
    gain = marks["Ensemble with cross-scoring"] - marks["Ensemble of the votes"]
    rows.append(["What it earns", with_interval(gain[:, 0], 1), with_interval(gain[:, 1], 3)])
    show(["Method", "Accuracy", "Brier score"], rows)


if __name__ == "__main__":
    main()
