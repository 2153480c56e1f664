"""What a model with a classification head reads, and how its outputs become labels' scores."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from skbp.backends import Item

HEADS = ("classifier", "nli", "reward")

_ABOUT_A_CLASS = "This example is {}."  # The default of transformers' zero-shot pipeline
_ABOUT_AN_OPTION = "The answer is {}."


class Plan(NamedTuple):
    """How to score one item."""

    inputs: list[tuple[str, str | None]]  # Texts, or pairs of texts
    # For each label, the (input, output) logits that it adds up. Output -1 is a logit of 0.
    sources: list[list[tuple[int, int]]]


def has_head(config: Mapping[str, Any]) -> bool:
    return any(x.endswith("ForSequenceClassification") for x in config.get("architectures") or ())


class Head:
    """A checkpoint's outputs, under the names that ``renamed`` gives them."""

    def __init__(
        self,
        config: Mapping[str, Any],
        kind: str | None,
        renamed: Mapping[str, Any],
        hypothesis: str | None,
    ) -> None:
        count = config.get("num_labels", 2)
        listed = config.get("id2label") or {k: f"LABEL_{k}" for k in range(count)}
        self.own: list[str] = [str(listed[k]) for k in sorted(listed, key=int)]
        if strange := [name for name in renamed if name not in self.own]:
            raise ValueError(
                f"labels names {strange[0]!r}, but the model's labels are {_few(self.own)}. Write "
                "labels as {the model's label: your class}."
            )
        self.names = [renamed.get(name, name) for name in self.own]
        self.entailment = [k for k, x in enumerate(self.names) if _key(x).startswith("entail")]
        self.kind, self.hypothesis = kind, hypothesis
        if kind == "nli" and len(self.entailment) != 1:
            raise ValueError(
                f"none of its labels {_few(self.own)} is the one called 'entailment'. Say which "
                f"is, as in labels={{{self.own[-1]!r}: 'entailment'}}."
            )
        if kind == "reward" and len(self.own) != 1:
            raise ValueError(
                f"a reward model gives one score, but this gives {len(self.own)}. Leave out head."
            )

    def plan(self, item: Item) -> Plan:
        kind = self.kind or self._kind_for(item)
        if kind == "classifier":
            outputs = self._outputs_by_label(item.labels)
            return Plan([(item.text, None)], [[(0, k) for k in found] for found in outputs])
        texts = list(item.labels)
        if item.are_classes:
            meanings = item.descriptions or [""] * len(texts)
            texts = [m or name.replace("_", " ") for name, m in zip(texts, meanings, strict=True)]
        if kind == "nli" or self.hypothesis:
            form = self.hypothesis or (_ABOUT_A_CLASS if item.are_classes else _ABOUT_AN_OPTION)
            texts = [form.replace("{}", text) for text in texts]
        output = self.entailment[0] if kind == "nli" else 0
        return Plan([(item.text, x) for x in texts], [[(i, output)] for i in range(len(texts))])

    def _kind_for(self, item: Item) -> str:
        wanted = set(map(_key, item.labels))
        if item.are_classes and all(x is None or _key(x) in wanted for x in self.names):
            return "classifier"
        if len(self.own) == 1:
            return "reward"
        return "nli" if len(self.entailment) == 1 else "classifier"

    def _outputs_by_label(self, labels: Sequence[str]) -> list[list[int]]:
        outputs: list[list[int]] = [[] for _ in labels]
        exact = {label: [k] for k, label in enumerate(labels)}
        loose: dict[str, list[int]] = {}
        for k, label in enumerate(labels):
            loose.setdefault(_key(label), []).append(k)
        for output, (own, name) in enumerate(zip(self.own, self.names, strict=True)):
            if name is None:
                continue
            matches = exact.get(str(name)) or loose.get(_key(name), [])
            if len(matches) != 1:
                raise ValueError(
                    f"its label {name!r} matches {'several' if matches else 'none'} of "
                    f"{_few(labels)}. Map its labels {_few(self.own)} to yours, as in "
                    f"labels={{{own!r}: {labels[0]!r}}}; map one to None to ignore it."
                )
            outputs[matches[0]].append(output)
        if len(self.own) == 1 and len(labels) == 2:  # One logit, for its label against the other
            return [found or [-1] for found in outputs]
        if sum(map(bool, outputs)) < 2:
            raise ValueError(
                f"its labels {_few(self.own)} cover fewer than two of {_few(labels)}, so it cannot "
                "choose. Map more of them in labels."
            )
        return outputs


def _key(name: object) -> str:
    """Ignore case, and whether words are joined by spaces, hyphens or underscores."""
    return re.sub(r"(?<=\w)[\s_-]+", " ", str(name).strip().casefold())


def _few(names: Sequence[str]) -> str:
    return str(list(names[:8]))[:-1] + (", ...]" if len(names) > 8 else "]")
