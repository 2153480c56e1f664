"""Hosted providers' ways, as their documentation and their users report them, on a fake server."""

import json
import time
from contextlib import closing

import pytest
from numpy.testing import assert_allclose
from skbp_extractors import openai_backend
from skbp_extractors.openai_backend import OpenAIBackend
from skbp_extractors.servers import connection
from skbp_extractors.servers.errors import ServerError

from skbp import ExtractionError, LogitExtractor, MissingAnswerWarning, ScoreWarning
from skbp._extraction.cache import ReplyCache, request_key
from skbp.backends import Reply

from .fake_server import GOOD, fake_server, streamed

pytestmark = pytest.mark.slow
ROWS = [{"question": f"Number {number}?", "options": ["a", "b", "c"]} for number in range(4)]
WRITING = {"score": "generate"}
KEY = "sk-Zq81vXw04LmPt97RbYc3"


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """Record how long each retry would wait, and forget what earlier servers taught."""
    recorded, seconds = [], connection.seconds_to_wait
    monkeypatch.setattr(connection, "seconds_to_wait", lambda *x: recorded.append(seconds(*x)) or 0)
    monkeypatch.setattr(openai_backend, "_DIALECTS", {})
    monkeypatch.setattr(openai_backend, "_MAY_BE_THINKING", {})
    return recorded


def extractor(fake, settings=None, **task):
    spec = fake.spec | {"concurrency": 1} | (settings or {})
    return LogitExtractor([spec], progress=False, **task)


def refusal(message, status=400, **details):
    return status, {"error": {"message": message, **details}}


def whole(content, finish="stop"):
    return 200, {"choices": [{"message": {"content": content}, "finish_reason": finish}]}


def answering(body):
    return (200, GOOD) if "logprobs" in body else whole("The answer is A.")


REFUSED_FIELDS = {
    "Gemini": ("seed", WRITING, (400, json.dumps([refusal('Unknown name "seed"')[1]]).encode())),
    "Mistral": (
        "seed",
        WRITING,
        (422, {"message": {"detail": [{"loc": ["body", "seed"], "msg": "Extra inputs"}]}}),
    ),
    "OpenAI": ("temperature", WRITING, refusal("Unsupported value.", param="temperature")),
    "OpenRouter": (
        "temperature",
        {},
        refusal("Provider error", 200, code=400, metadata={"raw": "`temperature` is deprecated"}),
    ),
    "unverified": ("stream", WRITING, refusal("You must be verified to stream this model.")),
    "Azure": ("stream_options", WRITING, refusal("Unknown parameter: 'stream_options'.")),
    "DeepSeek": ("response_format", WRITING, refusal("This response_format type is unavailable")),
    "silent": ("response_format", WRITING, refusal("Invalid request.")),
}


@pytest.mark.parametrize("provider", REFUSED_FIELDS)
def test_a_refused_field_is_dropped_once_per_model(fake, provider):
    field, settings, error = REFUSED_FIELDS[provider]
    fake.respond = lambda body: error if field in body else answering(body)
    for rows in (ROWS[:2], ROWS[2:]):
        assert extractor(fake, settings).transform(rows).answers.tolist() == [["a"]] * 2
    assert [field in body for body, _ in fake.requests] == [True] + [False] * 4
    assert len(fake.requests[0][0]) - len(fake.requests[-1][0]) == 1 + (field == "stream")


@pytest.mark.parametrize("own", [{"temperature": 0.7}, {"extra_body": {"temperature": 0.2}}])
def test_a_field_that_the_user_set_is_never_dropped(fake, own):
    fake.respond = lambda _: refusal("Only the default temperature is supported.")
    with pytest.raises(ExtractionError, match="Only the default temperature"):
        extractor(fake, WRITING | own).transform(ROWS)
    assert all("temperature" in body for body, _ in fake.requests)


def test_a_prompts_own_fault_changes_no_later_request(fake):
    def respond(body):
        return refusal("Too long for seed") if "Number 0" in str(body) else answering(body)

    fake.respond = respond
    with pytest.warns(MissingAnswerWarning, match="1 of 4.*Too long"):
        extractor(fake, WRITING, on_error="missing").transform(ROWS)
    assert {"seed", "response_format"} <= set(fake.requests[-1][0])


