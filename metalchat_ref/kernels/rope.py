"""Rotary position embedding: turn pairs of a head's entries by angles that grow with the token's position.

The dot product of a turned query and a turned key then depends on their distance alone. Entry i is paired with entry
i + Dh/2, as in Hugging Face checkpoints; Meta's own pair 2i with 2i + 1. The angles come from `model/rotation.py`.
"""

import numpy as np

from metalchat_ref.kernels.arrays import floats, mismatch
from metalchat_ref.kernels.threads import Jobs, parallel_if_many


def definition(x: np.ndarray, cos: np.ndarray, sin: np.ndarray) -> np.ndarray:
    """x (T, H, Dh), cos and sin (T, Dh/2) -> (T, H, Dh)."""
    first, second = np.split(x, 2, axis=-1)
    cos, sin = cos[:, None], sin[:, None]
    return np.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)


@parallel_if_many
def _rope(jobs: Jobs, x: np.ndarray, cos: np.ndarray, sin: np.ndarray, out: np.ndarray) -> None:
    half = cos.shape[1]
    for t in jobs:
        for h in range(x.shape[1]):
            first, second = x[t, h, :half], x[t, h, half:]
            new_first, new_second = out[t, h, :half], out[t, h, half:]
            for i in range(half):
                new_first[i] = first[i] * cos[t, i] - second[i] * sin[t, i]
                new_second[i] = second[i] * cos[t, i] + first[i] * sin[t, i]


def tuned(x: np.ndarray, cos: np.ndarray, sin: np.ndarray) -> np.ndarray:
    x, cos, sin = floats(x, 3), floats(cos, 2), floats(sin, 2)
    if not cos.shape == sin.shape == (len(x), x.shape[2] / 2):
        raise mismatch("rope", x=x, cos=cos, sin=sin)
    out = np.empty_like(x)
    _rope(len(x), x, cos, sin, out)
    return out
