"""Fill a cache with the first release's code, then read it with today's.

Run with ``python -m benchmarks.released_cache``.
"""

import json
import tempfile

import numpy as np

from tests.fake_server import fake_server

from .common import show
from .released import ROOT, released_tree, run

SMOL, T5 = "HuggingFaceTB/SmolLM2-135M-Instruct", "google/flan-t5-small"
EXAMPLES = [{"question": "Which bird is the largest?", "options": ["wren", "ostrich"], "answer": 1}]
SPECS = {
    "T5": {"model": T5},
    "T5, rotations": {"model": T5, "rotations": 2, "template": "{question}\n{options}"},
    "Causal": {"model": SMOL},
    "Causal, chat": {"model": SMOL, "chat": True},
    "Causal, examples": {"model": SMOL, "examples": EXAMPLES},
    "Causal, option texts": {"model": SMOL, "score": "text"},
}
CODE = """
import json, skbp, skbp_extractors
assert skbp_extractors.__file__.startswith({tree!r})
extractor = skbp.LogitExtractor({specs!r}, cache={cache!r}, device="cpu", progress=False)
X = extractor.transform(skbp.datasets.load_demo_questions()[:10])
print(json.dumps([extractor.report_["prompts_run"].tolist(), X.values.tolist()]))
"""


if __name__ == "__main__":
    with fake_server() as server, tempfile.TemporaryDirectory() as cache:
        named = SPECS | {"Server": server.spec}
        specs = [spec | {"name": name} for name, spec in named.items()]
        (written, then), (rerun, now) = (
            json.loads(run(CODE.format(tree=str(tree), specs=specs, cache=cache), released=old))
            for tree, old in ((released_tree(), True), (ROOT, False))
        )
    same = (np.array(then) == np.array(now)).all(axis=(0, 2))
    rows = zip(named, written, rerun, same, strict=True)
    show(["Model", "Prompts run by the release", "Run again today", "Equal scores"], rows)
