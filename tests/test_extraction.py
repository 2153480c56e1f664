"""Local models: every shortcut against the plain forward pass, and against lm-eval."""

import subprocess
import sys
import weakref

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from skbp_extractors.local import kernels, loading, packed, readout

from skbp import ExtractionError, LogitExtractor, read_logits, read_questions

from .tiny_models import paper_prompt, plain_scores

ROWS = [
    {"question": "Why?", "options": ["this", "that"]},
    {
        "question": "What is {options} in {0} and %s?",
        "options": ["a {question}", "b", "c", "d", "e"],
    },
    {
        "question": "Which of the following is the capital of a country?",
        "options": ["x y z", "x y", "w"],
    },
    {"question": "How?", "options": ["this", "that"]},
    {"question": "Wie viele Füße? " * 4, "options": ["zwei", "vier", "sechs", "acht"]},
]
LETTERS = [(paper_prompt(**row), "ABCDE"[: len(row["options"])]) for row in ROWS]
pytestmark = pytest.mark.slow
gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def extract(spec, rows=ROWS, **params):
    params = {"cache": None, "progress": False, "device": "cpu", **params}
    return LogitExtractor([spec], **params).transform(rows)[:, 0]


@pytest.mark.parametrize("model", ["google/flan-t5-small", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_agrees_with_lm_eval(shared, model):
    logged, _ = read_logits(shared / "samples/lm_eval/letters")
    table = read_questions(shared / "samples/questions/mmlu60.jsonl")
    assert_allclose(extract(model, table[::3]), logged[::3, model], rtol=0, atol=1e-3)


def test_prompts_examples_and_option_texts_equal_the_plain_pass(tiny):
    examples = [{"question": "Who?", "options": ["me", "you"], "answer": "B"}]
    solved = f"{paper_prompt('Who?', ['me', 'you'])} B\n\n"
    for spec, requests in [
        ({}, LETTERS),
        ({"examples": examples}, [(solved + prompt, labels) for prompt, labels in LETTERS]),
        ({"score": "text"}, [(f"Question: {r['question']}\nAnswer:", r["options"]) for r in ROWS]),
    ]:
        found = extract({"model": tiny("llama"), **spec})
        assert_allclose(found, plain_scores(tiny("llama"), requests), atol=2e-4)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch lacks oneDNN")
@pytest.mark.parametrize("family", ["qwen2", "t5", "bloom"])
@pytest.mark.parametrize("on_amd", [False, True])
def test_either_matrix_kernel_equals_the_plain_pass(tiny, family, on_amd, monkeypatch):
    monkeypatch.setattr(kernels, "mkl_is_slow_here", lambda: on_amd)
    with torch.profiler.profile(record_shapes=True) as profile:
        found = extract(tiny(family))
    rows = {e.input_shapes[0][0] for e in profile.events() if e.name == "mkldnn::_linear_pointwise"}
    assert bool(rows) == on_amd
    assert all(count % 16 == 0 for count in rows)  # Each new shape would cost memory for good.
    assert_allclose(found, plain_scores(tiny(family), LETTERS), atol=2e-4)


def test_half_precision_on_a_cpu_keeps_the_usual_kernel(tiny, monkeypatch):
    monkeypatch.setattr(kernels, "mkl_is_slow_here", lambda: True)
    monkeypatch.delattr(kernels, "OneDNNLinear")
    half = extract({"model": tiny("llama"), "dtype": "bfloat16"})
    assert_allclose(half, plain_scores(tiny("llama"), LETTERS), atol=0.5)


@gpu
def test_a_gpu_runs_in_half_precision(tiny):
    half, full = extract(tiny("llama"), device="cuda"), extract(tiny("llama"))
    assert not np.allclose(half, full, atol=1e-5)
    assert_allclose(half, full, atol=0.5)


@pytest.mark.parametrize(
    ("family", "shared_once"), [("llama", True), ("bloom", True), ("rwkv", False)]
)
def test_a_shared_start_and_unread_logits_are_not_computed(tiny, family, shared_once, monkeypatch):
    fed, heads, load = [], [], loading.load_model

    def watched(*arguments, **keywords):
        model, tokenizer = load(*arguments, **keywords)
        model.get_input_embeddings().register_forward_hook(
            lambda _, x, __: fed.append(x[0].numel())
        )
        model.get_output_embeddings().register_forward_hook(
            lambda _, x, __: heads.append(x[0].shape[1])
        )
        return model, tokenizer

    monkeypatch.setattr(loading, "load_model", watched)
    examples = [{"question": "Who?", "options": ["me", "you"], "answer": 0}] * 5
    extractor = LogitExtractor([{"model": tiny(family), "examples": examples}], keep_loaded=True)
    extractor.transform([{**ROWS[0], "question": "Loaded?"}])
    del fed[:], heads[:]
    extractor.transform(ROWS)
    assert (sum(fed) < extractor.report_["tokens"].sum() / 2) == shared_once
    assert sum(heads) <= 2 * len(ROWS) + 1


def test_a_model_whose_head_cannot_be_hooked_still_works(tiny, monkeypatch):
    monkeypatch.setattr("transformers.BloomForCausalLM.get_output_embeddings", lambda _: None)
    assert_allclose(extract(tiny("bloom")), plain_scores(tiny("bloom"), LETTERS), atol=2e-4)


def test_chat_has_one_bos_and_a_bare_letter(tiny):
    requests = [(f"<s>User: {prompt}\nAssistant:", labels) for prompt, labels in LETTERS]
    expected = plain_scores(tiny("llama"), requests, special_tokens=False, space="")
    assert_allclose(extract({"model": tiny("llama"), "chat": True}), expected, atol=2e-4)


def test_a_template_is_filled_once_and_may_hold_other_braces(tiny, passes):
    extract({"model": tiny("llama"), "template": '{"q": {question}} {options} ->'}, ROWS[1:2])
    assert passes[0][1].startswith('{"q": What is {options} in {0} and %s?} A. a {question}\nB. b')


def test_rotation_removes_position_bias_at_a_stated_cost(tiny):
    row = ROWS[4]
    turned = {**row, "options": row["options"][1:] + row["options"][:1]}
    extractor = LogitExtractor([{"model": tiny("llama"), "rotations": "all"}], cache=None)
    first = extractor.transform([row])[0, 0]
    assert extractor.report_["prompts_run"].item() == 4
    assert_allclose(extractor.transform([turned])[0, 0], np.roll(first, -1), atol=1e-4)
    plain = extract(tiny("llama"), [row, turned])
    assert not np.allclose(plain[1], np.roll(plain[0], -1), atol=0.01)


def test_out_of_memory_halves_the_batch(tiny, monkeypatch):
    expected, sizes = extract(tiny("llama")), []

    def scarce(model, index, ids, **inputs):
        sizes.append(ids.numel())
        if ids.numel() > limit:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return readout.logits_at(model, index, ids, **inputs)

    monkeypatch.setattr(packed, "logits_at", scarce)
    limit = 130
    assert_allclose(extract(tiny("llama")), expected, atol=2e-4)
    assert max(sizes) > limit
    limit = 30  # Enough for the trial of the pass, but not for a prompt
    with pytest.raises(ExtractionError, match="out of memory"):
        extract(tiny("llama"))


def test_one_model_is_in_memory_at_a_time(tiny, monkeypatch):
    alive, load = [], loading.load_model

    def watched(*arguments, **keywords):
        assert not any(model() for model in alive)
        model, tokenizer = load(*arguments, **keywords)
        alive.append(weakref.ref(model.get_input_embeddings()))
        return model, tokenizer

    monkeypatch.setattr(loading, "load_model", watched)
    extractor = LogitExtractor([tiny("llama"), {"model": tiny("t5"), "device_map": "cpu"}])
    extractor.transform(ROWS)
    assert [model() for model in alive] == [None, None]


def test_the_result_carries_names_and_the_report_tells_the_letter_mass(tiny, capsys):
    rows = [
        {**row, "domain": "d", "id": i}
        for i, row in enumerate([*ROWS, {**ROWS[0], "question": " WHY? "}])
    ]
    extractor = LogitExtractor([{"model": tiny("gpt2"), "name": "small"}])
    with pytest.warns(UserWarning, match="'small' puts only"):
        X = extractor.transform(rows)
    assert (X.models, X.domain[0], X.ids[5]) == (["small"], "d", 5)
    assert X.text_hashes[0] == X.text_hashes[5] != X.text_hashes[1]
    assert_array_equal(X.has_option.sum(axis=1), [2, 5, 3, 2, 4, 2])
    assert extractor.report_.loc["small", "letter_mass"] == pytest.approx(
        np.exp(X).sum(axis=2).mean()
    )
    assert "small: 100%" in capsys.readouterr().err


def test_failures_are_errors_or_by_choice_missing_answers(tiny, tmp_path):
    rows = [ROWS[0], {"question": "long " * 2000, "options": ["a", "b"]}]
    with pytest.raises(ExtractionError, match=r"on row 1: the prompt has \d+ tokens.*1024"):
        extract(tiny("gpt2"), rows)
    with pytest.raises(ExtractionError, match=f"{tmp_path.name}.*could not be loaded"):
        extract(str(tmp_path), rows)
    with pytest.warns(UserWarning, match="answers are missing|puts only") as caught:
        X = LogitExtractor([tiny("gpt2"), tmp_path], cache=None, on_error="missing").transform(rows)
    assert X.answered.tolist() == [[True, False], [False, False]]
    assert {"1 of 2", "2 of 2"} <= {str(warning.message)[:6] for warning in caught}


def test_remote_code_needs_consent(tmp_path):
    (tmp_path / "config.json").write_text(
        '{"model_type": "odd", "auto_map": {"AutoConfig": "odd.Odd"}}'
    )
    (tmp_path / "odd.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(ExtractionError, match="trust_remote_code"):
        extract(str(tmp_path))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ("gpt2", "must be a list"),
        ([object()], r"models\[0\]"),
        (["a", "a"], "own 'name'"),
        ([{"model": "a", "heat": 1}], "Model 'a': unknown setting 'heat'"),
        ([{"model": "a", "backend": "none"}], "no back end 'none'"),
        ([{"model": "a", "template": "{question}"}], "lacks {options}"),
        ([{"model": "a", "rotations": 0}], "rotations"),
        ([{"model": "a", "trust_remote_code": "false"}], "True or False"),
        ([{"model": "a", "examples": ROWS}], "example 0 needs"),
        ([{"model": "a", "base_url": "http://127.0.0.1:1", "score": "text"}], "cannot score text"),
    ],
)
def test_a_bad_spec_is_named(models, message):
    with pytest.raises(ValueError, match=message):
        LogitExtractor(models).fit()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (ROWS[0], "in a list"),
        ([ROWS[0], {"question": None, "options": ["a"]}], "Row 1"),
        ([{"question": "?", "options": "abc"}], "Row 0: the options"),
        ([{"question": "?", "options": ["a", None]}], "Row 0: an option"),
        ([{"question": "?", "options": ["a"] * 27}], "Row 0 has 27 options"),
    ],
)
def test_a_bad_question_is_named(rows, message):
    with pytest.raises(ValueError, match=message):
        extract("unused", rows)


def test_without_torch_the_error_names_the_extra(tiny):
    code = (
        "import sys, skbp; [getattr(skbp, name) for name in skbp.__all__];"
        "assert 'torch' not in sys.modules; sys.modules['torch'] = None;"
        f"skbp.LogitExtractor([{tiny('llama')!r}], cache=None, on_error='missing')"
        f".transform({ROWS[:1]})"
    )
    error = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "ImportError: Running a local model needs torch" in error
    assert "[torch]" in error
