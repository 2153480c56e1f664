"""Which of some numbers a judge gives. A number that is merely mentioned is no rating."""

import re
from collections.abc import Sequence

from .classes import Classes
from .fields import VERDICT_WORDS, Field
from .pairs import NOUN, preferences
from .prose import NoAnswer, concludes, is_undecided, sentences, without_lead_in, without_markup

_NUMBER = r"[-+]?(?:\d{1,9}(?:\.\d{1,9})?|\.\d{1,9})(?!\d)"
_RATING = re.compile(
    rf"[\[(' ]*+(?:an? (?:solid )?)?(?P<number>{_NUMBER})[\])']*+(?: stars?| points?)?"
    rf"(?: ?\(?(?:/|out of|of) ?(?P<top>{_NUMBER})\)?)?(?: stars?| points?)?(?P<rest>.*)"
)
# After a rating may come a reason or the criterion's name, but no unit, noun or second number.
_APART = re.compile(
    r"(?! ?(?:->|[-,/\u2014~]|or|to|and) ?(?:maybe |an? )*\d[\d.]*+(?! [a-z]))"
    r"(?:$|[.,;:!](?!\d)| ?[-\u2014(|]| [A-Z]"
    r"| (?:because|as|since|for|on|in|overall|due|given|based|with|here|rating)\b)"
)
_GIVES = re.compile(
    r"\b(?:(?:I|we)(?:'d|'ll| would| will| must)?(?: \w+ly| therefore)? "
    r"(?:give|assign|award|rate|score|grade|classify|label|say)\b(?:(?: [a-z']+){0,5}?)"
    r"|(?:deserves|earns|merits|gets|receives|scores|(?:is|be) rated)"
    r"(?: an? (?:score|rating|grade) of)?"
    rf"|(?:^|my |the )(?:final |overall )?(?:{VERDICT_WORDS})"
    r"(?: (?:of|for) (?:the|this) \w+)? (?:is|would be)"
    r"|(?:it is|it's|this is)(?= an? )) (?=(?:an? (?:solid )?)?[-+\[]*\d)",
    re.IGNORECASE,
)
_RANGE = rf"({_NUMBER})(?: \([^()]*+\))? ?(?:-|\u2013|to) ?({_NUMBER})"
_SCALE = re.compile(
    rf"\bscale\W{{1,4}}(?:of |from )?{_RANGE}|{_RANGE}(?: \w+)? scale"
    rf"|(?:{VERDICT_WORDS}) ?\({_RANGE}\)"
    rf"|(?:(?:{VERDICT_WORDS}) ?\(out of |\b(?:max_?(?:score|rating)?|out_of|scale)\": ?"
    rf"|scale of )()({_NUMBER})",
    re.IGNORECASE,
)
_POINTS = re.compile(r"\b(\d{1,3})-point (?:\w+ )?scale")


def are_numbers(names: Sequence[str]) -> bool:
    return all(re.fullmatch(_NUMBER, name) for name in names)


class Ratings(Classes):
    """Reads classes that are numbers."""

    def __init__(self, classes: Sequence[str]) -> None:
        super().__init__(classes)
        self.positions = {float(name): position for position, name in enumerate(classes)}
        self.top = max(self.positions)

    def value(self, text: str) -> int | None:
        rating = _rating(text)
        if rating is None:
            found = self.spoken(sentences(text)[:1])
            return found[0] if len(found) == 1 else None
        if not _APART.match(rating["rest"]) or float(rating["top"] or self.top) != self.top:
            return None
        return self.positions.get(float(rating["number"]))

    def opens(self, value: str) -> bool:
        rating = _rating(value)
        return rating is not None and _APART.match(rating["rest"]) is not None

    def restated(self, field: Field) -> Field:
        return field

    def spoken(self, parts: list[str]) -> list[int | None]:
        parts = [without_markup(part) for part in parts]
        if set(self.positions) in ({1, 2}, {0, 1, 2}) and (sides := preferences(parts)):
            return [self.positions.get(side + 1) for side in sides]
        found = {
            part: [self.value(part[gives.end() :]) for gives in _GIVES.finditer(part)]
            for part in parts
            if _GIVES.search(part) and not is_undecided(part)
        }
        if parts and re.fullmatch(_NUMBER, parts[0]):
            found[parts[0]] = [self.value(parts[0])]
        concluded = [part for part in found if concludes(part)]
        return [position for part in concluded[-1:] or found for position in found[part]]

    def unstated(self, reply: str) -> int | None:
        lines = [without_markup(line) for line in reply.split("\n") if line.strip()]
        if not (parts := sentences("\n".join(lines))):
            return None
        is_list = re.match(r"\W*+\d+[.)] ", reply) and re.search(r"\s\W*+\d+[.)] ", reply)
        ends = [] if is_list or not self.opens(lines[0]) else [lines[0]]
        closing = _rating(parts[-1])
        if closing and not closing["rest"].strip(".!") and not (is_list and parts[-1][-1] == "."):
            ends.append(parts[-1])
        found = set(map(self.value, ends))
        return found.pop() if len(found) == 1 else None

    def check_scale(self, reply: str) -> None:
        for scale in _SCALE.finditer(reply):
            low, top = [bound for bound in scale.groups() if bound is not None]
            if float(top) != self.top or (low and float(low) < min(self.positions)):
                raise NoAnswer
        if any(int(n) not in (self.top, len(self.classes)) for n in _POINTS.findall(reply)):
            raise NoAnswer

    def trusts_answers(self, reply: str) -> bool:
        return super().trusts_answers(reply) and "correct answer" not in reply.lower()

    def is_measure(self, value: str) -> bool:
        return False

    def is_rival(self, value: str) -> bool:
        return _rating(value) is not None


def _rating(text: str) -> re.Match[str] | None:
    bare = re.sub(rf"(?i)^{NOUN} ", "", without_lead_in(without_markup(text)))
    return _RATING.match(bare)