@pytest.mark.parametrize(
    ("message", "most"),
    [
        ("Invalid value for 'top_logprobs': must be less than or equal to 5.", 5),
        ("Requested sample logprobs of 20, which is greater than max allowed: 8", 8),
        ("top_logprobs is out of range", 5),
    ],
)
def test_fewer_tokens_are_listed_where_the_server_caps_them(fake, message, most):
    fake.respond = lambda body: refusal(message) if body["top_logprobs"] > most else (200, GOOD)
    assert_allclose(extractor(fake).transform(ROWS)[:, 0], [[-1, -2, -3]] * 4)
    assert [body["top_logprobs"] for body, _ in fake.requests] == [20] + [most] * 4


def test_letters_get_room_where_one_token_is_refused(fake):
    def respond(body):
        if "max_tokens" in body:
            return refusal("'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
        if body["max_completion_tokens"] < 10 or "logprobs" not in body:
            return refusal("Could not finish because max_tokens or model output limit was reached.")
        return 200, GOOD

    fake.respond = respond
    assert extractor(fake).transform(ROWS).answered.all()
    assert len(fake.requests) == 6
    with pytest.warns(MissingAnswerWarning, match="4 were cut off"):
        extractor(fake, WRITING).transform(ROWS)


def test_a_model_that_ignores_logprobs_stops_the_run_with_the_remedy(fake):
    fake.respond = lambda _: whole("A", "length")
    with pytest.raises(ExtractionError, match=r"no log-probabilities. Use score='generate'"):
        extractor(fake).transform(ROWS)


@pytest.mark.parametrize(
    "trouble",
    [
        refusal("Provider disconnected", 200, code=502),
        (200, [*streamed("The answer is C", finish=None), {"error": {"message": "Overloaded"}}]),
        (200, {"choices": [{"message": {"content": "C"}, "error": {"code": 429}}]}),
        *(
            (200, streamed("The answer is C.", finish=reason))
            for reason in ("insufficient_system_resource", "network_error", "error", "novel")
        ),
        whole("The answer is C.", "abort"),
    ],
)
def test_a_reply_that_ends_in_trouble_is_asked_again_and_never_cached(fake, trouble):
    fake.script, fake.respond = [trouble] * 3, answering
    with pytest.raises(ExtractionError, match="kept failing"):
        extractor(fake, WRITING | {"max_retries": 1}).transform(ROWS[:1])
    assert extractor(fake, WRITING).transform(ROWS[:1]).answers.item() == "a"


def test_keep_alive_comments_extend_the_deadline(fake):
    def slowly():
        for _ in range(8):
            time.sleep(0.2)
            yield b": PROCESSING\n\n"
        yield f"data: {json.dumps(streamed('B')[0])}\n\n".encode()
        yield f"data: {json.dumps(streamed()[0])}\n\ndata: [DONE]\n\n".encode()

    fake.script = [(200, slowly())]
    patient = extractor(fake, WRITING | {"timeout": 1, "max_retries": 0})
    assert patient.transform(ROWS[:1]).answers.item() == "b"


def test_a_limit_per_minute_is_waited_out(fake, waits):
    fake.retry_after, fake.script = None, [refusal("Rate limit reached", 429)] * 4
    assert extractor(fake).transform(ROWS).answered.all()
    assert sum(waits) > 60
    connection.seconds_to_wait(ServerError(429, "", "30"), 0)
    assert 30 <= waits[-1] < 40


@pytest.mark.parametrize(
    "error",
    [refusal("Top up now", 429, code="insufficient_quota"), refusal("Top up now", 402)],
)
def test_an_empty_account_stops_the_run_at_once(fake, error):
    fake.respond = lambda _: error
    with pytest.warns(MissingAnswerWarning, match="no credit.*Top up now"):
        extractor(fake, on_error="missing").transform(ROWS)
    assert len(fake.requests) == 1


@pytest.mark.parametrize("settings", [{}, WRITING])
def test_a_filtered_prompt_is_a_missing_answer(fake, settings):
    filtered = refusal("The response was filtered.", code="content_filter")
    fake.respond = lambda body: filtered if "Number 1" in str(body) else answering(body)
    with pytest.warns(MissingAnswerWarning, match="1 of 4.*(declined|refused)"):
        X = extractor(fake, settings).transform(ROWS)
    assert X.answered[:, 0].tolist() == [True, False, True, True]


def test_content_may_be_a_list_of_parts(fake):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "The answer is A.\n"}]}
    fake.respond = lambda _: whole([thought, {"type": "text", "text": "The answer is B."}])
    assert extractor(fake, WRITING).transform(ROWS[:1]).answers.item() == "b"


