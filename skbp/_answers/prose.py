"""Small facts about the English in a reply: its sentences, its markup, and what it declines."""

import re

from .texts import plain_characters


class NoAnswer(Exception):
    """The reply's last word is a refusal, is undecided or is cut off, whatever it said before."""


_SENTENCE_END = re.compile(
    r"(?:(?<!\b[A-Z])(?<!\b(?:Dr|Mr|Ms|St|Mt|Jr|vs|No))(?<!\bMrs)\.|[?]|(?<![\d)])!)"
    r"[*\"')$]{0,3}+(?= ++[^a-z\s]| *+$)|。|\n"
)
_DECLINES = re.compile(
    r"\b(?:(?:I|we)(?: really| simply| still)? (?:do not|don't|dont) (?:know|have|understand)"
    r"|(?:I|we)(?: really| simply| still)? (?:cannot|can't|can not|won't|will not|must decline)"
    r"(?! (?:find|see|fault|believe))|(?:I am|I'm) (?:sorry|unable|not able|afraid)"
    r"|(?:I am|I'm) (?:not sure|unsure|not certain|uncertain)|I apologi[sz]e|as an AI"
    r"|(?:not enough|insufficient|need more) (?:information|context|data|details)"
    r"|(?:cannot|can't) (?:be (?:determined|answered)|tell|say|decide|determine)"
    r"|(?:unable|impossible|hard|not possible) to (?:tell|say|answer|determine|decide)"
    r"|(?:could|can) you (?:please )?(?:provide|clarify)|please (?:provide|clarify)|no idea"
    r"|^sorry,|would rather not|I refuse|^N/A$)\b",
    re.IGNORECASE,
)
_DANGLING = re.compile(
    r"(?:\b(?:the|an|of|to|is|are|was|be|and|or|but|so|we|that|which|by|with|for|from|if|then"
    r"|because|whether|as|at|has|have)| a|\\(?:d?frac|sqrt|cdot|times|left)|[,:;=+(\[{\\-])$"
)
_COURTESY = re.compile(
    r"(?:I )?hope (?:this|that|it)|let me know|feel free|would you like|is there any|if you ",
    re.IGNORECASE,
)
_MARKUP = re.compile(
    r"\\(?:text\w*|math(?:rm|bf)|boxed|q?quad|[,;:! ()\[\]])|[*`\"“”${}]|\b_++|_\b"
)
_REASON = re.compile(
    r",? (?:because|since) |, (?:as|which|who|so|but|not|given|and it)\b| [-\u2014] [a-z]{2}"
)
_LEAD_IN = re.compile(
    r"(?:(?:therefore|thus|so|then|clearly|definitely|probably|most likely|likely|indeed|option"
    r"|choice|letter|it is|it's|选项)\b[ ,:]*+|(?:-(?![\d.])|[:>#]) *+)*+",
    re.IGNORECASE,
)
_CONCLUSION = re.compile(r"(?:therefore|thus|so|hence|overall|in (?:conclusion|summary))\b", re.I)
_UNDECIDED = re.compile(r"\b(?:either|whether|if|might|maybe|could be|may be)\b|\?", re.IGNORECASE)
_CALL_FAILED = (
    r"timed? ?out|rate.?limit|too many requests|quota|overloaded|(?:service|server) unavailable"
    r"|internal server error|bad (?:gateway|request)|max(?:imum)? (?:retries|context)|api.?key"
    r"|connection (?:error|reset|refused|aborted)|(?:error|status).code|(?:re)?try(?:ing)? again"
    r"|retry|(?:request|call) failed|context.length|content.filter|deadline.exceeded"
)
_FAILURE = re.compile(
    rf"\W*+(?:[\w.]+ )?[\w.]*?(?:error|exception|failed|failure|http)\b"
    rf"[^\n]{{0,200}}?(?:{_CALL_FAILED})"
    rf"|\W*+(?:(?:the|your|request|call|read|connection|api|http|[45]\d\d)\W++){{1,3}}(?:{_CALL_FAILED})"
    r"|\W*+(?:timed out|timeout after|rate.?limit (?:exceeded|reached)|error code|max retries)",
    re.IGNORECASE,
)
_LONGEST = 2000  # Characters of a statement or a line that are looked at.


def sentences(text: str) -> list[str]:
    """Return the sentences and lines, without the courtesies that may close a reply."""
    ends = [end.end() for end in _SENTENCE_END.finditer(text)]
    found = [text[a:b].strip() for a, b in zip([0, *ends], [*ends, len(text)], strict=True)]
    found = [sentence for sentence in found if any(map(str.isalnum, sentence))]
    while found and _COURTESY.match(found[-1]):
        found.pop()
    return found


def first_sentence(text: str) -> str:
    end = _SENTENCE_END.search(text)
    return text[: end.end()].strip() if end else text


def without_reason(text: str) -> str:
    return _REASON.split(text, maxsplit=1)[0]


def without_markup(text: str) -> str:
    return " ".join(_MARKUP.sub(" ", plain_characters(text[:_LONGEST])).split())


def declines(text: str) -> bool:
    return _DECLINES.search(text.replace("\u2019", "'")) is not None


def breaks_off(text: str) -> bool:
    """Tell whether a text ends where no sentence can."""
    return _DANGLING.search(text.rstrip()[-12:]) is not None and len(text.split(None, 1)) > 1


def is_unclosed(text: str) -> bool:
    """Tell whether a formula stops before its braces or its dollar signs close."""
    dollars = len(re.findall(r"(?<!\\)\$++", text))
    is_price = re.search(r"\$\d[^$\\]*+$", text) is not None
    return text.count("{") > text.count("}") or (dollars % 2 == 1 and not is_price)


def is_finished(sentence: str) -> bool:
    return sentence.rstrip("*\"') ").endswith((".", "!", "。", "$", "\\]", "\\"))


def without_lead_in(text: str) -> str:
    return _LEAD_IN.sub("", text, count=1)


def is_undecided(sentence: str) -> bool:
    return _UNDECIDED.search(sentence) is not None


def concludes(sentence: str) -> bool:
    """Tell whether a sentence sums up, as in "Overall, it is good."."""
    is_firm = is_finished(sentence) and not (
        declines(sentence) or is_undecided(without_reason(sentence))
    )
    return is_firm and _CONCLUSION.match(sentence) is not None


def is_failed_call(text: str) -> bool:
    """Tell whether a text is the error message that a failed call left in place of a reply."""
    return _FAILURE.match(text[:_LONGEST]) is not None
