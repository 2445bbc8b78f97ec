"""What `solve` shows: a progress bar, the first answers, the first errors, and the metrics."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import Any

from rich import box, progress
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from metalchat_ref.cli import printable
from solvers.results.report import read_row
from solvers.run import Result
from solvers.running.threads import Progress

ANSWERS = 12
ERRORS = 3


@contextmanager
def progress_bar() -> Iterator[Callable[[Progress], None]]:
    """Gives the `watch` of `run_task`. The bar appears once samples run, after the bars of any download."""
    columns = progress.BarColumn(), progress.MofNCompleteColumn(), "{task.description}", progress.TimeElapsedColumn()
    console = Console(stderr=True)
    bar = progress.Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    started = None

    def watch(now: Progress) -> None:
        nonlocal started
        if not bar.task_ids:
            stack.enter_context(bar).add_task("", total=now.total)
        if started is None and now.tokens:
            started = time.perf_counter(), now.tokens
        rate = (
            f"{(now.tokens - started[1]) / (time.perf_counter() - started[0] + 1e-9):.0f} tokens/s" if started else ""
        )
        bar.update(bar.task_ids[0], completed=now.done, description=rate)

    with ExitStack() as stack:
        yield watch


def show(result: Result) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    answers = _table("sample", "prompt", "reply", "scores")
    for row in map(read_row, result.lines[:ANSWERS]):
        said = dict(row["transcript"])  # the last of each role
        prompt = said.get("user") or said.get("custom_task_input_message", "")
        scores = [f"{name}={_number(value)}" for values in row["scores"].values() for name, value in values.items()]
        cells = row["sample_id"], prompt, said.get("assistant", ""), "error" if row["errors"] else " ".join(scores)
        answers.add_row(*(Text(printable(_shorten(str(cell)))) for cell in cells))
    console.print(answers)
    if len(result.lines) > ANSWERS:
        console.print(f"and {len(result.lines) - ANSWERS} more")

    rows = map(read_row, result.lines if result.summary["num_errors"] else [])
    failures = ((f"sample {row['sample_id']!r}", error) for row in rows for error in row["errors"])
    for place, error in [
        *islice(failures, ERRORS),
        *((f"a metric of {x['scorer']}", x) for x in result.summary["errors"]),
    ]:
        details = error["hint"].strip() or f"{error['error_type']}: {error['message']}"
        Console(stderr=True).out(printable(f"Error in {place}: {details}"), highlight=False)

    for name, task in result.summary["tasks"].items():
        counts = f"{task['num_total']} rows, {task['num_errors']} errors, {task['num_cut']} replies cut by --max-tokens"
        console.out(printable(f"\n{name} on {task['model'] or 'no model'}: {counts}"), style="bold")
        metrics = _table("scorer", "metric", "value", "stderr", "95% interval", "n")
        for each in (each for each in result.metrics if each["task"] == name):
            interval = " to ".join(map(_number, each["interval"] or [])) or None
            figures = each["scorer"], each["name"], each["value"], each["stderr"], interval, each["n"]
            metrics.add_row(*(Text(printable(_number(figure))) for figure in figures))
        if metrics.rows:
            console.print(metrics)
    console.out(printable(f"\nTranscripts: {result.out / 'report.html'}"))


def _table(*headers: str) -> Table:
    return Table(*(Column(header, overflow="fold") for header in headers), box=box.SIMPLE_HEAD, show_edge=False)


def _number(value: Any) -> str:
    return "-" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)


def _shorten(text: str) -> str:
    """One line, in quotes if it has space around it: that is enough to fail an exact match."""
    text = " ".join(text.split()) if text == text.strip() else repr(text)
    return text if len(text) <= 80 else f"{text[:77]}..."
