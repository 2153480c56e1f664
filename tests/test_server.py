"""The server back end, against a fake server: what it sends, and what it makes of replies."""

import hashlib
import json
import logging
import math
import pickle
import socket
import traceback
from contextlib import closing

import numpy as np
import pytest
from numpy.testing import assert_allclose
from skbp_extractors.servers.replies import read_reply

from skbp import ExtractionError, LogitExtractor, MissingAnswerWarning
from skbp._extraction.cache import ScoreCache

from .fake_server import GOOD, listing, streamed

pytestmark = pytest.mark.slow
ROW = {"question": "Why?", "options": ["a", "b", "c"]}
KEY = "sk-Zq81vXw04LmPt97RbYc3"


def ask(fake, rows=(ROW,), **settings):
    return LogitExtractor([fake.spec | settings], progress=False).transform(list(rows))[:, 0]


@pytest.mark.parametrize("trouble", [429, 503, "hang"])
def test_passing_trouble_is_retried_and_lasting_trouble_is_not_cached(fake, trouble):
    fake.script = [(trouble, {})] * 3
    with pytest.raises(ExtractionError, match=r"kept failing|no reply in"):
        ask(fake, timeout=1, max_retries=1)
    assert_allclose(ask(fake, timeout=1, max_retries=1), [[-1, -2, -3]])
    ask(fake)
    assert len(fake.requests) == 4


@pytest.mark.parametrize(
    ("status", "payload", "message"),
    [
        (200, {"choices": [{"logprobs": None}]}, "no log-probabilities"),
        (200, listing({"<think>": -0.1, "A": -9.0}), "<think>"),
        (200, listing({"The": -0.1, "A": -9999.0}), "no option letter"),
        (200, listing({"A": 3.5, "B": -1.0}), "impossible log-probabilities"),
        (200, listing({"A": -0.1, "B": -0.1}), "impossible log-probabilities"),
        (200, listing({"A": math.nan}), "impossible log-probabilities"),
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
    fake.script = [(200, listing(spellings | {"The": -5.0, "B": -9999.0, "C": -3.4e38}))]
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
    fake.script = [(401, {"error": {"message": f"Wrong key {KEY}, or {KEY[:7]}***{KEY[-4:]}"}})]
    with pytest.raises(ExtractionError) as caught:
        extractor.transform([ROW])
    extractor.transform([ROW])
    assert f"Bearer {KEY}" in fake.requests[1][1]
    texts = [repr(extractor), caplog.text, *traceback.format_exception(caught.value)]
    stored = pickle.dumps(extractor) + (tmp_path / "scores.sqlite").read_bytes()
    for piece in (KEY[:7], KEY[-4:]):
        assert piece.encode() not in "".join(texts).encode() + stored
    for careless in ({"api_key": KEY}, {"base_url": f"http://me:{KEY}@127.0.0.1:1/v1"}):
        with pytest.raises(ValueError, match="api_key_env") as refused:
            ask(fake, **careless)
        assert KEY not in str(refused.value)


def test_extra_fields_and_headers_are_sent_and_keyed(fake, monkeypatch):
    monkeypatch.setenv("GATEWAY", KEY)
    ask(fake)
    ask(fake, extra_body={"top_k": 5, "temperature": None}, system="Be brief.")
    ask(fake, headers={"X-Route": "eu"}, headers_env={"X-Api-Key": "GATEWAY"})
    _, (body, _), (_, headers) = fake.requests
    assert (body["top_k"], "temperature" in body) == (5, False)
    assert body["messages"][0] == {"role": "system", "content": "Be brief."}
    assert {"x-route: eu", f"x-api-key: {KEY.lower()}"} <= set(headers.lower().splitlines())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"headers": {"Authorization": KEY}}, "looks like a secret"),
        ({"headers": {"X-Route": "a\nb"}}, "one line"),
        ({"extra_body": {"model": "other"}}, "comes from the spec"),
        ({"extra_body": {"top_k": {1}}}, "JSON values"),
        ({"system": "Be brief.", "chat": False}, "needs chat"),
    ],
)
def test_a_bad_setting_is_refused_before_any_request(fake, settings, message):
    with pytest.raises(ValueError, match=message):
        ask(fake, **settings)
    assert not fake.requests


