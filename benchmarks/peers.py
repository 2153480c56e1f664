"""The scoreboard's peers that skbp does not ship."""

import warnings

import numpy as np
from scipy.special import log_softmax, softmax
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler


def log_probabilities(X):
    return np.maximum(log_softmax(np.asarray(X, dtype=float), axis=2), -20)


def domain_column(X):
    return np.zeros((len(X), 1)) if X.domain is None else X.domain[:, None]


class Greedy:
    """Forward selection with replacement, on log loss."""

    def fit(self, X, y):
        at_gold = softmax(np.asarray(X, dtype=float), axis=2)[np.arange(len(y)), :, y]
        counts, tried = np.zeros(X.shape[1]), []
        for size in range(1, 26):
            losses = -np.log(((at_gold @ counts)[:, None] + at_gold) / size + 1e-15).mean(axis=0)
            counts[losses.argmin()] += 1
            tried.append((losses.min(), counts / size))
        self.weights = min(tried, key=lambda entry: entry[0])[1]
        return self

    def predict_proba(self, X):
        return np.einsum("qik,i->qk", softmax(np.asarray(X, dtype=float), axis=2), self.weights)


class Stacking:
    """Logistic regression on all log-probabilities and the domain, with C by cross-validation."""

    def fit(self, X, y):
        self.scaler = StandardScaler(with_std=False).fit(log_probabilities(X).reshape(len(X), -1))
        self.encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        self.encoder.fit(domain_column(X))
        grid = {"C": np.logspace(-3, 1, 5)}
        search = GridSearchCV(LogisticRegression(max_iter=300), grid, scoring="neg_log_loss", cv=3)
        with warnings.catch_warnings(action="ignore"):
            self.model = search.fit(self.features(X), y)
        return self

    def features(self, X):
        scores = self.scaler.transform(log_probabilities(X).reshape(len(X), -1))
        return np.hstack([scores, self.encoder.transform(domain_column(X))])

    def predict_proba(self, X):
        return self.model.predict_proba(self.features(X))


class Boosting:
    """Gradient boosting on one row per option."""

    def fit(self, X, y):
        self.encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
        self.encoder.fit(domain_column(X))
        rows = self.features(X)
        self.model = HistGradientBoostingClassifier(
            learning_rate=0.07,
            max_leaf_nodes=10,
            max_iter=90 if len(y) >= 300 else 40,
            early_stopping=False,
            categorical_features=[rows.shape[1] - 1],
        ).fit(rows, (np.arange(X.shape[2]) == y[:, None]).ravel())
        return self

    def features(self, X):
        scores = log_probabilities(X).transpose(0, 2, 1)
        n, K, _ = scores.shape
        top = np.broadcast_to(scores.max(axis=1, keepdims=True), scores.shape)
        position = np.broadcast_to(np.arange(K), (n, K))
        domain = np.broadcast_to(self.encoder.transform(domain_column(X)), (n, K))
        return np.dstack([scores, top, position, domain]).reshape(n * K, -1)

    def predict_proba(self, X):
        chance = self.model.predict_proba(self.features(X))[:, 1].reshape(len(X), -1)
        return chance / chance.sum(axis=1, keepdims=True)
