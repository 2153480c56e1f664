"""The commands. Each imports its libraries when it runs, so that help is instant."""

import sys
from pathlib import Path
from typing import Any

import click

import skbp

from .._data.text import printable
from . import printing
from .options import (
    INPUT,
    OUTPUT,
    Sectioned,
    check_outputs,
    costs_option,
    folds_option,
    make_task,
    review_size_option,
    takes_task,
    target_option,
    trust_option,
)

_EXAMPLES = ("multiple-choice", "short-answers", "long-answers", "labelling", "judging")


class _InOrder(click.Group):
    command_class = Sectioned

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_InOrder, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(skbp.__version__, prog_name="skbp")
def cli() -> None:
    """Make several language models answer, label and judge better together.

    PATHS hold the models' scores or answers (tables, evaluation logs or .npz files) or, with
    --model or --pool, the questions or texts to put to them.
    """


@cli.command()
@click.option("--stored", is_flag=True, help="Use only the recorded scores; needs no torch.")
def demo(stored: bool) -> None:
    """See three small models answer better together."""
    from .._workflows.demo import run_demo

    for paragraph in run_demo(live=not stored):
        click.echo(f"{paragraph}\n")


@cli.command()
@click.argument("name", type=click.Choice(_EXAMPLES))
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
def example(name: str, folder: Path) -> None:
    """Copy a tutorial's sample files into a folder."""
    printing.wrote(*skbp.datasets.write_example(name, folder))


@cli.command()
@takes_task
def inspect(**given: Any) -> None:
    """Show how files are understood and what a run would take, running no model."""
    click.echo(make_task(given).describe())


@cli.command()
@click.option("-o", "--output", required=True, type=OUTPUT, help="The .npz file to write.")
@click.option("--text", is_flag=True, help="Store each row's text too.")
@takes_task
def extract(output: Path, text: bool, **given: Any) -> None:
    """Put questions to models, and save their scores."""
    if output.suffix.lower() != ".npz":
        raise ValueError(f"--output is {output}; logits files must end in .npz.")
    check_outputs(given, output)
    task = printing.read(make_task(given))
    X, y = task.scores()
    skbp.write_logits(output, X, y, texts=text)
    if task.extractor:
        printing.table(task.extractor.report_.dropna(axis=1, how="all").round(3))
    click.echo(f"Wrote {X} to {printable(output)}", err=True)


@cli.command()
@click.option("--report", type=OUTPUT, help="Also write an HTML page that says what to do.")
@target_option
@folds_option
@click.option("--by-domain", is_flag=True, help="Also print the accuracy in each domain.")
@costs_option
@takes_task
def compare(
    report: Path | None, target_accuracy: float, cv: int, by_domain: bool, **given: Any
) -> None:
    """Cross-validate each model, the baselines and the ensemble."""
    check_outputs(given, report)
    task = printing.read(make_task(given))
    costs = task.model_costs
    X, y = task.scores(needs_labels=True)
    result = skbp.compare(task.with_features(X), y, cv=cv)
    printing.usage(task)
    click.echo(result)
    if by_domain:
        click.echo()
        printing.table(result.by_domain, percent=True)
    if report:
        skbp.write_report(
            result, report, costs=costs, target_accuracy=target_accuracy, questions=task.texts
        )
        printing.wrote(report)


@cli.command()
@click.option("-o", "--output", required=True, type=OUTPUT, help="The ensemble file to write.")
@click.option(
    "--fusion",
    type=click.Choice(["learned", "paper"]),
    default="learned",
    show_default=True,
    help="With or without the learned correction.",
)
@click.option(
    "--class-weight",
    type=click.Choice(["balanced"]),
    help="Let rare classes count as much as common ones.",
)
@click.option(
    "--tune", "n_trials", type=click.IntRange(1), metavar="TRIALS", help="Tune with Optuna."
)
@click.option("--budget", type=float, help="Fit a cascade within this mean cost per question.")
@click.option(
    "--tolerance", type=float, help="Fit a cascade that may lose this fraction of accuracy."
)
@click.option(
    "--coverage", type=float, help="Calibrate answer sets, such as 0.9, on half the rows."
)
@click.option("--student", is_flag=True, help="Start the cascade with a free student of the texts.")
@costs_option
@takes_task
def fit(output: Path, **given: Any) -> None:
    """Fit an ensemble and save it."""
    own = ("fusion", "class_weight", "n_trials", "budget", "tolerance", "coverage", "student")
    recipe = {name: given.pop(name) for name in own}
    check_outputs(given, output)
    task = printing.read(make_task(given))
    fitted = skbp.fit_ensemble(task, **recipe)
    skbp.save_ensemble(output, fitted.estimator)
    printing.usage(task)
    printing.fit(fitted, task.scores()[0])
    printing.wrote(output)


