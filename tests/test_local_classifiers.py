"""Sequence classifiers, entailment models, reward models and cross-encoders."""

import numpy as np
import pytest
import torch
import transformers
from numpy.testing import assert_allclose
from scipy.special import log_softmax
from skbp_extractors.local.heads import Head
from sklearn.pipeline import make_pipeline

from skbp import BPEnsembleClassifier, LogitExtractor
from skbp.backends import Item

from .tiny_models import DECODER, TOKENS, backend, outcomes, scores_of, tokenizer

pytestmark = pytest.mark.slow

SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
RANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
TEXTS = ["A wonderful film, and I would see it again.", "Dull."]
NLI = ["contradiction", "neutral", "entailment"]
BART = {"d_model": 16, "init_std": 0.5, "decoder_start_token_id": 1, "pad_token_id": 2}
for side in ("encoder", "decoder"):
    BART |= {f"{side}_layers": 1, f"{side}_attention_heads": 2, f"{side}_ffn_dim": 16}


def save_headed(folder, kind, labels, sizes):
    config = transformers.AutoConfig.for_model(
        kind, **TOKENS | sizes, id2label=dict(enumerate(labels))
    )
    config.label2id = {label: k for k, label in enumerate(labels)}
    torch.manual_seed(0)
    model = transformers.AutoModelForSequenceClassification.from_config(config).eval()
    for part in (model, tokenizer(config.is_encoder_decoder)):
        part.save_pretrained(folder)
    return model, transformers.AutoTokenizer.from_pretrained(folder)


def classify(model, labels, texts=TEXTS, are_classes=True, descriptions=(), **settings):
    loaded = backend(model, **settings)
    assert loaded.is_classifier()
    return scores_of(loaded.classify([Item(x, labels, are_classes, descriptions) for x in texts]))


def config_of(*labels):
    return {"id2label": {str(k): label for k, label in enumerate(labels)}}


def test_a_classifiers_labels_are_matched_by_name():
    found = np.exp(classify(SENTIMENT, ["positive", "mixed", "Negative"]))
    piped = transformers.pipeline("text-classification", SENTIMENT, top_k=None)(TEXTS)
    by_label = [{entry["label"]: entry["score"] for entry in row} for row in piped]
    assert_allclose(found, [[x["POSITIVE"], 0, x["NEGATIVE"]] for x in by_label], atol=1e-5)


def test_a_cross_encoder_ranks_the_options_and_refuses_a_long_text():
    model, options = backend(RANKER), ["Cats sleep a lot.", "Paris is the capital of France."]
    questions = ["What is the capital of France?", "so " * 600]
    (found, _), refusal = outcomes(model.classify([Item(x, options, False) for x in questions]))
    loaded = model._loaded
    pairs = [loaded.tokenizer(questions[0], option, return_tensors="pt") for option in options]
    assert_allclose(found, log_softmax([loaded.model(**x).logits.item() for x in pairs]), atol=1e-4)
    assert found[1] > found[0]
    assert "1 to 512" in str(refusal)


def test_each_kind_of_model_labels_texts_in_one_pipeline(tmp_path):
    classes = ["positive", "negative"]
    pool = [SENTIMENT, RANKER, "google/flan-t5-small"]
    extractor = LogitExtractor(pool, classes=classes, cache=tmp_path, progress=False)
    things = ("film", "book", "meal", "song", "trip", "game")
    texts = [f"What a {word} {thing}." for thing in things for word in ("lovely", "dreadful")]
    pipeline = make_pipeline(extractor, BPEnsembleClassifier()).fit(texts, classes * len(things))
    assert pipeline.predict(TEXTS).tolist() == classes
    assert extractor.transform(TEXTS).answers[:, 0].tolist() == classes
    assert extractor.report_["prompts_cached"].tolist() == [2, 2, 2]


