"""What the commands say. Results go to standard output, and remarks to standard error."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import click

from .._data.text import printable


def say(kind: str, message: object) -> None:
    click.echo(f"{kind}: {printable(message)}", err=True)


def wrote(*paths: Path) -> None:
    click.echo(f"Wrote {', '.join(map(printable, paths))}", err=True)


def table(frame: Any, *, percent: bool = False) -> None:
    safe = frame.rename(index=printable, columns=printable)
    click.echo(safe.to_string(float_format="{:.1%}".format if percent else None))


def read(task: Any) -> Any:
    """Say what a task's files hold, and return it."""
    click.echo(printable(task.summary()), err=True)
    return task


def read_in_chunks(chunks: Iterable[tuple[Any, Any]]) -> Iterator[Any]:
    """Pass on each part's table, and then say what all the parts held."""
    total = None
    for task, table in chunks:
        total = task.summary() if total is None else total.plus(task.summary())
        yield table
    click.echo(printable(total), err=True)
    usage(task)


def usage(task: Any) -> None:
    """Say what the models' run took, if there was one."""
    report = getattr(task.extractor, "report_", None)
    if report is not None and set(report.index) >= set(task.extractor.model_names):
        total = report.sum(numeric_only=True)
        written = f" and wrote {total['new_tokens']:,.0f}" if total.get("new_tokens") else ""
        click.echo(
            f"The models took {total['prompts_run']:,.0f} calls, and read {total['tokens']:,.0f} "
            f"tokens{written}; {total['prompts_cached']:,.0f} calls were in the cache.",
            err=True,
        )


def fit(fitted: Any, X: Any) -> None:
    if tuning := fitted.tuning:
        click.echo(
            f"Held-out log loss: {tuning.score:.3f} tuned, {tuning.untuned_score:.3f} untuned."
        )
    if cascade := fitted.cascade:
        order = X[:, cascade.order_].models or cascade.order_.tolist()
        cost = cascade.curve_["cost"][cascade.curve_["threshold"] == cascade.threshold_][0]
        click.echo(printable(f"Cascade order: {', '.join(map(str, order))}."))
        click.echo(
            f"Expected cost per question: {cost:.3g} of the pool's {cascade.costs_.sum():.3g}."
        )
    click.echo(f"Fitted on {X}{', and on their texts' * fitted.uses_texts}.")


def student(fitted: Any) -> None:
    if fitted.n_scored_:
        click.echo(
            f"The student is {fitted.accuracy_:.1%} right, and the ensemble "
            f"{fitted.ensemble_accuracy_:.1%}, on {fitted.n_scored_:,} random rows held out."
        )
    else:
        click.echo("Too few rows were labelled at random to measure the student's accuracy.")


def review(sheet: Any, path: Path) -> None:
    doubted, random = int(sheet["answer"].notna().sum()), int((sheet["reason"] == "random").sum())
    how = f" Write {sheet.attrs['answer']}." if sheet.attrs else ""
    click.echo(
        f"Wrote {printable(path)}, with {len(sheet) - doubted} rows to label and {doubted} doubted "
        f"labels. Fill in its answer column, then fit with --labels {printable(path)}. Skip none "
        f"of its {random} random rows: they measure the accuracy.{how}",
        err=True,
    )


def blind_review(sheet: Any, path: Path) -> None:
    click.echo(
        f"Wrote {printable(path)}, with {len(sheet)} random rows. Fill in its answer column from "
        f"the top, skipping none, then rank again with --labels {printable(path)}.",
        err=True,
    )
