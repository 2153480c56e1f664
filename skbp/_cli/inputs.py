"""What the options that all commands share ask for."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from .._data.fields import as_labels
from .._data.logits import Logits
from .._extraction.extractor import LogitExtractor
from .._readers.logits import read_logits
from .._readers.mmlu import MMLU_DOMAINS
from .._readers.parsing.files import decode
from .._readers.questions.read import read_questions
from .._storage.contents import load_bytes
from .._storage.errors import ReadError


@dataclass
class Inputs:
    """Files, and the models to put them to. The fields are the command line's options."""

    paths: Sequence[Path]
    models: Sequence[str]
    pool: Path | None
    columns: Sequence[str]
    answer_format: str | None
    encoding: str | None
    scale: str | None
    per_character: bool
    broad_domains: bool
    cache: str | None
    no_cache: bool
    device: str | None
    skip_errors: bool
    costs: Any = None

    def __post_init__(self) -> None:
        specs = [
            *(_read_pool(self.pool) if self.pool else ()),
            *({"model": m} for m in self.models),
        ]
        pool_costs = [spec.pop("cost", None) for spec in specs]
        if self.costs is not None:
            try:
                self.costs = [float(cost) for cost in self.costs.split(",")]
            except ValueError:
                raise ValueError(
                    f"--costs is {self.costs!r}; give numbers, as in 7,7,70."
                ) from None
        elif any(cost is not None for cost in pool_costs):
            if None in pool_costs:
                raise ValueError(f"{self.pool}: give every model a cost, or none.")
            self.costs = pool_costs
        self.extractor = self.make_extractor(specs).fit() if specs else None

    def make_extractor(self, specs: Sequence[Any]) -> LogitExtractor:
        return LogitExtractor(
            specs,
            cache=None if self.no_cache else self.cache or "auto",
            device=self.device,
            on_error="missing" if self.skip_errors else "raise",
        )

    def check_output(self, output: Path | None, *also_read: Path) -> None:
        """Refuse a hopeless or harmful output now, rather than after the models have run."""
        if output is None:
            return
        if not output.absolute().parent.is_dir():
            raise ValueError(f"Cannot write {output}: create the folder {output.parent} first.")
        sources = [path for path in (*self.paths, self.pool, *also_read) if path and path.exists()]
        if output.exists() and any(output.samefile(path) for path in sources):
            raise ValueError(f"{output} is also an input. Choose another name, so it is not lost.")

    def _table_options(self) -> dict[str, Any]:
        columns: dict[str, list[str]] = {}
        for entry in self.columns:
            meaning, equals, names = entry.partition("=")
            if not equals:
                raise ValueError(f"--column is {entry!r}; write MEANING=NAME, as in question=stem.")
            parts = names.split(",") if meaning == "options" else [names]
            columns[meaning] = [name for name in parts if name]
        return {"columns": columns, "answer_format": self.answer_format, "encoding": self.encoding}

    def questions(self) -> pd.DataFrame:
        tables = [read_questions(path, **self._table_options()) for path in self.paths]
        table = pd.concat(tables, ignore_index=True)
        return table.assign(domain=self._domains(table["domain"]))

    def stored(self) -> tuple[Logits, Any]:
        X, y = read_logits(
            *self.paths,
            scale=self.scale,
            per_character=self.per_character,
            **self._table_options(),
        )
        if X.domain is not None:
            X.domain = self._domains(X.domain)
        return X, y

    def logits(self, *, needs_labels: bool = False) -> tuple[Logits, Any]:
        """Return the stored scores or, if models were named, their scores of the questions."""
        if self.extractor is None:
            source, y = self.stored()
        else:
            questions = self.questions()
            y = questions["answer"] if questions["answer"].notna().any() else None
        if needs_labels and y is None:
            raise ReadError(
                f"{self.paths[0]}: no gold answers were found, and this needs some. Add a column "
                "named answer, or name it with --column answer=NAME."
            )
        return (source if self.extractor is None else self.extractor.transform(questions)), y

    def _domains(self, domains: Any) -> Any:
        if not self.broad_domains:
            return domains
        broad = [MMLU_DOMAINS.get(str(name).removeprefix("mmlu_"), name) for name in domains]
        return as_labels(broad, "domain", len(broad))


def _read_pool(path: Path) -> list[dict[str, Any]]:
    """Return the ``[[models]]`` of a pool file, with its other keys as their defaults."""
    try:
        defaults = tomllib.loads(decode(path, load_bytes(path), None))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ReadError(f"{path}: not valid TOML ({error}). Mend that line.") from None
    models = defaults.pop("models", None)
    if not isinstance(models, list) or not models:
        raise ReadError(f'{path}: lists no models. Start each with [[models]] and model = "name".')
    specs = [{**defaults, **(m if isinstance(m, dict) else {"model": m})} for m in models]
    for spec in specs:
        if isinstance(spec.get("examples"), str):
            spec["examples"] = read_questions(path.parent / spec["examples"])
    return specs