@pytest.mark.parametrize(
    ("opening", "closing"), [("", "</think>"), ("<reasoning>", "</reasoning>")]
)
def test_a_stream_is_not_left_within_the_thoughts(fake, opening, closing):
    pieces = f"{opening}The answer is A.\n", f"No.\n{closing}\n", "The answer is B.\n", "Or C."
    fake.respond = lambda _: (200, streamed(*pieces))
    writer = extractor(fake, WRITING)
    assert writer.transform(ROWS).answers.tolist() == [["b"]] * 4
    assert not writer.replies_["reply"].str.contains("Or C").any()


def test_a_schema_leaves_nothing_to_guess(fake):
    def respond(body):
        fields = body["response_format"]["json_schema"]["schema"]["properties"]
        assert list(fields) == ["reasoning", "answer"]
        reply = {"reasoning": "On a scale of 1 to 10... The answer is A.", "answer": None}
        reply["answer"] = fields["answer"]["enum"][1]
        return 200, streamed(*json.dumps(reply, indent=1).splitlines(keepends=True))

    fake.respond = respond
    assert extractor(fake, WRITING).transform(ROWS).answers.tolist() == [["b"]] * 4
    assert extractor(fake, WRITING, classes=[3, 4, 5]).transform(["?"]).answers.item() == 4
    pair = [{"question": "?", "options": ["x", "y"]}]
    assert extractor(fake, WRITING, pairwise=True).transform(pair).answers.tolist() == [["B", "A"]]


def test_a_model_that_reasons_too_long_is_asked_for_its_answer(fake):
    fake.script = [whole('{"reasoning": "It is A, or', "length"), whole('{"answer": "C"}')]
    with pytest.warns(ScoreWarning, match="reached max_tokens in 1 of 1"):
        assert extractor(fake, WRITING).transform(ROWS[:1]).answers.item() == "c"
    assert fake.requests[1][0]["messages"][1]["content"].endswith("It is A, or")


def test_a_parser_gets_the_form_that_the_prompt_asks_for(fake):
    fake.respond = answering
    extractor(fake, WRITING | {"parser": lambda reply: reply[-2]}).transform(ROWS[:1])
    assert "response_format" not in fake.requests[0][0]


@pytest.mark.parametrize(
    ("text", "is_used"),
    [
        ("The answer is C.", True),
        ("C", True),
        ("Some steps.\nAnswer: C", True),
        ("Hmm.</think>The answer is C.\n", True),
        ("Hmm. The answer is C.\n", False),
        ("The answer is C. But if we check", False),
    ],
)
def test_an_old_reply_is_used_unless_it_may_have_ended_early(fake, tmp_path, text, is_used):
    writer = extractor(fake, WRITING, cache=tmp_path)
    prompt = writer.estimate(ROWS[:1])["first_prompt"].item()
    seed = int.from_bytes(request_key([prompt, "0", "0"])[:4]) >> 1
    identity = json.dumps(["openai", fake.spec["base_url"], "fake", None, True])
    key = request_key([f"generate\0{identity}", prompt, str(seed), "0.7", "True"])
    with closing(ReplyCache(tmp_path, 512)) as cache:
        cache.write({key: Reply(text)})
    fake.respond = answering
    for _ in range(2):
        assert writer.transform(ROWS[:1]).answers.item() == ("c" if is_used else "a")
    assert len(fake.requests) == (not is_used)


@pytest.mark.parametrize("variable", ["OPENAI_BASE_URL", "OPENAI_API_BASE"])
def test_the_key_of_a_gateway_stays_with_it(monkeypatch, variable):
    """Nothing is sent, since a fault here would send it to OpenAI."""
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    monkeypatch.setenv(variable, "http://127.0.0.1:9/gateway/v1")
    backend = OpenAIBackend("m")
    assert (backend.base_url, backend.api_key_env) == (
        "http://127.0.0.1:9/gateway/v1",
        "OPENAI_API_KEY",
    )
    assert "gateway" in backend.identity()
    with pytest.raises(ValueError, match=f"{variable} says.*api_key_env"):
        OpenAIBackend("m", base_url="https://api.openai.com/v1")
    assert OpenAIBackend("m", base_url="http://127.0.0.1:8/v1").api_key_env is None


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_server_on_this_machine_is_not_asked_through_a_proxy(fake, monkeypatch, host):
    monkeypatch.setenv("MY_KEY", KEY)
    url = fake.spec["base_url"].replace("127.0.0.1", host)
    with fake_server() as proxy:
        for name in ("HTTP_PROXY", "ALL_PROXY", "http_proxy"):
            monkeypatch.setenv(name, proxy.spec["base_url"].removesuffix("/v1"))
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        extractor(fake, {"base_url": url, "api_key_env": "MY_KEY"}).transform(ROWS)
    assert (len(fake.requests), proxy.requests) == (4, [])
