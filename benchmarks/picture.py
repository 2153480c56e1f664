"""Draw the README's picture, docs/overview.png."""

from pathlib import Path

from matplotlib.figure import Figure

import skbp

from .common import load

if __name__ == "__main__":
    result = skbp.compare(*load("mmlu/large3"))
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    skbp.plot_regimes(result, ax=left)
    skbp.plot_cost(result.cost_curve([72, 34, 67]), ax=right)
    right.set_xlabel("Cost per question, in billions of parameters")
    figure.savefig(Path(__file__).parents[1] / "docs/overview.png", dpi=110)
