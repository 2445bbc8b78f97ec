"""The rows that are a rate of tokens. Each is a function from a stage to results."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from operator import methodcaller
from typing import Any

from bench.peers.results import Result
from bench.peers.stage import Lane, Stage

Results = Iterator[Result]
RATE = "tokens/s"
PROMPT = "Write a short story about a lighthouse keeper."


def lane(contestant: str, work: Callable[[Any], float]) -> Lane:
    return Lane(contestant, contestant, work)


def decoding(stage: Stage, depth: int = 1) -> Callable[[Any], float]:
    return methodcaller("decode", stage.size(32, 4), 1, depth)


def baseline(stage: Stage, work: Callable[[Any], float]) -> list[Lane]:
    return [lane("baseline", work)] if stage.options.baseline else []


def bandwidth_limit(depth: int) -> Lane:
    """It belongs right after ours in a race: bandwidth changes within seconds."""
    return Lane("bandwidth limit", "ours", methodcaller("bandwidth_limit", depth))


def llama_cpps(work: Callable[[Any], float]) -> list[Lane]:
    return [lane("ik_llama.cpp", work), lane("llama.cpp", work)]


def other_peers(stage: Stage, work: Callable[[Any], float]) -> list[Lane]:
    openvino = [lane("OpenVINO", work)] if stage.precision != "q4" else []
    return openvino + ([lane("transformers", work)] if stage.precision == stage.model.dtype else [])


def prefill(stage: Stage, tokens: int) -> Results:
    work = methodcaller("prefill", stage.size(tokens, 16))
    others = [*other_peers(stage, work), *baseline(stage, work)] if tokens == 512 else []
    return stage.race(RATE, lane("ours", work), *llama_cpps(work), *others)


def decode(stage: Stage) -> Results:
    work = decoding(stage)
    others = [*other_peers(stage, work), *baseline(stage, work)]
    return stage.race(RATE, lane("ours", work), bandwidth_limit(1), *llama_cpps(work), *others)


def decode_deep(stage: Stage) -> Results:
    depth = stage.size(2048, 64)
    work = decoding(stage, depth)
    return stage.race(RATE, lane("ours", work), bandwidth_limit(depth), lane("llama.cpp", work))


def decode_batch(stage: Stage) -> Results:
    work = methodcaller("decode", stage.size(16, 2), stage.size(32, 4), 16)
    return stage.race(RATE, lane("ours", work), *llama_cpps(work), *baseline(stage, work))


def short_pass(stage: Stage) -> Results:
    one, four = (methodcaller("pass_milliseconds", rows, stage.size(8, 2), stage.size(256, 16)) for rows in (1, 4))
    return stage.race("ms", lane("ours", one), Lane("ours, a pass of four rows", "ours", four))


def surfaces(stage: Stage) -> Results:
    """What a user waits for, against llama-bench's bare forward passes."""

    def through(surface: str) -> Lane:
        return Lane(f"ours through {surface}", "ours", methodcaller("through", surface, PROMPT, stage.size(128, 4)))

    return stage.race(RATE, *map(through, ["generate", "chat", "solve", "serve"]), lane("llama.cpp", decoding(stage)))


def shape(stage: Stage) -> Results:
    steps = stage.size(32, 4)
    top_p, greedy = (methodcaller("stream", steps, temperature) for temperature in (0.8, 0.0))
    return stage.race(RATE, lane("ours", top_p), bandwidth_limit(1), Lane("ours, greedy", "ours", greedy))


def avx2(stage: Stage, phase: str) -> Results:
    work = methodcaller("prefill", stage.size(512, 16)) if phase == "prefill" else decoding(stage)
    return stage.race(RATE, lane("ours AVX2", work), lane("llama.cpp AVX2", work))


def busy_neighbour(stage: Stage) -> Results:
    def beside_one(ours: Any) -> float:
        spin = [sys.executable, "-c", "print(flush=True)\nwhile True: pass"]
        with subprocess.Popen(spin, stdout=subprocess.PIPE) as neighbour:
            try:
                assert neighbour.stdout and neighbour.stdout.readline()
                return decoding(stage)(ours)
            finally:
                neighbour.kill()

    return stage.race(
        RATE, lane("ours", beside_one), Lane("ours, alone on one thread", "ours one thread", decoding(stage))
    )
