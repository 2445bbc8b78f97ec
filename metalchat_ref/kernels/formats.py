"""The formats in which weights are held. `quantise.py` explains the integer ones."""

from dataclasses import dataclass

import numpy as np

from metalchat_ref.kernels.simd.numbers import BF16, F16, FLOAT32
from metalchat_ref.kernels.simd.target import UNSIGNED_BYTES

INT8 = np.dtype(np.int8)
Q4_STRETCHES = (0.92, 0.955, 0.99, 1.025, 1.06, 1.11)


@dataclass(frozen=True)
class Format:
    bits: int
    dtype: np.dtype  # of one weight, before it is packed
    head: str  # the output head's format: no later layer evens out its errors, so it never has fewer than 8 bits
    low: int = 0  # the smallest and the largest integer
    high: int = 0
    zero_point: int = 0  # what is added to an integer to store it
    stretches: tuple[float, ...] = (1,)  # the steps to try, rising, as multiples of the one that just fits

    @property
    def quantised(self) -> bool:
        return self.high > 0


FORMATS = {
    "f32": Format(32, FLOAT32, head="f32"),
    "bf16": Format(16, BF16, head="bf16"),
    "f16": Format(16, F16, head="f16"),
    "q8": Format(8, INT8, head="q8", low=-127, high=127, zero_point=128 if UNSIGNED_BYTES else 0),
    "q4": Format(4, INT8, head="q8", low=-8, high=7, zero_point=8, stretches=Q4_STRETCHES),
}
FLOAT_NAMES = {format.dtype: name for name, format in FORMATS.items() if not format.quantised}
