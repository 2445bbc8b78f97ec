"""This project, through its public interface. This runs in a `Worker`."""

import json
import re
import subprocess
from contextlib import nullcontext, suppress
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory
from threading import Thread
from time import perf_counter
from typing import Any

from bench.peers.llama_server import post
from bench.peers.process import Unmeasured
from bench.peers.spec_bench import Reply
from metalchat_ref import load
from metalchat_ref.cli.options import ModelArgs
from metalchat_ref.generation.request import TextRequest
from metalchat_ref.model.scheduler import Request
from metalchat_ref.workbench import roofline, speed
from metalchat_ref.workbench.perplexity import perplexity

TOP_P = {"temperature": 0.8, "top_p": 0.9}
MULTIPLE_CHOICE = Path(__file__).parents[2] / "docs/examples/multiple_choice.yaml"


def commit() -> str:
    with suppress(OSError, subprocess.CalledProcessError):
        command = ["git", "-C", str(Path(__file__).parent), "rev-parse", "--short", "HEAD"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    return "unknown"


class Ours:
    def __init__(self, folder: Path, settings: dict[str, Any]) -> None:
        self.folder = folder
        self.model = ModelArgs(**settings).load(str(folder))
        self.transformer = self.model.transformer
        self.requests: list[TextRequest] = []  # all that were submitted, since `chat` and `solve` hand back only text
        self.submit = self.model.engine.submit
        self.model.engine.submit = self.record

    def record(self, request: Request) -> None:
        if isinstance(request, TextRequest):
            self.requests.append(request)
        self.submit(request)

    def describe(self) -> dict[str, str]:
        kernels = self.transformer.kernels.describe()
        replaced = "".join(f", {op}={source}" for op, source in kernels["replaced"].items())
        versions = f"commit {commit()}, numba {version('numba')}, numpy {version('numpy')}"
        return {"version": versions, "build": f"{kernels['target']}{replaced}"}

    def reply(self, prompt: list[int], max_tokens: int) -> list[int]:
        return self.model.generate(prompt, max_tokens=max_tokens, ignore_eos=True).tokens

    def first_token(self, text: str) -> None:
        self.model.generate(text, max_tokens=1)

    def prefill(self, tokens: int) -> float:
        return speed.prefill(self.model, tokens)

    def decode(self, steps: int, streams: int, depth: int) -> float:
        return speed.decode(self.model, steps, streams, depth)

    def bandwidth_limit(self, depth: int) -> float:
        """The tokens a second that memory allows one stream, just now."""
        return roofline.bandwidth(self.transformer.threads) / self.needed_bytes(depth)

    def needed_bytes(self, depth: int) -> int:
        return self.transformer.weight_bytes + roofline.cached_bytes(self.transformer, depth)

    def weight_bytes(self) -> int:
        return self.transformer.weight_bytes

    def peak_bytes(self) -> int:
        with suppress(FileNotFoundError):
            return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
        raise Unmeasured("absent: peak memory is read from Linux's /proc")

    def perplexity(self, ids: list[int], window: int) -> tuple[float, float]:
        """Seconds and the value."""
        self.model.engine.cache.clear()
        start = perf_counter()
        value = perplexity(self.model, ids, window, second_half=True).perplexity
        return perf_counter() - start, value

    def divergence(self, ids: list[int], window: int) -> float | None:
        exact = load(self.folder, precision="f32", threads=self.transformer.threads)
        return perplexity(self.model, ids, window, against=exact, second_half=True).kl

    def multiple_choice(self, rows: list[dict]) -> tuple[float, float]:
        """Seconds from the task file to the report, and `acc`."""
        from solvers import run_task

        self.model.engine.cache.clear()
        with TemporaryDirectory() as scratch:
            dataset = Path(scratch, "rows.jsonl")
            dataset.write_text("".join(json.dumps(row) + "\n" for row in rows))
            start = perf_counter()
            result = run_task(MULTIPLE_CHOICE, model=self.model, dataset=dataset, out=Path(scratch, "out"))
            seconds = perf_counter() - start
        if result.summary["num_errors"]:
            raise Unmeasured(f"failed: {result.summary['num_errors']} rows of the task had errors")
        return seconds, mean(row["scores"]["likelihood_accuracy"]["acc"] for row in result.samples)

    def stream(self, steps: int, temperature: float) -> float:
        """Tokens a second, as text. The prompt is one token, so the first step is like the others."""
        options: dict[str, Any] = TOP_P | {"temperature": temperature, "max_tokens": steps, "ignore_eos": True}
        start = perf_counter()
        with speed.without_drafts(self.model):
            "".join(self.model.stream([0], **options))
        return steps / (perf_counter() - start)

    def answer(self, prompt: list[int], max_tokens: int) -> Reply:
        self.model.engine.cache.clear()
        start = perf_counter()
        request = self.model.submit(prompt, max_tokens=max_tokens)
        while not (request.tokens or request.done):
            self.model.step()
        first = perf_counter()
        "".join(self.model.follow(request))
        written = len(request.tokens) - 1 + (request.finish_reason == "eos")
        return Reply(request.tokens, first - start, perf_counter() - first, written)

    def answer_plainly(self, prompt: list[int], max_tokens: int) -> Reply:
        with speed.without_drafts(self.model):
            return self.answer(prompt, max_tokens)

    def batch(self, prompts: list[list[int]], steps: int, drafts: bool) -> float:
        """Tokens a second. After the first call, the prompts are in the cache."""
        start = perf_counter()
        with nullcontext() if drafts else speed.without_drafts(self.model):
            self.model.generate_batch(prompts, max_tokens=steps, ignore_eos=True)
        return steps * len(prompts) / (perf_counter() - start)

    def pass_milliseconds(self, rows: int, passes: int, depth: int) -> float:
        """The median step of one stream whose drafts are all right, so that a token is sampled from every row."""
        prompt = speed.random_prompt(self.model, depth, room=rows * passes + 2, seed=0)
        known = self.reply(prompt, rows * passes + 2) if rows > 1 else []
        request = self.model.submit(prompt, max_tokens=rows * passes + 2, ignore_eos=True)
        request.draft = lambda: known[len(request.tokens) :][: rows - 1]
        seconds = []
        with speed.without_drafts(self.model):
            while not request.done:
                before = len(request.tokens)
                start = perf_counter()
                self.model.step()
                if before and len(request.tokens) == before + rows:
                    seconds.append(perf_counter() - start)
        if len(seconds) < passes:
            raise Unmeasured(f"failed: the engine did not take {rows} tokens a pass")
        return 1000 * median(seconds)

    @cached_property
    def server(self) -> str:
        """The address of `serve`, for this model, in a thread that ends with the process."""
        from interpreter.server.app import App
        from interpreter.server.listening import http_server, listen

        listener = listen("127.0.0.1", 0, None)
        Thread(target=http_server(App(self.model)).run, args=([listener],), daemon=True).start()
        return f"http://127.0.0.1:{listener.getsockname()[1]}"

    def through(self, surface: str, question: str, max_tokens: int) -> float:
        """Tokens of the reply, over the seconds of the whole call."""
        from interpreter import Interpreter, Message

        options: dict[str, Any] = {**TOP_P, "max_tokens": max_tokens}
        messages = [{"role": "user", "content": question}]
        start = perf_counter()
        if surface == "generate":
            self.model.generate(messages, **options)
        elif surface == "serve":
            post(f"{self.server}/v1/chat/completions", messages=messages, stream=True, seed=0, **options)
        elif surface == "chat":
            chat = Interpreter(self.model, **options)
            chat.write(Message("user", question))
            chat.read_text()
        else:
            self.solve([], [{"question": question, "answer": "none"}], options)
        return len(self.requests[-1].tokens) / (perf_counter() - start)

    def encode(self, chats: list[list[dict]]) -> list[list[int]]:
        return [self.model.encode(chat) for chat in chats]

    def evaluate(self, shots: list, rows: list, prompts: list, max_tokens: int) -> tuple[float, list[list[int]]]:
        """Seconds and replies. `prompts` are those that the peers get, which the task must turn out to ask."""
        from solvers import run_task  # noqa: F401  (the peers' imports are not timed either)

        start = perf_counter()
        self.solve(shots, rows, {"max_tokens": max_tokens})
        seconds = perf_counter() - start
        replies = {tuple(request.history[: request.prompt_tokens]): request.tokens for request in self.requests}
        if not all(tuple(prompt) in replies for prompt in prompts):
            raise Unmeasured("wrong output: the task's prompts differ from those of the peers")
        return seconds, [replies[tuple(prompt)] for prompt in prompts]

    def solve(self, shots: list[dict], rows: list[dict], options: dict[str, Any]) -> None:
        """Write a task and its dataset, and run it through to the report."""
        from solvers import run_task

        messages = [*shots, {"role": "user", "content": "{{ sample.question }}"}]
        solver = {
            "type": "single_turn_solver",
            "input_builder": {"type": "chat_completion", "input_messages": messages},
        }
        scorers = [{"type": "string_equals", "ground_truth": "{{ sample.answer }}"}]
        with TemporaryDirectory() as scratch:
            task, dataset = Path(scratch, "task.yaml"), Path(scratch, "rows.jsonl")
            task.write_text(json.dumps({"key": "bench", "definition": {"solver": solver, "scorers": scorers}}))
            dataset.write_text("".join(json.dumps(row) + "\n" for row in rows))
            result = run_task(task, model=self.model, dataset=dataset, out=Path(scratch, "out"), **options)
        if result.summary["num_errors"]:
            raise Unmeasured(f"failed: {result.summary['num_errors']} rows of the task had errors")
