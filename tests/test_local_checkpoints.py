"""Adapters, quantised weights, and vocabularies that lack an option."""

import shutil

import numpy as np
import peft
import pytest
import torch
import transformers
from numpy.testing import assert_allclose

from skbp import ExtractionError, LogitExtractor
from skbp.backends import Draw

from .tiny_models import (
    DECODER,
    TOKENS,
    backend,
    outcomes,
    plain_model,
    plain_scores,
    save_tiny_model,
    scores_of,
    tokenizer,
)

pytestmark = pytest.mark.slow

REQUESTS = [("Which of them is", ["A", "x y"]), ("Which one is", ["A", "B"])]


def save_adapter(base, folder, config):
    model, tokenizer = plain_model(base)
    torch.manual_seed(0)
    adapted = peft.get_peft_model(model, config).eval()
    adapted.save_pretrained(folder)
    return adapted, tokenizer


@pytest.mark.parametrize(("family", "fast"), [("llama", "PackedPass"), ("t5", "PackedT5Pass")])
def test_an_adapter_equals_its_plain_pass(tiny, tmp_path, family, fast):
    lora = peft.LoraConfig(target_modules="all-linear", init_lora_weights=False)
    expected = plain_scores(save_adapter(tiny(family), tmp_path, lora), REQUESTS)
    model = backend(tmp_path)
    assert_allclose(scores_of(model.score(REQUESTS)), expected, atol=3e-4)
    assert not np.allclose(expected, plain_scores(tiny(family), REQUESTS), atol=0.01)
    assert type(model._loaded.scorer.fast).__name__ == fast
    assert outcomes(model.generate([Draw("Why?", 0, 0.0, 2)]))[0].tokens == 2


def test_an_adapters_key_covers_its_base(tmp_path):
    base = save_tiny_model(tmp_path / "base", "llama")
    save_adapter(base, tmp_path / "adapter", peft.LoraConfig())
    before = backend(tmp_path / "adapter").identity()
    save_tiny_model(base, "llama", seed=1)
    assert backend(tmp_path / "adapter").identity() != before
    shutil.rmtree(base)
    with pytest.raises(OSError, match=r"an adapter for .*base"):
        backend(tmp_path / "adapter")


def test_an_adapter_that_would_be_left_out_is_refused(tiny, tmp_path):
    prompts = peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2)
    save_adapter(tiny("llama"), tmp_path, prompts)
    with pytest.raises(ValueError, match="works on the prompt"):
        outcomes(backend(tmp_path).score(REQUESTS))


@pytest.mark.parametrize("family", ["llama", "t5"])
def test_quantised_weights_equal_their_plain_pass(tmp_path, family):
    settings = {"load_in_4bit": True, "bnb_4bit_quant_type": "nf4"}
    sizes = {"hidden_size": 64, "intermediate_size": 64, "head_dim": 16}  # Whole blocks
    sizes = {"d_model": 64, "d_ff": 64, "d_kv": 16} if family == "t5" else sizes
    full = save_tiny_model(tmp_path / "full", family, **sizes)
    model, tokenizer = plain_model(full)
    quantised = type(model).from_pretrained(
        full, quantization_config=transformers.BitsAndBytesConfig(**settings)
    )
    for part in (quantised, tokenizer):
        part.save_pretrained(tmp_path)
    expected = plain_scores((quantised, tokenizer), REQUESTS)
    assert not np.allclose(expected, plain_scores((model, tokenizer), REQUESTS), atol=0.01)
    for ours in (backend(tmp_path), backend(full, quantization=settings)):
        assert_allclose(scores_of(ours.score(REQUESTS)), expected, atol=1e-3)
        assert type(ours._loaded.scorer.fast).__name__.startswith("Packed")


def test_a_text_encoder_is_refused_though_it_would_load(tmp_path):
    config = transformers.BertConfig(**TOKENS, **DECODER)
    for part in (transformers.BertForMaskedLM(config), tokenizer(False)):
        part.save_pretrained(tmp_path)
    with pytest.raises(OSError, match="text encoder"):
        outcomes(backend(tmp_path).score(REQUESTS))


def test_an_architecture_that_reads_no_text_gets_a_short_message(tmp_path):
    transformers.ViTConfig().save_pretrained(tmp_path)
    with pytest.raises(OSError, match=r"ViTConfig.{,600}Check that it is a language model"):
        outcomes(backend(tmp_path).score(REQUESTS))


def test_an_option_that_the_tokenizer_does_not_know_is_refused():
    spec = {"model": "google/flan-t5-small", "score": "text"}
    extractor = LogitExtractor([spec], cache=None, keep_loaded=True, progress=False)
    for options in (["Paris", "北京"], ["in 上海", "Rome"], ["x < y", "x ≥ y"], ["one", "✓"]):
        named = next(x for x in options if not x.replace(" ", "").isascii() or "<" in x)
        with pytest.raises(ExtractionError, match=f"flan-t5-small.*row 0.*{named}.*unknown token"):
            extractor.transform([{"question": "Which?", "options": options}])
    told_apart = extractor.transform([{"question": "Which?", "options": ["x < 1", "x < 2"]}])
    assert len(set(told_apart[0, 0].tolist())) == 2