@cli.command()
@click.argument("ensemble", type=INPUT)
@click.option("-o", "--output", type=OUTPUT, help="The file to write.  [default: standard output]")
@click.option(
    "--format",
    "layout",
    type=click.Choice(["csv", "jsonl"]),
    help="[default: by the output's ending, or csv]",
)
@click.option("--sets", is_flag=True, help="Add the answer set; needs `fit --coverage`.")
@click.option("--explain", is_flag=True, help="Add each model's vote and contribution.")
@click.option(
    "--text/--no-text",
    default=None,
    help="Add each row's own text.  [default: on, but for multiple choice]",
)
@click.option("--review", type=OUTPUT, help="Also write a CSV of the rows most worth checking.")
@review_size_option
@target_option
@trust_option
@takes_task
def predict(
    ensemble: Path, output: Path | None, layout: str | None, review: Path | None, review_size: int,
    target_accuracy: float, trust: bool, **given: Any,
) -> None:  # fmt: skip
    """Answer new rows with a saved ensemble or student.

    One that was fitted from questions remembers its models, so PATHS may be questions. With - for
    PATHS, it answers JSON lines from standard input one by one, and keeps the models loaded.
    """
    from .._workflows.predicting import predicted_chunks
    from .._workflows.reviewing import finished_accuracy
    from .._workflows.streaming import answer_lines
    from .._workflows.writing import table_format, write_tables

    shown = {name: given.pop(name) for name in ("sets", "explain", "text")}
    check_outputs(given, output, review, ensemble=ensemble)
    table_format(output, layout)
    streaming = Path("-") in given["paths"]
    if streaming and (output or review or layout == "csv" or len(given["paths"]) > 1):
        raise ValueError("With -, JSON lines go to standard output. Give no other file or format.")
    saved, task = skbp.load_ensemble(ensemble, trust=trust), make_task(given)
    if streaming:
        failed = False
        for row in answer_lines(saved, task, sys.stdin.buffer, **shown):
            skbp.write_table(row, sys.stdout.buffer, format="jsonl")
            failed |= "error" in row
        sys.exit(int(failed))
    is_student = isinstance(saved, skbp.StudentClassifier) and not review
    task = task if is_student else task.like(saved)
    if review:  # The sheet needs all the rows, so they are read at once.
        task.summary()
    answers = printing.read_in_chunks(predicted_chunks(saved, task, **shown))
    write_tables(answers, output or sys.stdout.buffer, layout, "utf-8")
    if review or (task.labels and not is_student):
        click.echo(finished_accuracy(saved, task, 1 - target_accuracy), err=True)
    if review:
        sheet = skbp.review_sheet(saved, task, size=review_size)
        skbp.write_table(sheet, review, format="csv", encoding="utf-8-sig")
        printing.review(sheet, review)


@cli.command()
@click.argument("ensemble", type=INPUT)
@click.option("-o", "--output", required=True, type=OUTPUT, help="The student's file to write.")
@trust_option
@takes_task
def distill(ensemble: Path, output: Path, trust: bool, **given: Any) -> None:
    """Teach a small classifier of texts, which predicts without any language model."""
    from .._workflows.students import distill_task

    check_outputs(given, output, ensemble=ensemble)
    saved = skbp.load_ensemble(ensemble, trust=trust)
    student = distill_task(saved, printing.read(make_task(given).like(saved)))
    skbp.save_ensemble(output, student)
    printing.student(student)
    printing.wrote(output)


@cli.command()
@click.argument("ensemble", type=INPUT)
@trust_option
@takes_task
def check(ensemble: Path, trust: bool, **given: Any) -> None:
    """Say whether a model has changed since the fit; exit with 3 if one has."""
    from .._workflows.predicting import changed_models

    saved = skbp.load_ensemble(ensemble, trust=trust)
    models = changed_models(saved, printing.read(make_task(given).like(saved)))
    printing.table(models.round(4))
    sys.exit(3 if models["changed"].any() else 0)


@cli.command()
@click.option("--confidence", default=0.95, show_default=True, help="Of the intervals.")
@takes_task
def shares(confidence: float, **given: Any) -> None:
    """Estimate how common each class is. The labelled rows must be a random sample."""
    X, y = printing.read(make_task(given)).scores(needs_labels=True)
    printing.table(skbp.estimate_shares(X, y, confidence=confidence), percent=True)


@cli.command()
@click.option("--report", type=OUTPUT, help="Also write an HTML page with a plot of the intervals.")
@click.option("--review", type=OUTPUT, help="Also write a CSV of random rows to check blind.")
@review_size_option
@click.option("--confidence", default=0.95, show_default=True, help="Of the intervals.")
@takes_task
def rank(
    report: Path | None, review: Path | None, review_size: int, confidence: float, **given: Any
) -> None:
    """Rank systems from judges' verdicts and a random sample of human ones."""
    from .._workflows.ranking import blind_sheet, for_ranking, rank_task

    check_outputs(given, report, review)
    task = printing.read(for_ranking(make_task(given)))
    board = rank_task(task, confidence)
    printing.usage(task)
    click.echo(board)
    if report:
        board.write_report(report)
        printing.wrote(report)
    if review:
        sheet = blind_sheet(task, review_size)
        skbp.write_table(sheet, review, format="csv", encoding="utf-8-sig")
        printing.blind_review(sheet, review)


@cli.command()
@folds_option
@takes_task
def tables(cv: int, **given: Any) -> None:
    """Print the paper's accuracy, ablation and regime tables for your models."""
    click.echo(skbp.paper_tables(*printing.read(make_task(given)).scores(needs_labels=True), cv=cv))
