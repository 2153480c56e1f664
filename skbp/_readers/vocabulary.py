"""What a column's name means, for every reader. Case, spaces and punctuation do not count."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from string import ascii_lowercase

from .._storage.errors import ReadError, brief
from .cells import squeezed

Layout = dict[str, list[str]]  # The columns that hold each meaning
Declared = Mapping[str, str | Sequence[str]]


def _words(table: dict[str, str]) -> dict[str, list[str]]:
    return {meaning: names.split() for meaning, names in table.items()}


# Every column of context or of a key is used, and every column of gold answers is compared.
# Otherwise an earlier name wins.
ITEM_NAMES = _words({
    "id": "id questionid qid uid itemid recordid docid pairid hitid idx ind realidx index",
    "question": "question questiontext questionnoheader stem questionstem query prompt ctx problem "
    "input inputs sentence goal startphrase questions q text inputtext",
    "context": "taskprefix instruction instructions directions passage passages passagetext "
    "florespassage article context contexts contextcontexts paragraph para document abstract "
    "story narrative dialogue dialog scenario situation background vignette text sentence "
    "knowledge sourcetext dialoguehistory conversation body input tabletitle table hint premises "
    "premise hypothesis claim statement conclusion",
    "options": "options choices endings answerchoices answeroptions candidates alternatives "
    "possibleanswers multiplechoicetargets mc1targets targetscores answers",
    "distractors": "incorrectanswers wronganswers distractors",
    "gold": "answerindex answeridx answerkey answer correctanswer goldanswer rightanswer cop "
    "correctoption correctchoice correctindex correctletter answerletter goldindex goldlabel "
    "correctans correctanswernum correctanswerid correctanswerindex correctidx answernumber "
    "correctlabel multiplechoicescores gold correct label target groundtruth key solution ans y "
    "humanlabel goldenresult",
    "domain": "domain subject subjectname category highleveldomain discipline topic field task "
    "criterion tag listname",
    "group": "group groupid groups",
    # Rows that share an id but differ in one of these are different items.
    "key": "turn turnid turnindex turnidx turnnumber criterion criteria aspect dimension "
    "attribute field tag",
    "system": "system systemname systemid generator systema systemb modela modelb generator1 "
    "generator2 system1 system2",
})  # fmt: skip
_ROLES = "judge grader evaluator annotator worker rater reviewer labeler labeller coder"
JUDGES = [role + end for role in _ROLES.split() for end in ("", "model", "name", "id")]
JUDGES += ["evalmodel", "participant", "participantid", "prolificpid", "assignmentworkerid"]
RESPONSE_NAMES = _words({
    "model": f"{' '.join(JUDGES)} model modelname modelid llm checkpoint",
    "answer": "modelanswer predictedanswer extractedanswer parsedanswer finalanswer "
    "generatedanswer predictedlabel predlabel prediction predicted pred vote verdict judgment "
    "judgement outputresult",
    "reply": "reply response completion modeloutput modelresponse generation generatedtext "
    "rawoutput output replies responses completions",
    "sample": "sample sampleindex epoch repeat run seed trial",
    "confidence": "confidence statedconfidence",
    "quality": "quality",
    "judge_score": "judgescore",
    "finish_reason": "finishreason stopreason",
    "n_options": "noptions numoptions nchoices numchoices",
    "option": "option choice letter optionindex optionid",
})  # fmt: skip
NAMES = ITEM_NAMES | RESPONSE_NAMES
# These count only where no column has one of the names above.
FALLBACKS = _words({
    "id": "customid taskid problemid exampleid instanceid sampleid unitid conversationid item",
    "question": "review reviewtext comment commenttext tweet message sms email utterance post "
    "headline content qtext stimulus",
    "options": "choice option optionlist choicelist",
    "gold": "answers answerstext answeraliases answervalue labeltext labelname finalanswer "
    "finaldecision answerrightending bestanswer chosen winner preference preferred labels human "
    "humanrating humanscore humanverdict rating",
})  # fmt: skip
KNOWN = {name for table in (NAMES, FALLBACKS) for names in table.values() for name in names}
KNOWN -= {"y", "quality", "judgescore"}
MEANINGS = (*NAMES, "score", "models")

# Of the names for options, those that map each option's text to whether it is right.
MARKED = ("mc1targets", "targetscores")
# These describe a call or an item, and are no models. Only the first may differ between samples.
_OF_A_CALL = re.compile(
    r"(.*[_.])?(correct|tokens|latency|ms|seconds|cost|time|timestamp|tstamp|date|length|count"
    r"|status|confidence|temperature|explanation|rationale|reasoning|reason|feedback|critique"
    r"|justification|notes?|remarks?|comments?)|(created|updated)(_at|_by)?|uuid|hash|score|value"
    r"|.*_per_example|probability|row(_number)?|(column|unnamed|index_level)_\d+"
)
_OF_AN_ITEM = re.compile(
    r"(.*[_.])?(id|url|level|index|idx|no|nr|number)|(is|has|n|num)_.*|meta(data)?(\..*)?"
    r"|(.*[_.])?(difficulty|hardness|complexity)(_.*)?|split|source|year|title|author|language|lang"
    r"|batch|fold|weight|version|dataset|file|file_?name|path|priority|checked_by|part|step|round"
    r"|(majority|consensus|agreement|mean|average|avg|median|std)(_.*)?"
)
LOGS = "logit|logprob|logprobability|logprobabilitie|logp|loglikelihood|loglik|ll"
PROBABILITIES = "probability|probabilitie|prob|proba|p"
_QUALIFIER = (
    "(?:norm|normed|normali[sz]ed|unnormali[sz]ed|raw|softmax|calibrated|avg|average|mean|sum|total"
    "|token|option|choice|class|label|pred|predicted)*"
)
MEASURE = re.compile(f"{_QUALIFIER}(?:({LOGS})|({PROBABILITIES})|(score|value))s?{_QUALIFIER}")

_GOLD = re.compile(
    r"(expected|true|truth|gold|golden|groundtruth|gt|ref|reference|correct|right|actual|official)"
    r"(answers?|label|option|choice|class|letter|index|output|response|summary)"
    r"|expected|gt|reference|ideal|ytrue|truth|actual"
)
_MARK = r"([a-z]|\d{1,3})"
_OPTION = re.compile(
    r"((?:mc|answer)?(?:option|choice|answer)|opt?|ans|ending|sol|solution|alternative|candidate|)"
    + _MARK
)
_PAIR = re.compile(r"(response|output|completion|summary|hyp|hypothesis|\w*quiz)" + _MARK)
_PART = re.compile(r"((?:input)?sentence|sent|text|question|obs|observation|statement)([ab]|\d)")
_CLAIMS = ("hypothesis", "claim", "statement", "conclusion")
_DISTRACTOR = re.compile(r"(incorrect|wrong|distractor)(answer|option)?\d{1,3}")
_SOLE_DISTRACTOR = re.compile(
    r"(incorrect|wrong|hallucinated)(answer|option|response|summary)?|distractor|rejected"
)


def check_columns(columns: Declared | None) -> Layout:
    """Return the user's word on the columns, as lists."""
    if unknown := [meaning for meaning in columns or {} if meaning not in MEANINGS]:
        raise ReadError(f"columns names {unknown[0]!r}; choose from {', '.join(MEANINGS)}.")
    return {m: [n] if isinstance(n, str) else list(map(str, n)) for m, n in (columns or {}).items()}


