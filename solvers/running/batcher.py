"""Where the samples' calls meet. Each sample runs in a thread, and posts its prompts and its result to one inbox.

The caller's thread does all the rest, in one loop: read the inbox, step the engines, hand back the replies. So
sixty-four solvers that each wait for one reply make one batch of sixty-four, and none of them knows.
"""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import Any

from metalchat_ref.errors import InputError
from solvers.calls import Prompt
from solvers.running.models import Models
from solvers.sample import Job, Trial

THREADS = 64  # as many as the engine takes in one batch
Work = list[tuple[Trial, dict]]
Save = Callable[[Trial, list[str]], None]


@dataclass
class Progress:
    total: int
    done: int = 0
    tokens: int = 0
    running: dict[Trial, None] = field(default_factory=dict)  # oldest first


class Batcher:
    def __init__(self, jobs: dict[str, Job], models: Models, progress: Progress, save: Save) -> None:
        self.jobs, self.models, self.progress, self.save = jobs, models, progress, save
        self.inbox: SimpleQueue = SimpleQueue()
        self.unanswered: set[Future] = set()
        self.requests: dict[Future, tuple[Any, Any]] = {}  # the model and request of each call that is in an engine
        self.closed = False

    def run(self, work: Work, watch: Callable = id) -> None:
        """Run the trials, and call `watch` after each step."""
        waiting = deque(work)
        try:
            for _ in range(min(THREADS, len(work))):
                # Daemons, and so no ThreadPoolExecutor: a snippet that never returns must not outlast Ctrl-C.
                threading.Thread(target=self._solve, args=[waiting], daemon=True).start()
            while self.progress.done < self.progress.total:
                self._read_inbox()
                self._step()
                watch(self.progress)
        except KeyboardInterrupt:
            self._read_inbox(stopping=True)  # to keep what has finished
            raise
        finally:
            self.closed = True
            for model, request in self.requests.values():
                model.cancel(request)
            for future in list(self.unanswered):
                if not future.done():
                    future.set_exception(RuntimeError("the run has ended"))

    def _solve(self, waiting: deque) -> None:
        """The life of a sample's thread."""
        while not self.closed:
            try:
                trial, sample = waiting.popleft()
            except IndexError:
                return
            self.progress.running[trial] = None
            try:
                self.inbox.put((trial, self.jobs[trial.task].run(trial, sample, self._post)))
            except BaseException as error:  # not one that a sample can record; unheard, it would hang the run
                self.inbox.put(error)

    def _post(self, name: str, prompt: Prompt, options: dict[str, Any]) -> Future:
        future: Future = Future()
        future.set_running_or_notify_cancel()  # from now on no snippet can cancel it
        future.add_done_callback(self.unanswered.discard)
        self.unanswered.add(future)
        if self.closed:
            raise RuntimeError("the run has ended")
        self.inbox.put((future, name, prompt, options))
        return future

    def _read_inbox(self, stopping: bool = False) -> None:
        with suppress(Empty):
            for _ in range(self.inbox.qsize() or 1):
                match self.inbox.get(timeout=0 if self.requests else 0.1):
                    case BaseException() as failure:
                        raise failure
                    case trial, lines:
                        self.save(trial, lines)
                        self.progress.done += 1
                        del self.progress.running[trial]
                    case future, name, prompt, options if not stopping:
                        model = self.models.load(name)  # if this fails, so does the run
                        try:
                            self.requests[future] = model, model.submit(prompt, **options)
                        except InputError as error:  # a prompt past the context fails only its sample
                            future.set_exception(error)

    def _step(self) -> None:
        """Others may step the same model, so each request is asked whether it is done, whatever `step` returns."""
        before = sum(len(request.tokens) for _, request in self.requests.values())
        for model in {model for model, _ in self.requests.values()}:
            model.step()
        self.progress.tokens += sum(len(request.tokens) for _, request in self.requests.values()) - before
        for future in [future for future, (_, request) in self.requests.items() if request.done]:
            try:
                future.set_result(self.requests.pop(future)[1].result())
            except Exception as error:
                future.set_exception(error)
