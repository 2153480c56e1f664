"""Which columns of a table hold written answers: a column per model, or one for all."""

import re

from .._storage.errors import ReadError, brief
from .cells import n_distinct, sample, squeezed
from .items import checked_layout, drop_verdicts, header_of, holding_classes
from .qualities import answer_stem, graded_columns
from .source import Settings
from .table import OtherContent, Table, warn
from .vocabulary import (
    FALLBACKS,
    KNOWN,
    NAMES,
    Header,
    Layout,
    has_judges,
    is_description,
    name_it,
    used_columns,
)

_WRITTEN = {"answer", "reply"}
# Beside a model's name, these hold its answer. Anywhere else they hold the gold.
_EITHER = ("answer", "label", "answers", "rating", "preference", "winner")
# As in MTurk's Answer.tone
_GRADE = re.compile(r"(?i)answer\..+|(judge.?)?score|quality|grade|decision|choice")
_LABELS = ("sentiment", "intent", "emotion", "stance", "class", "expert")
_SAME_AS_ANSWER = ("answerindex", "answeridx", "answerletter", "answernumber", "solution")
_EXPECTED = re.compile(
    r"split|source|notes?|date|url|(column|unnamed|indexlevel)\d+|.*confidence|.+quality|quality.+"
)
_MARK = re.compile(r"(?i)quality|score|grade|pass(?:ed)?|reward")


def answer_layout(table: Table, settings: Settings, alone: bool) -> Layout:
    """Return the columns of each meaning. Among other files, a table may be one model's."""
    if table.is_log:
        return {name: [name] for name in table.columns}
    layout, spare = named_layout(table, settings, alone)
    if _is_wide(table, layout, settings, spare, alone):
        # Beside a column per model, these say what is right, and what was judged.
        for old, new in (("answer", "gold"), ("model", "system"), ("reply", "judged")):
            _rename(layout, old, new)
    elif "answer" not in layout and (own := _own_answer(table, layout, settings, spare, alone)):
        layout |= {"answer": [own], "gold": [x for x in layout.get("gold", ()) if x != own]}
    if layout.keys() & _WRITTEN:
        return _long(table, layout, settings, spare)
    is_fitted = bool(layout.pop("fitted", None))
    if "models" in layout:
        return layout
    # Of a rating or of a system's output, a score may be the answer itself.
    marks = _marks(spare) if settings.classes is None and "system" not in layout else []
    return _wide(table, layout, [x for x in spare if x not in marks], alone and not is_fitted)


def _is_wide(
    table: Table, layout: Layout, settings: Settings, spare: list[str], alone: bool
) -> bool:
    """Tell a table that plainly has a column per model, whatever else its names suggest."""
    declared = settings.columns.keys()
    if layout.keys() & {"models", "fitted"}:
        return True
    if declared & {"model", "models", "reply"} or has_judges(layout):
        return False
    voters = holding_classes(table, spare, settings)
    if settings.classes is None and "system" in layout and not layout.keys() & {"model", "answer"}:
        return len(spare) > 1  # The judges of that system's response, on any scale
    if "answer" not in declared:
        if len(voters) > 1 and "answer" in layout:
            raise _either_error(table, layout["answer"][0], voters)
        return len(voters) > 1
    # The column that the user calls "answer" is the gold, or else this file's model's.
    if "model" in layout or "gold" in declared:
        return False
    models = voters if settings.classes else spare
    if len(models) > 1 and "gold" in layout and not alone:
        raise _either_error(table, layout["answer"][0], models)
    lacks_gold = alone and "gold" not in layout and bool(models or "question" in layout)
    return len(models) > 1 or lacks_gold


