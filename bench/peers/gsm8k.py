"""The evaluation: the first rows of GSM8K's test set, each after the last five as worked examples."""

import json
import re
from pathlib import Path

SHOTS = 5


def read(path: Path, count: int) -> tuple[list[dict], list[dict]]:
    """The examples as chat messages, and the rows to answer."""
    rows = [json.loads(line) for line in path.read_text(encoding="utf-8-sig").split("\n") if line.strip()]
    turns = {"user": "question", "assistant": "answer"}
    shots = [{"role": role, "content": row[column]} for row in rows[-SHOTS:] for role, column in turns.items()]
    return shots, rows[:-SHOTS][:count]


def last_number(text: str) -> str | None:
    numbers = re.findall(r"-?\d+(?:\.\d+)?", text.replace(",", ""))
    return numbers[-1] if numbers else None


def correct(replies: list[str], rows: list[dict]) -> int:
    return sum(last_number(reply) == last_number(row["answer"]) for reply, row in zip(replies, rows, strict=True))
