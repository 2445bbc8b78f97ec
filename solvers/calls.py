"""How solvers and judges call a model. Read `solving/base.py` next, and `running/batcher.py` for where a call goes.

A call's seed depends on its trial, and on which of the trial's calls it is. So the order of samples, batching and
`--limit` change no reply, and two calls with the same prompt still differ. A solver's own threads have no fixed order,
so their calls are numbered apart for each prompt and options: only calls that are equal in both can change places.
"""

import asyncio
import json
import threading
from collections import defaultdict
from collections.abc import Callable, Coroutine, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from typing import Any, NamedTuple, Unpack, cast

from metalchat_ref.errors import InputError, warn_once
from metalchat_ref.files import text_digest
from metalchat_ref.generation.messages import ChatMessage
from metalchat_ref.generation.options import SamplingOptions
from metalchat_ref.generation.request import Completion
from solvers import dtypes
from solvers.dtypes import Item, ModelResponse, Record
from solvers.reading.options import CallOptions
from solvers.reading.section import parse
from solvers.reading.snippets import in_event_loop


class Continuations(NamedTuple):
    """A prompt that asks for no `Completion`, but for a list: the log-probability of each text after the context."""

    context: str
    texts: list[str]


Prompt = str | list[ChatMessage] | Continuations
Submit = Callable[[Prompt, SamplingOptions], Future]  # all that a model has to offer

# A role is a task's place for a model, which a run fills. It is named by the task's key, such as "judge".
UNDER_TEST = ""  # the role of the model under test, which has no key
CUT = ("length", "context")  # the finish reasons of a reply that had more to say
SHOWN = ("name", "tool_calls", "reasoning_content")  # what a model sees of a message, besides its role and content
DATE = datetime(2024, 7, 26)  # today, for every chat template. Llama 3's falls back on the same day.


class Call(NamedTuple):
    prompt: Prompt
    reply: Future[Completion]
    seed: int
    caller: object  # the thread or asyncio task that made it


class ModelClient:
    """The model calls of one trial of one sample."""

    def __init__(self, models: Mapping[str, Submit], sampling: SamplingOptions, trial: tuple) -> None:
        self.models = models  # by role
        self.sampling = sampling
        self.trial = trial
        self.calls: list[Call] = []
        self.thread = threading.current_thread()
        self.counters: dict[tuple, Iterator[int]] = defaultdict(count)
        self.turns: dict[asyncio.AbstractEventLoop, asyncio.Lock] = defaultdict(asyncio.Lock)

    def submit(self, role: str, prompt: Prompt, **options: Unpack[SamplingOptions]) -> Future[Completion]:
        caller = asyncio.current_task() if in_event_loop() else threading.current_thread()
        # The sample's own thread makes its calls in a fixed order. Others race, so theirs go by what they ask.
        series = () if caller is self.thread else (role, json.dumps([prompt, options] if options else prompt))
        which = json.dumps([self.sampling["seed"], *self.trial, *series, next(self.counters[series])])
        seed = int(text_digest(which)[:16], 16) >> 1  # 63 bits
        sampling = self.sampling.copy()
        if role != UNDER_TEST:
            sampling.pop("schema", None)  # a simulated user does not answer in the task's JSON
        if options.get("schema"):
            sampling.pop("stop", None)  # the call's own JSON says where it ends
        reply = self.models[role](prompt, {**sampling, **options, "seed": seed, "now": DATE})
        self.calls.append(Call(prompt, reply, seed, caller))
        return reply

    def logprobs(self, context: str, texts: list[str]) -> list[float]:
        return self.models[UNDER_TEST](Continuations(context, texts), {}).result()

    def answered(self) -> list[tuple[Prompt, Completion]]:
        """The calls so far with their replies, in an order that does not depend on timing."""
        calls = self.calls
        if len({call.caller for call in calls}) > 1:
            calls = sorted(calls, key=lambda call: call.seed)
        return [(x.prompt, x.reply.result()) for x in calls if x.reply.done() and not x.reply.exception()]

    def direct_ios(self) -> list[Record]:
        """Each request and its reply, as a hosted model's would be logged."""
        log = []
        for prompt, completion in self.answered():
            request = {"prompt" if isinstance(prompt, str) else "messages": prompt}
            reply = {"choices": [{"message": {"role": "assistant", "content": completion.text}}]}
            sent = {"body": json.dumps(request)}
            received = {"body": json.dumps(reply), "status_code": 200, "headers": {}}
            log.append(log_entry({"direct_input": sent, "direct_output": received}))
        return log


