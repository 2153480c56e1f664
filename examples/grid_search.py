"""Search the paper's parameters. The domains travel inside X, so no fold loses them."""

from sklearn.model_selection import GridSearchCV, train_test_split

from skbp import BPEnsembleClassifier, log_loss_scorer
from skbp.datasets import load_demo_logits

X_fit, X_test, y_fit, y_test = train_test_split(*load_demo_logits(), random_state=0)
published = BPEnsembleClassifier(fusion="paper", message_gain=1.0)
grid = {"gamma": [1, 2, 4], "t_soft": [1.5, 3], "theta_confidence": [0.6, 0.8]}
search = GridSearchCV(published, grid, scoring=log_loss_scorer)
search.fit(X_fit, y_fit)
print(search.best_params_, f"held-out log loss {-search.score(X_test, y_test):.3f}")
