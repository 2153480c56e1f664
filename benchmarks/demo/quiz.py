"""The demo's quiz, composed from model-written facts and from stories with known answers."""

import random
import tomllib
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

N_STORIES = 300
N_TRIAL, N_LIVE = 120, 100  # For choosing the pool, and for the demo to run; the rest is recorded.
SOURCE = tomllib.loads(Path(__file__).with_name("facts.toml").read_text())

Question = tuple[str, str, str, list[str]]  # The domain, the text, the answer and wrong options


def fact_questions(lists: list[dict[str, str]], rng: random.Random) -> Iterator[Question]:
    for entry in lists:
        facts = dict(fact.strip().split(": ") for fact in entry["facts"].split(","))
        for subject, answer in facts.items():
            wrong = rng.sample(sorted(set(facts.values()) - {answer}), 3)
            yield entry["domain"], entry["question"].format(subject), answer, wrong


def story_questions(rng: random.Random) -> Iterator[Question]:
    words = {kind: text.split() for kind, text in SOURCE["reading"].items()}
    forms = [
        ("{people} left the {things} in the {places}.", "Where is the {things}?", "places"),
        ("{people} bought a {things} on {days}.", "Who bought the {things}?", "people"),
        ("On {days}, {people} cleaned the {places}.", "When was the {places} cleaned?", "days"),
        ("In the {places}, {people} found a {things}.", "What did {people} find?", "things"),
    ]
    for _ in range(N_STORIES):
        sentence, question, asked = rng.choice(forms)
        cast = pd.DataFrame({kind: rng.sample(pool, 4) for kind, pool in words.items()})
        facts, row = cast.to_dict("records"), rng.randrange(3)
        story = " ".join(sentence.format(**fact) for fact in facts[:3])
        text = f"{story} {question.format(**facts[row])}"
        yield "reading", text, facts[row][asked], cast[asked].drop(row).tolist()


def make_quiz() -> pd.DataFrame:
    """Return every question in a random order, with the ``part`` that it belongs to."""
    rng = random.Random(0)
    questions = [*fact_questions(SOURCE["lists"], rng), *story_questions(rng)]
    rng.shuffle(questions)
    later = random.Random(1)
    fresh = [*questions[N_TRIAL:], *fact_questions(SOURCE["later_lists"], later)]
    questions[N_TRIAL:] = later.sample(fresh, len(fresh))
    rows = []
    for number, (domain, text, answer, wrong) in enumerate(questions):
        options = rng.sample([answer, *wrong], 4)
        part = "trial" if number < N_TRIAL else "live" if number < N_TRIAL + N_LIVE else "recorded"
        rows.append((f"q{number:04}", domain, text, options, options.index(answer), part))
    return pd.DataFrame(rows, columns=["id", "domain", "question", "options", "answer", "part"])
