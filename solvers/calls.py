"""`model.predict`, as solvers and judges see it. Read `running/batcher.py` for where a call goes.

A call's seed depends on which call it is (run, task, sample, trial, number) and never on when it is made. So order,
batching and `--limit` change no reply, and two calls with the same prompt still differ.
"""

import asyncio
import hashlib
import json
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from metalchat_ref.generation.chat import Verbatim
from solvers.dtypes import ChatCompletionInput, ModelResponse, ModelUsage, Record, as_item, chat_messages, chat_output

Prompt = str | list[dict[str, str]]
CUT = ("length", "context")  # the finish reasons of a reply that had more to say


@dataclass
class Calls:
    """The model calls of one trial of one sample."""

    submit: Callable[[str, Prompt, dict[str, Any]], Future]  # (model's name, prompt, options) -> a future Completion
    sampling: dict[str, Any]
    identity: tuple
    models: dict[str, str]  # a key in the task -> the model's name; "" is the model under test
    config: dict[str, Any]
    made: list[tuple[Prompt, Future]] = field(default_factory=list)
    numbers: Iterator[int] = field(default_factory=count)

    def start(self, key: str, prompt: Prompt, **options: Any) -> Future:
        which = json.dumps([self.sampling["seed"], *self.identity, next(self.numbers)])
        seed = int.from_bytes(hashlib.sha256(which.encode()).digest()[:8]) >> 1
        if not isinstance(prompt, str):
            # What a model wrote keeps its control tokens when it is sent back. Any other text stays text.
            written = {completion.text for _, completion in self.finished()}
            for message in prompt:
                if message["role"] == "assistant" and message["content"] in written:
                    message["content"] = Verbatim(message["content"])
        future = self.submit(self.models[key], prompt, self.sampling | options | {"seed": seed})
        self.made.append((prompt, future))
        return future

    def finished(self) -> list[tuple[Prompt, Any]]:
        return [(prompt, future.result()) for prompt, future in self.made if future.done() and not future.exception()]

    def direct_ios(self) -> list[Record]:
        return [_logged(prompt, completion) for prompt, completion in self.finished()]


def _logged(prompt: Prompt, completion: Any) -> Record:
    """A request and its reply, as a hosted model's would be logged."""
    request = {"prompt" if isinstance(prompt, str) else "messages": prompt}
    reply = {"choices": [{"message": {"role": "assistant", "content": completion.text}}]}
    sent, received = {"body": json.dumps(request)}, {"body": json.dumps(reply), "status_code": 200, "headers": {}}
    return Record(**{"direct_input": Record(**sent), "direct_output": Record(**received)})


def response_of(completion: Any) -> ModelResponse:
    usage = ModelUsage(num_prompt_tokens=completion.prompt_tokens, num_completion_tokens=len(completion.tokens))
    output = chat_output(completion.text, usage)
    return ModelResponse(raw_output=output, items=[as_item({"role": "assistant", "content": completion.text})])


@dataclass
class Predictor:
    calls: Calls
    key: str = ""

    def predict(self, items: Any, sample: Any = None) -> Any:
        """The model's `ModelResponse` to a list of messages. In an `async def`, await it."""
        if isinstance(items, ChatCompletionInput):
            items = items.messages
        if isinstance(items, str):
            items = [{"role": "user", "content": items}]
        messages = chat_messages([as_item(item) for item in items])
        future = self.calls.start(self.key, [{"role": each.role, "content": each.content} for each in messages])

        async def wait() -> ModelResponse:
            return response_of(await asyncio.wrap_future(future))

        return wait() if in_event_loop() else response_of(future.result())


def in_event_loop() -> bool:
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False
