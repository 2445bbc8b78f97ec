"""Samples on this machine: a thread each, as many as the engine takes in one batch.

The threads are daemons, which is why they are no ThreadPoolExecutor: a snippet that never returns must not keep the
process alive after Ctrl-C.
"""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue

from solvers.running.batcher import Batcher
from solvers.sample import Job, Trial

THREADS = 64
Work = list[tuple[Trial, dict]]
Save = Callable[[Trial, list[str]], None]


@dataclass
class Progress:
    total: int
    done: int
    tokens: int = 0
    running: dict[Trial, None] = field(default_factory=dict)  # oldest first


def run_in_threads(
    jobs: dict[str, Job], work: Work, batcher: Batcher, save: Save, progress: Progress, watch: Callable
) -> None:
    """Run the trials. Only the calling thread saves, and it calls `watch` at least ten times a second."""
    waiting = deque(work)
    finished: SimpleQueue = SimpleQueue()

    def serve() -> None:
        while True:
            try:
                trial, sample = waiting.popleft()
            except IndexError:
                return
            progress.running[trial] = None
            lines = jobs[trial.task].run(trial, sample, batcher.submit)
            if batcher.ended:
                return  # its calls were dropped: whatever the snippet made of that is no result
            finished.put((trial, lines))
            del progress.running[trial]

    remaining = len(work)
    try:
        for _ in range(min(THREADS, remaining)):
            threading.Thread(target=serve, daemon=True).start()
        while remaining:
            try:
                save(*finished.get(timeout=0.1))
                remaining -= 1
            except Empty:
                if batcher.ended:
                    raise batcher.ended from None
            progress.tokens = batcher.tokens
            watch(progress)
    except KeyboardInterrupt:
        for _ in range(finished.qsize()):
            save(*finished.get())
        raise
    finally:
        waiting.clear()
