"""Vectors from a server or a local model, through the cache."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import skbp

FROZEN = Path(__file__).parent / "frozen/format_3"


def vectors(model, texts, **settings):
    X = skbp.Logits(np.zeros((len(texts), 1, 2)), texts=texts)
    return skbp.TextEmbedder(model, **settings).fit_transform(X).features


def embeddings(body):
    data = [{"index": k, "embedding": [len(text), 1]} for k, text in enumerate(body["input"])]
    return 200, {"data": data[::-1]}


def test_a_server_embeds_each_text_once(fake):
    fake.respond, texts = embeddings, ["x" * (1 + k % 70) for k in range(100)]
    found = vectors(fake.spec, [*texts, None])
    np.testing.assert_allclose(found[:-1, 0] / found[:-1, 1], [*map(len, texts)], rtol=1e-5)
    assert np.isnan(found[-1]).all()
    assert sorted(len(body["input"]) for body, _ in fake.requests) == [6, 32, 32]
    vectors(fake.spec, [*texts, "new"])
    assert [body["input"] for body, _ in fake.requests[3:]] == [["new"]]


@pytest.mark.parametrize(
    "answer",
    [(400, {"error": "too long"}), (200, {"data": []}), (200, {"data": [{"embedding": [[1]]}]})],
)
def test_a_failure_names_the_embedder_and_keeps_what_came(fake, answer):
    spec, texts = {**fake.spec, "concurrency": 1}, [str(k) for k in range(33)]
    fake.respond = lambda body: answer if len(body["input"]) == 1 else embeddings(body)
    with pytest.raises(skbp.ExtractionError, match="Embedder 'fake'"):
        vectors(spec, texts)
    fake.respond = embeddings
    vectors(spec, texts)
    assert len(fake.requests) == 3


@pytest.mark.slow
@pytest.mark.parametrize("pooling", ["mean_tokens", "cls_token", "lasttoken"])
def test_a_local_model_pools_as_its_settings_say(tmp_path, pooling):
    import torch
    import transformers

    from .tiny_models import tokenizer

    words = tokenizer(False)
    config = transformers.BertConfig(
        vocab_size=len(words), hidden_size=16, num_hidden_layers=1, num_attention_heads=2,
        intermediate_size=16, max_position_embeddings=32,
    )  # fmt: skip
    model, folder = transformers.BertModel(config, add_pooling_layer=False).eval(), tmp_path / "m"
    for part in (model, words):
        part.save_pretrained(folder)
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(json.dumps({f"pooling_mode_{pooling}": True}))
    texts = ["the sky", "a much longer question " * 50, "why"]
    for text, found in zip(texts, vectors({"model": folder, "device": "cpu"}, texts), strict=True):
        ids = words(text, truncation=True, max_length=32, return_tensors="pt").input_ids
        with torch.no_grad():
            states = model(ids).last_hidden_state[0].numpy()
        wanted = {"mean_tokens": states.mean(0), "cls_token": states[0], "lasttoken": states[-1]}
        np.testing.assert_allclose(
            found, wanted[pooling] / np.linalg.norm(wanted[pooling]), atol=1e-5
        )


class Lengths:
    def __init__(self, model):
        pass

    def identity(self):
        return "lengths"

    def embed(self, texts):
        raise OSError("it was asked, though its vectors are stored")


def test_the_stored_cache_still_serves(tmp_path):
    shutil.copy(FROZEN / "vectors.sqlite", tmp_path)
    found = vectors({"model": "any", "backend": Lengths}, ["abc"], cache=tmp_path)
    np.testing.assert_allclose(found, [[0.6, 0.8]])
