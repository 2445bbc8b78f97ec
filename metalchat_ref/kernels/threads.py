"""A thread pool for kernels. `@parallel` shares out a loop, and `with limit(n):` says among how many threads.

    @parallel
    def double(jobs, x):
        for i in jobs:
            x[i] *= 2

    double(len(x), x)

The caller posts the function on a *board*, where each thread has a row, and then runs it too. Each thread does its own
equal part of the jobs, and then *steals* what is left of the others' parts. The caller waits only for the workers that
have begun, so one that is slow, asleep or missing costs no more than its help. `simd/atomics.py` has the words.
"""

import math
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numba
import numpy as np

from metalchat_ref.errors import check_int
from metalchat_ref.kernels.arrays import aligned, keep_freed_memory
from metalchat_ref.kernels.readahead import expected, read_ahead
from metalchat_ref.kernels.simd.atomics import (
    closure,
    compare_exchange,
    fetch_add,
    load_acquire,
    pause,
    reraise,
    run_closure,
    store_release,
    yield_cpu,
)
from metalchat_ref.kernels.simd.jit import compile_copy, inline, jit

Jobs = Iterator[int]

# The columns of the board. TAKEN counts the jobs begun in that thread's part, and has 128 bytes of cache to itself.
STATE, ENTRY, ARGUMENTS, ERROR, TAKEN, COLUMNS = 0, 1, 2, 3, 16, 32
IDLE, POSTED, RUNNING = range(3)  # a worker's states. Only in RUNNING may it touch anything but its STATE
CHUNKS = 64  # a part is taken in at most this many steps, since each makes the CPU wait for its writes
PATIENCE = 2000  # looks before a worker sleeps: under a millisecond, which outlasts the Python between two tokens
SPINS = 3000  # looks, some 0.05 ms, before the caller offers its CPU: a busy neighbour would keep it for milliseconds


@inline
def partition(count: int, part: int, parts: int) -> tuple[int, int]:
    """The start and end of one of several equal parts of `count` things."""
    return count * part // parts, count * (part + 1) // parts


@jit
def _claim(thread: int, board: np.ndarray, count: int) -> Jobs:
    """The jobs that this thread gets. They mostly follow one another, so it can prefetch for the next."""
    chunk = count // (len(board) * CHUNKS) + 1
    for turn in range(len(board)):
        owner = (thread + turn) % len(board)
        start, end = partition(count, owner, len(board))
        while True:
            first = start + fetch_add(board, (owner, TAKEN), chunk)
            if first >= end:
                break
            for job in range(first, min(first + chunk, end)):  # noqa: UP028  (numba has no `yield from`)
                yield job


@inline
def _fork_join(board: np.ndarray, entry: int, arguments: int) -> None:
    """The caller's side, as thread 0. Ctrl-C cannot interrupt compiled code, so the workers always end up IDLE."""
    for thread in range(len(board)):
        board[thread, ENTRY] = entry
        board[thread, ARGUMENTS] = arguments
        board[thread, ERROR] = 0
        board[thread, TAKEN] = 0
    for worker in range(1, len(board)):
        store_release(board, (worker, STATE), POSTED)
    board[0, ERROR] = run_closure(entry, arguments, 0)
    for worker in range(1, len(board)):
        compare_exchange(board, (worker, STATE), POSTED, IDLE)  # no job is left for one that has not begun
        looks = 0
        while load_acquire(board, (worker, STATE)) == RUNNING:
            looks += 1
            pause()
            if looks > SPINS:  # the worker has lost its CPU, perhaps to us
                yield_cpu()
    for thread in range(len(board)):
        reraise(board[thread, ERROR])


def _serve(board: np.ndarray, worker: int, expected: np.ndarray) -> None:
    """A worker's side: run whatever is posted, and return when nothing has been for a while."""
    state = (worker, STATE)
    progress = np.zeros(2, np.int64)
    looks = 0
    while looks < PATIENCE:
        if load_acquire(board, state) == POSTED and compare_exchange(board, state, POSTED, RUNNING):
            board[worker, ERROR] = run_closure(board[worker, ENTRY], board[worker, ARGUMENTS], worker)
            store_release(board, state, IDLE)
            looks = 0
        if not read_ahead(expected, worker, progress):
            yield_cpu()  # on a busy machine, better to lose the CPU here than in the middle of a job
            looks += 1


