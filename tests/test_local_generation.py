"""Written replies from local models."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.stats import chisquare
from skbp_extractors.local import writer
from skbp_extractors.local.answering import up_to_answer
from skbp_extractors.local.sampling import draw_tokens

from skbp import LogitExtractor
from skbp.backends import Draw

from .tiny_models import FAMILIES, backend, outcomes, plain_model, plain_scores

pytestmark = pytest.mark.slow

PROMPTS = ["Why?", "Which of these is longer than the window of twelve tokens?"]


def draws(samples, temperature=1.0, max_tokens=8, stop=None):
    return [
        Draw(prompt, 100 * number + sample, temperature, max_tokens, stop)
        for number, prompt in enumerate(PROMPTS)
        for sample in range(samples)
    ]


def texts(model, requests):
    return [reply.text for reply in outcomes(model.generate(requests))]


@pytest.mark.parametrize("family", sorted(set(FAMILIES) - {"gemma", "olmo2", "qwen2", "granite"}))
def test_greedy_replies_equal_those_of_generate(tiny, family):
    (model, tokenizer), ours = plain_model(tiny(family)), backend(tiny(family))
    # Past the cache's spare room, and the length at which longrope's positions change
    limit = 40 if family in ("llama", "longrope") else 6
    for prompt, text in zip(PROMPTS, texts(ours, draws(1, 0.0, limit)), strict=True):
        ids = torch.tensor([tokenizer.encode(prompt)])
        written = model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=limit)
        start = 0 if model.config.is_encoder_decoder else ids.shape[1]
        assert text == tokenizer.decode(written[0, start:], skip_special_tokens=True)
    assert ours._loaded.writer.can_batch == (family not in ("mamba", "rwkv"))


@pytest.mark.parametrize("family", ["llama", "t5", "lfm2", "rwkv"])
def test_a_sample_depends_on_its_seed_and_not_on_its_company(tiny, family):
    model = backend(tiny(family))
    heat = 30.0 if family == "t5" else 1.0  # A random T5 is very sure of itself.
    requests = [x._replace(max_tokens=4 + x.seed % 5) for x in draws(5, heat)]
    together = texts(model, requests)
    assert len(set(together)) == len(together)
    assert [texts(model, [request])[0] for request in requests[::3]] == together[::3]
    model._loaded.writer.longest_batched = 0  # Leaves the work to generate
    assert texts(model, requests) == together


def test_samples_follow_the_distribution_at_their_temperature():
    logits = torch.tensor([0.5, -1, 2, -torch.inf, 1, 0, 1.5]).expand(4000, -1)
    streams = [np.random.default_rng(seed) for seed in range(len(logits))]
    counts = np.bincount(draw_tokens(logits, [2.0] * len(logits), streams))
    expected = (logits[0].double() / 2).softmax(0).numpy() * len(logits)
    assert counts[3] == 0
    assert chisquare(np.delete(counts, 3), np.delete(expected, 3)).pvalue > 0.01
    with pytest.raises(FloatingPointError, match="float32"):
        draw_tokens(torch.tensor([[0, torch.nan]]), [0.0], streams[:1])


def test_samples_share_the_work_on_their_prompt(tiny):
    model, fed = backend(tiny("llama")), []
    texts(model, draws(1))
    embeddings = model._loaded.model.get_input_embeddings()
    embeddings.register_forward_hook(lambda _, given, __: fed.append(tuple(given[0].shape)))
    replies = outcomes(model.generate(draws(8, max_tokens=3)))
    lengths = model.count_tokens(PROMPTS)
    assert fed == [(2, max(lengths)), (16, 1), (16, 1)]
    assert sum(reply.prompt_tokens for reply in replies) == sum(lengths)


def test_a_reply_ends_stops_or_is_cut_off(tiny):
    model = backend(tiny("llama"))
    free = outcomes(model.generate(draws(10, 5.0, 100)))
    stopped = outcomes(model.generate(draws(10, 5.0, 100, stop=lambda text: len(text) > 5)))
    assert {(reply.cut_off, reply.tokens == 100) for reply in free} == {
        (True, True),
        (False, False),
    }
    broken = [(a, b) for a, b in zip(free, stopped, strict=True) if "\n" in a.text[5:]]
    assert broken
    for whole, part in broken:
        assert part.text == whole.text[: whole.text.index("\n", 5) + 1]
        assert not part.cut_off


def test_a_real_model_writes_and_scores_what_it_wrote(tmp_path):
    name, question = "google/flan-t5-small", "What colour is grass?"
    spec = {"model": name, "score": "generate", "template": "{question}", "max_tokens": 12}
    extractor = LogitExtractor([], cross_score=True, cache=tmp_path, progress=False)
    extractor.set_params(models=[spec | {"samples": 3}]).transform([question])
    earlier = extractor.replies_["reply"].tolist()
    X = extractor.set_params(models=[spec | {"samples": 8}]).transform([question])
    assert extractor.replies_["reply"].tolist()[:3] == earlier
    assert extractor.report_.loc[name, ["prompts_cached", "prompts_run"]].tolist() == [3, 5]
    candidates = X.options[0]
    expected = plain_scores(name, [(f"Question: {question}\nAnswer:", candidates)])[0]
    # The start of another candidate gives up that one's probability.
    whole = [k for k, x in enumerate(candidates) if sum(y.startswith(x) for y in candidates) == 1]
    assert len(whole) > 1
    assert_allclose(X.values[0, 1, whole], expected[whole], atol=2e-4)


def test_the_context_limits_a_reply_and_refuses_a_prompt(tiny):
    model = backend(tiny("gpt2"))
    prompts = ["Why?", "?" * 1020, "?" * 1024]
    short, full, long = outcomes(model.generate([Draw(p, 0, 0.0, 9) for p in prompts]))
    assert (short.tokens, full.tokens, full.cut_off) == (9, 4, True)
    assert "1025 tokens" in str(long)


@pytest.mark.parametrize(
    ("reply", "lead", "gap"),
    [
        ("It rusts. So the answer is B.\n", "It rusts. So the answer is", " "),
        ("The answer is **(B)** iron", "The answer is **(", ""),
        ("Answer: B. iron.", "Answer:", " "),
        ("The answer is A. No, B.", "The answer is A. No, B.\nThe answer is", " "),
        ("The answer is not A.", "The answer is not A.\nThe answer is", " "),
        ("It rusts, and", "It rusts, and\nThe answer is", " "),
        (" B.", "", ""),
    ],
)
def test_the_labels_are_read_where_the_reply_comes_to_its_answer(reply, lead, gap):
    assert up_to_answer(reply, ["A", "B"]) == (lead, gap)


@pytest.mark.parametrize("family", ["llama", "lfm2", "t5"])
def test_a_belief_is_the_plain_pass_after_the_reasoning(tiny, family):
    labels = ["A", "E", "x y"]
    (reply,) = outcomes(backend(tiny(family)).generate([Draw("Why?\n", 1, 1.0, 6, None, labels)]))
    lead, gap = up_to_answer(reply.text, labels)
    request = "Why?\n", [lead + gap + label for label in labels]
    (expected,) = plain_scores(tiny(family), [request], space="")
    assert_allclose(np.diff([*reply.belief.values()]), np.diff(expected), atol=1e-3)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(("family", "said"), [("llama", "So the answer is A."), ("t5", "A")])
def test_a_reply_that_closes_with_its_answer_needs_no_second_pass(
    tiny, monkeypatch, family, said, dtype
):
    model = backend(tiny(family), dtype=dtype)._language_model()
    script = iter([*model.tokenizer.encode(said, add_special_tokens=False), 1])
    monkeypatch.setattr(writer, "draw_tokens", lambda *_: [next(script)])
    (reply,) = outcomes(model.generate([Draw("Why?\n", 0, 0.0, 30, None, ["A", "B"])]))
    assert "scorer" not in vars(model)
    request = "Why?\n", [said.rstrip("A.") + label for label in "AB"]
    (expected,) = plain_scores(tiny(family), [request], space="")
    tolerance = 1e-3 if dtype == "float32" else 0.5
    assert_allclose(np.diff([*reply.belief.values()]), np.diff(expected), atol=tolerance)
