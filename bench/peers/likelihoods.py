"""The rows that score a given text: multiple choice, perplexity, and the KL divergence that quantising costs."""

import json
from collections.abc import Callable
from itertools import islice
from typing import Any

from bench.peers.gguf import CALIBRATED
from bench.peers.llama_cpp import CHUNK
from bench.peers.process import Unmeasured
from bench.peers.speed import RATE, Results, lane
from bench.peers.stage import Lane, Stage
from metalchat_ref.workbench.perplexity import read_ids
from solvers.scoring.metrics import wilson

QUESTIONS = {"PIQA": "piqa/validation.jsonl", "ARC-Easy": "arc/easy.jsonl", "ARC-Challenge": "arc/challenge.jsonl"}
TEXT = "wikitext-2/test.txt"


def read_rows(stage: Stage, *files: str) -> list[dict]:
    return [json.loads(line) for file in files for line in stage.data(file).read_bytes().splitlines() if line.strip()]


def multiple_choice(stage: Stage) -> Results:
    rows = read_rows(stage, *QUESTIONS.values())[:: stage.size(60, 2000)]
    accuracies: dict[str, float] = {}

    def choosing(name: str) -> Lane:
        def work(program: Any) -> float:
            seconds, accuracies[name] = program.multiple_choice(rows)
            return seconds

        return lane(name, work)

    for result in stage.race("s", choosing("ours"), choosing("lm_eval"), warm=False):
        if result.ours:
            result.note = f"acc {accuracies['ours']:.3f}; theirs {accuracies['lm_eval']:.3f}"
        yield result


def accuracy(stage: Stage) -> Results:
    """Every precision is asked the same rows, evenly spaced in the file."""
    ours = stage.contestant("ours")
    for name, file in QUESTIONS.items():
        rows = read_rows(stage, file)
        count = min(stage.size(stage.options.sample, 3), len(rows))
        _, share = ours.multiple_choice([rows[i * len(rows) // count] for i in range(count)])
        low, high = wilson(share, count)
        note = f"{100 * low:.0f}–{100 * high:.0f}, n={count}"
        yield stage.result("", "%", part=name, ours=[100 * share], note=note, programs={"ours": ours.describe()})


def chunk_ids(stage: Stage, chunks: int) -> list[int]:
    """The text's tokens that llama-perplexity reads. It overwrites each chunk's first with the BOS, if there is one."""
    bos = stage.tokenizer.prefix_ids
    ids = bos + list(islice(read_ids(stage.tokenizer, stage.data(TEXT)), chunks * CHUNK - len(bos)))
    return [id for position, id in enumerate(ids) if position % CHUNK >= len(bos)]


def perplexity(stage: Stage) -> Results:
    chunks = stage.size(8, 1)
    ids = chunk_ids(stage, chunks)
    values: dict[str, float] = {}

    def ours(program: Any) -> float:
        seconds, values["ours"] = program.perplexity(ids, CHUNK)
        return chunks * CHUNK / seconds

    def theirs(program: Any) -> float:
        seconds, values["theirs"] = program.perplexity(stage.data(TEXT), chunks)
        return chunks * CHUNK / seconds

    for result in stage.race(RATE, lane("ours", ours), lane("llama.cpp", theirs), warm=False):
        if result.ours:
            result.note = f"{values['ours']:.3f}; theirs {values['theirs']:.3f}"
        yield result


def formats(stage: Stage, work: Callable[[Any], float]) -> list[Lane]:
    """llama.cpp in the same precision and, beside q4, in its better formats of about that size."""
    better = [f"llama.cpp {name}" for name in CALIBRATED] if stage.precision == "q4" else []
    return [lane(name, work) for name in ("llama.cpp", *better)]


def divergence(stage: Stage) -> Results:
    if stage.precision == "f32":
        raise Unmeasured("absent: the checkpoint is float32 itself")
    chunks = stage.size(8, 1)
    ids = chunk_ids(stage, chunks)
    ours = lane("ours", lambda program: program.divergence(ids, CHUNK))
    theirs = formats(stage, lambda program: program.divergence(stage.gguf("f32"), stage.data(TEXT), chunks))
    return stage.race("nats", ours, *theirs, rounds=1, warm=False)
