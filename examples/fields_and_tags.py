"""Fuse JSON records field by field, and tags one by one.

Each field or tag of an item is a row of its own. The field is the domain, so the ensemble learns
who is good at which, and the item is the group, so its rows stay on one side of every split.
"""

import numpy as np
import pandas as pd

from skbp import BPEnsembleClassifier, Logits

rng = np.random.RandomState(0)
FIELDS = {"city": ["Oslo", "Lima", "Pune", "Graz"], "total": ["12", "30", "7.5", "99"]}
TAGS = ["urgent", "refund", "gift"]
SKILL = {"elm": {"city": 0.95, "total": 0.5}, "fir": {"city": 0.5, "total": 0.95}, "oak": {}}


def simulated(truth, skill):
    """Stand in for a model that has written a record, such as ``json.loads(reply)``."""
    record = {
        field: truth[field] if rng.rand() < skill.get(field, 0.7) else rng.choice(values)
        for field, values in FIELDS.items()
    }
    return record | {"tags": [tag for tag in TAGS if (tag in truth["tags"]) != (rng.rand() < 0.15)]}


truths = [
    {field: rng.choice(values) for field, values in FIELDS.items()}
    | {"tags": [tag for tag in TAGS if rng.rand() < 0.3]}
    for _ in range(300)
]
records = {model: [simulated(truth, skill) for truth in truths] for model, skill in SKILL.items()}


def fused(names, value_of, **task):
    """Return a column for each field or tag, learned from the first 100 items' labels."""
    index = pd.MultiIndex.from_product([range(len(truths)), names], names=["item", "field"])
    table = pd.DataFrame({m: [value_of(own[i], x) for i, x in index] for m, own in records.items()})
    items, fields = index.get_level_values("item"), index.get_level_values("field")
    X = Logits.from_answers(table, domain=fields, groups=items, **task)
    y = [value_of(truths[item], name) if item < 100 else None for item, name in index]
    return pd.Series(BPEnsembleClassifier().fit(X, y).predict(X), index).unstack()


fields = fused(list(FIELDS), lambda record, field: record[field], match="text")
tags = fused(
    TAGS, lambda record, tag: "yes" if tag in record["tags"] else "no", classes=["no", "yes"]
)
fields["tags"] = [[tag for tag in TAGS if row[tag] == "yes"] for _, row in tags.iterrows()]

whole = {
    name: np.mean([a == b for a, b in zip(own[100:], truths[100:], strict=True)])
    for name, own in {**records, "fused": fields.to_dict("records")}.items()
}
print("Records that are wholly right:", {name: f"{share:.0%}" for name, share in whole.items()})
assert max(whole, key=whole.get) == "fused"
