"""The number, formula or program output that a reply gives as its answer."""

import re
from decimal import Decimal, localcontext

from .numbers import LONGEST, NUMBER, sole_number, unit_beside, value_of, without_latex
from .prose import (
    NoAnswer,
    breaks_off,
    declines,
    first_sentence,
    is_finished,
    is_unclosed,
    sentences,
    without_reason,
)
from .statements import Statement, block_at
from .units import SIDES

MOST_WORDS = 12  # A longer reply with nothing to mark its answer is an explanation.
_LONGEST_BARE = 100  # Characters of a formula that has neither delimiters nor a full stop.
_TAIL = 2000
BOLD = re.compile(r"(?<![\w)])\*\*(?=\S)([^*\n]++)\*\*(?!\w)")
CODE = re.compile(r"`([^`\n]++)`")
_MATH = re.compile(
    r"(?<!\\)\$\$?((?:[^$\\]|\\.)++)\$\$?(?!\d)|\\[(\[]((?:[^\\]|\\[^()\[\]])++)\\[)\]]"
)
_WRAPPED = re.compile(r"\\(?:text\w*|mathrm|mathbf)\{([^{}]*+)\}")
_LEAD_IN = re.compile(
    r"(?:(?:therefore|thus|clearly|simply|just|probably|approximately|about|indeed|it is|it's"
    r"|that would be),? |: *+)*+"
)
# After "the answer is", these start a remark about the answer.
_REMARK = re.compile(
    r"(?:not|because|based|that|in the|as|correct|incorrect|wrong|right|consistent|reasonable"
    r"|supported|found|given|obtained|derived|unclear|unknown|to|what|an? (?:integer|number))\b"
)
_RESULT_FOLLOWS = re.compile(
    r"(?:^|:|\b(?:is|are|be|equals?|gets?|gives|have|obtain|to|therefore|thus|hence|so))\W*$", re.I
)
_STEP = re.compile(r"\W*+(?:first|next|now|then|let|step|we (?:need|must|should)|wait)\b", re.I)
_CIRCUMSTANCE = re.compile(
    r"\b(?:in|after|for|over|per|on|each|every|all|the|by|from|than) \$?$", re.I
)
# The answer goes on: it is a range, a list, or in several units.
_FURTHER_NUMBER = re.compile(
    r"[^\d,.]{0,15}?(?: or| to|-) ?\$?\d|,? (?:and )?\$?-?\d|,\d"
    r"| [a-z]++ and \d| (?:years?|hours?|minutes?|feet|pounds?),? \d"
)


def affirmed(statement: Statement) -> str | None:
    """Return a statement's text without the words that lead to the answer."""
    text = statement.text.strip()
    if statement.enclosed:
        if declines(text):
            raise NoAnswer
        return text or None
    lead_in = _LEAD_IN.match(text)
    text = text[lead_in.end() :] if lead_in else text
    answer = without_reason(first_sentence(text))
    if declines(answer) or re.match(r"either\b", answer):
        raise NoAnswer
    if statement.sequel and _STEP.match(text) and len(answer.split()) > 2:
        return None
    return None if not text or (statement.passing and _REMARK.match(text)) else text


def _opens_work(statement: Statement) -> bool:
    """Tell whether what follows "Answer:" is a first step, with more arithmetic to come."""
    sentence = first_sentence(statement.text)
    is_step = len(re.findall(r"[a-zA-Z]{2,}", _MATH.sub("", sentence))) > 2 or re.search(
        r"\d ?[-+*/x] ?\$?\d[^=]{0,80}=", sentence
    )
    return bool(is_step and re.search(r"\d", statement.sequel))


def unwrapped(text: str) -> str:
    """Remove the emphasis and the full stop around an answer."""
    for _ in range(2):
        text = text.strip().removesuffix("。")
        text = text if re.search(r"\.\w\.$|\.\.$", text[-4:]) else text.removesuffix(".")
        if inner := BOLD.fullmatch(text) or CODE.fullmatch(text) or _WRAPPED.fullmatch(text):
            text = inner[1]
    return text.strip() if text.count("**") != 1 else text.strip("* ").removesuffix(".")


def _conclusion(reply: str) -> str | None:
    """Return the last sentence, if it ends the work."""
    parts = sentences(reply)
    if not parts or breaks_off(reply) or len(last := parts[-1]) > LONGEST:
        return None
    if declines(last) or _STEP.match(last) or last.endswith("?"):
        return None
    closed = is_finished(last) or is_finished(reply) or len(parts) == 1
    return (
        last
        if closed or len(last.split()) <= 2 or re.search(r"= ?\S++(?: [a-z]++)?$", last)
        else None
    )


def _start(text: str) -> str:
    """Return as much of a text as is searched for a number, and never a part of one."""
    return text if len(text) <= LONGEST else text[:LONGEST].rstrip("0123456789.,")


def _written(number: re.Match[str]) -> str:
    value, unit = value_of(number), unit_beside(number)
    side = f" {unit}" if unit in SIDES else ""
    if number["over"] or value.denominator == 1:
        return f"{value}{side}"
    with localcontext(prec=LONGEST):
        return f"{Decimal(value.numerator) / value.denominator:f}{side}"


