"""The server back end, against a real llama-server and against a fake that misbehaves."""

import json
import logging
import math
import pickle
import shutil
import socket
import threading
import time
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from numpy.testing import assert_allclose
from skbp_extractors.servers.replies import read_reply

from skbp import ExtractionError, LogitExtractor

from .conftest import skip_outside_ci
from .llama_server import serving, write_gguf

ROW = {"question": "Why?", "options": ["a", "b", "c"]}
KEY = "sk-made-up-for-this-test"


def reply(listed):
    top = [{"token": token, "logprob": value} for token, value in listed.items()]
    logprobs = {"content": [{"top_logprobs": top}]}
    return {"choices": [{"logprobs": logprobs}], "usage": {"prompt_tokens": 7}}


GOOD = reply({"A": -1.0, "B": -2.0, "C": -3.0})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        fake = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with fake.lock:
            fake.requests.append((body, str(self.headers)))
            status, payload = fake.script.pop(0) if fake.script else (200, GOOD)
            fake.open += 1
            fake.most_open = max(fake.most_open, fake.open)
        time.sleep(1 if status == "slow" else fake.delay)
        with fake.lock:
            fake.open -= 1
        if status != "slow":
            self.send_response(status)
            self.send_header("Retry-After", "0.01")
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(json.dumps(payload).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def fake():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(
            requests=[], script=[], open=0, most_open=0, delay=0, lock=threading.Lock()
        )
        server.spec = {"model": "fake", "base_url": f"http://127.0.0.1:{server.server_port}/v1"}
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def ask(fake, rows=(ROW,), **settings):
    return LogitExtractor([fake.spec | settings], progress=False).transform(list(rows))[:, 0]


def test_a_real_server_agrees_with_the_local_model(questions, tmp_path):
    if not (program := shutil.which("llama-server")):
        skip_outside_ci("needs llama-server on PATH")
    model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    write_gguf(model, tmp_path / "model.gguf")
    table = questions[questions["domain"] == "language"][:6]
    with serving(program, tmp_path / "model.gguf") as url:
        for chat in (False, True):
            local = {"model": model, "chat": chat}
            both = [local, {"model": "served", "base_url": url, "chat": chat, "concurrency": 2}]
            X = LogitExtractor(both, progress=False).transform(table)
            listed = X[:, 0] > -4  # Sure to be among the twenty likeliest.
            assert listed.sum() >= 6
            # The server's figure also counts the letter's other spelling, which is far less likely.
            assert_allclose(X[:, 1][listed], X[:, 0][listed], atol=0.05)
        with pytest.raises(ExtractionError, match="row 0: the server refused the prompt"):
            LogitExtractor(both[1:]).transform([{**ROW, "question": "long " * 5000}])


@pytest.mark.parametrize("trouble", [429, 503, "slow"])
def test_passing_trouble_is_retried_and_lasting_trouble_is_not_cached(fake, trouble):
    fake.script = [(trouble, {})] * 3
    with pytest.raises(ExtractionError, match=r"kept failing|no reply in"):
        ask(fake, timeout=0.3, max_retries=1)
    assert_allclose(ask(fake, timeout=0.3, max_retries=1), [[-1, -2, -3]])
    ask(fake)
    assert len(fake.requests) == 4


@pytest.mark.parametrize(
    ("status", "payload", "message"),
    [
        (200, {"choices": [{"logprobs": None}]}, "no log-probabilities"),
        (200, reply({"<think>": -0.1, "A": -9.0}), "<think>"),
        (200, reply({"The": -0.1, "A": -9999.0}), "no option letter"),
        (200, "<html>", "no OpenAI completion"),
        (403, {"error": {"message": "logprobs are not supported"}}, "refuses log-probabilities"),
        (401, {}, "refused the key"),
        (404, {}, "Check base_url"),
        (307, {}, "Check base_url"),
    ],
)
def test_a_useless_reply_is_explained_and_not_cached(fake, status, payload, message):
    fake.script = [(status, payload)]
    with pytest.raises(ExtractionError, match=message):
        ask(fake)
    assert_allclose(ask(fake), [[-1, -2, -3]])


def test_spellings_add_up_and_missing_letters_get_a_floor(fake):
    spellings = dict.fromkeys(["A", " A", "\u2581A", "\u0120A"], math.log(0.1))
    fake.script = [(200, reply(spellings | {"The": -5.0, "B": -9999.0, "C": -3.4e38}))]
    a, b, c = ask(fake)[0]
    assert a == pytest.approx(math.log(0.4))
    assert -7 < b == c < -5
    sent = fake.requests[0][0]
    assert (sent["temperature"], sent["max_tokens"], sent["top_logprobs"]) == (1, 1, 20)


@pytest.mark.parametrize(
    ("name", "labels", "expected"),
    [
        ("llamacpp_chat", ["A", "B"], [-1.99638, -0.83101]),
        ("llamacpp_completion", ["A", "D"], [-5.20615, -5.30007]),
        ("openai_chat", ["Berlin"], [-14.875]),
        ("openai_chat_top20", ["Paris"], [-21.125]),
        ("openai_legacy_completion", ["I"], [-4.15379]),
        ("vllm_sentinel", ["Princess", "[multimodal]"], [0, -20.69315]),
    ],
)
def test_real_replies(shared, name, labels, expected):
    payload = json.loads((shared / f"samples/servers/{name}.json").read_text())
    assert_allclose(read_reply(payload, labels)[0], expected, atol=0.02)


def test_switches_to_max_completion_tokens(fake):
    fake.script = [(400, {"error": {"message": "Use 'max_completion_tokens' instead."}})]
    ask(fake, [ROW, {**ROW, "question": "How?"}], concurrency=1)
    assert ["max_tokens" in body for body, _ in fake.requests] == [True, False, False]


def test_concurrency_is_bounded_and_the_address_is_in_the_key(fake):
    fake.delay = 0.05
    rows = [{**ROW, "question": str(number)} for number in range(12)]
    ask(fake, rows, concurrency=3)
    assert fake.most_open == 3
    ask(fake, rows[:1], base_url=fake.spec["base_url"].replace("v1", "v2"))
    ask(fake, rows[:1], model="other")
    assert len(fake.requests) == 14


def test_a_failing_server_is_given_up_on_and_its_answers_are_kept(fake, questions):
    fake.script = [(200, GOOD)] * 5 + [(503, {})] * 300
    extractor = LogitExtractor(
        [fake.spec | {"max_retries": 0, "concurrency": 1}], on_error="missing"
    )
    with pytest.warns(UserWarning, match="295 of 300 answers are missing"):
        assert np.isfinite(extractor.transform(questions)[:5]).all()
    assert len(fake.requests) < 40
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(ExtractionError, match="cannot be reached"):
            ask(fake, base_url=f"http://127.0.0.1:{closed.getsockname()[1]}/v1", max_retries=0)


def test_openai_variables_never_reach_another_host(fake, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"Authorization: Bearer {KEY}\nX-Key: {KEY}")
    ask(fake)
    assert KEY not in fake.requests[0][1]


def test_a_key_goes_to_its_server_and_nowhere_else(fake, monkeypatch, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    extractor = LogitExtractor(
        [fake.spec | {"api_key_env": "MY_KEY"}], cache=tmp_path, keep_loaded=True
    )
    with pytest.raises(ExtractionError, match="api_key_env is not set"):
        extractor.transform([ROW])
    monkeypatch.setenv("MY_KEY", KEY)
    fake.script = [(401, {"error": {"message": f"Wrong key {KEY}"}})]
    with pytest.raises(ExtractionError) as caught:
        extractor.transform([ROW])
    extractor.transform([ROW])
    assert f"Bearer {KEY}" in fake.requests[1][1]
    texts = [repr(extractor), caplog.text, *traceback.format_exception(caught.value)]
    stored = pickle.dumps(extractor) + (tmp_path / "scores.sqlite").read_bytes()
    assert KEY.encode() not in "".join(texts).encode() + stored
    for careless in ({"api_key": KEY}, {"base_url": f"http://me:{KEY}@127.0.0.1:1/v1"}):
        with pytest.raises(ValueError, match="api_key_env") as refused:
            ask(fake, **careless)
        assert KEY not in str(refused.value)
