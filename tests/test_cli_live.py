"""The command line from end to end, on real small models and a real llama.cpp server."""

import json
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from .commands import rows
from .llama_server import serving, write_gguf
from .test_server_live import MODEL, found

pytestmark = pytest.mark.slow
N_CHECKED, N_NEW, N_SAMPLES = 10, 4, 2
N_REPLIES = N_CHECKED * 2 * N_SAMPLES
POOL = """
match = "text"
samples = {samples}
temperature = 0.5
max_tokens = 16
template = "Answer the question briefly.\\nQuestion: {{question}}\\nAnswer:"

[[models]]
model = "google/flan-t5-small"

[[models]]
model = "served"
base_url = "{url}"
concurrency = 1
timeout = 300
chat = false
max_tokens = 8
template = "Question: What colour is snow?\\nAnswer: white\\n\\nQuestion: {{question}}\\nAnswer:"
"""


def replies_in(cache):
    try:
        with closing(sqlite3.connect(f"file:{cache}/replies.sqlite?mode=ro", uri=True)) as store:
            return store.execute("SELECT count(*) FROM replies").fetchone()[0]
    except sqlite3.OperationalError:  # It is not made yet.
        return 0


def kill_midway(line, cache):
    command = [sys.executable, "-m", "skbp", *line.split(), "--cache", cache]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and replies_in(cache) <= N_REPLIES / 4:
            time.sleep(0.02)
        process.kill()


@pytest.fixture
def served(run, tmp_path):
    program = found("llama-server")
    write_gguf(MODEL, weights := tmp_path / "model.gguf")
    with serving(program, weights) as url:
        Path("live.toml").write_text(POOL.format(samples=N_SAMPLES, url=url))
        yield
    weights.unlink()


@pytest.mark.usefixtures("served")
def test_questions_without_options_are_answered_and_a_killed_run_resumes(run):
    run("example short-answers")
    table = pd.read_csv("checked.csv").query("domain != 'reading'")
    table[:N_CHECKED][["question", "answer"]].to_csv("questions.csv", index=False)
    table[-N_NEW:][["question"]].to_csv("more.csv", index=False)
    fit, predict = "fit questions.csv --pool live.toml -o e.skbp", "predict e.skbp more.csv --trust"

    kill_midway(fit, "killed")
    kept = replies_in("killed")
    assert N_REPLIES / 4 < kept < N_REPLIES
    assert not Path("e.skbp").exists()
    run(f"{fit} --cache killed")
    assert f"took {N_REPLIES - kept} calls" in run.errors
    resumed = run(f"{predict} --cache killed --explain")

    run(f"{fit} --cache whole")
    assert f"took {N_REPLIES} calls" in run.errors
    assert run(f"{predict} --cache whole --explain") == resumed
    answers = rows(resumed)
    assert {row["answer"].lower() for row in answers} & set(table["answer"][-N_NEW:].str.lower())
    assert all(0 < float(row["probability"]) < 1 for row in answers if row["answer"])
    assert sum("served: " in row["explanation"] for row in answers) > N_NEW / 2

    line = json.dumps(answers[0]["question"])
    streamed = json.loads(run("predict e.skbp - --trust --cache whole", stdin=line))
    assert streamed["answer"] == answers[0]["answer"]