class Numbers:
    """Reads a number, and writes it with no units or separators."""

    def stated(self, statement: Statement) -> str | None:
        if (text := affirmed(statement)) is None or _opens_work(statement):
            return None
        sentence = _start(first_sentence(text))
        if found := sole_number(sentence):
            return _written(found[0])
        plain = without_latex(sentence).lstrip("$€£ ")
        if number := NUMBER.match(plain):
            if _FURTHER_NUMBER.match(plain, number.end()):
                raise NoAnswer
            if re.match(r"[$%]?(?:[,.;]| \(?[a-zA-Z]| \()", plain[number.end() :]):
                return _written(number)
        if statement.enclosed and not statement.passing and len(sentence.split()) < 4:
            raise NoAnswer
        return None if statement.passing else self._concluded(sentence)

    def unstated(self, reply: str) -> str | None:
        first_line = _start(reply.partition("\n")[0])
        if number := NUMBER.fullmatch(without_latex(first_line).strip("$. ")):
            return (
                _written(number)
                if len(sentences(reply[: 2 * LONGEST])) < 2 or not re.search(r"\n\d", reply)
                else None
            )
        last = _conclusion(reply)
        return None if last is None else self._concluded(last)

    def _concluded(self, sentence: str) -> str | None:
        sentence = sentence.partition(", not ")[0]
        bold = BOLD.findall(sentence)
        if found := (len(bold) == 1 and sole_number(bold[0])) or sole_number(sentence):
            return _written(found[0])
        text = without_latex(sentence).rpartition("=")[2]
        if re.search(r"[\\^+*√π]|\b(?:or|not|between)\b", text):
            return None
        # In "after 3 days he has 12", only one number is not a circumstance.
        numbers = [
            number
            for number in NUMBER.finditer(text)
            if not _CIRCUMSTANCE.search(text[: number.start()])
            and not re.match(r"-[a-z]|st|nd|rd|th", text[number.end() :])
        ]
        return _written(numbers[0]) if len(numbers) == 1 else None


class Formulas:
    """Reads a formula, as it was written."""

    def stated(self, statement: Statement) -> str | None:
        if (text := affirmed(statement)) is None or _opens_work(statement):
            return None
        if statement.text.startswith("[[") and statement.passing:
            return None
        if not statement.enclosed:
            text = without_reason(first_sentence(text))
        text = unwrapped(text)
        if breaks_off(text) or (is_unclosed(text) and not statement.enclosed):
            raise NoAnswer
        formulas = [a or b for a, b in _MATH.findall(text)]
        between = _MATH.sub("", text)
        if not statement.enclosed and len(between.split()) > MOST_WORDS:
            return None
        if len(formulas) == 1 or (formulas and re.fullmatch(r"(?:[ ,]|and|or)*+", between)):
            return ", ".join(unwrapped(formula) for formula in formulas)
        if not statement.enclosed and len(re.findall(r"(?<![\\\w])[a-zA-Z]{3,}\b(?!\()", text)) > 2:
            return Numbers().stated(statement)
        return text or None

    def unstated(self, reply: str) -> str | None:
        # A displayed formula belongs to its sentence.
        reply = re.sub(r"\s*+(\\\[|\\\]|\$\$)\s*+", r" \1 ", reply[-_TAIL:]).strip()
        last = _conclusion(reply)
        if last is None or is_unclosed(last) or "\\boxed" in last:
            return None
        if len(last) > _LONGEST_BARE and not is_finished(last):
            return None
        formulas = list(_MATH.finditer(last))
        if formulas and len(last[formulas[-1].end() :].split()) <= 1:
            formula = unwrapped(formulas[-1][1] or formulas[-1][2])
            if "=" in formula and "," not in formula:
                return formula.rpartition("=")[2].strip()
            return formula if _RESULT_FOLLOWS.search(last[: formulas[-1].start()]) else None
        ending = unwrapped(re.split(r"\b(?:is|are|equals|get):? ", last)[-1])
        if not re.search(r"(?<![\\\w])[a-zA-Z]{3,}\b(?!\()|^[A-Z][a-z]\b", ending):
            return self.stated(Statement(ending, enclosed=True))
        if last == reply and len(last.split()) == 1:
            return ending
        return None if formulas else Numbers().unstated(reply)


def _asserted(code: str) -> str | None:
    """Return the value that a line such as ``assert f(1) == 2`` expects, or else the text."""
    if code.startswith("assert ") and "\n" not in code:
        code = code.partition(") == ")[2] or code
    return code if code.strip() else None


class Verbatim:
    """Reads text in which every character counts, such as a program's output."""

    def stated(self, statement: Statement) -> str | None:
        if statement.enclosed:
            # [[1]] and {'answer': 1} are values here, and not ways to mark one.
            return None if statement.passing else _asserted(statement.text)
        if (text := affirmed(statement)) is None:
            return None
        if marked := CODE.match(text) or BOLD.match(text):
            return marked[1].strip("`")
        if quoted := re.match(r"""(['"])(?:(?!\1)[^\\]|\\.)*+\1(?=[.,]? [a-zA-Z]|\.?$)""", text):
            return quoted[0]
        if re.match(r"[\[({]", text) and not re.search(r"[\])}]", text):
            raise NoAnswer
        if statement.passing:
            return without_reason(first_sentence(text)).removesuffix(".") or None
        return re.sub(r"(?<=[\d\])}])\.$", "", text)

    def unstated(self, reply: str) -> str | None:
        if reply.count("```") in (1, 2):
            before = reply[: reply.index("```")]
            return None if declines(before) else _asserted(block_at(reply, len(before)).text)
        if marked := CODE.fullmatch(reply.removesuffix(".")):
            return marked[1]
        is_prose = re.search(r"(?:\b[A-Za-z']++,? ){5}", reply) or declines(reply)
        return None if is_prose or len(reply) > 25 * LONGEST else reply or None
