"""The rows where less is better: the time for a whole evaluation, the size of the weights, the start, and memory."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from operator import methodcaller
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

from bench.peers import gsm8k
from bench.peers.likelihoods import formats
from bench.peers.speed import PROMPT, Results, baseline, lane
from bench.peers.stage import Lane, Stage


def evaluation(stage: Stage) -> Results:
    """Ours is the whole of `run_task`. llama.cpp is handed the token ids of the same prompts."""
    shots, rows = gsm8k.read(stage.data("gsm8k/test.jsonl"), stage.size(100, 3))
    max_tokens = stage.size(128, 4)
    chats = [[*shots, {"role": "user", "content": row["question"]}] for row in rows]
    prompts = stage.contestant("ours").encode(chats)
    right: dict[str, int] = {}

    def record(name: str, seconds: float, replies: list[list[int]]) -> float:
        right[name] = gsm8k.correct(list(map(stage.tokenizer.decode, replies)), rows)
        return seconds

    def ours(_: Any) -> float:
        with closing(stage.start("ours")) as fresh:  # nothing of an earlier round is in its cache
            fresh.decode(2, 8, 64)  # loads the compiled kernels
            return record("ours", *fresh.evaluate(shots, rows, prompts, max_tokens))

    def theirs(program: Any) -> float:
        return record("theirs", *program.evaluate(prompts, max_tokens))

    for result in stage.race("s", lane("ours", ours), lane("llama.cpp", theirs), warm=False):
        if result.ours:
            result.note = f"{right['ours']} right; theirs {right['theirs']}"
        yield result


def weight_bytes(stage: Stage) -> Results:
    def megabytes(program: Any) -> float:
        return program.weight_bytes() / 1e6

    return stage.race("MB", lane("ours", megabytes), *formats(stage, megabytes), rounds=1, warm=False)


def seconds_to_first_token(start: Callable[[], Any]) -> float:
    began = perf_counter()
    with closing(start()) as program:
        program.first_token(PROMPT)
        return perf_counter() - began


def warm_start(stage: Stage) -> Results:
    def starting(name: str) -> Lane:
        return lane(name, lambda _: seconds_to_first_token(lambda: stage.start(name)))

    peers = [starting("transformers")] if stage.precision == stage.model.dtype else []
    return stage.race("s", starting("ours"), *peers, warm=False)


def first_start(stage: Stage) -> Results:
    def compiling(checkout: Path | None, _: Any) -> float:
        with TemporaryDirectory() as empty:
            return seconds_to_first_token(lambda: stage.ours({"NUMBA_CACHE_DIR": empty}, checkout))

    before = baseline(stage, partial(compiling, stage.options.baseline))
    return stage.race("s", lane("ours", partial(compiling, None)), *before, rounds=1, warm=False)


def memory(stage: Stage) -> Results:
    prompt, steps = stage.size(512, 16), stage.size(32, 4)

    def peak(_: Any) -> float:
        with closing(stage.start("ours")) as fresh:
            fresh.decode(steps, 1, prompt)
            return fresh.peak_bytes() / 1e6

    stage.contestant("ours").decode(1, 1, prompt)  # so that the new process has nothing to compile
    needed = methodcaller("needed_bytes", prompt + steps)
    least = Lane("weights + KV", "ours", lambda ours: needed(ours) / 1e6)
    return stage.race("MB", lane("ours", peak), least, rounds=1, warm=False)
