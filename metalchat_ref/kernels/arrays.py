"""Arrays on their way into numba, which checks no bounds: a wrong shape there is a crash, or worse, a wrong answer."""

import ctypes
import math
import mmap
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import cache

import numpy as np
from numpy.typing import DTypeLike

from metalchat_ref.errors import InputError

FLOAT32 = np.dtype(np.float32)


def floats(x: np.ndarray, ndim: int) -> np.ndarray:
    """`x`, contiguous, if it is float32 with this many axes."""
    if x.dtype != FLOAT32 or x.ndim != ndim:
        raise InputError(f"this kernel takes float32 with {ndim} axes, not {x.dtype} of shape {x.shape}")
    return np.ascontiguousarray(x)


def mismatch(op: str, **arrays: np.ndarray) -> InputError:
    shapes = (f"{name} {array.dtype}{array.shape}" for name, array in arrays.items())
    return InputError(f"{op}: these do not fit together: {', '.join(shapes)}")


def filled(x: np.ndarray, multiple: int) -> np.ndarray:
    """A matrix whose rows are filled up with zeros to a multiple of this length."""
    missing = -x.shape[1] % multiple
    return np.pad(x, ((0, 0), (0, missing))) if missing else x


class Arena:
    """Cuts arrays from large blocks, so that small ones too lie in huge pages. A block goes with its last array."""

    BLOCK = 128 << 20  # bytes of address space

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.latest: Callable[[], mmap.mmap | None] = lambda: None

    def take(self, size: int) -> np.ndarray:
        size += -size % 64
        with self.lock:
            block = self.latest()
            if block is None or block.tell() + size > len(block):
                block = _map(max(size, self.BLOCK), "MADV_HUGEPAGE")
                self.latest = weakref.ref(block)
            start = block.tell()
            block.seek(start + size)
        return np.frombuffer(block, np.uint8, size, start)


arena = Arena()


def _map(size: int, advice: str) -> mmap.mmap:
    memory = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    with suppress(AttributeError, OSError):  # only Linux takes this advice
        memory.madvise(getattr(mmap, advice))
    return memory


def aligned(shape: tuple[int, ...], dtype: DTypeLike, huge: bool = True) -> np.ndarray:
    """Zeros straight from the operating system: no vector load straddles two cache lines, and a part that has never
    been written takes no memory. `huge` asks for it 2 MB at a time, which saves an address translation every 4 kB.
    """
    count = math.prod(shape)
    size = count * np.dtype(dtype).itemsize or 1
    memory = arena.take(size) if huge else _map(size, "MADV_NOHUGEPAGE")
    return np.frombuffer(memory, dtype, count).reshape(shape)


@cache
def keep_freed_memory() -> None:
    """Have glibc keep 64 MB at hand; other C libraries have no such setting.

    Otherwise it may return each layer's arrays to the system, and a prefill spends up to a third of its time on getting
    them back.
    """
    top_pad, mmap_threshold = -2, -3
    with suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).mallopt(top_pad, 64 << 20)
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)
