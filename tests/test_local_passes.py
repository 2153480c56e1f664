"""Every shortcut of the local back end against the plain forward pass, on every architecture."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from skbp_extractors.local import kernels, packed, padded, tokens
from torch.utils._python_dispatch import TorchDispatchMode

from .tiny_models import FAMILIES, backend, outcomes, plain_model, plain_scores, scores_of

pytestmark = pytest.mark.slow
gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

START = "Some words that every prompt starts with. "
REQUESTS = [
    (START + "Why is", ["A", "E"]),
    (START + "Why is it that this one runs on past sixty tokens, or so? It is", ["A", "B"]),
    (START + "Which is", ["x y z", "x y", "x w", "what"]),
    (START + "Why is", ["one or two", "B"]),
]
CLASSES = [" ".join(words) for words in product("abcde", "uvwxyz", ["in", "on", "at", "to", "of"])]
PACKED = packed.FAMILIES + packed.MULTIMODAL_FAMILIES
PASSES = {
    **dict.fromkeys([*PACKED, "longrope"], "PackedPass"),
    "t5": "PackedT5Pass",
    "mt5": "EncoderDecoderPass",
    **dict.fromkeys(["jamba", "mamba", "rwkv"], "PaddedPass"),
}


def fast_pass(model):
    return model._language_model().scorer.fast


def count_fed(model):
    """Return a list that receives the number of tokens in each later pass."""
    fed, embeddings = [], fast_pass(model).model.get_input_embeddings()
    embeddings.register_forward_hook(lambda _, given, __: fed.append(given[0].numel()))
    return fed


def test_every_packed_family_is_tested():
    assert set(PACKED) <= set(FAMILIES)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=gpu)])
def test_shortcuts_equal_the_plain_pass(tiny, family, device):
    expected, model = plain_scores(tiny(family), REQUESTS), backend(tiny(family), device=device)
    assert type(fast_pass(model)).__name__ == PASSES.get(family, "ResumedPass")
    for as_on_a_gpu, budget in [(False, 4096), (True, 4096), (False, 1)]:
        fast_pass(model).accelerated = as_on_a_gpu
        model._loaded.scorer.budget.tokens = budget
        assert_allclose(scores_of(model.score(REQUESTS)), expected, atol=3e-4)
    for row in (2, 0, 0, 1):  # One at a time, whatever the calls before left behind
        (found,) = scores_of(model.score(REQUESTS[row : row + 1]))
        assert_allclose(found, expected[row, : len(found)], atol=3e-4)


@pytest.mark.parametrize("family", ["llama", "qwen3_5", "jamba", "t5"])
def test_half_precision_takes_the_same_pass(tiny, family):
    model = backend(tiny(family), dtype="bfloat16")
    assert type(fast_pass(model)).__name__ == PASSES.get(family, "ResumedPass")
    assert_allclose(scores_of(model.score(REQUESTS)), plain_scores(tiny(family), REQUESTS), atol=1)


@torch.no_grad()
def test_swapped_norms_equal_each_familys_own(tiny):
    ids, swapped = torch.arange(3, 12)[None], set()
    for family in [*PACKED, "t5"]:
        model = plain_model(tiny(family))[0]
        kinds = {module: type(module) for module in model.modules()}
        for name, weight in model.named_parameters():
            if "norm" in name:  # A new model's are all alike, which would hide a wrong formula.
                weight.uniform_(0.5, 1.5, generator=torch.Generator().manual_seed(0))
        inputs = {"input_ids": ids} | ({"decoder_input_ids": ids} if family == "t5" else {})
        expected = model(**inputs).logits
        kernels.use_fast_kernels(model)
        assert_allclose(model(**inputs).logits, expected, atol=3e-4, err_msg=family)
        swapped |= {kind.__name__ for x, kind in kinds.items() if type(x) is kernels.LeanRMSNorm}
    assert swapped == set(kernels._PLAIN_NORMS)


def test_a_shortcut_that_gives_other_scores_is_not_taken(tiny, monkeypatch):
    monkeypatch.setattr(packed, "FAMILIES", ("lfm2",))  # Its convolutions would mix the requests.
    monkeypatch.setattr(
        "transformers.models.lfm2.modeling_lfm2.Lfm2DecoderLayer.mlp",
        property(lambda layer: layer.feed_forward),
        raising=False,
    )
    assert type(fast_pass(backend(tiny("lfm2")))).__name__ == "ResumedPass"


@pytest.mark.parametrize("family", ["llama", "lfm2", "t5", "mt5"])
def test_150_classes_equal_the_plain_pass(tiny, family):
    requests = [(START + text, CLASSES) for text in ("One:", "And another:")]
    found = scores_of(backend(tiny(family)).score_names(requests))
    expected = plain_scores(tiny(family), [(prompt, CLASSES[::13]) for prompt, _ in requests])
    assert_allclose(found[:, ::13], expected, atol=3e-4)


@pytest.mark.parametrize("family", ["llama", "lfm2"])
@pytest.mark.parametrize("together", [True, False])
def test_a_class_list_is_read_once(tiny, family, together):
    model, listed = backend(tiny(family)), ", ".join(CLASSES[:100])
    requests = [(f"{listed}\nText {n}:", CLASSES[:3]) for n in range(8)]
    fed = count_fed(model)
    calls = [requests] if together else [[request] for request in requests]
    length = max(length for call in calls for _, length in outcomes(model.score_names(call)))
    assert length < sum(fed) < (1.5 if together or family == "llama" else 2.5) * length


@pytest.mark.parametrize("family", ["llama", "lfm2", "t5"])
def test_a_name_does_not_get_the_probability_of_a_longer_answer(tiny, family):
    model, prompt = backend(tiny(family)), "It is"
    numbers = [f"1{digit}" for digit in range(10)]
    plain = np.exp(plain_scores(tiny(family), [(prompt, ["x", "x;", "x!", "w", "1", *numbers])])[0])
    found = np.exp(scores_of(model.score_names([(prompt, ["x", "x;", "x!", "w", "1"])]))[0])
    expected = [plain[0] - plain[1:3].sum(), *plain[1:4], plain[4] - plain[5:].sum()]
    assert_allclose(found, expected, rtol=1e-4)


class Operators(TorchDispatchMode):
    """Counts operators, and those that would wait for a device."""

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.counts[function.__name__.split(".")[0]] += 1
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize("family", ["llama", "gemma2", "gpt2", "t5"])
def test_a_gpu_batch_takes_the_same_operators_whatever_its_size(tiny, family, monkeypatch):
    monkeypatch.setattr(padded, "is_accelerator", lambda _: True)
    model, counts = backend(tiny(family), batch_tokens=100_000), []
    outcomes(model.score_names(REQUESTS))
    for size in (2, 40):
        requests = [(f"{START}{'so ' * n}what is", ["x y", "x y z", "w"]) for n in range(size)]
        with Operators() as operators:
            assert len(list(model.score_names(requests))) == 1
        counts.append(operators.counts)
    assert counts[0] == counts[1]
    attention = sum(n for name, n in counts[0].items() if "scaled_dot_product" in name)
    assert attention == {"gemma2": 0, "t5": 6}.get(family, 2)  # Gemma 2 needs plain products.
    waits = {"item", "is_nonzero", "_local_scalar_dense", "nonzero", "equal", "masked_select"}
    assert not waits & set(counts[0])


@pytest.mark.parametrize("prompt", ["so " * 60, "so " * 60 + "th", "é" * 200, "a", "so\n\n"])
@pytest.mark.parametrize("chat", [False, True])
def test_a_prompts_tail_gives_the_tokens_that_the_whole_prompt_does(tiny, prompt, chat):
    tokenizer, labels = plain_model(tiny("llama"))[1], ["e end", "A", "é"]
    item = tokens.Encoder(tokenizer, chat=chat, encoder_decoder=False).request(prompt, labels)
    space = "" if chat or prompt[-1].isspace() else " "
    for text, label in zip(labels, item.labels, strict=True):
        whole = tokenizer.encode(prompt + space + text, add_special_tokens=not chat)
        assert [*item.context, *label.tokens] == whole
