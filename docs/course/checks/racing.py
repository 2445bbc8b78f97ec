"""How an answer is shown in a real model: a line for yours, and one for ours. Each is timed once, after a warm-up."""

from time import perf_counter

import numpy as np

from metalchat_ref import InputError, load
from metalchat_ref.kernels import NUMBA, attention
from metalchat_ref.workbench import speed

PROMPT = "The three longest rivers in the world are"
TOKENS = 16
PREFILL = 48


def show(label, figures, reply):
    print(f"{label:<9} {figures}   {reply!r}", flush=True)


def timed(function, *args, **keywords):
    """The result, and the seconds that it took."""
    start = perf_counter()
    result = function(*args, **keywords)
    return result, perf_counter() - start


def generate(model, prompt=PROMPT, **options):
    """The reply, and its tokens a second. The warm-up leaves the prompt in the cache, so that is not timed."""
    model.generate(prompt, **options | {"max_tokens": 2})
    reply, seconds = timed(model.generate, prompt, **{"max_tokens": TOKENS} | options)
    return reply.text, len(reply.tokens) / seconds


def race(name, **ops):
    """The model with your ops in place, and with the tuned ones."""
    print(f"Prompt: {PROMPT!r}. Speeds are in tokens a second.")
    for label, kernels in {"yours": NUMBA.replace(**ops), "ours": NUMBA}.items():
        model = load(name, kernels=kernels, draft=False)  # by default only ours would draft
        reply, rate = generate(model)
        show(label, f"prefill {speed.prefill(model, PREFILL):6.0f}   decode {rate:5.1f}", reply)


def as_float32(function):
    """A learner's function may well return float64, which the kernels after it do not take."""
    return lambda *args: np.asarray(function(*args), np.float32)


def as_attention(attend, gather=attention.gather):
    """The engine's `attention` op, from a function `attend(q, k, v, scale)` of one sequence."""

    def op(q, keys, values, layout, scale, window):
        if window:
            raise InputError("this model has a sliding window, which the exercise leaves out")
        mixed = []
        for queries, span in zip(np.split(q, layout.query_start_loc[1:-1]), layout.spans, strict=True):
            k, v = gather(keys, values, span, q.dtype)
            mixed.append(attend(queries.swapaxes(0, 1), k, v, scale).swapaxes(0, 1))
        return np.concatenate(mixed, dtype=np.float32)

    return op
