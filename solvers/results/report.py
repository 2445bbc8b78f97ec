"""report.html: one file that needs no network. The rows are data in it, and the page shows them only as text."""

import json
from importlib.resources import files
from itertools import chain
from pathlib import Path
from typing import Any

from metalchat_ref.files import for_page, write_lines


def read_row(line: str) -> dict[str, Any]:
    """A stored row. Its bulky solver output, of either format, becomes a `transcript` of (role, text) pairs."""
    row = json.loads(line)
    output = row.pop("solver_output") or {"messages": []}
    items = output["trace"]["items"] if "trace" in output else output["messages"]
    row["transcript"] = [(item.get("role") or item["type"], _text(item)) for item in items]
    return row


def _text(item: dict) -> str:
    match item:
        case {"content": str(text)} | {"content": {"prompt": str(text)}} | {"output": str(text)}:
            return text
        case {"type": "message", "content": parts}:
            return "\n".join(part.get("text", part.get("refusal")) or "" for part in parts)
        case {"name": name, "arguments": arguments}:
            return f"{name}({arguments})"
    return json.dumps(item, ensure_ascii=False)


def outcome(row: dict, headline: set[str]) -> str:
    """A miss is a row where the first number that a scorer gave is below 1."""
    if row["errors"]:
        return "error"
    scores = [values.values() for scorer, values in row["scores"].items() if scorer in headline]
    firsts = [x for values in scores for x in [x for x in values if isinstance(x, int | float)][:1]]
    return "unscored" if not firsts else "miss" if min(firsts) < 1 else "hit"


def write_report(path: Path, summary: dict[str, Any], lines: list[str]) -> None:
    before, after = files(__package__).joinpath("report.html").read_text("utf-8").split("/* data */")
    headline = {metric["scorer"] for metric in summary["metrics"]}
    groups: dict[str, list[str]] = {"error": [], "miss": [], "hit": [], "unscored": []}
    for row in map(read_row, lines):
        row["outcome"] = outcome(row, headline)
        groups[row["outcome"]].append(for_page(row))
    write_lines(path, chain([before, for_page(summary)], *groups.values(), [after]))
