"""The one join: which rows of all the sources are one item, and what they agree on about it."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from .._data.arrays import AnyArray, Ints
from .._data.fields import object_column
from .._storage import limits
from .._storage.errors import ReadError, brief
from .cells import Columns, distinct, each, folded, n_distinct, only, squeezed, stacked
from .source import Settings, Source
from .table import one_spelling, warn
from .vocabulary import describes_a_call, has_judges, name_it

_VERDICTS = ("verdict", "judgment", "judgement", "rating", "score", "grade", "decision", "winner")


class Joined:
    """One long table of responses, beside the rows that describe their items."""

    def __init__(self, sources: Sequence[Source], settings: Settings) -> None:
        self.sources, self.name = sources, sources[0].table.name
        sizes = [len(source.table) for source in sources]
        self.starts = np.cumsum([0, *sizes])
        self.source = np.arange(len(sources)).repeat(sizes)  # Of each row
        self.rows = stacked(list(_with_ids(sources)))
        if "domain" in self.rows:
            self.rows["domain"] = one_spelling(self.rows["domain"], "domains", self.name)

        names = object_column([model for source in sources for model in source.models])
        names = one_spelling(names, "models' names", self.name)
        codes, first = distinct(names)
        self.models: list[str] = names[first].tolist()
        self.owned = np.split(codes, np.cumsum([len(source.models) for source in sources]))[:-1]
        self.responses = stacked([
            x.responses | {"row": x.responses["row"] + start, "model": own[x.responses["model"]]}
            for x, start, own in zip(sources, self.starts, self.owned, strict=False)
        ])  # fmt: skip

        self.item, self.firsts = self._items()  # The item of each row, and each item's first row
        self.ids = self.rows["id"][self.firsts]
        limits.check_shape(self.name, len(self.ids), len(self.models), 1)
        self.options, self.moved = self._options()
        self._check_models(settings)

    def place(self, row: int) -> str:
        at = int(self.source[row])
        return self.sources[at].table.place(row - self.starts[at])

    @cached_property
    def cell(self) -> Ints:
        """Each response's item times the number of models, plus its model."""
        item: Ints = self.item[self.responses["row"]]
        return item * len(self.models) + self.responses["model"]

    def fact(
        self, column: AnyArray | None, what: str | None, key: Callable[[Any], Any] | None = None
    ) -> AnyArray | None:
        """Return what the rows say of each item. If ``what`` names it, they must agree on it."""
        if column is None or not (rows := np.flatnonzero(pd.notna(column))).size:
            return None
        if len(self.firsts) == len(column):
            return column
        first = np.full(len(self.firsts), -1)
        first[self.item[rows[::-1]]] = rows[::-1]
        codes = distinct(column)[0]
        for row in rows[codes[rows] != codes[first[self.item[rows]]]] if what else ():
            other = first[self.item[row]]
            if key is None or key(column[row]) != key(column[other]):
                raise ReadError(
                    f"{self.place(row)}: this row and {self.place(other)} are both about "
                    f"{brief(self.rows['id'][row])}, but differ in the {what}, so they cannot be "
                    f"fused. Run every model on the same items, and tell items apart with "
                    f"{name_it('id')}, which may list several columns."
                )
        return only(first >= 0, column[first])

    def questions(self) -> AnyArray | None:
        texts = self.rows.get("question")
        if texts is not None and len(self.firsts) < len(texts):
            # Prompts differ from model to model, and a log may not hold the question alone.
            asked = [squeezed("".join(x.layout.get("question", ()))) for x in self.sources]
            is_own = np.array([name == "prompt" for name in asked])[self.source]
            self.fact(only(~is_own & (texts != ""), texts), "text", folded)
        return self.fact(texts, None)

    def _items(self) -> tuple[Ints, Ints]:
        rows, n = self.rows, len(self.source)
        item, firsts = distinct(rows["id"])
        if len(firsts) == n:
            return item, firsts
        tell_apart(rows)
        if "domain" in rows:
            at = self.responses["row"]
            answer = distinct(distinct(rows["id"])[0][at], self.responses["model"])[0]
            if _varies(rows["domain"][at], within=answer):  # Ids start again in each domain.
                rows["id"] = each("{}/{}".format, rows["domain"], rows["id"])
        if "position" not in self.responses or len({frozenset(x) for x in self.owned}) > 1:
            return distinct(rows["id"])
        # Files of the same models' scores are stacked, whatever their ids.
        ids = np.split(rows["id"], self.starts[1:-1])
        if len(ids) > 1 and np.array_equal(ids[0], ids[1]) and "id" in self.sources[0].items:
            warn(
                f"{self.sources[1].table.name}: has the same ids and models, {brief(self.models)}, "
                f"as {self.name}, and is read as further questions. If those are two measures of "
                f"one model, choose with {name_it('score')}."
            )
        is_wide = np.array([source.is_wide for source in self.sources])[self.source]
        return distinct(rows["id"], np.where(is_wide, np.arange(n), -1 - self.source))

    def _options(self) -> tuple[AnyArray | None, dict[int, list[int]]]:
        """Return each item's options, and their places on rows that list them in another order."""
        if "options" not in self.rows:
            return None, {}
        texts = each(lambda own: own and own.texts, self.rows["options"])
        # Scores in a table need not follow the order of its texts, so there none may differ.
        may_move = "position" not in self.responses or all(x.table.is_log for x in self.sources)
        options = self.fact(texts, "options", sorted if may_move else None)
        moved = {}
        if options is not None and len(options) < len(texts):
            for row in np.flatnonzero(pd.notna(texts) & (texts != options[self.item])).tolist():
                places = np.empty(len(texts[row]), int)
                order = np.argsort(options[self.item[row]], kind="stable")
                places[np.argsort(texts[row], kind="stable")] = order
                moved[row] = places.tolist()
        return options, moved

    def in_first_order(self, positions: AnyArray, rows: Ints) -> AnyArray:
        """Return positions among these rows' options as positions among their items'."""
        positions = positions.copy()
        for k in np.flatnonzero(np.isin(rows, list(self.moved))) if self.moved else ():
            places = self.moved[rows[k]]
            if positions[k] is not None and positions[k] < len(places):
                positions[k] = places[positions[k]]
        return positions

    def _check_models(self, settings: Settings) -> None:
        """Refuse a model that seems renamed between two files, and warn of one that is missing."""
        named = set(map(squeezed, self.models))
        if lacking := [x for x in settings.columns.get("models", ()) if squeezed(x) not in named]:
            raise ReadError(f"{self.name}: no file has the column {brief(lacking[0])}.")
        if self.sources[0].is_wide and len(set(map(frozenset, self.owned))) == 1:
            return
        has = np.zeros((len(self.ids), len(self.models)), np.float32)
        has.reshape(-1)[self.cell] = 1
        together = has.T @ has
        _, part = connected_components(together)
        in_file = np.zeros((len(self.sources), len(self.models)), np.float32)
        for k, (source, own) in enumerate(zip(self.sources, self.owned, strict=True)):
            in_file[k, own] = not source.table.is_log
        in_table, in_panel = in_file.any(axis=0), in_file[list(map(_is_panel, self.sources))].any(0)
        counts = np.where(in_table, together.diagonal(), np.nan)
        # Two models that never meet are suspect in full panels, or if they share out all the items.
        share_out = (counts[:, None] + counts >= 0.9 * len(self.ids)) & (part[:, None] == part)
        never_meet = (together == 0) & (in_file.T @ in_file == 0)
        suspects = np.argwhere(never_meet & (np.outer(in_panel, in_panel) | share_out))
        if len(suspects) and not {"model", "models"} & settings.columns.keys():
            first, second = (self.sources[int(in_file[:, k].argmax())] for k in suspects[0])
            old, new = ([self.models[k]] for k in suspects[0])
            raise ReadError(
                f"{second.table.name}: has {brief(new)} where {first.table.name} has {brief(old)}, "
                "and neither answers what the other does. If a model was renamed, give it one "
                f"name. If not, say {name_it('model', first.layout.get('model', []))}."
            )
        if part.any():
            warn(
                f"{self.name}: {brief(self.models[0])} and {brief(self.models[part.argmax()])} "
                "have no question in common, so each is missing wherever the other answers. Check "
                "the ids and names."
            )

    def check_samples(self, settings: Settings) -> None:
        """Refuse repeated answers that are not plainly samples of one item."""
        responses = self.responses
        if np.bincount(self.cell).max(initial=0) < 2:
            return
        # The samples in one cell's list are no repeats.
        heads = np.flatnonzero(~responses.get("listed", 0 * self.cell).astype(bool))
        numbers = responses.get("sample", np.full(len(self.cell), None))
        repeats = np.delete(heads, distinct(self.cell[heads], numbers[heads])[1])
        origin = self.source[responses["row"]]
        for k in repeats[distinct(origin[repeats])[1]]:
            source, row = self.sources[origin[k]], responses["row"][k]
            own = heads[origin[heads] == origin[k]]
            cells, rows = self.cell[own], responses["row"][own] - self.starts[origin[k]]
            model, key = brief(self.models[responses["model"][k]]), brief(self.rows["id"][row])
            names = source.layout.get("id") or source.layout.get("question", [])
            if numbers[k] is not None:
                problem = f"sample {brief(numbers[k])} of {model} on {key} is repeated"
            elif settings.columns.get("sample") == []:
                continue
            elif source.is_wide:
                problem = f"the id {key} is repeated"
            elif name := _telling_apart(source, cells, rows):
                problem = f"{model} answers {key} again, in a row that differs in {brief(name)}"
                names = [*names, name]
            elif n_distinct(cells) == len(cells) and _may_be_other_items(source):
                problem = (
                    f"{model} answers {key} in another file too. If each file is another task or "
                    "criterion, add a column that says which. If each is another judge's, name the "
                    f"column of what was judged with {name_it('system')}"
                )
            else:
                continue
            raise ReadError(
                f"{self.place(row)}: {problem}. If these are different items, list all the columns "
                f"that tell them apart with {name_it('id', names if names[1:] else ...)}; an empty "
                f"list numbers the rows. If others gave them, say who with {name_it('model')}. If "
                f"they are samples, name the column that counts them with {name_it('sample')}, or "
                "give an empty list there."
            )


