"""The gated activation in the middle of each MLP: one half of the vector decides how much of the other gets through.

SiLU (Llama, Qwen) is g * sigmoid(g). GELU in its tanh form (Gemma) is g * sigmoid(a g + b g^3), so one kernel serves.
"""

import numpy as np

from metalchat_ref.kernels.arrays import floats, mismatch
from metalchat_ref.kernels.softmax import exp
from metalchat_ref.kernels.threads import Jobs, parallel_if_many

f32 = np.float32
CURVES = {"silu": (1.0, 0.0), "gelu": ((8 / np.pi) ** 0.5, 0.044715 * (8 / np.pi) ** 0.5)}


def definition(x: np.ndarray, curve: str) -> np.ndarray:
    """x (T, 2F), the gate and then the values; curve "silu" or "gelu" -> (T, F)."""
    gate, up = np.split(x, 2, axis=-1)
    a, b = CURVES[curve]
    sigmoid = np.exp(-np.logaddexp(0, -gate * (a + b * gate * gate)))  # 1 / (1 + exp(-z)), without overflow
    return gate * sigmoid * up


@parallel_if_many
def _activation(jobs: Jobs, x: np.ndarray, a: float, b: float, out: np.ndarray) -> None:
    width = out.shape[1]
    for t in jobs:
        gate, up = x[t, :width], x[t, width:]
        for i in range(width):
            z = gate[i] * (f32(a) + f32(b) * gate[i] * gate[i])
            small = exp(-abs(z))
            out[t, i] = gate[i] * (small if z < 0 else f32(1)) / (f32(1) + small) * up[i]


def tuned(x: np.ndarray, curve: str) -> np.ndarray:
    x = floats(x, 2)
    if x.shape[1] % 2:
        raise mismatch("activation", x=x)
    out = np.empty((len(x), x.shape[1] // 2), f32)
    _activation(len(x), x, *CURVES[curve], out)
    return out
