"""Local models beside lm-eval and transformers: the same prompts, float32, loading excluded.

One thread is timed in CPU seconds, so that a busy machine changes little. More threads are timed
by the clock, and need an idle machine. Each run has a process of its own, so that its peak memory
is its own. Name parts to run only those.
"""

import argparse
import multiprocessing
import os
import resource
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from operator import itemgetter
from unittest import mock

import numpy as np

from skbp import LogitExtractor
from skbp.backends import Draw

from .common import mmlu_questions, show

SMOL, T5 = "HuggingFaceTB/SmolLM2-135M-Instruct", "google/flan-t5-small"
WORK = {"zero-shot": (SMOL, 0), "five-shot": (SMOL, 5), "t5": (T5, 0)}
BATCH_SIZES = {"zero-shot": (1, 4), "five-shot": (1,), "t5": (4, 16)}  # Larger ones are slower.
SAMPLES, TEMPERATURE, NEW_TOKENS = 8, 0.7, 48
ROUNDS = 2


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


def timed(call):
    """Return a call's result, its seconds, and this process's peak megabytes."""
    clock = time.process_time if os.environ["OMP_NUM_THREADS"] == "1" else time.perf_counter
    started = clock()
    result, took = call(), clock() - started
    return result, took, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def isolated(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def plain_model(name):
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    family = transformers.AutoModelForSeq2SeqLM if name == T5 else transformers.AutoModelForCausalLM
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    return family.from_pretrained(name, dtype="float32"), tokenizer


def use_peers_library():
    """Leave matrix products to torch's default library, in the models that skbp loads."""
    from skbp_extractors.local import kernels

    kernels.mkl_is_slow_here = lambda: False


def warm_extractor(model, same_library):
    if same_library:
        use_peers_library()
    warnings.filterwarnings("ignore", "Model .* puts only")
    extractor = LogitExtractor([model], cache=None, device="cpu", keep_loaded=True, progress=False)
    extractor.transform([{"question": "Ready?", "options": ["yes", "no"]}])
    return extractor


def run_skbp(model, shots, n, same_library):
    questions, examples = sample(n)
    extractor = warm_extractor(model, same_library)
    extractor.set_params(models=[{"model": model, "examples": examples[:shots]}])
    return timed(lambda: np.asarray(extractor.transform(questions)[:, 0]))


def run_lm_eval(model, shots, n, batch_size):
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM

    questions, examples = sample(n)
    solved = "".join(f"{prompt(r)} {'ABCD'[r.answer]}\n\n" for r in examples[:shots].itertuples())
    loaded, tokenizer = plain_model(model)
    # lm-eval calls tie_weights(), which would overwrite flan-t5's trained head.
    with mock.patch.object(loaded, "tie_weights"):
        harness = HFLM(loaded, tokenizer=tokenizer, batch_size=batch_size, device="cpu")
    requests = [
        Instance("loglikelihood", {}, (solved + prompt(row), f" {letter}"), index)
        for row in questions.itertuples()
        for index, letter in enumerate("ABCD")
    ]
    harness.loglikelihood(requests[:4], disable_tqdm=True)
    results, *costs = timed(lambda: harness.loglikelihood(requests, disable_tqdm=True))
    return np.reshape([score for score, _ in results], (-1, 4)), *costs


def library_differs():
    from skbp_extractors.local.kernels import mkl_is_slow_here

    return mkl_is_slow_here()


def against_lm_eval(name, n):
    """Take turns and keep each side's best time, since a shared machine's speed drifts."""
    work, ours, theirs, one_dnn = (*WORK[name], n), [], [], []
    for _ in range(ROUNDS):
        ours.append(isolated(run_skbp, *work, True))
        theirs += [(*isolated(run_lm_eval, *work, size), size) for size in BATCH_SIZES[name]]
        if isolated(library_differs):
            one_dnn.append(isolated(run_skbp, *work, False)[1])
    scores, took, memory = min(ours, key=itemgetter(1))
    reference, their_time, their_memory, size = min(theirs, key=itemgetter(1))
    row = {
        "Work": name,
        "skbp": f"{took:.1f} s",
        "lm-eval (best batch)": f"{their_time:.1f} s ({size})",
        "Speed-up": f"{their_time / took:.2f}",
        "With oneDNN": f"{their_time / min(one_dnn):.2f}" if one_dnn else "",
        "Largest difference": f"{np.abs(scores - reference).max():.0e}",
        "Peak memory, skbp / lm-eval": f"{memory:,.0f} / {their_memory:,.0f} MB",
    }
    show(list(row), [row.values()])


def run_generation(name, n):
    """Return the tokens written and the seconds taken, by skbp and then by ``generate``."""
    from skbp_extractors.transformers_backend import TransformersBackend

    use_peers_library()
    model, tokenizer = plain_model(name)
    backend = TransformersBackend(name, device="cpu", chat=name == SMOL)
    backend.identity()
    prompts = [f"{row.question}\nThink step by step." for row in sample(n)[0].itertuples()]

    def ours(texts):
        asked = np.repeat(texts, SAMPLES).tolist()
        draws = [Draw(text, seed, TEMPERATURE, NEW_TOKENS) for seed, text in enumerate(asked)]
        return sum(reply.tokens for batch in backend.generate(draws) for reply in batch.values())

    def theirs(text):
        if name == SMOL:
            turn = [{"role": "user", "content": text}]
            text = tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True)
        inputs = tokenizer(text, return_tensors="pt")
        sampling = {"do_sample": True, "temperature": TEMPERATURE, "top_k": 0}
        written = model.generate(
            **inputs, **sampling, max_new_tokens=NEW_TOKENS, num_return_sequences=SAMPLES
        )[:, inputs["input_ids"].shape[1] if name == SMOL else 1 :]
        return int(
            ((written != tokenizer.pad_token_id) & (written != tokenizer.eos_token_id)).sum()
        )

    ours(["Say yes."])
    return timed(lambda: ours(prompts))[:2], timed(lambda: sum(map(theirs, prompts)))[:2]


