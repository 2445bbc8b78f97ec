"""performance.md and performance.svg, from performance.json. The words on the method are in `method.md`."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import median
from typing import TypeVar

from bench.peers import chart
from bench.peers.results import Result, read, times
from bench.peers.rows import ROWS, title

Key = TypeVar("Key")
SIZE = re.compile(r"(\d+(?:\.\d+)?)([MB])\b", re.IGNORECASE)
ABSOLUTE = "costs"  # the table that gives a peer's own figure, and not a ratio


def figure(rounds: list[float]) -> str:
    if not rounds:
        return ""
    value = median(rounds)
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}".removesuffix(".")


def noted(text: str, note: str) -> str:
    return f"{text} ({note})" if text and note else text or note


def cell(result: Result) -> str:
    """What a peer's line says of this result."""
    if not result.theirs:
        return result.note
    return noted(figure(result.theirs) if ROWS[result.row].table == ABSOLUTE else times(result.ratio), result.note)


def own_cell(results: list[Result]) -> str:
    """Our figure, from the results of one work, model and precision."""
    rounds = [each for result in results for each in result.ours]
    return noted(figure(rounds), "".join(result.note for result in results if not result.peer))


def rounds_cell(results: list[Result]) -> str:
    counts = [len(result.ours) for result in results if result.ours]
    return between(str(min(counts)), str(max(counts))) if max(counts, default=0) > 1 else ""


def column(result: Result) -> str:
    """A model is named by its size, where its name has one."""
    size = SIZE.search(result.model)
    return f"{size[0] if size else result.model} {result.precision}"


def table(columns: list[str], lines: Iterable[list[str]]) -> str:
    """Markdown, without the columns that are empty. A cell is text: nothing in it becomes markup."""
    rows = [[re.sub(r"([\\|<>*`\[\]])", r"\\\1", " ".join(cell.split())) for cell in line] for line in lines]
    kept = [i for i in range(len(columns)) if any(row[i] for row in rows)]
    return "\n".join("| " + " | ".join(row[i] for i in kept) + " |" for row in [columns, ["---"] * len(columns), *rows])


def grouped(results: list[Result], key: Callable[[Result], Key]) -> dict[Key, list[Result]]:
    groups: dict[Key, list[Result]] = {}
    for result in results:
        groups.setdefault(key(result), []).append(result)
    return groups


def grid(results: list[Result]) -> str:
    """A column for each model and precision. For each work, a line of our figures and then a line for each peer."""
    if not results:
        return "Not measured."
    columns = grouped(sorted(results, key=size), lambda result: (result.model, result.precision))
    lines = []
    for name, work in grouped(results, title).items():
        places = [[result for result in place if result in work] for place in columns.values()]
        lines.append([noted(name, max(result.unit for result in work)), *map(own_cell, places), ""])
        for peer, against in grouped([result for result in work if result.peer], lambda result: result.peer).items():
            cells = ["".join(cell(result) for result in place if result.peer == peer) for place in places]
            lines.append([f"↳ {peer}", *cells, rounds_cell(against)])
    return table(["Work", *(column(place[0]) for place in columns.values()), "Rounds"], lines)


def losses(results: list[Result]) -> str:
    lost = [result for result in results if result.against_a_program and result.ratio < 1]
    lines = [
        [*names, ", ".join(f"{column(result)} {times(result.ratio)}" for result in group)]
        for names, group in grouped(lost, lambda result: (title(result), result.peer)).items()
    ]
    return table(["Work", "Against", "Where"], lines) if lost else "None was measured."


def between(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"


def programs(results: list[Result]) -> str:
    """Each version of a program, with the builds of it that ran. The JSON also has each one's settings."""
    builds: dict[tuple[str, str], set[str]] = {}
    for result in results:
        for name, about in result.programs.items():
            builds.setdefault((name.split()[0], about["version"]), set()).add(about.get("build", ""))
    lines = ([*program, "; ".join(sorted(filter(None, each)))] for program, each in sorted(builds.items()))
    return table(["Program", "Version", "Builds"], lines)


def write(file: Path) -> None:
    """The page shows one machine: the one that was measured last."""
    if not (everything := read(file)):
        return
    machine = everything[-1].machine
    results = [result for result in everything if result.machine == machine and result.row in ROWS]
    results.sort(key=lambda result: (list(ROWS).index(result.row), size(result)))
    dates = sorted(result.date for result in results)
    parts = {
        "machine": machine,
        "dates": between(dates[0], dates[-1]),
        "models": ", ".join(grouped(results, lambda result: result.model)),
        "losses": losses(results),
        "programs": programs(results),
    }
    for name in {row.table for row in ROWS.values()}:
        parts[name] = grid([result for result in results if ROWS[result.row].table == name])
    text = Path(__file__).with_name("method.md").read_text(encoding="utf-8").format(**parts)
    file.with_suffix(".md").write_text(text, encoding="utf-8")
    file.with_suffix(".svg").write_text(chart.draw(results, machine), encoding="utf-8")


def size(result: Result) -> tuple:
    """Small models first where a name tells the size (360M, 1.7B), then wide weights first."""
    found = SIZE.search(result.model)
    millions = float(found[1]) * {"M": 1, "B": 1000}[found[2].upper()] if found else 0
    return millions, result.model, {"q8": 1, "q4": 2}.get(result.precision, 0)
