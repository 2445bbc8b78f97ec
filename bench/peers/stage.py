"""One model in one precision, and the rules of a race on it.

A contestant is loaded once, and must continue a text correctly before it is timed. The contestants then take turns,
in alternating order, since the speed of a shared machine drifts: only figures from the same round are compared.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter, sleep
from typing import Any, NamedTuple

from bench.peers.checkpoint import Checkpoint
from bench.peers.llama_cpp import LlamaCpp
from bench.peers.process import Unmeasured, Worker
from bench.peers.results import Result
from metalchat_ref.errors import InputError

REST = 0.2  # seconds before a turn, in which the last contestant's threads stop polling for work
CHECK_TEXT = "The quick brown fox jumps over the lazy dog, and then it runs back into the woods.\n" * 6
CHECK_TOKENS = 8
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+f16c"}


@dataclass
class Options:
    """The command line, as `__main__.py` explains it."""

    threads: int
    kernel: tuple[str, ...]
    draft: str
    llama_cpp: Path | None
    llama_cpp_avx2: Path | None
    llama_cpp_flags: tuple[tuple[str, str], ...]
    without: tuple[str, ...]
    data: Path
    cache: Path
    rounds: int
    seconds: float
    smoke: bool


class Lane(NamedTuple):
    label: str
    contestant: str
    work: Callable[[Any], float]  # from the contestant to its figure for one round
    target: float | None = None
    either: bool = False


class Stage:
    def __init__(self, model: Checkpoint, precision: str, options: Options, trained: bool = True) -> None:
        self.model, self.options, self.trained = model, options, trained
        self.precision = model.dtype if precision == "auto" else precision
        self.tokenizer = model.repository.retrieve_tokenizer()
        self.contestants: dict[str, Any] = {}

    def size(self, full: int, smoke: int) -> int:
        return smoke if self.options.smoke else full

    def data(self, name: str) -> Path:
        if not (self.options.data / name).is_file():
            raise Unmeasured(f"absent: {name} is not in the --data folder")
        return self.options.data / name

    def ours(self, environment: dict[str, str] | None = None, **changes: Any) -> Worker:
        precision = "auto" if self.precision == self.model.dtype else self.precision
        settings = {"precision": precision, "threads": self.options.threads, "kernel": self.options.kernel} | changes
        return Worker("bench.peers.ours:Ours", self.model.folder, settings, environment=environment)

    def llama_cpp(self, folder: Path | None) -> LlamaCpp:
        return LlamaCpp(self.model, self.precision, self.options.threads, folder, dict(self.options.llama_cpp_flags))

    def start(self, name: str) -> Any:
        """A new contestant, which the caller closes."""
        folder, cache, threads = self.model.folder, self.model.cache, self.options.threads
        if name == "llama.cpp AVX2" and not self.options.llama_cpp_avx2:
            raise Unmeasured("absent: no --llama-cpp-avx2 was given")
        starters: dict[str, Callable[[], Any]] = {
            "ours": self.ours,
            "ours AVX2": lambda: self.ours(AVX2),
            "ours workqueue": lambda: self.ours({"NUMBA_THREADING_LAYER": "workqueue"}),
            "ours one thread": lambda: self.ours(threads=1),
            "ours drafting": lambda: self.ours(draft=self.options.draft),
            "llama.cpp": lambda: self.llama_cpp(self.options.llama_cpp),
            "llama.cpp AVX2": lambda: self.llama_cpp(self.options.llama_cpp_avx2),
            "OpenVINO": lambda: Worker("bench.peers.openvino:OpenVino", folder, cache, self.precision, threads),
            "transformers": lambda: Worker("bench.peers.transformers:Transformers", folder, threads),
        }
        return starters[name]()

    def contestant(self, name: str) -> Any:
        """The stage's one contestant of that name, loaded, warm and checked."""
        if name not in self.contestants:
            started = self.start(name)
            tokens = self.tokenizer.encode(CHECK_TEXT, add_special=True)[:-3]
            reply = started.reply(tokens[:-CHECK_TOKENS], CHECK_TOKENS)
            if self.trained and reply != tokens[-CHECK_TOKENS:]:  # any trained model can repeat a line once more
                started.close()
                raise Unmeasured(f"wrong output: {name} wrote {self.tokenizer.decode(reply)!r}")
            self.contestants[name] = started
        return self.contestants[name]

    def result(self, peer: str, unit: str, **fields: Any) -> Result:
        return Result("", self.model.name, self.precision, peer, unit, **fields)

    def race(self, unit: str, ours: Lane, *peers: Lane, rounds: int = 0, warm: bool = True) -> Iterator[Result]:
        """Compare `ours` with each peer: for `rounds`, or else for as many as the options allow.

        With `warm`, the work is first done once untimed; llama.cpp's programs see to that themselves.
        """
        self.contestant(ours.contestant)
        lanes = [ours]
        for lane in (lane for lane in peers if lane.contestant not in self.options.without):
            try:
                self.contestant(lane.contestant)
                lanes.append(lane)
            except (Unmeasured, InputError) as reason:
                yield self.result(lane.label, unit, target=lane.target, note=str(reason))
        if len(lanes) == 1:
            return
        for lane in lanes:
            if warm and isinstance(contestant := self.contestant(lane.contestant), Worker):
                lane.work(contestant)
        figures = self.take_turns(lanes, rounds)
        for lane, theirs in zip(lanes[1:], figures[1:], strict=True):
            programs = {side.contestant: self.contestant(side.contestant).describe() for side in (ours, lane)}
            goal = {"target": lane.target, "either": lane.either}
            yield self.result(lane.label, unit, ours=figures[0].copy(), theirs=theirs, programs=programs, **goal)

    def take_turns(self, lanes: list[Lane], rounds: int) -> list[list[float]]:
        figures: list[list[float]] = [[] for _ in lanes]
        turns, start = list(zip(lanes, figures, strict=True)), perf_counter()
        for done in range(1, (rounds or self.options.rounds) + 1):
            for lane, own in turns:
                sleep(REST)
                own.append(lane.work(self.contestant(lane.contestant)))
            turns.reverse()
            if not rounds and (perf_counter() - start) * (done + 1) / done > self.options.seconds:
                break  # another round would not end in time
        return figures

    def close(self) -> None:
        while self.contestants:
            self.contestants.popitem()[1].close()
