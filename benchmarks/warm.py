"""A loaded model: one question against a plain forward pass, and what a list of classes costs.

Run with ``python -m benchmarks.warm``.
"""

import tempfile
import time
import warnings
from unittest import mock

import numpy as np
import pandas as pd
import torch
import transformers
from sklearn.pipeline import make_pipeline

import skbp

from .common import DATA, show

SMOL, T5 = "HuggingFaceTB/SmolLM2-135M-Instruct", "google/flan-t5-small"
N_QUESTIONS, N_TEXTS = 40, 20
CLOCKS = {"CPU": time.process_time, "elapsed": time.perf_counter}


def plain_pass(name):
    """Return a function that tokenizes a prompt and takes the next token's log-probabilities."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    family = transformers.AutoModelForSeq2SeqLM if name == T5 else transformers.AutoModelForCausalLM
    model = family.from_pretrained(name, dtype="float32").eval()
    start = {"decoder_input_ids": torch.zeros(1, 1, dtype=torch.long)} if name == T5 else {}

    @torch.inference_mode()
    def run(prompt):
        inputs = tokenizer(prompt, return_tensors="pt")
        return model(**inputs, **start, use_cache=False).logits[0, -1].log_softmax(-1)

    return run


def timed(call, argument):
    started = np.array([clock() for clock in CLOCKS.values()])
    call(argument)
    return [clock() for clock in CLOCKS.values()] - started


def one_question(name, cache):
    """Return the plain pass's milliseconds, and each way's ratio to it on each clock."""
    table = skbp.datasets.load_demo_questions().sample(frac=1, random_state=0)
    settings = {"device": "cpu", "keep_loaded": True, "progress": False}
    bare = skbp.LogitExtractor([name], cache=None, **settings)
    cached = skbp.LogitExtractor([name], cache=cache, **settings)
    pipeline = make_pipeline(cached, skbp.BPEnsembleClassifier())
    pipeline.fit(table[-30:], table["answer"][-30:])
    plain, times = plain_pass(name), []
    for row in table[["question", "options", "domain"]][: N_QUESTIONS + 1].to_dict("records"):
        prompt = bare.estimate([row])["first_prompt"].item()
        calls = [(plain, prompt), (bare.transform, [row]), (pipeline.predict_proba, [row])]
        times.append([timed(*call) for call in calls])  # In turns, since the speed drifts.
    times = np.array(times[1:])
    ratios = np.median(times[:, 1:] / times[:, :1], axis=0)
    return [f"{1000 * np.median(times[:, 0, 0]):.0f} ms", *(f"{x:.2f}" for x in ratios.ravel())]


def class_list():
    """Count the tokens that pass through a causal model which labels texts with 77 classes."""
    table = pd.read_csv(DATA.parent / "labels" / "banking77_texts.csv")
    texts = table["text"].sample(N_TEXTS + 1, random_state=0).tolist()
    classes = sorted(table["category"].unique())
    extractor = skbp.LogitExtractor(
        [SMOL], classes=classes, cache=None, device="cpu", keep_loaded=True, progress=False
    )
    extractor.transform(texts[:1])
    fed, embed, rows = [], torch.nn.Embedding.forward, []

    def counting(layer, tokens):
        fed.append(tokens.numel())
        return embed(layer, tokens)

    with mock.patch.object(torch.nn.Embedding, "forward", counting):
        for count in (1, N_TEXTS):
            fed.clear()
            extractor.transform(texts[1 : 1 + count])
            rows.append(
                [count, extractor.estimate(texts[1 : 1 + count])["tokens"].item(), sum(fed)]
            )
    show(["Texts", "Tokens in their prompts", "Tokens computed, names included"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", skbp.SkbpWarning)  # These small models are poor at letters.
    torch.backends.mkldnn.enabled = False  # One matrix library on both sides.
    with tempfile.TemporaryDirectory() as folder:
        rows = [[name, *one_question(name, folder)] for name in (SMOL, T5)]
    ways = [f"{way}, {clock}" for way in ("Extractor", "Cached pipeline") for clock in CLOCKS]
    show(["Model", "Plain pass", *ways], rows)
    class_list()
