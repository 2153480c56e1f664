"""LogitExtractor beside lm-eval: the same prompts, threads and float32, with loading excluded.

skbp's median run stands against lm-eval's best. Each runs in a process of its own, so that its
peak memory is its own. Name parts ("zero-shot", "five-shot", "t5", "scaling") to run only
those.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from unittest import mock

import numpy as np

from skbp import LogitExtractor

from .common import mmlu_questions, seconds, show

SMOL, T5 = "HuggingFaceTB/SmolLM2-135M-Instruct", "google/flan-t5-small"
WORK = {"zero-shot": (SMOL, 0), "five-shot": (SMOL, 5), "t5": (T5, 0)}
BATCH_SIZES = {"zero-shot": (1, 4, 16), "five-shot": (1, 2, 4), "t5": (4, 16, 32)}


def sample(n):
    """Return random questions that fit T5's 512 tokens, and five others as examples."""
    table = mmlu_questions().sample(frac=1, random_state=0)
    size = table["question"].str.len() + table["options"].map(lambda texts: len("".join(texts)))
    table = table[size < 1400].drop_duplicates("question")
    return table.iloc[5 : 5 + n], table.iloc[:5]


def prompt(row):
    options = "".join(f"{x}. {text}\n" for x, text in zip("ABCD", row.options, strict=True))
    return (
        "Answer the following multiple choice question.\n"
        f"Question: {row.question}\n{options}The answer is"
    )


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def isolated(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def run_skbp(model, shots, n, one_dnn=True):
    import torch

    torch.backends.mkldnn.enabled = one_dnn
    questions, examples = sample(n)
    spec = {"model": model, "examples": examples[:shots]}
    extractor = LogitExtractor([spec], cache=None, device="cpu", keep_loaded=True, progress=False)
    extractor.transform(examples[:1])
    started = time.perf_counter()
    scores = extractor.transform(questions)[:, 0]
    took, peak = time.perf_counter() - started, peak_megabytes()
    return scores, took, peak, extractor.report_["tokens"].iloc[0]


def matmul_share(model, shots, n):
    """Return the floating-point operations of skbp's run, and this machine's peak per second."""
    import torch
    import torch.nn.functional as F
    from torch.utils.flop_counter import FlopCounterMode

    square = torch.randn(2048, 2048)
    fastest = min(
        seconds(lambda x=x: F.linear(x, x), repeat=10) for x in (square, square.to_mkldnn())
    )
    peak = 2 * 2048**3 / fastest
    with FlopCounterMode(display=False) as counter:
        run_skbp(model, shots, n, one_dnn=False)  # The counter does not know oneDNN's kernel.
    return counter.get_total_flops(), peak


def run_lm_eval(model, shots, n, batch_size):
    import transformers
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM

    questions, examples = sample(n)
    solved = "".join(f"{prompt(r)} {'ABCD'[r.answer]}\n\n" for r in examples[:shots].itertuples())
    family = (
        transformers.AutoModelForSeq2SeqLM if model == T5 else transformers.AutoModelForCausalLM
    )
    loaded = family.from_pretrained(model, dtype="float32")
    # lm-eval calls tie_weights(), which would overwrite flan-t5's trained head.
    with mock.patch.object(loaded, "tie_weights"):
        harness = HFLM(loaded, tokenizer=model, batch_size=batch_size, device="cpu")
    requests = [
        Instance("loglikelihood", {}, (solved + prompt(row), f" {letter}"), index)
        for row in questions.itertuples()
        for index, letter in enumerate("ABCD")
    ]
    harness.loglikelihood(requests[:4], disable_tqdm=True)
    started = time.perf_counter()
    scores = [score for score, _ in harness.loglikelihood(requests, disable_tqdm=True)]
    return np.reshape(scores, (-1, 4)), time.perf_counter() - started, peak_megabytes()


def against_lm_eval(names):
    rows = []
    for name in names:
        work = (*WORK[name], 200)
        ours, on_mkl, theirs = [], [], {}
        for size in BATCH_SIZES[name]:  # Taking turns, since a shared machine's speed drifts.
            ours.append(isolated(run_skbp, *work))
            on_mkl.append(isolated(run_skbp, *work, False)[1])
            theirs[size] = isolated(run_lm_eval, *work, size)
        scores, took, memory, tokens = sorted(ours, key=lambda run: run[1])[len(ours) // 2]
        size = min(theirs, key=lambda size: theirs[size][1])
        reference, their_time, their_memory = theirs[size]
        operations, peak = isolated(matmul_share, *work)
        rows.append(
            [
                f"{work[0].split('/')[1]}, {work[1]}-shot",
                f"{took:.1f} s",
                f"{their_time:.1f} s ({size})",
                f"{their_time / took:.2f}",
                f"{their_time / np.median(on_mkl):.2f}",
                f"{np.abs(scores - reference).max():.0e}",
                f"{tokens / took:,.0f}",
                f"{operations / took / peak:.0%} of {peak / 1e9:.0f} GFLOP/s",
                f"{memory:,.0f} / {their_memory:,.0f} MB",
            ]
        )
    header = ["Work", "skbp", "lm-eval (best batch)", "Speed-up", "The same on MKL"]
    header += ["Largest difference", "Tokens/s"]
    show([*header, "Share of matmul peak", "Peak memory, skbp / lm-eval"], rows)


def cached_run(folder, fill):
    table = mmlu_questions()
    questions = table.iloc[np.arange(10_000) % len(table)]
    extractor = LogitExtractor([SMOL, T5, "google/flan-t5-base"], cache=folder, progress=False)
    if fill:  # Only the reading is timed, so any numbers will do for the scores.
        from skbp_extractors.transformers_backend import TransformersBackend

        def constant(_, requests):
            yield dict.fromkeys(range(len(requests)), ([-1.5] * 4, 1))

        with mock.patch.object(TransformersBackend, "score", constant):
            extractor.transform(questions)
    started = time.perf_counter()
    extractor.transform(questions)
    return time.perf_counter() - started, "torch" in sys.modules


def scaling():
    runs = {n: isolated(run_skbp, T5, 0, n) for n in (200, 2000)}
    show(
        ["flan-t5-small", "Tokens", "Time", "Peak memory"],
        [
            [f"{n:,} questions", f"{r[3]:,}", f"{r[1]:.1f} s", f"{r[2]:,.0f} MB"]
            for n, r in runs.items()
        ],
    )
    with tempfile.TemporaryDirectory() as folder:
        isolated(cached_run, folder, True)
        took, torch_loaded = isolated(cached_run, folder, False)
    print(
        f"A cached rerun of 10,000 questions and 3 models: {took:.2f} s; "
        f"torch imported: {torch_loaded}."
    )


if __name__ == "__main__":
    parts = sys.argv[1:] or [*WORK, "scaling"]
    if chosen := [name for name in WORK if name in parts]:
        against_lm_eval(chosen)
    if "scaling" in parts:
        scaling()
