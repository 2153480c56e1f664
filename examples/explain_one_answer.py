"""Why did the ensemble answer as it did? Writes beliefs.png."""

from skbp import BPEnsembleClassifier, plot_beliefs
from skbp.datasets import load_demo_logits, load_demo_questions

X, y = load_demo_logits()
ensemble = BPEnsembleClassifier().fit(X[100:], y[100:])
why = ensemble.explain(X[:100])
row = int((why.agreement < 1).argmax())  # The first question on which the models disagree.

question, answer = load_demo_questions().iloc[row], why.probabilities[row].argmax()
print(question["question"], "->", question["options"][answer])
print(f"{why.regime[row]}, {why.rounds[row]} rounds, anchor {X.models[why.anchor[row]]}")
for i, model in enumerate(X.models):
    print(
        f"{model} voted {question['options'][why.vote[row, i]]!r}, "
        f"contributing {why.contributions[row, i, answer]:+.2f}"
    )
plot_beliefs(ensemble, X, row).figure.savefig("beliefs.png")