def tell_apart(rows: Columns) -> None:
    """Lengthen the ids of rows that share one, but differ in a turn, a criterion or a system."""
    shared = rows["id"]
    for name in ("key", "system"):
        if name in rows and _varies(rows[name], within=rows["id"]):
            rows["id"] = each(_extended, rows["id"], rows[name])
            rows.setdefault("group", shared)


def _extended(key: str, part: Any) -> str:
    return "/".join(filter(None, [key, *part] if isinstance(part, tuple) else [key, part]))


def _varies(column: AnyArray, within: AnyArray) -> bool:
    filled = pd.notna(column)
    return n_distinct(within[filled], column[filled]) > n_distinct(within[filled])


def _telling_apart(source: Source, cells: Ints, rows: Ints) -> str | None:
    """Return an unused column that differs among a model's repeats, and whose values recur."""
    n_cells = n_distinct(cells)
    for name in source.ignored:
        codes, first = distinct(source.table.columns[name])
        recur = len(first) <= 0.8 * len(codes) or len(source.models) == 1
        if recur and not describes_a_call(name) and n_distinct(cells, codes[rows]) > n_cells:
            return name
    return None


def _may_be_other_items(source: Source) -> bool:
    """Tell a long table with no text or gold to show that its ids mean what another's do."""
    layout = source.layout
    are_verdicts = has_judges(layout) or squeezed("".join(layout.get("answer", ()))) in _VERDICTS
    is_confirmed = "question" in layout or pd.notna(source.items["gold"]).any()
    return "model" in layout and not source.table.is_log and (are_verdicts or not is_confirmed)


