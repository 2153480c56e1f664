"""Measure the demo logits again: ``python -m skbp.datasets.regenerate``."""

from pathlib import Path

from .._extraction.extractor import LogitExtractor
from .._storage.logits_file import write_logits
from ._demo import load_demo_questions

MODELS = ["google/flan-t5-base", "google/flan-t5-large", "HuggingFaceTB/SmolLM2-1.7B-Instruct"]

if __name__ == "__main__":
    questions = load_demo_questions()
    logits = LogitExtractor(MODELS, device="cpu").transform(questions)
    write_logits(Path(__file__).with_name("demo_logits.npz"), logits, questions["answer"])
