"""The places where a reply says what its answer is, whatever kind of answer that is."""

import re
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from .objects import Member, split_objects
from .prose import NoAnswer, first_sentence

_KEPT = 50_000  # Characters at each end of a reply; answers do not hide in the middle of more.
_NEARBY = 2000
_MOST_STATEMENTS = 20
_THINKING = "think|thinking|thought|reasoning|scratchpad|seed:think"
_THINKING_ENDS = re.compile(
    rf"[<\[◁]/(?:{_THINKING}|THINK)[>\]▷]|<\|channel\|>final<\|message\|>|<\|end_of_thought\|>"
)
_THINKING_STARTS = re.compile(
    rf"[<◁](?:{_THINKING})[>▷]|\[THINK\]|<\|channel\|>analysis|<\|begin_of_thought\|>"
)
_END_OF_TURN = re.compile(r"<\|(?:im_end|eot_id|end|endoftext|return)\|>|</s>|<end_of_turn>|<eos>")
_NEXT_QUESTION = re.compile(r"\n[ #*]{0,6}(?:Question|Q|Problem|Human|User)(?: ?\d{1,3})?\**:")

_TAG = re.compile(
    r"[<\[](/|\|end_of_)?(?:\|begin_of_)?(?:final[_ ])?(?:answer|label|verdict|output|box\|)"
    r"[>\]]",
    re.IGNORECASE,
)
_ANSWER_WORDS = (
    "answer|verdict|antwort|réponse|respuesta|resposta|risposta|antwoord|ответ|jawaban|cevap"
)
_OTHER_WORDS = (
    "label|class|classification|category|sentiment|rating|score|grade|choice|option|prediction"
    "|decision|winner|judge?ment|conclusion|result|output"
)
_KEY = "(?:final[_ ]?|correct_|predicted_)?(?:{})"
_ANSWER_KEY = re.compile(_KEY.format(_ANSWER_WORDS), re.IGNORECASE)
_OTHER_KEY = re.compile(_KEY.format(_OTHER_WORDS), re.IGNORECASE)
_COLON = r"[ *_]{0,4}+[:\uff1a](?:[*_]{2}(?=\s|$))?"
_CUE = re.compile(
    r"(?P<box>\\(?:boxed|fbox|framebox)(?![a-z]))"
    r"|(?P<brackets>\[\[(?=[^\[\],\n]{1,40}\]\]))"
    rf"|\b(?:{_ANSWER_WORDS})(?:{_COLON}| ?[=→] ?| [-\u2013\u2014] )|^Ans[.:]|故选|答案选"
    rf"|(?:答案|答え|정답)(?:[是为為は은]{_COLON}|[是为為は은]|{_COLON})"
    r"|^[ #*]{0,8}(?:final )?answer[ *]{0,4}$|(?-i:\[RESULT\])"
    r"|(?<!#)#### ?(?=[-$]?[\d.,/]++[^\n]{0,12}$|\S++ ?$)"
    r"|(?P<passing>\b(?:the|my|our|final|correct|right|best|likely|appropriate|die|richtige|la|^) ?"
    rf"(?:{_ANSWER_WORDS}|(?<=correct )(?:option|choice)|(?<=best )(?:option|choice|guess))"
    r"(?: (?:to|for) (?:the|this|your) \w{1,12}(?: [\"“][^\"”\n]{1,300}+[\"”])?"
    r"| here| therefore|, then,| corr[a-z]{3,5})?"
    rf" (?:is|(?:would|must|should|will) be|seems to be|ist|lautet|est|es)\b(?:{_COLON})?"
    r"|\bI(?:'d|'ll| would| will)? (?:choose|pick|select|go with)\b)",
    re.IGNORECASE | re.MULTILINE,
)
_OTHER_CUE = re.compile(
    rf"\b(?:{_OTHER_WORDS}){_COLON}|^A:|(?P<passing>\b(?:(?:output|result) (?:is|(?:will|would) be)"
    rf"|(?:it|function|code|program|call) (?:returns|prints|outputs))\b(?:{_COLON})?)",
    re.IGNORECASE | re.MULTILINE,
)
_SUPPOSING = re.compile(r"\b(?:if|whether|maybe|perhaps|suppose|assume|assuming|what)\W*$", re.I)
RETRACTION = re.compile(
    r"\b(?:wait,? no|no,? wait|I made a mistake|I was wrong|on second thoughts?|scratch that"
    r"|I (?:withdraw|retract|take (?:that|it) back)|(?:disregard|ignore) (?:that|my)"
    r"|actually, no(?=[,.!:;]))\b\W*+(?:actually\W*+)?",
    re.IGNORECASE,
)
_CORRECTION = re.compile(r"[^.\n]{1,40}?, but (?:it is |it's )?actually,? ")
_BRACE = re.compile(r"\\.|[{}]")
_BETWEEN_BOXES = re.compile(
    r"(?:[\s$,]|\\[()\[\], ]|\\q?quad|(?:\\text\{ ?)?(?:and|or)(?: ?\})?)++"
)
_BLOCK = re.compile(
    r"\s*+(?:```(?:[\w+-]*+\n)?(.*?)(?:\n?```|(\Z))|(\$\$.*?\$\$|\\\[.*?\\\]|[^\n]*+))", re.DOTALL
)