def test_the_key_of_a_score_does_not_change(fake, tmp_path):
    identity = json.dumps(["openai", fake.spec["base_url"], "fake", None, True])
    prompt = "Answer the following multiple choice question.\nQuestion: Why?\nA. a\nB. b\nC. c"
    text = "".join(f"{len(part)}:{part}" for part in [identity, f"{prompt}\nThe answer is", *"ABC"])
    with closing(ScoreCache(tmp_path / "user")) as cache:
        cache.write({hashlib.blake2b(text.encode(), digest_size=16).digest(): ([-4, -5, -6], 1)})
    assert (ask(fake).tolist(), fake.requests) == ([[-4, -5, -6]], [])


def test_vllm_scores_named_tokens(fake):
    vocabulary = ["A", "B", "C", " A", " B", " C"]

    def vllm(body):
        if "add_special_tokens" in body:
            return 200, {"tokens": [vocabulary.index(body["prompt"])]}
        named = {vocabulary[n]: -30.0 - 10 * n for n in body["logprob_token_ids"]}
        return 200, listing({"The": -0.01} | named)

    fake.respond = vllm
    found = ask(fake, [ROW, {**ROW, "question": "How?"}], named_tokens=True)
    assert_allclose(found, [[-30, -40, -50]] * 2)
    assert len(fake.requests) == 6 + 2  # Each spelling is tokenized once.
    fake.respond = lambda body: vllm(body) if "prompt" in body else (200, listing({"A": -1.0}))
    with pytest.raises(ExtractionError, match="Upgrade vLLM"):
        ask(fake, [{**ROW, "question": "When?"}], named_tokens=True)


def test_one_call_scores_150_classes_of_several_tokens(fake):
    classes = ["card", "card_lost", "card_stolen", "cash", *(f"other {n}" for n in range(146))]
    places = [{"card": 0.7, "Cash": 0.2}, {" lost": 0.5, "_st": 0.3, "\n": 0.1}, {"": 1.0}]
    fake.script = [(200, listing(*({t: math.log(p) for t, p in x.items()} for x in places)))]
    X = LogitExtractor([fake.spec], classes=classes, progress=False).transform(["I lost it"])
    assert_allclose(np.exp(X[0, 0, :4]), [0.07, 0.35, 0.21, 0.2])
    assert -np.inf < X[0, 0, 4:].max() < X[0, 0, :4].min()
    assert len(fake.requests) == 1


def write(fake, **settings):
    spec = fake.spec | {"score": "generate", "concurrency": 1} | settings
    extractor = LogitExtractor([spec], on_error="missing", progress=False)
    extractor.transform(["Six times seven?"])
    return extractor


def test_a_stream_is_left_at_the_answer_and_each_sample_has_a_seed(fake):
    pieces = "6 x 7.\nThe ans", "wer is 42.\nOr", " 43?"
    fake.respond = lambda _: (200, streamed(*pieces, finish=None))
    fake.script = [(200, streamed("Answer: 42"))]  # It shows that the template opens no thoughts.
    replies = write(fake, samples=2, max_tokens=30).replies_
    assert replies["reply"][1] == "6 x 7.\nThe answer is 42.\n"
    assert len({body["seed"] for body, _ in fake.requests}) == 2
    assert fake.requests[0][0]["max_tokens"] == 30


def test_a_stream_that_breaks_off_is_asked_again(fake):
    fake.script = [(200, streamed("The answer is 4", finish=None)), (200, streamed("Answer: 42"))]
    assert write(fake).replies_["answer"].tolist() == ["42"]


def test_cut_offs_refusals_and_thoughts_are_told_apart(fake):
    messages = [
        ({"content": "The answer is 4"}, "length"),
        ({"content": None, "refusal": "I will not."}, "stop"),
        ({"content": ""}, "content_filter"),
        ({"content": "Answer: 42", "reasoning_content": "The answer is 41."}, "stop"),
    ]
    fake.script = [
        (200, {"choices": [{"message": m, "finish_reason": end}]}) for m, end in messages
    ]
    replies = write(fake, samples=4, stop=False).replies_
    assert replies["status"].tolist() == ["cut_off", "refused", "refused", "answered"]
    assert replies["answer"][3] == "42"
    assert replies["reply"][3] == "<think>The answer is 41.</think>Answer: 42"
    with pytest.warns(MissingAnswerWarning, match="1 were cut off.*2 were refused"):
        write(fake, samples=3, stop=False)
    assert len(fake.requests) == 4
