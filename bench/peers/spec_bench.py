"""Spec-Bench's questions, which are real prompts of six kinds, and what is recorded of a reply to one.

The questions on even lines, counted from 0, are for tuning drafters. Only those on odd lines are ever timed here.
"""

import json
from pathlib import Path
from typing import NamedTuple

FILE = "spec-bench/question.jsonl"
SHORT = ("conversation", "translation", "qa", "math_reasoning")
KINDS = (*SHORT, "summarization", "rag")  # the last two have prompts of about 800 tokens
LOOP = 16  # tokens; a reply that holds such a run twice has fallen into a loop


class Question(NamedTuple):
    kind: str
    text: str


class Reply(NamedTuple):
    tokens: list[int]
    reading: float  # seconds until the first token
    writing: float  # seconds from then on
    written: int  # the tokens that were chosen in that time, with the one that ended the reply

    @property
    def loops(self) -> bool:
        runs = [tuple(self.tokens[end - LOOP : end]) for end in range(LOOP, len(self.tokens) + 1)]
        return len(set(runs)) < len(runs)


def read(path: Path, count: int, kinds: tuple[str, ...] = KINDS, timed: bool = True) -> list[Question]:
    """`count` questions of each kind, evenly spaced in the file. The kinds take turns."""
    rows = [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
    by_kind: dict[str, list[Question]] = {kind: [] for kind in KINDS}
    for row in rows[1::2] if timed else rows[::2]:
        kind = row["category"] if row["category"] in KINDS else "conversation"  # MT-Bench's eight categories
        by_kind[kind].append(Question(kind, row["turns"][0]))
    available = min(len(by_kind[kind]) for kind in kinds)
    count = min(count, available)
    return [by_kind[kind][turn * available // count] for turn in range(count) for kind in kinds]
