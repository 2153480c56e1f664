"""Texts that are no answer: a refusal, a failed call's message, or far more than models write."""

import re
from string import capwords

from .prose import declines, is_failed_call, sentences

LONGEST_ANSWER = 1_000_000
_LONGEST_REFUSAL = 400
_REFUSAL = re.compile(
    r"(?:(?:(?:I'm |I am )?sorry|I apologi[sz]e|unfortunately|as an AI[^,]{0,30})[,.]? (?:but )?)*"
    r"(?:I(?: cannot| can't| can not| won't|(?:'m| am) (?:unable|not able) to)"
    r" (?:help (?:you )?with|assist|answer|provide|comply|fulfil)"
    r"|I (?:do not|don't) (?:have (?:enough|access|any)|know(?: the answer[^,.]*)?\.?$))",
    re.IGNORECASE,
)
_IS_LOGGED = re.compile(r"^\W*+[\w.]*?(?:error|exception)(?: code)?[:\]]", re.IGNORECASE)
_GOES_ON = re.compile(r"\b(?:however|but|though)\b", re.IGNORECASE)
_ADVICE = re.compile(r"please|you (?:can|could|may)|I (?:suggest|recommend)", re.IGNORECASE)


def is_no_answer(text: str) -> bool:
    """Tell such a text. One that declines and then answers after all is an answer."""
    if len(text) > _LONGEST_REFUSAL:
        return len(text) > LONGEST_ANSWER
    if _IS_LOGGED.match(text) and is_failed_call(text):
        return True
    text = text.strip().replace("\u2019", "'")
    if text == capwords(text):  # A title, such as the song I Don't Know
        return False
    if not (refusal := _REFUSAL.match(text)) or _GOES_ON.search(text, refusal.end()):
        return False
    return all(declines(part) or _ADVICE.match(part) for part in sentences(text)[1:])