def _is_panel(source: Source) -> bool:
    """Tell a table in which every model has about every item from one of a crowd."""
    if len(source.models) < 2 or source.is_wide:
        return len(source.models) > 1
    n_items = len(set(source.items.get("id", source.items.get("question", ()))))
    return bool(np.bincount(source.responses["model"]).min() >= max(0.9 * n_items, 10))


def _with_ids(sources: Sequence[Source]) -> Iterator[Columns]:
    """Give each source ids: its own; or its texts; or its rows' numbers among its models' rows."""

    def as_id(question: str | None, options: Any) -> str:
        return " | ".join([question or "", *sorted(options.texts if options else ())])

    counted: dict[str, int] = {}
    for source in sources:
        items, n = source.items, len(source.table)
        if "id" in items:
            ids = items["id"]
        elif "question" in items and not source.is_wide:
            ids = each(as_id, items["question"], items.get("options", np.full(n, None)))
        elif source.is_wide or "model" not in source.layout:
            start = max(counted.get(model, source.table.offset) for model in source.models)
            counted |= dict.fromkeys(source.models, start + n)
            ids = np.fromiter(map(str, range(start, start + n)), object)
        else:
            raise source.table.error(
                0,
                f"nothing says which item this is. Add a column named id, or say {name_it('id')}.",
            )
        yield {"id": ids, **items}
