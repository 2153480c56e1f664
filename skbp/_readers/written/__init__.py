"""Written answers and replies: tables of them, and one file for each tool's logs."""

from .read import holds_answers, read_answers

__all__ = ["holds_answers", "read_answers"]
