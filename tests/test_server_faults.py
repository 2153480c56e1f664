"""A faulty server costs only what failed, and servers work side by side."""

import asyncio
import re
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack

import pytest

from skbp import ExtractionError, LogitExtractor, MissingAnswerWarning

from .fake_server import GOOD, fake_server, listing

pytestmark = pytest.mark.slow
ROWS = [{"question": f"Number {number}?", "options": ["a", "b", "c"]} for number in range(60)]
FAULTS = {
    **{status: (status, {"error": {"message": "no"}}) for status in (400, 403, 408, 429, 500)},
    "drop": ("drop", None),
    "hang": ("hang", None),
    "malformed": (200, b'{"choices": [{"logpr'),
}


def number_in(body):
    return int(re.search(r"Number (\d+)", body["messages"][0]["content"])[1])


def tolerant(*specs):
    return LogitExtractor(list(specs), on_error="missing", progress=False)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_lasting_fault_loses_one_question_and_a_rerun_asks_only_that(fake, fault):
    fake.respond = lambda body: FAULTS[fault] if number_in(body) == 7 else (200, GOOD)
    extractor = tolerant(fake.spec | {"timeout": 2, "max_retries": 1})
    with pytest.warns(MissingAnswerWarning, match="1 of 60 answers are missing.*on row 7"):
        assert extractor.transform(ROWS).answered.sum() == 59
    fake.respond, fake.requests = lambda _: (200, GOOD), []
    assert extractor.transform(ROWS).answered.all()
    assert [number_in(body) for body, _ in fake.requests] == [7]


@pytest.mark.parametrize("status", [400, 401, 500])
def test_a_server_that_refuses_everything_is_left_early(fake, status):
    fake.respond = lambda _: (status, {"error": {"message": "out of credit"}})
    with pytest.warns(MissingAnswerWarning, match="no more were sent.*out of credit"):
        tolerant(fake.spec | {"max_retries": 0}).transform(ROWS)
    assert len(fake.requests) <= 24


@pytest.mark.parametrize("fault", [FAULTS[400], (200, listing({"Hmm": -0.1}))])
def test_a_stretch_of_bad_rows_is_not_taken_for_a_dead_server(fake, fault):
    fake.respond = lambda body: fault if number_in(body) < 25 else (200, GOOD)
    with pytest.warns(MissingAnswerWarning, match="25 of 60"):
        tolerant(fake.spec).transform(ROWS)


def test_an_error_keeps_what_was_under_way(fake):
    fake.respond = lambda body: FAULTS[400] if number_in(body) == 7 else (200, GOOD)
    extractor = LogitExtractor([fake.spec], progress=False)
    with pytest.raises(ExtractionError, match="on row 7"):
        extractor.transform(ROWS)
    assert extractor.estimate(ROWS)["cached"].item() == len(fake.requests) - 1 < 59


def test_ctrl_c_ends_a_hung_run_and_keeps_what_was_paid_for(fake, tmp_path):
    stuck = threading.Event()

    def respond(body):
        if number_in(body) == 27:  # The eighth to hang, so every earlier reply has arrived.
            stuck.set()
        return (200, GOOD) if number_in(body) < 20 else FAULTS["hang"]

    fake.respond = respond
    code = (
        "import signal, skbp; signal.signal(signal.SIGINT, signal.default_int_handler);"
        f"skbp.LogitExtractor([{fake.spec | {'timeout': 600}}], cache={str(tmp_path)!r})"
        f".transform({ROWS})"
    )
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE, text=True) as run:
        try:
            assert stuck.wait(120)
            run.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in run.communicate(timeout=60)[1]
        finally:
            run.kill()
    assert LogitExtractor([fake.spec], cache=tmp_path).estimate(ROWS)["cached"].item() == 20


def test_four_servers_are_asked_at_the_same_time():
    together = threading.Barrier(4, timeout=30)
    with ExitStack() as stack:
        servers = [stack.enter_context(fake_server()) for _ in range(4)]
        for server in servers:
            server.respond = lambda _: (together.wait(), (200, GOOD))[1]
        specs = [s.spec | {"name": str(k), "max_retries": 0} for k, s in enumerate(servers)]
        assert tolerant(*specs).transform(ROWS[:1]).answered.all()


def test_a_dead_server_leaves_the_others_answers(fake):
    fake.respond = lambda body: FAULTS[403] if body["model"] == "dead" else (200, GOOD)
    with pytest.warns(MissingAnswerWarning, match="60 of 60"):
        X = tolerant(fake.spec | {"model": "dead"}, fake.spec).transform(ROWS)
    assert X.answered.sum(axis=0).tolist() == [0, 60]


def test_it_works_inside_a_running_event_loop(fake):
    async def as_in_a_notebook():
        return tolerant(fake.spec).transform(ROWS[:2])

    assert asyncio.run(as_in_a_notebook()).answered.all()
