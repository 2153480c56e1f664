"""The name or phrase that a reply gives as its answer."""

import re

from .free_form import BOLD, CODE, MOST_WORDS, affirmed, unwrapped
from .numbers import LONGEST
from .prose import NoAnswer, breaks_off, declines, first_sentence, sentences, without_reason
from .statements import Statement

_OPENER = re.compile(
    r"(?:(?:Sure|Certainly|Of course|Okay|Hmm|Well)[!,.]\s++)?"
    r"(?:I (?:think|believe|would say) (?:that )?|I'd say )?"
)
_CONCLUDES = re.compile(r"(?:So|Therefore|Thus|Hence),? ")
# A sentence that restates the question ends in its answer. Its subject is a description in lower
# case, which a title such as "The Heart is a Lonely Hunter" is not.
_RESTATED = re.compile(
    r"(?:[Tt]he|His|Her|Its|Their) (?:[\w']++ ){0,3}?[a-z][\w'-]*+ .{0,120}?(?<= )"
    r"(?:(?:is|was|are|were|(?:must|would) be)(?: (?:called|named|known as)"
    r"| (?:[a-z]++ )?[a-z]+?(?:ed|en|lt|de|ng|rn|wn|ld) (?:by|in|on|at))?"
    r"|(?:[a-z]+?ed|began|won|fell|lies|took place) (?:in|on)(?= [A-Z\d])):? (?=\S)"
    r"|(?:[Ii]t|That|This|He|She)(?:'s| is| was| would be)"
    r"(?: [a-z]+?(?:ed|en|lt|de|ng|rn|wn|ld) (?:by|in|on|at))? (?=\S)"
)
_UNDECIDED = re.compile(
    r"(?:not|either|neither|un(?:known|clear|certain)|ambiguous|missing|incomplete)\b|.* or "
)
_YES_OR_NO = re.compile(
    r"(Yes|No)(?:[.!]\s|, (?=[a-z]|I )|, .* (?:is|was|are|were|did|does|has)\b)"
)
_IS_A_SENTENCE = re.compile(r"\w (?:is|was|are|were) (?:the|an?|not) [a-z]+ .*\.$")


class Phrases:
    """Reads a name or a phrase."""

    def stated(self, statement: Statement) -> str | None:
        if (text := affirmed(statement)) is None:
            return None
        if not statement.enclosed:
            text = _complement(first_sentence(text)) or text
            marked = BOLD.match(text) or CODE.match(text) or re.match(r'["“]([^"”]++)["”]', text)
            marked = marked or re.match(r"\*(\w[^*]*+)\*(?!\w)", text) or _YES_OR_NO.match(text)
            text = marked[1] if marked else without_reason(first_sentence(text))
            text = re.sub(r" \([^()]*+\)\.?$", "", text)  # An aside, such as a year.
            if breaks_off(text):
                raise NoAnswer
            if statement.sequel and len(text.split()) > MOST_WORDS:
                return None
        return unwrapped(text) or None

    def unstated(self, reply: str) -> str | None:
        reply = re.split(r"\n[ *]{0,4}(?:Explanation|Reason|Reasoning|Confidence)\**:", reply)[0]
        reply = _OPENER.sub("", reply, count=1)
        parts = sentences(reply)
        if not parts or declines(reply) or breaks_off(reply) or parts[-1].endswith("?"):
            return None
        bold = [text for text in BOLD.findall(reply) if not text.endswith(":")]
        if len(set(bold)) == 1 and (bold[0] in parts[0] or bold[0] in parts[-1]):
            return unwrapped(bold[0])
        if verdict := _YES_OR_NO.match(reply[:LONGEST]):
            return verdict[1]
        if (sentence := _deciding(parts, reply)) is None or len(sentence) > LONGEST:
            return None
        # With no question at hand, either side of "Paris is the capital" could be the answer.
        answer = _complement(sentence)
        if answer is None and (_IS_A_SENTENCE.search(sentence) or _is_a_step(sentence)):
            return None
        answer = answer or sentence
        return self.stated(Statement(answer)) if len(answer.split()) <= MOST_WORDS else None


def _deciding(parts: list[str], reply: str) -> str | None:
    """Return the only sentence, a conclusion, or a first one that the rest only comments on."""
    if len(parts) == 1:
        return parts[0]
    if conclusion := _CONCLUDES.match(parts[-1]):
        last = parts[-1][conclusion.end() :]
        return last if last.endswith(".") and _complement(last) else None
    if len(parts) > 3 or re.search(r"\b(?:[Bb]ut|However|[Aa]ctually|[Ww]ait)\b", reply):
        return None
    answer = unwrapped(_complement(parts[0]) or parts[0])
    comments = all(part.startswith((f"{answer} ", "It ", "He ", "She ")) for part in parts[1:])
    return parts[0] if comments and len(answer.split()) <= 4 else None


def _complement(sentence: str) -> str | None:
    """Return what a sentence such as "The capital is Paris." ends in."""
    if not (restated := _RESTATED.match(sentence)):
        return None
    rest = sentence[restated.end() :]
    if _UNDECIDED.match(without_reason(rest)):
        raise NoAnswer
    return rest.removesuffix("!")


def _is_a_step(sentence: str) -> bool:
    return re.match(r"(?:Let(?: me|'s| us)|First,|We need|I need|Step \d)", sentence) is not None
