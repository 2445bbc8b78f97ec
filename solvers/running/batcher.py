"""Where the samples' calls meet. Each sample runs in a thread, and posts its prompts and its result to one inbox.

The caller's thread does all the rest, in one loop: read the inbox, step the engines, hand back the replies. So
sixty-four solvers that each wait for one reply make one batch of sixty-four, and none of them knows.
A model on a server has a few threads in place of an engine, each of which waits for one request.

It also runs the snippets of scorers and postprocessors. They were written as scripts, and there they take turns, can
set a `signal.alarm`, and can be stopped by Ctrl-C.
"""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.pool import ThreadPool
from queue import Empty, SimpleQueue
from typing import NamedTuple, TypeVar

from metalchat_ref.generation.options import SamplingOptions
from metalchat_ref.generation.request import Completion
from metalchat_ref.model.scheduler import MAX_NUM_SEQS
from solvers.calls import Prompt
from solvers.planning.models import Models
from solvers.planning.remote import CONCURRENCY
from solvers.reading.rows import Row
from solvers.results.lines import from_line, to_lines
from solvers.running.engines import Engines
from solvers.sample import Trial, score, solve
from solvers.task import Task

T = TypeVar("T")
Save = Callable[[dict[Trial, list[str]]], None]  # takes the lines of some trials


class Work(NamedTuple):
    trial: Trial
    row: Row
    stored: list[str] | None = None  # its lines, if it has its replies and needs only scoring


@dataclass
class Progress:
    total: int
    done: int = 0
    tokens: int = 0
    running: dict[Trial, None] = field(default_factory=dict)  # oldest first


Watch = Callable[[Progress], object]


@dataclass
class GenerateCall:
    future: Future
    model: str
    prompt: Prompt
    options: SamplingOptions


@dataclass
class SnippetCall:
    future: Future
    function: Callable[[], object]


@dataclass
class TrialDone:
    trial: Trial
    lines: list[str]


Message = GenerateCall | SnippetCall | TrialDone | BaseException


class Batcher:
    def __init__(self, tasks: dict[str, Task], models: Models, progress: Progress, save: Save) -> None:
        self.tasks = tasks
        self.models = models
        self.progress = progress
        self.save = save
        self.engines = Engines()
        self.pools = {name: ThreadPool(CONCURRENCY) for name in models.servers}  # daemons, as below
        self.inbox: SimpleQueue[Message] = SimpleQueue()
        self.unanswered: set[Future] = set()
        self.closed = False

    def run(self, work: list[Work], watch: Watch = id) -> None:
        """Run the trials, and call `watch` after each step."""
        waiting = deque(work)
        try:
            for _ in range(min(MAX_NUM_SEQS, len(work))):
                # Daemons, and so no ThreadPoolExecutor: a snippet that never returns must not outlast Ctrl-C.
                threading.Thread(target=self._work, args=[waiting], daemon=True).start()
            while self.progress.done < self.progress.total:
                for message in self._receive():
                    self._handle(message)
                tokens = self.engines.step()
                self.progress.tokens += tokens
                watch(self.progress)
        except KeyboardInterrupt:
            self._receive()  # to keep what has finished
            raise
        finally:
            self._close()

    def _receive(self) -> list[Message]:
        """Empty the inbox, and save the finished trials. With nothing else to do, wait a moment for a message."""
        messages = []
        with suppress(Empty):
            for _ in range(self.inbox.qsize() or 1):
                messages.append(self.inbox.get(timeout=0 if self.engines.requests else 0.1))
        finished = {message.trial: message.lines for message in messages if isinstance(message, TrialDone)}
        self.save(finished)
        self.progress.done += len(finished)
        for trial in finished:
            del self.progress.running[trial]
        return messages

    def _handle(self, message: Message) -> None:
        match message:
            case GenerateCall(reply, name) if name in self.pools:
                ask = partial(self._ask_server, message)
                self.pools[name].apply_async(ask, callback=reply.set_result, error_callback=reply.set_exception)
            case GenerateCall():
                model = self.models.load(message.model)  # if this fails, so does the run
                self.engines.submit(model, message.prompt, message.options, message.future)
            case SnippetCall():
                try:
                    message.future.set_result(message.function())
                except KeyboardInterrupt:
                    raise
                except BaseException as error:  # even `exit()` fails only its sample
                    message.future.set_exception(error)
            case BaseException():
                raise message

    def _close(self) -> None:
        self.closed = True
        self.engines.cancel()
        for pool in self.pools.values():
            pool.terminate()
        for future in list(self.unanswered):
            if not future.done():
                future.set_exception(RuntimeError("the run has ended"))

    # What follows runs in other threads: a server's, and the samples'.

    def _ask_server(self, call: GenerateCall) -> Completion | list[float]:
        reply = self.models.servers[call.model].answer(call.prompt, call.options)
        if isinstance(reply, Completion):
            self.progress.tokens += len(reply.tokens)
        return reply

    def _work(self, waiting: deque[Work]) -> None:
        while not self.closed:
            try:
                work = waiting.popleft()
            except IndexError:
                return
            self.progress.running[work.trial] = None
            try:
                self.inbox.put(TrialDone(work.trial, self._run_sample(work)))
            except BaseException as error:  # not one that a sample can record; unheard, it would hang the run
                self.inbox.put(error)

    def _run_sample(self, work: Work) -> list[str]:
        task = self.tasks[work.trial.task]
        models = {role: partial(self._submit, name) for role, name in task.models.items()}
        if work.stored:
            results = [from_line(line, work.row) for line in work.stored]
        else:
            results = solve(task, work.trial, work.row, models, self._run_snippet)
        return to_lines([score(task, result, models, self._run_snippet) for result in results], work.row)

    def _submit(self, model: str, prompt: Prompt, options: SamplingOptions) -> Future[Completion]:
        call = GenerateCall(self._future(), model, prompt, options)
        self.inbox.put(call)
        return call.future

    def _run_snippet(self, function: Callable[[], T]) -> T:
        call = SnippetCall(self._future(), function)
        self.inbox.put(call)
        return call.future.result()

    def _future(self) -> Future:
        future: Future = Future()
        future.set_running_or_notify_cancel()  # from now on no snippet can cancel it
        future.add_done_callback(self.unanswered.discard)
        self.unanswered.add(future)
        if self.closed:
            raise RuntimeError("the run has ended")
        return future
