"""One model in one precision, and the rules of a race on it.

A contestant is loaded once, and must continue a text correctly before it is timed. The contestants then take turns,
in alternating order, since the speed of a shared machine drifts: only figures from the same round are compared.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

from bench.peers import gguf, spec_bench
from bench.peers.checkpoint import Checkpoint
from bench.peers.ik_llama_cpp import IkLlamaCpp
from bench.peers.llama_cpp import KeptServer, LlamaCpp
from bench.peers.process import Unmeasured, Worker, find_program
from bench.peers.results import Result
from metalchat_ref.errors import InputError
from metalchat_ref.workbench.timing import interleave

CHECK_TEXT = "The quick brown fox jumps over the lazy dog, and then it runs back into the woods.\n" * 6
CHECK_TOKENS = 8
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+f16c"}


@dataclass
class Options:
    """The command line, as `__main__.py` explains it."""

    threads: int
    kernel: tuple[str, ...]
    draft: str
    baseline: Path | None
    llama_cpp: Path | None
    llama_cpp_avx2: Path | None
    ik_llama_cpp: Path | None
    llama_cpp_flags: tuple[tuple[str, str], ...]
    without: tuple[str, ...]
    data: Path
    cache: Path
    questions: int
    sample: int
    rounds: int
    seconds: float
    smoke: bool


class Lane(NamedTuple):
    label: str
    contestant: str
    work: Callable[[Any], float]  # from the contestant to its figure for one round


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

    def ours(self, environment: dict[str, str] | None = None, checkout: Path | None = None, **changes: Any) -> Worker:
        precision = "auto" if self.precision == self.model.dtype else self.precision
        settings = {"precision": precision, "threads": self.options.threads, "kernel": self.options.kernel} | changes
        return Worker("bench.peers.ours:Ours", self.model.folder, settings, environment=environment, checkout=checkout)

    def gguf(self, precision: str) -> Path:
        find_program("llama-server", self.options.llama_cpp)  # if llama.cpp is absent, that is what is reported
        text = self.data(spec_bench.FILE) if precision in gguf.CALIBRATED else None
        return gguf.convert(self.model, precision, self.options.llama_cpp, text)

    def programs(self, option: str) -> Path:
        if folder := getattr(self.options, option):
            return folder
        raise Unmeasured(f"absent: no --{option.replace('_', '-')} was given")

    def llama_cpp(self, precision: str = "", avx2: bool = False) -> LlamaCpp:
        folder = self.programs("llama_cpp_avx2") if avx2 else self.options.llama_cpp
        flags = dict(self.options.llama_cpp_flags)
        return LlamaCpp(self.gguf(precision or self.precision), self.options.threads, folder, flags)

    def ik_llama_cpp(self) -> IkLlamaCpp:
        folder = self.programs("ik_llama_cpp")
        flags = dict(self.options.llama_cpp_flags)
        return IkLlamaCpp(self.gguf(self.precision), self.options.threads, folder, flags, self.tokenizer)

    def start(self, name: str) -> Any:
        """A new contestant, which the caller closes."""
        folder, cache, threads = self.model.folder, self.model.cache, self.options.threads
        starters: dict[str, Callable[[], Any]] = {
            "ours": self.ours,
            "baseline": lambda: self.ours(checkout=self.options.baseline),
            "ours AVX2": lambda: self.ours(AVX2),
            "ours one thread": lambda: self.ours(threads=1),
            "ours draft model": lambda: self.ours(draft=self.options.draft),
            "llama.cpp": self.llama_cpp,
            "llama.cpp server": lambda: KeptServer(self.llama_cpp()),
            "llama.cpp n-gram server": lambda: KeptServer(self.llama_cpp(), "n-gram"),
            "llama.cpp AVX2": lambda: self.llama_cpp(avx2=True),
            "llama.cpp AVX2 server": lambda: KeptServer(self.llama_cpp(avx2=True)),
            "llama.cpp IQ4_NL": lambda: self.llama_cpp(precision="IQ4_NL"),
            "llama.cpp Q4_K_M": lambda: self.llama_cpp(precision="Q4_K_M"),
            "ik_llama.cpp": self.ik_llama_cpp,
            "OpenVINO": lambda: Worker("bench.peers.openvino:OpenVino", folder, cache, self.precision, threads),
            "transformers": lambda: Worker("bench.peers.transformers:Transformers", folder, threads),
            "lm_eval": lambda: Worker("bench.peers.lm_eval:LmEval", folder, threads),
        }
        return starters[name]()

    def contestant(self, name: str) -> Any:
        """The stage's one contestant of that name, loaded, warm and checked."""
        if name not in self.contestants:
            with ExitStack() as unless_right:
                started = unless_right.enter_context(closing(self.start(name)))
                tokens = self.tokenizer.encode(CHECK_TEXT, add_special=True)[:-3]
                reply = started.reply(tokens[:-CHECK_TOKENS], CHECK_TOKENS)
                if self.trained and reply != tokens[-CHECK_TOKENS:]:  # any trained model can repeat a line once more
                    raise Unmeasured(f"wrong output: {name} wrote {self.tokenizer.decode(reply)!r}")
                unless_right.pop_all()
            self.contestants[name] = started
        return self.contestants[name]

    def result(self, peer: str, unit: str, **fields: Any) -> Result:
        return Result("", self.model.name, self.precision, peer, unit, **fields)

    def race(self, unit: str, ours: Lane, *peers: Lane, rounds: int = 0, warm: bool = True) -> Iterator[Result]:
        """Compare `ours` with each peer, if it has any: for `rounds`, or else for as many as the options allow.

        With `warm`, the work is first done once untimed; llama.cpp's programs see to that themselves.
        """
        self.contestant(ours.contestant)
        lanes = [ours]
        for lane in (lane for lane in peers if not lane.contestant.startswith(self.options.without)):
            try:
                self.contestant(lane.contestant)
                lanes.append(lane)
            except (Unmeasured, InputError) as reason:
                yield self.result(lane.label, unit, note=str(reason))
        if peers and len(lanes) == 1:
            return
        for lane in lanes:
            if warm and isinstance(contestant := self.contestant(lane.contestant), Worker):
                lane.work(contestant)
        runs = {lane.label: partial(lane.work, self.contestant(lane.contestant)) for lane in lanes}
        time_limit = inf if rounds else self.options.seconds
        figures = interleave(runs, rounds or self.options.rounds, time_limit, warm_up=False)
        if not peers:
            yield self.result("", unit, ours=figures[ours.label], programs=self.describe(ours))
        for lane in lanes[1:]:
            own = figures[ours.label].copy()
            yield self.result(
                lane.label, unit, ours=own, theirs=figures[lane.label], programs=self.describe(ours, lane)
            )

    def describe(self, *lanes: Lane) -> dict[str, dict[str, str]]:
        return {lane.contestant: self.contestant(lane.contestant).describe() for lane in lanes}

    def close(self) -> None:
        while self.contestants:
            self.contestants.popitem()[1].close()
