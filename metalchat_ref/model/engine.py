"""The only loop that runs the model. Each `step` is one forward pass over whatever is to be done, for everyone:

    schedule the requests -> forward -> hand each its logits

The engine knows token ids only. What to do with logits is a request's business: `basic.py` keeps them, and
`generation/request.py` samples from them. Read those next.
"""

import signal
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Protocol

import numpy as np

from metalchat_ref.errors import InputError
from metalchat_ref.kernels import threads
from metalchat_ref.model.batch import Batch, Chunk
from metalchat_ref.model.cache import KVCache
from metalchat_ref.model.config import Config
from metalchat_ref.model.scheduler import Drafter, Request, Scheduler


class CausalLM(Protocol):
    config: Config
    threads: int

    def forward(self, batch: Batch, cache: KVCache) -> np.ndarray: ...


class Engine:
    def __init__(self, transformer: CausalLM, cache: KVCache, drafter: Drafter | None = None) -> None:
        self.transformer = weakref.proxy(transformer)  # it holds us; a cycle would keep dropped weights in memory
        self.cache = cache
        self.drafter = drafter
        self.scheduler = Scheduler(cache, transformer.config.vocab_size)
        self._lock = FairLock()

    def submit(self, request: Request) -> None:
        self.scheduler.waiting.append(request)

    def step(self) -> list[Request]:
        """One forward pass. Returns the requests that have ended. Any thread may call it."""
        with interrupt_deferred(), self._lock:
            plan = self.scheduler.schedule(self.drafter)
            if plan:
                batch = Batch(list(plan.values()))
                with threads.limit(self.transformer.threads):
                    logits = self.transformer.forward(batch, self.cache)
                for request, chunk in plan.items():
                    self._advance(request, chunk, logits[: chunk.num_logits])
                    logits = logits[chunk.num_logits :]
            return self.scheduler.pop_ended()

    def run(self, requests: Iterable[Request]) -> None:
        """Submit them, and step until all are done. Leaving early cancels the rest."""
        requests = list(requests)
        try:
            for request in requests:
                self.submit(request)
            for request in requests:
                while not request.done:
                    self.step()
        finally:
            for request in requests:
                request.cancel()

    def _advance(self, request: Request, chunk: Chunk, logits: np.ndarray) -> None:
        """Hand over the rows (num_logits, V), and keep the keys and values of the tokens that turn out to be real.

        chunk.tokens     the  night  train  to      the history's last token, and a draft of three
        its row chooses  night train from   -       so "to" was wrong: its row is void, and it is not committed
        """
        start = request.page_table.length
        known = len(request.history)
        for row in logits:
            was_read = chunk.tokens[request.position - start]
            if request.done or was_read != request.history[request.position]:
                break
            try:
                request.advance(row)
                request.position += 1
            except Exception as error:  # it is this request's alone; the others go on
                request.error = error
                request.finish_reason = "error"
        self.cache.commit(request.page_table, chunk.tokens[: request.position - start])
        request.adapt(drafted=max(start + len(chunk.tokens) - known, 0), accepted=max(request.position - known, 0))


class FairLock:
    """With a plain lock, a thread that steps in a loop would take it back at once, and starve the others."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._next_in_line = threading.Lock()
        self._owner: int | None = None

    def __enter__(self) -> None:
        if self._owner == threading.get_ident():
            raise InputError("a sampler, scanner or kernel runs inside the model's step, so it cannot call that model")
        with self._next_in_line:
            self._lock.acquire()
        self._owner = threading.get_ident()

    def __exit__(self, *error: object) -> None:
        self._owner = None
        self._lock.release()


@contextmanager
def interrupt_deferred() -> Iterator[None]:
    """Ctrl-C waits for the end of the block, so that it leaves no request half advanced. A second one does not."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    is_pressed = False

    def note(*_: object) -> None:
        nonlocal is_pressed
        is_pressed = True
        signal.signal(signal.SIGINT, handler)

    signal.signal(signal.SIGINT, note)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
    if is_pressed:
        handler(signal.SIGINT, None)
