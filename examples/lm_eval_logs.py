"""Fuse models from the logs of ``lm_eval --log_samples --output_path logs``.

With logs of your own, the last two lines are all you need. To run anywhere, this script first
writes the demo logits in lm-eval's layout.
"""

import json
import tempfile
from pathlib import Path

from skbp import compare, read_logits
from skbp.datasets import load_demo_logits, load_demo_questions

demo, questions = load_demo_logits()[0], load_demo_questions()
with tempfile.TemporaryDirectory() as logs:
    for model in demo.models:
        samples = [
            {
                "doc_id": row.Index,
                "doc": {"question": row.question, "choices": row.options, "subject": row.domain},
                "target": str(row.answer),
                "arguments": [[row.question, f" {letter}"] for letter in "ABCD"],
                "resps": [[[str(score), "False"]] for score in scores],
            }
            for row, scores in zip(questions.itertuples(), demo[:, model], strict=True)
        ]
        folder = Path(logs, model.replace("/", "__"))
        folder.mkdir()
        (folder / "samples_demo.jsonl").write_text("\n".join(map(json.dumps, samples)))

    X, y = read_logits(logs)
    print(compare(X, y))
