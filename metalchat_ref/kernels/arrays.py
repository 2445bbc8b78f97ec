"""Arrays on their way into numba, which checks no bounds: a wrong shape there is a crash, or worse, a wrong answer."""

import math

import numpy as np
from numpy.typing import DTypeLike

from metalchat_ref.errors import InputError

FLOAT32 = np.dtype(np.float32)


def floats(x: np.ndarray, ndim: int) -> np.ndarray:
    """`x`, contiguous, if it is float32 with this many axes."""
    if x.dtype != FLOAT32 or x.ndim != ndim:
        raise InputError(f"this kernel takes float32 with {ndim} axes, not {x.dtype} of shape {x.shape}")
    return np.ascontiguousarray(x)


def mismatch(op: str, **arrays: object) -> InputError:
    shapes = (f"{name} {getattr(array, 'dtype', '')}{np.shape(array)}" for name, array in arrays.items())  # type: ignore[arg-type]
    return InputError(f"{op}: these do not fit together: {', '.join(shapes)}")


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)
