"""Tokens a second through the public engine, sampling and scheduling included. `roofline.py` says what is possible.

Prompts are random token ids: the cost of a token does not depend on which it is, and the engine would skip the part
of a prompt that it has seen before. Nothing is drafted: a model answers noise by repeating itself, which would flatter.
"""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

from metalchat_ref.errors import InputError
from metalchat_ref.generation.model import Model


def prefill(model: Model, tokens: int) -> float:
    """The rate for a new prompt, up to and including the choice of the first token."""
    prompt = random_prompt(model, tokens, room=1)
    start = perf_counter()
    model.generate(prompt, max_tokens=1)
    seconds = perf_counter() - start
    model.engine.cache.clear()  # as llama-bench does, so that the next run finds its memory ready
    return tokens / seconds


def decode(model: Model, steps: int, streams: int = 1, depth: int = 1) -> float:
    """The rate at which `streams` sequences of `depth` tokens together write about `steps` more each."""
    with without_drafts(model):
        return _decode(model, steps, streams, depth)


@contextmanager
def without_drafts(model: Model) -> Iterator[None]:
    drafter, model.engine.drafter = model.engine.drafter, None
    try:
        yield
    finally:
        model.engine.drafter = drafter


def _decode(model: Model, steps: int, streams: int, depth: int) -> float:
    # The prompts are not timed, so they are the same at every call: the engine then has them in its cache.
    prompts = [random_prompt(model, depth, room=1 + steps, seed=seed) for seed in range(streams)]
    # A stream may begin writing during the others' prefill, so it gets enough tokens to stay until the end.
    requests = [model.submit(prompt, max_tokens=steps + streams, ignore_eos=True) for prompt in prompts]

    def written() -> int:
        return sum(len(request.tokens) for request in requests)

    while not all(request.tokens or request.done for request in requests):
        model.step()
    before = written()
    start = perf_counter()
    while written() - before < steps * streams and not all(request.done for request in requests):
        model.step()
    rate = (written() - before) / (perf_counter() - start)
    for request in requests:
        model.cancel(request)
        request.result()  # raises if it failed
    return rate


def random_prompt(model: Model, length: int, room: int, seed: int | None = None) -> list[int]:
    """It must leave `room` for the reply: a full context ends a request, and work that was skipped would count."""
    context = model.transformer.context
    if length + room > context:
        raise InputError(f"this takes {length + room} tokens, and the context holds {context}")
    return random.Random(seed).choices(range(model.transformer.config.vocab_size), k=length)
