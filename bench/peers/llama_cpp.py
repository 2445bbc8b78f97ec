"""llama.cpp through its own programs, on the files of `gguf.py`."""

import hashlib
import json
import os
import re
import shlex
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any

from bench.peers.checkpoint import cached
from bench.peers.llama_server import complete, post, serving
from bench.peers.process import find_program, run
from bench.peers.spec_bench import Reply

# The fastest of what docs/performance.md lists as tried. `--llama-cpp-flags` replaces them.
FLAGS = {
    "prefill": "-fa on",
    "decode": "-fa on",
    "deep": "-fa off",
    "batch": "-fa on",
    "server": "-fa on -np 16 -cram 0",
    "n-gram": "--spec-type ngram-simple --spec-ngram-simple-size-n 2 --spec-ngram-simple-size-m 3",
    "perplexity": "-fa on -b 512",
    "ik": "-fa 1 -rtr 1 -ctk q8_0 -ctv q8_0",
    "ik-batch": "-fa on -rtr -ctk q8_0 -ctv q8_0",
}
CHUNK = 512  # tokens that llama-perplexity reads together; it scores the second half


class LlamaCpp:
    """`folder` holds the programs, or is None for those on PATH. Nothing stays running between calls."""

    CHECKED = "server"  # the program that `reply` runs

    def __init__(self, gguf: Path, threads: int, folder: Path | None, flags: dict[str, str]) -> None:
        self.gguf = gguf
        self.threads = threads
        self.folder = folder
        self.flags = FLAGS | flags
        self.version = re.findall("version: (.*)", run(self.program(self.CHECKED), "--version"))[0]
        self.build = ""

    def program(self, name: str) -> str:
        return find_program(f"llama-{name}", self.folder)

    def command(self, name: str, flags: str) -> list[Any]:
        self.last_command = f"llama-{name} -t {self.threads} {flags}"
        return [self.program(name), "-m", self.gguf, "-t", str(self.threads), *shlex.split(flags)]

    def run(self, name: str, flags: str, *arguments: object) -> str:
        return run(*self.command(name, flags), *arguments)

    def server(self, flags: str) -> AbstractContextManager[str]:
        return serving([*self.command("server", flags), "--offline"], self.note_build)

    def note_build(self, log: str) -> None:
        """What it was compiled to use, if the log says."""
        if found := re.search(r"system_info: .*", log):
            self.build = " ".join(re.findall(r"([A-Z]\w+) = 1\b", found[0]))

    def describe(self) -> dict[str, str]:
        return {"version": self.version, "build": self.build, "settings": self.last_command}

    def close(self) -> None:
        pass

    def tests(self, flags: str) -> list[dict]:
        lines = self.run("bench", f"-r 1 -o jsonl {flags}").splitlines()
        return [json.loads(line) for line in lines if line.startswith("{")]

    def prefill(self, tokens: int) -> float:
        # Its own warm-up reads the whole prompt twice. Before a long one, a short test warms it as well.
        lengths = f"-p {tokens}" if tokens <= 512 else f"-p 32,{tokens} --no-warmup"
        tests = self.tests(f"{lengths} -n 0 {self.flags['prefill']}")
        return max(test["avg_ts"] for test in tests if test["n_prompt"] == tokens)

    def decode(self, steps: int, streams: int, depth: int) -> float:
        if streams > 1:
            return self.decode_batch(steps, streams, depth, self.flags["batch"])
        flags = self.flags["deep" if depth > 512 else "decode"]
        return max(test["avg_ts"] for test in self.tests(f"-p 0 -n {steps} -d {depth} {flags}"))

    def decode_batch(self, steps: int, streams: int, depth: int, flags: str) -> float:
        sizes = f"-npp {depth} -ntg {steps} -npl {streams} -c {streams * (depth + steps)}"
        lines = re.findall(r"^\|([\d.| ]+)\|$", self.run("batched-bench", f"{sizes} {flags}"), re.MULTILINE)
        return float(lines[0].split("|")[7])  # the column "S_TG t/s"

    def weight_bytes(self) -> int:
        return self.tests("-p 1 -n 0")[0]["model_size"]

    def perplexity(self, text: Path, chunks: int) -> tuple[float, float]:
        """Seconds and the value. The time is between two stamps of its log, so loading and tokenising are left out."""
        flags = f"-c {CHUNK} --chunks {chunks} --log-timestamps --log-prefix {self.flags['perplexity']}"
        log = self.run("perplexity", flags, "-f", text)
        seconds = logged_at(log, "Final estimate") - logged_at(log, "perplexity: calculating")
        return seconds, float(re.findall(r"Final estimate: PPL = (\S+)", log)[0])

    def divergence(self, exact: Path, text: Path, chunks: int) -> float:
        """The mean KL divergence from its own run of the float32 file `exact`. That run and this are both kept."""

        def run_exactly(out: Path) -> None:
            model = ["-m", exact, "-ctk", "f32", "-ctv", "f32", "-fa", "off", "-t", self.threads]
            work = ["-f", text, "-c", CHUNK, "--chunks", chunks]
            run(self.program("perplexity"), *model, *work, "--kl-divergence-base", out)

        def compare(out: Path) -> None:
            reference = cached(exact.with_name(f"reference-{name}"), run_exactly)
            out.write_text(run(*command, "--kl-divergence-base", reference), encoding="utf-8")

        command = self.command("perplexity", f"-c {CHUNK} --kl-divergence")
        name = f"{short_digest(text.read_bytes())}-{chunks}"
        program = short_digest((self.version + self.build).encode())
        log = cached(self.gguf.with_suffix(f".kl-{name}-{program}"), compare).read_text(encoding="utf-8")
        return float(re.findall(r"Mean\s+KLD:\s+(\S+)", log)[0])

    def reply(self, prompt: list[int], max_tokens: int) -> list[int]:
        with self.server(f"-np 1 -c {len(prompt) + max_tokens + 1} --verbose") as address:
            return complete(address, prompt, max_tokens).tokens

    def evaluate(self, prompts: list[list[int]], max_tokens: int) -> tuple[float, list[list[int]]]:
        """Seconds and replies. Every slot is kept busy, and the prefix that the prompts share is computed once."""
        slots = int(re.findall(r"-np (\d+)", self.flags["server"])[-1])
        context = slots * (max(map(len, prompts)) + max_tokens + 1)
        with self.server(f"-c {context} {self.flags['server']}") as address, ThreadPoolExecutor(slots) as pool:
            start = time.perf_counter()
            complete(address, list(os.path.commonprefix(prompts)), 1, id_slot=0)
            for slot in range(slots):  # left alone, each slot would compute the prefix for itself
                post(f"{address}/slots/{slot}?action={'restore' if slot else 'save'}", filename="prefix")
            replies = list(pool.map(lambda prompt: complete(address, prompt, max_tokens).tokens, prompts))
            return time.perf_counter() - start, replies


class KeptServer:
    """A llama-server that stays loaded, with its default settings but for the flags of `work`."""

    def __init__(self, programs: LlamaCpp, work: str = "") -> None:
        self.describe = programs.describe
        self.stack = ExitStack()
        self.address = self.stack.enter_context(programs.server(programs.flags.get(work, "")))
        self.close = self.stack.close

    def answer(self, prompt: list[int], max_tokens: int) -> Reply:
        return complete(self.address, prompt, max_tokens, cache_prompt=False)

    def reply(self, prompt: list[int], max_tokens: int) -> list[int]:
        return self.answer(prompt, max_tokens).tokens


def short_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def logged_at(log: str, words: str) -> float:
    """Seconds since the program began. A message's stamp is minutes.seconds.milliseconds.microseconds."""
    minutes, seconds, milliseconds = re.findall(rf"(\d+)\.(\d+)\.(\d+)\.\d+ I {words}", log)[0]
    return 60 * int(minutes) + int(seconds) + int(milliseconds) / 1000