def generation(n):
    rows = []
    for name in (SMOL, T5):
        (tokens, took), (their_tokens, their_time) = isolated(run_generation, name, n)
        ours, theirs = f"{took:.1f} s, {tokens:,}", f"{their_time:.1f} s, {their_tokens:,}"
        rows.append([name, ours, theirs, f"{their_time / took:.2f}"])
    show(["Model", "skbp: time, tokens", "generate: time, tokens", "Speed-up"], rows)


def run_operators(name, sizes):
    """Return a row for each size of batch, with the GPU's code and the CPU's both run on a CPU."""
    import torch
    from skbp_extractors.local.passes import fastest_pass, plain_pass
    from skbp_extractors.local.tokens import Encoder
    from torch.utils._python_dispatch import TorchDispatchMode

    class Counting(TorchDispatchMode):
        calls = 0

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            self.calls += 1
            return function(*args, **(kwargs or {}))

    model, tokenizer = plain_model(name)
    encoder = Encoder(tokenizer, chat=False, encoder_decoder=name == T5)
    items = [encoder.request(prompt(row), "ABCD") for row in sample(max(sizes))[0].itertuples()]
    kind = type(fastest_pass(model, items[0].context))

    def counted(size, accelerated):
        forward = kind(model)
        forward.accelerated = accelerated
        with Counting() as counting:
            return forward(items[:size]), f"{counting.calls:,}"

    rows = []
    with torch.inference_mode():
        expected = np.concatenate([plain_pass(model)([item]) for item in items])
        for size in sizes:
            scores, calls = counted(size, True)
            difference = f"{np.abs(scores - expected[:size]).max():.0e}"
            rows.append([name, size, calls, counted(size, False)[1], difference])
    return rows


def operators(sizes):
    show(
        ["Model", "Requests", "Operators, GPU path", "Operators, CPU path", "Largest difference"],
        [row for name in (SMOL, T5) for row in isolated(run_operators, name, sizes)],
    )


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
    return timed(lambda: extractor.transform(questions))[1], "torch" in sys.modules


def scaling(n):
    runs = {size: isolated(run_skbp, T5, 0, size, False) for size in (n, 10 * n)}
    show(
        ["flan-t5-small", "Time", "Peak memory"],
        [[f"{size:,} questions", f"{r[1]:.1f} s", f"{r[2]:,.0f} MB"] for size, r in runs.items()],
    )
    with tempfile.TemporaryDirectory() as folder:
        isolated(cached_run, folder, True)
        took, torch_loaded = isolated(cached_run, folder, False)
    print(
        f"A cached rerun of 10,000 questions and 3 models: {took:.2f} s; "
        f"torch imported: {torch_loaded}."
    )


PARTS = {
    **{name: lambda n, name=name: against_lm_eval(name, n) for name in WORK},
    "generation": lambda _: generation(8),
    "operators": lambda _: operators((2, 8, 32)),
    "scaling": lambda _: scaling(200),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--questions", type=int, default=100, help="against lm-eval")
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)!r}; choose from {', '.join(PARTS)}")
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = str(arguments.threads)
    for part in arguments.parts or PARTS:
        PARTS[part](arguments.questions)
