"""Small built-in data sets, so that examples run without torch or a download."""

from ._demo import load_demo_logits, load_demo_questions
from ._examples import write_example

__all__ = ["load_demo_logits", "load_demo_questions", "write_example"]
