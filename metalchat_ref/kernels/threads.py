"""Who runs the kernels: one thread of ours, which leads a team of numba's.

numba's threading layers dislike company. `workqueue` aborts the process on concurrent calls, and OpenMP halves its
speed once two threads have each led a team. So every forward pass goes through `run`, which also means that callers
take turns, and that Ctrl-C never interrupts one halfway.
"""

import math
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba

from metalchat_ref.errors import InputError

Result = TypeVar("Result")

SPIN = "3000"  # how long an idle OpenMP thread polls: past the Python between two kernels, short of a time slice


@dataclass
class Team:
    size: int = 1
    worth_sharing: float = math.inf  # bytes of work, below which a kernel stays on one thread


team = Team()
_leader = ThreadPoolExecutor(1, thread_name_prefix="kernels")


def available(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The CPUs that this process may use: numba's count, which follows affinity, or a container's quota if less."""
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # cgroups 2 and 1
        if (cgroup / files[0]).exists():
            quota, period = " ".join((cgroup / name).read_text() for name in files).split()
            if quota.isdigit():
                return min(numba.config.NUMBA_NUM_THREADS, math.ceil(int(quota) / int(period)))
    return numba.config.NUMBA_NUM_THREADS


def resolve(threads: int | None) -> int:
    """The thread count that a user asked for, checked; `available()` if they did not ask."""
    if threads is not None and not 1 <= threads <= numba.config.NUMBA_NUM_THREADS:
        most = numba.config.NUMBA_NUM_THREADS
        raise InputError(f"threads must be from 1 to {most} here, not {threads}; NUMBA_NUM_THREADS sets the limit")
    return threads or available()


@cache
def start() -> int:
    """Load numba's threading layer; return the id of the process that did."""
    ours = "GOMP_SPINCOUNT" not in os.environ
    os.environ.setdefault("GOMP_SPINCOUNT", SPIN)
    numba.get_num_threads()
    if ours:  # OpenMP has read it, and our child processes should not
        del os.environ["GOMP_SPINCOUNT"]
    return os.getpid()


def run(threads: int, function: Callable[..., Result], *args: Any) -> Result:
    """`function(*args)`, on the kernels' thread, with a team of this size."""
    if start() != os.getpid():
        raise RuntimeError("Kernels cannot run after a fork: start workers with multiprocessing's 'spawn' method.")
    if threading.current_thread().name != "kernels_0":
        return _leader.submit(run, threads, function, *args).result()
    if team.size != threads:
        numba.set_num_threads(threads)
        # `workqueue`, numba's fallback without OpenMP or TBB, takes a hundred times as long to wake a team.
        least = 16 << 20 if numba.threading_layer() == "workqueue" else 64 << 10
        team.size, team.worth_sharing = threads, least if threads > 1 else math.inf
    return function(*args)
