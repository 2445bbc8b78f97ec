"""Where the samples' calls meet. Any thread may hand in a prompt; one thread feeds them to the engines and steps.

So sixty-four solvers that each wait for one reply make one batch of sixty-four, and none of them knows.
"""

import threading
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any

from metalchat_ref.errors import InputError
from solvers.calls import Prompt
from solvers.running.models import LanguageModel


class Batcher:
    def __init__(self, sources: dict[str, LanguageModel | str], loading: dict[str, Any]) -> None:
        self.sources, self.loading = dict(sources), loading
        self.inbox: SimpleQueue = SimpleQueue()
        self.running: dict[Future, tuple[LanguageModel, Any]] = {}
        self.tokens = 0  # generated so far
        self.ended: BaseException | None = None  # why no call is answered any more
        self.lock = threading.Lock()  # no call enters the inbox after the last was taken out
        self.thread = threading.Thread(target=self._serve, name="batcher", daemon=True)
        self.thread.start()

    def submit(self, name: str, prompt: Prompt, options: dict[str, Any]) -> Future:
        future: Future = Future()
        future.set_running_or_notify_cancel()  # from now on only this class settles it
        with self.lock:
            if self.ended:
                raise self.ended
            self.inbox.put((future, name, prompt, options))
        return future

    def close(self) -> None:
        """Drop the open calls. The models are left idle, ready for whoever uses them next."""
        with self.lock:
            self.ended = self.ended or RuntimeError("the run has ended")
            self.inbox.put(None)
        if self.running:  # else it is idle, or loading a model, and Ctrl-C should not wait for that
            self.thread.join()

    def _serve(self) -> None:
        taken: list[Future] = []
        try:
            while not self.ended:
                while (not self.running or not self.inbox.empty()) and (call := self.inbox.get()):
                    taken = [call[0]]
                    self._admit(*call)
                if not self.ended:
                    self._step()
        except BaseException as error:  # a model that does not load or step fails the run, not one sample
            with self.lock:
                self.ended = error
        for model, request in self.running.values():
            model.cancel(request)
        waiting = [self.inbox.get() for _ in range(self.inbox.qsize())]
        for future in [*taken, *self.running, *(call[0] for call in waiting if call)]:
            if not future.done():
                future.set_exception(self.ended)

    def _admit(self, future: Future, name: str, prompt: Prompt, options: dict[str, Any]) -> None:
        model = self.sources[name]
        if isinstance(model, str):
            from metalchat_ref.loading import load

            model = self.sources[name] = load(model, **self.loading)
        try:
            self.running[future] = model, model.submit(prompt, **options)
        except InputError as error:  # a prompt past the context, for one
            future.set_exception(error)

    def _step(self) -> None:
        before = sum(len(request.tokens) for _, request in self.running.values())
        for model in {id(model): model for model, _ in self.running.values()}.values():
            model.step()
        self.tokens += sum(len(request.tokens) for _, request in self.running.values()) - before
        for future, (_, request) in list(self.running.items()):
            if request.done:
                del self.running[future]
                try:
                    future.set_result(request.result())
                except Exception as error:
                    future.set_exception(error)
