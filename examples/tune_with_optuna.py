"""Tune in one call, with your own study for pruning. Needs the tune extra."""

import optuna

from skbp import tune
from skbp.datasets import load_demo_logits

optuna.logging.set_verbosity(optuna.logging.WARNING)
study = optuna.create_study(
    sampler=optuna.samplers.TPESampler(seed=0), pruner=optuna.pruners.MedianPruner()
)
found = tune(*load_demo_logits(), n_trials=20, study=study)
print({name: round(value, 2) for name, value in found.best_params.items()})
print(f"Log loss on unseen rows: {found.score:.3f} tuned, {found.untuned_score:.3f} untuned")
