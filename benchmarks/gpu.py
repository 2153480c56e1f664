"""The GPU tests, and the speed of a 7B model with random weights. Nothing is downloaded.

python -m benchmarks.gpu needs a GPU with 24 GB. Anywhere else, try --device cpu --size tiny.
"""

import argparse
import platform
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import torch
import transformers
from skbp_extractors.local.language_model import LanguageModel
from skbp_extractors.local.precision import in_float32
from skbp_extractors.transformers_backend import TransformersBackend

import skbp
from skbp.backends import Draw
from skbp.datasets import load_demo_questions
from tests import tiny_models

from .common import show

TESTS = ["tests/test_local_gpu.py", "tests/test_local_passes.py"]
LLAMA_7B = {
    "vocab_size": 32_000,
    "hidden_size": 4096,
    "intermediate_size": 14_336,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "max_position_embeddings": 8192,
}
# The architecture, the questions to score, those to write about, and the tokens to write
SIZES = {
    "7b": (LLAMA_7B, 256, 32, 128),
    "tiny": (tiny_models.DECODER | {"vocab_size": 416, "max_position_embeddings": 2048}, 8, 2, 4),
}
BATCH_SIZES, SAMPLES, LETTERS = (4, 16), 4, ["A", "B"]


def run_tests(device):
    """Return pytest's last line, and its exit status."""
    chosen = "cuda or first_gpu" if device.type == "cuda" else "cpu and llama"
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-k", chosen, *TESTS]
    run = subprocess.run(command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE, text=True)
    if run.returncode:
        print(run.stdout)
    return run.stdout.strip().rpartition("\n")[2], run.returncode


def prompts(count, shots):
    rows = load_demo_questions()
    texts = [tiny_models.paper_prompt(row.question, row.options) for row in rows.itertuples()]
    return ["".join(f"{text} A\n\n" for text in texts[:shots]) + x for x in texts[-count:]]


def timed(call, *arguments):
    """Return a call's result and seconds. Every call here ends by reading its result."""
    started = time.perf_counter()
    result = call(*arguments)
    return result, time.perf_counter() - started


def plain_scores(model, tokenizer, texts, size):
    """Score the letters in the usual loop: padded batches, and logits at the last place alone."""
    letters = [tokenizer.encode(f" {x}", add_special_tokens=False)[0] for x in LETTERS]
    scores = []
    for start in range(0, len(texts), size):
        batch = tokenizer(texts[start : start + size], padding=True, return_tensors="pt")
        ids, mask = (batch[name].to(model.device) for name in ("input_ids", "attention_mask"))
        places = (mask.cumsum(1) - 1).clamp(min=0)
        output = model(ids, mask, position_ids=places, logits_to_keep=1, use_cache=False)
        scores += output.logits[:, -1].float().log_softmax(-1)[:, letters].tolist()
    return np.array(scores)


def scoring(ours, name, texts):
    model, tokenizer = ours.model, ours.tokenizer
    requests = [(text, LETTERS) for text in texts]
    found, took = timed(lambda: tiny_models.scores_of(ours.score(requests, whole=False)))
    runs = [timed(plain_scores, model, tokenizer, texts, size) for size in BATCH_SIZES]
    theirs, their_time = min(runs, key=lambda run: run[1])
    with in_float32(model.lm_head):
        expected = plain_scores(model, tokenizer, texts[:32], 1)
    errors = [f"{np.abs(scores[:32] - expected).max():.0e}" for scores in (found, theirs)]
    return [name, took, their_time, *errors]


def writing(ours, texts, length):
    model, tokenizer = ours.model, ours.tokenizer
    asked = np.repeat(texts, SAMPLES).tolist()
    draws = [Draw(text, seed, 1.0, length) for seed, text in enumerate(asked)]

    def generate(size):
        sampling = {"do_sample": True, "top_k": 0, "num_return_sequences": SAMPLES}
        for start in range(0, len(texts), size):
            batch = tokenizer(texts[start : start + size], padding=True, return_tensors="pt")
            model.generate(**batch.to(model.device), **sampling, max_new_tokens=length).tolist()

    took = timed(lambda: tiny_models.outcomes(ours.generate(draws)))[1]
    return ["Writing", took, min(timed(generate, size)[1] for size in BATCH_SIZES), "", ""]


@torch.inference_mode()
def speed(device, dtype, size):
    shape, n_scored, n_written, length = SIZES[size]
    tokenizer = tiny_models.tokenizer(False)
    tokenizer.pad_token, tokenizer.padding_side = tokenizer.eos_token, "left"
    config = transformers.LlamaConfig(**shape, bos_token_id=0, eos_token_id=1, pad_token_id=1)
    torch.manual_seed(0)
    with device:
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=dtype).eval()
    ours = LanguageModel(model, tokenizer, None, thinking=0, budget=None, max_length=None)
    scoring(ours, "Warm-up", prompts(4, 0))
    writing(ours, prompts(2, 0), 2)
    rows = [
        scoring(ours, "Zero-shot", prompts(n_scored, 0)),
        scoring(ours, "Five-shot", prompts(n_scored, 5)),
        writing(ours, prompts(n_written, 0), length),
    ]
    header = ["Work", "skbp", "Plain batches", "Speed-up", "skbp's error", "Plain batches' error"]
    show(
        header, [[x, f"{a:.2f} s", f"{b:.2f} s", f"{b / a:.2f}", *rest] for x, a, b, *rest in rows]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", type=torch.device)
    parser.add_argument("--size", default="7b", choices=SIZES)
    arguments = parser.parse_args()
    device, is_gpu = arguments.device, arguments.device.type == "cuda"
    if is_gpu and not torch.cuda.is_available():
        parser.error("torch finds no GPU. To try this on a CPU, add --device cpu --size tiny.")
    verdict, status = run_tests(device)
    dtype = TransformersBackend("", device=str(device))._default_dtype()
    facts = {
        "Device": torch.cuda.get_device_name(device)
        if is_gpu
        else f"{device}, {platform.machine()}",
        "Model": f"{arguments.size}, {dtype}",
        **{module.__name__: module.__version__ for module in (skbp, torch, transformers)},
        "Tests": verdict,
    }
    show(facts, [facts.values()])
    speed(device, dtype, arguments.size)
    if is_gpu:
        print(f"Peak memory: {torch.cuda.max_memory_allocated(device) / 2**30:.1f} GiB")
    sys.exit(status)


if __name__ == "__main__":
    main()
