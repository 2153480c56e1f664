"""The ``skbp`` command. Libraries are imported inside each command, so that help is instant."""

import os
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import skbp

from .._data.text import printable

_OUTPUT = click.Path(dir_okay=False, path_type=Path)
_INPUT_OPTIONS = [
    click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path)),
    click.option(
        "-m",
        "--model",
        "models",
        multiple=True,
        metavar="NAME",
        help="A hub name or folder; repeat it for each model. PATHS are then questions.",
    ),
    click.option(
        "--pool", type=click.Path(path_type=Path), help="A TOML file of models and costs."
    ),
    click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="MEANING=NAME",
        help="Name a column that is not recognised, as in question=stem or options=w,x,y,z.",
    ),
    click.option(
        "--answer-format",
        type=click.Choice(["letter", "zero-based", "one-based", "text"]),
        help="How answers are written, if that is ambiguous.",
    ),
    click.option("--encoding", metavar="NAME", help="A text encoding that is not detected."),
    click.option(
        "--scale", type=click.Choice(["logits", "probabilities"]), help="What a table's scores are."
    ),
    click.option("--per-character", is_flag=True, help="Divide lm-eval scores by option length."),
    click.option("--broad-domains", is_flag=True, help="Map MMLU's subjects to its four domains."),
    click.option(
        "--cache", metavar="FOLDER", help="Where scores are cached.  [default: user cache]"
    ),
    click.option("--no-cache", is_flag=True, help="Neither read nor write the cache."),
    click.option(
        "--device", metavar="NAME", help="Such as cpu or cuda:1.  [default: a GPU, if any]"
    ),
    click.option(
        "--skip-errors", is_flag=True, help="Treat a model's failures as missing answers."
    ),
]
_COSTS = click.option(
    "--costs",
    metavar="C1,C2,...",
    help="Each model's cost per question.  [default: the pool's, or 1]",
)


def _takes_input(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_INPUT_OPTIONS):
        command = option(command)
    return command


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(skbp.__version__, prog_name="skbp")
def cli() -> None:
    """Make several language models answer multiple-choice questions better together.

    PATHS are stored scores (.npz, tables or lm-eval logs) or, with --model or --pool, questions.
    """


@cli.command()
@click.option("-o", "--output", required=True, type=_OUTPUT, help="The .npz file to write.")
@_takes_input
def extract(output: Path, **given: Any) -> None:
    """Score questions with models, and save the logits."""
    from .inputs import Inputs

    inputs = Inputs(**given)
    if output.suffix.lower() != ".npz":
        raise ValueError(f"--output is {output}; logits files must end in .npz.")
    inputs.check_output(output)
    X, y = inputs.logits()
    skbp.write_logits(output, X, y)
    if inputs.extractor:
        click.echo(inputs.extractor.report_.rename(index=printable).round(3).to_string())
    click.echo(f"Wrote {X} to {printable(output)}", err=True)


@cli.command()
@click.option("--report", type=_OUTPUT, help="Also write an HTML page with pictures.")
@click.option("--cv", default=5, show_default=True, help="The number of folds.")
@click.option("--by-domain", is_flag=True, help="Also print the accuracy in each domain.")
@_COSTS
@_takes_input
def compare(report: Path | None, cv: int, by_domain: bool, **given: Any) -> None:
    """Cross-validate each model, the baselines and the ensemble."""
    from .inputs import Inputs

    inputs = Inputs(**given)
    inputs.check_output(report)
    result = skbp.compare(*inputs.logits(needs_labels=True), cv=cv)
    click.echo(result)
    if by_domain:
        table = result.by_domain.rename(index=printable, columns=printable)
        click.echo(f"\n{table.to_string(float_format='{:.1%}'.format)}")
    if report:
        skbp.write_report(result, report, costs=inputs.costs)
        click.echo(f"Wrote {printable(report)}", err=True)


@cli.command()
@click.option("-o", "--output", required=True, type=_OUTPUT, help="The ensemble file to write.")
@click.option(
    "--fusion",
    type=click.Choice(["learned", "paper"]),
    default="learned",
    show_default=True,
    help="With or without the learned correction.",
)
@click.option(
    "--tune", "trials", type=click.IntRange(1), metavar="TRIALS", help="Tune with Optuna."
)
@click.option("--budget", type=float, help="Fit a cascade within this mean cost per question.")
@click.option(
    "--tolerance", type=float, help="Fit a cascade that may lose this fraction of accuracy."
)
@click.option(
    "--coverage", type=float, help="Calibrate answer sets, such as 0.9, on half the rows."
)
@_COSTS
@_takes_input
def fit(
    output: Path, fusion: str, trials: int | None, budget: float | None, tolerance: float | None,
    coverage: float | None, **given: Any,
) -> None:  # fmt: skip
    """Fit an ensemble and save it."""
    from .fitting import Recipe
    from .inputs import Inputs

    inputs, recipe = Inputs(**given), Recipe(fusion, trials, budget, tolerance, coverage)
    inputs.check_output(output)
    skbp.save_ensemble(output, recipe.fit(inputs))
    click.echo(f"Wrote {printable(output)}", err=True)


@cli.command()
@click.argument("ensemble", type=click.Path(path_type=Path))
@click.option("-o", "--output", type=_OUTPUT, help="The file to write.  [default: standard output]")
@click.option(
    "--format",
    "layout",
    type=click.Choice(["csv", "jsonl"]),
    help="[default: by the output's ending, or csv]",
)
@click.option("--sets", is_flag=True, help="Add the answer set; needs `fit --coverage`.")
@click.option("--explain", is_flag=True, help="Add each model's vote and contribution.")
@click.option("--trust", is_flag=True, help="Allow servers and remote code that ENSEMBLE names.")
@_takes_input
def predict(
    ensemble: Path, output: Path | None, layout: str | None, sets: bool, explain: bool, trust: bool,
    **given: Any,
) -> None:  # fmt: skip
    """Answer questions with a saved ensemble.

    One that was fitted from questions remembers its models, so PATHS may be questions.
    """
    from .inputs import Inputs
    from .predictions import answer_records, write_records

    inputs = Inputs(**given)
    inputs.check_output(output, ensemble)
    if output and not layout and output.suffix.lower() not in ("", ".csv", ".json", ".jsonl"):
        raise ValueError(f"--output is {output}; end it in .csv or .jsonl, or give --format.")
    saved = skbp.load_ensemble(ensemble, trust=trust)
    write_records(answer_records(saved, inputs, sets=sets, explain=explain), output, layout)


@cli.command()
@click.option(
    "--stored", is_flag=True, help="Use the built-in logits of larger models; needs no torch."
)
def demo(stored: bool) -> None:
    """Score the built-in questions with three small models, and compare."""
    from .demo import run_demo

    run_demo(stored)


def main() -> None:
    """Run the command, turning each expected failure into one line."""
    warnings.showwarning = lambda message, *_, **__: _say("Warning", message)
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    try:
        sys.exit(cli.main(prog_name="skbp", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(2)
    except click.ClickException as error:
        _say("Error", f"{error.format_message()} See --help.")
        sys.exit(error.exit_code)
    except click.Abort:
        _say("Interrupted", "scores finished so far are in the cache.")
        sys.exit(130)
    except (ValueError, OSError, ImportError, skbp.ExtractionError) as error:
        _say("Error", str(error).replace("set on_error='missing'", "pass --skip-errors"))
        sys.exit(1)


def _say(kind: str, message: object) -> None:
    click.echo(f"{kind}: {printable(message)}", err=True)
