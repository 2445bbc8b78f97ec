"""Samples on a Dask cluster. Each worker loads its own models, and runs chunks of trials as one machine would.

Seeds do not depend on where a trial runs, so neither do results. Dask gives a dead worker's chunks to the others.
"""

import pickle
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from queue import Empty, SimpleQueue
from typing import Any
from uuid import uuid4

from metalchat_ref.errors import InputError
from metalchat_ref.loading import identify
from solvers.reading.plan import Plan
from solvers.running.batcher import Batcher
from solvers.running.threads import Progress, Save, Work, run_in_threads
from solvers.sample import Job, Trial

CHUNK = 32  # the most trials in a chunk: enough for a batch, and little to lose with a worker
_lock = threading.Lock()
_current: dict[bytes, tuple[dict[str, Job], Batcher]] = {}  # on a worker: the run that it last served


def run_on_cluster(
    address: str, plan: Plan, work: Work, loading: dict, save: Save, progress: Progress, watch: Callable
) -> None:
    """Like `run_in_threads`."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError('--cluster needs Dask: run `pip install ".[cluster]"` in the project\'s folder') from None
    if loading.get("kernels") and loading["kernels"].describe()["replaced"]:
        raise InputError("kernels of your own cannot be sent to a cluster")
    try:
        run = pickle.dumps((uuid4(), plan.jobs, plan.models.sources, loading, plan.identity["models"]))
    except (TypeError, pickle.PicklingError):
        raise InputError("a loaded model cannot be sent to a cluster; give its name") from None

    with Client(address, set_as_default=False) as client:
        size = max(1, min(CHUNK, len(work) // (2 * max(1, sum(client.nthreads().values())))))
        chunks = [pickle.dumps(work[start : start + size]) for start in range(0, len(work), size)]
        remaining = set(client.map(run_chunk, chunks, run=client.submit(bytes, run), pure=False))
        finished: SimpleQueue = SimpleQueue()
        for future in remaining:
            future.add_done_callback(finished.put)
        while remaining:
            watch(progress)
            try:
                future = finished.get(timeout=0.1)
                results, tokens = future.result()
            except Empty:
                continue
            except (KilledWorker, CancelledError) as error:
                raise OSError(f"the cluster at {address} failed; the same command resumes the run: {error}") from None
            remaining.remove(future)
            progress.tokens += tokens
            for trial, lines in results:
                save(trial, lines)


def run_chunk(chunk: bytes, run: bytes) -> tuple[list[tuple[Trial, list[str]]], int]:
    """On a worker: the lines of each trial, and the tokens generated since the last chunk ended."""
    with _lock:
        if run not in _current:
            while _current:
                _current.popitem()[1][1].close()
            _, jobs, sources, loading, expected = pickle.loads(run)
            for name, source in sources.items():
                if isinstance(source, str) and not identify(source).items() <= expected[name].items():
                    raise InputError(f"a worker's copy of {name} differs from the one where the run was started")
            _current[run] = jobs, Batcher(sources, loading)
        jobs, batcher = _current[run]
    results: list[Any] = []
    run_in_threads(jobs, pickle.loads(chunk), batcher, lambda *each: results.append(each), Progress(0, 0), id)
    tokens, batcher.tokens = batcher.tokens, 0
    return results, tokens