def test_an_entailment_model_equals_the_zero_shot_pipeline(tmp_path):
    model, encode = save_headed(tmp_path, "bart", NLI, BART)
    encode.pad_token = encode.convert_ids_to_tokens(2)
    pipeline = transformers.pipeline("zero-shot-classification", model=model, tokenizer=encode)
    for hypothesis in ("This example is {}.", "It is about {}"):
        shown = ["card lost", "about money", "other"]
        piped = pipeline(TEXTS, shown, hypothesis_template=hypothesis)
        found = classify(
            tmp_path,
            ["card_lost", "cash", "other"],
            descriptions=["", "about money", ""],
            hypothesis=None if hypothesis.startswith("This") else hypothesis,
        )
        expected = [[x["scores"][x["labels"].index(name)] for name in shown] for x in piped]
        assert_allclose(np.exp(found), expected, atol=1e-5)
    assert np.isfinite(classify(tmp_path, ["a", "b"], ["one </s> two", "three"])).all()


@pytest.mark.parametrize("pad_token", [None, 2])
def test_a_reward_model_reads_a_conversation(tmp_path, pad_token):
    model, encode = save_headed(
        tmp_path, "llama", ["LABEL_0"], DECODER | {"pad_token_id": pad_token}
    )
    (tmp_path / "chat_template.jinja").write_text(
        "{% for m in messages %}{{ m.content }};{% endfor %}"
    )
    replies = ["Yes", "No, not at all"]
    ids = [encode(f"Well?;{x};", add_special_tokens=False, return_tensors="pt") for x in replies]
    expected = log_softmax([model(**x).logits.item() for x in ids])
    assert_allclose(classify(tmp_path, replies, ["Well?"], False)[0], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("own", "renamed", "classes", "outputs"),
    [
        (["Not-Spam", "SPAM"], {}, ["spam", "not spam"], [[1], [0]]),
        (["a", "b", "c"], {"a": 1, "b": 1, "c": -1}, ["-1", "1"], [[2], [0, 1]]),
        (["no", "maybe", "yes"], {"maybe": None}, ["yes", "no"], [[2], [0]]),
        (["toxic"], {}, ["fine", "toxic"], [[-1], [0]]),
        (NLI, {}, sorted(NLI), [[0], [2], [1]]),
    ],
)
def test_labels_can_be_renamed_merged_and_ignored(own, renamed, classes, outputs):
    plan = Head(config_of(*own), None, renamed, None).plan(Item("text", classes, True))
    assert [[output for _, output in found] for found in plan.sources] == outputs


@pytest.mark.parametrize(
    ("own", "kind", "renamed", "message"),
    [
        (["LABEL_0", "LABEL_1"], None, {}, r"'LABEL_0' matches none.*labels=\{'LABEL_0': 'yes'\}"),
        (["no", "maybe", "yes"], None, {}, "'maybe' matches none.*None to ignore"),
        (["no", "yes"], None, {"ja": "yes"}, "labels names 'ja'"),
        (["no", "yes"], None, {"no": None}, "fewer than two"),
        (["LABEL_0", "LABEL_1"], "nli", {}, "'entailment'"),
        (["no", "yes"], "reward", {}, "one score"),
    ],
)
def test_labels_that_cannot_be_matched_are_named(own, kind, renamed, message):
    with pytest.raises(ValueError, match=message):
        Head(config_of(*own), kind, renamed, None).plan(Item("text", ["yes", "no"], True))


def test_one_kind_of_model_is_not_run_as_the_other(tiny):
    with pytest.raises(ValueError, match="is a classifier"):
        outcomes(backend(SENTIMENT).score([("Why?", "AB")]))
    with pytest.raises(ValueError, match="labels is for classifiers"):
        outcomes(backend(tiny("llama"), labels={"a": "b"}).score([("Why?", "AB")]))
    with pytest.raises(OSError, match=r"lacks score\.weight"):
        classify(tiny("llama"), ["LABEL_0", "LABEL_1"], head="classifier")
