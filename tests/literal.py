"""The paper's method, one question and one equation at a time. It shares no code with skbp."""

from math import exp, isnan, log
from types import SimpleNamespace

import numpy as np


def softmax(scores):
    terms = np.exp(scores - scores.max())
    return terms / terms.sum()


def look(logits, p):
    """Eq. 1, Eq. 3 and Table 1, over the models that answered and the options that exist."""
    models = [i for i in range(len(logits)) if not isnan(logits[i][0])]
    options = [k for k in range(logits.shape[1]) if any(logits[i][k] > -np.inf for i in models)]
    q = SimpleNamespace(models=models, options=options, b={}, c={}, m={}, h={}, vote={}, shape={})
    for i in models:
        scores = logits[i][options]
        finite = np.isfinite(scores)
        logs = scores - log(sum(exp(score) for score in scores[finite]))
        q.b[i] = b = softmax(np.where(finite, logs, min(-20, logs[finite].min())))
        second = sorted([0, *b])[-2]
        q.c[i], q.m[i], q.vote[i] = b.max(), b.max() - second, options[b.argmax()]
        q.h[i] = -sum(x * log(x) for x in b) / log(max(len(options), 2))
        if q.c[i] > p["theta_confidence"] and q.m[i] > p["theta_margin"]:
            q.shape[i] = "PEAKED"
        elif second > p["theta_bimodal"] and q.h[i] <= p["theta_entropy"]:
            q.shape[i] = "BIMODAL"
        else:
            q.shape[i] = "SPREAD"
    votes = list(q.vote.values())
    q.majority = max(options, key=lambda k: (votes.count(k), sum(q.b.values())[options.index(k)]))
    agreeing, N, least = votes.count(q.majority), len(models), min(q.c.values())
    if agreeing == N:
        q.regime = "CONSENSUS-HIGH" if least > p["theta_confidence"] else "CONSENSUS-LOW"
    elif N > 2 and agreeing == N - 1:
        q.regime = "SPLIT-CONFIDENT" if least > 0.5 else "MINORITY-DISSENT"
    else:
        q.regime = "CONFUSED" if sum(q.h.values()) / N > p["theta_entropy"] else "FULL-DISAGREEMENT"
    q.bin = {i: min(int(q.c[i] * p["n_bins"]), p["n_bins"] - 1) for i in models}
    return q