def named_layout(table: Table, settings: Settings, alone: bool) -> tuple[Layout, list[str]]:
    """Return what the names say, and the spare columns, which could be models."""
    declared, present = dict(settings.columns), set(map(squeezed, table.columns))
    for meaning in {"gold", "models"} & declared.keys() if not alone else ():
        declared[meaning] = [name for name in declared[meaning] if squeezed(name) in present]
    declared |= graded_columns(table, settings)
    fitted = [name for name in table.columns if name.strip() in settings.known_models]
    fitted = [name for name in fitted if name not in declared.get("judge_score", ())]
    declared |= {"fitted": fitted} if fitted else {}
    with header_of(table, declared) as header:
        drop_verdicts(table, header)
        if fitted or declared.get("models"):
            header.take("system", [*NAMES["model"], *NAMES["system"]], None)
        else:
            for meaning in ("model", "answer", "reply", "finish_reason"):
                header.take(meaning, NAMES[meaning])
        for meaning in ("sample", "confidence", "n_options"):
            header.take(meaning, NAMES[meaning])
        _take_id(table, header)
        _take_runs(table, header, settings)
        header.take_item()
        header.take("id", FALLBACKS["id"])
        header.take("gold", () if "model" in header.layout else _LABELS)
    layout = checked_layout(table, header, settings)
    if "model" in layout and not layout.keys() & {"id", "question"}:
        _rename(layout, "domain", "id")  # Crowdsourcing tools call an item a task.
    elif not {"id", "model"} & {*layout, *declared} and (index := _index(table, alone)):
        layout["id"] = [index]
    spare = {*_spare(table, header), *fitted}
    return layout, [name for name in table.columns if name in spare]


def _spare(table: Table, header: Header) -> list[str]:
    free = header.free.values()
    return [name for name in free if not is_description(name) and name not in table.listed_fields]


def _index(table: Table, alone: bool) -> str | None:
    """Return pandas' unnamed index if it names the items, or if other files are joined on it."""
    name, cells = next(iter(table.columns.items()), ("", table.numbers))
    if squeezed(name) not in ("column1", "unnamed0") or n_distinct(cells) < len(table):
        return None
    counts = list(map(str, cells)) == list(map(str, range(len(table))))
    are_numbers = all(str(cell).isdecimal() for cell in sample(cells))
    return None if counts or (are_numbers and alone) else name


def _take_id(table: Table, header: Header) -> None:
    """In a long table, an id that never repeats numbers the answers, if another one does."""
    ids = [key for key in [*NAMES["id"], *FALLBACKS["id"]] if key in header.free]
    if len(ids) > 1 and (models := table.cells(header.layout.get("model", ()))):
        n, columns = len(table), {key: table.columns[header.free[key]] for key in ids}
        repeating = [key for key in ids if n_distinct(columns[key]) < n]
        header.take("id", [key for key in repeating[:1] if n_distinct(columns[key], *models) == n])


def _take_runs(table: Table, header: Header, settings: Settings) -> None:
    """Take A, B, C for options, and model_a, model_b for systems, unless they are the models."""
    voted = list(map(squeezed, holding_classes(table, header.free.values(), settings)))
    unlikely = {"answers", *{"choice", "option"}.intersection(voted)}
    trial = Header([name for key, name in header.free.items() if key not in unlikely], {})
    trial.take_options_if_whole()
    options, systems = trial.layout.get("options", []), trial.take("system", NAMES["system"], None)
    others = [name for name in _spare(table, trial) if squeezed(name) not in KNOWN]
    is_settled = any(map(header.layout.get, ("model", "models", "fitted", *_WRITTEN)))
    has_models = is_settled or len(others) > 1
    if len(systems) > 1 and (not (has_models or options) or squeezed(systems[0]) in voted):
        header.layout.setdefault("system", [])
    if len(options) > 1:
        has_text = not header.free.keys().isdisjoint([*NAMES["question"], *NAMES["context"]])
        is_quiz = bool(systems) or ("question" in header.free and options[0] != "a")
        could_be = has_text or "question" in header.layout or len(options[0]) > 1
        if not (is_quiz or (has_models and could_be)):
            return
    header.take("options", map(squeezed, options), None)


def _rename(layout: Layout, old: str, new: str) -> None:
    if old in layout:
        layout[new] = layout.pop(old)


def _either_error(table: Table, name: str, others: list[str]) -> ReadError:
    return ReadError(
        f"{table.name}: the models' answers could be in {brief(name)}, or in {brief(others)}. For "
        f"a column per model, say {name_it('models', others)}. For one column, name it with "
        f"{name_it('answer')}, and the gold with {name_it('gold')}, which may be empty."
    )


