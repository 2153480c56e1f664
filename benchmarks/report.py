"""The processor time of a report, as a multiple of the comparison that it shows."""

import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import skbp

from .common import show
from .verdicts import scores

KINDS = {
    "logits": lambda values, domain: skbp.Logits(values, domain),
    "classes": lambda values, domain: skbp.Logits.from_answers(
        values.argmax(axis=2), classes=range(values.shape[2]), domain=domain
    ),
    "free-form": lambda values, domain: skbp.Logits.from_answers(
        values.argmax(axis=2), match="number", domain=domain
    ),
}
SIZES = [  # kind, questions, models, options
    ("logits", 300, 40, 4),
    ("logits", 1000, 40, 4),
    ("logits", 1000, 60, 4),
    ("logits", 5000, 60, 4),
    ("free-form", 1000, 40, 8),
    ("classes", 1000, 60, 4),
    ("classes", 500, 40, 50),
]


def timed(kind, n, n_models, n_options):
    random = np.random.RandomState(0)
    values, y = scores(random, n, np.linspace(1.5, 0.3, n_models), 0.5, n_options)
    X, start = KINDS[kind](values, random.randint(57, size=n)), time.process_time()
    result = skbp.compare(X, y)
    str(result)
    middle = time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        skbp.write_report(result, Path(folder) / "report.html", progress=False)
    comparing, reporting = middle - start, time.process_time() - middle
    return (
        kind,
        n,
        n_models,
        n_options,
        f"{comparing:.1f}",
        f"{reporting:.1f}",
        f"{reporting / comparing:.1f}",
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", skbp.SkbpWarning)
    for kind in KINDS:
        timed(kind, 200, 3, 4)  # Loads the compiled code and the fonts.
    header = ["Task", "Questions", "Models", "Options", "Comparison, s", "Report, s", "Ratio"]
    show(header, [timed(*size) for size in SIZES])