def log_entry(entry: dict[str, dict]) -> Record:
    return Record(**{side: Record(**fields) if isinstance(fields, dict) else fields for side, fields in entry.items()})


def response_of(completion: Completion) -> ModelResponse:
    usage = dtypes.ModelUsage(num_prompt_tokens=completion.prompt_tokens, num_completion_tokens=len(completion.tokens))
    message = dtypes.AssistantMessage(content=completion.text)
    return ModelResponse(raw_output=dtypes.chat_output(completion.text, usage), items=[message])


@dataclass
class Predictor:
    """A model as a solver holds it."""

    client: ModelClient
    role: str = UNDER_TEST

    def __post_init__(self) -> None:
        self.asked: set[str] = set()
        self.written: list[tuple[Item, Completion]] = []

    def predict(
        self, items: Any, sample: object = None, **keywords: object
    ) -> ModelResponse | Coroutine[None, None, ModelResponse]:
        """The model's response to a list of messages. In an `async def`, await it. The keywords are `CallOptions`."""
        if isinstance(items, dtypes.ChatCompletionInput):
            keywords = items.model_dump(exclude={"messages"}, by_alias=True) | keywords
            items = items.messages
        if isinstance(items, str):
            items = [{"role": "user", "content": items}]
        items = [dtypes.as_item(item) for item in items]
        options = parse(CallOptions, keywords, "predict").options()
        if not in_event_loop():
            return self.respond(items, **options)
        reply = self._submit(items, options)

        async def wait() -> ModelResponse:
            # Replies are handed over in the order of asking. Else timing would decide whose next call comes first.
            async with self.client.turns[asyncio.get_running_loop()]:
                return self._response(await asyncio.wrap_future(reply))

        return wait()

    def respond(self, items: list[Item], **options: Unpack[SamplingOptions]) -> ModelResponse:
        return self._response(self._submit(items, options).result())

    def _submit(self, items: list[Item], options: SamplingOptions) -> Future[Completion]:
        chat = self._chat(items)
        request = json.dumps([chat, options])
        if request in self.asked and not (self.client.sampling | options)["temperature"]:
            warn_once("A solver repeats a call, and greedy replies are all the same: a vote needs a --temperature.")
        self.asked.add(request)
        return self.client.submit(self.role, chat, **options)

    def _response(self, completion: Completion) -> ModelResponse:
        response = response_of(completion)
        self.written.append((response.items[0], completion))
        return response

    def _chat(self, items: list[Item]) -> list[ChatMessage]:
        """The items as OpenAI's clients write them. `generate` refuses what the model's template cannot show."""
        own = {id(item): completion for item, completion in self.written if item["text"] == completion.text}
        chat: list[ChatMessage] = []
        for item in items:
            match item:
                case dtypes.Message() if id(item) in own:  # only this keeps its thought and its control tokens
                    chat.append(own[id(item)].message)
                case dtypes.Message():
                    extras = {key: value for key, value in (item.model_extra or {}).items() if key in SHOWN and value}
                    message = {"role": item.role.value, "content": _content(item.content), **extras}
                    chat.append(cast(ChatMessage, message))
                case dtypes.FunctionCall():
                    if not chat or chat[-1]["role"] != "assistant":
                        chat.append({"role": "assistant", "content": ""})
                    function = {"name": item.name, "arguments": item.arguments}
                    call = {"id": item.call_id, "type": "function", "function": function}
                    chat[-1]["tool_calls"] = [*(chat[-1].get("tool_calls") or []), call]
                case dtypes.FunctionCallOutput():
                    chat.append({"role": "tool", "tool_call_id": item.call_id, "content": _content(item.output)})
                case _:
                    raise InputError(f"an item of type {item.type!r} cannot be shown to a chat model")
        return chat


def _content(content: str | dtypes.Content) -> str:
    for part in [] if isinstance(content, str) else content:
        if part.get("text") is None and not isinstance(part, dtypes.RefusalContent):
            raise InputError(f"a part of type {part.type!r} cannot be shown to the model")
    return str(content)
