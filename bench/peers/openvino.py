"""OpenVINO GenAI, on the files that its exporter makes. This runs in a `Worker`."""

import os
import random
from pathlib import Path
from time import perf_counter

from bench.peers.checkpoint import cached
from bench.peers.process import find_program, run

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # the library and its exporter report their use unless told not to

import numpy as np  # noqa: E402
import openvino  # noqa: E402
import openvino_genai  # noqa: E402

FORMATS = {"bf16": "fp16", "f16": "fp16", "f32": "fp32", "q8": "int8", "q4": "int4"}
SETTINGS = {"PERFORMANCE_HINT": "LATENCY"}


class OpenVino:
    def __init__(self, folder: Path, cache: Path, precision: str, threads: int) -> None:
        def export(out: Path) -> None:
            options = ["--task", "text-generation-with-past", "--weight-format", FORMATS[precision]]
            run(find_program("optimum-cli"), "export", "openvino", "-m", folder, *options, out)

        exported = cached(cache / f"openvino-{FORMATS[precision]}", export)
        settings = SETTINGS | {"INFERENCE_NUM_THREADS": threads}
        self.pipeline = openvino_genai.LLMPipeline(exported, "CPU", **settings)
        self.settings = " ".join([FORMATS[precision], *(f"{name}={value}" for name, value in settings.items())])

    def describe(self) -> dict[str, str]:
        return {"version": openvino_genai.__version__, "settings": self.settings}

    def generate(self, prompt: list[int], max_tokens: int) -> openvino_genai.EncodedResults:
        greedy = openvino_genai.GenerationConfig(max_new_tokens=max_tokens, ignore_eos=True)
        return self.pipeline.generate(openvino.Tensor(np.array([prompt], np.int64)), greedy)

    def reply(self, prompt: list[int], max_tokens: int) -> list[int]:
        return self.generate(prompt, max_tokens).tokens[0]

    def prefill(self, tokens: int) -> float:
        prompt = random.choices(range(1000), k=tokens)
        start = perf_counter()
        self.generate(prompt, 1)
        return tokens / (perf_counter() - start)

    def decode(self, steps: int, streams: int, depth: int) -> float:
        assert streams == 1
        milliseconds = self.generate(random.choices(range(1000), k=depth), steps + 1).perf_metrics.get_tpot().mean
        return 1000 / milliseconds  # its own measure of the time between tokens
