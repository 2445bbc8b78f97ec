"""performance.md and performance.svg, from performance.json. The words on the method are in `method.md`."""

import re
from collections.abc import Iterable
from pathlib import Path
from statistics import median

from bench.peers import chart
from bench.peers.results import Result, read, verdict
from bench.peers.rows import ROWS

COLUMNS = ["Model", "Weights", "Against", "Ours", "Theirs", "Rounds", "Ratio", "Target", "Verdict", "Note"]


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}".removesuffix(".")


def spread(figures: list[float]) -> str:
    """The median, and the range if there is one."""
    if len(set(figures)) == 1:
        return number(figures[0])
    return f"{number(median(figures))} ({number(min(figures))}–{number(max(figures))})"


def cells(result: Result, results: list[Result]) -> list[str]:
    """A line of a table, under `COLUMNS`."""
    figures = [""] * 4
    if result.ours:
        figures = [spread(result.ours), spread(result.theirs), str(len(result.ours)), f"{result.ratio:.2f}x"]
    target = "" if result.target is None else f"{result.target:.2g}x"
    return [result.model, result.precision, result.peer, *figures, target, verdict(result, results), result.note]


def table(columns: list[str], lines: Iterable[list[str]]) -> str:
    """Markdown, without the columns that are empty. A cell is text: nothing in it becomes markup."""
    rows = [[re.sub(r"([\\|<>*`\[\]])", r"\\\1", " ".join(cell.split())) for cell in line] for line in lines]
    kept = [i for i in range(len(columns)) if any(row[i] for row in rows)]
    return "\n".join("| " + " | ".join(row[i] for i in kept) + " |" for row in [columns, ["---"] * len(columns), *rows])


def summary(results: list[Result]) -> str:
    def line(row: str) -> list[str]:
        own = [result for result in results if result.row == row]
        # Where either of two targets will do, they count as one.
        judged = {(r.place, r.either or r.peer): verdict(r, results) for r in own if verdict(r, results)}
        met = sum(found != "missed" for found in judged.values())
        ratios: dict[str, list[float]] = {}
        for result in (result for result in own if result.ours):
            ratios.setdefault(result.peer, []).append(result.ratio)
        ranges = [f"{peer} " + "–".join(dict.fromkeys(f"{f(r):.2f}" for f in (min, max))) for peer, r in ratios.items()]
        return [
            ROWS[row].title.replace("`", ""),
            "; ".join(ranges) or "not measured",
            f"{met} of {len(judged)}" * bool(judged),
        ]

    return table(["Work", "Times better than", "Targets met"], map(line, ROWS))


def details(results: list[Result]) -> str:
    sections = []
    for name, row in ROWS.items():
        if own := [result for result in results if result.row == name]:
            unit = max(result.unit for result in own)
            lines = table(COLUMNS, (cells(result, results) for result in own))
            sections.append(f"### {row.title}\n\nRow `{name}`{f', in {unit}' * bool(unit)}.\n\n{lines}")
    return "\n\n".join(sections)


def programs(results: list[Result]) -> str:
    """Each program's versions and settings, and the rows that ran with them."""
    rows: dict[tuple[str, ...], dict[str, None]] = {}
    for result in results:
        for name, about in result.programs.items():
            key = (name, *(about.get(part, "") for part in ("version", "build", "settings")))
            rows.setdefault(key, {})[result.row] = None
    lines = ([*key, ", ".join(names)] for key, names in sorted(rows.items()))
    return table(["Program", "Version", "Built for", "Settings", "Rows"], lines)


def write(file: Path) -> None:
    """The page shows one machine: the one that was measured last."""
    if not (everything := read(file)):
        return
    machine = everything[-1].machine
    results = [result for result in everything if result.machine == machine and result.row in ROWS]
    results.sort(
        key=lambda r: (list(ROWS).index(r.row), size_order(r.model), r.precision.replace("q4", "z"), r.target is None)
    )
    dates = sorted({result.date for result in results})
    parts = {"machine": machine, "dates": " to ".join(dict.fromkeys([dates[0], dates[-1]]))}
    parts |= {"summary": summary(results), "details": details(results), "programs": programs(results)}
    text = Path(__file__).with_name("method.md").read_text(encoding="utf-8").format(**parts)
    file.with_suffix(".md").write_text(text, encoding="utf-8")
    file.with_suffix(".svg").write_text(chart.draw(results, machine), encoding="utf-8")


def size_order(model: str) -> tuple[float, str]:
    """Small models first, where a name tells the size: 360M, 1.7B."""
    found = re.search(r"(\d+(?:\.\d+)?)([MB])\b", model.upper())
    return float(found[1]) * {"M": 1, "B": 1000}[found[2]] if found else 0, model
