"""How fast is a kernel? Time it on a model's own shapes, taking turns with its rivals, since a machine's speed drifts.

A model reads each weight once and moves on, so weights always come from memory. One matrix timed in a loop would stay
in the CPU's cache and look several times faster. So a matmul walks round a ring of copies. Read `trial.py` next.
"""

import itertools
import statistics
from collections.abc import Callable, Iterator, Mapping
from time import perf_counter, sleep
from typing import Any

import numpy as np

from metalchat_ref.kernels import Kernels, threads
from metalchat_ref.model.config import Config
from metalchat_ref.workbench.checking import packed
from metalchat_ref.workbench.inputs import Inputs
from metalchat_ref.workbench.specs import SPECS

ROWS = (1, 32, 512)  # decoding one chat, decoding many, reading a prompt
RING_BYTES = 256 << 20
ROUNDS, TURN = 3, 0.1  # each rival has this many turns of this many seconds, or of one call if that takes longer
REST = 0.15  # seconds: longer than BLAS's threads go on spinning after a call


class Workload:
    """An op's calls for one layer of a model. Use it on the kernels' thread: see `kernels/threads.py`."""

    def __init__(self, kernels: Kernels, op: str, config: Config, precision: str) -> None:
        self.function, self.op, self.config, self.precision = getattr(kernels, op), op, config, precision
        self.spec, self.weight_bytes = SPECS[op], 0
        self.ring: Iterator[list] = itertools.cycle(self._weights(kernels))

    def _arguments(self, rows: int) -> list[tuple]:
        return [getattr(Inputs(self.precision), self.op)(**sizes) for sizes in self.spec.in_model(self.config, rows)]

    def _weights(self, kernels: Kernels) -> list[list]:
        at, calls = self.spec.weights, self._arguments(1)
        if at is None:
            return [[None] * len(calls)]

        def layer() -> list:
            copies = [[np.copy(arg) for arg in args] for args in calls]  # packing may return the very same array
            return [packed(kernels, self.op, args, self.precision)[at] for args in copies]

        first = layer()
        if self.op == "embed":  # it reads a few rows of its table, and not all
            return [first]
        self.weight_bytes = sum(_nbytes(w) or args[at].nbytes for w, args in zip(first, calls, strict=True))
        return [first, *(layer() for _ in range(RING_BYTES // self.weight_bytes))]

    def prepare(self, rows: int) -> Callable[[], None]:
        """A function that makes the calls for this many rows, each time with the next weights."""
        calls = self._arguments(rows)

        def call() -> None:
            for args, weights in zip(calls, next(self.ring), strict=True):
                self.function(*(weights if i == self.spec.weights else arg for i, arg in enumerate(args)))

        call()  # compiles
        return call

    def flops(self, rows: int) -> int:
        return self._total(self.spec.flops, rows)

    def nbytes(self, rows: int) -> int:
        """The least that the calls must read and write."""
        cache = self._total(self.spec.cache_entries, rows) * Inputs(self.precision).cache_dtype.itemsize
        return 4 * self._total(self.spec.floats, rows) + self.weight_bytes + cache

    def _total(self, count: Callable[..., int], rows: int) -> int:
        return sum(count(**sizes) for sizes in self.spec.in_model(self.config, rows))


def _nbytes(weights: Any) -> int:
    """A custom `pack` may return an array, several in a tuple, or something that we cannot weigh."""
    return sum(map(_nbytes, weights)) if isinstance(weights, tuple | list) else getattr(weights, "nbytes", 0)


def settle(team: int) -> None:
    """Let the last rival's threads go to sleep, and our team, which makes way for them, come back to full size."""
    sleep(REST)
    while threads.run(team, lambda: threads.team.size) < team:
        sleep(REST)


def race(rivals: Mapping[str, Workload], rows: int, team: int) -> dict[str, float]:
    """Each rival's median seconds, on a team of this many threads."""
    calls = {name: threads.run(team, workload.prepare, rows) for name, workload in rivals.items()}
    seconds: dict[str, list[float]] = {name: [] for name in rivals}
    for _, name in itertools.product(range(ROUNDS), rivals):
        settle(team)
        seconds[name] += threads.run(team, _turn, calls[name])
    return {name: statistics.median(samples) for name, samples in seconds.items()}


def _turn(call: Callable[[], None]) -> list[float]:
    times = [perf_counter()]
    while times[-1] - times[0] < TURN:
        call()
        times.append(perf_counter())
    return np.diff(times).tolist()