def name_it(meaning: str, columns: object = ...) -> str:
    """Return the argument that names a column, for Python and for the command line."""
    typed = ",".join(columns[:8]) if isinstance(columns, list) else "..."
    shown = "..." if columns is ... else brief(columns)
    return f"columns={{{meaning!r}: {shown}}} (--column {meaning}={typed})"


def answer_as_gold(declared: Layout) -> Layout:
    """Where no row is one model's answer, "answer" is another word for "gold"."""
    renamed = {"gold" if meaning == "answer" else meaning: x for meaning, x in declared.items()}
    return renamed if "gold" not in declared else declared


class Header:
    """A table's names, each of which is given at most one meaning. Problems raise ValueError."""

    def __init__(self, names: Iterable[str], declared: Layout) -> None:
        names = list(names)
        self.free = {squeezed(name): name for name in reversed(names)}
        self.layout: Layout = {}
        for meaning, wanted in declared.items():
            found = [x if x in names else self.free.get(squeezed(x)) for x in wanted]
            if None in found:
                raise ValueError(f"there is no column {brief(wanted[found.index(None)])}.")
            self.layout[meaning] = list(filter(None, found))
        for name in used_columns(self.layout):
            self.free.pop(squeezed(name), None)
        for name in names:
            if (key := squeezed(name)) in KNOWN and self.free.get(key, name) != name:
                raise ValueError(f"two columns are named like {brief(name)}. Rename one.")

    def take(self, meaning: str, keys: Iterable[str], most: int | None = 1) -> list[str]:
        """Give a meaning to the first free columns with these names, unless it has some."""
        if meaning not in self.layout and (found := [k for k in keys if k in self.free][:most]):
            self.layout[meaning] = [self.free.pop(key) for key in dict.fromkeys(found)]
        return self.layout.get(meaning, [])

    def take_options(self) -> None:
        if self.layout.keys() & {"options", "distractors"}:
            return
        self.take("options", NAMES["options"])
        self.take("options", [] if "options" in self.layout else run_of(self.free), None)
        wrong = sorted(filter(_DISTRACTOR.fullmatch, self.free))
        self.take("distractors", [*NAMES["distractors"], *wrong], None)
        if not self.layout.keys() & {"options", "distractors"}:
            self.take("distractors", sorted(filter(_SOLE_DISTRACTOR.fullmatch, self.free)), None)
            self.take("options", FALLBACKS["options"])
            self.take("options", run_of(self.free, _PAIR), None)

    def take_options_if_whole(self) -> None:
        """Beside responses, a broken run such as a, b, d is no error, since it may name models."""
        with suppress(ValueError):
            self.take_options()

    def take_item(self) -> None:
        """Find all that describes an item, but for its options."""
        if "distractors" in self.layout:  # A best answer stands beside a list of other true ones.
            self.take("gold", ["bestanswer"])
        golds = [key for key in NAMES["gold"] if key in self.free]
        golds += sorted(filter(_GOLD.fullmatch, self.free))
        if set(golds) <= {"label", "solution"}:  # Which may be a number, or a long text
            golds += [x for x in FALLBACKS["gold"] if not (golds and x in ("human", "rating"))]
        self.take("gold", golds + ["right"] * ("distractors" in self.layout), None)
        self.take("question", NAMES["question"])
        context = [key for key in NAMES["context"] if key in self.free]
        if "question" not in self.layout:
            spare = [key for key in FALLBACKS["question"] if key in self.free]
            context += run_of(self.free, _PART) or spare[:1]
            self.take("question", context[-1:])
        self.take("context", context, None)
        for meaning in ("id", "group"):
            self.take(meaning, NAMES[meaning])
        keys = [self.free[key] for key in NAMES["key"] if key in self.free]
        self.take("domain", NAMES["domain"], None)
        self.take("key", NAMES["key"], None)
        self.layout |= {"key": list(dict.fromkeys([*self.layout.get("key", ()), *keys]))}
        # Beside a judge, the model is the system that it judged.
        judged = [x for x in NAMES["model"] if x not in JUDGES and self.layout.get("model")]
        self.take("system", judged + NAMES["system"], None)


