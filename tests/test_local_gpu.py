"""What goes wrong on GPUs, as far as a CPU can show it. With a GPU, they run there too."""

import numpy as np
import pytest
import torch
import transformers
from numpy.testing import assert_allclose
from skbp_extractors.local.tensors import device_of
from skbp_extractors.transformers_backend import TransformersBackend

from skbp import ExtractionError, LogitExtractor
from skbp.backends import Draw

from .tiny_models import backend, outcomes, plain_model, plain_scores, scores_of, tokenizer

pytestmark = pytest.mark.slow
REQUESTS = [("Why is", ["A", "B"]), ("And which of these is", ["x y", "B"])]
DRAWS = [Draw(f"{number} {'so ' * 30}", number, 0.0, 3) for number in range(12)]
gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=gpu)])
def device(request):
    return request.param


def saved(model, folder):
    model.save_pretrained(folder)
    tokenizer(False).save_pretrained(folder)
    return str(folder)


def embeddings_of(model):
    return model._language_model().model.get_input_embeddings()


@pytest.mark.parametrize("family", ["llama", "gemma3_text", "t5", "lfm2"])
def test_writing_feeds_no_more_tokens_at_once_than_the_budget(tiny, family, device):
    expected = outcomes(backend(tiny(family), batch_tokens=10**5).generate(DRAWS))
    model, fed = backend(tiny(family), batch_tokens=200, device=device), []
    reader = model._language_model().model
    reader = reader.get_encoder() if family == "t5" else reader
    reader.get_input_embeddings().register_forward_hook(lambda _, x, __: fed.append(x[0].numel()))
    assert outcomes(model.generate(DRAWS)) == expected
    assert 100 < max(fed) <= 200 < sum(reply.prompt_tokens for reply in expected) / 1.5


@pytest.mark.parametrize("family", ["llama", "t5"])
def test_offloaded_embeddings_give_the_same_results(tiny, family, device):
    rest = dict.fromkeys(["lm_head", "model.layers", "model.norm", "model.rotary_emb"], device)
    placing = {
        "llama": {"device_map": {"model.embed_tokens": "disk"} | rest},
        "t5": {"max_memory": {"cpu": "1KB"}},  # Its embeddings are tied, and cannot be parted.
    }
    model = backend(tiny(family), **placing[family])
    assert_allclose(
        scores_of(model.score(REQUESTS)), plain_scores(tiny(family), REQUESTS), atol=3e-4
    )
    assert model._loaded.model.device.type == "meta"
    assert outcomes(model.generate(DRAWS)) == outcomes(backend(tiny(family)).generate(DRAWS))


def test_max_memory_spreads_a_model(tiny):
    model = backend(tiny("llama"), max_memory={"cpu": "40KB"}, dtype="bfloat16")
    assert_allclose(scores_of(model.score(REQUESTS)), plain_scores(tiny("llama"), REQUESTS), atol=1)
    assert "disk" in model._loaded.model.hf_device_map.values()
    assert TransformersBackend("m", max_memory={"0": "1GB"}).max_memory == {0: "1GB"}


@pytest.mark.parametrize(("given", "meant"), [(0, "cuda:0"), ("1", "cuda:1"), (-1, "cpu")])
def test_a_number_names_a_gpu(given, meant):
    assert TransformersBackend("m", device=given)._device() == meant
    assert TransformersBackend("m", device_map=given).device_map == meant


@gpu
def test_the_first_gpu_by_its_number(tiny):
    assert device_of(backend(tiny("llama"), device=0)._language_model().model).type == "cuda"


@torch.no_grad()
def test_half_precision_does_not_tie_close_options(tiny, tmp_path, device):
    model = plain_model(tiny("llama"))[0]
    (a, b), prompt = tokenizer(False).encode(" A B", add_special_tokens=False), "Why is"
    state = model.model(torch.tensor([tokenizer(False).encode(prompt)])).last_hidden_state[0, -1]
    model.lm_head.weight[[a, b]] = (20 * state / state.square().sum()).bfloat16().float()
    model.lm_head.weight[[a, b], 0] = torch.tensor([0.001 / state[0], 0])
    folder = saved(model, tmp_path)
    (scores,) = scores_of(backend(folder, dtype="bfloat16", device=device).score(REQUESTS[:1]))
    assert scores[0] - scores[1] == pytest.approx(0.001, rel=0.3)


@torch.no_grad()
@pytest.mark.parametrize("method", ["score", "generate"])
def test_an_overflow_in_our_choice_of_float16_moves_to_float32(
    tiny, tmp_path, monkeypatch, method, device
):
    model = plain_model(tiny("gemma3_text"))[0]
    model.model.layers[0].post_feedforward_layernorm.weight.fill_(6e4)
    folder, requests = saved(model, tmp_path), REQUESTS if method == "score" else DRAWS[:2]
    expected = outcomes(getattr(backend(folder, device=device), method)(requests))
    monkeypatch.setattr(TransformersBackend, "_default_dtype", lambda _: "float16")
    ours = backend(folder, dtype=None, device=device)
    assert outcomes(getattr(ours, method)(requests)) == expected
    assert ours._loaded.model.dtype == torch.float32
    spec = {"model": folder, "dtype": "float16", "device": device}
    with pytest.raises(ExtractionError, match="float32"):
        LogitExtractor([spec], progress=False).transform([{"question": "?", "options": ["a", "b"]}])


def test_cudnn_attention_is_off_only_while_a_batch_runs(tiny, device):
    model, was_on = backend(tiny("llama"), device=device), []
    outcomes(model.score(REQUESTS)), outcomes(model.generate(DRAWS[:1]))
    switch = torch.backends.cuda.cudnn_sdp_enabled
    embeddings_of(model).register_forward_hook(lambda *_: was_on.append(switch()))
    outcomes(model.score(REQUESTS)), outcomes(model.generate(DRAWS[:1]))
    assert (set(was_on), switch()) == ({False}, True)


def test_a_librarys_failure_to_allocate_shrinks_the_batch(tiny):
    def scarce(_, given):
        if given[0].numel() > 150:
            raise RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling cublasCreate")

    model, requests = backend(tiny("llama")), [(draw.prompt, ["A", "B"]) for draw in DRAWS]
    embeddings_of(model).register_forward_pre_hook(scarce)
    assert np.isfinite(scores_of(model.score(requests))).all()
    assert outcomes(model.generate(DRAWS)) == outcomes(backend(tiny("llama")).generate(DRAWS))


def test_a_model_that_does_not_fit_names_device_map(tiny, monkeypatch):
    def too_large(*_, **__):
        raise torch.OutOfMemoryError("CUDA out of memory.")

    monkeypatch.setattr(transformers.AutoModelForCausalLM, "from_pretrained", too_large)
    with pytest.raises(OSError, match=r"does not fit.*device_map"):
        outcomes(backend(tiny("llama")).score(REQUESTS))
