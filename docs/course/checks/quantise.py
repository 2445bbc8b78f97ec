"""Any steps will do that keep each weight within half a step of 1/127 of its group's largest."""

import numpy as np
from checks.comparing import Wrong, attempt, floats, normal, report
from checks.racing import generate, show
from numba import njit

from metalchat_ref import load
from metalchat_ref.generation.likelihood import kl_divergence
from metalchat_ref.kernels import NUMBA, threads

RAMP = np.linspace(0, 1, 32, dtype=np.float32)
CASES = [
    {"w": floats([RAMP])},
    {"w": floats([0.25 - RAMP])},
    {"w": floats([0 * RAMP])},
    {"w": floats([RAMP, 100 * RAMP])},
    {"w": floats([[*RAMP, *(20 * RAMP)]])},
    {"w": normal(7, 96)},
]
TEXT = "The river rises in the hills, flows past three towns and an old mill, and reaches the sea."


def fault(w, result):
    """What is wrong with this result, if anything."""
    if isinstance(result, Exception):
        return str(result) if isinstance(result, Wrong) else "Hint: give the steps a last axis of length 1 to divide."
    shapes = [w.shape, (len(w), w.shape[1] // 32)]
    if not isinstance(result, tuple) or [getattr(part, "shape", None) for part in result] != shapes:
        return f"Likely mistake: it must return two arrays, of the shapes {shapes[0]} and {shapes[1]}."
    integers, steps = result
    if integers.dtype != np.int8:
        return f"Likely mistake: the integers are {integers.dtype}, which saves no memory. Make them int8."
    groups = w.reshape(len(w), -1, 32)
    finest = np.abs(groups).max(axis=-1) / 127
    slack = finest.max(axis=-1, keepdims=True) / 126 + 1e-20  # ours rounds each step up, to store it in 8 bits
    restored = integers.reshape(groups.shape) * steps[..., None]
    if (np.abs(restored - groups) <= 0.501 * (finest + slack)[..., None]).all():
        return None
    if (finest == 0).any():
        return "Likely mistake: a group of zeros has a step of 0, and 0 / 0 is NaN."
    if (np.abs(steps) < 0.999 * finest).any():
        return (
            "Likely mistake: the largest magnitude does not fit in 127 steps. Take `abs`, and divide by 127, not 128."
        )
    if (np.abs(steps) > finest + slack).any():
        return "Likely mistake: a step is too coarse. Each group of 32 has its own: its largest magnitude over 127."
    return "Likely mistake: `astype` cuts towards zero. Round to the nearest integer first, with `np.rint`."


def check(work):
    for case in CASES:
        result = attempt(work.quantise, case)
        if advice := fault(case["w"], result):
            raise Wrong(report(case, {"yours": result}, advice))


@njit(fastmath=True)  # which lets the compiler spread a sum over the lanes
def dot(a, b):
    total = np.float32(0)
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@threads.parallel
def multiply(jobs, x, integers, steps, out):
    """A job is one output. Its weights come from memory as bytes, and become floats in the CPU's cache."""
    row = np.empty(x.shape[1], np.float32)
    for n in jobs:
        for g in range(steps.shape[1]):
            step, source, target = steps[n, g], integers[n, 32 * g :], row[32 * g :]
            for i in range(32):
                target[i] = source[i] * step
        for t in range(len(x)):
            out[t, n] = dot(x[t], row)


def run(work, name):
    def pack(w):
        integers, steps = work.quantise(w)
        return np.ascontiguousarray(integers, np.int8), np.ascontiguousarray(steps, np.float32)

    def matmul(x, packed):
        integers, steps = packed
        out = np.empty((len(x), len(integers)), np.float32)
        multiply(len(integers), np.ascontiguousarray(x), integers, steps, out)
        return out

    matmul.pack = pack
    print("Your integers run in a plain numba loop, and ours in the tuned kernel. KL is the mean over one sentence.")
    print("Ours also rounds its steps and its inputs to 8 bits, so it is smaller and faster, and may have more KL.")
    ways = {"16 bits": {}, "yours": {"kernels": NUMBA.replace(matmul=matmul)}, "ours": {"precision": "q8"}}
    logits = {}
    for label, options in ways.items():
        model = load(name, draft=False, **options)
        reply, rate = generate(model)
        logits[label] = model.transformer.logits(model.encode(TEXT))
        divergence = kl_divergence(logits["16 bits"], logits[label]).mean()
        size = model.transformer.weight_bytes / 1e6
        show(label, f"{size:4.0f} MB   {rate:5.1f} tokens/s   KL {divergence:.4f}", reply)
