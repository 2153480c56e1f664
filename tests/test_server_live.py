"""The server back end, against a real llama.cpp and a real Ollama on loopback."""

import shutil

import pytest
from numpy.testing import assert_allclose

from skbp import ExtractionError, LogitExtractor

from .conftest import skip_outside_ci
from .llama_server import serving, serving_ollama, write_gguf

pytestmark = pytest.mark.slow
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ROWS = [
    {"question": "What is the plural of tooth?", "options": ["tooths", "teeth"]},
    {"question": "Which word is a pronoun?", "options": ["green", "house", "she"]},
]
LETTER_FIRST = "{question}\n{options}\nReply with the letter alone."
OLLAMA_CONTEXT = 256


def found(program):
    return shutil.which(program) or skip_outside_ci(f"needs {program} on PATH")


@pytest.fixture(scope="module")
def gguf_file(tmp_path_factory):
    write_gguf(MODEL, path := tmp_path_factory.mktemp("gguf") / "model.gguf")
    yield path
    shutil.rmtree(path.parent)


@pytest.fixture(scope="module")
def llama(gguf_file):
    with serving(found("llama-server"), gguf_file) as url:
        yield {"model": "served", "base_url": url, "concurrency": 2, "timeout": 300}


@pytest.fixture(scope="module")
def ollama(gguf_file):
    with serving_ollama(found("ollama"), gguf_file, OLLAMA_CONTEXT) as url:
        yield {"model": "served", "base_url": url, "concurrency": 1, "timeout": 300}


@pytest.mark.parametrize(("server", "chat"), [("llama", False), ("llama", True), ("ollama", True)])
def test_letters_agree_with_the_local_model(request, server, chat):
    asking = {"chat": chat, "template": LETTER_FIRST if chat else None}
    both = [{"model": MODEL, **asking}, request.getfixturevalue(server) | asking]
    X = LogitExtractor(both, progress=False).transform(ROWS)
    listed = X[:, 0] > -4  # Sure to be among the twenty likeliest.
    assert listed.sum() >= 2
    # The server's figure also counts the letter's other spelling, which is far less likely.
    assert_allclose(X[:, 1][listed], X[:, 0][listed], atol=0.05)


@pytest.mark.parametrize("server", ["llama", "ollama"])
def test_classes_and_written_replies(request, server):
    spec = request.getfixturevalue(server)
    template = "{question} Reply with one word."
    classes = ["Rome", "Paris", "Buenos Aires"]
    labeller = LogitExtractor([spec | {"template": template}], classes=classes, progress=False)
    assert labeller.transform(["What is the capital of France?"]).answers.item() == "Paris"
    writing = {"score": "generate", "template": "{question}", "temperature": 0}
    views = [writing | {"max_tokens": 24}, writing | {"max_tokens": 2, "stop": False}]
    spec = spec | {"views": views, "extra_body": {"stop": ["."]}}
    writer = LogitExtractor([spec], progress=False)
    with pytest.warns(UserWarning, match="1 were cut off"):
        writer.transform(["What is the capital of France?"])
    assert "Paris" in writer.replies_["reply"][0]
    assert writer.report_["cut_off"].tolist() == [0, 1]
    assert (writer.report_[["tokens", "new_tokens"]] > 0).all(axis=None)


@pytest.mark.parametrize("server", ["llama", "ollama"])
def test_a_schema_makes_a_reply_readable_even_if_it_is_cut_off(request, server):
    spec = request.getfixturevalue(server) | {"score": "generate", "max_tokens": 12}
    writer = LogitExtractor([spec], classes=["ham", "spam"], progress=False)
    assert writer.transform(["Win a prize!"]).answered.all()
    assert '"reasoning"' in writer.replies_["reply"][0]


def test_llama_cpp_refuses_a_long_prompt(llama):
    with pytest.raises(ExtractionError, match="row 0: the server refused the prompt"):
        LogitExtractor([llama]).transform([{**ROWS[0], "question": "long " * 5000}])


@pytest.mark.parametrize("asking", [{}, {"score": "generate", "max_tokens": 2}])
def test_a_prompt_that_ollama_cut_is_no_answer(ollama, asking):
    extractor = LogitExtractor([ollama | asking], progress=False)
    with pytest.raises(ExtractionError, match=f"cut the prompt.*{OLLAMA_CONTEXT} tokens"):
        extractor.transform([{**ROWS[0], "question": "long " * OLLAMA_CONTEXT}])


def test_a_prompt_that_just_fits_ollama_is_scored(ollama):
    extractor = LogitExtractor([ollama | {"template": LETTER_FIRST}], progress=False)
    extractor.transform([{**ROWS[0], "question": "long " * 170 + ROWS[0]["question"]}])
    assert 200 < extractor.report_["tokens"].item() < OLLAMA_CONTEXT


def test_ollamas_completions_endpoint_is_explained(ollama):
    with pytest.raises(ExtractionError, match=r"no log-probabilities.*switching chat"):
        LogitExtractor([ollama | {"chat": False}], progress=False).transform(ROWS[:1])
