"""When a reply has given its answer, so that the rest need not be written."""

import re

from .._answers.statements import after_thoughts

# Stopping too soon loses the answer, while going on only costs tokens. So this takes only a
# sentence that states the answer briefly, not one that leads up to it or wonders about it.
_STATEMENT = re.compile(
    r"(?:^|[.!] )[\W_]{0,6}(?:(?:so|thus|hence|therefore),? )?[*_]{0,2}the (?:final |correct )?"
    r"answer is\b[\s:*]*(?P<answer>.{1,60})$",
    re.IGNORECASE,
)
_LEADS_ON = re.compile(
    r"^(?:not|either|as|below|given|found|in|simply|clearly|therefore)\b|[:,?=(\[{][\s*]*$",
    re.IGNORECASE,
)
_LONGEST_STATEMENT = 200


def states_answer(reply: str) -> bool:
    """Tell whether the last finished line, outside any thoughts, states the final answer."""
    finished = (after_thoughts(reply) or "").rpartition("\n")[0].rstrip()
    found = _STATEMENT.search(finished.rpartition("\n")[2][-_LONGEST_STATEMENT:])
    if found is None:
        return False
    return any(map(str.isalnum, found["answer"])) and not _LEADS_ON.search(found["answer"])