class Literal:
    def __init__(self, X, y, domains, params):
        self.p = params
        self.rows = [(look(x, params), gold, d) for x, gold, d in zip(X, y, domains, strict=True)]

    def cell(self, i, prior, belongs):
        hits = [q.vote[i] == gold for q, gold, d in self.rows if i in q.models and belongs(q, d)]
        return (sum(hits) + self.p["smoothing"] * prior) / (len(hits) + self.p["smoothing"])

    def acc(self, i):
        hits = [q.vote[i] == gold for q, gold, _ in self.rows if i in q.models]
        return (sum(hits) + 1) / (len(hits) + 2)

    def acc_d(self, i, domain):
        return self.cell(i, self.acc(i), lambda q, d: d == domain)

    def acc_r(self, i, regime):
        return self.cell(i, self.acc(i), lambda q, d: q.regime == regime)

    def acc_dr(self, i, domain, regime):
        return self.cell(i, self.acc_r(i, regime), lambda q, d: (d, q.regime) == (domain, regime))

    def cal(self, i, now):
        return self.cell(i, self.acc(i), lambda q, d: q.bin[i] == now.bin[i])

    def relational(self, j, i, now, domain=None):
        def alike(q):
            return i in q.models and (q.vote[j] == q.vote[i]) == (now.vote[j] == now.vote[i])

        overall = self.cell(j, self.acc(j), lambda q, d: alike(q))
        if domain is None:
            return overall
        return self.cell(j, overall, lambda q, d: alike(q) and d == domain)

    def weight(self, node, j, i, q, d):
        """Eq. 22-27."""
        g = self.p["gamma"]
        if node == "margin":
            return (q.m[j] + 1e-6) * self.acc(j) ** g
        if node == "confidence":
            return self.cal(j, q) ** g
        if node == "domain":
            return self.acc_d(j, d) ** g
        if node == "domain_relational":
            return (self.acc_d(j, d) * self.relational(j, i, q, d)) ** g
        if node == "agreement":
            return self.relational(j, i, q) ** g
        if node == "profile":
            by_shape = {"PEAKED": q.m[j] + 0.1, "BIMODAL": 0.5, "SPREAD": 1 - q.h[j] + 1e-9}
            return by_shape[q.shape[j]] * self.acc(j) ** g
        if (q.vote[j] == q.majority) == (q.vote[i] == q.majority):
            return 0.0
        boost = 1 if q.vote[j] == q.majority else 1 + self.acc(j) + self.acc_r(j, q.regime)
        return self.relational(j, i, q) ** g * boost

    def active(self, regime):
        if regime.startswith("CONSENSUS"):
            return []
        off = {
            "SPLIT-CONFIDENT": "dissent",
            "FULL-DISAGREEMENT": "dissent",
            "MINORITY-DISSENT": "profile",
        }
        return [node for node in self.p["check_nodes"] if node != off.get(regime)]

    def answer(self, logits, d):
        """Return the result, with Eq. 17's bound on each model's log shift in every round."""
        p, g = self.p, self.p["gamma"]
        q = look(logits, p)
        start = {i: softmax(np.log(q.b[i]) / p["t_soft"]) for i in q.models}  # Eq. 4
        odds = {i: self.acc_d(i, d) / (1 - self.acc_d(i, d)) for i in q.models}  # Eq. 5
        strength = {i: (odds[i] * q.c[i]) ** g for i in q.models}
        q.alpha = {i: 1 - strength[i] / sum(strength.values()) for i in q.models}  # Eq. 6
        nodes = self.active(q.regime)
        weights = {
            (node, i): {j: self.weight(node, j, i, q, d) for j in q.models if j != i}
            for node in nodes
            for i in q.models
        }
        b, q.bounds, q.settled = start, [], not nodes
        while not q.settled and len(q.bounds) < p["max_iter"]:
            new, bound = {}, {}
            for i in q.models:
                logs = [np.log(np.maximum(message(n, weights[n, i], b, q), 1e-12)) for n in nodes]
                step = p["message_gain"] * q.alpha[i]
                new[i] = softmax(np.log(start[i]) + step * sum(logs))  # Eq. 7
                bound[i] = step * sum(np.abs(x).max() for x in logs)
            q.settled = max(np.abs(new[i] - b[i]).max() for i in q.models) <= p["tol"]
            b = new
            q.bounds.append(bound)
        q.out = {i: softmax(np.log(b[i]) / p["t_sharp"]) for i in q.models} if nodes else q.b
        w = {}
        for i in q.models:  # Eq. 10
            mean = np.mean([self.relational(i, j, q, d) for j in q.models if j != i] or [1])
            w[i] = (self.acc_dr(i, d, q.regime) * mean * self.cal(i, q) * self.acc_d(i, d)) ** g
        q.fused = np.zeros(logits.shape[1])
        q.fused[q.options] = sum(w[i] * q.out[i] for i in q.models) / sum(w.values())  # Eq. 9
        q.strength = {i: self.acc_d(i, d) + self.acc(i) for i in q.models}
        return q


def message(node, weights, beliefs, q):
    """Eq. 21."""
    total = 0
    for j, weight in weights.items():
        sent = beliefs[j]
        if node == "profile" and q.shape[j] == "BIMODAL":
            sent = sent * (q.b[j] >= sorted(q.b[j])[-2])
            sent = sent / sent.sum()
        total = total + weight * sent
    return total / sum(weights.values())