class Statement(NamedTuple):
    """The text given as the answer.

    ``enclosed`` says that it is nothing else, as in a box; otherwise prose may follow the answer.
    ``passing`` says that it follows words such as "the answer is", which need not announce one.
    ``below`` is the start of the lines that follow.
    """

    text: str
    enclosed: bool = False
    passing: bool = False
    below: str = ""

    @property
    def sequel(self) -> str:
        """What follows the first sentence. After "Answer:" may come all the work, not its end."""
        if self.enclosed or self.passing:
            return ""
        return f"{self.text[len(first_sentence(self.text)) :]}\n{self.below}"[:_NEARBY].strip()


def after_thoughts(reply: str) -> str | None:
    """Return what the model said after thinking, or None if it is thinking still."""
    ends = deque(_THINKING_ENDS.finditer(reply), maxlen=1)
    text = reply[ends[0].end() :] if ends else reply
    return None if _THINKING_STARTS.search(text) else text


def final_part(reply: str) -> str:
    """Return what the model said after thinking, and before it invented a further question."""
    if (text := after_thoughts(reply)) is None:
        raise NoAnswer
    if len(text) > 2 * _KEPT:
        text = f"{text[:_KEPT]}\n{text[-_KEPT:]}"
    text = _END_OF_TURN.split(text, maxsplit=1)[0].replace("\r\n", "\n").strip()
    if question := _NEXT_QUESTION.search(text):
        head = text[: question.start()].rstrip()
        if "\n" not in head and not head.endswith(":") and not _NEXT_QUESTION.match(f"\n{head}"):
            return head
        if (cue := _CUE.search(text)) and (question := _NEXT_QUESTION.search(text, cue.end())):
            return text[: question.start()].rstrip()
    return text


def after_retraction(text: str) -> str:
    """Return what follows words such as "Wait, no", if they come after the last stated answer."""
    if not (cues := _last(_CUE, text)):
        return text
    retraction = RETRACTION.search(text, cues[0].end()) or _CORRECTION.match(text, cues[0].end())
    return text[retraction.end() :] if retraction else text


def statements(text: str) -> Iterator[Statement]:
    """Yield the statements of an answer: the most explicit forms first, and of each the last."""
    yield from _tagged(text)
    members, _ = split_objects(text)
    yield from _keyed(members, _ANSWER_KEY)
    if text.startswith(("{", "```json")):  # Its other members are reasons, whatever they say.
        yield from _keyed(members, _OTHER_KEY)
    yield from _cued(text, _CUE)
    yield from _keyed(members, _OTHER_KEY)
    yield from _cued(text, _OTHER_CUE)


