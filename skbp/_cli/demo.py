"""What ``skbp demo`` shows."""

from string import ascii_uppercase

import click

from .._evaluation.comparison import ENSEMBLE, compare
from .._extraction.extractor import LogitExtractor
from ..datasets import load_demo_logits, load_demo_questions

MODELS = ["google/flan-t5-small", "google/flan-t5-base", "HuggingFaceTB/SmolLM2-135M-Instruct"]


def run_demo(stored: bool) -> None:
    questions = load_demo_questions()
    X = load_demo_logits()[0] if stored else LogitExtractor(MODELS).transform(questions)
    result = compare(X, questions["answer"])
    click.echo(f"Cross-validated on {len(X)} model-written questions:\n\n{result}\n")
    click.echo("In each domain, the first question on which the models disagree:")
    votes = X.values.argmax(axis=2)
    contested = questions[votes.min(axis=1) < votes.max(axis=1)]
    for row in contested.drop_duplicates("domain").index:
        question, fused = questions.iloc[row], result.probabilities[ENSEMBLE][row]
        options = [
            f"{x}. {text}" for x, text in zip(ascii_uppercase, question["options"], strict=False)
        ]
        click.echo(
            f"\n{question['question']}  {'  '.join(options)}\n"
            f"  votes: {' '.join(ascii_uppercase[vote] for vote in votes[row])}"
            f"   fused: {options[fused.argmax()]} ({fused.max():.0%})"
            f"   gold: {options[question['answer']]}"
        )
