"""The scikit-learn estimators that work on logits."""