def _last(pattern: re.Pattern[str], text: str) -> list[re.Match[str]]:
    return list(deque(pattern.finditer(text), maxlen=_MOST_STATEMENTS))[::-1]


def _tagged(text: str) -> Iterator[Statement]:
    tags = _last(_TAG, text)
    if tags and not tags[0][1]:  # The closing tag may have been the stop sequence.
        inner = text[tags[0].end() :].strip()
        if not inner:
            raise NoAnswer
        yield Statement(block_at(inner, 0).text, passing=True)
    elif len(tags) > 1 and not tags[1][1]:
        inner = text[tags[1].end() : tags[0].start()].strip()
        yield from _cued(inner, _CUE) if "[[" not in inner else ()
        yield block_at(inner, 0) if inner.startswith("```") else Statement(inner, enclosed=True)


def _keyed(members: list[Member], keys: re.Pattern[str]) -> Iterator[Statement]:
    """Yield the outermost value under such a key. Those in a list are about its items."""
    found = [member for member in members if keys.fullmatch(member.path[-1])]
    if not found:
        return
    last = min(reversed(found), key=lambda member: len(member.path))
    rivals = {member.text for member in found if len(member.path) == len(last.path)}
    if last.text is None or (len(last.path) > 1 and len(rivals) > 1):
        raise NoAnswer
    if "\\boxed" in last.text:
        yield from _cued(last.text, _CUE)
    yield Statement(last.text, enclosed=True, passing=last.is_python)


def _cued(text: str, cues: re.Pattern[str]) -> Iterator[Statement]:
    found = _last(cues, text)
    for k, cue in enumerate(found):
        if cue.lastgroup == "box":
            yield Statement(_boxes(text, found[k:]), enclosed=True)
        elif cue.lastgroup == "brackets":
            inner = text[cue.end() : text.index("]]", cue.end())]
            yield Statement(f"[[{inner}]]", enclosed=True, passing=True)
        elif not _SUPPOSING.search(text[max(cue.start() - 16, 0) : cue.start()]):
            if cue.end() == len(text) and cues is _CUE:
                raise NoAnswer
            yield block_at(text, cue.end())._replace(passing=cue.lastgroup == "passing")


def block_at(text: str, start: int) -> Statement:
    """Return the rest of the line or, if that is blank, the next line, formula or fenced block."""
    block = _BLOCK.match(text, start)
    assert block is not None
    if block[2] is not None:
        raise NoAnswer
    if block[1] is not None:
        return Statement(block[1], enclosed=True)
    return Statement(
        block[3].replace("\n", " ").strip(), below=text[block.end() : block.end() + _NEARBY]
    )


def _boxes(text: str, cues: list[re.Match[str]]) -> str:
    """Return the last box's content, with that of the boxes which are listed just before it."""
    contents: list[str] = []
    for k, cue in enumerate(cues):
        if cue.lastgroup != "box":
            break
        content, end = _box(text, cue.end())
        if k and not _BETWEEN_BOXES.fullmatch(text, end, cues[k - 1].start()):
            break
        contents.insert(0, content)
    return ", ".join(dict.fromkeys(contents))


def _box(text: str, start: int) -> tuple[str, int]:
    if bare := re.compile(r" ([^\s${]++)").match(text, start):
        return bare[1], bare.end()
    depth = 0
    for brace in _BRACE.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth <= 0 and brace[0] == "}":
            return text[start : brace.start()].strip().removeprefix("{").strip(), brace.end()
    if start and text[start:].strip() and not text[start:].lstrip().startswith("{"):
        return "", start
    raise NoAnswer


def ran_on(reply: str) -> bool:
    """Tell whether a model went on to invent a question, so that a cut-off lost nothing."""
    try:
        text = final_part(reply)
    except NoAnswer:
        return False
    rest = reply.replace("\r\n", "\n").rpartition(text)[2] if text else ""
    return _NEXT_QUESTION.search(rest) is not None