def _own_answer(
    table: Table, layout: Layout, settings: Settings, spare: list[str], alone: bool
) -> str | None:
    """Return a column such as "answer" or "label", if it holds what one model said."""
    names = {squeezed(x): x for x in table.columns if x not in used_columns(settings.columns)}
    either = [names[key] for key in _EITHER if key in names]
    if not either:
        grades = list(filter(_GRADE.fullmatch, names.values()))
        may_grade = has_judges(layout) or ("model" in layout and "reply" not in layout)
        return grades[0] if may_grade and len(grades) == 1 else None
    golds = [name for name in layout.get("gold", ()) if name != either[0]]
    has_gold = any(squeezed(name) not in _SAME_AS_ANSWER for name in golds)
    if "model" in layout:
        is_own = has_gold or "reply" not in layout or not _is_shared(table, layout, either[0])
    elif spare or "reply" in layout:
        is_own = False
    else:  # A file of questions has their texts, and stands alone.
        is_own = has_gold or not (alone or "question" in layout)
    return either[0] if is_own else None


def _is_shared(table: Table, layout: Layout, name: str) -> bool:
    """Tell whether a long table's column is the same on all the rows of an item."""
    names = layout.get("id") or layout.get("question", [])
    parts = [part for meaning in ("key", "system", "domain") for part in layout.get(meaning, ())]
    keys = table.cells(names + parts)
    return bool(names) and n_distinct(*keys, table.columns[name]) == n_distinct(*keys)


def _long(table: Table, layout: Layout, settings: Settings, spare: list[str]) -> Layout:
    declared = settings.columns
    if "answer" in layout and "model" in layout and not (layout.get("gold") or "gold" in declared):
        _check_not_gold(table, layout, settings)
    may_be_the_items = "quality" in layout and "quality" not in declared
    if may_be_the_items and _is_shared(table, layout, layout["quality"][0]):
        del layout["quality"]
    if layout.keys() >= _WRITTEN:
        if "answer" not in declared and ("reply" in declared or settings.parser):
            del layout["answer"]
        elif has_judges(layout) and _is_shared(table, layout, layout["reply"][0]):
            _rename(layout, "reply", "judged")
        else:
            del layout["reply"]
    if spare and "model" not in layout and not declared.keys() & _WRITTEN:
        warn(
            f"{table.name}: {brief(layout.get('answer') or layout['reply'])} is read as one "
            f"model's answers, and {brief(spare)} are left out. Name a column that says who "
            f"answered with {name_it('model')}, or a column per model with {name_it('models')}."
        )
    return layout


def _check_not_gold(table: Table, layout: Layout, settings: Settings) -> None:
    """Refuse a label that may be the gold, beside a column that may hold the models' answers."""
    name, used = layout["answer"][0], used_columns(layout)
    unused = [x for x in table.columns if x not in used and not is_description(x)]
    if "answer" in settings.columns:
        rivals = [x for x in unused if squeezed(x) in NAMES["answer"]]
    elif squeezed(name) not in ("answer", "label"):
        return
    elif settings.classes is None:
        rivals = unused if n_distinct(*table.cells(layout["model"])) > 1 else []
    else:
        rivals = holding_classes(table, unused, settings)
        if not all(_is_shared(table, layout, rival) for rival in rivals):
            raise _either_error(table, name, rivals)
    if rivals and _is_shared(table, layout, name):
        raise _either_error(table, name, rivals)


def _marks(names: list[str]) -> list[str]:
    """Return the columns that mark another's answers, as small_quality and score_small do."""
    stems = {answer_stem(name) for name in names if not _MARK.search(name)} - {""}
    return [x for x in names if _MARK.search(x) and answer_stem(_MARK.sub("", x)) in stems]


def _wide(table: Table, layout: Layout, spare: list[str], alone: bool) -> Layout:
    if "model" in layout or len(spare) < (2 if alone else 1):
        raise OtherContent(
            f"{table.name}: found no models' answers among {brief(list(table.columns))}. Name a "
            f"column per model with {name_it('models')}; or the one that holds them all with "
            f"{name_it('answer')}, and who gave each with {name_it('model')}. For a file of "
            "questions, name models to run (--model)."
        )
    layout["models"] = spare
    if "question" in layout and "answer" in table.columns.keys() - used_columns(layout):
        layout["judged"] = ["answer"]
    used = used_columns(layout)
    if left := [x for x in table.columns if x not in used and not _EXPECTED.fullmatch(squeezed(x))]:
        warn(
            f"{table.name}: {brief(left)} are left out, as they name no models. If they do, list "
            f"all the models with {name_it('models')}."
        )
    return layout