def used_columns(layout: Layout) -> set[str]:
    return {name for names in layout.values() for name in names}


def is_tentative(name: str) -> bool:
    """Tell a name that often, but not always, heads the gold answers."""
    key = squeezed(name)
    return key not in NAMES["gold"] and bool(key in FALLBACKS["gold"] or _GOLD.fullmatch(key))


def has_judges(layout: Layout) -> bool:
    return any(squeezed(name) in JUDGES for name in layout.get("model", ()))


def describes_a_call(name: str) -> bool:
    return bool(_OF_A_CALL.fullmatch(_snake_case(name)))


def is_description(name: str) -> bool:
    return describes_a_call(name) or bool(_OF_AN_ITEM.fullmatch(_snake_case(name)))


def _snake_case(name: str) -> str:
    """Hyphens stay, so that grok-4-reasoning is a model, and grok_reasoning is not."""
    return re.sub(r"[^\w.-]+|(?<=[a-z])(?=[A-Z])", "_", name).lower().strip("_")


def headings(names: Sequence[str]) -> list[str]:
    """Return "Premise: " and the like, for texts that could not be told apart without."""
    keys = list(map(squeezed, names))
    parts = [key for key in keys if key in _CLAIMS or _PART.fullmatch(key)]
    parts += ["premise"] if parts else []
    gap = r"(?<=\D)(?=\d)|(?<=^Text)(?=.$)|(?<=^Sentence)(?=.$)|(?<=^Input)"
    return [re.sub(gap, " ", key.title()) + ": " if key in parts else "" for key in keys]


def run_of(keys: Iterable[str], pattern: re.Pattern[str] = _OPTION) -> list[str]:
    """Return the longest run of squeezed names such as a, b, c or option1, option2."""
    families: dict[str, set[str]] = {}
    for match in filter(None, map(pattern.fullmatch, sorted(keys))):
        families.setdefault(match[1], set()).add(match[2])
    best: list[str] = []
    for prefix, marks in families.items():
        numbers = [str(n) for n in range(0 if "0" in marks else 1, len(marks) + 3)]
        for series in (list(ascii_lowercase), numbers):
            length = next((n for n, mark in enumerate(series) if mark not in marks), len(series))
            if length >= 2 and marks & set(series[length + 1 : length + 2]):
                raise ValueError(f"the option columns skip {prefix + series[length]!r}.")
            if length >= 2 and set(series[length : length + 1]) in families.values():
                raise ValueError(f"option column {series[length]!r} is named unlike the others.")
            if length > max(len(best), 1):
                best = [prefix + mark for mark in series[:length]]
    return best