def _launch(board: np.ndarray, count: int, grain: int, args: tuple) -> None:
    """Each kernel has a copy of this, in which `body` is its function."""
    board = board[: max(count // grain, 1)]
    entry, arguments = closure(body, _claim, (board, count) + args)  # type: ignore[name-defined]  # noqa: F821
    _fork_join(board, entry, arguments)


@cache
def _compiled_serve() -> Callable[[np.ndarray, int, np.ndarray], None]:
    return compile_copy(_serve, "serve").compile((numba.int64[:, ::1], numba.int64, numba.int64[::1]))


class Pool:
    """The workers and their board. One caller at a time may use it."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.rows = aligned((numba.config.NUMBA_NUM_THREADS, COLUMNS), np.int64, huge=False)
        self.started: list[SimpleQueue[None]] = []  # each worker's alarm: it sleeps until there is something in it
        self.resize(1)

    def resize(self, threads: int) -> None:
        for worker in range(len(self.started) + 1, threads):
            alarm: SimpleQueue[None] = SimpleQueue()
            threading.Thread(target=self._live, args=(worker, alarm), name=f"kernels-{worker}", daemon=True).start()
            self.started.append(alarm)
        self.threads = threads
        self.board = self.rows[:threads]
        self.alarms = self.started[: threads - 1]

    def _live(self, worker: int, alarm: SimpleQueue[None]) -> None:
        while True:
            alarm.get()
            _compiled_serve()(self.rows, worker, expected)


pool = Pool()
if hasattr(os, "register_at_fork"):  # a forked child has none of the workers, nor the thread that may hold the lock
    os.register_at_fork(after_in_child=pool.__init__)  # type: ignore[misc]


class parallel:
    """Compiles `function(jobs, *args)`, to be called as `function(count, *args)`.

    Several threads run it at once, and their loops over `jobs` together take each number below `count` once. What
    comes before the loop is each thread's own. Our kernels are kept on disk, in one file for each dtype of their first
    argument: no other may vary, or processes that compile at once could mix them up.
    """

    def __init__(self, function: Callable[..., None], grain: int = 1) -> None:
        self.body = jit(function)
        self.grain = grain  # the fewest jobs that are worth a thread
        self.variants: dict[np.dtype | None, Callable[..., None]] = {}

    def __call__(self, count: int, *args: Any) -> None:
        dtype = getattr(args[0], "dtype", None)
        launch = self.variants.get(dtype) or self._compile(dtype)
        with pool.lock:
            for alarm in pool.alarms:
                if alarm.empty():
                    alarm.put(None)
            launch(pool.board, count, self.grain, args)

    def _compile(self, dtype: np.dtype | None) -> Callable[..., None]:
        _compiled_serve()  # not left to a worker, which might hold numba's lock during a fork
        self.variants[dtype] = compile_copy(
            _launch, f"{self.body.__module__}.{self.body.__name__}.{dtype}", body=self.body
        )
        return self.variants[dtype]


def parallel_if_many(function: Callable[..., None]) -> parallel:
    """`parallel`, for jobs so light that a few are done before their data could reach another core."""
    return parallel(function, grain=16)


@contextmanager
def limit(threads: int) -> Iterator[None]:
    """In this block, kernels use up to this many threads, and so does a `prange`. Outside any, kernels use one.

    Callers take turns, so that each has all of the CPUs, and no op is ever called twice at once.
    """
    keep_freed_memory()
    with pool.lock:
        ours, numbas = pool.threads, numba.get_num_threads()
        try:
            numba.set_num_threads(threads)
            pool.resize(threads)
            yield
        finally:
            pool.resize(ours)
            numba.set_num_threads(numbas)


def available(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The CPUs that this process may use: numba's count, which follows affinity, or a container's quota if less.

    Slow cores count too, since they take only the jobs that they have time for.
    """
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # cgroups 2 and 1
        if (cgroup / files[0]).exists():
            quota, period = " ".join((cgroup / name).read_text() for name in files).split()
            if quota.isdigit():
                return min(numba.config.NUMBA_NUM_THREADS, math.ceil(int(quota) / int(period)))
    return numba.config.NUMBA_NUM_THREADS


def resolve(threads: int | None) -> int:
    """The thread count that a user asked for, checked; `available()` if they did not ask."""
    return available() if threads is None else check_int("threads", threads, 1, numba.config.NUMBA_NUM_THREADS)
