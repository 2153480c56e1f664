"""The published method is overconfident. Calibrate it, or use the default, which needs no help."""

from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import cross_val_score

from skbp import BPEnsembleClassifier, log_loss_scorer
from skbp.datasets import load_demo_logits

X, y = load_demo_logits()
published = BPEnsembleClassifier(fusion="paper", message_gain=1.0)
for name, model in {
    "published": published,
    "published, calibrated": CalibratedClassifierCV(published, cv=3),
    "default": BPEnsembleClassifier(),
}.items():
    print(f"{name}: log loss {-cross_val_score(model, X, y, scoring=log_loss_scorer).mean():.3f}")
