"""Made-up pools whose right answers are known."""

import numpy as np

from skbp import Logits


def pool(n=600, skills=(2.0, 1.5, 1.0), n_options=4, seed=0):
    """Independent models, each calibrated by construction."""
    random = np.random.RandomState(seed)
    y = random.randint(n_options, size=n)
    skill = np.array(skills)[:, None]
    noise = random.normal(size=(n, len(skills), n_options))
    values = skill * (skill * np.eye(n_options)[y][:, None] + noise)
    return Logits(values, models=[f"m{i}" for i in range(len(skills))]), y


def specialists(n=300, seed=0):
    """Two equally sure models, each right only in its own domain: without domains, a coin toss."""
    random = np.random.RandomState(seed)
    y, expert = random.randint(4, size=n), random.randint(2, size=n)
    wrong = (y + random.randint(1, 4, size=n)) % 4
    votes = np.where(expert[:, None] == np.arange(2), y[:, None], wrong[:, None])
    values = 3 * np.eye(4)[votes] + random.normal(scale=0.2, size=(n, 2, 4))
    return Logits(values, np.array(["law", "maths"])[expert], ["lawyer", "mathematician"]), y
