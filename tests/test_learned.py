"""The learned correction finds what is planted in the data, and nothing that is not."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from skbp import BPEnsembleClassifier, DomainInferrer, Logits, MeanProbabilityClassifier

from .synthetic import pool, specialists


def summary(probabilities, y):
    confidence, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == y
    bins = np.array_split((confidence - right)[confidence.argsort()], 15)
    return {
        "accuracy": right.mean(),
        "log_loss": -np.log(probabilities[np.arange(len(y)), y]).mean(),
        "calibration_error": sum(abs(excess.sum()) for excess in bins) / len(y),
    }


def held_out(values, y, n=1000, labelled=True, model=None):
    model = (model or BPEnsembleClassifier()).fit(values[:n], y[:n] if labelled else None)
    return summary(model.predict_proba(values[n:]), y[n:])


@pytest.mark.parametrize("n_options", [2, 4, 18])
@pytest.mark.parametrize("scale", [0.01, 1])
def test_comes_close_to_the_bayes_rule_at_any_scale(n_options, scale):
    X, y = pool(4000, (1.5, 1.0, 0.7), n_options)
    best = summary(softmax(X.values[1000:].sum(axis=1), axis=1), y[1000:])
    assert held_out(scale * X.values, y)["log_loss"] < best["log_loss"] + 0.02


def test_copies_noise_and_position_bias_cost_little():
    X, y = pool(4000, (1.5, 1.0, 0.7))
    noise = np.random.RandomState(1).normal(scale=3, size=(4000, 2, 4))
    spoiled = np.concatenate([X.values[:, [0, 1, 2, 2, 2]], noise], axis=1) + np.array([3, 0, 0, 0])
    assert held_out(spoiled, y)["log_loss"] < held_out(X, y)["log_loss"] + 0.01


def test_learns_that_one_answer_is_common():
    X, y = pool(6000, (1.0, 0.7))
    kept = (y == 0) | (np.arange(6000) % 12 == 0)
    X, y = X[kept], y[kept]
    best = summary(softmax(X.values[300:].sum(axis=1) + np.log([12, 1, 1, 1]), axis=1), y[300:])
    assert held_out(X, y, 300)["log_loss"] < best["log_loss"] + 0.02


@pytest.mark.parametrize("fusion", ["learned", "paper"])
@pytest.mark.parametrize("labelled", [True, False])
def test_a_weight_counts_as_repeats_and_row_order_does_not_matter(demo, fusion, labelled):
    X, y = Logits(demo[0].values, demo[0].domain), demo[1]  # Repeats of an id would count once.
    weight = np.random.RandomState(0).randint(4, size=len(y))
    rows = np.repeat(np.arange(len(y)), weight)[::-1]
    weighted = BPEnsembleClassifier(fusion=fusion).fit(X, y if labelled else None, weight)
    repeated = BPEnsembleClassifier(fusion=fusion).fit(X[rows], y[rows] if labelled else None)
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-7)


@pytest.mark.parametrize("silent", [0, 1, [0, 1]])
def test_stays_calibrated_when_a_model_goes_missing_only_at_predict_time(silent):
    X, y = pool(6000, (1.5, 1.2, 1.0))
    X.values[1000:, silent] = np.nan
    result = held_out(X, y)
    assert result["calibration_error"] < 0.04
    assert result["accuracy"] > held_out(np.delete(X, silent, axis=1), y)["accuracy"] - 0.01


def test_contributions_add_up_to_the_answer():
    X, y = pool(800, (2.0, 1.0, 0.01))
    X.values[::5, 1] = np.nan
    why = BPEnsembleClassifier().fit(X, y).explain(X)
    scores = why.contributions.sum(axis=1) + why.position_bias
    assert_allclose(softmax(scores, axis=1), why.probabilities)
    assert_array_equal(why.contributions[::5, 1], 0)
    size = np.abs(why.contributions).mean(axis=(0, 2))
    assert size[0] > size[1] > size[2]
    paper = BPEnsembleClassifier(fusion="paper").fit(X, y).explain(X)
    assert_allclose(paper.contributions.sum(axis=1), paper.probabilities)


@pytest.mark.parametrize("intruder", [0.01, 0.4])
def test_without_labels_an_overconfident_weak_model_is_not_trusted(intruder):
    X, y = pool(3000, (1.6, 1.4, 1.2, intruder))
    X.values[:, 3] *= 10 / intruder
    X.values[:, 0] += [2, 0, 0, 0]
    accuracy = held_out(X, y, labelled=False)["accuracy"]
    assert accuracy > held_out(X[:, :3], y, labelled=False)["accuracy"] - 0.01
    assert accuracy > held_out(X, y, model=MeanProbabilityClassifier())["accuracy"] + 0.05


@pytest.mark.parametrize("timid", [1, 2])
def test_without_labels_timid_guessers_do_not_silence_a_good_model(timid):
    X, y = pool(3000, (1.5, *[0.1] * timid))
    X.values[:, 1:] += np.random.RandomState(1).normal(scale=0.1, size=(3000, 1, 4))
    alone = held_out(X[:, :1], y, labelled=False)["accuracy"]
    assert held_out(X, y, labelled=False)["accuracy"] > alone - 0.01


@pytest.mark.parametrize("by_domain", [False, True])
@pytest.mark.parametrize("n_options", [2, 4, 10])
def test_without_labels_a_common_answer_is_not_taken_for_bias(n_options, by_domain):
    X, y = pool(20_000, (1.8, 1.8, 1.8), n_options)
    common = np.arange(len(y)) % 2 * by_domain
    kept = (y == common) | (np.random.RandomState(1).rand(len(y)) < 0.3 / n_options)
    X, y = Logits(X.values, common)[kept], y[kept]
    mean = held_out(X, y, model=MeanProbabilityClassifier())["accuracy"]
    assert held_out(X, y, labelled=False)["accuracy"] > mean - 0.01


@pytest.mark.parametrize("domains", [None, ["raw", "shuffled"], list(range(100))])
def test_a_file_that_always_puts_the_answer_first_is_not_learned_by_heart(domains):
    X, y = pool(2000, (1.0, 0.7))
    domain = None if domains is None else np.resize(domains, 2000)
    raw = np.arange(2000) % 2 == 0 if domains and "raw" in domains else np.ones(2000, bool)
    turned = (np.arange(4) + (y * raw)[:, None, None]) % 4
    first = Logits(np.take_along_axis(X.values, turned, axis=2), domain)
    honest = held_out(X, y)["accuracy"]
    assert held_out(first, np.where(raw, 0, y))["accuracy"] == pytest.approx(honest, abs=0.03)


def test_domains_are_inferred_from_the_signature():
    X, y = specialists(600)
    X.values[X.domain == "law"] *= 2  # Both models are surer about law, which gives it away.
    model = BPEnsembleClassifier(fusion="paper", domains="infer").fit(X[:300], y[:300])
    assert model.score(X.values[300:], y[300:]) > 0.95
    assert model.score(Logits(X.values[300:], [None] * 300), y[300:]) > 0.95


def test_domains_are_classified_from_text_where_some_rows_have_one(questions):
    partly = questions.assign(domain=questions["domain"].where(questions.index < 200))
    partly.loc[0, "domain"] = "as given"
    filled = DomainInferrer().fit_transform(partly)["domain"]
    assert filled[0] == "as given"
    assert (filled == questions["domain"])[200:].mean() > 0.5
    assert partly["domain"].isna().sum() == 100


def test_domains_are_clustered_where_no_row_has_one():
    topics = ["court judge verdict case", "integral matrix prime sum"] * 30
    rows = [
        {"question": f"{text} {i % 7}0", "options": ["x", "y"]} for i, text in enumerate(topics)
    ]
    found = DomainInferrer(n_clusters=2).fit_transform(rows)["domain"]
    assert found[::2].nunique() == found[1::2].nunique() == 1
    assert found[0] != found[1]
    symbols = [{"question": "?", "options": ["+", "-"]}]
    assert DomainInferrer().fit_transform(symbols)["domain"].tolist() == ["cluster 0"]
