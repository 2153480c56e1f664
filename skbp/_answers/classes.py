"""Which of some named classes a value or a sentence means."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from .choices import Choices
from .fields import VERDICT_WORDS, Field, Rank
from .names import Mention, Names, denies, has_negation, without_rivals, words
from .prose import (
    breaks_off,
    concludes,
    declines,
    first_sentence,
    is_undecided,
    sentences,
    without_lead_in,
    without_markup,
    without_reason,
)

_YES_OR_NO = re.compile(r"\W*+(?:(yes|true|y|1)|no|false|none|n|0)\W*?(?:$|[,.;(] | - )", re.I)
_MEASURE = re.compile(r"\W*+\d[\d./% ]*+\W*+")
_BEFORE_SUBJECT = r"^(?:(?:.*\b(?:is|was|has|contains)|it|this|the \w+|an?|overall|result) )+"
_CONTRAST = re.compile(r"\b(?:but|however|(?:al)?though|yet|except)\b", re.I)
# In "Spam: unlikely", the class is a heading and no verdict.
_QUALIFIED = re.compile(r": (?:(?:no|not|none)\b|\S+(?: \S+)?$)", re.I)
_WHOLE = (
    r"(?:it|this|that|there|(?:the|this) (?:overall |final |given |correct |\w+ s )?\w+"
    r"(?: (?:of|for|(?:\w+ed )?in)(?: \w+){2,3})?)"
)
# The words before a class that is said of the whole text, as in "I think this is not spam".
_PREDICATE = re.compile(
    r"(?:(?:overall|thus|hence) )?"
    r"(?:i (?:would |d |don't |do not )?(?:think|believe|say) (?:that )?)?"
    rf"(?:{_WHOLE} (?:is|s|was|isn't|wasn't|has|(?:should|would|can|must) be|falls (?:under|into)"
    r"|belongs (?:to|in)|(?:does not |doesn't )?(?:seem|appear|contain|express)\w*)"
    rf"|i (?:would |d )?(?:classify|label|rate|grade|mark|call|consider) {_WHOLE})"
    r"(?: (?:not?|nothing|an?|the|to|be|as|very|quite|(?!part)\w+ly"
    r"|classified|labell?ed|considered))*"
    r"|(?:not|non|an|very)?"
)
_AFTER_PREDICATE = re.compile(rf"as|since|rather|based|review|tone|{VERDICT_WORDS}")


class Classes:
    """Reads classes by their names. Ratings and pairs have further ways to be said."""

    def __init__(self, classes: Sequence[str]) -> None:
        self.classes, self.names = classes, Names(classes)
        self.truths: dict[bool, int | None] = {}
        for yes, no in (("yes", "no"), ("true", "false")):
            if None not in (found := (self.names.whole(yes), self.names.whole(no))):
                self.truths = {True: found[0], False: found[1]}

    def value(self, text: str) -> int | None:
        """Read what follows a label such as "Verdict:"."""
        if (position := self._leading(text)) is not None:
            return position
        sentence = first_sentence(without_markup(text))
        if declines(sentence) or is_undecided(sentence) or _CONTRAST.search(sentence):
            return None
        found = {
            self._meant(mention)
            for mention in self._mentions(without_reason(sentence))
            if _is_predicate(mention)
        }
        return found.pop() if len(found) == 1 == len(self._all_meant([sentence])) else None

    def opens(self, value: str) -> bool:
        """Tell whether a value starts with a verdict."""
        return self._leading(value) is not None

    def restated(self, field: Field) -> Field:
        """Turn "Correct: no" into a verdict for the class that it means."""
        subject = re.sub(_BEFORE_SUBJECT, "", field.label)
        position = self.names.whole(subject)
        if position is None:
            position = self.names.whole(re.sub(r"(?:e[ds]|ness|ity| detected)$", "", subject))
        if position is None or _is_truth(subject) or not (said := _YES_OR_NO.match(field.value)):
            return field
        position = position if said[1] else self._opposite(position)
        if position is None:
            return field._replace(rank=Rank.ASIDE)
        return Field(field.label, self.classes[position], Rank.OWN)

    def spoken(self, parts: list[str]) -> list[int | None]:
        """Return the verdicts that are given in sentences, as in "My verdict is X"."""
        own = rf"\b(?:my|final|overall) (?:{VERDICT_WORDS}) (?:is|would be) (.*)"
        said = [re.search(own, without_markup(part), re.IGNORECASE) for part in parts]
        found = [self.value(verdict[1]) for verdict in said if verdict]
        return [position for position in found if position is not None]

    def unstated(self, reply: str) -> int | None:
        """Read a reply that is a class, opens or ends with one, or says only one of the whole."""
        lines = [without_markup(line) for line in reply.split("\n") if line.strip()]
        if not (parts := sentences("\n".join(lines))):
            return None
        heading = self.names.whole(lines[0].partition(":")[0])
        if heading is not None and _QUALIFIED.search(lines[0]):
            return None
        if "".join(self.classes) == ascii_uppercase[: len(self.classes)]:
            return Choices(self.classes).unstated(reply)
        ends = {self._leading(lines[0]), self.names.whole(parts[-1])} - {None}
        if ends:
            return ends.pop() if len(ends) == 1 else None
        if concludes(parts[-1]):
            parts = parts[-1:]
        elif declines(reply) or breaks_off(reply):
            return None
        # What comes before "but" is conceded, and what comes after it may undo all the rest.
        parts[-1] = _CONTRAST.split(parts[-1])[-1]
        if any(map(_CONTRAST.search, parts)) or len(meant := self._all_meant(parts)) != 1:
            return None
        for part in (parts[0], parts[-1]):
            said = [mention for mention in self._mentions(part) if _is_predicate(mention)]
            if meant & set(map(self._meant, said)) and not is_undecided(part):
                return meant.pop()
        return None

    def check_scale(self, reply: str) -> None:
        """Raise NoAnswer if the reply says that it uses another scale."""

    def is_measure(self, value: str) -> bool:
        """Tell whether a value is a number that goes with the verdict, and is not one itself."""
        return _MEASURE.fullmatch(value) is not None

    def is_rival(self, value: str) -> bool:
        """Tell whether a value is of the classes' kind, although it may be none of them."""
        return False

    def trusts_answers(self, reply: str) -> bool:
        """Tell whether an answer in a box or in passing is the reply's own, and not a quote."""
        reviewed = (
            r"\b(?:students?|assistants?|candidate|submission|the (?:response|model|solution))\b"
        )
        return re.search(reviewed, reply, re.IGNORECASE) is None

    def _leading(self, text: str) -> int | None:
        if text.strip() in self.classes:
            return self.classes.index(text.strip())
        text = without_markup(text).strip("[]' ")
        for part in (text, without_lead_in(text)):
            for position in (self.names.whole(part), self.names.leading(part)):
                if position is not None:
                    return position
        return self.truths.get(text.lower() in ("true", "yes")) if _is_truth(text) else None

    def _mentions(self, sentence: str) -> list[Mention]:
        return list(self.names.mentions(without_rivals(sentence)))

    def _all_meant(self, parts: list[str]) -> set[int]:
        meant = (self._meant(mention) for part in parts for mention in self._mentions(part))
        return {position for position in meant if position is not None}

    def _meant(self, mention: Mention) -> int | None:
        if not has_negation(mention.before):
            return mention.position
        is_denied = denies(mention.before) and not {"neither", "nor"} & set(mention.before)
        return self._opposite(mention.position) if is_denied else None

    def _opposite(self, position: int) -> int | None:
        if len(self.classes) == 2:
            return 1 - position
        name = " ".join(words(self.classes[position]))
        found = (self.names.whole(prefix + name) for prefix in ("not ", "non ", "in", "un", "ir"))
        return next((position for position in found if position is not None), None)


def _is_truth(text: str) -> bool:
    return text.lower() in ("true", "false", "yes", "no")


def _is_predicate(mention: Mention) -> bool:
    """Tell "It is a positive review" from "It is positive that it broke"."""
    before, after = " ".join(mention.before), mention.after
    ends = len(after) <= (1 if before else 0) or _AFTER_PREDICATE.fullmatch(after[0])
    return bool(ends) and _PREDICATE.fullmatch(before) is not None
