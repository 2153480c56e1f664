"""A small built-in data set, so that examples run without torch or a download."""

from ._demo import load_demo_logits, load_demo_questions

__all__ = ["load_demo_logits", "load_demo_questions"]
