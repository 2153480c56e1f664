"""Where a written reply comes to its answer, so that the labels can be scored there."""

import re
from collections.abc import Sequence

_CUE = "The answer is"
# A label's token depends on what precedes it. These are the usual leads, each with its gap.
USUAL_LEADS = (("", ""), (_CUE, " "), (f"{_CUE} (", ""))
# The closing statement, with the model's own way of marking the answer that follows.
_STATEMENT = re.compile(
    r"(?P<cue>\banswer(?: is\b|(?=\**:))[:*]*+(?:\s*+[*(\[\"']++|(?=\s)))"
    r"\s*+(?!not\b)(?P<answer>(?:[A-Z]\. (?=[^.!?,\n]*+\.?\s*\Z))?(?:(?![.!?] )[^\n]){0,120}+)"
    r"[.!]?\s*+\Z",
    re.IGNORECASE,
)


def up_to_answer(reply: str, labels: Sequence[str]) -> tuple[str, str]:
    """Return the reply up to where a label would stand, and what parts it from the label.

    The answer that was written is left out, or the model would only repeat it.
    """
    if reply.strip(" \n.") in ("", *labels):
        return "", ""
    if not (statement := _STATEMENT.search(reply[-400:])):
        return f"{reply.rstrip()}\n{_CUE}", " "
    lead = reply[: len(reply) - len(statement.string) + statement.end("cue")]
    return lead, " " if statement.start("answer") > statement.end("cue") else ""
