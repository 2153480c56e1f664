"""Useless models, missing answers and hidden domains."""

import warnings

import numpy as np

import skbp
from skbp import BPEnsembleClassifier, Logits

from .common import evaluate, load, measure, mmlu_questions, show, splits


def with_extra_models():
    X, y = load("mmlu/small3")
    weak = load("mmlu/all16")[0][:, ["Llama-2-7b-hf"]].values
    noise = np.random.RandomState(0).normal(scale=3, size=(len(y), 2, 4))
    extras = {
        "mmlu/small3": noise[:, :0],
        "with two random models": noise,
        "with three copies of Llama-2-7b": np.repeat(weak, 3, axis=1),
        "with an overconfident Llama-2-7b (logits times 10)": 10 * weak,
    }
    rows = []
    for name, extra in extras.items():
        pool = Logits(np.concatenate([X.values, extra], axis=1), X.domain)
        scores = [evaluate(BPEnsembleClassifier, pool, y, labels)[0] for labels in ("half", "none")]
        rows.append([name, *(f"{score:.2f}" for score in scores)])
    show(["Pool", "Accuracy", "Without labels"], rows)


def with_missing_answers():
    X, y = load("mmlu/small6")
    gapped = Logits(X.values.copy(), X.domain, X.models)
    gapped.values[np.random.RandomState(0).rand(*X.shape[:2]) < 0.2] = np.nan
    rows = []
    for name, model, fit_on in (
        ("mean of the remaining probabilities", skbp.MeanProbabilityClassifier(), gapped),
        ("skbp, gaps at fit too", BPEnsembleClassifier(), gapped),
        ("skbp, no gaps at fit", BPEnsembleClassifier(), X),
    ):
        with warnings.catch_warnings(action="ignore"):
            scores = [
                measure(model.fit(fit_on[fit], y[fit]).predict_proba(gapped[test]), y[test])
                for fit, test in splits(len(y))
            ]
        accuracy, _, error = np.mean(scores, axis=0)
        rows.append([name, f"{accuracy:.2f}", f"{error:.3f}"])
    show(["mmlu/small6, 20% missing", "Accuracy", "Calibration error"], rows)


def with_hidden_domains():
    X, y = load("mmlu/large3")
    questions = mmlu_questions()
    scores = {}
    for fit, test in splits(len(y)):
        hidden = questions.assign(domain=None)
        known_at_fit = questions.assign(domain=questions["domain"].where(questions.index.isin(fit)))

        def filled(table, fit=fit):
            return Logits(
                X.values, skbp.DomainInferrer().fit(table.iloc[fit]).transform(table).domain
            )

        for name, logits, mode in (
            ("true subjects", X, "given"),
            ("clusters of the text; no subject given", filled(hidden), "given"),
            ("classified from the text; subjects given at fit", filled(known_at_fit), "given"),
            ("guessed from the signature", Logits(X.values, known_at_fit.domain), "infer"),
            ("none", X, "ignore"),
        ):
            model = BPEnsembleClassifier(domains=mode).fit(logits[fit], y[fit])
            right = model.predict(logits[test]) == y[test]
            elsewhere = right[X.domain[test] != "moral_scenarios"]
            scores.setdefault(name, []).append([100 * right.mean(), 100 * elsewhere.mean()])
    rows = [[name, *map("{:.2f}".format, np.mean(s, axis=0))] for name, s in scores.items()]
    show(["Domains on mmlu/large3", "Accuracy", "Outside moral_scenarios"], rows)


if __name__ == "__main__":
    with_extra_models()
    with_missing_answers()
    with_hidden_domains()
