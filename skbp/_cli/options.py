"""The options that the commands share, and the ``Task`` that they describe."""

import csv
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from .._workflows.task import Task

Command = Callable[..., None]

INPUT = click.Path(path_type=Path)
OUTPUT = click.Path(dir_okay=False, path_type=Path)
# For these meanings, commas part several columns. Elsewhere a comma is part of a name.
_SEVERAL = (
    "options",
    "context",
    "distractors",
    "score",
    "models",
    "id",
    "key",
    "system",
    "judge_score",
)


class Shared(click.Option):
    """An option that help lists under a heading of its own."""

    def __init__(self, *args: Any, heading: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.heading = heading


class Sectioned(click.Command):
    """A command whose own options come first in its help, and the shared ones by subject."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                sections.setdefault(getattr(parameter, "heading", "Options"), []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def _under(heading: str) -> Callable[..., Callable[[Command], Command]]:
    def option(names: str, text: str, **settings: Any) -> Callable[[Command], Command]:
        return click.option(*names.split(), cls=Shared, heading=heading, help=text, **settings)

    return option


_task, _models, _files = _under("The kind of task"), _under("Running models"), _under("Reading")
_COUNT = click.IntRange(1)
_SHARED = [
    click.argument("paths", nargs=-1, required=True, type=INPUT),
    _task(
        "--classes",
        "Label each row: a list such as spam,ham, a file with a class on each line, or auto to "
        "take them from the gold labels.",
        metavar="LIST|FILE|auto",
    ),
    _task("--ordered", "The classes run from low to high, as ratings do.", is_flag=True),
    _task("--pairwise", "Judge two outputs, in both orders: A, B or tie.", is_flag=True),
    _task(
        "--match",
        "Take written answers, and say when two are equal. whole keeps each reply whole; contains "
        "does too, and accepts any reply that holds the gold answer.",
        type=click.Choice(["text", "whole", "contains", "exact", "number", "math"]),
    ),
    _task("--instruction", "What the models are told to do.", metavar="TEXT"),
    _models(
        "-m --model models",
        "A hub name or folder; repeat it for each model. PATHS are then questions.",
        multiple=True,
        metavar="NAME",
    ),
    _models("--pool", "A TOML file of models, servers and costs.", type=INPUT),
    _models("--generate", "Let the models write their answers; read no logits.", is_flag=True),
    _models("--samples", "Generate this many answers from each model.", type=_COUNT, metavar="N"),
    _models("--max-tokens", "Generate at most this many tokens.", type=_COUNT, metavar="N"),
    _models("--cross-score", "Let each model score every written answer.", is_flag=True),
    _models("--cache", "Where scores are cached.  [default: user cache]", metavar="FOLDER"),
    _models("--no-cache", "Neither read nor write the cache.", is_flag=True),
    _models("--device", "Such as cpu or cuda:1.  [default: a GPU, if any]", metavar="NAME"),
    _models("--skip-errors", "Treat a model's failures as missing answers.", is_flag=True),
    _task(
        "--embedder",
        "What turns the rows' texts into features: a hub name or folder, or none. The default "
        "needs no download.",
        default="default",
        metavar="NAME",
    ),
    _files(
        "--column columns",
        "Name a column that is not recognised, as in question=stem or options=w,x,y,z.",
        multiple=True,
        metavar="MEANING=NAME",
    ),
    _files("--groups", "Keep rows with one value here on one side of a split.", metavar="COLUMN"),
    _files("--labels", "A filled review sheet, whose answers win.", multiple=True, type=INPUT),
    _files("--answers", "A separate file of gold answers.", type=INPUT),
    _files(
        "--answer-format",
        "How answers are written, if that is ambiguous.",
        type=click.Choice(["letter", "zero-based", "one-based", "text"]),
    ),
    _files("--encoding", "A text encoding that is not detected.", metavar="NAME"),
    _files("--scale", "What a table's scores are.", type=click.Choice(["logits", "probabilities"])),
    _files("--model-from", "What names a file's model.", type=click.Choice(["folder", "file"])),
    _files("--per-character", "Divide lm-eval scores by option length.", is_flag=True),
    _files("--broad-domains", "Map MMLU's subjects to its four domains.", is_flag=True),
]
costs_option = click.option(
    "--costs",
    metavar="C1,C2,...",
    help="Each model's cost per question.  [default: the pool's, or 1]",
)
review_size_option = click.option(
    "--review-size", type=click.IntRange(1), default=100, show_default=True, help="Its rows."
)
target_option = click.option(
    "--target-accuracy",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.95,
    show_default=True,
    help="How accurate the rows that are accepted unchecked must be.",
)
trust_option = click.option(
    "--trust", is_flag=True, help="Allow servers and remote code that ENSEMBLE names."
)
folds_option = click.option("--cv", default=5, show_default=True, help="The number of folds.")


def takes_task(command: Command) -> Command:
    """Give a command the shared options."""
    for option in reversed(_SHARED):
        command = option(command)
    return command


def make_task(given: dict[str, Any]) -> "Task":
    """Return the task that the shared options describe."""
    from .._workflows.task import Task

    rest = dict(given)
    cache, no_cache = rest.pop("cache"), rest.pop("no_cache")
    rest["running"] = {
        "cache": None if no_cache else cache or "auto",
        "device": rest.pop("device"),
        "on_error": "missing" if rest.pop("skip_errors") else "raise",
    }
    sampling = {key: n for key in ("samples", "max_tokens") if (n := rest.pop(key))}
    rest["generation"] = sampling if rest.pop("generate") or sampling else None
    rest["embedder"] = None if rest["embedder"].lower() == "none" else rest["embedder"]
    groups = rest.pop("groups")
    rest["columns"] = _columns([*rest["columns"], *([f"group={groups}"] if groups else ())])
    rest["classes"], rest["costs"] = _classes(rest["classes"]), _costs(rest.get("costs"))
    return Task(**rest)


def check_outputs(given: dict[str, Any], *outputs: Path | None, ensemble: Any = None) -> None:
    """Refuse a hopeless or harmful output now, rather than after the models have run."""
    from .._workflows.corrections import check_replaceable

    named = [given[key] for key in ("pool", "answers", "classes")]
    inputs = [Path(path) for path in (*given["paths"], *given["labels"], *named, ensemble) if path]
    chosen = [output for output in outputs if output]
    if len({output.resolve() for output in chosen}) < len(chosen):
        raise ValueError(f"{chosen[0]} is named as two outputs. Give each its own name.")
    for output in chosen:
        if not output.absolute().parent.is_dir():
            raise ValueError(f"Cannot write {output}: create the folder {output.parent} first.")
        if output.exists() and any(_is_read(output, x) for x in inputs if os.path.exists(x)):
            raise ValueError(f"{output} is also an input. Choose another name, so it is not lost.")
        check_replaceable(output)


def _is_read(file: Path, given: Path) -> bool:
    from .._readers.files import holds_data

    return file.samefile(given) or (given.resolve() in file.resolve().parents and holds_data(file))


def _columns(entries: list[str]) -> dict[str, list[str]]:
    columns = {}
    for entry in entries:
        meaning, equals, names = entry.partition("=")
        if not equals:
            raise ValueError(f"--column is {entry!r}; write MEANING=NAME, as in question=stem.")
        parts = names.split(",") if meaning in _SEVERAL else [names]
        columns[meaning] = [name for name in parts if name]
    return columns


def _classes(text: str | None) -> Any:
    """Return a list of names, or else the text: a file's path, or auto."""
    from .._readers.classes import numbers_if_all

    if text is None or "," not in text or os.path.isfile(text):
        return text
    names = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))
    return numbers_if_all([name.strip() for name in names])


def _costs(text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(cost) for cost in text.split(",")]
    except ValueError:
        raise ValueError(f"--costs is {text!r}; give numbers, as in 7,7,70.") from None
