"""Samples on a Dask cluster. Each worker loads its own models, and runs chunks of trials as one machine would.

Seeds do not depend on where a trial runs, so neither do results. Dask gives a dead worker's chunks to the others.
"""

import pickle
import threading
from concurrent.futures import CancelledError
from functools import lru_cache
from queue import Empty, SimpleQueue

from metalchat_ref.errors import InputError
from metalchat_ref.loading import identify
from solvers.planning.models import Models
from solvers.planning.plan import Plan
from solvers.running.batcher import Batcher, Progress, Save, Watch, Work
from solvers.sample import Trial
from solvers.task import Task

CHUNK = 32  # the most trials in a chunk: enough for a batch, and little to lose with a worker
_lock = threading.Lock()


def run_on_cluster(address: str, plan: Plan, work: list[Work], progress: Progress, save: Save, watch: Watch) -> None:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError('--cluster needs Dask: run `pip install ".[cluster]"` in the project\'s folder') from None
    if (kernels := plan.models.options.get("kernels")) and kernels.describe()["replaced"]:
        raise InputError("kernels of your own cannot be sent to a cluster")
    if plan.models.servers:
        raise InputError("a cluster runs only local models; NAME@URL needs none")
    try:
        run = pickle.dumps((plan.tasks, plan.models, plan.spec.models))
    except (TypeError, AttributeError, pickle.PicklingError):
        raise InputError("a loaded model cannot be sent to a cluster; give its name") from None

    with Client(address, set_as_default=False) as client:
        size = max(1, min(CHUNK, len(work) // (2 * max(1, sum(client.nthreads().values())))))
        chunks = [pickle.dumps(work[start : start + size]) for start in range(0, len(work), size)]
        futures = client.map(run_chunk, chunks, run=client.submit(bytes, run), pure=False)
        finished: SimpleQueue = SimpleQueue()
        for future in futures:
            future.add_done_callback(finished.put)
        while progress.done < progress.total:
            watch(progress)
            try:
                future = finished.get(timeout=0.1)
                results, tokens = future.result()
            except Empty:
                continue
            except (KilledWorker, CancelledError) as error:
                raise OSError(f"the cluster at {address} failed: {error}") from None
            future.release()  # or Dask would compute it again when its worker dies
            progress.tokens += tokens
            save(results)
            progress.done += len(results)


def run_chunk(chunk: bytes, run: bytes) -> tuple[dict[Trial, list[str]], int]:
    """On a worker: the lines of each trial, and the number of tokens generated."""
    with _lock:
        tasks, models = _unpack(run)
    work = pickle.loads(chunk)
    results: dict[Trial, list[str]] = {}
    progress = Progress(len(work))
    Batcher(tasks, models, progress, results.update).run(work)
    return results, progress.tokens


@lru_cache(maxsize=1)  # so a worker's models stay loaded from one chunk to the next
def _unpack(run: bytes) -> tuple[dict[str, Task], Models]:
    tasks, models, expected = pickle.loads(run)
    for name, source in models.sources.items():
        if name not in expected or not isinstance(source, str):
            continue
        if not identify(source, revision=models.options_for(name).get("revision")).items() <= expected[name].items():
            raise InputError(f"a worker's copy of {name} differs from the one where the run was started")
    return tasks, models
