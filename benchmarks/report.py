"""The processor time of a report, as a multiple of the comparison that it shows."""

import tempfile
import time
from pathlib import Path

import numpy as np

import skbp

from .common import show
from .verdicts import scores


def timed(n, n_models):
    random = np.random.RandomState(0)
    values, y = scores(random, n, np.linspace(1.5, 0.3, n_models), shared=0.5)
    X, start = skbp.Logits(values, random.randint(57, size=n)), time.process_time()
    result = skbp.compare(X, y)
    str(result)
    middle = time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        skbp.write_report(result, Path(folder) / "report.html", progress=False)
    comparing, reporting = middle - start, time.process_time() - middle
    return n, n_models, f"{comparing:.1f}", f"{reporting:.1f}", f"{reporting / comparing:.1f}"


if __name__ == "__main__":
    timed(200, 3)  # Loads the compiled code and the fonts.
    rows = [timed(*size) for size in ((300, 40), (1000, 40), (1000, 60), (5000, 60))]
    show(["Questions", "Models", "Comparison, s", "Report, s", "Ratio"], rows)
